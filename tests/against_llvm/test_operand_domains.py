"""The operand tables against LLVM: they may allow too much, but never leave anything out."""

import random
import re
import subprocess
from collections import Counter
from contextlib import suppress
from functools import cache
from pprint import pformat

import pytest

from schedpred import Inst, SchedpredError
from schedpred.decode import DecodeOptions, decode
from schedpred.frontend.loading import load_model
from schedpred.target.slots import FRAME_INDEX, SYMBOL_KINDS, Layouts
from support import libllvm
from support.models import bound

TARGETS = ["X86", "AArch64", "ARM", "RISCV"]
FEATURES = {"X86": "+avx512vl", "AArch64": "+sve2", "ARM": "+neon", "RISCV": "+v,+d,+m,+c,+zba"}
X86_OPCODE_MAPS = [bytes.fromhex(each) for each in ("", "0f", "660f", "c5", "c4e2", "62f27d", "67")]
# What llvm-stress never writes: globals, calls, tables and stack slots with an offset.
ADDRESSES = """
@g = dso_local global [64 x i32] zeroinitializer
@d = dso_local global double 0.0
declare void @use(ptr, i32, double)
define i32 @f(i32 %i, ptr %p, i64 %n) {
  %stack = alloca [600 x i32]
  %near = getelementptr i32, ptr %stack, i32 3
  %half = load i16, ptr %near
  %wide = sext i16 %half to i32
  %far = getelementptr i32, ptr @g, i32 %i
  %a = load i32, ptr %far
  %b = load i32, ptr getelementptr (i32, ptr @g, i32 5)
  %x = load double, ptr @d
  %y = fadd double %x, 1.234
  %sum = add i32 %a, %wide
  store i32 %b, ptr %near
  call void @use(ptr %near, i32 %sum, double %y)
  store ptr @g, ptr %p
  ret i32 %sum
}
"""
# Assembly with a symbol wherever a table says that one can stand.
SYMBOLS = {
    "X86": "leaq s(%rax),%rcx; adcl $s,%ecx; pshufd $s,%xmm0,%xmm1; movb $s,%cl; movq $s,%rcx",
    "AArch64": "add x0,sp,:lo12:s; movz x0,#:abs_g1:s; ldr x0,[x1,:lo12:s]",
    "ARM": "ldr r0,s; ldrh r0,s; vldr d0,s",
    "RISCV": "addi a0,a1,%lo(s); lui a0,%hi(s); lw a0,%lo(s)(a1)",
}


@cache
def model_and_tools(name, imported):
    if imported:
        return load_model(libllvm.root_td(21, name)), libllvm.llvm21().bin
    return bound(target=name, cpus="generic"), libllvm.llvm22().bin


@pytest.fixture(params=[*((n, False) for n in TARGETS[:2]), *((n, True) for n in TARGETS)], ids=str)
def subject(request):
    return model_and_tools(*request.param)


def misfit(slot, operand, form):
    """What the slot leaves out of this operand, if anything."""
    if operand.kind not in ("reg", "imm"):
        wanted = FRAME_INDEX if operand.kind == FRAME_INDEX else SYMBOL_KINDS[form][0]
        return None if wanted in slot.kinds else operand.kind
    if operand.kind not in slot.kinds:
        return operand.kind
    if operand.kind == "imm":
        known = isinstance(operand.value, int)
        outside = known and not any(low <= operand.value <= high for low, high in slot.values)
        return "value" if outside else None
    if not operand.value:
        return None if slot.no_register else "noreg"
    physical = not operand.value.startswith("%") and slot.registers is not None
    return operand.value if physical and operand.value not in slot.registers else None


def misfits(model, insts):
    layouts, found, checked = Layouts(model.target, model.meanings), {}, Counter()
    for inst in insts:
        shape = model.target.opcodes[inst.opcode]
        if shape.namespace:
            continue
        checked[inst.opcode] += 1
        if not layouts.occurs(inst.opcode, inst.form):
            found[inst.opcode, inst.form] = str(inst)
        layout = layouts.of(inst.opcode, inst.form, sure=False)
        for index, operand in enumerate(inst.operands):
            slot = layout.slot(index)
            declared = index < len(shape.operands) or (slot and inst.form == "mc")
            if declared and (what := misfit(slot, operand, inst.form)):
                info = shape.operands[min(index, len(shape.operands) - 1)]
                found.setdefault((info.type or info.reg_class, what), str(inst))
    return found, len(checked)


