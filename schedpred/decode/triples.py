"""The triple, features and assembly syntax of each of LLVM's targets."""

import re
from functools import cache

from msgspec import Struct

# The pattern that matches nothing.
NOTHING = "(?!)"


class Architecture(Struct, frozen=True):
    triple: str
    # The first part of each triple that belongs to the target.
    family: str
    # Patterns of the features that are on by default, among those that llvm-mc lists.
    assembler_features: str = ""
    disassembler_features: str = ""
    # Whether the CPU decides the instruction set.
    needs_cpu: bool = False
    # A pattern of the features that change what a line or a word is read as, and so must be as
    # the CPU has them.
    cpu_features: str = NOTHING
    # The CPU that has the most instructions, for when none is given.
    widest_cpu: str = ""
    # The sizes of the words that llvm-objdump prints as numbers.
    word_sizes: tuple[int, ...] = ()
    # Whether the next three are known, so that a repeated line need not be assembled again.
    shares_lines: bool = False
    # What starts a comment. So does `//`, on every target.
    comment: str = "#"
    # A pattern of the instructions that change how later lines assemble.
    stateful: str = NOTHING
    # A pattern of the instructions for which the assembler makes up a new label each time.
    labelled: str = NOTHING
    # A pattern of the words that llvm-mc takes in lower case only.
    lower_case: str = NOTHING
    # Patterns of statements that compilers print and llvm-mc refuses, each with a respelling.
    respellings: tuple[tuple[str, str], ...] = ()

    @property
    def heeds_cpu(self) -> bool:
        return self.needs_cpu or self.has_cpu_features

    @property
    def has_cpu_features(self) -> bool:
        return self.cpu_features != NOTHING


THUMB_ONLY_TRIPLE = "thumbv8.1m.main"
THUMB_ONLY_FEATURES = r"armv8\.1-m\.main|mve\.fp|fp-armv8d16|pacbti|8msecext"

_AARCH64 = "(?!v8r$).*"  # The R profile lacks system registers of the A profile.
_ARM = r"armv8-a|v8\.[1-6]a|crc|crypto|neon|fp-armv8|fullfp16|fp16fml|dotprod|bf16|i8mm|ras|sb"
# Left out: what implies compression, moves floats to integer registers or excludes another
# extension, and the vendors' extensions, whose encodings overlap.
_RISCV = r"[mafdqvbh]|svinval|z(?!c|.inx|vl\d|ilsd)[a-z0-9]+"
# Those that are left out, and those that `li` and `sext.b` use where they can.
_RISCV_OF_CPU = r"32bit|c|z(?:c\w+|.inx\w*|ilsd|b[abs]|bkb)|x\w+|experimental-.*|lui-addi-fusion"
# Features of a CPU that take the encodings or the registers of a default one.
DISPLACED_BY = {"zfinx": "f", "zclsd": "f", "zcmp": "d", "zcmt": "d", "xwchc": "d"}
_RISCV_LOWER = r"\b(?:[XFV]\d+|F?[ATS]\d+|ZERO|RA|[SGTF]P|E\d+|MF?\d|[TM][AU]|R[NTDUM][EZNPM])\b"
_LOONGARCH = "d|lsx|lasx|lvz|lbt|32s"
_X86_PREFIX = r"(?:lock|rep\w{0,2}|notrack|data32|\{\w+\})"


def _everything(triple: str, family: str, features: str) -> Architecture:
    return Architecture(triple, family, features, features)


