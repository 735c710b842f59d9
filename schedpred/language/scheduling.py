"""The writes, reads and scheduling models of TargetSchedule.td."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from msgspec import structs

from schedpred.language.hooks import STIPredicate
from schedpred.language.machine import ComboFuncData, MachinePart, ProcessorModel, ResourceRef
from schedpred.language.node import Node, NodeT, unchecked
from schedpred.language.opcode_sets import Opcodes
from schedpred.language.predicates import MCTrue
from schedpred.language.sched_predicates import Guard, MCSchedPredicate
from schedpred.target.description import Named

# LLVM's def for the CPUs that have no scheduling model.
NO_SCHED_MODEL = "NoSchedModel"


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
    resources: Sequence[ResourceRef] = ()
    # Each is empty, or has one cycle for each resource. The defaults are 1 and 0.
    release_at_cycles: Sequence[int] = ()
    unsupported: bool = False
    acquire_at_cycles: Sequence[int] = ()
    begin_group: bool = False
    end_group: bool = False
    single_issue: bool = False
    retire_ooo: bool = False


class WriteRes(Node, frozen=True):
    """The cost of the target's `write` on one model."""

    write: SchedWrite
    # The fields of SchedWriteRes. No base class can hold them: only one base may have fields.
    latency: int = 1
    uops: int = 1
    resources: Sequence[ResourceRef] = ()
    release_at_cycles: Sequence[int] = ()
    unsupported: bool = False
    acquire_at_cycles: Sequence[int] = ()
    begin_group: bool = False
    end_group: bool = False
    single_issue: bool = False
    retire_ooo: bool = False


class WriteSequence(SchedWrite, frozen=True):
    writes: Sequence[SchedWrite]
    repeat: int = 1


class SchedReadAdvance(SchedRead, frozen=True):
    cycles: int
    # ValidWrites: the writes that it advances, each by `cycles` plus its tunable. None means all.
    writes: Sequence[SchedWrite] = ()
    tunables: Sequence[int] = ()
    unsupported: bool = False


class ReadAdvance(Node, frozen=True):
    """What the target's `read` is on one model."""

    read: SchedRead
    cycles: int
    writes: Sequence[SchedWrite] = ()
    tunables: Sequence[int] = ()
    unsupported: bool = False


ReadDefault = SchedRead("ReadDefault")
NoWrite = SchedWrite("NoWrite")
NoReadAdvance = SchedReadAdvance("NoReadAdvance", 0)
WriteDefinition = SchedWriteRes | WriteRes
ReadDefinition = SchedReadAdvance | ReadAdvance


def defined_name(definition: WriteDefinition | ReadDefinition) -> str:
    if isinstance(definition, SchedReadWrite):
        return definition.name
    return (definition.write if isinstance(definition, WriteRes) else definition.read).name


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
    """A variant or a SchedReadAdvance that this model uses, and whose SchedModel is not this."""

    read_write: SchedReadWrite


class ReadWriteRule(Node, frozen=True):
    """Gives opcodes their writes and reads."""

    read_writes: Iterable[SchedReadWrite] | SchedReadWrite

    def listed(self) -> list[SchedReadWrite]:
        return [each for each in self.children if isinstance(each, SchedReadWrite)]

    def writes(self) -> list[SchedWrite]:
        return [each for each in self.children if isinstance(each, SchedWrite)]

    def reads(self) -> list[SchedRead]:
        return [each for each in self.children if isinstance(each, SchedRead)]


class InstRW(ReadWriteRule, frozen=True):
    """The writes and reads of these opcodes on one model."""

    opcodes: Opcodes


class ItinRW(ReadWriteRule, frozen=True):
    """Those of the opcodes in these itinerary classes that have no write otherwise."""

    classes: Iterable[str] | str


class Sched(ReadWriteRule, frozen=True):
    """The SchedRW and the itinerary class that these instructions have by themselves."""

    opcodes: Opcodes
    itinerary: str = ""


class Deferred(Node, frozen=True):
    """Stands for declarations that are loaded on first use. No predicate is among them."""

    # It leads back to the model. Python collects such a cycle only through a field of a Struct.
    load: object

    @classmethod
    def loading(
        cls,
        load: Callable[[], Sequence[Node]],
        version: object = None,
        kinds: tuple[type[Node], ...] = (),
    ) -> "Deferred":
        """Two of the same `version` are known to mean the same, and are equal without loading.

        If it holds only some `kinds` of node, it stays unloaded until one of those is wanted.
        """
        node = cls(cache(load)).mark("", None)
        version = object() if version is None else version
        vars(node).update(version=version, kinds=kinds)
        return node

    @classmethod
    def holding(cls, declarations: Sequence[Node]) -> "Deferred":
        return cls.loading(lambda: declarations)

    @property
    def version(self) -> object:
        return vars(self)["version"]

    @property
    def kinds(self) -> tuple[type[Node], ...]:
        kinds: tuple[type[Node], ...] = vars(self)["kinds"]
        return kinds

    @property
    def content(self) -> Sequence[Node]:
        assert callable(self.load)
        content: Sequence[Node] = self.load()
        return content

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Deferred):
            return False
        return self.version == other.version or list(self.content) == list(other.content)

    def __hash__(self) -> int:
        return 0

    def spell(self, child: Callable[[Node], str] | None = None, most: int | None = None) -> str:
        return "Deferred()"


