"""The scheduling models of Wren's two CPUs."""

from wren_isa import (
    ADD,
    CMP,
    SP,
    SUB,
    XOR,
    R,
    ReadSum,
    WriteALU,
    WriteBranch,
    WriteLoad,
    WriteMul,
    WriteStore,
    shl,
    target,
    wren1,
    wren2,
)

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
    LoadQueue,
    NoSchedPred,
    OpcodeSet,
    ProcResGroup,
    ProcResource,
    ReadAdvance,
    RegisterFile,
    RetireControlUnit,
    SchedAlias,
    SchedMachineModel,
    SchedVar,
    SchedWriteRes,
    SchedWriteVariant,
    TIIPredicate,
    WriteRes,
)

# The sources are operands 1 and 2 of XOR, and 0 and 1 of CMP.
SameSources = CheckSameRegOperand("src1", "src2")
AddsZero = CheckRegOperand("src2", R[0])

loads = OpcodeSet(group="memory", attribute="mayLoad")
# Until the frame is laid out, a base may be a frame index and no register.
FromStack = CheckIsRegOperand("addr.base") & CheckRegOperand("addr.base", SP)
IsStackLoad = TIIPredicate("isStackLoad", CheckOpcode(loads) & FromStack)
IsWordShift = TIIPredicate("isWordShift", shl.s32.any)

# Wren 1 issues one instruction a cycle, in order. A product keeps its multiplier busy.

W1Pipe = ProcResource("W1Pipe", 1, buffer_size=0)
W1Mul = ProcResource("W1Mul", 1, buffer_size=0)

Wren1Model = SchedMachineModel(
    "Wren1Model",
    wren1,
    issue_width=1,
    micro_op_buffer_size=0,
    load_latency=3,
    declarations=[
        WriteRes(WriteALU, resources=[W1Pipe]),
        WriteRes(WriteMul, latency=4, resources=[W1Pipe, W1Mul], release_at_cycles=[1, 4]),
        WriteRes(WriteLoad, latency=3, resources=[W1Pipe]),
        WriteRes(WriteStore, resources=[W1Pipe]),
        WriteRes(WriteBranch, resources=[W1Pipe]),
        ReadAdvance(ReadSum, 0),
        IsZeroIdiomFunction([DepBreakingClass(XOR, SameSources)]),
    ],
)

# Wren 2 runs out of order, on two ports for arithmetic and one for memory.

W2P0, W2P1 = ProcResource("W2P0", 1), ProcResource("W2P1", 1)
W2P01 = ProcResGroup("W2P01", [W2P0, W2P1], buffer_size=16)
W2Memory = ProcResource("W2Memory", 1, buffer_size=8)

W2Load = SchedWriteVariant(
    "W2Load",
    [
        SchedVar(IsStackLoad, SchedWriteRes("W2StackLoad", latency=1, resources=[W2Memory])),
        SchedVar(NoSchedPred, SchedWriteRes("W2OtherLoad", latency=4, resources=[W2Memory])),
    ],
)
W2Zeroing = SchedWriteVariant(
    "W2Zeroing",
    [SchedVar(SameSources, SchedWriteRes("W2Zero", latency=0)), SchedVar(NoSchedPred, WriteALU)],
)

Wren2Model = SchedMachineModel(
    "Wren2Model",
    wren2,
    issue_width=3,
    micro_op_buffer_size=32,
    declarations=[
        RegisterFile(40, ["GPR"], allow_move_elimination=[True]),
        RetireControlUnit(32, 3),
        LoadQueue(W2Memory),
        WriteRes(WriteALU, resources=[W2P01]),
        WriteRes(WriteMul, latency=3, resources=[W2P0]),
        WriteRes(WriteStore, resources=[W2Memory]),
        WriteRes(WriteBranch, resources=[W2P1]),
        SchedAlias(WriteLoad, W2Load),
        # A MAC needs its sum only in the last cycle, so a chain of them takes one cycle each.
        ReadAdvance(ReadSum, 2, [WriteMul]),
        InstRW(W2Zeroing, [XOR, SUB]),
        IsZeroIdiomFunction([DepBreakingClass([XOR, SUB], SameSources)]),
        IsDepBreakingFunction([DepBreakingClass(CMP, SameSources)]),
        IsOptimizableRegisterMove([InstructionEquivalenceClass(ADD, AddsZero)]),
    ],
)

model = Model(target, [Wren1Model, Wren2Model])
