"""Hooks, predicates and variants, each as a choice among answers."""

from collections.abc import Iterable, Sequence

from schedpred import ast, logic
from schedpred.diff.results import Difference, HookAnswer
from schedpred.diff.transitions import Choice, Delta
from schedpred.instruction import Form, Inst
from schedpred.interpret.evaluate import compile_test
from schedpred.logic import TRUE, Expr
from schedpred.query.answers import Evaluator, Resolution, ask_hook
from schedpred.sema.binding import BoundModel, Clause, HookTest
from schedpred.sema.resolver import Leaf
from schedpred.sema.sched_class import SchedClass, Status

NO_ARM = Leaf(SchedClass(status=Status.INVALID, reason="no arm takes the instruction"))


class HookSubject:
    def __init__(self, evaluator: Evaluator, name: str) -> None:
        self.evaluator = evaluator
        self.name = name
        self._model = evaluator.model
        # A stock hook that a model neither declares nor inherits is false.
        self._in_model = name in self._model.hooks
        self._has_mask = self._in_model and self._model.hooks[name].updates_opcode_mask

    def _clauses(self, opcode: str | None, form: Form) -> Sequence[Clause]:
        sched_model = self.evaluator.sched_model
        return self._model.clauses(self.name, sched_model, opcode, form) if self._in_model else ()

    def _answer(self, value: bool | None, mask: int | None) -> HookAnswer:
        return HookAnswer(value, mask if self._has_mask else None)

    def choice(self, opcode: str | None, form: Form) -> Choice[HookAnswer]:
        clauses = self._clauses(opcode, form)
        answers = (self._answer(True, each.mask or 0) for each in clauses)
        return Choice((*(each.condition for each in clauses), TRUE), (*answers, HookAnswer(False)))

    def replay(self, inst: Inst) -> HookAnswer:
        return self._answer(*ask_hook(self._clauses(inst.opcode, inst.form), inst))

    def listed(self) -> Iterable[str]:
        """The opcodes that its classes name."""
        sched_model = self.evaluator.sched_model
        return self._model.hook_opcodes(self.name, sched_model) if self._in_model else ()

    def tests(self, opcode: str) -> list[HookTest]:
        sched_model = self.evaluator.sched_model
        return self._model.hook_tests(self.name, sched_model, opcode) if self._in_model else []


class PredicateSubject:
    def __init__(
        self, model: BoundModel, condition: ast.Condition, features: frozenset[str]
    ) -> None:
        self._model = model
        self._condition = condition
        self._features = features

    def _lowered(self, opcode: str | None, form: Form) -> Expr:
        expr = self._model.lowering.lower(self._condition, opcode, form)
        return logic.with_features(expr, self._features) if self._model.reads_features else expr

    def choice(self, opcode: str | None, form: Form) -> Choice[HookAnswer]:
        return Choice((self._lowered(opcode, form), TRUE), (HookAnswer(True), HookAnswer(False)))

    def replay(self, inst: Inst) -> bool | None:
        return compile_test(self._lowered(inst.opcode, inst.form))(inst)

    def listed(self) -> Iterable[str]:
        """The opcodes that it names."""
        return self._model.lowering.mentioned(self._condition)


class VariantSubject:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator

    def choice(self, opcode: str | None, form: Form) -> Choice[Leaf]:
        paths = [] if opcode is None else self._evaluator.paths(opcode, form)
        return Choice((*(p.condition for p in paths), TRUE), (*(p.leaf for p in paths), NO_ARM))

    def replay(self, inst: Inst) -> Resolution:
        return self._evaluator.resolve(inst)


def truth_delta(name: str, old: HookAnswer, new: HookAnswer) -> Delta | None:
    def spelled(answer: HookAnswer) -> str:
        return str(answer.value).lower() + (f" with mask {answer.mask:#b}" if answer.mask else "")

    if old == new:
        return None
    if spelled(old) == spelled(new):
        was, now = (str(each.mask is not None).lower() for each in (old, new))
        return Delta(name, (Difference("UpdatesOpcodeMask", was, now),))
    return Delta(name, (Difference("", spelled(old), spelled(new)),))


def features_read(model: BoundModel, cpu: str) -> frozenset[str]:
    read = model.features_read
    return model.target.features_of(cpu) & read if read else read
