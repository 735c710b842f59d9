"""MCInst dumps, and the llvm-mc of other releases."""

import subprocess
from pathlib import Path

import pytest
from msgspec import structs

import schedpred
from schedpred import Inst, Operand, ast
from schedpred.decode import DecodeOptions, decode, format_inst
from schedpred.support.llvm_tools import tool_version
from support.libllvm import TRIPLES, llvm21, tool
from support.reading import as_people_save, insts, refusal, shown, target

DUMP = """\
\t.text
\t.ascii\t"<MCInst #1 NOOP>"
\txorl\t%eax, %eax                      # <MCInst #22186 XOR32rr
                                        #  <MCOperand Reg:EAX>
                                        #  <MCOperand Reg:EAX>
                                        #  <MCOperand Reg:EAX>>
\tlock\t\tincl\t"x> <MCOperand z"       # encoding: [0xf0,0xff,0x04,0x25,A,A,A,A]
                                        #   fixup A - offset: 4, value: x, kind: FK_Data_4
                                        # <MCInst #1 INC32m
                                        #  <MCOperand Reg:>
                                        #  <MCOperand Imm:1>
                                        #  <MCOperand Reg:0>
                                        #  <MCOperand Expr:"x> <MCOperand z">
                                        #  <MCOperand Reg:>>
\tpushq\t$a>>2                          ## <MCInst #2 PUSH64i32
                                        ##  <MCOperand Expr:a>>2>>
\tlock                                  # <MCInst #2226 LOCK_PREFIX>
<MCInst #0 PUSH64i8 <MCOperand Imm:-1>>
"""
SOURCE = "xorl %eax, %eax\nxorl %eax, %ebx\nleaq 8(%rax,%rbx), %rcx\nleaq 8(%rax), %rcx\n"


def test_a_dump():
    assert shown(DUMP, join_prefixes=False) == [
        "3: XOR32rr EAX, EAX, EAX",
        '9: INC32m noreg, 1, noreg, expr:"x> <MCOperand z", noreg',
        "15: PUSH64i32 expr:a>>2",
        "17: LOCK_PREFIX",
        "18: PUSH64i8 -1",
    ]
    assert insts(DUMP)[-1] == Inst("PUSH64i8", (Operand("imm", -1),), "mc", frozenset(["lock"]))
    found = insts(DUMP, join_prefixes=False)
    assert [inst.prefixes for inst in found] == [set(), {"lock"}, set(), set(), None]
    assert insts("\n".join(map(format_inst, found))) == found


def test_a_prefix_instruction_with_a_prefix_reads_back():
    inst = Inst("REP_PREFIX", prefixes=frozenset(["rep"]))
    assert insts(format_inst(inst)) == [inst]


@pytest.mark.parametrize("change", [*as_people_save(""), "spaces"])
def test_ordinary_files(change):
    saved = as_people_save(DUMP) | {"spaces": DUMP.expandtabs()}
    assert insts(saved[change]) == insts(DUMP)


def test_dumps_and_mir_need_no_llvm(cli):
    texts = ["-e", DUMP, "-e", "$eax = XOR32rr $eax, $eax"]
    run = cli("eval", "--model", "znver", "--summary", *texts, env={"PATH": ""})
    assert (run.returncode, run.stdout.split("\n")[0]) == (0, "5 instructions of 4 opcodes")


@pytest.fixture(params=[14, 21])
def older(request):
    """The folder of an llvm-mc that prints registers as numbers."""
    if request.param == 21:
        return llvm21().bin
    return Path(tool("llvm-mc-14")).resolve().parent


