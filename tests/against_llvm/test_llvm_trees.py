"""LLVM's own targets, imported and judged by libLLVM 21.1.0. These need LLVM's sources."""

import json
import random
import subprocess
from functools import cache
from pathlib import Path

import pytest

from schedpred import Inst, Model, ast
from schedpred.emit.cpp import emit_cpp
from schedpred.emit.td.writer import emit_tablegen
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.instruction import FORMS
from schedpred.language.node import walk
from schedpred.query.answers import Evaluator
from schedpred.sema.miscompiles import miscompiles
from schedpred.sema.tblgen_order import reorderings
from schedpred.smt.solver import Solver
from support.libllvm import HOOKS, TRIPLES, llvm21, llvm_tree, root_td
from support.plugin import build_plugin, plugin_answers
from support.samples import plain_inst, random_inst
from support.tables import assert_same_resolved, their_tables

OTHER_TARGETS = """
    AMDGPU AMDGPU/R600 ARC AVR BPF CSKY DirectX Hexagon Lanai LoongArch M68k MSP430 Mips NVPTX
    SPIRV Sparc SystemZ VE WebAssembly XCore Xtensa
"""


@cache
def imported(version, target):
    return load_model(root_td(version, target))


@pytest.mark.parametrize("target", TRIPLES)
@pytest.mark.parametrize("version", [13, 16, 19, 20, 21])
def test_five_targets_of_five_releases_import_and_emit(version, target):
    model = imported(21, target) if version == 21 else load_model(root_td(version, target))
    assert (model.target.name, model.target.llvm_version) == (target, version)
    text = emit_cpp(model)
    assert all(f"::{name}(" in text for name in (*model.hooks, *model.functions))
    first_with_variants = {"PPC": 16, "RISCV": 19}.get(target, 13)
    assert bool(model.variants) == (version >= first_with_variants)
    exported = emit_tablegen(model)
    assert [name for name in model.variants if f"def {name} " not in exported] == []
    assert not [each for each in model.nodes if "anonymous" in each.record]


@pytest.mark.parametrize("target", OTHER_TARGETS.split())
def test_every_other_target_imports_and_emits(target):
    folder, _, name = target.partition("/")
    model = load_model(llvm_tree(21) / "lib" / "Target" / folder / f"{name or folder}.td")
    assert len(model.target.opcodes) > 300
    assert model.target.registers and model.cpus
    assert f"Scheduling predicates for {model.target.name}" in emit_cpp(model)
    assert f" for {model.target.name}, written by schedpred" in emit_tablegen(model)


@pytest.mark.parametrize("target", TRIPLES)
def test_the_description_equals_libllvms(target):
    source = (Path(__file__).parents[2] / "scripts" / "describe_target.cpp").read_text()
    for in_22, in_21 in {
        "MII.getOpRegClassID(Operand, STI.getHwMode(MCSubtargetInfo::HwMode_RegInfo))": (
            "Operand.isLookupPtrRegClass() ? -1 : Operand.RegClass"
        ),
        "createMCRegInfo(TT": "createMCRegInfo(TT.str()",
        "createMCSubtargetInfo(TT": "createMCSubtargetInfo(TT.str()",
        "createMCAsmInfo(MRI, TT": "createMCAsmInfo(MRI, TT.str()",
    }.items():
        source = source.replace(in_22, in_21)
    theirs = json.loads(subprocess.check_output([llvm21().build(source), TRIPLES[target]]))
    ours = imported(21, target).target

    assert set(ours.opcodes) == {each["name"] for each in theirs["opcodes"]}
    flags = ("early_clobber", "predicate", "optional_def")
    for opcode in theirs["opcodes"]:
        shape = ours.opcodes[opcode["name"]]
        assert [
            (each.reg_class, -1 if each.tied_to is None else each.tied_to, each.flags & {*flags})
            for each in shape.operands
        ] == [
            (each["class"], each["tied_to"], {flag for flag in flags if each[flag]})
            for each in opcode["operands"]
        ], opcode["name"]
        assert (shape.num_defs, shape.variadic, shape.implicit_defs, shape.implicit_uses) == (
            opcode["defs"],
            opcode["variadic"],
            tuple(opcode["implicit_defs"]),
            tuple(opcode["implicit_uses"]),
        ), opcode["name"]
        assert ("isBranch" in shape.attributes) == ("isBranch" in opcode["attributes"])
    assert list(ours.register_numbering) == [each["name"] for each in theirs["registers"]]
    for register in theirs["registers"]:
        # LLVM also counts the tuples that lie within a tuple.
        declared = set(ours.registers[register["name"]].sub_registers)
        assert declared <= set(register["parts"]) and bool(declared) == bool(register["parts"])
    for name, members in ours.register_classes.items():
        assert name.startswith("class_") or list(members) == theirs["classes"][name], name
    spelled = {
        name
        for name, each in ours.features.items()
        if name != each.record or name in theirs["features"]
    }
    assert {name: spelled & {*ours.features[name].implies} for name in spelled} == {
        name: set(implies) for name, implies in theirs["features"].items()
    }
    for cpu, facts in theirs["processors"].items():
        own = ours.processors[cpu]
        assert (own.id, spelled & {*own.features}) == (facts["id"], set(facts["features"])), cpu


