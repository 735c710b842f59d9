// Reads instructions with libLLVM's own readers.
//
//   readers TRIPLE mir FILE      each MachineInstr: its opcode, then a tab before each operand
//   readers TRIPLE walk COUNT    COUNT distinct encodings of the opcodes on stdin, each with the
//                                MCInst that the disassembler makes of it, in the oracle's spelling
#include "llvm/CodeGen/MIRParser/MIRParser.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCFixup.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include <iostream>
#include <random>
#include <set>
using namespace llvm;

// In the order of MachineOperandType.
static const char *Kinds[] = {
    "reg",          "imm",        "cimm",     "fpimm",  "block",         "frame-index", "constant-pool",
    "target-index", "jump-table", "symbol",   "global", "block-address", "regmask",     "liveout",
    "metadata",     "mcsymbol",   "cfi",      "intrinsic", "predicate",  "shufflemask", "dbg-instr-ref",
    "lanemask"};

static void printRegister(const MachineOperand &MO, const MachineRegisterInfo &MRI) {
  const TargetRegisterInfo &TRI = *MRI.getTargetRegisterInfo();
  Register Reg = MO.getReg();
  if (Reg.isVirtual())
    outs() << printReg(Reg, &TRI, 0, &MRI) << '|' << printRegClassOrBank(Reg, MRI, &TRI) << '|';
  else
    outs() << TRI.getName(Reg) << "||";
  if (Reg.isVirtual() && MRI.getType(Reg).isValid())
    outs() << MRI.getType(Reg);
  outs() << '|' << (MO.getSubReg() ? TRI.getSubRegIndexName(MO.getSubReg()) : "") << '|'
         << MO.isImplicit() << MO.isDef();
}

static int readMIR(TargetMachine &TM, const char *File) {
  LLVMContext &Context = *new LLVMContext;
  SMDiagnostic Error;
  auto *Parser = createMIRParserFromFile(File, Error, Context).release();
  Module *M = Parser ? Parser->parseIRModule().release() : nullptr;
  MachineModuleInfo &MMI = *new MachineModuleInfo(&TM);
  if (!M || (M->setDataLayout(TM.createDataLayout()), Parser->parseMachineFunctions(*M, MMI)))
    return 1;
  for (Function &F : *M)
    if (MachineFunction *MF = MMI.getMachineFunction(F))
      for (MachineBasicBlock &Block : *MF)
        for (MachineInstr &MI : Block.instrs()) {
          outs() << MF->getSubtarget().getInstrInfo()->getName(MI.getOpcode());
          for (const MachineOperand &MO : MI.operands()) {
            outs() << '\t' << Kinds[MO.getType()] << '|';
            if (MO.isReg())
              printRegister(MO, MF->getRegInfo());
            else if (MO.isImm() && MI.isOperandSubregIdx(MO.getOperandNo()))
              MachineOperand::printSubRegIdx(outs(), MO.getImm(), MF->getSubtarget().getRegisterInfo());
            else
              outs() << MO;
          }
          outs() << '\n';
        }
  return 0;
}

// Starts from one encoding of each opcode and flips bits, keeping what is still a wanted opcode.
static int walk(TargetMachine &TM, size_t Count) {
  const MCInstrInfo &MII = *TM.getMCInstrInfo();
  const MCRegisterInfo &MRI = *TM.getMCRegisterInfo();
  const MCSubtargetInfo &STI = *TM.getMCSubtargetInfo();
  MCContext &Context = *new MCContext(TM.getTargetTriple(), TM.getMCAsmInfo(), &MRI, &STI);
  MCCodeEmitter *Emitter = TM.getTarget().createMCCodeEmitter(MII, Context);
  MCDisassembler *Disassembler = TM.getTarget().createMCDisassembler(STI, Context);
  std::set<std::string> Wanted{std::istream_iterator<std::string>(std::cin), {}}, Seen;
  std::map<unsigned, std::vector<std::string>> Found;

  auto Try = [&](std::string Bytes) {
    MCInst Inst;
    uint64_t Size;
    if (Disassembler->getInstruction(Inst, Size, arrayRefFromStringRef(Bytes), 0, nulls()) !=
            MCDisassembler::Success ||
        !Wanted.count(MII.getName(Inst.getOpcode()).str()))
      return;
    Bytes.resize(Size);
    if (!Seen.insert(Bytes).second)
      return;
    Found[Inst.getOpcode()].push_back(Bytes);
    outs() << toHex(Bytes) << ' ' << MII.getName(Inst.getOpcode());
    for (const MCOperand &Operand : Inst)
      if (Operand.isReg())
        outs() << " r:" << MRI.getName(Operand.getReg());
      else
        outs() << " i:" << Operand.getImm();
    outs() << '\n';
  };

  std::vector<unsigned> Opcodes;
  for (unsigned Opcode = 0; Opcode < MII.getNumOpcodes(); ++Opcode) {
    if (!Wanted.count(MII.getName(Opcode).str()))
      continue;
    MCInst Inst;
    Inst.setOpcode(Opcode);
    bool IsAddress = MII.getName(Opcode).starts_with("LEA");
    for (const MCOperandInfo &Info : MII.get(Opcode).operands())
      if (IsAddress && Inst.size() % 2)
        Inst.addOperand(MCOperand::createReg(0));
      else if (Info.RegClass >= 0)
        Inst.addOperand(MCOperand::createReg(MRI.getRegClass(Info.RegClass).getRegister(0)));
      else
        Inst.addOperand(MCOperand::createImm(IsAddress));
    SmallString<16> Bytes;
    SmallVector<MCFixup> Fixups;
    Emitter->encodeInstruction(Inst, Bytes, Fixups, STI);
    Try(Bytes.str().str());
    Opcodes.push_back(Opcode);
  }
  std::mt19937 Random(1);
  for (size_t Turn = 0; Seen.size() < Count; ++Turn) {
    std::vector<std::string> &Pool = Found[Opcodes[Turn % Opcodes.size()]];
    if (Pool.empty())
      continue;
    // Half of the time from the first encodings, whose registers are mostly the same.
    std::string Bytes = Pool[Random() % (Random() % 2 ? Pool.size() : Pool.size() / 50 + 1)];
    for (unsigned Flips = 1 + Random() % 4; Flips; --Flips)
      Bytes[Random() % Bytes.size()] ^= 1 << Random() % 8;
    Try(Bytes + std::string(5, 0));
  }
  return 0;
}

int main(int, char **Argv) {
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  InitializeAllDisassemblers();
  Triple TT(Argv[1]);
  std::string Error;
  bool IsMIR = StringRef(Argv[2]) == "mir";
  TargetMachine &TM = *TargetRegistry::lookupTarget(TT, Error)->createTargetMachine(
      TT, "", !IsMIR && TT.isAArch64() ? "+all" : "", TargetOptions(), std::nullopt);
  return IsMIR ? readMIR(TM, Argv[3]) : walk(TM, std::stoul(Argv[3]));
}
