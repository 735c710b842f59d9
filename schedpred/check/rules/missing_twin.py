import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from schedpred import ast
from schedpred.check.faults import Affected, Fault, Witness
from schedpred.check.naming import few, names_of, place_of
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.uses import Use
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.support.grouping import group_by
from schedpred.target.meanings import Twin


class _Gap(NamedTuple):
    use: Use
    listed: str
    missing: str


def _twins(model: BoundModel, opcode: str) -> dict[str, Twin]:
    """The first entry of the table that names a twin describes it."""
    shapes, found = model.target.opcodes, dict[str, Twin]()
    for twin in model.meanings.twins:
        match = re.fullmatch(twin.opcode, opcode)
        if match and (name := match.expand(twin.twin)) in shapes:
            kinds = ([each.kind for each in shapes[one].operands] for one in (opcode, name))
            if next(kinds) == next(kinds):
                found.setdefault(name, twin)
    return found


def _covered(model: BoundModel, sched_model: SchedModel, use: Use) -> tuple[str, Collection[str]]:
    """What lists opcodes, and all that it or its like lists."""
    if not isinstance(hook := use.holders[0], ast.STIPredicate):
        return "a variant", sched_model.variant_trees
    return hook.declaration.name, model.hook_opcodes(hook.declaration.name, sched_model)


def find(survey: Survey) -> Iterator[Fault]:
    model = survey.model
    if not model.meanings.twins:
        return
    twins = cache(lambda opcode: _twins(model, opcode))
    features = cache(model.target.features_of)
    gaps: list[tuple[tuple[SchedModel, str, str, str, bool], _Gap]] = []
    for use in (*survey.classes, *survey.arms):
        if use.form == "mc" and use.sched_model and not use.earlier:
            what, covered = _covered(model, use.sched_model, use)
            gaps += (
                (
                    (use.sched_model, what, twin.encoding, twin.feature, twin.automatic),
                    _Gap(use, opcode, name),
                )
                for opcode in use.opcodes
                for name, twin in twins(opcode).items()
                if name not in covered
            )
    for (sched_model, what, encoding, feature, automatic), found in group_by(gaps).items():
        cpus = [cpu for cpu in sched_model.cpus if not feature or feature in features(cpu)]
        if not cpus:
            continue
        use, listed, missing = min(found, key=lambda gap: gap.missing)
        names = sorted({gap.missing for gap in found})
        others = f", and likewise {few(names[1:])}" if names[1:] else ""
        picked = "; the assembler picks that encoding by itself" if automatic else ""
        yield Fault(
            message=f"{sched_model.declared.name} has {listed} in {what} and leaves out its "
            f"{encoding} encoding {missing}{others}{picked}",
            place=place_of(use.holders) if use.variant is None else use.binding(listed).location,
            subject=what,
            records=names_of(
                [sched_model.declared, *(n for gap in found for n in gap.use.holders)]
            ),
            affected=[Affected(sched_model, name) for name in names],
            causes=[("twin", sched_model, encoding, automatic)],
            witness=Witness(model.lowering.lower(use.condition, missing, "mc"), missing, "mc"),
            severity=None if automatic else "note",
            only_cpus=cpus,
        )


rule = Rule(
    name="missing-twin",
    severity="warning",
    finds="Another encoding of a listed instruction, such as _REV or EVEX, that is left out. It "
    "is a note unless the assembler picks that encoding by itself.",
    why="One instruction gets two answers, by how it happens to be encoded.",
    fix="List the twin beside the opcode, if the hardware treats them alike.",
    example="""
        moves = IsOptimizableRegisterMove([InstructionEquivalenceClass("VMOVAPSrr")])
        model = Model("X86", [SchedMachineModel("Core", "btver2", [moves])])
    """,
    mend=('"VMOVAPSrr"', '"VMOVAPSrr VMOVAPSrr_REV"'),
    find=find,
    judges_predicates=True,
)
