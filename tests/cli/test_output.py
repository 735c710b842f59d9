"""No run loses an input, or needs a stream that it does not use."""

import os
import signal
import subprocess
import sys

import pytest

from support.generated import copy_toy
from support.models import save

MAIN = [sys.executable, "-m", "schedpred"]


@pytest.mark.parametrize(
    "output", ["ToySchedule.td", "./sub/../ToySchedule.td", "symbolic.td", "hard.td"]
)
def test_no_include_is_replaced(cli, llvm, tmp_path, output):
    included = copy_toy(tmp_path).with_name("ToySchedule.td")
    (tmp_path / "sub").mkdir()
    (tmp_path / "symbolic.td").symlink_to(included)
    (tmp_path / "hard.td").hardlink_to(included)
    before = included.read_bytes()
    save(tmp_path / "m.py", "model = Model('Toy.td')")
    result = cli("emit", "-m", "m.py", "--format", "td", "-o", output)
    assert result.returncode == 2 and "a file that this command has read" in result.stderr
    assert included.read_bytes() == (tmp_path / output).read_bytes() == before


@pytest.mark.parametrize(
    "command", ["emit -o", "emit -o hooks.inc --depfile", "check -o", "report -o"]
)
def test_no_file_that_a_model_reads_is_replaced(cli, tmp_path, command):
    (tmp_path / "target.txt").write_text("X86")
    save(tmp_path / "m.py", "model = Model(open('target.txt').read())")
    result = cli(*command.split(), "target.txt", "-m", "m.py")
    assert result.returncode == 2 and "a file that this command has read" in result.stderr
    assert sorted(os.listdir(tmp_path)) == ["m.py", "target.txt"]
    assert (tmp_path / "target.txt").read_text() == "X86"


@pytest.mark.parametrize("arguments", ["-o in.s in.s", "-o=in.s < in.s", "-o in.s outer.s"])
def test_mca_replaces_no_assembly(llvm, tmp_path, command_on_path, arguments):
    (tmp_path / "in.s").write_text("nop\n")
    (tmp_path / "outer.s").write_text('.include "in.s"\n')
    line = f"schedpred mca --model znver -mcpu=znver3 -instruction-tables {arguments}"
    run = subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 2 and "would replace" in run.stderr, run.stderr
    assert (tmp_path / "in.s").read_text() == "nop\n"


@pytest.mark.parametrize(
    "text",
    [
        '.macro use name\n.include "\\name\\().s"\n.endm\nuse in\n',
        '.irp how, include\n.\\how "in.s"\n.endr\n',
        '.include "\\151n.s"\n',
        '.include /* which */ "in.s"\n',
    ],
)
def test_mca_replaces_no_include_whose_name_is_built(llvm, cli, tmp_path, text):
    (tmp_path / "in.s").write_text("cpuid\n")
    (tmp_path / "middle.s").write_text(text)
    (tmp_path / "outer.s").write_text('.include "middle.s"\n')
    flags = ["-mtriple=x86_64", "-mcpu=znver3", "-instruction-tables", "outer.s"]
    run = cli("mca", "--model", "znver", *flags, "-o", "in.s")
    assert run.returncode == 2 and "would replace" in run.stderr, run.stderr
    assert (tmp_path / "in.s").read_text() == "cpuid\n"
    wanted = subprocess.check_output([llvm.bin / "llvm-mca", *flags], cwd=tmp_path, text=True)
    assert "cpuid" in wanted
    (tmp_path / "report").write_text(wanted.replace("cpuid", "earlier"))
    assert cli("mca", "--model", "znver", *flags, "-o", "report").returncode == 0
    assert (tmp_path / "report").read_text() == wanted


def test_an_import_replaces_no_include(cli, llvm, tmp_path):
    (tmp_path / "T.td").write_text('class Target;\ndef T : Target;\ninclude "more.json"')
    (tmp_path / "more.json").write_text("// Mine.")
    assert cli("import", "T.td", "-o", "more.json").returncode == 2
    assert (tmp_path / "more.json").read_text() == "// Mine."


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("eval -m znver <&-", 2, "standard input is closed"),
        ("eval -m znver - <&-", 2, "standard input is closed"),
        ("eval -m znver -e 90 >&-", 2, "standard output is closed"),
        ("show -m znver >&-", 2, "standard output is closed"),
        ("--version >&-", 2, "standard output is closed"),
        ("emit -m gone.py 2>&-", 2, ""),
        ("emit -m znver -o hooks.inc <&- >&- 2>&- && test -s hooks.inc", 0, ""),
    ],
)
def test_a_closed_stream(tmp_path, command_on_path, line, status, message):
    run = subprocess.run(
        f"schedpred {line}", shell=True, cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout) == (status, "")
    assert message in run.stderr and "Traceback" not in run.stderr


def test_nohup_is_respected(tmp_path):
    save(
        tmp_path / "m.py", "import signal\nsignal.raise_signal(signal.SIGHUP)\nmodel = Model('X86')"
    )
    run = subprocess.run(
        [*MAIN, "show", "-m", "m.py"],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
    )
    assert run.returncode == 0
