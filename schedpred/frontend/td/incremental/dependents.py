"""Proves that the statements after an edited file give the same records as before the edit."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from schedpred.frontend.td.database import UNORDERED, Shift
from schedpred.frontend.td.incremental import NeedsFullParse
from schedpred.frontend.td.incremental.changes import Version
from schedpred.frontend.td.incremental.index import Program
from schedpred.frontend.td.incremental.outline import Mentions, Outline
from schedpred.frontend.td.records import Record, is_anonymous
from schedpred.support.grouping import group_by

_ANONYMOUS_DEF = re.compile(r"\bdef\s*:\s*(\w+)")


def shared_declarations(
    old: Sequence[Outline], new: Sequence[Outline], later: Mentions
) -> tuple[Mentions, list[Shift]]:
    """What the edited files declare for later ones must be as it was.

    Returns what those declarations mention, and how their lines have moved.
    """
    before, after = (
        group_by((each.name, (file, each)) for file in files for each in file.declarations())
        for files in (old, new)
    )
    parts, shifts, seen = [later], [], set[str]()
    for part in parts:
        for name in sorted((before.keys() | after.keys()) & part.words - seen):
            seen.add(name)
            pairs = list(zip_longest(before.get(name, ()), after.get(name, ())))
            if not all(a and b and a[0].statement(a[1]) == b[0].statement(b[1]) for a, b in pairs):
                raise NeedsFullParse(f"a later file uses {name}, which has changed")
            for (file, declaration), (new_file, moved) in pairs:
                parts.append(Mentions.of(file.statement(declaration).code))
                anonymous = set(_ANONYMOUS_DEF.findall(file.statement(declaration).code))
                if anonymous - UNORDERED.keys():
                    raise NeedsFullParse(f"the first use of {name} sorts before all others")
                if declaration.kind == "defvar" and parts[-1].operators:
                    raise NeedsFullParse(f"a later file uses {name}, which looks defs up")
                if not file.name == new_file.name == old[0].name:
                    raise NeedsFullParse(f"a later file uses {name}, which an include declares")
                lines = file.lines(declaration)
                by = new_file.line(moved.start) - lines.start
                shifts += [Shift(file.name, lines.start, lines.stop, by)] if by else []
    return Mentions.union(parts[1:]), shifts


def check_dependents(old: Version, new: Version, later: Mentions, program: Program) -> None:
    """A statement gets at a def by its name, by a `!cast` or the like, or through a field."""
    tested = later.types_of("exists", "instances")
    looked_up = {type for _, type in later.operators}
    for name, record in _not_in(old, new):
        if name in later.words or not looked_up.isdisjoint(record.classes):
            raise NeedsFullParse(f"a later file may use {name}, which is gone")
    for name, record in _not_in(new, old):
        if name in later.words or not tested.isdisjoint(record.classes):
            raise NeedsFullParse(f"a later file may notice {name}, which is new")
    if later.prints_records:
        raise NeedsFullParse("a later file may read any field")
    for name, field in _fields_read(old, later, looked_up, program):
        if name not in new.records or old.field(name, field) != new.field(name, field):
            raise NeedsFullParse(f"a later file may read {name}.{field}, which has changed")
    listed = later.types_of("instances")
    for record in (*old.records.values(), *new.records.values()) if listed else ():
        if not listed.isdisjoint(record.classes):
            raise NeedsFullParse("a later file lists these records with !instances")


def _not_in(one: Version, other: Version) -> Iterator[tuple[str, Record]]:
    for name, record in one.records.items():
        twin = other.records.get(name)
        if (twin is None or twin.classes != record.classes) and not is_anonymous(name):
            yield name, record


def _fields_read(
    version: Version, later: Mentions, looked_up: set[str], program: Program
) -> Iterator[tuple[str, str]]:
    """Each named def and field that a later `value.Field` may stand for."""
    records = version.records
    pending = [(name, later.fields) for name in records.keys() & later.words]
    for type in looked_up & program.declaring_files.keys():
        if members := [name for name, each in records.items() if type in each.classes]:
            # After a cast, only the fields of that class can be read.
            declared = program.reach(Mentions(instantiated=frozenset([type])), set())[0].words
            if visible := later.fields & declared:
                pending += ((name, visible) for name in members)
    seen = set(pending)
    while pending:
        name, visible = pending.pop()
        for field in visible & records[name].fields.keys():
            # An anonymous record is compared as a part of the field that holds it.
            if not is_anonymous(name):
                yield name, field
            held = records.keys() & re.findall(r"\w+", records[name].fields[field])
            pending += (fresh := {(each, later.fields) for each in held} - seen)
            seen |= fresh
