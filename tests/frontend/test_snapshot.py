"""Snapshots and Python models, as `schedpred import` writes them."""

import codecs
import json

import pytest

from schedpred import Inst, Model, ast
from schedpred.emit.cpp import emit_cpp
from schedpred.emit.python import emit_python
from schedpred.frontend import snapshot
from schedpred.frontend.loading import load_model
from schedpred.query.answers import Evaluator
from schedpred.support.errors import SchedpredError
from support.generated import TOY, imported
from support.round_trips import declared

# Written once and never again: every later release must open it.
FORMAT_1 = TOY.parents[1] / "toy-format-1.json"
HOSTILE = ['"]); import os #', "a\nb\\", "'''\"\"\"", "é\u2028\x00", "class", "CheckAll", "1st"]


def described(model):
    return [(type(each), each.spell(), each.record, each.location) for each in model.nodes]


def test_format_1_opens_with_no_llvm_at_hand(cli, tmp_path):
    run = cli("emit", "--model", FORMAT_1, env={"PATH": str(tmp_path)})
    assert (run.returncode, "Toy::XORrr" in run.stdout) == (0, True)
    model = load_model(FORMAT_1)
    verdict = Evaluator(model, "big2").verdict(Inst.of("XORrr", "R0", "R1", "R1"))
    assert (verdict.hooks["isZeroIdiom"], verdict.resolution.latency) == (True, 0)
    assert str(model.predicate("SameSources").location) == "ToySchedule.td:1"
    assert model.target.opcodes["LOAD"].index_of("addr.offset") == 2


def test_a_snapshot_is_the_import(llvm, cli, tmp_path):
    assert cli("import", TOY, "-o", "toy.json").returncode == 0
    model, again = imported(llvm), load_model(tmp_path / "toy.json")
    assert sorted(described(again), key=repr) == sorted(described(model), key=repr)
    assert again.target == model.target
    assert again.predicate("SamePred").predicate is again.predicate("SameSources")
    assert cli("import", "toy.json", "-o", "again.json").returncode == 0
    assert emit_cpp(load_model(tmp_path / "again.json")) == emit_cpp(load_model(TOY))


@pytest.mark.parametrize("name", ["little.json", "out/little.py"])
def test_chosen_cpus(llvm, cli, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "toy.json").write_bytes(FORMAT_1.read_bytes())
    assert cli("import", "toy.json", "--cpu", "little", "-o", name).returncode == 0
    whole, part = load_model(FORMAT_1), load_model(tmp_path / name)
    assert part.cpus == ["little"]
    assert part.sched_model("little").declared == whole.sched_model("little").declared
    assert (part.hooks, part.functions) == (whole.hooks, whole.functions)


def test_the_python_model_is_the_import_and_reads_well(llvm, cli, tmp_path):
    assert cli("import", TOY, "-o", "toy.py").returncode == 0
    text = (tmp_path / "toy.py").read_text()
    assert "\nSamePred = MCSchedPredicate(SameSources)\n" in text
    assert max(len(line) for line in text.splitlines() if str(TOY) not in line) <= 100
    (tmp_path / "toy.py").write_bytes(codecs.BOM_UTF8 + f"{text}# é".replace("\n", "\r\n").encode())
    model, again = imported(llvm), load_model(tmp_path / "toy.py")
    assert declared(again) == declared(model)
    assert (again.predicates, again.hooks) == (model.predicates, model.hooks)


@pytest.mark.parametrize("text", HOSTILE)
def test_names_and_strings_cannot_break_out_of_python(tmp_path, text):
    predicate = ast.CheckNonPortable(text).named(text)
    variant = ast.SchedWriteVariant(text, [ast.SchedVar(predicate, [])])
    written = Model("X86", [ast.SchedMachineModel(text, "znver3", [variant])], [predicate])
    (tmp_path / "m.py").write_text(emit_python(written, "X86"), encoding="utf-8")
    again = load_model(tmp_path / "m.py")
    assert list(again.model.sched_models) == written.sched_models
    assert again.predicate(text) == predicate


def test_a_reformatted_snapshot_reads_the_same(tmp_path):
    text = json.dumps(json.loads(FORMAT_1.read_bytes()), indent="\t").replace("\n", "\r\n")
    (path := tmp_path / "copie de Zoë.JSON").write_bytes(codecs.BOM_UTF8 + text.encode())
    assert described(load_model(path)) == described(load_model(FORMAT_1))


def edited(*path, value):
    holder = whole = json.loads(FORMAT_1.read_bytes())
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return json.dumps(whole).encode()


def with_node(kind, **fields):
    return edited("nodes", 0, value=[kind, "", None, fields])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FORMAT_1.read_bytes()[:5000], "damaged or cut short"),
        (b"", "damaged or cut short"),
        (b"\xff\xfe{\x00", "damaged or cut short"),
        (b'{"a":' * 100_000, "damaged or cut short"),
        (b'{"name": "package"}', "no schedpred snapshot"),
        (edited("version", value=3), "has format 3, and this schedpred reads up to 2; upgrade"),
        (b'{"format": "schedpred-snapshot", "version": 9, "target": 1}', "has format 9"),
        (with_node("CheckMoon"), "holds a 'CheckMoon'; upgrade schedpred"),
        (with_node("replace"), "holds a 'replace'"),
        (with_node("MCInstPredicate"), "holds a 'MCInstPredicate'"),
        (with_node("CheckNot", predicate={"node": 0}), "a node or file that it lacks"),
        (with_node("CheckNot", predicate=3), "predicate takes MCInstPredicate"),
        (with_node("CheckNot"), "Missing required argument"),
        (edited("target", "name", value="X; evil()"), "is no C\\+\\+ name"),
        (edited("target", "opcodes", "A,\n#include <x>", value=0), "is no C\\+\\+ name"),
        (edited("target", "opcodes", "A", value=999), "an opcode has no shape"),
        (edited("target", "features", value={}), "the feature 'base' is not described"),
    ],
    ids=range(17),
)
def test_a_bad_snapshot_is_refused(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(SchedpredError, match=rf"bad\.json: error: .*{message}"):
        load_model(tmp_path / "bad.json")


def test_a_huge_snapshot_is_refused(monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_BYTES", 100)
    with pytest.raises(SchedpredError, match="the snapshot is larger than"):
        load_model(FORMAT_1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "toy.txt"], "end it in .json for a snapshot, or .py"),
        (["-o", "toy.json"], "would replace the model itself"),
        (["-o", "toy.py", "--cpu", "bigg"], "did you mean big"),
    ],
)
def test_import_refuses_bad_options(cli, tmp_path, arguments, message):
    (tmp_path / "toy.json").write_bytes(FORMAT_1.read_bytes())
    run = cli("import", "toy.json", *arguments)
    assert (run.returncode, message in run.stderr) == (2, True)
    assert [each.name for each in tmp_path.iterdir()] == ["toy.json"]
