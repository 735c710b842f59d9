"""The cache of imports never gives a wrong answer, and a failed run leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from schedpred.diff.sides import load_sides
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.frontend.td import cache, runner
from schedpred.support.errors import SchedpredError
from support.generated import blank_target


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    (tmp_path / "tmp").mkdir()
    return lambda: sorted((tmp_path / "cache").glob("schedpred/imports/*"))


@pytest.fixture
def runs(monkeypatch):
    """The full parses."""
    started, real = [], runner.run_tblgen
    monkeypatch.setattr(runner, "run_tblgen", lambda *given: started.append(1) or real(*given))
    return started


# Parsing LLVM's Target.td takes a second, and the cache needs none of it.
SMALLEST = """
class Target;
def Toy : Target;
class MCInstPredicate;
class CheckImmOperand<int index, int value> : MCInstPredicate {
  int OpIndex = index;
  int ImmVal = value;
  string FunctionMapper = "";
}
include "P.td"
"""


def tree(folder, value=1):
    (folder / "more").mkdir(parents=True)
    (folder / "more" / "P.td").write_text(f"def P : CheckImmOperand<0, {value}>;")
    (folder / "Toy.td").write_text(SMALLEST)
    return folder / "Toy.td"


def predicate(root, **options):
    return load_model(root, LoadOptions(include=[root.parent / "more"], **options)).predicate("P")


def script(folder, llvm, body):
    """An installation whose llvm-tblgen is this shell code. $REAL is the real one."""
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    if not (folder / "include").exists():
        (folder / "include").symlink_to(llvm.include)
    tool = folder / "bin" / "llvm-tblgen"
    tool.write_text(f'#!/bin/sh\nREAL="{llvm.bin}/llvm-tblgen"\n{body}\n')
    tool.chmod(0o755)
    return tool.parent


VERSION = '[ "$1" = --version ] && exec "$REAL" --version\n'


def test_an_edit_is_never_missed_and_a_copy_hits(llvm, tmp_path, runs, monkeypatch):
    root = tree(tmp_path / "a")
    assert (predicate(root).value, predicate(root).value, len(runs)) == (1, 1, 1)

    copied = predicate(tree(tmp_path / "b"))
    assert (copied.location.file, len(runs)) == (str(tmp_path / "b" / "more" / "P.td"), 1)

    included = root.parent / "more" / "P.td"
    stamp = included.stat().st_mtime_ns
    included.write_text(included.read_text().replace("1>", "2>"))
    os.utime(included, ns=(stamp, stamp))
    assert predicate(root).value == 2

    root.with_name("P.td").write_text("def P : CheckImmOperand<0, 3>; // Shadows the other.")
    assert (predicate(root).value, len(runs)) == (3, 1)

    monkeypatch.setattr(cache, "_own_code", lambda: b"an upgrade")
    assert (predicate(root).value, len(runs)) == (3, 2)


def test_an_edit_during_the_run_poisons_nothing(llvm, tmp_path):
    root = tree(tmp_path / "a")
    edit = f'echo "def P : CheckImmOperand<0, 2>;" > {root.parent}/more/P.td\nexec "$REAL" "$@"'
    llvm_bin = script(tmp_path / "llvm", llvm, VERSION + edit)
    assert predicate(root, llvm_bin=llvm_bin).value == 1
    assert predicate(tree(tmp_path / "b"), llvm_bin=llvm_bin).value == 1
    assert predicate(root, llvm_bin=llvm_bin).value == 2


def test_another_tool_is_another_entry(llvm, tmp_path, runs):
    root = tree(tmp_path / "a")
    predicate(root)
    predicate(root, llvm_bin=script(tmp_path / "llvm", llvm, 'exec "$REAL" "$@"'))
    assert len(runs) == 2


def test_a_damaged_entry_is_replaced(llvm, tmp_path, entries, runs):
    root = tree(tmp_path / "a")
    predicate(root)
    (entry,) = entries()
    sound = entry.read_bytes()
    for damaged in (b"", sound[:-9], sound.replace(b"ImmVal = 1", b"ImmVal = 7")):
        assert damaged != sound
        cache._loaded.clear()  # As in a new process.
        entry.unlink()
        entry.write_bytes(damaged)
        assert (predicate(root).value, entry.read_bytes()) == (1, sound)


def test_runs_at_once_do_no_harm(llvm, tmp_path, entries):
    roots = [tree(tmp_path / str(number), number % 2) for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert [each.value for each in pool.map(predicate, roots)] == [0, 1, 0, 1]
    assert len(entries()) == 2


def test_old_entries_make_room(entries, monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 2)
    for age, key in enumerate("abc"):
        cache.store("imports", key, b"content")
        os.utime(entries()[-1], (age, age))
    assert [cache.load("imports", key) for key in "abc"] == [None, b"content", b"content"]


def test_a_cache_that_cannot_be_written_costs_only_time(llvm, tmp_path):
    (tmp_path / "cache").write_text("Not a folder, which stops even root from writing there.")
    assert predicate(tree(tmp_path / "a")).value == 1


def test_a_full_disk_leaves_nothing(llvm, tmp_path, entries):
    root, output = blank_target(tmp_path / "Toy.td"), tmp_path / "toy.json"

    def with_room(kilobytes):
        # Without -B, Python would leave truncated bytecode for the tests that follow.
        limited = f'ulimit -f {kilobytes}; exec "$0" -B -m schedpred import "$1" -o "$2"'
        command = ["bash", "-c", limited, sys.executable, root, output]
        return subprocess.run(command, capture_output=True, text=True)

    run = with_room(8)
    assert (run.returncode, "cannot write to the temporary folder" in run.stderr) == (2, True)
    assert not entries() and not os.listdir(tmp_path / "tmp")

    assert with_room(100_000).returncode == 0
    output.write_text("old")
    run = with_room(8)
    assert (run.returncode, "toy.json: error: cannot write" in run.stderr) == (2, True)
    assert output.read_text() == "old" and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('"$REAL" "$@" | head -c 300; kill -9 $$', r"died \(Killed\)"),
        # All that it printed looks whole.
        ('"$REAL" "$@"; echo "out of memory" >&2; exit 3', r"status 3\)\nout of memory"),
        ('[ "$1" = -gen-ctags ] && kill -9 $$; exec "$REAL" "$@"', "died"),
        ("echo hello", "printed no records"),
    ],
    ids=range(4),
)
def test_a_tool_that_dies_leaves_no_entry(llvm, tmp_path, entries, body, message):
    with pytest.raises(SchedpredError, match=message):
        predicate(tree(tmp_path / "a"), llvm_bin=script(tmp_path / "llvm", llvm, VERSION + body))
    assert not entries()


def test_a_tool_too_old_for_the_tree_is_named(llvm, tmp_path):
    root = blank_target(tree(tmp_path / "a"), text='include "P.td"')
    old = """[ "$1" = --version ] && echo "LLVM version 19.1.7" && exit
        echo "P.td:1:5: error: Unknown operator" >&2; exit 1"""
    message = r"more/P\.td:1: error: Unknown operator\nnote: .* LLVM 19, .* too old .* LLVM 22"
    with pytest.raises(SchedpredError, match=message):
        predicate(root, llvm_bin=script(tmp_path / "llvm", llvm, old))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize(
    ("command", "tools"), [("import Toy.td -o toy.json", 2), ("diff Toy.td Other.td", 4)]
)
def test_an_interrupt_stops_the_tools_and_leaves_nothing(
    llvm, tmp_path, entries, number, command, tools
):
    pids = tmp_path / "pids"
    pids.touch()
    llvm_bin = script(tmp_path / "llvm", llvm, f"{VERSION}echo $$ >> {pids}; exec sleep 100")
    blank_target(tmp_path / "Toy.td")
    blank_target(tmp_path / "Other.td", text="// Another entry of the cache.")
    process = subprocess.Popen(
        [sys.executable, "-m", "schedpred", *command.split(), "--llvm-bin", llvm_bin],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    while len(pids.read_text().split()) < tools and process.poll() is None:
        time.sleep(0.05)
    time.sleep(0.2)
    process.send_signal(number)
    assert b"Traceback" not in process.communicate(timeout=50)[1]
    assert process.returncode == 128 + number
    assert not [pid for pid in pids.read_text().split() if os.path.exists(f"/proc/{pid}")]
    assert not (entries() or os.listdir(tmp_path / "tmp") or (tmp_path / "toy.json").exists())


FUNCTIONS = """
class MCReturnStatement { MCInstPredicate Pred = P; }
class TIIPredicate<string name> : MCInstPredicate {
  string FunctionName = name;
  MCReturnStatement Body = MCReturnStatement<>;
}
def : TIIPredicate<"z">;
def Last : TIIPredicate<"a">;
"""


def test_emit_asks_for_locations_only_to_place_an_error(llvm, tmp_path, cli):
    root, log = tree(tmp_path / "a"), tmp_path / "log"
    llvm_bin = script(tmp_path / "llvm", llvm, f'{VERSION}echo $1 >> {log}; exec "$REAL" "$@"')

    def run(command):
        log.write_text("")
        result = cli(command, "-m", root, "-I", root.parent / "more", "--llvm-bin", llvm_bin)
        return result.stdout + result.stderr, log.read_text().split()

    root.write_text(SMALLEST + FUNCTIONS)
    hooks, actions = run("emit")
    assert "bool a(" in hooks and actions == ["-print-records"]
    assert run("show")[1] == ["-gen-ctags"]
    assert run("emit") == (hooks, [])
    root.write_text(SMALLEST + "def Q : CheckImmOperand<-1, 0>;")
    assert f"{root}:11: error: negative operand index" in run("emit")[0]


def test_equal_sides_of_a_diff_share_one_run(llvm, tmp_path, runs):
    root = tree(tmp_path / "a")
    options = LoadOptions(include=[root.parent / "more"])
    sides = load_sides([str(root)] * 2, None, None, [], options)
    assert sides.old.predicate("P") == sides.new.predicate("P") and len(runs) == 1
