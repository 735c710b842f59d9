"""What RISC-V's records do not say."""

from schedpred.target.meanings import Domain, Meanings, OperandRule

MEANINGS = Meanings(
    operands=[
        OperandRule(Domain(kind="reg", no_register=True), "VMaskOp"),
        OperandRule(Domain(frame_index=True), opcode="ADDI", index=1),
        OperandRule(
            Domain(kind="imm", values=(range(-2048, 2048),), symbol=("mc", "mi")), "simm12(_lo)?"
        ),
    ],
)
