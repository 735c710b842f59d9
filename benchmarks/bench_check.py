"""`check` on LLVM 21's targets, with the import cached. No other tool does this job."""

import json
import subprocess
from collections import Counter

from benchmarks.measure import SCHEDPRED, Row, measure, root_td

TARGETS = ("X86", "AArch64", "ARM", "RISCV", "PPC")


def checked(label, model):
    command = [SCHEDPRED, "check", "--model", model]
    # This run fills the cache.
    report = json.loads(subprocess.run([*command, "--format", "json"], capture_output=True).stdout)
    levels = Counter(each["severity"] for each in report["findings"])
    note = ", ".join(f"{level}s: {levels[level]}" for level in ("error", "warning", "note"))
    return Row(f"check {label}", measure(command, exits=(0, 1)), note=note)


def rows(scratch):
    for model in ("znver", "exynos_m3"):
        yield checked(model, model)
    for target in TARGETS:
        yield checked(f"{target} of LLVM 21, cached", root_td(21, target))
