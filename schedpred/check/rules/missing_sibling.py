from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cache

from schedpred.check.faults import Fault
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.tables import MICROCODED, Hit, Row, Table, Tables
from schedpred.check.traits import prefixes
from schedpred.support.grouping import group_by

# The share of a group of siblings that must have an InstRW.
USUAL = 2 / 3
# The share of a model's families that may be listed only in part.
MOST_MIXED = 0.25


def _groups(tables: Tables, opcode: str, rows: Mapping[str, Row]) -> Iterator[list[str]]:
    """The opcode's siblings: of its width, with its SchedRW, and all that have its mnemonic."""
    shapes, defaults = tables.target.opcodes, tables.defaults
    own = defaults[opcode].writes()
    alike = [op for op in rows if op in defaults and defaults[op].writes() == own]
    # A SchedRW that no listed sibling has may be there to tell this opcode from them.
    if any(rows[op].inst_rw is not None for op in alike):
        width = [each.type for each in shapes[opcode].operands[:1]]
        yield [op for op in alike if [each.type for each in shapes[op].operands[:1]] == width]
        yield alike
        if tables.traits[opcode].banks:
            yield list(rows)


def _judge(tables: Tables, table: Table, opcode: str, rows: Mapping[str, Row]) -> Hit | None:
    """It is clear where most siblings are listed, and none of them has the opcode's latency."""
    row, clear, others = rows[opcode], False, list[str]()
    for group in _groups(tables, opcode, rows):
        listed = [op for op in group if rows[op].inst_rw is not None]
        differing = [op for op in listed if row.latency != rows[op].latency < MICROCODED]
        if len(listed) >= max(2, USUAL * len(group)):
            clear = bool(differing) and all(rows[op].latency != row.latency for op in listed)
            others = differing if clear else others or differing
            break
        others = others or (differing if len(differing) >= 2 else [])
    if not others:
        return None
    nearest = max(others, key=lambda op: SequenceMatcher(None, op, opcode).quick_ratio())
    text = (
        f"left on {row.write_names}, latency {row.latency}, while siblings have an InstRW; "
        f"{nearest} has latency {rows[nearest].latency}"
    )
    hit = Hit(table, [opcode], "sibling", text, rows[nearest].inst_rw, left_out=[opcode])
    return hit if clear else _as_note(hit)


def _as_note(hit: Hit) -> Hit:
    """Those of one model are listed together."""
    return hit._replace(severity="note", cause=("siblings", hit.table))


def _left_out(tables: Tables, table: Table, family: Sequence[str]) -> Iterator[Hit]:
    rows = {opcode: table.row_of[opcode] for opcode in family if opcode in table.row_of}
    latencies = {row.latency for row in rows.values() if row.inst_rw is not None}
    left = [op for op, row in rows.items() if row.inst_rw is None and latencies - {row.latency}]
    return filter(None, (_judge(tables, table, op, rows) for op in left if op in tables.defaults))


def _families(tables: Tables) -> list[list[str]]:
    """Siblings share a mnemonic and register files, and all access memory or none does."""
    traits, shapes, prefixed = tables.traits, tables.target.opcodes, cache(prefixes)
    families = group_by(
        ((mnemonic, own.banks, own.accesses_memory, own.stores, prefixed(shapes[opcode])), opcode)
        for opcode, mnemonic in tables.mnemonics.items()
        if (own := traits.get(opcode)) and (own.banks or own.accesses_memory)
    )
    return list(families.values())


def _hits(tables: Tables) -> Iterator[Hit]:
    families = tables.fact(_families, list[list[str]]) if tables.all else []
    family_of = {opcode: number for number, family in enumerate(families) for opcode in family}
    for table in tables.all:
        listed = Counter(map(family_of.get, table.sched_model.resolver.inst_rws))
        known = [families[n] for n, size in listed.items() if n is not None and size >= 2]
        rows = table.row_of
        mixed = [ops for ops in known if any(op in rows and rows[op].inst_rw is None for op in ops)]
        hits = (hit for family in mixed for hit in _left_out(tables, table, family))
        # Such a model lists only the exceptions, so what it leaves out may have been measured.
        by_exception = len(mixed) > max(2, MOST_MIXED * len(known))
        yield from map(_as_note, hits) if by_exception else hits


def find(survey: Survey) -> Iterator[Fault]:
    return survey.tables.faults(_hits(survey.tables))


rule = Rule(
    name="missing-sibling",
    severity="warning",
    finds="An opcode that is left on its own SchedRW, with another latency, while its siblings of "
    "the same mnemonic have an InstRW. It is a note if some siblings have its latency or few are "
    "listed, and in a model that lists only exceptions.",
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
    consequence=True,
)
