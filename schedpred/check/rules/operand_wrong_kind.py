from collections.abc import Iterator

from schedpred import logic
from schedpred.check.faults import Fault
from schedpred.check.operands import Misread, assumed_kind, misreads
from schedpred.check.rule import Rule
from schedpred.check.steps import Visit
from schedpred.check.survey import Survey
from schedpred.interpret.phrasing import KIND_WORDS


def find(survey: Survey) -> Iterator[Fault]:
    def other_kind(visit: Visit, index: int) -> Misread | None:
        assumed = assumed_kind(visit.step.node)
        slot = survey.layouts.of(visit.opcode, visit.form, sure=True).slot(index)
        if not assumed or slot is None or not slot.kind_known or assumed in slot.kinds:
            return None
        real = "an implicit register" if slot.implicit else KIND_WORDS[slot.kinds[0]]
        problem = f" as {KIND_WORDS[assumed]}, but it is {real}"
        return Misread(logic.IsKind(index, slot.kinds[0]), problem)

    return misreads(survey, other_kind)


rule = Rule(
    name="operand-wrong-kind",
    severity="error",
    finds="A reachable register read of an immediate, or the reverse.",
    why="LLVM asserts on the read. A release build takes a register's number for an immediate, "
    "or an immediate for a register.",
    fix="Correct the index. Count the results first, then each part of a compound operand; a "
    "tied input counts too.",
    example="""
        Fast, Slow = SchedWriteRes("Fast"), SchedWriteRes("Slow", latency=2)
        IsAbove = CheckImmOperand_s(2, "X86::COND_A")
        Cmov = SchedWriteVariant("Cmov", [SchedVar(IsAbove, Slow), SchedVar(NoSchedPred, Fast)])
        model = Model("X86", [SchedMachineModel("Core", "skylake", [InstRW(Cmov, "CMOV32rr")])])
    """,
    mend=("CheckImmOperand_s(2,", "CheckImmOperand_s(3,"),
    find=find,
    judges_predicates=True,
)
