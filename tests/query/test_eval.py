"""schedpred eval"""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.models import save

EVAL = [sys.executable, "-m", "schedpred", "eval", "--model", "znver"]
XOR = "$eax = XOR32rr $eax, $eax"
OPAQUE = """
    helper = CheckFunctionPredicate("cheapMC", "cheap")
    hook = IsZeroIdiomFunction([DepBreakingClass("XOR32rr", helper)])
    model = Model("X86", [SchedMachineModel("M", "znver3", [hook])])
"""


def lines_of(run):
    assert run.returncode == 0, run.stderr
    return [json.loads(line) for line in run.stdout.splitlines()]


def test_json(llvm, cli, tmp_path):
    (tmp_path / '100%d "é".s').write_text("nop\n\nxorl %eax, %eax\n")
    found = lines_of(cli("eval", "--model", "znver", "--json", '100%d "é".s'))
    assert [line["cpu"] for line in found] == [f"znver{n}" for n in range(1, 6)] * 2
    assert [(each["kind"], Path(each["file"]).name) for each in found[7].pop("origin")][:2] == [
        ("InstRW", "znver.py"),
        ("SchedWriteVariant", "znver.py"),
    ]
    assert found[7] == {
        "source": '100%d "é".s:3',
        "cpu": "znver3",
        "form": "mc",
        "opcode": "XOR32rr",
        "operands": [{"kind": "reg", "value": "EAX"}] * 3,
        "prefixes": [],
        "pseudo": None,
        "hooks": {
            "isZeroIdiom": True,
            "isDependencyBreaking": True,
            "isOptimizableRegisterMove": False,
        },
        "masks": {"isZeroIdiom": 0, "isDependencyBreaking": 0},
        "frees": {"isZeroIdiom": [1, 2], "isDependencyBreaking": [1, 2]},
        "predicates": {"isThreeOperandsLEA": False},
        "variants": [{"name": "Zn3WriteZeroIdiom", "arm": 0, "selected": ["Zn3WriteZeroLatency"]}],
        "latency": 0,
        "uops": 1,
        "write_latencies": [0],
        "rthroughput": 1 / 6,
        "resources": {},
        "pressure": {},
        "read_advances": [],
        "begin_group": False,
        "end_group": False,
        "retire_ooo": False,
        "writes": ["Zn3WriteZeroLatency"],
        "fusions": None,
        "fusions_reason": "not modelled: X86 defines its fusions in C++",
    }
    assert (found[0]["masks"], found[0]["variants"], found[0]["latency"]) == ({}, [], 1)


def test_inputs_come_in_order(cli, tmp_path):
    (tmp_path / "f.mir").write_text("NOOP\n")
    options = ["--cpu", "znver1", "--predicate", "ZeroIdiomPredicate", "--json", "--explain"]
    found = lines_of(
        cli("eval", "-m", "znver", *options, "-e", XOR, "f.mir", "-", input=f"\n{XOR}")
    )
    assert [line["source"] for line in found] == ["<-e>:1", "f.mir:1", "<stdin>:2"]
    assert [line["predicates"]["ZeroIdiomPredicate"] for line in found] == [True, False, True]
    assert "operand 2 is missing" in found[1]["explanation"]


def test_cpus_stand_side_by_side(cli):
    run = cli("eval", "-m", "znver", "--cpu", "znver2", "--cpu", "znver3", input=XOR)
    assert run.stdout == (
        "<stdin>:1: $eax = XOR32rr $eax, $eax\n"
        "                             znver2         znver3\n"
        "  isZeroIdiom                true           true\n"
        "    frees                    operands 1, 2  operands 1, 2\n"
        "  isDependencyBreaking       true           true\n"
        "    frees                    operands 1, 2  operands 1, 2\n"
        "  isOptimizableRegisterMove  false          false\n"
        "  Zn3WriteZeroIdiom          -              arm 0\n"
        "    selects                  -              Zn3WriteZeroLatency\n"
        "  latency                    1              0\n"
        "  uops                       1              1\n"
        "  rthroughput                0.25           0.17\n"
        "  resources                  Zn2ALU         -\n"
    )


def test_many_cpus_that_agree_share_a_column(cli, tmp_path):
    body = """
        hook = IsZeroIdiomFunction([DepBreakingClass("XOR32rr")])
        model = Model("X86", [SchedMachineModel(cpu, cpu, [hook] * ("zn" in cpu)) for cpu in
                              "znver1 znver2 znver3 znver4 btver2 bdver2 haswell".split()])
    """
    lines = cli("eval", "-m", save(tmp_path / "m.py", body), "-e", XOR).stdout.splitlines()
    assert [line.split() for line in lines[1:3]] == [
        ["znver1+3", "btver2+2"],
        ["isZeroIdiom", "true", "false"],
    ]
    assert "  btver2+2: btver2, bdver2, haswell" in lines


