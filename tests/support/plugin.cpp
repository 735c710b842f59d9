// A template: plugin.py fills in the words between at signs.
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstr.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include <map>
@ENUMS@
using namespace llvm;
@PRELUDE@

#define GET_INSTRINFO_MC_HELPER_DECLS
#include @EMITTED@

#define GET_INSTRINFO_MC_HELPERS
#include @EMITTED@

namespace llvm {
struct @T@InstrInfo {
#define GET_INSTRINFO_HELPER_DECLS
#include @EMITTED@
};

namespace @T@_MC {
struct @T@MCInstrAnalysis : MCInstrAnalysis {
  using MCInstrAnalysis::MCInstrAnalysis;
#define GET_STIPREDICATE_DECLS_FOR_MC_ANALYSIS
#include @EMITTED@
};
#define GET_STIPREDICATE_DEFS_FOR_MC_ANALYSIS
#include @EMITTED@
} // namespace @T@_MC

struct @T@GenSubtargetInfo : TargetSubtargetInfo {
  explicit @T@GenSubtargetInfo(const MCSubtargetInfo &Real)
      : TargetSubtargetInfo(Real.getTargetTriple(), Real.getCPU(), Real.getTuneCPU(), "", {},
                            Real.getAllProcessorFeatures(), Real.getAllProcessorDescriptions(),
                            nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) {}
  const TargetRegisterInfo *getRegisterInfo() const override { return nullptr; }
#define GET_STIPREDICATE_DECLS
#include @EMITTED@
};
#define GET_STIPREDICATE_DEFS
#include @EMITTED@
} // namespace llvm

#define GET_INSTRINFO_HELPERS
#include @EMITTED@

extern "C" void askMC([[maybe_unused]] const MCInst &MI, [[maybe_unused]] const MCSubtargetInfo &STI,
                      const MCInstrInfo &MII, [[maybe_unused]] raw_ostream &OS) {
  @T@_MC::@T@MCInstrAnalysis Hooks(&MII);
  APInt Mask(64, 0);
  @MC_QUESTIONS@
}

extern "C" void askMI([[maybe_unused]] const MachineInstr &MI, const MCSubtargetInfo &STI,
                      [[maybe_unused]] raw_ostream &OS) {
  static std::map<const MCSubtargetInfo *, @T@GenSubtargetInfo> Subtargets;
  [[maybe_unused]] auto &Hooks = Subtargets.try_emplace(&STI, STI).first->second;
  APInt Mask(64, 0);
  @MI_QUESTIONS@
}
