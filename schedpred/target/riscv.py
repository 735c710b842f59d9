"""What RISC-V's records do not say."""

from schedpred.target.meanings import Domain, FormRule, Meanings, OperandRule

VECTOR_PSEUDO = r"PseudoV\w+"
# The compiler has a pseudo for each other vector instruction, up to the moment it prints it.
WHOLE_REGISTER = r"V(MV|L|S)\dR\w*"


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
    forms=[FormRule(rf"(?!{WHOLE_REGISTER})V\w+_\w+", ("mc",), reg_class=r"V\w+")],
)
