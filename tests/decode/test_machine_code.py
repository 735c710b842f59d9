"""Hex, object files and libraries."""

import re
import subprocess
from pathlib import Path

import pytest

from schedpred.decode import decode, objects
from support.libllvm import TRIPLES, tool
from support.reading import as_people_save, compile_sample, insts, located, refusal, shown, target

pytestmark = pytest.mark.usefixtures("llvm")


def assemble(path, text, triple=TRIPLES["X86"], *options):
    command = [tool("llvm-mc-22"), f"--triple={triple}", "--filetype=obj", *options, "-o", path]
    subprocess.run(command, input=text, text=True, check=True)
    return path


def listed_by_objdump(path, *options):
    command = [
        tool("llvm-objdump-22"),
        "-dz",
        "--no-show-raw-insn",
        "--debug-file-directory=/dev/null",
    ]
    text = subprocess.check_output([*command, *options, path], text=True)
    return [
        (int(at, 16), word) for at, word in re.findall(r"(?m)^ *(\w+): +\t([a-z][^\s.]*)", text)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "31 c0 90",
        "31C090",
        "0x31 0xc0 0x90",
        "0x31,0xC0,0x90 # xor, nop",
        "[0x31,0xc0] [0x90]",
        "{0x31, 0xc0, 0x90};",
        r"\x31\xc0\x90",
        r'b"\x31\xc0\x90"',
        "31h 0C0h 90h",
        "31:c0:90",
        "// first\n31\nc0 90",
        *as_people_save("31 c0 # déjà\n90\n").values(),
    ],
)
def test_spellings_of_hex(text):
    assert list(map(str, insts(text))) == ["XOR32rr EAX, EAX, EAX", "NOOP"]


def test_a_prefixed_number_is_an_instruction_word():
    assert insts("0xaa0103e0", "AArch64") == insts("e0 03 01 aa", "AArch64")
    assert shown("1f2003d5\nc0035fd6", "AArch64") == ["1: NOP", "2: RET LR"]
    assert shown("0x7c832378", "PPC") == shown("7c 83 23 78", "PPC", triple="powerpc64")


def test_an_instruction_counts_for_the_line_that_it_starts_on():
    # llvm-mc would encode the second and the third in fewer bytes.
    text = "31\nc0 66 66\n90\n8b 80 00 00 00 00 f3\n0f 1e fa"
    found = [(at, inst.opcode) for at, inst in located(text)]
    assert found == [(1, "XOR32rr"), (2, "NOOP"), (4, "MOV32rm"), (4, "ENDBR64")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("90\n31 c0 06 90", ":2: error: the bytes from `06 90` on are no instruction"),
        ("90 48 8b", ":1: error: the bytes from `48 8b` on are no instruction, or are cut off"),
        ("31 c", ":1: error: `c` is not hex, in `31 c`; write whole bytes"),
        ("90\n0x31 zz", ":2: error: `zz` is not hex"),
    ],
)
def test_bad_hex(text, message):
    assert message in refusal(text)


