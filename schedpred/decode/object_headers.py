"""The triple, CPU and features that a binary states of itself."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import structs

from schedpred.decode.llvm_mc import LlvmMc, known_features
from schedpred.decode.source import DecodeOptions, Source
from schedpred.decode.subtargets import is_thumb_only
from schedpred.decode.triples import THUMB_ONLY_TRIPLE, target_of
from schedpred.support.llvm_tools import ToolRun, find_tool, tool_version
from schedpred.target.description import Target

# From this release on, llvm-objdump prints ARM words and Thumb halfwords, which tells them apart.
_ARM_WORDS_SINCE = 16
# By the top four bits of e_flags.
_MIPS_CPUS = "1 2 3 4 5 32 64 32r2 64r2 32r6 64r6"
_MICROMIPS = 0x0200_0000
_MIPS_MACHINE, _OCTEON = 0x00FF_0000, 0x008B_0000
_RISCV_COMPRESSED = 1


class Binary:
    def __init__(self, source: Source, path: Path, objdump: str) -> None:
        self.source = source
        self.path = path
        self.objdump = objdump
        self.section_headers = self.dump("--section-headers")
        self.is_xcoff = "\tfile format aix" in self.section_headers
        self.is_macho = "\tfile format mach-o " in self.section_headers.lower()

    def dump(self, *options: str) -> str:
        with ToolRun([self.objdump, *options, str(self.path)]) as run:
            text = "".join(run.output())
            if run.failed:
                reason = run.diagnostics().strip().rpartition("': ")[2]
                message = f"{run.name} cannot read it: {reason}; if it is text, use --input"
                self.source.refuse(0, message)
        return text

    def read_only_csects(self) -> set[tuple[int, str]]:
        """The address and name of each. XCOFF keeps constants in the section of the code."""
        symbols = self.dump("--syms", "--symbol-description") if self.is_xcoff else ""
        found = re.findall(r"(?m)^([0-9a-f]+) .*\(idx: \d+\) (.*)\[RO\]$", symbols)
        return {(int(address, 16), name) for address, name in found}

    def file_headers(self, options: DecodeOptions) -> str:
        """As llvm-readobj prints them, which is more than llvm-objdump does."""
        readobj = find_tool("llvm-readobj", options.llvm_bin)
        with ToolRun([readobj, "--file-header", str(self.path)]) as run:
            return "".join(run.output())

    def architectures(self, options: DecodeOptions) -> list[str]:
        # llvm-objdump has no file headers for Mach-O and WebAssembly.
        if "\tfile format wasm\n" in self.section_headers:
            return sorted(set(re.findall(r"(?m)^Arch: (\S+)", self.file_headers(options))))
        names = re.findall(r"(?i)\tfile format mach-o (?:..-bit )?(\S+)", self.section_headers)
        names = names or re.findall(r"(?m)^architecture: (\S+)", self.dump("--file-headers"))
        return sorted({name.replace("-", "_") for name in names})


def llvm_mc_for(binary: Binary, target: Target, options: DecodeOptions) -> tuple[LlvmMc, bool]:
    """Also says whether llvm-objdump must be told the triple."""
    found = binary.architectures(options)
    for name in found:
        if (owner := target_of(name)) != target.name and (owner or not options.triple):
            remedy = f"use a model of {owner or 'that target'}"
            message = f"the file holds {name} code and the model is for {target.name}; {remedy}"
            binary.source.refuse(0, message)
    if len(found) > 1:
        binary.source.refuse(0, f"the file mixes {' and '.join(found)} code; extract its members")
    if target.name == "ARM":
        return _arm(binary, target, options, found[0] if found else "arm")
    given = bool(options.triple)
    if found and not given:
        options = structs.replace(options, triple=found[0])
    if target.name not in ("AMDGPU", "AVR", "Mips", "RISCV"):
        return LlvmMc(target, options), given
    from schedpred.decode import elf

    all_flags = elf.header_flags(binary.path)
    flags = max(all_flags, default=0)
    if target.name == "AMDGPU":
        options = structs.replace(options, cpu=_amdgpu_cpu(binary, options))
    elif target.name == "AVR" and (family := flags & 0x7F):
        name = f"xmega{family - 100}" if family > 100 else {100: "tiny"}.get(family, str(family))
        options = structs.replace(options, cpu=f"avr{name}")
    elif target.name == "Mips":
        cpus = dict(enumerate(f"mips{each}" for each in _MIPS_CPUS.split()))
        stated = ["micromips"] if flags & _MICROMIPS else []
        stated += ["cnmips"] if any(f & _MIPS_MACHINE == _OCTEON for f in all_flags) else []
        options = structs.replace(_with(stated, options), cpu=cpus.get(flags >> 28, options.cpu))
    elif target.name == "RISCV":
        return _riscv(binary, target, structs.replace(options, cpu=None)), given
    return LlvmMc(target, options), given


def _with(features: Iterable[str], options: DecodeOptions) -> DecodeOptions:
    """The user's switches come last, and so win."""
    return structs.replace(options, mattr=",".join([*features, options.mattr]))


