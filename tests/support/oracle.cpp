// Asks libLLVM, and optionally a plugin with emitted hooks, about instructions.
//
//   oracle TRIPLE enums NAMESPACE             a header with the target's opcodes and registers
//   oracle TRIPLE mc|mi CPU,... [PLUGIN]      instructions on stdin, one a line
//
// An instruction is an opcode and its operands: r:NAME (r: is no register), v:N or v:N:TYPE for a
// virtual register, i:VALUE, s for a symbol, f for a frame index, and p:FLAGS for MCInst flags.
// For each instruction and CPU, one line: the three stock hooks with their masks, then the latency
// with that of each write, and the micro-ops ("-" without a variant, "!" if it does not resolve),
// then "|" and the plugin's say.
#include "oracle.h"

template <typename Hook> static void ask(Hook Call) {
  APInt Mask(64, 0x5a);
  bool Answer = Call(Mask);
  outs() << Answer << ' ' << Mask.getZExtValue() << ' ';
}

static void askMC(const MCInst &Inst, const MCSubtargetInfo &STI, const MCInstrInfo &MII,
                  const MCInstrAnalysis &Analysis) {
  unsigned ID = STI.getSchedModel().getProcessorID();
  ask([&](APInt &Mask) { return Analysis.isZeroIdiom(Inst, Mask, ID); });
  ask([&](APInt &Mask) { return Analysis.isDependencyBreaking(Inst, Mask, ID); });
  outs() << Analysis.isOptimizableRegisterMove(Inst, ID) << ' ';
  printCost(Inst, STI, MII);
}

static void askMI(const MachineInstr &MI, const TargetSubtargetInfo &STI) {
  ask([&](APInt &Mask) { return STI.isZeroIdiom(&MI, Mask); });
  ask([&](APInt &Mask) { return STI.isDependencyBreaking(&MI, Mask); });
  outs() << STI.isOptimizableRegisterMove(&MI) << ' ';
  printCost(MI, STI);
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
  learnNames(MII, MRI);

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
#if LLVM_VERSION_MAJOR < 22
      Subtargets.push_back(T->createMCSubtargetInfo(TT.str(), CPU, ""));
#else
      Subtargets.push_back(T->createMCSubtargetInfo(TT, CPU, ""));
#endif
      continue;
    }
    auto *Type = FunctionType::get(Type::getVoidTy(M.getContext()), false);
    Function *F = Function::Create(Type, Function::ExternalLinkage, CPU, M);
    F->addFnAttr("target-cpu", CPU);
    F->addFnAttr("tune-cpu", CPU);
    if (TT.isRISCV64()) // A CPU that is only for tuning has no width of its own.
      F->addFnAttr("target-features", "+64bit");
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
      MachineInstr *MI = buildMI(Words, *MF, MII);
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
