"""Puts the new records of edited files in place of their old ones.

An anonymous record is a def, such as an InstRW, or a value, such as `CheckZeroOperand<1>` within a
def. Equal values of all files are one record, which is numbered and placed where it is first used.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import count

from msgspec import Struct

from schedpred.frontend.td.database import (
    Database,
    GroupKey,
    Patch,
    RecordGroup,
    Shift,
    StoredRecords,
    group_key,
    is_branching,
    make_group,
    named_in_groups,
)
from schedpred.frontend.td.declarations import CONDITION_CLASSES
from schedpred.frontend.td.incremental import NeedsFullParse
from schedpred.frontend.td.incremental.changes import (
    Numbered,
    Version,
    changed_defs,
    held_by,
    is_ordered,
    owners_of_changed,
)
from schedpred.frontend.td.incremental.contents import ANONYMOUS_NAME, NUMBERED, Contents, number_of
from schedpred.frontend.td.incremental.index import Program
from schedpred.frontend.td.incremental.touched import touched_models
from schedpred.frontend.td.records import Record, is_anonymous
from schedpred.support.errors import Location

# Their numbers order nothing.
_PARTS = frozenset((*CONDITION_CLASSES, "MCOpcodeSwitchCase", "InstrItinData", "InstrStage"))
_PREFIX = len("anonymous_")


class Edit(Struct):
    """The records of one unit, a file with its includes, before and after an edit."""

    unit: str
    old: Version
    new: Version
    # Of the new records.
    locate: Callable[[str], Location | None]
    shifts: list[Shift]
    # Those of defs and declarations that it brings in, and the files of both versions.
    new_names: list[str]
    files: set[str]


class OrphanedValue(NeedsFullParse):
    """An edited file has dropped a value that it was the first to use, and `heir` uses it next."""

    def __init__(self, heir: str) -> None:
        super().__init__(f"{heir} shares a value that an edited file has dropped")
        self.heir = heir


def _is_in_sequence(record: Record, version: Version) -> bool:
    """Whether it is numbered by its place in the unit, as it then is in the whole target too."""
    return is_anonymous(record.name) and (number_of(record.name) or 0) > version.first_number


class Splice:
    """Gathers the changes to a full parse's records. Give it the edits in the order of parsing."""

    def __init__(
        self, database: Database, base: StoredRecords, contents: Contents, program: Program
    ) -> None:
        """All four are of the full parse."""
        self._database = database
        self._base = base
        self._contents = contents
        self._program = program
        self._spare_numbers = count(1 << 40)
        self._claimed: set[str] = set()
        self._removed: set[str] = set()
        self._added: list[Record] = []
        self._changed: list[Record] = []
        self._owners: set[str] = set()
        self._places: dict[str, Location] = {}
        self._shifts: list[Shift] = []
        # The classes and the like of the old files.
        self._declared: set[str] = set()
        # The name of each value that an edited file is the first to use, by its content.
        self._new_values: dict[int, str] = {}
        # Of the base's values: those that have a new name, those that an old file used, and those
        # that it was the first to use.
        self._renamed: dict[str, str] = {}
        self._old_values: set[str] = set()
        self._own_values: set[str] = set()

    def _claim(self, name: str, own_files: set[str]) -> None:
        """A name that an edit brings in must be free."""
        declared_elsewhere = set(self._program.declaring_files.get(name, ())) - own_files
        if name in self._claimed or declared_elsewhere or self._base.locate(name):
            raise NeedsFullParse(f"{name} may be defined twice")
        self._claimed.add(name)

    def replace(self, edit: Edit, is_heir: bool) -> None:
        """An heir is known to be the next user of the values that earlier files have dropped."""
        for name in edit.new_names:
            self._claim(name, edit.files)
        inherited = self._own_values.copy() if is_heir else set()
        old_defs, old_values = edit.old.defs_and_values()
        new_defs, new_values = edit.new.defs_and_values()
        in_base = self._by_content(each for _, each in (*old_defs, *old_values, *new_values))
        counts = Counter(content for content, _ in old_defs)
        # This also shows that the excerpt gave the old file the meaning that the full parse did.
        if any(len(in_base.get(content, ())) != n for content, n in counts.items()):
            raise NeedsFullParse(f"{edit.unit} alone gives other records than in the whole target")
        own = {name for content in counts for name in in_base[content]}
        for version, defs in ((edit.old, old_defs), (edit.new, new_defs)):
            for _, record in defs:
                if (
                    is_ordered(record)
                    and is_anonymous(record.name)
                    and not _is_in_sequence(record, version)
                ):
                    raise NeedsFullParse(
                        "a multiclass of another file makes defs whose order counts"
                    )
        start = min(
            (
                max(number_of(name) or 0 for name in in_base[content])
                for content, record in old_defs
                if _is_in_sequence(record, edit.old)
            ),
            default=None,
        )
        for name in (name for content, _ in old_values for name in in_base.get(content, ())):
            self._old_values.add(name)
            if not self._is_earlier(name, edit.unit, start):
                self._own_values.add(name)
        self._removed |= own
        self._shifts += edit.shifts
        old_files = edit.files & self._program.positions.keys()
        self._declared.update(*(self._program.files[each].declared for each in old_files))
        self._add(edit, new_defs, new_values, in_base, start, inherited)
        self._changed += changed_defs(old_defs, new_defs)
        self._owners |= owners_of_changed(old_values, new_values)

    def _by_content(self, like: Iterable[Record]) -> dict[int, list[str]]:
        """The names of the base's records that may equal these."""
        found: dict[int, list[str]] = {}
        for key in self._base.groups.keys() & map(group_key, like):
            for each in self._base.groups[key].records.values():
                found.setdefault(self._contents.of(each), []).append(each.name)
        return found

    def _is_earlier(self, value: str, unit: str, start: int | None) -> bool:
        """Whether a file before the unit uses it. Its place may be that of its class."""
        place, unit_position = self._base.locate(value), self._program.positions[unit]
        position = place and self._program.position(place)
        is_placed_earlier = bool(position and position[: len(unit_position)] < unit_position)
        return is_placed_earlier and (start is None or int(value[_PREFIX:]) < start)

    def _add(
        self,
        edit: Edit,
        defs: Numbered,
        values: Numbered,
        in_base: Mapping[int, list[str]],
        start: int | None,
        inherited: set[str],
    ) -> None:
        """Anonymous records sort by their numbers, so the new ones go where the old ones were."""
        earlier: dict[bytes, bytes] = {}
        if start is None and any(
            is_anonymous(record.name) and not _PARTS.intersection(record.classes)
            for _, record in (*defs, *values)
        ):
            raise NeedsFullParse(f"{edit.unit} had no anonymous def that new ones could follow")
        number = next(self._spare_numbers) if start is None else start

        def renumbered(found: re.Match[bytes]) -> bytes:
            if found[0] in earlier:
                return earlier[found[0]]
            return b"anonymous_%d__%b" % (number, found[0][_PREFIX:])

        fresh = [record for _, record in defs]
        for content, record in values:
            twins = in_base.get(content, [])
            if twins[1:] or sum(content == other for other, _ in values) > 1:
                raise NeedsFullParse("it is not known which records are the same value")
            if content in self._new_values:
                earlier[record.name.encode()] = self._new_values[content].encode()
            elif (
                twins and twins[0] not in inherited and self._is_earlier(twins[0], edit.unit, start)
            ):
                earlier[record.name.encode()] = twins[0].encode()
            else:
                name = NUMBERED.sub(renumbered, record.name.encode()).decode()
                self._new_values[content] = name
                self._renamed |= dict.fromkeys(twins, name)
                fresh.append(record)
        for record in fresh:
            name = NUMBERED.sub(renumbered, record.name.encode()).decode()
            self._added.append(Record(name, record.classes, NUMBERED.sub(renumbered, record.body)))
            if place := edit.locate(record.name):
                self._places[name] = place

    def patch(self, base_key: str) -> Patch:
        removed = self._removed | self._renamed.keys()
        dropped = self._old_values - removed
        users = self._users(dropped | self._renamed.keys(), removed)
        held = [(each.name, found) for each in (*users, *self._added) if (found := held_by(each))]
        while used := dropped & {v for name, values in held if name not in dropped for v in values}:
            if used & self._own_values:
                orphans = dropped & self._own_values
                heirs = (
                    n for n, values in held if n not in orphans and orphans.intersection(values)
                )
                raise OrphanedValue(self._first_unit(heirs))
            dropped -= used

        def renamed(found: re.Match[bytes]) -> bytes:
            return self._renamed.get(found[0].decode(), found[0].decode()).encode()

        rewritten = [
            Record(each.name, each.classes, ANONYMOUS_NAME.sub(renamed, each.body))
            for each in users
            if each.name not in dropped and not self._renamed.keys().isdisjoint(held_by(each))
        ]
        removed |= dropped | {each.name for each in rewritten}
        if any(map(is_anonymous, removed & self._database.default_read_writes)):
            raise NeedsFullParse("an instruction shares a value with an edited file")
        groups = self._groups(removed, [*self._added, *rewritten])
        records = StoredRecords([*self._base.groups.values(), *groups], self._base.locate)
        aliases = records.groups_of("SchedAlias")
        if named_in_groups(aliases, "MatchRW") & named_in_groups(aliases, "AliasRW"):
            raise NeedsFullParse("an alias has an alias, which their order allows or forbids")
        touched = touched_models(self._changed, self._owners, self._base, records, self._database)
        patch = Patch(base_key, groups, self._places, self._shifts, touched)
        # Only the old text tells the tag of a def from that of a class with the same name.
        for name in sorted(self._declared - self._places.keys()):
            is_def = name in records.by_name or name in self._database.target.opcodes
            if is_def and (place := patch.moved(self._base.locate(name))):
                patch.places[name] = place
        return patch

    def _first_unit(self, records: Iterable[str]) -> str:
        """A record may be placed at its class, which is before its use and never after."""
        found = []
        for name in records:
            place = self._places.get(name) or self._base.locate(name)
            if place is None or (position := self._program.position(place)) is None:
                raise NeedsFullParse(f"it is not known where {name} is defined")
            found.append((position, place.file))
        return self._program.unit_of(min(found)[1])

    def _users(self, values: set[str], but: set[str]) -> list[Record]:
        """The base's records that hold one of these values."""
        names = {each.encode() for each in values}
        groups = (
            group
            for group in (self._base.groups.values() if names else ())
            if group.holds_values and not names.isdisjoint(ANONYMOUS_NAME.findall(group.bodies))
        )
        records = (each for group in groups for each in group.records.values())
        return [
            each for each in records if each.name not in but and values.intersection(held_by(each))
        ]

    def _groups(self, removed: set[str], added: list[Record]) -> list[RecordGroup]:
        """Those that lose or gain a record."""
        base = self._base
        members: dict[GroupKey, list[Record]] = {}
        for record in added:
            members.setdefault(group_key(record), []).append(record)
        for key in {*members, *(base.group_of[name].key for name in removed)} & base.groups.keys():
            staying = (r for r in base.groups[key].records.values() if r.name not in removed)
            members.setdefault(key, []).extend(staying)
        groups = (each for each in base.groups.values() if is_branching(each.classes))
        branching = {name for each in groups for name in each.names} - removed
        branching |= {each.name for each in added if is_branching(each.classes)}
        return [make_group(key, records, branching) for key, records in members.items()]
