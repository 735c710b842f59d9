"""Files of each snapshot format, written once and never again: every later release opens them."""

import gc
import json
import re

import pytest

from schedpred import Inst, ast
from schedpred.emit.td.writer import emit_tablegen
from schedpred.frontend.loading import load_model
from schedpred.frontend.td.sources import Sources
from schedpred.query.answers import Evaluator
from schedpred.sema.sched_class import Advance, ResourceUse, SchedClass, Status
from schedpred.support.errors import SchedpredError
from schedpred.target.description import Target
from support.libllvm import HERE

DATA = HERE.parent / "data"


def resolved(model, cpu, *inst):
    return Evaluator(model, cpu).verdict(Inst.of(*inst)).resolution


def test_format_1_says_what_it_does_not_record():
    model = load_model(DATA / "toy-format-1.json")
    assert model.sched_model("big").machine is None
    plain = resolved(model, "big", "ADDri", "R0", "R1", 1)
    assert (plain.latency, plain.reason) == (None, "not recorded in BigModel")
    variant = resolved(model, "big", "XORrr", "R0", "R1", "R2")
    assert (variant.latency, variant.resources, variant.rthroughput) == (2, None, None)
    assert "not recorded" in variant.reason
    assert "Scheduling predicates for Toy" in emit_tablegen(model)


def test_format_2_has_every_opcode_of_the_toy():
    model = load_model(DATA / "toy-format-2.json")
    load = resolved(model, "big", "LOAD", "R0", "R1", 0)
    assert (load.latency, load.uops, load.rthroughput) == (4, 2, 3)
    assert load.resources == {"BigALU": (0, 1), "BigLoad": (0, 3)}
    assert resolved(model, "big2", "XORrr", "R0", "R1", "R1").latency == 0
    assert model.sched_model("old").itinerary("MUL").stages == (ast.InstrStage(1, "OldUnit"),)
    assert str(model.predicate("SameSources").location) == "ToySchedule.td:1"
    assert model.target.locations["LOAD"].file == "ToyBase.td"


def test_format_2_has_the_whole_machine():
    model = load_model(DATA / "kite-format-2.json")
    big = model.sched_model("big")
    assert big.resolve("DIV").leaves[0].sched_class == SchedClass(
        write_latencies=(18,),
        write_ids=("",),
        uops=3,
        resources=(
            ResourceUse("BigAnyPort", 0, 1),
            ResourceUse("BigDivider", 1, 15),
            ResourceUse("BigP0", 0, 16),
        ),
        read_advances=(),
        begin_group=False,
        end_group=True,
        retire_ooo=True,
    )
    assert Advance(0, "WriteMul", 2) in big.resolve("MAC").leaves[0].sched_class.read_advances
    assert big.resolve("ROR").leaves[0].sched_class.status is Status.INVALID
    assert (big.machine.issue_width, big.machine.load_queue) == (4, "BigLoads")
    assert big.machine.register_files == [ast.RegisterFile(48, ["GPR"], [2], [True], 4, True)]
    assert model.target.requirements["DIV"] == ("HasDivide",)
    assert "// This replaces KiteBig.td.\n" in emit_tablegen(model, ["big"])


def with_field(tmp_path, kind, field, value):
    whole = json.loads((DATA / "kite-format-2.json").read_bytes())
    rows = (row for section in whole["sections"] for row in section["nodes"])
    next(row for row in rows if row[0] == kind)[3][field] = value
    (tmp_path / "bad.json").write_text(json.dumps(whole))
    return load_model(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("kind", "field", "value", "message"),
    [
        ("WriteRes", "latency", "long", "damaged or cut short .*latency takes int, not str"),
        ("WriteRes", "write", {"node": 9999}, "it refers to a node or file that it lacks"),
        ("InstRW", "opcodes", ["NONE"], "unknown opcode 'NONE'"),
        ("InstRW", "read_writes", "WriteALU", "read_writes takes SchedReadWrite, not str"),
    ],
)
def test_a_damaged_section_is_refused_when_it_is_read(tmp_path, kind, field, value, message):
    model = with_field(tmp_path, kind, field, value)
    with pytest.raises(SchedpredError, match=message):
        model.sched_model("big").resolve("ADD")


def test_a_read_with_the_name_of_a_write_is_refused(tmp_path):
    text = (DATA / "kite-format-2.json").read_text()
    name = re.search(r'\["SchedRead","(\w+)"', text)[1]
    (tmp_path / "bad.json").write_text(text.replace(f'"name":"{name}"', '"name":"WriteALU"'))
    with pytest.raises(SchedpredError, match="WriteALU is both a read and a write"):
        load_model(tmp_path / "bad.json").sched_model("big").resolve("ADD")


def test_a_huge_count_of_inst_rws_is_all_of_them(tmp_path):
    model = with_field(tmp_path, "InstRWOrder", "counts", [1 << 70])
    assert model.sched_model("big").resolve("ROR").leaves[0].sched_class.status is Status.INVALID


@pytest.mark.parametrize("source", ["kite-format-2.json", "kite/Kite.td"])
def test_a_model_is_freed_with_its_sections(llvm, source):
    def left_after_a_load():
        load_model(DATA / source).sched_model("big").resolve("ADD")
        while gc.collect():  # Freeing one cycle may set another loose.
            pass
        return sum(isinstance(each, Target | Sources) for each in gc.get_objects())

    # The first node of each kind stays, as the prototype of the others.
    assert left_after_a_load() == left_after_a_load()
