"""The predicates of TargetSchedule.td, which guard the arms of a SchedVariant."""

from collections.abc import Iterable, Sequence

from schedpred import logic
from schedpred.language.node import Node
from schedpred.language.predicates import Condition, MCInstPredicate, TruePred
from schedpred.language.scope import Scope
from schedpred.logic import FALSE, Expr, all_of, any_of, negate
from schedpred.target.description import Named


class SchedPredicateBase(Condition, frozen=True):
    def __and__(self, other: "Guard") -> "SchedPredicateBase":
        return AllOfSchedPreds([self, other])

    def __rand__(self, other: "Guard") -> "SchedPredicateBase":
        return AllOfSchedPreds([other, self])

    def __or__(self, other: "Guard") -> "SchedPredicateBase":
        return AnyOfSchedPreds([self, other])

    def __ror__(self, other: "Guard") -> "SchedPredicateBase":
        return AnyOfSchedPreds([other, self])

    def __invert__(self) -> "SchedPredicateBase":
        return NotSchedPred(self)


# Where a scheduling predicate goes, an MCInstPredicate stands for its MCSchedPredicate.
Guard = SchedPredicateBase | MCInstPredicate


class MCSchedPredicate(SchedPredicateBase, frozen=True):
    predicate: MCInstPredicate

    def lower(self, scope: Scope) -> Expr:
        return scope.lower(self.predicate)


NoSchedPred = MCSchedPredicate(TruePred).mark("NoSchedPred", None)


class SchedPredicate(SchedPredicateBase, frozen=True):
    """C++ on a `MachineInstr *MI`. On an MCInst, LLVM drops every arm that holds one."""

    reads_opcode = True
    code: str

    def lower(self, scope: Scope) -> Expr:
        return scope.cpp(self.code) if scope.form == "mi" else FALSE


class FeatureSchedPredicate(SchedPredicateBase, frozen=True):
    feature: str | Named

    def lower(self, scope: Scope) -> Expr:
        return logic.HasFeature(str(self.feature))


class SchedPredicateCombiner(SchedPredicateBase, frozen=True):
    def lower(self, scope: Scope) -> Expr:
        if scope.form == "mc" and needs_machine_instr(self):
            return FALSE
        return self.combine(map(scope.lower, self.parts(scope)))

    def combine(self, terms: Iterable[Expr]) -> Expr:
        raise NotImplementedError


def needs_machine_instr(guard: Node) -> bool:
    if isinstance(guard, SchedPredicateCombiner):
        return any(map(needs_machine_instr, guard.children))
    return isinstance(guard, SchedPredicate)


class AllOfSchedPreds(SchedPredicateCombiner, frozen=True):
    predicates: Sequence[Guard]
    short_circuits_on = False

    def combine(self, terms: Iterable[Expr]) -> Expr:
        return all_of(terms)


class AnyOfSchedPreds(SchedPredicateCombiner, frozen=True):
    predicates: Sequence[Guard]
    short_circuits_on = True

    def combine(self, terms: Iterable[Expr]) -> Expr:
        return any_of(terms)


class NoneOfSchedPreds(SchedPredicateCombiner, frozen=True):
    predicates: Sequence[Guard]
    short_circuits_on = True

    def combine(self, terms: Iterable[Expr]) -> Expr:
        return negate(any_of(terms))


class NotSchedPred(SchedPredicateCombiner, frozen=True):
    predicate: Guard

    def combine(self, terms: Iterable[Expr]) -> Expr:
        return negate(any_of(terms))
