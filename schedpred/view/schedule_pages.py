"""What `show` says of scheduling classes, writes, reads, resources and machines."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile

from schedpred import ast
from schedpred.interpret.phrasing import count, some
from schedpred.language.node import Node, walk
from schedpred.language.vocabulary import field_name
from schedpred.query import class_words
from schedpred.query.figures import Figures
from schedpred.sema.machine import DEFAULTS, Machine, Resource
from schedpred.sema.resolver import ClassTree, Leaf
from schedpred.sema.sched_class import Status
from schedpred.sema.sched_model import SchedModel
from schedpred.support.grouping import group_by
from schedpred.view.outline import Entry, listing, section
from schedpred.view.statements import Statement

MOST_CPUS = 3
MOST_USERS = 60
# Beyond this, an opcode's variants get one line for each class and no records.
MOST_LEAVES = 10


def short_title(sched_models: Sequence[SchedModel]) -> str:
    return ", ".join(f"{m.declared.name} ({some(m.cpus, MOST_CPUS)})" for m in sched_models)


def class_entries(sched_model: SchedModel, opcode: str, variants: Statement | None) -> list[Entry]:
    """Which writes the opcode gets, and why."""
    tree = sched_model.resolve(opcode)
    leaves = tree.leaves if variants is None else variants.leaves
    shown = {
        leaf: Figures(sched_model, opcode, [leaf])
        for leaf in leaves[:MOST_LEAVES]
        if leaf.origin or leaf.sched_class.status is not Status.NOT_RECORDED
    }
    records = {leaf: list(class_words.origin_lines(figures)) for leaf, figures in shown.items()}
    # What leads to the variants is the same for each arm, and is said once.
    shared = list(
        takewhile(lambda lines: len(set(lines)) == 1, zip(*records.values(), strict=False))
    )
    entries = [Entry(lines[0]) for lines in shared if tree.branches]
    skipped = len(entries)
    for leaf, figures in shown.items():
        arms = ", ".join(f"arm {arm.number} of {arm.variant.name}" for arm in leaf.choices)
        title = class_words.summary(figures).replace(f" on {sched_model.declared.name}", "")
        own = tuple(map(Entry, records[leaf][skipped:]))
        entries.append(Entry(f"with {arms}: {title}" if arms else title, own))
    if left := len(leaves[MOST_LEAVES:]):
        entries.append(Entry(f"and {left:,} more classes"))
    if (data := sched_model.itinerary(opcode)) is not None:
        entries.append(itinerary_entry(data))
    return entries


def itinerary_entry(data: ast.InstrItinData) -> Entry:
    stages = (f"{count(s.cycles, 'cycle')} on {' or '.join(s.units)}" for s in data.stages)
    uops = "micro-ops by the target's C++" if data.uops < 0 else count(data.uops, "micro-op")
    details = [
        *listing("stages", stages),
        *listing("operand cycles", map(str, data.operand_cycles)),
        *listing("bypasses", data.bypasses),
    ]
    return Entry(f"itinerary {data.itinerary_class}: {uops}", tuple(details), data.location)


def machine_entries(sched_model: SchedModel) -> list[Entry]:
    if (machine := sched_model.machine) is None:
        return []
    fields = (
        f"{field_name(ast.SchedMachineModel, each)} {getattr(machine, each)}" for each in DEFAULTS
    )
    by_status = group_by(
        (tree.leaves[0].sched_class.status if not tree.branches else Status.VALID, len(opcodes))
        for tree, opcodes in sched_model.resolver.trees.items()
    )
    retire = []
    if (unit := machine.retire_unit) is not None:
        retire = [f"{unit.reorder_buffer_size} entries", f"{unit.max_retire_per_cycle} a cycle"]
    return [
        *listing("parameters", fields),
        *listing(
            "classes of opcodes", (f"{sum(by_status[s]):,} {s}" for s in Status if s in by_status)
        ),
        *section("resources", (f"{n}: {_resource_words(r)}" for n, r in machine.resources.items())),
        *section("register files", map(_register_file, machine.register_files)),
        *listing("retire unit", retire),
        *listing("load queue", filter(None, [machine.load_queue])),
        *listing("store queue", filter(None, [machine.store_queue])),
        *listing(
            "itinerary classes", [f"{len(machine.itineraries):,}"] if machine.itineraries else []
        ),
    ]


def _resource_words(resource: Resource) -> str:
    parts = [count(resource.units, "unit")]
    if resource.members:
        parts.append(f"a group of {', '.join(resource.members)}")
    if resource.super:
        parts.append(f"part of {resource.super}")
    if resource.buffer_size != -1:
        parts.append(f"BufferSize {resource.buffer_size}")
    return ", ".join(parts)


def _register_file(file: ast.RegisterFile) -> str:
    classes = ast.names_in(file.register_classes)
    text = f"{file.physical_registers} registers for {', '.join(classes) or 'any class'}"
    allowed = [name for name, on in zip(classes, file.allow_move_elimination, strict=False) if on]
    return f"{text}; eliminates moves of {', '.join(allowed)}" if allowed else text


class SchedulePages:
    """The pages of writes, reads and resources. Knowing their names loads every model."""

    def __init__(self, sched_models: Sequence[SchedModel]) -> None:
        self._sched_models = sched_models

    @cached_property
    def read_writes(self) -> dict[str, ast.SchedReadWrite]:
        nodes = walk(node for each in self._sched_models for node in each.definitions.of(Node))
        return {each.name: each for each in nodes if isinstance(each, ast.SchedReadWrite)}

    @cached_property
    def resources(self) -> set[str]:
        machines = filter(None, (each.machine for each in self._sched_models))
        return {name for machine in machines for name in machine.resources}

    def read_write(self, name: str) -> Entry:
        node = self.read_writes[name]

        def said(sched_model: SchedModel) -> tuple[Entry, ...]:
            definitions = sched_model.definitions
            records: list[Node] = [
                *definitions.aliases.get(name, ()),
                *definitions.defining.get(name, ()),
            ]
            records = [each for each in records if getattr(each, "through", "") != "target"]
            aliased = (
                a
                for a in definitions.of(ast.SchedAlias)
                if a.alias.name == name and a.through != "target"
            )
            advances = definitions.read_definitions()
            readers = (ast.defined_name(a) for a in advances if name in (w.name for w in a.writes))
            return (
                *(Entry(class_words.record_words(r), (), r.location) for r in records),
                *listing("the alias of", (each.match.name for each in aliased)),
                *listing("among the ValidWrites of", readers),
                *_users(sched_model, lambda leaf: _goes_through(leaf, name)),
            )

        kind = "write" if isinstance(node, ast.SchedWrite) else "read"
        own = (
            []
            if type(node) in (ast.SchedWrite, ast.SchedRead)
            else [Entry(class_words.record_words(node))]
        )
        entries = self._by_model(said) or [Entry("no opcode has it on these CPUs")]
        return Entry(f"{kind} {name}", [*own, *entries], node.location)

    def resource(self, name: str) -> Entry:
        def said(sched_model: SchedModel) -> tuple[Entry, ...]:
            if (machine := sched_model.machine) is None or name not in machine.resources:
                return ()
            definitions = sched_model.definitions
            node = next(each for each in definitions.of(ast.ProcResourceKind) if each.name == name)
            writes = definitions.write_definitions()
            naming = {
                ast.defined_name(w) for w in writes if name in map(ast.resource_name, w.resources)
            }
            return (
                Entry(_resource_words(machine.resources[name]), (), node.location),
                *listing(
                    "in the groups", (n for n, r in machine.resources.items() if name in r.members)
                ),
                *_counted("write", naming),
                *(
                    _users(sched_model, lambda leaf: _may_issue_to(leaf, name, machine))
                    or [Entry("no opcode uses it")]
                ),
            )

        return Entry(f"resource {name}", self._by_model(said))

    def _by_model(self, said: Callable[[SchedModel], tuple[Entry, ...]]) -> list[Entry]:
        groups = group_by((said(each), each) for each in self._sched_models)
        return [Entry(short_title(alike), entries) for entries, alike in groups.items() if entries]


def _goes_through(leaf: Leaf, name: str) -> bool:
    names = (each.name for node in leaf.origin for each in _named_by(node))
    return name in names or any(
        name == each.name for arm in leaf.choices for each in arm.case.chosen()
    )


def _named_by(node: Node) -> Iterator[ast.SchedReadWrite]:
    own = [node, *(() if isinstance(node, ast.SchedReadAdvance) else node.children)]
    if isinstance(node, ast.ReadAdvance):
        own = [node.read]
    return (each for each in own if isinstance(each, ast.SchedReadWrite))


def _may_issue_to(leaf: Leaf, name: str, machine: Machine) -> bool:
    """A unit is also used through a group that the class takes as a whole."""
    listed = (each.resource for each in leaf.sched_class.resources or ())
    return name in listed or name in (machine.pressure(leaf.sched_class) or ())


def _users(sched_model: SchedModel, uses: Callable[[Leaf], bool]) -> list[Entry]:
    def applies(tree: ClassTree) -> bool:
        return any(map(uses, tree.leaves))

    trees = sched_model.resolver.trees.items()
    return _counted("opcode", [op for tree, opcodes in trees if applies(tree) for op in opcodes])


def _counted(noun: str, names: Iterable[str]) -> list[Entry]:
    ordered = sorted(names)
    return [Entry(f"{count(len(ordered), noun)}: {some(ordered, MOST_USERS)}")] if ordered else []
