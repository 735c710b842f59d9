"""The MIR reader, judged by LLVM's own parser."""

import random
import re
import subprocess

import pytest

from schedpred import Inst, Operand
from schedpred.decode import format_inst, mir
from schedpred.frontend.loading import load_model
from schedpred.instruction import OPERAND_KINDS
from support.libllvm import tool
from support.reading import as_people_save, ask_readers, compile_sample, insts, refusal, shown
from support.samples import random_inst

TARGETS = ["X86", "AArch64", "ARM", "RISCV"]
GLOBAL_ISEL = ["-global-isel", "-global-isel-abort=2"]
STAGES = {
    "irtranslator": GLOBAL_ISEL,
    "regbankselect": GLOBAL_ISEL,
    "finalize-isel": [],
    "machine-scheduler": [],
    "virtregrewriter": [],
    "livedebugvalues": [],
}
# MIR spells these through its module's tables, and a lone operand prints them otherwise.
SPELLED_OTHERWISE = ("regmask", "metadata", "frame-index")

BY_HAND = r"""
--- |
  @"a, b = c :: d; e" = global i32 0
  define void @on() { ret void }
...
---
name: on
registers:
  - id: 0
    class: gr32
  - { class: gr64, id: 1 }
stack:
  - { id: 0, size: 8 }
fixedStack:
  - { id: 0, offset: 8, size: 8 }
body: |
  bb.0:
    ; A comment with %0:gr8 and "a quote
    %0 = MOV32ri -1 ; $eax, 2
    %1 = MOV64ri target-flags(x86-gotoff) @"a, b = c :: d; e" - 4
    %named:gr64 = LEA64r %fixed-stack.0, 1, _, &"x y" + 8, $noreg
    %3:_(<2 x s64>) = G_IMPLICIT_DEF
    %4:_(s64), %5:_(s64) = G_UNMERGE_VALUES %3
    %6:_(s128) = G_CONSTANT i128 -170141183460469231731687303715884105728
    %7:_(s80) = G_FCONSTANT x86_fp80 0xK3FFF8000000000000000
    %8:gr8 = COPY %0.sub_8bit
    $rax = MOV64ri <mcsymbol .La>, pre-instr-symbol <mcsymbol "a, b">, cfi-type 7
    NOOP debug-instr-number 3
    frame-setup CFI_INSTRUCTION escape 0x10, 0x06
    KILL CustomRegMask($rax,$rbx), liveout($eax, $ecx), 4 /* a, b :: c */, csr_noregs
    BUNDLE implicit-def $eax, implicit-def $eflags {
      $eax = MOV32ri 1
      $eax = nuw nsw INC32r internal killed $eax, implicit-def dead $eflags
    }
    RET 0
tracksRegLiveness: false
...
"""


def as_the_parser_prints(inst):
    def spell(operand):
        if operand.kind == "reg":
            virtual = operand.value.startswith("%")
            reg_class = (operand.reg_class or "_") if virtual else ""
            fields = [operand.value, reg_class, operand.type, operand.sub_register]
            return f"reg|{'|'.join(fields)}|{operand.implicit:d}{operand.is_def:d}"
        flags = f"target-flags({operand.target_flags}) " if operand.target_flags else ""
        return f"{operand.kind}|{flags}{operand.value}"

    return "\t".join([inst.opcode, *map(spell, inst.operands)])


def comparable(line):
    # The parser numbers blocks afresh.
    line = re.sub(r"(?<=\tblock\|%bb\.)\d+", "", line)
    return re.sub(rf"\t({'|'.join(SPELLED_OTHERWISE)})\|[^\t]*", r"\t\1", line)


def assert_same_as_llvm(name, path):
    ours = insts(path, name)
    theirs = ask_readers(name, "mir", path)
    assert [comparable(as_the_parser_prints(inst)) for inst in ours] == [*map(comparable, theirs)]
    for inst in set(ours):
        assert insts(format_inst(inst), name, "mir") == [inst]
    return ours


