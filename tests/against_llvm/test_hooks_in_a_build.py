"""Emitted hooks where LLVM has its own: with llvm-mca's mask, and in a tree that changes."""

import re
import subprocess
from pathlib import Path

import pytest

from schedpred import Model, ast
from schedpred.emit.cpp import emit_cpp
from schedpred.frontend.loading import load_model
from schedpred.sema.miscompiles import miscompiles
from support.generated import blank_target, tblgen
from support.libllvm import tool
from support.models import save
from support.plugin import WARNINGS

IDIOMS = """
hook = IsDepBreakingFunction([DepBreakingClass("XOR32rr", TruePred, [1])])
model = Model("Toy.td", [SchedMachineModel("Core", "narrow", [hook])])
"""
NEW_MODEL = """
def Early : SchedMachineModel { let CompleteModel = false; }
def : ProcessorModel<"early", Early, []>;
"""
PROGRAM = """
#include "llvm/ADT/APInt.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include <cstdio>
#define GET_SUBTARGETINFO_ENUM
#include "@GENERATED@"
#define GET_SUBTARGETINFO_MC_DESC
#include "@GENERATED@"
namespace llvm {
class MachineInstr : public MCInst {};
namespace Toy { enum { XOR32rr = 7 }; }
namespace Toy_MC {
struct ToyMCInstrAnalysis : MCInstrAnalysis {
  using MCInstrAnalysis::MCInstrAnalysis;
#define GET_STIPREDICATE_DECLS_FOR_MC_ANALYSIS
#include "@HOOKS@"
};
#define GET_STIPREDICATE_DEFS_FOR_MC_ANALYSIS
#include "@HOOKS@"
}
struct Subtarget : MCSubtargetInfo {
  Subtarget(const MCSubtargetInfo &STI) : MCSubtargetInfo(STI) {}
  virtual bool isZeroIdiom(const MachineInstr *, APInt &) const { return false; }
  virtual bool isOptimizableRegisterMove(const MachineInstr *) const { return false; }
  virtual bool isDependencyBreaking(const MachineInstr *, APInt &) const { return false; }
};
struct ToyGenSubtargetInfo : Subtarget {
  using Subtarget::Subtarget;
#define GET_STIPREDICATE_DECLS
#include "@HOOKS@"
};
#define GET_STIPREDICATE_DEFS
#include "@HOOKS@"
}
int main(int, char **Arguments) {
  using namespace llvm;
  ToyGenSubtargetInfo STI(*createToyMCSubtargetInfoImpl(Triple(), "narrow", "narrow", ""));
  MachineInstr MI;
  MI.setOpcode(Toy::XOR32rr);
  APInt Mask; // As llvm-mca declares it.
  unsigned ID = STI.getSchedModel().getProcessorID();
  bool Answer = StringRef(Arguments[1]) == "mi"
      ? STI.isDependencyBreaking(&MI, Mask)
      : Toy_MC::ToyMCInstrAnalysis(nullptr).isDependencyBreaking(MI, Mask, ID);
  std::printf("%d %d", Answer, int(Mask.getZExtValue()));
}
"""


def test_a_mask_survives_llvm_mcas_width_and_stale_hooks_stop_the_program(llvm, tmp_path):
    root = blank_target(tmp_path / "Toy.td")
    hooks = llvm.keep(emit_cpp(load_model(save(tmp_path / "m.py", IDIOMS))), ".inc")

    def runs(compiler):
        generated = llvm.keep(tblgen(llvm, root, "-gen-subtarget"), ".inc")
        source = PROGRAM.replace("@GENERATED@", str(generated)).replace("@HOOKS@", str(hooks))
        program = llvm.build(source, *WARNINGS, "-Wno-unused-parameter", compiler=compiler)
        return [
            subprocess.run([program, form], capture_output=True, text=True) for form in ("mc", "mi")
        ]

    # A CPU that joins a model renumbers nothing.
    blank_target(root, text='def : ProcessorModel<"alike", Core, []>;')
    assert [(each.returncode, each.stdout) for each in runs("g++")] == [(0, "1 2")] * 2
    blank_target(root, text=NEW_MODEL)
    for each in runs("clang++-22"):
        assert each.returncode and "processor IDs of Toy have changed" in each.stderr


@pytest.mark.parametrize(
    ("opcode", "operands", "is_miscompiled"),
    [
        ("SBB32rr", [0], False),
        ("SBB32rr", [1], True),
        ("SBB32rr", [2], True),
        ("SBB32rr", [0, 1], True),
        ("SBB32rr", [0, 2], True),
        ("SBB32rr", [], False),
        # The other explicit input is an immediate.
        ("ADD32ri", [0, 1], False),
    ],
)
def test_llvm_tblgen_keeps_only_the_lowest_bit_of_a_mask(opcode, operands, is_miscompiled):
    hook = ast.IsDepBreakingFunction([ast.DepBreakingClass(opcode, ast.TruePred, operands)])
    model = load_model(Model("X86", [ast.SchedMachineModel("Zen", "znver4", [hook])]))
    assert bool(list(miscompiles(model))) == is_miscompiled


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_the_documented_cmake_rule(llvm, tmp_path, command_on_path, generator):
    manual = (Path(__file__).parents[2] / "docs/emit.md").read_text()
    rule = re.search(r"```cmake\n(.*?)```", manual, re.S)[1]
    source, build = tmp_path / "my tree", tmp_path / "my build"
    source.mkdir()
    (source / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(Hooks NONE)\n{rule}"
    )
    blank_target(source / "X86.td", text='include "Added.td"')
    (source / "Added.td").touch()
    (source / "opcodes.py").write_text("zeroing = 'XOR32rr'")
    text = "from opcodes import zeroing" + IDIOMS.replace('"XOR32rr"', "zeroing")
    save(source / "my_model.py", text)

    def cmake(*arguments):
        run = subprocess.run([tool("cmake"), *arguments], capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout

    def built():
        log = cmake("--build", build, "--target", "X86SchedHooks")
        return "Generating" in log and (build / "X86SchedHooks.inc").read_text()

    cmake("-G", generator, "-S", source, "-B", build)
    assert "ProcessorID == 1" in built()
    assert not built()
    (source / "Added.td").write_text(NEW_MODEL)
    assert "ProcessorID == 2" in built()
    (source / "opcodes.py").write_text("zeroing = 'LEA64r'")
    assert "Toy::LEA64r" in built()
