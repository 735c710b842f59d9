"""Compares the macro fusions of two models, and the CPUs that enable them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from msgspec import Struct

from schedpred import logic
from schedpred.decode import Batch
from schedpred.instruction import Inst
from schedpred.interpret.pairs import Pair, compile_pair_test
from schedpred.logic import FALSE, TRUE, Expr, all_of, negate
from schedpred.query.fusion import as_machine_instr, with_previous
from schedpred.sema.binding import BoundModel
from schedpred.sema.fusion import BoundFusion
from schedpred.sema.fusion_pairs import opcode_groups, opcode_pairs
from schedpred.smt.solver import Solver, UndecidedError
from schedpred.support.grouping import group_by


class FusionChange(Struct, kw_only=True):
    """For these opcodes, the fusion starts or stops holding wherever `condition` holds."""

    subject: str
    feature: str
    # Empty if it takes -mattr to enable the fusion.
    cpus: list[str]
    # Whether the CPUs gain or lose the whole fusion.
    is_switched: bool
    holds_after: bool
    # Empty for the scheduler's question without a first instruction.
    first_opcodes: list[str]
    second_opcodes: list[str]
    condition: Expr
    # The part of `condition` in which the two sides differ.
    difference: Expr
    example: Pair
    # What `eval` says of the example. Unknown where the change rests on opaque C++.
    old: bool | None
    new: bool | None
    rests_on: list[str]
    usual: bool

    @property
    def opcodes(self) -> list[str]:
        return sorted({*self.first_opcodes, *self.second_opcodes})


class UndecidedFusion(Struct):
    subject: str
    cpus: list[str]
    opcodes: list[str]
    reason: str


class FusionComparison(Struct):
    changes: list[FusionChange] = []
    undecided: list[UndecidedFusion] = []
    # The features that are a Fusion on one side, and on the other are C++ or not recorded.
    not_compared: list[str] = []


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
            if sides[0] is not sides[1]:
                solver = solvers[old if sides[1] is None else new]
                _SideBySide(*sides, sorted(names), solver, result).compare()
    return result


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


class _Region(Struct, frozen=True):
    condition: Expr
    difference: Expr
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

    def _conditions(self, first: str | None, second: str) -> list[Expr]:
        sides = self.before, self.after
        return [FALSE if each is None else each.condition(first, second) for each in sides]

    def _report(self, holds_after: bool, pairs: Iterable[tuple[list[str], list[str]]]) -> set[str]:
        """Returns the second opcodes for which something changes."""
        seconds_by_firsts: dict[tuple[_Region, tuple[str, ...]], list[str]] = {}
        for firsts, seconds in pairs:
            try:
                if region := self._region(holds_after, next(iter(firsts), None), seconds[0]):
                    seconds_by_firsts.setdefault((region, tuple(firsts)), []).extend(seconds)
            except UndecidedError:
                self._give_up([*firsts, *seconds], "the solver ran out of time")
        blocks = group_by(
            ((region, tuple(seconds)), firsts)
            for (region, firsts), seconds in seconds_by_firsts.items()
        )
        for (region, listed), groups in blocks.items():
            firsts = [opcode for group in groups for opcode in group]
            try:
                self._add(holds_after, region, firsts, list(listed))
            except UndecidedError:
                self._give_up([*firsts, *listed], "the solver ran out of time")
        return {opcode for seconds in seconds_by_firsts.values() for opcode in seconds}

    def _region(self, holds_after: bool, first: str | None, second: str) -> _Region | None:
        before, after = self._conditions(first, second)
        holds, fails = (after, before) if holds_after else (before, after)
        if holds == fails:
            return None
        condition = all_of([holds, negate(fails)])

        def possible(expr: Expr, sure: bool) -> bool:
            if first is None:
                return self.solver.possible(expr, second, "mi", sure)
            return self.solver.pair_possible(expr, first, second, sure)

        if not possible(condition, sure=False):
            return None
        definite = possible(logic.surely(condition), sure=False)
        usual = possible(logic.surely(condition) if definite else condition, sure=True)
        shared = set(_conjuncts(holds)) & set(_conjuncts(fails))
        own, other = (all_of(t for t in _conjuncts(e) if t not in shared) for e in (holds, fails))
        difference = TRUE if fails == FALSE else all_of([own, negate(other)])
        return _Region(condition, difference, definite, usual)

    def _add(
        self, holds_after: bool, region: _Region, firsts: list[str], seconds: list[str]
    ) -> None:
        wanted = logic.surely(region.condition) if region.definite else region.condition
        example: Pair | None
        if firsts:
            example = self.solver.pair_example(wanted, firsts[0], seconds[0])
        else:
            alone = self.solver.example(wanted, seconds[0], "mi")
            example = (None, alone.inst) if alone else None
        assert example is not None
        conditions = self._conditions(next(iter(firsts), None), seconds[0])
        old, new = (compile_pair_test(each)(example) for each in conditions)
        if old == new and old is not None:
            reason = "it rests on C++ whose meaning is Python, which the solver cannot read"
            self._give_up([*firsts, *seconds], reason)
            return
        change = FusionChange(
            subject=self.fusion.name,
            feature=self.fusion.feature,
            cpus=self.cpus,
            is_switched=None in (self.before, self.after),
            holds_after=holds_after,
            first_opcodes=sorted(firsts),
            second_opcodes=sorted(seconds),
            condition=region.condition,
            difference=region.difference,
            example=example,
            old=old,
            new=new,
            rests_on=[] if region.definite else logic.opaque_parts(region.condition),
            usual=region.usual,
        )
        self.result.changes.append(change)

    def _give_up(self, opcodes: Sequence[str], reason: str) -> None:
        entry = UndecidedFusion(self.fusion.name, self.cpus, sorted(set(opcodes)), reason)
        self.result.undecided.append(entry)


def _conjuncts(expr: Expr) -> tuple[Expr, ...]:
    return expr.terms if isinstance(expr, logic.All) else (expr,)


class FusionImpact:
    """For each change, how many neighbours in real code it reaches: by True, or None if unknown."""

    def __init__(self, model: BoundModel, changes: Sequence[FusionChange]) -> None:
        self._model = model
        self._changes = [
            (set(each.first_opcodes), set(each.second_opcodes), compile_pair_test(each.condition))
            for each in changes
        ]
        self.by_change: list[Counter[bool | None]] = [Counter() for _ in changes]
        self.total: Counter[bool | None] = Counter()

    def counted(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The same batches, whose pairs are counted as they pass."""
        if not self._changes:
            yield from batches
            return
        for batch, previous in with_previous(batches):
            for (first, second), times in Counter(zip(previous, batch.items, strict=True)).items():
                if first is not None:
                    self._count(first.inst, second.inst, times)
            yield batch

    def _count(self, first: Inst, second: Inst, times: int) -> None:
        first, second = (as_machine_instr(self._model, each) for each in (first, second))
        answers = set()
        for counter, (firsts, seconds, test) in zip(self.by_change, self._changes, strict=True):
            if first.opcode in firsts and second.opcode in seconds:
                answers.add(answer := test((first, second)))
                counter[answer] += times
        if answers - {False}:
            self.total[True if True in answers else None] += times
