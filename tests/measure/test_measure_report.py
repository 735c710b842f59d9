"""Whole runs on recorded timings: their answers, their text and the declarations."""

import signal
import subprocess

import pytest

from schedpred import Model, ast
from schedpred.emit.td.writer import emit_tablegen
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.measure.declarations import write_python, write_tablegen
from schedpred.measure.host import read_host
from schedpred.measure.render import family_of, render_text, to_json
from schedpred.measure.runner import FatalSignal
from support.libllvm import root_td
from support.plugin import build_plugin, plugin_answers
from support.timings import AVX512_OPCODES, OPCODES, Replay, on_x86_linux, replay

pytestmark = on_x86_linux
ANSWERS = ("dependency_breaking", "zero_idiom", "move_eliminated", "latency")
BREAKS, WAITS, UNCLEAR = [[36, 5, 43, 6]], [[36, 43, 43, 6]], [[36, 29, 43, 6]]


def results(report):
    return {each["opcode"]: each for each in to_json(report)["results"]}


def with_avx512():
    return OPCODES + (AVX512_OPCODES if "avx512dq" in read_host().flags else [])


def test_answers(znver):
    found = results(replay(znver))
    assert {name: tuple(each[a] for a in ANSWERS) for name, each in found.items()} == {
        "XOR32rr": (True, True, None, 1),
        "XOR32rr_REV": (True, True, None, 1),
        # It gives zero, but merges that into the old register.
        "XOR8rr": (False, False, None, 1),
        "AND32rr": (False, False, None, 1),
        "SBB32rr": (True, False, None, 1),
        "CMP32rr": (True, False, None, 1),
        "TEST32rr": (False, False, None, 1),
        "IMUL32rr": (False, False, None, 3),
        "MUL32r": (None, None, None, 4),
        "CDQ": (None, None, None, 1),
        "MOV32rr": (None, None, True, 0),
        "MOV8rr": (None, None, False, 1),
        "MOVZX32rr8": (None, None, False, 1),
        "XCHG32rr": (False, False, True, 0),
        "XADD32rr": (False, False, None, 1),
        "MOVAPSrr": (None, None, True, 0),
        "MOVSSrr": (False, False, None, 1),
        "PXORrr": (True, True, None, 1),
        "PCMPEQDrr": (True, False, None, 1),
        "PADDDrr": (False, False, None, 1),
        "MMX_PXORrr": (True, True, None, 1),
        "PMOVMSKBrr": (None, None, None, None),
    }
    assert not any(each["undecided"] for each in found.values())
    assert found["PMOVMSKBrr"]["round_trip"] > 2
    assert found["SBB32rr"]["freed"] == (1, 2)
    assert found["XOR32rr"]["assembly"] == "xorl %ecx, %ecx"
    model = found["XOR32rr"]["model"]
    assert [model[each] for each in ANSWERS] == [True, True, False, 1]


def test_only_what_is_unclear_is_timed_again_and_stays_undecided(znver):
    edits = {"XOR32rr sources": UNCLEAR, "SBB32rr sources": UNCLEAR, "MOV32rr latency": [[]]}
    runner = Replay(edits | {"PXORrr sources": WAITS + BREAKS * 3})
    report = replay(znver, ["XOR32rr", "SBB32rr", "MOV32rr", "PXORrr", "AND32rr"], runner=runner)
    passes = [runner.asked.count(f"{each} sources") for each in ("AND32rr", "PXORrr", "XOR32rr")]
    assert passes == [3, 4, 10]
    found = results(report)
    assert {name: each["undecided"] for name, each in found.items() if each["undecided"]} == {
        "XOR32rr": ["dependency_breaking", "zero_idiom"],
        "SBB32rr": ["dependency_breaking"],
        "MOV32rr": ["move_eliminated", "latency"],
    }
    assert [found["XOR32rr"][each] for each in ANSWERS] == [None, None, None, 1]
    assert report.agrees
    assert "undecided: zero idiom\n  XOR          XOR32rr\n" in render_text(report)
    comment, _, declarations = write_tablegen(znver, report).partition("let SchedModel")
    assert "undecided - MOV32rr, SBB32rr, XOR32rr" in comment and "32rr" not in declarations


