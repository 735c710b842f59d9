def SameSources : CheckSameRegOperand<1, 2>;

// Classes of the target's own.
class CheckLowBits<int index, int value> : CheckImmOperand<index, value> {
  let FunctionMapper = "lowBits";
}
class CheckSmall<int index> : CheckImmOperandRange<index, -2, 7>;

let FunctionMapper = "lowBits" in {
  def HasLowBits : CheckImmOperandSimple<2>;
  def NoLowBits : CheckZeroOperand<2>;
}

def IsCheapFn : TIIPredicate<"isCheap", MCOpcodeSwitchStatement<[
  MCOpcodeSwitchCase<[ADDri, SUBri], MCReturnStatement<CheckSmall<2>>>,
  MCOpcodeSwitchCase<[XORri], MCReturnStatement<CheckAny<[
    CheckLowBits<2, 1>, CheckImmOperandLT<2, 0>, CheckImmOperandGT<2, 100>]>>>,
  MCOpcodeSwitchCase<[SHL], MCReturnStatement<CheckAll<[
    CheckImmOperandGE<2, 1>, CheckImmOperandLE<2, 3>, HasLowBits]>>>,
  MCOpcodeSwitchCase<[LOAD], MCReturnStatement<CheckAny<[
    CheckInvalidRegOperand<1>, CheckImmOperand_s<2, "Colour::Green">]>>>],
  MCReturnStatement<CheckPseudo<[CLEAR]>>>>;

def : TIIPredicate<"usesFirst", MCReturnStatement<CheckAll<[
  CheckNot<CheckOpcode<[CLEAR, LOADM]>>,
  CheckIsRegOperand<1>, CheckValidRegOperand<1>, CheckRegOperandSimple<1>,
  CheckAny<[CheckRegOperand<1, R0>, CheckNumOperands<2>, CheckNonPortable<[{
    MI.getNumOperands() > 3
  }]>]>]>>>;

def IsEven : CheckFunctionPredicate<"even", "even">;
def IsFusedDecl
    : STIPredicateDecl<"isFused", IsCheapFn, false, true, false, [IsOptimizableRegisterMoveDecl]>;
def IsLateDecl : STIPredicateDecl<"isLate", FalsePred, false, false>;

def SamePred : MCSchedPredicate<SameSources>;
def CheapPred : MCSchedPredicate<IsCheapFn>;
def LongPred : SchedPredicate<[{MI->getNumOperands() > 3}]>;
def WidePred : FeatureSchedPredicate<FeatureWide>;

class Takes<int cycles> : SchedWriteRes<[]> {
  let Latency = cycles;
  let SchedModel = BigModel;
}

let SchedModel = BigModel in {
  def : IsZeroIdiomFunction<[DepBreakingClass<[XORrr, SUBrr], SameSources>]>;
  def : IsDepBreakingFunction<[
    DepBreakingClass<[SBB], SameSources>,
    DepBreakingClass<[CMP], CheckSameRegOperand<0, 1>, [0]>]>;
  def : IsOptimizableRegisterMove<[
    InstructionEquivalenceClass<[ADDri], CheckAll<[CheckIsImmOperand<2>, CheckZeroOperand<2>]>>]>;
  def : STIPredicate<IsFusedDecl, [InstructionEquivalenceClass<[CMP, SHL], IsEven>]>;
  def : STIPredicate<IsLateDecl, [InstructionEquivalenceClass<[MUL], CheckIsImmOperand<2>>]>;

  def : WriteRes<WriteALU, [BigALU]>;
  def : WriteRes<WriteLoad, [BigLoad, BigALU]> {
    let Latency = 4;
    let NumMicroOps = 2;
    let ReleaseAtCycles = [3, 1];
  }
  def BigFree : SchedWriteRes<[]> { let Latency = 0; }
  def BigSlow : Takes<9>;
  def BigNever : SchedWriteRes<[]> { let Unsupported = true; }

  def BigShift : SchedWriteVariant<[
    SchedVar<NoSchedPred, [WriteSequence<[WriteALU], 3>]>,
    SchedVar<CheapPred, [WriteALU]>,
    SchedVar<MCSchedPredicate<CheckAll<[CheckIsImmOperand<2>, CheckImmOperand<2, 4>]>>,
             [BigNever]>]>;
  def : SchedAlias<WriteShift, BigShift>;

  def BigWide : SchedWriteVariant<[
    SchedVar<AllOfSchedPreds<[WidePred, FeatureSchedPredicate<TuneFuse>]>, [BigFree]>]>;
  def BigZero : SchedWriteVariant<[
    SchedVar<SamePred, [BigWide]>,
    SchedVar<NoSchedPred, [Takes<2>]>]>;
  def BigXorRule : InstRW<[BigZero], (instregex "(XOR|SUB)r[r]$")>;
  def BigAddRule : InstRW<[BigSlow], (instrs SUBrr)>;

  def BigList : SchedWriteVariant<[
    SchedVar<LongPred, [BigSlow, WriteLoad, WriteLoad]>,
    SchedVar<NoSchedPred, [WriteLoad, WriteALU]>]> { let Variadic = true; }
  def : InstRW<[BigList], (instrs LOADM)>;

  def BigMul : SchedWriteVariant<[
    SchedVar<NoneOfSchedPreds<[SamePred, WidePred]>, [BigSlow]>,
    SchedVar<AnyOfSchedPreds<[NotSchedPred<WidePred>, LongPred]>, [BigFree]>,
    SchedVar<NoSchedPred, [WriteLoad]>]>;
  def : ItinRW<[BigMul], [IIC_Mul]>;

  def BigUnused : SchedWriteVariant<[SchedVar<MCSchedPredicate<NoLowBits>, [BigFree]>]>;
}

let SchedModel = LittleModel in {
  def : IsZeroIdiomFunction<[DepBreakingClass<[XORrr], SameSources>]>;

  def : WriteRes<WriteALU, []> { let Latency = 2; }
  def : WriteRes<WriteShift, []> { let Latency = 3; }
  def LittleLoad : Takes<5>;
  def : SchedAlias<WriteLoad, LittleLoad>;
  // Where a variant applies, the alias of a sequence counts only if that is the whole operand.
  def LittleLoadOp : Takes<20>;
  def : SchedAlias<WriteLoadOp, LittleLoadOp>;

  def LittleEarly : SchedReadAdvance<1>;
  def LittleBase : SchedReadVariant<[
    SchedVar<CheapPred, [LittleEarly]>, SchedVar<NoSchedPred, [ReadDefault]>]>;
  def : InstRW<[WriteLoad, LittleBase], (instrs LOAD)>;

  def : InstRW<[SchedWriteVariant<[
    SchedVar<MCSchedPredicate<CheckFunctionPredicateWithTII<"isLoad", "isLoad">>, [WriteLoadOp]>,
    SchedVar<NoSchedPred, [WriteALU, WriteLoadOp]>]>], (sub (instregex "^COPYN|DDr"), ADDri)>;
}

def Homeless : SchedWriteVariant<[SchedVar<SamePred, [WriteALU]>]>;
