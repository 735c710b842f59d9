"""The predicates of TargetInstrPredicate.td.

A condition lowers itself to `logic` for one opcode and form.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from msgspec import structs

from schedpred import logic
from schedpred.instruction import NO_REGISTER, Form
from schedpred.language.node import MAX_CONDITION_SIZE, Node, caller
from schedpred.language.opcode_sets import Opcodes
from schedpred.language.scope import Index, Scope
from schedpred.logic import FALSE, TRUE, Expr, Relation, all_of, any_of, const, negate
from schedpred.support.errors import Problem, SchedpredError
from schedpred.target import type_variables
from schedpred.target.description import Named


class Condition(Node, frozen=True):
    """Anything that is true or false of an instruction."""

    if TYPE_CHECKING:
        depends_on_opcode: ClassVar[bool]
    reads_opcode: ClassVar[bool] = False
    # The answer of a part after which the generated C++ skips the remaining parts.
    short_circuits_on: ClassVar[bool | None] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size > MAX_CONDITION_SIZE:
            self.refuse(f"a predicate has more than {MAX_CONDITION_SIZE:,} checks")
        vars(self)["depends_on_opcode"] = (
            self.reads_opcode
            or self.reads_by_name()
            or any(isinstance(each, Condition) and each.depends_on_opcode for each in self.children)
        )

    def lower(self, scope: Scope) -> Expr:
        raise NotImplementedError

    def parts(self, scope: Scope) -> Sequence["Condition"]:
        """The conditions that it is made of for this opcode, in the order of evaluation."""
        return [child for child in self.children if isinstance(child, Condition)]

    def operands(self) -> tuple[Index, ...]:
        """The operands that this node itself reads."""
        return ()

    def reads_by_name(self) -> bool:
        return any(isinstance(each, str) for each in self.operands())


class MCInstPredicate(Condition, frozen=True):
    def __and__(self, other: "MCInstPredicate") -> "MCInstPredicate":
        if not isinstance(other, MCInstPredicate):
            return NotImplemented
        return CheckAll([*_chained(self, CheckAll), other])

    def __or__(self, other: "MCInstPredicate") -> "MCInstPredicate":
        if not isinstance(other, MCInstPredicate):
            return NotImplemented
        return CheckAny([*_chained(self, CheckAny), other])

    def __invert__(self) -> "MCInstPredicate":
        return CheckNot(self)


def _chained(left: MCInstPredicate, kind: type["CheckPredicateSequence"]) -> list[MCInstPredicate]:
    """`a & b & c` is one list. A left side from another line stays whole: it may have a name."""
    if isinstance(left, kind) and left.location == caller():
        return list(left.predicates)
    return [left]


class MCTrue(MCInstPredicate, frozen=True):
    def lower(self, scope: Scope) -> Expr:
        return TRUE


class MCFalse(MCInstPredicate, frozen=True):
    def lower(self, scope: Scope) -> Expr:
        return FALSE


class CheckNot(MCInstPredicate, frozen=True):
    predicate: MCInstPredicate

    def lower(self, scope: Scope) -> Expr:
        return negate(scope.lower(self.predicate))


class CheckPredicateSequence(MCInstPredicate, frozen=True):
    predicates: Sequence[MCInstPredicate]


class CheckAll(CheckPredicateSequence, frozen=True):
    short_circuits_on = False

    def lower(self, scope: Scope) -> Expr:
        return all_of(map(scope.lower, self.predicates))


class CheckAny(CheckPredicateSequence, frozen=True):
    short_circuits_on = True

    def lower(self, scope: Scope) -> Expr:
        return any_of(map(scope.lower, self.predicates))


class OperandCheck(MCInstPredicate, frozen=True):
    """False on a missing operand or one of the wrong kind."""

    # What llvm-tblgen's C++ assumes the operand to be: "reg", "imm", or "" if it only asks.
    assumes: ClassVar[str] = ""

    def lower(self, scope: Scope) -> Expr:
        indices = []
        for operand in self.operands():
            if (index := scope.index(operand)) is None:
                return logic.MissingName(str(operand))
            indices.append(index)
        return self.check(scope, *indices)

    def check(self, scope: Scope, *indices: int) -> Expr:
        raise NotImplementedError


class MCOperandPredicate(OperandCheck, frozen=True):
    index: Index

    def operands(self) -> tuple[Index, ...]:
        return (self.index,)

    def check(self, scope: Scope, *indices: int) -> Expr:
        return self.check_operand(scope, indices[0])

    def check_operand(self, scope: Scope, index: int) -> Expr:
        raise NotImplementedError


class CheckIsRegOperand(MCOperandPredicate, frozen=True):
    def check_operand(self, scope: Scope, index: int) -> Expr:
        return logic.IsKind(index, "reg")


class CheckIsImmOperand(MCOperandPredicate, frozen=True):
    def check_operand(self, scope: Scope, index: int) -> Expr:
        return logic.IsKind(index, "imm")


def _virtual(scope: Scope, index: int) -> Expr:
    return logic.IsVirtual(index) if scope.form == "mi" else FALSE


def _register_unless(index: int, excluded: Expr) -> Expr:
    return all_of([logic.IsKind(index, "reg"), negate(excluded)])


class CheckIsVRegOperand(MCOperandPredicate, frozen=True):
    assumes = "reg"

    def check_operand(self, scope: Scope, index: int) -> Expr:
        return _virtual(scope, index)


class CheckIsNotVRegOperand(MCOperandPredicate, frozen=True):
    assumes = "reg"

    def check_operand(self, scope: Scope, index: int) -> Expr:
        return _register_unless(index, _virtual(scope, index))


class CheckSameRegOperand(OperandCheck, frozen=True):
    assumes = "reg"
    first: Index
    second: Index

    def operands(self) -> tuple[Index, ...]:
        return self.first, self.second

    def check(self, scope: Scope, *indices: int) -> Expr:
        low, high = sorted(indices)
        return logic.IsKind(low, "reg") if low == high else logic.SameReg(low, high)


class CheckOperandBase(MCOperandPredicate, frozen=True, kw_only=True):
    # TableGen's FunctionMapper: a C++ function applied to the operand's value.
    mapper: str = ""


class CheckRegOperand(CheckOperandBase, frozen=True):
    assumes = "reg"
    register: str | Named

    def check_operand(self, scope: Scope, index: int) -> Expr:
        return logic.RegIs(index, str(self.register), scope.mapper(self.mapper))


class CheckInvalidRegOperand(CheckOperandBase, frozen=True):
    assumes = "reg"

    def check_operand(self, scope: Scope, index: int) -> Expr:
        return logic.RegIs(index, NO_REGISTER, scope.mapper(self.mapper))


class CheckValidRegOperand(MCOperandPredicate, frozen=True):
    assumes = "reg"

    def check_operand(self, scope: Scope, index: int) -> Expr:
        return _register_unless(index, logic.RegIs(index, NO_REGISTER))


class CheckRegOperandSimple(CheckOperandBase, frozen=True):
    assumes = "reg"

    def check_operand(self, scope: Scope, index: int) -> Expr:
        return _register_unless(index, logic.RegIs(index, NO_REGISTER, scope.mapper(self.mapper)))


class ImmediateCheck(CheckOperandBase, frozen=True):
    assumes = "imm"

    def compare(self, scope: Scope, index: int, relation: Relation, value: int) -> Expr:
        if not logic.INT64_MIN <= value <= logic.INT64_MAX:
            # Only the open end of "at most" or "at least" gets here.
            return logic.IsKind(index, "imm")
        return logic.Compare(index, relation, value, scope.mapper(self.mapper))

    def is_set(self, scope: Scope, index: int) -> Expr:
        return self.compare(scope, index, "!=", 0) if self.mapper else logic.IsKind(index, "imm")


def signed(value: int) -> int:
    """Read 64 bits as TableGen does: 0xffffffffffffffff is -1."""
    return value - (1 << 64) if value > logic.INT64_MAX else value


class NumericCheck(ImmediateCheck, frozen=True):
    relation: ClassVar[Relation] = "=="
    # "At most n" is "less than n + 1".
    offset: ClassVar[int] = 0
    value: int

    def check_operand(self, scope: Scope, index: int) -> Expr:
        return self.compare(scope, index, self.relation, signed(self.value) + self.offset)


class CheckImmOperand(NumericCheck, frozen=True):
    pass


class CheckImmOperand_s(ImmediateCheck, frozen=True):
    """Compares with a C++ constant, such as "X86::COND_A"."""

    value: str

    def check_operand(self, scope: Scope, index: int) -> Expr:
        if not (spelling := self.value.strip()):
            return self.is_set(scope, index)
        mapper = scope.mapper(self.mapper)
        return logic.Compare(index, "==", scope.constant(spelling), mapper, spelling)


class CheckImmOperandLT(NumericCheck, frozen=True):
    relation = "<"


class CheckImmOperandGT(NumericCheck, frozen=True):
    relation = ">"


class CheckImmOperandLE(NumericCheck, frozen=True):
    relation, offset = "<", 1


class CheckImmOperandGE(NumericCheck, frozen=True):
    relation, offset = ">", -1


class CheckImmOperandRange(ImmediateCheck, frozen=True):
    """Both ends are included."""

    start: int
    end: int

    def check_operand(self, scope: Scope, index: int) -> Expr:
        from_start = self.compare(scope, index, ">", signed(self.start) - 1)
        return all_of([from_start, self.compare(scope, index, "<", signed(self.end) + 1)])


class CheckImmOperandSimple(ImmediateCheck, frozen=True):
    """True if the mapper gives anything but zero; without a mapper, true of any immediate."""

    def check_operand(self, scope: Scope, index: int) -> Expr:
        return self.is_set(scope, index)


class CheckZeroOperand(ImmediateCheck, frozen=True):
    def check_operand(self, scope: Scope, index: int) -> Expr:
        return self.compare(scope, index, "==", 0)


class CheckNumOperands(MCInstPredicate, frozen=True):
    count: int

    def lower(self, scope: Scope) -> Expr:
        return logic.NumOperands(self.count)


class CheckOpcode(MCInstPredicate, frozen=True):
    reads_opcode = True
    opcodes: Opcodes

    def lower(self, scope: Scope) -> Expr:
        return const(scope.is_one_of(self))


class CheckPseudo(CheckOpcode, frozen=True):
    def lower(self, scope: Scope) -> Expr:
        return super().lower(scope) if scope.form == "mi" else FALSE


class BoundInstruction(MCInstPredicate, frozen=True):
    """A polymorphic opcode with a low-level type, or "any", for each of its type variables.

    Usually written `Opcode("G_SHL").s32.any`. An MCInst has no types, so there it is false.
    """

    reads_opcode = True
    opcodes: Opcodes
    types: Sequence[str]

    def __post_init__(self) -> None:
        try:
            if isinstance(self.types, list | tuple):
                structs.force_setattr(self, "types", type_variables.in_mir_spelling(self.types))
        except ValueError as error:
            raise SchedpredError(Problem(str(error), caller())) from None
        super().__post_init__()

    def bind(self, *types: str) -> "BoundInstruction":
        return BoundInstruction(self.opcodes, [*self.types, *types])

    def __getattr__(self, name: str) -> "BoundInstruction":
        return self.bind(type_variables.from_attribute(name))

    def lower(self, scope: Scope) -> Expr:
        if scope.form == "mc" or scope.shape is None or not scope.is_one_of(self):
            return FALSE
        pairs = zip(type_variables.carriers(scope.shape), self.types, strict=True)
        return all_of(logic.HasType(i, each) for i, each in pairs if each != type_variables.ANY)


class Opcode(Named):
    """An opcode of any target. It stands for its name, and an attribute binds a type variable."""

    def __init__(self, name: str) -> None:
        self.name = name

    def bind(self, *types: str) -> BoundInstruction:
        return BoundInstruction([self.name], types)

    def __getattr__(self, name: str) -> BoundInstruction:
        return self.bind(type_variables.from_attribute(name))

    def __repr__(self) -> str:
        return f"Opcode({self.name!r})"


class CheckNonPortable(MCInstPredicate, frozen=True):
    reads_opcode = True
    code: str

    def lower(self, scope: Scope) -> Expr:
        return scope.cpp(self.code) if scope.form == "mi" else FALSE


class CheckFunctionPredicate(MCInstPredicate, frozen=True):
    """Calls C++. The name of one of the model's TII predicates calls that predicate."""

    reads_opcode = True
    mc_function: str
    mi_function: str

    def callee(self, form: Form) -> str:
        return self.mc_function if form == "mc" else self.mi_function

    def parts(self, scope: Scope) -> Sequence[Condition]:
        function = scope.function(self.callee(scope.form))
        return [] if function is None else [function]

    def lower(self, scope: Scope) -> Expr:
        name = self.callee(scope.form)
        if (function := scope.function(name)) is not None:
            return scope.call(function)
        return scope.cpp(f"{name}({scope.inst})", key=name)


