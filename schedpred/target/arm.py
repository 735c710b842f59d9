"""What ARM's records do not say."""

from schedpred.instruction import Form
from schedpred.logic import FALSE, BitField, Compare, Expr, RegIs, SameReg, any_of
from schedpred.target.description import Shape, Target
from schedpred.target.meanings import Domain, Meanings, OperandRule, PerOpcode, enumerators

ALWAYS = 14
# A base, its write-back, a condition, 32 registers and their implicit super-registers fit.
LONGEST_LIST = 64


def _flagged(shape: Shape, flag: str) -> list[int]:
    return [index for index, operand in enumerate(shape.operands) if flag in operand.flags]


def _is_predicated(target: Target, shape: Shape, form: Form) -> Expr | None:
    if shape.namespace and form == "mi":
        return None  # A bundle is predicated if one of its members is.
    conditions = _flagged(shape, "predicate")
    return Compare(conditions[0], "!=", ALWAYS) if conditions else FALSE


def _defines_cpsr(target: Target, shape: Shape, form: Form) -> Expr:
    return any_of(RegIs(index, "CPSR") for index in _flagged(shape, "optional_def"))


def _base_in_list(target: Target, shape: Shape, form: Form) -> Expr:
    return any_of(SameReg(0, index) for index in range(1, LONGEST_LIST))


MEANINGS = Meanings(
    helpers={
        "ARM_MC::isPredicated": PerOpcode(_is_predicated),
        "isPredicated": PerOpcode(_is_predicated),
        "ARM_MC::isCPSRDefined": PerOpcode(_defines_cpsr),
        "ARM_MC::isLDMBaseRegInList": PerOpcode(_base_in_list),
    },
    mappers={
        "ARM_AM::getAM2Offset": BitField(0, 12, encoding="addressing mode 2"),
        "ARM_AM::getAM2Op": BitField(12, 1, (1, 0), "addressing mode 2"),
        "ARM_AM::getAM2ShiftOpc": BitField(13, 3, encoding="addressing mode 2"),
        "ARM_AM::getAM3Op": BitField(8, 1, (1, 0), "addressing mode 3"),
    },
    enums=enumerators("ARM_AM", "no_shift asr lsl lsr ror rrx uxtw")
    | enumerators("ARM_AM", "sub add")
    | enumerators("ARMCC", "EQ NE HS LO MI PL VS VC HI LS GE LT GT LE AL"),
    operands=[
        OperandRule(Domain(kind="imm", values=(range(ALWAYS + 1),)), r"pred\.0"),
        OperandRule(Domain(kind="reg", registers=("CPSR",), no_register=True), r"pred\.1"),
        OperandRule(Domain(kind="reg", no_register=True), r"(s_)?cc_out(\.0)?"),
        OperandRule(Domain(kind="reg"), r"\w*reglist\w*"),
    ],
)
