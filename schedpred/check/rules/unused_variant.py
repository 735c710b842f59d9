from collections.abc import Iterator

from schedpred import ast
from schedpred.check.faults import Affected, Fault
from schedpred.check.naming import few
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.language.node import walk
from schedpred.support.errors import Problem
from schedpred.support.grouping import group_by


def find(survey: Survey) -> Iterator[Fault]:
    model = survey.model
    used = {arm.variant.name for arm in survey.arms if arm.variant is not None}
    unused = [variant for name, variant in model.variants.items() if name not in used]
    if not unused:
        return
    owners = {
        each: {node.identity for node in walk([each.declared])} for each in model.sched_models
    }
    # The outer ones first, for those inside them are unused for the same reason.
    for variant in sorted(unused, key=lambda each: -each.depth):
        sched_models = [each for each, nodes in owners.items() if variant.identity in nodes]
        lost = group_by(
            ((loser, rules[0]), opcode)
            for each in sched_models
            for opcode, rules in sorted(each.resolver.overlaps.items())
            for loser in rules[1:]
            if any(node is variant for node in walk([loser]))
        )
        opcodes = [opcode for each in lost.values() for opcode in each]
        reason = f": another InstRW wins {few(opcodes)}" if lost else ""
        inner = (each for each in walk([variant]) if isinstance(each, ast.SchedVariant))
        yield Fault(
            message=f"{variant.name} applies to no opcode{reason}",
            place=variant.location,
            subject=variant.name,
            records=[variant.name],
            affected=[Affected(p, opcode) for p in sched_models for opcode in opcodes or [""]],
            causes=[
                *(("unused", each.name) for each in inner if each.name not in used),
                *(("lost", loser.identity) for loser, _ in lost),
            ],
            notes=[
                Problem(f"this InstRW {outcome}", rule.location)
                for loser, winner in lost
                for outcome, rule in (("loses", loser), ("wins", winner))
            ],
            fix="Take these opcodes out of the InstRW that wins." if lost else "",
        )


rule = Rule(
    name="unused-variant",
    severity="warning",
    finds="A variant that applies to no opcode, also because an overlapping InstRW wins.",
    why="The opcodes that it was written for get other figures, often those of the variant that "
    "it was copied from.",
    fix="Name it in the InstRW of its opcodes, or delete it.",
    example="""
        Fast, Slow = SchedWriteRes("Fast"), SchedWriteRes("Slow", latency=2)
        Unscaled = CheckImmOperand(2, 1)
        Lea32 = SchedWriteVariant("Lea32", [SchedVar(Unscaled, Fast), SchedVar(NoSchedPred, Slow)])
        Lea64 = SchedWriteVariant("Lea64", [SchedVar(~Unscaled, Slow), SchedVar(NoSchedPred, Fast)])
        rules = [Lea32, Lea64, InstRW(Lea32, "LEA32r"), InstRW(Lea32, "LEA64r")]
        model = Model("X86", [SchedMachineModel("Core", "btver2", rules)])
    """,
    mend=('Lea32, "LEA64r"', 'Lea64, "LEA64r"'),
    find=find,
    judges_predicates=True,
)
