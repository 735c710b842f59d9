"""What X86's records do not say."""

from schedpred.instruction import Form
from schedpred.logic import Expr, HasPrefix, IsKind, const
from schedpred.target.description import Shape, Target
from schedpred.target.meanings import Domain, Meanings, OperandRule, PerOpcode, enumerators

CONDITIONS = "O NO B AE E NE BE A S NS P NP L GE LE G"
# The five parts of an address: base, scale, index, displacement and segment.
ADDRESS = r"(?!.*offset|.*[sS]rc[iI]dx|.*[dD]st[iI]dx).*mem\w*"


def _has_lock_prefix(target: Target, shape: Shape, form: Form) -> Expr:
    return HasPrefix("lock") if form == "mc" else const("hasLockPrefix" in shape.attributes)


MEANINGS = Meanings(
    helpers={
        "X86_MC::hasLockPrefix": PerOpcode(_has_lock_prefix),
        "X86InstrInfo::hasLockPrefix": PerOpcode(_has_lock_prefix),
        "MI.getOperand(4).isGlobal()": IsKind(4, "global"),
    },
    enums=enumerators("X86", " ".join(f"COND_{code}" for code in CONDITIONS.split())),
    operands=[
        OperandRule(Domain(kind="reg", no_register=True, frame_index=True), rf"{ADDRESS}\.0"),
        OperandRule(Domain(kind="imm", values=(1, 2, 4, 8)), rf"{ADDRESS}\.1"),
        OperandRule(Domain(kind="reg", no_register=True), rf"{ADDRESS}\.[24]"),
        OperandRule(
            Domain(kind="imm", values=(range(-(1 << 31), 1 << 32),), symbol=("mc", "mi")),
            rf"{ADDRESS}\.3",
        ),
        OperandRule(Domain(kind="reg", no_register=True), r"(offset|[sS]rc[iI]dx).*\.1"),
        OperandRule(Domain(kind="imm", values=(range(16),)), "ccode"),
        # The assembler keeps the sign that was written, and takes a symbol for any immediate.
        OperandRule(Domain(values=(range(-128, 256),), symbol=("mc",)), r"(i\d+)?u8imm|i8imm"),
        OperandRule(Domain(symbol=("mc", "mi")), r"i(32|64|64i32)imm|.*brtarget.*"),
        OperandRule(Domain(symbol=("mc",)), r"i\w+imm"),
    ],
)
