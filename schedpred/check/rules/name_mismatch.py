import re
from collections.abc import Iterator

from schedpred import ast
from schedpred.check.faults import Affected, Fault
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.tables import Table
from schedpred.language.node import walk

# "_4c_", "_19cyc", "Write3Cycles"; not the end of a range such as "_7to10c" or "_4_6cyc".
_STATED = re.compile(
    r"(?<![0-9])(?<![0-9]_)(?<![0-9]to)(?<![0-9]or)(\d+)[cC](?:yc(?:les?)?)?(?![A-Za-z])"
)
# The share of a model's names that must hold before the rest count as slips.
USUAL = 0.8


def _faults(table: Table) -> Iterator[Fault]:
    sched_model = table.sched_model
    declared = sched_model.loaded.declarations
    writes = declared if sched_model.imported else walk(declared)
    stating = [
        (write, int(numbers[0]))
        for write in writes
        if isinstance(write, ast.SchedWriteRes) and len(numbers := _STATED.findall(write.name)) == 1
    ]
    wrong = [(write, stated) for write, stated in stating if write.latency != stated]
    if len(wrong) > (1 - USUAL) * len(stating) + 1e-9:
        return
    for write, stated in wrong:
        opcodes = [
            opcode
            for (tree, _), own in table.trees.items()
            if any(each is write for leaf in tree.leaves for each in leaf.origin)
            for opcode in own
        ]
        yield Fault(
            message=f"{write.name} has latency {write.latency}, and its name says {stated}"
            + ("" if opcodes else "; no opcode uses it"),
            place=write.location,
            subject=write.name,
            records=[write.name],
            affected=[Affected(sched_model, opcode) for opcode in opcodes or [""]],
            severity=None if opcodes else "note",
        )


def find(survey: Survey) -> Iterator[Fault]:
    for table in survey.tables.all:
        yield from _faults(table)


rule = Rule(
    name="name-mismatch",
    severity="warning",
    finds="A write whose name states another latency, in a model whose names otherwise hold. It "
    "is a note if no opcode uses the write.",
    why="Whoever picks the write by its name gets another latency than they meant.",
    fix="Correct the latency, or the name.",
    example="""
        latencies = {"Write_1c": 1, "Write_2c": 2, "Write_3c": 3, "Write_4c": 4, "Write_9c": 6}
        writes = [SchedWriteRes(name, latency=cycles) for name, cycles in latencies.items()]
        opcodes = ["ADDWri", "EXTRWrri", "MADDWrrr", "SMULHrr", "SDIVWr"]
        rules = [InstRW(write, opcode) for write, opcode in zip(writes, opcodes)]
        model = Model("AArch64", [SchedMachineModel("Core", "ampere1", rules)])
    """,
    mend=('9c": 6', '9c": 9'),
    find=find,
)
