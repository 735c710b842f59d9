"""Resolves an opcode on one scheduling model into a decision tree of scheduling classes.

Precedence among InstRW, SchedRW and ItinRW, and the way through aliases, sequences and variants,
are decided here for every command.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec import Struct

from schedpred import ast
from schedpred.language.node import Node
from schedpred.sema.definitions import MAX_WRITES, Definitions, NoClassError, repeated
from schedpred.sema.derivation import Derivation
from schedpred.sema.lowering import Lowering
from schedpred.sema.machine import Machine
from schedpred.sema.packaged import INVALID, VARIANT, Packaged
from schedpred.sema.sched_class import SchedClass, Status
from schedpred.target.described import DescribedTarget
from schedpred.target.description import Target

MAX_LEAVES = 10_000
Writes = tuple[ast.SchedReadWrite, ...]


class Arm(Struct, frozen=True, eq=False):
    """One SchedVar of a variant. `number` counts as written, from 0."""

    variant: ast.SchedVariant
    number: int
    # What each write or read that it selects expands to.
    selected: Sequence[Sequence["Item"]] = ()

    @property
    def case(self) -> ast.SchedVar:
        return self.variant.variants[self.number]

    @property
    def branches(self) -> list["Branch"]:
        return _branches([item for items in self.selected for item in items])


class Branch(Struct, frozen=True, eq=False):
    """A variant, with its arms in the order that LLVM tries them."""

    variant: ast.SchedVariant
    arms: Sequence[Arm]

    def all_arms(self) -> Iterator[Arm]:
        """Its own, and those of the variants within."""
        for arm in self.arms:
            yield arm
            yield from (inner for branch in arm.branches for inner in branch.all_arms())


# A plain write or read, a variant, or an alias that was followed.
Item = ast.SchedReadWrite | Branch | ast.SchedAlias


class Leaf(Struct, frozen=True, eq=False):
    """One arm of each variant on the way, and the scheduling class that they lead to."""

    sched_class: SchedClass
    choices: tuple[Arm, ...] = ()
    # For each result, a sequence of plain writes.
    writes: tuple[Writes, ...] = ()
    reads: Writes = ()
    # The records that decide the figures, from the rule that binds the opcode onward.
    origin: tuple[Node, ...] = ()


class ClassTree:
    """The opcodes that have the same rules share one."""

    def __init__(
        self, resolver: "Resolver", rules: Sequence[ast.ReadWriteRule], *fixed: Leaf
    ) -> None:
        self._resolver = resolver
        self._fixed = fixed
        # An ItinRW may count beside the opcode's InstRW or SchedRW.
        self.rules = rules
        self.branches = [b for rule in rules for b in resolver.branches(rule)] if not fixed else []

    @property
    def rule(self) -> ast.ReadWriteRule | None:
        return self.rules[0] if self.rules else None

    @cached_property
    def variants(self) -> list[ast.SchedVariant]:
        """All that it goes through, nested ones included."""
        arms = (arm for branch in self.branches for arm in branch.all_arms())
        return list({arm.variant.name: arm.variant for arm in arms}.values())

    @cached_property
    def leaves(self) -> Sequence[Leaf]:
        """LLVM takes the first whose arms all hold. Without a variant there is just one."""
        return self._fixed or self._resolver.leaves(self.rules)


def arm_order(variant: ast.SchedVariant) -> list[int]:
    """The arms in the order that LLVM tries them. Of several defaults only the last counts."""
    arms = range(len(variant.variants))
    defaults = [arm for arm in arms if variant.variants[arm].is_default()]
    return [arm for arm in arms if arm not in defaults] + defaults[-1:]


def default_last(leaves: Sequence[Leaf]) -> list[Leaf]:
    """llvm-tblgen tests the classes that have a condition, and then takes the last without."""
    final = [each for each in leaves if all(arm.case.is_default() for arm in each.choices)]
    return [each for each in leaves if each not in final] + final[-1:]


def _branches(items: Sequence[Item]) -> list[Branch]:
    return list({each.variant.name: each for each in items if isinstance(each, Branch)}.values())


class Resolver:
    def __init__(
        self,
        definitions: Definitions,
        machine: Machine | None,
        lowering: Lowering,
        rejects_overlap: Callable[[str], bool],
        packaged: Packaged | None,
    ) -> None:
        self.definitions = definitions
        self._lowering = lowering
        self._rejects_overlap = rejects_overlap
        self._packaged = packaged
        self._machine = machine
        self._derivation = Derivation(definitions, machine)
        self._expanded: dict[str, Sequence[Item] | None] = {}
        name = definitions.name
        self._no_write = SchedClass(status=Status.INVALID, reason=f"it has no write on {name}")
        self._not_recorded = SchedClass(
            status=Status.NOT_RECORDED, reason=f"not recorded in {name}"
        )
        self._trees: dict[tuple[int, ...], ClassTree] = {}

    def forget(self) -> None:
        """Frees the trees and classes found so far, for a caller that goes through many models."""
        self._trees.clear()
        self._expanded.clear()
        self._derivation = Derivation(self.definitions, self._machine)
        vars(self).pop("trees", None)

    @cached_property
    def _bound(self) -> tuple[Mapping[str, ast.InstRW], Mapping[str, Sequence[ast.InstRW]]]:
        first: dict[str, ast.InstRW] = {}
        overlaps: dict[str, list[ast.InstRW]] = {}
        rules = self.definitions.of(ast.InstRW)
        self._lowering.prepare(rules)
        for rule in rules:
            own = dict.fromkeys(self._lowering.members(rule.opcodes), rule)
            for opcode in own.keys() & first.keys():
                overlaps.setdefault(opcode, [first[opcode]]).append(own.pop(opcode))
            first |= own
        return first, overlaps

    @property
    def inst_rws(self) -> Mapping[str, ast.InstRW]:
        """By opcode, the first InstRW that lists it."""
        return self._bound[0]

    @property
    def overlaps(self) -> Mapping[str, Sequence[ast.InstRW]]:
        """For each opcode that several InstRWs list, all of them. The first wins."""
        return self._bound[1]

    @cached_property
    def defaults(self) -> Mapping[str, ast.Sched]:
        """Each instruction's own SchedRW. A partial model may lack the InstRW that replaces it."""
        own = self.definitions.of(ast.Sched)
        return self._lowering.by_opcode(own) if self.definitions.whole else {}

    @cached_property
    def has_classes(self) -> bool:
        """llvm-tblgen writes no table for a model that defines no write."""
        definitions = self.definitions
        kinds = (ast.ItinRW, ast.WriteRes, ast.SchedWriteRes, ast.PackagedClasses)
        return not definitions.whole or any(definitions.of(kind) for kind in kinds)

    def variant_trees(self) -> dict[str, ClassTree]:
        def may_vary(rule: ast.ReadWriteRule) -> bool:
            with suppress(NoClassError):
                return bool(self.branches(rule))
            return False

        rules: list[ast.InstRW | ast.Sched] = [*filter(may_vary, self.definitions.of(ast.InstRW))]
        for each in self.definitions.of(ast.Sched):
            if may_vary(each) or any(
                map(may_vary, self.definitions.itin_rws.get(each.itinerary, ()))
            ):
                rules.append(each)
        opcodes = {opcode for each in rules for opcode in self._lowering.members(each.opcodes)}
        trees = ((opcode, self.resolve(opcode)) for opcode in sorted(opcodes))
        return {opcode: tree for opcode, tree in trees if tree.branches}

    def resolve(self, opcode: str) -> ClassTree:
        if opcode in self.overlaps and self._rejects_overlap(opcode):
            return self._clash("InstRWs overlap", self.overlaps[opcode])
        return self.resolve_by(self.inst_rws.get(opcode, self.defaults.get(opcode)), opcode)

    def resolve_by(self, own: ast.ReadWriteRule | None, opcode: str) -> ClassTree:
        """What the opcode gets if this InstRW or SchedRW is the one that holds."""
        default = self.defaults.get(opcode)
        by_itinerary = (
            [] if default is None else self.definitions.itin_rws.get(default.itinerary, [])
        )
        if own is None and self._packaged is not None:
            return self._packaged_tree(self._packaged, opcode)
        if by_itinerary[1:]:
            return self._clash("ItinRWs list one itinerary class", by_itinerary)
        rules: list[ast.ReadWriteRule] = [*by_itinerary] if own is None else [own, *by_itinerary]
        key = tuple([each.identity for each in rules])
        if (tree := self._trees.get(key)) is None:
            tree = self._trees[key] = self._tree(rules)
        return tree

    def _packaged_tree(self, packaged: Packaged, opcode: str) -> ClassTree:
        number = packaged.class_numbers.get(opcode, VARIANT)
        if (key := (-2, number)) not in self._trees:
            # The tables do not say what a variant tests, and know no opcode of another release.
            without = {INVALID: self._no_write, VARIANT: self._not_recorded}
            found = without[number] if number < 0 else packaged.sched_class(number)
            self._trees[key] = ClassTree(self, (), Leaf(found, origin=(packaged.declaration,)))
        return self._trees[key]

    def _clash(self, what: str, rules: Sequence[ast.ReadWriteRule]) -> ClassTree:
        if (key := (-1, *[each.identity for each in rules])) not in self._trees:
            error = NoClassError(f"{len(rules)} {what} on {self.definitions.name}")
            leaf = Leaf(self._derivation.failure(error), origin=tuple(rules))
            self._trees[key] = ClassTree(self, rules, leaf)
        return self._trees[key]

    @cached_property
    def trees(self) -> Mapping[ClassTree, list[str]]:
        """Every opcode of the target, under its tree."""
        kinds: dict[object, list[str]] = {}
        inst_rws, defaults, overlaps = self.inst_rws, self.defaults, self.overlaps
        has_itin_rws = bool(self.definitions.itin_rws)
        packaged = self._packaged.class_numbers if self._packaged else {}
        for opcode in self._lowering.target.opcodes:
            own = inst_rws.get(opcode)
            default = defaults.get(opcode) if own is None or has_itin_rws else None
            key = (0 if own is None else own.identity, 0 if default is None else default.identity)
            number = packaged.get(opcode)
            kinds.setdefault(opcode if opcode in overlaps else (key, number), []).append(opcode)
        found: dict[ClassTree, list[str]] = {}
        for opcodes in kinds.values():
            found.setdefault(self.resolve(opcodes[0]), []).extend(opcodes)
        return found

    def _tree(self, rules: Sequence[ast.ReadWriteRule]) -> ClassTree:
        name = self.definitions.name
        if not self.has_classes:
            reason = (
                f"{name} has only itineraries"
                if self.definitions.of(ast.ProcessorItineraries)
                else f"{name} defines no write"
            )
            return ClassTree(self, (), Leaf(SchedClass(status=Status.INVALID, reason=reason)))
        try:
            # An ItinRW's variants make the class a variant, whatever else gives it plain writes.
            if varying := [each for each in reversed(rules) if self.branches(each)]:
                return ClassTree(self, varying)
        except NoClassError as error:
            failure = self._derivation.failure(error)
            return ClassTree(self, rules, Leaf(failure, origin=(*rules, *error.places)))
        if rules and rules[0].writes():
            return ClassTree(self, rules[:1])
        if rules and rules[-1].writes():
            return ClassTree(self, rules)
        missing = self._no_write if rules or self.definitions.whole else self._not_recorded
        target = self._lowering.target
        if missing is self._no_write and not (rules or _has_sched_rws(target)):
            reason = f"its SchedRW is not recorded; give your tree's {target.name}.td as the target"
            missing = SchedClass(status=Status.NOT_RECORDED, reason=reason)
        return ClassTree(self, rules, Leaf(missing, origin=tuple(rules)))

    def branches(self, rule: ast.ReadWriteRule) -> list[Branch]:
        """The outermost variants of a rule."""
        if isinstance(rule, ast.Sched) and not rule.writes():
            return []
        return _branches([item for each in rule.listed() for item in self.expand(each)])

    def expand(self, item: ast.SchedReadWrite) -> Sequence[Item]:
        """As LLVM looks for variants: it takes a sequence apart before it looks for an alias."""
        if item.name not in self._expanded:
            self._expanded[item.name] = None
            try:
                self._expanded[item.name] = self._expand(item)
            except BaseException:
                del self._expanded[item.name]
                raise
        if (items := self._expanded[item.name]) is None:
            raise NoClassError(f"the alias of {item.name} leads back to it", item)
        return items

    def _expand(self, item: ast.SchedReadWrite) -> Sequence[Item]:
        if isinstance(item, ast.WriteSequence):
            return repeated(item, [each for write in item.writes for each in self.expand(write)])
        if (alias := self.definitions.alias(item)) is None:
            return [self._branch(item) if self.definitions.is_variant(item) else item]
        if (
            isinstance(alias.alias, ast.SchedVariant)
            and alias.alias.name in self.definitions.foreign
        ):
            return [alias, self._branch(alias.alias)]
        items = self.expand(alias.alias)
        # An alias of a plain write or read is looked up later, when the class is derived.
        return [item] if len(items) == 1 and items[0] is alias.alias else [alias, *items]

    def _branch(self, variant: ast.SchedReadWrite) -> Branch:
        assert isinstance(variant, ast.SchedVariant)
        arms = [
            Arm(variant, number, list(map(self.expand, variant.variants[number].chosen())))
            for number in arm_order(variant)
        ]
        return Branch(variant, arms)

    def leaves(self, rules: Sequence[ast.ReadWriteRule]) -> list[Leaf]:
        if not self.branches(rules[0]):
            writes = tuple((write,) for write in rules[-1].writes())
            return [self.leaf(rules, (), writes, tuple(r for each in rules for r in each.reads()))]
        found: list[Leaf] = []
        for rule in rules:
            results = [item for write in rule.writes() for item in (None, *self.expand(write))]
            inputs = [item for read in rule.reads() for item in self.expand(read)]
            found += self._combinations(rule, [*results, *inputs])
        return default_last(found) if rules[1:] else found

    def leaves_of(self, arm: Arm) -> list[Leaf]:
        """The classes that one arm of a write variant would give by itself."""
        return list(self._combinations(arm.case, [None, *_selection(arm, ())]))

    def _combinations(self, start: Node, items: Sequence[Item | None]) -> Iterator[Leaf]:
        """Depth first, so that a miss in an inner variant falls through to the next outer arm.

        None among the items starts the next result.
        """
        stack = [(_Partial((start,)), items)]
        finished = 0
        while stack:
            so_far, pending = stack.pop()
            if len(pending) + len(so_far.choices) + sum(map(len, so_far.writes)) > MAX_WRITES:
                start.refuse(f"these writes expand to more than {MAX_WRITES:,}")
            if pending:
                stack += reversed(so_far.advanced(pending[0], pending[1:]))
            elif (finished := finished + 1) > MAX_LEAVES:
                start.refuse(f"these variants combine in more than {MAX_LEAVES:,} ways")
            else:
                yield self.leaf(so_far.origin, so_far.choices, so_far.writes, so_far.reads)

    def leaf(
        self, way: Sequence[Node], choices: tuple[Arm, ...], writes: Sequence[Writes], reads: Writes
    ) -> Leaf:
        # LLVM joins a result's writes again where they are exactly those of a sequence.
        joined = tuple(
            (self._sequences[names],) if (names := _names(each)) in self._sequences else each
            for each in writes
            if each
        )
        sched_class, origin = self._derivation.derive(joined, reads)
        records = {each.identity: each for each in (*way, *origin)}
        return Leaf(sched_class, choices, joined, reads, tuple(records.values()))

    @cached_property
    def _sequences(self) -> Mapping[tuple[str, ...], ast.WriteSequence]:
        aliased = (each[0].match for each in self.definitions.aliases.values())
        sequences = [*self.definitions.of(ast.WriteSequence), *aliased]
        return {
            _names(each.writes): each
            for each in reversed(sequences)
            if isinstance(each, ast.WriteSequence) and len(each.writes) > 1
        }


