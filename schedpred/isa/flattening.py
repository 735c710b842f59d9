"""Operand types as LLVM's flat operands, and as the domains that the solver reads."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct, structs

from schedpred.instruction import FORMS, NO_REGISTER
from schedpred.isa.declarations import Problems
from schedpred.isa.operands import (
    ROLES,
    AnyOperand,
    Compound,
    Derived,
    Field,
    Immediate,
    OperandType,
    RegisterOperand,
    TypeVar,
    TypeWithRole,
)
from schedpred.language.node import Node
from schedpred.logic import INT64_MAX, INT64_MIN
from schedpred.support.errors import unknown_name
from schedpred.target.description import OperandInfo, Register
from schedpred.target.meanings import Domain, OperandRule

# The solver lists the values of a range that has a step.
MAX_STEPPED_VALUES = 4096


class FlatOperand(Struct, frozen=True):
    """One operand of the flattened list."""

    info: OperandInfo
    domain: Domain
    declared: OperandType | None = None
    # What it holds where assembly leaves it out. None if assembly must spell it.
    default: str | int | None = None


class Flattener:
    def __init__(
        self,
        registers: Mapping[str, Register],
        classes: Mapping[str, tuple[str, ...]],
        problems: Problems,
    ) -> None:
        self.registers = registers
        self.classes = classes
        self.immediate_names: dict[str, dict[str, int]] = {}
        self._problems = problems
        self._types: dict[str, OperandType] = {}
        self._domains: dict[str, Domain] = {}
        self._tails: list[OperandRule] = []

    def rules(self) -> list[OperandRule]:
        by_type = (OperandRule(domain, re.escape(name)) for name, domain in self._domains.items())
        return [*self._tails, *by_type]

    def flatten(self, field: Field) -> list[FlatOperand]:
        """A part is named "addr.base", and its type after its place: "address.0"."""
        self._problems.identifier(field.name, field)
        compound = field.type
        if not isinstance(compound, Compound):
            return [self._named(self._single(compound, field), field.name)]
        self._check(compound)
        if not compound.parts:
            self._problems.add(f"compound operand {compound.name} has no parts", compound)
        flats = []
        for place, part in enumerate(compound.fields()):
            self._problems.identifier(part.name, part)
            flat = self._single(part.type, part)
            flags = flat.info.flags | {compound.role} - {""}
            info = structs.replace(flat.info, type=f"{compound.name}.{place}", flags=flags)
            flats.append(self._named(structs.replace(flat, info=info), f"{field.name}.{part.name}"))
        return flats

    def add_tail(self, opcode: str, index: int, declared: object, used_at: Node) -> None:
        """Say what the variadic operands from `index` on can hold."""
        flat = self._single(declared, used_at)
        if flat.info.kind != "reg" and not isinstance(declared, AnyOperand):
            self._problems.add("variadic takes True or a register class", used_at)
        domain = structs.replace(flat.domain, registers=self.classes.get(flat.info.reg_class))
        self._tails.append(OperandRule(domain, opcode=opcode, index=index))

    def _named(self, flat: FlatOperand, name: str) -> FlatOperand:
        self._domains[flat.info.type] = flat.domain
        if isinstance(flat.declared, Immediate) and flat.declared.names:
            words = (word.lower() for word in flat.declared.names)
            values = flat.declared.values
            self.immediate_names[flat.info.type] = dict(zip(words, values, strict=False))
        return structs.replace(flat, info=structs.replace(flat.info, names=(name,)))

    def _check(self, declared: OperandType) -> None:
        problems = self._problems
        problems.identifier(declared.name, declared)
        if self._types.setdefault(declared.name, declared) != declared:
            message = f"duplicate operand type name {declared.name!r}"
            problems.add(message, declared, self._types[declared.name])
        elif declared.name in self.classes:
            problems.add(f"{declared.name} is both an operand type and a register class", declared)
        if isinstance(declared, TypeWithRole) and declared.role not in ("", *ROLES):
            problems.add(unknown_name("role", declared.role, ROLES), declared)

    def _single(self, declared: object, used_at: Node) -> FlatOperand:
        if not isinstance(declared, OperandType):
            self._problems.known("register class", [str(declared)], self.classes, used_at)
            info = OperandInfo("reg", reg_class=str(declared), type=str(declared))
            return FlatOperand(info, Domain(kind="reg"))
        self._check(declared)
        role = declared.role if isinstance(declared, TypeWithRole) else ""
        info = OperandInfo("any", type=declared.name, flags=frozenset({role} - {""}))
        if isinstance(declared, RegisterOperand):
            return self._register(declared, info)
        if isinstance(declared, Immediate):
            for reason in _immediate_errors(declared):
                self._problems.add(f"{declared.name}: {reason}", declared)
            symbol = FORMS if declared.symbol else ()
            domain = Domain(kind="imm", values=(declared.values,), symbol=symbol)
            return FlatOperand(
                structs.replace(info, kind="imm"), domain, declared, declared.default
            )
        if isinstance(declared, TypeVar | Derived):
            return FlatOperand(structs.replace(info, kind="reg"), Domain(kind="reg"), declared)
        if isinstance(declared, Compound):
            self._problems.add(f"compound operand {declared.name} cannot stand here", used_at)
        return FlatOperand(info, Domain(), declared)

    def _register(self, declared: RegisterOperand, info: OperandInfo) -> FlatOperand:
        reg_class, default = str(declared.reg_class), str(declared.default)
        if self._problems.known("register class", [reg_class], self.classes, declared) and default:
            members = dict.fromkeys(self.classes[reg_class])
            self._problems.known(f"{reg_class} register", [default], members, declared)
        return FlatOperand(
            structs.replace(info, kind="reg", reg_class=reg_class),
            Domain(kind="reg", no_register=declared.optional, frame_index=declared.frame_index),
            declared,
            default or (NO_REGISTER if declared.optional else None),
        )


def _immediate_errors(declared: Immediate) -> Iterator[str]:
    values = declared.values
    if not values or values.step < 0:
        yield "values takes a rising range that is not empty"
    elif values[0] < INT64_MIN or values[-1] > INT64_MAX:
        yield "values do not fit in a signed 64-bit immediate"
    elif values.step > 1 and values[MAX_STEPPED_VALUES:]:
        yield f"a range with a step holds {MAX_STEPPED_VALUES:,} values at most; drop the step"
    if declared.names and not values[len(declared.names) - 1 :]:
        yield "it has more names than values"
    if declared.default is not None and declared.default not in values:
        yield f"its default {declared.default} is not among its values"
