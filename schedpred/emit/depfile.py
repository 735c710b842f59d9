"""The dependencies of an output, in the syntax that make, Ninja and CMake read."""

import re
from collections.abc import Iterable
from pathlib import Path

from schedpred.frontend.python_files import is_library
from schedpred.support.errors import SchedpredError
from schedpred.support.files import cache_folder


def make_rule(output: Path, files_read: Iterable[Path]) -> str:
    """Each input is also a target without a recipe, so that make survives its removal."""
    machinery = cache_folder().resolve(), Path("/proc"), Path("/sys")
    inputs = sorted(
        {
            _escaped(each)
            for each in files_read
            if not (is_library(str(each)) or any(map(each.is_relative_to, machinery)))
        }
    )
    rule = " \\\n  ".join([f"{_escaped(output)}:", *inputs])
    return "".join(f"{line}\n" for line in [rule, *(f"{each}:" for each in inputs)])


def _escaped(path: Path) -> str:
    if "\n" in str(path):
        raise SchedpredError(f"a depfile cannot name {str(path)!r}, which holds a line break")
    return re.sub(r"[ #:]", r"\\\g<0>", path.as_posix()).replace("$", "$$")
