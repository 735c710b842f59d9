"""The triple and CPU that a text shows of itself, by its directives and its instructions."""

import re
from collections.abc import Sequence

from msgspec import structs

from schedpred.decode.source import DecodeOptions
from schedpred.decode.triples import ARCHITECTURES, NOTHING
from schedpred.support.grouping import group_by
from schedpred.target.description import Target

# Where the CPU decides the instruction set, this one gets the widest.
ANY_CPU = "generic"

_MACH_O = r"\.(?:build_version|\w+_version_min|subsections_via_symbols|section\s+__[A-Z]+\s*,\s*__)"
_COFF = r"\.(?:def\s[^\n;]*;|seh_proc\s|section\s+\.rdata\s*,\s*\"dr\")"
_XCOFF = r"\.csect\s"
_COMMENT_OR_STRING = r'/\*(?s:.*?)(?:\*/|\Z)|//.*|#.*|"[^"\n]*"'
# Neither an x86 file nor a listing of one states its word size, but few lines go without a sign.
_X86_64 = (
    r"\b(?:r(?:[abcd]x|[sd]i|[sbi]p)|r(?:[89]|1[0-5])[dwb]?|(?:ret|call|push|pop|jmp)q)\b|\.code\d"
)
_X86_32 = r"\b(?:ret|call|push|pop|jmp)l\b|\b(?:push|pop)\s+%?e[a-z]{2}\b|[(\[]%?e[sb]p\b"
_MIPS_R6 = r"(?:sel(?:eqz|nez)|b(?:eq|ne|[lg][te])u?c|balc|aui|d?m(?:uh|od)u?|cmp\.\w+\.[sd])\s"
# For each target, lines that call for another first part of the triple. The first match decides.
_ARCH_NAMES = {
    "LoongArch": [(r"addi\.w\s+\$sp,", "loongarch32")],
    "Mips": [
        (r"\.section\s+\.mdebug\.abi32|\.module\s+(?:fp=|nooddspreg)|\.cpload\s", "mipsel"),
    ],
    "PPC": [(r"stwu\s+%?r?1,|\.section\s+\"?\.got2", "powerpc")],
    "RISCV": [(r'\.attribute\s+(?:5|arch),\s*"rv32', "riscv32")],
    "Sparc": [(r"save\s+%sp,\s*-(?:9\d|1[01]\d|120),", "sparc")],
    "WebAssembly": [(r"\.globaltype\s+__stack_pointer,\s*i64", "wasm64")],
}
_INSTRUCTION_SET = {
    "AMDGPU": r"\.amdgcn_target\s",
    "ARM": r"(?i:\.(?:arm|thumb|thumb_func|code|eabi_attribute)\b)",
    "RISCV": r"\.attribute\s+(?:5|arch)\s*,",
}


def _has_line(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(rf"\n[ \t]*+(?:{pattern})", f"\n{text}")


def is_xcoff(text: str) -> bool:
    return ".csect" in text and bool(_has_line(_XCOFF, text))


def options_for_text(target: Target, options: DecodeOptions, text: str) -> DecodeOptions:
    """`text` is the start of a file of assembly. What the user has given stays."""
    if target.name == "AMDGPU" and (found := _has_line(r'\.amdgcn_target\s+"(.*)"', text)):
        *triple, target_id = found[1].split("-", 4)
        cpu, *settings = target_id.split(":")
        switches = [each[-1] + each[:-1] for each in settings]
        mattr = ",".join([*switches, options.mattr])
        return structs.replace(options, triple="-".join(triple), cpu=cpu, mattr=mattr)
    if target.name == "RISCV" and states_instruction_set(target, text):
        options = structs.replace(options, cpu=None)
    if options.triple or target.name not in ARCHITECTURES:
        return options
    default, _, system = ARCHITECTURES[target.name].triple.partition("-")
    signs = _ARCH_NAMES.get(target.name, ())
    arch = next((name for pattern, name in signs if _has_line(pattern, text)), default)
    if target.name == "X86" and is_32_bit_x86(text):
        arch = "i686"
    if target.name == "Mips":
        if arch == "mipsel" or _has_line(r"\.section\s+\.mdebug\.abiN32", text):
            system = "linux-gnu" if arch == "mipsel" else "linux-gnuabin32"
        if not options.cpu and _has_line(_MIPS_R6, text):
            options = structs.replace(options, cpu="mips32r6" if arch == "mipsel" else "mips64r6")
    if _has_line(_MACH_O, text):
        system = "apple-darwin"
    elif _has_line(_COFF, text):
        system = "windows-msvc"
        arch = "thumbv8a" if target.name == "ARM" else arch
    triple = f"{arch}-{system}" if system else arch
    if triple == ARCHITECTURES[target.name].triple:
        return options
    return structs.replace(options, triple=triple)


def is_32_bit_x86(text: str) -> bool:
    # 64-bit code shows itself within a few lines.
    for part in (text[:2000], text):
        code = re.sub(_COMMENT_OR_STRING, "", part).lower()
        if re.search(_X86_64, code):
            return False
    return bool(re.search(_X86_32, code))


def is_thumb_only(target: Target, cpu: str | None) -> bool:
    return cpu is not None and cpu in target.processors and "noarm" in target.features_of(cpu)


def deciding_features(target: Target, cpu: str | None) -> frozenset[str] | None:
    """The CPU's features that change what an input is read as. None if they are not known."""
    architecture = ARCHITECTURES.get(target.name)
    if not (architecture and architecture.has_cpu_features and cpu and cpu in target.processors):
        return None
    decides = re.compile(architecture.cpu_features).fullmatch
    return frozenset(filter(decides, target.features_of(cpu)))


def options_for_cpus(
    target: Target, options: DecodeOptions, cpus: Sequence[str | None]
) -> DecodeOptions:
    if len(cpus) > 1 and target.name == "ARM":
        thumb_only = all(is_thumb_only(target, each) for each in cpus)
        return structs.replace(options, thumb_only=thumb_only)
    is_one_set = len(by_instruction_set(target, cpus)) == 1
    return structs.replace(options, cpu=cpus[0]) if is_one_set else options


def by_instruction_set(target: Target, cpus: Sequence[str | None]) -> list[list[str | None]]:
    """The groups of CPUs to which an input that they accept is the same instructions."""
    architecture = ARCHITECTURES.get(target.name)

    def instruction_set(cpu: str | None) -> object:
        needs_cpu = architecture and architecture.needs_cpu
        features = deciding_features(target, cpu)
        return cpu if needs_cpu and (features is None or cpu == ANY_CPU) else features

    return list(group_by((instruction_set(cpu), cpu) for cpu in cpus).values())


def states_instruction_set(target: Target, text: str) -> bool:
    """Whether assembly that starts so is the same code to every CPU."""
    return bool(_has_line(_INSTRUCTION_SET.get(target.name, NOTHING), text))
