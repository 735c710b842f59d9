import random

import pytest

from schedpred import Inst, logic
from schedpred import ast as a
from schedpred.instruction import FORMS
from schedpred.interpret.evaluate import compile_test
from schedpred.smt.solver import Solver, UndecidedError
from support.models import bound
from support.predicates import MEANINGS, OPCODES, leaves, random_predicate
from support.samples import random_inst


def ask(predicate, opcode, form="mc", target="X86", sure=False):
    model = bound(target=target, cpus="generic")
    found = Solver(model.target, model.meanings).example(
        model.lowering.lower(predicate, opcode, form), opcode, form, sure
    )
    return found and str(found.inst)


@pytest.mark.parametrize("form", FORMS)
def test_solver_and_evaluator_agree(form):
    seeded, model = random.Random(3), bound(meanings=MEANINGS)
    solver, makers = (
        Solver(model.target, model.meanings),
        list(leaves(seeded, 6, opaque=False).values()),
    )
    outcomes = []
    for _ in range(150):
        opcode = seeded.choice(OPCODES[:-1])
        expr = model.lowering.lower(
            random_predicate(seeded, seeded.randint(1, 8), makers), opcode, form
        )
        example = solver.example(expr, opcode, form)
        outcomes.append(example is not None)
        if example:
            assert compile_test(expr)(example.inst) is True, (expr, example)
        else:
            for _ in range(40):
                assert compile_test(expr)(random_inst(seeded, model, opcode, form)) is False
    assert 20 < sum(outcomes) < 130


def test_examples_are_simple_and_valid():
    assert ask(a.CheckSameRegOperand(1, 2), "VPXORrr") == "VPXORrr XMM0, XMM1, XMM1"
    assert ask(~a.CheckSameRegOperand(1, 2), "XOR32rr") == "XOR32rr EAX, EAX, ECX"
    assert ask(~a.CheckImmOperand(2, 1), "LEA64r") == "LEA64r RAX, RCX, 2, noreg, 0, noreg"
    assert ask(a.CheckImmOperandLT(2, -300), "ADD32ri") == "ADD32ri EAX, EAX, -301"
    assert ask(a.TruePred, "XOR32rr", "mi") == "XOR32rr EAX, EAX, ECX, EFLAGS"
    rotated = a.CheckImmOperand_s(3, "AArch64_AM::ROR", mapper="AArch64_AM::getShiftType")
    assert ask(rotated, "ORRXrs", target="AArch64") == "ORRXrs X0, X1, X2, 192"
    assert ask(rotated, "ADDXrs", target="AArch64") is None


def test_classes_ties_and_ranges_rule_instructions_out():
    assert ask(a.CheckRegOperand(1, "RAX"), "XOR32rr") is None
    assert ask(a.CheckImmOperand(2, 3), "LEA64r") is None
    assert ask(~a.CheckSameRegOperand(0, 1), "XOR32rr") is None
    assert ask(~a.CheckSameRegOperand(0, 1), "XOR32rr", "mi") == "XOR32rr %0, %1, EAX, EFLAGS"


def test_what_is_not_known_counts_for_proofs_but_not_for_claims():
    assert ask(~a.CheckIsImmOperand(2), "ADD32ri") == "ADD32ri EAX, EAX, expr:sym"
    assert ask(a.CheckNumOperands(5), "XOR32rr", "mi") is not None
    assert ask(a.CheckNumOperands(5), "XOR32rr", "mi", sure=True) is None


def test_the_same_opaque_code_has_one_answer():
    model = bound()
    first, second = (a.CheckNonPortable(code) for code in ("f(*MI)", "f(MI)  "))
    lowered = model.lowering.lower(first & ~second, "XOR32rr", "mi")
    assert not Solver(model.target, model.meanings).possible(lowered, "XOR32rr", "mi")


def test_a_helper_with_a_meaning_is_seen_through():
    wide = a.CheckFunctionPredicateWithTII("AArch64_MC::isQForm", "AArch64InstrInfo::isQForm")
    assert ask(wide, "ADDXrs", target="AArch64") is None
    assert ask(~wide, "ADDv4i32", target="AArch64") is None
    assert ask(wide, "ADDv4i32", target="AArch64") == "ADDv4i32 Q0, Q1, Q2"


def test_running_out_of_time_is_no_answer():
    # More pigeons than holes.
    registers = ["EAX", "ECX", "EDX", "EBX", "ESI", "EDI", "EBP", "ESP", "R8D", "R9D", "R10D"]
    pigeons = range(len(registers) + 1)
    expr = logic.all_of(
        [logic.any_of(logic.RegIs(i, name) for name in registers) for i in pigeons]
        + [logic.Not(logic.SameReg(i, j)) for i in pigeons for j in pigeons if i < j]
    )
    with pytest.raises(UndecidedError):
        Solver((model := bound()).target, model.meanings, timeout=0.01).possible(expr, "KILL", "mi")


def test_a_needed_prefix_is_part_of_the_example():
    model = bound()
    locked = a.CheckFunctionPredicate("X86_MC::hasLockPrefix", "X86InstrInfo::hasLockPrefix")
    expr = model.lowering.lower(locked, "CMPXCHG8B", "mc")
    inst = Solver(model.target, model.meanings).example(expr, "CMPXCHG8B", "mc").inst
    assert inst == Inst(inst.opcode, inst.operands, "mc", frozenset({"lock"}))
