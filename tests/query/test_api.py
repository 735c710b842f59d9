"""The Python API and its explanations."""

import subprocess
import sys

import pytest

import schedpred
from schedpred import Inst, Meanings, Model, Operand, SchedpredError, UnknownAnswerError, ast
from schedpred.query.answers import freed_uses

XOR = Inst.of("XOR32rr", "EAX", "EAX", "EAX")
MIXED = Inst.of("XOR32rr", "EAX", "EAX", "EBX")
HELPER = ast.CheckFunctionPredicate("isCheapMC", "isCheap")


@pytest.fixture(scope="module")
def zen3():
    return schedpred.load("znver").cpu("znver3")


def cpu_with(*declarations, **options):
    return schedpred.load(
        Model("X86", [ast.SchedMachineModel("M", "znver3", declarations)]), **options
    ).cpu()


def test_text_bytes_and_objects(llvm, zen3):
    dump = "<MCInst XOR32rr <MCOperand Reg:EAX> <MCOperand Reg:EAX> <MCOperand Reg:EAX>>"
    for code in ("xor %eax, %eax", "xor eax, eax", b"\x31\xc0", "31 c0", dump, XOR):
        assert zen3.is_zero_idiom(code)
    assert zen3.is_zero_idiom("$eax = XOR32rr undef $eax, undef $eax, implicit-def $eflags")
    assert not zen3.is_zero_idiom("xor %eax, %ebx")
    assert zen3.is_dependency_breaking("sbb %eax, %eax")
    assert zen3.is_optimizable_register_move("mov %eax, %ebx")
    assert not zen3.model.cpu("znver2").is_optimizable_register_move("mov %eax, %ebx")


def test_many(llvm, zen3, tmp_path):
    (path := tmp_path / "f.s").write_text("xor %eax, %eax\nnop\n")
    assert zen3.is_zero_idiom(path) == (True, False)
    assert zen3.is_zero_idiom([XOR, "nop; nop", b"\x31\xc0"]) == (True, False, False, True)
    assert [each.resolution.latency for each in zen3.verdicts([XOR, MIXED, "nop"])] == [0, 1, 0]
    with pytest.raises(TypeError, match=r"use all\(...\) or any"):
        bool(zen3.is_zero_idiom([MIXED]))
    with pytest.raises(SchedpredError, match=r"holds 2 instructions \(WAIT, FNINIT\); put it in"):
        zen3.is_zero_idiom("finit")
    with pytest.raises(SchedpredError, match="holds 0 instructions"):
        zen3.is_zero_idiom("label:")


def test_resolutions_compare_by_what_they_say(llvm, zen3):
    add, sub, shift = (
        zen3.verdict(f"{name} %eax").resolution for name in ("add $1,", "sub $1,", "shl $2,")
    )
    assert add == sub and len({add, sub}) == 1
    assert add != shift and (add.latency, add.uops) == (shift.latency, shift.uops)


def test_any_predicate(zen3):
    lea = Inst.of("LEA64r", "RCX", "RAX", 2, "RBX", 0, None)
    assert zen3.predicate("SlowLEAPredicate")(lea)
    assert not zen3.predicate("isThreeOperandsLEA")(lea)
    assert zen3.predicate(ast.CheckRegOperand(1, "RAX") & ast.CheckImmOperandGT(2, 1))(lea)
    with pytest.raises(SchedpredError, match="did you mean RAX"):
        zen3.predicate(ast.CheckRegOperand(1, "rax"))


def test_unknown_never_passes_for_false():
    cpu = cpu_with(ast.IsZeroIdiomFunction([ast.DepBreakingClass("XOR32rr", HELPER)]))
    answer = cpu.is_zero_idiom(XOR)
    assert answer.value is None
    for use in (bool, lambda each: each == False):  # noqa: E712
        with pytest.raises(UnknownAnswerError, match=r"it depends on the C\+\+ `isCheapMC\(MI\)`"):
            use(answer)
    assert cpu.verdict(XOR).reason == (
        "isZeroIdiom depends on the C++ `isCheapMC(MI)`; "
        "isDependencyBreaking depends on the C++ `isCheapMC(MI)`; the schedule: not recorded in M"
    )


def test_meanings_decide_cpp():
    meanings = Meanings(
        helpers={"isCheapMC": lambda inst: len(inst.operands) == 2},
        mappers={"low": lambda value: value & 15},
        enums={"My::Five": 5},
    )
    cpu = cpu_with(meanings=meanings)
    question = cpu.predicate(HELPER & ast.CheckImmOperand_s(1, "My::Five", mapper="low"))
    assert question([Inst.of("MOV32ri", "EAX", n) for n in (21, 22)]) == (True, False)


