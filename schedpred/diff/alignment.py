"""Pairs the class trees of two scheduling models, and passes over those that no edit reaches."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import zip_longest

from schedpred import ast
from schedpred.sema.machine import Machine
from schedpred.sema.resolver import ClassTree
from schedpred.sema.sched_model import SchedModel
from schedpred.support.grouping import group_by

TreePairs = Mapping[tuple[ClassTree, ClassTree], list[str]]


class SharedOpcodes:
    """The opcodes of both targets. What they declare by themselves holds on every model."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._common: list[OpcodeGroup] | None = None

    def groups(self, old: SchedModel, new: SchedModel) -> list["OpcodeGroup"]:
        """By their SchedRW and itinerary class on both sides."""
        is_common = old.imported and new.imported  # A model in Python may add a SchedRW.
        if self._common is not None and is_common:
            return self._common
        before, after = old.resolver.defaults, new.resolver.defaults
        alike = group_by(
            ((_identity(before.get(n)), _identity(after.get(n))), n) for n in self.names
        )
        groups = [OpcodeGroup(before.get(n[0]), after.get(n[0]), n) for n in alike.values()]
        if is_common:
            self._common = groups
        return groups


class OpcodeGroup:
    def __init__(self, old: ast.Sched | None, new: ast.Sched | None, opcodes: list[str]) -> None:
        self.old, self.new, self.opcodes = old, new, opcodes
        self.listed = _listed_alike(old, new)


def _identity(rule: ast.ReadWriteRule | None) -> int | None:
    return None if rule is None else rule.identity


def _listed_alike(
    old: ast.ReadWriteRule | None, new: ast.ReadWriteRule | None
) -> dict[str, ast.SchedReadWrite] | None:
    """The writes and reads of two rules, by name, if they list the same."""
    before, after = ([] if rule is None else rule.listed() for rule in (old, new))
    return {each.name: each for each in after} if before == after else None


def tree_pairs(old: SchedModel, new: SchedModel, shared: SharedOpcodes, every: bool) -> TreePairs:
    """The opcodes under each pair of trees. Unless `every` is set, some equal ones are left out."""
    before, after = old.resolver, new.resolver
    if not all(each.imported and each.whole for each in (old, new)):
        opcodes = shared.names
        if not (old.whole and new.whole) or (not every and _have_the_same_tables(old, new)):
            # A partial model records no other, and can be judged against another's variants.
            own = (
                each.variant_trees if each.imported and each.whole else each.resolver.inst_rws
                for each in (old, new)
            )
            opcodes = sorted(set().union(*own).intersection(opcodes))
        return group_by(((before.resolve(each), after.resolve(each)), each) for each in opcodes)
    edits = None if every else _Edits.between(old, new)
    bound = {*before.inst_rws, *after.inst_rws}
    found: dict[tuple[ClassTree, ClassTree], list[str]] = {}

    def add(opcodes: list[str]) -> None:
        found.setdefault((before.resolve(opcodes[0]), after.resolve(opcodes[0])), []).extend(
            opcodes
        )

    overlapping = {*before.overlaps, *after.overlaps}
    by_inst_rws: dict[tuple[int, int], dict[str, ast.SchedReadWrite] | None] = {}
    for group in shared.groups(old, new):
        rest = group.opcodes
        if not bound.isdisjoint(rest):
            rules: dict[object, list[str]] = {}
            for opcode in rest:
                a, b = before.inst_rws.get(opcode), after.inst_rws.get(opcode)
                key = -1 if a is None else a.identity, -1 if b is None else b.identity
                if key not in by_inst_rws:
                    by_inst_rws[key] = None if a is None or b is None else _listed_alike(a, b)
                rules.setdefault(opcode if opcode in overlapping else key, []).append(opcode)
            rest = rules.pop((-1, -1), [])
            for shared_key, opcodes in rules.items():
                listed = by_inst_rws.get(shared_key)  # type: ignore[call-overload]
                if edits is None or edits.reach(listed):
                    add(opcodes)
        if rest and (edits is None or edits.reach(group.listed)):
            add(rest)
    return found


