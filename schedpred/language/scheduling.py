"""The writes, reads and scheduling models of TargetSchedule.td."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from msgspec import structs

from schedpred.language.hooks import STIPredicate
from schedpred.language.node import Node, unchecked
from schedpred.language.predicates import (
    Guard,
    MCSchedPredicate,
    MCTrue,
    Opcodes,
    OpcodeSet,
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
    # LLVM looks for an alias by its own SchedModel, and then by that of its target. Where just one
    # of them is this model, this says which: "alias" or "target".
    through: str = ""


class Foreign(Node, frozen=True):
    """Says that a variant which this model uses has another SchedModel."""

    read_write: SchedReadWrite


class Instregex(OpcodeSet, frozen=True):
    """The opcodes whose names start with a match of one of these POSIX patterns."""

    patterns: Sequence[str]


def instregex(*patterns: str) -> Instregex:
    return Instregex(patterns)


class Rule(Node, frozen=True):
    """Gives opcodes their writes and reads."""

    read_writes: Iterable[SchedReadWrite] | SchedReadWrite

    def listed(self) -> list[SchedReadWrite]:
        return [each for each in self.children if isinstance(each, SchedReadWrite)]

    def writes(self) -> list[SchedWrite]:
        return [each for each in self.children if isinstance(each, SchedWrite)]

    def reads(self) -> list[SchedRead]:
        return [each for each in self.children if isinstance(each, SchedRead)]


class InstRW(Rule, frozen=True):
    """The writes and reads of these opcodes on one model."""

    opcodes: Opcodes


class ItinRW(Rule, frozen=True):
    """Those of the opcodes in these itinerary classes that have no write otherwise."""

    classes: Iterable[str] | str


class Sched(Rule, frozen=True):
    """The SchedRW and the itinerary class that these instructions have by themselves."""

    opcodes: Opcodes
    itinerary: str = ""


class Deferred(Node, frozen=True):
    """Stands for declarations that are loaded on first use. No predicate is among them."""

    @classmethod
    def loading(cls, load: Callable[[], Sequence[Node]]) -> "Deferred":
        node = cls().mark("", None)
        vars(node)["load"] = cache(load)
        return node

    @classmethod
    def holding(cls, declarations: Sequence[Node]) -> "Deferred":
        return cls.loading(lambda: declarations)

    @property
    def content(self) -> Sequence[Node]:
        content: Sequence[Node] = vars(self)["load"]()
        return content

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Deferred) and list(self.content) == list(other.content)

    def __hash__(self) -> int:
        return 0


def loaded(declarations: Iterable[Node]) -> list[Node]:
    """With the content of each `Deferred` in its place."""
    parts = (each.content if isinstance(each, Deferred) else [each] for each in declarations)
    return [node for part in parts for node in part]


Declaration = STIPredicate | Rule | SchedAlias | WriteRes | SchedReadWrite | Foreign | Deferred


class SchedMachineModel(Node, frozen=True):
    """What one scheduling model declares, as under TableGen's `let SchedModel = ... in`."""

    name: str
    cpus: Iterable[str | Named] | str | Named
    declarations: Sequence[Declaration] = ()
    # None in a model that records only a part of what LLVM has.
    issue_width: int | None = None
    full_overlap_check: bool = True

    def loaded(self) -> "SchedMachineModel":
        if not any(isinstance(each, Deferred) for each in self.declarations):
            return self
        whole = tuple(loaded(self.declarations))
        fields = structs.asdict(self) | {"declarations": whole}
        return unchecked(SchedMachineModel, fields, whole).mark(self.record, self.location)
