"""Macro fusions in `eval` and the API."""

import json

import pytest

from schedpred import Inst, Model, SchedpredError, UnknownAnswerError, ast, load
from schedpred.decode.batch import BATCH_SIZE
from schedpred.emit.imported import as_snapshot
from support import fusions

LUI, ADDI = "$r1 = LUI 5", "$r1 = ADDI $r1, 2"


@pytest.fixture(scope="module")
def duo(llvm):
    return fusions.duo(llvm)


@pytest.fixture
def evaluate(cli, duo, tmp_path):
    (tmp_path / "duo.json").write_text(as_snapshot(duo.bound))

    def run(text, *options):
        result = cli("eval", "-m", "duo.json", "--input", "mir", *options, input=text)
        assert result.returncode == 0, result.stderr
        lines = result.stdout.splitlines()
        return list(map(json.loads, lines)) if "--json" in options else result.stdout

    return run


def test_json_has_the_fusions_of_each_cpu_and_respects_mattr(evaluate):
    def fused(*options):
        return [each["fusions"] for each in evaluate(f"{LUI}\n{ADDI}", "--json", *options)]

    assert fused("--cpu", "small", "--cpu", "plain") == [[], [], ["TuneConstant"], []]
    assert fused("--cpu", "plain", "--mattr", "+constant") == [[], ["TuneConstant"]]
    assert fused("--cpu", "small", "--mattr", "-constant") == [[], []]
    assert fused("--cpu", "small", "-e", LUI, "-e", ADDI) == [[], ["TuneConstant"]]


def test_a_feature_that_implies_a_fusion_enables_it(llvm):
    pair = "$r1 = SLLI $r2, 1", "$r1 = ADD $r3, $r1"
    assert fusions.duo(llvm).cpu("large").fusions(*pair) == ["TuneScaled"]
    assert fusions.duo(llvm, mattr="+fast").cpu("plain").fusions(*pair) == ["TuneScaled"]
    assert fusions.duo(llvm, mattr="-scaled").cpu("large").fusions(*pair) == []


FUNCTIONS = """
name: f
body: |
  bb.0:
    %0:gpr = LUI 1
    DBG_VALUE %0, $noreg
    %1:gpr = ADDI %0, 1
    %2:gpr = LUI 1
    %3:gpr = ADDI %2, 2
    %4:gpr = LUI 1
  bb.1:
    %5:gpr = ADDI %4, 3
    KILL implicit %2
    $r1 = LUI 1
---
name: g
body: |
  bb.0:
    $r1 = ADDI $r1, 4
    %2:gpr = LUI 1
    %3:gpr = ADDI %2, 5
"""


def test_uses_count_in_a_function_and_pairs_stay_in_a_block(evaluate):
    lines = evaluate(FUNCTIONS, "--json", "--cpu", "small")
    assert [each["operands"][2]["value"] for each in lines if each["fusions"]] == [1, 5]


def test_files_do_not_join_and_batches_do(evaluate, tmp_path):
    (tmp_path / "a.mir").write_text(LUI)
    (tmp_path / "b.mir").write_text(ADDI)
    apart = evaluate("", "--json", "--cpu", "small", "a.mir", "b.mir")
    assert [each["fusions"] for each in apart] == [[], []]
    text = "KILL\n" * (BATCH_SIZE - 1) + f"{LUI}\n{ADDI}"
    (summary,) = evaluate(text, "--json", "--summary", "--cpu", "small")
    assert summary["fusions"]["TuneConstant"]["true"] == {"count": 1, "opcodes": {"LUI ADDI": 1}}


NEAR = f"""
{LUI}\n{ADDI}\n{LUI}\n{ADDI}
{LUI}\n$r2 = ADDI $r1, 2
%0:gpr = LUI 1\n%1:gpr = ADDI %0, 2\nKILL %0
$r1 = SLLI $r2, 16\n$r1 = SRLI $r1, 17
"""


def test_the_summary_counts_pairs_and_near_misses(evaluate):
    small, plain = evaluate(NEAR, "--json", "--summary", "--cpu", "small", "--cpu", "plain")
    assert plain["fusions"] == {}
    constant, extend = small["fusions"]["TuneConstant"], small["fusions"]["TuneExtend"]
    assert (constant["true"]["count"], constant["near_miss"]["count"]) == (2, 2)
    assert constant["near_miss"]["stopped_by"] == {"register": 1, "use count": 1}
    assert (extend["true"]["count"], extend["near_miss"]["stopped_by"]) == (0, {"immediate": 1})
    rows = [each.split() for each in evaluate(NEAR, "--summary", "--cpu", "small").splitlines()]
    assert ["TuneConstant", "2"] in rows
    assert ["TuneExtend:", "near", "miss,", "immediate", "1"] in rows


