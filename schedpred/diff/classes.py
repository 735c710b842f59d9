"""Compares the scheduling class of every opcode between two scheduling models."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property

from schedpred import ast
from schedpred.diff import figures
from schedpred.diff.alignment import SharedOpcodes, TreePairs, tree_pairs, valid_writes
from schedpred.diff.forwarding import Forwarding
from schedpred.diff.machines import resource_roles
from schedpred.diff.matching import match
from schedpred.diff.results import Difference, Root, Trend
from schedpred.diff.roots import Names, RootFinder, root_at
from schedpred.diff.transitions import Delta
from schedpred.sema.machine import Resource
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
        self.names = Names(old, new, self._equal_leaves)
        self._align(tree_pairs(old, new, shared, every=moved))
        shared_names = {
            a
            for a, b in self.resources.items()
            if a != b and new.machine and a in new.machine.resources
        }
        if shared_names and not moved:
            # Names were exchanged, so classes that read the same may differ.
            self._align(tree_pairs(old, new, shared, every=True))
        self._forwarding = Forwarding(self._classes, valid_writes(old), valid_writes(new))
        self._roots = RootFinder(self.names, self.resources)
        self._of_classes = cache(self._compare_classes)
        self._renamed_uses = cache(
            lambda each: figures.renamed_uses(each.resources, self.resources)
        )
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
            before = {
                self.resources.get(name): _structure(each, self.resources)
                for name, each in self.old.machine.resources.items()
            }
            after = {
                name: _structure(each, {}) for name, each in self.new.machine.resources.items()
            }
            self.resources_correspond = before == after and agreeing >= LEAST_AGREEMENT * len(
                holding
            )

    def _differ_in_resources(self, old: Leaf, new: Leaf) -> bool:
        before, after = old.sched_class, new.sched_class
        if before.resources is None or after.resources is None:
            return False
        return self._renamed_uses(before) != set(after.resources)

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
        roots = () if self._moved else self._roots.of(old, new) or self._machine_roots(old, new)
        variants = [arm.variant.name for arm in (*new.choices, *old.choices)]
        own = (
            [root.record for root in roots]
            or _names(new)
            or _names(old)
            or [self.new.declared.name]
        )
        return Delta((variants or own)[0], differences, roots)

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

    def is_beyond_judging(self, old: Leaf, new: Leaf) -> bool:
        """Whether two plain classes may differ, although a side lacks the figures to tell."""
        statuses = old.sched_class.status, new.sched_class.status
        if Status.NOT_RECORDED not in statuses:
            return False
        return statuses[0] != statuses[1] or not self._select_alike(old, new)

    def _select_alike(self, old: Leaf, new: Leaf) -> bool:
        before, after = _names(old), _names(new)
        return len(before) == len(after) and all(map(self.names.may_be_one, before, after))

    def _machine_roots(self, old: Leaf, new: Leaf) -> tuple[Root, ...]:
        """The same writes cost something else, so a resource or the issue width was edited."""
        held = {each.resource for each in new.sched_class.resources or ()}
        held.update(
            self.resources.get(name, name) for name, _, _ in old.sched_class.resources or ()
        )
        if roots := [root for root, reached in self._edited_resources if reached & held]:
            return tuple(roots)
        machines = self._machines
        if (
            not held
            and machines[0]
            and machines[1]
            and machines[0].issue_width != machines[1].issue_width
        ):
            return (Root(self.new.declared.name, self.new.declared.location),)
        return tuple(map(root_at, new.origin[:1])) or (
            Root(self.new.declared.name, self.new.declared.location),
        )

    @cached_property
    def _edited_resources(self) -> list[tuple[Root, set[str]]]:
        """Each with the resources whose use it bears on."""
        old, new = self._machines
        if old is None or new is None:
            return []
        before = {self.resources.get(name): each for name, each in old.resources.items()}
        found = []
        for node in self.new.definitions.of(ast.ProcResourceKind):
            was, now = before.get(node.name), new.resources[node.name]
            if was is None or _structure(was, self.resources) != _structure(now, {}):
                groups = new.implied(node.name) if was and not now.members else []
                found.append(
                    (
                        root_at(node),
                        {node.name, *(groups if was and was.units != now.units else ())},
                    )
                )
        gone = (
            n for n in self.old.definitions.of(ast.ProcResourceKind) if n.name not in self.resources
        )
        return found + [(root_at(node, removed=True), {node.name}) for node in gone]

    def _equal_leaves(self) -> Iterator[tuple[Leaf, Leaf]]:
        return (pair for pair in self._leaves if not self._differences(*pair))


def _structure(resource: Resource, names: Mapping[str, str]) -> object:
    members = {names.get(each, each) for each in resource.members}
    return members or resource.units, names.get(resource.super, resource.super)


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
