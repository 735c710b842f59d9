"""Joins faults by their root cause."""

from collections.abc import Hashable, Iterable

from schedpred.check.faults import SEVERITIES, Fault, Severity
from schedpred.check.rule import Rule

# The faults of one root cause. The first is the one that is reported, with the rest under it.
Root = list[tuple[Rule, Fault]]


def severity_of(rule: Rule, fault: Fault) -> Severity:
    return fault.severity or rule.severity


def by_root_cause(faults: Iterable[tuple[Rule, Fault]]) -> list[Root]:
    def precedence(pair: tuple[Rule, Fault]) -> tuple[int, bool]:
        return SEVERITIES.index(severity_of(*pair)), pair[0].consequence or pair[1].consequence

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
