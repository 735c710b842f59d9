"""Makes a model of a database's records. A scheduling model's are read when it is first used."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from msgspec import structs

from schedpred import ast
from schedpred.frontend.td.database import ANY_MODEL, Database, Patch, StoredRecords
from schedpred.frontend.td.declarations import CONDITION_CLASSES, Declarations
from schedpred.frontend.td.defms import Defms
from schedpred.frontend.td.filing import Filing
from schedpred.frontend.td.fusions import import_fusions
from schedpred.frontend.td.records import Record, RecordError, Records, in_order, is_anonymous
from schedpred.frontend.td.rejections import rejections
from schedpred.frontend.td.sources import Sources
from schedpred.frontend.td.tags import Tags
from schedpred.language.node import Node
from schedpred.language.vocabulary import KINDS, STOCK
from schedpred.sema.model import Model
from schedpred.support.errors import Location, Problem, SchedpredError

_SCHEDULING = frozenset(
    {*KINDS, *CONDITION_CLASSES, "SchedReadWrite", "ProcResourceKind", "ProcResourceUnits"}
    | {
        "SchedWrite",
        "SchedRead",
        "FusionPredicate",
        "Processor",
        "ProcessorAlias",
        "SubtargetFeature",
    }
)
_DEFVAR = re.compile(rb"^defvar\s+(\w+)\s*=\s*(\w+)\s*;", re.MULTILINE)
_LARGE = frozenset(("Pattern", "SDPatternOperator", "InstAlias"))
# By the record that gives them their number, then by their names.
Cpus = dict[str, dict[str, Record]]


def is_scheduling_class(name: str) -> bool:
    """Whether a database has all of its defs."""
    return name in _SCHEDULING


def is_kept(record: Record) -> bool:
    """Named defs of other classes are kept too, for an edited file that reads their fields."""
    kept = _is_kept(record.classes)
    return not is_anonymous(record.name) if kept is None else kept


@cache
def _is_kept(classes: tuple[str, ...]) -> bool | None:
    if not _SCHEDULING.isdisjoint(classes):
        return True
    return None if _LARGE.isdisjoint(classes) else False


def cpus_by_model(records: Records) -> Cpus:
    """In the order of the processor IDs. An itinerary takes a number like a model."""
    cpus: Cpus = {ast.NO_SCHED_MODEL: {}}
    for cpu in sorted(records.of("Processor"), key=lambda each: each.text("Name")):
        itinerary = records[cpu.text("ProcItin")]
        key = itinerary.name if itinerary.value("IID") else cpu.text("SchedModel")
        cpus.setdefault(key, {})[cpu.text("Name")] = cpu
    for alias in records.of("ProcessorAlias"):
        for sharing in cpus.values():
            if cpu_meant := sharing.get(alias.text("Alias")):
                sharing.setdefault(alias.text("Name"), cpu_meant)
    return cpus


def model_name(key: str, cpus: Iterable[str]) -> str:
    if not is_anonymous(key):
        return key
    return "".join(each if each.isalnum() else "_" for each in next(iter(cpus))) + "_model"


def model_of_database(
    database: Database,
    patch: Patch,
    sources: Sources,
    key: str,
    flags: Mapping[str, tuple[str, ...]],
) -> Model:
    """`key` stands for the sources."""
    builder = _Builder(database, patch, sources, key)
    with builder.placing_errors():
        return builder.model(flags)


class _OpcodeLocations(Mapping[str, Location]):
    def __init__(self, opcodes: Mapping[str, object], records: Records) -> None:
        self._opcodes = opcodes
        self._locate = records.locate

    def __getitem__(self, opcode: str) -> Location:
        if opcode in self._opcodes and (place := self._locate(opcode)):
            return place
        raise KeyError(opcode)

    def __iter__(self) -> Iterator[str]:
        return filter(self._locate, self._opcodes)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _Places:
    """Nodes hold on to this, so it must not lead back to them: Python would not free that cycle."""

    def __init__(self, database: Database, patch: Patch, sources: Sources) -> None:
        self._patch = patch
        self._tags = Tags(database.tag_index, sources.contents)
        self.real_path = cache(sources.real_path)
        self.records = StoredRecords([*database.groups, *patch.groups], self._locate)
        self._defms = Defms(self.records, sources.contents, self.place)

    def place(self, name: str) -> Location | None:
        """With its file under the name that includes it, which is the same wherever the tree is."""
        return self._patch.places.get(name) or self._patch.moved(self._tags.locate(name))

    def _locate(self, name: str) -> Location | None:
        place = self._defms.place(name)
        return place and Location(self.real_path(place.file), place.line)


class _Builder:
    def __init__(self, database: Database, patch: Patch, sources: Sources, key: str) -> None:
        self._database = database
        self._patch = patch
        self._sources = sources
        self._key = key
        self._places = _Places(database, patch, sources)
        self._records = self._places.records
        self._nodes = Declarations(self._records, database.target.opcodes)
        self._filing = Filing(self._records, database.defaults, self._nodes)
        # Through these, a def in one model's file renames another model's.
        self._name_clashes: object = ()

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        try:
            yield
        except RecordError as error:
            raise self._records.placed(error) from error
        except SchedpredError as error:
            root = Location(self._places.real_path(self._sources.root.name))
            placed = (Problem(e.message, e.location or root, e.notes) for e in error.problems)
            raise SchedpredError(*placed) from error

    def _deferred(
        self, build: Callable[[], Iterable[Node]], model: str, *kinds: type[Node]
    ) -> ast.Deferred:
        def load() -> list[Node]:
            with self.placing_errors():
                return list(build())

        is_touched = self._patch.touched is None or model in self._patch.touched
        key = self._key if is_touched else self._database.versions.get(model, self._patch.base)
        version = key, model, kinds, self._name_clashes
        return ast.Deferred.loading(load, version=version, kinds=kinds)

    def _as_written(self, found: Iterable[Record]) -> list[Any]:
        names = [each.name for each in found if each.name not in STOCK]
        names.sort(key=lambda name: self._places.place(name) or Location(""))
        return list(map(self._nodes.node, names))

    def model(self, flags: Mapping[str, tuple[str, ...]]) -> Model:
        records, filing = self._records, self._filing
        unowned = (
            *records.unordered("SchedReadWrite", ANY_MODEL),
            *records.unordered("ProcResourceKind"),
        )
        anonymous = in_order(each for each in unowned if is_anonymous(each.name))
        self._name_clashes = self._nodes.reserve_names(anonymous)
        cpus = {key: sharing for key, sharing in cpus_by_model(records).items() if sharing}
        predicates = self._as_written(
            each
            for base in CONDITION_CLASSES
            for each in records.of(base)
            if not is_anonymous(each.name) or "TIIPredicate" in each.classes
        )
        for each in filing.of("STIPredicate", ANY_MODEL):
            each.refuse("it has no SchedModel; move it into a `let SchedModel = ... in`")
        for group in records.groups_of("InstRW"):
            if group.has_odd_parenthesis:
                self._as_written(records.unordered("InstRW", group.model))
        declared = {
            key: [*self._as_written(filing.of("STIPredicate", key)), *filing.variants(key)]
            for key in cpus
        }
        # A variant that has no model and that none uses goes to the first.
        used = {each.identity for own in declared.values() for each in own}
        if home := next(
            (key for key in declared if key != ast.NO_SCHED_MODEL), next(iter(declared), None)
        ):
            homeless = self._as_written(filing.of("SchedVariant", ANY_MODEL))
            declared[home][:0] = [each for each in homeless if each.identity not in used]
        target = structs.replace(
            self._database.unpacked_target,
            llvm_version=self._sources.llvm_version(),
            inferred_flags=flags,
            declarations=self._shared(cpus),
            locations=_OpcodeLocations(self._database.target.opcodes, records),
        )
        model = Model(
            target,
            [self._sched_model(key, cpus[key], declared[key]) for key in cpus],
            predicates,
            self._as_written(records.of("STIPredicateDecl")),
            fusions=import_fusions(records, self._nodes, target),
        )
        vars(model)["_location"] = Location(str(self._sources.root))
        paths = map(self._places.real_path, self._sources.contents)
        vars(model)["_sources_key"] = self._key, *paths
        vars(model)["_def_names"] = records.by_name
        target.imported_with(model)
        return model

    def _defvars(self, models: Collection[str]) -> list[Node]:
        """No record shows them, and an export that replaces their file must keep them."""
        files = {at.file for each in models if (at := self._places.place(each))}
        return [
            ast.ModelDefvar(name.decode(), model.decode()).mark("", Location(path))
            for file in sorted(files.intersection(self._sources.contents))
            for path in [self._places.real_path(file)]
            for name, model in _DEFVAR.findall(self._sources.contents[file])
            if model.decode() in models
        ]

    def _shared(self, models: Collection[str]) -> tuple[ast.Deferred, ...]:
        """Most commands need only the first, and each of the others reads every model."""
        errors = partial(rejections, self._records, self._database, {ast.NO_SCHED_MODEL, *models})
        return (
            self._deferred(lambda: self._filing.shared, ANY_MODEL),
            self._deferred(self._filing.order_of_inst_rws, ANY_MODEL, ast.InstRWOrder),
            self._deferred(self._filing.named_defs, ANY_MODEL, ast.NamedDefs),
            self._deferred(partial(self._defvars, models), ANY_MODEL, ast.ModelDefvar),
            self._deferred(errors, ANY_MODEL, ast.Rejection, ast.UnsetSchedRW),
        )

    def _sched_model(
        self, key: str, cpus: Mapping[str, Record], at_hand: list[Any]
    ) -> ast.SchedMachineModel:
        records = self._records
        name, place, own = model_name(key, cpus), records.locate(key), records[key]
        itineraries = (
            own if "ProcessorItineraries" in own.classes else records[own.text("Itineraries")]
        )
        machine_model = records[next(iter(cpus.values())).text("SchedModel")]
        fields, _ = self._nodes.fields(ast.SchedMachineModel, machine_model, place)
        rest = self._deferred(partial(self._filing.declarations, key, itineraries), key)
        return ast.SchedMachineModel(name, list(cpus), [*at_hand, rest], **fields).mark(name, place)
