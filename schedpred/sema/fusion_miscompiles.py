"""Where llvm-tblgen's C++ for a fusion crashes, does not compile, or means something else."""

import re
from collections.abc import Iterator

from msgspec import Struct

from schedpred import ast, logic
from schedpred.language.node import Node
from schedpred.logic import Expr, all_of, negate
from schedpred.sema.binding import BoundModel
from schedpred.sema.fusion import BASES, BoundFusion, FusionTest
from schedpred.sema.fusion_pairs import opcode_pairs
from schedpred.sema.miscompiles import in_fusion_test
from schedpred.smt.solver import Solver, UndecidedError

_TESTS_FOR_NULL = re.compile(r"\bFirstMI\b(?!\s*->)(?<!\*FirstMI)")


class PairWitness(Struct, frozen=True):
    condition: Expr
    first: str
    second: str


class FusionMiscompile(Struct, frozen=True):
    test: FusionTest
    # What must change: the test itself, or a part of its predicate.
    node: Node
    # Completes "llvm-tblgen ...".
    effect: str
    remedy: str
    witness: PairWitness | None = None


def read_before_wildcard(fusion: BoundFusion) -> FusionTest | None:
    """The first test that dereferences FirstMI while it may be null."""
    for test in fusion.tests:
        nodes = fusion.lowering.reach(test.node)
        code = " ".join(getattr(each, "code", "") for each in nodes)
        if test.reads_first and not isinstance(test.predicate, ast.MCTrue | ast.MCFalse):
            return test if test.has_meaning else None
        if isinstance(test.node, ast.WildcardPred) or _TESTS_FOR_NULL.search(code):
            return None
        if re.search(r"\bFirstMI\b", code):
            return test
    return None


def fusion_miscompiles(
    model: BoundModel, fusion: BoundFusion, solver: Solver
) -> Iterator[FusionMiscompile]:
    for test in fusion.tests:
        node = test.node
        generic = type(node) is ast.FusionPredicateWithMCInstPredicate
        if not test.has_meaning:
            effect = f"rejects {type(node).__name__}, which is only a base class"
            yield FusionMiscompile(test, node, effect, "use one of the classes derived from it")
        elif generic and node.target == ast.both_fusion_target:
            effect = "rejects FusionPredicateWithMCInstPredicate for both instructions"
            yield FusionMiscompile(test, node, effect, "use BothFusionPredicateWithMCInstPredicate")
        elif isinstance(node, ast.FirstInstHasSameReg) and fusion.is_commutable:
            effect = "writes C++ that does not compile for a commutable FirstInstHasSameReg"
            remedy = "clear IsCommutable, or test the registers with CheckSameRegOperand"
            yield FusionMiscompile(test, node, effect, remedy)
        elif isinstance(node, ast.RegisterTest) and fusion.is_commutable:
            yield from _without_partner(fusion, test, node, solver)
        elif test.predicate is not None:
            for each in in_fusion_test(model, test.predicate, node):
                yield FusionMiscompile(test, each.node, each.effect, each.remedy)


def _without_partner(
    fusion: BoundFusion, test: FusionTest, node: ast.RegisterTest, solver: Solver
) -> Iterator[FusionMiscompile]:
    """On a commutable opcode, a failed comparison passes if its operand commutes with no other."""
    for (first, *_), (second, *_) in opcode_pairs(fusion, solver.layouts):
        if not fusion.commutes(second) or fusion.has_own_commuting(second):
            continue
        defs = fusion.target.opcodes[second].num_defs
        inputs = [logic.IsKind(BASES["second"] + defs + each, "reg") for each in (0, 1)]
        has_partner = all_of([logic.const(node.second in (defs, defs + 1)), *inputs])
        others = (fusion.passes(each, first, second) for each in fusion.tests if each is not test)
        fails = negate(fusion.passes(test, first, second))
        wrong = all_of([*others, fails, negate(has_partner)])
        try:
            if not solver.pair_possible(wrong, first, second, sure=True):
                continue
        except UndecidedError:
            pass
        effect = (
            f"lets {test.label} pass with different registers on {second}, which is commutable "
            f"although its operand {node.second} commutes with no other"
        )
        remedy = "clear IsCommutable, or give such opcodes a fusion of their own"
        yield FusionMiscompile(test, node, effect, remedy, PairWitness(wrong, first, second))
        return
