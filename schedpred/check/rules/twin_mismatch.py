import re
from collections.abc import Hashable, Iterator, Mapping
from functools import cache

from schedpred.check.faults import Fault
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.tables import MICROCODED, Hit, Row, Table, Tables, describe
from schedpred.check.traits import prefixes
from schedpred.support.errors import Problem
from schedpred.support.grouping import group_by
from schedpred.target.description import OperandInfo, Shape

# How LLVM names the reversed encoding, and the intrinsic's form of a scalar operation.
_SUFFIXES = ("_REV", "_Int")
_OPERAND = re.compile(r"\$\{?(\w+)")


def _twins(tables: Tables) -> list[tuple[str, str]]:
    """Opcodes that one line of assembly can stand for, and those that the assembler swaps."""
    target = tables.target

    @cache
    def holds(operand: OperandInfo) -> Hashable:
        # Classes that start with one register, such as those of VEX and EVEX, print alike.
        members = target.register_classes.get(operand.type)
        return members[0] if members else operand.type or operand.reg_class

    @cache
    def layout(shape: Shape) -> Hashable:
        implicit = shape.implicit_defs, shape.implicit_uses, prefixes(shape)
        return shape.num_defs, *implicit, *map(holds, shape.operands)

    def spelling(opcode: str) -> str:
        index_of = target.opcodes[opcode].index_of
        return _OPERAND.sub(
            lambda name: f"${name[1] if name[1].isdigit() else index_of(name[1])}",
            target.assembly[opcode],
        )

    alike = group_by(
        ((mnemonic, layout(target.opcodes[opcode])), opcode)
        for opcode, mnemonic in tables.mnemonics.items()
        if "$" in target.assembly[opcode]
        and opcode in tables.traits
        and "isPseudo" not in target.opcodes[opcode].attributes
    )
    pairs: list[tuple[str, str]] = []
    for opcodes in alike.values():
        if len(opcodes) > 1:
            for first, *others in group_by(
                (spelling(op), op) for op in sorted(opcodes, key=len)
            ).values():
                pairs += ((first, other) for other in others)
    for opcode, mnemonic in tables.mnemonics.items():
        if (
            opcode.endswith(_SUFFIXES)
            and tables.mnemonics.get(plain := opcode.rpartition("_")[0]) == mnemonic
        ):
            pairs.append((plain, opcode))
    for twin in tables.meanings.twins:
        # A target that is described from libLLVM has mnemonics only, and so needs the whole table.
        if twin.automatic or not alike:
            matches = filter(None, map(re.compile(twin.opcode).fullmatch, tables.traits))
            pairs += ((each[0], each.expand(twin.twin)) for each in matches)
    return list(dict.fromkeys(pairs))


def _figures(row: Row) -> Hashable:
    return row.latency, row.sched_class.uops, row.sched_class.resources


def _hits(tables: Tables, table: Table, twins: list[tuple[str, str]]) -> Iterator[Hit]:
    row_of = table.row_of
    differing: Mapping[tuple[Row, Row], list[tuple[str, str]]] = group_by(
        ((one, other), (first, second))
        for first, second in twins
        if (one := row_of.get(first))
        and (other := row_of.get(second))
        and one.tree is not other.tree
    )
    for (one, other), pairs in differing.items():
        if _figures(one) == _figures(other) or min(one.latency, other.latency) >= MICROCODED:
            continue
        # The InstRW that lists just one of them is the likelier slip.
        if other.inst_rw is None and one.inst_rw is not None:
            one, other, pairs = other, one, [(second, first) for first, second in pairs]
        own, twin = describe(other, table), describe(one, table)
        text = f"{own}, but {twin}" if own != twin else "other resources than"
        text += f" as {pairs[0][0]}"
        rule, (left, listed), cause = one.tree.rules[-1], pairs[0], None
        needs = tables.availability.requirements
        if one.inst_rw is None and left.startswith(listed) and needs.get(left) != needs.get(listed):
            # The model is older than an extension that encodes many instructions anew.
            cause = table, left.removeprefix(listed)
        place = tables.place_of(pairs[0][0]) if one.inst_rw is None else rule.location
        yield Hit(
            table,
            [second for _, second in pairs],
            "twin",
            text,
            other.inst_rw,
            [Problem(f"{pairs[0][0]} gets {one.write_names} here", place)],
            cause=cause,
            left_out=[first for first, _ in pairs] if one.inst_rw is None else (),
        )


def find(survey: Survey) -> Iterator[Fault]:
    tables = survey.tables
    twins = tables.fact(_twins, list[tuple[str, str]]) if tables.all else []
    return tables.faults(hit for table in tables.all for hit in _hits(tables, table, twins))


rule = Rule(
    name="twin-mismatch",
    severity="warning",
    finds="Encodings of one operation that resolve differently: _REV and _Int forms, VEX and EVEX "
    "at one width, a compressed form.",
    why="One instruction gets two sets of figures, by how it happens to be encoded.",
    fix="List both encodings in one InstRW, or give both the same SchedRW.",
    example="""
        Alu, Slow = SchedWriteRes("Alu"), SchedWriteRes("Slow", latency=2)
        rules = [InstRW(Alu, "ADC32rr"), InstRW(Slow, "ADC32rr_REV")]
        model = Model("X86", [SchedMachineModel("Core", "btver2", rules)])
    """,
    mend=("InstRW(Slow,", "InstRW(Alu,"),
    find=find,
)
