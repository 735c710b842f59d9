"""What the tests of the instruction readers share."""

import re
import subprocess
from functools import cache

import pytest

from schedpred.decode import DecodeOptions, decode
from schedpred.support.errors import SchedpredError
from schedpred.target.description import Feature, Processor, Register, Shape, Target
from schedpred.target.packing import shipped_target
from support.libllvm import HERE, TRIPLES, llvm22, tool

SAMPLE = HERE.parent / "data" / "sample.c"
CLANG_FLAGS = {"ARM": ["-mfpu=neon-fp-armv8"], "RISCV": ["-march=rv64gcv"]}
THUMB_ONLY = ("noarm", "armv7e-m")


@cache
def target(name):
    """A shipped description, or one with libLLVM's names and nothing else."""
    if name in ("X86", "AArch64"):
        return shipped_target(name)
    opcodes, registers = (
        re.findall(r"(\w+) = \d", part) for part in llvm22().enums(name).split("enum : unsigned")
    )
    return Target(
        name=name,
        namespace=name,
        opcodes=dict.fromkeys(opcodes, Shape()),
        registers=dict.fromkeys(registers, Register()),
        register_classes={},
        features=dict.fromkeys(THUMB_ONLY, Feature()),
        processors={cpu: Processor(0, THUMB_ONLY) for cpu in ("cortex-m7", "downstream-m")},
    )


class AnyOpcode(dict):
    def __contains__(self, name):
        return True

    def __missing__(self, name):
        return Shape()


def bare_target(name):
    empty = {each: {} for each in ("registers", "register_classes", "features", "processors")}
    return Target(name=name, namespace=name, opcodes=AnyOpcode(), **empty)


def located(source, name="X86", kind=None, **options):
    """Each instruction with its line or address."""
    batches = decode(target(name), source, kind, DecodeOptions(**options))
    return [(at, item.inst) for b in batches for at, item in zip(b.places, b.items, strict=True)]


def insts(source, name="X86", kind=None, **options):
    return [inst for _, inst in located(source, name, kind, **options)]


def shown(source, name="X86", kind=None, **options):
    return [f"{at}: {inst}" for at, inst in located(source, name, kind, **options)]


def refusal(source, name="X86", kind=None, **options):
    with pytest.raises(SchedpredError) as caught:
        located(source, name, kind, **options)
    return str(caught.value)


def compile_sample(name, output, *flags, source=SAMPLE):
    command = [tool("clang-22"), f"--target={TRIPLES[name]}", *CLANG_FLAGS.get(name, ()), "-O2"]
    subprocess.run([*command, "-ffreestanding", "-w", *flags, source, "-o", output], check=True)
    return output


def ask_readers(name, *arguments, input=None):
    program = llvm22().build((HERE / "readers.cpp").read_text(), "-DNDEBUG", "-w")
    command = [program, TRIPLES[name], *map(str, arguments)]
    run = subprocess.run(command, input=input, capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr[:3000]
    return run.stdout.splitlines()


def as_people_save(text):
    """Other bytes for the same text."""
    return {
        "byte-order mark": b"\xef\xbb\xbf" + text.encode(),
        "CRLF": text.replace("\n", "\r\n").encode(),
        "no final newline": text.rstrip("\n").encode(),
        "trailing blanks": text.replace("\n", " \t\n").encode(),
        "blank lines": text.replace("\n", "\n\n").encode(),
    }
