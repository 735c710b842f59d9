"""`logic` as Python. An answer is True, False or None, which is unknown."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Literal, TypeVar

from schedpred import logic
from schedpred.instruction import NO_REGISTER, NUMBERED_PREFIX, VIRTUAL_PREFIX, Inst, Operand
from schedpred.logic import All, Any, Const, Expr, Not, OperandAtom
from schedpred.support.errors import SchedpredError

T = TypeVar("T")
Test = Callable[[Inst], bool | None]


@lru_cache(maxsize=1 << 16)
def compile_test(expr: Expr) -> Test:
    if isinstance(expr, Const):
        return lambda inst: expr.value
    if isinstance(expr, Not):
        test = compile_test(expr.term)
        return lambda inst: None if (answer := test(inst)) is None else not answer
    if isinstance(expr, All | Any):
        return junction([compile_test(term) for term in expr.terms], isinstance(expr, Any))
    if isinstance(expr, logic.SameReg):
        return _same_register(expr.index, expr.other)
    if isinstance(expr, OperandAtom):
        index, kind, holds = expr.index, logic.kind_needed(expr), _operand_test(expr)
        return lambda inst: (
            index < len(inst.operands)
            and inst.operands[index].kind == kind
            and holds(inst.operands[index])
        )
    return _instruction_test(expr)


def junction(tests: list[Callable[[T], bool | None]], decisive: bool) -> Callable[[T], bool | None]:
    def test(inst: T) -> bool | None:
        answer: bool | None = not decisive
        for each in tests:
            if (part := each(inst)) is decisive:
                return decisive
            if part is None:
                answer = None
        return answer

    return test


def _same_register(low: int, high: int) -> Test:
    def test(inst: Inst) -> bool | None:
        operands = inst.operands
        if high >= len(operands):
            return False
        first, second = operands[low], operands[high]
        if first.kind != "reg" or second.kind != "reg":
            return False
        return first.value == second.value or _different(first.value, second.value)

    return test


@lru_cache(maxsize=1 << 12)
def _different(first: str, second: str) -> Literal[False] | None:
    """False, unless one register has a name and the other a number, which may be its own."""
    starts = first[:1], second[:1]
    unsure = starts.count(NUMBERED_PREFIX) == 1 and not {NO_REGISTER, VIRTUAL_PREFIX} & {*starts}
    return None if unsure else False


def _operand_test(atom: OperandAtom) -> Callable[[Operand], bool | None]:
    """The test of an operand that has the right kind."""
    match atom:
        case logic.IsKind():
            return lambda operand: True
        case logic.IsVirtual():
            return lambda operand: str(operand.value).startswith(VIRTUAL_PREFIX)
        case logic.HasType():
            return lambda operand: None if operand.type is None else operand.type == atom.type
        case logic.RegIs():
            return lambda operand: _is_register(atom, str(operand.value))
        case logic.Compare():
            return lambda operand: _compare(atom, operand.value)
    raise AssertionError(atom)


def _is_register(atom: logic.RegIs, register: str) -> bool | None:
    if register.startswith(NUMBERED_PREFIX):
        return False if atom.register == NO_REGISTER and not atom.mapper else None
    if (mapped := mapped_value(atom.mapper, register)) is None:
        return None
    return not mapped if atom.register == NO_REGISTER else mapped == atom.register


def _compare(atom: logic.Compare, immediate: int | str) -> bool | None:
    if atom.value is None or isinstance(immediate, str):
        return None
    if (mapped := mapped_value(atom.mapper, immediate)) is None:
        return None
    if not isinstance(mapped, int):
        raise SchedpredError(
            f"the meaning of {atom.mapper and atom.mapper.name} gave {mapped!r}, no integer"
        )
    return logic.RELATIONS[atom.relation](mapped, atom.value)


def mapped_value(mapper: logic.Mapper | None, value: int | str) -> object:
    """None if the mapper has no meaning, or its meaning cannot tell."""
    if mapper is None:
        return value
    return None if mapper.meaning is None else call_meaning(mapper.name, mapper.meaning, value)


def call_meaning(name: str, meaning: Callable[..., object], argument: object) -> object:
    try:
        return meaning(argument)
    except Exception as error:
        raise SchedpredError(f"the meaning of {name} failed on {argument}: {error!r}") from error


def _instruction_test(atom: Expr) -> Test:
    match atom:
        case logic.NumOperands():
            return lambda inst: len(inst.operands) == atom.count
        case logic.HasPrefix():
            return lambda inst: None if inst.prefixes is None else atom.prefix in inst.prefixes
        case logic.AnyRegIn():
            return lambda inst: _any_register_in(atom, inst)
        case logic.Opaque(code, function) if function is not None:
            return lambda inst: (
                None if (got := call_meaning(code, function, inst)) is None else bool(got)
            )
        case logic.Opaque() | logic.HasFeature():
            return lambda inst: None
    raise AssertionError(atom)


def _any_register_in(atom: logic.AnyRegIn, inst: Inst) -> bool | None:
    answer: bool | None = False
    for operand in inst.operands:
        if operand.kind == "reg":
            if operand.value in atom.registers or operand.reg_class in atom.classes:
                return True
            if operand.reg_class is None or str(operand.value).startswith(NUMBERED_PREFIX):
                answer = None
    return answer


def unknown_atoms(expr: Expr, answer: Callable[[Expr], bool | None]) -> Iterator[Expr]:
    """The atoms that keep `expr` unknown, where `answer` evaluates any part of it."""
    if answer(expr) is not None:
        return
    if isinstance(expr, Not):
        yield from unknown_atoms(expr.term, answer)
    elif isinstance(expr, All | Any):
        for term in expr.terms:
            yield from unknown_atoms(term, answer)
    else:
        yield expr


def undecided(expr: Expr, inst: Inst) -> Iterator[str]:
    """What keeps `expr` unknown on this instruction."""
    for atom in unknown_atoms(expr, lambda part: compile_test(part)(inst)):
        yield from _why_unknown(atom, inst)


def _why_unknown(expr: Expr, inst: Inst) -> Iterator[str]:
    if isinstance(expr, logic.HasPrefix):
        yield f"the {expr.prefix} prefix, which the input does not show"
    elif isinstance(expr, logic.HasFeature):
        yield f"the feature {expr.feature}"
    elif isinstance(expr, logic.HasType):
        yield f"the type of operand {expr.index}, which the input does not show"
    elif (code := logic.opaque_code(expr)) is not None:
        yield f"the C++ `{code}`"
    elif isinstance(expr, logic.Compare):
        yield f"the number that {inst.operands[expr.index]} stands for"
    elif isinstance(expr, logic.AnyRegIn) and any(
        operand.reg_class is None for operand in inst.operands
    ):
        yield "the class of a virtual register, which the input does not show"
    else:
        yield (
            "a register that llvm-mc printed as a number; use llvm-mc 22, which prints names, or "
            "a tree whose CMake files show it to be of llvm-mc's release"
        )
