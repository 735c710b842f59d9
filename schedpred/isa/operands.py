"""Operand types. Where one goes, a register class stands for a register of that class."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from schedpred.language.node import Node
from schedpred.logic import INT64_MAX, INT64_MIN
from schedpred.target.description import Named

ROLES = ("memory", "optional_def", "pcrel", "predicate")


class OperandType(Node, frozen=True):
    name: str


class TypeWithRole(OperandType, frozen=True, kw_only=True):
    # One of ROLES, or "".
    role: str = ""


class RegisterOperand(TypeWithRole, frozen=True):
    """A register of `reg_class`, or what else is allowed in its place."""

    reg_class: str | Named
    # It may be no register, as it is where assembly leaves it out and there is no `default`.
    optional: bool = False
    frame_index: bool = False
    default: str | Named = ""


class Immediate(TypeWithRole, frozen=True):
    values: range = range(INT64_MIN, INT64_MAX + 1)
    # A symbol may stand in its place.
    symbol: bool = False
    # Words that assembly may write for the first of `values`, in order.
    names: Sequence[str] = ()
    # Its value where assembly leaves it out.
    default: int | None = None


class AnyOperand(TypeWithRole, frozen=True):
    """A register, an immediate or a symbol: TableGen's `unknown`."""


class TypeVar(OperandType, frozen=True):
    """A virtual register. The operands that share a variable have one low-level type."""


class Derived(OperandType, frozen=True):
    """A virtual register whose type follows from the controlling variable, and is not bound."""

    of: TypeVar


class Field(Node, frozen=True):
    """An instruction's operand, or a part of a compound one."""

    name: str
    type: OperandType | str | Named


Fields = Mapping[str, OperandType | Named | str]


def fields_from(operands: object) -> object:
    """Anything but a mapping is left for the declaration to refuse."""
    return (
        [Field(*item) for item in operands.items()] if isinstance(operands, Mapping) else operands
    )


class Compound(TypeWithRole, frozen=True):
    """Several operands under one name, such as an address. `asm` spells the parts."""

    parts: Sequence[Field] | Fields
    asm: str = ""

    def __post_init__(self) -> None:
        structs.force_setattr(self, "parts", fields_from(self.parts))
        super().__post_init__()

    def fields(self) -> list[Field]:
        return [child for child in self.children if isinstance(child, Field)]
