"""Every command on a random model far larger than LLVM's, and on one ten times that."""

from benchmarks.bench_eval import library, real_assembly
from benchmarks.measure import SCHEDPRED, Row, measure

HOOKS = """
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
WHOLE = """
import random

from schedpred import Model
from schedpred.ast import *
from schedpred.target.packing import shipped_target

seeded = random.Random(8)
opcodes = [name for name in shipped_target("X86").opcodes if "rr" in name and name != "ADD32rr"]


def core(cpu, latency):
    ports = [ProcResource(f"{{cpu}}P{{n}}", 1) for n in range(8)]
    writes = [
        SchedWriteRes(f"{{cpu}}W{{n}}", latency=1 + n % 9, resources=seeded.sample(ports, 2))
        for n in range(100)
    ]
    chosen = seeded.sample(opcodes, 3000)
    rules = [InstRW(seeded.choice(writes), chosen[n : n + 3]) for n in range(0, len(chosen), 3)]
    add = SchedWriteRes(f"{{cpu}}Add", latency=latency, resources=ports[:1])
    rules.append(InstRW(add, "ADD32rr"))
    return SchedMachineModel(cpu, ProcessorModel(cpu), rules, issue_width=4)


cores = [core(f"cpu{{n}}", 1 + (n == 0 and {edited})) for n in range({classes} // 1000)]
model = Model("X86", cores)
"""


def large_model(folder, source, classes, edited=False):
    """Three opcodes a class. The edited twin differs in one."""
    path = folder / f"generated_{classes}{'_edited' if edited else ''}.py"
    path.write_text(source.format(classes=classes, edited=edited))
    return path


def commands(folder, source, classes, code):
    model = large_model(folder, source, classes)
    every = {
        "emit": ["emit", "--model", model],
        "eval --summary": ["eval", "--model", model, "--summary", code],
        "diff": ["diff", model, large_model(folder, source, classes, edited=True)],
        "check": ["check", "--model", model],
        "show": ["show", "--model", model],
        "report": ["report", "--model", model, "-o", folder / "report.html"],
    }
    if source is WHOLE:
        del every["emit"]
        (one := folder / "one.s").write_text("addl %eax, %ecx\n")
        every["mca"] = ["mca", "--model", model, "-mcpu=cpu0", "-instruction-tables", one]
        every["emit --format td"] = ["emit", "--model", model, "--format", "td"]
    return every


def rows(scratch):
    code = real_assembly(library("lib/x86_64-linux-gnu/libstdc++.so*"), 10_000, scratch / "code.s")
    for what, source in (("InstRWs", WHOLE), ("hook classes", HOOKS)):
        usual, large = (commands(scratch, source, size, code) for size in (5_000, 50_000))
        for job in usual:
            small, big = (
                measure([SCHEDPRED, *each[job]], runs=1, exits=(0, 1)) for each in (usual, large)
            )
            note = f"{big.seconds / small.seconds:.1f}x the {small.seconds:.2f} s of 5,000"
            yield Row(f"{job}, 50,000 {what}", big, note=note)
