from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from schedpred.check.faults import Fault, Severity
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.tables import MICROCODED, Hit, Table, Tables
from schedpred.check.traits import prefixes
from schedpred.support.grouping import group_by

# The share of the opcodes of one mnemonic that must have an InstRW.
USUAL = 0.7


def _judge(tables: Tables, table: Table, family: Sequence[str]) -> Iterator[Hit]:
    rows = {opcode: table.row_of[opcode] for opcode in family if opcode in table.row_of}
    listed = {opcode: row for opcode, row in rows.items() if row.inst_rw is not None}
    if len(listed) < max(2, USUAL * len(rows)):
        return
    latencies = {row.latency for row in listed.values()}
    left = group_by((row, opcode) for opcode, row in rows.items() if opcode not in listed)
    for row, opcodes in left.items():
        if row.latency in latencies or max(latencies) >= MICROCODED:
            continue
        # A SchedRW that no listed sibling has may be there to tell this opcode from them.
        writes = row.tree.rules[0].writes()
        alike = [
            op for op in listed if op in tables.defaults and tables.defaults[op].writes() == writes
        ]
        if not alike:
            continue
        nearest = max(alike, key=lambda each: _likeness(each, opcodes[0]))
        text = (
            f"left on {row.write_names}, latency {row.latency}, while {len(listed)} siblings have "
            f"an InstRW; {nearest} has latency {listed[nearest].latency}"
        )
        severity: Severity | None = (
            None if len({listed[op].latency for op in alike}) == 1 else "note"
        )
        yield Hit(table, opcodes, "sibling", text, listed[nearest].inst_rw, severity=severity)


def _likeness(first: str, second: str) -> int:
    return (Counter(first) & Counter(second)).total() * 2 - len(first)


def _hits(tables: Tables) -> Iterator[Hit]:
    """Siblings have one mnemonic and one register file, and all access memory or none does."""
    traits, shapes, prefixed = tables.traits, tables.target.opcodes, cache(prefixes)
    family_of = {
        opcode: (mnemonic, own.bank, own.accesses_memory, own.stores, prefixed(shapes[opcode]))
        for opcode, mnemonic in tables.mnemonics.items()
        if (own := traits.get(opcode)) and own.bank
    }
    families = group_by((family, opcode) for opcode, family in family_of.items())
    for table in tables.all:
        listed = Counter(map(family_of.get, table.sched_model.resolver.inst_rws))
        for family, size in listed.items():
            if family is not None and 2 <= size < len(families[family]):
                yield from _judge(tables, table, families[family])


def find(survey: Survey) -> Iterator[Fault]:
    return survey.tables.faults(_hits(survey.tables))


rule = Rule(
    name="missing-sibling",
    severity="warning",
    finds="An opcode that is left on its own SchedRW, with another latency, while its siblings of "
    "the same mnemonic have an InstRW. It is a note unless those agree on their latency.",
    why="The opcode gets a generic figure that the model's author replaced for all its siblings.",
    fix="Add the opcode to the siblings' InstRW.",
    example="""
        Vector, Multiply = SchedWriteRes("Vector", latency=2), SchedWriteRes("Multiply", latency=3)
        own = Sched(Vector, instregex("FMULX(16|32|64|v)"))
        rules = [own, InstRW(Multiply, instregex("FMULXv"))]
        model = Model("AArch64", [SchedMachineModel("Core", "ampere1", rules, issue_width=4)])
    """,
    mend=('"FMULXv"', '"FMULX(16|32|64|v)"'),
    find=find,
)
