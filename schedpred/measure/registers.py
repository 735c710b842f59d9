"""The registers that measured instructions may use."""

import re
from enum import StrEnum
from functools import cache

from msgspec import Struct


class File(StrEnum):
    GENERAL = "general"
    MMX = "MMX"
    VECTOR = "vector"
    MASK = "mask"
    FLAGS = "flags"


class RegisterKind(Struct, frozen=True, cache_hash=True):
    """What a register class holds."""

    file: File
    # The bytes of a register that an instruction reads or writes.
    size: int
    is_pair: bool = False
    is_write_mask: bool = False

    def name(self, number: int) -> str:
        """The TableGen name of one of the first eight registers."""
        if self.file == File.GENERAL:
            return _GENERAL_NAMES[self.size][number]
        if self.file == File.VECTOR:
            return f"{'XYZ'[self.size // 32]}MM{number}"
        if self.file == File.MASK:
            return f"K{number}_K{number + 1}" if self.is_pair else f"K{number}"
        return f"MM{number}" if self.file == File.MMX else "EFLAGS"


FLAGS = RegisterKind(File.FLAGS, 1)
_WORDS = ("AX", "CX", "DX", "BX", "SP", "BP", "SI", "DI")
_GENERAL_NAMES = {
    1: ("AL", "CL", "DL", "BL", "AH", "CH", "DH", "BH"),
    2: _WORDS,
    4: tuple(f"E{each}" for each in _WORDS),
    8: tuple(f"R{each}" for each in _WORDS),
}
# The kind and number of each register that an instruction may use without naming it.
IMPLICIT = {
    **{
        _GENERAL_NAMES[s][n]: (RegisterKind(File.GENERAL, s), n)
        for s in _GENERAL_NAMES
        for n in range(3)
    },
    "AH": (RegisterKind(File.GENERAL, 2), 0),
    "XMM0": (RegisterKind(File.VECTOR, 16), 0),
    "EFLAGS": (FLAGS, 0),
}
# The numbers that operands get, in order. Without a REX prefix only the first four general
# registers have a low byte, a pair of masks starts at an even one, and k0 is no write mask.
ALLOCATION_ORDER = {
    File.GENERAL: (1, 2, 3, 0, 6, 7),
    File.MMX: (1, 2, 3, 4),
    File.VECTOR: (1, 2, 3, 4, 5),
    File.MASK: (2, 4, 6, 1),
}


@cache
def kind_of_class(reg_class: str) -> RegisterKind | None:
    """None for the likes of segment, x87 and tile registers."""
    if found := re.fullmatch(r"GR(8|16|32|64)(_\w+)?", reg_class):
        return RegisterKind(File.GENERAL, int(found[1]) // 8)
    if reg_class == "VR64":
        return RegisterKind(File.MMX, 8)
    if found := re.fullmatch(r"VR(128|256|512)X?|FR(16|32|64)X?", reg_class):
        return RegisterKind(File.VECTOR, int(found[1] or 128) // 8)
    if found := re.fullmatch(r"VK(\d+)(PAIR|WM)?", reg_class):
        return RegisterKind(
            File.MASK, max(int(found[1]) // 8, 1), found[2] == "PAIR", found[2] == "WM"
        )
    return None
