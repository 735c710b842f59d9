"""What the rules share: a model's uses and reads, worked out once, and the solver's answers."""

from collections.abc import Iterable, Set
from copy import copy
from functools import cached_property

from msgspec import structs

from schedpred import logic
from schedpred.check.cache import CheckCache
from schedpred.check.edit import Unchanged
from schedpred.check.fusion_uses import fusion_uses
from schedpred.check.steps import EvaluationSteps, Visit
from schedpred.check.tables import Tables
from schedpred.check.uses import Use, Uses, VariantEntry
from schedpred.instruction import Form
from schedpred.interpret.pairs import phrase_pair
from schedpred.interpret.phrasing import phrase
from schedpred.logic import Expr
from schedpred.sema.binding import BoundModel
from schedpred.smt.solver import Example, Solver, UndecidedError
from schedpred.support.grouping import group_by


class Survey:
    def __init__(
        self,
        model: BoundModel,
        timeout: float,
        cpus: Set[str],
        unchanged: Unchanged | None = None,
        cache: CheckCache | None = None,
    ) -> None:
        """Tables are slow to load, so only those of `cpus` that have changed are judged."""
        unchanged = unchanged or Unchanged()
        self.model = model
        self.cpus = cpus
        # With the model, it decides which faults are found.
        self.extent = sorted(cpus), unchanged
        wanted = [each for each in model.sched_models if not cpus.isdisjoint(each.cpus)]
        # Those whose lists of opcodes are judged, changed or not: one model's bear on another's.
        self.selected = [each for each in wanted if each.cpus[0] not in unchanged.lists]
        self.solver = Solver(model.target, model.meanings, timeout)
        self.layouts = self.solver.layouts
        self.tables = Tables(
            model,
            [each for each in wanted if each.cpus[0] not in unchanged.tables],
            (cache or CheckCache()).of_instructions(model),
        )
        self.steps = EvaluationSteps(model.lowering)
        self._timeouts: dict[tuple[str, Form, str], None] = {}

    def with_tables_of(self, sched_models: Set[str]) -> "Survey":
        narrowed = copy(self)
        narrowed.tables = self.tables.only(sched_models)
        return narrowed

    def take_timeouts(self) -> list[tuple[str, Form, str]]:
        """The opcode, form and text of each query that timed out since the last call."""
        timeouts, self._timeouts = self._timeouts, {}
        return list(timeouts)

    @cached_property
    def entries(self) -> list[VariantEntry]:
        uses = Uses(self.model, self.layouts)
        return [entry for each in self.model.sched_models for entry in uses.of_variants(each)]

    @cached_property
    def arms(self) -> list[Use]:
        return [arm for entry in self.entries for arm in entry.arms]

    @cached_property
    def classes(self) -> list[Use]:
        uses = Uses(self.model, self.layouts)
        return [use for each in self.model.sched_models for use in uses.of_classes(each)]

    @cached_property
    def uses(self) -> list[Use]:
        return [*self.arms, *self.classes, *Uses(self.model, self.layouts).of_functions()]

    @cached_property
    def visits(self) -> list[Visit]:
        return self._visits(self.uses)

    def _visits(self, all_uses: Iterable[Use]) -> list[Visit]:
        by_condition = group_by(
            ((use.condition.identity, opcode, use.form), use)
            for use in all_uses
            if use.reached != logic.FALSE
            for opcode in use.opcodes
        )
        return [
            Visit(step, opcode, form, uses)
            for (_, opcode, form), uses in by_condition.items()
            for step in self.steps.of(uses[0].condition, opcode, form)
        ]

    @cached_property
    def reads(self) -> list[tuple[Visit, int]]:
        """Each operand that a check reads, by its index."""
        in_fusions = self._visits(fusion_uses(self.model, self.layouts, self.steps))
        return [
            (visit, index)
            for visit in (*self.visits, *in_fusions)
            for operand in visit.step.node.operands()
            if (index := self.model.lowering.scope(visit.opcode, visit.form).index(operand))
            is not None
        ]

    def never(self, condition: Expr, opcode: str, form: Form) -> bool:
        """Proved unsatisfiable, for any value of unknown operands and any result of C++."""
        return self._possible(condition, opcode, form, sure=False) is False

    def never_for_pair(self, condition: Expr, first: str, second: str) -> bool:
        try:
            return not self.solver.pair_possible(condition, first, second)
        except UndecidedError:
            self._timeouts[f"{first} {second}", "mi", phrase_pair(condition)] = None
            return False

    def happens(self, condition: Expr, opcode: str, form: Form) -> bool:
        """Satisfied by an instruction that LLVM is known to produce, whatever C++ returns."""
        if not self.layouts.occurs(opcode, form, sure=True):
            return False
        return self._possible(self._surely(condition, opcode, form), opcode, form, True) is True

    def _surely(self, condition: Expr, opcode: str, form: Form) -> Expr:
        condition = logic.surely(condition)
        if not any(isinstance(atom, logic.NumOperands) for atom in logic.atoms(condition)):
            return condition
        counts = self.layouts.of(opcode, form, sure=True).usual_counts()
        return logic.all_of([condition, logic.any_of(map(logic.NumOperands, counts))])

    def _possible(self, condition: Expr, opcode: str, form: Form, sure: bool) -> bool | None:
        try:
            return self.solver.possible(condition, opcode, form, sure)
        except UndecidedError:
            self._timeouts[opcode, form, phrase(condition)] = None
            return None

    def example(
        self, condition: Expr, opcode: str, form: Form, pseudo: str | None = None
    ) -> Example | None:
        try:
            found = self.solver.example(self._surely(condition, opcode, form), opcode, form, True)
        except UndecidedError:
            return None  # The finding stands without one.
        return found and structs.replace(found, inst=structs.replace(found.inst, pseudo=pseudo))
