// A target for the tests that is laid out as LLVM's are: each scheduling model has its own file.
include "llvm/Target/Target.td"

def FeatureBase : SubtargetFeature<"base", "HasBase", "true", "">;
def FeatureDivide : SubtargetFeature<"divide", "HasDivide", "true", "", [FeatureBase]>;
def TuneSlow : SubtargetFeature<"slow", "IsSlow", "true", "">;
def HasDivide : Predicate<"Subtarget->hasDivide()">;

let Namespace = "Kite" in
foreach n = 0...3 in
def R#n : Register<"r"#n>;
def GPR : RegisterClass<"Kite", [i32], 32, (sequence "R%u", 0, 3)>;
defm : RemapAllTargetPseudoPointerOperands<GPR>;

def WriteALU : SchedWrite;
def WriteMul : SchedWrite;
def WriteDiv : SchedWrite;
def WriteLoad : SchedWrite;
def WriteUnused : SchedWrite;
def WriteLoadALU : WriteSequence<[WriteLoad, WriteALU]>;
def ReadALU : SchedRead;
def ReadSum : SchedRead;
foreach n = 0...11 in
def WriteVec#n : SchedWrite;
def IIC_ALU : InstrItinClass;
def IIC_Store : InstrItinClass;
def IIC_Spare : InstrItinClass;

class Inst<list<SchedReadWrite> rw, InstrItinClass itinerary = NoItinerary> : Instruction {
  let Namespace = "Kite";
  let OutOperandList = (outs GPR:$dst);
  let InOperandList = (ins GPR:$a, GPR:$b);
  let SchedRW = rw;
  let Itinerary = itinerary;
  let hasSideEffects = false;
}
foreach name = ["ADD", "SUB", "XOR", "ROL", "ROR"] in
def name : Inst<[WriteALU, ReadALU, ReadALU], IIC_ALU>;
def MUL : Inst<[WriteMul, ReadALU, ReadALU]>;
def MAC : Inst<[WriteMul, ReadSum, ReadALU]>;
let Predicates = [HasDivide] in
def DIV : Inst<[WriteDiv]>;
def LOAD : Inst<[WriteLoad]>;
def LOADADD : Inst<[WriteLoadALU, ReadDefault, ReadALU]>;
let hasNoSchedulingInfo = true in
def STORE : Inst<[], IIC_Store>;

def SameSources : CheckSameRegOperand<1, 2>;
def SamePred : MCSchedPredicate<SameSources>;
def IsClearFn : TIIPredicate<"isClear", MCReturnStatement<CheckOpcode<[XOR]>>>;

include "KiteBig.td"
include "KiteLittle.td"
include "KiteOld.td"

def : ProcessorModel<"plain", NoSchedModel, []>;
def : ProcessorModel<"big", BigModel, [FeatureDivide], [TuneSlow]>;
def : ProcessorModel<"little", SmallModel, [FeatureBase]>;
def : Processor<"old", OldItineraries, []>;

def KiteInstrInfo : InstrInfo;
def Kite : Target { let InstructionSet = KiteInstrInfo; }
