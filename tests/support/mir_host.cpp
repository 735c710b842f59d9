// Runs a plugin's emitted MachineInstr code on what LLVM's own MIR parser reads.
//
//   mir_host TRIPLE FILE.mir PLUGIN      for each instruction, its opcode and the plugin's say
#include "mir_file.h"
#include <dlfcn.h>

using AskMI = void(const MachineInstr &, const MCSubtargetInfo &, raw_ostream &);

int main(int, char **Argv) {
  void *Plugin = dlopen(Argv[3], RTLD_NOW);
  if (!Plugin)
    return errs() << dlerror() << "\n", 1;
  auto *Ask = reinterpret_cast<AskMI *>(dlsym(Plugin, "askMI"));

  MIRFile File(Argv[1], "", Argv[2]);
  for (MachineFunction *MF : File.Functions)
    for (MachineBasicBlock &Block : *MF)
      for (MachineInstr &MI : Block.instrs()) {
        outs() << MF->getSubtarget().getInstrInfo()->getName(MI.getOpcode()) << ' ';
        Ask(MI, MF->getSubtarget(), outs());
        outs() << '\n';
      }
}
