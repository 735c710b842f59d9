"""Where two subjects give different answers: the part of a diff that asks the solver."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from itertools import product
from typing import Generic, Protocol, TypeVar

from msgspec import Struct, structs

from schedpred import logic
from schedpred.diff.results import (
    CLASS_KINDS,
    RESTS_ON_PYTHON,
    TIMED_OUT,
    Change,
    ChangeKind,
    ChangeWitness,
    Difference,
    Root,
    UndecidedChange,
)
from schedpred.equivalence import Merger
from schedpred.instruction import FORMS, Form, Inst
from schedpred.interpret.evaluate import compile_test
from schedpred.logic import FALSE, Expr, all_of, any_of, negate
from schedpred.sema.binding import BoundModel
from schedpred.simplify import simplify
from schedpred.smt.solver import Solver, UndecidedError
from schedpred.support.errors import SchedpredError
from schedpred.support.grouping import group_by
from schedpred.target.vtype import with_class_of

# Beyond this a condition is too long to read, simplified or not.
MAX_ATOMS_TO_SIMPLIFY = 40
AnswerT = TypeVar("AnswerT")


class Delta(Struct, frozen=True, cache_hash=True):
    """How one answer differs from another, and why."""

    subject: str
    differences: tuple[Difference, ...]
    roots: tuple[Root, ...] = ()


class Choice(Struct, Generic[AnswerT], frozen=True):
    """The first condition that holds gives the answer. The last always holds."""

    conditions: tuple[Expr, ...]
    answers: tuple[AnswerT, ...]


class ComparedSubject(Protocol[AnswerT]):
    """One hook, predicate or set of variants, in one model and on one CPU."""

    def choice(self, opcode: str | None, form: Form) -> Choice[AnswerT]:
        """With no opcode, for any that it does not list. Helpers then stay opaque."""

    def replay(self, inst: Inst) -> object:
        """What `eval` says."""


class SubjectPair(Struct, Generic[AnswerT], frozen=True, eq=False, dict=True):
    """One subject on both sides, for CPUs that it treats alike."""

    kind: ChangeKind
    name: str
    cpus: list[str]
    old: ComparedSubject[AnswerT]
    new: ComparedSubject[AnswerT]
    # None where the two answers are the same.
    judge: Callable[[AnswerT, AnswerT], Delta | None]
    # The opcodes that make the best examples.
    used_on: frozenset[str] = frozenset()

    @cached_property
    def regions(self) -> Callable[[Choice[AnswerT], Choice[AnswerT]], dict[Delta, Expr]]:
        """Where the answer changes in each way."""

        def find(old: Choice[AnswerT], new: Choice[AnswerT]) -> dict[Delta, Expr]:
            parts = group_by(
                (delta, region)
                for i, j, region in overlaps(old.conditions, new.conditions)
                if (delta := self.judge(old.answers[i], new.answers[j])) is not None
            )
            return {delta: any_of(regions) for delta, regions in parts.items()}

        return cache(find)


class Transition(Struct, frozen=True, cache_hash=True):
    """The answer changes for some valid instruction in `region`."""

    delta: Delta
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
        self._target = new.target
        self._old = old.target.opcodes
        self._new = new.target.opcodes
        self.solver = Solver(new.target, new.meanings, timeout)
        self._merger = Merger()
        self._readable = cache(self._simplified)

    def on(self, question: SubjectPair[AnswerT], opcodes: Iterable[str]) -> Iterator[Occurrence]:
        for opcode in sorted(each for each in opcodes if each in self._old and each in self._new):
            for form in FORMS:
                yield from self._at(question, [opcode], form)

    def elsewhere(self, question: SubjectPair[AnswerT], listed: set[str]) -> Iterator[Occurrence]:
        """On the opcodes that neither subject lists."""

        def may_differ(form: Form) -> bool:
            try:
                regions = question.regions(
                    question.old.choice(None, form), question.new.choice(None, form)
                ).values()
                return any(self.solver.possible_at_all(each, form) for each in regions)
            except (SchedpredError, UndecidedError):
                return True  # An operand's name, or the solver, needs an opcode to go on.

        if forms := list(filter(may_differ, FORMS)):
            for alike in self._alike:
                if opcodes := [each for each in alike if each not in listed]:
                    for form in forms:
                        yield from self._at(question, opcodes, form)

    @cached_property
    def _alike(self) -> list[list[str]]:
        """The opcodes of both targets, in groups that no predicate tells apart but by name."""

        def likeness(opcode: str) -> Hashable:
            layout = self.solver.layouts.of(opcode, "mi", False)
            return self._old[opcode], self._new[opcode], layout

        shared = (each for each in self._new if each in self._old)
        return list(group_by((likeness(each), each) for each in shared).values())

    def _at(
        self, question: SubjectPair[AnswerT], opcodes: Sequence[str], form: Form
    ) -> Iterator[Occurrence]:
        """For opcodes that are alike; the first stands for all."""
        try:
            old, new = question.old.choice(opcodes[0], form), question.new.choice(opcodes[0], form)
        except SchedpredError:
            if question.kind != "predicate":
                raise
            return  # The predicate names an operand that this opcode lacks.
        for delta, region in question.regions(old, new).items():
            met = self._met(question, opcodes[0], form)
            try:
                # The likeliest case goes first, since it settles all three questions.
                for definite, usual in product((True, False), repeat=2):
                    wanted = _surely(region) if definite else region
                    if self.solver.possible(wanted, met, form, sure=usual):
                        yield Occurrence(opcodes, form, Transition(delta, region, definite, usual))
                        break
            except UndecidedError:
                yield Occurrence(opcodes, form, None)

    def _met(self, question: SubjectPair[AnswerT], opcode: str, form: Form) -> str:
        """Whose operands are read: llvm-mca gives RISC-V's real instructions a pseudo's class."""
        return with_class_of(self._target, opcode, form) if question.kind in CLASS_KINDS else opcode

    def _simplified(self, transition: Transition | None) -> Transition | None:
        if transition is None or len(list(logic.atoms(transition.region))) > MAX_ATOMS_TO_SIMPLIFY:
            return transition
        # It holds both sides' checks. One pass leaves those of the old that the new make needless.
        region = self._merger.condition(simplify(transition.region))
        return structs.replace(transition, region=region)

    def changes(
        self, question: SubjectPair[AnswerT], occurrences: Iterable[Occurrence]
    ) -> Iterator[Change | UndecidedChange]:
        """One for the opcodes that undergo each transition in the same forms."""
        by_opcode = group_by(
            ((self._readable(each.transition), opcode), each)
            for each in occurrences
            for opcode in each.opcodes
        )
        blocks = group_by(
            ((transition, tuple(dict.fromkeys(each.form for each in found))), opcode)
            for (transition, opcode), found in by_opcode.items()
        )
        for (transition, forms), opcodes in blocks.items():
            name = question.name if transition is None else transition.delta.subject
            undecided = partial(UndecidedChange, name, question.cpus, list(forms), sorted(opcodes))
            if transition is None:
                yield undecided(TIMED_OUT)
                continue
            opcode = min(sorted(opcodes), key=partial(self._oddness, question.used_on))
            cases = [(self._met(question, *case), case[1]) for case in product(opcodes, forms)]
            change = Change(
                kind=question.kind,
                subject=name,
                cpus=question.cpus,
                roots=transition.delta.roots,
                forms=forms,
                opcodes=sorted(opcodes),
                condition=self._without_foregone(transition.region, cases),
                differences=transition.delta.differences,
                rests_on=[] if transition.definite else logic.opaque_parts(transition.region),
                usual=transition.usual,
                # Not the simplified region: it may lack opaque C++ at which `eval` would stop.
                find_witness=partial(
                    self._witness, question, by_opcode[transition, opcode][0], opcode
                ),
            )
            if self._python_agrees(change, transition):
                yield undecided(RESTS_ON_PYTHON)
            else:
                yield change

    def _python_agrees(self, change: Change, transition: Transition) -> bool:
        """Whether the user's twins of opaque C++ give both sides one answer on the example."""
        if transition.definite or not any(map(_has_python_meaning, logic.atoms(transition.region))):
            return False
        if (example := change.witness.example) is None:
            return False
        return compile_test(transition.region)(example) is False

    def _oddness(self, used_on: frozenset[str], opcode: str) -> tuple[bool, ...]:
        shape = self._new[opcode]
        return opcode not in used_on, shape.is_internal, shape.variadic

    def _witness(
        self, question: SubjectPair[AnswerT], found: Occurrence, opcode: str
    ) -> ChangeWitness:
        assert found.transition is not None
        region = found.transition.region
        wanted = _surely(region) if found.transition.definite else region
        met = self._met(question, opcode, found.form)
        try:
            example = self.solver.example(wanted, met, found.form)
        except UndecidedError:
            return ChangeWitness(
                None, None
            )  # The change is proved; only its example took too long.
        assert example is not None
        inst = example.inst if met == opcode else structs.replace(example.inst, pseudo=opcode)
        old, new = (side.replay(inst) for side in (question.old, question.new))
        return ChangeWitness(old, new, inst)

    def _without_foregone(self, region: Expr, cases: Sequence[tuple[str, Form]]) -> Expr:
        """Drop the checks that have one answer on every valid instruction of these opcodes."""

        def decide(atom: Expr, _: bool) -> Expr:
            if isinstance(atom, logic.IsKind | logic.AnyRegIn):
                for value, other in ((True, logic.Not(atom)), (False, atom)):
                    with suppress(UndecidedError):
                        if not any(self.solver.possible(other, *c) for c in cases):
                            return logic.const(value)
            return atom

        return logic.rewrite(region, decide)


_surely = lru_cache(maxsize=1 << 12)(logic.surely)


def _has_python_meaning(atom: Expr) -> bool:
    if isinstance(atom, logic.Compare | logic.RegIs):
        return atom.mapper is not None and atom.mapper.meaning is not None
    return isinstance(atom, logic.Opaque) and atom.function is not None


@lru_cache(maxsize=1 << 12)
def overlaps(old: tuple[Expr, ...], new: tuple[Expr, ...]) -> list[tuple[int, int, Expr]]:
    """For each pair of conditions, where both are the one taken, unless that is plainly nowhere."""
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
    return any(terms.issuperset(logic.conjuncts(each)) for each in denied)
