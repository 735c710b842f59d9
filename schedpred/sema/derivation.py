"""From plain writes and reads to a scheduling class, as llvm-tblgen derives it."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from schedpred import ast
from schedpred.interpret.phrasing import count
from schedpred.language.node import MAX_DEPTH, Node
from schedpred.sema.definitions import Definitions, NoClassError, repeated
from schedpred.sema.machine import Machine
from schedpred.sema.sched_class import Advance, ResourceUse, SchedClass, Status
from schedpred.support.grouping import natural_order

# NumMicroOps has 13 bits. Its two highest values stand for an invalid and a variant class.
INVALID_UOPS = (1 << 13) - 1
VARIANT_UOPS = INVALID_UOPS - 1


class _Defined(NamedTuple):
    """A leaf of a write's sequence, with the aliases and sequences on the way to its figures."""

    name: str
    definition: ast.WriteDefinition
    way: tuple[Node, ...]


class Derivation:
    """Derives the classes of one model. Without a machine, just latencies and micro-ops."""

    def __init__(self, definitions: Definitions, machine: Machine | None) -> None:
        self._definitions = definitions
        self._machine = machine
        self._leaves: dict[str, list[_Defined]] = {}
        self._uses: dict[int, list[ResourceUse]] = {}
        self._advances: dict[str, tuple[ast.ReadDefinition | None, list[Node]]] = {}
        self._derived: dict[object, tuple[SchedClass, list[Node]]] = {}
        self._implied = cache(machine.implied) if machine else None

    def derive(
        self, writes: Sequence[Sequence[ast.SchedReadWrite]], reads: Sequence[ast.SchedReadWrite]
    ) -> tuple[SchedClass, list[Node]]:
        """The class, and the records that decide it."""
        key = tuple([tuple([w.name for w in each]) for each in writes]), *[r.name for r in reads]
        if (known := self._derived.get(key)) is None:
            origin: list[Node] = []
            try:
                known = self._derive(writes, reads, origin), origin
            except NoClassError as error:
                known = self.failure(error), [*origin, *error.places]
            self._derived[key] = known
        return known

    def failure(self, error: NoClassError) -> SchedClass:
        if self._definitions.whole and not self._definitions.of(ast.PackagedClasses):
            reason = f"llvm-tblgen rejects this: {error}"
            return SchedClass(status=Status.REJECTED, reason=reason, error=str(error))
        return SchedClass(status=Status.NOT_RECORDED, reason=str(error))

    def _derive(
        self,
        writes: Sequence[Sequence[ast.SchedReadWrite]],
        reads: Sequence[ast.SchedReadWrite],
        origin: list[Node],
    ) -> SchedClass:
        latencies, last_leaves, uops, unsupported = [], [], 0, ""
        counted: list[ast.WriteDefinition] = []
        for operand in writes:
            if not (leaves := [each for write in operand for each in self._leaves_of(write)]):
                raise NoClassError(f"{operand[0].name} is an empty sequence", *operand)
            latency = 0
            for name, definition, way in leaves:
                origin += [*way, definition]
                if definition.unsupported:
                    # This ends the one result. Later ones add to the count, which then wraps.
                    uops, unsupported = INVALID_UOPS, name
                    break
                latency += definition.latency
                uops = (uops + definition.uops) & INVALID_UOPS
                counted.append(definition)
            latencies.append(_as_16_bits(latency))
            last_leaves.append(leaves[-1].name)
        resources = self._resources(counted)
        advances: list[Advance] = []
        for use, read in enumerate(reads):
            advance, way_to_it = self._advance_of(read)
            origin += way_to_it
            if advance is not None and advance.unsupported:
                uops, unsupported = INVALID_UOPS, read.name
                break
            advances += _entries(use, advance) if advance is not None else ()
        if uops >= VARIANT_UOPS or not writes:
            reason = f"{uops:,} micro-ops are LLVM's mark for a class without figures"
            if unsupported:
                reason = f"{unsupported} is unsupported on {self._definitions.name}"
            return SchedClass(
                status=Status.INVALID, reason=reason if writes else "the arm selects no write"
            )
        if self._machine is None:
            reason = f"resources and read advances are not recorded in {self._definitions.name}"
            return SchedClass(write_latencies=tuple(latencies), uops=uops, reason=reason)
        return SchedClass(
            write_latencies=tuple(latencies),
            write_ids=tuple(
                [name if name in self._definitions.valid_writes else "" for name in last_leaves]
            ),
            uops=uops,
            resources=resources,
            read_advances=tuple(advances),
            begin_group=any(each.begin_group or each.single_issue for each in counted),
            end_group=any(each.end_group or each.single_issue for each in counted),
            retire_ooo=any(each.retire_ooo for each in counted),
        )

    def _leaves_of(self, write: ast.SchedReadWrite, depth: int = 0) -> list[_Defined]:
        if (found := self._leaves.get(write.name)) is None:
            if depth > MAX_DEPTH:
                raise NoClassError(f"the alias of {write.name} leads back to it", write)
            if (alias := self._definitions.alias(write)) is not None:
                found = _behind(alias, self._leaves_of(alias.alias, depth + 1))
            elif isinstance(write, ast.WriteSequence):
                once = [each for part in write.writes for each in self._leaves_of(part, depth + 1)]
                found = _behind(write, repeated(write, once))
            else:
                *way, definition = self._definitions.definition(write)
                assert isinstance(definition, ast.WriteDefinition)
                found = [_Defined(write.name, definition, tuple(way))]
            self._leaves[write.name] = found
        return found

    def _advance_of(self, read: ast.SchedReadWrite) -> tuple[ast.ReadDefinition | None, list[Node]]:
        if read.name not in self._advances:
            try:
                way = self._definitions.definition(read)
            except NoClassError:
                if self._machine is not None:
                    raise
                way = []
            last = way[-1] if way else None
            self._advances[read.name] = last if isinstance(last, ast.ReadDefinition) else None, way
        return self._advances[read.name]

    def _resources(self, counted: Sequence[ast.WriteDefinition]) -> tuple[ResourceUse, ...] | None:
        """A resource met again adds its release cycle, and keeps its first acquire cycle."""
        if self._machine is None:
            return None
        found: dict[str, ResourceUse] = {}
        for definition in counted:
            if (uses := self._uses.get(definition.identity)) is None:
                uses = self._uses[definition.identity] = self._list_uses(definition, self._machine)
            for use in uses:
                name, _, release = use
                if (met := found.get(name)) is not None:
                    use = ResourceUse(name, met.acquire, (met.release + release) & 0xFFFF)
                found[name] = use
        return tuple([found[name] for name in sorted(found, key=self._machine.numbers.__getitem__)])

    def _list_uses(self, definition: ast.WriteDefinition, machine: Machine) -> list[ResourceUse]:
        assert self._implied is not None
        for fault in write_faults(definition, machine):
            raise NoClassError(fault, definition)
        cycles = zip_longest(
            definition.acquire_at_cycles, definition.release_at_cycles, definition.resources
        )
        listed = [
            ResourceUse(
                ast.resource_name(each), acquire or 0, (1 if release is None else release) & 0xFFFF
            )
            for acquire, release, each in cycles
        ]
        implied = (ResourceUse(n, a, r) for name, a, r in listed for n in self._implied(name))
        return [*listed, *implied]


