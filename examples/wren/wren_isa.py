"""Wren, a small load-store ISA."""

from schedpred.ast import SchedRead, SchedWrite
from schedpred.isa import Compound, Immediate, Isa, RegisterOperand, TypeVar

isa = Isa("Wren")

# Registers. R0 always reads as zero.

R = [isa.register(f"R{n}") for n in range(8)]
SP = isa.register("SP")
FLAGS = isa.register("FLAGS")
PAIRS = [isa.register(f"P{n}", sub_registers=R[2 * n : 2 * n + 2]) for n in range(1, 4)]

GPR = isa.register_class("GPR", [*R, SP])
PAIR = isa.register_class("PAIR", PAIRS)

# Operand types.

simm12 = Immediate("simm12", range(-2048, 2048))
label = Immediate("label", range(-4096, 4096), symbol=True, role="pcrel")
base = RegisterOperand("base", GPR, frame_index=True)
address = Compound("address", {"base": base, "offset": simm12}, "$offset($base)", role="memory")

# Kinds of result and of input. Each CPU's model says what they cost.

WriteALU, WriteMul = SchedWrite("WriteALU"), SchedWrite("WriteMul")
WriteLoad, WriteStore = SchedWrite("WriteLoad"), SchedWrite("WriteStore")
WriteBranch = SchedWrite("WriteBranch")
ReadSum = SchedRead("ReadSum")

# Instructions.

alu = isa.group("alu", sched_rw=WriteALU)
ADD, SUB, XOR = (
    alu.instruction(
        name,
        f"{name.lower()} $dst, $src1, $src2",
        outs={"dst": GPR},
        ins={"src1": GPR, "src2": GPR},
        defs=FLAGS,
    )
    for name in ("ADD", "SUB", "XOR")
)
ADDI = alu.instruction(
    "ADDI", "add $dst, $src1, $imm", outs={"dst": GPR}, ins={"src1": GPR, "imm": simm12}
)
CMP = alu.instruction(
    "CMP", "cmp $src1, $src2", ins={"src1": GPR, "src2": GPR}, defs=FLAGS, isCompare=True
)
MAC = alu.instruction(
    "MAC",
    "mac $dst, $src1, $src2",
    outs={"dst": PAIR},
    ins={"sum": PAIR, "src1": GPR, "src2": GPR},
    ties={"sum": "dst"},
    sched_rw=[WriteMul, ReadSum],
    doc="Adds a product to a register pair.",
)

memory = isa.group("memory", sched_rw=WriteLoad)
LW = memory.instruction(
    "LW", "lw $dst, $addr", outs={"dst": GPR}, ins={"addr": address}, mayLoad=True
)
SW = memory.instruction(
    "SW", "sw $src, $addr", ins={"src": GPR, "addr": address}, mayStore=True, sched_rw=WriteStore
)
PREFETCH = memory.instruction("PREFETCH", "prefetch $addr", ins={"addr": address}, mayLoad=True)
PUSH = memory.instruction(
    "PUSH", "push $...", variadic=GPR, uses=SP, defs=SP, mayStore=True, sched_rw=WriteStore
)

control = isa.group("control", sched_rw=WriteBranch, isTerminator=True)
BEQ = control.instruction("BEQ", "beq $target", ins={"target": label}, uses=FLAGS, isBranch=True)
RET = control.instruction("RET", "ret", isReturn=True)

# Before instruction selection a shift has no register class yet, only types.
value, amount = TypeVar("value"), TypeVar("amount")
generic = isa.group("generic", isPseudo=True, isPreISelOpcode=True, hasNoSchedulingInfo=True)
shl = generic.instruction("SHL", outs={"dst": value}, ins={"src": value, "count": amount})

isa.alias("mov $dst, $src1", ADD, {"src2": R[0]})
isa.alias("clear $dst", XOR, {"src1": "$dst", "src2": "$dst"})
isa.alias("lw $dst, ($base)", LW, {"addr.offset": 0})

# Processors.

multiply = isa.feature("multiply")
renaming = isa.feature("renaming", implies=multiply)
wren1 = isa.processor("wren1", multiply)
wren2 = isa.processor("wren2", renaming)

target = isa.target()