def test_numbered_registers_are_exact_but_for_their_names_in_a_dump(older):
    zen3 = schedpred.load("znver", llvm_bin=older).cpu("znver3")
    dump = subprocess.check_output([older / "llvm-mc", "--show-inst"], input=SOURCE, text=True)
    for code in ([SOURCE], [dump]):
        assert [each.value for each in zen3.is_zero_idiom(code)] == [True, False, False, False]
        assert [each.value for each in zen3.predicate("isThreeOperandsLEA")(code)][2:] == [
            True,
            False,
        ]
    is_eax = zen3.predicate(ast.CheckRegOperand(0, "EAX"))
    assert [each.value for each in is_eax([SOURCE])] == [True, False, False, False]
    answer = is_eax([dump])[0]
    assert answer.value is None
    assert "a register that llvm-mc printed as a number" in answer.reason


def test_older_tools_read_extensions_hex_and_objects(older, tmp_path):
    text, path = "add z0.s, z0.s, #1\ncrc32b w0, w1, w2\n.xword 0\nret", tmp_path / "a.o"
    command = [tool("llvm-mc-22"), f"--triple={TRIPLES['AArch64']}", "--mattr=+all", "-o", path]
    subprocess.run([*command, "--filetype=obj"], input=text, text=True, check=True)
    for source in (text, path, "20c0a025\n2040c21a c0035fd6"):
        found = insts(source, "AArch64", llvm_bin=older)
        assert [inst.opcode for inst in found] == ["ADD_ZI_S", "CRC32Brr", "RET"]


def test_numbers_are_named_as_the_tool_has_them_and_not_as_the_model_has(older):
    stock = target("AArch64")
    shifted = structs.replace(
        stock,
        llvm_version=tool_version(str(older / "llvm-mc"))[0],
        register_numbering=("ADDED", *stock.register_numbering),
    )
    text = "blr x30\nadd x0, sp, #1\nld2 {v1.4s, v2.4s}, [x28]\nadd z31.s, z31.s, #1"
    [batch] = decode(shifted, text, options=DecodeOptions(llvm_bin=older))
    assert [item.inst for item in batch.items] == insts(text, "AArch64")
    assert str(batch.items[0].inst) == "BLR LR"


def test_without_its_llc_a_number_stays_a_number(older, tmp_path):
    (tmp_path / "llvm-mc").write_text(f'#!/bin/sh\nexec {older}/llvm-mc "$@"\n')
    (tmp_path / "llvm-mc").chmod(0o755)
    assert insts("blr x30", "AArch64", llvm_bin=tmp_path)[0].operands[0].value.startswith("#")


def test_a_name_and_a_number_may_be_one_register():
    zen3 = schedpred.load("znver").cpu("znver3")
    assert zen3.is_zero_idiom(Inst.of("XOR32rr", "EAX", "EAX", Operand("reg", "#22"))).value is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "<MCInst #1 XOR32r>",
            ":1: error: unknown opcode 'XOR32r' in X86 of LLVM 22; did you mean",
        ),
        ("<MCInst 933 <MCOperand Reg:EAX>>", "names no opcode"),
        ("<MCInst NOOP <MCOperand Reg:eax>>", "unknown register 'eax' in X86; did you mean EAX"),
        ("<MCInst NOOP <MCOperand Imm:one>>", "`one` is not a 64-bit integer"),
        ("<MCInst NOOP <MCOperand Mem:1>>", "unknown operand kind `Mem`"),
        ("<MCInst BUNDLE <MCOperand Inst:(<MCInst 9>)>>", "no opcode names inside a packet"),
        ("\n# <MCInst #1 NOOP\n#  <MCOperand Imm:1>", ":2: error: the dump of NOOP is cut off"),
        (
            "# <MCInst #1 NOOP\nnop",
            ":2: error: expected `<MCOperand KIND:VALUE>` or `>`, not `nop`",
        ),
        ("#  <MCOperand Imm:1>>", "follows no `<MCInst`"),
        ("nop", "`nop` has no MCInst dump; make one with `llvm-mc --show-inst`"),
        ("<MCInst NOOP>\nret\nnop # <MCInst NOOP>", ":2: error: `ret` has no MCInst dump"),
        ("<MCInst NOOP" + " <MCOperand Imm:1>" * 10_001 + ">", "more than 10,000 operands"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_input(text, message):
    assert message in refusal(text, kind="mcinst")
