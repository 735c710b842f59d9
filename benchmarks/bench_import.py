"""From a target's .td files to its hooks, with and without the cache."""

import shutil
import subprocess
import sys

from benchmarks.measure import (
    SCHEDPRED,
    Row,
    generate_hooks_with_tblgen,
    measure,
    root_td,
    tblgen,
)

PEER = "llvm-tblgen -gen-subtarget, -gen-instr-info"
# VmHWM is this process's own peak. What `time` reports is llvm-tblgen's, which is larger.
OWN_PEAK = """
import re, sys
from schedpred.emit.cpp import emit_cpp
from schedpred.frontend.loading import load_model
emit_cpp(load_model(sys.argv[1]))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def rows(scratch):
    def empty_cache():
        shutil.rmtree(scratch / "cache", ignore_errors=True)

    yardstick = tblgen(root_td(21, "X86"), "-print-records")
    yield Row(
        "llvm-tblgen -print-records, X86 21", measure(yardstick), note="not ours: a yardstick"
    )
    for version, target in [(21, "X86"), (21, "AArch64"), (21, "RISCV"), (21, "ARM"), (16, "X86")]:
        root = root_td(version, target)
        # The peer's own program, so that both sides parse at the same speed.
        llvm_bin = {"SCHEDPRED_LLVM_BIN": str(yardstick[0].parent)}
        command = [SCHEDPRED, "emit", "--model", root]
        # No llvm-tblgen generates code from another release's sources.
        peer = (PEER, generate_hooks_with_tblgen(root)) if version == 21 else ()
        cold = measure(command, before=empty_cache, env=llvm_bin)
        cached = measure(command, env=llvm_bin)
        empty_cache()
        own = int(subprocess.check_output([sys.executable, "-c", OWN_PEAK, root])) / 1024
        note = f"schedpred's own process: {own:.0f} MB"
        yield Row(f"emit, {target} {version}, cold", cold, *peer, note=note)
        yield Row(f"emit, {target} {version}, cached", cached, *peer)
        if (version, target) == (21, "X86"):
            yield Row("emit, X86 21, cold", cold, "llvm-tblgen -print-records", measure(yardstick))

    snapshot = scratch / "X86.json"
    subprocess.run([SCHEDPRED, "import", root_td(21, "X86"), "-o", snapshot], check=True)
    size = f"{snapshot.stat().st_size / 1e6:.1f} MB file"
    yield Row("emit, X86 21 snapshot", measure([SCHEDPRED, "emit", "--model", snapshot]), note=size)
    export = [SCHEDPRED, "emit", "--model", snapshot, "--format", "td"]
    yield Row("emit --format td, X86 21 snapshot", measure(export))
