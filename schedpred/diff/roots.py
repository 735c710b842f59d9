"""Finds the edit at the root of a change: the records that differ, and not their consequences."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property

from schedpred import ast
from schedpred.diff.results import Root
from schedpred.language.node import Node, fields_of, walk
from schedpred.sema.machine import Machine, Resource
from schedpred.sema.resolver import Leaf
from schedpred.sema.sched_model import SchedModel

# These say what a record applies to, and not what it does.
_SCOPE_FIELDS = {"name", "write", "read", "match", "opcodes", "classes", "itinerary", "through"}


def name_of(record: Node) -> str:
    """A record that has no name of its own goes by the write or read that it is about."""
    if isinstance(record, ast.WriteRes | ast.ReadAdvance | ast.SchedAlias):
        return record.children[0].record
    if isinstance(record, ast.SchedMachineModel):
        return record.name
    if record.record:
        return record.record
    kind = "SchedRW" if isinstance(record, ast.Sched) else type(record).__name__
    listed = record.writes() if isinstance(record, ast.ReadWriteRule) else []
    names = [each.name for each in listed]
    return f"{kind} of {names[-1]}" if len(names) == 1 else kind


def root_at(record: Node, removed: bool = False) -> Root:
    return Root(name_of(record), record.location, removed)


def predicate_root(old: Node, new: Node) -> Root | None:
    """The innermost named predicate that holds all that differs between these two."""
    if old == new:
        return None
    inner = None
    if type(old) is type(new) and len(old.children) == len(new.children):
        pairs = [(a, b) for a, b in zip(old.children, new.children, strict=True) if a != b]
        inner = predicate_root(*pairs[0]) if len(pairs) == 1 else None
    if isinstance(new, ast.TIIPredicate):
        return inner or Root(new.name, new.location)
    is_named = old.record == new.record and new.record and new.location
    return inner or (root_at(new) if is_named else None)


class ReadWriteNames:
    """The writes and reads that two models declare."""

    def __init__(
        self, old: SchedModel, new: SchedModel, equal: Callable[[], Iterable[tuple[Leaf, Leaf]]]
    ) -> None:
        self._models = old, new
        self._equal_leaves = equal

    @cached_property
    def _declared(self) -> list[set[str]]:
        return [
            {
                n.name
                for n in walk(each.resolver.definitions.of(Node))
                if isinstance(n, ast.SchedReadWrite)
            }
            for each in self._models
        ]

    def _are_one_sided(self, old: str, new: str) -> bool:
        return old not in self._declared[1] and new not in self._declared[0]

    @cached_property
    def renamed(self) -> dict[str, str]:
        """The writes and reads that stand in one another's place in leaves that do not differ."""
        pairs = {
            (before.name, after.name)
            for old, new in self._equal_leaves()
            for before, after in zip(old.origin, new.origin, strict=False)
            if isinstance(before, ast.SchedReadWrite) and type(before) is type(after)
            if isinstance(after, ast.SchedReadWrite) and before.name != after.name
        }
        return {a: b for a, b in sorted(pairs) if self._are_one_sided(a, b)}

    @cached_property
    def _new_names(self) -> set[str]:
        return set(self.renamed.values())

    def may_be_one(self, old: str, new: str) -> bool:
        """Whether nothing but a renaming is needed to get from one to the other."""
        if old == new:
            return True
        if not self._are_one_sided(old, new):
            return False
        return self.renamed[old] == new if old in self.renamed else new not in self._new_names


