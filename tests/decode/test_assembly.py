"""Assembly through llvm-mc. The judge of every shortcut is llvm-mc on the whole, untouched file."""

import random
import re
import subprocess
from pathlib import Path

import pytest

from schedpred.decode import DecodeOptions, asm, asm_script, decode, llvm_mc, resident_mc, source
from schedpred.decode.llvm_mc import LlvmMc
from schedpred.decode.triples import ARCHITECTURES, target_of
from schedpred.support.errors import SchedpredError
from schedpred.support.llvm_tools import Limits
from support.libllvm import llvm_tree, tool
from support.reading import (
    SAMPLE,
    as_people_save,
    compile_sample,
    insts,
    located,
    refusal,
    shown,
    target,
)

pytestmark = pytest.mark.usefixtures("llvm")

# For each target: lines to repeat, and lines or blocks that may change what those mean.
PIECES = {
    "X86": (
        "xorl %eax, %eax|movl $n, %eax|addl $m, %ecx # c|movl $(n+1), %edx|inc %eax|push $1|ret"
        "|jmp 1b|jmp 1f|jmp .|movl $., %eax|lock|lock incl (%eax)|rep; movsb|finit|nop; nop|pause"
        "|call f@PLT|jne .Lx|movl $'#', %eax|vpshufd $1, %xmm0, %xmm1|1: nop|movl $n, r|.byte 1",
        ".set n, 1|.set n, 1000|n = 7|.set m, n|.equ m, 2; nop|nop; n = 3|.code32|.code64|1:"
        "|.set r, %ebx|.data|.text|.p2align 4|.cfi_startproc\n.cfi_def_cfa_offset 16\n.cfi_endproc"
        '|.ascii "/* # ; <MCInst #1 NOOP>"|/* a */ .code32|# 3 "f.c"|# it\'s /* open'
        "|.intel_syntax noprefix\npush n\npush 1\nmov eax, n\njmp 1b\n.att_syntax"
        "|/*\nret\n.code32 # */|.if 0\nret\n.set n, 9\n.endif|.rept 2\nret\nn = 5\n.endr"
        "|.macro pause\nret\n.endm\npause\n.purgem pause|.irp x,1,2\npush $\\x\n.endr"
        '|.include "more.inc"|.ifdef n\npush $1\n.else\nret\n.endif'
        "|.macro finit\n.set n, n + 1\npush $n\n.endm\nfinit\nfinit\n.purgem finit|/* a\nret\n*/"
        "|.macro do a\n\\a\n.endm\ndo .code32\n.purgem do"
        "|.irp x,pause\n.macro \\x\nn = n + 1\n.endm\n.endr\npause\npause\npush $n\n.purgem pause"
        "|.rept 2\n.if n\nret\n.endif\n.rept 2\nnop\n.endr\n.endr|/* a\n*/ .code32"
        '|\t.section\t.debug_info\n\t.byte\t1\n\t.long\t2 # /*\n\t.asciz\t"/*"\n\t.byte\t1; n = 4',
    ),
    "AArch64": (
        "mov x0, #n|add x0, x1, #n // c|b 1b|b 1f|adr x0, .|add z0.s, z0.s, #1|ldr x0, =n|nop"
        "|add x0, x0, :lo12:g|mov r, x1|mov x0, # n|b # 1f",
        ".set n, 1|.set n, 2048|1:|.unreq r\nr .req x2|.unreq r\nr .req sp|.data|.text|.ltorg"
        "|.macro m a\n\\a z0, z1\n.endm\nm movprfx\nadd z0.s, z0.s, #1\n.purgem m"
        "|movprfx z0, z1\nadd z0.s, z0.s, #1|.arch_extension sve",
    ),
    "ARM": (
        "adds r0, r0, #n|mov r0, r1 @ c|b 1b|add r0, r1, r2|ldr r0, =n|bx lr|push {r4}",
        ".set n, 1|.set n, 200|.thumb|.arm|1:|it eq\nmoveq r0, r1|it al\nadd r0, r1, r2|.code 16",
    ),
    "RISCV": (
        "add a0, a0, a1|li a0, n|la a0, g|lw a0, g|sw a0, g, t0|lw a0, 0(a1)|j 1b|ret|call g",
        ".set n, 1|.set n, 0x12345678|.option rvc|.option norvc|.option pic|.option nopic|1:"
        "|.option push\n.option rvc\nret\n.option pop",
    ),
}
OPENING = {
    "X86": "n = 0",
    "AArch64": ".set n, 0\nr .req x0",
    "ARM": ".set n, 0",
    "RISCV": ".set n, 0",
}


