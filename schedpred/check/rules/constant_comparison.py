from collections.abc import Hashable, Iterator, Sequence

from schedpred import ast
from schedpred.check.faults import Fault
from schedpred.check.naming import structure
from schedpred.check.operands import (
    assumed_kind,
    decided,
    operand_fact,
    physical,
    place_of_check,
    records_of,
    wrong_mapper,
)
from schedpred.check.rule import Rule
from schedpred.check.steps import Visit
from schedpred.check.survey import Survey
from schedpred.logic import IsKind, all_of, negate
from schedpred.support.grouping import group_by

# A check of an operand's kind or presence is a guard, and one too many does no harm.
_COMPARISONS = ast.ImmediateCheck | ast.CheckRegOperand | ast.CheckSameRegOperand


def _answers(survey: Survey, visit: Visit) -> set[bool]:
    """What the check can say after register allocation. Nothing, if it misreads the operand."""
    node, opcode, form = visit.step.node, visit.opcode, visit.form
    scope = survey.model.lowering.scope(opcode, form)
    holds = scope.lower(node)
    if isinstance(holds, IsKind) and isinstance(node, ast.ImmediateCheck):
        return set()  # It compares with nothing.
    kinds = [
        IsKind(i, assumed_kind(node)) for i in map(scope.index, node.operands()) if i is not None
    ]
    readable = all_of([*kinds, physical(holds)])
    return {
        answer
        for answer, expr in ((True, holds), (False, negate(holds)))
        if not survey.never(all_of([readable, expr]), opcode, form)
    }


def _fault(survey: Survey, reads: Sequence[tuple[Visit, int]]) -> Fault | None:
    answers: set[bool] = set()
    settled = []
    for visit, index in reads:
        if own := _answers(survey, visit):
            settled.append((visit, index))
        if len(answers := answers | own) > 1:
            return None
    if not answers:
        return None
    visits = [visit for visit, _ in settled]
    first = visits[0]
    indices = [index for visit, index in settled if visit is first]
    reasons = [operand_fact(survey, first.opcode, first.form, index) for index in set(indices)]
    causes: list[Hashable] = [decided(visit.step, visit.opcode) for visit in visits]
    if wrong := wrong_mapper(survey, first, indices[0]):
        reasons.append(wrong)
        causes.append(wrong)
    return Fault(
        message=f"{first.step.describe()} is {'always' if True in answers else 'never'} true: "
        + "; ".join(reasons),
        place=place_of_check(first),
        subject=structure(first.step.node),
        records=records_of(visits),
        affected=[each for visit in visits for each in visit.affected()],
        causes=causes,
    )


def find(survey: Survey) -> Iterator[Fault]:
    by_site = group_by(
        (visit.step.site, (visit, index))
        for visit, index in survey.reads
        if isinstance(visit.step.node, _COMPARISONS)
    )
    return filter(None, (_fault(survey, reads) for reads in by_site.values()))


rule = Rule(
    name="constant-comparison",
    severity="warning",
    finds="A comparison that the operand's range, class or tie decides, on every opcode that "
    "reaches it.",
    why="The check tells no instruction from another, so the distinction that it was written for "
    "is never made.",
    fix="Compare with a value that the operand can hold, as it is encoded, or correct the index.",
    example="""
        Fast, Slow = SchedWriteRes("Fast"), SchedWriteRes("Slow", latency=2)
        Unscaled = CheckImmOperand(2, 0)
        Lea = SchedWriteVariant("Lea", [SchedVar(Unscaled, Fast), SchedVar(NoSchedPred, Slow)])
        model = Model("X86", [SchedMachineModel("Core", "btver2", [InstRW(Lea, "LEA64r")])])
    """,
    mend=("CheckImmOperand(2, 0)", "CheckImmOperand(2, 1)"),
    find=find,
    judges_predicates=True,
)
