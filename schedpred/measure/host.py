"""What the machine that we run on is."""

import platform
import re
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from schedpred.support.errors import SchedpredError
from schedpred.support.llvm_tools import ToolRun, find_tool


class Host(Struct, frozen=True):
    # As the CPU names itself, with its family and model numbers.
    processor: str
    # As /proc/cpuinfo spells them.
    flags: frozenset[str]


def read_host() -> Host:
    """Raises unless the generated code can run here."""
    system, machine = platform.system(), platform.machine()
    if (system, machine) != ("Linux", "x86_64"):
        raise SchedpredError(f"measure runs on x86-64 Linux only, and this is {machine} {system}")
    if sys.maxsize < 1 << 32:
        raise SchedpredError("measure needs a 64-bit Python")
    first_cpu = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", first_cpu, re.M))
    processor = f"{facts['model name']}, family {facts['cpu family']}, model {facts['model']}"
    return Host(processor, frozenset(facts["flags"].split()))


def host_cpu_name(llvm_bin: Path | None) -> str | None:
    """The -mcpu name that LLVM gives the host. llvm-mc does not print it."""
    for name in ("llc", "llvm-mca"):
        with suppress(SchedpredError), ToolRun([find_tool(name, llvm_bin), "--version"]) as run:
            if found := re.search(r"Host CPU: (?!generic)(\w[\w-]*)", "".join(run.output())):
                return found[1]
    return None
