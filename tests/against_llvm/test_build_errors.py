"""`build-error` fires exactly when `llvm-tblgen -gen-subtarget` fails."""

import random
import shutil
from collections import Counter

import pytest

from schedpred.check import check_model
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.support.errors import SchedpredError
from support import libllvm
from support.mini import drop_intrinsics, save_mini
from support.td_edits import Edits, tblgen


def compare(root, files, llvm, include, count):
    """How llvm-tblgen judged `count` edits that parse, and those that `check` judges otherwise."""
    program, kinds = llvm.bin / "llvm-tblgen", Edits.kinds()
    options = LoadOptions(include=[include], llvm_bin=llvm.bin)
    outcomes, wrong, seed = Counter(), [], 0
    while outcomes.total() < count:
        seed += 1
        chance, kind = random.Random(f"{root.name} {seed}"), kinds[seed % len(kinds)]
        file = root.parent / chance.choice(files)
        original = file.read_text()
        if (text := getattr(Edits(original, chance), kind)()) is None:
            continue
        file.write_text(text)
        builds, error = tblgen(program, "-gen-subtarget", root, include)
        try:
            result = check_model(load_model(root, options), ["build-error"], llvm_bin=llvm.bin)
        except SchedpredError as refusal:
            if tblgen(program, "-null-backend", root, include)[0]:
                wrong.append((seed, kind, error, f"refused: {refusal}"))
        else:
            if builds and result.findings:
                # Past an assertion that a release build lacks, it crashes on some runs only.
                builds = all(tblgen(program, "-gen-subtarget", root, include)[0] for _ in range(40))
            outcomes["builds" if builds else "fails"] += 1
            if builds == bool(result.findings):
                wrong.append((seed, kind, error, [each.message for each in result.findings]))
        file.write_text(original)
    print(root.name, dict(outcomes), *wrong, sep="\n")
    return outcomes, wrong


def test_edits_of_a_small_target(llvm, tmp_path):
    root = save_mini(tmp_path)
    outcomes, wrong = compare(root, [root.name], llvm, llvm.include, 36)
    assert wrong == []
    assert min(outcomes["builds"], outcomes["fails"]) >= 9


def test_many_edits_of_a_small_target(llvm, tmp_path):
    libllvm.llvm_tree(21)  # Too slow for a run that has no trees.
    root = save_mini(tmp_path)
    assert compare(root, [root.name], llvm, llvm.include, 300)[1] == []


@pytest.mark.parametrize(
    ("target", "files", "count"),
    [
        ("Mips", "MipsScheduleGeneric.td MipsScheduleP5600.td", 54),
        ("SystemZ", "SystemZScheduleZ13.td SystemZScheduleZ196.td", 18),
        ("ARM", "ARMScheduleA57.td ARMScheduleR52.td ARMScheduleM7.td ARMScheduleSwift.td", 18),
    ],
)
def test_edits_of_llvms_targets(target, files, count, tmp_path):
    original, include = libllvm.root_td(21, target), libllvm.llvm_tree(21) / "include"
    root = shutil.copytree(original.parent, tmp_path / target) / original.name
    drop_intrinsics(root.parent, include, keep=target)
    outcomes, wrong = compare(root, files.split(), libllvm.llvm21(), include, count)
    assert wrong == []
    assert outcomes["builds"] and outcomes["fails"]
