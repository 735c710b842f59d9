"""The rules on plain writes and reads, on a small target in TableGen."""
# ruff: noqa: E501

import json
import random
import re

import pytest

from schedpred.check import check_model
from schedpred.check.alternatives import alternatives
from schedpred.sema.inert_hooks import INCLUDE_MACRO
from support.mini import MINI, load_mini, save_mini

MOVES = "def : IsOptimizableRegisterMove<[InstructionEquivalenceClass<[MOV], TruePred>]>;\n"
RULES = "def : InstRW<[Big_9cyc], (instrs DIV)>;\n"


def line_of(text):
    return MINI[: MINI.index(text)].count("\n") + 1


@pytest.fixture
def found(tmp_path, llvm):
    def run(*replacements, **options):
        model = load_mini(tmp_path, *replacements)
        return check_model(model, llvm_bin="/nonexistent", **options).findings

    return run


def test_the_target_has_no_fault(found):
    assert found() == []


# The edit, and then the rule, the text where it points, the opcodes and the CPUs.
SLIPS = {
    "a typo in a pattern": (
        ("MAX)(8|16|32|64)", "MAX)(8|16|312|64)"),
        ("dead-pattern", "def : InstRW<[Big_2cyc]", "VMAX32 VMIN32", "big"),
    ),
    "an alternative twice": (
        ("MAX)(8|16|32|64)", "MAX)(8|16|16|64)"),
        ("dead-pattern", "def : InstRW<[Big_2cyc]", "VMAX32 VMIN32", "big"),
    ),
    "an alternative left out": (
        ("MAX)(8|16|32|64)", "MAX)(8|16|64)"),
        ("missing-sibling", "def : InstRW<[Big_2cyc]", "VMAX32 VMIN32", "big"),
    ),
    "an InstRW behind another": (
        ("def : ItinRW", "def : InstRW<[WriteMul], (instrs DIV)>; def : ItinRW"),
        ("dead-pattern", "def : ItinRW", "DIV", "little"),
    ),
    "no write on a CPU that has the feature": (
        ("def : InstRW<[Big_3cyc], (instrs AES)>;", ""),
        ("missing-schedule", "def AES", "AES", "big"),
    ),
    "a folded form with its register form's write, on all CPUs": (
        ('def MOV :', 'let mayLoad = 1 in def MOVm : Inst<(outs GPR:$d), (ins address:$a), "m", [WriteALU]>; def MOV :'),
        ("memory-mismatch", "def MOV :", "MOVm", "big little"),
    ),
    "a load with a store's write": (
        ('def MOV :', 'def LDA : Inst<(outs GPR:$d), (ins GPR:$p), "lda $d, [$p]", [WriteStore]>; def MOV :'),
        ("memory-mismatch", "def MOV :", "LDA", "big little"),
    ),
    "base and data swapped": (
        ("[Big_1cyc, Big_4cyc]", "[Big_4cyc, Big_1cyc]"),
        ("write-order", "def : InstRW<[Big_1cyc, Big", "LD16_POST LD32_POST LD64_POST LD8_POST", "big"),
    ),
    "no write for the base": (
        ("[Big_1cyc, Big_4cyc]", "[Big_4cyc]"),
        ("write-order", "def : InstRW<[Big_1cyc, Big", "LD16_POST LD32_POST LD64_POST LD8_POST", "big"),
    ),
    "a read list that stops short": (
        ("ReadALU, ReadALU, BigAddend]", "BigAddend]"),
        ("read-mismatch", "def : InstRW<[Big_3cyc, ReadALU", "MADD", "big"),
    ),
    "an advance beyond the latency": (
        ("ReadAfterLoad, 4>", "ReadAfterLoad, 7>"),
        ("read-mismatch", "def : ReadAdvance<ReadAfterLoad", "ADDrm SUBrm XORrm", "big"),
    ),
    "a twin with another write": (
        (RULES, RULES[:-1] + "def : InstRW<[Big_3cyc], (instrs ADDrr_REV)>;\n"),
        ("twin-mismatch", RULES, "ADDrr_REV", "big"),
    ),
    "a port that nothing reaches": (
        ("[BigP01]", "[BigP0]", "[BigP0, BigP1]> { let Latency = 9", "[BigP0, BigP2]> { let Latency = 9"),
        ("unused-resource", "def BigP01", "", "big"),
    ),
    "a name that states another latency": (
        ("Latency = 9", "Latency = 7"),
        ("name-mismatch", "def Big_9cyc", "DIV", "big"),
    ),
    "a move that no file eliminates": (
        (RULES, RULES[:-1] + MOVES, "[GPR], [1], [1]", "[GPR, VR], [1, 1], [0, 1]"),
        ("inert-hook", RULES, "MOV", "big"),
    ),
}  # fmt: skip


@pytest.mark.parametrize(("edit", "expected"), SLIPS.values(), ids=SLIPS)
def test_one_slip_is_one_finding(found, edit, expected):
    rule, place, opcodes, cpus = expected
    [finding] = [each for each in found(*edit) if each.severity != "note"]
    assert (finding.rule, finding.line) == (rule, line_of(place))
    assert (finding.opcodes, finding.cpus) == (opcodes.split(), cpus.split())


