def BigModel : SchedMachineModel {
  let IssueWidth = 4;
  let MicroOpBufferSize = 64;
  let LoopMicroOpBufferSize = 16;
  let LoadLatency = 5;
  let HighLatency = 20;
  let MispredictPenalty = 12;
  let PostRAScheduler = true;
  let FullInstRWOverlapCheck = false;
  let EnableIntervals = true;
}

def : PredicateProlog<[{ bool IsBig = true; }]>;
def IsBigPred : SchedPredicate<[{IsBig}]>;
def IsRotateFn : TIIPredicate<"isRotate", MCReturnStatement<CheckOpcode<[ROL, ROR]>>>;
def ReadLate : SchedRead;

let SchedModel = BigModel in {

def BigP0 : ProcResource<1>;
def BigP1 : ProcResource<2> { let BufferSize = 8; }
def BigAnyPort : ProcResGroup<[BigP0, BigP1]> { let BufferSize = 32; }
def BigDivider : ProcResource<1> { let Super = BigP0; let BufferSize = 0; }
def BigLoads : ProcResource<2> { let BufferSize = 12; }
def BigStores : ProcResource<1> { let BufferSize = 6; }

def BigRegisters : RegisterFile<48, [GPR], [2], [1], 4, true>;
def : RetireControlUnit<64, 4>;
def : LoadQueue<BigLoads>;
def : StoreQueue<BigStores>;

def : WriteRes<WriteALU, [BigAnyPort]>;
def : WriteRes<WriteMul, [BigP1]> { let Latency = 3; let BeginGroup = true; }
def : WriteRes<WriteDiv, [BigP0, BigDivider]> {
  let Latency = 18;
  let NumMicroOps = 3;
  let AcquireAtCycles = [0, 1];
  let ReleaseAtCycles = [1, 15];
  let EndGroup = true;
  let RetireOOO = true;
}
def BigLoad : SchedWriteRes<[BigLoads]> { let Latency = 5; }
def : SchedAlias<WriteLoad, BigLoad>;
foreach n = 0...11 in
def : WriteRes<!cast<SchedWrite>("WriteVec"#n), []> { let Unsupported = true; }

def : ReadAdvance<ReadALU, 0>;
def : ReadAdvance<ReadSum, 1, [WriteMul, WriteALU], [1]>;
def : ReadAdvance<ReadLate, 2>;
def BigNever : SchedReadAdvance<0> { let Unsupported = true; }

def BigFree : SchedWriteRes<[]> { let Latency = 0; }
def BigAlone : SchedWriteRes<[BigP0]> { let SingleIssue = true; }
def BigStore : SchedWriteRes<[BigStores]>;
// llvm-tblgen does not look at the cycles of a write that nothing uses.
def BigSpare : SchedWriteRes<[BigP0]> { let ReleaseAtCycles = [1, 2]; }
def BigXor : SchedWriteVariant<[
  SchedVar<SamePred, [BigFree]>,
  SchedVar<IsBigPred, [WriteSequence<[BigAlone], 2>]>,
  SchedVar<NoSchedPred, [WriteALU]>]>;

def : IsZeroIdiomFunction<[DepBreakingClass<[XOR], SameSources>]>;
def : InstRW<[BigXor], (instrs XOR)>;
def : InstRW<[WriteALU, BigNever], (instrs ROR)>;
def : InstRW<[BigAlone, ReadLate], (instregex "RO[LR]$", "^SU")>;
def : InstRW<[WriteALU], (instrs COPY)>;
def : ItinRW<[BigStore], [IIC_Store]>;

}
