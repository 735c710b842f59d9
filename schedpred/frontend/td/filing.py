"""Files each scheduling record with the models that it bears on. `sema` decides what they mean."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby

from schedpred import ast
from schedpred.frontend.td.database import (
    ANY_MODEL,
    UNORDERED,
    Default,
    StoredRecords,
    is_branching,
    model_of,
    named_in_groups,
)
from schedpred.frontend.td.declarations import Declarations
from schedpred.frontend.td.records import Record, in_order, is_anonymous, without_number
from schedpred.frontend.td.stamping import KINDS, stamped
from schedpred.language.node import Node, unchecked, walk
from schedpred.support.errors import Location
from schedpred.support.grouping import group_by, natural_order

_OWNED = (
    *("RegisterFile", "RetireControlUnit", "MemoryQueue", "SchedWriteRes", "WriteRes"),
    *("SchedReadAdvance", "ReadAdvance", "InstRW", "ItinRW"),
)
_OF_A_MODEL = frozenset(("SchedWriteRes", "SchedReadAdvance", "SchedVariant"))
_ADOPTING = ast.SchedVariant | ast.SchedAlias | ast.ItinRW


class Filing:
    def __init__(
        self, records: StoredRecords, defaults: Sequence[Default], nodes: Declarations
    ) -> None:
        self._records = records
        self._defaults = defaults
        self._nodes = nodes
        self._groups = group_by((each.model, each) for each in records.groups.values())

    def of(self, base: str, model: str) -> list[Record]:
        return self._sorted(base, self._records.unordered(base, model))

    def _sorted(self, base: str, records: Iterable[Record]) -> list[Record]:
        if (field := UNORDERED.get(base)) is None:
            return in_order(records)
        alike = group_by((each.fields.get(field, ""), each) for each in records)
        for same in alike.values():
            if len(same) > 1:
                same.sort(key=self._tie_breaker)
        return [each for name in sorted(alike, key=_in_natural_order) for each in alike[name]]

    def _tie_breaker(self, record: Record) -> tuple[Location, str]:
        place = self._records.locate(record.name) or Location("")
        return place, without_number(record.body.decode(errors="replace"))

    @cached_property
    def shared(self) -> list[Node]:
        """What the target itself declares: each SchedRW, and what belongs to no model."""
        return list(self._shared())

    @cached_property
    def _shared_nodes(self) -> list[Node]:
        kinds = ast.SchedVariant | ast.SchedReadAdvance
        return [each for each in walk(self.shared) if isinstance(each, kinds)]

    @cached_property
    def _aliases_by_target(self) -> dict[str, list[Record]]:
        records = self._records
        aliases = records.unordered("SchedAlias")
        return group_by((records.model_of(each.text("AliasRW")), each) for each in aliases)

    def _shared(self) -> Iterator[Node]:
        records, nodes = self._records, self._nodes
        for each in self._defaults:
            place = partial(records.locate, each.opcodes[0])
            listed = tuple([nodes.node(name, place) for name in each.read_writes])
            fields = {"read_writes": listed, "opcodes": each.opcodes, "itinerary": each.itinerary}
            yield unchecked(ast.Sched, fields, listed).mark("", place)
        yield from self._aliases(ANY_MODEL)
        yield from self._built([*records.of("PredicateProlog"), *records.of("ComboFuncData")])
        yield from self._built(joining_sequences(records))

    def named_defs(self) -> Iterator[Node]:
        """An export names these where their files stay, and else defines them."""
        records = self._records
        for kind in ("SchedReadWrite", "FuncUnit", "Bypass", "InstrItinClass"):
            groups = (
                each for each in records.groups_of(kind) if _OF_A_MODEL.isdisjoint(each.classes)
            )
            names = sorted(name for g in groups for name in g.names if not is_anonymous(name))
            places = ((records.locate(name), name) for name in names)
            for file, own in group_by((at.file, name) for at, name in places if at).items():
                fields = {"kind": kind, "names": tuple(own)}
                yield unchecked(ast.NamedDefs, fields, ()).mark("", Location(file))

    def _aliases(self, model: str) -> Iterator[ast.SchedAlias]:
        by_alias = self.of("SchedAlias", model)
        by_target = self._sorted("SchedAlias", self._aliases_by_target.get(model, []))
        both = set(by_alias).intersection(by_target)
        for record in dict.fromkeys([*by_alias, *by_target]):
            alias: ast.SchedAlias = self._nodes.node(record.name)
            through = "alias" if model_of(record) == model else "target"
            yield alias if record in both else ast.replace(alias, through=through)

    def order_of_inst_rws(self) -> Iterator[Node]:
        """It decides which overlaps llvm-tblgen accepts where a model allows some."""
        models = self._records.unordered("SchedMachineModel")
        if any(each.value("FullInstRWOverlapCheck") == 0 for each in models):
            groups = self._records.groups_of("InstRW")
            rules = sorted((natural_order(name), g.model) for g in groups for name in g.names)
            runs = [(m, len(list(run))) for m, run in groupby(model for _, model in rules)]
            yield ast.InstRWOrder([m for m, _ in runs], [n for _, n in runs]).mark("", None)

    def _variants_under(self, names: Iterable[str]) -> list[Node]:
        nodes = walk(map(self._nodes.node, sorted(names, key=natural_order)))
        return [each for each in nodes if isinstance(each, ast.SchedVariant)]

    def _leads_to(self, model: str) -> set[str]:
        return {name for each in self._groups.get(model, ()) for name in each.leads_to}

    @cached_property
    def _shared_variants(self) -> list[Node]:
        groups = self._records.group_of
        listed = {name for each in self._defaults for name in each.read_writes}
        branching = {each for each in listed & groups.keys() if is_branching(groups[each].classes)}
        return self._variants_under(branching | self._leads_to(ANY_MODEL))

    def _home(self, node: Node) -> str:
        assert isinstance(node, ast.SchedReadWrite)
        return self._records.model_of(self._nodes.read_writes[node.name].name)

    def variants(self, model: str) -> list[Node]:
        """Its own, and those of no model that it uses. They hold all of its predicates."""
        own = self._built(self.of("SchedVariant", model))
        nested = (each for each in walk(own) if isinstance(each, ast.SchedVariant))
        used = (*own, *self._variants_under(self._leads_to(model)), *nested, *self._shared_variants)
        usable = (
            each for each in used if self._home(each) in (ANY_MODEL, ast.NO_SCHED_MODEL, model)
        )
        return list({each.identity: each for each in usable}.values())

    def declarations(self, model: str, itineraries: Record) -> list[Node]:
        """All but its variants and hooks."""
        own = [node for base in _OWNED for node in self._owned(base, model)]
        own += self._aliases(model)
        leading = (each for each in own if not isinstance(each, ast.WriteRes))
        used = list(walk([*leading, *self._built(self.of("SchedVariant", model))]))
        # llvm-tblgen adds to a model what its variants, aliases and ItinRWs lead to.
        adopted = list(walk(each for each in used if isinstance(each, _ADOPTING)))
        adopted_reads = [each for each in adopted if isinstance(each, ast.SchedReadAdvance)]
        foreign = []
        for node in (*used, *self._shared_nodes):
            if isinstance(node, ast.SchedVariant | ast.SchedReadAdvance):
                home = self._home(node)
                if isinstance(node, ast.SchedReadAdvance):
                    if node.writes and home != model:
                        foreign.append(node if node in adopted_reads else _foreign(node))
                elif home not in (ANY_MODEL, ast.NO_SCHED_MODEL, model):
                    foreign.append(_foreign(node))
        if itineraries.value("IID"):
            own.append(self._nodes.node(itineraries.name))
        resources = self._resources(model, [*own, *adopted])
        return [*resources, *own, *foreign]

    def _owned(self, base: str, model: str) -> list[Node]:
        if base in KINDS and (found := stamped(self._records, self._nodes, base, model)):
            return [found[name] for name in sorted(found)]
        return self._built(self.of(base, model))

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


def joining_sequences(records: StoredRecords) -> list[Record]:
    """On any model, LLVM joins a result's writes into the first sequence that has them.

    That shows only if one of the sequences with those writes has an alias or repeats.
    """
    aliased = named_in_groups(records.groups_of("SchedAlias"), "MatchRW")
    twins = group_by((each.names("Writes"), each) for each in records.of("WriteSequence"))
    return [
        same[0]
        for writes, same in twins.items()
        if writes[1:] and any(r.name in aliased or r.value("Repeat") != 1 for r in same)
    ]


def _in_natural_order(name: str) -> str:
    """Only an anonymous name needs it, and it is slow."""
    return natural_order(name) if "anonymous_" in name else name


def _foreign(node: ast.SchedReadWrite) -> Node:
    return ast.Foreign(node).mark("", node.location)
