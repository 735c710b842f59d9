"""Lays out nested, bracketed lists, for the TableGen and Python writers."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from msgspec import Struct

from schedpred.language.node import Node


class Bracketed(Struct, frozen=True):
    opening: str
    items: Sequence["Bracketed | str"]
    closing: str


class Generator(Bracketed, frozen=True):
    """Python's `*(element for ...)`, whose items have no comma between them."""


Text = Bracketed | str


class Style(Struct, frozen=True):
    width: int
    indent: int
    # What follows the last item of a list that is broken into lines.
    last_comma: str


def prefixed(prefix: str, text: Text) -> Text:
    if isinstance(text, str):
        return prefix + text
    return Bracketed(prefix + text.opening, text.items, text.closing)


def lay_out(text: Text, style: Style, column: int = 0) -> str:
    """On one line if it fits. Else words fill their lines, and anything larger gets its own."""
    if isinstance(text, str):
        return text
    if isinstance(text, Generator):
        inner = column + style.indent
        parts = (" " * inner + lay_out(each, style, inner) for each in text.items)
        return "\n".join([text.opening, *parts, " " * column + text.closing])
    if (line := _flat(text, style.width - column - 1)) is not None:
        return line
    *leading, last = text.items or [""]
    if type(last) is Bracketed and all(isinstance(each, str) for each in leading):
        # A call whose last argument is a list needs no level of its own.
        opening = "".join([text.opening, *(f"{each}, " for each in leading), last.opening])
        if not last.opening[:1].isalpha() and column + len(opening) < style.width:
            return lay_out(
                Bracketed(opening, last.items, last.closing + text.closing), style, column
            )
    inner = column + style.indent
    lines = [lay_out(each, style, inner) for each in text.items]
    if all(isinstance(each, str) for each in text.items):
        lines = _filled(lines, style.width - inner - 1)
    body = ",\n".join(" " * inner + each for each in lines) + (style.last_comma if lines else "")
    return f"{text.opening.rstrip()}\n{body}\n{' ' * column}{text.closing}"


def _flat(text: Text, room: int) -> str | None:
    if isinstance(text, str):
        return text if len(text) <= room and "\n" not in text else None
    if isinstance(text, Generator):
        return None
    parts = []
    room -= len(text.opening) + len(text.closing) - 2
    for item in text.items:
        if (part := _flat(item, room - 2)) is None:
            return None
        parts.append(part)
        room -= len(part) + 2
    return text.opening + ", ".join(parts) + text.closing


def _filled(words: Sequence[str], room: int) -> list[str]:
    lines: list[str] = []
    for word in words:
        if lines and len(lines[-1]) + len(word) + 2 <= room:
            lines[-1] += f", {word}"
        else:
            lines.append(word)
    return lines


def spaced(statements: Iterable[str]) -> str:
    """One under the other, with a blank line around those that take several lines."""
    text, apart = "", False
    for statement in statements:
        long = "\n" in statement
        separator = "\n\n" if apart or long else "\n"
        text += separator + statement if text else statement
        apart = long
    return text


def comment_lines(names: str, width: int) -> list[str]:
    """Names from a model, safe in a `//` comment."""
    safe = re.sub(r"[^\w+., -]", "_", names, flags=re.ASCII)
    return textwrap.wrap(safe, width, break_on_hyphens=False)


class NameAllocator:
    """Hands out each name once. Equal nodes that ask for the same name share it."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._given: dict[tuple[str, Node], str] = {}

    def reserve(self, name: str) -> None:
        self._taken.add(name)

    def give(self, wanted: str, node: Node) -> str:
        if (wanted, node) not in self._given:
            stem = "".join(each if each.isascii() and each.isalnum() else "_" for each in wanted)
            name = stem = stem if stem[:1].isalpha() else f"Def{stem}"
            count = 1
            while name in self._taken:
                count += 1
                name = f"{stem}_{count}"
            self._taken.add(name)
            self._given[wanted, node] = name
        return self._given[wanted, node]
