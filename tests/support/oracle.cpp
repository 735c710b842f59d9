// Asks libLLVM, and optionally a plugin with emitted hooks, about instructions.
//
//   oracle TRIPLE enums NAMESPACE             a header with the target's opcodes and registers
//   oracle TRIPLE mc|mi CPU,... [PLUGIN]      instructions on stdin, one a line
//
// An instruction is an opcode and its operands: r:NAME (r: is no register), v:N or v:N:TYPE for a
// virtual register, i:VALUE, s for a symbol, f for a frame index, and p:FLAGS for MCInst flags.
// For each instruction and CPU, one line: the three stock hooks with their masks, then the latency
// and micro-ops ("-" without a variant, "!" if it does not resolve), then "|" and the plugin's say.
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

template <typename Hook> static void ask(Hook Call) {
  APInt Mask(64, 0x5a);
  bool Answer = Call(Mask);
  outs() << Answer << ' ' << Mask.getZExtValue() << ' ';
}

static void printCost(const MCSubtargetInfo &STI, const MCSchedClassDesc &Class) {
  if (!Class.isValid() || Class.isVariant())
    outs() << "! !";
  else
    outs() << MCSchedModel::computeInstrLatency(STI, Class) << ' ' << Class.NumMicroOps;
}

static bool hasVariant(const MCSchedModel &Model, unsigned Class) {
  return Model.hasInstrSchedModel() && Model.getSchedClassDesc(Class)->isVariant();
}

static void askMC(const MCInst &Inst, const MCSubtargetInfo &STI, const MCInstrInfo &MII,
                  const MCInstrAnalysis &Analysis) {
  const MCSchedModel &Model = STI.getSchedModel();
  unsigned ID = Model.getProcessorID(), Class = MII.get(Inst.getOpcode()).getSchedClass();
  ask([&](APInt &Mask) { return Analysis.isZeroIdiom(Inst, Mask, ID); });
  ask([&](APInt &Mask) { return Analysis.isDependencyBreaking(Inst, Mask, ID); });
  outs() << Analysis.isOptimizableRegisterMove(Inst, ID) << ' ';
  if (!hasVariant(Model, Class))
    return void(outs() << "- -");
  while (Class && hasVariant(Model, Class))
    Class = STI.resolveVariantSchedClass(Class, &Inst, &MII, ID);
  printCost(STI, *Model.getSchedClassDesc(Class));
}