def test_the_flags_give_no_latency_unless_their_bridges_take_a_cycle_each(znver):
    report = replay(znver, ["CMP32rr", "AND32rr"], runner=Replay({"latency": [[26, 38, 80]]}))
    assert [each["latency"] for each in results(report).values()] == [1, None]


def test_an_opcode_that_faults_is_skipped(znver):
    runner = Replay({"AND32rr sources": [FatalSignal(signal.SIGSEGV)]})
    report = replay(znver, ["AND32rr", "XOR32rr"], runner=runner)
    assert list(results(report)) == ["XOR32rr"]
    assert report.skipped == {"AND32rr": "it faulted (Segmentation fault)"}


WRONG = """from schedpred import Model
from schedpred.ast import *
same = CheckSameRegOperand(1, 2)
zeroing = DepBreakingClass("XOR32rr AND32rr", same)
zero = IsZeroIdiomFunction([zeroing])
borrow = DepBreakingClass("SBB32rr", same, [0, 1, 2])
slow = SchedWriteRes("Slow", latency=5)
rest = [IsDepBreakingFunction([borrow]), InstRW(slow, "IMUL32rr MOV32rr")]
model = Model("X86", [SchedMachineModel("M", "znver5", [zero, *rest])])
"""


def test_each_disagreement_has_both_figures_and_its_place(llvm, tmp_path):
    (path := tmp_path / "wrong.py").write_text(WRONG)
    opcodes = ["XOR32rr", "AND32rr", "PXORrr", "MMX_PXORrr", "SBB32rr", "IMUL32rr", "MOV32rr"]
    report = replay(load_model(path), opcodes)
    assert not report.agrees
    assert render_text(report).replace(f"{tmp_path}/", "").split("\n\n")[1:7] == [
        "wrong.py:4: zero idiom: CPU no, model yes\n  AND          AND32rr",
        "wrong.py:5: zero idiom: CPU yes, model no\n  PXOR         MMX_PXORrr PXORrr",
        "wrong.py:6: inputs freed: CPU [1, 2], model [1, 2, EFLAGS]\n  SBB          SBB32rr",
        "wrong.py:9: move eliminated: CPU yes, model no\n  MOV          MOV32rr",
        "wrong.py:7: latency: CPU 3, model 5 (Slow)\n  IMUL         IMUL32rr",
        "                      decided  undecided  compared  disagree\n"
        "Zero idiom                  6          0         6         3\n"
        "Dependency breaking         6          0         6         3\n"
        "Inputs freed                4          0         2         1\n"
        "Move eliminated             1          0         1         1\n"
        "Latency                     7          0         2         1",
    ]


@pytest.mark.parametrize(
    ("family", "opcodes"),
    [
        ("PSUBS", "MMX_PSUBSBrr PSUBSWrr VPSUBSWYrr VPSUBSBZ128rrkz"),
        ("XOR", "XOR8rr XOR64rr_REV XORPSrr VXORPDZrr"),
        ("KXOR", "KXORBkk KXORQkk"),
        ("ADD", "ADD32rr ADDSDrr_Int VADDSSZrr_Int"),
        ("PAND", "PANDrr VPANDYrr VPANDDZrr"),
        ("PANDN", "PANDNrr VPANDNQZ256rr"),
    ],
)
def test_families(family, opcodes):
    assert set(map(family_of, opcodes.split())) == {family}