def test_an_immediate_that_mir_prints_as_a_name(zen3):
    line = "%1:gr64 = SUBREG_TO_REG 0, %0, %subreg.sub_32bit"
    assert zen3.predicate(ast.CheckIsImmOperand(3))(line)
    reason = zen3.predicate(ast.CheckImmOperand(3, 6))(line).reason
    assert reason == "depends on the number that %subreg.sub_32bit stands for"


def test_a_mask_frees_inputs_and_then_implicit_uses(zen3):
    sbb = Inst.of("SBB32rr", "EAX", "EAX", "EBX")
    cpu = cpu_with(ast.IsDepBreakingFunction([ast.DepBreakingClass("SBB32rr", operands=[1, 2])]))
    answer = cpu.is_dependency_breaking(sbb)
    assert (answer.mask, answer.frees) == (0b110, [2, "EFLAGS"])
    assert freed_uses(zen3.model.bound.target, sbb, 0) == [1, 2]
    assert zen3.is_zero_idiom(MIXED).frees is None


@pytest.mark.parametrize(
    ("inst", "message"),
    [
        (Inst.of("XOR32r"), "unknown opcode 'XOR32r' in X86 of LLVM 22; did you mean XOR32r"),
        (Inst.of("XOR32rr", "eax"), "unknown register 'eax' in X86; did you mean EAX"),
        (Inst.of("XOR32rr", "%eax"), "%eax is a virtual register; write EAX"),
        (Inst.of("XOR32rr", 1 << 63), "is not a signed 64-bit integer"),
        (Inst.of("XOR32rr", Operand("register", "EAX")), "unknown operand kind 'register'"),
        (Inst("XOR32rr", ("EAX",)), "Inst.of takes names and numbers"),
        (Inst("XOR32rr", (), "mir"), "unknown form 'mir'"),
    ],
)
def test_instructions_built_by_hand_are_checked(zen3, inst, message):
    assert zen3.is_zero_idiom(XOR)
    for ask in (zen3.is_zero_idiom, zen3.verdict):
        with pytest.raises(SchedpredError, match=message):
            ask(inst)


def test_names_are_checked(zen3):
    with pytest.raises(SchedpredError, match="did you mean isZeroIdiom"):
        zen3.hook("isZeroIdom")
    with pytest.raises(SchedpredError, match="name a CPU: znver1"):
        zen3.model.cpu()
    with pytest.raises(SchedpredError, match=r"use .predicate\('isZeroIdiom'\)"):
        schedpred.load("exynos_m3").cpu().hook("isZeroIdiom")


def test_a_model_without_cpus():
    cpu = schedpred.load(Model("X86", predicates=[ast.TIIPredicate("f", ast.TruePred)])).cpu()
    assert cpu.verdict(XOR).predicates == {"f": True}


def test_cpus_of_one_model_may_differ_in_features():
    fast, slow = ast.SchedWriteRes("Fast"), ast.SchedWriteRes("Slow", latency=9)
    arms = [
        ast.SchedVar(ast.FeatureSchedPredicate("movdiri"), fast),
        ast.SchedVar(ast.NoSchedPred, slow),
    ]
    rule = ast.InstRW(ast.SchedWriteVariant("V", arms), "XOR32rr")
    model = schedpred.load(Model("X86", [ast.SchedMachineModel("M", "znver4 znver5", [rule])]))
    assert [each.resolution.latency for each in model.panel().verdicts(XOR)] == [9, 1]


def test_repr_gives_the_deciding_check(zen3):
    assert repr(zen3.is_zero_idiom(MIXED)) == (
        "<isZeroIdiom is false for XOR32rr EAX, EAX, EBX on znver3: ZeroIdiomPredicate = "
        "CheckSameRegOperand(1, 2): false (operand 1 is EAX; operand 2 is EBX)>"
    )
    assert repr(zen3.is_zero_idiom(Inst.of("NOOP"))).endswith(": NOOP is in none of its classes>")


def test_explanation_points_out_bad_reads_that_are_reached(zen3):
    checks = ast.CheckZeroOperand(0) | ast.CheckValidRegOperand(7) | ast.CheckIsRegOperand(1)
    question = zen3.predicate(ast.CheckAny([*checks.predicates, ast.CheckZeroOperand(9)]))
    unsafe = "where llvm-tblgen's C++ asserts or reads garbage"
    assert question(XOR).explanation.split("\n")[1:] == [
        "CheckAny: true (1 more not reached)",
        f"  CheckZeroOperand(0): false (operand 0 is EAX and not an immediate, {unsafe})",
        f"  CheckValidRegOperand(7): false (operand 7 is missing, {unsafe})",
        "  CheckIsRegOperand(1): true (operand 1 is EAX)  <- decides",
    ]
    assert unsafe not in zen3.predicate(ast.CheckIsImmOperand(0))(XOR).explanation


