// A small target for the tests of `diff`: two models with tables, and one with itineraries.
include "llvm/Target/Target.td"

def FeatureFloat : SubtargetFeature<"float", "HasFloat", "true", "">;
def TuneFuse : SubtargetFeature<"fuse", "Fuses", "true", "">;
def HasFloat : Predicate<"Subtarget->hasFloat()">, AssemblerPredicate<(all_of FeatureFloat)>;

foreach n = 0...7 in def R#n : Register<"r"#n> { let Namespace = "Trio"; }
def GPR : RegisterClass<"Trio", [i32], 32, (sequence "R%u", 0, 7)>;
defm : RemapAllTargetPseudoPointerOperands<GPR>;

def WriteALU : SchedWrite;
def WriteMul : SchedWrite;
def WriteLoad : SchedWrite;
def WriteFloat : SchedWrite;
def WriteLoadALU : WriteSequence<[WriteLoad, WriteALU]>;
def ReadLate : SchedRead;
def IIC_ALU : InstrItinClass;
def IIC_Mul : InstrItinClass;
def IIC_Load : InstrItinClass;

class Inst<InstrItinClass itinerary, dag ins = (ins GPR:$a, GPR:$b)> : Instruction {
  let Namespace = "Trio";
  let OutOperandList = (outs GPR:$dst);
  let InOperandList = ins;
  let Itinerary = itinerary;
  let hasSideEffects = false;
}

def ADD : Inst<IIC_ALU>, Sched<[WriteALU]>;
def SUB : Inst<IIC_ALU>, Sched<[WriteALU]>;
def XOR : Inst<IIC_ALU>, Sched<[WriteALU]>;
def AND : Inst<IIC_ALU>, Sched<[WriteALU]>;
def SHL : Inst<IIC_ALU, (ins GPR:$a, i32imm:$n)>, Sched<[WriteALU]>;
def MUL : Inst<IIC_Mul>, Sched<[WriteMul]>;
def MULH : Inst<IIC_Mul>, Sched<[WriteMul]>;
def DIV : Inst<IIC_Mul>, Sched<[WriteMul]>;
def MADD : Inst<IIC_Mul, (ins GPR:$a, GPR:$b, GPR:$c)>, Sched<[WriteMul, ReadLate]>;
def LOAD : Inst<IIC_Load>, Sched<[WriteLoad]>;
def LOADADD : Inst<IIC_Load>, Sched<[WriteLoadALU, ReadLate]>;
let Predicates = [HasFloat] in {
  def FADD : Inst<NoItinerary>, Sched<[WriteFloat]>;
  def FMUL : Inst<NoItinerary>, Sched<[WriteMul]>;
}

def SameSources : MCSchedPredicate<CheckSameRegOperand<1, 2>>;
def FromR0 : MCSchedPredicate<CheckRegOperand<1, R0>>;

include "TrioSchedWide.td"
include "TrioSchedSlim.td"
include "TrioSchedOld.td"

def : ProcessorModel<"wide", WideModel, [FeatureFloat], [TuneFuse]>;
def : ProcessorModel<"wide2", WideModel, [FeatureFloat]>;
def : ProcessorModel<"slim", SlimModel, []>;
def : ProcessorModel<"slim2", SlimModel, []>;
def : ProcessorModel<"old", OldModel, []>;
def : ProcessorModel<"old2", OldModel, []>;

def TrioInstrInfo : InstrInfo;
def Trio : Target { let InstructionSet = TrioInstrInfo; }
