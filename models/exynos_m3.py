"""Samsung Exynos M3 and AArch64's TII predicates, as LLVM 22 models them, faults included."""

from itertools import product

from schedpred import Model
from schedpred.ast import (
    CheckAny,
    CheckFunctionPredicateWithTII,
    CheckImmOperand,
    CheckImmOperand_s,
    CheckImmOperandLT,
    CheckImmOperandRange,
    CheckImmOperandSimple,
    CheckIsRegOperand,
    CheckOpcode,
    CheckRegOperand,
    CheckSameRegOperand,
    CheckZeroOperand,
    Declaration,
    InstRW,
    MCInstPredicate,
    MCOpcodeSwitchCase,
    MCOpcodeSwitchStatement,
    MCSchedPredicate,
    NoSchedPred,
    PackagedClasses,
    ReadDefault,
    SchedMachineModel,
    SchedReadAdvance,
    SchedReadVariant,
    SchedVar,
    SchedWrite,
    SchedWriteRes,
    SchedWriteVariant,
    TIIPredicate,
    TruePred,
    WriteRes,
)

# Opcode families.


def spell(*parts: str) -> set[str]:
    """Every name made of one word from each part."""
    return {"".join(words) for words in product(*(part.split() for part in parts))}


ARITHMETIC = "ADD ADDS SUB SUBS"
LOGIC = "AND ANDS BIC BICS EON EOR ORN ORR"
arith_immediate = spell(ARITHMETIC, "W X", "ri")
arith_shifted = spell(ARITHMETIC, "W X", "rs")
arith_extended = spell(ARITHMETIC, "Wrx Xrx Xrx64")
arith_plain = spell(ARITHMETIC, "W X", "rr")
logic_immediate = spell("AND EOR ORR", "W X", "ri")
logic_shifted = spell(LOGIC, "W X", "rs")
logic_plain = spell(LOGIC, "W X", "rr")

# Loads and stores at a register offset, which is a W or an X register.
INT_LOADS = "LDRBB LDRHH LDRW LDRX LDRSBW LDRSBX LDRSHW LDRSHX LDRSW PRFM"
INT_STORES = "STRBB STRHH STRW STRX"
FP_LOADS, FP_STORES = "LDRB LDRH LDRS LDRD", "STRB STRH STRS STRD"
register_offset = spell(f"{INT_LOADS} {INT_STORES} {FP_LOADS} {FP_STORES} LDRQ STRQ", "roW roX")

movi_unshifted = spell("MOVI", "D v2d_ns v8b_ns v16b_ns")
movi_shifted = spell("MOVI", "v4i16 v8i16 v2i32 v4i32")

# Checks on operand 3, which packs a shift or an extend with its amount.

SHIFT_AMOUNT, EXTEND_AMOUNT = "AArch64_AM::getShiftValue", "AArch64_AM::getArithShiftValue"


def decodes_as(decoder: str, *kinds: str) -> MCInstPredicate:
    mapper = f"AArch64_AM::{decoder}"
    checks = [CheckImmOperand_s(3, f"AArch64_AM::{kind}", mapper=mapper) for kind in kinds]
    return CheckAny(checks) if len(checks) > 1 else checks[0]


def is_any(index: int, *registers: str) -> MCInstPredicate:
    return CheckAny([CheckRegOperand(index, register) for register in registers])


CheckShiftBy0 = CheckZeroOperand(3, mapper=SHIFT_AMOUNT)
CheckShiftLSL = decodes_as("getShiftType", "LSL")
ExynosCheckShift = CheckShiftBy0 | CheckShiftLSL & CheckImmOperandLT(3, 4, mapper=SHIFT_AMOUNT)
ExynosCheckExtend = CheckZeroOperand(3, mapper=EXTEND_AMOUNT) | (
    decodes_as("getArithExtendType", "UXTW", "UXTX")
    & CheckImmOperandRange(3, 1, 3, mapper=EXTEND_AMOUNT)
)
# LLVM's fault: in a load or store, operand 3 is a flag and holds no extend type.
CheckMemExtLSL = decodes_as("getMemExtendType", "UXTX")
CheckMemExtWord = decodes_as("getMemExtendType", "SXTW", "UXTW")
CheckMemScaled = CheckImmOperandSimple(4, mapper="AArch64_AM::getMemDoShift")
CheckIsReg1Zero = is_any(1, "WZR", "XZR")
CheckFpOrNEON = CheckFunctionPredicateWithTII(
    "AArch64_MC::isFpOrNEON", "AArch64InstrInfo::isFpOrNEON"
)

