"""The ways to name opcodes: one by one, by a pattern, a group or an attribute."""

from collections.abc import Iterable, Sequence

from schedpred.language.node import Node
from schedpred.target.description import Named


class OpcodeSet(Node, frozen=True, kw_only=True):
    """The opcodes that meet all that is given. `pattern` is a regular expression, matched whole."""

    pattern: str = ""
    group: str = ""
    attribute: str = ""


# A list of opcodes, or one string of names.
Opcodes = Iterable[str | Named | OpcodeSet] | str | Named | OpcodeSet


class Instregex(OpcodeSet, frozen=True):
    """The opcodes whose names start with a match of one of these POSIX patterns."""

    patterns: Sequence[str]


def instregex(*patterns: str) -> Instregex:
    return Instregex(patterns)


class OpcodesExcept(OpcodeSet, frozen=True):
    """TableGen's `sub`."""

    listed: Sequence[str | OpcodeSet]
    left_out: Sequence[str]
