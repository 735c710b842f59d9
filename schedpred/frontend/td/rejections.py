"""What -gen-subtarget rejects in records that belong to no one model. `check` reports it."""

from collections.abc import Collection, Iterator

from schedpred import ast
from schedpred.frontend.td.database import Database, StoredRecords, is_branching, named_in_groups
from schedpred.frontend.td.records import Record, Records, is_anonymous
from schedpred.language.node import Node
from schedpred.support.errors import Location
from schedpred.support.grouping import group_by

_NEED_A_MODEL = (
    *("WriteRes", "SchedWriteRes", "ReadAdvance", "InstRW", "ItinRW"),
    *("RegisterFile", "RetireControlUnit", "MemoryQueue"),
)
_MAY_HAVE_A_MODEL = ("ProcResourceUnits", "ProcResGroup", "SchedReadAdvance", "STIPredicate")
# A message, and the records that it is about.
_Rejection = tuple[str, list[Record]]


def rejections(
    records: StoredRecords, database: Database, models: Collection[str]
) -> Iterator[Node]:
    """`models` are those that a processor uses."""
    found = [
        *_processors(records),
        *_without_a_model(records, models),
        *_aliases(records),
        *_valid_writes(records, database),
    ]
    # Groups, and the records in them, are in another order after an edit that was parsed alone.
    found.sort(key=lambda each: (_place(records, each[1][0]), each[0]))
    for message, (first, *others) in found:
        notes = [ast.Rejection("the other one").mark("", records.locate(r.name)) for r in others]
        yield ast.Rejection(message, notes).mark("", records.locate(first.name))
    if database.unset_sched_rw:
        yield ast.UnsetSchedRW(database.unset_sched_rw).mark("", None)


def _place(records: Records, record: Record) -> Location:
    return records.locate(record.name) or Location("")


def _called(record: Record) -> str:
    return f"this {record.classes[-1]}" if is_anonymous(record.name) else record.name


def _mentioned(record: Record) -> str:
    """With its number in a message, an old fault would be new after any edit before it."""
    return f"an anonymous {record.classes[-1]}" if is_anonymous(record.name) else record.name


def _processors(records: Records) -> Iterator[_Rejection]:
    for name, same in group_by((r.text("Name"), r) for r in records.of("Processor")).items():
        if same[1:]:
            yield f"{len(same)} processors are named {name}", same[::-1]


def _without_a_model(records: StoredRecords, models: Collection[str]) -> Iterator[_Rejection]:
    orphans: dict[str, list[Record]] = {}
    for base in (*_NEED_A_MODEL, *_MAY_HAVE_A_MODEL):
        for group in records.groups_of(base):
            if group.model and group.model not in models and group.names:
                orphans.setdefault(group.model, []).extend(group.records.values())
            elif not group.model and base in _NEED_A_MODEL:
                yield from (
                    (f"{_called(r)} has no SchedModel", [r]) for r in group.records.values()
                )
    for model, own in orphans.items():
        home = _place(records, records[model]).file
        at_home = [each for each in own if _place(records, each).file == home]
        record = min(at_home or own, key=lambda each: (_place(records, each), _called(each)))
        owner = _mentioned(records[model])
        yield f"{_called(record)} belongs to {owner}, which no processor uses", [record]


def _aliases(records: Records) -> Iterator[_Rejection]:
    targets: dict[str, Record] = {}
    for alias in records.of("SchedAlias"):
        match, target = records[alias.text("MatchRW")], records[alias.text("AliasRW")]
        targets.setdefault(target.name, alias)
        if ("SchedWrite" in match.classes) != ("SchedWrite" in target.classes):
            yield f"of {_called(match)} and its alias, one is a read and one a write", [alias]
        elif match.name in targets:
            message = f"{_called(match)} is an alias itself, and cannot have one"
            yield message, list(dict.fromkeys([alias, targets[match.name]]))


def _valid_writes(records: StoredRecords, database: Database) -> Iterator[_Rejection]:
    groups = [each for each in records.groups_of("ProcReadAdvance") if each.model]
    if unused := named_in_groups(groups, "ValidWrites"):
        unused -= _in_use(records, database)
    for advance in (r for each in groups for r in each.records.values()) if unused else ():
        for write in sorted(unused.intersection(advance.names("ValidWrites"))):
            named = _mentioned(records[write])
            yield (
                f"{_called(advance)} has {named} in its ValidWrites, and nothing uses it",
                [advance],
            )


def _in_use(records: StoredRecords, database: Database) -> set[str]:
    """The writes and reads that an instruction, a rule or an alias of any model leads to."""
    used = set(database.default_read_writes)
    used |= named_in_groups(
        [*records.groups_of("InstRW"), *records.groups_of("ItinRW")], "OperandReadWrites"
    )
    used |= named_in_groups(records.groups_of("SchedAlias"), "AliasRW")
    pending = list(used)
    while pending:
        if is_branching(records.group_of[name := pending.pop()].classes):
            arms = (records[each] for each in records[name].names("Variants"))
            inner = {
                *records[name].names("Writes"),
                *(n for a in arms for n in a.names("Selected")),
            }
            pending += inner - used
            used |= inner
    return used