def by_llvm_mc(path, name):
    mc = LlvmMc(target(name), DecodeOptions())
    command = [mc.tool, f"--triple={mc.triple}", "--show-inst", *mc.subtarget(False), path]
    run = subprocess.run([*command, "-I", path.parent], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[:1000]
    return insts(run.stdout, name, "mcinst", join_prefixes=False)


def lines_like(pattern, path):
    return {
        at for at, line in enumerate(path.read_text().split("\n"), 1) if re.match(pattern, line)
    }


def without_sharing(path, name):
    with source.open_source(path, "") as opened:
        batches = list(
            asm.read(opened, target(name), DecodeOptions(join_prefixes=False), share=False)
        )
    return [(at, item.inst) for b in batches for at, item in zip(b.places, b.items, strict=True)]


@pytest.mark.parametrize("name", PIECES)
def test_no_shortcut_changes_an_instruction(name, tmp_path):
    lines, switches = (each.split("|") for each in PIECES[name])
    (tmp_path / "more.inc").write_text("n = 11\nret\n")
    seeded, path = random.Random(4), tmp_path / "mixed.s"
    for first in switches:
        # Each switch has a file in which it comes first, while lines are still shared.
        parts = [OPENING.get(name, ""), "1:", *lines]
        for switch in [first, *seeded.choices(switches, k=8)]:
            parts += [switch, *seeded.sample(lines * 2, len(lines) * 2)]
        path.write_text("\n".join([*parts, "1:\n"]))
        found = located(path, name, join_prefixes=False)
        assert [inst for _, inst in found] == by_llvm_mc(path, name), first
        assert found == without_sharing(path, name), first


@pytest.mark.parametrize("name", ["X86", "AArch64", "ARM", "RISCV", "PPC"])
def test_clang_output_with_debug_info(name, tmp_path):
    path = compile_sample(name, tmp_path / "sample.s", "-g", "-S", "-fPIC")
    found = located(path, name, join_prefixes=False)
    words = lines_like(r"\t\.inst", path)
    assert [inst for at, inst in found if at not in words] == by_llvm_mc(path, name)
    assert {at for at, _ in found} == lines_like(r"\t([a-z]|\.tlsdesccall)", path) | words


@pytest.mark.parametrize("syntax", ["att", "intel"])
def test_gcc_output_with_debug_info(syntax, tmp_path):
    if not subprocess.check_output([tool("gcc"), "-dumpmachine"]).startswith(b"x86_64"):
        pytest.skip("needs a gcc for x86-64")
    path = tmp_path / "sample.s"
    subprocess.run(
        ["gcc", "-O2", "-g", "-w", f"-masm={syntax}", "-fno-pie", "-S", SAMPLE, "-o", path],
        check=True,
    )
    found = located(path, join_prefixes=False)
    assert {at for at, _ in found} == lines_like(r"\t[a-z]", path)
    assert "XOR32rr EAX, EAX, EAX" in [str(inst) for _, inst in found]


def test_a_count_shares_jumps_and_hides_no_error():
    def counted(text):
        return [inst.opcode for inst in insts(text, needs_operands=lambda opcode: False)]

    text = "jmp .La\njne .Lb\njmp .Lr\njmp 0x10\njne .La\njmp *%rax\njrcxz .La"
    assert counted(text) == [inst.opcode for inst in insts(text)]
    for start in (".set .Lr, %rax", ".irp x,.Lr\n\\x = %rax\n.endr"):
        with pytest.raises(SchedpredError, match=r"in `jmp \.Lr`"):
            counted(f"{start}\n{text}")
    with pytest.raises(SchedpredError, match="in `jmp 0x10`"):
        counted(".intel_syntax noprefix\njmp .La\njmp 0x10")


def test_repeats_reach_llvm_mc_once():
    script = asm_script.Script(ARCHITECTURES["X86"])
    body = [
        "\tmovq\t8(%rsp), %rax  # 8-byte Reload",
        "\t.loc\t1 2 3",
        "\tlock incl (%rax)",
        "\tretq",
    ]
    for number in range(50):
        for line in [f"f{number}:", ".cfi_startproc", *body, ".cfi_endproc", f"alias{number} = f"]:
            script[line]
    assert [sum(line in entry for entry in script.entries) for line in body] == [1, 0, 1, 1]


def test_repeats_are_shared_again_after_a_block():
    script = asm_script.Script(ARCHITECTURES["X86"])
    blocks = "/* a\n * b */\n.macro m a\nadd \\a, %eax\n.endm\n.rept 2\n.if 1\nnop\n.endif\n.endr"
    script.add(f"{blocks}\nm $1" + "\n\tretq" * 50)
    assert sum("retq" in entry for entry in script.entries) == 1


def test_debug_information_does_not_reach_llvm_mc(tmp_path):
    text = compile_sample("X86", tmp_path / "sample.s", "-g", "-S").read_text()
    script = asm_script.Script(ARCHITECTURES["X86"])
    script.add(text)
    assert len(script.entry_of_line) == text.count("\n") + 1
    assert text.count("DW_AT_") > 300 > 30 > "".join(script.entries).count("DW_AT_")


def test_a_label_amid_debug_information_is_defined():
    data = '\t.section\t.debug_str\n\t.byte\t1\n.Linfo_string1:\n\t.asciz\t"a"\n\t.byte\t2\n'
    assert shown(f"{data}.text\n.ifdef .Linfo_string1\nret\n.endif") == ["8: RET64"]


def test_places():
    text = """\
.file 1 "other.c"
.macro twice
nop
nop
.endm
nothing: .loc 1 99 0 view .LVU1
twice
.rept 2
ret
twice
.endr
.if 0
ret
.endif
here: finit
"""
    assert [at for at, _ in located(text)] == [7, 7, 9, 10, 10, 9, 10, 10, 15, 15]
    assert [at for at, _ in located("finit\n\nnop\nfinit\n")] == [1, 1, 3, 4, 4]


@pytest.mark.parametrize(
    ("text", "syntax", "expected"),
    [
        ("push rax", None, "PUSH64r RAX"),
        ("push rax", "att", "PUSH64rmm noreg, 1, noreg, expr:rax, noreg"),
        ("push 1", "intel", "PUSH64i8 1"),
        ("xor eax, eax # not %ebx", None, "XOR32rr EAX, EAX, EAX"),
        ("push $1 # not rax", None, "PUSH64i8 1"),
        (".INTEL_SYNTAX NOPREFIX\nXOR EAX, EAX", None, "XOR32rr EAX, EAX, EAX"),
    ],
)
def test_intel_syntax(text, syntax, expected):
    assert list(map(str, insts(text, syntax=syntax))) == [expected]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("X86", ".text\nlock addl $1, (%rdi)\nrep movsb\n{vex3} vaddps %xmm8, %xmm1, %xmm0"),
        (
            "X86",
            ".macro m\nxor %eax, %eax\n.endm\n.rept 2\nm\n.endr\nvpxord %zmm1,%zmm1,%zmm0{%k1}{z}",
        ),
        ("AArch64", "add x0, x1, w2, uxtw #2\nmovi v0.2d, #0\ncsel x0, x1, x2, eq"),
        ("RISCV", "add a0, zero, t1\nfadd.d fa0, fs1, ft2\nvsetvli t0, a0, e32, m1, ta, ma"),
        ("ARM", "ldr r0, [r1, r2, lsl #2]\npush {r4, lr}"),
    ],
)
def test_letter_case(name, text):
    assert located(text.upper(), name) == located(text, name)


