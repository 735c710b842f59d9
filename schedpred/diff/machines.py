"""Compares what belongs to no opcode: the machine model, resources, register files and queues."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, repeat

from msgspec import Struct

from schedpred import ast
from schedpred.diff.matching import Role
from schedpred.diff.results import Change, ChangeWitness, Difference, Root
from schedpred.diff.roots import root_at
from schedpred.interpret.phrasing import count, some
from schedpred.language.node import Node
from schedpred.language.vocabulary import field_name
from schedpred.sema.machine import DEFAULTS, Machine
from schedpred.sema.sched_class import SchedClass
from schedpred.sema.sched_model import SchedModel

MOST_LISTED = 8
_FLAGS = ("post_ra_scheduler", "complete_model", "enable_intervals")
Fields = dict[str, object]


class MachineRecord(Struct, frozen=True):
    """A record of the machine, with its fields as LLVM's tables have them."""

    node: Node
    fields: Fields


def resource_roles(machine: Machine, classes: Sequence[SchedClass]) -> dict[str, Role]:
    """Both sides number their classes alike."""
    uses: dict[str, set[object]] = {name: set() for name in machine.resources}
    for number, sched_class in enumerate(classes):
        for name, acquire, release in sched_class.resources or ():
            uses[name].update((number, (number, acquire, release)))
    neighbours: dict[str, set[tuple[str, str]]] = {name: set() for name in machine.resources}
    for name, resource in machine.resources.items():
        related = [*zip(repeat("member"), resource.members), ("super", resource.super)]
        for relation, other in (each for each in related if each[1]):
            neighbours[name].add((relation, other))
            neighbours[other].add((f"{relation} of", name))
    queues = machine.load_queue, machine.store_queue
    return {
        name: Role(
            uses[name],
            (each.units, each.buffer_size, len(each.members), *(name == q for q in queues)),
            neighbours[name],
        )
        for name, each in machine.resources.items()
    }


def model_fields(sched_model: SchedModel) -> Fields:
    fields = {name: getattr(sched_model.machine, name) for name in (*DEFAULTS, *_FLAGS)}
    fields["unsupported_features"] = sorted(set(sched_model.declared.unsupported_features))
    return {field_name(ast.SchedMachineModel, name): value for name, value in fields.items()}


def _resources(sched_model: SchedModel, names: Mapping[str, str]) -> dict[str, MachineRecord]:
    """Under their new names."""
    assert sched_model.machine is not None
    found = {}
    for node in sched_model.definitions.of(ast.ProcResourceKind):
        own = sched_model.machine.resources[node.name]
        members = sorted(names.get(each, each) for each in own.members)
        fields: Fields = {"Resources": members} if members else {"NumUnits": own.units}
        fields |= {"Super": names.get(own.super, own.super) or None, "BufferSize": own.buffer_size}
        found[names.get(node.name, f" {node.name}") if names else node.name] = MachineRecord(
            node, fields
        )
    return found


def _register_file(node: ast.RegisterFile) -> MachineRecord:
    classes = ast.names_in(node.register_classes)
    costs = zip(classes, chain(node.costs, repeat(1)), strict=False)
    eliminated = zip(classes, node.allow_move_elimination, strict=False)
    fields: Fields = {
        "NumPhysRegs": node.physical_registers,
        "RegCosts": sorted(f"{name}={cost}" for name, cost in costs),
        "AllowMoveElimination": sorted(name for name, allowed in eliminated if allowed),
        "MaxMovesEliminatedPerCycle": node.max_moves_eliminated,
        "AllowZeroMoveEliminationOnly": node.zero_moves_only,
    }
    return MachineRecord(node, fields)


def _register_files(
    old: Machine, new: Machine
) -> Iterator[tuple[MachineRecord | None, MachineRecord | None]]:
    """Paired by the register classes that they rename."""
    left = list(map(_register_file, old.register_files))
    right = list(map(_register_file, new.register_files))
    for after in list(right):
        if before := next((each for each in left if each.fields == after.fields), None):
            left.remove(before)
            right.remove(after)
    for after in right:
        classes = set(getattr(after.node, "register_classes", ()))
        alike = (
            p
            for p in left
            if p.node.record == after.node.record
            or classes.intersection(getattr(p.node, "register_classes", ()))
        )
        if before := next(alike, None):
            left.remove(before)
        yield before, after
    yield from zip(left, repeat(None))


