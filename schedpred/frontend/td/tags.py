"""Where records are defined, by the output of `llvm-tblgen -gen-ctags`."""

import os
import re
from bisect import bisect_left
from collections.abc import Mapping
from functools import cache

from schedpred.support.errors import Location

# Whole lines. A target has up to 300,000, and few are asked for.
_BLOCK_BYTES = 1 << 14
_LINE_END = re.compile(rb"\n")


class TagIndex:
    """The sorted lines, of which a block is split when it is first searched."""

    def __init__(self, text: bytes | memoryview) -> None:
        self._text = text
        self._starts = [0]
        while end := _LINE_END.search(text, self._starts[-1] + _BLOCK_BYTES):
            self._starts.append(end.end())
        self._starts.append(len(text))
        self._names = [self._line_at(each) for each in self._starts[1:-1] if each < len(text)]
        self._blocks: dict[int, list[bytes]] = {}

    def _line_at(self, start: int) -> bytes:
        end = _LINE_END.search(self._text, start)
        return bytes(self._text[start : end.start() if end else None])

    def places(self, name: str) -> list[Location]:
        """A def may share its name with a class and a multiclass."""
        start = name.encode() + b"\t"
        lines = self._block(bisect_left(self._names, start))
        first = bisect_left(lines, start)
        return [
            place
            for line in lines[first : first + 4]
            if line.startswith(start) and (place := _location(line[len(start) :]))
        ]

    def _block(self, number: int) -> list[bytes]:
        """With the next one, into which the lines of a name may run."""
        if (lines := self._blocks.get(number)) is None:
            start, *_, end = self._starts[number : number + 3]
            lines = bytes(self._text[start:end]).split(b"\n")
            # The first two lines are a heading.
            lines = self._blocks[number] = lines[0 if number else 2 : -1]
        return lines


class Tags:
    """Files go by the names that include them."""

    def __init__(self, index: TagIndex, contents: Mapping[str, bytes | memoryview]) -> None:
        self._index = index
        self._contents = contents

    def locate(self, record: str) -> Location | None:
        found = self._index.places(record)
        if len(found) > 1:
            found.sort(key=lambda place: self._declares_class(place, record))
        return found[0] if found else None

    def _declares_class(self, place: Location, name: str) -> bool:
        lines = bytes(self._contents.get(place.file, b"")).split(b"\n")[place.line - 1 :]
        return bool(lines and re.search(rb"\bclass\s+%b\b" % re.escape(name.encode()), lines[0]))


@cache
def _location(tag: bytes) -> Location | None:
    file, _, line = tag.rpartition(b"\t")
    return Location(os.fsdecode(file).removeprefix("./"), int(line)) if line.isdigit() else None
