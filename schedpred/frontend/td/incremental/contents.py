"""Compares records of different llvm-tblgen runs, which number the anonymous ones differently."""

import re
from collections.abc import Mapping

from schedpred.frontend.td.records import Record

NUMBERED = re.compile(rb"anonymous_\d+")
ANONYMOUS_NAME = re.compile(rb"anonymous_\d\w*")


def number_of(name: str) -> int | None:
    found = NUMBERED.search(name.encode())
    return int(found[0].removeprefix(b"anonymous_")) if found else None


def is_numbered(name: str) -> bool:
    """Whether the name is only a number, as that of a value is."""
    return name.removeprefix("anonymous_").isdigit()


class Contents:
    """Gives equal numbers to records of equal content, whatever run each comes from."""

    def __init__(self, records: Mapping[str, Record], numbers: dict[object, int]) -> None:
        """Runs that are compared share `numbers`."""
        self._records = records
        self._numbers = numbers
        self._known: dict[str, int] = {}

    def of(self, record: Record) -> int:
        if (number := self._known.get(record.name)) is None:
            self._known[record.name] = -1  # A resource refers to itself.
            stem = b"#" if is_numbered(record.name) else NUMBERED.sub(b"#", record.name.encode())
            key = stem, record.classes, self.spelling(record.body)
            number = self._known[record.name] = self._numbers.setdefault(key, len(self._numbers))
        return number

    def spelling(self, text: bytes) -> bytes:
        """With each anonymous record as the number of its content."""
        return ANONYMOUS_NAME.sub(self._number, text) if b"anonymous_" in text else text

    def _number(self, name: re.Match[bytes]) -> bytes:
        record = self._records.get(name[0].decode())
        return b"#%d" % self.of(record) if record else NUMBERED.sub(b"#", name[0])
