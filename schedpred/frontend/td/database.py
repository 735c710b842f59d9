"""What is kept of one llvm-tblgen run. Records stay text until a model is asked for them."""

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import accumulate, pairwise

from msgspec import Struct

from schedpred.frontend.td.records import Record, Records
from schedpred.support.errors import Location
from schedpred.support.grouping import group_by
from schedpred.target.packing import PackedTarget

ANY_MODEL = ""
GroupKey = tuple[tuple[str, ...], str]
# The fields in which a rule names reads and writes, by the class that has them.
_READ_WRITE_FIELDS = {
    "InstRW": ["OperandReadWrites"],
    "ItinRW": ["OperandReadWrites"],
    "SchedAlias": ["MatchRW", "AliasRW"],
    "WriteRes": ["WriteType"],
    "ReadAdvance": ["ReadType"],
    "ProcReadAdvance": ["ValidWrites"],
}


def model_of(record: Record) -> str:
    return record.text("SchedModel")


class Group(Struct, array_like=True, dict=True):
    """The records that have the same classes and the same SchedModel."""

    classes: tuple[str, ...]
    model: str
    names: list[str]
    sizes: list[int]
    bodies: bytes
    # The variants and sequences that they name, so that those are found without reading them.
    leads_to: list[str]
    # The usual slip in an instregex, which is reported without waiting for the model's first use.
    has_odd_parenthesis: bool

    @property
    def key(self) -> GroupKey:
        return self.classes, self.model

    @cached_property
    def records(self) -> dict[str, Record]:
        bodies, classes = self.bodies, self.classes
        spans = pairwise(accumulate(self.sizes, initial=0))
        return {
            name: Record(name, classes, bodies[start:end])
            for name, (start, end) in zip(self.names, spans, strict=True)
        }


def group_key(record: Record) -> GroupKey:
    return record.classes, model_of(record)


def is_branching(classes: Collection[str]) -> bool:
    return "SchedVariant" in classes or "WriteSequence" in classes


def names_in_field(bodies: bytes, field: str) -> set[str]:
    """The defs that some records name in this field, found without reading each record."""
    values = re.findall(rb" %b = \[?([^]\n;]*)" % field.encode(), bodies)
    return set(b", ".join(values).decode(errors="replace").split(", ")) - {""}


def make_group(key: GroupKey, records: list[Record], branching: set[str]) -> Group:
    """`branching` has the names of all variants and sequences."""
    bodies = b"".join([each.body for each in records])
    fields = (field for base in key[0] for field in _READ_WRITE_FIELDS.get(base, ()))
    named = (name for field in fields for name in names_in_field(bodies, field))
    names, sizes = [each.name for each in records], [len(each.body) for each in records]
    is_odd = "InstRW" in key[0] and bodies.count(b"(") != bodies.count(b")")
    return Group(*key, names, sizes, bodies, sorted(branching.intersection(named)), is_odd)


def make_groups(records: Collection[Record]) -> list[Group]:
    branching = {each.name for each in records if is_branching(each.classes)}
    grouped = group_by((group_key(each), each) for each in records)
    return [make_group(key, members, branching) for key, members in grouped.items()]


class Default(Struct, array_like=True):
    """The instructions that have the same SchedRW and itinerary class."""

    read_writes: tuple[str, ...]
    itinerary: str
    opcodes: tuple[str, ...]


class Database(Struct, dict=True, weakref=True, tag=True):
    target: PackedTarget
    defaults: list[Default]
    # All that any instruction derives from.
    instruction_classes: list[str]
    groups: list[Group]
    # As `llvm-tblgen -gen-ctags` prints them.
    tags: bytes
    # The instructions that leave SchedRW unset, which `[]` does not.
    unset_sched_rw: tuple[str, ...] = ()

    @cached_property
    def tag_lines(self) -> list[bytes]:
        return tag_lines(self.tags)


class Shift(Struct, array_like=True):
    """Lines of an edited file that have moved. Records of other files may lie there."""

    file: str
    start: int
    stop: int
    by: int


class Patch(Struct, tag=True):
    """What an edit changes in the database of a full parse."""

    base: str
    # Each replaces the group of its key.
    groups: list[Group] = []
    places: dict[str, Location] = {}
    shifts: list[Shift] = []
    # The scheduling models whose meaning may have changed; None for all.
    touched: list[str] | None = []

    def moved(self, place: Location | None) -> Location | None:
        for each in self.shifts:
            if place and place.file == each.file and each.start <= place.line < each.stop:
                return Location(place.file, place.line + each.by)
        return place


def tag_lines(text: bytes) -> list[bytes]:
    return text.split(b"\n")[2:-1]


class Tags:
    """Where each record is defined, with files under the names that include them."""

    def __init__(self, lines: list[bytes], contents: Mapping[str, bytes | memoryview]) -> None:
        self._lines = lines
        self._contents = contents

    def locate(self, record: str) -> Location | None:
        start = record.encode() + b"\t"
        first = bisect_left(self._lines, start)
        found = [
            place
            for line in self._lines[first : first + 4]
            if line.startswith(start) and (place := _location(line[len(start) :]))
        ]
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


class _ByName(Mapping[str, Record]):
    def __init__(self, groups: Iterable[Group]) -> None:
        self.groups: dict[str, Group] = {}
        for group in groups:
            self.groups.update(dict.fromkeys(group.names, group))

    def __getitem__(self, name: str) -> Record:
        return self.groups[name].records[name]

    def __contains__(self, name: object) -> bool:
        return name in self.groups

    def __iter__(self) -> Iterator[str]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self.groups)


class StoredRecords(Records):
    """The records of some groups. One that is never asked for is never read."""

    def __init__(self, groups: Iterable[Group], locate: Callable[[str], Location | None]) -> None:
        self.groups = {each.key: each for each in groups}
        self.by_name = by_name = _ByName(self.groups.values())
        self.group_of = by_name.groups
        self.locate = locate
        self.groups_of = cache(self._find_groups)

    def _find_groups(self, base: str) -> list[Group]:
        return [each for each in self.groups.values() if base in each.classes]

    def model_of(self, name: str) -> str:
        return self.group_of[name].model if name in self.group_of else model_of(self[name])

    def mentioning(self, name: str) -> list[Record]:
        """The other records in whose fields this word stands."""
        text = name.encode()
        word = re.compile(rb"%b(?!\w)(?<!\w%b)" % (re.escape(text), re.escape(text)))
        groups = (each for each in self.groups.values() if text in each.bodies)
        found = (r for each in groups for r in each.records.values() if word.search(r.body))
        return [each for each in found if each.name != name]

    def unordered(self, base: str, model: str | None = None) -> Iterator[Record]:
        groups = (each for each in self.groups_of(base) if model in (None, each.model))
        return (record for each in groups for record in each.records.values())