class RootFinder:
    def __init__(
        self, old: SchedModel, new: SchedModel, names: ReadWriteNames, resources: Mapping[str, str]
    ) -> None:
        self._old, self._new = old, new
        self._names = names
        self._resources = resources
        self._edits: dict[tuple[int, int], list[Root]] = {}

    def of(self, old: Leaf, new: Leaf) -> tuple[Root, ...]:
        """Empty if the records on the way to both leaves are alike."""
        if not (old.origin and new.origin):
            return (*map(root_at, new.origin[:1]), *(root_at(n, True) for n in old.origin[:1]))
        before, after = old.origin[0], new.origin[0]
        if self._edit(before, after):
            fell_back = isinstance(before, ast.InstRW) and not isinstance(after, ast.InstRW)
            return (root_at(before, removed=True) if fell_back else root_at(after),)
        return tuple(dict.fromkeys(self._beyond_the_rule(old.origin[1:], new.origin[1:])))

    def of_machine(self, old: Leaf, new: Leaf) -> tuple[Root, ...]:
        """The same writes cost something else, so a resource or the issue width was edited."""
        held = {each.resource for each in new.sched_class.resources or ()}
        held.update(self._resources.get(name, name) for name, *_ in old.sched_class.resources or ())
        if roots := tuple(root for root, reached in self._edited_resources if reached & held):
            return roots
        widths = {each.machine and each.machine.issue_width for each in (self._old, self._new)}
        # A resource that is held for no cycle leaves the throughput to the issue width.
        is_busy = any(each.release != each.acquire for each in new.sched_class.resources or ())
        if new.origin and (is_busy or len(widths) == 1):
            return (root_at(new.origin[0]),)
        return (root_at(self._new.declared),)

    @cached_property
    def _edited_resources(self) -> list[tuple[Root, set[str]]]:
        """Each with the resources whose use it bears on."""
        old, new = self._old.machine, self._new.machine
        if old is None or new is None:
            return []
        gone, edited = edited_resources(old, new, self._resources)
        units = {self._resources.get(name): each.units for name, each in old.resources.items()}
        before, after = (
            each.definitions.of(ast.ProcResourceKind) for each in (self._old, self._new)
        )
        found = [(root_at(each, removed=True), {each.name}) for each in before if each.name in gone]
        for node in (each for each in after if each.name in edited):
            # The groups around a unit grow and shrink with it.
            is_resized = isinstance(node, ast.ProcResource) and node.units != units.get(
                node.name, node.units
            )
            found.append(
                (root_at(node), {node.name, *(new.implied(node.name) if is_resized else ())})
            )
        return found

    def _beyond_the_rule(self, old: Sequence[Node], new: Sequence[Node]) -> list[Root]:
        left = {_key(each): each for each in old}
        edits, added = [], []
        for place, after in enumerate(new):
            before = left.pop(_key(after), None)
            if before is None and place < len(old) and self._is_renamed(old[place], after):
                before = left.pop(_key(old[place]), None)
            if before is None:
                added.append(after)
            else:
                edits += self._edit(before, after)
        # Other records come and go because one before them was edited.
        rules = ast.SchedAlias | ast.ItinRW
        removed = [root_at(each, True) for each in left.values() if isinstance(each, rules)]
        new_rules = [root_at(each) for each in added if isinstance(each, rules)]
        return edits or new_rules[:1] or removed[:1] or list(map(root_at, added[:1]))

    def _is_renamed(self, old: Node, new: Node) -> bool:
        return type(old) is type(new) and self._names.may_be_one(_key(old)[1], _key(new)[1])

    def _edit(self, old: Node, new: Node) -> list[Root]:
        key = old.identity, new.identity
        if key not in self._edits:
            self._edits[key] = list(self._find_edit(old, new))
        return self._edits[key]

    def _find_edit(self, old: Node, new: Node) -> Iterator[Root]:
        if isinstance(old, ast.SchedVariant) and isinstance(new, ast.SchedVariant):
            selected = [tuple(tuple(arm.chosen()) for arm in each.variants) for each in (old, new)]
            if not self._alike(*selected) or old.variadic != new.variadic:
                yield root_at(new)
                return
            for before, after in zip(old.variants, new.variants, strict=True):
                if before.predicate != after.predicate:
                    yield predicate_root(before.predicate, after.predicate) or root_at(new)
        elif not all(
            self._alike(getattr(old, f, None), getattr(new, f)) for f in _fields(type(new))
        ):
            yield root_at(new)

    def _alike(self, old: object, new: object) -> bool:
        if isinstance(old, ast.SchedReadWrite) and isinstance(new, ast.SchedReadWrite):
            return self._names.may_be_one(old.name, new.name)
        if isinstance(old, tuple) and isinstance(new, tuple):
            return len(old) == len(new) and all(map(self._alike, old, new))
        if isinstance(old, str | ast.ProcResourceKind) and isinstance(
            new, str | ast.ProcResourceKind
        ):
            before, after = ast.resource_name(old), ast.resource_name(new)
            return self._resources.get(before, before) == after
        return old == new


def edited_resources(
    old: Machine, new: Machine, names: Mapping[str, str]
) -> tuple[set[str], set[str]]:
    """The old resources that are gone, and the new ones whose units or relations differ."""

    def structure(resource: Resource, names: Mapping[str, str]) -> object:
        members = {names.get(each, each) for each in resource.members}
        return members or resource.units, names.get(resource.super, resource.super)

    before = {names.get(name): structure(each, names) for name, each in old.resources.items()}
    edited = {
        name for name, each in new.resources.items() if before.get(name) != structure(each, {})
    }
    return old.resources.keys() - names.keys(), edited


def _key(record: Node) -> tuple[type, str]:
    is_about_another = isinstance(record, ast.WriteRes | ast.ReadAdvance | ast.SchedAlias)
    return type(record), (record.children[0] if is_about_another else record).record


@cache
def _fields(kind: type[Node]) -> list[str]:
    return [each.name for each in fields_of(kind) if each.name not in _SCOPE_FIELDS]
