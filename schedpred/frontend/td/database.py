"""What is kept of one llvm-tblgen run. Records stay text until a model is asked for them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import accumulate, pairwise

import msgspec
from msgspec import Struct

from schedpred.frontend.td.records import Record, Records
from schedpred.frontend.td.tags import TagIndex
from schedpred.support.errors import Location
from schedpred.support.grouping import group_by
from schedpred.target.description import Target
from schedpred.target.packing import PackedTarget, unpack

ANY_MODEL = ""
# Nothing refers to an anonymous def of these classes.
RULES = frozenset(("InstRW", "ItinRW", "WriteRes", "ReadAdvance", "SchedAlias"))
# The order of these means nothing, so they go by the field that says what each defines.
UNORDERED = {"WriteRes": "WriteType", "ReadAdvance": "ReadType", "SchedAlias": "MatchRW"}
_ANONYMOUS_LINES = re.compile(r"(?:anonymous_\d[^\n]*+\n)*+")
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


class RecordGroup(Struct, array_like=True, dict=True):
    """The records that have the same classes and the same SchedModel."""

    classes: tuple[str, ...]
    model: str
    # One name on each line.
    listing: str
    sizes: msgspec.Raw
    bodies: memoryview
    # Whether any field holds an anonymous record.
    holds_values: bool
    # The variants and sequences that they name, so that those are found without reading them.
    leads_to: list[str]
    # The usual slip in an instregex, which is reported without waiting for the model's first use.
    has_odd_parenthesis: bool

    @property
    def key(self) -> GroupKey:
        return self.classes, self.model

    @cached_property
    def names(self) -> list[str]:
        return self.listing.split("\n")[:-1]

    @cached_property
    def records(self) -> dict[str, Record]:
        return {name: Record(name, self.classes, body) for name, body in self.texts()}

    def texts(self) -> Iterator[tuple[str, bytes]]:
        bodies = bytes(self.bodies)
        spans = pairwise(accumulate(msgspec.msgpack.decode(self.sizes), initial=0))
        return zip(self.names, (bodies[start:end] for start, end in spans), strict=True)


def group_key(record: Record) -> GroupKey:
    return record.classes, model_of(record)


def is_branching(classes: Collection[str]) -> bool:
    return "SchedVariant" in classes or "WriteSequence" in classes


def names_in_field(bodies: bytes | memoryview, field: str) -> set[str]:
    """The defs that some records name in this field, found without reading each record."""
    values = re.findall(rb" %b = \[?([^]\n;]*)" % field.encode(), bodies)
    return set(b", ".join(values).decode(errors="replace").split(", ")) - {""}


def named_in_groups(groups: Iterable[RecordGroup], field: str) -> set[str]:
    return set[str]().union(*(names_in_field(each.bodies, field) for each in groups))


def make_group(key: GroupKey, records: list[Record], branching: set[str]) -> RecordGroup:
    """`branching` has the names of all variants and sequences."""
    bodies = b"".join([each.body for each in records])
    fields = (field for base in key[0] for field in _READ_WRITE_FIELDS.get(base, ()))
    named = (name for field in fields for name in names_in_field(bodies, field))
    return RecordGroup(
        *key,
        listing="\n".join([*(each.name for each in records), ""]),
        sizes=msgspec.Raw(msgspec.msgpack.encode([len(each.body) for each in records])),
        bodies=memoryview(bodies),
        holds_values=b"anonymous_" in bodies,
        leads_to=sorted(branching.intersection(named)),
        has_odd_parenthesis="InstRW" in key[0] and bodies.count(b"(") != bodies.count(b")"),
    )


def make_groups(records: Collection[Record]) -> list[RecordGroup]:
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
    groups: list[RecordGroup]
    # As `llvm-tblgen -gen-ctags` prints them. Empty until a location is needed.
    tags: memoryview
    # The instructions that leave SchedRW unset, which `[]` does not.
    unset_sched_rw: tuple[str, ...] = ()
    # By scheduling model, the key of an earlier parse in which it means the same.
    versions: dict[str, str] = {}

    @cached_property
    def unpacked_target(self) -> Target:
        """Models of one database share its tables, which tells that their opcodes are the same."""
        return unpack(self.target)

    @cached_property
    def default_read_writes(self) -> set[str]:
        """Instructions are in no group, so a search of the records does not find that use."""
        return {name for each in self.defaults for name in each.read_writes}

    @cached_property
    def tag_index(self) -> TagIndex:
        return TagIndex(self.tags)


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
    groups: list[RecordGroup] = []
    places: dict[str, Location] = {}
    shifts: list[Shift] = []
    # The scheduling models whose meaning may have changed; None for all.
    touched: list[str] | None = []

    def moved(self, place: Location | None) -> Location | None:
        for each in self.shifts:
            if place and place.file == each.file and each.start <= place.line < each.stop:
                return Location(place.file, place.line + each.by)
        return place


class _GroupOf(dict[str, RecordGroup]):
    """By a record's name. Anonymous rules are most records, and are only entered on demand."""

    def __init__(self, groups: Iterable[RecordGroup]) -> None:
        self._waiting: dict[GroupKey, RecordGroup] = {}
        for group in groups:
            self._waiting[group.key] = group
            if RULES.isdisjoint(group.classes) or not _ANONYMOUS_LINES.fullmatch(group.listing):
                self.enter(group)

    def enter(self, group: RecordGroup) -> None:
        if self._waiting.pop(group.key, None) is not None:
            self.update(dict.fromkeys(group.names, group))

    def __missing__(self, name: str) -> RecordGroup:
        for group in [each for each in self._waiting.values() if f"{name}\n" in each.listing]:
            self.enter(group)
        if (found := self.get(name)) is None:
            raise KeyError(name)
        return found


class _ByName(Mapping[str, Record]):
    def __init__(self, groups: Mapping[str, RecordGroup]) -> None:
        self._groups = groups

    def __getitem__(self, name: str) -> Record:
        return self._groups[name].records[name]

    def __contains__(self, name: object) -> bool:
        return name in self._groups

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)


class StoredRecords(Records):
    """The records of some groups. One that is never asked for is never read."""

    def __init__(
        self, groups: Iterable[RecordGroup], locate: Callable[[str], Location | None]
    ) -> None:
        self.groups = {each.key: each for each in groups}
        self.group_of = _GroupOf(self.groups.values())
        self.by_name = _ByName(self.group_of)
        self.locate = locate
        self.groups_of = cache(self._find_groups)

    def _find_groups(self, base: str) -> list[RecordGroup]:
        return [each for each in self.groups.values() if base in each.classes]

    def model_of(self, name: str) -> str:
        return self.group_of[name].model if name in self.group_of else model_of(self[name])

    def mentioning(self, name: str) -> list[Record]:
        """The other records in whose fields this word stands."""
        text = name.encode()
        word = re.compile(rb"%b(?!\w)(?<!\w%b)" % (re.escape(text), re.escape(text)))
        groups = (each for each in self.groups.values() if word.search(each.bodies))
        found = (r for each in groups for r in each.records.values() if word.search(r.body))
        return [each for each in found if each.name != name]

    def unordered(self, base: str, model: str | None = None) -> Iterator[Record]:
        for group in self.groups_of(base):
            if model in (None, group.model):
                self.group_of.enter(group)
                yield from group.records.values()