def decoded(model, tools, text, kind):
    found = set()
    # Bad lines are reported after the good ones.
    with suppress(SchedpredError):
        for batch in decode(model.target, text, kind, DecodeOptions(llvm_bin=tools)):
            found.update(item.inst for item in batch.items)
    return found


def what_llvm_mc_takes(model, tools, text, *options):
    triple, features = libllvm.TRIPLES[model.target.name], FEATURES[model.target.name]
    command = [tools / "llvm-mc", f"-triple={triple}", f"-mattr={features}", *options]
    return subprocess.run(command, input=text, capture_output=True, text=True).stdout


def test_random_encodings_fit(subject):
    model, tools = subject
    seeded, is_x86 = random.Random(1), model.target.name == "X86"
    codes = [
        seeded.choice(X86_OPCODE_MAPS) + seeded.randbytes(9) if is_x86 else seeded.randbytes(4)
        for _ in range(3_000 if model.target.shipped else 30_000)
    ]
    text = "".join(f"[{' '.join(map(hex, code))}]\n" for code in codes)
    disassembled = what_llvm_mc_takes(model, tools, text, "-disassemble", "-show-encoding")
    insts = decoded(model, tools, what_llvm_mc_takes(model, tools, disassembled), "asm")
    # x86's disassembler also takes encodings on which the CPU traps.
    if not is_x86:
        encodings = "\n".join(re.findall(r"encoding: \[(.*)\]", disassembled))
        insts |= decoded(model, tools, encodings, "hex")
    found, opcodes = misfits(model, insts)
    assert opcodes > 250
    assert not found, pformat(found, width=200)


def test_compiled_code_fits(subject):
    model, tools = subject
    stress = ([tools / "llvm-stress", f"-seed={seed}", "-size=150"] for seed in range(2))
    name = model.target.name
    llc = [tools / "llc", f"-mtriple={libllvm.TRIPLES[name]}", f"-mattr={FEATURES[name]}"]
    insts = set()
    for module in [ADDRESSES, *(subprocess.check_output(each, text=True) for each in stress)]:
        for stage in ("machine-scheduler", "livedebugvalues"):
            mir = subprocess.check_output([*llc, f"-stop-before={stage}"], input=module, text=True)
            insts |= decoded(model, tools, mir, "mir")
    found, opcodes = misfits(model, insts)
    assert opcodes > 50
    assert any(operand.kind == FRAME_INDEX for inst in insts for operand in inst.operands)
    assert not found, pformat(found, width=200)


def test_symbols_stand_where_the_tables_say(subject):
    model, tools = subject
    insts = decoded(model, tools, SYMBOLS[model.target.name].replace(";", "\n"), "asm")
    layouts = Layouts(model.target, model.meanings)
    assert len(insts) >= 3
    for inst in insts:
        [index] = [i for i, operand in enumerate(inst.operands) if operand.kind == "expr"]
        # The shipped X86 lacks the types of its immediates, so there it is only not ruled out.
        sure = not model.target.shipped
        assert "expr" in layouts.of(inst.opcode, "mc", sure).slots[index].kinds, inst


def test_no_table_takes_a_declared_register_for_an_immediate(subject):
    model, _ = subject
    layouts = Layouts(model.target, model.meanings)
    by_shape = {shape: opcode for opcode, shape in model.target.opcodes.items()}
    wrong = {
        (opcode, index)
        for opcode in by_shape.values()
        for index, info in enumerate(model.target.opcodes[opcode].operands)
        if info.kind != "any" and info.kind not in layouts.of(opcode, "mi", True).slots[index].kinds
    }
    assert wrong == set()


def test_a_misfit_is_seen():
    model = bound()
    wrong = Inst.of("LEA64r", "RAX", "AL", 3, None, "RCX", None)
    assert {what for _, what in misfits(model, [wrong])[0]} == {"AL", "value", "reg"}
