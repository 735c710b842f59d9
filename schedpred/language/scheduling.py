"""The writes, reads and scheduling models of TargetSchedule.td."""

from collections.abc import Iterable, Sequence

from schedpred.language.hooks import STIPredicate
from schedpred.language.node import Node
from schedpred.language.predicates import (
    Guard,
    MCSchedPredicate,
    MCTrue,
    Opcodes,
)
from schedpred.target.description import Named


class SchedReadWrite(Node, frozen=True):
    name: str

    def __post_init__(self) -> None:
        super().__post_init__()
        self.mark(self.name, self.location)


class SchedWrite(SchedReadWrite, frozen=True):
    """A write that the target declares. Each model gives it a `WriteRes` or a `SchedAlias`."""


class SchedRead(SchedReadWrite, frozen=True):
    """A read that the target declares."""


class SchedWriteRes(SchedWrite, frozen=True, kw_only=True):
    latency: int = 1
    uops: int = 1
    # Ports and their cycles tell a renamed write from another one, and go back out as TableGen.
    resources: Sequence[str] = ()
    release_at_cycles: Sequence[int] = ()
    unsupported: bool = False


class WriteRes(Node, frozen=True):
    """The cost of the target's `write` on one model."""

    write: SchedWrite
    latency: int = 1
    uops: int = 1
    resources: Sequence[str] = ()
    release_at_cycles: Sequence[int] = ()
    unsupported: bool = False


class WriteSequence(SchedWrite, frozen=True):
    writes: Sequence[SchedWrite]
    repeat: int = 1


class SchedReadAdvance(SchedRead, frozen=True):
    cycles: int


class SchedVar(Node, frozen=True):
    predicate: Guard
    selected: Iterable[SchedReadWrite] | SchedReadWrite

    def is_default(self) -> bool:
        """LLVM tries a literally true arm last, wherever it is written."""
        guard = self.predicate
        return isinstance(guard.predicate if isinstance(guard, MCSchedPredicate) else guard, MCTrue)

    def chosen(self) -> list[SchedReadWrite]:
        return [each for each in self.children if isinstance(each, SchedReadWrite)]


class SchedWriteVariant(SchedWrite, frozen=True):
    variants: Sequence[SchedVar]
    # Each selected write then goes to an operand of its own; otherwise they form a sequence.
    variadic: bool = False


class SchedReadVariant(SchedRead, frozen=True):
    variants: Sequence[SchedVar]
    variadic: bool = False


SchedVariant = SchedWriteVariant | SchedReadVariant


class SchedAlias(Node, frozen=True):
    match: SchedReadWrite
    alias: SchedReadWrite


class InstRW(Node, frozen=True):
    """The writes and reads of these opcodes on one model."""

    read_writes: Iterable[SchedReadWrite] | SchedReadWrite
    opcodes: Opcodes

    def listed(self) -> list[SchedReadWrite]:
        return [each for each in self.children if isinstance(each, SchedReadWrite)]


class OverriddenInstRW(Node, frozen=True):
    """Of an imported model: `loser` lists the opcodes that it lost to an overlapping InstRW."""

    loser: InstRW
    winner: InstRW


Declaration = STIPredicate | InstRW | OverriddenInstRW | SchedAlias | WriteRes | SchedReadWrite


class SchedMachineModel(Node, frozen=True):
    """What one scheduling model declares, as under TableGen's `let SchedModel = ... in`."""

    name: str
    cpus: Iterable[str | Named] | str | Named
    declarations: Sequence[Declaration] = ()
