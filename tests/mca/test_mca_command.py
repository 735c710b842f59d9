"""The command as scripts run it."""

import subprocess
from pathlib import Path

import pytest

from schedpred.mca.flags import parse_flags
from schedpred.support.errors import SchedpredError
from support.mca import ours

ZEN = ["mca", "--model", "znver", "-mtriple=x86_64", "-mcpu=znver3"]


def test_one_dash_or_two_and_values_apart():
    line = "--mcpu a -mcpu=b -mattr=V,-c --mattr +zba -instruction-tables x.s -json=0 -I d -Ie"
    flags = parse_flags(line.split())
    assert (flags.text("mcpu"), flags.features) == ("b", ["+v", "-c", "+zba"])
    assert (flags.input, flags.switches["json"], flags.texts["I"]) == ("x.s", False, ["d", "e"])


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("-timeline", "-timeline needs llvm-mca's pipeline simulation"),
        ("-all-views", "-all-views needs llvm-mca's pipeline simulation"),
        ("-dispatch-stats=true", "-dispatch-stats needs llvm-mca's pipeline simulation"),
        ("-instruction-tables=none", "without -instruction-tables needs llvm-mca's pipeline"),
        ("-show-encodings", "did you mean -show-encoding"),
        ("-json=maybe", "takes true or false"),
        ("-iterations=-1", "takes a number"),
        ("-skip-unsupported-instructions=all", "takes none, lack-sched, parse-failure, any"),
        ("-mcpu", "needs a value"),
        ("a.s b.s", "one input file"),
    ],
)
def test_refused_flags(arguments, message):
    with pytest.raises(SchedpredError, match=message):
        parse_flags(["-instruction-tables", *arguments.split()])


def test_a_simulation_is_refused_with_status_2(cli):
    run = cli(*ZEN, input="nop\n")
    assert (run.returncode, run.stdout) == (2, "") and "has no simulator" in run.stderr


def test_standard_input_and_a_file_as_windows_saves_it(llvm, cli, tmp_path):
    text = "# LLVM-MCA-BEGIN hot\nimull (%rdi), %eax\n# LLVM-MCA-END hot\n"
    (tmp_path / "a.s").write_text(text, encoding="utf-8-sig", newline="\r\n")
    flags = ["-instruction-tables", "-show-encoding"]
    piped = cli(*ZEN, *flags, input=text)
    assert "[0] Code Region - hot\n" in piped.stdout and "0f af 07" in piped.stdout
    assert cli("mca", "-m", *ZEN[2:], *flags, "a.s", "-o", "report").stdout == ""
    assert (tmp_path / "report").read_text() == piped.stdout


def test_rejected_input_exits_with_1_and_keeps_the_old_report(llvm, cli, tmp_path):
    (tmp_path / "report").write_text("old")
    run = cli(*ZEN, "-instruction-tables", "-o", "report", input="nop\nnonsense\n")
    assert run.returncode == 1 and run.stderr.startswith("<stdin>:2:1: error: invalid instruction")
    assert (tmp_path / "report").read_text() == "old"


def test_the_report_never_replaces_the_input(llvm, cli, tmp_path):
    (tmp_path / "a.s").write_text("nop\n")
    assert cli(*ZEN, "-instruction-tables", "a.s", "-o", "a.s").returncode == 2
    assert (tmp_path / "a.s").read_text() == "nop\n"


@pytest.mark.parametrize(
    "flag, message",
    [
        ("-mcpu=zenver3", "did you mean znver3"),
        ("-mcpu=skylake", "says nothing of skylake"),
        ("-mtriple=aarch64", "is for AArch64, and the model for X86"),
        ("-output-asm-variant=7", "unable to create instruction printer"),
    ],
)
def test_another_subtarget_is_refused(llvm, tmp_path, flag, message):
    (tmp_path / "a.s").write_text("nop\n")
    with pytest.raises(SchedpredError, match=message):
        ours("znver", llvm.bin, [*ZEN[3:], "-instruction-tables", flag, tmp_path / "a.s"])


def test_filecheck_accepts_llvm_mcas_expectations(llvm, cli, tmp_path):
    text = "xorl %eax, %eax\nvdivps (%rdi), %ymm1, %ymm2\n"
    flags = [*ZEN[3:], "-instruction-tables"]
    wanted = subprocess.check_output([llvm.bin / "llvm-mca", *flags], input=text, text=True)
    checks = "".join(f"# CHECK: {line}\n" for line in wanted.splitlines() if line)
    (tmp_path / "test.s").write_text(text + checks)

    def passes(cpu):
        report = cli(*ZEN[:3], *flags, f"-mcpu={cpu}", "test.s").stdout
        command = [llvm.bin / "FileCheck", tmp_path / "test.s"]
        return subprocess.run(command, input=report.encode(), capture_output=True).returncode == 0

    assert passes("znver3") and not passes("znver1")


def test_a_target_in_python_is_sent_to_eval(cli):
    wren = Path(__file__).parents[2] / "examples/wren/wren_model.py"
    run = cli("mca", "--model", wren, "-mcpu=wren2", "-instruction-tables", input="clear r1")
    assert run.returncode == 2 and "`schedpred eval` gives its figures" in run.stderr
