"""The errors in the resources, queues and itineraries of a model that is written in Python."""

from collections.abc import Collection, Iterable, Iterator

from schedpred import ast
from schedpred.language.node import Node, walk
from schedpred.sema.binding import BoundModel
from schedpred.sema.definitions import Definitions
from schedpred.sema.derivation import write_faults
from schedpred.sema.machine import Machine
from schedpred.sema.sched_model import SchedModel
from schedpred.support.errors import Problem, unknown_name
from schedpred.target.described import DescribedTarget

_ONE_EACH = (ast.RetireControlUnit, ast.LoadQueue, ast.StoreQueue, ast.ProcessorItineraries)
Faults = Iterator[tuple[Node, str]]


def machine_problems(model: BoundModel) -> Iterator[Problem]:
    """An imported model opens with its errors, which leave the opcodes concerned unknown."""
    cpus = [ast.names_in(each.cpus) for each in model.model.sched_models]
    if all(own and own[0] in model.target.processors for own in cpus):
        sched_models = model.sched_models
    else:  # That is an error too, and must not hide these.
        sched_models = [SchedModel(each, 0, model.lowering) for each in model.model.sched_models]
    for sched_model in sched_models:
        if not sched_model.imported and (machine := sched_model.machine) is not None:
            nodes = list(walk(sched_model.declared.declarations))
            for node, message in (
                *_resources(sched_model.definitions, machine, nodes),
                *_repeated(sched_model.definitions),
                *_itineraries(sched_model, nodes),
                *_redeclared(sched_model, nodes),
                *_unsupported_features(sched_model),
            ):
                yield Problem(message, node.location)


def resources_named(node: Node) -> list[str]:
    if isinstance(node, ast.WriteDefinition | ast.ProcResGroup):
        return list(map(ast.resource_name, node.resources))
    if isinstance(node, ast.ProcResource):
        return list(filter(None, [ast.resource_name(node.super)]))
    return [ast.resource_name(node.resource)] if isinstance(node, ast.MemoryQueue) else []


def _unknown(
    node: Node, kind: str, names: Iterable[str], known: Collection[str], where: str
) -> Faults:
    return ((node, unknown_name(kind, n, known, where)) for n in names if n not in known)


def _resources(definitions: Definitions, machine: Machine, nodes: Iterable[Node]) -> Faults:
    known, where = machine.resources, f"on {definitions.name}"
    for node in nodes:
        if unknown := list(_unknown(node, "resource", resources_named(node), known, where)):
            yield from unknown
        elif isinstance(node, ast.WriteDefinition):
            # llvm-tblgen reads the cycles only of writes in use, and LLVM has others with faults.
            faults = list(write_faults(node, machine))
            if faults and ast.defined_name(node) in _writes_in_use(definitions):
                yield from ((node, each) for each in faults)
        elif isinstance(node, ast.ProcResource | ast.ProcResGroup):
            for group in (each for each in resources_named(node) if known[each].members):
                yield node, f"{node.name} names the group {group}, where it needs a ProcResource"
            if node.name in machine.implied(node.name):
                yield node, f"the Super of {node.name} leads back to it"
            if isinstance(node, ast.ProcResource) and node.units < 0:
                yield node, f"{node.name} has {node.units} units"
        elif isinstance(node, ast.RegisterFile) and not node.physical_registers:
            yield node, "a RegisterFile needs physical registers"


def _writes_in_use(definitions: Definitions) -> set[str]:
    used: set[str] = set()
    pending: list[Node] = [*definitions.of(ast.ReadWriteRule)]
    while pending:
        fresh = {each.name for each in walk(pending) if isinstance(each, ast.SchedWrite)} - used
        used |= fresh
        pending = [alias for name in fresh for alias in definitions.aliases.get(name, ())]
    return used


def _repeated(definitions: Definitions) -> Faults:
    for kind in _ONE_EACH:
        for second in definitions.of(kind)[1:]:
            yield second, f"{definitions.name} has a {kind.__name__} already"
    known = {each.itinerary for each in definitions.of(ast.Sched)} - {""}
    for itinerary, (_, *others) in sorted(definitions.itin_rws.items()):
        for each in others if itinerary in known else ():
            yield each, f"{itinerary} is in two ItinRWs on {definitions.name}"


def _itineraries(sched_model: SchedModel, nodes: Iterable[Node]) -> Faults:
    definitions, target = sched_model.definitions, sched_model.target
    defs = [each for each in definitions.of(ast.NamedDefs) if each.kind == "InstrItinClass"]
    classes = {name for each in defs for name in each.names}
    classes.update(each.itinerary for each in definitions.of(ast.Sched) if each.itinerary)

    def unknown_classes(node: Node, names: Iterable[str]) -> Faults:
        if defs or isinstance(target, DescribedTarget):  # The others do not record theirs.
            yield from _unknown(node, "itinerary class", names, classes, f"in {target.name}")

    for node in nodes:
        if isinstance(node, ast.ItinRW):
            yield from unknown_classes(node, ast.names_in(node.classes))
        elif isinstance(node, ast.ProcessorItineraries):
            units, bypasses = (
                ast.names_in(node.units),
                [ast.NO_BYPASS, *ast.names_in(node.bypasses)],
            )
            where = "in these itineraries"
            for data in node.data:
                yield from unknown_classes(data, [data.itinerary_class])
                yield from _unknown(data, "bypass", ast.names_in(data.bypasses), bypasses, where)
                for stage in data.stages:
                    yield from _unknown(stage, "unit", ast.names_in(stage.units), units, where)


def _redeclared(sched_model: SchedModel, nodes: Iterable[Node]) -> Faults:
    """A name has one meaning, and what holds on every model of the target has given it one."""
    shared = ast.loaded(sched_model.target.declarations)
    aliases = (each.alias for each in shared if isinstance(each, ast.SchedAlias))
    advances = [each for each in aliases if isinstance(each, ast.SchedReadAdvance)]
    used = walk([*(each for each in shared if isinstance(each, ast.Sched)), *advances])
    theirs = {each.name: each for each in used if isinstance(each, ast.SchedReadWrite)}
    for node in nodes:
        if isinstance(node, ast.SchedReadWrite) and theirs.get(node.name, node) != node:
            yield node, f"the target declares {node.name} otherwise, as {theirs[node.name]!r}"


def _unsupported_features(sched_model: SchedModel) -> Faults:
    target, declared = sched_model.target, sched_model.declared
    if target.predicates and declared.unsupported_features:
        # LLVM's own models list some that no instruction needs.
        imported = target.source.sched_models if target.source else ()
        known = {*target.predicates, *(n for each in imported for n in each.unsupported_features)}
        where = f"among those of {target.name}'s instructions"
        yield from _unknown(declared, "Predicate", declared.unsupported_features, known, where)
