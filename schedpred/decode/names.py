"""Checks the opcodes, registers and numbers of an input against the target."""

import sys
from functools import cached_property

from schedpred.decode.source import BadInputError, quoted
from schedpred.instruction import NUMBERED_PREFIX, OPERAND_KINDS, VIRTUAL_PREFIX, Operand
from schedpred.logic import INT64_MAX, INT64_MIN
from schedpred.support.errors import unknown_name
from schedpred.target.description import Target


class Names:
    def __init__(self, target: Target) -> None:
        self.target = target

    def opcode(self, name: str) -> str:
        """The same name, as one shared string."""
        if name not in self.target.opcodes:
            raise BadInputError(self._unknown_opcode(name))
        return sys.intern(name)

    def _unknown_opcode(self, name: str) -> str:
        target = self.target
        release = f" of LLVM {target.llvm_version}" if target.llvm_version else ""
        message = unknown_name("opcode", name[:200], target.opcodes, f"in {target.name}{release}")
        hint = " (the model and the input must be of one target and release)" if release else ""
        return message + hint

    @cached_property
    def _registers(self) -> dict[str, str]:
        names = (*self.target.register_numbering, *self.target.registers)
        return {name.lower(): name for name in names} | {name: name for name in names}

    def find_register(self, spelling: str) -> str | None:
        """The TableGen name of a register that is spelled so, or in lower case as in MIR."""
        if (name := self._registers.get(spelling)) is not None:
            return name
        # TableGen makes up tuples, such as Q0_Q1, that no record names.
        parts = [self._registers.get(part, "") for part in spelling.split("_")]
        return "_".join(parts) if all(parts) else None

    def register(self, spelling: str, exact: bool = False) -> str:
        name = self.find_register(spelling)
        if name is None or (exact and name != spelling):
            known, where = self.target.registers, f"in {self.target.name}"
            raise BadInputError(unknown_name("register", spelling[:200], known, where))
        return name

    def check_operand(self, operand: Operand) -> None:
        value = operand.value
        if operand.kind == "reg":
            if not isinstance(value, str):
                raise BadInputError(f"a register is given by its name, not by {value!r}")
            if value and not value.startswith((VIRTUAL_PREFIX, NUMBERED_PREFIX)):
                self.register(value, exact=True)
            elif value.startswith(VIRTUAL_PREFIX) and self.find_register(value[1:]):
                raise BadInputError(f"{value} is a virtual register; write {value[1:].upper()}")
        elif operand.kind == "imm":
            if isinstance(value, int) and not INT64_MIN <= value <= INT64_MAX:
                raise BadInputError(f"{value} is not a signed 64-bit integer")
        elif operand.kind not in OPERAND_KINDS:
            raise BadInputError(unknown_name("operand kind", operand.kind, OPERAND_KINDS))


def immediate(text: str) -> int:
    """64 bits, which LLVM holds as a signed number."""
    try:
        value = int(text, 16 if "x" in text else 10)
    except ValueError:
        raise BadInputError(f"{quoted(text)} is not a 64-bit integer") from None
    if not INT64_MIN <= value < 1 << 64:
        raise BadInputError(f"{quoted(text)} does not fit in 64 bits")
    return value - (1 << 64) if value > INT64_MAX else value
