"""Parses the edited files alone, and puts their new records in place of the old."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec import structs

from schedpred.frontend.td.database import (
    Database,
    Group,
    GroupKey,
    Patch,
    Shift,
    StoredRecords,
    Tags,
    group_key,
    is_branching,
    make_group,
    tag_lines,
)
from schedpred.frontend.td.incremental import NeedsFullParse
from schedpred.frontend.td.incremental.contents import ANONYMOUS_NAME, NUMBERED, Contents
from schedpred.frontend.td.incremental.dependents import (
    Version,
    check_dependents,
    shared_declarations,
)
from schedpred.frontend.td.incremental.excerpt import TARGET_CLASSES, UNSURE, Excerpt, KnownDefs
from schedpred.frontend.td.incremental.index import FileIndex, IndexedSources, Program
from schedpred.frontend.td.incremental.outline import Mentions, Outline
from schedpred.frontend.td.incremental.touched import touched_models
from schedpred.frontend.td.modelling import is_kept
from schedpred.frontend.td.records import Record, in_order, is_anonymous, read_records
from schedpred.frontend.td.sources import Sources
from schedpred.support.errors import Location, SchedpredError
from schedpred.support.llvm_tools import ToolRun

# Each costs a few runs of llvm-tblgen, and beyond this many a full parse is about as quick.
MAX_UNITS = 4
# llvm-tblgen numbers these in the order of their names.
_ORDERED = frozenset(("SchedReadWrite", "ProcResourceKind"))
_VALUE = re.compile(r"anonymous_\d+")


def update(key: str, database: Database, indexed: memoryview, sources: Sources, tool: str) -> Patch:
    """The first three are of a full parse: its key, its records and its encoded sources."""
    base = msgspec.msgpack.decode(indexed, type=IndexedSources)
    edited = [
        name
        for name, text in sources.contents.items()
        if name not in base.contents or bytes(base.contents[name]) != text
    ]
    fresh = {name: FileIndex.of(Outline(name, sources.contents[name])) for name in edited}
    old, new = Program(base.contents, base.files), Program(sources.contents, base.files | fresh)
    if old.root != new.root:
        raise NeedsFullParse("the root has another name")
    # A file that comes or goes does so through an edit to one that stays.
    staying = (each for each in edited if each in old.positions and each in new.positions)
    units = {old.unit_of(each) for each in staying}
    units -= {each for unit in units for each in old.files_in(unit)[1:]}
    if len(units) > MAX_UNITS:
        raise NeedsFullParse("many files have changed")
    splice = _Splice(database, old)
    try:
        for unit in sorted(units):
            splice.replace(_Edit(unit, old, new, units, splice, sources, tool))
    except (SchedpredError, OSError, RecursionError) as error:
        raise NeedsFullParse(str(error)) from error
    return splice.patch(key)


class _Edit:
    """The records of one unit, a file with its includes, before and after the edit."""

    def __init__(
        self,
        unit: str,
        old: Program,
        new: Program,
        units: set[str],
        splice: "_Splice",
        sources: Sources,
        tool: str,
    ) -> None:
        self.unit = unit
        self.files = {*old.files_in(unit), *new.files_in(unit)}
        later, later_files = old.after(unit)
        others = (new.mentions(file) for each in units - {unit} for file in new.files_in(each))
        versions = [list(map(each.outline, each.files_in(unit))) for each in (old, new)]
        later = Mentions.union([later, *others])
        shared, self.shifts = shared_declarations(versions[0], versions[1], later)
        later, reached = old.reach(Mentions.union([later, shared]), later_files | self.files)
        declared = [{d.name for each in files for d in each.declarations()} for files in versions]
        for name in declared[1] - declared[0]:
            splice.claim(name, self.files)
        excerpt = Excerpt(old, unit, [*versions[0], *versions[1]], reached, splice.known)
        before, after = (
            structs.replace(sources, contents=excerpt.sources(each)) for each in versions
        )
        dumps = _run(
            tool, [(before, "-print-records"), (after, "-print-records"), (after, "-gen-ctags")]
        )
        self.old, self.new = (_version(each, excerpt, splice.numbers) for each in dumps[:2])
        self.locate = Tags(tag_lines(dumps[2]), after.contents).locate
        check_dependents(self.old, self.new, later, old)
        for name in self.new.records.keys() - self.old.records.keys():
            if not is_anonymous(name):
                splice.claim(name, self.files)


def _run(tool: str, jobs: Iterable[tuple[Sources, str]]) -> list[bytes]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="schedpred-")))
        runs: list[ToolRun] = []
        staged: Sources | None = None
        for sources, action in jobs:
            if any(name.startswith("/") for name in sources.contents):
                raise NeedsFullParse("an include has an absolute path")
            if sources is not staged:
                staged, folder = sources, sources.stage(scratch / str(len(runs)))
            command = [tool, action, f"./{sources.root.name}"]
            runs.append(stack.enter_context(ToolRun(command, folder=folder)))
        outputs = [each.stdout.read() for each in runs]
        for each in runs:
            if each.failed:
                raise each.failure()
        return outputs


def _version(dump: bytes, excerpt: Excerpt, numbers: dict[object, int]) -> Version:
    records = {
        each.name: each
        for each in read_records([dump])
        if each.name not in excerpt.stand_ins and UNSURE not in each.classes
    }
    for classes in {each.classes for each in records.values()}:
        if found := TARGET_CLASSES.intersection(classes):
            raise NeedsFullParse(f"an edited file defines a {min(found)}")
    return Version(records, Contents(records, numbers))


def _values(records: Mapping[str, Record]) -> set[str]:
    """The `Class<...>` values, as against defs: equal ones of all files are one record."""
    held = {
        name
        for record in records.values()
        if b"anonymous_" in record.body
        for name in map(bytes.decode, ANONYMOUS_NAME.findall(record.body))
        if name != record.name
    }
    return set(filter(_VALUE.fullmatch, held)) & records.keys()


class _Splice:
    """Gathers the changes to the base's records."""

    def __init__(self, database: Database, program: Program) -> None:
        self._database = database
        self._program = program
        tags = Tags(database.tag_lines, program.contents)
        self._records = StoredRecords(database.groups, tags.locate)
        self.known = KnownDefs(self._records, database)
        self.numbers: dict[object, int] = {}
        self._contents = Contents(self._records.by_name, self.numbers)
        self._shifts: list[Shift] = []
        self._claimed: set[str] = set()
        self._removed: set[str] = set()
        self._added: dict[str, Record] = {}
        self._places: dict[str, Location] = {}
        # The base's values that the old files used, and whether an earlier file does too.
        self._old_values: dict[str, bool] = {}
        self._reused: set[str] = set()
        self._new_values: set[int] = set()
        self._changed: list[Record] = []

    def claim(self, name: str, own_files: set[str]) -> None:
        """A name that an edit brings in must be free."""
        declared_elsewhere = set(self._program.declaring_files.get(name, ())) - own_files
        if name in self._claimed or declared_elsewhere or self._records.locate(name):
            raise NeedsFullParse(f"{name} may be defined twice")
        self._claimed.add(name)

    def _with_contents(self, records: Iterable[Record]) -> dict[int, list[str]]:
        """The base's records that may equal these, by their content."""
        found: dict[int, list[str]] = {}
        for key in self._records.groups.keys() & map(group_key, records):
            for each in self._records.groups[key].records.values():
                found.setdefault(self._contents.of(each), []).append(each.name)
        return found

    def replace(self, edit: _Edit) -> None:
        old, new = (
            {name: each for name, each in version.records.items() if is_kept(each)}
            for version in (edit.old, edit.new)
        )
        old_values, new_values = _values(edit.old.records), _values(edit.new.records)
        in_base = self._with_contents([*old.values(), *(new[n] for n in new_values & new.keys())])
        counts = Counter(edit.old.contents.of(old[name]) for name in old.keys() - old_values)
        # This also shows that the excerpt gave the old file the meaning that the full parse did.
        if any(len(in_base.get(content, ())) != count for content, count in counts.items()):
            raise NeedsFullParse(f"{edit.unit} alone gives other records than in the whole target")
        own = {name for content in counts for name in in_base[content]}
        self._removed |= own
        self._shifts += edit.shifts
        numbers = [int(n[10:]) for name in own for n in NUMBERED.findall(name.encode())]
        start = min(numbers, default=None)
        candidates = (edit.old.contents.of(old[name]) for name in old_values & old.keys())
        for name in (name for content in candidates for name in in_base.get(content, ())):
            self._old_values[name] = self._is_earlier(name, edit, start)
        values = [new[name] for name in new_values & new.keys()]
        names = self._value_names(edit, values, in_base, start)
        self._add(edit, [each for name, each in new.items() if name not in names], start, names)
        self._note_changes(
            [
                (edit.old.contents.of(r), r)
                for r in in_order(old[n] for n in old.keys() - old_values)
            ],
            [
                (edit.new.contents.of(r), r)
                for r in in_order(new[n] for n in new.keys() - new_values)
            ],
        )

    def _note_changes(self, old: list[tuple[int, Record]], new: list[tuple[int, Record]]) -> None:
        """Each has the defs in llvm-tblgen's order, with the numbers of their contents."""
        counts = Counter(content for content, _ in old)
        counts.subtract(content for content, _ in new)
        self._changed += [record for content, record in (*old, *new) if counts[content]]
        before, after = (
            [(content, record) for content, record in each if not counts[content]]
            for each in (old, new)
        )
        for (content, record), (other, _) in zip(before, after, strict=True):
            if content != other:
                self._changed.append(record)

    def _is_earlier(self, value: str, edit: _Edit, first_number: int | None) -> bool:
        """Whether a file before the unit uses it. Its place may be that of its class."""
        place, start = self._records.locate(value), self._program.positions[edit.unit]
        position = place and self._program.position(place)
        is_numbered_earlier = first_number is None or int(value[10:]) < first_number
        return bool(position and position[: len(start)] < start and is_numbered_earlier)

    def _value_names(
        self,
        edit: _Edit,
        values: list[Record],
        in_base: Mapping[int, list[str]],
        start: int | None,
    ) -> dict[str, str]:
        """The name of each value that the base has too. A value lies where it is first used."""
        names = {}
        for record in values:
            content = edit.new.contents.of(record)
            if content in self._new_values or len(in_base.get(content, ())) > 1:
                raise NeedsFullParse("it is not known which records are the same value")
            for name in in_base.get(content, ()):
                if self._is_earlier(name, edit, start):
                    names[record.name] = name
                elif not _ORDERED.isdisjoint(record.classes):
                    self._old_values[name] = False  # It gets a new number.
                elif (place := edit.locate(record.name)) and name not in self._places:
                    names[record.name], self._places[name] = name, place
                else:
                    raise NeedsFullParse("two edited files share a value")
        self._reused.update(names.values())
        self._new_values |= {edit.new.contents.of(r) for r in values if r.name not in names}
        return names

    def _add(
        self, edit: _Edit, records: list[Record], start: int | None, values: Mapping[str, str]
    ) -> None:
        """Anonymous records sort by their numbers, so the new ones go where the old ones were."""

        def renamed(found: re.Match[bytes]) -> bytes:
            if known := values.get(found[0].decode()):
                return known.encode()
            if start is None:
                raise NeedsFullParse(f"{edit.unit} had no anonymous def before")
            return b"anonymous_%d__%b" % (start, found[0][10:])

        for record in records:
            name = NUMBERED.sub(renamed, record.name.encode()).decode()
            body = NUMBERED.sub(renamed, record.body)
            self._added[name] = Record(name, record.classes, body)
            if place := edit.locate(record.name):
                self._places[name] = place

    def patch(self, base_key: str) -> Patch:
        # Those that the unit used, and no longer names.
        dropped = self._old_values.keys() - self._reused
        groups = self._groups_without(self._removed)
        records = StoredRecords([*self._records.groups.values(), *groups], self._records.locate)
        users = {name: {each.name for each in records.mentioning(name)} for name in dropped}
        while used := {name for name in dropped if users[name] - dropped}:
            if not all(self._old_values[name] for name in used):
                raise NeedsFullParse("a later file shares a value that an edited file has dropped")
            dropped -= used
        if dropped:
            groups = self._groups_without(self._removed | dropped)
            records = StoredRecords([*self._records.groups.values(), *groups], records.locate)
        touched = touched_models(self._changed, records, self._database)
        return Patch(base_key, groups, self._places, self._shifts, touched)

    def _groups_without(self, removed: set[str]) -> list[Group]:
        """Those that lose or gain a record."""
        base = self._records
        members: dict[GroupKey, list[Record]] = {
            key: [each for each in base.groups[key].records.values() if each.name not in removed]
            for key in {base.group_of[name].key for name in removed}
        }
        for record in self._added.values():
            if (key := group_key(record)) not in members:
                members[key] = [*base.groups[key].records.values()] if key in base.groups else []
            members[key].append(record)
        groups = (each for each in base.groups.values() if is_branching(each.classes))
        branching = {name for each in groups for name in each.names} - removed
        branching |= {name for name, each in self._added.items() if is_branching(each.classes)}
        return [make_group(key, records, branching) for key, records in members.items()]
