"""Seeded random predicates of every kind, and instructions to try them on."""

from schedpred import BitField, Inst, Meanings, Operand
from schedpred import ast as a

OPCODES = ["XOR32rr", "ADD32ri", "LEA64r", "SHL32ri", "COPY"]
REGISTERS = ["EAX", "ECX", "RAX"]
VALUES = [0, 1, 2, 3, 7, 8, -1, 1 << 40, -(1 << 63), (1 << 63) - 1]

# The same helpers twice: as C++, and as their meanings.
PRELUDE = """
inline unsigned lowBits(int64_t Imm) { return Imm & 3; }
inline int pick(int64_t Imm) { return (Imm >> 1 & 1) ? -1 : 7; }
inline int64_t third(int64_t Imm) { return Imm / 3; }
inline unsigned widen(unsigned Reg) { return Reg == X86::EAX ? unsigned(X86::RAX) : 0; }
template <typename T> bool even(const T &MI) { return MI.getNumOperands() % 2 == 0; }
namespace Colour { enum { Red = 1, Green = 2 }; }
"""
MEANINGS = Meanings(
    helpers={
        "even": lambda inst: len(inst.operands) % 2 == 0,
    },
    mappers={
        "lowBits": BitField(0, 2),
        "pick": BitField(1, 1, (7, -1)),
        "third": lambda imm: abs(imm) // 3 * (1 if imm > 0 else -1),
        "widen": lambda register: "RAX" if register == "EAX" else "",
    },
    enums={"Colour::Red": 1, "Colour::Green": 2},
)


def leaves(random, operands=4, opaque=True):
    """A maker for each kind of leaf."""

    def index():
        return random.randrange(operands)

    def value():
        return random.choice(VALUES)

    def mapper():
        return random.choice(["", "", "lowBits", "pick", *["third"] * opaque])

    def widen():
        return random.choice(["", "", *["widen"] * opaque])

    def compare(kind):
        return lambda: kind(index(), value(), mapper=mapper())

    makers = {
        a.MCTrue: lambda: a.TruePred,
        a.MCFalse: lambda: a.FalsePred,
        a.CheckIsRegOperand: lambda: a.CheckIsRegOperand(index()),
        a.CheckIsImmOperand: lambda: a.CheckIsImmOperand(index()),
        a.CheckIsVRegOperand: lambda: a.CheckIsVRegOperand(index()),
        a.CheckIsNotVRegOperand: lambda: a.CheckIsNotVRegOperand(index()),
        a.CheckValidRegOperand: lambda: a.CheckValidRegOperand(index()),
        a.CheckSameRegOperand: lambda: a.CheckSameRegOperand(index(), index()),
        a.CheckRegOperand: lambda: a.CheckRegOperand(
            index(), random.choice(REGISTERS), mapper=widen()
        ),
        a.CheckInvalidRegOperand: lambda: a.CheckInvalidRegOperand(index(), mapper=widen()),
        a.CheckRegOperandSimple: lambda: a.CheckRegOperandSimple(index(), mapper=widen()),
        a.CheckImmOperand: compare(a.CheckImmOperand),
        a.CheckImmOperandLT: compare(a.CheckImmOperandLT),
        a.CheckImmOperandGT: compare(a.CheckImmOperandGT),
        a.CheckImmOperandLE: compare(a.CheckImmOperandLE),
        a.CheckImmOperandGE: compare(a.CheckImmOperandGE),
        a.CheckImmOperandRange: lambda: a.CheckImmOperandRange(
            index(), *sorted([value(), value()]), mapper=mapper()
        ),
        a.CheckImmOperand_s: lambda: a.CheckImmOperand_s(
            index(),
            random.choice(["Colour::Red", "Colour::Red|Colour::Green", "8"]),
            mapper=mapper(),
        ),
        a.CheckImmOperandSimple: lambda: a.CheckImmOperandSimple(index(), mapper=mapper()),
        a.CheckZeroOperand: lambda: a.CheckZeroOperand(index(), mapper=mapper()),
        a.CheckNumOperands: lambda: a.CheckNumOperands(random.randrange(operands + 2)),
        a.CheckOpcode: lambda: a.CheckOpcode(random.sample(OPCODES, 3)),
        a.CheckPseudo: lambda: a.CheckPseudo(random.sample(OPCODES, 2)),
    }
    if opaque:
        makers[a.CheckFunctionPredicate] = lambda: a.CheckFunctionPredicate("even", "even")
    return makers


def random_predicate(random, size, makers):
    if size == 1:
        predicate = random.choice(makers)()
    else:
        cuts = sorted(random.sample(range(1, size), min(size - 1, random.randint(1, 3))))
        sizes = [high - low for low, high in zip([0, *cuts], [*cuts, size], strict=True)]
        kind = random.choice([a.CheckAll, a.CheckAny])
        predicate = kind([random_predicate(random, each, makers) for each in sizes])
    return ~predicate if random.random() < 0.3 else predicate


def wild_inst(random, form, operands=4):
    """Any operands at all, whatever the opcode wants."""
    pool = [*REGISTERS, *REGISTERS, None, *VALUES]
    pool += [Operand("expr", "sym")] if form == "mc" else ["%1", "%2", Operand("global", "sym")]
    count = random.choice([operands, operands, random.randrange(operands + 2)])
    return Inst.of(random.choice(OPCODES), *random.choices(pool, k=count), form=form)
