"""Nested headings and lines, laid out for a terminal."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from schedpred.support.errors import Location, place

WIDTH = 100


class Entry(Struct, frozen=True):
    text: str
    children: Sequence["Entry"] = ()
    location: Location | None = None

    def line(self) -> str:
        return printable(f"{self.text}  {place(self.location)}" if self.location else self.text)


def section(title: str, children: Iterable[Entry | str]) -> list[Entry]:
    """Nothing if there is nothing under the title."""
    entries = [Entry(each) if isinstance(each, str) else each for each in children]
    return [Entry(title, entries)] if entries else []


def listing(title: str, names: Iterable[str]) -> list[Entry]:
    text = ", ".join(names)
    return [Entry(f"{title}: {text}")] if text else []


def lay_out(entries: Iterable[Entry], heading: Callable[[str], str] = str) -> str:
    """`heading` styles the outermost lines."""
    blocks = (
        "".join(f"{line}\n" for line in (heading(each.line()), *wrapped(each.children, 1)))
        for each in entries
    )
    return "\n".join(blocks)


def wrapped(entries: Iterable[Entry], depth: int = 0) -> Iterator[str]:
    indent = "  " * depth
    for entry in entries:
        yield from textwrap.wrap(
            entry.line(),
            WIDTH,
            initial_indent=indent,
            subsequent_indent=f"{indent}    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        yield from wrapped(entry.children, depth + 1)


def printable(text: str) -> str:
    """A model's strings must not steer the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)
