// Prints libLLVM's scheduling tables as JSON, one line for each CPU: describe_tables TRIPLE CPU...
// The first line has the class of each opcode. Each other has a machine model and its classes by
// number, among them those that variants lead to.
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCInstrItineraries.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/TargetSelect.h"
using namespace llvm;

static json::Value describe(const MCSubtargetInfo &STI, const MCSchedClassDesc &Class) {
  if (Class.isVariant())
    return "variant";
  if (!Class.isValid())
    return "invalid";
  json::Array Writes, Resources, Reads;
  for (unsigned I = 0; I < Class.NumWriteLatencyEntries; ++I) {
    auto *Entry = STI.getWriteLatencyEntry(&Class, I);
    Writes.push_back(json::Array{Entry->Cycles, Entry->WriteResourceID});
  }
  for (auto *Use = STI.getWriteProcResBegin(&Class); Use != STI.getWriteProcResEnd(&Class); ++Use)
    Resources.push_back(json::Array{Use->ProcResourceIdx, Use->AcquireAtCycle, Use->ReleaseAtCycle});
  for (auto &Entry : STI.getReadAdvanceEntries(Class))
    Reads.push_back(json::Array{Entry.UseIdx, Entry.WriteResourceID, Entry.Cycles});
  return json::Object{
      {"writes", std::move(Writes)}, {"resources", std::move(Resources)},
      {"reads", std::move(Reads)}, {"uops", int(Class.NumMicroOps)},
      {"flags", json::Array{bool(Class.BeginGroup), bool(Class.EndGroup), bool(Class.RetireOOO)}},
      {"rthroughput", MCSchedModel::getReciprocalThroughput(STI, Class)}};
}

static json::Value describe(const InstrItineraryData &Data, unsigned Class) {
  json::Array Stages, Cycles;
  for (auto *Stage = Data.beginStage(Class); Stage != Data.endStage(Class); ++Stage)
    Stages.push_back(json::Array{Stage->getCycles(), popcount(Stage->getUnits()),
                                 Stage->getNextCycles(), int(Stage->getReservationKind())});
  for (unsigned I = 0; auto Cycle = Data.getOperandCycle(Class, I); ++I)
    Cycles.push_back(int(*Cycle));
  return json::Array{std::move(Stages), std::move(Cycles), Data.getNumMicroOps(Class)};
}

int main(int Argc, char **Argv) {
  InitializeAllTargetInfos();
  InitializeAllTargetMCs();
  Triple TT(Argv[1]);
  std::string Error;
  const Target *T = TargetRegistry::lookupTarget(TT, Error);
  if (!T)
    return errs() << Error << "\n", 1;
#if LLVM_VERSION_MAJOR >= 22
  const Triple &Name = TT;
#else
  const std::string &Name = TT.str();
#endif
  MCInstrInfo &MII = *T->createMCInstrInfo();
  MCRegisterInfo &MRI = *T->createMCRegInfo(Name);
  json::Array Opcodes;
  for (unsigned Opcode = 0; Opcode < MII.getNumOpcodes(); ++Opcode)
    Opcodes.push_back(json::Array{MII.getName(Opcode), MII.get(Opcode).getSchedClass()});
  outs() << json::Value(std::move(Opcodes)) << "\n";
  unsigned Classes = 0;
  for (unsigned Opcode = 0; Opcode < MII.getNumOpcodes(); ++Opcode)
    Classes = std::max(Classes, MII.get(Opcode).getSchedClass() + 1);
  for (int Arg = 2; Arg < Argc; ++Arg) {
    MCSubtargetInfo &STI = *T->createMCSubtargetInfo(Name, Argv[Arg], "");
    const MCSchedModel &Model = STI.getSchedModel();
    json::Array Table, Resources, Itineraries, Files;
    for (unsigned I = 0; Model.hasInstrSchedModel() && I < Model.NumSchedClasses; ++I)
      Table.push_back(describe(STI, *Model.getSchedClassDesc(I)));
    for (unsigned I = 1; I < Model.getNumProcResourceKinds(); ++I) {
      const MCProcResourceDesc &Own = *Model.getProcResource(I);
      json::Array Members;
      for (unsigned Unit = 0; Own.SubUnitsIdxBegin && Unit < Own.NumUnits; ++Unit)
        Members.push_back(Own.SubUnitsIdxBegin[Unit]);
      Resources.push_back(
          json::Array{Own.Name, Own.NumUnits, Own.SuperIdx, Own.BufferSize, std::move(Members)});
    }
    InstrItineraryData Data = STI.getInstrItineraryForCPU(Argv[Arg]);
    for (unsigned I = 0; !Data.isEmpty() && I < Classes; ++I)
      Itineraries.push_back(describe(Data, I));
    json::Array Extra{0, 0, 0, 0};
    if (Model.hasExtraProcessorInfo()) {
      const MCExtraProcessorInfo &Info = Model.getExtraProcessorInfo();
      Extra = json::Array{Info.ReorderBufferSize, Info.MaxRetirePerCycle, Info.LoadQueueID,
                          Info.StoreQueueID};
      for (unsigned I = 1; I < Info.NumRegisterFiles; ++I) {
        const MCRegisterFileDesc &File = Info.RegisterFiles[I];
        json::Array Names, Costs, Eliminates;
        for (unsigned Entry = 0; Entry < File.NumRegisterCostEntries; ++Entry) {
          auto &Cost = Info.RegisterCostTable[File.RegisterCostEntryIdx + Entry];
          Names.push_back(MRI.getRegClassName(&MRI.getRegClass(Cost.RegisterClassID)));
          Costs.push_back(Cost.Cost);
          Eliminates.push_back(Cost.AllowMoveElimination);
        }
        Files.push_back(json::Array{File.NumPhysRegs, std::move(Names), std::move(Costs),
                                    std::move(Eliminates), File.MaxMovesEliminatedPerCycle,
                                    File.AllowZeroMoveEliminationOnly});
      }
    }
    outs() << json::Value(json::Object{
                  {"classes", std::move(Table)}, {"resources", std::move(Resources)},
                  {"itineraries", std::move(Itineraries)}, {"extra", std::move(Extra)},
                  {"register_files", std::move(Files)},
                  {"parameters",
                   json::Array{Model.IssueWidth, Model.MicroOpBufferSize,
                               Model.LoopMicroOpBufferSize, Model.LoadLatency, Model.HighLatency,
                               Model.MispredictPenalty, Model.PostRAScheduler, Model.CompleteModel,
                               Model.EnableIntervals}}})
           << "\n";
  }
}