# TII predicates.


def function(
    name: str, *cases: tuple[set[str], MCInstPredicate], otherwise: MCInstPredicate | None = None
) -> TIIPredicate:
    switch = [MCOpcodeSwitchCase(opcodes, answer) for opcodes, answer in cases]
    if otherwise is None:
        return TIIPredicate(name, MCOpcodeSwitchStatement(switch))
    return TIIPredicate(name, MCOpcodeSwitchStatement(switch, otherwise))


RegExtendedFn = function("hasExtendedReg", (arith_extended, ~CheckZeroOperand(3)))
RegShiftedFn = function("hasShiftedReg", (arith_shifted | logic_shifted, ~CheckZeroOperand(3)))
ScaledIdxFn = function("isScaledAddr", (register_offset, ~CheckMemExtLSL | CheckMemScaled))
IsCopyIdiomFn = function(
    "isCopyIdiom",
    (
        spell("ADD", "W X", "ri"),
        CheckIsRegOperand(0)
        & CheckIsRegOperand(1)
        & (is_any(0, "WSP", "SP") | is_any(1, "WSP", "SP"))
        & CheckZeroOperand(2),
    ),
    (spell("ORR", "W X", "rs"), CheckIsReg1Zero & CheckIsRegOperand(2) & CheckShiftBy0),
)
IsZeroIdiomFn = function(
    "isZeroIdiom", (spell("ORR", "W X", "ri"), CheckIsReg1Zero & CheckZeroOperand(2))
)
IsZeroFPIdiomFn = function(
    "isZeroFPIdiom",
    (movi_unshifted, CheckZeroOperand(1)),
    (movi_shifted, CheckZeroOperand(1) & CheckZeroOperand(2)),
)

ExynosArithFn = function(
    "isExynosArithFast",
    (arith_extended, ExynosCheckExtend),
    (arith_shifted, ExynosCheckShift),
    (arith_plain | arith_immediate, TruePred),
)
ExynosLogicFn = function(
    "isExynosLogicFast",
    (logic_shifted, ExynosCheckShift),
    (logic_plain | logic_immediate, TruePred),
)
ExynosLogicExFn = function(
    "isExynosLogicExFast",
    (logic_shifted, ExynosCheckShift | CheckShiftLSL & CheckImmOperand(3, 8, mapper=SHIFT_AMOUNT)),
    (logic_plain | logic_immediate, TruePred),
)
ExynosScaledIdxFn = function(
    "isExynosScaledAddr", (register_offset, CheckMemExtWord | CheckMemScaled)
)
ExynosResetFn = function(
    "isExynosResetFast",
    ({"ADR", "ADRP"} | spell("MOVN MOVZ", "W X", "i"), TruePred),
    (spell("ORR", "W X", "ri"), CheckIsReg1Zero),
    otherwise=IsCopyIdiomFn | IsZeroFPIdiomFn,
)
ExynosCheapFn = function(
    "isExynosCheapAsMove",
    (arith_immediate | logic_immediate, TruePred),
    otherwise=ExynosArithFn | ExynosResetFn | ExynosLogicFn,
)

# The example at the head of TargetInstrPredicate.td: a call through any register but LR.
MCInstPredicateExample = CheckOpcode("BLR") & CheckIsRegOperand(0) & ~CheckRegOperand(0, "LR")
M3BranchLinkFastPred = MCSchedPredicate(MCInstPredicateExample)
# The M3's variant asks the opposite, and takes the slow write when it holds.
ExynosBranchLinkLRPred = CheckOpcode("BLR") & CheckRegOperand(0, "LR")
rotates = spell("EXTR", "W X", "rri")
IsRORImmIdiomPred = CheckOpcode(rotates) & CheckSameRegOperand(1, 2)

