// Prints TargetSchedModel::computeOperandLatency for the instructions of a MIR file.
//
//   operand_latencies TRIPLE CPU FILE.mir
//
// Each line has the writer's number and operand, the reader's, and the cycles. The readers are none
// (-1), and each register use of the next few instructions.
#include "mir_file.h"
#include "llvm/CodeGen/TargetSchedule.h"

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
  MIRFile File(Argv[1], Argv[2], Argv[3]);
  std::vector<MachineInstr *> Code;
  for (MachineFunction *MF : File.Functions) {
    size_t First = Code.size();
    for (MachineBasicBlock &Block : *MF)
      for (MachineInstr &MI : Block.instrs())
        Code.push_back(&MI);
    TargetSchedModel Model;
    Model.init(&MF->getSubtarget());
    print(Code, First, Model);
  }
}
