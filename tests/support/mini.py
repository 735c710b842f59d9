"""The small target in tests/data/mini, as it stands or edited."""

import re
from pathlib import Path

from schedpred.frontend.loading import LoadOptions, load_model
from support import libllvm

MINI = (Path(__file__).parents[1] / "data" / "mini" / "Mini.td").read_text()


def drop_intrinsics(folder, include, keep=None):
    """Hide the other targets' intrinsics from a root in `folder`: they are most of a parse."""
    text = (include / "llvm" / "IR" / "Intrinsics.td").read_text()
    copy = folder / "llvm" / "IR" / "Intrinsics.td"
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_text(re.sub(rf'^include "llvm/IR/Intrinsics(?!{keep})\w+.td"', "", text, flags=re.M))


def save_mini(folder, text=MINI):
    drop_intrinsics(folder, libllvm.llvm22().include)
    (folder / "Mini.td").write_text(text)
    return folder / "Mini.td"


def load_mini(folder, *replacements):
    """With each old text, which must occur, replaced by the text after it."""
    text = MINI
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return load_model(save_mini(folder, text), LoadOptions(llvm_bin=libllvm.llvm22().bin))
