// Runs a plugin's emitted MachineInstr code on what LLVM's own MIR parser reads.
//
//   mir_host TRIPLE FILE.mir PLUGIN      for each instruction, its opcode and the plugin's say
#include "llvm/CodeGen/MIRParser/MIRParser.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include <dlfcn.h>
using namespace llvm;

using AskMI = void(const MachineInstr &, const MCSubtargetInfo &, raw_ostream &);

int main(int, char **Argv) {
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  void *Plugin = dlopen(Argv[3], RTLD_NOW);
  if (!Plugin)
    return errs() << dlerror() << "\n", 1;
  auto *Ask = reinterpret_cast<AskMI *>(dlsym(Plugin, "askMI"));

  Triple TT(Argv[1]);
  std::string Error;
  TargetMachine &TM = *TargetRegistry::lookupTarget(TT, Error)
                           ->createTargetMachine(TT, "", "", TargetOptions(), std::nullopt);
  SMDiagnostic Diagnostic;
  auto Parser = createMIRParserFromFile(Argv[2], Diagnostic, *new LLVMContext);
  Module &M = *Parser->parseIRModule().release();
  MachineModuleInfo &MMI = *new MachineModuleInfo(&TM);
  if (Parser->parseMachineFunctions(M, MMI))
    return 1;
  for (Function &F : M)
    if (MachineFunction *MF = MMI.getMachineFunction(F))
      for (MachineBasicBlock &Block : *MF)
        for (MachineInstr &MI : Block.instrs()) {
          outs() << MF->getSubtarget().getInstrInfo()->getName(MI.getOpcode()) << ' ';
          Ask(MI, MF->getSubtarget(), outs());
          outs() << '\n';
        }
}
