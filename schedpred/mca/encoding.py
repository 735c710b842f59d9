"""An instruction's bytes, from llvm-mc's list of them."""

import re
from collections.abc import Sequence

from schedpred.decode.batch import Memo
from schedpred.mca.assembly import Assembly, Printed
from schedpred.mca.release import Release
from schedpred.support.errors import SchedpredError

# Those that an assembler may lengthen: on RISC-V, on ARM, and on X86 if they hold a symbol.
_RELAXABLE = re.compile(r"C_(?:BEQZ|BNEZ|J|JAL)|B(?:EQ|NE|LTU?|GEU?)|t(?:B|Bcc|LDRpci|ADR|CBN?Z)")
_RELAXABLE_WITH_SYMBOL = re.compile(r"[A-Z]+(?:16|32|64)[rm]*i8\w*")


def encoded(assembly: Assembly, numbers: Sequence[int], release: Release) -> list[bytes]:
    byte = Memo(_byte).__getitem__
    listed = map(assembly.encodings.__getitem__, numbers)
    codes = [bytes(map(byte, each.split(","))) if each else b"" for each in listed]
    if not release.relaxes_encodings:
        return codes
    return [_relaxed(assembly[n], code, release) for n, code in zip(numbers, codes, strict=True)]


def _relaxed(printed: Printed, code: bytes, release: Release) -> bytes:
    if printed.opcode == "JMP_1":
        return code[:-2] + b"\xe9\0\0\0\0"
    if printed.opcode == "JCC_1":
        return code[:-2] + bytes([0x0F, code[-2] + 0x10, 0, 0, 0, 0])
    has_symbol = printed.operands.rpartition("\0")[2].startswith("Expr:")
    if _RELAXABLE.fullmatch(printed.opcode) or (
        has_symbol and _RELAXABLE_WITH_SYMBOL.fullmatch(printed.opcode)
    ):
        raise SchedpredError(
            f"llvm-mca {release.major} shows the encoding of a longer form of "
            f"`{' '.join(printed.text.split())}`, which llvm-mc does not print; omit -show-encoding"
        )
    return code


def _byte(spelling: str) -> int:
    """A letter stands for bits that a fixup fills in later: `A`, `0b1010AAAA` or `0x12'A'`."""
    if spelling.startswith("0b"):
        return int(re.sub("[A-Z]", "0", spelling[2:]), 2)
    return int(spelling.partition("'")[0], 16) if spelling.startswith("0x") else 0