def _riscv(binary: Binary, target: Target, options: DecodeOptions) -> LlvmMc:
    """Extensions share encodings, so llvm-mc must have just those that the file names."""
    from schedpred.decode import elf

    mc = LlvmMc(target, options)
    if not (arch := elf.build_attributes(binary.path, "TAG_ARCH")):
        return mc
    names = re.findall(r"(?:rv\d+|_)([a-z0-9]+?)\d+p\d+(?![a-z\d])", "_".join(map(str, arch)))
    # `.option rvc` sets the flag alone.
    names += ["zca"] if any(f & _RISCV_COMPRESSED for f in elf.header_flags(binary.path)) else []
    known = known_features(mc.tool, mc.triple)
    stated = [each for each in known if each.removeprefix("experimental-") in names]
    return LlvmMc(target, _with(stated, options), all_features=False)


def _amdgpu_cpu(binary: Binary, options: DecodeOptions) -> str | None:
    """Each release adds to the numbers in e_flags, so LLVM is asked for the name."""
    names = set(re.findall(r"EF_AMDGPU_MACH_AMDGCN_(\w+)", binary.file_headers(options)))
    if len(names) > 1:
        binary.source.refuse(0, "the file has code for several GPUs; extract its members")
    return names.pop().lower().replace("_", "-") if names else options.cpu


def _arm(binary: Binary, target: Target, options: DecodeOptions, arch: str) -> tuple[LlvmMc, bool]:
    """The file decides the instruction set, and all of its profile's features are on."""
    from schedpred.decode import elf

    if tool_version(binary.objdump)[0] < _ARM_WORDS_SINCE:
        message = f"telling ARM from Thumb code takes llvm-objdump {_ARM_WORDS_SINCE} or later"
        binary.source.refuse(0, message)
    triple, given = options.triple, bool(options.triple)
    endian = "eb" if "eb" in (triple or arch).partition("-")[0] else ""
    if triple:
        m_profile = bool(re.match(r"\w+v[\d.]+[es]?m", triple))
    else:
        m_profile = ord("M") in elf.build_attributes(binary.path, "TAG_CPU_ARCH_PROFILE")
        if not m_profile and elf.lacks_mapping_symbols(binary.path):
            if not (options.thumb_only or is_thumb_only(target, options.cpu)):
                binary.source.refuse(
                    0,
                    "the file is stripped of the mapping symbols that tell ARM from Thumb code; "
                    "give the mode with --triple thumbv8a or --triple armv8a, or use the file "
                    "before it was stripped",
                )
            m_profile = given = True
    if m_profile:
        triple = THUMB_ONLY_TRIPLE.replace("thumb", f"thumb{endian}")
    else:
        triple = f"{'thumb' if (triple or arch).startswith('thumb') else 'arm'}{endian}v8a"
    return LlvmMc(target, structs.replace(options, triple=triple, cpu=None)), given
