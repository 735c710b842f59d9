"""The fixed code around a measured instruction.

A kernel is a function `ticks(registers, rounds)`. It loads registers from the buffer `registers`,
repeats a loop, and returns the time stamp counter's advance. Measured instructions use only the
first eight registers of each file, which leaves r8 to r11 for the code here.
"""

from collections.abc import Iterable
from functools import cache

from schedpred.measure.registers import File, RegisterKind

# A general register through which chains are closed, and one that never changes.
HUB, CONSTANT = 8, 9
# The buffer holds MXCSR and the start time, then a slot for each register.
SLOT_SIZE = 64
BUFFER_SIZE = SLOT_SIZE * (1 + 8 * len(File))
_FILE_INDEX = {file: index for index, file in enumerate(File)}

FENCE = bytes.fromhex("0faee8")  # lfence
_READ_TIME = FENCE + b"\x0f\x31" + FENCE + bytes.fromhex("48c1e220 4809d0")  # rdtsc, into %rax
_ENTER = (
    bytes.fromhex("53 4989fb 4989f2")  # push %rbx; mov %rdi, %r11; mov %rsi, %r10
    # Denormals are flushed, since the microcode that handles them would be timed too.
    + bytes.fromhex("410fae5b04 41c703c09f0000 410fae13")  # stmxcsr; movl $0x9fc0; ldmxcsr
    + bytes.fromhex("41b903000000 4d89c8")  # mov $3, %r9d; mov %r9, %r8
    + _READ_TIME
    + bytes.fromhex("49894308")  # mov %rax, 8(%r11)
)
_LEAVE = _READ_TIME + bytes.fromhex("492b4308 410fae5304 0f77 5b")  # sub; ldmxcsr; emms; pop %rbx
_VZEROUPPER, _RET, _NOP = b"\xc5\xf8\x77", b"\xc3", b"\x90"
_REPEAT = bytes.fromhex("4983ea01 0f85")  # sub $1, %r10; jnz

ADD_TO_HUB = bytes.fromhex("4d01c8")  # add %r9, %r8
MULTIPLY_HUB = bytes.fromhex("4d0fafc1")  # imul %r9, %r8
RESET_HUB = bytes.fromhex("4d89c8")  # mov %r9, %r8
RESET_FLAGS = bytes.fromhex("4983f901")  # cmp $1, %r9

LoadedRegister = tuple[RegisterKind, int]


def slot(file: File, number: int) -> int:
    return SLOT_SIZE * (1 + 8 * _FILE_INDEX[file] + number)


def kernel(loaded: Iterable[LoadedRegister], loop: bytes, legacy: bool, then: bytes = b"") -> bytes:
    """`legacy` code has no VEX prefix: some CPUs pay dearly for mixing SSE and AVX."""
    start = _ENTER + b"".join([_transfer(*each, legacy, store=False) for each in loaded])
    start += _NOP * (-len(start) % 32)
    back = -(len(loop) + len(_REPEAT) + 4)
    repeat = _REPEAT + back.to_bytes(4, "little", signed=True)
    return start + loop + repeat + then + _LEAVE + (_RET if legacy else _VZEROUPPER + _RET)


def store(kind: RegisterKind, number: int, legacy: bool) -> bytes:
    return _transfer(kind, number, legacy, store=True)


@cache
def _transfer(kind: RegisterKind, number: int, legacy: bool, store: bool) -> bytes:
    """Loads or stores a register. The flags get those of doubling their slot."""
    address = bytes([0x83 | number << 3]) + slot(kind.file, number).to_bytes(4, "little")
    if kind.file == File.FLAGS:
        return b"\x4d\x8b" + address + bytes.fromhex("4d01c0")  # mov to %r8; add %r8, %r8
    if kind.file == File.VECTOR:
        prefixes = {16: "410f" if legacy else "c4c178", 32: "c4c17c", 64: "62d17c48"}
        prefix, opcodes = prefixes[kind.size], (0x10, 0x11)  # movups
    else:
        prefix, opcodes = {
            File.GENERAL: ("49", (0x8B, 0x89)),  # movq
            File.MMX: ("410f", (0x6F, 0x7F)),  # movq
            File.MASK: ("c4c1f8", (0x90, 0x91)),  # kmovq
        }[kind.file]
    return bytes.fromhex(prefix) + bytes([opcodes[store]]) + address


def _general(opcode: str, reg: int, rm: int, w: int = 0) -> bytes:
    rex = 0x40 | w << 3 | reg >> 3 << 2 | rm >> 3
    return bytes([rex, *bytes.fromhex(opcode), 0xC0 | reg % 8 << 3 | rm % 8])


def _vex(prefix: int, opcode: int, reg: int, rm: int) -> bytes:
    extension = 0xE1 ^ (reg >> 3 << 7 | rm >> 3 << 5)
    return bytes([0xC4, extension, 0x78 | prefix, opcode, 0xC0 | reg % 8 << 3 | rm % 8])


@cache
def from_general(general: int, file: File, number: int, legacy: bool) -> bytes:
    """Makes a register depend on a general one, and on nothing else."""
    if file == File.GENERAL:
        return _general("89", general, number, w=1)  # mov
    if file == File.FLAGS:
        return _general("39", CONSTANT, general, w=1)  # cmp
    if file == File.MASK:
        return _vex(0, 0x92, number, general)  # kmovw
    if file == File.MMX:
        return _general("0f6e", number, general)  # movd
    return b"\x66" + _general("0f6e", number, general) if legacy else _vex(1, 0x6E, number, general)


@cache
def to_general(file: File, number: int, general: int, legacy: bool) -> bytes:
    """Makes a general register depend on another register, and on nothing else."""
    if file == File.GENERAL:
        return _general("89", number, general, w=1)  # mov
    if file == File.FLAGS:
        # Every instruction whose only result is the flags writes the carry.
        return _general("89", CONSTANT, general) + _general("0f92", 0, general)  # mov; setb
    if file == File.MASK:
        return _vex(0, 0x93, general, number)  # kmovw
    if file == File.MMX:
        return _general("0f7e", number, general)  # movd
    return b"\x66" + _general("0f7e", number, general) if legacy else _vex(1, 0x7E, number, general)


def one_cycle_copy(source: int, destination: int) -> bytes:
    """`lea (source,%r9), destination`. A mov takes one cycle on some CPUs and none on others."""
    return bytes([0x4A, 0x8D, destination << 3 | 4, CONSTANT % 8 << 3 | source])
