"""Which opcodes of a target have only registers and immediates, and which are safe to run."""

import re
from collections.abc import Sequence
from functools import cached_property

from schedpred.measure.registers import IMPLICIT, kind_of_class
from schedpred.support.errors import SchedpredError, unknown_name
from schedpred.target.description import OperandInfo, Shape, Target
from schedpred.target.packing import shipped_target

_CONTROL_FLOW = ("isBranch", "isIndirectBranch", "isCall", "isReturn", "isTerminator", "isTrap")
_HAZARDS = {
    **dict.fromkeys(_CONTROL_FLOW, "it may change the flow of control"),
    "hasSideEffects": "LLVM marks it as having side effects",
    **dict.fromkeys(("mayLoad", "mayStore"), "it may access memory"),
}
# A CPU that lacks these runs their encodings as bsr and bsf, and does not fault.
_CPUINFO_FLAG_BY_STEM = {"LZCNT": "abm", "TZCNT": "bmi1"}
UNSUPPORTED = "the CPU does not support it"


def register_only_opcodes(target: Target, patterns: Sequence[str] = ()) -> list[str]:
    """Those that a pattern matches from their start, as with instregex. All, without patterns."""
    if target.name != "X86":
        raise SchedpredError(f"measure takes a model of X86, and this one is of {target.name}")
    opcodes = sorted(name for name, shape in target.opcodes.items() if _is_register_only(shape))
    chosen: set[str] = set()
    for pattern in patterns:
        try:
            matching = list(filter(re.compile(pattern).match, opcodes))
        except re.error as error:
            raise SchedpredError(
                f"--opcode {pattern!r} is no regular expression: {error}"
            ) from None
        if not matching and pattern.isidentifier() and pattern not in target.opcodes:
            raise SchedpredError(unknown_name("opcode", pattern, opcodes, "in X86"))
        if not matching:
            raise SchedpredError(
                f"--opcode {pattern!r} matches no opcode whose operands are all registers and "
                "immediates"
            )
        chosen.update(matching)
    return sorted(chosen) if patterns else opcodes


def _is_register_only(shape: Shape) -> bool:
    is_real = not (shape.namespace or shape.variadic or "isPseudo" in shape.attributes)
    return is_real and all(map(_is_register_or_immediate, shape.operands))


def _is_register_or_immediate(operand: OperandInfo) -> bool:
    if operand.flags & {"memory", "pcrel"}:
        return False
    return operand.kind != "reg" or kind_of_class(operand.reg_class) is not None


def _hazard(target: Target, opcode: str) -> str:
    shape = target.opcodes[opcode]
    # llvm-tblgen assumes side effects where there is no pattern, as for an unmasked vpcompressd.
    masked = target.opcodes.get(f"{opcode}k") if "hasSideEffects" in shape.attributes else None
    if masked is not None and not shape.attributes & (_HAZARDS.keys() - {"hasSideEffects"}):
        shape = masked
    for attribute, reason in _HAZARDS.items():
        if attribute in shape.attributes:
            return reason
    read = (each for each in shape.implicit_uses if each != "MXCSR")
    is_plain = all(each in IMPLICIT for each in (*shape.implicit_defs, *read))
    return "" if is_plain else "it uses the stack pointer or a special register"


class Safety:
    """A model is the user's text, and its records omit the flags that llvm-tblgen infers. So the
    shipped description, which has libLLVM's flags, must find an instruction harmless too."""

    def __init__(self, target: Target, host_flags: frozenset[str]) -> None:
        self._target = target
        self._shipped = shipped_target("X86")
        self._missing = tuple(s for s, f in _CPUINFO_FLAG_BY_STEM.items() if f not in host_flags)

    def objection(self, opcode: str, mnemonic: str | None) -> str:
        """Why it must not run; empty if it may. `mnemonic` is llvm-mc's, if it has the opcode."""
        if opcode.startswith(self._missing):
            return UNSUPPORTED
        if (shape := self._shipped.opcodes.get(opcode)) is not None:
            reason = (
                _hazard(self._shipped, opcode)
                if _is_register_only(shape)
                else "it has other operands"
            )
        elif mnemonic is None or mnemonic in self._harmless_mnemonics:
            reason = ""  # It has no encoding to run, or another name in that release.
        else:
            reason = f"LLVM {self._shipped.llvm_version} lacks it, so it is not known to be safe"
        return reason or _hazard(self._target, opcode)

    @cached_property
    def _harmless_mnemonics(self) -> set[str]:
        harmless: dict[str, bool] = {}
        for opcode, assembly in self._shipped.assembly.items():
            if _is_register_only(self._shipped.opcodes[opcode]):
                mnemonic = assembly.split()[0]
                harmless[mnemonic] = harmless.get(mnemonic, True) and not _hazard(
                    self._shipped, opcode
                )
        return {mnemonic for mnemonic, holds in harmless.items() if holds}