@pytest.mark.parametrize("change", as_people_save(""))
def test_ordinary_files(change, tmp_path):
    text = "f: # déjà vu\n\txor\t%eax, %eax\n.macro m\n  lock incl (%rax)\n.endm\nm\n"
    (path := tmp_path / "é ü.S").write_bytes(as_people_save(text)[change])
    assert insts(path) == insts(text)
    assert [inst.prefixes for inst in insts(path)] == [set(), {"lock"}]


def test_a_comment_in_another_encoding():
    assert shown("nop # déjà\nret".encode("latin-1")) == ["1: NOOP", "2: RET64"]


def test_instructions_given_as_numbers_are_decoded():
    assert shown("nop\n.inst 0xaa0103e0, 0xd65f03c0", "AArch64")[1:] == [
        "2: ORRXrs X0, XZR, X1, 0",
        "2: RET LR",
    ]
    text = ".inst 0xe12fff1e\n.thumb\n.inst.n 0x4770\n.inst.w 0xf3af8000"
    assert [inst.opcode for inst in insts(text, "ARM")] == ["BX_RET", "tBX", "t2HINT"]
    assert "<text>:2: error: `.inst 0xffffffff` does not" in refusal(
        "\n.inst -1 & 0xffffffff", "AArch64"
    )


def test_extensions_are_on_but_compression_is_not():
    text = "add a0, a0, a1\nvadd.vv v1, v2, v3\nsh1add a0, a1, a2\nfadd.h fa0, fa1, fa2"
    assert [inst.opcode for inst in insts(text, "RISCV")] == ["ADD", "VADD_VV", "SH1ADD", "FADD_H"]
    assert insts(text, "RISCV", mattr="+c")[0].opcode == "C_ADD"
    assert "add the feature with --mattr" in refusal("c.add a0, a1", "RISCV")
    assert "unknown feature 'zbaa' of riscv64" in refusal("nop", "RISCV", mattr="+zbaa")


