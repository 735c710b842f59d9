from collections.abc import Iterator

from schedpred import ast
from schedpred.check.faults import Affected, Fault
from schedpred.check.naming import few
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.sema.inert_hooks import lacks_include


def find(survey: Survey) -> Iterator[Fault]:
    listed = {
        sched_model: {
            opcode for hook in ast.IDIOM_HOOKS for opcode in sched_model.classes.get(hook, ())
        }
        for sched_model in survey.model.sched_models
    }
    for sched_model, own in listed.items():
        siblings = [each for each in listed if each is not sched_model and listed[each]]
        if not siblings or lacks_include(survey.model, sched_model):
            continue
        # What all of them agree on is no trait of one design, nor of an extension.
        missing = sorted(set.intersection(*(listed[each] for each in siblings)) - own)
        if missing:
            name = sched_model.declared.name
            lacks = f"lacks the idioms {few(missing)}" if own else "has no idiom at all"
            others = few(each.declared.name for each in siblings)
            yield Fault(
                message=f"{name} {lacks}, while each of {others} lists "
                + ("them" if own else few(missing)),
                place=sched_model.declared.location,
                subject="",
                records=[name],
                affected=[Affected(sched_model, opcode) for opcode in missing],
                suspects=[("unlisted", sched_model, opcode) for opcode in missing],
            )


rule = Rule(
    name="missing-idioms",
    severity="note",
    finds="A model that lacks idioms which all the target's other models with idioms have.",
    why="If the CPU does break these dependencies, llvm-mca shows chains that are not there.",
    fix="Add an IsZeroIdiomFunction class for them, if the hardware has the idioms.",
    example="""
        idioms = IsZeroIdiomFunction([DepBreakingClass("PXORrr", CheckSameRegOperand(1, 2))])
        older = SchedMachineModel("Older", "btver2", [idioms])
        newer = SchedMachineModel("Newer", "alderlake", [])
        model = Model("X86", [older, newer])
    """,
    mend=('"alderlake", []', '"alderlake", [idioms]'),
    find=find,
    judges_predicates=True,
)
