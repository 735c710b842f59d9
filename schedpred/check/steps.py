"""The checks inside a condition, each with the condition under which it is evaluated."""

from collections.abc import Hashable, Iterator, Sequence

from msgspec import Struct

from schedpred import ast
from schedpred.check.faults import Affected
from schedpred.check.naming import label, name_of, unwrapped
from schedpred.check.uses import Use
from schedpred.instruction import Form
from schedpred.language.node import Node
from schedpred.logic import FALSE, TRUE, Expr, all_of, negate
from schedpred.sema.lowering import Lowering, OpcodeScope


class EvaluationStep(Struct, frozen=True, eq=False):
    """An MCInstPredicate leaf or an opcode switch that the generated C++ evaluates."""

    # From the condition down to the node.
    trail: tuple[ast.Condition, ...]
    reached: Expr

    @property
    def node(self) -> ast.Condition:
        return self.trail[-1]

    @property
    def named(self) -> Node:
        """The nearest node that has a name."""
        named = (each for each in reversed(self.trail) if name_of(each))
        return next(named, unwrapped(self.trail[0]))

    @property
    def owner(self) -> ast.Condition:
        """The function that it is written in, or else the whole condition."""
        functions = (each for each in reversed(self.trail) if isinstance(each, ast.TIIPredicate))
        return next(functions, unwrapped(self.trail[0]))

    @property
    def site(self) -> Hashable:
        """Tells apart equal checks that are written in different predicates."""
        return self.named.identity, self.node.identity

    def describe(self) -> str:
        if self.named is self.node or not name_of(self.named):
            return label(self.node)
        return f"{label(self.node)} in {label(self.named)}"


class Visit(Struct, frozen=True, eq=False, gc=False):
    """A step on one opcode in one form, with all the uses of the condition that it is in."""

    step: EvaluationStep
    opcode: str
    form: Form
    uses: Sequence[Use]

    def affected(self) -> list[Affected]:
        return [Affected(use.sched_model, self.opcode, self.form) for use in self.uses]


class EvaluationSteps:
    def __init__(self, lowering: Lowering) -> None:
        self._lowering = lowering
        self._known: dict[tuple[int, str | None, Form], list[EvaluationStep]] = {}

    def of(self, condition: ast.Condition, opcode: str, form: Form) -> list[EvaluationStep]:
        key = condition.identity, opcode if condition.depends_on_opcode else None, form
        if key not in self._known:
            scope = self._lowering.scope(opcode, form)
            self._known[key] = list(_descend(scope, (condition,), TRUE))
        return self._known[key]


def _descend(
    scope: OpcodeScope, trail: tuple[ast.Condition, ...], reached: Expr
) -> Iterator[EvaluationStep]:
    node = trail[-1]
    parts = node.parts(scope)
    if not parts or isinstance(node, ast.MCOpcodeSwitchStatement):
        yield EvaluationStep(trail, reached)
    if scope.form == "mc" and ast.needs_machine_instr(node):
        return  # LLVM drops the whole arm.
    for part in parts:
        yield from _descend(scope, (*trail, part), reached)
        answer = scope.lower(part)
        reached = all_of([reached, negate(answer) if node.short_circuits_on else answer])
        if reached == FALSE:
            break
