"""The declarations of TargetMacroFusion.td."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from schedpred.language.node import Node
from schedpred.language.predicates import CheckAll, CheckOpcode, MCInstPredicate, TruePred
from schedpred.target.description import Named


class FusionTarget(Node, frozen=True):
    """The instruction that a fusion predicate reads: "first", "second" or "both"."""

    instruction: str

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.instruction not in ("first", "second", "both"):
            self.refuse(f"a FusionTarget is first, second or both, not {self.instruction!r}")


first_fusion_target = FusionTarget("first").mark("first_fusion_target", None)
second_fusion_target = FusionTarget("second").mark("second_fusion_target", None)
both_fusion_target = FusionTarget("both").mark("both_fusion_target", None)


class FusionPredicateBase(Node, frozen=True):
    """One test of a pair. In TableGen these all derive from FusionPredicate."""

    if TYPE_CHECKING:

        @property
        def target(self) -> FusionTarget: ...


class FusionPredicate(FusionPredicateBase, frozen=True):
    """Like its First, Second and Both, it has no meaning alone, and llvm-tblgen rejects it."""

    target: FusionTarget


class FirstFusionPredicate(FusionPredicateBase, frozen=True):
    target: ClassVar[FusionTarget] = first_fusion_target


class SecondFusionPredicate(FusionPredicateBase, frozen=True):
    target: ClassVar[FusionTarget] = second_fusion_target


class BothFusionPredicate(FusionPredicateBase, frozen=True):
    target: ClassVar[FusionTarget] = both_fusion_target


class FusionPredicateWithCode(BothFusionPredicate, frozen=True):
    """C++ statements, which must return by themselves."""

    code: str


class FusionPredicateWithMCInstPredicate(FusionPredicate, frozen=True):
    predicate: MCInstPredicate


class FirstFusionPredicateWithMCInstPredicate(FirstFusionPredicate, frozen=True):
    predicate: MCInstPredicate


class SecondFusionPredicateWithMCInstPredicate(SecondFusionPredicate, frozen=True):
    predicate: MCInstPredicate


class BothFusionPredicateWithMCInstPredicate(BothFusionPredicate, frozen=True):
    predicate: MCInstPredicate


class TieReg(BothFusionPredicate, frozen=True):
    """Operand `first` of the first instruction is the register in `second` of the second."""

    first: int
    second: int


class FirstInstHasSameReg(FirstFusionPredicate, frozen=True):
    """Operand `first` is a virtual register, or the same register as operand `second`."""

    first: int
    second: int


class SecondInstHasSameReg(SecondFusionPredicate, frozen=True):
    """Operand `first` is a virtual register, or the same register as operand `second`."""

    first: int
    second: int


class WildcardPred(FirstFusionPredicate, frozen=True):
    """The answer when the scheduler asks with no first instruction."""

    return_value: bool


class OneUsePred(FirstFusionPredicate, frozen=True):
    """If operand 0 of the first instruction is a virtual register, it has one non-debug use."""


# Its name in LLVM 19 and 20.
SameReg = SecondInstHasSameReg
WildcardTrue = WildcardPred(True).mark("WildcardTrue", None)
WildcardFalse = WildcardPred(False).mark("WildcardFalse", None)
OneUse = OneUsePred().mark("OneUse", None)

InstructionTest = (
    FusionPredicateWithMCInstPredicate
    | FirstFusionPredicateWithMCInstPredicate
    | SecondFusionPredicateWithMCInstPredicate
    | BothFusionPredicateWithMCInstPredicate
)
RegisterTest = TieReg | FirstInstHasSameReg | SecondInstHasSameReg


class FusionOptions(Node, frozen=True, kw_only=True):
    # None stands for false, or in a SingleFusion for the second opcode's isCommutable.
    is_commutable: bool | None = None
    # The CPUs that have it, besides those that the target gives its feature.
    enabled_on: Sequence[str | Named] | str = ()


class FusionBase(FusionOptions, frozen=True):
    """A subtarget feature, `name` in -mattr's spelling, with a predicate over pairs."""

    name: str
    field_name: str
    description: str

    @property
    def record_name(self) -> str:
        """Its C++ function is "is" and this name."""
        return self.record or f"Tune{self.field_name.removeprefix('Has')}"

    def tests(self) -> Sequence[FusionPredicateBase]:
        """TableGen's Predicates field."""
        raise NotImplementedError


class Fusion(FusionBase, frozen=True):
    fusion_predicates: Sequence[FusionPredicateBase]

    def tests(self) -> Sequence[FusionPredicateBase]:
        return self.fusion_predicates


class SimpleFusion(FusionBase, frozen=True):
    first_pred: MCInstPredicate
    second_pred: MCInstPredicate
    prolog: Sequence[FusionPredicateBase] = ()
    epilog: Sequence[FusionPredicateBase] = ()

    def tests(self) -> Sequence[FusionPredicateBase]:
        return _simple_tests(self, self.first_pred, self.second_pred)


class SingleFusion(FusionBase, frozen=True):
    first_inst: str | Named
    second_inst: str | Named
    first_pred: MCInstPredicate = TruePred
    second_pred: MCInstPredicate = TruePred
    prolog: Sequence[FusionPredicateBase] = ()
    epilog: Sequence[FusionPredicateBase] = ()

    def tests(self) -> Sequence[FusionPredicateBase]:
        first, second = (
            CheckAll([CheckOpcode([opcode]).mark("", self.location), test]).mark("", self.location)
            for opcode, test in [
                (self.first_inst, self.first_pred),
                (self.second_inst, self.second_pred),
            ]
        )
        return _simple_tests(self, first, second)


def _simple_tests(
    fusion: SimpleFusion | SingleFusion, first: MCInstPredicate, second: MCInstPredicate
) -> list[FusionPredicateBase]:
    return [
        *fusion.prolog,
        SecondFusionPredicateWithMCInstPredicate(second).mark("", fusion.location),
        WildcardTrue,
        FirstFusionPredicateWithMCInstPredicate(first).mark("", fusion.location),
        SecondInstHasSameReg(0, 1).mark("", fusion.location),
        OneUse,
        TieReg(0, 1).mark("", fusion.location),
        *fusion.epilog,
    ]
