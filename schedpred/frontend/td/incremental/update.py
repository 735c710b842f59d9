"""Parses the edited files alone."""

import functools
import hashlib
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain, filterfalse, product
from pathlib import Path

import msgspec
from msgspec import structs

from schedpred.frontend.td import cache
from schedpred.frontend.td.database import Database, Patch, StoredRecords
from schedpred.frontend.td.incremental import NeedsFullParse
from schedpred.frontend.td.incremental.changes import Version
from schedpred.frontend.td.incremental.contents import Contents, number_of
from schedpred.frontend.td.incremental.dependents import check_dependents, shared_declarations
from schedpred.frontend.td.incremental.excerpt import TARGET_CLASSES, UNSURE, Excerpt, KnownDefs
from schedpred.frontend.td.incremental.index import FileIndex, IndexedSources, Program
from schedpred.frontend.td.incremental.outline import Mentions, Outline
from schedpred.frontend.td.incremental.splice import Edit, OrphanedValue, Splice
from schedpred.frontend.td.records import Record, is_anonymous, read_records
from schedpred.frontend.td.runner import output_of, start_tblgen
from schedpred.frontend.td.sources import Sources
from schedpred.frontend.td.tags import TagIndex, Tags
from schedpred.support.errors import SchedpredError
from schedpred.support.llvm_tools import ToolRun

# Each costs a few runs of llvm-tblgen, and beyond this many a full parse is about as quick.
MAX_UNITS = 4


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
    within = {file for each in (old, new) for unit in units for file in each.files_in(unit)}
    if (old.positions.keys() ^ new.positions.keys()) - within:
        raise NeedsFullParse("a file has come or gone by itself")
    records = StoredRecords(database.groups, Tags(database.tag_index, old.contents).locate)
    parser = _Parser(key, old, new, KnownDefs(records, database), sources, tool)
    contents = Contents(records.by_name, parser.numbers)
    parse = functools.cache(lambda unit: parser.parse(unit, units - {unit}))
    heirs: set[str] = set()
    while len(units | heirs) <= MAX_UNITS:
        splice = Splice(database, records, contents, old)
        try:
            for unit in sorted(units | heirs, key=old.positions.__getitem__):
                splice.replace(parse(unit), unit in heirs)
            return splice.patch(key)
        except OrphanedValue as orphan:
            # Only a parse of that file tells where the value now lies.
            others = (units | heirs) - {orphan.heir}
            pairs = [*product([orphan.heir], others), *product(others, [orphan.heir])]
            if orphan.heir in heirs or any(inner in old.files_in(outer) for inner, outer in pairs):
                raise
            heirs.add(orphan.heir)
        except (SchedpredError, OSError, RecursionError) as error:
            raise NeedsFullParse(str(error)) from error
    raise NeedsFullParse("many files have changed")


class _Printed(msgspec.Struct):
    """The records of an excerpt, without its stand-ins."""

    # The name of each, the index of its classes, and its body.
    records: list[tuple[str, int, bytes]] = []
    classes: list[tuple[str, ...]] = []
    first_number: int = 0

    def version(self, numbers: dict[object, int]) -> Version:
        records = {name: Record(name, self.classes[at], body) for name, at, body in self.records}
        return Version(records, Contents(records, numbers), self.first_number)


class _Parser(msgspec.Struct):
    base_key: str
    old: Program
    new: Program
    known: KnownDefs
    sources: Sources
    tool: str
    # Of the records' contents, shared by all runs.
    numbers: dict[object, int] = {}

    def parse(self, unit: str, other_units: Iterable[str]) -> Edit:
        old, new = self.old, self.new
        versions = [list(map(each.outline, each.files_in(unit))) for each in (old, new)]
        files = {file.name for each in versions for file in each}
        later, later_files = old.after(unit)
        others = (new.mentions(file) for each in other_units for file in new.files_in(each))
        later = Mentions.union([later, *others])
        shared, shifts = shared_declarations(versions[0], versions[1], later)
        later, reached = old.reach(Mentions.union([later, shared]), later_files | files)
        declared = [
            {name for f in p.files_in(unit) for name in p.files[f].declared} for p in (old, new)
        ]
        mentions = Mentions.union(p.mentions(file) for p in (old, new) for file in p.files_in(unit))
        excerpt = Excerpt(old, unit, [*versions[0], *versions[1]], mentions, reached, self.known)
        with ExitStack() as stack:
            before, after = map(excerpt.sources, versions)
            printed, tags = self._start(stack, after, "-print-records", "-gen-ctags")
            old_version = self._old_records(stack, before, excerpt).version(self.numbers)
            new_version = self._read(printed, excerpt).version(self.numbers)
            locate = Tags(TagIndex(self._output(tags)), after).locate
        check_dependents(old_version, new_version, later, old)
        defined = new_version.records.keys() - old_version.records.keys()
        new_names = [*(declared[1] - declared[0]), *filterfalse(is_anonymous, defined)]
        return Edit(unit, old_version, new_version, locate, shifts, new_names, files)

    def _start(self, stack: ExitStack, contents: dict[str, bytes], *actions: str) -> list[ToolRun]:
        if any(Path(name).is_absolute() for name in contents):
            raise NeedsFullParse("an include has an absolute path")
        excerpt = structs.replace(self.sources, contents=contents)
        return start_tblgen(stack, self.tool, excerpt, *actions)

    def _output(self, run: ToolRun) -> bytes:
        return output_of(run, self.tool, self.sources)

    def _old_records(
        self, stack: ExitStack, contents: dict[str, bytes], excerpt: Excerpt
    ) -> _Printed:
        """They are the same for one edit after another."""
        key = hashlib.sha256(
            msgspec.msgpack.encode([self.base_key, *contents.values()])
        ).hexdigest()
        if stored := cache.load("excerpts", key):
            return msgspec.msgpack.decode(stored, type=_Printed)
        (run,) = self._start(stack, contents, "-print-records")
        printed = self._read(run, excerpt)
        cache.store("excerpts", key, msgspec.msgpack.encode(printed))
        return printed

    def _read(self, run: ToolRun, excerpt: Excerpt) -> _Printed:
        printed, numbers = _Printed(), dict[tuple[str, ...], int]()
        for each in read_records([self._output(run)]):
            if UNSURE not in each.classes and each.name not in excerpt.stand_ins:
                printed.records.append(
                    (each.name, numbers.setdefault(each.classes, len(numbers)), each.body)
                )
            elif each.name.startswith("anonymous_"):
                printed.first_number = number_of(each.name) or 0
        printed.classes += numbers
        if found := TARGET_CLASSES.intersection(chain(*numbers)):
            raise NeedsFullParse(f"an edited file defines a {min(found)}")
        return printed
