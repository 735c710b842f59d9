"""What each declaration means, on both forms."""

import operator
from functools import reduce

import pytest

from schedpred import Inst, Operand, SchedpredError
from schedpred import ast as a
from schedpred.interpret.evaluate import compile_test
from schedpred.language.node import fields_of
from schedpred.query.answers import Evaluator
from support.models import bound
from support.predicates import MEANINGS

YES, NO, UNKNOWN = (True, True), (False, False), (None, None)
MI_ONLY = (False, True)
# Operands: 0 and 1 are EAX, 2 is no register, 3 is 5, 4 is a symbol, and 5 is missing.
ROWS = [
    (a.TruePred, YES),
    (a.FalsePred, NO),
    (a.CheckIsRegOperand(2), YES),
    (a.CheckIsRegOperand(3), NO),
    (a.CheckIsImmOperand(3), YES),
    (a.CheckIsImmOperand(4), NO),
    (a.CheckIsVRegOperand(0), NO),
    (a.CheckIsNotVRegOperand(0), YES),
    (a.CheckSameRegOperand(1, 0), YES),
    (a.CheckSameRegOperand(1, 2), NO),
    (a.CheckSameRegOperand(3, 3), NO),
    (a.CheckRegOperand(0, "EAX"), YES),
    (a.CheckRegOperand(0, "RAX"), NO),
    (a.CheckRegOperand(0, "RAX", mapper="widen"), YES),
    (a.CheckRegOperand(0, "RAX", mapper="mystery"), UNKNOWN),
    (a.CheckInvalidRegOperand(2), YES),
    (a.CheckValidRegOperand(2), NO),
    (a.CheckValidRegOperand(1), YES),
    (a.CheckRegOperandSimple(1), YES),
    (a.CheckRegOperandSimple(2), NO),
    (a.CheckImmOperand(3, 5), YES),
    (a.CheckImmOperand(3, 1, mapper="lowBits"), YES),
    (a.CheckImmOperand(3, 1, mapper="mystery"), UNKNOWN),
    (a.CheckImmOperand_s(3, "X86::COND_NE"), YES),
    (a.CheckImmOperand_s(3, "Colour::Red | 4"), YES),
    (a.CheckImmOperand_s(3, "X86::MYSTERY"), UNKNOWN),
    (a.CheckImmOperand_s(3, "010"), UNKNOWN),
    (a.CheckImmOperandLT(3, 5), NO),
    (a.CheckImmOperandLE(3, 5), YES),
    (a.CheckImmOperandGT(3, 5), NO),
    (a.CheckImmOperandGE(3, 5), YES),
    (a.CheckImmOperandGT(3, 0xFFFF_FFFF_FFFF_FFFF), YES),
    (a.CheckImmOperandLE(3, (1 << 63) - 1), YES),
    (a.CheckImmOperandRange(3, 5, 5), YES),
    (a.CheckImmOperandRange(3, 6, 9), NO),
    (a.CheckImmOperandSimple(3), YES),
    (a.CheckImmOperandSimple(3, mapper="lowBits"), YES),
    (a.CheckZeroOperand(3), NO),
    (a.CheckNumOperands(5), YES),
    (a.CheckOpcode("XOR32rr, ADD32rr"), YES),
    (a.CheckOpcode(["ADD32rr"]), NO),
    (a.CheckPseudo("XOR32rr"), MI_ONLY),
    (~a.CheckPseudo("XOR32rr"), (True, False)),
    (a.CheckNonPortable("f(MI)"), (False, None)),
    (a.CheckFunctionPredicate("f", "g"), UNKNOWN),
    (~a.CheckFunctionPredicate("even", "even"), YES),
    (a.CheckFunctionPredicateWithTII("even", "g"), (False, None)),
    (a.CheckFunctionPredicate("f", "g") & a.CheckZeroOperand(3), NO),
    (a.CheckFunctionPredicate("f", "g") | a.CheckIsImmOperand(3), YES),
    (a.TIIPredicate("f", a.MCReturnStatement(a.CheckIsImmOperand(3))), YES),
    (a.MCOpcodeSwitchStatement([a.MCOpcodeSwitchCase("XOR32rr", a.TruePred)]), YES),
    (a.MCOpcodeSwitchStatement([a.MCOpcodeSwitchCase("ADD32rr", a.TruePred)]), NO),
    (a.SchedPredicate("f(MI)") | a.NoSchedPred, MI_ONLY),
    (a.FeatureSchedPredicate("avx2") & a.CheckIsImmOperand(3), YES),
    (a.CheckIsImmOperand(3) & ~a.FeatureSchedPredicate("sse2"), NO),
    (a.NoneOfSchedPreds([a.FeatureSchedPredicate("avx512f"), a.FalsePred]), YES),
]


def answer(predicate, form):
    symbol = Operand("expr" if form == "mc" else "global", "sym")
    inst = Inst.of("XOR32rr", "EAX", "EAX", None, 5, symbol, form=form)
    evaluator = Evaluator(bound(predicates=[predicate], meanings=MEANINGS), "znver3")
    return compile_test(evaluator.condition(predicate, inst.opcode, form))(inst)


@pytest.mark.parametrize(("predicate", "expected"), ROWS, ids=lambda value: repr(value)[:60])
def test_meaning(predicate, expected):
    assert (answer(predicate, "mc"), answer(predicate, "mi")) == expected


@pytest.mark.parametrize(
    "predicate",
    {type(p): p for p, _ in ROWS if isinstance(p, a.MCOperandPredicate)}.values(),
    ids=repr,
)
def test_a_check_is_false_on_a_missing_operand_and_on_a_symbol(predicate):
    for index in (4, 5):
        moved = a.replace(predicate, index=index)
        assert (answer(moved, "mi"), answer(~moved, "mi")) == (False, True)


