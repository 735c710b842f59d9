"""Tests of Wren's model. Only the last needs LLVM."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import schedpred

HERE = Path(__file__).parent
model = schedpred.load(HERE / "wren_model.py")
wren1, wren2 = model.cpu("wren1"), model.cpu("wren2")


def test_zero_idioms():
    assert wren1.is_zero_idiom("xor r1, r2, r2")
    assert wren1.is_zero_idiom("clear r1")
    assert not wren1.is_zero_idiom("xor r1, r1, r2")


def test_only_wren2_knows_that_a_subtraction_can_zero():
    assert not wren1.is_zero_idiom("sub r1, r2, r2")
    assert wren2.is_zero_idiom("sub r1, r2, r2")


def test_a_self_compare_breaks_the_dependency_and_zeroes_nothing():
    assert wren2.is_dependency_breaking("cmp r3, r3")
    assert not wren2.is_zero_idiom("cmp r3, r3")


def test_moves_are_eliminated():
    assert wren2.is_optimizable_register_move("mov r1, r2")
    assert not wren2.is_optimizable_register_move("add r1, r2, r3")


@pytest.mark.parametrize(
    ("text", "latency"), [("lw r1, 8(sp)", 1), ("prefetch 0(sp)", 1), ("lw r1, (r2)", 4)]
)
def test_loads_from_the_stack_are_quick(text, latency):
    assert wren2.verdict(text).resolution.latency == latency


def test_every_instruction_has_its_figures():
    slow, quick = (cpu.verdict("mac p1, r1, r2").resolution for cpu in (wren1, wren2))
    assert (slow.latency, slow.rthroughput) == (4, 4)
    assert (quick.latency, quick.rthroughput) == (3, 1)
    assert wren2.verdict("add r1, r2, r3").resolution.pressure == {"W2P0": 0.5, "W2P1": 0.5}
    assert wren2.verdict("clear r1").resolution.latency == 0


def test_a_word_shift_takes_any_count():
    is_word_shift = wren2.predicate("isWordShift")
    assert is_word_shift("%2:_(s32) = SHL %0, %1(s8)")
    assert not is_word_shift("%2:_(s64) = SHL %0, %1(s8)")


@pytest.mark.skipif(
    not shutil.which(os.environ.get("LLVM_CONFIG", "llvm-config-22"))
    and not os.environ.get("SCHEDPRED_REQUIRE_TOOLS"),
    reason="needs LLVM's headers and library",
)
def test_the_compiled_hooks_agree(tmp_path):
    with_schedpred = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    build = ["sh", HERE / "build.sh", tmp_path]
    subprocess.run(build, env=os.environ | {"PATH": with_schedpred}, check=True)
    lines = subprocess.check_output([tmp_path / "hooks"], text=True).splitlines()
    assert len(lines) == 5
    for line in lines:
        text, _, compiled = line.partition(":")
        verdict = wren2.verdict(text)
        answers = verdict.hooks | verdict.predicates
        assert compiled.split() == [name for name, answer in answers.items() if answer]
