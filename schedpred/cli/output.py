"""Where results go."""

import os
import sys
from pathlib import Path


def write_result(text: str, path: Path | None = None) -> None:
    """To standard output, or in place of `path`."""
    if path is not None and str(path) != "-":
        from schedpred.support.files import replace_file

        replace_file(path, text.encode())
        return
    try:
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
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


def discard_output() -> None:
    """Python flushes standard output once more as it exits, and would fail aloud."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def paint(text: str, colour: str) -> str:
    """Colour on a terminal only."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return text
    import typer

    return typer.style(text, bold=True) if colour == "bold" else typer.style(text, fg=colour)
