"""Each scheduling model's classes for the opcodes that its CPUs can run, and faults in them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from copy import copy
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct

from schedpred import ast
from schedpred.check.cache import Shelf
from schedpred.check.faults import Affected, Fault, Severity
from schedpred.check.naming import few, names_of
from schedpred.check.traits import Traits, mnemonic, traits_of
from schedpred.interpret.phrasing import count, some
from schedpred.language.node import Node
from schedpred.sema.availability import Availability
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.sema.resolver import ClassTree, Leaf
from schedpred.sema.sched_class import SchedClass, Status
from schedpred.support.errors import Location, Problem
from schedpred.support.grouping import Numbering, group_by

T = TypeVar("T")
# From this latency on, a figure says "microcoded" and is no measurement.
MICROCODED = 100


class Row(Struct, frozen=True, eq=False, gc=False):
    """Opcodes with one valid class and the same traits. Of a variant, the default arm's class."""

    tree: ClassTree
    leaf: Leaf
    traits: Traits
    opcodes: Sequence[str]
    latency: int

    @property
    def sched_class(self) -> SchedClass:
        return self.leaf.sched_class

    @property
    def write_names(self) -> str:
        return some([write.name for write in self.tree.rules[-1].writes()], 4)

    @property
    def inst_rw(self) -> ast.InstRW | None:
        return self.tree.rule if isinstance(self.tree.rule, ast.InstRW) else None


class Table:
    """One scheduling model. It leaves out the opcodes that none of its CPUs can run."""

    def __init__(self, tables: "Tables", sched_model: SchedModel) -> None:
        self._tables = tables
        self.sched_model = sched_model
        self.name = sched_model.declared.name

    @cached_property
    def trees(self) -> Mapping[tuple[ClassTree, Traits], list[str]]:
        sched_model, tables = self.sched_model, self._tables
        listed = sched_model.resolver.inst_rws
        found: dict[tuple[ClassTree, Traits], list[str]] = {}
        for predicates, groups in tables.alike.items():
            if tables.availability.any_meets(sched_model.cpus, predicates) is False:
                continue
            for traits, opcodes in groups:
                trees: dict[int | None, list[str]] = {}
                for opcode in opcodes:
                    key = listed[opcode].identity if opcode in listed else None
                    if key not in trees:
                        trees[key] = found.setdefault((sched_model.resolve(opcode), traits), [])
                    trees[key].append(opcode)
        return found

    @cached_property
    def rows(self) -> list[Row]:
        return [
            Row(tree, leaf, traits, opcodes, latency)
            for (tree, traits), opcodes in self.trees.items()
            for leaf in tree.leaves[-1:]
            if leaf.sched_class.status is Status.VALID
            and (latency := leaf.sched_class.latency) is not None
        ]

    @cached_property
    def row_of(self) -> Mapping[str, Row]:
        return {opcode: row for row in self.rows for opcode in row.opcodes}

    def default_class(self, opcode: str) -> SchedClass:
        """What the opcode would get without its InstRW."""
        resolver = self.sched_model.resolver
        return resolver.resolve_by(resolver.defaults.get(opcode), opcode).leaves[-1].sched_class

    def cpus(self, opcodes: Iterable[str]) -> list[str]:
        """Those that may run one of these opcodes."""
        needs = {self._tables.availability.requirements.get(each, ()) for each in opcodes}
        meets = self._tables.availability.meets
        return [
            cpu
            for cpu in self.sched_model.cpus
            if any(meets(cpu, each) is not False for each in needs)
        ]


class Hit(NamedTuple):
    """Opcodes that are wrong on one model. `text` follows their names in a sentence."""

    table: Table
    opcodes: Sequence[str]
    # A few words that tell the kinds of one rule apart.
    kind: str
    text: str
    # None if the fault is in the instructions' own SchedRW.
    culprit: Node | None
    notes: Sequence[Problem] = ()
    severity: Severity | None = None
    fix: str = ""
    # Hits with this in common are one finding, even with different culprits.
    cause: Hashable = None
    # The opcodes that an InstRW may have missed. Other rules see the same slip from their side.
    left_out: Sequence[str] = ()


