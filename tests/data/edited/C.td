def CModel : SchedMachineModel;
defm C : Named;
let SchedModel = CModel in {
def CWriteRes : AWrite<BRead.Latency>;
def CVariant : SchedWriteVariant<[SchedVar<MCSchedPredicate<CheckNumOperands<3>>, [BLent]>]>;
def : InstRW<[CVariant], (instrs XOR)>;
}
def CLater : SchedWrite;
