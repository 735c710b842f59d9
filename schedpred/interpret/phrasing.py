"""`logic` in plain words."""

import re
from collections.abc import Sequence
from itertools import groupby

from schedpred import logic
from schedpred.instruction import NO_REGISTER
from schedpred.logic import All, Any, Const, Expr, Not

KIND_WORDS = {"reg": "a register", "imm": "an immediate"}
_KIND_THEN_VALUE = re.compile(
    r"(operand \d+) is (a register|an immediate) and \1 is not (?!an? |below |above |of )"
)
_RELATIONS = {"==": "is", "!=": "is not", "<": "is below", ">": "is above"}
_OPPOSITES = {"==": "is not", "!=": "is", "<": "is not below", ">": "is not above"}


def phrase(expr: Expr) -> str:
    """Such as "operands 1 and 2 are the same register"."""
    return _phrase(expr, True, None)


def costs(write_latencies: Sequence[int], uops: int) -> str:
    latency = " and ".join(map(str, write_latencies))
    if len(write_latencies) > 2:
        latency = f"by result [{', '.join(map(str, write_latencies))}]"
    return f"latency {latency}, {count(uops, 'micro-op')}"


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Sequence[str], most: int) -> str:
    """The names, or the first few and how many more."""
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def _phrase(expr: Expr, positive: bool, outer: str | None) -> str:
    if isinstance(expr, Const):
        return "always" if expr.value == positive else "never"
    if isinstance(expr, Not):
        return _phrase(expr.term, not positive, outer)
    if isinstance(expr, All | Any):
        word = "and" if isinstance(expr, All) == positive else "or"
        runs = groupby(expr.terms, lambda term: _listable(term, isinstance(expr, Any)))
        parts = [part for read, run in runs for part in _parts(read, list(run), positive, word)]
        text = _KIND_THEN_VALUE.sub(r"\1 is \2 other than ", f" {word} ".join(parts))
        return text if outer in (None, word) or len(parts) == 1 else f"({text})"
    return _atom(expr, positive)


def _listable(term: Expr, in_any: bool) -> str | None:
    """The read that this term compares, if its like can be listed: "is one of {1, 2, 3}"."""
    atom = term.term if isinstance(term, Not) else term
    equality = isinstance(atom, logic.Compare) and atom.relation == "=="
    if isinstance(term, Not) != in_any and (equality or isinstance(atom, logic.RegIs)):
        assert isinstance(atom, logic.Compare | logic.RegIs)
        return _read(atom)
    return None


def _parts(read: str | None, terms: list[Expr], positive: bool, word: str) -> list[str]:
    parts = [_phrase(term, positive, word) for term in terms]
    if read is None or len(parts) == 1:
        return parts
    start = f"{read} is " if word == "or" else f"{read} is not "
    values = ", ".join(part.removeprefix(start) for part in parts)
    return [f"{read} is {'one' if word == 'or' else 'none'} of {{{values}}}"]


def _atom(atom: Expr, positive: bool) -> str:
    no = "" if positive else " not"
    match atom:
        case logic.IsKind():
            return f"operand {atom.index} is{no} {KIND_WORDS.get(atom.kind, f'a {atom.kind}')}"
        case logic.IsVirtual():
            return f"operand {atom.index} is{no} a virtual register"
        case logic.HasOneUse():
            return f"operand {atom.index} has {'one use' if positive else 'no use or several'}"
        case logic.SameReg():
            return f"operands {atom.index} and {atom.other} are{no} the same register"
        case logic.RegIs():
            register = "noreg" if atom.register == NO_REGISTER else atom.register
            return f"{_read(atom)} is{no} {register}"
        case logic.Compare():
            relation = (_RELATIONS if positive else _OPPOSITES)[atom.relation]
            return f"{_read(atom)} {relation} {atom.spelling or atom.value}"
        case logic.HasType():
            return f"operand {atom.index} is{no} of type {atom.type}"
        case logic.NumOperands():
            return f"the operand count is{no} {atom.count}"
        case logic.AnyRegIn():
            classes = "/".join(sorted(atom.classes))
            return f"{'an' if positive else 'no'} operand is a register of {classes}"
        case logic.HasPrefix():
            return f"there is {'a' if positive else 'no'} {atom.prefix} prefix"
        case logic.HasFeature():
            return f"the feature {atom.feature} is {'on' if positive else 'off'}"
        case logic.Opaque():
            return f"`{' '.join(atom.code.split())}` is {'true' if positive else 'false'}"
    raise AssertionError(atom)


def _read(atom: logic.RegIs | logic.Compare) -> str:
    operand = f"operand {atom.index}"
    return f"{atom.mapper.name.rpartition('::')[2]}({operand})" if atom.mapper else operand
