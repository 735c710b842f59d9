from collections.abc import Hashable, Iterator, Sequence

from schedpred import ast
from schedpred.check.faults import Affected, Fault
from schedpred.check.naming import FORM_NAMES, family, few, names_of
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.uses import VariantEntry
from schedpred.logic import TRUE, negate
from schedpred.support.grouping import group_by


def _fault(misses: Sequence[tuple[VariantEntry, str]]) -> Fault:
    entry, opcode = misses[0]
    first = entry.arms[0]
    # Below an arm that is always there, the miss is an inner variant's.
    variants = [arm.variant for arm in entry.arms if arm.variant is not None]
    culprit = next(v for v in variants if not any(arm.is_default() for arm in v.variants))
    affected = [Affected(e.arms[0].sched_model, opcode, e.arms[0].form) for e, opcode in misses]
    readers = " and ".join(dict.fromkeys(FORM_NAMES[each.arms[0].form] for each, _ in misses))
    opcodes = few(sorted(opcode for _, opcode in misses))
    guards = [arm.predicate for arm in culprit.variants]
    causes: list[Hashable] = [("no default", culprit.name)]
    causes += [("no default", first.sched_model, family(guard)) for guard in guards]
    if first.form == "mc" and all(map(ast.needs_machine_instr, guards)):
        message = f"{culprit.name} has only C++ predicates and no default, so {FORM_NAMES['mc']} "
        message += f"finds no arm for {opcodes}"
        causes.append(("only C++", first.sched_model))
    else:
        message = f"{culprit.name} has no default, and no arm takes some instructions of "
        message += f"{opcodes} in {readers}"
    return Fault(
        message=message,
        place=culprit.location,
        subject=culprit.name,
        records=names_of([culprit, entry.variant]),
        affected=affected,
        causes=causes,
        witness=first.witness(negate(entry.resolves), opcode),
    )


def find(survey: Survey) -> Iterator[Fault]:
    misses = group_by(
        (entry.variant.name, (entry, opcode))
        for entry in survey.entries
        if entry.resolves != TRUE
        for opcode in entry.arms[0].opcodes
        if survey.happens(negate(entry.resolves), opcode, entry.arms[0].form)
    )
    return map(_fault, misses.values())


rule = Rule(
    name="unresolved-variant",
    severity="error",
    finds="An instruction that no arm of its variant takes, in either form. Features are left "
    "free, as -mtune and -mattr leave them.",
    why="llvm-mca rejects such an instruction, and the compiler stops with a fatal error.",
    fix="End the variant with a SchedVar on NoSchedPred.",
    example="""
        Fast, Slow = SchedWriteRes("Fast"), SchedWriteRes("Slow", latency=2)
        arms = [SchedVar(CheckImmOperand(2, 1), Fast), SchedVar(CheckImmOperand(2, 2), Slow)]
        Lea = SchedWriteVariant("Lea", arms)
        model = Model("X86", [SchedMachineModel("Core", "btver2", [InstRW(Lea, "LEA64r")])])
    """,
    mend=("CheckImmOperand(2, 2)", "NoSchedPred"),
    find=find,
    judges_predicates=True,
)
