"""Which scheduling models an edit may bear on."""

from collections.abc import Iterable

from schedpred.frontend.td.database import ANY_MODEL, RULES, Database, StoredRecords, model_of
from schedpred.frontend.td.filing import joining_sequences
from schedpred.frontend.td.incremental import NeedsFullParse
from schedpred.frontend.td.records import Record, is_anonymous, without_number

# Each takes a search of all records.
MAX_FOLLOWED = 100
# These count on every model, whichever refers to them.
_GLOBAL = frozenset(
    ("TIIPredicate", "STIPredicateDecl", "WriteSequence", "PredicateProlog", "ComboFuncData")
)
_GLOBAL_WITHOUT_MODEL = frozenset(("SchedAlias", "SchedVariant"))


def touched_models(
    changed: Iterable[Record],
    owners: set[str],
    before: StoredRecords,
    after: StoredRecords,
    database: Database,
) -> list[str] | None:
    """Those whose records lead to a changed one, and the `owners` of values that come or go.

    None stands for all of them.
    """
    pending = list(changed)
    itineraries = [each for each in pending if "ProcessorItineraries" in each.classes]
    if len({(each.name, bool(each.value("IID"))) for each in itineraries}) > len(
        {each.name for each in itineraries}
    ):
        raise NeedsFullParse("itineraries that come or go renumber the processors")
    if _joined(before) != _joined(after) or any(map(is_anonymous, owners)):
        return None
    touched, followed = set(owners), set[str]()
    if any("InstRW" in each.classes for each in pending):
        # Which of their overlaps llvm-tblgen accepts depends on the InstRWs of all models.
        models = after.unordered("SchedMachineModel")
        touched |= {each.name for each in models if each.value("FullInstRWOverlapCheck") == 0}
    while pending:
        record = pending.pop()
        model = record.name if "SchedMachineModel" in record.classes else model_of(record)
        if (
            not _GLOBAL.isdisjoint(record.classes)
            or (not model and not _GLOBAL_WITHOUT_MODEL.isdisjoint(record.classes))
            or "Processor" in record.classes
            or is_anonymous(model)
            or record.name in database.default_read_writes
            or len(followed) > MAX_FOLLOWED
        ):
            return None
        touched.add(model)
        if "SchedAlias" in record.classes:
            if ANY_MODEL in (homes := _homes_of_target(record, before, after)):
                return None
            touched |= homes
        if record.name not in followed and _may_be_named(record):
            followed.add(record.name)
            pending += after.mentioning(record.name)
    return sorted(touched - {ANY_MODEL})


def _joined(records: StoredRecords) -> list[object]:
    """These may be values within one model's InstRW, which count as no changed def."""
    return [
        (without_number(each.name), each.names("Writes"), each.value("Repeat"))
        for each in joining_sequences(records)
    ]


def _homes_of_target(alias: Record, *sides: StoredRecords) -> set[str]:
    """An alias also counts on the model of its AliasRW, and on all if that has none."""
    if is_anonymous(target := alias.text("AliasRW")):
        return {ANY_MODEL}  # Its number may be that of an excerpt.
    return {each.model_of(target) for each in sides if target in each.by_name}


def _may_be_named(record: Record) -> bool:
    """Nothing refers to a rule, and what refers to a model belongs to it."""
    if "SchedMachineModel" in record.classes:
        return False
    return not is_anonymous(record.name) or RULES.isdisjoint(record.classes)
