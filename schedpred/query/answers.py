"""What the CPUs of a model say about decoded instructions."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import TypeVar

from msgspec import Struct, structs

from schedpred import ast, logic
from schedpred.instruction import Form, Inst
from schedpred.interpret.evaluate import compile_test, undecided
from schedpred.logic import Const, Expr
from schedpred.query.figures import Figures, Origin, UseAdvance
from schedpred.query.fusion import PairScanner
from schedpred.sema.binding import BoundModel, Clause, SchedModel
from schedpred.sema.inert_hooks import why_inert
from schedpred.sema.sched_model import Path
from schedpred.support.errors import SchedpredError, unknown_name
from schedpred.target.description import Target

T = TypeVar("T")
SCHEDULE = "the schedule"
_NO_SCHED_MODEL = ast.SchedMachineModel(ast.NO_SCHED_MODEL, [])


class VariantAnswer(Struct, frozen=True):
    """`arm` counts as written, from 0. It is None if it is unknown or no arm is taken."""

    name: str
    arm: int | None
    selected: tuple[str, ...] | None

    def __str__(self) -> str:
        return "?" if self.selected is None else f"arm {self.arm} -> {', '.join(self.selected)}"


class Resolution(Struct, frozen=True):
    """The scheduling class that an instruction gets. `reason` says why something is None."""

    variants: tuple[VariantAnswer, ...] = ()
    latency: int | None = None
    uops: int | None = None
    reason: str = ""
    write_latencies: tuple[int, ...] | None = None
    # False where a predicate's answer is unknown, so that the arm may be too.
    decided: bool = True
    figures: Figures | None = None

    def __eq__(self, other: object) -> bool:
        """By what it says, whichever opcode and records it comes from."""
        return isinstance(other, Resolution) and self._said() == other._said()

    def __hash__(self) -> int:
        return hash((self.variants, self.latency, self.uops))

    def _said(self) -> tuple[object, ...]:
        sched_class = self.figures.sched_class if self.figures else None
        return structs.astuple(structs.replace(self, figures=None)), sched_class, self.rthroughput

    @property
    def rthroughput(self) -> float | None:
        return self.figures.rthroughput if self.figures else None

    @property
    def resources(self) -> dict[str, tuple[int, int]] | None:
        return self.figures.resources if self.figures else None

    @property
    def pressure(self) -> dict[str, float] | None:
        return self.figures.pressure if self.figures else None

    @property
    def read_advances(self) -> list[UseAdvance] | None:
        return self.figures.read_advances if self.figures else None

    @property
    def writes(self) -> list[str] | None:
        return self.figures.writes if self.figures else None

    @property
    def origin(self) -> list[Origin]:
        return self.figures.origin if self.figures else []


class Verdict(Struct, frozen=True, eq=False):
    """All that a CPU says of an instruction. Instructions of one opcode share equal verdicts."""

    hooks: dict[str, bool | None]
    # For each hook that has a mask and is true.
    masks: dict[str, int | None]
    predicates: dict[str, bool | None]
    resolution: Resolution
    # Why anything above is None or has no effect: the hook, predicate or `SCHEDULE`, and why.
    reasons: tuple[tuple[str, str], ...] = ()

    @property
    def reason(self) -> str:
        return "; ".join(text for _, text in self.reasons)


Verdicts = tuple[Verdict, ...]


class Asked(Struct, frozen=True):
    """All that a CPU asks about one opcode in one form."""

    hooks: dict[str, tuple[Clause, ...]]
    predicates: dict[str, Expr]
    paths: list[Path]

    def conditions(self) -> list[Expr]:
        clauses = [clause.condition for each in self.hooks.values() for clause in each]
        return [*clauses, *self.predicates.values(), *(path.condition for path in self.paths)]


class Evaluator:
    """Without a CPU, hooks give their defaults, no variant applies and features are unknown."""

    def __init__(
        self,
        model: BoundModel,
        cpu: str | None,
        predicates: Iterable[str] = (),
        mattr: Sequence[str] = (),
    ) -> None:
        self.model = model
        self.cpu = cpu
        self.switches = mattr
        self.sched_model = (
            SchedModel(_NO_SCHED_MODEL, 0, model.lowering)
            if cpu is None
            else model.sched_model(cpu)
        )
        # A fusion that is written in Python brings its own feature.
        known = model.target.features
        mattr = [s for s in mattr if s.lstrip("+-") in known or not model.fusions.has_feature(s)]
        if not model.reads_features:
            # A feature that only llvm-mc knows, being of another release, can change no answer.
            mattr = [each for each in mattr if each.lstrip("+-") in model.target.features]
        own = frozenset() if cpu is None else model.target.features_of(cpu)
        self.features = model.target.switched(own, mattr)
        self._named = set(predicates := list(predicates))
        self.predicates = {name: model.predicate(name) for name in (*model.functions, *predicates)}
        self._panel = Panel([self])

    @cached_property
    def relevant_predicates(self) -> list[str]:
        """Without the TII predicates that the CPU's model never asks.

        One that a model in Python declares, and leaves to C++ to ask, is for all of its CPUs.
        """
        model = self.model

        def asked_by(sched_model: SchedModel) -> set[str]:
            nodes = model.lowering.reach(sched_model.declared, *model.declared_hooks.values())
            return {each.name for each in nodes if isinstance(each, ast.TIIPredicate)}

        others = set(model.functions) if self.sched_model.imported else set[str]()
        if model.functions and not others:
            others = others.union(*map(asked_by, model.sched_models))
        left_out = others - asked_by(self.sched_model) - self._named if others else others
        return [name for name in self.predicates if name not in left_out]

    def reason_for_text(self, verdict: Verdict, with_schedule: bool = True) -> str:
        """The verdict's reason, without that for predicates which the text leaves out."""
        shown = {*verdict.hooks, *self.relevant_predicates, *([SCHEDULE] if with_schedule else [])}
        return "; ".join(text for subject, text in verdict.reasons if subject in shown)

    def check_opcode(self, opcode: str) -> None:
        target = self.model.target
        if opcode not in target.opcodes:
            raise SchedpredError(
                unknown_name("opcode", opcode, target.opcodes, f"in {target.name}")
            )

    def on_this_cpu(self, expr: Expr) -> Expr:
        if self.cpu is None or isinstance(expr, Const):
            return expr
        return logic.with_features(expr, self.features)

    def condition(self, condition: ast.Condition, opcode: str, form: Form) -> Expr:
        return self.on_this_cpu(self.model.lowering.lower(condition, opcode, form))

    def clauses(self, hook: str, opcode: str, form: Form) -> tuple[Clause, ...]:
        return self.model.clauses(hook, self.sched_model, opcode, form)

    def paths(self, opcode: str, form: Form) -> list[Path]:
        paths = self.sched_model.paths(opcode, form)
        if not self.model.reads_features:
            return paths
        return [Path(path.leaf, self.on_this_cpu(path.condition)) for path in paths]

    def resolve(self, inst: Inst, paths: Sequence[Path] | None = None) -> Resolution:
        taken, resolution = _choose(
            self.paths(inst.scheduled_as, inst.form) if paths is None else paths, inst
        )
        figures = Figures(self.sched_model, inst.scheduled_as, [path.leaf for path in taken])
        return structs.replace(resolution, figures=figures)

    def verdict(self, inst: Inst) -> Verdict:
        return self._panel.verdicts(inst)[0]

    def asked(self, opcode: str, form: Form, pseudo: str | None = None) -> Asked:
        return Asked(
            {hook: self.clauses(hook, opcode, form) for hook in self.model.hooks},
            {name: self.condition(each, opcode, form) for name, each in self.predicates.items()},
            self.paths(pseudo or opcode, form),
        )

    def decide(self, asked: Asked, inst: Inst) -> Verdict:
        said = {hook: ask_hook(clauses, inst) for hook, clauses in asked.hooks.items()}
        predicates = {name: compile_test(expr)(inst) for name, expr in asked.predicates.items()}
        masks = {
            hook: mask
            for hook, (answer, mask) in said.items()
            if answer and self.model.hooks[hook].updates_opcode_mask
        }
        resolution = self.resolve(inst, asked.paths)
        open_hooks = [
            hook
            for hook, (answer, _) in said.items()
            if answer is None or masks.get(hook, 0) is None
        ]
        unknown = [(hook, each.condition) for hook in open_hooks for each in asked.hooks[hook]]
        unknown += [
            (name, asked.predicates[name]) for name in predicates if predicates[name] is None
        ]
        reasons = [
            (name, f"{name} {why}") for name, expr in unknown if (why := why_unknown(expr, inst))
        ]
        reasons += [(SCHEDULE, f"{SCHEDULE}: {resolution.reason}")] if resolution.reason else []
        hooks = {hook: answer for hook, (answer, _) in said.items()}
        reasons += [
            (hook, f"{hook} has no effect in llvm-mca: {why}")
            for hook, answer in hooks.items()
            if answer and (why := why_inert(self.model, self.sched_model, hook, inst.opcode))
        ]
        return Verdict(hooks, masks, predicates, resolution, tuple(dict.fromkeys(reasons)))


