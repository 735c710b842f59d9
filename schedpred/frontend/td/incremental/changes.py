"""Which defs differ between two versions of some records."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from schedpred.frontend.td.database import UNORDERED, model_of
from schedpred.frontend.td.incremental.contents import ANONYMOUS_NAME, Contents, is_numbered
from schedpred.frontend.td.modelling import is_kept
from schedpred.frontend.td.records import Record, in_order

# Each record with the number of its content.
Numbered = list[tuple[int, Record]]


class Version(Struct):
    """The records that one version of an edited file defines."""

    records: Mapping[str, Record]
    contents: Contents
    # A lower number is that of a def in an earlier multiclass, which its first instance takes.
    first_number: int = 0

    def field(self, name: str, field: str) -> bytes | None:
        spelling = self.records[name].fields.get(field)
        return None if spelling is None else self.contents.spelling(spelling.encode())

    def defs_and_values(self) -> tuple[Numbered, Numbered]:
        """Those that a database keeps, in llvm-tblgen's order where that means anything."""
        held = {name for each in self.records.values() for name in held_by(each)}
        kept = list(filter(is_kept, self.records.values()))
        ordered = in_order(filter(is_ordered, kept))
        defs: Numbered = []
        values: Numbered = []
        for each in (*ordered, *(each for each in kept if not is_ordered(each))):
            is_value = each.name in held and is_numbered(each.name)
            (values if is_value else defs).append((self.contents.of(each), each))
        return defs, values


def is_ordered(record: Record) -> bool:
    return UNORDERED.keys().isdisjoint(record.classes)


def held_by(record: Record) -> Iterable[str]:
    """The anonymous records in its fields."""
    if b"anonymous_" not in record.body:
        return ()
    return set(map(bytes.decode, ANONYMOUS_NAME.findall(record.body))) - {record.name}


def owners_of_changed(old: Numbered, new: Numbered) -> set[str]:
    """A value belongs to the SchedModel that its class sets, in whichever file it is written."""
    changed = {content for content, _ in old} ^ {content for content, _ in new}
    return {model_of(record) for content, record in (*old, *new) if content in changed}


def changed_defs(old: Numbered, new: Numbered) -> list[Record]:
    """Those that are on one side only, or at another place in the order."""
    counts = Counter(content for content, _ in old)
    counts.subtract(Counter(content for content, _ in new))
    before, after = ([(c, r) for c, r in s if not counts[c] and is_ordered(r)] for s in (old, new))
    moved = (a[1] for a, b in zip(before, after, strict=True) if a[0] != b[0])
    return [*(record for content, record in (*old, *new) if counts[content]), *moved]
