"""Finds the encoding of each register-only opcode, by having llvm-mc disassemble them all.

Assembly cannot name an opcode: one text stands for `XOR32rr` and `XOR32rr_REV`, and for a VEX and
an EVEX form. Disassembly is exact, and takes no text from a model.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Enum
from itertools import product

from msgspec import Struct, structs

from schedpred.measure.disassembler import Disassembled, Disassembler, EncodedRegister


class RegisterField(Enum):
    """Where an encoding holds a register. Its value is the register that a probe puts there."""

    VVVV = 0  # Encoded as 1111, which the instructions that have no use for the field need.
    RM = 1  # Without a ModRM byte, the low bits of the opcode.
    REG = 2
    MASK = 4
    IS4 = 5  # The high bits of the immediate, which in a probe is the padding.


# `push %rax`. What an instruction does not take as its immediate shows as these.
_PADDING, _PADDING_OPCODE = b"\x50", "PUSH64r"
# The value of every immediate. It selects no special case such as "always true" or "all zeros".
IMMEDIATE = 1


class EncodingForm(Struct, frozen=True, gc=False):
    """An encoding with ModRM.mod = 3, or with no ModRM byte."""

    # The first byte of a VEX, XOP or EVEX prefix; 0 for a legacy encoding.
    escape: int
    map: int
    opcode: int
    # The mandatory prefix, as the pp field gives it. 4 and 5 add an operand size prefix.
    prefix: int = 0
    w: int = 0
    # What these fields hold where they name no register.
    reg: int = RegisterField.REG.value
    mask: int = 0
    length: int = 0
    zeroing: int = 0
    b: int = 0
    has_modrm: bool = True

    def encode(self, reg: int, rm: int, vvvv: int, mask: int) -> bytes:
        modrm, w_vvvv = 0xC0 | reg << 3 | rm, self.w << 7 | (15 - vvvv) << 3 | self.prefix
        if self.escape == _EVEX:
            last = self.zeroing << 7 | self.length << 5 | self.b << 4 | 8 | mask
            return bytes([_EVEX, 0xF0 | self.map, w_vvvv | 4, last, self.opcode, modrm])
        if self.escape:
            second = w_vvvv | self.length << 2
            return bytes([self.escape, 0xE0 | self.map, second, self.opcode, modrm])
        start = _PREFIXES[self.prefix] + (b"\x48" if self.w else b"") + _ESCAPES[self.map]
        return start + bytes([self.opcode, modrm] if self.has_modrm else [self.opcode | rm])

    def probe(self) -> bytes:
        rm = RegisterField.RM.value if self.has_modrm else 0
        return self.encode(self.reg, rm, RegisterField.VVVV.value, self.mask) + self.padding

    @property
    def padding(self) -> bytes:
        """Room for the longest immediate. Those of 4 bytes and more are in these maps."""
        return _PADDING * (4 if self.map in (0, 4, 10) else 2 if not self.escape else 1)


_VEX, _XOP, _EVEX = 0xC4, 0x8F, 0x62
_PREFIXES = (b"", b"\x66", b"\xf3", b"\xf2", b"\x66\xf3", b"\x66\xf2")
_ESCAPES = (b"", b"\x0f", b"\x0f\x38", b"\x0f\x3a")
# By map: bytes that are prefixes or escapes, and 0xCC, which separates probes.
_NO_OPCODES = {
    0: {
        *range(0x40, 0x50),
        *bytes.fromhex("0f 26 2e 36 3e 62 64 65 66 67 8f c4 c5 cc d5 f0 f2 f3"),
    },
    1: {0x0F, 0x38, 0x3A},
}
# By map: the opcodes whose ModRM.reg selects the instruction.
_GENERAL_GROUPS = bytes.fromhex("80 81 83 c0 c1 c6 c7 d0 d1 d2 d3 f6 f7 fe ff")
_GROUPS = {
    0: _GENERAL_GROUPS,
    1: b"\x71\x72\x73\x78\xba",
    2: b"\xf3",
    4: _GENERAL_GROUPS,
    9: b"\1\2",
}
# By map: those with no ModRM byte. They work on the accumulator, exchange it, or swap bytes.
_ACCUMULATOR = [operation << 3 | size for operation in range(8) for size in (4, 5)]
_WITHOUT_MODRM = {0: (*_ACCUMULATOR, 0x91, 0x98, 0x99, 0x9E, 0x9F, 0xA8, 0xA9, 0xF5), 1: (0xC9,)}


class Encoding(Struct, frozen=True):
    form: EncodingForm
    # For each operand: the field that holds it, or None for an immediate.
    fields: tuple[RegisterField | None, ...]
    immediate_size: int
    mnemonic: str

    @property
    def is_legacy(self) -> bool:
        return not self.form.escape

    def encode(self, numbers: Sequence[int]) -> bytes:
        """`numbers` has a register's number for each operand. Those of immediates are ignored."""
        form, held = self.form, dict(zip(self.fields, numbers, strict=False))
        if not form.has_modrm and RegisterField.RM in held:
            form = structs.replace(form, opcode=form.opcode & ~7)
        code = form.encode(
            held.get(RegisterField.REG, form.reg),
            held.get(RegisterField.RM, 0),
            held.get(RegisterField.VVVV, 0),
            held.get(RegisterField.MASK, form.mask),
        )
        immediate = held.get(RegisterField.IS4, 0) << 4 | IMMEDIATE
        return code + immediate.to_bytes(8, "little")[: self.immediate_size]


