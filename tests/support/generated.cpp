// Runs the C++ that llvm-tblgen writes for a target named Toy. generated.py fills in the words
// between at signs.
//
//   generated mc|mi CPU,... [PLUGIN]      instructions on stdin, as for the oracle
//
// For each instruction and CPU, one line: the cost, the hooks and TII predicates, "|", the plugin.
#include "oracle.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"

#define GET_REGINFO_ENUM
#define GET_INSTRINFO_ENUM
#define GET_SUBTARGETINFO_ENUM
#include @GENERATED@
@PRELUDE@

#define GET_INSTRINFO_MC_HELPER_DECLS
#include @GENERATED@

namespace llvm {
struct ToyInstrInfo {
#define GET_INSTRINFO_HELPER_DECLS
#include @GENERATED@
  bool isLoad(const MachineInstr &MI) const { return MI.mayLoad(); }
};
} // namespace llvm

#define GET_INSTRINFO_MC_HELPERS
#define GET_INSTRINFO_HELPERS
#define GET_REGINFO_MC_DESC
#define GET_INSTRINFO_MC_DESC
#include @GENERATED@

static const ToyInstrInfo *TII = new ToyInstrInfo;
static bool isLoad(const MCInst &MI, const MCInstrInfo *MCII) {
  return MCII->get(MI.getOpcode()).mayLoad();
}

#define GET_SUBTARGETINFO_MC_DESC
#define GET_SUBTARGETINFO_HEADER
#define GET_SUBTARGETINFO_CTOR
#include @GENERATED@

struct ToyMCInstrAnalysis : MCInstrAnalysis {
  using MCInstrAnalysis::MCInstrAnalysis;
#define GET_STIPREDICATE_DECLS_FOR_MC_ANALYSIS
#include @GENERATED@
};
#define GET_STIPREDICATE_DEFS_FOR_MC_ANALYSIS
#include @GENERATED@

struct Subtarget : ToyGenSubtargetInfo {
  Subtarget(const Triple &TT, StringRef CPU) : ToyGenSubtargetInfo(TT, CPU, CPU, "") {}
  const TargetRegisterInfo *getRegisterInfo() const override { return nullptr; }
};

static void ask(const MCInst &MI, const MCSubtargetInfo &STI, const MCInstrInfo &MII,
                raw_ostream &OS) {
  ToyMCInstrAnalysis Hooks(&MII);
  APInt Mask(64, 0);
  @MC_QUESTIONS@
}

static void ask(const MachineInstr &MI, const Subtarget &Hooks, raw_ostream &OS) {
  APInt Mask(64, 0);
  @MI_QUESTIONS@
}

int main(int Argc, char **Argv) {
  MCInstrInfo MII;
  MCRegisterInfo MRI;
  InitToyMCInstrInfo(&MII);
  InitToyMCRegisterInfo(&MRI, 0);
  learnNames(MII, MRI);
  void *Plugin = Argc > 3 ? dlopen(Argv[3], RTLD_NOW) : nullptr;
  if (Argc > 3 && !Plugin)
    return errs() << dlerror() << "\n", 1;

  MachineFunction &MF = borrowFunction();
  MCContext &Context = MF.getContext();
  const MCExpr *Symbol = MCSymbolRefExpr::create(Context.getOrCreateSymbol("sym"), Context);

  SmallVector<StringRef> CPUs;
  StringRef(Argv[2]).split(CPUs, ',');
  std::vector<const Subtarget *> Subtargets;
  for (StringRef CPU : CPUs)
    Subtargets.push_back(new Subtarget(MF.getTarget().getTargetTriple(), CPU));
  for (std::string Line; std::getline(std::cin, Line);) {
    SmallVector<StringRef, 16> Words;
    StringRef(Line).split(Words, ' ', -1, false);
    for (const Subtarget *STI : Subtargets) {
      if (StringRef(Argv[1]) == "mc") {
        MCInst Inst = buildMC(Words, Symbol);
        printCost(Inst, *STI, MII);
        ask(Inst, *STI, MII, outs() << ' ');
        outs() << '|';
        if (Plugin)
          reinterpret_cast<AskMC *>(dlsym(Plugin, "askMC"))(Inst, *STI, MII, outs());
      } else {
        MachineInstr *MI = buildMI(Words, MF, MII);
        printCost(*MI, *STI);
        ask(*MI, *STI, outs() << ' ');
        outs() << '|';
        if (Plugin)
          reinterpret_cast<AskMI *>(dlsym(Plugin, "askMI"))(*MI, *STI, outs());
        MF.front().erase_instr(MI);
      }
      outs() << '\n';
    }
  }
}