def test_explanation_of_variants():
    write = ast.SchedWriteRes("W")
    arms = [ast.SchedVar(ast.SchedPredicate("odd(MI)"), write), ast.SchedVar(ast.FalsePred, write)]
    cpu = cpu_with(ast.InstRW(ast.SchedWriteVariant("V", arms), "XOR32rr"))
    assert cpu.explain(XOR).split("\n")[:3] == [
        "V: false (no arm takes the instruction)",
        "  arm 0 -> W: false",
        '    SchedPredicate("odd(MI)"): false (C++ on a MachineInstr: '
        "LLVM drops this arm for an MCInst)",
    ]
    on_mi = cpu.explain(Inst.of("XOR32rr", form="mi"))
    assert on_mi.startswith("V: ? (its arm is not known)")
    assert "(depends on the C++ `odd(MI)`)  <- decides" in on_mi


def test_a_failed_assertion_shows_the_tree(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import schedpred\n"
        "def test_it():\n"
        "    slow = schedpred.load('znver').cpu('znver3').predicate('isThreeOperandsLEA')\n"
        "    assert slow('$rax = LEA64r $rbx, 1, $noreg, 8, $noreg')\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-p", "schedpred.pytest_plugin"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "CheckValidRegOperand(1): true (operand 1 is RBX)" in run.stdout
    assert "CheckValidRegOperand(3): false (operand 3 is noreg)  <- decides" in run.stdout


def test_a_zero_idiom_breaks_dependencies_without_that_hook():
    idiom = ast.DepBreakingClass("XOR32rr", ast.CheckSameRegOperand(1, 2), [1])
    cpu = cpu_with(ast.IsZeroIdiomFunction([idiom]))
    assert cpu.is_dependency_breaking(XOR).mask == 2 and not cpu.is_dependency_breaking(MIXED)
    assert "of its delegate isZeroIdiom" in cpu.is_dependency_breaking(XOR).explanation


@pytest.mark.parametrize(
    ("feature", "mattr", "answer"),
    [
        ("avx2", "", True),
        ("avx2", "-avx", False),
        ("avx", "-avx2", True),
        ("avx512f", "", False),
        ("avx512f", "+avx512bw", True),
        ("avx512f", "+avx512f,-avx512f", False),
    ],
)
def test_mattr_switches_features_with_their_implications(feature, mattr, answer):
    has = ast.FeatureSchedPredicate(feature)
    model = Model("X86", [ast.SchedMachineModel("M", "znver3", [])], [has])
    assert schedpred.load(model, mattr=mattr).cpu().predicate(has)(XOR) == answer
    # Also when the model itself reads no feature.
    assert schedpred.load("znver", mattr=mattr).cpu("znver3").predicate(has)(XOR) == answer
    with pytest.raises(SchedpredError, match="unknown feature 'avx3'"):
        schedpred.load(model, mattr="+avx3").cpu()


def test_a_model_gets_its_own_neighbour_and_not_a_loaded_namesake(tmp_path, monkeypatch):
    for name, predicate in (("a", "TruePred"), ("b", "FalsePred")):
        (tmp_path / name).mkdir()
        text = f"from schedpred.ast import *\nP = CheckAll([{predicate}])"
        (tmp_path / name / "namesake.py").write_text(text)
    text = "import schedpred\nfrom namesake import P\nmodel = schedpred.Model('X86')"
    (tmp_path / "b" / "m.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "a")
    theirs = __import__("namesake")
    assert not schedpred.load(tmp_path / "b" / "m.py").cpu().predicate("P")(XOR)
    assert sys.modules.pop("namesake") is theirs


@pytest.mark.parametrize(
    "write",
    [
        ast.SchedWriteRes("W", uops=-1),
        ast.WriteSequence("W", [ast.SchedWriteRes("V")], repeat=-(1 << 70)),
    ],
)
def test_a_negative_figure_is_refused(write):
    with pytest.raises(SchedpredError, match="negative figure"):
        cpu_with(ast.InstRW(write, "XOR32rr"))


def test_an_answer_is_unequal_only_to_the_other_truth_value(zen3):
    yes, no = zen3.is_zero_idiom(XOR), zen3.is_zero_idiom(MIXED)
    others = [True, False, zen3.is_zero_idiom(XOR), no]
    assert [yes == each for each in others] == [True, False, True, False]
    assert [yes != each for each in others] == [False, True, False, True]
    with pytest.raises(UnknownAnswerError):
        assert zen3.predicate(HELPER)(XOR) != yes
