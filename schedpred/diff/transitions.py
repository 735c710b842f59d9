"""Where two subjects give different answers: the part of a diff that asks the solver."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import product

from msgspec import Struct, structs

from schedpred import logic
from schedpred.diff.results import Answer
from schedpred.diff.subjects import Branch, Sameness, Subject, is_resolved, selected
from schedpred.instruction import FORMS, Form
from schedpred.logic import FALSE, Expr, all_of, any_of, negate
from schedpred.query.answers import Resolution, VariantAnswer
from schedpred.sema.binding import BoundModel
from schedpred.smt.solver import Solver, UndecidedError
from schedpred.support.errors import SchedpredError
from schedpred.support.grouping import group_by


class Transition(Struct, frozen=True):
    """Some valid instruction in `region` goes from one answer to the other."""

    before: Answer
    after: Answer
    region: Expr
    # False if every such instruction needs some opaque C++ to answer in a certain way.
    definite: bool
    # False if the witness needs operands that LLVM is not known to produce (see `Layouts.of`).
    usual: bool


class Occurrence(Struct, frozen=True):
    opcodes: Sequence[str]
    form: Form
    # None if the solver ran out of time.
    transition: Transition | None


class TransitionFinder:
    """Instructions are those that are valid in the new model."""

    def __init__(self, old: BoundModel, new: BoundModel, timeout: float) -> None:
        self._old = old.target.opcodes
        self._new = new.target.opcodes
        self.solver = Solver(new.target, new.meanings, timeout)

    def find(
        self, old: Subject, new: Subject, same: Sameness, used_on: Iterable[str] = ()
    ) -> Iterator[Occurrence]:
        """On the opcodes that either subject lists or is used on."""
        listed = sorted({*old.listed(), *new.listed(), *used_on})
        for opcode in (each for each in listed if each in self._old and each in self._new):
            for form in FORMS:
                yield from self.at(old, new, same, [opcode], form)

    def find_elsewhere(
        self, old: Subject, new: Subject, same: Sameness, used_on: Iterable[str] = ()
    ) -> Iterator[Occurrence]:
        """On all other opcodes."""
        if forms := [form for form in FORMS if self._may_differ_elsewhere(old, new, same, form)]:
            listed = {*old.listed(), *new.listed(), *used_on}
            for alike in self._alike:
                if opcodes := [each for each in alike if each not in listed]:
                    for form in forms:
                        yield from self.at(old, new, same, opcodes, form)

    def _may_differ_elsewhere(self, old: Subject, new: Subject, same: Sameness, form: Form) -> bool:
        try:
            regions = _regions(old.for_the_rest(form), new.for_the_rest(form), same)
            return any(self.solver.possible_at_all(each, form) for each in regions.values())
        except (SchedpredError, UndecidedError):
            return True  # An operand's name, or the solver, needs an opcode to go on.

    @cached_property
    def _alike(self) -> list[list[str]]:
        """The opcodes of both targets, in groups that no predicate tells apart but by name."""

        def likeness(opcode: str) -> Hashable:
            layout = self.solver.layouts.of(opcode, "mi", False)
            return self._old[opcode], self._new[opcode], layout

        shared = (each for each in self._new if each in self._old)
        return list(group_by((likeness(each), each) for each in shared).values())

    def at(
        self, old_side: Subject, new_side: Subject, same: Sameness, opcodes: list[str], form: Form
    ) -> Iterator[Occurrence]:
        """For opcodes that are alike; the first stands for all."""
        try:
            old, new = old_side.branches(opcodes[0], form), new_side.branches(opcodes[0], form)
        except SchedpredError:
            if old_side.kind != "predicate":
                raise
            return  # The predicate names an operand that this opcode lacks.
        if old == new:
            return
        for (before, after), region in _regions(old, new, same).items():
            try:
                # The likeliest case goes first, since it settles all three questions.
                for definite, usual in product((True, False), repeat=2):
                    wanted = _surely(region) if definite else region
                    if self.solver.possible(wanted, opcodes[0], form, sure=usual):
                        transition = Transition(before, after, region, definite, usual)
                        yield Occurrence(opcodes, form, transition)
                        break
            except UndecidedError:
                yield Occurrence(opcodes, form, None)


_surely = lru_cache(maxsize=1 << 12)(logic.surely)


def _regions(
    old: Sequence[Branch], new: Sequence[Branch], same: Sameness
) -> dict[tuple[Answer, Answer], Expr]:
    """Where each answer turns into each different one."""
    conditions = tuple(each.condition for each in old), tuple(each.condition for each in new)
    parts = group_by(
        ((_gist(old[i].answer), _gist(new[j].answer)), region)
        for i, j, region in _overlaps(*conditions)
        if not same(old[i], new[j])
    )
    return {answers: any_of(regions) for answers, regions in parts.items()}


def _gist(answer: Answer) -> Answer:
    """An answer without the arms that led to it, so that arms with one result count as one."""
    if not isinstance(answer, Resolution) or not answer.variants:
        return answer
    arm = 0 if is_resolved(answer.variants) else None
    variant = VariantAnswer(answer.variants[0].name, arm, tuple(selected(answer)))
    return structs.replace(answer, variants=(variant,), reason="", decided=True)


@lru_cache(maxsize=1 << 12)
def _overlaps(old: tuple[Expr, ...], new: tuple[Expr, ...]) -> list[tuple[int, int, Expr]]:
    """For each pair of branches, where both are the one taken, unless that is plainly nowhere."""
    if old == new:
        return [(i, i, taken) for i, taken in _taken(old)]
    pairs = ((i, j, all_of([a, b])) for i, a in _taken(old) for j, b in _taken(new))
    return [pair for pair in pairs if not _contradicts_itself(pair[2])]


def _taken(conditions: tuple[Expr, ...]) -> list[tuple[int, Expr]]:
    taken = (all_of([*map(negate, conditions[:i]), own]) for i, own in enumerate(conditions))
    return [(i, region) for i, region in enumerate(taken) if not _contradicts_itself(region)]


def _contradicts_itself(region: Expr) -> bool:
    if not isinstance(region, logic.All):
        return region == FALSE
    terms = set(region.terms)
    denied = (term.term for term in terms if isinstance(term, logic.Not))
    return any(
        terms >= set(each.terms if isinstance(each, logic.All) else [each]) for each in denied
    )