def ask(model, cpus, insts, plugin=None):
    # A MachineFunction for a 64-bit triple is refused on a 32-bit CPU.
    triple = {"X86": "i386-linux-gnu"}.get(model.target.name)
    narrow = [cpu for cpu in cpus if "32bit" in model.target.features_of(cpu)]
    narrow = narrow if model.target.name == "RISCV" else []
    answers = [{} for _ in insts]
    for group, own in (([c for c in cpus if c not in narrow], triple), (narrow, "riscv32")):
        said = llvm21().ask(model.target.name, group, insts, plugin, triple=own) if group else ()
        for whole, part in zip(answers, said, strict=False):
            whole.update(part)
    return answers


@pytest.mark.parametrize("form", FORMS)
def test_x86_hooks_equal_libllvms_on_every_cpu_and_opcode(form):
    model = imported(21, "X86")
    assert not model.reads_features  # So the CPUs of one processor ID evaluate alike.
    plugin = build_plugin(llvm21(), model)
    insts = [
        plain_inst(model.target, opcode, form, distinct)
        for opcode in model.target.opcodes
        for distinct in (False, True)
    ]
    idioms = 0
    for sched_model in model.sched_models:
        evaluator = Evaluator(model, sched_model.cpus[0])
        for inst, by_cpu in zip(insts, ask(model, sched_model.cpus, insts, plugin), strict=True):
            said, *others = by_cpu.values()
            assert all(each == said for each in others), inst
            compiled, verdict = plugin_answers(model, form, said), evaluator.verdict(inst)
            assert {hook: compiled[hook] for hook in HOOKS} == verdict.hooks == said.hooks, inst
            assert {hook: compiled[f"{hook} mask"] for hook in said.masks} == said.masks, inst
            assert verdict.masks == {h: m for h, m in said.masks.items() if said.hooks[h]}, inst
            idioms += said.hooks["isZeroIdiom"]
    assert idioms > 600


