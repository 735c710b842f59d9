"""One scheduling model as the page holds it: its machine, its figures and their records."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from schedpred import ast
from schedpred.language.node import Node
from schedpred.language.vocabulary import field_name
from schedpred.query import class_words
from schedpred.query.class_words import rounded
from schedpred.query.figures import Figures
from schedpred.sema.machine import DEFAULTS, Resource
from schedpred.sema.resolver import ClassTree, Leaf
from schedpred.sema.sched_class import SchedClass
from schedpred.sema.sched_model import SchedModel
from schedpred.support.grouping import Numbering
from schedpred.view.page_sources import Outline, Place, QuotedSources
from schedpred.view.schedule_pages import itinerary_entry, machine_entries
from schedpred.view.statements import Statement, StatementKind, Statements

# In place of a number, for an opcode that the target lacks.
ABSENT = -1


class Column(Struct, frozen=True):
    statements: Statements
    # None for the old side of CPUs that a change adds.
    sched_model: SchedModel | None
    cpus: Sequence[str]
    # "old" or "new" in a comparison.
    side: str = ""


class ClassData(Struct, omit_defaults=True):
    """A scheduling class. Without figures, it has a reason."""

    latency: int | None = None
    latencies: Sequence[int] | None = None
    uops: int | None = None
    rthroughput: float | None = None
    pressure: Mapping[str, float] | None = None
    takes: str | None = None
    flags: str = ""
    advances: str = ""
    reason: str = ""


class Timing(Struct, frozen=True):
    """The classes that an opcode can get, by number, each with its conditions."""

    outcomes: tuple[tuple[int, tuple[str, ...]], ...]
    # None without a variant.
    kind: StatementKind | None


class Provenance(Struct, frozen=True, array_like=True):
    """What lies behind a timing. The numbers are of records."""

    # For each outcome: the predicates that lead to it, the arm that tests them, and its records.
    outcomes: tuple[tuple[str, Place | None, tuple[int, ...]], ...]
    itinerary: str


class MachineData(Struct):
    parameters: dict[str, int]
    resources: list[Resource]
    details: list[Outline]


class ColumnData(Struct):
    """What the tables need. The page reads it for every model when it opens."""

    # Empty where there is no model.
    name: str
    side: str
    cpus: Sequence[str]
    place: Place | None
    machine: MachineData | None
    classes: list[ClassData]
    timings: list[Timing]
    # For each opcode, the number of its timing.
    rows: list[int]


class ColumnRecords(Struct):
    """What only an open cell needs."""

    # Words and a place. An instruction's own SchedRW is at the instruction.
    records: list[tuple[str, Place | None, str]]
    ways: list[Provenance]
    itineraries: dict[str, Outline]
    # For each opcode, the number of its way.
    rows: list[int]


def build_column(
    column: Column, sources: QuotedSources, opcodes: Mapping[str, int]
) -> tuple[ColumnData, ColumnRecords]:
    if column.sched_model is not None:
        return _ColumnBuilder(column, column.sched_model, sources).build(opcodes)
    rows = [ABSENT] * len(opcodes)
    return ColumnData("", column.side, column.cpus, None, None, [], [], rows), ColumnRecords(
        [], [], {}, rows
    )


class _ColumnBuilder:
    def __init__(self, column: Column, sched_model: SchedModel, sources: QuotedSources) -> None:
        self._column = column
        self._sched_model = sched_model
        self._sources = sources
        self._class_numbers = Numbering[SchedClass]()
        self._classes: list[ClassData] = []
        self._timings = Numbering[Timing]()
        self._records = Numbering[tuple[str, Place | None, str]]()
        self._known_records: dict[object, int] = {}
        self._ways = Numbering[Provenance]()
        self._itineraries: dict[str, Outline] = {}

    def build(self, opcodes: Mapping[str, int]) -> tuple[ColumnData, ColumnRecords]:
        sched_model = self._sched_model
        timings, ways = [ABSENT] * len(opcodes), [ABSENT] * len(opcodes)
        has_itineraries = bool(sched_model.machine and sched_model.machine.itineraries)
        for tree, listed in sched_model.resolver.trees.items():
            patterns = self._patterns(tree)
            known: dict[object, tuple[int, int]] = {}
            for opcode in listed:
                statement = None
                if tree.branches:
                    statement = self._column.statements.variants(sched_model, opcode)
                itinerary = self._itinerary(opcode) if has_itineraries else ""
                pattern = patterns.get(opcode, "")
                if (key := (statement, pattern, itinerary)) not in known:
                    known[key] = self._cell(tree, opcode, statement, pattern, itinerary)
                timings[opcodes[opcode]], ways[opcodes[opcode]] = known[key]
        data = ColumnData(
            sched_model.declared.name,
            self._column.side,
            self._column.cpus,
            self._sources.place(sched_model.declared.location),
            self._machine(),
            self._classes,
            list(self._timings),
            timings,
        )
        sched_model.resolver.forget()
        return data, ColumnRecords(list(self._records), list(self._ways), self._itineraries, ways)

    def _patterns(self, tree: ClassTree) -> Mapping[str, str]:
        rule = next((each for each in tree.rules if isinstance(each, ast.InstRW)), None)
        return {} if rule is None else self._sched_model.patterns_of(rule)

    def _cell(
        self,
        tree: ClassTree,
        opcode: str,
        statement: Statement | None,
        pattern: str,
        itinerary: str,
    ) -> tuple[int, int]:
        def records(leaf: Leaf) -> tuple[int, ...]:
            return tuple(
                [self._record(each, pattern if each is tree.rule else "") for each in leaf.origin]
            )

        if statement is None:
            leaf = tree.leaves[0]
            timing = Timing(((self._class(opcode, leaf), ()),), None)
            way = Provenance((("", None, records(leaf)),), itinerary)
        else:
            cases = list(zip(statement.cases, statement.leaves, strict=True))
            outcomes = ((self._class(opcode, leaf), case.conditions) for case, leaf in cases)
            timing = Timing(tuple(outcomes), statement.kind)
            place = self._sources.place
            behind = ((case.written, place(case.location), records(leaf)) for case, leaf in cases)
            way = Provenance(tuple(behind), itinerary)
        return self._timings[timing], self._ways[way]

    def _record(self, node: Node, pattern: str) -> int:
        if (key := (node.identity, pattern)) not in self._known_records:
            words = class_words.origin_words(node, pattern)
            mark = "opcode" if isinstance(node, ast.Sched) else ""
            place = None if mark else self._sources.place(node.location)
            self._known_records[key] = self._records[words, place, mark]
        return self._known_records[key]

    def _class(self, opcode: str, leaf: Leaf) -> int:
        own = leaf.sched_class
        if (number := self._class_numbers[own]) == len(self._classes):
            figures = Figures(self._sched_model, opcode, [leaf])
            pressure = figures.pressure
            self._classes.append(
                ClassData(
                    own.latency,
                    own.write_latencies,
                    own.uops,
                    None if figures.rthroughput is None else rounded(figures.rthroughput),
                    None if pressure is None else {n: rounded(c) for n, c in pressure.items()},
                    class_words.ports(figures),
                    ", ".join(class_words.flags(own)),
                    class_words.advances(figures),
                    own.reason,
                )
            )
        return number

    def _itinerary(self, opcode: str) -> str:
        if (data := self._sched_model.itinerary(opcode)) is None:
            return ""
        if data.itinerary_class not in self._itineraries:
            self._itineraries[data.itinerary_class] = self._sources.outline(itinerary_entry(data))
        return data.itinerary_class

    def _machine(self) -> MachineData | None:
        if (machine := self._sched_model.machine) is None:
            return None
        return MachineData(
            {field_name(ast.SchedMachineModel, each): getattr(machine, each) for each in DEFAULTS},
            list(machine.resources.values()),
            list(map(self._sources.outline, machine_entries(self._sched_model))),
        )
