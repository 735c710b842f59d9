"""`logic` as C++. Each operand read is guarded by the count and kind tests that it still needs."""

import re
from collections.abc import Sequence

from msgspec import Struct

from schedpred import logic
from schedpred.instruction import NO_REGISTER
from schedpred.logic import All, Any, Const, Expr, Not, OperandAtom

WIDTH = 100
KIND_TESTS = {"reg": "isReg", "imm": "isImm", "global": "isGlobal"}
# A mapper may return an unsigned, a bool or an enum. Exported TableGen puts this before its name.
INT64_CAST = "(int64_t)"


class Known(Struct, frozen=True):
    """What the tests that have passed say about the operands."""

    count: int = 0
    kinds: frozenset[tuple[int, str]] = frozenset()

    def guards(self, indices: Sequence[int], kind: str) -> tuple[range, list[int]]:
        """Before these operands are read: the operand counts to rule out, and the kinds to test."""
        untested = [index for index in dict.fromkeys(indices) if (index, kind) not in self.kinds]
        return range(self.count, max(indices) + 1), untested

    def __or__(self, other: "Known") -> "Known":
        return Known(max(self.count, other.count), self.kinds | other.kinds)

    def __and__(self, other: "Known") -> "Known":
        return Known(min(self.count, other.count), self.kinds & other.kinds)


class Junction(Struct, frozen=True):
    """C++ terms joined by `&&` or `||`, not yet laid out."""

    operator: str
    terms: tuple["Junction | str", ...]
    negated: bool = False


class Expander:
    def __init__(self, namespace: str, by_pointer: bool) -> None:
        self._namespace = namespace
        self._inst = "MI->" if by_pointer else "MI."

    def expand(self, expr: Expr, column: int) -> str:
        """The C++ for `expr`, laid out to start at `column`."""
        return _lay_out(self._term(expr, Known()), column, nested=False)

    def _term(self, expr: Expr, known: Known) -> Junction | str:
        if isinstance(expr, Const):
            return "true" if expr.value else "false"
        if isinstance(expr, All | Any):
            terms = []
            for term in expr.terms:
                terms.append(self._term(term, known))
                known |= learned(term, isinstance(expr, All))
            return _junction("&&" if isinstance(expr, All) else "||", terms)
        atom = expr.term if isinstance(expr, Not) else expr
        guards = self._guards(atom, known)
        if isinstance(expr, Not) and (guards or isinstance(atom, All | Any)):
            negated = self._term(atom, known)
            assert isinstance(negated, Junction)
            return Junction(negated.operator, negated.terms, not negated.negated)
        return _junction("&&", [*guards, self.test(atom, not isinstance(expr, Not))])

    def _guards(self, atom: Expr, known: Known) -> list[str]:
        if not isinstance(atom, OperandAtom):
            return []
        indices, kind = logic.operands_read(atom), logic.kind_needed(atom)
        too_few, untested = known.guards(indices, kind)
        guards = [f"{self._inst}getNumOperands() > {too_few[-1]}"] if too_few else []
        if not isinstance(atom, logic.IsKind):
            guards += [self.test(logic.IsKind(index, kind)) for index in untested]
        if isinstance(atom, logic.HasType):
            guards += [f"{self._inst}getParent()", f"{self._inst}getMF()"]
        return guards

    def test(self, atom: Expr, positive: bool = True) -> str:
        """The atom without its guards."""
        no, equals = ("", "==") if positive else ("!", "!=")
        match atom:
            case logic.IsKind():
                return f"{no}{self._inst}getOperand({atom.index}).{KIND_TESTS[atom.kind]}()"
            case logic.IsVirtual():
                return f"{no}{self._register(atom.index)}.isVirtual()"
            case logic.SameReg():
                return f"{self._register(atom.index)} {equals} {self._register(atom.other)}"
            case logic.RegIs():
                register = self._register(atom.index)
                if atom.mapper:
                    register = f"{atom.mapper.name}({register})"
                if atom.register == NO_REGISTER:
                    return f"!{register}" if positive else f"unsigned({register}) != 0"
                return f"{register} {equals} {self._namespace}::{atom.register}"
            case logic.Compare():
                relation = atom.relation if positive else _OPPOSITE[atom.relation]
                return f"{self._immediate(atom)} {relation} {_constant(atom)}"
            case logic.HasType():
                found = f"{self._inst}getMF()->getRegInfo().getType({self._register(atom.index)})"
                return f"{found} {equals} {_low_level_type(atom.type, self._inst)}"
            case logic.NumOperands():
                return f"{self._inst}getNumOperands() {equals} {atom.count}"
            case logic.Opaque():
                return no + _parenthesised(atom.code)
        raise AssertionError(f"{atom} is never part of emitted code")

    def _register(self, index: int) -> str:
        return f"{self._inst}getOperand({index}).getReg()"

    def _immediate(self, atom: logic.Compare) -> str:
        immediate = f"{self._inst}getOperand({atom.index}).getImm()"
        # A mapper may return an unsigned, a bool or an enum; the cast makes them compare alike.
        return f"int64_t({atom.mapper.name}({immediate}))" if atom.mapper else immediate


