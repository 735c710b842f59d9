"""llvm-mca's own messages, in its words, since tests check for them."""

import sys
from collections.abc import Sequence

from schedpred.decode.mca_comments import Comment


class RejectedError(Exception):
    """llvm-mca would reject this input too. The reasons have been printed."""


class Diagnostics:
    def __init__(self, file: str, lines: Sequence[str]) -> None:
        self._file = file
        self._lines = lines
        self.failed = False

    def at(self, comment: Comment, level: str, message: str) -> None:
        line = self._lines[comment.line - 1]
        caret = " " * len(line[: comment.column].expandtabs()) + "^"
        place = f"{self._file}:{comment.line}:{comment.column + 1}"
        print(f"{place}: {level}: {message}\n{line.expandtabs()}\n{caret}", file=sys.stderr)
        self.failed |= level == "error"


def say(level: str, message: str) -> None:
    print(f"{level}: {message}", file=sys.stderr)


def rejection(message: str, *notes: str) -> RejectedError:
    say("error", message)
    for note in notes:
        say("note", note)
    return RejectedError()
