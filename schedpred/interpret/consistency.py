"""The domain facts of the simplifier: an operand has one kind and one value."""

from collections.abc import Iterable, Mapping
from functools import cache

from schedpred import logic
from schedpred.logic import BitField, Compare, Expr, IsKind, Mapper, OperandAtom, RegIs, SameReg


def consistent(answers: Mapping[Expr, bool]) -> bool:
    """False only if no instruction gives the atoms these answers. It may err toward true."""
    kinds: dict[int, str] = {}
    for atom, holds in answers.items():
        if holds and isinstance(atom, OperandAtom):
            kind = logic.kind_needed(atom)
            if any(kinds.setdefault(index, kind) != kind for index in logic.operands_read(atom)):
                return False
    # A false atom says something about the value only where the operand has its kind.
    binding = {
        atom: holds
        for atom, holds in answers.items()
        if isinstance(atom, OperandAtom)
        and all(kinds.get(index) == logic.kind_needed(atom) for index in logic.operands_read(atom))
    }
    counts = [a for a, holds in answers.items() if holds and isinstance(a, logic.NumOperands)]
    return (
        len({each.base for each in counts}) == len(counts)
        and not any(c.base + c.count <= i < c.base + logic.FIRST for c in counts for i in kinds)
        and all(holds for atom, holds in binding.items() if isinstance(atom, IsKind))
        and _immediates_fit(binding)
        and _registers_fit(binding)
        and _equations_fit(answers)
    )


def _equations_fit(answers: Mapping[Expr, bool]) -> bool:
    """One C++ expression does not equal two numbers."""
    true = {each for atom, holds in answers.items() if holds and (each := logic.equation(atom))}
    return len(dict(true)) == len(true)


def _immediates_fit(answers: Mapping[OperandAtom, bool]) -> bool:
    reads: dict[tuple[int, Mapper | None], list[tuple[logic.Relation, int, bool]]] = {}
    for atom, holds in answers.items():
        if isinstance(atom, Compare) and atom.value is not None:
            reads.setdefault((atom.index, atom.mapper), []).append(
                (atom.relation, atom.value, holds)
            )
    return all(
        any(
            all(
                logic.RELATIONS[relation](value, bound) == holds for relation, bound, holds in tests
            )
            for value in _worth_trying(mapper, (bound for _, bound, _ in tests))
        )
        for (_, mapper), tests in reads.items()
    )


def _worth_trying(mapper: Mapper | None, bounds: Iterable[int]) -> Iterable[int]:
    """A value from each interval in which the comparisons do not change."""
    low, high = logic.INT64_MIN, logic.INT64_MAX
    if mapper and isinstance(field := mapper.meaning, BitField):
        if field.table:
            return field.table
        low, high = 0, (1 << field.width) - 1
    return {min(max(bound + step, low), high) for bound in bounds for step in (-1, 0, 1)}


def _registers_fit(answers: Mapping[OperandAtom, bool]) -> bool:
    # Operands known to be one register share a list; the key is any one of them.
    groups = cache(lambda index: [index])
    for atom, holds in answers.items():
        if holds and isinstance(atom, SameReg) and groups(atom.index)[0] != groups(atom.other)[0]:
            merged = sorted(groups(atom.index) + groups(atom.other))
            for index in merged:
                groups(index)[:] = merged
    names: dict[int, str] = {}
    types: dict[int, str] = {}
    for atom, holds in answers.items():
        if holds and (name := _register_named(atom)) is not None:
            if names.setdefault(groups(atom.index)[0], name) != name:
                return False
            typed = isinstance(atom, logic.HasType) and atom.type
            if typed and types.setdefault(groups(atom.index)[0], typed) != typed:
                return False
    for atom, holds in answers.items():
        first = groups(atom.index)[0]
        if holds:
            continue
        if isinstance(atom, SameReg):
            second = groups(atom.other)[0]
            if first == second or names.get(first, _VIRTUAL) == names.get(second) != _VIRTUAL:
                return False
        elif isinstance(atom, logic.HasType):
            if types.get(first) == atom.type:
                return False
        elif (name := _register_named(atom)) is not None and names.get(first) == name:
            return False
    return True


# Stands for every virtual register, so two operands that have it may still differ.
_VIRTUAL = "%"


def _register_named(atom: OperandAtom) -> str | None:
    if isinstance(atom, logic.IsVirtual | logic.HasType):
        return _VIRTUAL
    return atom.register if isinstance(atom, RegIs) and atom.mapper is None else None