@pytest.mark.parametrize(
    ("name", "text", "opcode"),
    [
        ("AArch64", "fadd d0, d1, d2", "FADDDrr"),
        ("AArch64", "BLR X1", "BLR"),
        ("AArch64", "BLR $x1", "BLR"),
        ("X86", "cc", "INT3"),
        ("X86", "add: nop", "NOOP"),
        ("X86", "10: nop", "NOOP"),
        ("X86", "RET", "RET64"),
        ("X86", "RET 0, $eax", "RET"),
        ("X86", "PUSH $1", "PUSH64i8"),
        ("X86", "frame-setup PUSH64r undef $rax", "PUSH64r"),
        ("X86", '.ascii "<MCInst #1 RET64>"\nnop', "NOOP"),
    ],
)
def test_content_tells_the_format(name, text, opcode):
    assert [inst.opcode for inst in insts(text, name)] == [opcode]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("X86", []),
        ("X86", ["-m32"]),
        ("X86", ["--target=x86_64-apple-macos13"]),
        ("X86", ["--target=x86_64-windows-msvc"]),
        ("AArch64", []),
        ("AArch64", ["--target=arm64-apple-macos13"]),
        ("ARM", []),
        ("ARM", ["-mthumb"]),
        ("ARM", ["-mcpu=cortex-m55", "-mfpu=fp-armv8-fullfp16-d16"]),
        ("RISCV", []),
        ("RISCV", ["-march=rv64imafd_zca_zcmp_xtheadba", "-Os"]),
        ("PPC", []),
        ("PPC", ["--target=powerpc64-linux-gnu"]),
    ],
)
def test_objects_hold_what_objdump_lists(name, flags, tmp_path):
    path = compile_sample(name, tmp_path / "sample", "-c", *flags)
    batches = list(decode(target(name), path))
    found = [
        (at, re.split(r"[ .]", i.text)[0])
        for b in batches
        for at, i in zip(b.places, b.items, strict=True)
    ]
    assert found == listed_by_objdump(path, *(["--mattr=+fp-armv8d16"] if name == "ARM" else []))
    assert len(found) > 150


@pytest.mark.parametrize(
    ("name", "path"),
    [("X86", "/lib64/ld-linux-x86-64.so.2"), ("AArch64", "/usr/aarch64-linux-gnu/lib/libm.so.6")],
)
def test_system_libraries(name, path):
    if not Path(path).exists():
        pytest.skip(f"needs {path}")
    addresses = [at for at, _ in located(Path(path), name)]
    assert addresses == [at for at, _ in listed_by_objdump(path)]
    assert len(addresses) > 20_000


def test_symbols_addresses_and_data(tmp_path, monkeypatch):
    monkeypatch.setattr(objects, "BATCH_SIZE", 2)
    text = "f: nop; xor %eax,%eax; .byte 6; xrelease; lock incl (%rax)\n"
    text += ".type table,@object\ntable: .quad 1; .byte 2\n.type g,@function\ng: ret"
    assemble(tmp_path / "a.o", text)
    subprocess.run([tool("llvm-ar-22"), "rc", "lib.a", "a.o"], cwd=tmp_path, check=True)
    batches = list(decode(target("X86"), (tmp_path / "lib.a").read_bytes(), name="lib.a"))
    assert [(at, inst.opcode) for batch in batches for at, inst in batch.located()] == [
        ("lib.a(a.o):0x0 <f+0x0>", "NOOP"),
        ("lib.a(a.o):0x1 <f+0x1>", "XOR32rr"),
        ("lib.a(a.o):0x4 <f+0x4>", "XRELEASE_PREFIX"),
        ("lib.a(a.o):0x5 <f+0x5>", "LOCK_PREFIX"),
        ("lib.a(a.o):0x6 <f+0x6>", "INC32m"),
        ("lib.a(a.o):0x11 <g+0x0>", "RET64"),
    ]
    assert sum(batch.data_bytes for batch in batches) == 10


def test_data_is_reported_and_the_run_goes_on(cli, tmp_path):
    assemble(tmp_path / "a.o", "f: ldr x0, =0x123456789; ret; .ltorg; g: nop", TRIPLES["AArch64"])
    run = cli("eval", "--model", "exynos_m3", "a.o")
    assert (run.returncode, run.stdout.count("\n")) == (0, 3)
    assert "a.o:0x10 <g+0x0>: nop" in run.stdout
    assert run.stderr == "a.o: note: 8 bytes amid the code are data, not instructions\n"


def test_bad_objects(tmp_path):
    path = assemble(tmp_path / "a.o", "nop", TRIPLES["AArch64"])
    assert "a.o: error: the file holds aarch64 code and the model is for X86" in refusal(path)
    path.write_bytes(path.read_bytes()[:100])
    assert "a.o: error: llvm-objdump-22 cannot read it" in refusal(path, "AArch64")
