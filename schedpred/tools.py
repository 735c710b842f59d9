"""Finding LLVM's programs."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from schedpred.errors import SchedpredError

BIN_VARIABLE = "SCHEDPRED_LLVM_BIN"


def find_tool(name: str, llvm_bin: str | os.PathLike[str] | None = None) -> str:
    """The newest `name` or `name-N` in `llvm_bin`, else in $SCHEDPRED_LLVM_BIN, else on PATH."""
    chosen = os.fspath(llvm_bin or os.environ.get(BIN_VARIABLE, ""))
    if tool := _newest(name, chosen or os.environ.get("PATH", os.defpath)):
        return tool
    raise SchedpredError(
        f"{name} is not {f'in {chosen}' if chosen else 'on PATH'}; install LLVM, or name the "
        f"folder of its programs with --llvm-bin or {BIN_VARIABLE}"
    )


@cache
def tool_version(tool: str) -> tuple[int, ...]:
    """The LLVM version that a program reports; (0,) if it reports none."""
    try:
        run = subprocess.run([tool, "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise SchedpredError(f"cannot run {tool}: {error.strerror}") from error
    found = re.search(rb"version (\d+)\.(\d+)\.(\d+)", run.stdout)
    return tuple(map(int, found.groups())) if found else (0,)


@cache
def _newest(name: str, search_path: str) -> str | None:
    spelling = re.compile(rf"{re.escape(name)}(-\d+)?(\.exe)?")
    found: dict[str, str] = {}
    for folder in filter(os.path.isdir, search_path.split(os.pathsep)):
        for entry in sorted(Path(folder).glob(f"{name}*")):
            if spelling.fullmatch(entry.name) and shutil.which(entry):
                found.setdefault(os.path.realpath(entry), os.path.abspath(entry))
    if len(found) < 2:
        return next(iter(found.values()), None)
    return found[max(found, key=lambda real: _major(real, found[real]))]


def _major(real_path: str, tool: str) -> int:
    # Starting an LLVM program takes tens of milliseconds, and packagers put the version in paths.
    named = re.search(r"-(\d+)$", tool) or re.search(r"/llvm-(\d+)/bin/[^/]+$", real_path)
    return int(named[1]) if named else tool_version(tool)[0]
