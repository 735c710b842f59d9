"""What a comparison finds."""

from collections.abc import Callable, Iterable, Sequence
from enum import Flag
from functools import cached_property
from typing import Literal

from msgspec import Struct, field

from schedpred.instruction import FORMS, Form, Inst
from schedpred.interpret.pairs import Pair
from schedpred.logic import TRUE, Expr
from schedpred.support.errors import Location

ChangeKind = Literal["parameter", "hook", "predicate", "variant", "timing", "itinerary"]

# The changes to an opcode's figures. Those of hooks and predicates are to answers.
CLASS_KINDS = ("timing", "variant", "itinerary")
# The field of a CPU that names its scheduling model.
SCHED_MODEL = "SchedModel"
# Why a question is undecided.
TIMED_OUT = "the solver ran out of time"
RESTS_ON_PYTHON = "it rests on C++ whose meaning is Python, which the solver cannot read"


class HookAnswer(Struct, frozen=True):
    value: bool | None
    mask: int | None = None


class Trend(Flag):
    NEITHER = 0
    SLOWER = 1
    FASTER = 2
    BOTH = SLOWER | FASTER
    # Just one side has figures.
    VALIDITY = 4


class Difference(Struct, frozen=True, cache_hash=True):
    """One figure on both sides, as it is printed."""

    what: str
    old: str
    new: str
    trend: Trend = Trend.NEITHER
    # How far a latency or a reciprocal throughput moves.
    cycles: float = 0

    def __str__(self) -> str:
        return f"{self.what} {self.old} -> {self.new}".lstrip()


class Root(Struct, frozen=True, cache_hash=True):
    """A record whose edit causes a change."""

    record: str
    location: Location | None
    # The location is then in the old model.
    removed: bool = False


def roots_json(roots: Iterable[Root]) -> list[dict[str, object]]:
    return [
        {"record": root.record, "file": at.file, "line": at.line, "removed": root.removed}
        for root in roots
        if (at := root.location)
    ]


class ChangeWitness(Struct, frozen=True):
    """Both sides' values in full. With an example, they are what `eval` says of it."""

    old: object
    new: object
    example: Inst | None = None


class ModelSummary(Struct, kw_only=True):
    """Of a scheduling model that is new. It counts the opcodes that its CPUs can run."""

    name: str
    cpus: list[str]
    location: Location | None
    parameters: dict[str, object]
    # The fields that it leaves at LLVM's defaults.
    defaults: dict[str, object]
    resources: list[str]
    # Opcodes by what gives them their figures: an InstRW, their own SchedRW, and so on.
    covered: dict[str, int]
    uncovered: list[str]


class Pairing(Struct, eq=False):
    """A scheduling model of each side, and the CPUs that go from one to the other."""

    old: str
    new: str
    cpus: list[str]
    # The two are different models, and not one model before and after a patch.
    moved: bool = False
    # Old and new names, by what they name: "resource", "write" and so on.
    renamed: dict[str, dict[str, str]] = {}
    # False where the two have unrelated resources, so that only throughput compares.
    resources_correspond: bool = True
    # Whether both sides record every opcode's class and the machine model.
    whole: bool = True


class Change(Struct, kw_only=True, eq=False, dict=True):
    """On each of these CPUs, opcodes and forms, the answer changes wherever `condition` holds."""

    kind: ChangeKind
    subject: str
    cpus: list[str]
    # None for a predicate, which belongs to no scheduling model.
    pairing: Pairing | None = None
    roots: tuple[Root, ...] = ()
    forms: Sequence[Form] = FORMS
    opcodes: Sequence[str] = ()
    # Those of the opcodes that none of the CPUs can run.
    unavailable: Sequence[str] = ()
    condition: Expr = TRUE
    differences: tuple[Difference, ...]
    # The C++ whose answers decide whether anything changes at all.
    rests_on: Sequence[str] = ()
    # False if it takes an unpredictable encoding, an added implicit operand or the like.
    usual: bool = True
    # For a hook, why its answers have no effect in llvm-mca, if they have none.
    inert: str = ""
    # A large comparison shows few of its changes in full, and an example costs a solver's time.
    find_witness: Callable[[], ChangeWitness]

    @property
    def topic(self) -> ChangeKind:
        """A reader does not care whether a variant lies behind a timing."""
        return "timing" if self.kind == "variant" else self.kind

    @cached_property
    def witness(self) -> ChangeWitness:
        return self.find_witness()


class UndecidedChange(Struct):
    """A question that the solver could not settle."""

    subject: str
    cpus: list[str]
    forms: list[Form]
    opcodes: list[str]
    reason: str


class NotCompared(Struct):
    """Something that bears on scheduling, and differs beyond judging or is not recorded."""

    subject: str
    cpus: list[str]
    reason: str
    opcodes: list[str] = []


class FusionChange(Struct, kw_only=True, eq=False):
    """For these opcodes, the fusion starts or stops holding wherever `condition` holds."""

    subject: str
    feature: str
    root: Root
    # Empty if it takes -mattr to enable the fusion.
    cpus: list[str]
    # Whether the CPUs gain or lose the whole fusion.
    is_switched: bool
    holds_after: bool
    # Empty for the scheduler's question without a first instruction.
    first_opcodes: list[str]
    second_opcodes: list[str]
    condition: Expr
    # The part of `condition` in which the two sides differ.
    difference: Expr
    example: Pair
    # What `eval` says of the example. Unknown where the change rests on opaque C++.
    old: bool | None
    new: bool | None
    rests_on: list[str]
    usual: bool

    @property
    def opcodes(self) -> list[str]:
        return sorted({*self.first_opcodes, *self.second_opcodes})


class FusionComparison(Struct):
    changes: list[FusionChange] = []
    undecided: list[UndecidedChange] = []
    # The features that are a Fusion on one side, and on the other are C++ or not recorded.
    not_compared: list[str] = []


class BuildError(Struct):
    """A reason for llvm-tblgen to reject the new side, which the old side does not give."""

    message: str
    file: str
    line: int


class OneSided(Struct, kw_only=True):
    """What one model has and the other lacks."""

    cpus: list[str] = []
    opcodes: list[str] = []
    hooks: list[str] = []
    predicates: list[str] = []


class Comparison(Struct, kw_only=True):
    # All that were compared. Two CPUs of one model go by the second.
    cpus: list[str]
    # The first of two CPUs of one model.
    baseline: str | None = None
    # How many both sides have.
    opcodes: int
    pairings: list[Pairing] = []
    new_models: list[ModelSummary] = []
    changes: list[Change] = []
    undecided: list[UndecidedChange] = []
    not_compared: list[NotCompared] = []
    build_errors: list[BuildError] = []
    fusions: FusionComparison = field(default_factory=FusionComparison)
    only_old: OneSided
    only_new: OneSided

    def found_nothing(self) -> bool:
        one_sided = self.only_old != OneSided() or self.only_new != OneSided()
        changes = self.changes or self.fusions.changes
        doubts = self.undecided or self.not_compared
        return not (changes or doubts or self.build_errors or one_sided)
