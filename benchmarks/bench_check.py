"""`check` on LLVM 21's targets, beside the build step that it forestalls."""

import json
import shutil
import subprocess
from collections import Counter

from benchmarks.measure import SCHEDPRED, Row, measure, root_td, tblgen

# Each with the CPU of its largest model.
TARGETS = {"X86": "sapphirerapids", "AArch64": "neoverse-v2", "ARM": "", "RISCV": "", "PPC": ""}


def checked(label, model, scratch, peer=None, *options, kept=True):
    env = {"XDG_CACHE_HOME": str(scratch)}
    command = [SCHEDPRED, "check", "--model", model, *options]
    # This run fills the cache.
    run = subprocess.run(
        ["env", f"XDG_CACHE_HOME={scratch}", *command, "--format", "json"], capture_output=True
    )
    levels = Counter(each["severity"] for each in json.loads(run.stdout)["findings"])
    note = ", ".join(f"{level}s: {levels[level]}" for level in ("error", "warning", "note"))

    def forget_results():
        shutil.rmtree(scratch / "schedpred" / "checks", ignore_errors=True)

    timing = measure(command, before=None if kept else forget_results, env=env, exits=(0, 1))
    return Row(f"check {label}", timing, "-gen-subtarget" if peer else "", peer, note)


def rows(scratch):
    for model in ("znver", "exynos_m3"):
        yield checked(model, model, scratch)
    for target, cpu in TARGETS.items():
        root = root_td(21, target)
        peer = measure(tblgen(root, "-gen-subtarget"))
        yield checked(f"{target} of LLVM 21, cached", root, scratch, peer)
        yield checked(f"{target}, only the import cached", root, scratch, peer, kept=False)
        if cpu:
            label = f"{target} --cpu {cpu}, only the import cached"
            yield checked(label, root, scratch, peer, "--cpu", cpu, kept=False)
