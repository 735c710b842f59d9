"""Asks llvm-mc what bytes mean.

The readers of `decode` refuse an opcode that the target lacks, and cannot name the registers of
another release. Here most bytes are no instruction, and any release of llvm-mc must do.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from schedpred.decode.llvm_mc import LlvmMc
from schedpred.decode.source import DecodeOptions
from schedpred.measure.registers import File, RegisterKind
from schedpred.support.errors import SchedpredError
from schedpred.support.llvm_tools import find_tool
from schedpred.target.description import Target

# llvm-mc prints nothing for what it cannot decode, so an int3 goes before each piece of code.
_SEPARATOR = re.compile(r"^\tint3\b.*\n", re.M)
_INSTRUCTION = re.compile(
    r"^\t([^#\n]*)(?:#.*\n *)*?# <MCInst #\d+ (\w+)((?:\n *#  <MCOperand .*)*)", re.M
)
_OPERAND = re.compile(r"<MCOperand (\w+):([^>]*)>")
# With a ModRM byte added, these write a register of each kind that an operand can be.
_WRITERS = {
    "8a": RegisterKind(File.GENERAL, 1),
    "668b": RegisterKind(File.GENERAL, 2),
    "8b": RegisterKind(File.GENERAL, 4),
    "488b": RegisterKind(File.GENERAL, 8),
    "0f6f": RegisterKind(File.MMX, 8),
    "0f28": RegisterKind(File.VECTOR, 16),
    "c5fc28": RegisterKind(File.VECTOR, 32),
    "62f17c4828": RegisterKind(File.VECTOR, 64),
    "c5f890": RegisterKind(File.MASK, 2),
    "62f27f4868": RegisterKind(File.MASK, 2, is_pair=True),
}


class EncodedRegister(Struct, frozen=True):
    name: str
    # As it is encoded.
    number: int


class Disassembled(Struct, frozen=True, gc=False):
    opcode: str
    text: str
    # A register is a string: its name, or before LLVM 22 its place in LLVM's enum.
    operands: tuple[str | int, ...]


class Disassembler:
    def __init__(self, target: Target, llvm_bin: Path | None) -> None:
        # The advice that LlvmMc adds to this error is for `eval`.
        self.tool = find_tool("llvm-mc", llvm_bin)
        self._llvm_mc = LlvmMc(target, DecodeOptions(llvm_bin=llvm_bin))

    def read(self, codes: Sequence[bytes]) -> list[list[Disassembled]]:
        """The instructions in each piece of code, up to the first bytes that are none."""
        lines = [f"[0xcc 0x{code.hex(' ').replace(' ', ' 0x')}]\n" for code in codes]
        with self._llvm_mc.run(lines, "--disassemble", "--show-inst") as run:
            pieces = _SEPARATOR.split("".join(run.output()))[1:]
            if len(pieces) != len(codes):
                raise run.failure() if not pieces else SchedpredError("llvm-mc lost its place")
        return [[_parse(*each) for each in _INSTRUCTION.findall(piece)] for piece in pieces]

    @cached_property
    def registers(self) -> dict[str, EncodedRegister]:
        """The first eight of each kind, by the string that stands for them as operands."""
        wanted = {
            bytes([*bytes.fromhex(writer), 0xC0 | number << 3]): EncodedRegister(
                kind.name(number), number
            )
            for writer, kind in _WRITERS.items()
            for number in range(0, 8, 2 if kind.is_pair else 1)
        }
        pairs = zip(self.read(list(wanted)), wanted.values(), strict=True)
        return {str(found[0].operands[0]): register for found, register in pairs if found}


def _parse(text: str, opcode: str, operands: str) -> Disassembled:
    values = [int(value) if kind == "Imm" else value for kind, value in _OPERAND.findall(operands)]
    return Disassembled(opcode, " ".join(text.split()), tuple(values))
