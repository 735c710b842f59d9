"""Timing of whole commands, and the rows that the suites report."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

SCHEDPRED = str(Path(sys.executable).with_name("schedpred"))
RUNS = int(os.environ.get("SCHEDPRED_BENCH_RUNS", "5"))


class MissingError(Exception):
    """A suite cannot run without something."""


@dataclass
class Timing:
    seconds: float
    megabytes: float | None = None

    def __add__(self, other):
        return Timing(self.seconds + other.seconds, max(self.megabytes, other.megabytes))


@dataclass
class Row:
    job: str
    ours: Timing
    peer: str = ""
    theirs: Timing | None = None
    note: str = ""


def tool(name):
    if not (path := shutil.which(name)):
        raise MissingError(name)
    return path


def root_td(version, target):
    folder = "PowerPC" if target == "PPC" else target
    trees = os.environ.get("SCHEDPRED_LLVM_TREES", "")
    root = Path(trees, str(version), "llvm", "lib", "Target", folder, f"{target}.td")
    if not (trees and root.exists()):
        raise MissingError(f"LLVM {version}'s sources under $SCHEDPRED_LLVM_TREES")
    return root


def tblgen(root, action):
    """The command of the llvm-tblgen that matches LLVM 21's sources."""
    program = Path(os.environ.get("SCHEDPRED_LLVM21", ""), "bin", "llvm-tblgen")
    if not (program.is_absolute() and program.exists()):
        raise MissingError("an LLVM 21.1.0 installation in $SCHEDPRED_LLVM21")
    return [program, action, "-I", root.parent, "-I", root.parents[3] / "include", root]


def measure(command, runs=RUNS, before=None, env=None, cwd=None, exits=(0,)):
    """The median wall time, and the peak memory of the largest process. Output is discarded."""
    timings = []
    for _ in range(runs):
        if before:
            before()
        # GNU time reports the child's own peak; a fork of this process would report ours.
        start = time.perf_counter()
        run = subprocess.run(
            [tool("time"), "-f", "%M", *map(str, command)],
            env=os.environ | (env or {}),
            cwd=cwd,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        seconds = time.perf_counter() - start
        if run.returncode not in exits:
            raise RuntimeError(f"{command} exited with {run.returncode}: {run.stderr[-2000:]}")
        timings.append(Timing(seconds, int(run.stderr.split()[-1]) / 1024))
    return sorted(timings, key=lambda timing: timing.seconds)[runs // 2]


def generate_hooks_with_tblgen(root, runs=RUNS):
    """The two runs that give LLVM its hooks, among other tables."""
    subtarget = measure(tblgen(root, "-gen-subtarget"), runs)
    return subtarget + measure(tblgen(root, "-gen-instr-info"), runs)