class CheckFunctionPredicateWithTII(MCInstPredicate, frozen=True):
    reads_opcode = True
    mc_function: str
    mi_function: str
    tii_pointer: str = "TII"

    def lower(self, scope: Scope) -> Expr:
        if scope.form == "mc":
            return scope.cpp(f"{self.mc_function}({scope.inst}, MCII)", key=self.mc_function)
        pointer = scope.instr_info if self.tii_pointer in ("", "TII") else self.tii_pointer
        return scope.cpp(f"{pointer}->{self.mi_function}({scope.inst})", key=self.mi_function)


class UnknownPredicate(MCInstPredicate, frozen=True):
    """An imported predicate of a class that we do not know. Its answer is unknown."""

    description: str

    def lower(self, scope: Scope) -> Expr:
        return logic.Opaque(self.description)


class MCStatement(Condition, frozen=True):
    pass


class MCReturnStatement(MCStatement, frozen=True):
    predicate: MCInstPredicate

    def lower(self, scope: Scope) -> Expr:
        return scope.lower(self.predicate)


# Where a statement goes, a predicate stands for the statement that returns it.
Body = MCStatement | MCInstPredicate


class MCOpcodeSwitchCase(Node, frozen=True):
    opcodes: Opcodes
    statement: Body


OpcodeList = CheckOpcode | BoundInstruction | MCOpcodeSwitchCase
TruePred = MCTrue().mark("TruePred", None)
FalsePred = MCFalse().mark("FalsePred", None)


class MCOpcodeSwitchStatement(MCStatement, frozen=True):
    reads_opcode = True
    cases: Sequence[MCOpcodeSwitchCase]
    default: Body = FalsePred

    def parts(self, scope: Scope) -> Sequence[Condition]:
        taken = (case.statement for case in self.cases if scope.is_one_of(case))
        return [next(taken, self.default)]

    def lower(self, scope: Scope) -> Expr:
        return scope.lower(self.parts(scope)[0])


class FunctionPredicateBase(MCInstPredicate, frozen=True):
    name: str
    body: Body


class TIIPredicate(FunctionPredicateBase, frozen=True):
    """A function of `<Target>InstrInfo` and `<Target>_MC`. As a predicate, a call to it."""

    def lower(self, scope: Scope) -> Expr:
        return scope.call(self)
