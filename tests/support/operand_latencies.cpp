// Prints TargetSchedModel::computeOperandLatency for the instructions of a MIR file.
//
//   operand_latencies TRIPLE CPU FILE.mir
//
// Each line has the writer's number and operand, the reader's, and the cycles. The readers are none
// (-1), and each register use of the next few instructions.
#include "llvm/CodeGen/MIRParser/MIRParser.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
using namespace llvm;

static const size_t Readers = 3;

static void print(const std::vector<MachineInstr *> &Code, size_t First, TargetSchedModel &Model) {
  for (size_t W = First; W < Code.size(); ++W)
    for (const MachineOperand &Def : Code[W]->all_defs()) {
      unsigned D = Def.getOperandNo();
      outs() << W << ' ' << D << " -1 0 " << Model.computeOperandLatency(Code[W], D, nullptr, 0)
             << '\n';
      for (size_t R = W + 1; R < Code.size() && R <= W + Readers; ++R)
        for (const MachineOperand &Use : Code[R]->all_uses())
          outs() << W << ' ' << D << ' ' << R << ' ' << Use.getOperandNo() << ' '
                 << Model.computeOperandLatency(Code[W], D, Code[R], Use.getOperandNo()) << '\n';
    }
}

int main(int, char **Argv) {
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  Triple TT(Argv[1]);
  std::string Error;
  TargetMachine &TM = *TargetRegistry::lookupTarget(TT, Error)
                           ->createTargetMachine(TT, Argv[2], "", TargetOptions(), std::nullopt);
  SMDiagnostic Diagnostic;
  auto Parser = createMIRParserFromFile(Argv[3], Diagnostic, *new LLVMContext);
  Module &M = *Parser->parseIRModule().release();
  MachineModuleInfo &MMI = *new MachineModuleInfo(&TM);
  if (Parser->parseMachineFunctions(M, MMI))
    return 1;
  std::vector<MachineInstr *> Code;
  for (Function &F : M)
    if (MachineFunction *MF = MMI.getMachineFunction(F)) {
      size_t First = Code.size();
      for (MachineBasicBlock &Block : *MF)
        for (MachineInstr &MI : Block.instrs())
          Code.push_back(&MI);
      TargetSchedModel Model;
      Model.init(&MF->getSubtarget());
      print(Code, First, Model);
    }
}
