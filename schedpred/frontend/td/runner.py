"""Runs llvm-tblgen for the records and their locations, side by side."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from schedpred.frontend.td.sources import Sources
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.support.llvm_tools import BIN_VARIABLE, ToolRun, tool_version

T = TypeVar("T")
_CHUNK = 1 << 18
_DIAGNOSTIC = re.compile(r"^(?:(.+?):(\d+):\d+: |.*?)(error|note): (.*)", re.MULTILINE)


def run_tblgen(
    tool: str,
    sources: Sources,
    read: Callable[[Iterator[bytes]], T],
    meanwhile: Callable[[], object] = lambda: None,
    with_tags: bool = False,
) -> tuple[T, bytes]:
    """What `read` makes of the printed records, if llvm-tblgen succeeds, and the tags.

    `meanwhile` runs while llvm-tblgen parses, and has printed nothing yet.
    """
    with ExitStack() as stack:
        actions = ["-print-records", "-gen-ctags"] if with_tags else ["-print-records"]
        printer, *taggers = start_tblgen(stack, tool, sources, *actions)

        def chunks() -> Iterator[bytes]:
            while chunk := printer.stdout.read(_CHUNK):
                yield chunk
            _check(printer, tool, sources)

        meanwhile()
        return read(chunks()), b"".join(output_of(each, tool, sources) for each in taggers)


def start_tblgen(stack: ExitStack, tool: str, sources: Sources, *actions: str) -> list[ToolRun]:
    """One run for each action, side by side, on a copy of the sources."""
    try:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="schedpred-")))
        folder = sources.stage(scratch)
    except OSError as error:
        message = f"cannot write to the temporary folder: {error.strerror}; free it or set TMPDIR"
        raise SchedpredError(message) from error
    commands = ([tool, action, f"./{sources.root.name}"] for action in actions)
    return [stack.enter_context(ToolRun(each, folder=folder)) for each in commands]


def output_of(run: ToolRun, tool: str, sources: Sources) -> bytes:
    printed = run.stdout.read()
    _check(run, tool, sources)
    return printed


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
