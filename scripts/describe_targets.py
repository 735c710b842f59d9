"""Writes the shipped target descriptions and scheduling tables from the packaged libLLVM.

python scripts/describe_targets.py [FOLDER]
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Literal

import msgspec
from describe_tables import stored_tables

from schedpred.sema.packaged import SUFFIX
from schedpred.target.description import Feature, OperandInfo, Processor, Register, Shape, Target
from schedpred.target.packing import DATA, pack

LLVM_CONFIG = "llvm-config-22"
TRIPLES = {"X86": "x86_64-linux-gnu", "AArch64": "aarch64-linux-gnu"}
# Those whose scheduling tables ship.
CPUS = {"X86": ["znver1", "znver2", "znver3", "znver4"], "AArch64": ["exynos-m3"]}
# MCOI::OperandType
IMMEDIATE, REGISTER, MEMORY, PCREL = 1, 2, 3, 4
GENERIC = range(6, 12)


def build(name: str, folder: Path) -> Path:
    def flags(*options: str) -> list[str]:
        return subprocess.check_output([LLVM_CONFIG, *options], text=True).split()

    program, source = folder / name, Path(__file__).with_name(f"{name}.cpp")
    command = ["c++", *flags("--cxxflags"), str(source), "-o", str(program)]
    subprocess.run([*command, *flags("--ldflags", "--libs")], check=True)
    return program


def operand_types(opcode: dict[str, Any], x86_condition: int | None) -> list[str]:
    """libLLVM has no type names. These are the ones that X86's table of domains relies on."""
    operands = opcode["operands"]
    types = ["ccode" if each["type"] == x86_condition else "" for each in operands]
    for segment, operand in enumerate(operands):
        if operand["class"] == "SEGMENT_REG" and segment >= 4:
            parts = operands[segment - 4 : segment]
            if [bool(part["class"]) for part in parts] == [True, False, True, False]:
                types[segment - 4 : segment + 1] = [f"mem.{place}" for place in range(5)]
        if operand["class"] == "SEGMENT_REG" and operand["type"] == MEMORY and not types[segment]:
            types[segment] = "offset.1"
    return types


def operand_info(operand: dict[str, Any], type_name: str, encoded: bool) -> OperandInfo:
    code = operand["type"]
    kind: Literal["reg", "imm", "any"] = "any"
    if operand["class"] or code == REGISTER or code in GENERIC:
        kind = "reg"
    elif code in (IMMEDIATE, PCREL) or encoded:
        # Every register that an instruction encodes has a class.
        kind = "imm"
    flags = {flag for flag in ("early_clobber", "predicate", "optional_def") if operand[flag]}
    flags |= {flag for flag, wanted in (("memory", MEMORY), ("pcrel", PCREL)) if code == wanted}
    return OperandInfo(
        kind,
        reg_class=operand["class"],
        type=type_name,
        tied_to=None if operand["tied_to"] < 0 else operand["tied_to"],
        flags=frozenset(flags),
        type_var=GENERIC.index(code) if code in GENERIC else None,
    )


def describe(name: str, dump: dict[str, Any]) -> Target:
    opcodes = {opcode["name"]: opcode for opcode in dump["opcodes"]}
    condition, lock = None, 0
    if name == "X86":
        # Both are private to the target, so they are read off opcodes known to have them.
        condition = opcodes["SETCCr"]["operands"][1]["type"]
        lock = opcodes["LCMPXCHG32"]["target_flags"] & ~opcodes["CMPXCHG32rm"]["target_flags"]
        assert lock.bit_count() == 1

    def shape(opcode: dict[str, Any]) -> Shape:
        locked = ["hasLockPrefix"] if opcode["target_flags"] & lock else []
        typed = zip(opcode["operands"], operand_types(opcode, condition), strict=True)
        encoded = "isPseudo" not in opcode["attributes"]
        return Shape(
            tuple(operand_info(operand, type_name, encoded) for operand, type_name in typed),
            opcode["defs"],
            opcode["variadic"],
            frozenset(opcode["attributes"] + locked),
            tuple(opcode["implicit_defs"]),
            tuple(opcode["implicit_uses"]),
            "TargetOpcode" if opcode["generic"] else "",
        )

    return Target(
        name=name,
        namespace=name,
        opcodes={each: shape(opcode) for each, opcode in opcodes.items()},
        registers={r["name"]: Register(sub_registers=tuple(r["parts"])) for r in dump["registers"]},
        register_classes={each: tuple(members) for each, members in dump["classes"].items()},
        features={each: Feature(tuple(implies)) for each, implies in dump["features"].items()},
        processors={
            cpu: Processor(facts["id"], tuple(facts["features"]))
            for cpu, facts in dump["processors"].items()
        },
        assembly={each: text for each, op in opcodes.items() if (text := op["mnemonic"].strip())},
        llvm_version=dump["version"],
        register_numbering=tuple(register["name"] for register in dump["registers"]),
    )


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        program, tabler = (
            build(each, Path(scratch)) for each in ("describe_target", "describe_tables")
        )
        for name, triple in TRIPLES.items():
            target = describe(name, json.loads(subprocess.check_output([program, triple])))
            text = msgspec.json.encode(pack(target), order="deterministic")
            (folder / f"{name}.json.gz").write_bytes(gzip.compress(text, mtime=0))
            lines = subprocess.check_output([tabler, triple, *CPUS[name]]).splitlines()
            class_of, *dumps = map(json.loads, lines)
            tables = (stored_tables(dict(class_of), each) for each in dumps)
            text = msgspec.json.encode(dict(zip(CPUS[name], tables, strict=True)))
            (folder / f"{name}{SUFFIX}").write_bytes(gzip.compress(text, mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else DATA)