def test_explain_names_the_check_that_failed(evaluate):
    lines = evaluate(NEAR, "--explain", "--cpu", "small").splitlines()
    assert [each.strip() for each in lines if "<- decides" in each and "Opcode" not in each] == [
        "SecondInstHasSameReg(0, 1): false (operand 0 of the second is R2; operand 1 of the "
        "second is R1)  <- decides",
        "OneUse: false (%0 has 2 uses)  <- decides",
        "CheckImmOperandRange(2, 1, 16): false (operand 2 is 17)  <- decides",
    ]


def test_pasted_cpp_is_unknown(evaluate, duo):
    pair = "$r1 = SUB $r2, $r3", "$r1 = LOAD $r1, 0"
    line = evaluate("\n".join(pair), "--json", "--cpu", "large")[1]
    assert (line["fusions"], line["unknown_fusions"]) == ([], ["TuneCoded"])
    assert line["fusions_reason"].startswith("TuneCoded depends on the C++ `if (SecondMI")
    assert "? TuneCoded depends on the C++" in evaluate("\n".join(pair), "--cpu", "large")
    with pytest.raises(UnknownAnswerError, match="TuneCoded is unknown"):
        duo.cpu("large").fusions(*pair)


def test_the_api_takes_any_two_instructions(duo):
    cpu = duo.cpu("small")
    assert cpu.fusions(Inst.of("LUI", "R1", 5), ADDI) == ["TuneConstant"]
    assert cpu.fusions(None, ADDI) == ["TuneConstant"]
    assert cpu.fusions("%0:gpr = LUI 1", "%1:gpr = ADDI %0, 1") == ["TuneConstant"]
    missed = cpu.fusion("constant")(LUI, "$r2 = ADDI $r2, 1")
    assert not missed and "TieReg(0, 1): false" in repr(missed)
    assert missed.explanation.startswith("TuneConstant: false (after LUI R1, 5)\n")
    assert [missed != each for each in (False, True)] == [False, True]
    with pytest.raises(SchedpredError, match=r'small does not have TuneMixed.*mattr="\+mixed"'):
        cpu.fusion("TuneMixed")


def test_uses_that_the_instructions_do_not_show_are_unknown(duo):
    first, second = Inst.of("LUI", "%0", 1, form="mi"), Inst.of("ADDI", "%1", "%0", 1, form="mi")
    answer = duo.cpu("small").fusion("TuneConstant")(first, second)
    assert answer.value is None and "the uses of %0" in answer.reason


def test_commuting_that_the_target_overrides_is_unknown():
    fusion = ast.SingleFusion("a", "HasA", "", "MOV32ri", "VPADDDrr", is_commutable=True)
    holds = load(Model("X86", fusions=[fusion])).cpu().fusion("a")

    def answer(*inputs):
        return holds(Inst.of("MOV32ri", "XMM0", 1), Inst.of("VPADDDrr", "XMM0", *inputs)).value

    assert [answer("XMM0", "XMM1"), answer("XMM1", "XMM0"), answer("XMM1", "XMM2")] == [
        True,
        None,
        False,
    ]


@pytest.mark.parametrize("option", ["--summary", "--explain", "--json"])
def test_fusions_in_cpp_are_not_modelled(cli, option):
    run = cli("eval", "-m", "znver", "--cpu", "znver3", option, "-e", "NOOP", "--input", "mir")
    assert "not modelled: X86 defines its fusions in C++" in run.stdout


def test_the_api_does_not_answer_none_for_fusions_in_cpp():
    with pytest.raises(UnknownAnswerError, match="not modelled"):
        load("znver").cpu("znver3").fusions(Inst.of("NOOP"), Inst.of("NOOP"))


def test_show_explains_a_fusion_and_lists_its_cpus(cli, evaluate):
    page = cli("show", "-m", "duo.json", "TuneExtend").stdout
    assert "  CPUs: large, small\n" in page
    assert "      SLLI, where operand 2 is 16\n" in page
    assert "TieReg(0, 1): operand 0 of the first is operand 1 of the second\n" in page
    small = cli("show", "-m", "duo.json", "small").stdout
    assert "TuneExtend (extend): SLLI then SRLI" in small and "TuneMixed" not in small
