"""Compares hooks, TII predicates and named predicates."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import chain

from schedpred import ast
from schedpred.diff.results import Change, Root, UndecidedChange
from schedpred.diff.roots import predicate_root
from schedpred.diff.subjects import HookSubject, PredicateSubject, features_read, truth_delta
from schedpred.diff.transitions import SubjectPair, TransitionFinder
from schedpred.language.node import Node
from schedpred.query.answers import Evaluator
from schedpred.sema.binding import BoundModel, HookTest
from schedpred.support.grouping import group_by

Found = Iterator[Change | UndecidedChange]
# By the name that a comparison goes by, its old and its new CPU.
CpuPairs = Mapping[str, tuple[str, str]]


class PredicateComparison:
    def __init__(
        self, old: BoundModel, new: BoundModel, cpus: CpuPairs, finder: TransitionFinder
    ) -> None:
        self._models = old, new
        self._cpus = cpus
        self._finder = finder
        self._uses = cache(_uses)
        self._same_meanings = old.meanings == new.meanings
        # As after an edit of one file: what a condition calls or names is then the same too.
        self.same_context = (
            new.has_instructions_of(old)
            and old.target.processors == new.target.processors
            and all(before == after for before, after in cpus.values())
            and old.functions == new.functions
            and old.declared_hooks == new.declared_hooks
            and self._same_meanings
        )
        self._surely_same: dict[tuple[int, int], bool] = {}

    def surely_same(self, old: Node, new: Node) -> bool:
        """Whether two conditions give one answer on any opcode and CPU. It may err toward no."""
        if (key := (old.identity, new.identity)) not in self._surely_same:
            nodes = self._models[1].lowering.reach(new)
            direct = self.same_context or not any(
                _is_indirect(each) or _reads_by_name(each) for each in nodes
            )
            self._surely_same[key] = self._same_meanings and direct and old == new
        return self._surely_same[key]

    def hooks(self, cpus: list[str], old: Evaluator, new: Evaluator) -> Found:
        models = self._models
        for name in {**models[1].declared_hooks, **models[0].declared_hooks}:
            if name in ast.STOCK_HOOKS or all(name in each.hooks for each in models):
                yield from self._hook(cpus, HookSubject(old, name), HookSubject(new, name))

    def _hook(self, cpus: list[str], old: HookSubject, new: HookSubject) -> Found:
        question = SubjectPair("hook", new.name, cpus, old, new, partial(truth_delta, new.name))
        listed = {*old.listed(), *new.listed()}
        occurrences = chain(
            self._finder.on(question, listed), self._finder.elsewhere(question, listed)
        )
        for found in self._finder.changes(question, occurrences):
            if isinstance(found, Change):
                found.roots = (_hook_root(old, new, found.opcodes),)
            yield found

    def named(self) -> Found:
        old, new = self._models
        for name, condition in new.predicates.items():
            is_second_name = isinstance(condition, ast.TIIPredicate) and condition.name != name
            if name in old.predicates and not is_second_name:
                yield from self._predicate(name, old.predicates[name], condition)

    def _predicate(self, name: str, *conditions: ast.Condition) -> Found:
        if self.surely_same(*conditions):
            return
        sides = list(zip(self._models, conditions, strict=True))
        nodes = [node for model, condition in sides for node in model.lowering.reach(condition)]
        read = frozenset(str(n.feature) for n in nodes if isinstance(n, ast.FeatureSchedPredicate))
        root = predicate_root(*conditions) or Root(name, conditions[1].location)
        groups = group_by(
            (
                tuple(
                    features_read(m, cpu) & read for m, cpu in zip(self._models, pair, strict=True)
                ),
                name,
            )
            for name, pair in self._cpus.items()
        )
        used_on = frozenset(
            opcode for model, each in sides for opcode in self._uses(model).get(each.identity, ())
        )
        # Where only the model asks it, thousands of other opcodes would bury those that matter,
        # and away from its uses an operand's name stands for other operands or none.
        is_private = used_on and not isinstance(conditions[1], ast.TIIPredicate)
        for features, cpus in (groups or ({} if read else {(read, read): []})).items():
            old, new = (
                PredicateSubject(*side, own) for side, own in zip(sides, features, strict=True)
            )
            question = SubjectPair(
                "predicate", name, cpus, old, new, partial(truth_delta, name), used_on
            )
            listed = {*old.listed(), *new.listed(), *used_on}
            occurrences = list(self._finder.on(question, listed))
            if not (is_private and (occurrences or any(map(_reads_by_name, nodes)))):
                occurrences += self._finder.elsewhere(question, listed)
            for found in self._finder.changes(question, occurrences):
                if isinstance(found, Change):
                    found.roots = (root,)
                yield found

    def one_sided_hooks(
        self, evaluators: Iterable[tuple[list[str], Evaluator, Evaluator]]
    ) -> tuple[list[str], list[str]]:
        groups = list(evaluators)

        def differences(before: str, after: str) -> Found:
            for cpus, old, new in groups:
                yield from self._hook(cpus, HookSubject(old, before), HookSubject(new, after))

        old, new = (set(model.hooks) - set(ast.STOCK_HOOKS) for model in self._models)
        return _without_renames(old, new, differences)

    def one_sided_functions(self) -> tuple[list[str], list[str]]:
        old, new = (model.functions for model in self._models)
        return _without_renames(
            set(old),
            set(new),
            lambda before, after: self._predicate(after, old[before], new[after]),
        )


def _without_renames(
    old: set[str], new: set[str], differences: Callable[[str, str], Found]
) -> tuple[list[str], list[str]]:
    """The names on one side only, but for those with a twin of the same meaning."""
    gone, added = sorted(old - new), sorted(new - old)
    for before in list(gone):
        for after in added:
            if next(differences(before, after), None) is None:
                gone.remove(before)
                added.remove(after)
                break
    return gone, added


def _hook_root(old: HookSubject, new: HookSubject, opcodes: Iterable[str]) -> Root:
    """The class or predicate that was edited, or else the STIPredicate."""
    roots: set[Root | str] = set()
    for opcode in opcodes:
        before, after = ({test.hook: test for test in side.tests(opcode)} for side in (old, new))
        for name in {**after, **before}:
            was, now = before.get(name), after.get(name)
            if (
                was is None
                or now is None
                or was.condition != now.condition
                or _mask(was) != _mask(now)
            ):
                named = was and now and predicate_root(was.condition, now.condition)
                roots.add(
                    named
                    or (Root(name, now.member.location) if now and now.member is not None else name)
                )
                break
    if len(roots) == 1 and isinstance(only := next(iter(roots)), Root):
        return only
    owners = {each if isinstance(each, str) else each.record for each in roots}
    owner = (
        owners.pop()
        if len(owners) == 1 and owners <= new.evaluator.model.hooks.keys()
        else new.name
    )
    for side in (new, old):
        for hook in side.evaluator.sched_model.declarations(ast.STIPredicate):
            if hook.declaration.name == owner:
                return Root(owner, hook.location, removed=side is old)
    declared = new.evaluator.model.hooks.get(owner)
    return Root(owner, None if declared is None else declared.location)


def _mask(test: HookTest) -> object:
    return test.has_mask and test.member is not None and test.member.operands


def _is_indirect(node: Node) -> bool:
    """Whether equal declarations may still differ, by CPU, by target or through a call."""
    return isinstance(node, ast.OpcodeSet | ast.CheckFunctionPredicate | ast.FeatureSchedPredicate)


def _reads_by_name(node: Node) -> bool:
    return isinstance(node, ast.Condition) and node.reads_by_name()


def _uses(model: BoundModel) -> Mapping[int, set[str]]:
    """By the identity of each node, the opcodes on which a hook, switch or variant asks it."""
    uses: dict[int, set[str]] = {}
    holders: list[tuple[Iterable[str], Node]] = [
        (model.lowering.members(each.opcodes), each)
        for each in model.nodes
        if isinstance(each, ast.InstructionEquivalenceClass | ast.MCOpcodeSwitchCase)
    ]
    for sched_model in model.sched_models:
        trees = sched_model.variant_trees.items()
        by_variant = group_by((v.name, opcode) for opcode, tree in trees for v in tree.variants)
        holders += (
            (opcodes, model.variants[name])
            for name, opcodes in by_variant.items()
            if name in model.variants
        )
    for opcodes, holder in holders:
        for node in model.lowering.reach(holder):
            uses.setdefault(node.identity, set()).update(opcodes)
    return uses
