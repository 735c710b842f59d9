from collections.abc import Iterator, Sequence
from functools import cache

from schedpred import ast
from schedpred.check.faults import Fault, Severity
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.tables import Hit, Table
from schedpred.sema.sched_class import Status
from schedpred.support.grouping import group_by


def _hits(survey: Survey, table: Table) -> Iterator[Hit]:
    sched_model, tables = table.sched_model, survey.tables
    requirements = tables.availability.requirements
    excused = set(sched_model.declared.unsupported_features)

    @cache
    def scheduled() -> set[str]:
        return set(filter(None, map(tables.mnemonics.get, table.sched_model.resolver.inst_rws)))

    def has_scheduled_siblings(opcodes: Sequence[str]) -> bool:
        """Then the model does mean to cover the instruction."""
        return scheduled().issuperset(map(tables.mnemonics.get, opcodes))

    for (tree, _), opcodes in table.trees.items():
        if any(each.sched_class.status is not Status.INVALID for each in tree.leaves):
            continue
        leaf = tree.leaves[0]
        if isinstance(tree.rule, ast.InstRW) and not tree.rule.writes():
            # An empty list is how a complete model says that it has nothing to say.
            if tree.rule.listed():
                yield Hit(table, opcodes, "no write", "the InstRW lists no write", tree.rule)
            continue
        by_needs = group_by(
            (requirements.get(opcode, ()), opcode)
            for opcode in opcodes
            if survey.layouts.occurs(opcode, "mc", sure=True)
            and sched_model.itinerary(opcode) is None
        )
        for needs, own in by_needs.items():
            if not tables.availability.any_meets(sched_model.cpus, needs):
                continue
            unsupported = [each for each in leaf.origin if getattr(each, "unsupported", False)]
            feature = f", though the CPU has {', '.join(needs)}" if needs else ""
            if excused.intersection(needs):
                text = f"no class{feature}: it is among the model's UnsupportedFeatures"
                yield Hit(table, own, "unsupported", text, sched_model.declared, severity="note")
            elif unsupported:
                text = f"{leaf.sched_class.reason}{feature}"
                # A multiclass in another file marks a whole extension's writes at once.
                place, home = unsupported[0].location, sched_model.declared.location
                shared = place.file if place and home and place.file != home.file else ""
                cause = "unsupported", table, shared or needs
                # Without Predicates, the model may know better than the instruction's record.
                severity: Severity | None = None if needs or has_scheduled_siblings(own) else "note"
                yield Hit(
                    table, own, "unsupported", text, unsupported[0], (), severity, cause=cause
                )
            else:
                text = f"no write{feature}"
                yield Hit(table, own, "no write", text, None, cause=("no write", needs or table))


def find(survey: Survey) -> Iterator[Fault]:
    tables = survey.tables
    return tables.faults(hit for table in tables.all for hit in _hits(survey, table))


rule = Rule(
    name="missing-schedule",
    severity="warning",
    finds="An opcode that the CPU can run and that has no valid scheduling class. It is a note "
    "where the model lists the feature among its UnsupportedFeatures.",
    why="llvm-mca refuses the instruction, and the compiler schedules it with a default latency.",
    fix="Give the instruction a write in its SchedRW, or an InstRW on this model.",
    example="""
        Load, Late = SchedWriteRes("Load", latency=4), SchedReadAdvance("Late", 1)
        model = Model("AArch64", [SchedMachineModel("Core", "ampere1", [InstRW([Late], "LDAPRW")])])
    """,
    mend=("[Late]", "[Load, Late]"),
    find=find,
)
