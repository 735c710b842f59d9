"""RISC-V's vector type, and the pseudo whose scheduling class it selects, as in llvm-mca.

A real vector instruction has one class, for the worst case. After `vsetvli`, `vsetivli` or an
`LLVM-MCA-RISCV-LMUL` comment, it takes the class of the compiler's pseudo for that LMUL and SEW.
The variants of that class are then resolved on the real instruction's operands.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Final

from msgspec import Struct, structs

from schedpred.instruction import Form, Inst
from schedpred.target.description import Target

SETS_VTYPE: Final = frozenset(("VSETVLI", "VSETIVLI"))
# Each LMUL's code in the vtype register, which is also how the tables of pseudos hold it.
LMULS: Final = {"M1": 0, "M2": 1, "M4": 2, "M8": 3, "MF8": 5, "MF4": 6, "MF2": 7}
SEWS: Final = {"E8": 8, "E16": 16, "E32": 32, "E64": 64}
# The kinds of `LLVM-MCA-` comment, with the field that each sets and the values that it takes.
COMMENTS: Final = {"RISCV-LMUL": ("lmul", LMULS), "RISCV-SEW": ("sew", SEWS)}

_EIGHTHS: Final = {5: 1, 6: 2, 7: 4, 0: 8, 1: 16, 2: 32, 3: 64}
_FIXED_WIDTH = re.compile(r"V[LS](?:M|S?E(8|16|32|64))_V")
# The first release whose llvm-mca gives such loads and stores their own width.
_FIXED_WIDTH_SINCE = 18


class VType(Struct, frozen=True, cache_hash=True):
    """None is not known."""

    lmul: int | None = None
    sew: int | None = None


UNKNOWN: Final = VType()


class Setting(Struct, frozen=True):
    """What a comment on this line sets. It is `leading` if no instruction stands before it."""

    line: int
    leading: bool
    field: str
    value: int


def set_by(inst: Inst) -> VType | None:
    """What a `vsetvli` or `vsetivli` sets. `vsetvl` reads a register, and so changes nothing."""
    if inst.opcode not in SETS_VTYPE or inst.form != "mc" or len(inst.operands) != 3:
        return None
    if not isinstance(bits := inst.operands[2].value, int):
        return UNKNOWN
    lmul, sew = bits & 7, 8 << (bits >> 3 & 7)
    return VType(lmul, sew) if lmul in _EIGHTHS and sew <= 64 else UNKNOWN


class Tracker:
    """Follows the vector type down a listing, without regard to branches."""

    def __init__(self, settings: Sequence[Setting] = ()) -> None:
        self.vtype = UNKNOWN
        self._pending = list(reversed(settings))

    def follow(self, lines: Iterable[int], changes: Iterable[VType | None]) -> Iterator[VType]:
        """The type at each instruction, given its line and what `set_by` says of it."""
        pending = self._pending
        for line, change in zip(lines, changes, strict=True):
            while pending and pending[-1].line < line + pending[-1].leading:
                setting = pending.pop()
                self.vtype = structs.replace(self.vtype, **{setting.field: setting.value})
            if change is not None:
                # The assembler has read one token ahead, so the instruction beats that comment.
                while pending and pending[-1].line <= line + pending[-1].leading:
                    pending.pop()
                self.vtype = change
            yield self.vtype


def pseudo_for(target: Target, opcode: str, vtype: VType) -> str:
    """Empty if the opcode keeps its own class."""
    pseudos, lmul, sew = target.vector_pseudos.get(opcode), vtype.lmul, vtype.sew
    if not pseudos or lmul is None:
        return ""
    if index_width := pseudos[0].index_width:
        if sew is None:
            return ""
        # llvm-mca scales the code of LMUL here, and not its value.
        wanted = (lmul, index_width * lmul // sew)
        return next((each.name for each in pseudos if (each.lmul, each.index_lmul) == wanted), "")
    fixed = _FIXED_WIDTH.fullmatch(opcode)
    if fixed and (target.llvm_version or _FIXED_WIDTH_SINCE) >= _FIXED_WIDTH_SINCE:
        if sew is None:
            return ""
        # The ratio of width to LMUL stays that of the vector type.
        width = int(fixed[1] or 8)
        eighths = _EIGHTHS[lmul] * width / sew
        keys = [(code, width) for code, value in _EIGHTHS.items() if value == eighths]
    else:
        keys = [(lmul, sew or 0), (lmul, 0)]
    found = (each.name for key in keys for each in pseudos if (each.lmul, each.sew) == key)
    return next(found, "")


def selecting(target: Target, pseudo: str) -> str | None:
    """A `vsetvli` after which llvm-mca takes this pseudo's class, if there is one."""
    if real := target.real_opcodes.get(pseudo):
        for (lmul, code), (sew, bits) in product(LMULS.items(), SEWS.items()):
            if pseudo_for(target, real, VType(code, bits)) == pseudo:
                return f"vsetvli zero, zero, {sew.lower()}, {lmul.lower()}, ta, ma"
    return None


def with_class_of(target: Target, opcode: str, form: Form) -> str:
    """The opcode of the instructions that have this opcode's class in this form."""
    return target.real_opcodes[opcode] if form == "mc" and selecting(target, opcode) else opcode
