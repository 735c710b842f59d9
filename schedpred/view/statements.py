"""What a scheduling model says of an opcode, in words. `show` and the report both print these."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Literal

from msgspec import Struct

from schedpred import ast, logic
from schedpred.instruction import FORMS, Form
from schedpred.interpret.consistency import consistent
from schedpred.interpret.phrasing import costs, phrase
from schedpred.language.node import Node
from schedpred.logic import FALSE, TRUE, Expr
from schedpred.sema.binding import BoundModel, HookTest, SchedModel
from schedpred.sema.resolver import Leaf
from schedpred.simplify import simplify
from schedpred.support.errors import Location

# "opaque" rests on C++ whose meaning is not known.
StatementKind = Literal["always", "conditional", "opaque", "never"]
ByForm = Mapping[Form, Expr]
FORM_CLASSES: Mapping[Form, str] = {"mc": "MCInst", "mi": "MachineInstr"}
# Opcode lists within a predicate are cut here.
MOST_LISTED = 12


class Case(Struct, frozen=True):
    outcome: str
    # One, or one for each form where they differ.
    conditions: tuple[str, ...]
    written: str
    location: Location | None


class Statement(Struct, frozen=True, cache_hash=True):
    """The first case that holds decides."""

    kind: StatementKind
    cases: tuple[Case, ...]
    # The SchedVariants that are resolved to reach the cases.
    variants: tuple[str, ...] = ()
    # The leaf of each case, where variants lead to them.
    leaves: tuple[Leaf, ...] = ()


class Statements:
    def __init__(self, model: BoundModel) -> None:
        self.model = model
        self._known: dict[object, Statement | None] = {}

    def lower(
        self, condition: ast.Condition, opcode: str | None, forms: Iterable[Form] = FORMS
    ) -> ByForm:
        return {form: self.model.lowering.lower(condition, opcode, form) for form in forms}

    def hook(
        self, hook: str, sched_model: SchedModel | None, opcode: str | None
    ) -> Statement | None:
        """None where no class lists the opcode and every default is false."""
        tests = self.model.hook_tests(hook, sched_model, opcode)
        # Opcodes of a class share a statement, unless a mask names their own operands.
        own = any(test.depends_on_opcode() or self.model.mask_of(test, opcode) for test in tests)
        key = hook, opcode if own else None, *(test.identity for test in tests)
        if key not in self._known:
            self._known[key] = self._hook(hook, tests, opcode)
        return self._known[key]

    def _hook(self, hook: str, tests: list[HookTest], opcode: str | None) -> Statement | None:
        forms = self.model.hook_forms(hook)
        lowered = [self.lower(test.condition, opcode, forms) for test in tests]
        cases, reached = [], []
        for test, condition in zip(tests, _reachable(lowered), strict=True):
            if test.member is not None or _may_hold(condition):
                outcome = self._answer(hook, test, opcode)
                declared = test.condition if test.member is None else test.member
                written = spelled(test.condition)
                cases.append(Case(outcome, in_words(condition), written, declared.location))
                reached.append(condition)
            if _surely_holds(condition):
                break
        return Statement(_kind(reached), tuple(cases)) if cases else None

    def _answer(self, hook: str, test: HookTest, opcode: str | None) -> str:
        text = "true" if test.hook == hook else f"true through {test.hook}"
        if test.member is None or opcode is None:
            return f"{text} by default"
        if (mask := self.model.mask_of(test, opcode)) is None:
            return text
        inputs = dict(enumerate(self.model.target.inputs(opcode)))
        freed = [inputs.get(bit, f"bit {bit}") for bit in range(64) if mask >> bit & 1]
        names = (f"operand {each}" if isinstance(each, int) else each for each in freed)
        return f"{text}, freeing {', '.join(names) or 'all explicit inputs'}"

    def variants(self, sched_model: SchedModel, opcode: str) -> Statement | None:
        """None where no variant applies to the opcode."""
        if (tree := sched_model.variant_trees.get(opcode)) is None:
            return None
        paths = [sched_model.paths(opcode, form) for form in FORMS]
        guards = tuple(tuple(path.condition for path in each) for each in zip(*paths, strict=True))
        key = tree, guards
        if key not in self._known:
            by_form = [dict(zip(FORMS, each, strict=True)) for each in guards]
            conditions = _unshadowed(_reachable(by_form))
            taken = [
                pair for pair in zip(tree.leaves, conditions, strict=True) if _may_hold(pair[1])
            ]
            cases = tuple(
                _arm(leaf, in_words(condition, first=position == 0))
                for position, (leaf, condition) in enumerate(taken)
            )
            kind = _kind([condition for _, condition in taken], first_decides=True)
            names = self.variant_names(sched_model, opcode)
            self._known[key] = Statement(kind, cases, names, tuple(leaf for leaf, _ in taken))
        return self._known[key]

    def variant_names(self, sched_model: SchedModel, opcode: str) -> tuple[str, ...]:
        return tuple(each.name for each in sched_model.resolve(opcode).variants)


def _reachable(conditions: Sequence[ByForm]) -> list[ByForm]:
    """Simplified, and false behind one that always holds."""
    decided: set[Form] = set()
    found: list[ByForm] = []
    for condition in conditions:
        found.append({f: FALSE if f in decided else simplify(e) for f, e in condition.items()})
        decided.update(form for form, expr in found[-1].items() if expr == TRUE)
    return found


def _unshadowed(conditions: Sequence[ByForm]) -> list[ByForm]:
    """False where it cannot hold, or only together with one before it."""
    taken: defaultdict[Form, list[set[Expr]]] = defaultdict(list)

    def unless_shadowed(form: Form, expr: Expr) -> Expr:
        terms = set(logic.conjuncts(expr))
        if any(map(terms.issuperset, taken[form])) or not consistent(dict.fromkeys(terms, True)):
            return FALSE
        taken[form].append(terms)
        return expr

    return [{form: unless_shadowed(form, e) for form, e in each.items()} for each in conditions]


def _may_hold(condition: ByForm) -> bool:
    return any(expr != FALSE for expr in condition.values())


def _surely_holds(condition: ByForm) -> bool:
    return all(expr == TRUE for expr in condition.values())


def _kind(conditions: Sequence[ByForm], first_decides: bool = False) -> StatementKind:
    live = list(filter(_may_hold, conditions))
    if not live:
        return "never"
    if _surely_holds(live[0 if first_decides else -1]):
        return "always"
    opaque = any(logic.opaque_parts(expr) for each in live for expr in each.values())
    return "opaque" if opaque else "conditional"


def in_words(condition: ByForm, first: bool = True) -> tuple[str, ...]:
    """A condition that is not `first` is tried only where those before it fail."""
    if len(set(condition.values())) == 1 and len(condition) == len(FORMS):
        return (_when(condition["mc"], first),)
    return tuple(
        f"on {FORM_CLASSES[form]} {_when(expr, first)}" for form, expr in condition.items()
    )


@cache
def _when(expr: Expr, first: bool) -> str:
    if isinstance(expr, logic.Const):
        return "otherwise" if expr.value and not first else phrase(expr)
    return f"{'when' if first else 'else when'} {phrase(expr)}"


def _arm(leaf: Leaf, conditions: tuple[str, ...]) -> Case:
    cost = leaf.sched_class
    selected = (each for choice in leaf.choices for each in choice.case.chosen())
    names = [each.name for each in selected if not isinstance(each, ast.SchedVariant)]
    outcome = ", ".join(names) or "nothing"
    if cost.write_latencies and cost.uops is not None:
        outcome += f" ({costs(cost.write_latencies, cost.uops)})"
    elif cost.reason:
        outcome += f" ({cost.reason})"
    tested = [choice.case for choice in leaf.choices if not choice.case.is_default()]
    arms = tested or [leaf.choices[0].case]
    written = " & ".join(dict.fromkeys(spelled(arm.predicate) for arm in arms))
    return Case(outcome, conditions, written, arms[0].location)


def spelled(node: Node) -> str:
    """Its name, or else the Python that builds it."""
    return node.record or node.spell(most=MOST_LISTED)