static void askMI(const MachineInstr &MI, const TargetSubtargetInfo &STI) {
  ask([&](APInt &Mask) { return STI.isZeroIdiom(&MI, Mask); });
  ask([&](APInt &Mask) { return STI.isDependencyBreaking(&MI, Mask); });
  outs() << STI.isOptimizableRegisterMove(&MI) << ' ';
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

static MachineInstr *buildMI(ArrayRef<StringRef> Words, MachineFunction &MF) {
  const MCInstrDesc &Desc = MF.getSubtarget().getInstrInfo()->get(lookUp(Opcodes, Words[0]));
  // Built as a variadic opcode, so that LLVM neither reorders nor ties what the line gives.
  const MCInstrDesc &Free = MF.getSubtarget().getInstrInfo()->get(TargetOpcode::KILL);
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

static void printEnums(StringRef Namespace, const MCInstrInfo &MII, const MCRegisterInfo &MRI) {
  outs() << "namespace llvm { namespace " << Namespace << " {\nenum {\n";
  for (unsigned Opcode = 0; Opcode < MII.getNumOpcodes(); ++Opcode)
    outs() << MII.getName(Opcode) << " = " << Opcode << ",\n";
  outs() << "};\nenum : unsigned {\n";
  for (unsigned Reg = 1; Reg < MRI.getNumRegs(); ++Reg)
    outs() << MRI.getName(Reg) << " = " << Reg << ",\n";
  outs() << "};\n} }\n";
}

int main(int Argc, char **Argv) {
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  Triple TT(Argv[1]);
  std::string Error;
  const Target *T = TargetRegistry::lookupTarget(TT, Error);
  if (!T)
    return errs() << Error << "\n", 1;
  const MCInstrInfo &MII = *T->createMCInstrInfo();
  TargetMachine &TM = *T->createTargetMachine(TT, "", "", TargetOptions(), std::nullopt);
  const MCRegisterInfo &MRI = *TM.getMCRegisterInfo();
  StringRef Mode = Argv[2];
  if (Mode == "enums")
    return printEnums(Argv[3], MII, MRI), 0;
  for (unsigned Opcode = 0; Opcode < MII.getNumOpcodes(); ++Opcode)
    Opcodes[MII.getName(Opcode)] = Opcode;
  for (unsigned Reg = 0; Reg < MRI.getNumRegs(); ++Reg)
    Registers[MRI.getName(Reg)] = Reg;

  void *Plugin = Argc > 4 ? dlopen(Argv[4], RTLD_NOW) : nullptr;
  if (Argc > 4 && !Plugin)
    return errs() << dlerror() << "\n", 1;
  // With a plugin alone, malformed instructions are safe: LLVM's own hooks would misread them.
  bool AskLLVM = !getenv("ORACLE_PLUGIN_ONLY");

  Module &M = *new Module("m", *new LLVMContext);
  M.setDataLayout(TM.createDataLayout());
  MachineModuleInfo &MMI = *new MachineModuleInfo(&TM);
  const MCExpr *Symbol = MCSymbolRefExpr::create(MMI.getContext().getOrCreateSymbol("sym"),
                                                 MMI.getContext());
  const MCInstrAnalysis *Analysis = T->createMCInstrAnalysis(&MII);
  if (!Analysis)
    Analysis = new MCInstrAnalysis(&MII);
  SmallVector<StringRef> CPUs;
  StringRef(Argv[3]).split(CPUs, ',');
  std::vector<const MCSubtargetInfo *> Subtargets;
  std::vector<MachineFunction *> Functions;
  for (StringRef CPU : CPUs) {
    if (Mode == "mc") {
      Subtargets.push_back(T->createMCSubtargetInfo(TT, CPU, ""));
      continue;
    }
    auto *Type = FunctionType::get(Type::getVoidTy(M.getContext()), false);
    Function *F = Function::Create(Type, Function::ExternalLinkage, CPU, M);
    F->addFnAttr("target-cpu", CPU);
    F->addFnAttr("tune-cpu", CPU);
    Functions.push_back(&MMI.getOrCreateMachineFunction(*F));
    Functions.back()->push_back(Functions.back()->CreateMachineBasicBlock());
  }

  auto *PluginMC = Plugin ? reinterpret_cast<AskMC *>(dlsym(Plugin, "askMC")) : nullptr;
  auto *PluginMI = Plugin ? reinterpret_cast<AskMI *>(dlsym(Plugin, "askMI")) : nullptr;
  std::ios::sync_with_stdio(false);
  for (std::string Line; std::getline(std::cin, Line);) {
    SmallVector<StringRef, 16> Words;
    StringRef(Line).split(Words, ' ', -1, false);
    for (const MCSubtargetInfo *STI : Subtargets) {
      MCInst Inst = buildMC(Words, Symbol);
      if (AskLLVM)
        askMC(Inst, *STI, MII, *Analysis);
      outs() << '|';
      if (PluginMC)
        PluginMC(Inst, *STI, MII, outs());
      outs() << '\n';
    }
    for (MachineFunction *MF : Functions) {
      MachineInstr *MI = buildMI(Words, *MF);
      if (AskLLVM)
        askMI(*MI, MF->getSubtarget());
      outs() << '|';
      if (PluginMI)
        PluginMI(*MI, MF->getSubtarget(), outs());
      outs() << '\n';
      MF->front().erase_instr(MI);
    }
  }
  outs().flush();
}
