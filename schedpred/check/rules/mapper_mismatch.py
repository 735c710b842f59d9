from collections.abc import Iterator

from schedpred import logic
from schedpred.check.faults import Fault
from schedpred.check.operands import Misread, misreads, wrong_mapper
from schedpred.check.rule import Rule
from schedpred.check.steps import Visit
from schedpred.check.survey import Survey


def find(survey: Survey) -> Iterator[Fault]:
    def other_encoding(visit: Visit, index: int) -> Misread | None:
        if (wrong := wrong_mapper(survey, visit, index)) is None:
            return None
        return Misread(logic.IsKind(index, "imm"), f": {wrong}", wrong)

    return misreads(survey, other_encoding)


rule = Rule(
    name="mapper-mismatch",
    severity="warning",
    finds="A function mapper applied to an operand of another encoding.",
    why="The mapper takes bits that mean something else, so the answer is right only by chance.",
    fix="Use the mapper of the operand's own encoding, or give these opcodes their own predicate.",
    example="""
        Fast, Slow = SchedWriteRes("Fast"), SchedWriteRes("Slow", latency=2)
        Unshifted = CheckZeroOperand(3, mapper="AArch64_AM::getShiftValue")
        Add = SchedWriteVariant("Add", [SchedVar(Unshifted, Fast), SchedVar(NoSchedPred, Slow)])
        model = Model("AArch64", [SchedMachineModel("Core", "ampere1", [InstRW(Add, "ADDWrx")])])
    """,
    mend=("getShiftValue", "getArithShiftValue"),
    find=find,
    judges_predicates=True,
)
