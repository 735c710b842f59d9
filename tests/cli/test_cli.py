"""What holds for every command."""

import os
import resource
import subprocess
import sys

import pytest

import schedpred
from support.models import save

COMMANDS = ["emit", "eval", "import", "diff", "check", "show", "report"]
MAIN = [sys.executable, "-m", "schedpred"]


def test_version(cli):
    assert cli("--version").stdout == f"schedpred {schedpred.__version__}\n"


def test_help_lists_every_command_and_imports_nothing_heavy(cli):
    result = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(f"\n  {command} " in result.stdout for command in COMMANDS)
    assert "...\n" not in result.stdout.partition("Commands:")[2], "a summary is cut short"
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"sympy", "networkx", "z3", "jinja2", "msgspec", "schedpred.ast"}


def test_emitting_the_zen_hooks_imports_no_solver(cli):
    result = cli("emit", "-m", "znver", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "jinja2" in imported and not imported & {"sympy", "networkx", "z3"}


@pytest.mark.parametrize(
    ("words", "offered"),
    [("schedpred e", ["emit", "eval"]), ("schedpred show --model z", ["znver", "zoo.td"])],
)
def test_shell_completion(cli, tmp_path, words, offered):
    (tmp_path / "zoo.td").touch()
    (tmp_path / "zoo.txt").touch()
    position = str(len(words.split()) - 1)
    request = {"_SCHEDPRED_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": position}
    assert cli(env=request).stdout.split() == offered


@pytest.mark.parametrize(
    "arguments", ["emit -m znver", "show -m znver", "diff znver znver", "check -m znver"]
)
def test_a_full_disk_under_standard_output_is_an_error(arguments):
    with open("/dev/full", "w") as full:
        run = subprocess.run(
            [*MAIN, *arguments.split()], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (run.returncode, run.stderr) == (2, "error: No space left on device\n")


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    run = subprocess.run([*MAIN, "emit", "-m", "znver"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (run.returncode, run.stderr) == (0, b"")


def limited(arguments, cwd, **limits):
    def limit():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

    # Without -B, Python would leave truncated bytecode for the tests that follow.
    command = [MAIN[0], "-B", *MAIN[1:], *arguments]
    return subprocess.run(command, cwd=cwd, preexec_fn=limit, capture_output=True, text=True)


def test_a_write_that_fails_midway_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "hooks.inc").write_text("precious")
    run = limited(["emit", "-m", "znver", "-o", "hooks.inc"], tmp_path, FSIZE=4096)
    assert run.returncode == 2 and "hooks.inc: error: cannot write" in run.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("hooks.inc", "precious")
    ]


VARIANTS = """
write = SchedWriteRes("W")
def variant(n):
    arms = [SchedVar(CheckImmOperand(2, k), write) for k in range(9)]
    return SchedWriteVariant(f"V{n}", arms)
"""


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        ("p = TruePred\nfor _ in range(10**6): p = ~p", "nest more than 100 deep"),
        ("p = TruePred\nfor _ in range(90): p = CheckAny([p, p])", "more than 100,000 checks"),
        (
            "fs = [TIIPredicate(f'f{n}', CheckFunctionPredicate(*[f'f{n + 1}'] * 2))"
            " for n in range(2000)]\nmodel = Model('X86', predicates=fs)",
            "nest more than 100 deep",
        ),
        (
            "def twice(name): return (call := CheckFunctionPredicate(name, name)) & ~call\n"
            "fs = [TIIPredicate(f'f{n}', twice(f'f{n + 1}')) for n in range(24)]\n"
            "model = Model('X86', predicates=fs)",
            "more than 100,000 checks",
        ),
        (
            f"{VARIANTS}rule = InstRW([variant(n) for n in range(12)], 'ADD32ri')\n"
            "model = Model('X86', [SchedMachineModel('M', 'znver3', [rule])])",
            "combine in more than 10,000 ways",
        ),
        (
            f"{VARIANTS}rule = InstRW([variant(0), WriteSequence('S', [write], 9**9)], 'ADD32ri')\n"
            "model = Model('X86', [SchedMachineModel('M', 'znver3', [rule])])",
            "expand to more than 1,000",
        ),
    ],
    ids=["depth", "size", "calls", "doubling calls", "arms", "writes"],
)
def test_past_a_limit_comes_a_refusal_within_bounded_memory_and_time(tmp_path, body, refusal):
    save(tmp_path / "m.py", body)
    run = limited(
        ["eval", "-m", "m.py", "--input", "mir", "-e", "$eax = ADD32ri $eax, 1"],
        tmp_path,
        AS=1 << 30,
        CPU=20,
    )
    assert run.returncode == 2 and refusal in run.stderr and "m.py:" in run.stderr, run.stderr[
        -500:
    ]
