"""mayLoad, mayStore and hasSideEffects against llvm-tblgen and libLLVM."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from schedpred.frontend import snapshot
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.frontend.td import runner
from support.libllvm import TRIPLES, llvm21, root_td

DATA = Path(__file__).parents[1] / "data"
PATTERNS = DATA / "toy" / "Patterns.td"
IN_CPP = {"MayLoad": "mayLoad", "MayStore": "mayStore", "UnmodeledSideEffects": "hasSideEffects"}
PRINT_FLAGS = """
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include <cstdio>
using namespace llvm;
int main(int, char **Arguments) {
  InitializeAllTargetInfos();
  InitializeAllTargetMCs();
  std::string Error;
  auto *Info = TargetRegistry::lookupTarget(Triple(Arguments[1]), Error)->createMCInstrInfo();
  for (unsigned I = 0; I < Info->getNumOpcodes(); ++I) {
    const MCInstrDesc &Desc = Info->get(I);
    printf("%s %s %s %s\\n", Info->getName(I).data(), Desc.mayLoad() ? "mayLoad" : "",
           Desc.mayStore() ? "mayStore" : "",
           Desc.hasUnmodeledSideEffects() ? "hasSideEffects" : "");
  }
}
"""


def flags_in(target):
    return {opcode: target.flags_of(opcode) for opcode in target.opcodes}


@pytest.fixture
def runs(monkeypatch):
    """Has one item for each time that llvm-tblgen parses a target."""
    started, real = [], runner.run_tblgen
    monkeypatch.setattr(runner, "run_tblgen", lambda *a, **k: started.append(a) or real(*a, **k))
    return started


def test_flags_equal_those_of_gen_instr_info(llvm):
    command = [llvm.bin / "llvm-tblgen", "-gen-instr-info", "-I", llvm.include, PATTERNS]
    rows = re.findall(
        r"^ *\{ \d+,(.*)// ([A-Z]\w+)$", subprocess.check_output(command, text=True), re.M
    )
    wanted = {name: {IN_CPP[f] for f in IN_CPP if f"MCID::{f})" in row} for row, name in rows}
    assert wanted["SELECTED"] == {"mayLoad"} and wanted["IN_A_PAIR"] == {"hasSideEffects"}
    target = load_model(PATTERNS, LoadOptions(llvm_bin=llvm.bin)).target
    assert {opcode: target.flags_of(opcode) for opcode in wanted} == wanted


@pytest.mark.parametrize("at_once", [False, True])
def test_flags_are_inferred_once_and_only_if_wanted(llvm, tmp_path, runs, at_once):
    root = tmp_path / "Patterns.td"
    root.write_text(f"{PATTERNS.read_text()}def InAFileOfItsOwn{at_once};\n")
    options = LoadOptions(llvm_bin=llvm.bin, infer_flags=at_once)
    target = load_model(root, options).target
    assert len(runs) == 1
    assert target.flags_of("LOAD") == {"mayLoad"}
    assert load_model(root, options).target.flags_of("STORE") == {"mayStore"}
    assert len(runs) == (1 if at_once else 2)


def test_an_edited_pattern_changes_the_flags(llvm, tmp_path):
    root = Path(shutil.copy(PATTERNS, tmp_path))
    options = LoadOptions(llvm_bin=llvm.bin)
    assert load_model(root, options).target.flags_of("LOAD") == {"mayLoad"}
    root.write_text(root.read_text().replace("Of<load>", "Of<ctlz>"))
    assert load_model(root, options).target.flags_of("LOAD") == set()


def test_flags_survive_an_edit_of_a_scheduling_file(llvm, tmp_path, runs):
    root = shutil.copytree(DATA / "trio", tmp_path / "trio") / "Trio.td"
    before = flags_in(load_model(root, LoadOptions(llvm_bin=llvm.bin)).target)
    schedule = root.with_name("TrioSchedWide.td")
    text, edits = re.subn(r"Latency = \d+", "Latency = 77", schedule.read_text(), count=1)
    schedule.write_text(text)
    target = load_model(root, LoadOptions(llvm_bin=llvm.bin)).target
    runs.clear()
    assert edits and flags_in(target) == before and not runs


def test_a_snapshot_keeps_the_flags_and_format_1_has_none(llvm):
    model = load_model(PATTERNS, LoadOptions(llvm_bin=llvm.bin))
    again = snapshot.decode(snapshot.encode(model.model), "a.json")
    assert flags_in(again.target) == flags_in(model.target)
    assert load_model(DATA / "toy-format-1.json").target.flags_of("LOAD") is None


@pytest.mark.parametrize("name", TRIPLES)
def test_flags_equal_libllvms_with_a_newer_llvm_tblgen(llvm, name):
    root = root_td(21, name)
    printed = subprocess.check_output([llvm21().build(PRINT_FLAGS), TRIPLES[name]], text=True)
    wanted = {opcode: set(flags) for opcode, *flags in map(str.split, printed.splitlines())}
    target = load_model(root, LoadOptions(llvm_bin=llvm.bin, infer_flags=True)).target
    assert {opcode: target.flags_of(opcode) for opcode in wanted} == wanted
