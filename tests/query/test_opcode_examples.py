"""An example in assembly for each opcode."""

from pathlib import Path

import pytest
from msgspec import structs

from schedpred import Model
from schedpred.frontend.loading import load_model
from schedpred.query.opcode_examples import OpcodeExamples
from schedpred.query.operand_spellings import spelling_of
from schedpred.target.description import OperandInfo, Shape
from support.models import bound


@pytest.fixture(scope="module")
def example():
    def register(name, reg_class, **more):
        return OperandInfo("reg", (name,), reg_class, reg_class, **more)

    operands = (
        register("dst", "GR32"),
        register("src1", "GR32", tied_to=0),
        register("src2", "GR8"),
        register("wide", "VR128X"),
        OperandInfo("imm", ("n",), type="u8imm"),
        OperandInfo("imm", ("odd",), type="PrintedByCpp"),
    )

    def example(asm):
        shapes = {"OP": Shape(operands, 1)}
        x86 = bound().target
        named = {n: structs.replace(r, asm_name=n.lower()) for n, r in x86.registers.items()}
        target = structs.replace(x86, opcodes=shapes, registers=named, assembly={"OP": asm})
        return OpcodeExamples(load_model(Model(target))).text("OP")

    return example


@pytest.mark.parametrize(
    ("asm", "text"),
    [
        ("op{l}\t{$src2, $src1, $dst|$dst, $src2}", "opl %cl, %eax, %eax"),
        ("op\t{$n, ${wide} {${dst:x}} {z}|$wide {z}}", "op $1, %xmm16 {%eax} {z}"),
        ("op{|w} \\{a|b\\} $$2", "op {a|b} $2"),
        ("op $odd, $missing", "op <odd>, <missing>"),
        ("# OP PSEUDO", ""),
    ],
)
def test_an_asm_string_is_filled_or_names_what_it_cannot_spell(example, asm, text):
    assert example(asm) == text


@pytest.mark.parametrize(
    ("type", "registers", "text"),
    [
        ("ZZ_h_mul_r", ["z0", "z1"], "{ z0.h, z1.h }"),
        ("VecListOne16b", ["q3"], "{ v3.16b }"),
        ("ZPR64ExtSXTW32", ["z2"], "z2.d, sxtw #2"),
        ("GPR64shifted16", ["x2"], "x2, lsl #1"),
        ("V128", [], None),
    ],
)
def test_aarch64_spells_an_operand_by_its_type(type, registers, text):
    assert spelling_of("AArch64", type, registers) == text


def test_a_described_target_uses_its_own_assembly():
    from schedpred.decode import decode

    model = load_model(Path(__file__).parents[2] / "examples" / "wren" / "wren_model.py")
    texts = {opcode: OpcodeExamples(model).text(opcode) for opcode in model.target.assembly}
    (batch,) = decode(model.target, "\n".join(texts.values()), "asm")
    assert [item.inst.opcode for item in batch.items] == list(texts) != []
