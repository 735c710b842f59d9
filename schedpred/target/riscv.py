"""What RISC-V's records do not say."""

from schedpred.instruction import Operand
from schedpred.target.meanings import Domain, FormRule, Meanings, OperandRule, Twin, Uncompressed

VECTOR_PSEUDO = r"PseudoV\w+"
# The compiler has a pseudo for each other vector instruction, up to the moment it prints it.
WHOLE_REGISTER = r"V(MV|L|S)\dR\w*"

_X0, _X1, _ZERO = Operand("reg", "X0"), Operand("reg", "X1"), Operand("imm", 0)
_SAME_OPERANDS = """
    ADD ADDI ADDIW ADDW AND ANDI EBREAK FLD FLW FSD FSW LBU LD LH LHU LUI LW MUL OR SB SD SEXT_B
    SEXT_H SH SLLI SRAI SRLI SUB SUBW SW UNIMP XOR
"""
# As llvm-objdump prints the C and Zcb extensions on RV64.
UNCOMPRESSED = {
    **{f"C_{name}": Uncompressed(name) for name in _SAME_OPERANDS.split()},
    **{
        f"C_{name}SP": Uncompressed(name)
        for name in ["FLD", "FLW", "FSD", "FSW", "LD", "LW", "SD", "SW"]
    },
    "C_ADDI4SPN": Uncompressed("ADDI"),
    "C_ADDI16SP": Uncompressed("ADDI"),
    "C_BEQZ": Uncompressed("BEQ", (0, _X0, 1)),
    "C_BNEZ": Uncompressed("BNE", (0, _X0, 1)),
    "C_J": Uncompressed("JAL", (_X0, 0)),
    "C_JAL": Uncompressed("JAL", (_X1, 0)),
    "C_JALR": Uncompressed("JALR", (_X1, 0, _ZERO)),
    "C_JR": Uncompressed("JALR", (_X0, 0, _ZERO)),
    "C_LI": Uncompressed("ADDI", (0, _X0, 1)),
    "C_MV": Uncompressed("ADDI", (0, 1, _ZERO)),
    "C_NOP": Uncompressed("ADDI", (_X0, _X0, _ZERO)),
    "C_NOT": Uncompressed("XORI", (0, 1, Operand("imm", -1))),
    "C_ZEXT_B": Uncompressed("ANDI", (0, 1, Operand("imm", 255))),
    "C_ZEXT_H": Uncompressed("ZEXT_H_RV64"),
    "C_ZEXT_W": Uncompressed("ADD_UW", (0, 1, _X0)),
}


def _number(values: range) -> Domain:
    return Domain(kind="imm", values=(values,), encoding="number")


MEANINGS = Meanings(
    operands=[
        OperandRule(Domain(kind="reg", no_register=True), "VMaskOp"),
        # A pseudo's pass-through is $noreg where its value does not matter.
        OperandRule(Domain(no_register=True), r"VR\w*", VECTOR_PSEUDO),
        OperandRule(Domain(kind="either", more_registers=("X0",), no_register=True), "AVL"),
        OperandRule(Domain(frame_index=True), opcode="ADDI|F?[LS][BHWD]U?", index=1),
        OperandRule(Domain(frame_index=True), "GPRMem"),
        OperandRule(
            Domain(frame_index=True), "GPRMemZeroOffset", f"{VECTOR_PSEUDO}|{WHOLE_REGISTER}"
        ),
        OperandRule(
            Domain(kind="imm", values=(range(-2048, 2048),), symbol=("mc", "mi")), "simm12(_lo)?"
        ),
        OperandRule(
            Domain(kind="imm", values=(range(1 << 20),), symbol=("mc", "mi")), "uimm20_(lui|auipc)"
        ),
        *(OperandRule(_number(range(1 << bits)), f"uimm{bits}") for bits in range(1, 8)),
        OperandRule(_number(range(64)), "uimmlog2xlen"),
        OperandRule(_number(range(-16, 16)), "simm5"),
        OperandRule(_number(range(7)), "sew"),
        OperandRule(_number(range(4)), "vec_policy"),
        OperandRule(_number(range(8)), "frmarg|vec_rm"),
        OperandRule(
            Domain(kind="imm"), r"[su]imm\w+|ixlenimm\w*|VTypeIOp\d*|sew_mask|c_lui_imm|csr_sysreg"
        ),
    ],
    uncompressed=UNCOMPRESSED,
    twins=[Twin(r"[A-Z]+", r"C_\g<0>", "compressed", "zca", automatic=True)],
    forms=[FormRule(rf"(?!{WHOLE_REGISTER})V\w+_\w+", ("mc",), reg_class=r"V\w+")],
)