def _have_the_same_tables(old: SchedModel, new: SchedModel) -> bool:
    """Whether packaged tables give both the same classes, in which no opcode depends on another."""
    if not (old.packaged and new.packaged and old.machine and new.machine):
        return False
    before, after = (
        (each.declaration, machine.issue_width, machine.resources)
        for each, machine in ((old.packaged, old.machine), (new.packaged, new.machine))
    )
    return before == after and not new.packaged.has_valid_writes


class _Edits:
    """Tells which writes and reads surely mean the same on both sides. It may err toward no."""

    def __init__(self, old: SchedModel, new: SchedModel, machines: tuple[Machine, Machine]) -> None:
        self._old, self._new = old.definitions, new.definitions
        self._machines = machines
        self._relisted = self._old.valid_writes ^ self._new.valid_writes
        self._untouched: set[str] = set()
        self._touched: set[str] = set()

    @classmethod
    def between(cls, old: SchedModel, new: SchedModel) -> "_Edits | None":
        if old.machine is None or new.machine is None:
            return None
        if any(each.definitions.of(ast.ItinRW) for each in (old, new)):
            return None
        same = old.resolver.has_classes == new.resolver.has_classes
        return cls(old, new, (old.machine, new.machine)) if same else None

    def reach(self, listed: Mapping[str, ast.SchedReadWrite] | None) -> bool:
        if listed is None:
            return True
        return not (
            listed.keys() <= self._untouched or all(map(self._is_untouched, listed.values()))
        )

    def _is_untouched(self, item: ast.SchedReadWrite) -> bool:
        """Of a write or read whose own record is equal on both sides."""
        if item.name not in self._untouched and item.name not in self._touched:
            self._touched.add(item.name)  # So that a cycle of aliases ends.
            if self._means_the_same(item):
                self._untouched.add(item.name)
        return item.name in self._untouched

    def _means_the_same(self, item: ast.SchedReadWrite) -> bool:
        name = item.name
        aliases, defining = self._new.aliases.get(name, []), self._new.defining.get(name, [])
        if aliases != self._old.aliases.get(name, []) or defining != self._old.defining.get(
            name, []
        ):
            return False
        # A predicate may read the target, and a read's ValidWrites depend on who makes them.
        if isinstance(item, ast.SchedVariant) or name in self._relisted:
            return False
        for record in (item, *defining):
            if isinstance(record, ast.ReadDefinition) and record.writes:
                return False
            if isinstance(record, ast.WriteDefinition) and not self._costs_the_same(record):
                return False
        parts = item.writes if isinstance(item, ast.WriteSequence) else ()
        return all(map(self._is_untouched, [*parts, *(each.alias for each in aliases)]))

    def _costs_the_same(self, write: ast.WriteDefinition) -> bool:
        old, new = self._machines
        if write.unsupported:
            return True
        if any(write.acquire_at_cycles) and old.counts_from_acquire != new.counts_from_acquire:
            return False
        # Throughput falls back on the issue width where no resource is held.
        cycles = zip_longest(write.acquire_at_cycles, write.release_at_cycles, fillvalue=0)
        if old.issue_width != new.issue_width and (
            not write.resources or any(a >= r for a, r in cycles)
        ):
            return False
        return self._same_resources.issuperset(map(ast.resource_name, write.resources))

    @cached_property
    def _same_resources(self) -> set[str]:
        def meaning(machine: Machine, name: str) -> list[tuple[str, int]]:
            return [
                (each, machine.resources[each].units) for each in (name, *machine.implied(name))
            ]

        old, new = self._machines
        shared = old.resources.keys() & new.resources.keys()
        return {name for name in shared if meaning(old, name) == meaning(new, name)}
