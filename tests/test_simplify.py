import random

import pytest

from schedpred import ast as a
from schedpred import logic
from schedpred.equivalence import hook_cases
from schedpred.frontend.loading import load_model
from schedpred.instruction import FORMS
from schedpred.interpret.evaluate import compile_test
from schedpred.sema.model import Model
from schedpred.simplify import simplify
from schedpred.smt.solver import Solver
from support.models import bound
from support.predicates import MEANINGS, leaves, random_predicate, wild_inst

MODEL = bound(meanings=MEANINGS)
REG, IMM, ZERO = a.CheckIsRegOperand(1), a.CheckIsImmOperand(1), a.CheckZeroOperand(1)
OTHER, CPP = a.CheckZeroOperand(2), a.CheckNonPortable("MI.getOperand(1).getImm() % 3")


def lowered(predicate, form="mi", opcode="XOR32rr"):
    return MODEL.lowering.lower(predicate, opcode, form)


def large_tree(seed):
    seeded = random.Random(seed)
    constant = (a.MCTrue, a.MCFalse, a.CheckOpcode, a.CheckPseudo)
    makers = [
        maker for kind, maker in leaves(seeded, 12, opaque=False).items() if kind not in constant
    ]
    return lowered(random_predicate(seeded, 200, makers))


def size(expr):
    return len(list(logic.atoms(expr)))


@pytest.mark.parametrize(
    ("written", "simplified"),
    [
        (IMM & ZERO, ZERO),
        (REG & ZERO, a.FalsePred),
        (ZERO & a.CheckImmOperand(1, 1), a.FalsePred),
        (ZERO | ~ZERO, a.TruePred),
        (ZERO | ZERO & OTHER, ZERO),
        (a.CheckImmOperandLT(1, 5) & a.CheckImmOperandLT(1, 9), a.CheckImmOperandLT(1, 5)),
        (a.CheckImmOperandRange(1, 3, 3) & ~a.CheckImmOperand(1, 3), a.FalsePred),
        (a.CheckImmOperand(1, 4, mapper="lowBits"), a.FalsePred),
        (a.CheckNumOperands(1) & REG, a.FalsePred),
        (a.CheckOpcode("ADD32rr") & ZERO | OTHER, OTHER),
        (
            a.CheckSameRegOperand(0, 1) & a.CheckRegOperand(0, "EAX") & a.CheckRegOperand(1, "ECX"),
            a.FalsePred,
        ),
        ((ZERO | OTHER) & (~ZERO | OTHER), OTHER),
        # The guard before the C++ stays, although the check after it implies the guard.
        (IMM & CPP & ZERO, IMM & CPP & ZERO),
        (ZERO & CPP & IMM, ZERO & CPP),
        ((IMM & CPP | OTHER) & ZERO, (IMM & CPP | OTHER) & ZERO),
    ],
    ids=repr,
)
def test_known_cases(written, simplified):
    assert simplify(lowered(written)) == lowered(simplified)


def cpp_run(expr, inst, ran):
    """Evaluate as C++ does, and note the opaque calls that run."""
    if isinstance(expr, logic.Not):
        return not cpp_run(expr.term, inst, ran)
    if isinstance(expr, logic.All | logic.Any):
        every = all if isinstance(expr, logic.All) else any
        return every(cpp_run(term, inst, ran) for term in expr.terms)
    if isinstance(expr, logic.Opaque):
        ran.add(expr.code)
        return len(expr.code) % 2 == len(inst.operands) % 2
    return compile_test(expr)(inst)


@pytest.mark.parametrize("form", FORMS)
def test_meaning_and_guards_are_kept_and_nothing_grows(form):
    seeded = random.Random(4)
    makers = list(leaves(seeded, operands=2).values())
    makers += [lambda: a.CheckFunctionPredicate(*["f" * seeded.randint(1, 99)] * 2)] * 3
    before = after = 0
    for _ in range(250):
        expr = lowered(random_predicate(seeded, seeded.randint(2, 14), makers), form)
        simple = simplify(expr)
        assert size(simple) <= size(expr)
        before, after = before + size(expr), after + size(simple)
        for inst in (wild_inst(seeded, form, operands=2) for _ in range(60)):
            ran, ran_simple = set(), set()
            assert cpp_run(simple, inst, ran_simple) == cpp_run(expr, inst, ran), (expr, inst)
            assert ran_simple <= ran, (expr, inst)
    assert after < 0.7 * before


@pytest.mark.parametrize("seed", range(3))
def test_z3_proves_large_trees_equal_to_their_simplification(seed):
    expr = large_tree(seed)
    simple = simplify(expr)
    differ = logic.any_of(
        [logic.all_of([expr, logic.negate(simple)]), logic.all_of([simple, logic.negate(expr)])]
    )
    assert size(simple) < size(expr)
    # KILL takes any number of operands of any kind.
    assert not Solver(MODEL.target, MODEL.meanings).possible(differ, "KILL", "mi")


def groups(*classes):
    sched_models = [
        a.SchedMachineModel(cpu, cpu, [a.IsZeroIdiomFunction([member])])
        for cpu, member in zip(["znver2", "znver3", "znver4"], classes, strict=False)
    ]
    model = load_model(Model("X86", sched_models))
    (rule,) = hook_cases(model, "isZeroIdiom", model.sched_models, "mc").groups
    return [len(ids) for ids, _ in rule.by_sched_models]


def test_classes_merge_by_meaning_and_mask():
    same, seven = a.CheckSameRegOperand(0, 1), a.CheckImmOperand(2, 7)
    rewritten = ~(~a.CheckImmOperand_s(2, "X86::COND_A") | ~a.CheckSameRegOperand(1, 0))
    assert groups(
        a.DepBreakingClass("XOR32rr", same & seven),
        a.DepBreakingClass("XOR32rr", rewritten & REG),
        a.DepBreakingClass("XOR32rr", same & seven, [1]),
    ) == [2, 1]
    assert groups(a.DepBreakingClass("XOR32rr", same), a.DepBreakingClass("XOR32rr", seven)) == [
        1,
        1,
    ]
