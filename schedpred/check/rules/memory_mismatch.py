from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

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
# A longer sequence of micro-ops lists its ports loosely.
MOST_UOPS = 8


def _is_plain(row: Row) -> bool:
    uops = row.sched_class.uops or 0
    return not row.traits.irregular and row.latency < MICROCODED and uops <= MOST_UOPS


def _resources(row: Row) -> list[str]:
    return [each.resource for each in row.sched_class.resources or ()]


def _culprit(table: Table, wrong: Sequence[Row], row: Row) -> Node | None:
    """The InstRW; or the write's definition, if most of its opcodes are wrong with it."""
    if row.inst_rw is not None:
        return row.inst_rw

    def users(rows: Sequence[Row]) -> int:
        return sum(
            len(each.opcodes) for each in rows if each.leaf.writes[0][0] is row.leaf.writes[0][0]
        )

    if 2 * users(wrong) <= users(table.rows):
        return None
    return next((each for each in row.leaf.origin if isinstance(each, ast.WriteDefinition)), None)


def _size(rows: Iterable[Row]) -> int:
    return sum(len(row.opcodes) for row in rows)


def _access(traits: Traits) -> str:
    """What its operands suggest. An address computation, too, looks like a load."""
    if traits.irregular or not traits.address_uses or (traits.loads and traits.stores):
        return ""
    return "load" if traits.loads or (traits.data_results and not traits.stores) else "store"


def _data_write(rule: ast.Rule, traits: Traits) -> str:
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
    users, accessing = Counter[str](), Counter[str]()
    sizes = Counter[tuple[SchedClass, bool]]()
    for row in table.rows:
        if not row.traits.irregular:
            sizes[row.sched_class, row.traits.accesses_memory] += len(row.opcodes)
    for (sched_class, accesses), size in sizes.items():
        for name, _, _ in sched_class.resources or ():
            users[name] += size
            if accesses:
                accessing[name] += size
    return {name for name in accessing if accessing[name] >= USUAL * users[name]}


def _without_resource(habits: _Habits, table: Table) -> Iterator[Hit]:
    """Judged for each register file apart: scalar loads may share their port with arithmetic."""
    own = _memory_resources(table)
    alike = group_by(
        ((access, row.traits.bank), row)
        for row in table.rows
        if (access := _access(row.traits)) and _is_plain(row)
    )
    for (access, _), rows in alike.items():
        wrong = [row for row in rows if own.isdisjoint(_resources(row))]
        if not wrong or _size(wrong) > (1 - USUAL) * _size(rows):
            continue
        usual = Counter(name for row in rows for name in _resources(row) if name in own)
        for row in wrong:
            if opcodes := habits.confirmed(row):
                text = f"a {access} with {row.write_names}, which uses no {access} resource"
                text += f" such as {usual.most_common(1)[0][0]}"
                yield Hit(table, opcodes, "memory", text, _culprit(table, wrong, row))


def _with_store_write(habits: _Habits, table: Table) -> Iterator[Hit]:
    """The stores' writes are those of the target's SchedRW lists, and of the model's InstRWs."""
    by_write = group_by(
        (_data_write(row.tree.rules[-1], row.traits), row)
        for row in table.rows
        if _access(row.traits)
    )
    for name, rows in by_write.items():
        loads = [row for row in rows if _access(row.traits) == "load" and row.traits.data_results]
        stores = [row for row in rows if row.traits.stores and not row.traits.data_results]
        if loads and (name in habits.store_writes or _size(stores) >= USUAL * _size(rows)):
            for row in loads:
                text = f"a load with {name}, a write of stores, and so with latency {row.latency}"
                yield Hit(table, row.opcodes, "memory", text, row.inst_rw)


def _register_forms(tables: Tables) -> Mapping[str, str]:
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
    forms = _register_forms(tables)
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