class Tables:
    def __init__(self, model: BoundModel, sched_models: Sequence[SchedModel], shelf: Shelf) -> None:
        self.target = model.target
        self.meanings = model.meanings
        self.availability = Availability(model.target, model.meanings)
        self.sched_models = sched_models
        self._shelf = shelf
        self._facts: dict[str, Any] = {}

    def borrow(self, other: "Tables") -> None:
        """Takes what the other has worked out about the instructions, if they are the same."""
        if self.meanings == other.meanings and ast.same_versions(
            self.target.declarations, other.target.declarations
        ):
            shared = ("availability", "traits", "mnemonics", "alike", "_facts")
            vars(self).update((name, v) for name, v in vars(other).items() if name in shared)

    def only(self, names: Set[str]) -> "Tables":
        """Those of these scheduling models, with all that has been worked out."""
        narrowed = copy(self)
        narrowed.sched_models = [each for each in self.sched_models if each.declared.name in names]
        narrowed.all = [each for each in self.all if each.name in names]
        return narrowed

    def fact(self, work: Callable[["Tables"], T], kind: type[T]) -> T:
        """What a function makes of the instructions alone. It is kept between runs."""
        if (name := f"{work.__module__}.{work.__name__}") not in self._facts:
            self._facts[name] = self._shelf.get(name, kind, partial(work, self))
        found: T = self._facts[name]
        return found

    @cached_property
    def all(self) -> list[Table]:
        """Packaged figures have no records behind them that a finding could point at."""
        own = (each for each in self.sched_models if each.packaged is None)
        return [Table(self, each) for each in own if each.resolver.has_classes]

    @cached_property
    def traits(self) -> Mapping[str, Traits]:
        opcodes, numbers, distinct = self.fact(_traits, tuple[list[str], list[int], list[Traits]])
        return dict(zip(opcodes, map(distinct.__getitem__, numbers), strict=True))

    @cached_property
    def mnemonics(self) -> Mapping[str, str]:
        by_text = {text: mnemonic(text) for text in set(self.target.assembly.values())}
        return {opcode: by_text[text] for opcode, text in self.target.assembly.items()}

    @cached_property
    def defaults(self) -> Mapping[str, ast.Sched]:
        known = (each.sched_model.resolver.defaults for each in self.all)
        return next(filter(None, known), {})

    @cached_property
    def alike(self) -> Mapping[tuple[str, ...], list[tuple[Traits, list[str]]]]:
        """By their Predicates, the opcodes that share traits and a SchedRW."""
        requirements, defaults = self.availability.requirements, self.defaults
        groups = group_by(
            ((requirements.get(op, ()), traits, op in defaults and defaults[op].identity), op)
            for op, traits in self.traits.items()
        )
        return group_by((needs, (traits, ops)) for (needs, traits, _), ops in groups.items())

    def faults(self, hits: Iterable[Hit]) -> Iterator[Fault]:
        """One for each culprit, whatever the number of models and opcodes."""
        by_culprit = group_by(pair for hit in hits for pair in self._by_culprit(hit))
        for key, found in by_culprit.items():
            (kind, place, _), first = key, found[0]
            rules = first.table.sched_model.resolve(first.opcodes[0]).rules
            writes = names_of(write for rule in rules[-1:] for write in rule.writes())
            others = len({hit.table for hit in found}) - 1
            elsewhere = f" (and on {others} more)" if others else ""
            own = names_of([] if first.culprit is None else [first.culprit])
            named = [op for hit in found if hit.table is first.table for op in hit.opcodes]
            left_out = [("left out", hit.table, op) for hit in found for op in hit.left_out]
            yield Fault(
                message=f"on {first.table.name}{elsewhere}, {few(sorted(named))}: {first.text}",
                place=place,
                subject=kind,
                anchors=[first.table.name, min(named)],
                records=[*own, *writes, *(first.opcodes[:1] if first.culprit is None else ())]
                or [first.table.name],
                affected=[
                    Affected(hit.table.sched_model, op) for hit in found for op in hit.opcodes
                ],
                causes=[key, *dict.fromkeys(map(self._cause, found)), *left_out],
                notes=[note for note in first.notes if note.location != place],
                severity=first.severity,
                fix=first.fix,
                only_cpus=sorted({cpu for hit in found for cpu in hit.table.cpus(hit.opcodes)}),
            )

    def _by_culprit(self, hit: Hit) -> Iterator[tuple[tuple[str, Location | None, object], Hit]]:
        if hit.culprit is not None:
            # The records that one line makes, in a `foreach` or a multiclass, are one culprit.
            # But one multiclass can define the writes of many models.
            own = None if isinstance(hit.culprit, ast.ReadWriteRule) else hit.culprit.identity
            yield (hit.kind, hit.culprit.location, (hit.severity, own)), hit
            return
        by_place = group_by((self.place_of(opcode), opcode) for opcode in hit.opcodes)
        for place, opcodes in by_place.items():
            yield (hit.kind, place, hit.severity), hit._replace(opcodes=opcodes)

    def _cause(self, hit: Hit) -> Hashable:
        """One slip is often repeated: with the same writes, for each width or addressing mode."""
        if hit.cause is not None:
            return hit.cause
        if isinstance(hit.culprit, ast.ReadWriteRule):
            return hit.kind, hit.table, *names_of(hit.culprit.listed())
        default = self.defaults.get(hit.opcodes[0]) if hit.culprit is None else hit.culprit
        return hit.kind, hit.opcodes[0] if default is None else default.identity

    def place_of(self, opcode: str) -> Location | None:
        default = self.defaults.get(opcode)
        return self.target.locations.get(opcode) or (None if default is None else default.location)


def _traits(tables: Tables) -> tuple[list[str], list[int], list[Traits]]:
    by_opcode, numbers = traits_of(tables.target), Numbering[Traits]()
    numbered = [numbers[each] for each in by_opcode.values()]
    return list(by_opcode), numbered, list(numbers)


def describe(row: Row, table: Table) -> str:
    """Such as "latency 3, 2 micro-ops, reciprocal throughput 0.5"."""
    parts = [f"latency {row.latency}", count(row.sched_class.uops or 0, "micro-op")]
    machine = table.sched_model.machine
    if machine and (rate := machine.rthroughput(row.sched_class)) is not None:
        parts.append(f"reciprocal throughput {rate:.3g}")
    return ", ".join(parts)
