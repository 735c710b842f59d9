"""A patch that llvm-tblgen rejects is never "No change", and `diff` says what is wrong with it."""

import json
import shutil
from pathlib import Path

import pytest

from schedpred.check import check_model
from schedpred.diff import formats
from schedpred.diff.sides import Sides, review
from schedpred.frontend.loading import load_model
from support.reimporting import replace

TRIO = Path(__file__).parents[1] / "data" / "trio"
TYPO = "(instrs SHL)>;", '(instregex "SHL$", "SLH")>;'


@pytest.fixture
def edited(llvm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(name, *edits):
        file = shutil.copytree(TRIO, tmp_path / name) / "TrioSchedWide.td"
        for old, new in edits:
            assert old in file.read_text()
            file.write_text(file.read_text().replace(old, new))
        return load_model(file.with_name("Trio.td"))

    return load


def compared(old, new, *cpus):
    return review(Sides(old, new, cpus), 10, [], False, None)


def text_of(result):
    return formats.as_text(result, lambda text, _: text, False)


@pytest.mark.parametrize(
    ("edit", "error"),
    [
        (TYPO, "44: the instregex 'SLH' matches no opcode"),
        (
            (
                "def : LoadQueue<WideLoad>;",
                "def : LoadQueue<WideLoad>; def : InstRW<[], (instrs)>;",
            ),
            "20: this InstRW lists no opcode",
        ),
        (
            ("def WideModel", "def : WriteRes<WriteALU, []>; def WideModel"),
            "1: this WriteRes has no SchedModel",
        ),
    ],
)
def test_a_build_error_that_changes_no_figure(edited, edit, error):
    result = compared(edited("old"), edited("new", edit))
    assert not result.comparison.found_nothing()
    lines = text_of(result).splitlines()
    assert lines[:2] == ["llvm-tblgen rejects the new side:", f"  new/TrioSchedWide.td:{error}"]
    assert lines[2].startswith("Nothing else differs")
    (found,) = json.loads(formats.as_json(result))["build_errors"]
    assert f"{found['line']}: {found['message']}" == error


def test_a_rejected_class_comes_with_the_reason(edited):
    result = compared(edited("old"), edited("new", ("[WideP0, WideP01]", "[WideP0]")))
    assert "WideWriteDiv has 1 resource, and 2 in its ReleaseAtCycles" in text_of(result)


def test_an_error_that_was_there_before_is_no_change(edited):
    moved = ("def WideModel", "\ndef WideModel")
    assert compared(edited("old", TYPO), edited("new", TYPO, moved)).comparison.found_nothing()


def test_an_edit_of_one_model_that_makes_another_incomplete(llvm, tmp_path):
    root = shutil.copytree(TRIO, tmp_path / "trio") / "Trio.td"
    replace(root, "Trio.td", "def ADD", "def NOP : Inst<NoItinerary>, Sched<[]>;\ndef ADD")
    replace(root, "TrioSchedSlim.td", "CompleteModel = 0", "CompleteModel = 1")
    replace(root, "TrioSchedSlim.td", "(instrs SHL", "(instrs COPY, SHL")
    old = load_model(root)
    replace(root, "TrioSchedWide.td", "(instrs SHL", "(instrs NOP, SHL")
    new = load_model(root)
    assert new.sched_model("slim").is_imported_as(old.sched_model("slim"))
    message = "SlimModel is a CompleteModel, and has no write for NOP"
    assert [each.message for each in compared(old, new).comparison.build_errors] == [message]
    assert [each.message for each in check_model(new, ["build-error"], base=old).findings] == [
        message
    ]
