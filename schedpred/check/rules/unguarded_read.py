from collections.abc import Iterator

from schedpred import logic
from schedpred.check.faults import Fault
from schedpred.check.operands import Misread, assumed_kind, misreads
from schedpred.check.rule import Rule
from schedpred.check.steps import Visit
from schedpred.check.survey import Survey
from schedpred.interpret.phrasing import KIND_WORDS
from schedpred.target.slots import FRAME_INDEX


def find(survey: Survey) -> Iterator[Fault]:
    def stand_in(visit: Visit, index: int) -> Misread | None:
        assumed = assumed_kind(visit.step.node)
        slot = survey.layouts.of(visit.opcode, visit.form, sure=True).slot(index)
        if slot is None or assumed not in slot.kinds:
            return None
        unsaid = () if slot.kind_known else KIND_WORDS
        if not (others := [kind for kind in slot.kinds if kind != assumed and kind not in unsaid]):
            return None
        what = (KIND_WORDS | {FRAME_INDEX: "a frame index"}).get(others[0], "a symbol")
        return Misread(
            logic.any_of(logic.IsKind(index, kind) for kind in others),
            f" as {KIND_WORDS[assumed]}, but {what} can stand there",
        )

    return misreads(survey, stand_in, always=False)


rule = Rule(
    name="unguarded-read",
    severity="warning",
    finds="A value read where a symbol or a frame index can stand.",
    why="On such an instruction LLVM asserts, or compares the bits of a pointer in a release "
    "build.",
    fix="Put CheckIsImmOperand or CheckIsRegOperand on the same operand before the check.",
    example="""
        Fast, Slow = SchedWriteRes("Fast"), SchedWriteRes("Slow", latency=2)
        NoOffset = CheckZeroOperand(4)
        Lea = SchedWriteVariant("Lea", [SchedVar(NoOffset, Fast), SchedVar(NoSchedPred, Slow)])
        model = Model("X86", [SchedMachineModel("Core", "btver2", [InstRW(Lea, "LEA64r")])])
    """,
    mend=("= CheckZeroOperand(4)", "= CheckIsImmOperand(4) & CheckZeroOperand(4)"),
    find=find,
    judges_predicates=True,
)
