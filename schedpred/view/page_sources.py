"""The places that a page names, relative to their tree, and the declarations that it quotes."""

import linecache
import os
import re
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache
from itertools import accumulate
from pathlib import Path

from msgspec import Struct

from schedpred.support.errors import Location
from schedpred.support.git import open_revision
from schedpred.support.grouping import Numbering
from schedpred.view.outline import Entry

MOST_SOURCE_LINES = 150
# A file's number on the page, and a line.
Place = tuple[int, int]
# An entry's text, its place, and the entries under it.
Outline = tuple[str, Place | None, list["Outline"]]

_IN_TREE = re.compile(r"(?:.*[/:])?((?:lib/Target|include/llvm)/.+)", re.S)
_PACKAGE = Path(__file__).parents[1]


class Quoted(Struct):
    lines: dict[int, str] = {}
    # By the first line of a declaration, its last.
    ends: dict[int, int] = {}


class PastFiles:
    """The files that locations name as REVISION:PATH."""

    def __init__(self, model: str, revision: str, resources: ExitStack) -> None:
        self.prefix = f"{revision}:"
        self._open = cache(lambda: open_revision(Path(model).resolve(), revision, resources))
        self.lines = cache(self._lines)

    def _lines(self, file: str) -> list[str]:
        git = self._open()
        content = git.read(git.top / file.removeprefix(self.prefix)) or b""
        return content.decode("utf-8-sig", errors="replace").split("\n")


class QuotedSources:
    def __init__(self, models: Iterable[str], past: "PastFiles | None" = None) -> None:
        """`models` are the user's names for them."""
        self._past = past
        paths = [Path(each).resolve() for each in models]
        self._homes = [*(each.parent for each in paths if each.is_file()), _PACKAGE.parent]
        # A snapshot can name any file, and those that it was made from may have changed since.
        self._quotes = all(each.suffix.lower() != ".json" for each in paths)
        self._files = Numbering[str]()
        self.quoted: list[Quoted] = []
        self.place = cache(self._place)

    def names(self) -> list[str]:
        return [self._relative(file) for file in self._files]

    def _relative(self, file: str) -> str:
        """The reader has another home folder, and the writer's is none of their business."""
        if in_tree := _IN_TREE.fullmatch(file):
            return in_tree[1]
        if not (path := Path(file)).is_absolute() and not path.exists():
            return file
        path = path.resolve()
        home = next(filter(path.is_relative_to, self._homes), None)
        return path.name if home is None else os.path.relpath(path, home)

    def _place(self, location: Location | None) -> Place | None:
        if location is None or not location.file:
            return None
        if (number := self._files[location.file]) == len(self.quoted):
            self.quoted.append(Quoted())
        if self._quotes and location.line and (lines := self._declaration(location)):
            self.quoted[number].lines.update(enumerate(lines, location.line))
            self.quoted[number].ends[location.line] = location.line + len(lines) - 1
        return number, location.line

    def _declaration(self, location: Location) -> list[str]:
        if self._past and location.file.startswith(self._past.prefix):
            return _declaration_at(location, self._past.lines(location.file))
        return _declaration_at(location, linecache.getlines(location.file))

    def outline(self, entry: Entry) -> Outline:
        return entry.text, self.place(entry.location), list(map(self.outline, entry.children))


def _declaration_at(location: Location, file: list[str]) -> list[str]:
    """From this line to the one that closes its brackets."""
    start = location.line - 1
    lines = file[start : start + MOST_SOURCE_LINES]
    opening, closing = ("([{", ")]}") if location.file.endswith(".py") else ("([{<", ")]}>")
    code = (line.partition("//")[0].replace("->", "") for line in lines)
    steps = (sum(map(line.count, opening)) - sum(map(line.count, closing)) for line in code)
    for end, depth in enumerate(accumulate(steps), 1):
        # A def's parents may start on the next line.
        if depth <= 0 and not lines[end - 1].rstrip().endswith(":"):
            lines = lines[:end]
            break
    return [line.rstrip().expandtabs(4) for line in lines]
