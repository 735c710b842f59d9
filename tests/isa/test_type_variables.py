"""Bound instructions: against LLVM's MIR parser and the compiled C++, and in diff and check."""

import json
import re
import subprocess

import pytest

from schedpred import Inst, Operand, SchedpredError, ast
from schedpred.ast import Opcode
from schedpred.frontend.loading import load_model
from schedpred.query.answers import Evaluator
from support.libllvm import TRIPLES, oracle_source, root_td
from support.models import bound, save
from support.plugin import build_plugin, subjects

SHL, LOAD = Opcode("G_SHL"), Opcode("G_LOAD")


def answer(predicate, *types, opcode="G_SHL", form="mi"):
    model = bound(predicates=[ast.TIIPredicate("holds", predicate)])
    operands = [Operand("reg", f"%{n}", type=each) for n, each in enumerate(types)]
    inst = Inst.of(opcode, *operands, form=form)
    return Evaluator(model, "znver3").verdict(inst).predicates["holds"]


def test_types_take_mir_spelling():
    assert SHL.v4s32.any == SHL.bind("<4 x s32>", "any") == SHL.bind("v4s32").bind("any")
    assert LOAD.nxv2p0.p1.types == ("<vscale x 2 x p0>", "p1")


def test_a_bound_instruction_tests_the_opcode_and_the_types():
    assert answer(SHL.s32.any, "s32", "s32", "s8") is True
    assert answer(SHL.s32.s64, "s32", "s32", "s8") is False
    assert answer(SHL.s64.any, "s32", "s32", "s8") is False
    assert answer(SHL.s32.any, "s32", "s32", "s8", opcode="G_LSHR") is False
    assert answer(~SHL.s64.any | LOAD.p0.p0, "s32", "s32", "s8") is True


def test_a_type_that_is_not_shown_is_unknown_unless_it_is_any():
    assert answer(SHL.s32.s8, "s32", None, None) is None
    assert answer(SHL.s32.any, "s32", None, None) is True


def test_on_an_mcinst_it_is_false():
    assert answer(SHL.s32.any, "s32", "s32", "s8", form="mc") is False
    assert answer(~SHL.s32.any, "s32", "s32", "s8", form="mc") is True


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ('Opcode("G_SHL").any.s32', "the controlling type variable needs a type"),
        ('Opcode("G_SHL").bind()', "the controlling type variable needs a type"),
        ('Opcode("G_SHL").s32', "has 2 type variables (of operand 0, operand 2) and is given 1"),
        ('Opcode("G_ADD").s32.any', "G_ADD has 1 type variable (of operand 0) and is given 2"),
        ('Opcode("XOR32rr").s32', "XOR32rr has no type variable"),
        ('Opcode("G_SHLL").s32.any', "did you mean G_SHL"),
        ('Opcode("G_ADD").i32', "'i32' is no low-level type; write s32"),
        ('Opcode("G_ADD").bind(32)', "32 is no low-level type"),
        ('Opcode("G_ADD").v1s32', "no vector of one element"),
        ('Opcode("G_ADD").s65536', "larger than any of LLVM's types"),
        ('Opcode("G_UNMERGE_VALUES").s32.s64', "has no fixed index"),
    ],
)
def test_a_bad_binding_is_named_at_its_line(tmp_path, written, message):
    path = save(tmp_path / "m.py", f'P = {written}\nmodel = Model("X86")')
    with pytest.raises(SchedpredError, match=re.escape(message)) as caught:
        load_model(path)
    assert caught.value.problems[0].location.line == 3


def test_imported_generic_opcodes_have_their_type_variables():
    model = load_model(root_td(21, "X86"))
    lowered = model.lowering.lower(Opcode("G_ICMP").s1.p0, "G_ICMP", "mi")
    assert [(atom.index, atom.type) for atom in lowered.terms] == [(0, "s1"), (2, "p0")]


