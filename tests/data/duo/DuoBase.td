// A small target for the tests of macro fusion.
include "llvm/Target/Target.td"

let Namespace = "Duo" in {
  foreach n = 0...7 in {
    def R#n : Register<"r"#n>;
    def F#n : Register<"f"#n>;
  }
  def FLAGS : Register<"flags">;
}
def GPR : RegisterClass<"Duo", [i32], 32, (sequence "R%u", 0, 7)>;
def FPR : RegisterClass<"Duo", [f32], 32, (sequence "F%u", 0, 7)>;
defm : RemapAllTargetPseudoPointerOperands<GPR>;

class Inst<dag outs, dag ins> : Instruction {
  let Namespace = "Duo";
  let OutOperandList = outs;
  let InOperandList = ins;
  let hasSideEffects = false;
}
class Binary : Inst<(outs GPR:$dst), (ins GPR:$a, GPR:$b)>;
class Immediate : Inst<(outs GPR:$dst), (ins GPR:$a, i32imm:$imm)>;

def LUI : Inst<(outs GPR:$dst), (ins i32imm:$imm)>;
def ADDI : Immediate;
def SLLI : Immediate;
def SRLI : Immediate;
def SUB : Binary;
let mayLoad = true in
def LOAD : Immediate;
let Defs = [FLAGS] in
def NEG : Inst<(outs GPR:$dst), (ins GPR:$a)>;
let Constraints = "$a = $dst" in
def INSERT : Binary;
def FNEG : Inst<(outs FPR:$dst), (ins FPR:$a)>;
let isCommutable = true in {
  def ADD : Binary;
  def XOR : Binary;
  // Its second input is no register, so nothing commutes.
  def MULI : Immediate;
}

def DuoInstrInfo : InstrInfo;
def Duo : Target { let InstructionSet = DuoInstrInfo; }
