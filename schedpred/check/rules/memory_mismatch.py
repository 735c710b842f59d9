from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from schedpred import ast
from schedpred.check.faults import Fault
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.tables import MICROCODED, Hit, Row, Table, Tables
from schedpred.check.traits import Traits
from schedpred.language.node import Node
from schedpred.sema.sched_class import SchedClass
from schedpred.support.errors import Problem
from schedpred.support.grouping import group_by

# The share of a model's opcodes that must follow a habit before the rest count as slips.
USUAL = 0.8
# The share of the loads, or of the stores, that must use a resource before all are expected to.
EXPECTED = 0.7
# How many times likelier a memory access is to use a resource, if it counts as theirs.
TYPICAL_ODDS = 3
# Fewer opcodes than this show no habit of their own.
FEWEST = 5
# A longer sequence, in micro-ops or cycles, lists its ports loosely.
MOST_UOPS, LONGEST = 8, 30


def _is_plain(row: Row) -> bool:
    uops = row.sched_class.uops or 0
    return not row.traits.irregular and row.latency < LONGEST and uops <= MOST_UOPS


def _resources(row: Row) -> list[str]:
    return [each.resource for each in row.sched_class.resources or ()]


def _culprit(table: Table, wrong: Sequence[Row], row: Row) -> Node | None:
    """The InstRW; or the write's definition, if most of its opcodes are wrong with it."""
    if row.inst_rw is not None:
        return row.inst_rw

    users = [each for each in table.rows if each.leaf.writes[0][0] is row.leaf.writes[0][0]]
    suits_others = 2 * _size(each for each in users if each in wrong) <= _size(users)
    if suits_others or not all(each.traits.accesses_memory for each in users):
        return None
    return next((each for each in row.leaf.origin if isinstance(each, ast.WriteDefinition)), None)


def _size(rows: Iterable[Row]) -> int:
    return sum(len(row.opcodes) for row in rows)


def _access(traits: Traits) -> str:
    """What its operands suggest. An address computation, too, looks like a load."""
    if traits.irregular or not traits.address_uses or (traits.loads and traits.stores):
        return ""
    return "load" if traits.loads or (traits.data_results and not traits.stores) else "store"


def _data_write(rule: ast.ReadWriteRule, traits: Traits) -> str:
    writes = rule.writes()[1:] if traits.base == 0 else rule.writes()
    return writes[0].name if writes else ""


class _Habits:
    """What the target's own SchedRW lists say of each write."""

    def __init__(self, tables: Tables, forms: Mapping[str, str]) -> None:
        self._tables = tables
        self._forms = forms
        self._users: dict[str, list[tuple[Traits, list[str]]]] = group_by(
            (_data_write(tables.defaults[opcodes[0]], traits), (traits, opcodes))
            for groups in tables.alike.values()
            for traits, opcodes in groups
            if opcodes[0] in tables.defaults and not traits.irregular
        )
        self._users.pop("", None)
        self.store_writes = self._mostly(lambda traits: _access(traits) == "store")
        self._load_writes = self._mostly(lambda traits: traits.loads and not traits.stores)

    def _mostly(self, holds: Callable[[Traits], bool]) -> set[str]:
        return {
            name
            for name, users in self._users.items()
            if sum(len(ops) if holds(traits) else -len(ops) for traits, ops in users) > 0
        }

    def confirmed(self, row: Row) -> list[str]:
        """Those of its opcodes that access memory for sure, though TableGen may not say so."""
        if row.traits.loads or row.traits.stores:
            return list(row.opcodes)
        if not row.traits.data_results:
            return []
        defaults = self._tables.defaults
        return [
            op
            for op in row.opcodes
            if op in self._forms
            or (op in defaults and _data_write(defaults[op], row.traits) in self._load_writes)
        ]


