"""The command itself. Nothing here rests on how long an instruction takes."""

import json
import platform

import pytest

from schedpred import SchedpredError
from schedpred.measure import host, report
from support.manual import block
from support.timings import on_x86_linux, replay

ZNVER = ("measure", "--model", "znver", "--cpu", "znver4")


@on_x86_linux
def test_json_and_the_exit_status(llvm, cli, tmp_path):
    arguments = ["--opcode", "XOR32rr", "--opcode", "DIV32r", "--format", "json", "-o", "out.json"]
    run = cli(*ZNVER, *arguments)
    found = json.loads((tmp_path / "out.json").read_text())
    assert (run.stdout, run.stderr, found["host"]) == ("", "", "znver4")
    assert run.returncode == any(each["disagreements"] for each in found["results"])
    results = {each["opcode"]: each for each in found["results"]}
    assert results["XOR32rr"]["bytes"] == "31 c9" and results["XOR32rr_REV"]["bytes"] == "33 c9"
    shown = json.loads(block("measure.md", '{"host"'))
    assert (found.keys(), results["XOR32rr"].keys()) == (shown.keys(), shown["results"][0].keys())
    assert {"opcode": "DIV32r", "reason": "LLVM marks it as having side effects"} in found[
        "skipped"
    ]


@on_x86_linux
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--opcode", "*XOR"], "--opcode '*XOR' is no regular expression"),
        (["--opcode", "XOR33rr"], "unknown opcode 'XOR33rr' in X86; did you mean"),
        (["--opcode", "XOR32rm"], "matches no opcode whose operands are all registers"),
        (["--opcode", "SYSCALL"], "cannot measure SYSCALL: LLVM marks it as having side effects"),
        (["--cpu", "zenver4"], "unknown CPU 'zenver4' in X86; did you mean znver4"),
        (["--model", "exynos_m3"], "measure takes a model of X86, and this one is of AArch64"),
        (["--llvm-bin", "."], "llvm-mc is not in ."),
    ],
)
def test_what_cannot_be_done(llvm, cli, arguments, message):
    run = cli(*ZNVER, *arguments)
    assert (run.returncode, run.stdout) == (2, "") and message in run.stderr


@on_x86_linux
def test_the_model_is_not_replaced(cli, tmp_path):
    (tmp_path / "model.py").write_text("precious")
    run = cli("measure", "--model", "model.py", "--format", "py", "-o", "model.py")
    assert run.returncode == 2 and (tmp_path / "model.py").read_text() == "precious"


@pytest.mark.parametrize(("system", "machine"), [("Darwin", "x86_64"), ("Linux", "aarch64")])
def test_other_hosts_are_refused(monkeypatch, system, machine):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    with pytest.raises(SchedpredError, match=f"x86-64 Linux only, and this is {machine} {system}"):
        host.read_host()


@pytest.mark.parametrize(
    ("printed", "name"),
    [("core-avx2", "core-avx2"), ("(unknown)", None), ("generic", None)],
)
def test_llc_names_the_host(tmp_path, printed, name):
    (llc := tmp_path / "llc").write_text(f"#!/bin/sh\necho '  Host CPU: {printed}'\n")
    llc.chmod(0o755)
    assert host.host_cpu_name(tmp_path) == name


@on_x86_linux
def test_the_hosts_name_is_the_default(znver, monkeypatch):
    monkeypatch.setattr(report, "host_cpu_name", lambda _: "znver3")
    assert replay(znver, ["XOR32rr"], cpu=None).cpu == "znver3"
    for name in (None, "znver99"):
        monkeypatch.setattr(report, "host_cpu_name", lambda _, name=name: name)
        with pytest.raises(SchedpredError, match="--cpu"):
            replay(znver, ["XOR32rr"], cpu=None)
