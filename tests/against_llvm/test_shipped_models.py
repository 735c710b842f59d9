"""The shipped models and their compiled C++, against libLLVM 22."""

import random

import pytest

from schedpred import Inst, Operand
from schedpred.frontend.loading import load_model
from schedpred.instruction import FORMS
from schedpred.query.answers import Evaluator
from support import stand_ins
from support.libllvm import HOOKS, TRIPLES, CompileError
from support.plugin import build_plugin, plugin_answers, plugin_source
from support.samples import plain_inst, random_inst
from support.tables import (
    assert_same_classes,
    assert_same_machine,
    assert_same_resolved,
    their_tables,
)

FORM_AND_COMPILER = [("mc", "g++"), ("mi", "clang++-22")]


@pytest.fixture(scope="module")
def znver():
    return load_model("znver")


@pytest.fixture(scope="module")
def exynos():
    return load_model("exynos_m3")


@pytest.mark.parametrize(("form", "compiler"), FORM_AND_COMPILER)
def test_zen_hooks_equal_libllvms_on_every_opcode(llvm, znver, form, compiler):
    insts = [
        plain_inst(znver.target, opcode, form, distinct)
        for opcode in znver.target.opcodes
        for distinct in (False, True)
    ]
    answers = llvm.ask("X86", znver.cpus, insts, build_plugin(llvm, znver, compiler=compiler))
    for cpu in znver.cpus:
        evaluator = Evaluator(znver, cpu)
        for inst, by_cpu in zip(insts, answers, strict=True):
            said = by_cpu[cpu]
            compiled = plugin_answers(znver, form, said)
            assert {hook: compiled[hook] for hook in HOOKS} == said.hooks, (cpu, inst)
            assert {hook: compiled[f"{hook} mask"] for hook in said.masks} == said.masks, (
                cpu,
                inst,
            )
            verdict = evaluator.verdict(inst)
            assert verdict.hooks == said.hooks, (cpu, inst)
            assert verdict.masks == {h: m for h, m in said.masks.items() if said.hooks[h]}
            assert bool(verdict.resolution.variants) == (said.cost is not None), (cpu, inst)
        assert sum(by_cpu[cpu].hooks["isDependencyBreaking"] for by_cpu in answers) > 70


def test_variants_cover_the_opcodes_that_libllvms_do_on_the_m3(llvm, exynos):
    insts = [plain_inst(exynos.target, opcode) for opcode in exynos.target.opcodes]
    answers = llvm.ask("AArch64", ["exynos-m3"], insts)
    varying = {i.opcode for i, said in zip(insts, answers, strict=True) if said["exynos-m3"].cost}
    assert varying == set(exynos.sched_model("exynos-m3").variant_trees)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["znver", "exynos_m3"])
def test_latencies_equal_libllvms(llvm, name, form):
    model, seeded = load_model(name), random.Random(1)
    opcodes = sorted(
        {opcode for each in model.sched_models for opcode in each.variant_trees} - {"COPY"}
    )
    insts = [random_inst(seeded, model, opcode, form) for opcode in opcodes for _ in range(60)]
    if name == "exynos_m3":
        insts += [
            Inst.of("COPY", a, b, form=form) for a in ("X0", "D0") for b in ("W1", "Q1", "Z0")
        ]
    answers = llvm.ask(model.target.name, model.cpus, insts)
    costs = set()
    _, tables = their_tables(llvm, TRIPLES[model.target.name], model.cpus)
    for cpu, table in zip(model.cpus, tables, strict=True):
        evaluator = Evaluator(model, cpu)
        for inst, by_cpu in zip(insts, answers, strict=True):
            found = evaluator.verdict(inst).resolution
            if found.variants:
                theirs = by_cpu[cpu].cost
                assert (found.latency, found.uops, found.write_latencies) == theirs, (cpu, inst)
                assert assert_same_resolved(found, by_cpu[cpu], table, (cpu, inst))
                costs.add(theirs)
            else:
                assert by_cpu[cpu].cost is None
    assert len(costs) >= 3


@pytest.mark.parametrize(("form", "compiler"), FORM_AND_COMPILER)
def test_exynos_helpers_compile_and_agree_with_evaluation(llvm, exynos, form, compiler):
    seeded = random.Random(2)
    opcodes = sorted({op for f in exynos.functions.values() for op in exynos.lowering.mentioned(f)})
    insts = [random_inst(seeded, exynos, op, form) for op in [*opcodes, "BLR"] for _ in range(30)]
    plugin = build_plugin(llvm, exynos, stand_ins.AARCH64, compiler)
    evaluator, true_once = Evaluator(exynos, "exynos-m3"), set()
    for inst, said in zip(
        insts, llvm.ask("AArch64", exynos.cpus, insts, plugin, False), strict=True
    ):
        expected = {f"{name}()": each for name, each in evaluator.verdict(inst).predicates.items()}
        assert plugin_answers(exynos, form, said["exynos-m3"]) == expected, inst
        true_once |= {name for name, answer in expected.items() if answer}
    assert len(true_once) == len(exynos.functions) == 12


@pytest.mark.parametrize("form", FORMS)
def test_compiled_lea_check_reads_nothing_that_is_not_there(llvm, znver, form):
    symbol = Operand("expr" if form == "mc" else "global", "sym")
    cases = {
        ("RCX", "RAX", 1, "RBX", 8, None): True,
        ("RCX", "RAX", 1, "RBX", 0, None): False,
        ("RCX", "RAX", 1, None, 8, None): False,
        ("RCX", "RAX", 1, "RBX", symbol, None): form == "mi",
        ("RCX", "RAX", 1, "RBX"): False,
        (1, 2, 3, 4, 5): False,
        (): False,
    }
    insts = [Inst.of("LEA64r", *operands, form=form) for operands in cases]
    answers = llvm.ask("X86", ["znver3"], insts, build_plugin(llvm, znver), ask_llvm=False)
    compiled = [plugin_answers(znver, form, each["znver3"]) for each in answers]
    assert [each["isThreeOperandsLEA()"] for each in compiled] == list(cases.values())


@pytest.mark.parametrize(("register", "fast"), [("X1", True), ("LR", False)])
def test_branch_link_example(exynos, register, fast):
    verdict = Evaluator(exynos, "exynos-m3", ["M3BranchLinkFastPred"]).verdict(
        Inst.of("BLR", register)
    )
    assert verdict.predicates["M3BranchLinkFastPred"] is fast
    assert verdict.resolution.latency == (1 if fast else 2)


def test_another_major_version_is_refused(llvm, znver):
    another = "#undef LLVM_VERSION_MAJOR\n#define LLVM_VERSION_MAJOR 21\n"
    with pytest.raises(CompileError, match="These hooks are for LLVM 22"):
        llvm.build(plugin_source(llvm, znver, another), "-E")


@pytest.mark.parametrize("name", ["znver", "exynos_m3"])
def test_every_opcode_has_libllvms_class(llvm, name):
    model = load_model(name)
    class_of, tables = their_tables(llvm, TRIPLES[model.target.name], model.cpus)
    for cpu, table in zip(model.cpus, tables, strict=True):
        assert_same_machine(model.sched_model(cpu), table)
        counts = assert_same_classes(model.sched_model(cpu), class_of, table)
        assert counts["valid"] > 2900 and counts.total() == len(class_of)
