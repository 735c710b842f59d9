// All that matters of LLVM's Target.td, which takes most of a second to parse.
class Register<string name> { string AsmName = name; }
class Instruction;
class SubtargetFeature;
include "llvm/Target/TargetInstrPredicate.td"
class RegisterClass;
include "llvm/Target/TargetSchedule.td"
class Predicate { string CondString = ""; }
def ins;
class Instruction {
  string Namespace = "T";
  dag OutOperandList = (ins);
  dag InOperandList = (ins);
  InstrItinClass Itinerary = NoItinerary;
  list<SchedReadWrite> SchedRW = [];
  int Size = 4;
}
class Target;
class Processor<string name, SchedMachineModel model> {
  string Name = name;
  SchedMachineModel SchedModel = model;
  ProcessorItineraries ProcItin = NoItineraries;
}