@pytest.mark.parametrize("cpu", ["znver5", "alderlake"])
def test_the_declarations_agree_with_the_run_that_wrote_them(llvm, tmp_path, cpu):
    empty = load_model(Model("X86"))
    first = replay(empty, with_avx512(), cpu)
    assert not first.agrees and f"The model says nothing of {cpu}." in render_text(first)
    (path := tmp_path / "measured.py").write_text(write_python(empty, first, "empty.py", None))
    assert "IsZeroIdiomFunction([" in path.read_text()
    measured = load_model(path)
    assert replay(measured, with_avx512(), cpu).agrees
    assert write_tablegen(empty, first).endswith(emit_tablegen(measured))


def test_the_compiled_hooks_agree_with_every_measurement(llvm, znver, tmp_path):
    report = replay(znver, with_avx512())
    (path := tmp_path / "measured.py").write_text(write_python(znver, report, "znver", None))
    model = load_model(path)
    plugin = build_plugin(llvm, model)
    measured = [each.measurement for each in report.results]
    insts = [(each.same or each.distinct).inst for each in measured]
    insts += [each.distinct.inst for each in measured]
    said = llvm.ask("X86", ["znver5"], insts, plugin, ask_llvm=False)
    hooks = [plugin_answers(model, "mc", each["znver5"]) for each in said]
    for each, same, distinct in zip(measured, hooks, hooks[len(measured) :], strict=False):
        assert same["isZeroIdiom"] == bool(each.zero_idiom), each.opcode
        assert same["isDependencyBreaking"] == bool(each.dependency_breaking), each.opcode
        assert distinct["isOptimizableRegisterMove"] == bool(each.move_eliminated), each.opcode
        assert not distinct["isDependencyBreaking"], each.opcode


def test_a_freed_carry_and_an_immediate_are_in_the_declaration(znver):
    edits = {"SBB32rr EFLAGS": BREAKS, "SHUFPSrri sources": BREAKS}
    edits["SHUFPSrri latency"] = Replay().samples["PXORrr latency"]
    report = replay(znver, ["SBB32rr", "SHUFPSrri"], runner=Replay(edits))
    python = "".join(write_python(znver, report, "znver", None).split())
    assert '["SBB32rr"],predicate=CheckSameRegOperand(1,2),operands=[0,1,2]' in python
    assert "CheckAll([CheckSameRegOperand(1,2),CheckImmOperand(3,1)])" in python
    text = "".join(write_tablegen(znver, report).split())
    assert "DepBreakingClass<[SBB32rr],CheckSameRegOperand<1,2>>" in text


def test_a_write_mask_that_is_waited_for_stays_out_of_the_mask(znver):
    if with_avx512() == OPCODES:
        pytest.skip("needs AVX-512")
    report = replay(znver, ["VPXORDZrrkz"], runner=Replay({"VPXORDZrrkz operand 1": WAITS}))
    python = "".join(write_python(znver, report, "znver", None).split())
    assert '["VPXORDZrrkz"],predicate=CheckSameRegOperand(2,3),operands=[1,2]' in python
    comment, _, declarations = write_tablegen(znver, report).partition("let SchedModel")
    assert "only some inputs - VPXORDZrrkz" in comment and "VPXOR" not in declarations


def test_llvm_tblgen_takes_the_declarations_for_a_model_without_idioms(llvm, tmp_path):
    root = root_td(21, "X86")
    model = load_model(root)
    assert not model.sched_model("alderlake").declarations(ast.STIPredicate)
    report = replay(model, with_avx512(), "alderlake")
    (pasted := tmp_path / "X86.td").write_text(f'include "{root}"\n{write_tablegen(model, report)}')
    include = [root.parent, root.parents[3] / "include"]
    command = [llvm.bin / "llvm-tblgen", "-null-backend", *(f"-I{each}" for each in include)]
    subprocess.run([*command, pasted], check=True)
    again = replay(load_model(pasted, LoadOptions(include=include)), with_avx512(), "alderlake")
    assert {d.property for each in again.results for d in each.disagreements} <= {"latency"}
    (path := tmp_path / "measured.py").write_text(write_python(model, report, str(root), tmp_path))
    assert load_model(path).target.llvm_version == 21
