"""What AArch64's records do not say."""

from schedpred.instruction import Form
from schedpred.logic import AnyRegIn, BitField, Expr
from schedpred.target.description import Shape, Target
from schedpred.target.meanings import Domain, Meanings, OperandRule, PerOpcode, enumerators

ENUMS = enumerators(
    "AArch64_AM",
    "InvalidShiftExtend LSL LSR ASR ROR MSL UXTB UXTH UXTW UXTX SXTB SXTH SXTW SXTX",
    first=-1,
)
EXTENDS = tuple(range(ENUMS["AArch64_AM::UXTB"], ENUMS["AArch64_AM::SXTX"] + 1))


def _touches(*classes: str, subclasses: tuple[str, ...]) -> PerOpcode:
    """Whether an operand is a register of `classes`; a virtual one may be of `subclasses` too."""

    def build(target: Target, shape: Shape, form: Form) -> Expr:
        members = frozenset(each for name in classes for each in target.register_classes[name])
        return AnyRegIn(members, frozenset(name.lower() for name in classes + subclasses))

    return PerOpcode(build)


def _shifter(types: int, bits: int) -> Domain:
    amounts = tuple(range(type << 6, (type << 6) + bits) for type in range(types))
    return Domain(kind="imm", values=amounts, encoding="shifter")


def _extender(*types: int) -> Domain:
    amounts = tuple(range(type << 3, (type << 3) + 5) for type in types)
    return Domain(kind="imm", values=amounts, encoding="extender")


def _bit_pattern(bits: int) -> Domain:
    return Domain(kind="imm", values=(range(1 << bits),), encoding="logical immediate")


def _shift(*values: int) -> Domain:
    return Domain(kind="imm", values=values, encoding="shifter")


def _immediate(*values: range | int, symbol: tuple[Form, ...] = ()) -> Domain:
    return Domain(kind="imm", values=values, symbol=symbol, encoding="number")


FORM_TESTS = {
    "isHForm": _touches("FPR16", subclasses=("FPR16_lo",)),
    "isQForm": _touches("FPR128", subclasses=("FPR128_lo",)),
    "isFpOrNEON": _touches(
        "FPR8", "FPR16", "FPR32", "FPR64", "FPR128", subclasses=("FPR64_lo", "FPR128_lo")
    ),
}
ARITHMETIC = "(ADD|SUB)S?"
LOGIC = "(AND|BIC|EON|EOR|ORN|ORR)S?"
REGISTER_OFFSET = r"(LDR|STR|PRFM)\w*ro[WX]"
SCALED_OFFSET = r"(LDR|STR|PRFM)\w*ui"
# What can address the stack: an immediate offset and no write-back.
STACK_ACCESS = rf"{SCALED_OFFSET}|(LD|ST)(UR|N?P)[A-Z]+i|(LDR|STR)_\w+XI|(LD|ST)[1-4]\w+_IMM"
ELEMENT_COUNT = "(INC|DEC)[BHWD]_XPiI"
# Operand types that the records do not call immediates.
IMMEDIATE_TYPES = (
    r"[su]imm\d\w*|t?vecshift\w+|VectorIndex\w+|s[mv]e_(elm_idx|fpimm)\w+|fixedpoint_\w+|fpimm\d+"
    r"|tbz_imm\w+|movimm\w+|\w*_vec_\w*shift|\w+_op|\w*prfop|complexrotateop\w*"
)

# Opcode patterns where possible, since the shipped description lacks operand types.
MEANINGS = Meanings(
    helpers={
        f"{scope}::{name}": meaning
        for scope in ("AArch64_MC", "AArch64InstrInfo")
        for name, meaning in FORM_TESTS.items()
    },
    mappers={
        "AArch64_AM::getShiftValue": BitField(0, 6, encoding="shifter"),
        "AArch64_AM::getShiftType": BitField(6, 3, (0, 1, 2, 3, 4, -1, -1, -1), "shifter"),
        "AArch64_AM::getArithShiftValue": BitField(0, 3, encoding="extender"),
        "AArch64_AM::getArithExtendType": BitField(3, 3, EXTENDS, "extender"),
        "AArch64_AM::getMemDoShift": BitField(0, 1),
        "AArch64_AM::getMemExtendType": BitField(1, 3, EXTENDS, "packed memory extender"),
    },
    enums=ENUMS,
    operands=[
        OperandRule(_shifter(3, 32), opcode=f"{ARITHMETIC}Wrs", index=3),
        OperandRule(_shifter(3, 64), opcode=f"{ARITHMETIC}Xrs", index=3),
        OperandRule(_shifter(4, 32), opcode=f"{LOGIC}Wrs", index=3),
        OperandRule(_shifter(4, 64), opcode=f"{LOGIC}Xrs", index=3),
        OperandRule(_extender(*range(8)), opcode=f"{ARITHMETIC}Wrx", index=3),
        OperandRule(_extender(0, 1, 2, 4, 5, 6), opcode=f"{ARITHMETIC}Xrx", index=3),
        OperandRule(_extender(3, 7), opcode=f"{ARITHMETIC}Xrx64", index=3),
        OperandRule(Domain(frame_index=True), opcode="ADDS?Xri", index=1),
        OperandRule(
            _immediate(range(4096), symbol=("mc", "mi")), opcode=f"{ARITHMETIC}[WX]ri", index=2
        ),
        OperandRule(_shift(0, 12), opcode=f"{ARITHMETIC}[WX]ri", index=3),
        OperandRule(_bit_pattern(12), opcode=f"{LOGIC}Wri", index=2),
        OperandRule(_bit_pattern(13), opcode=f"{LOGIC}Xri", index=2),
        *(
            OperandRule(
                Domain(kind="imm", values=(0, 1), encoding="flag"), opcode=REGISTER_OFFSET, index=i
            )
            for i in (3, 4)
        ),
        OperandRule(
            _immediate(range(1 << 16), symbol=("mc", "mi")), opcode="MOV[NZ][WX]i", index=1
        ),
        OperandRule(_shift(0, 16), opcode="MOV[NZ]Wi", index=2),
        OperandRule(_shift(0, 16, 32, 48), opcode="MOV[NZ]Xi", index=2),
        OperandRule(_immediate(range(256)), opcode=r"MOVI(D|v\w+)", index=1),
        OperandRule(_shift(0, 8), opcode="MOVIv[48]i16", index=2),
        OperandRule(_shift(0, 8, 16, 24), opcode="MOVIv[24]i32", index=2),
        OperandRule(_immediate(range(32)), opcode="EXTRWrri", index=3),
        OperandRule(_immediate(range(64)), opcode="EXTRXrri", index=3),
        # The disassembler names the whole register, also where the instruction writes its half.
        OperandRule(
            Domain(more_registers=tuple(f"Q{n}" for n in range(32))),
            "FPR64|V64",
            r"(MOVI|MVNI|FMOV)v\w+|(ORR|BIC)v(2i32|4i16)",
        ),
        OperandRule(_shift(264, 272), opcode="MOVIv[24]s_msl", index=2),
        OperandRule(_immediate(range(32)), opcode=ELEMENT_COUNT, index=2),
        OperandRule(_immediate(range(1, 17)), opcode=ELEMENT_COUNT, index=3),
        OperandRule(Domain(frame_index=True), "GPR64sp", STACK_ACCESS),
        OperandRule(_immediate(range(4096), symbol=("mc", "mi")), opcode=SCALED_OFFSET, index=2),
        OperandRule(Domain(kind="imm", values=(range(16),), encoding="condition"), "ccode"),
        OperandRule(Domain(kind="imm"), IMMEDIATE_TYPES),
    ],
)
