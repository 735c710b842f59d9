"""The small core that every analysis reads: reads of an instruction, and not, all and any.

An expression is about one opcode in one form, so neither occurs in it. Every atom is total: it
is false on a missing operand or one of another kind. `All` and `Any` keep their order, because
opaque C++ may rely on the checks before it.
"""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Final, Literal, NoReturn

from msgspec import Struct, structs

from schedpred.instruction import Inst

INT64_MIN: Final = -(1 << 63)
INT64_MAX: Final = (1 << 63) - 1
# A condition on a pair numbers the operands of both instructions: the second's from 0, and the
# first's from here, which is above every index that a model may use.
FIRST: Final = 1 << 16

Relation = Literal["==", "!=", "<", ">"]
RELATIONS: Final[Mapping[Relation, Callable[..., bool]]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}


class BitField(Struct, frozen=True):
    """The meaning of a function mapper: `width` bits from bit `shift`, looked up in `table`.

    `encoding` names the kind of operand that it decodes (see `Domain.encoding`).
    """

    shift: int
    width: int
    table: tuple[int, ...] = ()
    encoding: str = ""

    def __call__(self, immediate: int) -> int:
        bits = (immediate >> self.shift) & ((1 << self.width) - 1)
        return self.table[bits] if self.table else bits


class Mapper(Struct, frozen=True):
    """A C++ function applied to an operand. The solver sees through a `BitField` only."""

    name: str
    meaning: Callable[..., object] | None = None


class Expr(Struct, frozen=True, cache_hash=True):
    def __bool__(self) -> NoReturn:
        raise TypeError("an expression has no truth value; compare it with TRUE or FALSE")


class Const(Expr, frozen=True):
    value: bool


TRUE: Final = Const(True)
FALSE: Final = Const(False)


class Not(Expr, frozen=True):
    term: Expr


class All(Expr, frozen=True):
    terms: tuple[Expr, ...]


class Any(Expr, frozen=True):
    terms: tuple[Expr, ...]


class OperandAtom(Expr, frozen=True):
    index: int


class IsKind(OperandAtom, frozen=True):
    kind: str


class IsVirtual(OperandAtom, frozen=True):
    pass


class RegIs(OperandAtom, frozen=True):
    register: str
    mapper: Mapper | None = None


class SameReg(OperandAtom, frozen=True):
    other: int


class Compare(OperandAtom, frozen=True):
    """An immediate against `value`, which is None if the C++ in `spelling` is not known."""

    relation: Relation
    value: int | None
    mapper: Mapper | None = None
    spelling: str = ""


class HasType(OperandAtom, frozen=True):
    """A virtual register of this low-level type, in MIR's spelling."""

    type: str


class HasOneUse(OperandAtom, frozen=True):
    """A virtual register with one non-debug use in its function."""


class InstructionAtom(Expr, frozen=True, kw_only=True):
    """Reads a whole instruction: the one whose operands begin at `base`."""

    base: int = 0


class NumOperands(InstructionAtom, frozen=True):
    count: int


class AnyRegIn(InstructionAtom, frozen=True):
    """Some operand is one of `registers`, or a virtual register of one of `classes`."""

    registers: frozenset[str]
    classes: frozenset[str]


class HasPrefix(InstructionAtom, frozen=True):
    prefix: str


class HasFeature(Expr, frozen=True):
    feature: str


class Opaque(InstructionAtom, frozen=True):
    """C++, taken to be pure: equal code gives equal answers. `function` is its Python model."""

    code: str
    function: Callable[[Inst], bool | None] | None = None


class PairOpaque(Opaque, frozen=True):
    """C++ statements on both instructions of a pair, true if they do not return false."""

    pair_function: Callable[[Inst | None, Inst], bool | None] | None = None


class MissingName(Expr, frozen=True):
    """A check on an operand name that the opcode lacks: an error unless it folds away."""

    name: str


def const(value: bool) -> Expr:
    return TRUE if value else FALSE


def negate(term: Expr) -> Expr:
    if isinstance(term, Const):
        return const(not term.value)
    return term.term if isinstance(term, Not) else Not(term)


def all_of(terms: Iterable[Expr]) -> Expr:
    return join(All, terms)


def any_of(terms: Iterable[Expr]) -> Expr:
    return join(Any, terms)


def join(kind: type[All] | type[Any], terms: Iterable[Expr]) -> Expr:
    """Join terms, folding constants, repeats and nested joins of the same kind."""
    neutral = kind is All
    kept: dict[Expr, None] = {}
    for term in terms:
        if isinstance(term, Const):
            if term.value != neutral:
                return const(term.value)
        elif isinstance(term, kind):
            kept.update(dict.fromkeys(term.terms))
        else:
            kept[term] = None
    if len(kept) == 1:
        return next(iter(kept))
    return kind(tuple(kept)) if kept else const(neutral)