@pytest.fixture(scope="module")
def compiled(llvm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mir")
    return {n: compile_sample(n, folder / f"{n}.ll", "-g", "-S", "-emit-llvm") for n in TARGETS}


def llc(*arguments, program="llc-22"):
    command = [tool(program), "-relocation-model=pic", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("name", TARGETS)
def test_every_stage_reads_as_in_llvms_parser(compiled, name, tmp_path):
    kinds = set()
    for stage, options in STAGES.items():
        path = tmp_path / f"{stage}.mir"
        run = llc(
            *options, f"-stop-after={stage}", f"-print-after={stage}", compiled[name], "-o", path
        )
        assert_dump_agrees(insts(run.stderr, name), insts(path, name))
        path.write_text(for_the_parser(path.read_text()))
        found = assert_same_as_llvm(name, path)
        assert len(found) > 30
        kinds |= {operand.kind for inst in found for operand in inst.operands}
    usual = "reg imm cimm block frame-index global symbol regmask metadata cfi predicate"
    assert kinds >= set(usual.split())


def for_the_parser(text):
    """Without what llc prints and cannot parse: some functions, and the labels of CFI."""
    documents = re.split(r"(?m)^(?=---)", text.replace("<mcsymbol >", ""))
    return "".join(
        d for d in documents if not re.search(r"(failedISel|isTargetSpecific): +true", d)
    )


def assert_dump_agrees(dumped, saved):
    """-print-after spells masks, metadata and the groups of inline assembly in its own way."""
    assert [inst.opcode for inst in dumped] == [inst.opcode for inst in saved]
    for first, second in zip(dumped, saved, strict=True):
        for one, other in zip(first.operands, second.operands, strict=True):
            if one.kind in ("regmask", "metadata") or str(one.value).endswith("]"):
                assert one.kind == other.kind
            else:
                assert one == other, first


def test_rare_operands_read_as_in_llvms_parser(llvm, tmp_path):
    (path := tmp_path / "hand.mir").write_text(BY_HAND)
    found = assert_same_as_llvm("X86", path)
    assert [operand.value for operand in found[2].operands[:2]] == ["%named", "%fixed-stack.0"]
    assert {operand.kind for inst in found for operand in inst.operands} <= OPERAND_KINDS


def test_it_blocks_are_bundles(llvm, tmp_path):
    ir = compile_sample("ARM", tmp_path / "thumb.ll", "-mthumb", "-S", "-emit-llvm")
    llc("-stop-before=unpack-mi-bundles", ir, "-o", path := tmp_path / "thumb.mir")
    opcodes = [inst.opcode for inst in insts(path, "ARM")]
    assert opcodes[opcodes.index("BUNDLE") + 1] == "t2IT"
    path.write_text(for_the_parser(path.read_text()))
    assert "BUNDLE" in {inst.opcode for inst in assert_same_as_llvm("ARM", path)}


def test_ir_dumps_between_functions_are_passed_over(compiled):
    dump = llc("-print-after-all", "-filter-print-funcs=zero", compiled["X86"], "-o", "-").stderr
    opcodes = {inst.opcode for inst in insts(dump)}
    assert opcodes >= {"MOV32r0", "XOR32rr", "RET64"}


@pytest.mark.parametrize("model", ["znver", "exynos_m3"])
def test_printed_instructions_read_back(model):
    bound, seeded = load_model(model), random.Random(3)
    opcodes = [each for each in bound.target.opcodes if not bound.target.opcodes[each].namespace]
    for form in ("mc", "mi"):
        made = [random_inst(seeded, bound, each, form) for each in seeded.sample(opcodes, 1500)]
        made = [inst for inst in made if all(op.kind != "global" for op in inst.operands)]
        assert insts("\n".join(map(format_inst, made)), bound.target.name) == made


@pytest.mark.parametrize(
    ("reg_class", "type"), [("gr32", ""), ("", "s32"), ("", ""), (None, "p0"), (None, None)]
)
def test_what_is_known_of_a_virtual_register_reads_back(reg_class, type):
    operand = Operand("reg", "%4", type=type, reg_class=reg_class)
    inst = Inst.of("KILL", operand, Operand("reg", "EAX", True, True), form="mi")
    assert insts(format_inst(inst), kind="mir") == [inst]


def test_bare_lines_share_what_does_not_conflict():
    text = "%0:gr32 = MOV32ri 1\n%1:gr8 = COPY %0\n%1:gr16 = COPY %0\nKILL %1"
    classes = [inst.operands[-1].reg_class for inst in insts(text)[1:]]
    assert classes == ["gr32", "gr32", None]


def test_functions_do_not_share_virtual_registers():
    function = "---\nname: f\nbody: |\n  bb.0:\n    {}\n    KILL %0\n"
    found = insts(function.format("%0:gr32 = MOV32ri 1") + function.format("NOOP"))
    assert [found[at].operands[0].reg_class for at in (1, 3)] == ["gr32", None]


@pytest.mark.parametrize("change", as_people_save(""))
def test_ordinary_files(change):
    text = BY_HAND.replace("A comment", "Un déjà-vu")
    assert insts(as_people_save(text)[change]) == insts(BY_HAND)


def test_lines_are_those_of_the_file():
    found = shown(BY_HAND)
    assert (found[0], found[-1]) == ("19: MOV32ri %0, -1", "35: RET 0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "$eax = XOR32r $eax",
            "<text>:1: error: unknown opcode 'XOR32r' in X86 of LLVM 22; did you",
        ),
        ("NOOP\nKILL $eaxx", "<text>:2: error: unknown register 'eaxx' in X86; did you mean EAX"),
        ("KILL eax", "`eax` is not a MIR operand; a register is written $eax"),
        ("KILL $eax $ebx", "`$eax $ebx` is not a MIR operand"),
        ("KILL %0(s32 /* a */, 1)", "is not a MIR operand"),
        ("KILL $eax,, 1", "an operand is missing beside a comma"),
        ("1 = KILL", "expected a register left of `=`, not `1`"),
        ("$eax = ", "expected an opcode"),
        ("KILL shufflemask(1, 2", "missing `)`"),
        ('KILL @"a', 'unmatched `"`'),
        ("KILL 1 /* a", "unmatched `/* a`"),
        ("KILL 18446744073709551616", "does not fit in 64 bits"),
        ("KILL " + "9" * 5000, "is not a 64-bit integer"),
        ("BUNDLE { NOOP }", "put each member of a bundle on a line of its own"),
        ("KILL " + "(" * 101, "brackets nest more than 100 deep"),
        ("KILL " + "1," * 100_001, "more than 100,000 operands"),
        ("---\nbody: |\n  bb.0:\nNOOP\n", "<text>:4: error: `NOOP` is outside a body"),
        ("---\nname: f\nbody: 'bb.0: NOOP'", "<text>:3: error: expected `body: |`"),
        ("# Machine code for function f:\nbb.0:\n  NOOP", "<text>:1: error: the dump is cut off"),
        ("KILL x\n" * 50, "stopped after 20 errors"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_input(text, message):
    assert message in refusal(text, kind="mir")


def test_a_function_has_a_limit(monkeypatch):
    monkeypatch.setattr(mir, "MAX_FUNCTION_LINES", 5)
    assert "a function has more than 5 lines" in refusal("NOOP\n" * 6, kind="mir")


@pytest.mark.parametrize(
    "mention", ["%1 :gr32", "%1/* a */:gr32", "%1:gr32 /* %1:gr8 */", "%1:gr32\n# KILL %1:gr8"]
)
def test_a_class_holds_for_every_mention_and_comments_do_not_count(mention):
    (inst,) = insts(f"KILL %1, {mention}", kind="mir")
    assert [each.reg_class for each in inst.operands] == ["gr32", "gr32"]


def test_inline_assembly_without_its_string_gains_no_operand():
    assert shown("INLINEASM $0:[regdef]", kind="mir") == ["1: INLINEASM $0:[regdef]"]


def test_llvm_23():
    assert insts("%1:gr32 = lr-split COPY %0") == insts("%1:gr32 = COPY %0")
    assert insts("lr-split KILL %0") == insts("KILL %0")
    line = (
        'INLINEASM &"", sideeffect mayload attdialect, regdef:GR32 foldable, def %0,'
        " reguse tiedto:$0, %1(tied-def 3), clobber, implicit-def early-clobber $eflags, imm, 4,"
        " mem:m, %stack.0"
    )
    [inst] = insts(line)
    assert [each.value for each in inst.operands[1:6]] == [
        *(9, "regdef:GR32 foldable", "%0", "reguse tiedto:$0", "%1")
    ]
    assert [each.kind for each in inst.operands[1::2]] == [
        "imm",
        "reg",
        "reg",
        "reg",
        "imm",
        "frame-index",
    ]
    assert {each.kind for each in inst.operands[2::2]} == {"imm"}
    assert insts(format_inst(inst)) == [inst]
    assert "`regdef` is not a MIR operand" in refusal("KILL regdef", kind="mir")
