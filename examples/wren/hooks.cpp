// Wren's hooks on MCInst, included as an LLVM target includes them, and asked a few questions.
#include "llvm/ADT/APInt.h"
#include "llvm/MC/MCInstBuilder.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/Support/raw_ostream.h"

#include "WrenEnums.h"

#define GET_INSTRINFO_MC_HELPER_DECLS
#include "WrenHooks.inc"

#define GET_INSTRINFO_MC_HELPERS
#include "WrenHooks.inc"

using namespace llvm;

struct WrenMCInstrAnalysis : MCInstrAnalysis {
  using MCInstrAnalysis::MCInstrAnalysis;
#define GET_STIPREDICATE_DECLS_FOR_MC_ANALYSIS
#include "WrenHooks.inc"
};

#define GET_STIPREDICATE_DEFS_FOR_MC_ANALYSIS
#include "WrenHooks.inc"

static void ask(const char *Text, const MCInst &Inst) {
  // `schedpred show --model wren_model.py wren2` gives the processor ID.
  const unsigned Wren2 = 2;
  WrenMCInstrAnalysis Hooks(nullptr);
  APInt Mask(64, 0);
  outs() << Text << ":";
  if (Hooks.isZeroIdiom(Inst, Mask, Wren2))
    outs() << " isZeroIdiom";
  if (Hooks.isDependencyBreaking(Inst, Mask, Wren2))
    outs() << " isDependencyBreaking";
  if (Hooks.isOptimizableRegisterMove(Inst, Wren2))
    outs() << " isOptimizableRegisterMove";
  if (Wren_MC::isStackLoad(Inst))
    outs() << " isStackLoad";
  outs() << "\n";
}

int main() {
  using namespace Wren;
  ask("sub r1, r2, r2", MCInstBuilder(SUB).addReg(R1).addReg(R2).addReg(R2));
  ask("sub r1, r2, r3", MCInstBuilder(SUB).addReg(R1).addReg(R2).addReg(R3));
  ask("cmp r4, r4", MCInstBuilder(CMP).addReg(R4).addReg(R4));
  ask("mov r1, r2", MCInstBuilder(ADD).addReg(R1).addReg(R2).addReg(R0));
  ask("lw r1, 8(sp)", MCInstBuilder(LW).addReg(R1).addReg(SP).addImm(8));
}
