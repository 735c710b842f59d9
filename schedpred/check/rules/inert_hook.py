from collections.abc import Iterator

from schedpred import ast
from schedpred.check.faults import Affected, Fault
from schedpred.check.naming import few, names_of, place_of
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.sema.inert_hooks import INCLUDE_MACRO, lacks_include, why_inert
from schedpred.support.grouping import group_by


def find(survey: Survey) -> Iterator[Fault]:
    model = survey.model
    inert = group_by(
        (reason, (sched_model, hook, member, opcode))
        for sched_model in model.sched_models
        if sched_model in survey.tables.sched_models or lacks_include(model, sched_model)
        for hook in sched_model.declarations(ast.STIPredicate)
        for member in hook.classes
        for opcode in model.lowering.members(member.opcodes)
        if (reason := why_inert(model, sched_model, hook.declaration.name, opcode))
    )
    for reason, found in inert.items():
        sched_model, hook, member, _ = found[0]
        excluded = lacks_include(model, sched_model)
        yield Fault(
            message=f"{hook.declaration.name} changes nothing in llvm-mca for "
            f"{few(opcode for *_, opcode in found)}: {reason}",
            place=place_of([hook, member]),
            subject="not-included" if excluded else "no-elimination",
            records=names_of(each.declared for each, *_ in found),
            affected=[Affected(each, opcode, "mc") for each, _, _, opcode in found],
            fix=f"Include the hooks in the target's MCInstrAnalysis, under {INCLUDE_MACRO} and its "
            "DECLS twin."
            if excluded
            else "",
        )


rule = Rule(
    name="inert-hook",
    severity="warning",
    finds="A move that no register file can eliminate, or hooks on a target whose MCTargetDesc "
    "does not include them.",
    why="The hook answers true, and llvm-mca simulates the instruction as if it had not.",
    fix="Declare a RegisterFile that allows move elimination for the class of the result.",
    example="""
        file = RegisterFile(64, ["GR64", "VR128"], [1, 1], [True, False])
        moves = IsOptimizableRegisterMove([InstructionEquivalenceClass("MOVAPSrr MOVAPSrr_REV")])
        model = Model("X86", [SchedMachineModel("Core", "btver2", [file, moves], issue_width=2)])
    """,
    mend=("[True, False]", "[True, True]"),
    find=find,
)
