"""What a new scheduling model says, in brief."""

from collections.abc import Callable, Sequence

from schedpred import ast
from schedpred.diff.machines import model_fields
from schedpred.diff.results import ModelSummary
from schedpred.language.vocabulary import field_name
from schedpred.sema.machine import DEFAULTS
from schedpred.sema.sched_class import Status
from schedpred.sema.sched_model import SchedModel
from schedpred.support.grouping import group_by

_RULES = {ast.InstRW: "an InstRW", ast.Sched: "their own SchedRW", ast.ItinRW: "an ItinRW"}


def summary_of(
    sched_model: SchedModel, cpus: list[str], unavailable: Callable[[Sequence[str]], Sequence[str]]
) -> ModelSummary:
    declared, machine = sched_model.declared, sched_model.machine
    fields = model_fields(sched_model) if machine else {}
    fields.pop("UnsupportedFeatures", None)
    unset = (name for name in DEFAULTS if getattr(declared, name) in (None, -1))
    names = {field_name(ast.SchedMachineModel, name) for name in unset}
    covered: dict[str, int] = {}
    uncovered: list[str] = []
    shapes = sched_model.target.opcodes
    lacking = set(unavailable(list(shapes)))
    trees = group_by((sched_model.resolve(each), each) for each in shapes if each not in lacking)
    for tree, listed in trees.items():
        opcodes = set(listed)
        if any(leaf.sched_class.status is Status.VALID for leaf in tree.leaves):
            rule = _RULES.get(type(tree.rule), "a table")  # type: ignore[arg-type]
            covered[rule] = covered.get(rule, 0) + len(opcodes)
        elif machine is not None:
            timed = (
                {each for each in opcodes if sched_model.itinerary(each) is not None}
                if machine.itineraries
                else set()
            )
            covered["an itinerary"] = covered.get("an itinerary", 0) + len(timed)
            uncovered += opcodes - timed
    return ModelSummary(
        name=declared.name,
        cpus=cpus,
        location=declared.location,
        parameters={name: value for name, value in fields.items() if name not in names},
        defaults={name: value for name, value in fields.items() if name in names},
        resources=list(machine.resources) if machine else [],
        covered={rule: number for rule, number in covered.items() if number},
        # Generic opcodes, such as G_ADD and PHI, are gone before any scheduler runs.
        uncovered=sorted(
            (each for each in uncovered if not shapes[each].namespace),
            key=lambda each: ("isPseudo" in shapes[each].attributes, each),
        ),
    )
