"""An example in assembly for each opcode of a target, without running a program.

The opcode's AsmString is filled with plain operands. How an operand is printed is C++, so one whose
type has no spelling here stays as its name in angle brackets.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from schedpred.decode.described import write_assembly
from schedpred.instruction import NO_REGISTER, Inst, Operand
from schedpred.query.operand_spellings import spelling_of
from schedpred.sema.binding import BoundModel
from schedpred.target.described import DescribedTarget
from schedpred.target.description import OperandInfo, Shape
from schedpred.target.slots import Layouts

_HOLE = r"\$\{([\w.]+)(?::\w+)?\}|\$(\w+)"
_TOKEN = re.compile(rf"\\.|\$\$|{_HOLE}|[{{|}}]|[^\\${{|}}]+|.", re.S)


class OpcodeExamples:
    def __init__(self, model: BoundModel) -> None:
        self._target = model.target
        self._layouts = Layouts(model.target, model.meanings)
        self._by_shape: dict[Shape, dict[str, str]] = {}
        self._units = cache(self._find_units)

    def text(self, opcode: str) -> str:
        """Empty for an opcode without assembly. A vector pseudo has its real instruction's."""
        target = self._target
        if isinstance(target, DescribedTarget):
            inst = Inst(opcode, tuple(self._operands(opcode)), "mc")
            if text := write_assembly(target, inst):
                return text
        if real := target.real_opcodes.get(opcode.removesuffix("_MASK")):
            return self.text(real) + (", v0.t" if opcode.endswith("_MASK") else "")
        asm, shape = target.assembly.get(opcode, ""), target.opcodes[opcode]
        if shape.namespace or asm.lstrip().startswith(("#", "@", "/", ".")):
            return ""
        if shape not in self._by_shape:
            self._by_shape[shape] = self._spelled(opcode)
        texts = self._by_shape[shape]
        filled = (texts.get(hole, f"<{hole}>") if hole else text for text, hole in _pieces(asm))
        return " ".join("".join(filled).split()).rstrip(",")

    def _spelled(self, opcode: str) -> dict[str, str]:
        """By the names that an AsmString has for them."""
        texts: dict[str, str] = {}
        infos = self._target.opcodes[opcode].operands
        for info, operand in zip(infos, self._operands(opcode), strict=True):
            if info.names and (text := self._spell(info, operand)) is not None:
                texts.setdefault(info.names[0].partition(".")[0], text)
        return texts

    def _spell(self, info: OperandInfo, operand: Operand) -> str | None:
        if operand.kind != "reg":
            return spelling_of(self._target.name, info.type)
        registers = self._target.registers
        if (register := registers.get(str(operand.value))) is None:
            return spelling_of(self._target.name, info.type)
        # A tuple has no name in assembly, and goes by its members.
        parts = [] if register.asm_name else str(operand.value).split("_")
        names = [registers[each].asm_name for each in parts if each in registers]
        plain = info.type == info.reg_class
        return spelling_of(self._target.name, info.type, names or [register.asm_name], plain=plain)

    def _operands(self, opcode: str) -> list[Operand]:
        """Small immediates, and registers that do not overlap."""
        operands: list[Operand] = []
        used: set[str] = set()
        for slot in self._layouts.of(opcode, "mc", sure=True).slots:
            if slot.tied_to is not None:
                operands.append(operands[slot.tied_to])
            elif slot.kinds[0] == "reg":
                members = self._preferred(slot.reg_class, slot.registers or (NO_REGISTER,))
                name = next((r for r in members if used.isdisjoint(self._units(r))), members[0])
                used |= self._units(name)
                operands.append(Operand("reg", name))
            else:
                low, high = slot.values[0]
                operands.append(Operand("imm", min(max(1, low), high)))
        return operands

    def _preferred(self, reg_class: str, members: Sequence[str]) -> Sequence[str]:
        if self._target.name == "X86" and re.fullmatch(r"[VF]R\d+X", reg_class):
            return members[16:] or members  # With a lower one, the assembler takes the VEX opcode.
        if self._target.name == "RISCV" and reg_class == "VR":
            # These start a group of any LMUL.
            return sorted(members, key=lambda name: name not in ("V8", "V16", "V24"))
        return members

    def _find_units(self, name: str) -> frozenset[str]:
        register = self._target.registers.get(name)
        return frozenset([name]).union(
            *map(self._units, register.sub_registers if register else ())
        )


def _pieces(asm: str) -> Iterator[tuple[str, str]]:
    """Texts and holes of the first variant. Braces within a variant's own are plain text."""
    depth, chosen = 0, True
    for token in _TOKEN.finditer(asm):
        text = token[0]
        depth += text == "{"
        if depth == 1 and text in ("{", "|", "}"):
            chosen = text != "|"
        elif chosen:
            escaped = text[0] == "\\" or text == "$$"
            yield text[-1] if escaped else text, token[1] or token[2] or ""
        depth -= text == "}" and depth > 0
