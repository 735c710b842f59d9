// Times isDependencyBreaking, libLLVM's and ours, through the same virtual call.
//
//   hooks LIBRARY CPU COUNT     prints both times in ns an instruction, and how many are true
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/TargetSelect.h"
#include <chrono>
#include ENUMS
using namespace llvm;

struct X86MCInstrAnalysis : MCInstrAnalysis {
  using MCInstrAnalysis::MCInstrAnalysis;
#define GET_STIPREDICATE_DECLS_FOR_MC_ANALYSIS
#include EMITTED
};
#define GET_STIPREDICATE_DEFS_FOR_MC_ANALYSIS
#include EMITTED

// noipa keeps the call virtual for both.
[[gnu::noipa]] static unsigned countHits(const MCInstrAnalysis *Hooks, ArrayRef<MCInst> Insts,
                                         unsigned ID) {
  unsigned Hits = 0;
  APInt Mask;
  for (const MCInst &Inst : Insts)
    Hits += Hooks->isDependencyBreaking(Inst, Mask, ID);
  return Hits;
}

int main(int, char **Argv) {
  InitializeAllTargetInfos();
  InitializeAllTargetMCs();
  InitializeAllDisassemblers();
  Triple TT("x86_64-linux-gnu");
  std::string Error;
  const Target *T = TargetRegistry::lookupTarget(TT, Error);
  MCRegisterInfo *MRI = T->createMCRegInfo(TT);
  MCSubtargetInfo *STI = T->createMCSubtargetInfo(TT, Argv[2], "");
  MCInstrInfo *MII = T->createMCInstrInfo();
  MCContext Context(TT, T->createMCAsmInfo(*MRI, TT, MCTargetOptions()), MRI, STI);
  MCDisassembler *Decoder = T->createMCDisassembler(*STI, Context);

  size_t Count = atoi(Argv[3]);
  std::vector<MCInst> Insts;
  auto Library = cantFail(object::ObjectFile::createObjectFile(Argv[1]));
  for (object::SectionRef Section : Library.getBinary()->sections()) {
    if (cantFail(Section.getName()) != ".text")
      continue;
    ArrayRef<uint8_t> Bytes = arrayRefFromStringRef(cantFail(Section.getContents()));
    for (uint64_t Size; !Bytes.empty() && Insts.size() < Count;) {
      MCInst Inst;
      if (Decoder->getInstruction(Inst, Size, Bytes, 0, nulls()) == MCDisassembler::Success)
        Insts.push_back(Inst);
      Bytes = Bytes.drop_front(std::max<uint64_t>(Size, 1));
    }
  }

  const MCInstrAnalysis *Sides[] = {T->createMCInstrAnalysis(MII), new X86MCInstrAnalysis(MII)};
  std::vector<double> Times[2];
  unsigned Hits[2], ID = STI->getSchedModel().getProcessorID();
  for (int Round = 0; Round < 201; ++Round)
    for (int Side : {0, 1}) {
      auto Start = std::chrono::steady_clock::now();
      Hits[Side] = countHits(Sides[Side], Insts, ID);
      std::chrono::duration<double, std::nano> Taken = std::chrono::steady_clock::now() - Start;
      Times[Side].push_back(Taken.count() / Insts.size());
    }
  if (Insts.size() != Count || Hits[0] != Hits[1])
    return errs() << "too few instructions, or the answers differ\n", 1;
  for (auto &Side : Times)
    sort(Side);
  outs() << Times[0][100] << ' ' << Times[1][100] << ' ' << Hits[0] << '\n';
}