class Panel:
    """Several CPUs of one model side by side. A check that they share is made once."""

    def __init__(self, evaluators: Sequence[Evaluator]) -> None:
        self.evaluators = evaluators
        self.cpus = [each.cpu for each in evaluators]
        self._judges: dict[Form, dict[str, Callable[[Inst], Verdicts]]] = {"mc": {}, "mi": {}}
        self._judge_as_pseudo = cache(self._judge)
        self._constant: set[tuple[str, Form]] = set()

    def verdicts(self, inst: Inst) -> Verdicts:
        """One for each CPU. The tuple is cached by opcode and predicate results."""
        if inst.pseudo:
            return self._judge_as_pseudo(inst.opcode, inst.form, inst.pseudo)(inst)
        judges = self._judges[inst.form]
        if (judge := judges.get(inst.opcode)) is None:
            judge = judges[inst.opcode] = self._judge(inst.opcode, inst.form)
        return judge(inst)

    def needs_operands(self, opcode: str) -> bool:
        """False if neither the verdicts of an MCInst nor those of its neighbours read any."""
        model = self.evaluators[0].model
        if model.fusions or model.target.vector_pseudos:
            return True
        if opcode not in self._judges["mc"]:
            self._judges["mc"][opcode] = self._judge(opcode, "mc")
        return (opcode, "mc") not in self._constant

    @cached_property
    def pairs(self) -> PairScanner:
        return PairScanner(self.evaluators[0].model, self.cpus, self.evaluators[0].switches)

    @cached_property
    def representatives(self) -> list[Evaluator]:
        """For each CPU, the first that must give the same answers."""
        first: dict[object, Evaluator] = {}
        return [
            first.setdefault(
                (each.sched_model, each.features & each.model.features_read, *each.predicates), each
            )
            for each in self.evaluators
        ]

    def _judge(
        self, opcode: str, form: Form, pseudo: str | None = None
    ) -> Callable[[Inst], Verdicts]:
        self.evaluators[0].check_opcode(opcode)
        asked = {
            each: each.asked(opcode, form, pseudo) for each in dict.fromkeys(self.representatives)
        }
        conditions = dict.fromkeys(expr for each in asked.values() for expr in each.conditions())
        varying = [each for each in conditions if not isinstance(each, Const)]
        tests = [compile_test(each) for each in varying]
        known: dict[tuple[object, ...], Verdicts] = {}

        def judge(inst: Inst) -> Verdicts:
            key: tuple[object, ...] = tuple([test(inst) for test in tests])
            if None in key:
                # The reason for an unknown depends on more than the answers.
                key += tuple([why_unknown(each, inst) for each in varying])
            if (verdicts := known.get(key)) is None:
                said = {each: each.decide(questions, inst) for each, questions in asked.items()}
                verdicts = known[key] = tuple([said[each] for each in self.representatives])
            return verdicts

        if tests:
            return judge
        self._constant.add((pseudo or opcode, form))
        fixed = judge(Inst(opcode, (), form, pseudo=pseudo))
        return lambda inst: fixed


