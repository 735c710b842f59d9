"""Joins faults by their root cause, and matches them across revisions."""

from collections import Counter
from collections.abc import Hashable, Iterable

from schedpred.check.faults import SEVERITIES, Affected, Fault, Severity
from schedpred.check.rule import Rule

# The faults of one root cause. The first is the one that is reported, with the rest under it.
Root = list[tuple[Rule, Fault]]


def severity_of(rule: Rule, fault: Fault) -> Severity:
    return fault.severity or rule.severity


def by_root_cause(faults: Iterable[tuple[Rule, Fault]]) -> list[Root]:
    def precedence(pair: tuple[Rule, Fault]) -> tuple[int, bool]:
        return SEVERITIES.index(severity_of(*pair)), pair[0].consequence

    roots: list[Root] = []
    by_cause: dict[Hashable, Root] = {}
    for rule, fault in sorted(faults, key=precedence):
        known = (by_cause[each] for each in (*fault.suspects, *fault.causes) if each in by_cause)
        if (root := next(known, None)) is None:
            roots.append(root := [])
        root.append((rule, fault))
        for cause in fault.causes:
            by_cause.setdefault(cause, root)
    return roots


def introduced(
    faults: Iterable[tuple[Rule, Fault]], earlier: Iterable[tuple[Rule, Fault]]
) -> list[tuple[Rule, Fault]]:
    """The faults that are new, more severe, or spread to another opcode, model or form."""

    def facts(rule: Rule, fault: Fault) -> set[Hashable]:
        what = rule.name, severity_of(rule, fault), fault.subject
        return {
            (what, sched_model and sched_model.declared.name, opcode, form)
            for sched_model, opcode, form in fault.affected or [Affected(None)]
        }

    # Counted, so that an old fault does not excuse a copy of itself.
    unclaimed = Counter(fact for pair in earlier for fact in facts(*pair))
    new = []
    for pair in faults:
        own = facts(*pair)
        if all(unclaimed[fact] for fact in own):
            unclaimed.subtract(own)
        else:
            new.append(pair)
    return new
