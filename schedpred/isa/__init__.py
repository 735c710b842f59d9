"""Describe a target in Python: registers, operands, instructions, features and processors."""

from schedpred.isa.front import Group, Isa
from schedpred.isa.operands import (
    AnyOperand,
    Compound,
    Derived,
    Immediate,
    RegisterOperand,
    TypeVar,
)

__all__ = [
    "AnyOperand",
    "Compound",
    "Derived",
    "Group",
    "Immediate",
    "Isa",
    "RegisterOperand",
    "TypeVar",
]
