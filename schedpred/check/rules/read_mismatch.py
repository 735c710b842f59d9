from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from operator import attrgetter

from schedpred import ast
from schedpred.check.faults import Fault
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.tables import Hit, Row, Table, Tables
from schedpred.check.traits import Traits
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


def _role(traits: Traits, use: int) -> str:
    if use in traits.address_uses:
        return "the address"
    accumulators = traits.tied_uses or (traits.addend,)
    return "the accumulator" if use in accumulators else ""


def _meant_use(tables: Tables, row: Row, roles: Counter[str]) -> tuple[int, str] | None:
    """The later input that the last read of a short list was written for, if that shows."""
    traits, last = row.traits, len(row.leaf.reads) - 1
    if _role(traits, last):
        return None
    later = [
        use for use in (*traits.tied_uses, *traits.address_uses, traits.addend or 0) if use > last
    ]
    default = tables.defaults.get(row.opcodes[0])
    own = [] if default is None else [each.name for each in default.reads()]
    for use in later:
        role = _role(traits, use)
        # The instruction's own list marks an accumulator by a read that its other inputs lack.
        marked = use < len(own) and own[use] not in own[:use]
        is_usual = roles[role] > roles[""]
        if role and (
            is_usual or (role == "the accumulator" and (marked or use in traits.tied_uses))
        ):
            return use, role
    return None


def _short_lists(
    tables: Tables, table: Table, rows: Mapping[Row, Mapping[int, int]]
) -> Iterator[Hit]:
    """Only a bypass, which has ValidWrites, is meant for one input in particular."""
    bypassed = [
        row for row in rows if any(each.write for each in row.sched_class.read_advances or ())
    ]
    roles: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in bypassed:
        for use in rows[row]:
            roles[row.leaf.reads[use].name][_role(row.traits, use)] += len(row.opcodes)
    for row in bypassed:
        last, read = len(row.leaf.reads) - 1, row.leaf.reads[-1].name
        if list(rows[row]) == [last] and (meant := _meant_use(tables, row, roles[read])):
            opcode, (use, role) = row.opcodes[0], meant
            text = (
                f"the list has {count(last + 1, 'read')}, so the advance of {read} lands on "
                f"{_operand(tables, opcode, last)} and not on {role}, "
                f"{_operand(tables, opcode, use)}"
            )
            yield Hit(table, row.opcodes, "short list", text, row.inst_rw)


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
            reads = (each for each in row.leaf.origin if isinstance(each, ast.ReadDefinition))
            culprit = max(reads, key=attrgetter("cycles")) if row.inst_rw is None else row.inst_rw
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