def _memory_resources(table: Table) -> set[str]:
    """A model's load and store resources are those that little else uses."""
    sizes = Counter[tuple[SchedClass, bool]]()
    for row in table.rows:
        if not row.traits.irregular:
            sizes[row.sched_class, row.traits.accesses_memory] += len(row.opcodes)
    totals, users = Counter[bool](), {False: Counter[str](), True: Counter[str]()}
    for (sched_class, accesses), size in sizes.items():
        totals[accesses] += size
        for name, _, _ in sched_class.resources or ():
            users[accesses][name] += size
    return {
        name
        for name, size in users[True].items()
        if size * totals[False] >= TYPICAL_ODDS * users[False][name] * totals[True]
    }


def _may_use(table: Table, row: Row, resource: str) -> bool:
    """Whether it lists a wider group around the resource, as where ALUs compute addresses."""
    machine = table.sched_model.machine
    assert machine is not None
    units = set(machine.resources[resource].members or [resource])
    listed = (machine.resources[name] for name in machine.usage(row.sched_class))
    return any(not units.isdisjoint(each.members or [each.name]) for each in listed)


def _expected(rows: Sequence[Row], candidates: set[str]) -> list[str]:
    """The resources that most of these use."""
    users = Counter[str]()
    for row in rows:
        for name in candidates.intersection(_resources(row)):
            users[name] += len(row.opcodes)
    least = EXPECTED * _size(rows)
    return sorted(name for name in users if users[name] >= least)


class _Access(NamedTuple):
    row: Row
    opcodes: Sequence[str]
    kind: str
    # The resources that such an access has on this model.
    expected: Sequence[str]


def _accesses(habits: _Habits, table: Table) -> Iterator[_Access]:
    """Judged for each register file apart: scalar loads may share their port with arithmetic."""
    own, plain = _memory_resources(table), list(filter(_is_plain, table.rows))
    sure = {row: ops for row in plain if _access(row.traits) and (ops := habits.confirmed(row))}
    for kind, rows in group_by((_access(row.traits), row) for row in sure).items():
        by_bank = group_by((row.traits.bank, row) for row in rows)
        large = {bank: _expected(r, own) for bank, r in by_bank.items() if _size(r) >= FEWEST}
        # What the vector loads alone have, such as a port that takes the data, is not expected.
        habits_shown = list(filter(None, large.values()))
        common = [name for name in _expected(rows, own) if all(name in r for r in habits_shown)]
        for row in rows:
            expected = large.get(row.traits.bank, common) if row.traits.bank else common
            lacks_all = set(expected).isdisjoint(_resources(row))
            yield _Access(row, sure[row], kind, expected if lacks_all else common)
        # Without an address operand, a flag may be there only to keep instructions in order.
        for row in plain:
            flags = (row.traits.loads, row.traits.stores) == (kind == "load", kind == "store")
            if flags and row.inst_rw is not None and not row.traits.address_uses:
                default = table.default_class(row.opcodes[0]).resources or ()
                yield _Access(row, row.opcodes, kind, [n for n, _, _ in default if n in common])


def _without_resource(habits: _Habits, table: Table) -> Iterator[Hit]:
    wrong = [
        (access, lacking[0])
        for access in _accesses(habits, table)
        if (absent := set(access.expected).difference(_resources(access.row)))
        and (lacking := [name for name in sorted(absent) if not _may_use(table, access.row, name)])
    ]
    rows = [access.row for access, _ in wrong]
    for (row, opcodes, kind, _), resource in wrong:
        text = f"a {kind} with {row.write_names}, which lacks the other {kind}s' {resource}"
        yield Hit(table, opcodes, "memory", text, _culprit(table, rows, row))


