from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from schedpred import ast, logic
from schedpred.check.faults import Affected, Fault
from schedpred.check.naming import FORM_NAMES, family, few, label, names_of, place_of, unwrapped
from schedpred.check.operands import decided, operand_fact
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.uses import Use
from schedpred.instruction import FORMS
from schedpred.interpret.phrasing import count
from schedpred.language.node import walk
from schedpred.logic import FALSE, Const, Expr, all_of, negate
from schedpred.sema.resolver import arm_order
from schedpred.support.errors import Problem
from schedpred.support.grouping import group_by

# One arm or class, on one opcode in one form.
Case = tuple[Use, str]


def _chosen(use: Use) -> Expr:
    return all_of([use.reached, use.holds])


def _never(survey: Survey, cases: Sequence[Case], condition: Callable[[Use], Expr]) -> bool:
    return all(survey.never(condition(use), opcode, use.form) for use, opcode in cases)


def _is_switched_off(condition: ast.Condition) -> bool:
    inner = condition.predicate if isinstance(condition, ast.MCSchedPredicate) else condition
    return isinstance(inner, ast.MCFalse)


def _dead_cases(survey: Survey, uses: Sequence[Use]) -> tuple[list[Case], bool]:
    """The cases of each form in which the arm is dead, and whether it lives in the other."""
    dead: list[Case] = []
    lives = False
    for form in FORMS:
        cases = [(use, opcode) for use in uses if use.form == form for opcode in use.opcodes]
        if _never(survey, cases, _chosen):
            # Inside a dead arm all is dead, and only the outer arm is at fault.
            dead += (case for case in cases if not _never(survey, [case], lambda use: use.entered))
        else:
            lives = True
    # What folds away in one form is meant for the other: C++, a pseudo, a virtual register.
    if lives and not any(
        _chosen(use) != FALSE and survey.layouts.occurs(opcode, use.form, sure=True)
        for use, opcode in dead
    ):
        return [], lives
    return dead, lives


class _Reason(NamedTuple):
    text: str
    # The arms whose predicates are to blame, by their place in `Use.earlier`. Empty for its own.
    shadows: Sequence[int] = ()


def _reason(survey: Survey, cases: Sequence[Case]) -> _Reason:
    first = cases[0][0]
    opcodes = few(sorted(opcode for _, opcode in cases))
    if _never(survey, cases, lambda use: use.holds):
        return _Reason(
            f"{label(first.condition)} is never true of {opcodes}{_facts(survey, cases)}"
        )
    if first.variant is None:
        return _Reason("a delegate of the hook has already returned true")
    if _never(survey, cases, lambda use: all_of([use.entered, use.holds])):
        return _Reason("it contradicts the predicate of the arm that selects this variant")

    def overlaps(place: int) -> bool:
        return not _never(survey, cases, lambda use: all_of([use.earlier[place].taken, use.holds]))

    def covers(place: int) -> bool:
        return _never(
            survey,
            cases,
            lambda use: all_of([use.entered, use.holds, negate(use.earlier[place].holds)]),
        )

    overlapping = list(filter(overlaps, range(len(first.earlier))))
    shadows = list(filter(covers, overlapping))[:1] or overlapping
    arms = few(f"arm {first.earlier[i].arm} ({label(first.earlier[i].condition)})" for i in shadows)
    return _Reason(f"it is shadowed by {arms} on {opcodes}", shadows)


def _facts(survey: Survey, cases: Sequence[Case]) -> str:
    """What the first opcode has that rules the predicate out."""
    use, opcode = next((case for case in cases if case[0].holds != FALSE), cases[0])
    atoms = list(logic.atoms(use.holds))
    indices = sorted({index for atom in atoms for index in logic.operands_read(atom)})
    facts = [operand_fact(survey, opcode, use.form, index) for index in indices[:2]]
    if any(isinstance(atom, logic.NumOperands) for atom in atoms):
        layout = survey.layouts.of(opcode, use.form, sure=True)
        least = "" if layout.tail is None else "at least "
        facts.append(f"{opcode} has {least}{count(layout.least_count, 'operand')}")
    return f" ({'; '.join(facts)})" if facts else ""


def _title(use: Use) -> str:
    holder = use.holders[0]
    if isinstance(holder, ast.STIPredicate):
        return f"a class of {holder.declaration.name} never decides"
    assert use.variant is not None
    arm = use.variant.variants[use.arm]
    which = "the default" if arm.is_default() else f"arm {use.arm}"
    return f"{which} of {use.variant.name} is never taken"


def _holds_elsewhere(survey: Survey, dead: Use) -> Iterator[Problem]:
    """A predicate that works in the other form was written with that form's operands in mind."""
    for use in survey.arms:
        opcode = use.opcodes[0]
        is_twin = use.condition is dead.condition and use.form != dead.form
        if is_twin and survey.happens(use.holds, opcode, use.form):
            message = f"in {FORM_NAMES[use.form]} it can be true of {opcode}"
            yield Problem(message + _facts(survey, [(use, opcode)]), place_of(use.holders))
            return


