// What the oracles share: instructions from lines of text, and the cost of their variants.
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include <dlfcn.h>
#include <iostream>
using namespace llvm;

using AskMC = void(const MCInst &, const MCSubtargetInfo &, const MCInstrInfo &, raw_ostream &);
using AskMI = void(const MachineInstr &, const MCSubtargetInfo &, raw_ostream &);

static StringMap<unsigned> Opcodes, Registers;

static unsigned lookUp(StringMap<unsigned> &Names, StringRef Name) {
  auto Found = Names.find(Name);
  if (Found == Names.end())
    errs() << "unknown name " << Name << "\n", exit(1);
  return Found->second;
}

static void learnNames(const MCInstrInfo &MII, const MCRegisterInfo &MRI) {
  for (unsigned Opcode = 0; Opcode < MII.getNumOpcodes(); ++Opcode)
    Opcodes[MII.getName(Opcode)] = Opcode;
  for (unsigned Reg = 0; Reg < MRI.getNumRegs(); ++Reg)
    Registers[MRI.getName(Reg)] = Reg;
}

static void printCost(const MCSubtargetInfo &STI, const MCSchedClassDesc &Class) {
  if (!Class.isValid() || Class.isVariant()) {
    outs() << "! !";
    return;
  }
  outs() << MCSchedModel::computeInstrLatency(STI, Class);
  for (unsigned Write = 0; Write < Class.NumWriteLatencyEntries; ++Write)
    outs() << ',' << STI.getWriteLatencyEntry(&Class, Write)->Cycles;
  outs() << ' ' << Class.NumMicroOps << '@' << &Class - STI.getSchedModel().SchedClassTable;
}

static bool hasVariant(const MCSchedModel &Model, unsigned Class) {
  return Model.hasInstrSchedModel() && Model.getSchedClassDesc(Class)->isVariant();
}

static void printCost(const MCInst &Inst, const MCSubtargetInfo &STI, const MCInstrInfo &MII) {
  const MCSchedModel &Model = STI.getSchedModel();
  unsigned ID = Model.getProcessorID(), Class = MII.get(Inst.getOpcode()).getSchedClass();
  if (!hasVariant(Model, Class))
    return void(outs() << "- -");
  while (Class && hasVariant(Model, Class))
    Class = STI.resolveVariantSchedClass(Class, &Inst, &MII, ID);
  printCost(STI, *Model.getSchedClassDesc(Class));
}

static void printCost(const MachineInstr &MI, const TargetSubtargetInfo &STI) {
  if (!hasVariant(STI.getSchedModel(), MI.getDesc().getSchedClass()))
    return void(outs() << "- -");
  TargetSchedModel Model;
  Model.init(&STI);
  printCost(STI, *Model.resolveSchedClass(&MI));
}

static MCInst buildMC(ArrayRef<StringRef> Words, const MCExpr *Symbol) {
  MCInst Inst;
  Inst.setOpcode(lookUp(Opcodes, Words[0]));
  for (StringRef Word : Words.drop_front())
    if (Word.consume_front("r:"))
      Inst.addOperand(MCOperand::createReg(lookUp(Registers, Word)));
    else if (Word.consume_front("i:"))
      Inst.addOperand(MCOperand::createImm(std::stoll(Word.str())));
    else if (Word.consume_front("p:"))
      Inst.setFlags(std::stoi(Word.str()));
    else
      Inst.addOperand(MCOperand::createExpr(Symbol));
  return Inst;
}

static MachineInstr *buildMI(ArrayRef<StringRef> Words, MachineFunction &MF, const MCInstrInfo &MII) {
  const MCInstrDesc &Desc = MII.get(lookUp(Opcodes, Words[0]));
  // Built as a variadic opcode, so that LLVM neither reorders nor ties what the line gives.
  const MCInstrDesc &Free = MII.get(TargetOpcode::KILL);
  MachineInstr *MI = MF.CreateMachineInstr(Free, DebugLoc(), /*NoImplicit=*/true);
  StringMap<Register> Virtual;
  for (StringRef Word : Words.drop_front())
    if (Word.consume_front("r:")) {
      MI->addOperand(MF, MachineOperand::CreateReg(lookUp(Registers, Word), false));
    } else if (Word.consume_front("v:")) {
      auto [Name, Type] = Word.split(':');
      if (!Virtual.count(Name))
        Virtual[Name] = MF.getRegInfo().createIncompleteVirtualRegister();
      if (Type.consume_front("s"))
        MF.getRegInfo().setType(Virtual[Name], LLT::scalar(std::stoi(Type.str())));
      MI->addOperand(MF, MachineOperand::CreateReg(Virtual[Name], false));
    } else if (Word.consume_front("i:")) {
      MI->addOperand(MF, MachineOperand::CreateImm(std::stoll(Word.str())));
    } else if (Word == "f") {
      MI->addOperand(MF, MachineOperand::CreateFI(0));
    } else {
      MI->addOperand(MF, MachineOperand::CreateGA(&MF.getFunction(), 0));
    }
  MI->setDesc(Desc);
  MF.front().push_back(MI);
  return MI;
}

// A MachineInstr needs a function, and any real target can lend one.
inline MachineFunction &borrowFunction() {
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  Triple TT("x86_64-linux-gnu");
  std::string Error;
  const Target &Lender = *TargetRegistry::lookupTarget(TT, Error);
  TargetMachine &TM = *Lender.createTargetMachine(TT, "", "", TargetOptions(), std::nullopt);
  Module &M = *new Module("m", *new LLVMContext);
  MachineModuleInfo &MMI = *new MachineModuleInfo(&TM);
  auto *Signature = FunctionType::get(Type::getVoidTy(M.getContext()), false);
  MachineFunction &MF = MMI.getOrCreateMachineFunction(
      *Function::Create(Signature, Function::ExternalLinkage, "f", M));
  MF.push_back(MF.CreateMachineBasicBlock());
  return MF;
}
