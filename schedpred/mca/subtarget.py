"""The triple, CPU and features that the flags select, and how llvm-mc is told of them."""

import os
import re
import shutil
from functools import cached_property
from pathlib import Path

from schedpred.decode.llvm_mc import LlvmMc
from schedpred.decode.source import DecodeOptions
from schedpred.decode.triples import ARCHITECTURES, is_mach_o, target_of
from schedpred.mca.flags import Flags
from schedpred.mca.release import Release
from schedpred.support.errors import SchedpredError
from schedpred.support.llvm_tools import BIN_VARIABLE, ToolRun, find_tool, tool_version
from schedpred.target.described import DescribedTarget
from schedpred.target.description import Target

# The values of -march that a triple spells another way.
_ARCH_IN_TRIPLE = {"x86": "i386", "x86-64": "x86_64", "arm64": "aarch64", "arm64_32": "aarch64_32"}
_ARCH_IN_TRIPLE |= {"ppc32": "powerpc", "ppc64": "powerpc64", "ppc64le": "powerpc64le"}
_ARCH_IN_TRIPLE |= {"systemz": "s390x"}
_APPLE_LEADERS = {"AArch64": ";", "X86": "##"}


def _folder_of_release(major: int | None) -> Path | None:
    """Releases spell instructions differently, so the model's own llvm-mc beats a newer one."""
    if os.environ.get(BIN_VARIABLE) or not (tool := shutil.which(f"llvm-mc-{major}")):
        return None
    return Path(tool).resolve().parent


class Subtarget:
    def __init__(self, target: Target, flags: Flags, llvm_bin: Path | None) -> None:
        if isinstance(target, DescribedTarget):
            raise SchedpredError(
                f"mca needs LLVM's assembler, and the target {target.name} is written in Python; "
                "`schedpred eval` gives its figures"
            )
        self.target = target
        self._flags = flags
        self._llvm_bin = llvm_bin = llvm_bin or _folder_of_release(target.llvm_version)
        self.triple = self._triple()
        self.mc = LlvmMc(target, DecodeOptions(triple=self.triple, llvm_bin=llvm_bin))
        self.release = Release(target.llvm_version or tool_version(self.mc.tool)[0])
        cpu = flags.text("mcpu", "native")
        self.cpu = self._host["Host CPU"] if cpu == "native" else cpu

    @cached_property
    def _host(self) -> dict[str, str]:
        """llvm-mc does not tell LLVM's defaults, and llc does."""
        try:
            llc = find_tool("llc", self._llvm_bin)
        except SchedpredError as error:
            raise SchedpredError("give -mtriple and -mcpu; no llc tells their defaults") from error
        with ToolRun([llc, "--version"]) as run:
            said = dict(re.findall(r"(Default target|Host CPU): (\S+)", "".join(run.output())))
        if len(said) < 2:
            raise SchedpredError(f"give -mtriple and -mcpu; {llc} does not tell their defaults")
        return said

    def _triple(self) -> str:
        triple, arch = self._flags.text("mtriple"), self._flags.text("march")
        if not triple:
            triple = self._host["Default target"]
            # The model tells the target, where llvm-mca would assume the host's.
            if (
                not arch
                and target_of(triple) != self.target.name
                and self.target.name in ARCHITECTURES
            ):
                return ARCHITECTURES[self.target.name].triple
        if arch:
            vendor, _, system = triple.partition("-")[2].partition("-")
            return f"{_ARCH_IN_TRIPLE.get(arch, arch)}-{vendor}-{system}"
        return triple

    @property
    def comment_leader(self) -> str:
        if self.target.name in _APPLE_LEADERS and is_mach_o(self.triple):
            return _APPLE_LEADERS[self.target.name]
        return self.mc.architecture.comment

    def dialect(self, text: str) -> int:
        """llvm-mca prints in the syntax in which the input ends."""
        if (variant := self._flags.numbers.get("output-asm-variant", -1)) >= 0:
            return variant
        if self.target.name == "AArch64":
            default = "apple" if is_mach_o(self.triple) else "generic"
            return int(self._flags.text("aarch64-neon-syntax", default) == "apple")
        if self.target.name != "X86":
            return 0
        directives = (
            re.findall(r"^[ \t]*\.(att|intel)_syntax", text, re.M) if "_syntax" in text else []
        )
        return int([self._flags.text("x86-asm-syntax"), *directives][-1] == "intel")

    @property
    def own_features(self) -> list[str]:
        """The model's, so that llvm-mc assembles for a CPU that is new or has gained a feature."""
        return [f"+{each}" for each in self.target.processors[self.cpu].features]

    def arguments(self, text: str) -> list[str]:
        flags = self._flags
        arguments = ["--show-inst", "--masm-integers", f"--mcpu={self.cpu}"]
        arguments.append(f"--mattr={','.join([*self.own_features, *flags.features])}")
        arguments.append(f"--output-asm-variant={self.dialect(text)}")
        passed = ("show-encoding", "print-imm-hex", "riscv-no-aliases", "riscv-arch-reg-names")
        arguments += [f"--{name}" for name in passed if flags.switches[name]]
        if syntax := flags.text("x86-asm-syntax"):
            arguments.append(f"--x86-asm-syntax={syntax}")
        return arguments