def test_every_class_of_llvms_own_file_is_here(llvm):
    text = (llvm.include / "llvm/Target/TargetInstrPredicate.td").read_text()
    names = {
        line.split()[1]
        for line in text.replace("<", " ").replace(";", " ").splitlines()
        if line.startswith(("class ", "def "))
    }
    assert {name for name in names if not hasattr(a, name)} == {"Instruction"}


def test_nodes_are_immutable_and_compare_without_their_place():
    first = a.CheckZeroOperand(1)
    second = a.CheckZeroOperand(1).named("Other")
    assert first == second and hash(first) == hash(second) and first.location != second.location
    with pytest.raises(AttributeError):
        first.index = 2
    with pytest.raises(TypeError, match="combine predicates with &"):
        first and second  # noqa: B018


def test_a_long_chain_of_operators_stays_flat():
    chain = reduce(operator.or_, [a.CheckImmOperand(1, value) for value in range(500)])
    assert len(chain.predicates) == 500


def test_limits_on_depth_and_size():
    with pytest.raises(SchedpredError, match="nest more than 100 deep"):
        reduce(lambda inner, _: ~inner, range(200), a.TruePred)
    with pytest.raises(SchedpredError, match="more than 100,000 checks"):
        reduce(lambda inner, _: a.CheckAll([inner, inner]), range(60), a.TruePred)


def resolution(*declarations, inst):
    found = Evaluator(bound(*declarations), "znver3").verdict(inst).resolution
    return [(each.name, each.arm) for each in found.variants], found.latency, found.uops


FAST, SLOW = a.SchedWriteRes("Fast", latency=1), a.SchedWriteRes("Slow", latency=5, uops=2)
SAME = a.CheckSameRegOperand(1, 2)
ZEROING, PLAIN = Inst.of("XOR32rr", "EAX", "EAX", "EAX"), Inst.of("XOR32rr", "EAX", "EAX", "ECX")


def test_the_default_arm_is_tried_last_wherever_it_stands():
    variant = a.SchedWriteVariant("V", [a.SchedVar(a.NoSchedPred, SLOW), a.SchedVar(SAME, FAST)])
    assert resolution(a.InstRW(variant, "XOR32rr"), inst=ZEROING) == ([("V", 1)], 1, 1)
    assert resolution(a.InstRW(variant, "XOR32rr"), inst=PLAIN) == ([("V", 0)], 5, 2)


def test_a_miss_in_a_nested_variant_falls_through():
    inner = a.SchedWriteVariant("Inner", [a.SchedVar(SAME, FAST)])
    outer = a.SchedWriteVariant(
        "Outer", [a.SchedVar(a.CheckIsRegOperand(0), inner), a.SchedVar(a.NoSchedPred, SLOW)]
    )
    rule = a.InstRW(outer, "XOR32rr")
    assert resolution(rule, inst=ZEROING) == ([("Outer", 0), ("Inner", 0)], 1, 1)
    assert resolution(rule, inst=PLAIN) == ([("Outer", 1)], 5, 2)
    assert resolution(a.InstRW(inner, "XOR32rr"), inst=PLAIN) == ([("Inner", None)], None, None)


@pytest.mark.parametrize(("variadic", "latency"), [(False, 7), (True, 5)])
def test_a_sequence_adds_latencies_and_operands_take_the_largest(variadic, latency):
    twice = a.WriteSequence("Twice", [a.SchedWrite("Generic")], 2)
    variant = a.SchedWriteVariant("V", [a.SchedVar(a.NoSchedPred, [SLOW, twice])], variadic)
    declarations = a.InstRW(variant, "XOR32rr"), a.SchedAlias(a.SchedWrite("Generic"), FAST)
    assert resolution(*declarations, inst=PLAIN) == ([("V", 0)], latency, 4)


def test_cpp_arms_are_dropped_on_mc_and_unknown_on_mi():
    arms = [a.SchedVar(a.SchedPredicate("f(MI)"), FAST), a.SchedVar(a.NoSchedPred, SLOW)]
    rule = a.InstRW(a.SchedWriteVariant("V", arms), "XOR32rr")
    assert resolution(rule, inst=PLAIN) == ([("V", 1)], 5, 2)
    assert resolution(rule, inst=Inst.of("XOR32rr", form="mi")) == ([("V", None)], None, None)


def test_a_hook_asks_delegates_then_its_class_then_its_default():
    first = a.STIPredicateDecl("first", updates_opcode_mask=True)
    second = a.STIPredicateDecl("second", a.TruePred, updates_opcode_mask=True, delegates=["first"])
    model = bound(
        a.STIPredicate(first, [a.DepBreakingClass("XOR32rr", SAME, [0])]),
        a.STIPredicate(second, [a.DepBreakingClass("XOR32rr", a.CheckRegOperand(2, "ECX"), [1])]),
    )
    verdicts = [
        Evaluator(model, "znver3").verdict(Inst.of(opcode, "EAX", "EAX", last))
        for opcode, last in [
            ("XOR32rr", "EAX"),
            ("XOR32rr", "ECX"),
            ("XOR32rr", "EDX"),
            ("ADD32rr", "EDX"),
        ]
    ]
    assert [(each.hooks["second"], each.masks.get("second")) for each in verdicts] == [
        (True, 1),
        (True, 2),
        (False, None),
        (True, 0),
    ]


def test_both_kinds_of_write_definition_have_the_same_figures_and_defaults():
    named, anonymous = (
        [(each.name, each.type, each.default) for each in fields_of(kind)[1:]]
        for kind in (a.SchedWriteRes, a.WriteRes)
    )
    assert named == anonymous and len(named) == 10
