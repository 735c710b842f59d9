"""Where LLVM evaluates a model's conditions: for which opcodes and form, and after what."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from schedpred import ast
from schedpred.check.faults import Affected, Witness
from schedpred.instruction import FORMS, Form
from schedpred.language.node import Node
from schedpred.logic import TRUE, Expr, all_of, any_of, negate
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.sema.resolver import Arm, Branch
from schedpred.support.grouping import group_by
from schedpred.target.slots import Layouts
from schedpred.target.vtype import with_class_of


class Use(Struct, frozen=True, kw_only=True, eq=False):
    """One condition, on opcodes for which it and all that comes before it lower alike."""

    condition: ast.Condition
    # From a variant to its arm, from a hook to its class, or just the TII predicate.
    holders: tuple[Node, ...]
    # Of a variant's arm, as written and from 0.
    arm: int = 0
    resolved: Arm | None = None
    sched_model: SchedModel | None
    opcodes: Sequence[str]
    form: Form
    # When LLVM comes to the variant or hook, when it evaluates the condition, and when it is true.
    entered: Expr = TRUE
    reached: Expr = TRUE
    holds: Expr
    # When it decides. A variant's arm does not if a variant that it selects takes no arm.
    taken: Expr
    earlier: tuple["Use", ...] = ()
    # The arm that selects this arm's variant.
    outer: "Use | None" = None
    # For each RISC-V vector instruction among the opcodes, the pseudo that gives it the variant.
    pseudos: Mapping[str, str] = {}

    @property
    def variant(self) -> ast.SchedVariant | None:
        return self.holders[0] if isinstance(self.holders[0], ast.SchedVariant) else None

    def affected(self, opcodes: Sequence[str] = ()) -> list[Affected]:
        return [Affected(self.sched_model, each, self.form) for each in opcodes or self.opcodes]

    def witness(self, condition: Expr, opcode: str) -> Witness:
        return Witness(condition, opcode, self.form, self.pseudos.get(opcode))

    def binding(self, opcode: str) -> Node:
        """The declaration that gives the opcode this condition."""
        if self.variant is not None and self.sched_model is not None:
            return self.sched_model.resolve(self.pseudos.get(opcode, opcode)).rules[-1]
        return self.holders[-1]


class VariantEntry(Struct, frozen=True, eq=False):
    """A variant that opcodes have directly, with its arms and those of the variants inside."""

    variant: ast.SchedVariant
    resolves: Expr
    arms: Sequence[Use]


class Uses:
    def __init__(self, model: BoundModel, layouts: Layouts) -> None:
        self._model = model
        self._lower = model.lowering.lower
        self._occurs = layouts.occurs

    def of_functions(self) -> Iterator[Use]:
        """Only on the opcodes that they list: for any other, the caller has to know."""
        for function in self._model.functions.values():
            yield from self._alone(function, function)
        for hook in self._model.hooks.values():
            for use in self._alone(hook.default, hook):
                if use.form == "mi" or hook.expand_for_mc:
                    yield use

    def _alone(self, condition: ast.Condition, holder: Node) -> Iterator[Use]:
        alike = group_by(
            ((form, self._lower(condition, opcode, form)), opcode)
            for opcode in self._model.lowering.mentioned(condition)
            for form in FORMS
            if self._occurs(opcode, form)
        )
        for (form, holds), opcodes in alike.items():
            yield Use(
                condition=condition,
                holders=(holder,),
                sched_model=None,
                opcodes=opcodes,
                form=form,
                holds=holds,
                taken=holds,
            )

    def of_classes(self, sched_model: SchedModel) -> Iterator[Use]:
        for hook in sched_model.declarations(ast.STIPredicate):
            forms: Sequence[Form] = FORMS if hook.declaration.expand_for_mc else ["mi"]
            for member in hook.classes:
                alike = group_by(
                    ((form, self._steps(sched_model, hook, opcode, form)), opcode)
                    for opcode in self._model.lowering.members(member.opcodes)
                    for form in forms
                    if self._occurs(opcode, form)
                )
                for (form, (*delegates, holds)), opcodes in alike.items():
                    reached = negate(any_of(delegates))
                    yield Use(
                        condition=member.predicate,
                        holders=(hook, member),
                        sched_model=sched_model,
                        opcodes=opcodes,
                        form=form,
                        reached=reached,
                        holds=holds,
                        taken=all_of([reached, holds]),
                    )

    def _steps(
        self, sched_model: SchedModel, hook: ast.STIPredicate, opcode: str, form: Form
    ) -> tuple[Expr, ...]:
        steps = self._model.hook_tests(hook.declaration.name, sched_model, opcode)
        return tuple(self._lower(step.condition, opcode, form) for step in steps)

    def of_variants(self, sched_model: SchedModel) -> Iterator[VariantEntry]:
        """Variants side by side choose independently, so their product is never formed."""
        bound = group_by(
            (branch, opcode)
            for opcode, tree in sched_model.variant_trees.items()
            for branch in tree.branches
        )
        for branch, opcodes in bound.items():
            guards = [arm.case.predicate for arm in branch.all_arms()]
            alike = group_by(
                ((form, tuple([self._lower(each, met, form) for each in guards])), (met, opcode))
                for opcode in opcodes
                for form in FORMS
                if self._occurs(met := with_class_of(self._model.target, opcode, form), form)
            )
            for (form, lowered), members in alike.items():
                by_arm = dict(zip(branch.all_arms(), lowered, strict=True))
                pseudos = {met: opcode for met, opcode in members if met != opcode}
                descent = _Descent(sched_model, list(dict(members)), form, by_arm, pseudos)
                yield VariantEntry(
                    branch.variant, descent.resolves(branch), list(descent.arms(branch, None))
                )


class _Descent(Struct):
    sched_model: SchedModel
    opcodes: Sequence[str]
    form: Form
    lowered: Mapping[Arm, Expr]
    pseudos: Mapping[str, str]

    def resolves(self, branch: Branch) -> Expr:
        return any_of(map(self._decides, branch.arms))

    def _decides(self, arm: Arm) -> Expr:
        return all_of([self.lowered[arm], *map(self.resolves, arm.branches)])

    def arms(self, branch: Branch, outer: Use | None) -> Iterator[Use]:
        entered = reached = TRUE if outer is None else all_of([outer.reached, outer.holds])
        earlier: tuple[Use, ...] = ()
        for arm in branch.arms:
            decides = self._decides(arm)
            use = Use(
                condition=arm.case.predicate,
                holders=(arm.variant, arm.case),
                arm=arm.number,
                resolved=arm,
                sched_model=self.sched_model,
                opcodes=self.opcodes,
                form=self.form,
                entered=entered,
                reached=reached,
                holds=self.lowered[arm],
                taken=all_of([reached, decides]),
                earlier=earlier,
                outer=outer,
                pseudos=self.pseudos,
            )
            yield use
            for inner in arm.branches:
                yield from self.arms(inner, use)
            reached, earlier = all_of([reached, negate(decides)]), (*earlier, use)
