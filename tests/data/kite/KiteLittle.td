def LittlePipe : FuncUnit;
def LittleBus : FuncUnit;
def LittleForward : Bypass;

def LittleItineraries : ProcessorItineraries<[LittlePipe, LittleBus], [LittleForward], [
  InstrItinData<IIC_ALU, [InstrStage<1, [LittlePipe]>], [2, 1], [LittleForward, NoBypass]>,
  InstrItinData<IIC_Store,
                [InstrStage<1, [LittlePipe], 0>, InstrStage<2, [LittleBus], -1, Reserved>],
                [], [], -1>]>;

def LittleModel : SchedMachineModel {
  let IssueWidth = 1;
  let MicroOpBufferSize = 0;
  let Itineraries = LittleItineraries;
  let CompleteModel = false;
  let UnsupportedFeatures = [HasDivide];
}

defvar SmallModel = LittleModel;

// Without a SchedModel, this holds on every model that has no alias of its own.
def LittleEarly : SchedReadAdvance<1>;

let SchedModel = LittleModel in {

def LittleALU : ProcResource<1> { let BufferSize = 0; }
def : WriteRes<WriteALU, [LittleALU]>;
def : WriteRes<WriteMul, [LittleALU]> { let Latency = 4; let ReleaseAtCycles = [4]; }
def : WriteRes<WriteDiv, []> { let Unsupported = true; }
def : WriteRes<WriteLoad, [LittleALU]> { let Latency = 2; }
def : ReadAdvance<ReadSum, 0>;
def : SchedAlias<ReadALU, LittleEarly>;

}