ARCHITECTURES = {
    "AArch64": Architecture(
        "aarch64-linux-gnu",
        r"aarch64\w*|arm64\w*",
        _AARCH64,
        _AARCH64,
        cpu_features="zcz-fp-workaround",
        word_sizes=(4,),
        shares_lines=True,
        comment="//",
        stateful="movprfx",
    ),
    "AMDGPU": Architecture(
        "amdgcn-amd-amdhsa",
        "amdgcn",
        needs_cpu=True,
        word_sizes=(4,),
        # The triple and the CPU are taken from it, and llvm-mc would insist on another spelling.
        respellings=((r"\.amdgcn_target\s.*", ""),),
    ),
    "ARC": Architecture("arc", "arc"),
    "ARM": Architecture(
        "armv8a-linux-gnueabihf",
        r"(?:arm(?!64)|thumb)[\w.]*",
        _ARM,
        _ARM,
        needs_cpu=True,
        cpu_features=r"noarm|thumb2|v[4-8](?:t|te|k|m|t2)?",
        word_sizes=(4,),
        shares_lines=True,
        comment="@",
        stateful=r"it[te]*\b|vps?t",
    ),
    "AVR": Architecture("avr", "avr", needs_cpu=True, widest_cpu="avrxmega7"),
    "BPF": Architecture(
        "bpfel",
        r"bpf\w*",
        needs_cpu=True,
        cpu_features="alu32",
        # It decodes as v4, which llvm-objdump takes, and older releases know it too.
        widest_cpu="v3",
        respellings=((r"r(\d+ = w\d+\s*(?:#|$))", r"w\1"),),
    ),
    "CSKY": Architecture("csky", "csky", needs_cpu=True),
    "Hexagon": Architecture("hexagon", "hexagon", needs_cpu=True),
    "Lanai": Architecture("lanai", "lanai"),
    "LoongArch": Architecture(
        "loongarch64",
        r"loongarch\d+",
        _LOONGARCH,
        _LOONGARCH,
        cpu_features="32bit",
        word_sizes=(4,),
    ),
    "M68k": Architecture("m68k", "m68k", needs_cpu=True),
    "Mips": Architecture(
        "mips64el-linux-gnuabi64",
        r"mips\w*",
        needs_cpu=True,
        widest_cpu="mips64r5",
        word_sizes=(4,),
    ),
    "MSP430": Architecture("msp430", "msp430"),
    "PPC": Architecture(
        "powerpc64le-linux-gnu",
        r"(?:powerpc|ppc)\w*",
        disassembler_features="prefix-instrs",
        needs_cpu=True,
        # FeatureMFTB has no name for -mattr, so only -mcpu can give it.
        cpu_features="booke|spe|FeatureMFTB",
        widest_cpu="future",
        word_sizes=(4,),
        shares_lines=True,
        lower_case=r"%\w+",
    ),
    "RISCV": Architecture(
        "riscv64-linux-gnu",
        r"riscv\w+",
        _RISCV,
        f"{_RISCV}|c|zcb|zcmop",
        cpu_features=_RISCV_OF_CPU,
        word_sizes=(2, 4),
        shares_lines=True,
        labelled=r"(?:l[lg]?a[\w.]*|f?[ls][bhwdq]u?)\s(?!.*\(\w+\)\s*(?:#|$))",
        lower_case=rf"{_RISCV_LOWER}|%\w+",
    ),
    "Sparc": Architecture("sparcv9", r"sparc\w*", needs_cpu=True, widest_cpu="v9"),
    "SystemZ": _everything("s390x-linux-gnu", "s390x|systemz", "(?!soft-float).*"),
    "VE": _everything("ve", "ve", "vpu"),
    "WebAssembly": _everything("wasm32", r"wasm\d+", ".*"),
    "X86": Architecture(
        "x86_64-linux-gnu",
        r"x86_64h?|amd64|i[3-9]86",
        shares_lines=True,
        lower_case=rf"(?i:(?<!\w)(?:{_X86_PREFIX}\s+)++\w+|\{{[\w-]+\}})",
        respellings=(
            (r"movsx(\s+r(?:\d++|[a-z]{2}),\s*(?:DWORD PTR|e[a-z]{2}\b|r\d+d\b))", r"movsxd\1"),
            (r"((?:notrack\s+)?(?:jmp|call)\s+)\[([QD]WORD PTR [^#;]*)\]", r"\1\2"),
            (r"([^F]++FFSET) FLAT:", r"\1 "),
            (r"(add\s+e\w\w, offset _GLOBAL_OFFSET_TABLE_)\+\(.*\)", r"\1"),
        ),
    ),
    "XCore": Architecture("xcore", "xcore"),
    "Xtensa": Architecture("xtensa", "xtensa", "(?!density).*", ".*", cpu_features="density"),
}


def target_of(triple: str) -> str | None:
    first = triple.partition("-")[0]
    return next((n for n, each in ARCHITECTURES.items() if re.fullmatch(each.family, first)), None)


def is_mach_o(triple: str) -> bool:
    return bool(re.search(r"-(?:darwin|macos|ios|tvos|watchos|xros|driverkit|macho)", triple))


@cache
def is_big_endian(triple: str) -> bool:
    """Of the instruction words, which on AArch64 and RISC-V are little-endian in any case."""
    big = r"(?:arm|thumb)\w*eb\w*|bpfeb|(?:powerpc|ppc)(?:32|64)?|mips(?:64)?|sparc(?:v9)?"
    return bool(re.fullmatch(rf"{big}|s390x|systemz|lanai|m68k", triple.partition("-")[0]))
