"""The scheduling predicates of Wren's two CPUs."""

from wren_isa import ADD, CMP, SP, SUB, XOR, R, shl, target, wren1, wren2

from schedpred import Model
from schedpred.ast import (
    CheckIsRegOperand,
    CheckOpcode,
    CheckRegOperand,
    CheckSameRegOperand,
    DepBreakingClass,
    InstructionEquivalenceClass,
    InstRW,
    IsDepBreakingFunction,
    IsOptimizableRegisterMove,
    IsZeroIdiomFunction,
    NoSchedPred,
    OpcodeSet,
    SchedMachineModel,
    SchedVar,
    SchedWriteRes,
    SchedWriteVariant,
    TIIPredicate,
)

# The sources are operands 1 and 2 of XOR, and 0 and 1 of CMP.
SameSources = CheckSameRegOperand("src1", "src2")
AddsZero = CheckRegOperand("src2", R[0])

loads = OpcodeSet(group="memory", attribute="mayLoad")
# Until the frame is laid out, a base may be a frame index and no register.
FromStack = CheckIsRegOperand("addr.base") & CheckRegOperand("addr.base", SP)
IsStackLoad = TIIPredicate("isStackLoad", CheckOpcode(loads) & FromStack)
IsWordShift = TIIPredicate("isWordShift", shl.s32.any)

load_cost = SchedWriteVariant(
    "WriteLoad",
    [
        SchedVar(IsStackLoad, SchedWriteRes("WriteStackLoad", latency=1)),
        SchedVar(NoSchedPred, SchedWriteRes("WriteOtherLoad", latency=4)),
    ],
)

model = Model(
    target,
    [
        SchedMachineModel(
            "Wren1Model", wren1, [IsZeroIdiomFunction([DepBreakingClass(XOR, SameSources)])]
        ),
        SchedMachineModel(
            "Wren2Model",
            wren2,
            [
                IsZeroIdiomFunction([DepBreakingClass([XOR, SUB], SameSources)]),
                IsDepBreakingFunction([DepBreakingClass(CMP, SameSources)]),
                IsOptimizableRegisterMove([InstructionEquivalenceClass(ADD, AddsZero)]),
                InstRW(load_cost, loads),
            ],
        ),
    ],
)
