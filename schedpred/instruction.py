"""A decoded instruction, as predicates see it."""

from typing import Final, Literal

from msgspec import Struct

Form = Literal["mc", "mi"]
FORMS: Final[tuple[Form, ...]] = ("mc", "mi")

NO_REGISTER: Final = ""
NO_PREFIXES: Final[frozenset[str]] = frozenset()
VIRTUAL_PREFIX: Final = "%"
# Before LLVM 22, llvm-mc prints a register's number and not its name.
NUMBERED_PREFIX: Final = "#"
OPERAND_KINDS: Final = frozenset(
    {"reg", "imm"}
    # Of an MCInst alone.
    | {"expr", "sfpimm", "dfpimm"}
    # Of a MachineInstr alone.
    | {"cimm", "fpimm", "block", "frame-index", "constant-pool", "jump-table", "target-index"}
    | {"global", "symbol", "block-address", "mcsymbol", "regmask", "liveout", "lanemask"}
    | {"metadata", "cfi", "intrinsic", "predicate", "shufflemask", "dbg-instr-ref"}
)


class Operand(Struct, frozen=True, gc=False, omit_defaults=True, cache_hash=True):
    """One operand.

    kind "reg": `value` is the TableGen name ("EAX"), "" for no register, "%5" for a virtual one
    or "#22" for one known by number alone. kind "imm": `value` is a signed 64-bit integer, or
    the text that MIR prints in place of the number ("%subreg.sub_32bit"). Any other kind keeps its
    text in `value`: "expr" ("foo+8"), "global" ("@g + 8"), "frame-index" ("%stack.0") and so on.
    """

    kind: str
    value: int | str
    implicit: bool = False
    is_def: bool = False
    # Of a virtual register, in MIR's spelling ("s32", "gr32"). "" is none and None is not known.
    type: str | None = ""
    reg_class: str | None = ""
    # As in LLVM, comparisons of registers ignore it.
    sub_register: str = ""
    target_flags: str = ""
    # The non-debug uses of a virtual register in its function, where a fusion may ask for them.
    uses: int | None = None
    # MIR's `undef`, and `internal` within a bundle. Such a use reads nothing.
    undef: bool = False
    internal: bool = False

    @property
    def is_read(self) -> bool:
        return self.kind == "reg" and not (self.is_def or self.undef or self.internal)

    def __str__(self) -> str:
        if self.kind == "reg":
            return (
                f"{self.value or 'noreg'}({self.type})" if self.type else f"{self.value or 'noreg'}"
            )
        return str(self.value) if self.kind == "imm" else f"{self.kind}:{self.value}"


class Inst(Struct, frozen=True, gc=False, cache_hash=True):
    """An MCInst (form "mc") or a MachineInstr ("mi"), whose implicit operands count."""

    opcode: str
    operands: tuple[Operand, ...] = ()
    form: Form = "mc"
    # Prefixes that the MCInst holds as flags, such as x86's "lock". None if the input hides them.
    prefixes: frozenset[str] | None = None
    # On RISC-V, the pseudo that the vector type selects. The instruction has its scheduling class.
    pseudo: str | None = None

    @property
    def scheduled_as(self) -> str:
        return self.pseudo or self.opcode

    @classmethod
    def of(cls, opcode: str, *operands: Operand | str | int | None, form: Form = "mc") -> "Inst":
        """Build one by hand: a string is a register, None no register, an integer an immediate."""
        return cls(opcode, tuple(map(_operand, operands)), form, NO_PREFIXES)

    def __str__(self) -> str:
        text = f"{self.opcode} {', '.join(map(str, self.operands))}".rstrip()
        return f"{text} as {self.pseudo}" if self.pseudo else text


def _operand(short: Operand | str | int | None) -> Operand:
    if isinstance(short, Operand):
        return short
    if isinstance(short, int):
        return Operand("imm", short)
    return Operand("reg", short or NO_REGISTER)
