// Every class of TargetMacroFusion.td, in forms that llvm-tblgen builds as they are meant.
def IsShift : TIIPredicate<"isShift", MCReturnStatement<CheckOpcode<[SLLI, SRLI]>>>;
def BySixteen : CheckAll<[CheckIsImmOperand<2>, CheckImmOperand<2, 16>]>;

def TuneConstant : SimpleFusion<"constant", "HasConstant", "LUI then ADDI",
                                CheckOpcode<[LUI]>, CheckOpcode<[ADDI]>>;

def TuneExtend : SimpleFusion<"extend", "HasExtend", "Zero extension",
                              CheckAll<[CheckOpcode<[SLLI]>, BySixteen]>,
                              CheckAll<[CheckOpcode<[SRLI]>, CheckImmOperandRange<2, 1, 16>]>>;

def TuneScaled : SingleFusion<"scaled", "HasScaled", "A shift, then ADD in either order",
                              SLLI, ADD, CheckImmOperandLT<2, 4>>;

let IsCommutable = false in
def TuneOrdered : SingleFusion<"ordered", "HasOrdered", "No commuting", SRLI, XOR>;

let IsCommutable = true in
def TuneMixed : SimpleFusion<"mixed", "HasMixed", "Commutable or not, by opcode",
    CheckOpcode<[NEG, INSERT]>, CheckOpcode<[XOR, SUB]>,
    [SecondFusionPredicateWithMCInstPredicate<CheckNumOperands<3>>],
    [FirstFusionPredicateWithMCInstPredicate<CheckNot<CheckRegOperand<1, R1>>>]>;

def TuneInPlace : Fusion<"in-place", "HasInPlace", "Two shifts of one register", [
  WildcardTrue,
  BothFusionPredicateWithMCInstPredicate<IsShift>,
  FirstInstHasSameReg<0, 1>,
  TieReg<1, 1>
]>;

def TuneIndexed : Fusion<"indexed", "HasIndexed", "Not tried unless another fusion is", [
  FusionPredicateWithMCInstPredicate<second_fusion_target, CheckOpcode<[ADDI, LOAD]>>,
  WildcardFalse,
  FusionPredicateWithMCInstPredicate<first_fusion_target,
                                     CheckAll<[CheckOpcode<[ADD, NEG]>, CheckIsVRegOperand<0>]>>,
  OneUsePred<>,
  TieReg<0, 1>
]>;

def TuneCoded : SingleFusion<"coded", "HasCoded", "With C++", SUB, LOAD, TruePred, TruePred, [], [
  FusionPredicateWithCode<[{
  if (SecondMI.getOperand(2).getImm() & 1)
    return false;
  }]>
]>;

def TuneCalled : SimpleFusion<"called", "HasCalled", "With a call on each instruction",
    CheckAll<[CheckOpcode<[ADDI]>, CheckFunctionPredicate<"isOdd", "isOdd">]>,
    CheckAll<[CheckOpcode<[ADDI]>,
              CheckNot<CheckAll<[CheckFunctionPredicate<"isOdd", "isOdd">, TruePred]>>]>>;
