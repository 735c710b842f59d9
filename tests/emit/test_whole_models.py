"""Whole scheduling models out to Python and TableGen, and CPUs that a model adds."""

import json
import shutil

import pytest
from msgspec import structs

from schedpred import Model, ast
from schedpred.emit.imported import as_python, as_snapshot
from schedpred.emit.td.writer import emit_tablegen
from schedpred.frontend.loading import load_model
from schedpred.support.errors import SchedpredError
from support.libllvm import HERE
from support.mini import drop_intrinsics
from support.models import bound, save
from support.round_trips import (
    assert_same_figures,
    assert_same_tables,
    declared,
    figures,
    generated,
    replaced_files,
    with_export,
)


@pytest.fixture(scope="module")
def root(llvm, tmp_path_factory):
    folder = shutil.copytree(HERE.parent / "data" / "kite", tmp_path_factory.mktemp("k") / "kite")
    drop_intrinsics(folder, llvm.include)
    return folder / "Kite.td"


@pytest.fixture(scope="module")
def kite(root):
    return load_model(root)


@pytest.fixture(scope="module")
def tables(llvm, root):
    return generated(llvm, root)


def in_python(kite, root, folder, cpus=(), *replacements):
    text = as_python(kite, cpus, root, folder)
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    (folder / "kite.py").write_text(
        text.replace("    instregex,", "    ProcessorModel, instregex,")
    )
    return folder / "kite.py"


def included(root, export, folder):
    """A copy of the target that has the export as one more file."""
    copy = shutil.copytree(root.parent, folder) / root.name
    copy.with_name("New.td").write_text(export)
    copy.write_text(copy.read_text() + 'include "New.td"\n')
    return copy


@pytest.mark.parametrize(
    ("cpus", "files"),
    [
        ((), ["KiteBig.td", "KiteLittle.td", "KiteOld.td"]),
        (["big"], ["KiteBig.td"]),
        (["little", "old"], ["KiteLittle.td", "KiteOld.td"]),
    ],
)
def test_through_python_and_back(llvm, kite, root, tables, tmp_path, cpus, files):
    python = load_model(in_python(kite, root, tmp_path, cpus))
    assert declared(python).items() <= declared(kite).items()
    assert_same_figures(python, kite)
    export = emit_tablegen(python)
    assert replaced_files(export) == files
    copy = with_export(root, export, tmp_path / "copy")
    assert_same_figures(kite, load_model(copy))
    assert_same_tables(generated(llvm, copy), tables)


def test_an_edit_in_python_reaches_llvms_tables(llvm, kite, root, tables, tmp_path):
    edit = "acquire_at_cycles=[0, 1]", "acquire_at_cycles=[0, 2]"
    python = load_model(in_python(kite, root, tmp_path, ["big"], *edit))
    built = generated(llvm, with_export(root, emit_tablegen(python), tmp_path / "copy"))
    old, new = (each.classes["BigModel"] for each in (tables, built))
    assert [opcode for opcode in old if old[opcode] != new[opcode]] == ["DIV"]


def test_a_snapshot_exports_as_its_sources_do(kite, tmp_path):
    (tmp_path / "kite.json").write_text(as_snapshot(kite))
    assert emit_tablegen(load_model(tmp_path / "kite.json")) == emit_tablegen(kite)


def test_both_texts_read_well(kite, root, tmp_path):
    python = in_python(kite, root, tmp_path, ["big"]).read_text()
    assert 'BigAnyPort = ProcResGroup("BigAnyPort", [BigP0, BigP1], buffer_size=32)\n' in python
    assert 'InstRW([BigAlone, ReadLate], instregex("RO[LR]$", "^SU")),' in python
    assert "WriteRes(SchedWrite(name), unsupported=True)\n" in python
    assert "        BigFree,\n" not in python and "        BigSpare,\n" in python
    export = emit_tablegen(kite, ["big"])
    assert '(sub (instregex "RO[LR]$", "^SU"), (instrs ROR))' in export
    assert "] in\ndef : WriteRes<RW, []> {\n  let Unsupported = true;\n}" in export
    assert "def ReadLate : SchedRead;" in export and "PredicateProlog<" in export
    assert "def SamePred" not in export and "isClear" not in export and "isRotate" in export


