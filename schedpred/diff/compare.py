"""Compares two models, and groups what differs for a person to read."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Literal

from msgspec import Struct, structs

from schedpred import ast, logic
from schedpred.diff.results import Answer, Change, Comparison, HookAnswer, OneSided, Undecided
from schedpred.diff.subjects import (
    Hook,
    Predicate,
    Sameness,
    Subject,
    Variants,
    same_answer,
    same_selection,
)
from schedpred.diff.transitions import Occurrence, Transition, TransitionFinder
from schedpred.equivalence import Merger
from schedpred.instruction import FORMS, Form, Inst
from schedpred.language.node import Node
from schedpred.query.answers import Evaluator, Resolution
from schedpred.sema.binding import BoundModel
from schedpred.smt.solver import DEFAULT_TIMEOUT, UndecidedError
from schedpred.support.errors import SchedpredError
from schedpred.support.grouping import group_by

STOCK_HOOKS = [
    each.name
    for each in (ast.IsZeroIdiomDecl, ast.IsDepBreakingDecl, ast.IsOptimizableRegisterMoveDecl)
]
# Beyond this a condition is too long to read, simplified or not.
MAX_ATOMS_TO_SIMPLIFY = 40
OUT_OF_TIME = "the solver ran out of time"


class _Pair(Struct, frozen=True, eq=False):
    """One subject on both sides, for CPUs that it treats alike."""

    name: str
    cpus: list[str]
    old: Subject
    new: Subject
    same: Sameness = same_answer
    # The opcodes that it is used on. They make the best examples.
    used_on: frozenset[str] = frozenset()
    # When to look at the opcodes that it neither lists nor is used on.
    elsewhere: Literal["always", "if none", "never"] = "always"


def compare_models(
    old: BoundModel, new: BoundModel, cpus: Sequence[str] = (), timeout: float = DEFAULT_TIMEOUT
) -> Comparison:
    if old.target.name != new.target.name:
        raise SchedpredError(
            f"the old model is for {old.target.name} and the new one for {new.target.name}; "
            "only models of one target can be compared"
        )
    named = [cpu for cpu in cpus if cpu != "all"]
    every = list(dict.fromkeys([*new.cpus, *old.cpus, *named]))
    wanted = named if named and "all" not in cpus else every
    described = [[cpu for cpu in wanted if model.describes(cpu)] for model in (old, new)]
    new.select_cpus(cpu for cpu in named if cpu not in described[0])
    shared = {cpu: (cpu, cpu) for cpu in sorted(described[1]) if cpu in described[0]}
    differ = _Differ(old, new, shared, timeout, across_cpus=False)
    only_old, only_new = differ.one_sided()
    only_old.cpus, only_new.cpus = (sorted(set(each) - set(shared)) for each in described)
    return differ.comparison([*differ.per_cpu(), *differ.predicates()], only_old, only_new)


def compare_cpus(
    model: BoundModel, old_cpu: str, new_cpu: str, timeout: float = DEFAULT_TIMEOUT
) -> Comparison:
    model.select_cpus([old_cpu, new_cpu])
    differ = _Differ(model, model, {new_cpu: (old_cpu, new_cpu)}, timeout, across_cpus=True)
    return differ.comparison([*differ.per_cpu(), *differ.predicates()], OneSided(), OneSided())


class _Differ:
    def __init__(
        self,
        old: BoundModel,
        new: BoundModel,
        cpus: Mapping[str, tuple[str, str]],
        timeout: float,
        across_cpus: bool,
    ) -> None:
        self._models = old, new
        self._cpus = cpus
        self._across_cpus = across_cpus
        self._finder = TransitionFinder(old, new, timeout)
        self._merger = Merger()
        self._uses = cache(_uses)

    def _cpu_groups(self, key: Callable[[BoundModel, str], Hashable]) -> list[list[str]]:
        keyed = ((tuple(map(key, self._models, pair)), cpu) for cpu, pair in self._cpus.items())
        return list(group_by(keyed).values())

    def _hooks(self) -> list[str]:
        old, new = self._models
        names = dict.fromkeys([*new.declared_hooks, *old.declared_hooks])
        return [n for n in names if n in STOCK_HOOKS or (n in old.hooks and n in new.hooks)]

    def _evaluators(self) -> Iterator[tuple[list[str], Evaluator, Evaluator]]:
        def key(model: BoundModel, cpu: str) -> Hashable:
            return model.sched_model(cpu).id, _features_read(model, cpu)

        for cpus in self._cpu_groups(key):
            old, new = map(Evaluator, self._models, self._cpus[cpus[0]])
            yield cpus, old, new

    def per_cpu(self) -> Iterator[_Pair]:
        for cpus, old, new in self._evaluators():
            for hook in self._hooks():
                yield _Pair(hook, cpus, Hook(old, hook), Hook(new, hook))
            sides = Variants(old), Variants(new)
            # Two CPUs have ports of their own, so only the cycles on them compare.
            yield _Pair("", cpus, *sides, same_selection(*sides, not self._across_cpus))

    def predicates(self) -> Iterator[_Pair]:
        old, new = self._models
        for name, condition in new.predicates.items():
            is_second_name = isinstance(condition, ast.TIIPredicate) and condition.name != name
            if name in old.predicates and not is_second_name:
                yield from self._predicate_pairs(name, old.predicates[name], condition)

    def _predicate_pairs(self, name: str, *conditions: ast.Condition) -> Iterator[_Pair]:
        sides = list(zip(self._models, conditions, strict=True))
        nodes = [node for model, condition in sides for node in model.lowering.reach(condition)]
        read = frozenset(str(n.feature) for n in nodes if isinstance(n, ast.FeatureSchedPredicate))
        by_name = any(
            isinstance(operand, str)
            for node in nodes
            if isinstance(node, ast.Condition)
            for operand in node.operands()
        )
        indirect = read or by_name or any(map(_is_indirect, nodes))
        if conditions[0] == conditions[1] and not indirect:
            return
        used_on = frozenset(
            op for model, each in sides for op in self._uses(model).get(each.identity, ())
        )
        groups = self._cpu_groups(lambda model, cpu: _features_read(model, cpu) & read)
        for cpus in groups if groups or read else [[]]:
            names = self._cpus[cpus[0]] if cpus else ("", "")
            old, new = (
                Predicate(model, condition, _features_read(model, cpu) & read if cpu else read)
                for (model, condition), cpu in zip(sides, names, strict=True)
            )
            pair = _Pair(name, cpus, old, new, same_answer, used_on)
            if used_on and not isinstance(conditions[1], ast.TIIPredicate):
                # Only the model asks it. Thousands of other opcodes would bury those that matter,
                # and away from its uses an operand's name stands for other operands or none.
                pair = structs.replace(pair, elsewhere="never" if by_name else "if none")
            yield pair

    def one_sided(self) -> tuple[OneSided, OneSided]:
        old, new = self._models

        def hook_pairs(before: str, after: str) -> Iterator[_Pair]:
            for cpus, old_side, new_side in self._evaluators():
                yield _Pair(after, cpus, Hook(old_side, before), Hook(new_side, after))

        def function_pairs(before: str, after: str) -> Iterator[_Pair]:
            return self._predicate_pairs(after, old.functions[before], new.functions[after])

        own_hooks = [set(model.hooks) - set(STOCK_HOOKS) for model in self._models]
        hooks = self._without_renames(own_hooks[0], own_hooks[1], hook_pairs)
        functions = self._without_renames(set(old.functions), set(new.functions), function_pairs)
        opcodes = [set(model.target.opcodes) for model in self._models]
        only_old, only_new = (
            OneSided(
                opcodes=sorted(opcodes[i] - opcodes[1 - i]), hooks=hooks[i], predicates=functions[i]
            )
            for i in (0, 1)
        )
        return only_old, only_new

    def _without_renames(
        self, old: set[str], new: set[str], pairs: Callable[[str, str], Iterable[_Pair]]
    ) -> tuple[list[str], list[str]]:
        """The names on one side only, but for those with a twin of the same meaning."""
        gone, added = sorted(old - new), sorted(new - old)
        for before in list(gone):
            for after in added:
                if not any(next(self._occurrences(pair), None) for pair in pairs(before, after)):
                    gone.remove(before)
                    added.remove(after)
                    break
        return gone, added

    def _occurrences(self, pair: _Pair) -> Iterator[Occurrence]:
        question = pair.old, pair.new, pair.same, pair.used_on
        yield from (found := list(self._finder.find(*question)))
        if pair.elsewhere == "always" or (pair.elsewhere == "if none" and not found):
            yield from self._finder.find_elsewhere(*question)

    def comparison(self, pairs: list[_Pair], only_old: OneSided, only_new: OneSided) -> Comparison:
        result = Comparison(
            cpus=list(self._cpus), changes=[], undecided=[], only_old=only_old, only_new=only_new
        )
        blocks = group_by(
            ((pair.old.kind, _name(pair, transition), transition, forms, opcodes), pair)
            for pair in pairs
            for (transition, forms), opcodes in self._blocks(pair).items()
        )
        for (_, name, transition, forms, opcodes), alike in blocks.items():
            cpus = sorted(cpu for pair in alike for cpu in pair.cpus)
            first = min(alike, key=lambda pair: pair.cpus)
            place = Undecided(name, cpus, list(forms), list(opcodes), OUT_OF_TIME)
            found = place if transition is None else self._change(first, transition, place)
            if isinstance(found, Change):
                result.changes.append(found)
            else:
                result.undecided.append(found)
        kinds = ["hook", "predicate", "variant"]
        result.changes.sort(key=lambda change: kinds.index(change.kind))
        return result

    def _blocks(
        self, pair: _Pair
    ) -> dict[tuple[Transition | None, tuple[Form, ...]], tuple[str, ...]]:
        """The opcodes that undergo each transition in the same forms."""
        forms = group_by(
            ((self._readable(occurrence.transition), opcode), occurrence.form)
            for occurrence in self._occurrences(pair)
            for opcode in occurrence.opcodes
        )
        opcodes = group_by(
            ((transition, tuple(form for form in FORMS if form in found)), opcode)
            for (transition, opcode), found in forms.items()
        )
        return {key: tuple(sorted(names)) for key, names in opcodes.items()}

    def _readable(self, transition: Transition | None) -> Transition | None:
        if transition is None or _size(transition.region) > MAX_ATOMS_TO_SIMPLIFY:
            return transition
        region = self._merger.condition(transition.region)
        return structs.replace(transition, region=region)

    def _change(self, pair: _Pair, transition: Transition, place: Undecided) -> Change | Undecided:
        shapes = self._models[1].target.opcodes
        opcode = min(
            place.opcodes,
            key=lambda name: (
                name not in pair.used_on,
                bool(shapes[name].attributes & {"isPseudo", "isCodeGenOnly"}),
                shapes[name].variadic,
            ),
        )
        try:
            example = self._example(pair, transition, opcode, place.forms[0])
        except UndecidedError:
            return place
        old, new = pair.old.replay(example), pair.new.replay(example)
        if old == new and _is_known(old):
            place.reason = "it rests on C++ whose meaning is Python, which the solver cannot read"
            return place
        return Change(
            kind=pair.old.kind,
            subject=place.subject,
            cpus=place.cpus,
            forms=place.forms,
            opcodes=place.opcodes,
            condition=self._without_foregone(transition.region, place),
            before=transition.before,
            after=transition.after,
            example=example,
            old=old,
            new=new,
            usual=transition.usual,
            rests_on=[] if transition.definite else logic.opaque_parts(transition.region),
        )

    def _without_foregone(self, region: logic.Expr, place: Undecided) -> logic.Expr:
        """Drop the checks that have one answer on every valid instruction of these opcodes."""
        cases = [(opcode, form) for opcode in place.opcodes for form in place.forms]

        def decide(atom: logic.Expr, _: bool) -> logic.Expr:
            if isinstance(atom, logic.IsKind | logic.AnyRegIn):
                for value, other in ((True, logic.Not(atom)), (False, atom)):
                    with suppress(UndecidedError):
                        if not any(self._finder.solver.possible(other, *case) for case in cases):
                            return logic.const(value)
            return atom

        return logic.rewrite(region, decide)

    def _example(self, pair: _Pair, transition: Transition, opcode: str, form: Form) -> Inst:
        # Not the simplified region: it may lack opaque C++ at which `eval` would still stop.
        occurrences = self._finder.at(pair.old, pair.new, pair.same, [opcode], form)
        raw = [
            each.transition for each in occurrences if self._readable(each.transition) == transition
        ]
        if not raw or raw[0] is None:
            raise UndecidedError
        region = logic.surely(raw[0].region) if transition.definite else raw[0].region
        found = self._finder.solver.example(region, opcode, form)
        assert found is not None
        return found.inst


@cache
def _size(expr: logic.Expr) -> int:
    return sum(1 for _ in logic.atoms(expr))


def _is_indirect(node: object) -> bool:
    """Whether equal declarations may still differ, through the target or a call by name."""
    return isinstance(node, ast.OpcodeSet | ast.CheckFunctionPredicate)


def _is_known(answer: Answer) -> bool:
    if isinstance(answer, Resolution):
        return not answer.reason
    return (answer.value if isinstance(answer, HookAnswer) else answer) is not None


def _features_read(model: BoundModel, cpu: str) -> frozenset[str]:
    read = model.features_read
    return model.target.features_of(cpu) & read if read else read


def _name(pair: _Pair, transition: Transition | None) -> str:
    """A hook or predicate has a name. An opcode's variants go by the first of them."""
    for answer in (transition.after, transition.before) if transition else ():
        if isinstance(answer, Resolution) and answer.variants:
            return answer.variants[0].name
    return pair.name or "variants"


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
