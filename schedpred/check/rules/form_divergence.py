from collections.abc import Iterator

from schedpred import ast, logic
from schedpred.check.faults import Fault, Witness
from schedpred.check.naming import FORM_NAMES, family, few, label
from schedpred.check.operands import differ, physical, place_of_check, records_of
from schedpred.check.rule import Rule
from schedpred.check.steps import Visit
from schedpred.check.survey import Survey
from schedpred.logic import Expr, all_of
from schedpred.support.grouping import group_by


def _both_forms(survey: Survey, condition: ast.Condition, opcode: str) -> tuple[Expr, Expr]:
    """Its two answers, both as conditions on the MachineInstr."""
    shape, lower = survey.model.target.opcodes[opcode], survey.model.lowering.lower
    implicit = len(shape.implicit_defs) + len(shape.implicit_uses)

    def recount(atom: Expr, _: bool) -> Expr:
        if isinstance(atom, logic.NumOperands):
            return logic.NumOperands(atom.count + implicit)
        return atom

    return logic.rewrite(lower(condition, opcode, "mc"), recount), lower(condition, opcode, "mi")


def _divergence(survey: Survey, visit: Visit) -> Expr | None:
    """When this check makes the whole condition differ between the forms."""
    node, opcode = visit.step.node, visit.opcode
    if isinstance(node, ast.SchedPredicate):
        return logic.TRUE  # llvm-mca never takes its arm.
    on_mc, on_mi = _both_forms(survey, node, opcode)
    # An MCInst with a prefix is another opcode in the compiler.
    if on_mc == on_mi or any(isinstance(each, logic.HasPrefix) for each in logic.atoms(on_mc)):
        return None
    whole = _both_forms(survey, visit.step.trail[0], opcode)
    apart = all_of([visit.step.reached, differ(on_mc, on_mi), differ(*whole), physical(whole[1])])
    for condition in (all_of([use.reached, apart]) for use in visit.uses):
        if isinstance(node, ast.CheckNonPortable) and logic.opaque_parts(on_mi):
            # C++ for the compiler alone was written to be true of something.
            if not survey.never(condition, opcode, "mi"):
                return condition
        elif survey.happens(condition, opcode, "mi"):
            return condition
    return None


def _difference(node: ast.Condition) -> str:
    if isinstance(node, ast.SchedPredicate):
        return f"{FORM_NAMES['mc']} drops every arm that is C++"
    if isinstance(node, ast.CheckNumOperands):
        return f"{FORM_NAMES['mi']} counts implicit operands too"
    return f"{label(node)} has one answer in {FORM_NAMES['mc']} and another in {FORM_NAMES['mi']}"


def find(survey: Survey) -> Iterator[Fault]:
    occurs = survey.layouts.occurs
    diverging = group_by(
        ((family(visit.step.owner), _difference(visit.step.node)), (visit, condition))
        for visit in survey.visits
        if visit.form == "mi"
        and not visit.step.node.parts(survey.model.lowering.scope(visit.opcode, "mi"))
        and occurs(visit.opcode, "mc", sure=True)
        and (condition := _divergence(survey, visit)) is not None
    )
    for found in diverging.values():
        visits = [visit for visit, _ in found]
        first, condition = found[0]
        node = first.step.node
        is_cpp = isinstance(node, ast.SchedPredicate)
        yield Fault(
            message=f"{few(label(visit.step.owner) for visit in visits)} can differ by form on "
            f"{few(sorted(visit.opcode for visit in visits))}: {_difference(node)}",
            place=place_of_check(first),
            subject=_difference(node),
            records=records_of(visits),
            affected=[each for visit in visits for each in visit.affected()],
            # A model that is written in C++ predicates is one matter, and so is one that counts.
            causes=[("only C++" if is_cpp else "counts", first.uses[0].sched_model)]
            if is_cpp or isinstance(node, ast.CheckNumOperands)
            else [],
            witness=None if is_cpp else Witness(condition, first.opcode, "mi"),
        )


rule = Rule(
    name="form-divergence",
    severity="note",
    finds="An instruction for which llvm-mca and the compiler get different answers.",
    why="llvm-mca then reports figures that the compiler did not schedule for.",
    fix="Say it with checks that work on both forms, or give CheckFunctionPredicate a function "
    "for each.",
    example="""
        HasOffset = CheckIsImmOperand(4) & ~CheckZeroOperand(4)
        HasSymbol = CheckNonPortable("MI.getOperand(4).isGlobal()")
        IsSlow = TIIPredicate("isSlowLea", CheckOpcode("LEA64r") & (HasOffset | HasSymbol))
        model = Model("X86", predicates=[IsSlow])
    """,
    mend=('CheckNonPortable("MI.getOperand(4).isGlobal()")', "~CheckIsImmOperand(4)"),
    find=find,
    judges_predicates=True,
)
