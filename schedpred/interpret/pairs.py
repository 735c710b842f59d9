"""Conditions on a pair of instructions, as Python and in plain words."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import groupby

from schedpred import logic
from schedpred.instruction import VIRTUAL_PREFIX, Inst
from schedpred.interpret.evaluate import (
    call_meaning,
    compile_test,
    junction,
    undecided,
    unknown_atoms,
)
from schedpred.interpret.phrasing import phrase
from schedpred.logic import FIRST, All, Any, Const, Expr, Not

# The first instruction and the second. No atom reads a first one that is None.
Pair = tuple[Inst | None, Inst]
PairTest = Callable[[Pair], bool | None]


@lru_cache(maxsize=1 << 14)
def compile_pair_test(expr: Expr) -> PairTest:
    if isinstance(expr, Not):
        inner = compile_pair_test(expr.term)
        return lambda pair: None if (answer := inner(pair)) is None else not answer
    if isinstance(expr, All | Any):
        return junction([compile_pair_test(term) for term in expr.terms], isinstance(expr, Any))
    if isinstance(expr, logic.HasOneUse):
        return _has_one_use
    if isinstance(expr, logic.PairOpaque) and (meaning := expr.pair_function):
        call = partial(call_meaning, expr.code, lambda pair: meaning(*pair))
        return lambda pair: None if (passes := call(pair)) is None else bool(passes)
    atom, select = _on_one_instruction(expr)
    test = compile_test(atom)
    return lambda pair: test(select(pair))


def _on_one_instruction(atom: Expr) -> tuple[Expr, Callable[[Pair], Inst]]:
    """The same test of a single instruction, and how to get that instruction from the pair."""
    if isinstance(atom, logic.SameReg) and atom.index < FIRST <= atom.other:
        first, second = atom.other - FIRST, atom.index

        def tied_operands(pair: Pair) -> Inst:
            operands = _first(pair).operands[first : first + 1] + pair[1].operands[second:][:1]
            return Inst("", operands, "mi")

        return logic.SameReg(0, 1), tied_operands
    if _bases(atom) == {FIRST}:
        return logic.shifted(atom, -FIRST), _first
    return atom, lambda pair: pair[1]


def _first(pair: Pair) -> Inst:
    assert pair[0] is not None
    return pair[0]


def uses_within(first: Inst, second: Inst) -> int:
    """How often the pair itself reads operand 0 of the first instruction."""
    register, operands = first.operands[0].value, first.operands + second.operands
    return sum(
        each.kind == "reg" and each.value == register and not each.is_def for each in operands
    )


def _has_one_use(pair: Pair) -> bool | None:
    first = _first(pair)
    result = first.operands[0] if first.operands else None
    if result is None or result.kind != "reg" or not str(result.value).startswith(VIRTUAL_PREFIX):
        return False
    if (seen := uses_within(first, pair[1])) > 1:
        return False
    # A count below what the pair shows was taken from another text than the second instruction's.
    return None if result.uses is None or result.uses < seen else result.uses == 1


def undecided_in_pair(expr: Expr, pair: Pair) -> Iterator[str]:
    """What keeps `expr` unknown on this pair."""
    for atom in unknown_atoms(expr, lambda part: compile_pair_test(part)(pair)):
        if isinstance(atom, logic.PairOpaque):
            yield f"the C++ `{atom.code}`"
        elif isinstance(atom, logic.HasOneUse):
            yield f"the uses of {_first(pair).operands[0].value}, which the input does not show"
        else:
            own, select = _on_one_instruction(atom)
            yield from undecided(own, select(pair))


def deciding_atom(expr: Expr, pair: Pair) -> Expr:
    """The last atom that the evaluation of `expr` needs."""
    if isinstance(expr, Not):
        return deciding_atom(expr.term, pair)
    if isinstance(expr, All | Any):
        stop = isinstance(expr, Any)
        decisive = (term for term in expr.terms if compile_pair_test(term)(pair) is stop)
        return deciding_atom(next(decisive, expr.terms[-1]), pair)
    return expr


def _bases(expr: Expr) -> set[int]:
    return {base for atom in logic.atoms(expr) for base in logic.bases_read(atom)}


def phrase_pair(expr: Expr, positive: bool = True, nested: bool = False) -> str:
    """Such as "in the first, operand 2 is 48"."""
    if isinstance(expr, Not):
        return phrase_pair(expr.term, not positive, nested)
    if isinstance(expr, Const):
        return phrase(logic.const(expr.value == positive))
    if (base := _only_base(expr)) is not None:
        own = phrase(logic.shifted(expr if positive else logic.negate(expr), -base))
        return f"[{'first' if base else 'second'}: {own}]"
    if isinstance(expr, logic.PairOpaque):
        return f"`{expr.code}` {'passes' if positive else 'returns false'}"
    if isinstance(expr, logic.SameReg):
        first = f"operand {expr.other - FIRST} of the first"
        return f"{first} is{'' if positive else ' not'} operand {expr.index} of the second"
    assert isinstance(expr, All | Any)
    parts = []
    for base, run in groupby(expr.terms, _only_base):
        terms = list(run)
        if base is not None:
            terms = [logic.join(type(expr), terms)]
        parts += [phrase_pair(term, positive, nested=True) for term in terms]
    text = (" and " if isinstance(expr, All) == positive else " or ").join(parts)
    return f"({text})" if nested else text


def _only_base(expr: Expr) -> int | None:
    return next(iter(bases)) if len(bases := _bases(expr)) == 1 else None