def _with_store_write(habits: _Habits, table: Table) -> Iterator[Hit]:
    """A write that otherwise only stores have."""
    rows = [
        row for row in table.rows if _access(row.traits) or row.traits.loads != row.traits.stores
    ]
    by_write = group_by((_data_write(row.tree.rules[-1], row.traits), row) for row in rows)
    latencies = Counter(row.latency for row in rows if row.traits.loads and row.traits.data_results)
    usual = min((latency for latency, _ in latencies.most_common(3)), default=0)
    by_write.pop("", None)
    for name, users in by_write.items():
        stores = [r for r in users if r.traits.stores or _access(r.traits) == "store"]
        only_stores = _size(stores) >= _size(users) - _size(stores)
        for row in users if only_stores or name in habits.store_writes else ():
            traits = row.traits
            copied = traits.loads and any(each.leaf.writes == row.leaf.writes for each in stores)
            suspect = copied or (name in habits.store_writes and _access(traits) == "load")
            # A model may well give one write to loads and stores, if it is as slow as a load.
            stands_out = row.latency < usual or (
                traits.loads and traits.base is None and _size(stores) >= USUAL * _size(users)
            )
            if suspect and stands_out and traits.data_results and not traits.irregular:
                text = f"a load with {name}, a write of stores, which has latency {row.latency}"
                yield Hit(table, row.opcodes, "memory", text, row.inst_rw)


def _register_forms(tables: Tables) -> dict[str, str]:
    """LLVM names a folded form as its register form, with an "m" in place of an "r"."""
    traits, mnemonics, forms = tables.traits, tables.mnemonics, {}
    for opcode, own in traits.items():
        if own.address_uses and own.results and not own.stores:
            before, found, after = opcode.rpartition("m")
            plain = traits.get(name := f"{before}r{after}") if found else None
            if (
                plain
                and not plain.accesses_memory
                and plain.results == own.results
                and mnemonics.get(name) == mnemonics.get(opcode)
            ):
                forms[opcode] = name
    return forms


def _folded(table: Table, forms: Mapping[str, str]) -> Iterator[Hit]:
    row_of = table.row_of
    pairs = group_by(
        ((row_of[folded], row_of[plain]), folded)
        for folded, plain in forms.items()
        if folded in row_of and plain in row_of
    )
    wrong = [
        (folded, plain)
        for folded, plain in pairs
        if folded.latency <= plain.latency < MICROCODED and not folded.traits.irregular
    ]
    if sum(len(pairs[each]) for each in wrong) > (1 - USUAL) * sum(map(len, pairs.values())):
        return  # An in-order core may hide the load.
    for folded, plain in wrong:
        opcodes = pairs[folded, plain]
        text = f"latency {folded.latency} with its load, and {plain.latency} as {forms[opcodes[0]]}"
        culprit = _culprit(table, [each for each, _ in wrong], folded)
        notes = [Problem("the register form's writes", plain.tree.rules[-1].location)]
        if folded.inst_rw is None and plain.inst_rw is not None:
            culprit = plain.inst_rw
            text += ", which alone this InstRW lists"
        yield Hit(table, opcodes, "memory", text, culprit, notes)


def find(survey: Survey) -> Iterator[Fault]:
    tables, hits = survey.tables, list[Hit]()
    if not tables.all:
        return iter(())
    forms = tables.fact(_register_forms, dict[str, str])
    habits = _Habits(tables, forms)
    for table in tables.all:
        hits += _without_resource(habits, table)
        hits += _with_store_write(habits, table)
        hits += _folded(table, forms)
    return tables.faults(hits)


rule = Rule(
    name="memory-mismatch",
    severity="warning",
    finds="A load or store without such a resource, a folded form that is no slower than its "
    "register form, or a load with a store's write. The model's other opcodes say what is usual.",
    why="The memory access costs nothing, so latency and throughput both come out too good.",
    fix="Give it the folded write, or one with the model's load or store resource.",
    example="""
        Alu, AluLoad = SchedWriteRes("Alu"), SchedWriteRes("AluLoad", latency=5)
        rules = [
            InstRW(Alu, "ADD32rr SUB32rr AND32rr OR32rr XOR32rr ADC32rr"),
            InstRW(AluLoad, "ADD32rm SUB32rm AND32rm OR32rm XOR32rm"),
            InstRW(Alu, "ADC32rm"),
        ]
        model = Model("X86", [SchedMachineModel("Core", "btver2", rules)])
    """,
    mend=('Alu, "ADC32rm"', 'AluLoad, "ADC32rm"'),
    find=find,
)
