"""Parses the edited files alone."""

import hashlib
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import msgspec
from msgspec import structs

from schedpred.frontend.td import cache
from schedpred.frontend.td.database import Database, Patch, Tags, tag_lines
from schedpred.frontend.td.incremental import NeedsFullParse
from schedpred.frontend.td.incremental.contents import Contents, number_of
from schedpred.frontend.td.incremental.dependents import (
    Version,
    check_dependents,
    shared_declarations,
)
from schedpred.frontend.td.incremental.excerpt import TARGET_CLASSES, UNSURE, Excerpt, KnownDefs
from schedpred.frontend.td.incremental.index import FileIndex, IndexedSources, Program
from schedpred.frontend.td.incremental.outline import Mentions, Outline
from schedpred.frontend.td.incremental.splice import Edit, Splice
from schedpred.frontend.td.records import is_anonymous, read_records
from schedpred.frontend.td.runner import output_of, start_tblgen
from schedpred.frontend.td.sources import Sources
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
    if len(units) > MAX_UNITS:
        raise NeedsFullParse("many files have changed")
    splice = Splice(database, old)
    parser = _Parser(key, old, new, splice, KnownDefs(splice.base, database), sources, tool)
    try:
        for unit in sorted(units, key=old.positions.__getitem__):
            splice.replace(parser.parse(unit, units - {unit}))
        return splice.patch(key)
    except (SchedpredError, OSError, RecursionError) as error:
        raise NeedsFullParse(str(error)) from error


class _Parser(msgspec.Struct):
    base_key: str
    old: Program
    new: Program
    splice: Splice
    known: KnownDefs
    sources: Sources
    tool: str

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
        for name in declared[1] - declared[0]:
            self.splice.claim(name, files)

        mentions = Mentions.union(p.mentions(file) for p in (old, new) for file in p.files_in(unit))
        excerpt = Excerpt(old, unit, [*versions[0], *versions[1]], mentions, reached, self.known)
        with ExitStack() as stack:
            before, after = map(excerpt.sources, versions)
            printed, tags = self._start(stack, after, "-print-records", "-gen-ctags")
            old_version = self._version(self._print_once(stack, before), excerpt)
            new_version = self._version(self._output(printed), excerpt)
            locate = Tags(tag_lines(self._output(tags)), after).locate
        check_dependents(old_version, new_version, later, old)
        for name in new_version.records.keys() - old_version.records.keys():
            if not is_anonymous(name):
                self.splice.claim(name, files)
        return Edit(unit, old_version, new_version, locate, shifts)

    def _start(self, stack: ExitStack, contents: dict[str, bytes], *actions: str) -> list[ToolRun]:
        if any(Path(name).is_absolute() for name in contents):
            raise NeedsFullParse("an include has an absolute path")
        excerpt = structs.replace(self.sources, contents=contents)
        return start_tblgen(stack, self.tool, excerpt, *actions)

    def _output(self, run: ToolRun) -> bytes:
        return output_of(run, self.tool, self.sources)

    def _print_once(self, stack: ExitStack, contents: dict[str, bytes]) -> bytes:
        """The old file's records are the same for one edit after another."""
        key = hashlib.sha256(
            msgspec.msgpack.encode([self.base_key, *contents.values()])
        ).hexdigest()
        if stored := cache.load("excerpts", key):
            return bytes(stored)
        printed = self._output(*self._start(stack, contents, "-print-records"))
        cache.store("excerpts", key, printed)
        return printed

    def _version(self, printed: bytes, excerpt: Excerpt) -> Version:
        records, first_number = {}, 0
        for each in read_records([printed]):
            if UNSURE not in each.classes and each.name not in excerpt.stand_ins:
                records[each.name] = each
            elif each.name.startswith("anonymous_"):
                first_number = number_of(each.name) or 0
        for classes in {each.classes for each in records.values()}:
            if found := TARGET_CLASSES.intersection(classes):
                raise NeedsFullParse(f"an edited file defines a {min(found)}")
        return Version(records, Contents(records, self.splice.numbers), first_number)