def test_triples():
    assert shown("push %eax", triple="i686-linux") == ["1: PUSH32r EAX"]
    assert shown("ret ; a comment\nnop", "AArch64", triple="arm64-apple-macos") == [
        "1: RET LR",
        "2: NOP",
    ]
    assert "is for AArch64, and the model for X86" in refusal("nop", triple="aarch64")
    assert "llvm-mc-22 failed" in refusal("nop", triple="nonesuch")
    assert all(target_of(each.triple) == name for name, each in ARCHITECTURES.items())


def test_every_target_with_an_assembler_has_a_triple():
    folders = {path.parent.name for path in llvm_tree(21).glob("lib/Target/*/AsmParser")}
    assert {"PPC" if name == "PowerPC" else name for name in folders} <= set(ARCHITECTURES)


@pytest.mark.parametrize(
    ("text", "messages"),
    [
        (
            "nop\nnop\nfrob %eax\nmov %eax",
            [
                ":3: error: invalid instruction mnemonic 'frob', in `frob %eax`",
                ":4: error: unknown use of instruction",
            ],
        ),
        ('# 90 "f.c"\n.loc 1 2 3\n.frob', [":3: error: unknown directive, in `.frob`; correct it"]),
        (".macro m\nfrob\n.endm\nm", [":4: error: invalid instruction mnemonic 'frob', in `m`"]),
        (".long 1 2", [":1: error: unexpected token"]),
        ("nop\n.if 1\nnop", ["unmatched .ifs"]),
        (".macro m\nm\n.endm\nm", [":4: error: macros cannot be nested more than 20"]),
        ("nop\n\0", [":2: error: this is neither UTF-8 text nor an object file"]),
        ("nop\n" + "a" * (5 << 20), [":2: error: the line is longer than 4 MiB"]),
    ],
    ids=range(8),
)
def test_bad_input(text, messages):
    said = refusal(text, kind="asm")
    assert all(message in said for message in messages), said


