"""What one CPU of a model says about decoded instructions."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from msgspec import Struct

from schedpred import ast, logic
from schedpred.binding import BoundModel, Clause
from schedpred.errors import SchedpredError, unknown_name
from schedpred.evaluate import compile_test, undecided
from schedpred.instruction import Form, Inst
from schedpred.logic import Const, Expr
from schedpred.schedule import Path, Schedules

T = TypeVar("T")


class VariantAnswer(Struct, frozen=True):
    """`arm` counts as written, from 0. It is None if it is unknown or no arm is taken."""

    name: str
    arm: int | None
    selected: tuple[str, ...] | None


class Resolution(Struct, frozen=True):
    """`reason` says why something is None although a variant applies."""

    variants: tuple[VariantAnswer, ...] = ()
    latency: int | None = None
    uops: int | None = None
    reason: str = ""


class Verdict(Struct, frozen=True, eq=False):
    """All that a CPU says of an instruction. Instructions of one opcode share equal verdicts."""

    hooks: dict[str, bool | None]
    # For each hook that has a mask and is true.
    masks: dict[str, int | None]
    predicates: dict[str, bool | None]
    resolution: Resolution


class Evaluator:
    def __init__(
        self,
        model: BoundModel,
        cpu: str,
        predicates: Iterable[str] = (),
        schedules: Schedules | None = None,
    ) -> None:
        self.model = model
        self.cpu = cpu
        self.processor = model.processor(cpu)
        self.features = model.target.features_of(cpu)
        self.predicates = {name: model.predicate(name) for name in (*model.functions, *predicates)}
        self._schedules = schedules or Schedules(model)
        self._judges: dict[tuple[str, Form], Callable[[Inst], Verdict]] = {}

    def check_opcode(self, opcode: str) -> None:
        target = self.model.target
        if opcode not in target.opcodes:
            raise SchedpredError(
                unknown_name("opcode", opcode, target.opcodes, f"in {target.name}")
            )

    def condition(self, condition: ast.Condition, opcode: str, form: Form) -> Expr:
        return logic.with_features(
            self.model.lowering.lower(condition, opcode, form), self.features
        )

    def clauses(self, hook: str, opcode: str, form: Form) -> tuple[Clause, ...]:
        return self.model.clauses(hook, self.processor, opcode, form)

    def paths(self, opcode: str, form: Form) -> list[Path]:
        paths = self._schedules.paths(self.processor, opcode, form)
        if not self.model.reads_features:
            return paths
        return [
            Path(path.route, logic.with_features(path.condition, self.features), path.cost)
            for path in paths
        ]

    def verdict(self, inst: Inst) -> Verdict:
        judge = self._judges.get((inst.opcode, inst.form))
        if judge is None:
            judge = self._judges[inst.opcode, inst.form] = self._judge(inst.opcode, inst.form)
        return judge(inst)

    def _judge(self, opcode: str, form: Form) -> Callable[[Inst], Verdict]:
        self.check_opcode(opcode)
        hooks = {hook: self.clauses(hook, opcode, form) for hook in self.model.hooks}
        predicates = {name: self.condition(p, opcode, form) for name, p in self.predicates.items()}
        paths = self.paths(opcode, form)

        def decide(inst: Inst) -> Verdict:
            said = {hook: ask_hook(clauses, inst) for hook, clauses in hooks.items()}
            return Verdict(
                {hook: answer for hook, (answer, _) in said.items()},
                {
                    hook: mask
                    for hook, (answer, mask) in said.items()
                    if answer and self.model.hooks[hook].updates_opcode_mask
                },
                {name: compile_test(expr)(inst) for name, expr in predicates.items()},
                resolve(paths, inst),
            )

        conditions = [clause.condition for clauses in hooks.values() for clause in clauses]
        conditions += [*predicates.values(), *(path.condition for path in paths)]
        tests = [compile_test(each) for each in set(conditions) if not isinstance(each, Const)]
        verdicts: dict[tuple[bool | None, ...], Verdict] = {}

        def judge(inst: Inst) -> Verdict:
            answers = tuple([test(inst) for test in tests])
            if None in answers:
                return decide(inst)  # The reason for an unknown depends on more than the answers.
            if answers not in verdicts:
                verdicts[answers] = decide(inst)
            return verdicts[answers]

        return judge


def ask_hook(clauses: Sequence[Clause], inst: Inst) -> tuple[bool | None, int | None]:
    """The answer, and the mask if the answer is true and the mask is known."""
    possible_masks = []
    for clause in clauses:
        if (answer := compile_test(clause.condition)(inst)) is not False:
            possible_masks.append(clause.mask or 0)
        if answer:
            return True, _agreed(possible_masks)
    return None if possible_masks else False, None


def resolve(paths: Sequence[Path], inst: Inst) -> Resolution:
    """Take the first path that holds. Behind an unknown, keep what all candidates agree on."""
    if not paths:
        return Resolution()
    candidates: list[Path] = []
    unknown: list[str] = []
    for path in paths:
        if (answer := compile_test(path.condition)(inst)) is not False:
            candidates.append(path)
            unknown += undecided(path.condition, inst)
        if answer:
            break
    else:
        # LLVM may find no arm at all, so nothing is sure.
        variants = _variants(candidates or paths, taken=False)
        return Resolution(variants, reason=_depends_on(unknown) or "no arm takes the instruction")
    costs = [path.cost for path in candidates]
    return Resolution(
        _variants(candidates, taken=True),
        _agreed([cost.latency for cost in costs]),
        _agreed([cost.uops for cost in costs]),
        _depends_on(unknown) or costs[0].reason,
    )


def _variants(paths: Sequence[Path], taken: bool) -> tuple[VariantAnswer, ...]:
    """The variants that lie on all of these paths."""
    arms = [{each.variant.name: each for each in path.route.choices} for path in paths]
    answers = []
    for name, choice in arms[0].items():
        if all(name in each for each in arms):
            arm = _agreed([each[name].arm for each in arms]) if taken else None
            selected = None if arm is None else tuple(each.name for each in choice.taken.chosen())
            answers.append(VariantAnswer(name, arm, selected))
    return tuple(answers)


def _agreed(values: Sequence[T]) -> T | None:
    return values[0] if len(set(values)) == 1 else None


def _depends_on(unknown: list[str]) -> str:
    return f"depends on {', '.join(dict.fromkeys(unknown))}" if unknown else ""
