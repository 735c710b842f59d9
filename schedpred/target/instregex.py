"""TableGen's `instregex`: POSIX patterns that match the start of an opcode's name."""

import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import msgspec

from schedpred.support.errors import SchedpredError
from schedpred.support.files import cache_folder, replace_file

# Raised when patterns come to match otherwise, so that stored matches are not read.
_REVISION = 1


class Matcher:
    """Matches patterns against one target's opcodes. X86's take seconds, so they are cached."""

    def __init__(self, opcodes: Iterable[str]) -> None:
        self._text = "\n".join(["", *opcodes, ""])
        digest = hashlib.sha256(self._text.encode()).hexdigest()
        self._file = cache_folder() / "patterns" / f"{digest[:32]}-{_REVISION}"
        self._known: dict[str, str] = {}
        with suppress(OSError, ValueError):
            stored = self._file.read_bytes()
            if hashlib.sha256(content := stored[32:]).digest() == stored[:32]:
                self._known = msgspec.msgpack.decode(content, type=dict[str, str])

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._text.split())

    def matching(self, pattern: str) -> list[str]:
        if pattern not in self._known:
            self._known[pattern] = " ".join(self._search(pattern))
        return self._known[pattern].split()

    def prepare(self, patterns: Iterable[str]) -> None:
        """Match many at once, and store the results for later runs."""
        new = set(patterns) - self._known.keys()
        for pattern in new:
            with suppress(SchedpredError):
                self.matching(pattern)
        if new:
            content = msgspec.msgpack.encode(self._known)
            with suppress(OSError, SchedpredError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                replace_file(self._file, hashlib.sha256(content).digest() + content)

    def _search(self, pattern: str) -> list[str]:
        """Literal text that a match must hold rules most opcodes out first."""
        prefix, literals = _required_text(pattern)
        found = self._sorted
        if prefix:
            found = found[bisect_left(found, prefix) : bisect_left(found, prefix + "\x7f")]
        if literals and len(found) > 1000 and len(literals[0]) > 2:
            found = sorted(each for each in self._holding(literals[0]) if each.startswith(prefix))
        for literal in literals:
            found = [name for name in found if literal in name]
        return list(filter(_compiled(pattern).search, found))

    def _holding(self, literal: str) -> Iterable[str]:
        text, end = self._text, 0
        while (place := text.find(literal, end)) >= 0:
            end = text.index("\n", place)
            yield text[text.rindex("\n", 0, place) + 1 : end]


_BRACKET = r"\[\^?\]?(?:\[:\w+:\]|[^\]])*+\]"
_ATOM = re.compile(rf"{_BRACKET}|\\.")
_GROUP = re.compile(r"\([^()]*\)")
_OPTIONAL = re.compile(r".(?:[?*]|\{[^}]*\})")
_SPECIAL = re.compile(r"[^\w]+")
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


def _required_text(pattern: str) -> tuple[str, list[str]]:
    """What every match starts with, and what else it holds."""
    outline, groups = _ATOM.sub(".", pattern.removeprefix("^")), 1
    while groups:
        outline, groups = _GROUP.subn(".", outline)
    if "|" in outline:
        return "", []
    prefix, *literals = _SPECIAL.split(_OPTIONAL.sub(".", outline))
    return prefix, sorted(filter(None, literals), key=len, reverse=True)


def _compiled(pattern: str) -> re.Pattern[str]:
    def from_posix(atom: re.Match[str]) -> str:
        if atom[0][0] == "\\":
            return atom[0] if atom[0][1] in "123456789" else re.escape(atom[0][1])
        inside = re.sub(r"\[:(\w+):\]", lambda name: _CLASSES[name[1]], atom[0][1:-1])
        return "[" + re.sub(r"[\\\[&|~]", r"\\\g<0>", inside) + "]"

    try:
        text = _ATOM.sub(from_posix, pattern)
        # After an explicit anchor llvm-tblgen adds no group, so "^A|B" finds a B anywhere.
        return re.compile(text if pattern.startswith("^") else f"^(?:{text})")
    except (re.error, KeyError, OverflowError, RecursionError) as error:
        raise SchedpredError(f"cannot read the instregex {pattern!r}: {error}") from error
