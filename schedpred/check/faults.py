"""What rules yield: small observations, which are then joined by their root cause."""

from collections.abc import Hashable, Sequence, Set
from typing import Final, Literal, NamedTuple

from msgspec import Struct

from schedpred.instruction import Form
from schedpred.logic import Expr
from schedpred.sema.binding import SchedModel
from schedpred.sema.fusion_miscompiles import PairWitness
from schedpred.support.errors import Location, Problem

Severity = Literal["error", "warning", "note"]
SEVERITIES: Final[tuple[Severity, ...]] = ("error", "warning", "note")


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
    # As in `Inst`.
    pseudo: str | None = None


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
    # It is listed under another rule's fault of the same cause, as `Rule.consequence` has it.
    consequence: bool = False
    notes: Sequence[Problem] = ()
    witness: Witness | None = None
    pair_witness: PairWitness | None = None
    # Tells its fingerprint from those of faults with the same subject and first record.
    anchors: Sequence[str] = ()
    # In place of the rule's.
    severity: Severity | None = None
    fix: str = ""
    # In place of all CPUs of the affected scheduling models.
    only_cpus: Sequence[str] = ()

    @property
    def cpus(self) -> list[str]:
        sched_models = {each.sched_model for each in self.affected}
        return sorted(self.only_cpus or {cpu for p in sched_models if p for cpu in p.cpus})

    @property
    def sched_models(self) -> set[str]:
        return {each.declared.name for each, _, _ in self.affected if each}

    def concerns(self, cpus: Set[str]) -> bool:
        """A fault that belongs to no CPU concerns them all."""
        own = self.cpus
        return not own or not cpus.isdisjoint(own)

    @property
    def opcodes(self) -> list[str]:
        return sorted({each.opcode for each in self.affected} - {""})
