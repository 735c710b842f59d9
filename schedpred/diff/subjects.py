"""The things that two models are compared on, each as a choice among branches."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Protocol

from msgspec import Struct

from schedpred import ast, logic
from schedpred.diff.results import Answer, HookAnswer, Kind
from schedpred.instruction import Form, Inst
from schedpred.interpret.evaluate import compile_test
from schedpred.language.node import walk
from schedpred.logic import TRUE, Expr
from schedpred.query import answers
from schedpred.query.answers import Evaluator, Resolution, VariantAnswer, ask_hook, resolve
from schedpred.sema.binding import BoundModel, Clause
from schedpred.sema.sched_model import Path


class Branch(Struct, frozen=True):
    """The first branch whose condition holds is the one. The last always holds."""

    condition: Expr
    answer: Answer
    # Of a variant: the plain writes and reads behind the answer.
    leaves: tuple[ast.SchedReadWrite, ...] = ()


_NO_VARIANT = (Branch(TRUE, Resolution()),)


class Subject(Protocol):
    """One hook, predicate or set of variants, in one model and on one CPU."""

    kind: Kind

    def branches(self, opcode: str, form: Form) -> Sequence[Branch]: ...

    def replay(self, inst: Inst) -> Answer:
        """What `eval` says."""

    def listed(self) -> Iterable[str]:
        """The opcodes that its classes, cases or InstRWs name."""

    def for_the_rest(self, form: Form) -> Sequence[Branch]:
        """The branches on any opcode that it does not list. Helpers stay opaque."""


class Hook(Subject):
    kind = "hook"

    def __init__(self, evaluator: Evaluator, name: str) -> None:
        self._evaluator = evaluator
        self._model = evaluator.model
        self._name = name
        # A stock hook that a model neither declares nor inherits is false.
        self._in_model = name in self._model.hooks
        self._has_mask = self._in_model and self._model.hooks[name].updates_opcode_mask

    def _clauses(self, opcode: str, form: Form) -> Sequence[Clause]:
        return self._evaluator.clauses(self._name, opcode, form) if self._in_model else ()

    def _answer(self, value: bool | None, mask: int | None) -> HookAnswer:
        return HookAnswer(value, mask if self._has_mask else None)

    def branches(self, opcode: str, form: Form) -> Sequence[Branch]:
        return self._branches(self._clauses(opcode, form))

    def _branches(self, clauses: Sequence[Clause]) -> Sequence[Branch]:
        true = (Branch(each.condition, self._answer(True, each.mask or 0)) for each in clauses)
        return (*true, Branch(TRUE, HookAnswer(False)))

    def replay(self, inst: Inst) -> Answer:
        return self._answer(*ask_hook(self._clauses(inst.opcode, inst.form), inst))

    def listed(self) -> Iterable[str]:
        sched_model = self._evaluator.sched_model
        return self._model.hook_opcodes(self._name, sched_model) if self._in_model else ()

    def for_the_rest(self, form: Form) -> Sequence[Branch]:
        return self._branches(
            self._model.clauses(self._name, None, None, form) if self._in_model else ()
        )


class Predicate(Subject):
    kind = "predicate"

    def __init__(
        self, model: BoundModel, condition: ast.Condition, features: frozenset[str]
    ) -> None:
        self._model = model
        self._condition = condition
        self._features = features

    def _lowered(self, opcode: str | None, form: Form) -> Expr:
        expr = self._model.lowering.lower(self._condition, opcode, form)
        return logic.with_features(expr, self._features) if self._model.reads_features else expr

    def branches(self, opcode: str | None, form: Form) -> Sequence[Branch]:
        return Branch(self._lowered(opcode, form), True), Branch(TRUE, False)

    def replay(self, inst: Inst) -> Answer:
        return compile_test(self._lowered(inst.opcode, inst.form))(inst)

    def listed(self) -> Iterable[str]:
        return self._model.lowering.mentioned(self._condition)

    def for_the_rest(self, form: Form) -> Sequence[Branch]:
        return self.branches(None, form)


class Variants(Subject):
    kind = "variant"

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._branches: dict[Hashable, Sequence[Branch]] = {}

    def branches(self, opcode: str, form: Form) -> Sequence[Branch]:
        paths = self._evaluator.paths(opcode, form)
        if not paths[0].leaf.choices:
            return _NO_VARIANT
        key = paths[0].leaf, *(path.condition for path in paths)
        if key not in self._branches:
            self._branches[key] = self._list_branches(paths)
        return self._branches[key]

    def _list_branches(self, paths: list[Path]) -> Sequence[Branch]:
        taken = [
            Branch(
                path.condition,
                answers.resolved([path]),
                (*(write for operand in path.leaf.writes for write in operand), *path.leaf.reads),
            )
            for path in paths
        ]
        return (*taken, Branch(TRUE, answers.unresolved(paths)))

    def replay(self, inst: Inst) -> Answer:
        paths = self._evaluator.paths(inst.opcode, inst.form)
        return resolve(paths if paths[0].leaf.choices else [], inst)

    def listed(self) -> Iterable[str]:
        return self._evaluator.sched_model.variant_trees

    def for_the_rest(self, form: Form) -> Sequence[Branch]:
        return _NO_VARIANT

    @cached_property
    def names(self) -> set[str]:
        nodes = walk([self._evaluator.sched_model.loaded])
        return {node.name for node in nodes if isinstance(node, ast.SchedReadWrite)}

    def figures(self, leaf: ast.SchedReadWrite) -> tuple[object, tuple[tuple[str, int], ...]]:
        """What a write or read costs, and its ports with their cycles as far as they are known."""
        origin = self._evaluator.sched_model.resolver.leaf((), (), [(leaf,)], ()).origin
        if not (origin and isinstance(found := origin[-1], ast.SchedWriteRes | ast.WriteRes)):
            return leaf.cycles if isinstance(leaf, ast.SchedReadAdvance) else None, ()
        cycles = found.release_at_cycles or [1] * len(found.resources)
        ports = tuple(sorted(zip(map(ast.resource_name, found.resources), cycles, strict=False)))
        return (found.latency, found.uops), ports


def selected(resolution: Resolution) -> list[str]:
    """What the variants select in the end: a nested variant is a step on the way."""
    on_the_way = {variant.name for variant in resolution.variants}
    names = (name for variant in resolution.variants for name in variant.selected or ())
    return [name for name in names if name not in on_the_way]


def is_resolved(variants: Sequence[VariantAnswer]) -> bool:
    return bool(variants) and all(variant.arm is not None for variant in variants)


Sameness = Callable[[Branch, Branch], bool]


def same_answer(old: Branch, new: Branch) -> bool:
    return old.answer == new.answer


def same_selection(old_side: Variants, new_side: Variants, ports_by_name: bool) -> Sameness:
    """Equal figures from the same writes, or from writes that have only been renamed."""

    def same_leaf(old: ast.SchedReadWrite, new: ast.SchedReadWrite) -> bool:
        if old.name == new.name:
            return True
        if old.name in new_side.names and new.name in old_side.names:
            return False
        (old_cost, old_ports), (new_cost, new_ports) = old_side.figures(old), new_side.figures(new)
        if not ports_by_name:
            old_ports, new_ports = (
                tuple(sorted(("", n) for _, n in p)) for p in (old_ports, new_ports)
            )
        return old_cost == new_cost and (old_ports == new_ports or not (old_ports and new_ports))

    def same(old: Branch, new: Branch) -> bool:
        before, after = old.answer, new.answer
        assert isinstance(before, Resolution) and isinstance(after, Resolution)
        states = [
            (bool(each.variants), is_resolved(each.variants), each.write_latencies, each.uops)
            for each in (before, after)
        ]
        return states[0] == states[1] and (
            selected(before) == selected(after)
            or (len(old.leaves) == len(new.leaves) and all(map(same_leaf, old.leaves, new.leaves)))
        )

    return same