@pytest.mark.parametrize("target", TRIPLES)
def test_variants_apply_where_libllvms_do(target):
    model = imported(21, target)
    cpus = [each.cpus[0] for each in model.sched_models]
    insts = [Inst.of(opcode, *[0] * 12) for opcode in model.target.opcodes]
    answers = ask(model, cpus, insts)
    for cpu in cpus:
        varying = {inst.opcode for inst, said in zip(insts, answers, strict=True) if said[cpu].cost}
        assert varying == set(model.sched_model(cpu).variant_trees), cpu


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("target", TRIPLES)
def test_latencies_equal_libllvms_or_are_unknown_with_a_reason(target, form):
    model, seeded = imported(21, target), random.Random(1)
    _, rows = their_tables(llvm21(), TRIPLES[target], [each.cpus[0] for each in model.sched_models])
    tables = dict(zip(model.sched_models, rows, strict=True))
    counts = {"whole": 0, "equal": 0, "unknown": 0, "unresolved": 0}
    for sched_model in (each for each in model.sched_models if each.variant_trees):
        own = sched_model.cpus
        evaluators = [Evaluator(model, cpu) for cpu in own]
        decided = []
        for inst in (
            random_inst(seeded, model, op, form) for op in [*sched_model.variant_trees] * 30
        ):
            if form == "mc" and inst.opcode == "COPY":
                inst = Inst.of("COPY", *seeded.choices(model.target.register_numbering, k=2))
            elif inst.opcode == "COPY":
                continue  # Its operands have no class to draw from.
            found = evaluators[0].verdict(inst).resolution
            if found.latency is None and found.reason.startswith("depends on"):
                counts["unknown"] += len(own)
            elif form == "mc" or found.reason != "no arm takes the instruction":
                decided.append(inst)  # On a MachineInstr, LLVM would abort.
        for inst, by_cpu in zip(decided, ask(model, own, decided) if decided else (), strict=True):
            for evaluator in evaluators:
                found, theirs = evaluator.verdict(inst).resolution, by_cpu[evaluator.cpu].cost
                if found.latency is not None:
                    assert found.latency == theirs[0], (evaluator.cpu, inst)
                    assert found.uops == theirs[1] or (found.uops is None and found.reason)
                    assert found.write_latencies == theirs[2] or (
                        found.write_latencies is None and found.reason
                    ), (evaluator.cpu, inst)
                    counts["equal"] += 1
                    said, table = by_cpu[evaluator.cpu], tables[sched_model]
                    counts["whole"] += assert_same_resolved(found, said, table, (own, inst))
                elif found.reason:
                    assert theirs == "unresolved", (evaluator.cpu, inst, found)
                    counts["unresolved"] += 1
                else:
                    raise AssertionError((evaluator.cpu, inst, found))
    print(target, form, counts)
    assert counts["equal"] >= counts["whole"] > 100


@pytest.mark.parametrize("target", TRIPLES)
def test_llvms_own_models_have_nothing_that_tblgen_builds_wrongly(target):
    model = imported(21, target)
    assert list(miscompiles(model)) == []
    solver = Solver(model.target, model.meanings)
    for sched_model in model.sched_models:
        for opcode in sched_model.variant_trees:
            for each in reorderings(sched_model, opcode, "mi"):
                assert not solver.possible(each.condition, opcode, "mi"), (sched_model.cpus, opcode)


def test_declarations_are_placed_where_they_are_written():
    for target in TRIPLES:
        lines = cache(lambda file: Path(file).read_text().splitlines())
        model = imported(21, target)
        for node in model.all(ast.OperandCheck):
            assert Path(node.location.file).parent == root_td(21, target).parent, node
        for node in (*model.functions.values(), *model.model.predicates):
            assert "def" in lines(node.location.file)[node.location.line - 1], node


def test_a_shipped_model_binds_to_a_tree_and_pastes_into_it(tmp_path):
    """Zen 3's hooks and variants, exported in place of LLVM's own, go through its llvm-tblgen."""
    root = root_td(21, "X86")
    model = load_model("znver", LoadOptions(target=root))
    assert model.sched_model("znver3").id == imported(21, "X86").sched_model("znver3").id
    assert "LLVM_VERSION_MAJOR" not in emit_cpp(model)
    hooks = model.sched_model("znver3").declarations(ast.STIPredicate)
    assert {type(each) for each in walk(hooks)} >= {ast.DepBreakingClass}
    # Alder Lake has no idioms, so nothing of LLVM's is in the way.
    fork = load_model(Model(model.target, [ast.SchedMachineModel("M", "alderlake", hooks)]))
    pasted = emit_tablegen(fork).replace("ZeroIdiomPredicate", "SameSourcesPredicate")
    (tmp_path / "Fork.td").write_text(f'include "X86.td"\n{pasted}')
    include = [root.parent, llvm_tree(21) / "include"]
    again = load_model(tmp_path / "Fork.td", LoadOptions(include=include))
    assert again.sched_model("alderlake").classes == model.sched_model("znver3").classes
    command = [llvm21().bin / "llvm-tblgen", "-gen-subtarget", *(f"-I{each}" for each in include)]
    text = subprocess.check_output([*command, tmp_path / "Fork.td"], text=True)
    assert f"ProcessorID == {again.sched_model('alderlake').id}" in text


def test_the_likely_root_is_named(cli):
    folder = root_td(21, "X86").parent
    run = cli("emit", "--model", folder / "X86ScheduleZnver3.td")
    assert run.returncode == 2
    assert f"give {folder / 'X86.td'}, which includes it" in run.stderr
