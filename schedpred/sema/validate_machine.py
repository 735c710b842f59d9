"""The errors in the resources, queues and itineraries of a model that is written in Python."""

from collections.abc import Iterator

from schedpred import ast
from schedpred.language.node import Node, walk
from schedpred.sema.binding import BoundModel
from schedpred.sema.derivation import write_faults
from schedpred.sema.sched_model import SchedModel
from schedpred.support.errors import Problem, unknown_name
from schedpred.support.grouping import group_by

_ONE_EACH = (ast.RetireControlUnit, ast.LoadQueue, ast.StoreQueue, ast.ProcessorItineraries)


def machine_problems(model: BoundModel) -> Iterator[Problem]:
    """An imported model opens with its errors, which leave the opcodes concerned unknown."""
    for sched_model in model.sched_models:
        if not sched_model.imported:
            for node, message in _faults(sched_model):
                yield Problem(message, node.location)


def _faults(sched_model: SchedModel) -> Iterator[tuple[Node, str]]:
    if not sched_model.whole or (machine := sched_model.machine) is None:
        return
    name, definitions = sched_model.declared.name, sched_model.definitions
    for node in walk([sched_model.declared]):
        unknown = [each for each in _resources_named(node) if each not in machine.resources]
        for each in unknown:
            yield node, unknown_name("resource", each, machine.resources, f"on {name}")
        if isinstance(node, ast.WriteDefinition) and not unknown:
            yield from ((node, fault) for fault in write_faults(node, machine))
        elif isinstance(node, ast.ProcResource | ast.ProcResGroup) and not unknown:
            for group in (
                each for each in _resources_named(node) if machine.resources[each].members
            ):
                yield node, f"{node.name} names the group {group}, where it needs a ProcResource"
            if node.name in machine.implied(node.name):
                yield node, f"the Super of {node.name} leads back to it"
            if isinstance(node, ast.ProcResource) and node.units < 0:
                yield node, f"{node.name} has {node.units} units"
        elif isinstance(node, ast.RegisterFile) and not node.physical_registers:
            yield node, "a RegisterFile needs physical registers"
    for kind in _ONE_EACH:
        for second in definitions.of(kind)[1:]:
            yield second, f"{name} has a {kind.__name__} already"
    known = {each.itinerary for each in definitions.of(ast.Sched)} - {""}
    rules = group_by(
        (n, r) for r in definitions.of(ast.ItinRW) for n in set(ast.names_in(r.classes))
    )
    for itinerary, (_, *others) in sorted(rules.items()):
        if itinerary in known:
            yield from ((each, f"{itinerary} is in two ItinRWs on {name}") for each in others)


def _resources_named(node: Node) -> list[str]:
    if isinstance(node, ast.WriteDefinition | ast.ProcResGroup):
        return list(map(ast.resource_name, node.resources))
    if isinstance(node, ast.ProcResource):
        return list(filter(None, [ast.resource_name(node.super)]))
    return [ast.resource_name(node.resource)] if isinstance(node, ast.MemoryQueue) else []
