// Runs several builds of the fusions of the target Duo. fusions.py fills in the words between at
// signs. An instruction is a line on stdin, and an empty line ends a function of one block.
//
// For each non-debug instruction and each predicate, two digits, as from fusion_libllvm.cpp.
#include "oracle.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"

// fusions.py turns the warnings on again for our own output.
#pragma clang diagnostic ignored "-Weverything"

#define GET_REGINFO_ENUM
#define GET_INSTRINFO_ENUM
#include @TABLES@
#define GET_REGINFO_MC_DESC
#define GET_INSTRINFO_MC_DESC
#include @TABLES@

namespace llvm {
struct DuoInstrInfo : TargetInstrInfo {
  explicit DuoInstrInfo(const TargetRegisterInfo &TRI) : TargetInstrInfo(TRI) {}
  bool isLoad(const MachineInstr &MI) const { return MI.mayLoad(); }
#define GET_INSTRINFO_HELPER_DECLS
#include @TABLES@
};
#define GET_INSTRINFO_HELPERS
#include @TABLES@

static bool isOdd(const MachineInstr &MI) {
  return MI.getNumOperands() > 2 && MI.getOperand(2).isImm() && (MI.getOperand(2).getImm() & 1);
}
} // namespace llvm

@BUILDS@

static const StringMap<MacroFusionPredTy> Predicates = {@PREDICATES@};

static MachineInstr *build(StringRef Line, MachineFunction &MF, const MCInstrInfo &MII,
                           StringMap<Register> &Virtual) {
  SmallVector<StringRef, 16> Words;
  Line.split(Words, ' ');
  const MCInstrDesc &Desc = MII.get(lookUp(Opcodes, Words[0]));
  // Built as a variadic opcode, so that LLVM neither reorders nor ties what the line gives.
  MachineInstr *MI = MF.CreateMachineInstr(MII.get(TargetOpcode::KILL), DebugLoc(), true);
  for (StringRef Word : drop_begin(Words)) {
    const bool IsDef = Word.consume_front("def:");
    if (Word.consume_front("i:")) {
      MI->addOperand(MF, MachineOperand::CreateImm(std::stoll(Word.str())));
      continue;
    }
    if (Word.starts_with("%") && !Virtual.count(Word))
      Virtual[Word] = MF.getRegInfo().createIncompleteVirtualRegister();
    Register Reg = Word.starts_with("%") ? Virtual[Word] : Register(lookUp(Registers, Word));
    MachineOperand Operand = MachineOperand::CreateReg(Reg, IsDef);
    if (Words[0] == "DBG_VALUE")
      Operand.setIsDebug();
    MI->addOperand(MF, Operand);
  }
  MI->setDesc(Desc);
  MF.front().push_back(MI);
  return MI;
}

int main(int Argc, char **Argv) {
  MachineFunction &MF = borrowFunction();
  const TargetSubtargetInfo &STI = MF.getSubtarget();

  DuoInstrInfo &TII = *new DuoInstrInfo(*STI.getRegisterInfo());
  MCRegisterInfo MRI;
  InitDuoMCInstrInfo(&TII);
  InitDuoMCRegisterInfo(&MRI, 0);
  learnNames(TII, MRI);

  StringMap<Register> Virtual;
  std::vector<const MachineInstr *> Block;
  for (std::string Line; std::getline(std::cin, Line);) {
    if (!Line.empty()) {
      if (MachineInstr *MI = build(Line, MF, TII, Virtual); !MI->isDebugInstr())
        Block.push_back(MI);
      continue;
    }
    const MachineInstr *First = nullptr;
    for (const MachineInstr *Second : Block) {
      for (int Number = 1; Number < Argc; ++Number) {
        MacroFusionPredTy Holds = Predicates.at(Argv[Number]);
        outs() << (!First ? '-' : Holds(TII, STI, First, *Second) ? '1' : '0');
        outs() << Holds(TII, STI, nullptr, *Second) << ' ';
      }
      outs() << '\n';
      First = Second;
    }
    Block.clear();
    Virtual.clear();
  }
}
