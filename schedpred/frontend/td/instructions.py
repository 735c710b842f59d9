"""Instructions: their flattened operands, constraints and aliases."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Literal

from msgspec import Struct, structs

from schedpred.frontend.td.records import Record, Records, is_anonymous
from schedpred.frontend.td.values import Dag, Value, parse_value
from schedpred.instruction import NO_REGISTER
from schedpred.support.errors import SchedpredError
from schedpred.target.description import Alias, OperandInfo, Shape

GENERIC_NAMESPACE = "TargetOpcode"


class Instruction(Struct, gc=False):
    """The fields that we need, as they are spelled. Instructions are most of a record dump."""

    name: str
    predicates: bytes
    namespace: bytes
    outs: bytes
    ins: bytes
    assembly: bytes
    uses: bytes
    defs: bytes
    itinerary: bytes
    read_writes: bytes
    constraints: bytes
    attributes: tuple[bytes, ...]


_FIELDS = (
    *("Predicates", "Namespace", "OutOperandList", "InOperandList", "AsmString", "Uses", "Defs"),
    *("Itinerary", "SchedRW", "Constraints"),
)
_MARKS = [f" {field} = ".encode() for field in _FIELDS]
_NEXT_FIELD = re.compile(rb"\n  [\w<>]+ \w+ = ")


def digest(record: Record) -> Instruction:
    return _skim(record.name, record.body) or Instruction(
        record.name,
        *(record.fields.get(field, "?").encode() for field in _FIELDS),  # type: ignore[arg-type]
        attributes=tuple(  # type: ignore[misc]
            name.encode()
            for name, value in record.fields.items()
            if value == "1" and f" bit {name} = 1;".encode() in record.body
        ),
    )


def _skim(name: str, body: bytes) -> Instruction | None:
    """Ten times as fast as splitting all fields. None unless each value stays on its line."""
    values, end = [], 0
    for mark in _MARKS:
        start = body.find(mark, end) + len(mark)
        end = body.find(b"\n", start)
        if start < len(mark) or body[end - 1 : end] != b";":
            return None
        if mark == b" AsmString = " and not (
            body[end - 2] == ord('"') and _NEXT_FIELD.match(body, end)
        ):
            return None
        values.append(body[start : end - 1])
    bits = []
    for before in body.split(b" = 1;")[:-1]:
        line = before[before.rfind(b"\n") :]
        if line.startswith((b"\n  bit ", b"\n  field bit ")):
            bits.append(line.rpartition(b" ")[2])
    return Instruction(name, *values, attributes=tuple(bits))  # type: ignore[arg-type, misc]


def spelled(text: bytes) -> Value:
    return parse_value(text.decode(errors="replace"))


def spelled_text(text: bytes) -> str:
    value = spelled(text)
    return value if isinstance(value, str) else ""


def spelled_names(text: bytes) -> tuple[str, ...]:
    value = spelled(text)
    return tuple(map(str, value)) if isinstance(value, tuple) else ()


class _Declared(Struct, frozen=True):
    """An operand as the instruction lists it."""

    record: str
    parts: tuple[OperandInfo, ...]


class _Operands(Struct, frozen=True):
    declared: tuple[_Declared, ...]
    flat: tuple[OperandInfo, ...]
    num_defs: int
    variadic: bool


class Shapes:
    """Gives instructions their shapes. Equal spellings are worked out once."""

    def __init__(self, records: Records, class_names: Mapping[str, str], namespace: str) -> None:
        self._records = records
        self._class_names = class_names
        self._namespace = namespace
        self._operands = cache(self._flatten)
        self._list = cache(self._read_list)
        self._declared = cache(self._declare)
        self._names = cache(spelled_names)
        self._text = cache(spelled_text)
        self._attributes = cache(lambda bits: frozenset(b.decode(errors="replace") for b in bits))

    def shape(self, inst: Instruction) -> Shape:
        try:
            operands = self._operands(inst.outs, inst.ins, inst.constraints)
        except SchedpredError as error:
            Record(inst.name, ("Instruction",), b"").refuse(error.problems[0].message)
        namespace = self._text(inst.namespace)
        return Shape(
            operands.flat,
            operands.num_defs,
            operands.variadic,
            self._attributes(inst.attributes),
            self._names(inst.defs),
            self._names(inst.uses),
            "" if namespace == self._namespace else namespace,
        )

    def _flatten(self, outs: bytes, ins: bytes, constraints: bytes) -> _Operands:
        results, inputs = self._list(outs), self._list(ins)
        declared = results + inputs
        flat = [part for each in declared for part in each.parts]
        if len(flat) != len(declared):
            flat = _without_shared_names(flat)
        for constraint in filter(str.strip, self._text(constraints).split(",")):
            _constrain(flat, constraint)
        num_defs = sum(len(each.parts) for each in results)
        if not all(each.parts for each in results):
            # Behind a variable number of results, an input has no fixed index for a name to give.
            flat[num_defs:] = [structs.replace(each, names=()) for each in flat[num_defs:]]
        return _Operands(declared, tuple(flat), num_defs, not all(d.parts for d in declared))

    def _read_list(self, spelling: bytes) -> tuple[_Declared, ...]:
        if not isinstance(dag := spelled(spelling), Dag):
            raise SchedpredError("its operand lists are not set")
        return tuple(map(self._declared, dag.arguments, dag.names))

    def _declare(self, operand: Value, name: str) -> _Declared:
        own_names: tuple[str, ...] = ()
        if isinstance(operand, Dag):
            own_names, operand = operand.names, operand.operator
        if operand == "variable_ops":
            return _Declared(operand, ())
        record = self._records[operand]
        whole = structs.replace(self._single(record), names=(name,) if name else ())
        parts = record.value("MIOperandInfo") if "Operand" in record.classes else None
        if not isinstance(parts, Dag) or not parts.arguments:
            return _Declared(record.name, (whole,))
        infos = []
        for place, (part, part_name) in enumerate(zip(parts.arguments, parts.names, strict=True)):
            bare = [each for each in (*own_names[place : place + 1], part_name) if each]
            names = [name] if len(parts.arguments) == 1 else []
            names += [*(f"{name}.{each}" for each in bare or [str(place)]), *bare]
            known = isinstance(part, str) and part in self._records.by_name
            info = self._single(self._records[part]) if known else OperandInfo("any")
            # A condition is often declared as immediates, and holds a register all the same.
            misleads = "predicate" in whole.flags and info.kind == "imm"
            infos.append(
                OperandInfo(
                    "any" if misleads else info.kind,
                    tuple(dict.fromkeys(names)),
                    info.reg_class,
                    f"{whole.type}.{place}",
                    flags=whole.flags,
                )
            )
        return _Declared(record.name, tuple(infos))

    def _single(self, record: Record) -> OperandInfo:
        classes = record.classes
        declared = record.text("OperandType") if "Operand" in classes else ""
        generic = re.fullmatch(r"OPERAND_GENERIC_([0-9])", declared)
        kind: Literal["reg", "imm", "any"] = "any"
        if generic or declared == "OPERAND_REGISTER" or not _REGISTER_LIKE.isdisjoint(classes):
            kind = "reg"
        elif declared in ("OPERAND_IMMEDIATE", "OPERAND_PCREL", "OPERAND_GENERIC_IMM_0"):
            kind = "imm"
        reg_class = record.text("RegClass") if "RegisterOperand" in classes else record.name
        return OperandInfo(
            kind,
            reg_class=self._class_names.get(reg_class, ""),
            type=classes[-1] if is_anonymous(record.name) else record.name,
            flags=frozenset(_FLAGS[each] for each in (*classes, declared) if each in _FLAGS),
            type_var=int(generic[1]) if generic else None,
        )

    def aliases(self, instructions: Mapping[str, Instruction]) -> Iterator[Alias]:
        """Those whose result gives every operand of its instruction."""
        for record in self._records.of("InstAlias"):
            result = record.dag("ResultInst")
            if inst := instructions.get(result.operator):
                operands = self._operands(inst.outs, inst.ins, inst.constraints)
                if (filled := self._fill(operands, result)) is not None:
                    yield Alias(record.text("AsmString"), inst.name, tuple(filled))

    def _fill(self, operands: _Operands, result: Dag) -> list[str | int] | None:
        given = list(zip(result.arguments, result.names, strict=True))[::-1]
        filled: list[str | int] = []
        owners = [each.record for each in operands.declared for _ in each.parts]
        for declared in operands.declared:
            count = len(declared.parts)
            tie = operands.flat[len(filled)].tied_to if count == 1 else None
            if tie is not None and owners[tie] == declared.record:
                filled.append(filled[tie])
                continue
            if count and given and isinstance(parts := given[-1][0], Dag):
                given[-1:] = list(zip(parts.arguments, parts.names, strict=True))[::-1]
            elif count > 1 and given and given[-1][1] and self._is_compound(given[-1][0]):
                name = given.pop()[1]
                filled += [f"${name}.{place}" for place in range(count)]
                continue
            if len(given) < count:
                return None
            for value, name in (given.pop() for _ in range(count)):
                if not (name or isinstance(value, int | str)):
                    return None
                value = NO_REGISTER if value == "zero_reg" else value
                filled.append(value if isinstance(value, int | str) and not name else f"${name}")
        return None if given else filled

    def _is_compound(self, operand: Value) -> bool:
        return operand in self._records.by_name and len(self._declared(operand, "").parts) > 1


_REGISTER_LIKE = frozenset(
    ("RegisterClass", "RegisterClassLike", "RegisterOperand", "PointerLikeRegClass")
)
_FLAGS = {
    "PredicateOp": "predicate",
    "OptionalDefOperand": "optional_def",
    "OPERAND_MEMORY": "memory",
    "OPERAND_PCREL": "pcrel",
}


def _without_shared_names(flat: list[OperandInfo]) -> list[OperandInfo]:
    """A part goes by its bare name only where nothing else has it."""
    names = [name for each in flat for name in each.names]
    if len(set(names)) == len(names):
        return flat
    uses = Counter(names)
    return [
        structs.replace(each, names=(*each.names[:1], *(n for n in each.names[1:] if uses[n] == 1)))
        for each in flat
    ]


def _constrain(flat: list[OperandInfo], constraint: str) -> None:
    def place(name: str) -> int:
        for index, each in enumerate(flat):
            if name.removeprefix("$") in each.names:
                return index
        raise SchedpredError(f"its constraint {constraint.strip()!r} names no operand")

    match constraint.replace("=", " = ").split():
        case "@earlyclobber", name:
            index = place(name)
            flat[index] = structs.replace(flat[index], flags=flat[index].flags | {"early_clobber"})
        case left, "=", right if place(left) != place(right):
            first, second = sorted((place(left), place(right)))
            flat[second] = structs.replace(flat[second], tied_to=first)
        case _:
            raise SchedpredError(f"cannot read its constraint {constraint.strip()!r}")