def _singles(sched_model: SchedModel, names: Mapping[str, str]) -> Iterator[MachineRecord | None]:
    """The retire control unit and the two queues."""
    assert sched_model.machine is not None
    if (unit := sched_model.machine.retire_unit) is None:
        yield None
    else:
        sizes = max(unit.reorder_buffer_size, 0), max(unit.max_retire_per_cycle, 0)
        yield MachineRecord(unit, {"ReorderBufferSize": sizes[0], "MaxRetirePerCycle": sizes[1]})
    for kind in (ast.LoadQueue, ast.StoreQueue):
        if queues := sched_model.definitions.of(kind):
            name = ast.resource_name(queues[-1].resource)
            yield MachineRecord(queues[-1], {"QueueDescriptor": names.get(name, name)})
        else:
            yield None


def machine_changes(
    old: SchedModel, new: SchedModel, cpus: list[str], names: Mapping[str, str] | None
) -> Iterator[Change]:
    """`names` has the new name of each resource. It is None if the resources do not correspond."""
    assert old.machine is not None and new.machine is not None
    pairs: list[tuple[MachineRecord | None, MachineRecord | None]] = [
        (
            MachineRecord(old.declared, model_fields(old)),
            MachineRecord(new.declared, model_fields(new)),
        )
    ]
    singles = list(zip(_singles(old, names or {}), _singles(new, {}), strict=True))
    if names is not None:
        before, after = _resources(old, names), _resources(new, {})
        pairs += ((before.get(name), after.get(name)) for name in {**after, **before})
    else:
        yield from _unrelated_resources(old, new, cpus)
        singles = [pair for pair in singles if None in pair or pair is singles[0]]
    for was, now in (*pairs, *singles, *_register_files(old.machine, new.machine)):
        yield from _changes(was, now, cpus)


def _unrelated_resources(old: SchedModel, new: SchedModel, cpus: list[str]) -> Iterator[Change]:
    before, after = (
        {name: part.fields for name, part in _resources(each, {}).items()} for each in (old, new)
    )
    if before or after:
        what = "resources, compared by throughput alone:"
        difference = Difference(what, _resource_counts(old), _resource_counts(new))
        yield parameter_change(root_at(new.declared), cpus, difference, before, after)


def _resource_counts(sched_model: SchedModel) -> str:
    resources = sched_model.machine.resources.values() if sched_model.machine else ()
    units = sum(each.units for each in resources if not each.members)
    return f"{len(resources)} ({count(units, 'unit')})"


def parameter_change(
    root: Root, cpus: list[str], difference: Difference, old: object, new: object
) -> Change:
    return Change(
        kind="parameter",
        subject=root.record,
        cpus=cpus,
        roots=(root,),
        differences=(difference,),
        find_witness=lambda: ChangeWitness(old, new),
    )


def _changes(
    old: MachineRecord | None, new: MachineRecord | None, cpus: list[str]
) -> Iterator[Change]:
    if old is not None and new is not None:
        for name in {**old.fields, **new.fields}:
            if (was := old.fields.get(name)) != (now := new.fields.get(name)):
                difference = Difference(name, *_side_by_side(was, now))
                yield parameter_change(root_at(new.node), cpus, difference, was, now)
    elif (part := old or new) is not None:
        values = old and old.fields, new and new.fields
        root = root_at(part.node, removed=new is None)
        yield parameter_change(
            root, cpus, Difference("", spelled(values[0]), spelled(values[1])), *values
        )


def _side_by_side(old: object, new: object) -> tuple[str, str]:
    """Of long lists, only what differs."""
    if isinstance(old, list) and isinstance(new, list) and len(old) + len(new) > 10:
        common = set(old) & set(new)
        own = ([spelled(each) for each in side if each not in common] for side in (old, new))
        rest = ["..."] if common else []
        old, new = ([some(each, MOST_LISTED), *rest] if each else rest for each in own)
    return spelled(old), spelled(new)


def spelled(value: object) -> str:
    if isinstance(value, dict):
        stated = (
            f"{name} {spelled(own)}" for name, own in value.items() if own not in (None, -1, [])
        )
        return f"({', '.join(stated)})"
    if isinstance(value, list):
        return f"[{', '.join(map(spelled, value))}]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
