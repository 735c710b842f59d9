"""What macro fusions add to `schedpred eval` on RISC-V."""

import random
import re
import subprocess
from itertools import islice

from benchmarks.bench_eval import USUAL, compiled, distinct
from benchmarks.measure import RUNS, SCHEDPRED, Row, measure, root_td, tblgen, tool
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


def rows(scratch):
    root = root_td(21, "RISCV")
    model, llvm_bin = load_model(root), tblgen(root, "")[0].parent
    both = {"with": model, "without": load_model(model.model.replaced(fusions=[]))}
    for name, each in both.items():
        (scratch / f"{name}.json").write_text(as_snapshot(each))
    path = riscv_assembly(scratch)
    for option in ("--summary", "--json"):
        command = [SCHEDPRED, "eval", "--llvm-bin", llvm_bin, "--cpu", CPU, option, path, "--model"]
        # In turns, so that a change in the machine's load touches both.
        runs = [[measure([*command, scratch / f"{n}.json"], 1) for n in both] for _ in range(RUNS)]
        ours, plain = (
            sorted(each, key=lambda timing: timing.seconds)[RUNS // 2]
            for each in zip(*runs, strict=True)
        )
        note = f"{ours.seconds / plain.seconds - 1:+.0%}; {distinct(path)}"
        yield Row(f"{option}, 500,000 lines", ours, "the model without fusions", plain, note)
