// Prints what libLLVM knows of one target, as JSON: describe_target TRIPLE
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/CodeGen/TargetOpcodes.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/TargetSelect.h"
using namespace llvm;

static const std::pair<MCID::Flag, const char *> Attributes[] = {
    {MCID::PreISelOpcode, "isPreISelOpcode"}, {MCID::Pseudo, "isPseudo"},
    {MCID::Meta, "isMeta"}, {MCID::Return, "isReturn"}, {MCID::Call, "isCall"},
    {MCID::Barrier, "isBarrier"}, {MCID::Terminator, "isTerminator"}, {MCID::Branch, "isBranch"},
    {MCID::IndirectBranch, "isIndirectBranch"}, {MCID::Compare, "isCompare"},
    {MCID::MoveImm, "isMoveImm"}, {MCID::MoveReg, "isMoveReg"}, {MCID::Bitcast, "isBitcast"},
    {MCID::Select, "isSelect"}, {MCID::MayLoad, "mayLoad"}, {MCID::MayStore, "mayStore"},
    {MCID::MayRaiseFPException, "mayRaiseFPException"}, {MCID::Predicable, "isPredicable"},
    {MCID::UnmodeledSideEffects, "hasSideEffects"}, {MCID::Commutable, "isCommutable"},
    {MCID::Rematerializable, "isReMaterializable"}, {MCID::CheapAsAMove, "isAsCheapAsAMove"},
    {MCID::Add, "isAdd"}, {MCID::Trap, "isTrap"}};

int main(int, char **Argv) {
  InitializeAllTargetInfos();
  InitializeAllTargetMCs();
  Triple TT(Argv[1]);
  std::string Error;
  const Target *T = TargetRegistry::lookupTarget(TT, Error);
  if (!T)
    return errs() << Error << "\n", 1;
  MCInstrInfo &MII = *T->createMCInstrInfo();
  MCRegisterInfo &MRI = *T->createMCRegInfo(TT);
  MCSubtargetInfo &STI = *T->createMCSubtargetInfo(TT, "", "");
  MCAsmInfo &MAI = *T->createMCAsmInfo(MRI, TT, MCTargetOptions());
  MCInstPrinter &Printer = *T->createMCInstPrinter(TT, 0, MAI, MII, MRI);
  auto Names = [&](auto Registers) {
    json::Array Found;
    for (MCRegister Reg : Registers)
      Found.push_back(MRI.getName(Reg));
    return Found;
  };
  auto Features = [&](const FeatureBitset &Bits) {
    json::Array Found;
    for (const SubtargetFeatureKV &Feature : STI.getAllProcessorFeatures())
      if (Bits[Feature.Value])
        Found.push_back(Feature.Key);
    return Found;
  };

  json::Array Opcodes, Registers;
  for (unsigned Opcode = 0; Opcode < MII.getNumOpcodes(); ++Opcode) {
    const MCInstrDesc &Desc = MII.get(Opcode);
    json::Array Operands, Flags;
    for (auto [Index, Operand] : enumerate(Desc.operands())) {
      int Class = MII.getOpRegClassID(Operand, STI.getHwMode(MCSubtargetInfo::HwMode_RegInfo));
      Operands.push_back(json::Object{
          {"class", Class < 0 ? "" : MRI.getRegClassName(&MRI.getRegClass(Class))},
          {"type", Operand.OperandType},
          {"tied_to", Desc.getOperandConstraint(Index, MCOI::TIED_TO)},
          {"early_clobber", Desc.getOperandConstraint(Index, MCOI::EARLY_CLOBBER) >= 0},
          {"predicate", Operand.isPredicate()},
          {"optional_def", Operand.isOptionalDef()}});
    }
    for (auto [Flag, Name] : Attributes)
      if (Desc.Flags >> Flag & 1)
        Flags.push_back(Name);
    MCInst Inst;
    Inst.setOpcode(Opcode);
    const char *Mnemonic = Printer.getMnemonic(Inst).first;
    Opcodes.push_back(json::Object{
        {"name", MII.getName(Opcode)}, {"generic", !isTargetSpecificOpcode(Opcode)},
        {"operands", std::move(Operands)}, {"defs", Desc.getNumDefs()},
        {"variadic", Desc.isVariadic()}, {"attributes", std::move(Flags)},
        {"implicit_defs", Names(Desc.implicit_defs())},
        {"implicit_uses", Names(Desc.implicit_uses())}, {"target_flags", Desc.TSFlags},
        {"mnemonic", Mnemonic && !Desc.isPseudo() ? Mnemonic : ""}});
  }
  for (unsigned Reg = 1; Reg < MRI.getNumRegs(); ++Reg)
    Registers.push_back(json::Object{{"name", MRI.getName(Reg)}, {"parts", Names(MRI.subregs(Reg))}});
  json::Object Classes, Implied, Processors;
  for (const MCRegisterClass &Class : MRI.regclasses())
    Classes[MRI.getRegClassName(&Class)] = Names(ArrayRef(Class.begin(), Class.end()));
  for (const SubtargetFeatureKV &Feature : STI.getAllProcessorFeatures())
    Implied[Feature.Key] = Features(Feature.Implies.getAsBitset());
  for (const SubtargetSubTypeKV &CPU : STI.getAllProcessorDescriptions())
    Processors[CPU.Key] = json::Object{
        {"id", CPU.SchedModel->getProcessorID()},
        {"features", Features(CPU.Implies.getAsBitset() | CPU.TuneImplies.getAsBitset())}};
  outs() << json::Value(json::Object{
      {"version", LLVM_VERSION_MAJOR}, {"opcodes", std::move(Opcodes)},
      {"registers", std::move(Registers)}, {"classes", std::move(Classes)},
      {"features", std::move(Implied)}, {"processors", std::move(Processors)}});
}
