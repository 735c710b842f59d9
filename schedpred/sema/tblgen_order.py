"""The order in which llvm-tblgen tests the arms of an opcode's variants.

A variant's arms are documented as first-match. With several variants on one opcode, llvm-tblgen
appends each new combination at the end and drops those that it takes to be exclusive.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from schedpred import ast
from schedpred.instruction import Form
from schedpred.logic import FALSE, TRUE, All, Expr, all_of, negate
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.sema.schedule import MAX_PATHS, Choice, Path, Route, Schedules, cost_of, settled

_Items = tuple[ast.SchedReadWrite, ...]


class _Transition(Struct, frozen=True):
    choices: tuple[Choice, ...]
    # One sequence for each operand: the writes, then the reads.
    operands: tuple[_Items, ...]


class Reordering(Struct, frozen=True):
    """Where `condition` holds, the model says `declared`. `built` None is a failure to resolve."""

    declared: Path
    built: Path | None
    condition: Expr


def built_routes(sched_model: SchedModel, rule: ast.InstRW) -> list[Route]:
    """In the order of llvm-tblgen's C++."""
    listed = sorted(rule.listed(), key=lambda each: isinstance(each, ast.SchedRead))
    current = [_Transition((), tuple(_flat([each]) for each in listed))]
    while (following := [n for each in current for n in _substitute(sched_model, each)]) != current:
        if len(current := following) > MAX_PATHS:
            rule.refuse(f"these variants combine in more than {MAX_PATHS:,} ways")
    routes = [settled(sched_model, _route(each)) for each in current if each.choices]
    final = [each for each in routes if all(choice.taken.is_default() for choice in each.choices)]
    return [each for each in routes if not any(each is last for last in final)] + final[-1:]


def reorderings(
    model: BoundModel, schedules: Schedules, sched_model: SchedModel, opcode: str, form: Form
) -> Iterator[Reordering]:
    """Where llvm-tblgen may select other writes or reads. A solver tells which of them occur."""
    declared = schedules.paths(sched_model, opcode, form)
    if not declared:
        return
    routes = built_routes(sched_model, sched_model.bindings[opcode])
    if list(map(_arms, routes)) == [_arms(each.route) for each in declared]:
        return

    def path(route: Route) -> Path:
        guards = (model.lowering.lower(c.taken.predicate, opcode, form) for c in route.choices)
        return Path(route, all_of(guards), cost_of(sched_model, route))

    built = list(map(path, routes))
    guards = {each.condition: _conjuncts(each.condition) for each in (*declared, *built)}
    for place, wanted in enumerate(declared):
        for turn, other in enumerate([*built, None]):
            if other is not None and _selected(other.route) == _selected(wanted.route):
                continue
            taken, missed = [wanted, *filter(None, [other])], [*declared[:place], *built[:turn]]
            held = frozenset().union(*(guards[each.condition] for each in taken))
            # Most pairs are ruled out by the spelling alone, which spares the solver.
            if FALSE not in held and not any(guards[each.condition] <= held for each in missed):
                misses = (negate(each.condition) for each in missed)
                condition = all_of([*misses, *(each.condition for each in taken)])
                yield Reordering(wanted, other, condition)


def _conjuncts(condition: Expr) -> frozenset[Expr]:
    return frozenset(condition.terms if isinstance(condition, All) else [condition]) - {TRUE}


def _arms(route: Route) -> list[tuple[str, int]]:
    return sorted((each.variant.name, each.arm) for each in route.choices)


def _selected(route: Route) -> object:
    writes = [[each.name for each in sequence] for sequence in route.writes if sequence]
    return writes, [each.name for each in route.reads]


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
    meant = sched_model.aliases.get(item.name, item)
    arms = _open_arms(meant, transition.choices) if isinstance(meant, ast.SchedVariant) else []
    if not arms:
        plain = _flat([meant if isinstance(meant, ast.WriteSequence) else item])
        return [_Transition(transition.choices, (*before, (*last, *plain)))]
    advanced = []
    for choice in arms:
        selected = choice.taken.chosen()
        parts = [[each] for each in selected] if choice.variant.variadic else []
        operands = ((*last, *_flat(each)) for each in parts or [selected])
        advanced.append(_Transition((*transition.choices, choice), (*before, *operands)))
    return advanced


def _open_arms(variant: ast.SchedVariant, taken: Sequence[Choice]) -> list[Choice]:
    own = list(map(_identity, variant.variants))

    def is_excluded(predicate: object) -> bool:
        for choice in taken:
            if (chosen := _identity(choice.taken)) == predicate:
                return False
            if chosen in own and predicate in map(_identity, choice.variant.variants):
                return True
        return False

    return [Choice(variant, arm) for arm, each in enumerate(own) if not is_excluded(each)]


def _identity(arm: ast.SchedVar) -> object:
    """Predicates are told apart by their records, and equal anonymous values are one record."""
    guard = arm.predicate
    if isinstance(guard, ast.MCInstPredicate):
        guard = ast.NoSchedPred if arm.is_default() else ast.MCSchedPredicate(guard)
    return guard.record or guard.spell(), guard


def _route(transition: _Transition) -> Route:
    used = [each for each in transition.operands if each]
    writes = tuple(each for each in used if isinstance(each[0], ast.SchedWrite))
    reads = tuple(read for each in used if isinstance(each[0], ast.SchedRead) for read in each)
    return Route(transition.choices, writes, reads)