VALUE_TYPES = ("i8", "i32", "i64", "i128", "<4 x i32>", "<2 x i64>")
PER_TYPE = """
define void @f{n}(ptr %p, ptr addrspace({space}) %q) #0 {{
  %a = load {t}, ptr %p
  %b = load volatile {t}, ptr %p
  %sum = add {t} %a, %b
  %shifted = shl {t} %sum, %b
  %less = icmp slt {t} %shifted, %a
  %r = select {flag} %less, {t} %a, {t} %shifted
  store {t} %r, ptr addrspace({space}) %q
  ret void
}}
"""
OTHERS = """
define i64 @pointers(ptr %p, ptr addrspace({space}) %q, i32 %i) #0 {{
  %at = getelementptr i32, ptr addrspace({space}) %q, i32 %i
  %inner = load ptr, ptr %p
  %two = load <2 x ptr>, ptr %inner
  store <2 x ptr> %two, ptr %p
  store ptr addrspace({space}) %at, ptr %inner
  %null = icmp eq ptr %inner, null
  %wide = zext i1 %null to i64
  %twice = shl i32 %i, 1
  store i32 %twice, ptr %inner
  ret i64 %wide
}}
attributes #0 = {{ "target-features"="{features}" }}
"""
SCALABLE = """
define <vscale x 4 x i32> @scalable(<vscale x 4 x i32> %a, <vscale x 4 x i32> %b) #0 {
  %r = add <vscale x 4 x i32> %a, %b
  ret <vscale x 4 x i32> %r
}
"""
# Address space 270 of x86-64 has pointers of another width than space 0.
MACHINES = {
    "X86": ("znver3", 270, "+avx2", ["irtranslator"]),
    "AArch64": ("exynos-m3", 1, "+sve", ["irtranslator", "legalizer", "regbankselect"]),
}


def global_isel(llvm, target, stage):
    _, space, features, _ = MACHINES[target]
    ir = "".join(
        PER_TYPE.format(n=n, t=t, space=space, flag=re.sub(r"i\d+", "i1", t))
        for n, t in enumerate(VALUE_TYPES)
    )
    ir += OTHERS.format(space=space, features=features)
    command = [llvm.bin / "llc", f"-mtriple={TRIPLES[target]}", "-global-isel", "-O0"]
    if target == "AArch64" and stage == "irtranslator":
        ir += SCALABLE
        command.append("-aarch64-enable-gisel-sve=1")
    command += [f"-stop-after={stage}", "-o", "-"]
    return subprocess.run(command, input=ir, text=True, stdout=subprocess.PIPE, check=True).stdout


def typed_model(target):
    """Every predicate but the last is true of some instruction that llc makes."""
    cpu, space, _, _ = MACHINES[target]
    written = [
        f"G_SHL.{each}.any G_LOAD.{each}.p0 G_STORE.{each}.p{space}"
        for each in ("s8", "s32", "s64", "s128", "v4s32", "v2s64")
    ]
    written += [
        "G_SHL.s32.s32 G_LOAD.p0.p0 G_LOAD.v2p0.any G_ICMP.s1.p0 G_ICMP.v4s1.v4s32 G_ZEXT.s64.s1",
        f"G_PTR_ADD.p{space}.any G_STORE.p{space}.p0 G_SELECT.v2s64.v2s1 G_CONSTANT.p0",
        "G_ADD.nxv4s32 G_UNMERGE_VALUES.s64.any G_SHL.s32.s64" * (target == "AArch64"),
        "G_LOAD.s64.s64",
    ]
    parts = (each.split(".", 1) for each in " ".join(written).split())
    functions = ", ".join(
        f'TIIPredicate("is_{opcode}_{types.replace(".", "_")}", Opcode("{opcode}").{types})'
        for opcode, types in parts
    )
    return f"""
        narrow = Opcode("G_ADD").s32 | Opcode("G_SHL").s32.any
        classes = [
            InstructionEquivalenceClass("G_ADD G_SHL", narrow),
            InstructionEquivalenceClass("G_LOAD", ~Opcode("G_LOAD").v4s32.any),
        ]
        cpus = [SchedMachineModel("M", "{cpu}", [IsOptimizableRegisterMove(classes)])]
        model = Model("{target}", cpus, [{functions}])
    """


