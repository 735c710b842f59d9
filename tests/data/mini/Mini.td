// A target written for the tests of `check`. As it stands it builds, and has no fault.
include "llvm/Target/Target.td"

def FeatureVector : SubtargetFeature<"vector", "HasVector", "true", "">;
def FeatureCrypto : SubtargetFeature<"crypto", "HasCrypto", "true", "", [FeatureVector]>;
def HasVector : Predicate<"Subtarget->hasVector()">;
def HasCrypto : Predicate<"Subtarget->canEncrypt()">, AssemblerPredicate<(all_of FeatureCrypto)>;

let Namespace = "Mini" in
foreach n = 0...3 in {
  def R#n : Register<"r"#n>;
  def V#n : Register<"v"#n>;
}
def GPR : RegisterClass<"Mini", [i32], 32, (sequence "R%u", 0, 3)>;
def VR : RegisterClass<"Mini", [v4i32], 128, (sequence "V%u", 0, 3)>;
defm : RemapAllTargetPseudoPointerOperands<GPR>;

def address : Operand<i32> {
  let MIOperandInfo = (ops GPR:$base, i32imm:$offset);
  let OperandType = "OPERAND_MEMORY";
}

def WriteALU : SchedWrite;
def WriteMul : SchedWrite;
def WriteVec : SchedWrite;
def WriteLoad : SchedWrite;
def WriteStore : SchedWrite;
def WriteBase : SchedWrite;
def ReadALU : SchedRead;
def ReadAddend : SchedRead;
def ReadAfterLoad : SchedRead;
def WriteALULoad : WriteSequence<[WriteLoad, WriteALU]>;
def IIC_Div : InstrItinClass;

class Inst<dag outs, dag ins, string asm, list<SchedReadWrite> rw> : Instruction {
  let Namespace = "Mini";
  let OutOperandList = outs;
  let InOperandList = ins;
  let AsmString = asm;
  let SchedRW = rw;
  let hasSideEffects = false;
}

multiclass Binary<string name> {
  def rr : Inst<(outs GPR:$d), (ins GPR:$a, GPR:$b), name # "\t$d, $a, $b",
                [WriteALU, ReadALU, ReadALU]>;
  def rr_REV : Inst<(outs GPR:$d), (ins GPR:$a, GPR:$b), name # "\t$d, $a, $b",
                    [WriteALU, ReadALU, ReadALU]>;
  let mayLoad = true in
  def rm : Inst<(outs GPR:$d), (ins GPR:$a, address:$b), name # "\t$d, $a, $b",
                [WriteALULoad, ReadAfterLoad]>;
}
defm ADD : Binary<"add">;
defm SUB : Binary<"sub">;
defm XOR : Binary<"xor">;
def MOV : Inst<(outs GPR:$d), (ins GPR:$a), "mov\t$d, $a", [WriteALU]>;
def MADD : Inst<(outs GPR:$d), (ins GPR:$a, GPR:$b, GPR:$c), "madd\t$d, $a, $b, $c",
                [WriteMul, ReadALU, ReadALU, ReadAddend]>;
let Itinerary = IIC_Div in
def DIV : Inst<(outs GPR:$d), (ins GPR:$a, GPR:$b), "div\t$d, $a, $b", [WriteMul]>;

foreach size = ["8", "16", "32", "64"] in {
  let mayLoad = true in {
    def LD#size : Inst<(outs GPR:$d), (ins GPR:$p), "ld" # size # "\t$d, [$p]", [WriteLoad]>;
    let Constraints = "$p = $next" in
    def LD#size#_POST : Inst<(outs GPR:$next, GPR:$d), (ins GPR:$p), "ld" # size # "\t$d, [$p]!",
                             [WriteBase, WriteLoad]>;
  }
  let mayStore = true in
  def ST#size : Inst<(outs), (ins GPR:$a, GPR:$p), "st" # size # "\t$a, [$p]", [WriteStore]>;
  let Predicates = [HasVector] in
  foreach name = ["MIN", "MAX"] in
  def V#name#size : Inst<(outs VR:$d), (ins VR:$a, VR:$b),
                         "v" # !tolower(name) # "\t$d." # size # ", $a, $b", [WriteVec]>;
}
let Predicates = [HasCrypto] in
def AES : Inst<(outs VR:$d), (ins VR:$a), "aes\t$d, $a", []>;

def Same : MCSchedPredicate<CheckSameRegOperand<1, 2>>;

