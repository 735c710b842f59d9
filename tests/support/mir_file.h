// A MIR file as LLVM's own parser reads it. It lives until the program ends.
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
using namespace llvm;

struct MIRFile {
  TargetMachine *TM;
  Module *M;
  std::vector<MachineFunction *> Functions;

  MIRFile(const char *TripleName, const char *CPU, const char *Path) {
    InitializeAllTargetInfos();
    InitializeAllTargets();
    InitializeAllTargetMCs();
    Triple TT(TripleName);
    std::string Error;
    TM = TargetRegistry::lookupTarget(TT, Error)
             ->createTargetMachine(TT, CPU, "", TargetOptions(), std::nullopt);
    SMDiagnostic Diagnostic;
    auto *Parser = createMIRParserFromFile(Path, Diagnostic, *new LLVMContext).release();
    M = Parser->parseIRModule().release();
    MachineModuleInfo &MMI = *new MachineModuleInfo(TM);
    if (Parser->parseMachineFunctions(*M, MMI))
      exit(1);
    for (Function &F : *M)
      if (MachineFunction *MF = MMI.getMachineFunction(F))
        Functions.push_back(MF);
  }
};