def _has_sched_rws(target: Target) -> bool:
    """A shipped description has none, nor has a snapshot of format 1."""
    return bool(target.declarations) or isinstance(target, DescribedTarget)


def _names(writes: Sequence[ast.SchedReadWrite]) -> tuple[str, ...]:
    return tuple([each.name for each in writes])


class _Partial(Struct, frozen=True):
    """A leaf in the making."""

    origin: tuple[Node, ...]
    choices: tuple[Arm, ...] = ()
    writes: tuple[Writes, ...] = ()
    reads: Writes = ()

    def advanced(
        self, item: Item | None, rest: Sequence[Item | None]
    ) -> list[tuple["_Partial", Sequence[Item | None]]]:
        origin, choices, writes, reads = self.origin, self.choices, self.writes, self.reads
        if isinstance(item, Branch):
            return [
                (
                    _Partial((*origin, item.variant), (*choices, arm), writes, reads),
                    [*_selection(arm, writes[-1] if writes else ()), *rest],
                )
                for arm in item.arms
            ]
        if item is None:
            writes = (*writes, ())
        elif isinstance(item, ast.SchedAlias):
            origin = (*origin, item)
        elif isinstance(item, ast.SchedRead):
            reads = (*reads, item)
        else:
            writes = (*writes[:-1], (*writes[-1], item))
        return [(_Partial(origin, choices, writes, reads), rest)]


def _selection(arm: Arm, before: Writes) -> list[Item | None]:
    """A variadic variant gives each write a result, which starts with the sequence before it."""
    spreads = arm.variant.variadic and isinstance(arm.variant, ast.SchedWrite)
    items: list[Item | None] = []
    for place, selected in enumerate(arm.selected):
        items += [None, *before, *selected] if spreads and place else selected
    return items
