"""From a saved one-line edit of a CPU's file to the answer."""

import re
import shutil
import subprocess
from itertools import count

from benchmarks.measure import SCHEDPRED, Row, measure, root_td, tblgen, tool

# The file of a CPU, its triple, and an instruction.
CPUS = {
    "X86": ("X86ScheduleZnver4.td", "znver4", "x86_64", "add %eax, %ebx"),
    "AArch64": ("AArch64SchedNeoverseV2.td", "neoverse-v2", "aarch64", "add x0, x1, x2"),
    "RISCV": ("RISCVSchedSiFiveP600.td", "sifive-p670", "riscv64", "add a0, a1, a2"),
    "ARM": ("ARMScheduleM7.td", "cortex-m7", "thumbv7em", "add r0, r1, r2"),
}
INST_RW = re.compile(r"^def *: *InstRW<.*>;$", re.M)


def rows(scratch):
    tree = scratch / "tree"
    shutil.copytree(root_td(21, "X86").parents[4], tree)
    for command in ("init -q", "add -A", "-c user.name=B -c user.email=b@example.org commit -qm B"):
        subprocess.run([tool("git"), *command.split()], cwd=tree, check=True)
    for target in CPUS:
        yield from _rounds(tree / "llvm/lib/Target" / target / f"{target}.td", scratch)


def _rounds(root, scratch):
    file, cpu, triple, instruction = CPUS[root.stem]
    path, latencies = root.with_name(file), count(20)
    text, peer = path.read_text(), tblgen(root, "-gen-subtarget")
    (source := scratch / "one.s").write_text(f"{instruction}\n")
    env, theirs = {"SCHEDPRED_LLVM_BIN": str(peer[0].parent)}, measure(peer)

    def edit():
        path.write_text(re.sub(r"(?<=let Latency = )\d+", str(next(latencies)), text, count=1))

    def unlist():
        # A new comment each time, so that the edited side is never cached.
        path.write_text(INST_RW.sub(f"// {next(latencies)}", text, count=1))

    commands = {
        "diff --base HEAD": ["diff", "--base", "HEAD"],
        "check --base HEAD": ["check", "--base", "HEAD"],
        "eval": ["eval", "--cpu", cpu, source],
        "mca": ["mca", f"-mtriple={triple}", f"-mcpu={cpu}", "-instruction-tables", source],
    }
    for job, arguments in commands.items():
        command = [SCHEDPRED, *arguments, "--model", root]
        path.write_text(text)
        measure(command, runs=1, env=env, exits=(0, 1))
        if job == "eval":
            yield Row(f"eval, {root.stem}, no edit", measure(command, env=env))
        first = measure(command, runs=1, before=edit, env=env, exits=(0, 1))
        ours = measure(command, before=edit, env=env, exits=(0, 1))
        note = f"the first edit: {first.seconds:.2f} s"
        if "--base" in arguments:
            unlisted = measure(command, before=unlist, env=env, exits=(0, 1))
            note += f"; an InstRW deleted: {unlisted.seconds:.2f} s"
        yield Row(f"{job}, {root.stem}", ours, "llvm-tblgen -gen-subtarget", theirs, note)
    path.write_text(text)