def test_a_changed_def_of_the_target_is_named(kite, root, tmp_path):
    edit = 'CheckOpcode(["XOR"])', 'CheckOpcode(["SUB"])'
    export = emit_tablegen(load_model(in_python(kite, root, tmp_path, ["big"], *edit)))
    assert "// This changes IsClearFn. Delete it from Kite.td.\n" in export
    assert (
        'def IsClearFn : TIIPredicate<"isClear", MCReturnStatement<CheckOpcode<[SUB]>>>' in export
    )


def test_a_cpu_without_a_model_is_told_to_take_one(kite):
    own = ast.SchedMachineModel("PlainModel", "plain", issue_width=2, complete_model=False)
    export = emit_tablegen(load_model(Model(kite.target, [own])))
    assert "// Give plain the SchedModel PlainModel.\n" in export
    assert "def PlainModel : SchedMachineModel {\n  let IssueWidth = 2;" in export


HUGE = '"BigModel",\n    ["big"]', '"HugeModel", ProcessorModel("huge", "base", "slow", like="big")'


def test_a_copy_of_a_model_becomes_a_new_cpu(llvm, cli, kite, root, tables, tmp_path):
    path = in_python(kite, root, tmp_path, ["big"], *HUGE, "latency=18", "latency=9")
    python = load_model(path)
    assert python.target.features_of("huge") == {"base", "divide", "slow"}
    export = emit_tablegen(python)
    assert "This " not in export.partition("\n\n")[0]
    assert '"huge",\n  HugeModel,\n  [FeatureDivide, FeatureBase],\n  [TuneSlow]\n>;' in export
    copy = included(root, export, tmp_path / "copy")
    built = generated(llvm, copy).classes
    assert built["BigModel"] == tables.classes["BigModel"]
    assert [op for op, row in built["HugeModel"].items() if row != built["BigModel"][op]] == ["DIV"]
    machine = figures(load_model(copy).sched_model("huge"))[0]
    assert [each.name for each in machine["resources"]][:1] == ["HugeModel_BigAnyPort"]

    # The tree now has the CPU, and with it the processor ID.
    assert cli("emit", "--model", path, "--target", copy).returncode == 0
    again = cli("emit", "--model", path, "--target", copy, "--format", "td").stdout
    assert again == export.replace("\n\n", "\n// This replaces New.td.\n\n", 1)


NEW_CPU = """
    alu = ProcResource("ALU", 2)
    add = SchedWriteRes("Add", latency=2, resources=[alu])
    idioms = IsZeroIdiomFunction([DepBreakingClass("XOR32rr", CheckSameRegOperand(1, 2))])
    zen9 = ProcessorModel("zen9", "avx2")
    core = SchedMachineModel("Zen9Model", zen9, [InstRW(add, "ADD32rr"), idioms], issue_width=8)
    model = Model("X86", [core, SchedMachineModel("Znver3Model", "znver3", [idioms])])
"""


def test_every_command_but_emit_of_cpp_works_on_an_added_cpu(llvm, cli, tmp_path):
    save(tmp_path / "m.py", NEW_CPU)
    save(tmp_path / "other.py", NEW_CPU.replace("latency=2", "latency=3"))
    run = cli("eval", "--model", "m.py", "--cpu", "zen9", "--json", "-e", "add %eax, %ecx")
    assert (json.loads(run.stdout)["latency"], json.loads(run.stdout)["rthroughput"]) == (2, 0.5)
    run = cli("diff", "m.py", "other.py")
    assert (run.returncode, "zen9" in run.stdout, "ADD32rr" in run.stdout) == (1, True, True)
    assert cli("check", "--model", "m.py").returncode == 0
    shown = cli("show", "--model", "m.py", "zen9").stdout
    assert "Zen9Model" in shown and "avx2" in shown and "processor ID" not in shown
    run = cli("emit", "--model", "m.py")
    assert run.returncode == 2
    assert "m.py:6: error: C++ needs LLVM's processor ID, and X86 has no zen9" in run.stderr
    assert "zen9" not in cli("emit", "--model", "m.py", "--cpu", "znver3").stdout


