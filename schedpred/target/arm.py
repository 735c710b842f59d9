"""What ARM's records do not say."""

from schedpred.instruction import Form
from schedpred.logic import FALSE, BitField, Compare, Expr, RegIs, SameReg, any_of
from schedpred.target.description import Shape, Target
from schedpred.target.meanings import Domain, Meanings, OperandRule, PerOpcode, enumerators

ALWAYS = 14
# A base, its write-back, a condition, 32 registers and their implicit super-registers fit.
LONGEST_LIST = 64
CORE_REGISTERS = (*(f"R{n}" for n in range(13)), "LR")
# Addresses that a label can stand for, in the place of their base.
PC_RELATIVE = r"(addrmode(_imm12|3|5|5fp16)|t2addrmode_imm8s4)\.0"
ON_THE_STACK = (
    r"(addrmode6\w*|t2addrmode_(imm12|negimm8|imm8|imm7\w*|imm0_1020s4)|t_addrmode_sp)\.0"
)
WRITE_BACK = r"\w+(_PRE|_POST|_UPD|wb_|T[ri]$)\w*"
CORE_CLASSES = "GPR|GPRnopc|rGPR"
CORE_PARTS = (
    r"(am2offset_reg|postidx_reg|t2_so_reg)\.0|(ldst_|t2addrmode_)so_reg\.1|so_reg_reg\.[01]"
)
# Operand types that the records do not call immediates.
IMMEDIATE_TYPES = r"\w*[iI]mm\w*|\w+_opt?|pkh_\w+|fbits\d+|it_(mask|pred)|msr_mask|pred_noal"


def _flagged(shape: Shape, flag: str) -> list[int]:
    return [index for index, operand in enumerate(shape.operands) if flag in operand.flags]


def _is_predicated(target: Target, shape: Shape, form: Form) -> Expr | None:
    if shape.namespace and form == "mi":
        return None  # A bundle is predicated if one of its members is.
    # LLVM looks for the condition of a predicable instruction only.
    conditions = [] if "isUnpredicable" in shape.attributes else _flagged(shape, "predicate")
    return Compare(conditions[0], "!=", ALWAYS) if conditions else FALSE


def _defines_cpsr(target: Target, shape: Shape, form: Form) -> Expr:
    return any_of(RegIs(index, "CPSR") for index in _flagged(shape, "optional_def"))


def _base_in_list(target: Target, shape: Shape, form: Form) -> Expr:
    return any_of(SameReg(0, index) for index in range(1, LONGEST_LIST))


def _encoded(bits: int, encoding: str) -> Domain:
    return Domain(kind="imm", values=(range(1 << bits),), encoding=encoding)


def _list_of(usual: tuple[str, ...], *others: str) -> Domain:
    """As many `usual` registers as one list can have."""
    return Domain(kind="reg", registers=usual, more_registers=others)


def _numbered(prefix: str, numbers: range) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in numbers)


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
        OperandRule(
            Domain(kind="imm", values=(ALWAYS, range(ALWAYS)), encoding="condition"), r"pred\.0"
        ),
        OperandRule(Domain(kind="reg", registers=("CPSR",), no_register=True), r"pred\.1"),
        OperandRule(
            Domain(kind="reg", no_register=True),
            r"(s_)?cc_out(\.0)?|addrmode3(_pre)?\.1|am(2offset_imm|3offset|6offset)\.0"
            r"|vpred_[nr]\.[1-3]",
        ),
        OperandRule(Domain(kind="reg", frame_index=True, symbol=("mc", "mi")), PC_RELATIVE),
        OperandRule(Domain(kind="reg", frame_index=True), ON_THE_STACK),
        OperandRule(Domain(kind="reg"), r"addr_offset_none\.0"),
        OperandRule(Domain(frame_index=True), opcode="(t2)?ADDri(12)?", index=1),
        OperandRule(_encoded(18, "addressing mode 2"), r"ldst_so_reg\.2|am2offset_(reg|imm)\.1"),
        OperandRule(_encoded(11, "addressing mode 3"), r"addrmode3(_pre)?\.2|am3offset\.1"),
        OperandRule(
            _encoded(9, "shifter operand"), r"((shift_)?so_reg_imm|t2_so_reg)\.1|\w*so_reg_reg\.2"
        ),
        OperandRule(_list_of(CORE_REGISTERS, "SP", "PC"), "reglist"),
        OperandRule(
            _list_of(_numbered("D", range(16)), *_numbered("D", range(16, 32))), "dpr_reglist"
        ),
        OperandRule(_list_of(_numbered("S", range(32))), "spr_reglist"),
        OperandRule(Domain(kind="reg"), r"\w*reglist\w*"),
        OperandRule(
            Domain(registers=tuple(f"D{n}_D{n + 2}" for n in range(30))), r"VecListDPairSpaced\w*"
        ),
        OperandRule(
            Domain(more_registers=("SP", "PC"), placeholder=True), CORE_CLASSES, WRITE_BACK
        ),
        # The disassembler takes unpredictable encodings too. VMRS with PC's number is FMSTAT.
        OperandRule(
            Domain(more_registers=("SP", "PC")), f"{CORE_CLASSES}|{CORE_PARTS}", "(?!VMRS$).*"
        ),
        OperandRule(Domain(kind="imm"), IMMEDIATE_TYPES),
    ],
)