def test_an_opcode_is_judged_only_where_it_runs(found):
    [finding] = found('"little", LittleModel, []', '"little", LittleModel, [FeatureVector]')
    assert (finding.rule, finding.cpus, len(finding.opcodes)) == ("missing-schedule", ["little"], 8)


def test_all_build_errors_come_at_once_with_both_places(found):
    findings = found(
        *(RULES, RULES[:-1] + "def : InstRW<[Big_2cyc], (instrs MADD)>;\n"),
        *("def : WriteRes<WriteBase, [LittleALU]>;", ""),
        *("ReleaseAtCycles = [20]", "ReleaseAtCycles = [20, 1]"),
        *("def MiniInstrInfo", 'def : ProcessorModel<"big", BigModel, []>; def MiniInstrInfo'),
        select=["build-error"],
    )
    assert [(each.line, each.related[0].line) for each in findings] == [
        (line_of("def LittleModel"), line_of("def WriteBase")),
        (line_of("def : InstRW<[Big_3cyc, ReadALU"), line_of(RULES)),
        (line_of("def LittleDivide"), line_of("def : InstRW<[LittleDivide]")),
        (line_of("def MiniInstrInfo"), line_of('def : ProcessorModel<"big"')),
    ]


def test_a_needle_is_in_every_name_that_matches_through_its_alternative():
    chance = random.Random(1)
    pieces = [
        "A",
        "B",
        "AB",
        "(A|B)",
        "(AB|BA|)",
        "(A|B)?",
        "(A|BB)+",
        "[AB]",
        "A?",
        "(A(B|A)|B)",
        "|",
    ]
    names = [f"{n:b}"[1:].replace("0", "A").replace("1", "B") for n in range(2, 128)]
    for _ in range(300):
        pattern = "".join(chance.choices(pieces, k=3)) + chance.choice(["", "$"])
        for each in alternatives(pattern):
            marked = re.compile(each.replaced(f"(?P<taken>{each.text})"))
            for name in names:
                if (match := marked.match(name)) and match["taken"] is not None:
                    assert each.needle in f"\n{name}\n", (pattern, each.text, name)


def test_the_cpp_beside_a_target_says_whether_it_includes_the_hooks(cli, llvm, tmp_path):
    save_mini(tmp_path, MINI.replace(RULES, RULES + MOVES))
    source = tmp_path / "MCTargetDesc" / "MiniMCTargetDesc.cpp"
    source.parent.mkdir()
    options = ["-m", "Mini.td", "--llvm-bin", llvm.bin]
    move = ["eval", *options, "--cpu", "big", "--input", "mir", "-e", "$r0 = MOV $r1", "--json"]
    source.write_text("")
    result = cli("check", *options, "--format", "json")
    assert [each["rule"] for each in json.loads(result.stdout)["findings"]] == ["inert-hook"]
    assert "does not include the hooks" in json.loads(cli(*move).stdout)["reason"]
    source.write_text(f"#define {INCLUDE_MACRO}\n")
    assert cli("check", *options).stdout == "No findings\n"


def test_a_kept_result_follows_the_text_and_the_options(cli, llvm, tmp_path):
    def lines(*options):
        result = cli("check", "-m", "Mini.td", "--llvm-bin", llvm.bin, "--format", "json", *options)
        return [each["line"] for each in json.loads(result.stdout)["findings"]]

    faulty = MINI.replace("Latency = 9", "Latency = 7")
    save_mini(tmp_path, faulty)
    assert lines() == lines() == [line_of("def Big_9cyc")]
    assert lines("--cpu", "little") == []
    save_mini(tmp_path, "\n" + faulty)
    assert lines() == [line_of("def Big_9cyc") + 1]


def test_eval_and_diff_say_that_a_move_is_not_eliminated(cli, llvm, tmp_path):
    without_file = MINI.replace("[GPR], [1], [1]", "[GPR]")
    save_mini(tmp_path, without_file).rename(tmp_path / "Old.td")
    save_mini(tmp_path, without_file.replace(RULES, RULES + MOVES))
    reason = "no RegisterFile of BigModel allows move elimination for it"
    move = ["--cpu", "big", "--input", "mir", "-e", "$r0 = MOV $r1"]
    assert reason in cli("eval", "-m", "Mini.td", "--llvm-bin", llvm.bin, *move).stdout
    sides = ["diff", "Old.td", "Mini.td", "--llvm-bin", llvm.bin]
    assert reason in cli(*sides).stdout
    [change] = json.loads(cli(*sides, "--format", "json").stdout)["changes"]
    assert change["inert"] == reason


def test_a_write_with_a_read_as_its_alias_is_one_error(found):
    [finding] = found("SchedAlias<WriteMul, Big_3cyc>", "SchedAlias<WriteMul, NoReadAdvance>")
    assert (finding.rule, finding.line) == ("build-error", line_of("def : SchedAlias<WriteMul"))


def test_one_slip_in_two_models_has_two_fingerprints(found):
    rule = "def : InstRW<[WriteMul], (instrs ADDrr_REV)>;\n"
    findings = found(RULES, RULES + rule, "def : ItinRW", rule + "def : ItinRW")
    assert [each.rule for each in findings] == ["twin-mismatch"] * 2
    assert findings[0].fingerprint != findings[1].fingerprint