@pytest.mark.parametrize(
    ("cpus", "message"),
    [
        ("znver9", "unknown CPU 'znver9' in X86; did you mean"),
        (ast.ProcessorModel("znver3"), "X86 has znver3 already"),
        (ast.ProcessorModel("new", "avx22"), "unknown feature 'avx22' in X86; did you mean avx2"),
        (ast.ProcessorModel("new", like="znver9"), "unknown CPU 'znver9'"),
        ([ast.ProcessorModel("new")] * 2, "new has a ProcessorModel already"),
        (ast.ProcessorModel(""), "ProcessorModel needs a name"),
    ],
)
def test_a_cpu_is_added_only_on_purpose(cpus, message):
    with pytest.raises(SchedpredError, match=message):
        bound(cpus=cpus)


def test_a_shipped_description_leaves_other_opcodes_unknown():
    core = bound(ast.InstRW(timed(), "ADD32rr")).sched_model("znver3")
    (leaf,) = core.resolve("SUB32rr").leaves
    assert leaf.sched_class.status == "not recorded"
    assert "give your tree's X86.td as the target" in leaf.sched_class.reason


def test_an_added_cpu_may_share_a_model_of_the_target():
    model = bound(cpus=["znver3", ast.ProcessorModel("new")])
    assert model.sched_model("new") is model.sched_model("znver3")
    assert 'def : ProcessorModel<"new", TestModel, []>;' in emit_tablegen(model)


def test_two_models_that_share_ports_get_their_own(llvm, kite, root, tmp_path):
    ports = [ast.ProcResource(name, 1) for name in ("P0", "P1")]
    cost = ast.SchedWriteRes("Cost", latency=2, resources=[ast.ProcResGroup("P01", ports)])
    writes = map(ast.SchedWrite, ("WriteALU", "WriteMul", "WriteDiv", "WriteLoad"))
    own = [*(ast.SchedAlias(w, cost) for w in writes), ast.ReadAdvance(ast.SchedRead("ReadSum"), 0)]
    twins = [
        ast.SchedMachineModel(name.title(), ast.ProcessorModel(name), own, complete_model=False)
        for name in ("one", "two")
    ]
    export = emit_tablegen(load_model(Model(kite.target, twins)))
    built = generated(llvm, included(root, export, tmp_path / "copy")).classes
    assert built["One"] == built["Two"]
    assert built["One"]["MUL"][1:3] == ([["3", "1", "0"]], [("2", None)])


def on_release(kite, version, *declarations, **parameters):
    target = structs.replace(kite.target, llvm_version=version, declarations=())
    own = ast.SchedMachineModel("M", "big", declarations, **parameters)
    return emit_tablegen(load_model(Model(target, [own])))


def timed(**cycles):
    return ast.SchedWriteRes("W", resources=[ast.ProcResource("P", 1)], **cycles)


def test_older_releases_get_their_own_field_names(kite):
    both = timed(release_at_cycles=[3], acquire_at_cycles=[1])
    assert "ReleaseAtCycles = [3];\n  let AcquireAtCycles = [1]" in on_release(kite, 18, both)
    assert "ResourceCycles = [3];\n  let StartAtCycles = [1]" in on_release(kite, 17, both)
    from_zero = timed(release_at_cycles=[3], acquire_at_cycles=[0])
    assert "{\n  let ResourceCycles = [3];\n}" in on_release(kite, 16, from_zero)


def test_all_that_a_release_cannot_say_is_refused_at_once(kite):
    late = timed(release_at_cycles=[3], acquire_at_cycles=[1])
    small = ast.SchedVar(ast.CheckImmOperandLT(2, 4), late)
    declarations = [
        ast.SchedReadAdvance("R", 1, [late], [2]),
        ast.SchedWriteVariant("V", [small, ast.SchedVar(ast.FeatureSchedPredicate("base"), late)]),
    ]
    with pytest.raises(SchedpredError) as raised:
        on_release(kite, 16, *declarations, enable_intervals=True)
    lacking = {each.message.split("no ")[1] for each in raised.value.problems}
    assert lacking == {
        "AcquireAtCycles; it takes LLVM 17",
        "EnableIntervals; it takes LLVM 17",
        "CheckImmOperandLT; it takes LLVM 18",
        "CycleTunables; it takes LLVM 21",
        "FeatureSchedPredicate; it takes LLVM 22",
    }
    assert {each.location.file for each in raised.value.problems} == {__file__}


