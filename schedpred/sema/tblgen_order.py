"""The order in which llvm-tblgen tests the arms of an opcode's variants.

A variant's arms are documented as first-match. With several variants on one opcode, llvm-tblgen
appends each new combination at the end and drops those that it takes to be exclusive.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from schedpred import ast
from schedpred.instruction import Form
from schedpred.logic import FALSE, TRUE, Expr, all_of, conjuncts, negate
from schedpred.sema.binding import SchedModel
from schedpred.sema.resolver import MAX_LEAVES, Arm, Leaf, default_last
from schedpred.sema.sched_model import Path

_Items = tuple[ast.SchedReadWrite, ...]


class _Transition(Struct, frozen=True):
    choices: tuple[Arm, ...]
    # One sequence for each operand: the writes, then the reads.
    operands: tuple[_Items, ...]


class Reordering(Struct, frozen=True):
    """Where `condition` holds, the model says `declared`. `built` None is a failure to resolve."""

    declared: Path
    built: Path | None
    condition: Expr


def built_leaves(sched_model: SchedModel, rule: ast.ReadWriteRule) -> list[Leaf]:
    """In the order of llvm-tblgen's C++."""
    listed = [*rule.writes(), *rule.reads()]
    current = [_Transition((), tuple(_flat([each]) for each in listed))]
    while (following := [n for each in current for n in _substitute(sched_model, each)]) != current:
        if len(current := following) > MAX_LEAVES:
            rule.refuse(f"these variants combine in more than {MAX_LEAVES:,} ways")
    return default_last([_leaf(sched_model, each) for each in current if each.choices])


def reorderings(sched_model: SchedModel, opcode: str, form: Form) -> Iterator[Reordering]:
    """Where llvm-tblgen may select other writes or reads. A solver tells which of them occur."""
    tree = sched_model.resolve(opcode)
    if not tree.branches:
        return
    leaves = default_last([leaf for rule in tree.rules for leaf in built_leaves(sched_model, rule)])
    if list(map(_arms, leaves)) == list(map(_arms, tree.leaves)):
        return
    declared, built = sched_model.paths(opcode, form), sched_model.paths(opcode, form, leaves)
    guards = {each.condition: _conjuncts(each.condition) for each in (*declared, *built)}
    for place, wanted in enumerate(declared):
        for turn, other in enumerate([*built, None]):
            if other is not None and _selected(other.leaf) == _selected(wanted.leaf):
                continue
            taken, missed = [wanted, *filter(None, [other])], [*declared[:place], *built[:turn]]
            held = frozenset().union(*(guards[each.condition] for each in taken))
            # Most pairs are ruled out by the spelling alone, which spares the solver.
            if FALSE not in held and not any(guards[each.condition] <= held for each in missed):
                misses = (negate(each.condition) for each in missed)
                condition = all_of([*misses, *(each.condition for each in taken)])
                yield Reordering(wanted, other, condition)


def _conjuncts(condition: Expr) -> frozenset[Expr]:
    return frozenset(conjuncts(condition)) - {TRUE}


def _arms(leaf: Leaf) -> list[tuple[str, int]]:
    return sorted((each.variant.name, each.number) for each in leaf.choices)


def _selected(leaf: Leaf) -> object:
    writes = [[each.name for each in sequence] for sequence in leaf.writes if sequence]
    return writes, [each.name for each in leaf.reads]


def _flat(items: Sequence[ast.SchedReadWrite]) -> _Items:
    flat: list[ast.SchedReadWrite] = []
    for item in items:
        flat += _flat(item.writes) * item.repeat if isinstance(item, ast.WriteSequence) else [item]
    return tuple(flat)


def _substitute(sched_model: SchedModel, transition: _Transition) -> list[_Transition]:
    """One level of variants. The first arm keeps its transition's place; the others go last."""
    found = [_Transition(transition.choices, ())]
    for sequence in transition.operands:
        found = [_Transition(each.choices, (*each.operands, ())) for each in found]
        for item in sequence:
            for place in range(len(found)):
                found[place], *others = _advance(sched_model, found[place], item)
                found += others
    return found


def _advance(
    sched_model: SchedModel, transition: _Transition, item: ast.SchedReadWrite
) -> list[_Transition]:
    *before, last = transition.operands
    definitions = sched_model.resolver.definitions
    alias = definitions.alias(item)
    meant = item if alias is None else alias.alias
    varies = isinstance(meant, ast.SchedVariant) and (
        alias is not None or definitions.is_variant(item)
    )
    arms = _open_arms(meant, transition.choices) if varies else []  # type: ignore[arg-type]
    if not arms:
        plain = _flat([meant if isinstance(meant, ast.WriteSequence) else item])
        return [_Transition(transition.choices, (*before, (*last, *plain)))]
    advanced = []
    for choice in arms:
        selected = choice.case.chosen()
        parts = [[each] for each in selected] if choice.variant.variadic else []
        operands = ((*last, *_flat(each)) for each in parts or [selected])
        advanced.append(_Transition((*transition.choices, choice), (*before, *operands)))
    return advanced


def _open_arms(variant: ast.SchedVariant, taken: Sequence[Arm]) -> list[Arm]:
    own = list(map(_identity, variant.variants))

    def is_excluded(predicate: object) -> bool:
        for choice in taken:
            if (chosen := _identity(choice.case)) == predicate:
                return False
            if chosen in own and predicate in map(_identity, choice.variant.variants):
                return True
        return False

    return [Arm(variant, arm) for arm, each in enumerate(own) if not is_excluded(each)]


def _identity(arm: ast.SchedVar) -> object:
    """Predicates are told apart by their records, and equal anonymous values are one record."""
    guard = arm.predicate
    if isinstance(guard, ast.MCInstPredicate):
        guard = ast.NoSchedPred if arm.is_default() else ast.MCSchedPredicate(guard)
    return guard.record or guard.spell(), guard


def _leaf(sched_model: SchedModel, transition: _Transition) -> Leaf:
    used = [each for each in transition.operands if each]
    writes = [each for each in used if isinstance(each[0], ast.SchedWrite)]
    reads = tuple(read for each in used if isinstance(each[0], ast.SchedRead) for read in each)
    return sched_model.resolver.leaf((), transition.choices, writes, reads)
