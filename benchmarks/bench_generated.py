"""A model far larger than LLVM's, which nothing was tuned to."""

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
