"""Which scheduling models are the same in two full parses, so that `diff` can pass over them."""

import msgspec

from schedpred.frontend.td.database import (
    ANY_MODEL,
    UNORDERED,
    Database,
    RecordGroup,
    StoredRecords,
)
from schedpred.frontend.td.incremental import NeedsFullParse
from schedpred.frontend.td.incremental.changes import Version, changed_defs, owners_of_changed
from schedpred.frontend.td.incremental.contents import NUMBERED, Contents
from schedpred.frontend.td.incremental.touched import touched_models
from schedpred.frontend.td.modelling import cpus_by_model
from schedpred.frontend.td.records import is_anonymous
from schedpred.support.errors import SchedpredError


def inherited_versions(new: Database, old: Database, old_key: str) -> dict[str, str]:
    """`Database.versions` for the new one."""
    if _instructions(old) != _instructions(new):
        return {}
    before, after = (StoredRecords(each.groups, lambda _: None) for each in (old, new))
    same = {key for key, each in after.groups.items() if _are_alike(before.groups.get(key), each)}
    numbers: dict[object, int] = {}

    def version(side: StoredRecords) -> Version:
        groups = (each for key, each in side.groups.items() if key not in same)
        records = {name: record for each in groups for name, record in each.records.items()}
        return Version(records, Contents(records, numbers))

    def values_of_instructions(side: StoredRecords) -> list[int]:
        """The same number may now stand for another value."""
        contents = Contents(side.by_name, numbers)
        names = sorted(filter(is_anonymous, new.default_read_writes))
        return [contents.of(side[name]) for name in names]

    try:
        if values_of_instructions(before) != values_of_instructions(after):
            return {}
        defs, values = zip(*(version(s).defs_and_values() for s in (before, after)), strict=True)
        touched = touched_models(
            changed_defs(*defs), owners_of_changed(*values), before, after, new
        )
    except (NeedsFullParse, SchedpredError, RecursionError):
        return {}
    if touched is None:
        return {}
    models = {ANY_MODEL, *cpus_by_model(after)}.difference(touched)
    return {model: old.versions.get(model, old_key) for model in models}


def _instructions(database: Database) -> bytes:
    parts = database.target, database.defaults, database.unset_sched_rw
    return msgspec.msgpack.encode(parts, order="deterministic")


def _are_alike(old: RecordGroup | None, new: RecordGroup) -> bool:
    """Tells it of most records without reading them."""
    if old is None or new.holds_values or bytes(old.bodies) != bytes(new.bodies):
        return False
    if UNORDERED.keys().isdisjoint(new.classes):
        return old.listing == new.listing and "anonymous_" not in new.listing
    return NUMBERED.sub(b"", old.listing.encode()) == NUMBERED.sub(b"", new.listing.encode())
