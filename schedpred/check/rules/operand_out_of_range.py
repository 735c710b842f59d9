from collections.abc import Iterator
from functools import partial

from schedpred import ast, logic
from schedpred.check.faults import Affected, Fault
from schedpred.check.naming import few, names_of, place_of
from schedpred.check.operands import Misread, misreads
from schedpred.check.rule import Rule
from schedpred.check.steps import Visit
from schedpred.check.survey import Survey
from schedpred.interpret.phrasing import count


def _past_the_end(survey: Survey, visit: Visit, index: int) -> Misread | None:
    layout = survey.layouts.of(visit.opcode, visit.form, sure=True)
    if index < layout.least_count:
        return None
    operands = count(layout.least_count, "operand")
    if layout.tail is None:
        return Misread(logic.TRUE, f", past the end of {operands}")
    if not layout.tail.kind_known:
        return None  # The shortest instruction that really occurs is not known.
    short = logic.any_of(logic.NumOperands(each) for each in layout.usual_counts() if each <= index)
    return Misread(short, f", where there can be as few as {operands}")


def _mask_bits(survey: Survey) -> Iterator[Fault]:
    target = survey.model.target
    for sched_model in survey.model.sched_models:
        for hook in sched_model.declarations(ast.STIPredicate):
            for member in hook.classes if hook.declaration.updates_opcode_mask else ():
                bit = max((each for each in member.operands if isinstance(each, int)), default=-1)
                short = [
                    opcode
                    for opcode in survey.model.lowering.members(member.opcodes)
                    if not target.opcodes[opcode].variadic
                    and bit >= len(list(target.inputs(opcode)))
                ]
                if short:
                    inputs = count(len(list(target.inputs(short[0]))), "input")
                    yield Fault(
                        message=f"the mask of {hook.declaration.name} sets bit {bit} for "
                        f"{few(short)}, but {short[0]} has {inputs}",
                        place=place_of([hook, member]),
                        subject=f"bit {bit} of {hook.declaration.name}",
                        records=names_of([member, hook]),
                        affected=[Affected(sched_model, opcode) for opcode in short],
                        causes=[("mask", member.identity)],
                        fix="Number the bits by input, from 0: results do not count.",
                    )


def find(survey: Survey) -> Iterator[Fault]:
    yield from misreads(survey, partial(_past_the_end, survey))
    yield from _mask_bits(survey)


rule = Rule(
    name="operand-out-of-range",
    severity="error",
    finds="A reachable read past the opcode's operands, or a mask bit past its inputs.",
    why="LLVM asserts on such a read, or decides on stray memory in a release build. Such a mask "
    "bit frees nothing.",
    fix="Correct the index, or keep these opcodes away from the check with another InstRW or "
    "a CheckOpcode before it.",
    example="""
        Fast, Slow = SchedWriteRes("Fast"), SchedWriteRes("Slow", latency=2)
        NoShift = CheckZeroOperand(3)
        Add = SchedWriteVariant("Add", [SchedVar(NoShift, Fast), SchedVar(NoSchedPred, Slow)])
        rules = [InstRW(Add, "ADDWrs ADDWrr")]
        model = Model("AArch64", [SchedMachineModel("Core", "ampere1", rules)])
    """,
    mend=('"ADDWrs ADDWrr")', '"ADDWrs"), InstRW(Fast, "ADDWrr")'),
    find=find,
    judges_predicates=True,
)
