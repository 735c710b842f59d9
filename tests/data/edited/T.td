include "llvm/Target/Target.td"
include "Schedule.td"
include "Instructions.td"
include "A.td"
include "B.td"
include "C.td"
def : Processor<"a", AModel>;
def : Processor<"b", BModel>;
def : Processor<"c", CModel>;
def T : Target;
