"""Hex, object files and libraries."""

import json
import re
import subprocess
from pathlib import Path

import pytest

import schedpred
from schedpred.decode import DecodeOptions, asm, decode, objdump_output, objects
from schedpred.query.summary import summarise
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
        "10: 31 c0\n12: 90",
        "  401000:\t31 c0\n  401002:\t90",
        "00000000: 31c0 90                                  1..",
        "00000000:   90c031                             1..",
        "00000000  31 c0 90                                          |1..|\n00000003",
        "0000000 c031 0090\n0000003",
        "0000000 31 c0 90\n0000003",
        "000000 31 c0 90                                         >1..<\n000003",
        "a.o:     file format elf64-x86-64\n\nContents of section .text:\n 0000 31c090    1..  ",
        "(gdb) x/3xb f\n0x1129 <f(int)>:\t0x31\t0xc0\n0x112b <f(int)+2>:\t0x90",
        "0x1129 <f>:\t0xc031\n0x112b:\t0x90",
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


@pytest.mark.parametrize(
    "command",
    [
        *("xxd", "xxd -g1", "xxd -e", "xxd -p", "xxd -i", "xxd -c 5", "xxd -u"),
        *("hexdump -vC", "hexdump -v", "od -v -tx1", "od -v -Ax -tx1z", "od -v -An -tx1"),
    ],
)
def test_hex_dumps(command):
    # The characters beside the bytes include a comment leader, blanks and hex digits.
    code = b"\xb8# ; \xb8  ab\xb8cd  \x90" + b"\xb8ab  \x31\xc0" * 7 + b"\x90\xc3"
    dump = subprocess.check_output([tool(command.split()[0]), *command.split()[1:]], input=code)
    assert insts(dump) == insts(code.hex(" "))
    assert len(insts(dump)) == 20


def test_a_dump_that_leaves_out_repeats_is_refused():
    dump = subprocess.check_output([tool("od"), "-tx1"], input=b"\x90" * 64)
    assert ":2: error: `*` stands for repeated lines" in refusal(dump)


@pytest.mark.parametrize("text", ["d503201f", "1f2003d5", "0: d503201f"])
def test_a_word_that_decodes_in_both_byte_orders(text):
    word, said = text[-8:], refusal(text, "AArch64")
    assert f"write `0x{word}` for a little-endian word" in said
    assert f"`{bytes.fromhex(word).hex(' ')}` for bytes in memory order" in said


def test_words_whose_order_is_plain():
    assert shown("d503201f\nd65f03c0", "AArch64") == ["1: NOP", "2: RET LR"]
    assert shown("00000000: 1f2003d5  . ..", "AArch64") == ["1: NOP"]
    assert shown("0x4000 <f>:\t0xd503201f\t0xd65f03c0", "AArch64") == ["1: NOP", "1: RET LR"]
    assert [inst.opcode for inst in insts("0x00c58533 0x8082", "RISCV")] == ["ADD", "C_JR"]


@pytest.mark.parametrize(
    "text",
    [
        *("f0 ff 07", "f0\nff 07", "lock; incl (%rdi)", "lock\n.loc 1 2 3\nincl (%rdi)"),
        *("0: f0\tlock\n1: ff 07\tincl (%rdi)", "   0x10 <+0>:\tlock\n   0x11 <+1>:\tincl (%rdi)"),
    ],
)
def test_a_prefix_joins_its_instruction(text):
    assert located(text) == located("lock incl (%rdi)")
    assert insts(text)[0].prefixes == {"lock"}


def test_prefixes_across_batches_and_data(tmp_path, monkeypatch):
    monkeypatch.setattr(objdump_output, "MAX_CHUNK", 100)
    monkeypatch.setattr(asm, "BATCH_SIZE", 3)
    text = "lock\nincl (%rdi)\nrep\nmovsb\nxacquire\nlock\ndecl (%rax)\nret\n" * 2000
    expected = insts("lock incl (%rdi)\nrep movsb\nxacquire\nlock decl (%rax)\nret") * 2000
    assert insts(text) == insts(assemble(tmp_path / "a.o", text)) == expected
    text = "lock\n.byte 6\nnop\nlock"
    for source in (text, assemble(tmp_path / "a.o", text)):
        assert [inst.opcode for inst in insts(source)] == ["LOCK_PREFIX", "NOOP", "LOCK_PREFIX"]


def test_a_stripped_arm_object_needs_its_mode(tmp_path):
    path = tmp_path / "a.o"
    text = ".thumb\nadds r0, #1\nit eq\nmoveq r0, r1\nsdiv r0, r1, r2\nvadd.f32 s0, s1, s2\nbx lr"
    whole = insts(assemble(path, text, TRIPLES["ARM"]), "ARM")
    opcodes = ["tADDi8", "t2IT", "tMOVr", "t2SDIV", "VADDS", "tBX"]
    assert [inst.opcode for inst in whole] == opcodes
    for option in ("--strip-all", "--discard-all"):
        command = [tool("llvm-objcopy-22"), option, "--wildcard", "--strip-symbol=$*", path]
        subprocess.run(command, check=True)
        assert "give the mode with --triple thumbv8a or --triple armv8a" in refusal(path, "ARM")
        assert insts(path, "ARM", triple="thumbv7") == whole
        assert insts(path, "ARM", cpu="cortex-m7") == whole


