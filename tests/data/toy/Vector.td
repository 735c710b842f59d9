// A few of RISC-V's instructions under their own names, so that llvm-mc assembles for it.
include "llvm/Target/Target.td"

def Feature64Bit : SubtargetFeature<"64bit", "Is64Bit", "true", "">;
def FeatureV : SubtargetFeature<"v", "HasV", "true", "">;

let Namespace = "RISCV" in
foreach n = 0...31 in {
  def X#n : Register<"x"#n>;
  def V#n : Register<"v"#n>;
}
def GPR : RegisterClass<"RISCV", [i64], 64, (sequence "X%u", 0, 31)>;
def VR : RegisterClass<"RISCV", [i64], 64, (sequence "V%u", 0, 31)>;
def VMV0 : RegisterClass<"RISCV", [i64], 64, (add V0)>;
def VMaskOp : RegisterOperand<VMV0>;
defm : RemapAllTargetPseudoPointerOperands<GPR>;

class Inst<dag outs, dag ins, string asm> : Instruction {
  let Namespace = "RISCV";
  let OutOperandList = outs;
  let InOperandList = ins;
  let AsmString = asm;
  let hasSideEffects = false;
}
def ADDI : Inst<(outs GPR:$rd), (ins GPR:$rs1, i64imm:$imm), "addi\t$rd, $rs1, $imm">;
def LUI : Inst<(outs GPR:$rd), (ins i64imm:$imm), "lui\t$rd, $imm">;
def FENCE_TSO : Inst<(outs), (ins), "fence.tso">;
def VSETVL : Inst<(outs GPR:$rd), (ins GPR:$rs1, GPR:$rs2), "vsetvl\t$rd, $rs1, $rs2">;
def VSETVLI : Inst<(outs GPR:$rd), (ins GPR:$rs1, i64imm:$type), "vsetvli\t$rd, $rs1, $type">;
def VSETIVLI : Inst<(outs GPR:$rd), (ins i64imm:$n, i64imm:$type), "vsetivli\t$rd, $n, $type">;
def VADD_VV : Inst<(outs VR:$vd), (ins VR:$a, VR:$b, VMaskOp:$vm), "vadd.vv\t$vd, $a, $b$vm">;
def VDIV_VV : Inst<(outs VR:$vd), (ins VR:$a, VR:$b, VMaskOp:$vm), "vdiv.vv\t$vd, $a, $b$vm">;
let mayLoad = true in
def VLSE8_V
    : Inst<(outs VR:$vd), (ins GPR:$rs1, GPR:$rs2, VMaskOp:$vm), "vlse8.v\t$vd, (${rs1}), $rs2$vm">;

class RISCVVPseudo<Instruction base, bits<3> lmul, bits<8> sew> {
  Instruction BaseInstr = base;
  bits<3> VLMul = lmul;
  bits<8> SEW = sew;
}
// A pseudo has a pass-through operand before its sources.
class Pseudo<Instruction base, bits<3> lmul, bits<8> sew = 0, RegisterClass sources = VR>
    : Inst<(outs VR:$vd), (ins VR:$old, sources:$a, sources:$b), "">, RISCVVPseudo<base, lmul, sew> {
  let isPseudo = true;
  let isCodeGenOnly = true;
}
def PseudoVADD_VV_M1 : Pseudo<VADD_VV, 0>;
def PseudoVADD_VV_M1_MASK : Pseudo<VADD_VV, 0>;
def PseudoVADD_VV_M4 : Pseudo<VADD_VV, 2>;
def PseudoVDIV_VV_M1_E8 : Pseudo<VDIV_VV, 0, 8>;
def PseudoVDIV_VV_M1_E32 : Pseudo<VDIV_VV, 0, 32>;
def PseudoVLSE8_V_M1 : Pseudo<VLSE8_V, 0, 8, GPR>;
def PseudoVLSE8_V_MF4 : Pseudo<VLSE8_V, 6, 8, GPR>;

def VectorModel : SchedMachineModel { let CompleteModel = false; }
let SchedModel = VectorModel in {
  def Pipe : ProcResource<1>;
  foreach n = [1, 2, 3, 8, 10, 11, 19, 32, 70, 99] in
  def Takes#n : SchedWriteRes<[Pipe]> {
    let Latency = n;
    let ReleaseAtCycles = [n];
  }
  // Operand 3 is the pseudo's stride, and the real instruction's mask.
  def Strided : SchedWriteVariant<[
    SchedVar<MCSchedPredicate<CheckRegOperand<3, X0>>, [Takes3]>,
    SchedVar<NoSchedPred, [Takes19]>]>;
  // Operand 2 is the real instruction's stride.
  def Splat : SchedWriteVariant<[
    SchedVar<MCSchedPredicate<CheckRegOperand<2, X0>>, [Takes11]>,
    SchedVar<NoSchedPred, [Takes70]>]>;

  def : InstRW<[Takes1], (instrs ADDI, LUI, VSETVL, VSETVLI, VSETIVLI)>;
  def : InstRW<[Takes99], (instrs VADD_VV, VDIV_VV, VLSE8_V, PseudoVADD_VV_M1_MASK)>;
  def : InstRW<[Takes2], (instrs PseudoVADD_VV_M1)>;
  def : InstRW<[Takes8], (instrs PseudoVADD_VV_M4)>;
  def : InstRW<[Takes10], (instrs PseudoVDIV_VV_M1_E8)>;
  def : InstRW<[Takes32], (instrs PseudoVDIV_VV_M1_E32)>;
  def : InstRW<[Strided], (instrs PseudoVLSE8_V_MF4)>;
  def : InstRW<[Splat], (instrs PseudoVLSE8_V_M1)>;
}
def : ProcessorModel<"not-in-llvm-yet", VectorModel, [Feature64Bit, FeatureV]>;
def : ProcessorModel<"plain", NoSchedModel, [Feature64Bit]>;

def RISCVInstrInfo : InstrInfo;
def RISCV : Target { let InstructionSet = RISCVInstrInfo; }
