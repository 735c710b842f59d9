"""Runs llvm-tblgen for the records and their locations, side by side."""

import os
import re
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TypeVar

from schedpred.frontend.td.sources import Sources
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.support.llvm_tools import BIN_VARIABLE, ToolRun, tool_version

T = TypeVar("T")
_CHUNK = 1 << 18
_DIAGNOSTIC = re.compile(r"^(?:(.+?):(\d+):\d+: |.*?)(error|note): (.*)", re.MULTILINE)


@cache
def _location(tag: bytes) -> Location | None:
    file, _, line = tag.rpartition(b"\t")
    return Location(os.fsdecode(file).removeprefix("./"), int(line)) if line.isdigit() else None


class Tags:
    """Where each record is defined, with files under the names that include them."""

    def __init__(self, text: bytes, sources: Sources) -> None:
        self._lines = text.split(b"\n")[2:-1]
        self._sources = sources

    def locate(self, record: str) -> Location | None:
        start = record.encode() + b"\t"
        first = bisect_left(self._lines, start)
        found = []
        for line in self._lines[first : first + 4]:
            if not line.startswith(start):
                break
            if place := _location(line[len(start) :]):
                found.append(place)
        if len(found) > 1:
            found.sort(key=lambda place: self._declares_class(place, record))
        return found[0] if found else None

    def _declares_class(self, place: Location, name: str) -> bool:
        lines = self._sources.contents.get(place.file, b"").split(b"\n")[place.line - 1 :]
        return bool(lines and re.search(rb"\bclass\s+%b\b" % re.escape(name.encode()), lines[0]))


def run_tblgen(tool: str, sources: Sources, read: Callable[[Iterator[bytes]], T]) -> tuple[T, Tags]:
    """Gives the printed records to `read`. Its result counts only if llvm-tblgen succeeds."""
    with ExitStack() as stack:
        try:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="schedpred-")))
            folder = sources.stage(scratch)
        except OSError as error:
            message = (
                f"cannot write to the temporary folder: {error.strerror}; free it or set TMPDIR"
            )
            raise SchedpredError(message) from error
        printer, tagger = (
            stack.enter_context(ToolRun([tool, action, f"./{sources.root.name}"], folder=folder))
            for action in ("-print-records", "-gen-ctags")
        )

        def chunks() -> Iterator[bytes]:
            while chunk := printer.stdout.read(_CHUNK):
                yield chunk
            _check(printer, tool, sources)

        result = read(chunks())
        tags = tagger.stdout.read()
        _check(tagger, tool, sources)
        return result, Tags(tags, sources)


def _check(run: ToolRun, tool: str, sources: Sources) -> None:
    run.check_alive()
    if not run.failed:
        return
    problems: list[Problem] = []
    for file, line, level, message in _DIAGNOSTIC.findall(run.diagnostics()):
        problem = Problem(message, Location(sources.real_path(file), int(line)) if file else None)
        if level == "note" and problems:
            last = problems.pop()
            problem = Problem(last.message, last.location, (*last.notes, problem))
        problems.append(problem)
    if not problems:
        raise run.failure()
    first = problems[0]
    hints = tuple(map(Problem, _remedies(first.message, tool, sources)))
    raise SchedpredError(
        Problem(first.message, first.location, first.notes + hints), *problems[1:5]
    )


def _remedies(message: str, tool: str, sources: Sources) -> Iterator[str]:
    own, tree = tool_version(tool)[0], sources.llvm_version()
    if "find include file" in message:
        yield f"looked in {', '.join(map(str, sources.folders))}; add its folder with -I"
    elif tree is not None and 0 < own < tree:
        yield (
            f"{tool} is from LLVM {own}, which may be too old for this tree of LLVM {tree}; "
            f"name the folder of a newer one with --llvm-bin or {BIN_VARIABLE}"
        )
