from collections.abc import Iterator, Sequence

from schedpred.check.faults import Fault
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.tables import MICROCODED, Hit, Row, Table, Tables
from schedpred.interpret.phrasing import count


def _too_few(tables: Tables, table: Table, row: Row, latencies: Sequence[int]) -> Hit:
    """A result without a write gets the longest latency in llvm-mca, and the default in llc."""
    traits, machine = row.traits, table.sched_model.machine
    text = f"{count(traits.results, 'result')}, but {count(len(latencies), 'write')}"
    default = (machine.load_latency if machine else None) if traits.loads else 1
    shape = tables.target.opcodes[row.opcodes[0]]
    kinds = [each.type for each in shape.operands[: traits.results]]
    padded = [*latencies, *[row.latency] * traits.results]
    if traits.base is not None and padded[traits.base] > 1 and traits.data_results:
        text += f", so the written-back base takes {padded[traits.base]} cycles"
    elif kinds[-1] in kinds[:-1] and default not in (None, row.latency):
        text += f", so the compiler gives the last result latency {default} and not {row.latency}"
    else:
        return Hit(table, row.opcodes, "too few", text, row.inst_rw, severity="note", cause=table)
    return Hit(table, row.opcodes, "too few writes", text, row.inst_rw)


def _base_slower(tables: Tables, table: Table, row: Row, latencies: Sequence[int]) -> Hit | None:
    traits = row.traits
    if (base := traits.base) is None or latencies[base] <= 1:
        return None
    rivals = [("a loaded result", latencies[n]) for n in range(traits.results) if n != base]
    # A store has no other result, but its own SchedRW tells which write is meant for the base.
    default = tables.defaults.get(row.opcodes[0])
    for meant in [] if default is None else default.writes()[base : base + 1]:
        for write, latency in zip(row.tree.rules[-1].writes(), latencies, strict=False):
            if write.name == meant.name:
                rivals.append((f"{write.name}, which is out of place,", latency))
    for what, latency in rivals:
        if latency < latencies[base]:
            text = f"the written-back base takes {latencies[base]} cycles, and {what} {latency}"
            return Hit(table, row.opcodes, "base slower", text, row.inst_rw)
    return None


def _judge(tables: Tables, table: Table, row: Row) -> Hit | None:
    latencies = row.sched_class.write_latencies or ()
    if row.latency >= MICROCODED:
        return None
    judge = _too_few if len(latencies) < row.traits.results else _base_slower
    return judge(tables, table, row, latencies)


def find(survey: Survey) -> Iterator[Fault]:
    tables = survey.tables
    hits = (_judge(tables, table, row) for table in tables.all for row in table.rows)
    return tables.faults(filter(None, hits))


rule = Rule(
    name="write-order",
    severity="warning",
    finds="Fewer writes than results, or a written-back base that is slower than the loaded data. "
    "A missing write is a note where the default latency may well be right.",
    why="Writes go to the results by position, so a result gets the latency of another, or none.",
    fix="List one write for each result, in the order of the instruction's outs.",
    example="""
        Base, Load = SchedWriteRes("Base"), SchedWriteRes("Load", latency=4)
        rules = [InstRW([Load, Base], "LDRXpost")]
        model = Model("AArch64", [SchedMachineModel("Core", "ampere1", rules)])
    """,
    mend=("[Load, Base]", "[Base, Load]"),
    find=find,
)
