"""AMD Zen 1 to 5, as LLVM 22 models them, faults included.

The hooks and variants are declared here. All other opcodes have the figures of LLVM's own tables.
"""

from itertools import product

from schedpred import Model
from schedpred.ast import (
    CheckImmOperand,
    CheckIsImmOperand,
    CheckIsRegOperand,
    CheckNonPortable,
    CheckOpcode,
    CheckSameRegOperand,
    CheckValidRegOperand,
    CheckZeroOperand,
    Declaration,
    DepBreakingClass,
    InstructionEquivalenceClass,
    InstRW,
    IsDepBreakingFunction,
    IsOptimizableRegisterMove,
    IsZeroIdiomFunction,
    MCInstPredicate,
    NoSchedPred,
    PackagedClasses,
    SchedMachineModel,
    SchedVar,
    SchedWrite,
    SchedWriteRes,
    SchedWriteVariant,
    TIIPredicate,
    WriteRes,
)

# Opcode families. A family is a set of stems; an encoding turns stems into opcodes.


def spell(stems: set[str], *spellings: str) -> set[str]:
    return {spelling.format(stem) for stem, spelling in product(stems, spellings)}


def lanes(stem: str, letters: str = "BWDQ") -> set[str]:
    return {stem + letter for letter in letters}


def with_reversed(opcodes: set[str]) -> set[str]:
    return spell(opcodes, "{}", "{}_REV")


MMX, SSE, XMM, YMM = "MMX_{}rr", "{}rr", "V{}rr", "V{}Yrr"
EVEX_XMM, EVEX_YMM, ZMM = "V{}Z128rr", "V{}Z256rr", "V{}Zrr"
WIDE_GPR, NARROW_GPR = ("{}32rr", "{}64rr"), ("{}8rr", "{}16rr")

FP_LOGIC = lanes("XORP", "SD") | lanes("ANDNP", "SD")
INT_LOGIC = {"PXOR", "PANDN"}
EVEX_LOGIC = lanes("PXOR", "DQ") | lanes("PANDN", "DQ")
ARITHMETIC = lanes("PSUB") | lanes("PCMPGT")
SATURATING = lanes("PSUBS", "BW") | lanes("PSUBUS", "BW")

# Predicates.

ZeroIdiomPredicate = CheckSameRegOperand(1, 2)
# A compare has no result, so its sources start at operand 0.
SelfComparePredicate = CheckSameRegOperand(0, 1)

BASE, SCALE, INDEX, DISPLACEMENT = 1, 2, 3, 4
IsThreeOperandsLEAFn = TIIPredicate(
    "isThreeOperandsLEA",
    CheckOpcode("LEA16r LEA32r LEA64r LEA64_32r")
    & CheckIsRegOperand(BASE)  # It may be a frame index.
    & CheckValidRegOperand(BASE)
    & CheckValidRegOperand(INDEX)
    & (
        CheckIsImmOperand(DISPLACEMENT) & ~CheckZeroOperand(DISPLACEMENT)
        | CheckNonPortable(f"MI.getOperand({DISPLACEMENT}).isGlobal()")
    ),
)
SlowLEAPredicate = IsThreeOperandsLEAFn | CheckIsImmOperand(SCALE) & ~CheckImmOperand(SCALE, 1)

# Zen 1 and Zen 2.

gpr_zeroing = spell({"XOR", "SUB"}, *WIDE_GPR)
mmx_zeroing = spell(INT_LOGIC | ARITHMETIC - {"PCMPGTQ"} | SATURATING, MMX)
zen1_zeroing = gpr_zeroing | mmx_zeroing | spell(FP_LOGIC | INT_LOGIC | ARITHMETIC, SSE, XMM, YMM)

borrows = spell({"SBB"}, *WIDE_GPR)
mmx_all_ones = spell(lanes("PCMPEQ", "BWD"), MMX)
zen1_breaking = borrows | mmx_all_ones | spell(lanes("PCMPEQ"), SSE, XMM, YMM)
zen1_compares = spell({"CMP"}, *WIDE_GPR)

# Zen 3 drops MMX zeroing. It adds saturating subtracts, reversed encodings and narrow compares,
# and eliminates moves.

zen3_zeroing = (
    zen1_zeroing - mmx_zeroing | with_reversed(gpr_zeroing) | spell(SATURATING, SSE, XMM, YMM)
)
zen3_breaking = zen1_breaking | with_reversed(borrows)
zen3_compares = with_reversed(zen1_compares | spell({"CMP"}, *NARROW_GPR))
zen3_moves = (
    with_reversed(spell({"MOV"}, *WIDE_GPR))
    | with_reversed(
        spell(spell({"AP", "UP"}, "MOV{}S", "MOV{}D") | lanes("MOVDQ", "AU"), SSE, XMM, YMM)
    )
    | spell({"XCHG32", "XCHG64"}, "{}rr", "{}ar")
    | {"MOVSX32rr32"}
)
# The opcodes of each zero-latency variant, by its name's end and the write that it falls back to.
zen3_idiom_writes = {
    ("FZeroIdiom", "WriteFLogic"): spell(FP_LOGIC, XMM),
    ("FZeroIdiomY", "WriteFLogicY"): spell(FP_LOGIC, YMM),
    ("VZeroIdiomLogicX", "WriteVecLogicX"): spell(INT_LOGIC, XMM),
    ("VZeroIdiomLogicY", "WriteVecLogicY"): spell(INT_LOGIC, YMM),
    ("VZeroIdiomALUX", "WriteVecALUX"): spell(ARITHMETIC, XMM),
    ("VZeroIdiomALUY", "WriteVecALUY"): spell(ARITHMETIC, YMM),
    ("ZeroIdiom", "WriteALU"): with_reversed(gpr_zeroing),
}

