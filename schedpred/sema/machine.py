"""LLVM's MCSchedModel: a processor's parameters and resources, and what a class costs on them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property

from msgspec import Struct

from schedpred import ast
from schedpred.sema.definitions import Definitions
from schedpred.sema.sched_class import SchedClass
from schedpred.support.grouping import natural_order

# What a field of the machine model is where it is left at -1.
DEFAULTS = {
    "issue_width": 1,
    "micro_op_buffer_size": 0,
    "loop_micro_op_buffer_size": 0,
    "load_latency": 4,
    "high_latency": 10,
    "mispredict_penalty": 10,
}


class Resource(Struct, frozen=True):
    """An MCProcResourceDesc. A group has `members`, and as many units as they have together."""

    name: str
    units: int
    buffer_size: int = -1
    super: str = ""
    members: tuple[str, ...] = ()


class Machine(Struct, frozen=True, kw_only=True, dict=True, eq=False):
    issue_width: int
    micro_op_buffer_size: int
    loop_micro_op_buffer_size: int
    load_latency: int
    high_latency: int
    mispredict_penalty: int
    post_ra_scheduler: bool = False
    complete_model: bool = True
    enable_intervals: bool = False
    # By name, in the order of LLVM's resource numbers.
    resources: Mapping[str, Resource]
    register_files: Sequence[ast.RegisterFile] = ()
    retire_unit: ast.RetireControlUnit | None = None
    # The names of their resources; "" for none.
    load_queue: str = ""
    store_queue: str = ""
    # By itinerary class.
    itineraries: Mapping[str, ast.InstrItinData] = {}
    # Up to LLVM 20, throughput counts a resource from cycle 0 and not from when it is acquired.
    counts_from_acquire: bool = True

    def implied(self, name: str) -> list[str]:
        """What a write that lists this resource uses too: its Supers, and the groups around it."""
        resource, supers = self.resources[name], list[str]()
        held = set(resource.members or [name])
        while resource.super and resource.super not in supers:
            supers.append(resource.super)
            resource = self.resources[resource.super]
        groups = (each for each in self.resources.values() if each.members and each.name != name)
        return supers + [each.name for each in groups if held.issubset(each.members)]

    @cached_property
    def numbers(self) -> Mapping[str, int]:
        return {name: number for number, name in enumerate(self.resources, 1)}

    def rthroughput(self, sched_class: SchedClass) -> float | None:
        """Reciprocal throughput: that of the busiest resource, or else of the issue width."""
        if sched_class.resources is None or sched_class.uops is None:
            return None
        rates = [
            self.resources[name].units / cycles
            for name, acquire, release in sched_class.resources
            if (cycles := release - acquire if self.counts_from_acquire else release)
        ]
        slowest = min(rates) if rates else self.issue_width
        return (1 if rates else sched_class.uops) / slowest if slowest else None

    def usage(self, sched_class: SchedClass) -> dict[str, int]:
        """The cycles on each resource that its parts do not account for, as llvm-mca has them."""
        left = {name: release for name, _, release in sched_class.resources or () if release}
        as_super: Counter[str] = Counter()
        for name, cycles in left.items():
            as_super[self.resources[name].super] += cycles
        order = sorted(left, key=lambda name: len(set(self.resources[name].members)))
        for place, name in enumerate(order):
            held = set(self.resources[name].members or [name])
            for later in order[place + 1 :] if left[name] else ():
                if held.issubset(self.resources[later].members):
                    left[later] = (left[later] - left[name] + as_super[name]) % (1 << 32)
        return {name: left[name] for name in order if left[name]}

    def pressure(self, sched_class: SchedClass) -> dict[str, Fraction] | None:
        """By resource, the cycles on each one of its units. A group's are spread evenly."""
        if sched_class.resources is None:
            return None
        found: dict[str, Fraction] = {}
        for name, cycles in self.usage(sched_class).items():
            resource = self.resources[name]
            for member in (resource.members or [name]) if resource.units else ():
                found[member] = found.get(member, Fraction()) + Fraction(cycles, resource.units)
        return {name: found[name] for name in sorted(found, key=self.numbers.__getitem__)}

    def block(self, counts: Mapping[SchedClass, int]) -> "Block":
        """What a loop of instructions of these classes costs in each round."""
        pressure: dict[str, Fraction] = {}
        usage: Counter[str] = Counter()
        uops = unknown = 0
        for sched_class, count in counts.items():
            if (own := self.pressure(sched_class)) is None or sched_class.uops is None:
                unknown += count
                continue
            uops += sched_class.uops * count
            usage.update({name: n * count for name, n in self.usage(sched_class).items()})
            for name, cycles in own.items():
                pressure[name] = pressure.get(name, Fraction()) + cycles * count
        bounds = {name: n / (self.resources[name].units or 1) for name, n in usage.items()}
        bounds[ISSUE_WIDTH] = uops / (self.issue_width or 1)
        limit = max(bounds, key=bounds.__getitem__)
        ordered = {name: float(pressure[name]) for name in self.resources if name in pressure}
        return Block(uops, ordered, bounds[limit], limit, unknown)


ISSUE_WIDTH = "the issue width"


class Block(Struct, frozen=True):
    uops: int
    pressure: Mapping[str, float]
    # llvm-mca's "Block RThroughput", and the resource that sets it, or `ISSUE_WIDTH`.
    rthroughput: float
    limit: str
    # How many instructions have no figures, and are left out.
    unknown: int


def machine_of(
    declared: ast.SchedMachineModel, definitions: Definitions, llvm_version: int | None
) -> Machine:
    kinds = {each.name: each for each in definitions.of(ast.ProcResourceKind)}

    def resource(name: str) -> Resource:
        if isinstance(node := kinds[name], ast.ProcResource):
            above = ast.resource_name(node.super)
            return Resource(name, node.units, node.buffer_size, above if above in kinds else "")
        assert isinstance(node, ast.ProcResGroup)
        members = tuple(each for each in map(ast.resource_name, node.resources) if each in kinds)
        units = sum(getattr(kinds[each], "units", 0) for each in members)
        return Resource(name, units, node.buffer_size, members=members)

    def queue(kind: type[ast.MemoryQueue]) -> str:
        return next(
            (ast.resource_name(each.resource) for each in reversed(definitions.of(kind))), ""
        )

    stated = {field: getattr(declared, field) for field in DEFAULTS}
    itineraries = definitions.of(ast.ProcessorItineraries)
    return Machine(
        **{name: DEFAULTS[name] if n is None or n < 0 else n for name, n in stated.items()},
        post_ra_scheduler=declared.post_ra_scheduler,
        complete_model=declared.complete_model,
        enable_intervals=declared.enable_intervals,
        resources={name: resource(name) for name in sorted(kinds, key=natural_order)},
        register_files=definitions.of(ast.RegisterFile),
        retire_unit=next(reversed(definitions.of(ast.RetireControlUnit)), None),
        load_queue=queue(ast.LoadQueue),
        store_queue=queue(ast.StoreQueue),
        itineraries={data.itinerary_class: data for each in itineraries for data in each.data},
        counts_from_acquire=(llvm_version or 21) >= 21,
    )
