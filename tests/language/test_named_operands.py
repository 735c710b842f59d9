"""Operands by name mean what their indices do, on a Python target and on an imported one."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
from msgspec import structs

from schedpred import Inst, Operand
from schedpred.emit.cpp import emit_cpp
from schedpred.emit.enums import emit_enums
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.query.answers import Evaluator
from schedpred.target.packing import shipped_target
from support.libllvm import root_td
from support.models import save
from support.plugin import build_plugin, plugin_answers
from support.samples import random_inst

WREN = Path(__file__).parents[2] / "examples" / "wren"


def twins(tmp_path, target, cpu, *versions):
    """A model file for each list of classes."""
    shutil.copy(WREN / "wren_isa.py", tmp_path)
    return [
        save(
            tmp_path / f"model{n}.py",
            f"""
            import wren_isa
            hook = IsDepBreakingFunction([{classes}])
            model = Model({target}, [SchedMachineModel("M", "{cpu}", [hook])])
            """,
        )
        for n, classes in enumerate(versions)
    ]


WREN_TWINS = (
    "wren_isa.target",
    "wren2",
    'DepBreakingClass("XOR CMP MAC", CheckSameRegOperand("src1", "src2"), ["src2"]),'
    'DepBreakingClass("LW PREFETCH", CheckRegOperand("addr.base", "SP")'
    ' & CheckZeroOperand("offset"))',
    'DepBreakingClass("XOR", CheckSameRegOperand(1, 2), [1]),'
    'DepBreakingClass("CMP", CheckSameRegOperand(0, 1), [1]),'
    'DepBreakingClass("MAC", CheckSameRegOperand(2, 3), [2]),'
    'DepBreakingClass("LW", CheckRegOperand(1, "SP") & CheckZeroOperand(2)),'
    'DepBreakingClass("PREFETCH", CheckRegOperand(0, "SP") & CheckZeroOperand(1))',
)


def x86_twins():
    return (
        repr(str(root_td(21, "X86"))),
        "znver4",
        'DepBreakingClass("XOR32rr CMP32rr VPXORDZrrk", CheckSameRegOperand("src1", "src2"))',
        'DepBreakingClass("XOR32rr", CheckSameRegOperand(1, 2)),'
        'DepBreakingClass("CMP32rr", CheckSameRegOperand(0, 1)),'
        'DepBreakingClass("VPXORDZrrk", CheckSameRegOperand(3, 4))',
    )


@pytest.mark.parametrize("case", [lambda: WREN_TWINS, x86_twins], ids=["python", "imported"])
def test_a_named_predicate_equals_its_indexed_twin(cli, tmp_path, case):
    target, cpu, by_name, by_index = case()
    slip = by_index.replace("CheckSameRegOperand(0, 1)", "CheckSameRegOperand(1, 2)")
    named, indexed, slipped = twins(tmp_path, target, cpu, by_name, by_index, slip)
    same = cli("diff", named, indexed, "--format", "json")
    assert (same.returncode, json.loads(same.stdout)["changes"]) == (0, [])
    assert emit_cpp(load_model(named)) == emit_cpp(load_model(indexed))
    changes = json.loads(cli("diff", named, slipped, "--format", "json").stdout)["changes"]
    assert changes
    assert all(opcode.startswith("CMP") for each in changes for opcode in each["opcodes"])


def test_exported_tablegen_has_indices(cli, tmp_path):
    # llvm-tblgen miscompiles this mask, so the export refuses it.
    named, _ = twins(tmp_path, *(each.replace(', ["src2"]', "") for each in WREN_TWINS))
    text = cli("emit", "--model", named, "--format", "td").stdout
    assert {"1, 2", "0, 1", "2, 3"} == set(re.findall(r"CheckSameRegOperand<(.*?)>", text))


@pytest.mark.parametrize("form", ["mc", "mi"])
def test_the_compiled_hooks_of_a_python_target_agree_with_eval(llvm, form):
    """libLLVM lacks Wren, so X86's opcodes, registers and CPUs of the same numbers stand in."""
    model = load_model(WREN / "wren_model.py")
    wren, x86 = model.target, shipped_target("X86")
    numbered = re.findall(r"(\w+) = \d+,", llvm.enums("X86"))
    own = [name for name in numbered[: len(x86.opcodes)] if not x86.opcodes[name].namespace]
    opcodes = dict(zip(wren.opcodes, own, strict=False))
    registers = dict(zip(wren.registers, x86.register_numbering, strict=False))
    cpus = {cpu: x86.cpus_by_id[each.id][0] for cpu, each in wren.processors.items()}
    # The hooks check that the CPUs with their processor IDs are theirs.
    both = {**wren.processors, **{cpus[cpu]: each for cpu, each in wren.processors.items()}}
    on_x86 = load_model(model.model, LoadOptions(target=structs.replace(wren, processors=both)))
    plugin = build_plugin(llvm, on_x86, enums=emit_enums(wren).replace("#pragma once", ""))

    rng = random.Random(7)
    insts = [random_inst(rng, model, opcode, form) for opcode in list(wren.opcodes) * 40]
    if form == "mi":
        typed = ([Operand("reg", f"%{n}", type=each) for n in range(3)] for each in ("s32", "s64"))
        insts += [Inst.of("SHL", *operands, form=form) for operands in typed]
    stand_ins = [
        Inst.of(opcodes[i.opcode], *(registers.get(o.value, o) for o in i.operands), form=form)
        for i in insts
    ]
    answers = llvm.ask("X86", list(cpus.values()), stand_ins, plugin, ask_llvm=False)
    ever_true = set()
    for cpu, stand_in in cpus.items():
        evaluator = Evaluator(model, cpu)
        for inst, said in zip(insts, answers, strict=True):
            verdict = evaluator.verdict(inst)
            ours = verdict.hooks | {f"{name}()": each for name, each in verdict.predicates.items()}
            compiled = plugin_answers(model, form, said[stand_in])
            assert ours == {name: compiled[name] for name in ours}, (cpu, str(inst))
            ever_true.update(name for name in ours if ours[name])
    assert set(ours) - ever_true == ({"isWordShift()"} if form == "mc" else set())
