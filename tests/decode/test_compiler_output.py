"""clang's assembly and objects of one C file, for each target and object format, with no option."""

import re
import subprocess
from collections import Counter
from functools import cache

import pytest
from msgspec import structs

import schedpred
from schedpred.decode import DecodeOptions, decode
from schedpred.query.summary import summarise
from schedpred.support.errors import SchedpredError
from support.libllvm import llvm21, root_td, tool
from support.reading import SAMPLE, bare_target

pytestmark = pytest.mark.usefixtures("llvm")

# For the back ends that cannot compile the sample.
PLAIN = """
extern int table[64], call(int, int);
long address(long a, long b) { return a + 4 * b + 12; }
int globals(int i) { return table[i & 63] + table[5]; }
int choose(int a, int b) { return a < b ? a + 3 : b > 9 ? b : -a; }
int calls(int x) { return x ? call(x, 100000) + 1 : call(2, 3) ^ 5; }
int loop(int *p, int n) { int s = 0; for (int i = 0; i < n; i++) s += p[i] ^ i; return s; }
"""
BUILDS = {
    "X86": "x86_64-linux-gnu|x86_64-linux-gnux32|i686-linux-gnu|i686-linux-gnu -masm=intel"
    "|x86_64-apple-macos13|i386-apple-macos10.13|x86_64-windows-msvc|x86_64-windows-gnu"
    "|i686-windows-msvc|i686-windows-gnu",
    "AArch64": "aarch64-linux-gnu|aarch64_be-linux-gnu|arm64-apple-macos13|arm64_32-apple-watchos"
    "|aarch64-windows-msvc|arm64ec-windows-msvc",
    # Nothing in COFF marks a table amid Thumb code as data.
    "ARM": "armv7a-linux-gnueabihf|armv5te-linux-gnueabi|armebv7a-linux-gnueabihf"
    "|thumbv6m-none-eabi|thumbv7em-none-eabihf|arm-none-eabihf -mcpu=cortex-m85|armv7-apple-ios9"
    "|thumbv7-windows-msvc -DPLAIN -fno-vectorize",
    "RISCV": "riscv64-linux-gnu|riscv32-unknown-elf",
    "PPC": "powerpc64le-linux-gnu|powerpc64le-linux-gnu -mcpu=pwr10|powerpc64-linux-gnu"
    "|powerpc-linux-gnu|powerpc64-ibm-aix|powerpc-ibm-aix",
    "Mips": "mipsel-linux-gnu|mips-linux-gnu|mips64el-linux-gnuabi64|mips64-linux-gnuabin32"
    "|mipsisa32r6el-linux-gnu",
    "AMDGPU": "amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -DPLAIN"
    "|amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -DPLAIN",
    "AVR": "avr -mmcu=atmega328p -DPLAIN",
    "BPF": "bpfel -DPLAIN|bpfeb -DPLAIN|bpfel -mcpu=v1 -DPLAIN",
    "Lanai": "lanai -DPLAIN",
    "LoongArch": "loongarch64-linux-gnu|loongarch32",
    "M68k": "m68k-linux-gnu",
    "MSP430": "msp430 -DPLAIN",
    "Sparc": "sparc-linux-gnu|sparcv9-linux-gnu",
    "SystemZ": "s390x-linux-gnu",
    "VE": "ve -DPLAIN",
    "WebAssembly": "wasm32|wasm64",
}
CASES = [(name, build) for name, builds in BUILDS.items() for build in builds.split("|")]
SHIPPED = {"X86": "znver", "AArch64": "exynos_m3"}
PADDING = re.compile(r"nop[lwr]?\b|s_nop|s_code_end|mov r8, r8")


@cache
def shipped(name):
    return schedpred.load(SHIPPED[name])


@cache
def imported(name):
    return schedpred.load(root_td(21, name), llvm_bin=llvm21().bin)


def compiled(build, folder):
    """The assembly and the object."""
    (folder / "plain.c").write_text(PLAIN)
    source = folder / "plain.c" if "-DPLAIN" in build else SAMPLE
    command = [
        tool("clang-22"),
        *f"--target={build}".split(),
        "-O2",
        "-ffreestanding",
        "-w",
        source,
    ]
    paths = folder / "a.s", folder / "a.o"
    for option, path in zip(("-S", "-c"), paths, strict=True):
        subprocess.run([*command, option, "-o", path], check=True)
    return paths


def without_padding(batches):
    for batch in batches:
        items = [each for each in batch.items if not PADDING.match(each.text)]
        yield structs.replace(batch, items=items)


def answers(model, path):
    """How often each hook, predicate and variant has each result on each CPU."""
    panel = model.panel()
    summary = summarise(panel, without_padding(model.read(path)))
    return {row: [each.total() for each in counts] for row, counts in summary.outcomes.items()}


def read(name, path, **options):
    batches = decode(bare_target(name), path, options=DecodeOptions(**options))
    return [item for batch in without_padding(batches) for item in batch.items]


@pytest.mark.parametrize(("name", "build"), CASES)
def test_assembly_and_object_agree(name, build, tmp_path):
    paths = compiled(build, tmp_path)
    assembly, binary = (read(name, path) for path in paths)
    # The encoder makes two instructions of a call.
    expanded = sum(each.inst.opcode in ("PseudoCALL", "PseudoTAIL") for each in assembly)
    assert len(binary) == len(assembly) + expanded > 30
    written, decoded = (
        [each.inst.prefixes for each in items if each.inst.prefixes] for items in (assembly, binary)
    )
    assert written == decoded
    # LLVM's parser and disassembler do not always choose the same one of two equal opcodes.
    written, decoded = (Counter(i.text.split()[0] for i in each) for each in (assembly, binary))
    assert (written & decoded).total() > 0.8 * len(assembly)
    if name not in ("ARM", "AMDGPU") and "aix" not in build:
        # llvm-mc has no parser for AIX, and the others state more than a triple.
        cpu = "mips32r6" if "r6" in build else None
        told = read(name, paths[0], triple=build.split()[0], cpu=cpu)
        assert [each.inst for each in assembly] == [each.inst for each in told]
    if name in SHIPPED:
        written, decoded = (answers(shipped(name), path) for path in paths)
        assert written == decoded
        assert sum(map(sum, written.values())) > 0


@pytest.mark.parametrize(("name", "build"), [c for c in CASES if c[0] in ("ARM", "RISCV", "PPC")])
def test_assembly_and_object_agree_under_llvms_own_models(name, build, tmp_path):
    model = imported(name)
    written, decoded = (answers(model, path) for path in compiled(build, tmp_path))
    assert written == decoded


def test_hexagon_is_refused_with_the_reason(tmp_path):
    for path in compiled("hexagon", tmp_path):
        with pytest.raises(SchedpredError, match="no opcode names inside Hexagon's packets"):
            list(decode(bare_target("Hexagon"), path))