_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">": "<="}


def _constant(atom: logic.Compare) -> str:
    if atom.spelling:
        return _parenthesised(atom.spelling)
    return "INT64_MIN" if atom.value == logic.INT64_MIN else str(atom.value)


def _parenthesised(code: str) -> str:
    if re.fullmatch(r"(\w|::|->)+(\([\w*, ]*\))?", code):
        return code
    # A comment at the end of the user's C++ must not swallow ours.
    return f"({code}\n)" if "//" in code else f"({code})"


def _low_level_type(spelling: str, inst: str) -> str:
    if vector := re.fullmatch(r"<(vscale x )?(\d+) x (\w+)>", spelling):
        element = _low_level_type(vector[3], inst)
        return f"LLT::{'scalable' if vector[1] else 'fixed'}_vector({vector[2]}, {element})"
    if spelling.startswith("p"):
        bits = f"{inst}getMF()->getDataLayout().getPointerSizeInBits({spelling[1:]})"
        return f"LLT::pointer({spelling[1:]}, {bits})"
    return f"LLT::scalar({spelling[1:]})"


def learned(expr: Expr, value: bool) -> Known:
    """What is known once `expr` has turned out to have this value."""
    if isinstance(expr, Not):
        return learned(expr.term, not value)
    if isinstance(expr, All | Any):
        known, *others = (learned(term, value) for term in expr.terms)
        for other in others:
            known = known | other if isinstance(expr, All) == value else known & other
        return known
    if value and isinstance(expr, OperandAtom):
        indices = logic.operands_read(expr)
        return Known(max(indices) + 1, frozenset((i, logic.kind_needed(expr)) for i in indices))
    return Known(expr.count) if value and isinstance(expr, logic.NumOperands) else Known()


def _junction(operator: str, terms: list[Junction | str]) -> Junction | str:
    flat: list[Junction | str] = []
    for term in terms:
        if isinstance(term, Junction) and term.operator == operator and not term.negated:
            flat.extend(term.terms)
        else:
            flat.append(term)
    return flat[0] if len(flat) == 1 else Junction(operator, tuple(flat))


def _lay_out(term: Junction | str, column: int | None, nested: bool) -> str:
    """On one line if it fits or `column` is None, else one term a line."""
    if isinstance(term, str):
        return term
    opening = "!(" if term.negated else "(" if nested else ""
    terms = (_lay_out(each, None, nested=True) for each in term.terms)
    text = f" {term.operator} ".join(terms)
    if column is not None and column + len(text) + 2 * len(opening) + 3 > WIDTH:
        column += len(opening)
        terms = (_lay_out(each, column, nested=True) for each in term.terms)
        text = f" {term.operator}\n{' ' * column}".join(terms)
    return f"{opening}{text})" if opening else text