@pytest.mark.parametrize("triple", [None, "thumbv7em-none-eabi"])
def test_the_cpu_decides_arms_instruction_set(triple):
    def opcodes(text, cpu):
        return [inst.opcode for inst in insts(text, "ARM", cpu=cpu, triple=triple)]

    for cpu in ("cortex-m7", "downstream-m"):
        assert opcodes("add r0, r1, r2, lsl #2\nsdiv r0, r1, r2", cpu) == ["t2ADDrs", "t2SDIV"]
        assert opcodes("01 eb 82 00", cpu) == opcodes("0xeb01 0x0082", cpu) == ["t2ADDrs"]
    assert "requires" in refusal("vadd.i32 q0, q1, q2", "ARM", cpu="cortex-m7", triple=triple)


def test_an_unshifted_arm_offset_decodes_as_it_assembles(tmp_path):
    text = "ldr r0, [r1, r2]\nstrb r0, [r1, -r2]\nldr r0, [r1, r2, lsl #2]\npld [r1, r2]"
    assert insts(assemble(tmp_path / "a.o", text, TRIPLES["ARM"]), "ARM") == insts(text, "ARM")


def test_a_cpu_with_both_instruction_sets_starts_in_arm():
    assert insts("add r0, r1, r2, lsl #2", "ARM", cpu="cortex-a9")[0].opcode == "ADDrsi"
    assert insts(".thumb\nadd r0, r1, r2, lsl #2", "ARM", cpu="cortex-a9")[0].opcode == "t2ADDrs"
    assert "requires: divide in ARM" in refusal("sdiv r0, r1, r2", "ARM", cpu="cortex-a9")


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
        ("X86", ["--target=x86_64-apple-macos13", "-fno-jump-tables"]),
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
    batches = list(decode(target(name), path, options=DecodeOptions(join_prefixes=False)))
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
    addresses = [at for at, _ in located(Path(path), name, join_prefixes=False)]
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
        ("lib.a(a.o):0x5 <f+0x5>", "INC32m"),
        ("lib.a(a.o):0x11 <g+0x0>", "RET64"),
    ]
    assert sum(batch.data_bytes for batch in batches) == 10


def test_data_is_reported_and_the_run_goes_on(cli, tmp_path):
    assemble(tmp_path / "a.o", "f: ldr x0, =0x123456789; ret; .ltorg; g: nop", TRIPLES["AArch64"])
    run = cli("eval", "--model", "exynos_m3", "a.o")
    assert (run.returncode, run.stdout.count("a.o:0x")) == (0, 3)
    assert re.search(r"(?m)^a.o:0x10 <g\+0x0>: .*nop", run.stdout)
    assert run.stderr == "a.o: note: 8 bytes amid the code are data, not instructions\n"


def test_bad_objects(tmp_path):
    path = assemble(tmp_path / "a.o", "nop", TRIPLES["AArch64"])
    assert "a.o: error: the file holds aarch64 code and the model is for X86" in refusal(path)
    path.write_bytes(path.read_bytes()[:100])
    assert "a.o: error: llvm-objdump-22 cannot read it" in refusal(path, "AArch64")


@pytest.mark.parametrize("option", ["-S", "-c"])
def test_a_count_is_the_same_without_the_operands_that_nothing_reads(option, tmp_path):
    model = schedpred.load("znver")
    path = compile_sample("X86", tmp_path / "sample", option)
    panel = model.panel()
    whole, brief = (
        list(model.read(path, needs_operands=needs)) for needs in (None, panel.needs_operands)
    )
    assert summarise(panel, brief) == summarise(panel, whole)
    distinct = [len({item for batch in each for item in batch.items}) for each in (brief, whole)]
    assert distinct[0] < 0.8 * distinct[1]


def test_json_spells_any_file_and_symbol(cli, tmp_path):
    name = 'a%d"é.o'
    assemble(tmp_path / name, 'nop\n"f%s é":\nnop\nret')
    run = cli("eval", "--model", "znver", "--cpu", "znver1", "--cpu", "znver3", "--json", name)
    lines = list(map(json.loads, run.stdout.splitlines()))
    assert [(x["source"], x["symbol"], x["address"], x["cpu"], x["opcode"]) for x in lines[4:]] == [
        (f"{name}:0x2 <f%s é+0x1>", "f%s é", 2, cpu, "RET64") for cpu in ("znver1", "znver3")
    ]
