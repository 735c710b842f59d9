"""Compares the scheduling class of every opcode between two scheduling models."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import zip_longest

from schedpred import ast
from schedpred.diff import figures
from schedpred.diff.alignment import SharedOpcodes, TreePairs, tree_pairs
from schedpred.diff.forwarding import Forwarding
from schedpred.diff.machines import resource_roles
from schedpred.diff.matching import match
from schedpred.diff.results import Difference, Trend
from schedpred.diff.roots import ReadWriteNames, RootFinder, edited_resources
from schedpred.diff.transitions import Delta
from schedpred.query.class_words import FLAGS
from schedpred.sema.definitions import NoClassError
from schedpred.sema.resolver import ClassTree, Leaf
from schedpred.sema.sched_class import SchedClass, Status
from schedpred.sema.sched_model import SchedModel

# Two models have corresponding resources if they declare them alike, and this share of their
# classes hold the same ones.
LEAST_AGREEMENT = 0.5


class ClassComparison:
    """`moved` says that the two are different models, with no edit to blame."""

    def __init__(
        self, old: SchedModel, new: SchedModel, shared: SharedOpcodes, moved: bool
    ) -> None:
        self.old, self.new, self._moved = old, new, moved
        self._machines = old.machine, new.machine
        self.names = ReadWriteNames(old, new, self._equal_leaves)
        self._align(tree_pairs(old, new, shared, every=moved))
        declared = old.machine.resources if old.machine else {}
        if not moved and any(a != b and b in declared for a, b in self.resources.items()):
            # Names were exchanged, so classes that read the same may differ.
            self._align(tree_pairs(old, new, shared, every=True))
        self._forwarding = Forwarding(
            self._classes, old.definitions.valid_writes, new.definitions.valid_writes
        )
        self._roots = RootFinder(old, new, self.names, self.resources)
        self._of_classes = cache(self._compare_classes)
        self._renamed_uses = cache(partial(figures.renamed_uses, names=self.resources))
        self.judge = cache(self._judge)

    def _align(self, trees: TreePairs) -> None:
        self.trees = trees
        self._leaves = [pair for old, new in trees for pair in _aligned(old, new)]
        self._classes = list(dict.fromkeys((a.sched_class, b.sched_class) for a, b in self._leaves))
        self.resources: Mapping[str, str] = {}
        self.resources_correspond = True
        if self.old.machine is None or self.new.machine is None:
            return
        holding = [(a, b) for a, b in self._classes if a.resources and b.resources]

        def disagreeing(names: Mapping[str, str]) -> Iterator[bool]:
            return (
                figures.renamed_uses(a.resources, names) != set(b.resources or ())
                for a, b in holding
            )

        roles = (
            resource_roles(self.old.machine, [a for a, _ in holding]),
            resource_roles(self.new.machine, [b for _, b in holding]),
        )
        self.resources = match(*roles, lambda names: not any(disagreeing(names)))
        if self._moved:
            agreeing = sum(
                {self.resources.get(each.resource) for each in a.resources or ()}
                == {each.resource for each in b.resources or ()}
                for a, b in holding
            )
            edited = edited_resources(self.old.machine, self.new.machine, self.resources)
            are_used_alike = agreeing >= LEAST_AGREEMENT * len(holding)
            self.resources_correspond = are_used_alike and not any(edited)

    def _differ_in_resources(self, old: Leaf, new: Leaf) -> bool:
        before, after = old.sched_class, new.sched_class
        if before.resources is None or after.resources is None:
            return False
        return self._renamed_uses(before.resources) != set(after.resources)

    def _compare_classes(self, old: SchedClass, new: SchedClass) -> tuple[Difference, ...]:
        """All but their resources."""
        if old.status != new.status:
            texts = (
                figures.in_brief(old, self._machines[0]),
                figures.in_brief(new, self._machines[1]),
            )
            return (Difference("", f"({texts[0]})", f"({texts[1]})", Trend.VALIDITY),)
        if old.status is not Status.VALID:
            return ()
        found = list(figures.of_valid_classes(old, new, self._machines))
        if old.read_advances is not None and new.read_advances is not None:
            found += self._forwarding.of_reader(old.read_advances, new.read_advances)
            found += self._forwarding.of_writer(old.write_ids, new.write_ids)
        return tuple(found)

    def _differences(self, old: Leaf, new: Leaf) -> tuple[Difference, ...]:
        differences = self._of_classes(old.sched_class, new.sched_class)
        if self.resources_correspond and self._differ_in_resources(old, new):
            return (*differences, figures.of_resources(old, new, self.resources))
        return differences

    def _judge(self, old: Leaf, new: Leaf) -> Delta | None:
        differences = self._differences(old, new)
        if Status.NOT_RECORDED in (old.sched_class.status, new.sched_class.status):
            differences = self._of_selections(old, new)
        if not differences:
            return None
        roots = () if self._moved else self._roots.of(old, new) or self._roots.of_machine(old, new)
        variants = (arm.variant.name for arm in (*new.choices, *old.choices))
        names = (*variants, *(each.record for each in roots), *_names(new), *_names(old))
        return Delta(next(iter(names), self.new.declared.name), differences, roots)

    def _of_selections(self, old: Leaf, new: Leaf) -> tuple[Difference, ...]:
        """Where a side lacks figures, what the variants select is all that can be compared."""
        same_status = old.sched_class.status == new.sched_class.status
        if not (old.choices or new.choices):
            return ()
        if self._select_alike(old, new) and (same_status or self.old.whole != self.new.whole):
            return ()
        old_text, new_text = (
            f"{' + '.join(_names(leaf))} ({figures.in_brief(leaf.sched_class, machine)})".lstrip()
            for leaf, machine in zip((old, new), self._machines, strict=True)
        )
        return (Difference("", old_text, new_text),)

    def beyond_judging(self) -> list[str]:
        """The opcodes whose records differ in a way that no figure of either side shows."""
        return [
            opcode
            for (old, new), opcodes in self.trees.items()
            if any(self._hides_an_edit(*pair) for pair in _aligned(old, new))
            for opcode in opcodes
        ]

    def _hides_an_edit(self, old: Leaf, new: Leaf) -> bool:
        statuses = {old.sched_class.status, new.sched_class.status}
        if self.old.whole != self.new.whole or self.judge(old, new) is not None:
            return False
        if statuses & {Status.NOT_RECORDED, Status.REJECTED}:
            may_be_edited = not self._moved and old.origin != new.origin
            is_edited = may_be_edited and bool(self._roots.of(old, new))
            return len(statuses) > 1 or is_edited or not self._select_alike(old, new)
        if self.new.whole or statuses != {Status.VALID}:
            return False
        return self._beside_latency(self.old, old) != self._beside_latency(self.new, new)

    def _beside_latency(self, sched_model: SchedModel, leaf: Leaf) -> tuple[object, ...]:
        """What a model without a machine declares of a class, and derives nothing from."""
        writes = [each for each in leaf.origin if isinstance(each, ast.WriteDefinition)]
        # Two CPUs have resources of their own, so only the cycles on them compare.
        held = sorted(
            ("" if self._moved else ast.resource_name(resource), acquire or 0, release or 1)
            for each in writes
            for resource, acquire, release in zip_longest(
                each.resources, each.acquire_at_cycles, each.release_at_cycles
            )
            if resource is not None
        )
        flags = {name for each in writes for name in FLAGS if getattr(each, name)}
        reads = {use: _advance(sched_model, read) for use, read in enumerate(leaf.reads)}
        return held, flags, {use: each for use, each in reads.items() if each is not None}

    def _select_alike(self, old: Leaf, new: Leaf) -> bool:
        before, after = _names(old), _names(new)
        return len(before) == len(after) and all(map(self.names.may_be_one, before, after))

    def _equal_leaves(self) -> Iterator[tuple[Leaf, Leaf]]:
        return (pair for pair in self._leaves if not self._differences(*pair))


def _advance(sched_model: SchedModel, read: ast.SchedReadWrite) -> object:
    """None for no advance, and the read's name where the model does not define it."""
    try:
        way = sched_model.definitions.definition(read)
    except NoClassError:
        return read.name
    if not (way and isinstance(last := way[-1], ast.ReadDefinition)):
        return None
    fields = last.cycles, [each.name for each in last.writes], last.tunables, last.unsupported
    return fields if any(fields) else None


def _names(leaf: Leaf) -> list[str]:
    return [each.name for each in (*(w for result in leaf.writes for w in result), *leaf.reads)]


def _aligned(old: ClassTree, new: ClassTree) -> Iterator[tuple[Leaf, Leaf]]:
    """Leaves that probably stand for one another. They only serve to match names."""
    if not (old.branches or new.branches):
        yield old.leaves[0], new.leaves[0]
        return

    def guards(leaf: Leaf) -> tuple[object, ...]:
        return tuple(arm.case.predicate for arm in leaf.choices if not arm.case.is_default())

    left = {guards(leaf): leaf for leaf in reversed(old.leaves)}
    paired = [(left.pop(guards(leaf), None), leaf) for leaf in new.leaves]
    spare = reversed(left.values())
    for before, after in paired:
        if (before := before or next(spare, None)) is not None:
            yield before, after
