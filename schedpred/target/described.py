"""A target that was written in Python, with what LLVM's tools supply for the others."""

from collections.abc import Mapping

from msgspec import Struct

from schedpred.support.errors import Location
from schedpred.target.description import Target
from schedpred.target.meanings import Meanings

# The hole that takes the operands of a variadic tail.
TAIL = "..."


class Hole(Struct, frozen=True):
    """Where assembly spells an operand."""

    name: str


class Spelling(Struct, frozen=True):
    """One way to write an instruction: its own assembly, or an alias."""

    pieces: tuple[str | Hole, ...]
    opcode: str
    # For each flattened operand: a hole, a register's name or an immediate.
    operands: tuple[Hole | str | int, ...]


class InstructionSource(Struct, frozen=True):
    location: Location | None
    doc: str


class DescribedTarget(Target, frozen=True, dict=True, kw_only=True):
    """No llvm-mc reads its assembly and no llvm-tblgen writes its enums, so schedpred does both."""

    # What its operand types say that their operands can hold.
    meanings: Meanings
    # The first that fits a line of assembly is taken.
    spellings: tuple[Spelling, ...]
    # What starts a comment in its assembly.
    comment: str
    # By register: its names in assembly, in lower case.
    register_spellings: Mapping[str, tuple[str, ...]]
    # By operand type: the words, in lower case, that stand for immediates.
    immediate_names: Mapping[str, Mapping[str, int]]
    # By opcode.
    origins: Mapping[str, InstructionSource]