def freed_uses(target: Target, inst: Inst, mask: int) -> list[int | str]:
    """The registers that a mask frees: operands by index, and implicit uses by name."""
    first = target.opcodes[inst.opcode].num_defs
    explicit = [
        index
        for index, each in enumerate(inst.operands)
        if index >= first
        and each.kind == "reg"
        and each.value
        and not (each.implicit or each.is_def)
    ]
    if not mask:
        return list(explicit)
    chosen = (each for bit, each in enumerate(target.inputs(inst.opcode)) if mask >> bit & 1)
    return [each for each in chosen if isinstance(each, str) or each in explicit]


def why_unknown(expr: Expr, inst: Inst) -> str:
    """Empty if the answer is known."""
    return _depends_on(list(undecided(expr, inst)))


def ask_hook(clauses: Sequence[Clause], inst: Inst) -> tuple[bool | None, int | None]:
    """The answer, and the mask if the answer is true and the mask is known."""
    possible_masks = []
    for clause in clauses:
        if (answer := compile_test(clause.condition)(inst)) is not False:
            possible_masks.append(clause.mask or 0)
        if answer:
            return True, _agreed(possible_masks)
    return None if possible_masks else False, None


def _choose(paths: Sequence[Path], inst: Inst) -> tuple[list[Path], Resolution]:
    """Take the first path that holds. Behind an unknown, keep what all candidates agree on."""
    candidates: list[Path] = []
    unknown: list[str] = []
    for path in paths:
        if (answer := compile_test(path.condition)(inst)) is not False:
            candidates.append(path)
            unknown += undecided(path.condition, inst)
        if answer:
            return candidates, _resolved(candidates, unknown)
    return [], _unresolved(candidates or paths, unknown)