@pytest.mark.parametrize("target", MACHINES)
def test_eval_agrees_with_the_compiled_code_on_global_isel_mir(llvm, cli, tmp_path, target):
    cpu, _, _, stages = MACHINES[target]
    path = save(tmp_path / "typed.py", typed_model(target))
    model = load_model(path)
    plugin = build_plugin(llvm, model)
    host = llvm.build(oracle_source("mir_host.cpp"), "-w")
    names = subjects(model, "mi")
    ever_true = set()
    for stage in stages:
        mir = tmp_path / f"{stage}.mir"
        text = global_isel(llvm, target, stage)
        mir.write_text(text.replace('"target-features"', f'"target-cpu"="{cpu}" "target-features"'))
        compiled = subprocess.check_output([host, TRIPLES[target], mir, plugin], text=True)
        result = cli("eval", "--model", path, "--json", mir)
        assert result.returncode == 0, result.stderr
        ours = []
        for line in map(json.loads, result.stdout.splitlines()):
            said = line["hooks"] | {f"{name}()": each for name, each in line["predicates"].items()}
            ours.append([line["opcode"], *({True: "1", False: "0"}[said[name]] for name in names)])
            ever_true.update(name for name in names if said[name])
        assert ours == [line.split() for line in compiled.splitlines()]
        assert len(ours) > 50
    assert ever_true == set(names[:-1])


def move_model(tmp_path, name, predicate):
    body = f"""
        shl = Opcode("G_SHL")
        moves = IsOptimizableRegisterMove([InstructionEquivalenceClass(shl, {predicate})])
        model = Model("X86", [SchedMachineModel("M", "znver3", [moves])])
    """
    return save(tmp_path / name, body)


def test_diff_finds_the_types_that_change_and_its_example_replays(cli, tmp_path):
    old = move_model(tmp_path, "old.py", "shl.s32.any")
    new = move_model(tmp_path, "new.py", "shl.s32.s8 | shl.v4s32.any")
    changes = json.loads(cli("diff", old, new, "--format", "json").stdout)["changes"]
    assert sorted((each["old"], each["new"]) for each in changes) == [(False, True), (True, False)]
    for change in changes:
        assert (change["forms"], change["opcodes"]) == (["mi"], ["G_SHL"])
        example = change["example"]
        for side, path in (("old", old), ("new", new)):
            said = cli("eval", "-m", path, "--json", "--input", "mir", "-e", example["text"])
            assert json.loads(said.stdout)["hooks"]["isOptimizableRegisterMove"] == change[side]


def test_diff_knows_that_a_register_has_one_type(cli, tmp_path):
    old = move_model(tmp_path, "old.py", "shl.s32.any")
    new = move_model(tmp_path, "new.py", "(shl.s32.s8 | shl.s32.any) & ~shl.p0.any")
    assert cli("diff", old, new).returncode == 0


@pytest.mark.parametrize(("first", "dead"), [("shl.s32.any", True), ("shl.s32.s64", False)])
def test_check_finds_an_arm_that_a_wildcard_shadows(cli, tmp_path, first, dead):
    body = f"""
        shl = Opcode("G_SHL")
        arms = [
            SchedVar({first}, SchedWriteRes("Word", latency=1)),
            SchedVar(shl.s32.s8, SchedWriteRes("ByByte", latency=2)),
            SchedVar(NoSchedPred, SchedWriteRes("Other", latency=3)),
        ]
        rule = InstRW(SchedWriteVariant("Shift", arms), shl)
        model = Model("X86", [SchedMachineModel("M", "znver3", [rule])])
    """
    result = cli("check", "--model", save(tmp_path / "m.py", body), "--format", "json")
    findings = json.loads(result.stdout)["findings"]
    serious = [each["rule"] for each in findings if each["severity"] != "note"]
    assert serious == ["dead-arm"] * dead