def BigModel : SchedMachineModel {
  let IssueWidth = 4;
  let MicroOpBufferSize = 64;
  let LoadLatency = 4;
  let CompleteModel = true;
}
def LittleModel : SchedMachineModel {
  let IssueWidth = 1;
  let MicroOpBufferSize = 0;
  let LoadLatency = 3;
  let CompleteModel = false;
  let FullInstRWOverlapCheck = false;
}

let SchedModel = BigModel in {
def BigP0 : ProcResource<1>;
def BigP1 : ProcResource<1>;
def BigP2 : ProcResource<1>;
def BigMemory : ProcResource<2> { let BufferSize = 8; }
def BigLoad : ProcResource<2> { let Super = BigMemory; }
def BigStore : ProcResource<1> { let Super = BigMemory; }
def BigP01 : ProcResGroup<[BigP0, BigP1]>;
def BigRetire : RetireControlUnit<64, 4>;
def BigLoads : LoadQueue<BigMemory>;
def BigFile : RegisterFile<32, [GPR], [1], [1]>;

def Big_0cyc : SchedWriteRes<[]> { let Latency = 0; }
def Big_1cyc : SchedWriteRes<[BigP01]>;
def Big_2cyc : SchedWriteRes<[BigP2]> { let Latency = 2; }
def Big_3cyc : SchedWriteRes<[BigP0]> { let Latency = 3; }
def Big_4cyc : SchedWriteRes<[BigLoad]> { let Latency = 4; }
def Big_9cyc : SchedWriteRes<[BigP0, BigP1]> { let Latency = 9; let ReleaseAtCycles = [6, 1]; }
def BigAddend : SchedReadAdvance<2, [Big_3cyc]>;
def BigClear : SchedWriteVariant<[SchedVar<Same, [Big_0cyc]>, SchedVar<NoSchedPred, [Big_1cyc]>]>;

def : WriteRes<WriteALU, [BigP01]>;
def : WriteRes<WriteVec, [BigP2]> { let Latency = 4; }
def : WriteRes<WriteStore, [BigStore]>;
def : WriteRes<WriteBase, [BigP01]>;
def : SchedAlias<WriteMul, Big_3cyc>;
def : SchedAlias<WriteLoad, Big_4cyc>;
def : ReadAdvance<ReadALU, 0>;
def : ReadAdvance<ReadAddend, 1>;
def : ReadAdvance<ReadAfterLoad, 4>;

def : InstRW<[Big_1cyc], (instrs COPY)>;
def : InstRW<[Big_9cyc], (instrs DIV)>;
def : InstRW<[Big_3cyc], (instrs AES)>;
def : InstRW<[BigClear], (instregex "^(SUB|XOR)rr")>;
def : InstRW<[Big_3cyc, ReadALU, ReadALU, BigAddend], (instrs MADD)>;
def : InstRW<[Big_2cyc], (instregex "^V(MIN|MAX)(8|16|32|64)$")>;
def : InstRW<[Big_4cyc], (instregex "^LD(8|16|32|64)$")>;
def : InstRW<[Big_1cyc, Big_4cyc], (instregex "^LD(8|16|32|64)_POST$")>;
}

let SchedModel = LittleModel in {
def LittleALU : ProcResource<1>;
def LittleMemory : ProcResource<1>;
def LittleDivide : SchedWriteRes<[LittleALU]> { let Latency = 20; let ReleaseAtCycles = [20]; }

def : WriteRes<WriteALU, [LittleALU]>;
def : WriteRes<WriteMul, [LittleALU]> { let Latency = 4; }
def : WriteRes<WriteVec, []> { let Unsupported = true; }
def : WriteRes<WriteLoad, [LittleMemory]> { let Latency = 3; }
def : WriteRes<WriteStore, [LittleMemory]>;
def : WriteRes<WriteBase, [LittleALU]>;
def : ReadAdvance<ReadALU, 0>;
def : ReadAdvance<ReadAddend, 1, [WriteMul]>;
def : ReadAdvance<ReadAfterLoad, 3>;

def : InstRW<[WriteALU], (instrs COPY)>;
def : InstRW<[LittleDivide], (instrs DIV)>;
def : ItinRW<[LittleDivide], [IIC_Div]>;
}

def : ProcessorModel<"big", BigModel, [FeatureCrypto]>;
def : ProcessorModel<"little", LittleModel, []>;

def MiniInstrInfo : InstrInfo;
def Mini : Target { let InstructionSet = MiniInstrInfo; }