def _fault(survey: Survey, cases: Sequence[Case], lives: bool) -> Fault:
    first, first_opcode = cases[0]
    reason = _reason(survey, cases)
    in_one_form = all(use.form == first.form for use, _ in cases)
    only = f" in {FORM_NAMES[first.form]}" if in_one_form else ""
    if lives:
        only += ", though it is in the other form"

    def culprits(use: Use) -> list[Use]:
        return [use.earlier[place] for place in reason.shadows] or [use]

    steps = [
        (step, opcode)
        for use, opcode in cases
        for culprit in culprits(use)
        for step in survey.steps.of(culprit.condition, opcode, use.form)
    ]
    by_opcode = all(isinstance(each.holds, Const) for use, _ in cases for each in culprits(use))
    root = unwrapped(culprits(first)[0].condition)
    is_default = first.variant is not None and first.variant.variants[first.arm].is_default()
    place = place_of(first.holders)
    cause: Hashable = "dead", family(root), is_default, by_opcode
    if reason.shadows:
        notes = [Problem(f"arm {c.arm} is here", place_of(c.holders)) for c in culprits(first)]
        cause = cause if is_default else ("shadowed", first.holders[0].identity)
    elif by_opcode:
        notes = [Problem("its opcodes are listed here", first.binding(first_opcode).location)]
    else:
        notes = [*_holds_elsewhere(survey, first)] if in_one_form else []
        if root.record:
            place, notes = root.location, [Problem("the arm is here", place), *notes]
    blamed = (node for step, _ in steps for node in step.trail)
    return Fault(
        message=f"{_title(first)}{only}: {reason.text}",
        place=place,
        subject=" ".join([*names_of(first.holders), label(first.condition)]),
        records=names_of([*first.holders, unwrapped(first.condition), *blamed]),
        affected=[Affected(use.sched_model, opcode, use.form) for use, opcode in cases],
        causes=[cause],
        suspects=[decided(step, opcode) for step, opcode in steps],
        notes=[note for note in notes if note.location != place],
        # What the arm was written for, and another one takes.
        witness=first.witness(all_of([first.entered, first.holds]), first_opcode),
        # A default behind arms that cover all cases is a safety net.
        severity="note" if is_default and (by_opcode or len(reason.shadows) > 1) else None,
    )


def _arms(survey: Survey) -> Iterator[Fault]:
    by_arm = group_by(
        ((*(each.identity for each in use.holders), use.arm), use)
        for use in (*survey.arms, *survey.classes)
    )
    for uses in by_arm.values():
        if not _is_switched_off(uses[0].condition):
            dead, lives = _dead_cases(survey, uses)
            if dead:
                yield _fault(survey, dead, lives)


def _replaced_defaults(survey: Survey) -> Iterator[Fault]:
    by_variant = group_by((use.variant.name, use) for use in survey.arms if use.variant is not None)
    for name, uses in by_variant.items():
        variant = survey.model.variants[name]
        order = arm_order(variant)
        for number in sorted(set(range(len(variant.variants))) - set(order)):
            yield Fault(
                message=f"arm {number} of {name} is never taken: it is a default, and the later "
                f"default in arm {order[-1]} replaces it",
                place=place_of([variant, variant.variants[number]]),
                subject=f"{name} default",
                records=[name],
                affected=[each for use in uses for each in use.affected()],
                causes=[("defaults", name)],
            )


def _cases(survey: Survey) -> Iterator[Fault]:
    """A switch inside another's case, or its default, sees only the opcodes that come there."""
    arriving = group_by(
        (visit.step.node.identity, visit.opcode)
        for visit in survey.visits
        if isinstance(visit.step.node, ast.MCOpcodeSwitchStatement)
    )
    for function in survey.model.functions.values():
        for switch in walk([function.body]):
            if not isinstance(switch, ast.MCOpcodeSwitchStatement):
                continue
            for case in switch.cases:
                opcodes = survey.model.lowering.members(case.opcodes)
                if opcodes.keys().isdisjoint(arriving.get(switch.identity, ())):
                    yield Fault(
                        message=f"the case for {few(opcodes)} in {label(function)} is never "
                        "reached: the switch around it sends these opcodes elsewhere",
                        place=place_of([function, switch, case]),
                        subject=function.name,
                        records=names_of([case, switch, function]),
                        affected=[Affected(None, opcode) for opcode in opcodes],
                        causes=[("case", switch.identity)],
                    )


def find(survey: Survey) -> Iterator[Fault]:
    yield from _arms(survey)
    yield from _replaced_defaults(survey)
    yield from _cases(survey)


rule = Rule(
    name="dead-arm",
    severity="warning",
    finds="An arm, a hook's class or a switch case that no instruction reaches, in one form or "
    "both, and what shadows it. A default behind arms that cover all cases is a note.",
    why="The instructions that it was written for get the figures of another arm.",
    fix="Correct the predicate, move the arm before what shadows it, or delete it.",
    example="""
        Fast, Slow = SchedWriteRes("Fast"), SchedWriteRes("Slow", latency=2)
        Slowest = SchedWriteRes("Slowest", latency=3)
        scaled = SchedVar(CheckImmOperandGT(2, 1), Slow)
        by_eight = SchedVar(CheckImmOperand(2, 8), Slowest)
        Lea = SchedWriteVariant("Lea", [scaled, by_eight, SchedVar(NoSchedPred, Fast)])
        model = Model("X86", [SchedMachineModel("Core", "btver2", [InstRW(Lea, "LEA64r")])])
    """,
    mend=("[scaled, by_eight,", "[by_eight, scaled,"),
    find=find,
    judges_predicates=True,
    consequence=True,
)
