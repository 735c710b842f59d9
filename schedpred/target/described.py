"""A target that was written in Python, with what LLVM's tools supply for the others."""

from collections.abc import Mapping

from msgspec import Struct

from schedpred.errors import Location
from schedpred.target.description import Target
from schedpred.target.meanings import Meanings


class Origin(Struct, frozen=True):
    location: Location | None
    doc: str


class DescribedTarget(Target, frozen=True, dict=True, kw_only=True):
    """No llvm-mc reads its assembly and no llvm-tblgen writes its enums, so schedpred does both."""

    # What its operand types say that their operands can hold.
    meanings: Meanings
    # What starts a comment in its assembly.
    comment: str
    # Each spelling of a register in assembly, in lower case, and the registers that have it.
    register_spellings: Mapping[str, tuple[str, ...]]
    # By operand type: the words that stand for immediates.
    immediate_names: Mapping[str, Mapping[str, int]]
    # By operand type: the register or immediate that assembly need not spell.
    defaults: Mapping[str, str | int]
    # By opcode.
    origins: Mapping[str, Origin]
