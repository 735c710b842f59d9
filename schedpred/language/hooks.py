"""STIPredicates: the hooks of a subtarget, and the classes of opcodes that they hold for."""

from collections.abc import Sequence

from schedpred.language.node import Node
from schedpred.language.opcode_sets import Opcodes
from schedpred.language.predicates import FalsePred, MCInstPredicate, TruePred
from schedpred.language.scope import Index


class InstructionEquivalenceClass(Node, frozen=True):
    opcodes: Opcodes
    predicate: MCInstPredicate = TruePred
    # The inputs that the mask frees, by bit or by operand name. None stands for all explicit ones.
    operands: Sequence[Index] = ()


class DepBreakingClass(InstructionEquivalenceClass, frozen=True):
    pass


class STIPredicateDecl(Node, frozen=True):
    """A hook. A delegate is another declaration, or the name of one."""

    name: str
    default: MCInstPredicate = FalsePred
    overrides: bool = True
    expand_for_mc: bool = True
    updates_opcode_mask: bool = False
    delegates: Sequence["STIPredicateDecl | str"] = ()

    def delegate_names(self) -> list[str]:
        return [each if isinstance(each, str) else each.name for each in self.delegates]


class STIPredicate(Node, frozen=True):
    declaration: STIPredicateDecl
    classes: Sequence[InstructionEquivalenceClass]


IsZeroIdiomDecl = STIPredicateDecl("isZeroIdiom", updates_opcode_mask=True).mark(
    "IsZeroIdiomDecl", None
)
IsDepBreakingDecl = STIPredicateDecl(
    "isDependencyBreaking", updates_opcode_mask=True, delegates=[IsZeroIdiomDecl]
).mark("IsDepBreakingDecl", None)
IsOptimizableRegisterMoveDecl = STIPredicateDecl("isOptimizableRegisterMove").mark(
    "IsOptimizableRegisterMoveDecl", None
)


# The hooks that LLVM declares itself and that llvm-mca asks, and those among them that free inputs.
IDIOM_HOOKS = (IsZeroIdiomDecl.name, IsDepBreakingDecl.name)
STOCK_HOOKS = (*IDIOM_HOOKS, IsOptimizableRegisterMoveDecl.name)


def IsZeroIdiomFunction(classes: Sequence[InstructionEquivalenceClass]) -> STIPredicate:
    return STIPredicate(IsZeroIdiomDecl, classes)


def IsDepBreakingFunction(classes: Sequence[InstructionEquivalenceClass]) -> STIPredicate:
    return STIPredicate(IsDepBreakingDecl, classes)


def IsOptimizableRegisterMove(classes: Sequence[InstructionEquivalenceClass]) -> STIPredicate:
    return STIPredicate(IsOptimizableRegisterMoveDecl, classes)
