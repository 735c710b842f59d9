"""The emitted hooks against libLLVM's, and `emit` against llvm-tblgen."""

import shutil
import subprocess
import time
from pathlib import Path

from test_simplify import large_tree

from benchmarks.measure import (
    SCHEDPRED,
    Row,
    Timing,
    generate_hooks_with_tblgen,
    measure,
    root_td,
    tool,
)
from schedpred.simplify import simplify
from support.libllvm import llvm22

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


def hook_rows():
    tool("llvm-config-22")
    llvm = llvm22()
    emitted = subprocess.check_output([SCHEDPRED, "emit", "--model", "znver"], text=True)
    files = {"ENUMS": llvm.keep(llvm.enums("X86"), ".h"), "EMITTED": llvm.keep(emitted, ".inc")}
    defines = [f'-D{macro}="{path}"' for macro, path in files.items()]
    source = Path(__file__).with_name("hooks.cpp").read_text()
    program = llvm.build(source, "-O2", "-DNDEBUG", *defines)
    for library, cpu in [
        ("libc.so.6", "znver3"),
        ("libstdc++.so.6", "znver4"),
        ("libz3.so.4", "znver1"),
    ]:
        if (LIBRARIES / library).exists():
            said = subprocess.check_output([program, LIBRARIES / library, cpu, "100000"], text=True)
            theirs, ours, hits = map(float, said.split())
            job = f"`isDependencyBreaking`, 100,000 instructions of {library}, {cpu}"
            yield Row(
                job,
                Timing(ours * 1e-9),
                "libLLVM 22",
                Timing(theirs * 1e-9),
                f"{hits:,.0f} are true",
            )


def simplifying():
    times = []
    for tree in map(large_tree, range(20)):
        start = time.perf_counter()
        simplify(tree)
        times.append(time.perf_counter() - start)
    job = "Simplifying a random tree of 200 checks: the slowest of 20"
    return Row(job, Timing(max(times)), note="includes the import of sympy")


def rows(scratch):
    def cold(*arguments):
        return measure(
            [SCHEDPRED, *arguments], before=lambda: shutil.rmtree(scratch / "cache", True)
        )

    yield simplifying()
    yield from hook_rows()
    yield Row("`--help`", measure([SCHEDPRED, "--help"], runs=9))
    yield Row("`emit --model exynos_m3`", cold("emit", "--model", "exynos_m3"))
    theirs = generate_hooks_with_tblgen(root_td(21, "X86"))
    peer = "`-gen-subtarget` + `-gen-instr-info`"
    yield Row("`emit --model znver`, cold cache", cold("emit", "--model", "znver"), peer, theirs)
