"""What X86's records do not say."""

from schedpred.instruction import Form
from schedpred.logic import Expr, HasPrefix, IsKind, const
from schedpred.target.description import Shape, Target
from schedpred.target.meanings import Domain, Meanings, OperandRule, PerOpcode, Twin, enumerators

CONDITIONS = "O NO B AE E NE BE A S NS P NP L GE LE G"
# The five parts of an address: base, scale, index, displacement and segment.
ADDRESS = r"(?!.*offset|.*[sS]rc[iI]dx|.*[dD]st[iI]dx).*mem\w*"
VECTOR_INDEX = r"v[xyz]\d+x?mem\.2"

_LEGACY = ("AX", "CX", "DX", "SI", "DI", "BX", "BP")
INDEXES = (*(f"R{name}" for name in _LEGACY), *(f"R{n}" for n in range(8, 32)))
BASES = (*INDEXES, "RSP", "RIP")
# Any address may be narrower than its class says, by a prefix or in another mode.
_NARROW = (*(f"E{name}" for name in _LEGACY), *(f"R{n}D" for n in range(8, 32)), "SI", "DI")
OTHER_INDEXES = (*_NARROW, "RIZ", "EIZ")
OTHER_BASES = (*_NARROW, "ESP", "EIP", "BX", "BP")
STRING_OPERATION = "(CMP|IN|LOD|MOV|OUT|SCA|STO)S[BWLQ]"
SIGN_EXTENDED_BYTE = (range(-128, 128), *(range((1 << n) - 128, 1 << n) for n in (16, 32)))
# A two-byte VEX prefix can extend the source register of the reversed encoding only.
SHORTER_REVERSED = "VMOV([AU]P[SD]Y?|DQ[AU]Y?|S[SD])rr"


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
        OperandRule(
            Domain(
                kind="reg",
                registers=BASES,
                more_registers=OTHER_BASES,
                no_register=True,
                frame_index=True,
            ),
            rf"{ADDRESS}\.0",
        ),
        OperandRule(Domain(kind="imm", values=(1, 2, 4, 8), encoding="number"), rf"{ADDRESS}\.1"),
        OperandRule(Domain(kind="reg"), VECTOR_INDEX),
        OperandRule(Domain(kind="reg"), r"mem\.2", opcode=r"V\w*(GATHER|SCATTER)\w+"),
        OperandRule(
            Domain(kind="reg", registers=INDEXES, more_registers=OTHER_INDEXES, no_register=True),
            rf"{ADDRESS}\.2",
        ),
        OperandRule(
            Domain(kind="imm", values=(range(-(1 << 31), 1 << 32),), symbol=("mc", "mi")),
            rf"{ADDRESS}\.3",
        ),
        OperandRule(
            Domain(kind="reg", no_register=True), rf"{ADDRESS}\.4|(offset|[sS]rc[iI]dx).*\.1"
        ),
        OperandRule(Domain(registers=("RSI",), more_registers=("ESI", "SI")), r"srcidx\d+\.0"),
        OperandRule(Domain(registers=("RDI",), more_registers=("EDI", "DI")), r"dstidx\d+\.0"),
        OperandRule(Domain(more_registers=("ESI", "EDI", "SI", "DI")), "GR64", STRING_OPERATION),
        OperandRule(Domain(kind="imm", symbol=("mc", "mi")), r"offset.*\.0"),
        OperandRule(Domain(kind="imm", values=(range(16),), encoding="condition"), "ccode"),
        OperandRule(Domain(kind="imm"), "AVX512RC"),
        # The assembler keeps the sign that was written, and takes a symbol for any immediate.
        OperandRule(Domain(values=(range(-128, 256),), symbol=("mc",)), r"(i\d+)?u8imm"),
        OperandRule(Domain(symbol=("mc", "mi")), r"i(8|16|32|64|64i32)imm|.*brtarget.*"),
        OperandRule(Domain(values=SIGN_EXTENDED_BYTE, symbol=("mc",)), r"i\d+i8imm"),
    ],
    needs={r"\w+_(EVEX|NF|ND)(_REV)?|C(CMP|TEST)\d\w+": "egpr"},
    twins=[
        Twin(SHORTER_REVERSED, r"\g<0>_REV", "reversed", automatic=True),
        Twin(r"\w+", r"\g<0>_REV", "reversed"),
        *(
            # EVEX names the lanes of a bitwise operation or a move. Its compares write a mask.
            Twin(rf"(V(?!P?CMP)\w+){vex}rr", rf"\g<1>{lane}{evex}rr", "EVEX", "avx512vl")
            for vex, evex in (("", "Z128"), ("Y", "Z256"))
            for lane in ("", "D", "Q", "8", "16", "32", "64")
        ),
    ],
)
