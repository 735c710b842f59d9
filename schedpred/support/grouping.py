"""Grouping and ordering."""

import re
from collections.abc import Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


def group_by(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


class Numbering(dict[Key, int]):
    """Numbers its keys as they come."""

    def __missing__(self, key: Key) -> int:
        return self.setdefault(key, len(self))


_DIGITS = re.compile(r"[0-9]+")


def natural_order(name: str) -> str:
    """A key for llvm-tblgen's order of records: by name, with digits compared as numbers."""
    # A longer run of digits is the greater, and a digit still sorts as one among letters.
    return _DIGITS.sub(lambda run: f"0{len(run[0]):03}{run[0]}", name)