# Writes: latency, micro-ops and ports.


def write(name: str, latency: int, uops: int, ports: str = "") -> SchedWriteRes:
    resources = [f"M3Unit{port}" for port in ports.split()]
    return SchedWriteRes(f"M3Write{name}", latency=latency, uops=uops, resources=resources)


Z0, A1, NALU1 = write("Z0", 0, 1), write("A1", 1, 1, "ALU"), write("NALU1", 1, 1, "NALU")
AA = SchedWriteRes("M3WriteAA", latency=2, resources=["M3UnitALU"], release_at_cycles=[2])
AB, AC = write("AB", 1, 2, "ALU C"), write("AC", 2, 3, "ALU ALU C")
L4, L5 = write("L4", 4, 1, "L"), write("L5", 5, 1, "L")
LB, LE = write("LB", 5, 2, "A L"), write("LE", 6, 2, "A L")
S1, SA, SB = write("S1", 1, 1, "S"), write("SA", 3, 2, "A S FST"), write("SB", 2, 2, "A S")
WriteVST = SchedWrite("WriteVST")

# Variants.


def variant(
    name: str, *arms: tuple[MCInstPredicate, SchedWrite], otherwise: SchedWrite = AA
) -> SchedWriteVariant:
    guarded = [SchedVar(when, then) for when, then in arms]
    return SchedWriteVariant(f"M3Write{name}", [*guarded, SchedVar(NoSchedPred, otherwise)])


copy, fast_arith, fast_logic = (IsCopyIdiomFn, Z0), (ExynosArithFn, A1), (ExynosLogicFn, A1)
moves = spell("ORR", "W X", "rs")
base = SchedReadVariant(
    "M3ReadAdrBase", [SchedVar(ExynosScaledIdxFn, ReadDefault), SchedVar(NoSchedPred, ReadDefault)]
)

bindings: list[Declaration] = [
    InstRW(variant("AU", copy, fast_arith, fast_logic), moves),
    InstRW(variant("AV", copy, fast_arith), spell("ADD", "W X", "ri")),
    InstRW(variant("AW", (IsZeroIdiomFn, Z0), fast_logic), spell("ORR", "W X", "ri")),
    InstRW(
        variant("AX", fast_arith, fast_logic),
        arith_extended | arith_shifted | logic_shifted - moves,
    ),
    InstRW([variant("AY", (IsRORImmIdiomPred, A1)), SchedReadAdvance("M3ReadExtrHi", 0)], rotates),
    InstRW(variant("BX", (ExynosBranchLinkLRPred, AC), otherwise=AB), "BLR"),
    InstRW(variant("COPY", (CheckFpOrNEON, NALU1), otherwise=Z0), "COPY"),
    InstRW(
        variant("MOVI", (IsZeroFPIdiomFn, Z0), otherwise=NALU1),
        movi_unshifted | movi_shifted | spell("MOVI", "v2s_msl v4s_msl"),
    ),
    InstRW([variant("LX", (ExynosScaledIdxFn, L5), otherwise=L4), base], spell(INT_LOADS, "roX")),
    InstRW([variant("LY", (ExynosScaledIdxFn, LE), otherwise=L5), base], "LDRQroW LDRQroX"),
    InstRW([variant("SY", (ExynosScaledIdxFn, SA), otherwise=WriteVST), base], "STRQroX"),
    InstRW([LB, base], spell(INT_LOADS, "roW")),
    InstRW([LE, base], spell(FP_LOADS, "roW")),
    InstRW([L5, base], spell(FP_LOADS, "roX")),
    InstRW([SB, base], spell(INT_STORES, "roW")),
    InstRW([S1, base], spell(INT_STORES, "roX")),
    InstRW([SA, base], spell(f"{FP_STORES} STRQ", "roW")),
    InstRW([WriteVST, base], spell(FP_STORES, "roX")),
    WriteRes(WriteVST, latency=1, resources=["M3UnitS", "M3UnitFST"]),
    PackagedClasses("exynos-m3"),
]

model = Model("AArch64", [SchedMachineModel("ExynosM3Model", "exynos-m3", bindings)])
