def AModel : SchedMachineModel { let IssueWidth = 2; }
class AWrite<int latency> : SchedWriteRes<[]> { let Latency = latency; }
defm A : Named;
let SchedModel = AModel in {
def AShared : AWrite<3>;
def ARead : AWrite<5>;
def : InstRW<[AShared], (instrs ADD)>;
defm : Pair<WriteMul, 1>;
def : IsZeroIdiomFunction<[DepBreakingClass<[XOR], CheckSameRegOperand<1, 2>>]>;
}
