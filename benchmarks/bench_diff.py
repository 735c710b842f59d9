"""`diff` between releases, and after an edit against generating both sides with llvm-tblgen."""

import itertools
import shutil
import subprocess

from benchmarks.measure import SCHEDPRED, Row, generate_hooks_with_tblgen, measure, root_td, tool

RELEASES = (13, 16, 19, 20, 21)


def diff(*arguments, **options):
    return measure([SCHEDPRED, "diff", *arguments], exits=(0, 1), **options)


def edit_rows(scratch):
    root, repository = root_td(21, "X86"), scratch / "repository"
    tree = root.parents[3]
    for file in [*root.parent.glob("*.td"), *(tree / "include").rglob("*.td")]:
        (copy := repository / file.relative_to(tree)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    git = [tool("git"), "-C", repository, "-c", "user.name=b", "-c", "user.email=b@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "LLVM"]):
        subprocess.run([*git, *command], check=True)
    model = repository / root.relative_to(tree)
    edited, numbers = model.with_name("X86ScheduleZnver3.td"), itertools.count()
    original = edited.read_text()
    assert "XOR64rr, XOR64rr_REV," in original

    def edit():
        # A new comment each time, so that the edited side is never cached.
        line = f"XOR64rr, /* {next(numbers)} */"
        edited.write_text(line.join(original.rsplit("XOR64rr, XOR64rr_REV,", 1)))

    def edit_and_forget():
        edit()
        shutil.rmtree(scratch / "cache", ignore_errors=True)

    theirs = generate_hooks_with_tblgen(root, runs=1)
    edit()
    theirs += generate_hooks_with_tblgen(model, runs=1)
    peer = "`-gen-subtarget` + `-gen-instr-info`, both sides"
    for state, before in (("nothing", edit_and_forget), ("HEAD", edit)):
        ours = diff("--model", model, "--base", "HEAD", before=before)
        yield Row(f"`diff --base HEAD`, one line of X86 edited, {state} cached", ours, peer, theirs)


def rows(scratch):
    yield Row(
        "`diff`, znver3 against znver4", diff("-m", "znver", "--cpu", "znver3", "--cpu", "znver4")
    )
    for target in ("X86", "AArch64", "RISCV"):
        roots = {release: root_td(release, target) for release in RELEASES}
        for root in roots.values():
            measure([SCHEDPRED, "emit", "--model", root], runs=1)
        pairs = itertools.permutations(RELEASES, 2)
        timings = {(old, new): diff(roots[old], roots[new], runs=1) for old, new in pairs}
        ranked = sorted(timings, key=lambda pair: timings[pair].seconds)
        for label, (old, new) in (("median", ranked[len(ranked) // 2]), ("slowest", ranked[-1])):
            job = f"`diff`, two {target} releases, cached: the {label} of {len(ranked)} pairs"
            yield Row(job, timings[old, new], note=f"{old} to {new}")
        old, new = max(timings, key=lambda pair: timings[pair].megabytes)
        job = f"`diff`, two {target} releases, cached: the pair that takes most memory"
        yield Row(job, timings[old, new], note=f"{old} to {new}")
    yield from edit_rows(scratch)
