"""The alternatives inside an `instregex` pattern."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_TOKEN = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|[(|)]")
_WORD_AT_END = re.compile(r"\w*$")
# The word characters that must be there: a quantifier makes the one before it optional.
_WORD_AT_START = re.compile(r"(?:\w(?![?*{]))*")


class Alternative(NamedTuple):
    pattern: str
    start: int
    end: int
    # Text that a name, between newlines, holds if it matches through this alternative.
    needle: str
    # Whether an earlier alternative of its group is spelled the same.
    repeated: bool

    @property
    def text(self) -> str:
        return self.pattern[self.start : self.end]

    def replaced(self, text: str) -> str:
        return self.pattern[: self.start] + text + self.pattern[self.end :]


def alternatives(pattern: str) -> Iterator[Alternative]:
    """Of each group that has several, and of the whole pattern."""
    if "|" not in pattern:
        return
    # For each open group, the place of its parenthesis and of each bar.
    groups: list[list[int]] = [[-1]]
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            groups.append([token.start()])
        elif token[0] == "|":
            groups[-1].append(token.start())
        elif token[0] == ")" and groups[1:]:
            yield from _of_group(pattern, [*groups.pop(), token.start()])
    yield from _of_group(pattern, [*groups[0], len(pattern)])


def _of_group(pattern: str, bounds: list[int]) -> Iterator[Alternative]:
    if len(bounds) < 3:
        return
    head, tail = pattern[: max(bounds[0], 0)], pattern[bounds[-1] + 1 :]
    before = after = ""
    if not tail.startswith(("*", "+", "{")) and "\\" not in head:
        before, tail = _match(_WORD_AT_END.search(head)), tail.removeprefix("?")
        after = _match(_WORD_AT_START.match(tail))
        if tail[len(after) :].startswith("$"):
            after += "\n"
        if bounds[0] >= 0 and head.removeprefix("^") == before:
            before = "\n" + before
    seen = set()
    for start, end in pairwise(bounds):
        text = pattern[start + 1 : end]
        literal = _match(_WORD_AT_START.match(text))
        needle = before + literal + (after if literal == text else "")
        yield Alternative(pattern, start + 1, end, needle, text in seen)
        seen.add(text)


def _match(found: re.Match[str] | None) -> str:
    return found[0] if found else ""


def near_misses(text: str) -> list[str]:
    """Patterns for the words that are one slip of the finger away from `text`."""
    splits = [(text[:place], text[place:]) for place in range(len(text) + 1)]
    return [
        *(f"{head}.?{tail[1:]}" for head, tail in splits if tail),
        *(f"{head}.{tail}" for head, tail in splits),
        *(f"{head}{tail[1]}{tail[0]}{tail[2:]}" for head, tail in splits if tail[1:]),
    ]
