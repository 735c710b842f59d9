def WideModel : SchedMachineModel {
  let IssueWidth = 4;
  let MicroOpBufferSize = 64;
  let LoadLatency = 4;
  let PostRAScheduler = 1;
  let CompleteModel = 0;
}

let SchedModel = WideModel in {
  def WideP0 : ProcResource<1>;
  def WideP1 : ProcResource<1>;
  def WideP2 : ProcResource<1>;
  def WideMemory : ProcResource<2> { let BufferSize = 16; }
  def WideLoad : ProcResource<2> { let Super = WideMemory; }
  def WideP01 : ProcResGroup<[WideP0, WideP1]>;
  def WideP012 : ProcResGroup<[WideP0, WideP1, WideP2]> { let BufferSize = 32; }

  def WideRegisters : RegisterFile<96, [GPR], [1], [1], 2>;
  def WideRetire : RetireControlUnit<128, 4>;
  def : LoadQueue<WideLoad>;

  def : WriteRes<WriteALU, [WideP012]>;
  def : WriteRes<WriteMul, [WideP1]> { let Latency = 3; }
  def : WriteRes<WriteLoad, [WideLoad]> { let Latency = 4; }
  def : WriteRes<WriteFloat, [WideP01]> { let Latency = 2; }
  def : ReadAdvance<ReadLate, 2>;

  def WideWriteFree : SchedWriteRes<[]> { let Latency = 0; }
  def WideWriteShift : SchedWriteRes<[WideP0]>;
  def WideWriteMAC : SchedWriteRes<[WideP1]> { let Latency = 3; }
  def WideWriteHigh : SchedWriteRes<[WideP1]> { let Latency = 4; }
  def WideWriteDiv : SchedWriteRes<[WideP0, WideP01]> {
    let Latency = 12;
    let NumMicroOps = 2;
    let ReleaseAtCycles = [8, 1];
  }
  def WideReadAddend : SchedReadAdvance<2, [WideWriteMAC, WideWriteHigh]>;

  def WideWriteZero : SchedWriteVariant<[
    SchedVar<SameSources, [WideWriteFree]>,
    SchedVar<FromR0, [WideWriteShift]>,
    SchedVar<NoSchedPred, [WriteALU]>]>;
  def : InstRW<[WideWriteZero], (instrs XOR, SUB)>;
  def : InstRW<[WideWriteShift], (instrs SHL)>;
  def : InstRW<[WideWriteHigh], (instrs MULH)>;
  def : InstRW<[WideWriteDiv], (instrs DIV)>;
  def : InstRW<[WideWriteMAC, ReadDefault, ReadDefault, WideReadAddend], (instrs MADD)>;

  def : IsZeroIdiomFunction<[DepBreakingClass<[XOR], CheckSameRegOperand<1, 2>>]>;
  def : IsDepBreakingFunction<[DepBreakingClass<[AND], CheckSameRegOperand<1, 2>>]>;
}