def atoms(expr: Expr) -> Iterator[Expr]:
    """The atoms in the order of evaluation, with repeats."""
    pending = [expr]
    while pending:
        term = pending.pop()
        if isinstance(term, Not):
            pending.append(term.term)
        elif isinstance(term, All | Any):
            pending.extend(reversed(term.terms))
        elif not isinstance(term, Const):
            yield term


def rewrite(expr: Expr, replace: Callable[[Expr, bool], Expr], positive: bool = True) -> Expr:
    """Replace each atom and fold. `replace` also learns if the atom stands un-negated."""
    if isinstance(expr, Not):
        return negate(rewrite(expr.term, replace, not positive))
    if isinstance(expr, All | Any):
        return join(type(expr), (rewrite(term, replace, positive) for term in expr.terms))
    return expr if isinstance(expr, Const) else replace(expr, positive)


def with_features(expr: Expr, features: frozenset[str]) -> Expr:
    def decide(atom: Expr, _: bool) -> Expr:
        return const(atom.feature in features) if isinstance(atom, HasFeature) else atom

    return rewrite(expr, decide)


def operands_read(atom: Expr) -> tuple[int, ...]:
    if isinstance(atom, SameReg):
        return atom.index, atom.other
    return (atom.index,) if isinstance(atom, OperandAtom) else ()


def base_of(index: int) -> int:
    return index - index % FIRST


def bases_read(atom: Expr) -> set[int]:
    """The instructions of a pair that the atom reads."""
    if isinstance(atom, InstructionAtom):
        return {0, FIRST} if isinstance(atom, PairOpaque) else {atom.base}
    return set(map(base_of, operands_read(atom))) or {0}


def shifted(expr: Expr, offset: int) -> Expr:
    """The same condition on the instruction whose operands begin `offset` later."""

    def shift(atom: Expr, _: bool) -> Expr:
        if isinstance(atom, SameReg):
            return SameReg(atom.index + offset, atom.other + offset)
        if isinstance(atom, OperandAtom):
            return structs.replace(atom, index=atom.index + offset)
        if isinstance(atom, InstructionAtom):
            return structs.replace(atom, base=atom.base + offset)
        return atom

    return rewrite(expr, shift) if offset else expr


def kind_needed(atom: OperandAtom) -> str:
    """The kind that the atom's operands have whenever it is true."""
    if isinstance(atom, IsKind):
        return atom.kind
    return "imm" if isinstance(atom, Compare) else "reg"


def opaque_code(atom: Expr) -> str | None:
    """The C++ in this atom that no analysis can see through, if any."""
    if isinstance(atom, Opaque):
        return atom.code
    if isinstance(atom, Compare | RegIs) and atom.mapper:
        transparent = isinstance(atom, Compare) and isinstance(atom.mapper.meaning, BitField)
        if not transparent:
            return atom.mapper.name
    if isinstance(atom, Compare) and atom.value is None:
        return atom.spelling
    return None


# A number of at most nine digits means the same in every integer type that `==` converts to.
_EQUATION = re.compile(r"(.+?)\s*==\s*(0|[1-9]\d{0,8})", re.S | re.A)
_ARITHMETIC = re.compile(r"(?:->|::|[\w\s.+*/%-])+")


@cache
def equation(atom: Expr) -> tuple[tuple[int, str], int] | None:
    """For C++ that is all one `expression == number`: what it reads, and the number."""
    if not (isinstance(atom, Opaque) and (found := _EQUATION.fullmatch(atom.code))):
        return None
    outermost, nested = found[1], 1
    if re.search(r"[\"']|//|/\*|\b(and|or|xor|bitand|bitor)\b", outermost):
        return None
    while nested:
        outermost, nested = re.subn(r"\([^()]*\)", "_", outermost)
    return ((atom.base, found[1]), int(found[2])) if _ARITHMETIC.fullmatch(outermost) else None


def conjuncts(expr: Expr) -> tuple[Expr, ...]:
    return expr.terms if isinstance(expr, All) else (expr,)


def opaque_parts(expr: Expr) -> list[str]:
    return list(dict.fromkeys(code for code in map(opaque_code, atoms(expr)) if code is not None))


def surely(expr: Expr) -> Expr:
    """Where `expr` holds whatever its opaque parts answer. It may err toward false."""

    def worst_case(atom: Expr, positive: bool) -> Expr:
        if opaque_code(atom) is None:
            return atom
        if positive:
            return FALSE
        return IsKind(atom.index, kind_needed(atom)) if isinstance(atom, OperandAtom) else TRUE

    return rewrite(expr, worst_case)
