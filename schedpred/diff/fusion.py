"""Compares the macro fusions of two models, and the CPUs that enable them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, product

from msgspec import Struct

from schedpred import ast, logic
from schedpred.diff.results import (
    RESTS_ON_PYTHON,
    TIMED_OUT,
    FusionChange,
    FusionComparison,
    Root,
    UndecidedChange,
)
from schedpred.diff.roots import predicate_root
from schedpred.interpret.pairs import Pair, compile_pair_test
from schedpred.logic import FALSE, TRUE, Expr, all_of, negate
from schedpred.sema.binding import BoundModel
from schedpred.sema.fusion import BoundFusion
from schedpred.sema.fusion_pairs import opcode_groups, opcode_pairs
from schedpred.smt.solver import Solver, UndecidedError
from schedpred.support.grouping import group_by

# Groups of opcodes that are alike. With no first instruction there is one empty group.
_Groups = Sequence[Sequence[str]]


def compare_fusions(
    old: BoundModel,
    new: BoundModel,
    cpus: Mapping[str, tuple[str, str]],
    timeout: float,
) -> FusionComparison:
    """`cpus` has the old and the new CPU of each comparison, by the name that it goes by."""
    result = FusionComparison()
    if not (old.fusions or new.fusions):
        return result
    solvers = {model: Solver(model.target, model.meanings, timeout) for model in (old, new)}
    enabled = {
        name: (old.fusions.enabled(before), new.fusions.enabled(after))
        for name, (before, after) in cpus.items()
    }
    for before, after in _matched(old, new):
        fusion, other = (before, new) if after is None else (after, old)
        assert fusion is not None
        if None in (before, after) and _is_unrecorded(fusion, other):
            result.not_compared.append(fusion.feature)
            continue
        by_sides = group_by(
            ((before if before in own[0] else None, after if after in own[1] else None), name)
            for name, own in enabled.items()
        )
        by_sides.pop((None, None), None)
        sides_of_fusion = ((old, before), (new, after))
        if not any(model.fusions.cpus(each) for model, each in sides_of_fusion if each):
            by_sides[before, after] = []  # Only -mattr enables it.
        for sides, names in by_sides.items():
            if not _are_plainly_equal(*sides):
                solver = solvers[old if sides[1] is None else new]
                _SideBySide(*sides, sorted(names), solver, result).compare()
    return result


def _are_plainly_equal(before: BoundFusion | None, after: BoundFusion | None) -> bool:
    """Written alike, with nothing that takes its meaning from the target."""
    if before is None or after is None or before is after:
        return before is after
    old, new = (each.lowering.reach(each.node) for each in (before, after))
    by_name = any(isinstance(each, ast.Condition) and each.reads_by_name() for each in new)
    by_target = any(isinstance(each, ast.OpcodeSet | ast.BoundInstruction) for each in new)
    same = old == new and before.lowering.meanings == after.lowering.meanings
    return same and not (by_name or by_target or before.is_commutable or after.is_commutable)


def _is_unrecorded(fusion: BoundFusion, other: BoundModel) -> bool:
    """As before LLVM 19, or in a snapshot of format 1."""
    return not other.fusions and fusion.feature in other.target.features


def _matched(
    old: BoundModel, new: BoundModel
) -> Iterator[tuple[BoundFusion | None, BoundFusion | None]]:
    """By record name, or else by feature, so that renaming either is no change."""
    left = {each.name: each for each in old.fusions}
    same_name = {each: left.pop(each.name, None) for each in new.fusions}
    by_feature = {each.feature: each for each in left.values()}
    for after, before in same_name.items():
        yield before or by_feature.pop(after.feature, None), after
    yield from ((before, None) for before in by_feature.values())


class _Witness(Struct, frozen=True):
    first: str | None
    second: str
    # Whether the change holds whatever opaque C++ answers.
    definite: bool
    usual: bool


class _SideBySide(Struct):
    """One fusion on some CPUs. A side on which they lack it is None."""

    before: BoundFusion | None
    after: BoundFusion | None
    cpus: list[str]
    solver: Solver
    result: FusionComparison

    @property
    def fusion(self) -> BoundFusion:
        fusion = self.after or self.before
        assert fusion is not None
        return fusion

    def compare(self) -> None:
        layouts = self.solver.layouts
        for holds, fails in ((self.before, self.after), (self.after, self.before)):
            if holds is None:
                continue
            holds_after = holds is self.after
            pairs = opcode_pairs(holds, layouts, [fails] if fails else [])
            explained = self._report(holds_after, pairs)
            if fails is not None:
                # A change to the second's tests shows here too, and is reported once.
                rest = (op for op in holds.opcodes_without_first() if op not in explained)
                seconds = opcode_groups([holds, fails], "second", rest, layouts)
                self._report(holds_after, product([[]], seconds))

    def _conditions(self, first: str | None, second: str) -> tuple[Expr, Expr]:
        before = FALSE if self.before is None else self.before.condition(first, second)
        return before, FALSE if self.after is None else self.after.condition(first, second)

    def _report(self, holds_after: bool, pairs: Iterable[tuple[list[str], list[str]]]) -> set[str]:
        """Returns the second opcodes for which something changes."""
        rows = group_by(
            ((self._conditions(next(iter(firsts), None), seconds[0]), tuple(firsts)), seconds)
            for firsts, seconds in pairs
        )
        blocks = group_by(
            ((before, after, tuple(map(tuple, seconds))), firsts)
            for ((before, after), firsts), seconds in rows.items()
            if before != after
        )
        changed: set[str] = set()
        for (before, after, seconds), firsts in blocks.items():
            holds, fails = (after, before) if holds_after else (before, after)
            try:
                changed.update(self._block(holds_after, holds, fails, firsts, seconds))
            except UndecidedError:
                self._give_up([*chain(*firsts, *seconds)], TIMED_OUT)
        return changed

    def _block(
        self, holds_after: bool, holds: Expr, fails: Expr, firsts: _Groups, seconds: _Groups
    ) -> list[str]:
        """Opcodes with the same two conditions. Each side is narrowed alone, to stay linear."""
        condition, possible = all_of([holds, negate(fails)]), self.solver.pair_possible
        if not possible(condition, None, None):
            return []
        shared = set(logic.conjuncts(holds)) & set(logic.conjuncts(fails))
        own, other = (
            all_of(t for t in logic.conjuncts(e) if t not in shared) for e in (holds, fails)
        )
        difference = TRUE if fails == FALSE else all_of([own, negate(other)])
        parts = product(
            _usual_and_unusual(firsts, lambda op, sure: possible(condition, op, None, sure)),
            _usual_and_unusual(seconds, lambda op, sure: possible(condition, None, op, sure)),
        )
        changed = []
        for first_part, second_part in parts:
            if witness := self._witness(condition, first_part, second_part):
                opcodes = [*chain(*first_part)], [*chain(*second_part)]
                self._add(holds_after, condition, difference, witness, *opcodes)
                changed += opcodes[1]
        return changed

    def _witness(self, condition: Expr, firsts: _Groups, seconds: _Groups) -> _Witness | None:
        for definite, usual in product((True, False), repeat=2):
            wanted = logic.surely(condition) if definite else condition
            if self.solver.pair_possible(wanted, None, None):
                for first_group, (second, *_) in product(firsts, seconds):
                    first = next(iter(first_group), None)
                    if self.solver.pair_possible(wanted, first, second, sure=usual):
                        return _Witness(first, second, definite, usual)
        return None

    def _add(
        self,
        holds_after: bool,
        condition: Expr,
        difference: Expr,
        witness: _Witness,
        firsts: list[str],
        seconds: list[str],
    ) -> None:
        wanted = logic.surely(condition) if witness.definite else condition
        example: Pair | None
        if witness.first is not None:
            example = self.solver.pair_example(wanted, witness.first, witness.second)
        else:
            alone = self.solver.example(wanted, witness.second, "mi")
            example = (None, alone.inst) if alone else None
        assert example is not None
        conditions = self._conditions(witness.first, witness.second)
        old, new = (compile_pair_test(each)(example) for each in conditions)
        if old == new and old is not None:
            self._give_up([*firsts, *seconds], RESTS_ON_PYTHON)
            return
        change = FusionChange(
            subject=self.fusion.name,
            feature=self.fusion.feature,
            root=self._root(),
            cpus=self.cpus,
            is_switched=None in (self.before, self.after),
            holds_after=holds_after,
            first_opcodes=sorted(firsts),
            second_opcodes=sorted(seconds),
            condition=condition,
            difference=difference,
            example=example,
            old=old,
            new=new,
            rests_on=[] if witness.definite else logic.opaque_parts(condition),
            usual=witness.usual,
        )
        self.result.changes.append(change)

    def _root(self) -> Root:
        """The named predicate that holds all of the edit, or else the fusion."""
        before, after = self.before, self.after
        edited = before and after and predicate_root(before.node, after.node)
        return edited or Root(self.fusion.name, self.fusion.node.location, removed=after is None)

    def _give_up(self, opcodes: Sequence[str], reason: str) -> None:
        entry = UndecidedChange(self.fusion.name, self.cpus, ["mi"], sorted(set(opcodes)), reason)
        self.result.undecided.append(entry)


def _usual_and_unusual(groups: _Groups, possible: Callable[[str, bool], bool]) -> list[_Groups]:
    """Those that change on operands that LLVM is known to produce, and those that need others."""
    viable = (each for each in groups if not each or possible(each[0], False))
    return [*group_by((not each or possible(each[0], True), each) for each in viable).values()]
