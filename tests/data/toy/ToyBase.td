include "llvm/Target/Target.td"

def FeatureBase : SubtargetFeature<"base", "HasBase", "true", "">;
def FeatureWide : SubtargetFeature<"wide", "HasWide", "true", "", [FeatureBase]>;
def TuneFuse : SubtargetFeature<"fuse", "Fuses", "true", "">;

let Namespace = "Toy" in {
  def low : SubRegIndex<16>;
  def even : SubRegIndex<32>;
  def odd : SubRegIndex<32, 32>;
  foreach n = 0...11 in {
    def H#n : Register<"h"#n>;
    let SubRegIndices = [low] in
    def R#n : RegisterWithSubRegs<"r"#n, [!cast<Register>("H"#n)]>;
  }
  def FLAGS : Register<"flags">;
  def CARRY : Register<"carry"> { let Aliases = [FLAGS]; }
}

def GPR : RegisterClass<"Toy", [i32], 32, (add (sequence "R%u", 0, 11))>;
def Half : RegisterClass<"Toy", [i16], 16, (sequence "H%u", 11, 0)>;
def Low : RegisterClass<"Toy", [i32], 32, (trunc GPR, 3)>;
def Odd : RegisterClass<"Toy", [i32], 32, (sequence "R%u", 1, 7, 2)>;
def Mixed : RegisterClass<"Toy", [i32], 32,
                          (interleave (and Odd, (rotl Low, 1)), (sub (rotr GPR, 2), Low, Odd))>;
def Pairs : RegisterTuples<[even, odd], [(decimate GPR, 2), (decimate (shl GPR, 1), 2)]>;
def Pair : RegisterClass<"Toy", [i64], 64, (add Pairs)>;
def LowOperand : RegisterOperand<Low>;
defm : RemapAllTargetPseudoPointerOperands<GPR>;

def address : Operand<i32> {
  let MIOperandInfo = (ops GPR:$base, i32imm:$offset);
  let OperandType = "OPERAND_MEMORY";
}
def span : Operand<i32> { let MIOperandInfo = (ops GPR, GPR); }

def WriteALU : SchedWrite;
def WriteLoad : SchedWrite;
def WriteShift : SchedWrite;
def ReadBase : SchedRead;
def WriteLoadOp : WriteSequence<[WriteLoad, WriteShift]>;
def IIC_Mul : InstrItinClass;

class Inst<dag outs, dag ins, string asm, list<SchedReadWrite> rw = [WriteALU]> : Instruction {
  let Namespace = "Toy";
  let OutOperandList = outs;
  let InOperandList = ins;
  let AsmString = asm;
  let SchedRW = rw;
  let hasSideEffects = false;
  bit isToyish = false;
}

multiclass Binary<string name> {
  def rr : Inst<(outs GPR:$dst), (ins GPR:$a, GPR:$b), name # "\t$dst, $a, $b">;
  def ri : Inst<(outs GPR:$dst), (ins GPR:$a, i32imm:$imm), name # "\t$dst, $a, $imm">;
}
defm ADD : Binary<"add">;
defm SUB : Binary<"sub">;
let isToyish = true in
defm XOR : Binary<"xor">;
let Constraints = "$a = $dst", Defs = [FLAGS], Uses = [CARRY] in
def SBB : Inst<(outs GPR:$dst), (ins GPR:$a, LowOperand:$b), "sbb\t$dst, $b">;
def CMP : Inst<(outs), (ins GPR:$a, GPR:$b), "cmp\t\"$a\";\n  $b">;
def SHL : Inst<(outs GPR:$dst), (ins GPR:$a, i32imm:$imm), "shl\t$dst, $a, $imm", [WriteShift]>;
let mayLoad = true in {
  def LOAD : Inst<(outs GPR:$dst), (ins address:$addr), "ld\t$dst, $addr", [WriteLoad, ReadBase]>;
  let Constraints = "@earlyclobber $dst, $addr.base = $next" in
  def LOADOP : Inst<(outs GPR:$dst, GPR:$next), (ins address:$addr), "", [WriteLoadOp, WriteALU]>;
  def LOADM : Inst<(outs), (ins GPR:$from, variable_ops), "ldm\t$from">;
  def COPYN : Inst<(outs), (ins span:$to, (span $start, $end):$from), "">;
}
let Itinerary = IIC_Mul, SchedRW = ? in
def MUL : Inst<(outs Pair:$dst), (ins GPR:$a, GPR:$b), "mul\t$dst, $a, $b">;
let isPseudo = true in
def CLEAR : Inst<(outs GPR:$dst), (ins), "">;

def : InstAlias<"mv $dst, $a", (ADDri GPR:$dst, GPR:$a, 0)>;
def : InstAlias<"sbb0 $dst", (SBB GPR:$dst, R0)>;
def : InstAlias<"get $dst, $at", (LOAD GPR:$dst, address:$at)>;

let CompleteModel = false in {
  def BigModel : SchedMachineModel { let FullInstRWOverlapCheck = false; }
  def LittleModel : SchedMachineModel;
  def BareModel : SchedMachineModel;
}
let SchedModel = BigModel in {
  def BigALU : ProcResource<2>;
  def BigLoad : ProcResource<1>;
  def : ReadAdvance<ReadBase, 0>;
}
let SchedModel = LittleModel in
def : ReadAdvance<ReadBase, 0>;

def OldUnit : FuncUnit;
def OldItineraries
    : ProcessorItineraries<[OldUnit], [], [InstrItinData<IIC_Mul, [InstrStage<1, [OldUnit]>]>]>;

def : ProcessorModel<"plain", NoSchedModel, []>;
def : ProcessorModel<"little", LittleModel, [FeatureBase]>;
def : ProcessorModel<"big", BigModel, [FeatureBase]>;
def : ProcessorModel<"big2", BigModel, [FeatureWide], [TuneFuse]>;
def : ProcessorModel<"bare", BareModel, []>;
def : Processor<"old", OldItineraries, []>;
// As AArch64 declares it.
class ProcessorAlias<string name, string alias> {
  string Name = name;
  string Alias = alias;
}
def : ProcessorAlias<"large", "big2">;

def ToyInstrInfo : InstrInfo;
def Toy : Target { let InstructionSet = ToyInstrInfo; }
