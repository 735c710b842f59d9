"""What rules yield: small observations, which are then joined by their root cause."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from schedpred.check.rule import SEVERITIES, Rule, Severity
from schedpred.instruction import Form
from schedpred.logic import Expr
from schedpred.sema.binding import SchedModel
from schedpred.support.errors import Location, Problem


class Affected(NamedTuple):
    # None for a TII predicate or a hook's default, which belong to no CPU.
    sched_model: SchedModel | None
    opcode: str = ""
    form: Form | None = None


class Witness(NamedTuple):
    """The instructions that show a fault."""

    condition: Expr
    opcode: str
    form: Form


class Fault(Struct, kw_only=True, eq=False):
    message: str
    place: Location | None
    # What is wrong, without a line number. With `affected`, it matches a fault across revisions.
    subject: str
    records: Sequence[str]
    affected: Sequence[Affected]
    # Faults that share a cause are one finding.
    causes: Sequence[Hashable] = ()
    # It joins a fault that has one of these causes, and draws no other to itself.
    suspects: Sequence[Hashable] = ()
    notes: Sequence[Problem] = ()
    witness: Witness | None = None
    # In place of the rule's.
    severity: Severity | None = None
    fix: str = ""
    # In place of all CPUs of the affected processors.
    only_cpus: Sequence[str] = ()

    @property
    def cpus(self) -> list[str]:
        sched_models = {each.sched_model for each in self.affected}
        return sorted(self.only_cpus or {cpu for p in sched_models if p for cpu in p.cpus})

    @property
    def opcodes(self) -> list[str]:
        return sorted({each.opcode for each in self.affected} - {""})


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


def brought_in(
    faults: Iterable[tuple[Rule, Fault]], earlier: Iterable[tuple[Rule, Fault]]
) -> list[tuple[Rule, Fault]]:
    """The faults that are new or graver, or that have spread to another opcode, model or form."""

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
