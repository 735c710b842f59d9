def BModel : SchedMachineModel { let IssueWidth = 4; }
class BWrite<int latency> : SchedWriteRes<[]> { let Latency = latency; }
def BIsOne : CheckImmOperand<1, 1>;
let SchedModel = BModel in {
def BPort : ProcResource<1>;
def : WriteRes<WriteALU, [BPort]> { let Latency = 2; }
defm : Pair<WriteMul, 3>;
def BFast : BWrite<1>;
def BLent : BWrite<7>;
def BRead : BWrite<8>;
def BVariant : SchedWriteVariant<[
  SchedVar<MCSchedPredicate<CheckNumOperands<3>>, [BFast]>,
  SchedVar<NoSchedPred, [WriteALU]>]>;
def : InstRW<[BVariant], (instrs XOR)>;
def : InstRW<[BFast], (instrs ADD)>;
include "BDetails.td"
}
