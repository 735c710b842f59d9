"""Where results go, and the files that they must not replace."""

import errno
import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

# Each file that this run has opened to read, in order, as the opener named it.
_files_read: dict[str, None] = {}


def record_files_read() -> None:
    """A Python model may read any file, so only the interpreter knows all of a run's inputs."""
    from schedpred.support.reads import watch_reads

    watch_reads(_files_read.setdefault)


def files_read() -> list[Path]:
    return [Path(each).resolve() for each in list(_files_read) if os.path.isfile(each)]


def write_result(text: str | Iterable[str], path: Path | None = None) -> None:
    """To standard output, or in place of `path`. A long result may come in pieces."""
    pieces = [text] if isinstance(text, str) else text
    content = (each.encode(errors="surrogateescape") for each in pieces)
    if path is not None and str(path) != "-":
        from schedpred.support.files import replace_file

        refuse_to_replace_input(path)
        replace_file(path, next(content) if isinstance(text, str) else content)
        return
    try:
        sys.stdout.buffer.writelines(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # `| head` has seen enough. The command's own exit status still stands.
        discard_output()


def refuse_to_replace(output: Path | None, *inputs: str | Path | None, writes: str = "") -> None:
    """`writes` is the suffix of the result, if that is a model's source too."""
    from schedpred.support.errors import SchedpredError

    if not (output and output.exists()):
        return
    if any(output.samefile(each) for each in inputs if each and os.path.exists(each)):
        raise SchedpredError(f"-o {output} would replace the model itself")
    if output.suffix.lower() in {".py", ".td"} - {writes}:
        raise SchedpredError(f"-o {output} would replace a source file with another kind of text")


def refuse_to_replace_input(output: Path) -> None:
    from schedpred.support.errors import SchedpredError

    if not output.is_file():
        return
    if any(map(output.samefile, files_read())) or os.path.samestat(output.stat(), os.fstat(0)):
        raise SchedpredError(f"-o {output} would replace a file that this command has read")


class _ClosedStream(io.RawIOBase):
    """Fails when it is used, since many a run needs no standard input or output."""

    def __init__(self, name: str, descriptor: int) -> None:
        self._name = name
        self._descriptor = descriptor

    def fileno(self) -> int:
        return self._descriptor

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> NoReturn:
        raise OSError(errno.EBADF, f"{self._name} is closed")

    def write(self, buffer: "ReadableBuffer") -> NoReturn:
        raise OSError(errno.EBADF, f"{self._name} is closed")


def fill_closed_streams() -> None:
    """Python makes a closed stream None, and the next file opened would take its descriptor."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_ClosedStream("standard input", 0)))
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(_ClosedStream("standard output", 1), write_through=True)
    if sys.stderr is None:
        sys.stderr = os.fdopen(2, "w")


def discard_output() -> None:
    """Python flushes standard output once more as it exits, and would fail aloud."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def paint(text: str, colour: str) -> str:
    """Colour on a terminal only."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return text
    import typer

    return typer.style(text, bold=True) if colour == "bold" else typer.style(text, fg=colour)
