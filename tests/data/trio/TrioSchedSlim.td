def SlimModel : SchedMachineModel {
  let IssueWidth = 2;
  let MispredictPenalty = 8;
  let CompleteModel = 0;
}

let SchedModel = SlimModel in {
  def SlimInt : ProcResource<2> { let BufferSize = 0; }
  def SlimLong : ProcResource<1>;

  def SlimWriteShort : SchedWriteRes<[SlimInt]>;
  def SlimWriteLong : SchedWriteRes<[SlimLong]> {
    let Latency = 5;
    let ReleaseAtCycles = [2];
  }
  def SlimWriteLoad : SchedWriteRes<[SlimLong]> { let Latency = 3; }
  def : SchedAlias<WriteALU, SlimWriteShort>;
  def : SchedAlias<WriteMul, SlimWriteLong>;
  def : SchedAlias<WriteLoad, SlimWriteLoad>;
  def : WriteRes<WriteFloat, []> { let Unsupported = 1; }
  def : ReadAdvance<ReadLate, 1, [SlimWriteLong, SlimWriteLoad]>;

  def : InstRW<[SlimWriteLong], (instrs SHL, AND)>;
}
