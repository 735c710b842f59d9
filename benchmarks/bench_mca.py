"""`schedpred mca` beside llvm-mca, with the same flags."""

import subprocess
from filecmp import cmp

from benchmarks.bench_eval import USUAL, distinct, library, real_assembly
from benchmarks.measure import SCHEDPRED, Row, measure, tool

ZEN = ["--model", "znver", "-mtriple=x86_64-linux-gnu", "-mcpu=znver3"]
EXYNOS = ["--model", "exynos_m3", "-mtriple=aarch64-linux-gnu", "-mcpu=exynos-m3"]


def side_by_side(job, subtarget, path, *flags):
    flags = [*subtarget[2:], *flags, "-skip-unsupported-instructions=any", path]
    commands = [SCHEDPRED, "mca", *subtarget[:2], *flags], [tool("llvm-mca-22"), *flags]
    reports = [path.with_suffix(suffix) for suffix in (".ours", ".theirs")]
    for command, report in zip(commands, reports, strict=True):
        subprocess.run([*command, "-o", report], stderr=subprocess.DEVNULL, check=True)
    if not cmp(*reports, shallow=False):
        raise RuntimeError(f"the reports differ for {flags}")
    return Row(job, measure(commands[0]), "llvm-mca", measure(commands[1]), distinct(path))


def rows(scratch):
    llvm = library("lib/x86_64-linux-gnu/libLLVM.so.22*")
    usual = real_assembly(llvm, USUAL, scratch / "usual.s")
    yield side_by_side("500,000 lines of X86", ZEN, usual, "-instruction-tables")
    full = "-instruction-tables=full", "-show-encoding"
    yield side_by_side("The same, `=full -show-encoding`", ZEN, usual, *full)
    arm = real_assembly(library("aarch64-linux-gnu/lib/libstdc++.so.6*"), USUAL, scratch / "arm.s")
    yield side_by_side("AArch64's libstdc++", EXYNOS, arm, "-instruction-tables")
    tenth = real_assembly(llvm, USUAL // 10, scratch / "tenth.s")
    yield side_by_side("50,000 lines of X86", ZEN, tenth, "-instruction-tables")
    yield side_by_side("The same, `-json`", ZEN, tenth, "-instruction-tables", "-json")
    small = real_assembly(llvm, 1_000, scratch / "small.s")
    yield side_by_side("1,000 lines of X86", ZEN, small, "-instruction-tables")
