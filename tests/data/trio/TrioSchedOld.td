def OldIssue : FuncUnit;
def OldALU : FuncUnit;
def OldMul : FuncUnit;
def OldForward : Bypass;

def OldItineraries : ProcessorItineraries<[OldIssue, OldALU, OldMul], [OldForward], [
  InstrItinData<IIC_ALU, [InstrStage<1, [OldIssue], 0>, InstrStage<1, [OldALU, OldMul]>],
                [2, 1, 1], [OldForward, OldForward, NoBypass]>,
  InstrItinData<IIC_Mul, [InstrStage<1, [OldIssue], 0>, InstrStage<3, [OldMul]>], [5, 1, 1]>,
  InstrItinData<IIC_Load, [InstrStage<2, [OldALU]>], [4, 1], [OldForward]>]>;

def OldModel : SchedMachineModel {
  let IssueWidth = 1;
  let LoadLatency = 3;
  let Itineraries = OldItineraries;
  let CompleteModel = 0;
}
