"""schedpred show"""

import subprocess
import sys
from pathlib import Path

import pytest

from schedpred import ast
from schedpred.frontend.loading import load_model
from schedpred.view.outline import lay_out
from schedpred.view.show import show
from support.libllvm import root_td
from support.models import bound

ROOT = Path(__file__).parents[2]
WREN = "examples/wren/wren_model.py"


def page(model, name=None, cpus=()):
    """On one line, so that a test need not know where lines break."""
    return " ".join(lay_out(show(model, name, cpus)).split())


@pytest.fixture(scope="module")
def znver():
    return load_model("znver")


def test_the_overview_lists_cpus_hooks_predicates_and_variants(znver):
    text = page(znver)
    assert "Znver4Model: znver4, znver5 opcodes: isZeroIdiom 110," in text
    assert "isDependencyBreaking, which first asks isZeroIdiom" in text
    assert all(name in text for name in (*znver.predicates, *znver.variants))
    assert "Znver1Model" not in page(znver, cpus=["znver5"])


def test_a_predicate_as_written_simplified_and_used(cli):
    assert cli("show", "--model", WREN, "SameSources", cwd=ROOT).stdout.splitlines()[1:] == [
        "  as written",
        '    CheckSameRegOperand("src1", "src2")',
        "  simplified",
        "    CMP",
        "      when operands 0 and 1 are the same register",
        "    SUB, XOR",
        "      when operands 1 and 2 are the same register",
        "    any other opcode",
        "      depends on where the opcode has the named operands",
        "  used by",
        "    hook isZeroIdiom on Wren1Model (wren1), 1 opcode",
        "    hook isZeroIdiom on Wren2Model (wren2), 2 opcodes",
        "    hook isDependencyBreaking on Wren2Model (wren2), 1 opcode",
        "    variant W2Zeroing on Wren2Model (wren2), 2 opcodes",
    ]


def test_simplifying_drops_what_is_decided():
    small = ast.CheckImmOperandLT(2, 4) & ast.CheckIsImmOperand(2) & ast.CheckImmOperandLT(2, 9)
    text = page(bound(predicates=[small.named("Small")]), "Small")
    assert text.endswith("simplified every opcode when operand 2 is below 4 used by nothing")


def test_users_are_found_through_other_predicates(znver):
    text = page(znver, "isThreeOperandsLEA")
    assert "used by predicate SlowLEAPredicate variant Zn3WriteLEA on Znver3Model" in text
    assert "on MCInst when" in text
    assert "operand 4 is a global" in text.partition("on MachineInstr when")[2]


def test_an_opcode_has_its_operands_and_each_cpus_say():
    text = page(load_model(ROOT / WREN), "LW")
    assert "0 out dst register GPR 1 in addr.base register GPR, memory 2 in addr.offset" in text
    assert "addr.offset immediate -2048 to 2047, memory" in text
    assert "W2StackLoad (latency 1, 1 micro-op): when operand 1 is SP" in text
    assert "W2OtherLoad (latency 4, 1 micro-op): otherwise" in text
    assert "Wren1Model (wren1) latency 3, 1 micro-op, reciprocal throughput 1.00" in text
    assert page(bound(), "ADD32rr").endswith("nothing recorded on: TestModel (znver3)")


def test_a_cpu_has_its_idioms(znver):
    text = page(znver, "bdver4")
    assert "CMP32rr, CMP64rr true, freeing all explicit inputs: when operands 0 and 1 are" in text
    assert "true through isZeroIdiom" in text
    assert "isOptimizableRegisterMove: never" in text
    assert "the model says nothing of it" in page(znver, "haswell")


def test_masks_defaults_and_classes_that_never_hold():
    declaration = ast.STIPredicateDecl(
        "isCheap", ast.CheckNumOperands(1), updates_opcode_mask=True, expand_for_mc=False
    )
    classes = [
        ast.DepBreakingClass("SBB32rr", operands=[1, 2, 9]),
        ast.DepBreakingClass("NOOP", ast.FalsePred),
    ]
    text = page(bound(ast.STIPredicate(declaration, classes)), "isCheap")
    assert "SBB32rr true, freeing operand 2, EFLAGS, bit 9: on MachineInstr always" in text
    assert "NOOP true, freeing all explicit inputs: on MachineInstr never" in text
    assert "any other opcode true by default: on MachineInstr when the operand count is 1" in text


def test_a_variant_shows_arms_in_the_order_that_llvm_tries_them():
    arms = [
        ast.SchedVar(ast.NoSchedPred, ast.SchedWriteRes("Slow", latency=3)),
        ast.SchedVar(ast.CheckOpcode("NOOP"), ast.SchedWriteRes("Free", latency=0)),
        ast.SchedVar(ast.SchedPredicate("TII->isOdd(*MI)"), ast.SchedWrite("Odd")),
    ]
    text = page(bound(ast.InstRW(ast.SchedWriteVariant("V", arms), "NOOP RET64")), "V")
    assert "NOOP Free (latency 0, 1 micro-op): always RET64 Odd (Odd has no WriteRes" in text
    assert text.endswith("`TII->isOdd(MI)` is true Slow (latency 3, 1 micro-op): otherwise")


def test_an_unused_variant_says_so(znver):
    assert page(znver, "Zn4WriteVZeroIdiomALUZ").endswith("applies to no opcode on these CPUs")


def test_registers_classes_and_features():
    wren = load_model(ROOT / WREN)
    assert page(wren, "R2") == "register R2 assembly: r2 part of: P1 classes: GPR"
    assert page(wren, "PAIR") == "register class PAIR members: P1, P2, P3"
    assert page(wren, "renaming") == "feature renaming implies: multiply CPUs: wren2"


def test_a_mnemonic_leads_to_its_opcodes():
    assert page(load_model("exynos_m3"), "madd") == "mnemonic madd 2 opcodes: MADDWrrr, MADDXrrr"


def test_a_mistyped_name_gets_near_ones(cli):
    result = cli("show", "--model", "znver", "xor32rr")
    assert (result.returncode, result.stdout) == (2, "")
    assert "did you mean XOR32rr" in result.stderr


def test_a_models_text_cannot_steer_the_terminal():
    name = "P\x1b[2J"
    text = page(bound(predicates=[ast.CheckNonPortable("f(\x1b[0m)").named(name)]), name)
    assert "\x1b" not in text
    assert "P\\x1b[2J" in text


def test_no_page_of_a_shipped_model_imports_a_slow_library():
    script = """
import sys
from schedpred.frontend.loading import SHIPPED, load_model
from schedpred.view.show import show
for model in map(load_model, SHIPPED):
    opcodes = {opcode for each in model.sched_models for opcode in each.variant_trees}
    for name in (None, *model.cpus, *model.hooks, *model.predicates, *model.variants, *opcodes):
        assert show(model, name)
print(sorted({"sympy", "networkx", "z3", "jinja2"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize("target", ["X86", "AArch64", "ARM", "RISCV", "PPC"])
def test_every_name_of_an_imported_model_has_a_page(target):
    model = load_model(root_td(21, target))
    sched_models = [each.declared.name for each in model.sched_models]
    opcodes = list(model.target.opcodes)[::97]
    for name in (*sched_models, *model.hooks, *model.predicates, *model.variants, *opcodes):
        assert name in page(model, name)


def test_the_overview_of_a_cpu_has_only_its_variants(cli):
    shown = cli("show", "-m", "znver", "--cpu", "znver3").stdout
    assert "Zn3WriteLEA" in shown and "Zn4WriteLEA" not in shown