def _resolved(candidates: Sequence[Path], unknown: Sequence[str] = ()) -> Resolution:
    """LLVM takes one of these paths; `unknown` is what keeps us from telling which."""
    costs = [path.leaf.sched_class for path in candidates]
    return Resolution(
        _variants(candidates, taken=True),
        _agreed([cost.latency for cost in costs]),
        _agreed([cost.uops for cost in costs]),
        _depends_on(unknown) or costs[0].reason,
        _agreed([cost.write_latencies for cost in costs]),
        decided=not unknown,
    )


def _unresolved(paths: Sequence[Path], unknown: Sequence[str] = ()) -> Resolution:
    """LLVM may take none of these paths, so nothing is sure."""
    reason = _depends_on(unknown) or "no arm takes the instruction"
    return Resolution(_variants(paths, taken=False), reason=reason, decided=not unknown)


def _variants(paths: Sequence[Path], taken: bool) -> tuple[VariantAnswer, ...]:
    """The variants that lie on all of these paths."""
    arms = [{each.variant.name: each for each in path.leaf.choices} for path in paths]
    answers = []
    for name, choice in arms[0].items():
        if all(name in each for each in arms):
            arm = _agreed([each[name].number for each in arms]) if taken else None
            selected = None if arm is None else tuple(each.name for each in choice.case.chosen())
            answers.append(VariantAnswer(name, arm, selected))
    return tuple(answers)


def _agreed(values: Sequence[T]) -> T | None:
    return values[0] if len(set(values)) == 1 else None


def _depends_on(unknown: Sequence[str]) -> str:
    return f"depends on {', '.join(dict.fromkeys(unknown))}" if unknown else ""
