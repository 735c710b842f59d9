from collections.abc import Iterator

from schedpred import ast
from schedpred.check.faults import Affected, Fault
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.tables import Table
from schedpred.language.node import walk


def _faults(table: Table) -> Iterator[Fault]:
    sched_model, machine = table.sched_model, table.sched_model.machine
    if machine is None:
        return
    definitions = sched_model.definitions
    users = [*definitions.of(ast.ReadWriteRule), *definitions.of(ast.SchedAlias)]
    used = {each.name for each in walk(users) if isinstance(each, ast.SchedWrite)}
    writes = definitions.write_definitions()
    listed = {ast.resource_name(each) for write in writes for each in write.resources}
    reached = listed | {machine.load_queue, machine.store_queue}
    for name in listed & machine.resources.keys():
        reached.update(machine.resources[name].members, machine.implied(name))
    places = {each.name: each.location for each in definitions.of(ast.ProcResourceKind)}
    for name, resource in machine.resources.items():
        if resource.members or name in reached:
            continue
        groups = [each for each in machine.resources.values() if name in each.members]
        smallest = min(groups, key=lambda each: len(each.members), default=None)
        cause = smallest.name if smallest else name
        through = f", nor a group that holds it, such as {cause}" if smallest else ""
        yield Fault(
            message=f"no write of {table.name} names {name}{through}",
            place=places[cause],
            subject=name,
            records=list(dict.fromkeys([name, cause])),
            affected=[Affected(sched_model)],
            causes=[("unused", table, cause)],
            severity=None if smallest else "note",
        )
    idle = [each for each in machine.resources.values() if each.members and each.name not in listed]
    for group in idle:
        # A group with a buffer stands for a scheduler's queue, and is used through its members.
        if group.buffer_size < 0:
            yield Fault(
                message=f"no write of {table.name} names the group {group.name}",
                place=places[group.name],
                subject=group.name,
                records=[group.name],
                affected=[Affected(sched_model)],
                causes=[("idle groups", table)],
                suspects=[("unused", table, group.name)],
                severity="note",
            )
    for write in definitions.of(ast.SchedWriteRes):
        if write.name not in used:
            yield Fault(
                message=f"nothing in {table.name} uses {write.name}",
                place=write.location,
                subject=write.name,
                records=[write.name],
                affected=[Affected(sched_model)],
                causes=[("idle writes", table)],
                severity="note",
                fix="Name it in the InstRW that it was written for, or delete it.",
            )


def find(survey: Survey) -> Iterator[Fault]:
    for table in survey.tables.all:
        yield from _faults(table)


rule = Rule(
    name="unused-resource",
    severity="warning",
    finds="A port, group or write that nothing uses. It is a warning where a group promises a "
    "port that no instruction can then reach, and else a note.",
    why="The instructions that it was declared for compete for fewer ports than the CPU has.",
    fix="Name the group in the writes that can use any of its ports, or delete it.",
    example="""
        P4, P9 = ProcResource("P4", 1), ProcResource("P9", 1)
        P49 = ProcResGroup("P49", [P4, P9])
        Store = SchedWriteRes("Store", resources=[P4])
        model = Model("X86", [SchedMachineModel("Core", "btver2", [P49, InstRW(Store, "MOV32mr")])])
    """,
    mend=("resources=[P4]", "resources=[P49]"),
    find=find,
)
