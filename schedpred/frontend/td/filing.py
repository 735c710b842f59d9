"""Files each scheduling record with the models that it bears on. `sema` decides what they mean."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby

from schedpred import ast
from schedpred.frontend.td.declarations import Declarations
from schedpred.frontend.td.instructions import Instruction, spelled_names, spelled_text
from schedpred.frontend.td.records import Record, Records, in_order
from schedpred.language.node import Node, walk
from schedpred.support.grouping import group_by

ANY_MODEL = ""
NO_MODEL = "NoSchedModel"
_OWNED = (
    *("RegisterFile", "RetireControlUnit", "MemoryQueue", "SchedWriteRes", "WriteRes"),
    *("SchedReadAdvance", "ReadAdvance", "InstRW", "ItinRW"),
)
_ADOPTING = ast.SchedVariant | ast.SchedAlias | ast.ItinRW


def model_of(record: Record) -> str:
    return record.text("SchedModel")


class Filing:
    def __init__(
        self, records: Records, instructions: Mapping[str, Instruction], nodes: Declarations
    ) -> None:
        self._records = records
        self._instructions = instructions
        self._nodes = nodes
        self._by_model = cache(
            lambda base: group_by((model_of(r), r) for r in records.unordered(base))
        )
        self._aliases_by_target = group_by(
            (model_of(records[each.text("AliasRW")]), each) for each in records.of("SchedAlias")
        )
        self.shared = list(self._shared())
        self._shared_nodes = list(walk(self.shared))

    def of(self, base: str, model: str) -> list[Record]:
        return in_order(self._by_model(base).get(model, []))

    def _shared(self) -> Iterator[Node]:
        """What the target itself declares: each SchedRW, and what belongs to no model."""
        records, nodes = self._records, self._nodes
        alike = group_by(
            ((i.read_writes, i.itinerary), i.name) for i in self._instructions.values()
        )
        for (read_writes, itinerary), opcodes in alike.items():
            place, name = records.locate(opcodes[0]), spelled_text(itinerary)
            listed = [nodes.node(each, place) for each in spelled_names(read_writes)]
            if listed or name != "NoItinerary":
                own = "" if name == "NoItinerary" else name
                yield ast.Sched(listed, opcodes, own).mark("", place)
        yield from self._aliases(ANY_MODEL)
        yield from self._built([*records.of("PredicateProlog"), *records.of("ComboFuncData")])
        yield from self._order_of_inst_rws()
        # LLVM joins a result's writes into the first sequence that has them, which shows only if
        # one of those has an alias or repeats.
        aliased = {each.text("MatchRW") for each in records.unordered("SchedAlias")}
        twins = group_by((each.names("Writes"), each) for each in records.of("WriteSequence"))
        for writes, same in twins.items():
            if writes[1:] and any(r.name in aliased or r.value("Repeat") != 1 for r in same):
                yield nodes.node(same[0].name)

    def _aliases(self, model: str) -> Iterator[ast.SchedAlias]:
        by_alias, by_target = self.of("SchedAlias", model), self._aliases_by_target.get(model, [])
        both = set(by_alias).intersection(by_target)
        for record in dict.fromkeys([*by_alias, *by_target]):
            alias: ast.SchedAlias = self._nodes.node(record.name)
            through = "alias" if model_of(record) == model else "target"
            yield alias if record in both else ast.replace(alias, through=through)

    def _order_of_inst_rws(self) -> Iterator[Node]:
        """It decides which overlaps llvm-tblgen accepts where a model allows some."""
        models = self._records.unordered("SchedMachineModel")
        if any(each.value("FullInstRWOverlapCheck") == 0 for each in models):
            runs = [
                (m, len(list(run))) for m, run in groupby(map(model_of, self._records.of("InstRW")))
            ]
            yield ast.InstRWOrder([m for m, _ in runs], [n for _, n in runs]).mark("", None)

    def declarations(self, model: str, itineraries: Record) -> list[Node]:
        """Its variants, and then all else, to be loaded when it is first asked for."""
        own = [node for base in _OWNED for node in self._built(self.of(base, model))]
        own += self._aliases(model)
        unbound = self._built(self.of("SchedVariant", model))
        variants = {each.identity: each for each in unbound}
        used = list(walk([*own, *unbound]))
        # llvm-tblgen adds to a model what its variants, aliases and ItinRWs lead to.
        adopted = list(walk(each for each in used if isinstance(each, _ADOPTING)))
        adopted_reads = [each for each in adopted if isinstance(each, ast.SchedReadAdvance)]
        foreign = []
        for node in (*used, *self._shared_nodes):
            if isinstance(node, ast.SchedVariant | ast.SchedReadAdvance):
                home = model_of(self._nodes.read_writes[node.name])
                if isinstance(node, ast.SchedReadAdvance):
                    if node.writes and home != model:
                        foreign.append(node if node in adopted_reads else _foreign(node))
                elif home in (ANY_MODEL, NO_MODEL, model):
                    variants[node.identity] = node
                else:
                    foreign.append(_foreign(node))
        if itineraries.value("IID"):
            own.append(self._nodes.node(itineraries.name))
        resources = self._resources(model, [*own, *adopted])
        return [*variants.values(), ast.Deferred.holding([*resources, *own, *foreign])]

    def _resources(self, model: str, nodes: Iterable[Node]) -> list[Node]:
        """Its own, and the units of no model or another that its writes list."""
        records = dict.fromkeys(
            [*self.of("ProcResourceUnits", model), *self.of("ProcResGroup", model)]
        )
        writes = (each for each in nodes if isinstance(each, ast.WriteDefinition))
        pending = list({ast.resource_name(name) for each in writes for name in each.resources})
        while pending:
            record = self._records.by_name.get(pending.pop())
            if record and record not in records and "ProcResourceUnits" in record.classes:
                records[record] = None
                pending.append(record.text("Super"))
        return self._built(in_order(records))

    def _built(self, records: Iterable[Record]) -> list[Node]:
        return [self._nodes.node(each.name) for each in records]


def _foreign(node: ast.SchedReadWrite) -> Node:
    return ast.Foreign(node).mark("", node.location)
