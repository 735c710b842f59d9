from collections import Counter
from collections.abc import Iterator, Mapping

from schedpred import ast
from schedpred.check.faults import Fault
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.tables import Hit, Row, Table, Tables
from schedpred.interpret.phrasing import count

# The share of a read's uses that must be of one kind before the rest count as slips.
USUAL = 0.8


def _advanced(row: Row) -> Mapping[int, int]:
    """By use, its longest advance."""
    found: dict[int, int] = {}
    for use, _, cycles in row.sched_class.read_advances or ():
        if cycles > found.get(use, 0):
            found[use] = cycles
    return found


def _operand(tables: Tables, opcode: str, use: int) -> str:
    shape = tables.target.opcodes[opcode]
    index = shape.num_defs + use
    names = shape.operands[index].names if index < len(shape.operands) else ()
    return f"operand {index} (${names[0]})" if names else f"operand {index}"


def _meant_use(tables: Tables, row: Row, opcode: str, last: int) -> int | None:
    """The later input that the last read of a short list was written for, if that shows."""
    traits = row.traits
    if last in traits.tied_uses or len(_advanced(row)) > 1:
        return None
    if tied := [use for use in traits.tied_uses if use > last]:
        return tied[0]
    # The instruction's own list marks an accumulator by a read that its other inputs lack.
    default = tables.defaults.get(opcode)
    reads = [] if default is None else [each.name for each in default.reads()]
    if len(reads) > max(last + 1, 2) and len(set(reads[:-1])) == 1 and reads[-1] != reads[0]:
        return len(reads) - 1
    return None


def _short_lists(
    tables: Tables, table: Table, rows: Mapping[Row, Mapping[int, int]]
) -> Iterator[Hit]:
    for row, advanced in rows.items():
        last = len(row.leaf.reads) - 1
        bypass = any(each.write for each in row.sched_class.read_advances or ())
        if not (bypass and last in advanced):
            continue
        meant = {op: use for op in row.opcodes if (use := _meant_use(tables, row, op, last))}
        for opcode, use in list(meant.items())[:1]:
            text = (
                f"the list has {count(last + 1, 'read')}, so the advance of "
                f"{row.leaf.reads[last].name} lands on {_operand(tables, opcode, last)} and not on "
                f"the accumulator, {_operand(tables, opcode, use)}"
            )
            yield Hit(table, list(meant), "short list", text, row.inst_rw)


def _on_addresses(
    tables: Tables, table: Table, rows: Mapping[Row, Mapping[int, int]]
) -> Iterator[Hit]:
    """An advance on an address is a slip if its read is otherwise for the data of such opcodes."""
    uses, on_address, wrong = Counter[str](), Counter[str](), []
    for row, advanced in rows.items():
        for use in advanced if row.traits.address_uses else ():
            name = row.leaf.reads[use].name
            uses[name] += len(row.opcodes)
            if use in row.traits.address_uses:
                on_address[name] += len(row.opcodes)
                wrong.append((row, use, name))
    for row, use, name in wrong:
        if on_address[name] <= (1 - USUAL) * uses[name]:
            text = (
                f"{name} advances {_operand(tables, row.opcodes[0], use)}, a part of the address, "
                f"by {count(rows[row][use], 'cycle')}"
            )
            fix = "Put ReadDefault in the place of each part of the address."
            yield Hit(table, row.opcodes, "address", text, row.inst_rw, fix=fix)


def _too_long(table: Table, rows: Mapping[Row, Mapping[int, int]]) -> Iterator[Hit]:
    for row in rows:
        advances = row.sched_class.read_advances or ()
        longest = max(
            (each for each in advances if not each.write), key=lambda a: a.cycles, default=None
        )
        if longest and row.traits.data_results and 0 < row.latency < longest.cycles:
            name = row.leaf.reads[longest.use].name
            text = f"{name} advances by {longest.cycles} cycles, but the latency is {row.latency}"
            definitions = (e for e in row.leaf.origin if isinstance(e, ast.WriteDefinition))
            culprit = next(definitions) if row.inst_rw is None else row.inst_rw
            fix = "Use the read that suits the load's width, or correct the latency."
            yield Hit(table, row.opcodes, "too long", text, culprit, fix=fix)


def find(survey: Survey) -> Iterator[Fault]:
    tables, hits = survey.tables, list[Hit]()
    for table in tables.all:
        rows = {row: advanced for row in table.rows if (advanced := _advanced(row))}
        hits += _short_lists(tables, table, rows)
        hits += _on_addresses(tables, table, rows)
        hits += _too_long(table, rows)
    return tables.faults(hits)


rule = Rule(
    name="read-mismatch",
    severity="warning",
    finds="A read list that stops short of the inputs, so that an advance lands on the wrong one; "
    "an advance on an address register; an advance that is longer than the latency.",
    why="Reads go to the inputs by position. One dependency then looks shorter than it is, and "
    "the one with the bypass longer.",
    fix="List a read for each input up to the one with the advance; ReadDefault fills a place.",
    example="""
        Port = ProcResource("Port", 1)
        Fma = SchedWriteRes("Fma", resources=[Port], latency=4)
        Addend = SchedReadAdvance("Addend", 2, [Fma])
        rules = [InstRW([Fma, Addend], "FMLA_ZPmZZ_S")]
        model = Model("AArch64", [SchedMachineModel("Core", "neoverse-v2", rules)])
    """,
    mend=("[Fma, Addend]", "[Fma, ReadDefault, Addend]"),
    find=find,
)
