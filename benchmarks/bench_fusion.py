"""What macro fusions add to `schedpred eval` on RISC-V."""

import os
import random
import re
import subprocess
from itertools import islice
from statistics import median

from benchmarks.bench_eval import USUAL, compiled, distinct
from benchmarks.measure import RUNS, SCHEDPRED, Row, Timing, root_td, tblgen, tool
from schedpred.emit.imported import as_snapshot
from schedpred.frontend.loading import load_model

CPU = "veyron-v1"  # It has all of RISC-V's fusions.
REGISTERS = [f"{bank}{n}" for bank, size in (("a", 8), ("s", 12), ("t", 7)) for n in range(size)]


def riscv_assembly(scratch):
    """Compiled C++, repeated with its registers renamed so that the lines stay distinct."""
    module = compiled(scratch, "module.ll", "-emit-llvm").read_text()
    portable = re.sub(
        r'^target .*|"(?:target|tune)-(?:cpu|features)"="[^"]*"', "", module, flags=re.M
    )
    command = [tool("llc-22"), "-mtriple=riscv64", "-mattr=+m,+a,+f,+d", "-asm-verbose=0"]
    assembly = subprocess.check_output(command, input=portable, text=True)
    code = re.sub(r"\.L\w+", "far", "".join(re.findall(r"^\t[a-z].*\n", assembly, re.M)))
    seeded = random.Random(0)

    def lines():
        while True:
            renamed = dict(zip(REGISTERS, seeded.sample(REGISTERS, len(REGISTERS)), strict=True))
            parts = re.split(r"\b([ast]\d\d?)\b", code)
            yield from "".join(renamed.get(each, each) for each in parts).splitlines(keepends=True)

    (path := scratch / "riscv.s").write_text("".join(islice(lines(), USUAL)))
    return path


def cpu_time(command):
    def spent():
        return os.times().children_user + os.times().children_system

    before = spent()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return spent() - before


def rows(scratch):
    root = root_td(21, "RISCV")
    model, llvm_bin = load_model(root), tblgen(root, "")[0].parent
    both = {"with": model, "without": load_model(model.model.replaced(fusions=[]))}
    for name, each in both.items():
        (scratch / f"{name}.json").write_text(as_snapshot(each))
    path = riscv_assembly(scratch)
    command = [SCHEDPRED, "eval", "--llvm-bin", llvm_bin, "--cpu", CPU, "--summary", path, "-m"]
    # In turns, and in CPU time: a change in the machine's load would hide so small a difference.
    runs = [[cpu_time([*command, scratch / f"{n}.json"]) for n in both] for _ in range(3 * RUNS)]
    ours, plain = (Timing(median(each)) for each in zip(*runs, strict=True))
    note = f"CPU time, {ours.seconds / plain.seconds - 1:+.0%}; {distinct(path)}"
    yield Row("--summary, 500,000 lines", ours, "the model without fusions", plain, note)
