// Each way in which llvm-tblgen comes by mayLoad, mayStore and hasSideEffects.
include "llvm/Target/Target.td"

def R0 : Register<"r0"> { let Namespace = "Pat"; }
def GPR : RegisterClass<"Pat", [i32], 32, (add R0)>;
defm : RemapAllTargetPseudoPointerOperands<GPR>;

class Inst<dag outs, dag ins, list<dag> pattern = []> : Instruction {
  let Namespace = "Pat";
  let OutOperandList = outs;
  let InOperandList = ins;
  let AsmString = "";
  let Pattern = pattern;
}
class Unary<list<dag> pattern = []> : Inst<(outs GPR:$d), (ins GPR:$a), pattern>;
class Of<SDPatternOperator node> : Unary<[(set GPR:$d, (node GPR:$a))]>;

def effect : SDNode<"Pat::EFFECT", SDTIntUnaryOp, [SDNPHasChain, SDNPSideEffect]>;
def loud_first : PatFrags<(ops node:$a), [(effect node:$a), (ctlz node:$a)]>;
def fetched : ComplexPattern<i32, 1, "selectFetched", [], [SDNPMayLoad]>;
class Unknown<list<IntrinsicProperty> properties>
    : Intrinsic<[llvm_i32_ty], [llvm_i32_ty], properties>;
def int_anything : Unknown<[]>;
def int_pure : Unknown<[IntrNoMem]>;
def int_noisy : Unknown<[IntrNoMem, IntrHasSideEffects]>;
def int_reads : Unknown<[IntrReadMem]>;
def int_writes : Unknown<[IntrWriteMem]>;
def int_hidden : Unknown<[IntrInaccessibleMemOnly]>;

def PLAIN : Of<bswap>;
def LOAD : Of<load>;
def STORE : Inst<(outs), (ins GPR:$v, GPR:$a), [(store GPR:$v, GPR:$a)]>;
def NESTED : Unary<[(set GPR:$d, (bswap (i32 (load GPR:$a))))]>;
def EFFECT : Of<effect>;
def LOUD : Of<loud_first>;
def COMPLEX : Unary<[(set GPR:$d, (cttz fetched:$a))]>;
foreach name = ["anything", "pure", "noisy", "reads", "writes", "hidden"] in
def INTRINSIC_#name : Of<!cast<Intrinsic>("int_" # name)>;

def GUESSED : Unary;
def NULLED : Of<null_frag>;
let hasSideEffects = false in
def DECLARED : Unary;
let mayLoad = true in
def PARTLY : Of<abs>;

def SELECTED : Unary;
def Z10 : Pat<(bitreverse GPR:$a), (SELECTED GPR:$a)>;
def Z9 : Pat<(bitreverse (i32 (load GPR:$a))), (SELECTED GPR:$a)>;
def IN_A_PAIR : Unary;
def : Pat<(bswap (bswap GPR:$a)), (IN_A_PAIR (PLAIN GPR:$a))>;
def WRAPPED : Unary;
def wrapper : OutPatFrag<(ops node:$a), (WRAPPED $a)>;
def : Pat<(abs (i32 (load GPR:$a))), (wrapper GPR:$a)>;

def PatInstrInfo : InstrInfo;
def Patterns : Target { let InstructionSet = PatInstrInfo; }