def test_unknown_is_shown_with_its_reason(cli, tmp_path):
    command = ["eval", "-m", save(tmp_path / "m.py", OPAQUE), "-e", XOR]
    hooks = dict.fromkeys(["isZeroIdiom", "isDependencyBreaking"])
    reason = "; ".join(f"{hook} depends on the C++ `cheap(MI)`" for hook in hooks)
    reason += "; the schedule: not recorded in M"
    rows = [f"  {name:20}  ?" for name in (*hooks, "latency", "uops")]
    assert cli(*command).stdout.splitlines()[2:] == [*rows, f"  ? {reason}"]
    [line] = lines_of(cli(*command, "--json"))
    assert (line["hooks"], line["masks"], line["reason"]) == (hooks, {}, reason)
    assert "isZeroIdiom: unknown                1" in cli(*command, "--summary").stdout
    save(tmp_path / "mean.py", "meanings = Meanings(helpers={'cheap': lambda inst: True})")
    assert lines_of(cli(*command, "--json", "--meanings", "mean.py"))[0]["hooks"]["isZeroIdiom"]


def test_the_summary_counts_what_json_lists(llvm, cli):
    text = "xor %eax,%eax\nxor %eax,%ebx\npxor %xmm0,%xmm0\nlea 1(%rax,%rbx),%rax\nnop\n" * 7
    listed = lines_of(cli("eval", "-m", "znver", "--json", input=text))
    summaries = lines_of(cli("eval", "-m", "znver", "--json", "--summary", input=text))
    for summary in summaries:
        own = [line for line in listed if line["cpu"] == summary["cpu"]]
        assert summary["instructions"] == sum(summary["opcodes"].values()) == len(own) == 35
        for section in ("hooks", "predicates"):
            for name, results in summary[section].items():
                assert results["true"]["count"] == sum(line[section][name] for line in own)
    assert summaries[2]["variants"]["Zn3WriteZeroIdiom"] == {
        "arm 0 -> Zn3WriteZeroLatency": {"count": 7, "opcodes": {"XOR32rr": 7}},
        "arm 1 -> WriteALU": {"count": 7, "opcodes": {"XOR32rr": 7}},
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-e", "nop", "--llvm-bin", "."], "llvm-mc is not in .; install LLVM"),
        (["-e", XOR, "--cpu", "znver9"], "unknown CPU 'znver9'; did you mean"),
        (["-e", XOR, "--predicate", "SlowLEA"], "unknown predicate 'SlowLEA'"),
        (["-e", XOR, "--input", "mirr"], "unknown input kind 'mirr'; did you mean mir?"),
        (["-e", XOR, "--explain", "--summary"], "choose one"),
        (["."], ".: error: cannot read: Is a directory"),
        (["/dev/zero"], "neither UTF-8 text nor an object file"),
    ],
)
def test_refusals(cli, arguments, message):
    run = cli("eval", "--model", "znver", *arguments)
    assert (run.returncode, run.stdout) == (2, "")
    assert message in run.stderr


def test_an_input_without_instructions_is_pointed_out(cli):
    run = cli("eval", "--model", "znver", "--input", "mir", input="; nothing\n")
    assert (run.returncode, run.stderr) == (0, "<stdin>: note: there is no instruction in it\n")


def test_head_ends_the_run_quietly(tmp_path):
    (path := tmp_path / "long.mir").write_text(f"{XOR}\n" * 50_000)
    with subprocess.Popen([*EVAL, path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert XOR.encode() in [run.stdout.readline() for _ in range(3)][-1]
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == (b"", 0)


def fake_llvm_mc(folder, body):
    (folder / "llvm-mc").write_text(f"#!/bin/sh\n{body}\n")
    (folder / "llvm-mc").chmod(0o755)
    return ["--llvm-bin", str(folder), "-e", "nop"]


def test_a_tool_that_dies_midway_gives_no_answer(cli, tmp_path):
    dump = r"printf '\t.globl\t__schedpred_1\n\tnop # <MCInst #1 NOOP>\n'"
    run = cli("eval", "-m", "znver", *fake_llvm_mc(tmp_path, f"{dump}; kill -KILL $$"))
    assert (run.returncode, run.stdout, run.stderr) == (2, "", "error: llvm-mc died (Killed)\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_long_run_shows_progress_and_leaves_nothing_when_interrupted(tmp_path, number):
    (scratch := tmp_path / "tmp").mkdir()
    pid_file = tmp_path / "pid"
    arguments = fake_llvm_mc(
        tmp_path, f"echo $$ >{pid_file}.0; mv {pid_file}.0 {pid_file}; exec sleep 600"
    )
    terminal, far_end = pty.openpty()
    with subprocess.Popen(
        [*EVAL, "--summary", *arguments],
        stderr=far_end,
        env=os.environ | {"TMPDIR": str(scratch), "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        os.close(far_end)
        shown = b""
        while b"0:00:0" not in shown:
            shown += os.read(terminal, 1000)
        while not pid_file.exists() and run.poll() is None:
            time.sleep(0.01)
        run.send_signal(number)
    os.close(terminal)
    assert b"<-e>: reading" in shown
    assert run.returncode == 128 + number
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)
    assert not list(scratch.iterdir())