def same_versions(*sides: Iterable[Node]) -> bool:
    """Whether two lists of declarations have each `Deferred` in the same version, and have one."""
    old, new = ([each.version for each in side if isinstance(each, Deferred)] for side in sides)
    return bool(old) and old == new


def loaded(declarations: Iterable[Node]) -> list[Node]:
    """With the content of each `Deferred` in its place."""
    parts = (each.content if isinstance(each, Deferred) else [each] for each in declarations)
    return [node for part in parts for node in part]


def loaded_of(kind: type[NodeT], declarations: Iterable[Node]) -> list[NodeT]:
    """Those of one kind. A `Deferred` that holds only other kinds is not loaded."""
    wanted = (d for d in declarations if not isinstance(d, Deferred) or kind in (d.kinds or [kind]))
    return [each for each in loaded(wanted) if isinstance(each, kind)]


class PackagedClasses(Node, frozen=True):
    """LLVM 22's machine and classes for this CPU, for all that the model does not declare."""

    cpu: str


class PredicateProlog(Node, frozen=True):
    """C++ that runs before any SchedPredicate."""

    code: str


class InstRWOrder(Node, frozen=True):
    """Of an imported target: whose InstRWs llvm-tblgen takes in turn, and how many of them."""

    models: Sequence[str]
    counts: Sequence[int]


class NamedDefs(Node, frozen=True):
    """Of an imported target: the defs of one TableGen class that the file at `location` has."""

    kind: str
    names: Sequence[str]


class ModelDefvar(Node, frozen=True):
    """Of an imported target: a `defvar` that gives a scheduling model another name."""

    name: str
    sched_model: str


class Rejection(Node, frozen=True):
    """Of an imported target: an error of -gen-subtarget's in records of no one model."""

    message: str
    notes: Sequence["Rejection"] = ()


class UnsetSchedRW(Node, frozen=True):
    """Of an imported target: the instructions that leave SchedRW unset, which `[]` does not."""

    names: Sequence[str]


# What only a target declares.
TargetDeclaration = (
    NamedDefs
    | ModelDefvar
    | PredicateProlog
    | InstRWOrder
    | ComboFuncData
    | Rejection
    | UnsetSchedRW
)
Declaration = (
    STIPredicate
    | ReadWriteRule
    | SchedAlias
    | WriteRes
    | ReadAdvance
    | MachinePart
    | SchedReadWrite
    | Foreign
    | ProcessorModel
    | PackagedClasses
    | Deferred
)


class SchedMachineModel(Node, frozen=True):
    """What one scheduling model declares, as under TableGen's `let SchedModel = ... in`."""

    name: str
    # Names in the end: a ProcessorModel among them moves to the declarations.
    cpus: Iterable[str | Named | ProcessorModel] | str | Named | ProcessorModel
    declarations: Sequence[Declaration] = ()
    # A model with neither this nor a resource records only a part of what LLVM has.
    issue_width: int | None = None
    # As in TableGen, -1 stands for LLVM's default.
    micro_op_buffer_size: int = -1
    loop_micro_op_buffer_size: int = -1
    load_latency: int = -1
    high_latency: int = -1
    mispredict_penalty: int = -1
    post_ra_scheduler: bool = False
    complete_model: bool = True
    full_overlap_check: bool = True
    # Names of the target's Predicates. A complete model need not cover what needs one of them.
    unsupported_features: Sequence[str] = ()
    enable_intervals: bool = False
    no_model: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        assert isinstance(self.cpus, tuple)
        listed = [each for each in self.cpus if isinstance(each, ProcessorModel)]
        declarations = (*listed, *self.declarations)
        names = [each for each in self.cpus if isinstance(each, str)]
        added = (each.name for each in declarations if isinstance(each, ProcessorModel))
        structs.force_setattr(self, "cpus", tuple(dict.fromkeys([*names, *added])))
        structs.force_setattr(self, "declarations", declarations)

    def loaded(self) -> "SchedMachineModel":
        if not any(isinstance(each, Deferred) for each in self.declarations):
            return self
        whole = tuple(loaded(self.declarations))
        fields = structs.asdict(self) | {"declarations": whole}
        return unchecked(SchedMachineModel, fields, whole).mark(self.record, self.location)