def find_encodings(disassembler: Disassembler, host_flags: Collection[str]) -> dict[str, Encoding]:
    """By the name that llvm-mc has for the opcode. Of several encodings, the plainest is kept."""
    found: dict[str, Encoding] = {}

    def probe(forms: Iterable[EncodingForm]) -> list[EncodingForm]:
        """Returns the EVEX forms that are new opcodes, since those have variants."""
        listed, new = list(forms), []
        for form, decoded in zip(
            listed, disassembler.read([f.probe() for f in listed]), strict=True
        ):
            if decoded and _is_better(form, found.get(decoded[0].opcode)):
                encoding = _encoding(form, decoded, disassembler.registers)
                if encoding is not None:
                    found[decoded[0].opcode] = encoding
                    new.append(form)
        return [form for form in new if form.escape == _EVEX]

    evex = probe([*_legacy_forms(), *_prefixed_forms(host_flags)])
    variants = ({"length": 1}, {"b": 1})
    evex += probe(structs.replace(form, **each) for each in variants for form in evex)
    mask = RegisterField.MASK.value
    probe(structs.replace(form, mask=mask, zeroing=z) for z in (0, 1) for form in evex)
    return found


def _is_better(form: EncodingForm, known: Encoding | None) -> bool:
    """LLVM 14 ignores the ModRM.reg of extrq, which the CPU wants to be 0."""
    if known is None:
        return True
    return RegisterField.REG not in known.fields and form == structs.replace(known.form, reg=0)


def _encoding(
    form: EncodingForm, decoded: list[Disassembled], known: dict[str, EncodedRegister]
) -> Encoding | None:
    first, *rest = decoded
    if len(rest) > len(form.padding) or any(each.opcode != _PADDING_OPCODE for each in rest):
        return None
    try:
        fields = [
            RegisterField(known[each].number) if isinstance(each, str) else None
            for each in first.operands
        ]
    except (KeyError, ValueError):
        return None  # It has a register of another file, such as a segment.
    mnemonic = next(word for word in first.text.split() if not word.startswith("{"))
    return Encoding(form, tuple(fields), len(form.padding) - len(rest), mnemonic)


def _opcodes(map: int) -> Iterator[tuple[int, int]]:
    """Each opcode byte, with each ModRM.reg that is worth a probe."""
    for opcode in range(256):
        # First, since in another encoding the same byte may take a register there.
        yield opcode, RegisterField.REG.value
        if opcode in _GROUPS.get(map, b""):
            yield from ((opcode, reg) for reg in range(8) if reg != RegisterField.REG.value)


def _legacy_forms() -> Iterator[EncodingForm]:
    for prefix, w, map in product(range(len(_PREFIXES)), (0, 1), range(len(_ESCAPES))):
        # Only crc32 and the bit counts take two prefixes, and no opcode of map 0 needs F2 or F3.
        if (map == 0 and prefix > 1) or (map == 3 and prefix > 3):
            continue
        for opcode in _WITHOUT_MODRM.get(map, ()):
            yield EncodingForm(0, map, opcode, prefix, w, has_modrm=False)
        for opcode, reg in _opcodes(map):
            if opcode not in _NO_OPCODES.get(map, ()):
                yield EncodingForm(0, map, opcode, prefix, w, reg)


def _prefixed_forms(host_flags: Collection[str]) -> Iterator[EncodingForm]:
    # For each escape: the flag of /proc/cpuinfo that it needs, its maps and its vector lengths.
    spaces = [
        (_VEX, "avx", (1, 2, 3), (0, 1)),
        (_XOP, "xop", (8, 9, 10), (0, 1)),
        (_EVEX, "avx512f", (1, 2, 3, 5, 6), (0, 2)),
        (_EVEX, "apx", (4,), (0,)),
    ]
    for escape, flag, maps, lengths in spaces:
        if flag in host_flags:
            for map, length, w, prefix in product(maps, lengths, (0, 1), range(4)):
                for opcode, reg in _opcodes(map):
                    yield EncodingForm(escape, map, opcode, prefix, w, reg, length=length)
