"""Every command on a random model far larger than LLVM's, and on one ten times that."""

from benchmarks.bench_eval import library, real_assembly
from benchmarks.measure import SCHEDPRED, Row, measure

SOURCE = """
import random

from msgspec import structs

from schedpred import Model
from schedpred.ast import *
from schedpred.target.description import Processor
from schedpred.target.packing import shipped_target

seeded = random.Random(8)
cpus = {{f"cpu{{n}}": Processor(n + 1) for n in range(50)}}
target = structs.replace(shipped_target("X86"), processors=cpus, shipped=False)
opcodes = [name for name in target.opcodes if "rr" in name]


def predicate():
    same = CheckSameRegOperand(*seeded.sample(range(3), 2))
    small = CheckImmOperandLT(3, seeded.randrange(64))
    return seeded.choice([same, same & small, same | ~small, CheckIsRegOperand(1) & same])


def hooks(last):
    chosen = seeded.sample(opcodes, {classes} // 50 * 3)
    classes = [DepBreakingClass(chosen[n : n + 3], predicate()) for n in range(0, len(chosen), 3)]
    if last and {edited}:
        classes.pop()
    return [IsZeroIdiomFunction(classes[::2]), IsDepBreakingFunction(classes[1::2])]


model = Model(target, [SchedMachineModel(cpu, cpu, hooks(cpu == "cpu49")) for cpu in cpus])
"""


def large_model(folder, classes, edited=False):
    """Three opcodes a class, on 50 CPUs. The edited twin lacks one class."""
    path = folder / f"generated_{classes}{'_edited' * edited}.py"
    path.write_text(SOURCE.format(classes=classes, edited=edited))
    return path


def commands(folder, classes, code):
    model = large_model(folder, classes)
    return {
        "emit": ["emit", "--model", model],
        "eval --summary, 10,000 lines": ["eval", "--model", model, "--summary", code],
        "diff": ["diff", model, large_model(folder, classes, edited=True)],
        "check": ["check", "--model", model],
        "show": ["show", "--model", model],
        "report": ["report", "--model", model, "-o", folder / "report.html"],
    }


def rows(scratch):
    code = real_assembly(library("lib/x86_64-linux-gnu/libstdc++.so*"), 10_000, scratch / "code.s")
    usual, large = (commands(scratch, classes, code) for classes in (5_000, 50_000))
    for job in usual:
        small, big = (
            measure([SCHEDPRED, *each[job]], runs=1, exits=(0, 1)) for each in (usual, large)
        )
        yield Row(f"{job}, 5,000 classes", small)
        note = f"{big.seconds / small.seconds:.1f}x the time of a tenth"
        yield Row(f"{job}, 50,000 classes", big, note=note)