def test_an_error_in_an_included_file_shows_both_places(tmp_path):
    (tmp_path / "part.inc").write_text("nop\nnop\nfrob\n")
    (path := tmp_path / "whole.s").write_text('nop\n.include "part.inc"\n')
    said = refusal(path)
    assert "whole.s:2: error: invalid instruction mnemonic 'frob'" in said
    assert "part.inc:3: note: here" in said
    assert "nowhere.s: error: cannot read: No such file" in refusal(Path("nowhere.s"))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (".rept 1000*1000*1000\nnop\n.endr", "memory"),
        (".rept 1000000000 # many\nnop\n.endr", "memory"),
        (".rept 1000\n.rept 1000\n.rept 1000\nnop\n.endr\n.endr\n.endr", "output"),
        (".macro m\nm\nm\n.endm\n.rept 1000\n.rept 1000\n.rept 1000\n.endr\n.endr\n.endr", ""),
        ('.ifndef never\n.include "whole.s"\n.endif', ""),
        ('.incbin "/dev/zero"', "memory"),
    ],
    ids=range(6),
)
def test_runaways_are_stopped(text, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(llvm_mc, "limits_for", lambda size: Limits(128 << 20, 1, 1 << 20))
    (path := tmp_path / "whole.s").write_text(f"{text}\n")
    pattern = rf"whole.s: error: llvm-mc-22 was stopped after .*{limit}; look for a `.rept`"
    assert re.search(pattern, refusal(path))


def test_limits_grow_with_the_input_and_its_includes(tmp_path, monkeypatch):
    monkeypatch.setattr(llvm_mc, "limits_for", lambda size: Limits(1 << 30, 9, 100 * size))
    (tmp_path / "part.inc").write_text("nop\n" * 2000)
    (path := tmp_path / "whole.s").write_text('.include "part.inc"\n')
    assert len(insts(path)) == 2000
    assert "of output" in refusal(".rept 2000\nnop\n.endr")


def test_a_guarded_include_loop_is_read(tmp_path):
    (path := tmp_path / "whole.s").write_text('nop\n.include "part.inc"\n')
    (tmp_path / "part.inc").write_text('.ifndef n\nn = 1\n.include "whole.s"\n.endif\n')
    assert len(insts(path)) == 2


def test_the_limit_of_lines(monkeypatch):
    monkeypatch.setattr(asm, "MAX_LINES", 100)
    assert "more than 100 lines of assembly" in refusal("nop\n" * 101)


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("f.S", "nop\n#if 0\nret\n#endif", 2),
        ("f.S", "nop\n  # if A\nret\n  # endif", 2),
        ("f.S", "#define N 1\npush $N", 1),
        ("f.s", "#ifdef A\nret\n#endif", 1),
        ("<stdin>", '#include "f.h"\nret', 1),
        ("<stdin>", "# if A\nret\n# endif /* A */", 3),
    ],
)
def test_a_file_for_the_c_preprocessor_is_refused(name, text, line):
    with pytest.raises(SchedpredError, match=f"{name}:{line}: error: .* preprocess the file first"):
        list(decode(target("X86"), text, name=name))


def test_comments_that_begin_like_directives_and_preprocessed_files(tmp_path):
    assert len(insts("# if it is zero\nnop # endif\n# define the table\n# include it\nret")) == 2
    (path := tmp_path / "f.S").write_text("#define N 1\n#if 0\nret\n#endif\npush $N\n")
    path.write_bytes(subprocess.check_output([tool("clang-22"), "-E", path]))
    assert list(map(str, insts(path))) == ["PUSH64i8 1"]


def test_snippets_through_a_resident_llvm_mc(monkeypatch):
    texts = [f"addl ${n}, %ecx\nlock incl {n}(%rax)" for n in range(8)]
    texts += [".code32\ninc %eax", "inc %eax", ".set n, 1\npush $n", "push $n", "nop # é"]
    expected = [without_sharing(text, "X86") for text in texts]
    monkeypatch.setattr(resident_mc, "ROUNDS", 5)
    resident_mc._stop_all()
    started = []
    popen = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(a) or popen(*a, **k))
    assert [located(text) for text in texts[:6]] == expected[:6]
    assert len(started) == 2
    assert [located(text) for text in texts] == expected
    assert "invalid instruction mnemonic 'frob'" in refusal("frob %eax")
    assert located(texts[0]) == expected[0]


def test_a_preprocessor_line_amid_debug_data_is_found():
    data = "\t.byte\t1\n" * 5
    text = f'nop\n\t.section\t.debug_info,"",@progbits\n{data}  #define A 1\n{data}'
    assert ":8: error: `#define A 1` is for the C preprocessor" in refusal(text)
