// libLLVM's macro fusions on what its own MIR parser reads.
//
//   fusion_libllvm TRIPLE FILE.mir FEATURE,...
//
// For each non-debug instruction and each feature, two digits: the fusion's answer with the
// instruction before it in its block ("-" if there is none), and with a null FirstMI.
#include "mir_file.h"

int main(int, char **Argv) {
  MIRFile File(Argv[1], "", Argv[2]);
  Module &M = *File.M;

  // The predicates have no names, so each gets a subtarget with its feature alone.
  SmallVector<StringRef> Features;
  StringRef(Argv[3]).split(Features, ',');
  std::vector<std::pair<const TargetSubtargetInfo *, MacroFusionPredTy>> Fusions;
  for (StringRef Feature : Features) {
    auto *Signature = FunctionType::get(Type::getVoidTy(M.getContext()), false);
    Function &F = *Function::Create(Signature, Function::ExternalLinkage, Feature, M);
    F.addFnAttr("target-features", ("+" + Feature).str());
    const TargetSubtargetInfo *STI = File.TM->getSubtargetImpl(F);
    if (STI->getMacroFusions().size() != 1)
      return errs() << Feature << " is not one fusion\n", 1;
    Fusions.emplace_back(STI, STI->getMacroFusions()[0]);
  }

  for (MachineFunction *MF : File.Functions)
    for (MachineBasicBlock &Block : *MF) {
      const MachineInstr *First = nullptr;
      for (MachineInstr &Second : Block) {
        if (Second.isDebugInstr())
          continue;
        for (auto [STI, Holds] : Fusions) {
          const TargetInstrInfo &TII = *STI->getInstrInfo();
          outs() << (!First ? '-' : Holds(TII, *STI, First, Second) ? '1' : '0');
          outs() << Holds(TII, *STI, nullptr, Second) << ' ';
        }
        outs() << '\n';
        First = &Second;
      }
    }
}