def write_faults(definition: ast.WriteDefinition, machine: Machine) -> Iterator[str]:
    """Why llvm-tblgen rejects this write, once an opcode uses it."""
    name = ast.defined_name(definition)
    for resource in map(ast.resource_name, definition.resources):
        if resource not in machine.resources:
            yield f"{name} lists {resource}, which is no resource of this model"
    listed = len(definition.resources)
    for field, cycles in (
        ("ReleaseAtCycles", definition.release_at_cycles),
        ("AcquireAtCycles", definition.acquire_at_cycles),
    ):
        if cycles and len(cycles) != listed:
            yield f"{name} has {count(listed, 'resource')}, and {len(cycles)} in its {field}"
            return
    pairs = zip(
        definition.acquire_at_cycles or [0] * listed,
        definition.release_at_cycles or [1] * listed,
        strict=True,
    )
    for acquire, release in pairs:
        if not 0 <= acquire <= release:
            yield f"{name} acquires a resource in cycle {acquire} and releases it in {release}"


def _behind(record: Node, leaves: Sequence[_Defined]) -> list[_Defined]:
    return [_Defined(name, definition, (record, *way)) for name, definition, way in leaves]


def _entries(use: int, advance: ast.ReadDefinition) -> list[Advance]:
    if not advance.writes:
        return [Advance(use, "", advance.cycles)]
    tuned = zip(advance.writes, [*advance.tunables, *[0] * len(advance.writes)], strict=False)
    entries = [Advance(use, write.name, advance.cycles + more) for write, more in tuned]
    return sorted(entries, key=lambda each: (natural_order(each.write), each.cycles))


def _as_16_bits(cycles: int) -> int:
    return (cycles + 0x8000) % 0x10000 - 0x8000
