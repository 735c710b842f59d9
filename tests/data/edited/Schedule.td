def WriteALU : SchedWrite;
def WriteLoad : SchedWrite;
class Foldable<SchedWrite load> : SchedWrite { SchedWrite Folded = load; }
def WriteMul : Foldable<WriteLoad>;
defvar Slow = 9;
def IsZero : CheckZeroOperand<1>;
multiclass Pair<Foldable write, int latency> {
  let Latency = latency in def : WriteRes<write, []>;
  def : WriteRes<write.Folded, []>;
}
let FunctionMapper = "map" in {
  class CheckMapped<int index> : CheckImmOperand<index, 0>;
}
multiclass Rule { def : InstRW<[WriteALU], (instregex "MUL")>; }
multiclass Named { def Write : SchedWrite; }
multiclass IfPresent<string name> {
  if !exists<SchedWrite>(name) then def : WriteRes<!cast<SchedWrite>(name), []>;
}
