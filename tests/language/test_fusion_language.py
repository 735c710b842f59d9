"""Fusions as declarations: from TableGen, in Python, and through snapshots and exports."""

import pytest

from schedpred import Model, SchedpredError, ast, load
from schedpred.emit.cpp import emit_cpp
from schedpred.emit.imported import as_python, as_snapshot
from schedpred.emit.td.writer import emit_tablegen
from schedpred.frontend.loading import LoadOptions, load_model
from support import fusions

MOVES = "MOVZXi", "MOVKXi"


@pytest.fixture(scope="module")
def duo(llvm):
    return fusions.duo(llvm).bound


def declared(model):
    return {each.name: each.node for each in model.fusions}


def on_aarch64(*own, cpus="ampere1"):
    return Model("AArch64", [ast.SchedMachineModel("Core", cpus, [])], fusions=own)


def test_the_import_keeps_the_classes_as_written(duo):
    found = declared(duo)
    lui, addi = ast.CheckOpcode("LUI"), ast.CheckOpcode("ADDI")
    assert found["TuneConstant"] == ast.SimpleFusion(
        "constant", "HasConstant", "LUI then ADDI", lui, addi
    )
    assert found["TuneOrdered"] == ast.SingleFusion(
        "ordered", "HasOrdered", "No commuting", "SRLI", "XOR", is_commutable=False
    )
    assert found["TuneInPlace"].fusion_predicates[2:] == (
        ast.FirstInstHasSameReg(0, 1),
        ast.TieReg(1, 1),
    )
    assert found["TuneConstant"].location.line == 5
    assert {f.name for f in duo.fusions if f.is_commutable} == {"TuneMixed", "TuneScaled"}


@pytest.mark.parametrize("suffix", [".json", ".py"])
def test_snapshots_and_python_keep_them(llvm, duo, tmp_path, suffix):
    text = as_snapshot(duo) if suffix == ".json" else as_python(duo, [], fusions.DUO, tmp_path)
    (file := tmp_path / f"duo{suffix}").write_text(text)
    again = load_model(file, LoadOptions(llvm_bin=llvm.bin))
    assert declared(again) == declared(duo)
    assert [each.name for each in again.fusions.enabled("small")] == ["TuneConstant", "TuneExtend"]


def test_a_python_fusion_brings_its_feature_and_cpus():
    wide = ast.SingleFusion("wide", "HasWide", "", *MOVES, enabled_on="ampere1")
    model = load_model(on_aarch64(wide))
    (fusion,) = model.fusions
    assert (fusion.name, model.fusions.cpus(fusion)) == ("TuneWide", ["ampere1"])
    pair = "$x0 = MOVZXi 1, 0", "$x0 = MOVKXi $x0, 1, 16"
    assert load(on_aarch64(wide)).cpu().fusions(*pair) == ["TuneWide"]
    assert load(on_aarch64(wide), mattr="-wide").cpu().fusions(*pair) == []
    assert "// List it in the TuneFeatures of ampere1.\ndef TuneWide : " in emit_tablegen(model)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ([ast.SingleFusion("a", "HasA", "", "MOVZX", "MOVKXi")], "unknown opcode 'MOVZX'"),
        ([ast.SingleFusion("a", "HasA", "", *MOVES, enabled_on="amper1")], "unknown CPU"),
        ([ast.SingleFusion("a", "HasA", "", *MOVES, enabled_on="a64fx")], "a SchedMachineModel"),
        ([ast.SingleFusion("a", "Has A", "", *MOVES)], "is no C\\+\\+ function name"),
        ([ast.Fusion("a", "HasA", "", []), ast.Fusion("a", "HasB", "", [])], "duplicate feature"),
        ([ast.Fusion("a", "HasA", "", [ast.TieReg(-1, 0)])], "negative operand index"),
        ([ast.SingleFusion("a", "HasA", "", *MOVES, ast.CheckZeroOperand("x"))], "no operand 'x'"),
        ([ast.OneUse], "fusions takes a list of Fusion"),
    ],
    ids=range(8),
)
def test_errors_have_their_place(own, message):
    with pytest.raises(SchedpredError, match=message) as raised:
        load_model(on_aarch64(*own))
    assert raised.value.problems[0].location.file == __file__


@pytest.mark.parametrize(
    ("emit", "tests", "message"),
    [
        (emit_cpp, [ast.SecondFusionPredicate()], "it has no meaning by itself"),
        (emit_tablegen, [ast.SecondFusionPredicate()], "only a base class"),
        (emit_tablegen, [ast.OneUse, ast.WildcardTrue], "reads a null FirstMI"),
        (emit_tablegen, [ast.WildcardTrue, ast.FirstInstHasSameReg(0, 1)], "does not compile"),
    ],
    ids=range(4),
)
def test_what_cannot_be_written_is_refused(emit, tests, message):
    with pytest.raises(SchedpredError, match=message):
        emit(load_model(on_aarch64(ast.Fusion("a", "HasA", "", tests, is_commutable=True))))


def test_text_cannot_break_out_of_the_export(llvm, duo, tmp_path):
    hostile = 'a"]>; def Evil; }] //'
    tests = [ast.WildcardTrue, ast.FusionPredicateWithCode(hostile)]
    model = load_model(Model(duo.target, fusions=[ast.Fusion(hostile, "HasA", hostile, tests)]))
    root = tmp_path / "Duo.td"
    root.write_text(fusions.DUO.with_name("DuoBase.td").read_text() + emit_tablegen(model))
    (again,) = declared(fusions.duo(llvm, root).bound).values()
    assert (again.name, again.description) == (hostile, hostile)
    assert again.fusion_predicates[1].code == hostile + "\n"