W = ast.SchedWriteRes("W")


@pytest.mark.parametrize(
    ("declarations", "parameters", "message"),
    [
        ([], {"load_latency": 3}, "a fragment cannot change the def of BigModel"),
        ([ast.Sched(W, "ADD")], {"issue_width": 1}, "an instruction's own SchedRW"),
        ([ast.SchedAlias(ast.NoWrite, W, "target")], {"issue_width": 1}, "another model declares"),
        (
            [ast.Foreign(ast.SchedWriteVariant("V", [ast.SchedVar(ast.NoSchedPred, W)]))],
            {"issue_width": 1},
            "V is Foreign, and no other model has it",
        ),
    ],
)
def test_what_tablegen_cannot_hold_is_refused(kite, declarations, parameters, message):
    with pytest.raises(SchedpredError, match=message):
        on_release(kite, 22, *declarations, **parameters)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('InstRW([WriteALU], ["COPY"]),', "BigModel is a CompleteModel, and has no write for COPY"),
        ("ReadAdvance(ReadLate, 2),", "ReadLate has no ReadAdvance on BigModel"),
    ],
)
def test_a_model_that_would_not_build_is_refused(kite, root, tmp_path, line, message):
    python = load_model(in_python(kite, root, tmp_path, ["big"], line, ""))
    with pytest.raises(SchedpredError, match=rf"kite.py:\d+: error: .* rejects: {message}"):
        emit_tablegen(python)


def test_a_read_that_holds_on_every_model_cannot_change_on_one(kite, root, tmp_path):
    path = in_python(kite, root, tmp_path, ["little"], '"LittleEarly", 1', '"LittleEarly", 2')
    with pytest.raises(SchedpredError, match="the target declares LittleEarly otherwise"):
        load_model(path)


def test_every_error_of_a_python_model_comes_with_its_line(cli, root, tmp_path):
    save(
        tmp_path / "m.py",
        f"""
        port = ProcResource("P", 1, super="Q")
        late = SchedWriteRes("Late", resources=[port], release_at_cycles=[1, 2])
        stage = InstrStage(1, "Pip")
        data = InstrItinData("IIC_Alu", [stage], bypasses="Fast")
        declarations = [
            InstRW(late, "ADDD"),
            InstRW(SchedWrite("WriteLoadALU"), instregex("^NONE")),
            ItinRW(late, "IIC_Stor"),
            ProcessorItineraries("Pipe", [], [data]),
            RegisterFile(0, ["FPR"]),
        ]
        new = ProcessorModel("new", "bse")
        core = SchedMachineModel("M", new, declarations, unsupported_features=["HasDiv"])
        model = Model({str(root)!r}, [core])
        """,
    )
    run = cli("check", "--model", "m.py")
    assert run.returncode == 2
    assert [line.split(";")[0] for line in run.stderr.replace(": error:", "").splitlines()] == [
        "m.py:3 unknown resource 'Q' on M",
        "m.py:4 Late has 1 resource, and 2 in its ReleaseAtCycles",
        "m.py:5 unknown unit 'Pip' in these itineraries",
        "m.py:6 unknown itinerary class 'IIC_Alu' in Kite",
        "m.py:6 unknown bypass 'Fast' in these itineraries",
        "m.py:8 unknown opcode 'ADDD' in Kite",
        "m.py:9 the instregex '^NONE' matches no opcode",
        "m.py:9 the target declares WriteLoadALU otherwise, as "
        'WriteSequence("WriteLoadALU", [WriteLoad, WriteALU])',
        "m.py:10 unknown itinerary class 'IIC_Stor' in Kite",
        "m.py:12 unknown register class 'FPR' in Kite",
        "m.py:12 a RegisterFile needs physical registers",
        "m.py:14 unknown feature 'bse' in Kite",
        "m.py:15 unknown Predicate 'HasDiv' among those of Kite's instructions",
    ]
