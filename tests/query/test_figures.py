"""The listing of `eval`, and what `--explain` and `show` say of a class's records."""

import json
import re
import subprocess

import pytest

from support.libllvm import root_td
from support.mini import MINI, save_mini
from support.reading import compile_sample

BLOCK = "$r0 = SUBrr $r1, $r1\n$r0 = DIV $r1, $r2\n$v0 = VMIN8 $v1, $v2\n"


@pytest.fixture
def mini(llvm, cli, tmp_path):
    """Runs a command on the Mini target. Each place becomes the text of its line."""
    save_mini(tmp_path)

    def line(place):
        return f"<{MINI.splitlines()[int(place[1]) - 1].strip()}>"

    def run(command, *arguments, input=None):
        found = cli(command, "-m", "Mini.td", "--llvm-bin", llvm.bin, *arguments, input=input)
        assert found.returncode == 0, found.stderr
        return re.sub(r"Mini\.td:(\d+)", line, found.stdout)

    return run


def words(text):
    return " ".join(text.split())


def test_a_listing_has_a_line_for_each_instruction_and_the_cost_of_the_block(mini):
    assert list(map(words, mini("eval", input=BLOCK).splitlines())) == [
        "big little",
        "lat uops rthr lat uops rthr",
        "<stdin>:1: 0 1 0.25 1 1 1.00 $r0 = SUBrr $r1, $r1 BigClear -> Big_0cyc on big",
        "<stdin>:2: 9 1 6.00 20 1 20.00 $r0 = DIV $r1, $r2",
        "<stdin>:3: 2 1 1.00 ? ? ? $v0 = VMIN8 $v1, $v2"
        " ? on little, the schedule: WriteVec is unsupported on LittleModel",
        "",
        "big: 3 instructions, 3 micro-ops",
        "at least 6.00 cycles an iteration, bound by BigP0",
        "pressure on each unit: BigP0 6.00, BigP1 1.00, BigP2 1.00",
        "",
        "little: 3 instructions, 2 micro-ops; 1 without figures left out",
        "at least 21.00 cycles an iteration, bound by LittleALU",
        "pressure on each unit: LittleALU 21.00",
    ]


@pytest.mark.parametrize("cpu", ["znver1", "znver2", "znver4"])
def test_the_block_costs_what_llvm_mca_says(llvm, cli, tmp_path, cpu):
    code = compile_sample("X86", tmp_path / "sample.s", "-S")
    command = [llvm.bin / "llvm-mca", "-mtriple=x86_64", f"-mcpu={cpu}", "-json", code]
    summary, tables = (
        json.loads(subprocess.run([*command, flag], capture_output=True, check=True).stdout)
        for flag in ("-iterations=1", "-instruction-tables")
    )
    theirs, [region] = summary["CodeRegions"][0]["SummaryView"], tables["CodeRegions"]
    units = tables["TargetInfo"]["Resources"]
    pressure = {
        re.sub(r"\..*", "", units[each["ResourceIndex"]]): each["ResourceUsage"]
        for each in region["ResourcePressureView"]["ResourcePressureInfo"]
        if each["InstructionIndex"] == theirs["Instructions"]
    }
    closing = words(cli("eval", "-m", "znver", "--cpu", cpu, code).stdout.split("\n\n")[1])
    assert f"{theirs['Instructions']} instructions, {theirs['TotaluOps']:,} micro-ops" in closing
    [bound] = re.findall(r"at least (\S+) cycles", closing)
    assert float(bound) == pytest.approx(theirs["BlockRThroughput"], abs=0.0051)
    ours = {name: float(n) for name, n in re.findall(r"(Zn\w+) (\d+\.\d+)", closing)}
    assert ours == pytest.approx(pressure, abs=0.0051)


def test_explain_follows_the_default_through_sequence_and_alias(mini):
    text = mini("eval", "--cpu", "big", "--explain", "-e", "$r0 = ADDrm $r1, $r2, 0")
    assert [words(line).partition(" <")[::2] for line in text.splitlines()[-6:-1]] == [
        (
            "no InstRW, so the instruction's own SchedRW: WriteALULoad, ReadAfterLoad",
            'def rm : Inst<(outs GPR:$d), (ins GPR:$a, address:$b), name # "\\t$d, $a, $b",>',
        ),
        (
            "WriteSequence WriteALULoad: WriteLoad, WriteALU",
            "def WriteALULoad : WriteSequence<[WriteLoad, WriteALU]>;>",
        ),
        ("SchedAlias: WriteLoad is Big_4cyc", "def : SchedAlias<WriteLoad, Big_4cyc>;>"),
        (
            "SchedWriteRes Big_4cyc: latency 4, 1 micro-op, on BigLoad",
            "def Big_4cyc : SchedWriteRes<[BigLoad]> { let Latency = 4; }>",
        ),
        (
            "WriteRes WriteALU: latency 1, 1 micro-op, on BigP01",
            "def : WriteRes<WriteALU, [BigP01]>;>",
        ),
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("LD8_POST", 'InstRW, by the pattern "^LD(8|16|32|64)_POST$": Big_1cyc, Big_4cyc <def'),
        ("LD8_POST", "BigModel (big) latency 1 and 4, 2 micro-ops, reciprocal throughput 0.50"),
        ("SUBrr", "SchedVar<NoSchedPred, [Big_1cyc]>]>;> with arm 0 of BigClear: latency 0"),
        ("WriteMul", "among the ValidWrites of: ReadAddend 1 opcode: MADD"),
        ("BigAddend", "BigModel (big) 1 opcode: MADD"),
        ("BigP2", "2 writes: Big_2cyc, WriteVec 8 opcodes: VMAX16, VMAX32, VMAX64, VMAX8, VMIN16"),
        ("BigP1", "in the groups: BigP01"),
        ("little", "parameters: IssueWidth 1, MicroOpBufferSize 0"),
        ("big", "BigLoad: 2 units, part of BigMemory"),
    ],
)
def test_show(mini, name, expected):
    assert expected in words(mini("show", name))


def test_the_text_leaves_out_what_the_model_never_asks(llvm, cli, tmp_path):
    asked = 'TIIPredicate<"isSame", MCReturnStatement<CheckSameRegOperand<1, 2>>>'
    save_mini(tmp_path, MINI.replace("<CheckSameRegOperand<1, 2>>", f"<{asked}>"))
    command = ["eval", "-m", "Mini.td", "--llvm-bin", llvm.bin, "-e", "$r0 = SUBrr $r1, $r1"]
    assert "isSame" in cli(*command, "--cpu", "big").stdout
    assert "isSame" not in cli(*command, "--cpu", "little").stdout
    assert "isSame" in cli(*command, "--cpu", "little", "--predicate", "isSame").stdout
    assert json.loads(cli(*command, "--cpu", "little", "--json").stdout)["predicates"]["isSame"]


def test_neoverse_is_not_asked_what_exynos_asks(cli):
    command = ["eval", "-m", root_td(21, "AArch64"), "-e", "add x0, x1, x2, lsl #1", "--cpu"]
    assert "isExynosArithFast" in cli(*command, "exynos-m3").stdout
    assert "Exynos" not in cli(*command, "neoverse-v2").stdout