# Zen 4 adds AVX-512 and drops the last of MMX. Zen 5 shares its model.

zen4_zeroing = zen3_zeroing | spell(FP_LOGIC | EVEX_LOGIC | ARITHMETIC, EVEX_XMM, EVEX_YMM, ZMM)
zen4_breaking = zen3_breaking - mmx_all_ones
zen4_idiom_writes = zen3_idiom_writes | {
    key: zen3_idiom_writes.get(key, set()) | added
    for key, added in {
        ("FZeroIdiom", "WriteFLogic"): spell(FP_LOGIC, EVEX_XMM),
        ("FZeroIdiomY", "WriteFLogicY"): spell(FP_LOGIC, EVEX_YMM),
        ("FZeroIdiomZ", "WriteFLogicZ"): spell(FP_LOGIC, ZMM),
        ("VZeroIdiomLogicX", "WriteVecLogicX"): spell(EVEX_LOGIC, EVEX_XMM),
        ("VZeroIdiomLogicY", "WriteVecLogicY"): spell(EVEX_LOGIC, EVEX_YMM),
        ("VZeroIdiomLogicZ", "WriteVecLogicZ"): spell(EVEX_LOGIC, ZMM),
        ("VZeroIdiomALUX", "WriteVecALUX"): spell(ARITHMETIC, EVEX_XMM),
        # LLVM's fault: the 512-bit opcodes get the 256-bit variant, and their own gets none.
        ("VZeroIdiomALUY", "WriteVecALUY"): spell(ARITHMETIC, EVEX_YMM, ZMM),
        ("VZeroIdiomALUZ", "WriteVecALUZ"): set(),
    }.items()
}

# Where the writes that the variants fall back to issue.
PORTS = {
    "WriteALU": "ALU0123",
    "WriteLEA": "AGU012",
    "WriteFLogic": "FPVMisc0123",
    "WriteVecLogic": "FPVMisc0123",
    "WriteVecALU": "FPVAdd0123",
}


def idioms(zeroing: set[str], breaking: set[str], compares: set[str]) -> list[Declaration]:
    return [
        IsZeroIdiomFunction([DepBreakingClass(zeroing, ZeroIdiomPredicate)]),
        IsDepBreakingFunction(
            [
                DepBreakingClass(breaking, ZeroIdiomPredicate),
                DepBreakingClass(compares, SelfComparePredicate),
            ]
        ),
    ]


def since_zen3(prefix: str, idiom_writes: dict[tuple[str, str], set[str]]) -> list[Declaration]:
    """Move elimination and the variants. Every write that they fall back to takes one cycle."""

    def variant(
        name: str, when: MCInstPredicate, then: SchedWrite, otherwise: str, opcodes: set[str]
    ) -> list[Declaration]:
        arms = [SchedVar(when, then), SchedVar(NoSchedPred, SchedWrite(otherwise))]
        write = SchedWriteVariant(f"{prefix}Write{name}", arms)
        stem = otherwise.rstrip("XYZ")
        # A 512-bit operation goes through a 256-bit pipe twice.
        cycles = [2] if otherwise.endswith("Z") else []
        cost = WriteRes(
            SchedWrite(otherwise), resources=[prefix + PORTS[stem]], release_at_cycles=cycles
        )
        return [InstRW(write, opcodes) if opcodes else write, cost]

    free = SchedWriteRes(f"{prefix}WriteZeroLatency", latency=0)
    slow_lea = SchedWriteRes(
        f"{prefix}Write3OpsLEA", latency=2, uops=2, resources=[f"{prefix}ALU0123"]
    )
    declarations = [
        IsOptimizableRegisterMove([InstructionEquivalenceClass(zen3_moves)]),
        *variant("LEA", SlowLEAPredicate, slow_lea, "WriteLEA", {"LEA32r", "LEA64r", "LEA64_32r"}),
        *variant("ZeroIdiomEFLAGS", SelfComparePredicate, free, "WriteALU", zen3_compares),
    ]
    for (name, fallback), opcodes in idiom_writes.items():
        declarations += variant(name, ZeroIdiomPredicate, free, fallback, opcodes)
    return declarations


zen1 = idioms(zen1_zeroing, zen1_breaking, zen1_compares)
zen3 = idioms(zen3_zeroing, zen3_breaking, zen3_compares) + since_zen3("Zn3", zen3_idiom_writes)
zen4 = idioms(zen4_zeroing, zen4_breaking, zen3_compares) + since_zen3("Zn4", zen4_idiom_writes)

model = Model(
    "X86",
    [
        SchedMachineModel("Znver1Model", "znver1", [*zen1, PackagedClasses("znver1")]),
        SchedMachineModel("Znver2Model", "znver2", [*zen1, PackagedClasses("znver2")]),
        SchedMachineModel("Znver3Model", "znver3", [*zen3, PackagedClasses("znver3")]),
        SchedMachineModel("Znver4Model", "znver4 znver5", [*zen4, PackagedClasses("znver4")]),
    ],
)
