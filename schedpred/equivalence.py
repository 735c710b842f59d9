"""Merges equivalent predicates, and orders functions by their calls."""

from collections.abc import Iterable, Mapping
from functools import cache

from msgspec import Struct, structs

from schedpred import ast, logic
from schedpred.instruction import Form
from schedpred.language.node import Node
from schedpred.logic import FALSE, TRUE, Expr
from schedpred.sema.binding import BoundModel, Clause, SchedModel
from schedpred.simplify import MAX_ATOMS, implies, simplify
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.support.grouping import group_by

Clauses = tuple[Clause, ...]


class Merger:
    """Maps equivalent conditions to one expression: the first simplified one that it met."""

    def __init__(self) -> None:
        self._chosen: dict[Expr, Expr] = {}
        self._by_atoms: dict[frozenset[Expr], list[Expr]] = {}

    def condition(self, expr: Expr) -> Expr:
        if expr not in self._chosen:
            self._chosen[expr] = self._choose(simplify(expr))
        return self._chosen[expr]

    def _choose(self, expr: Expr) -> Expr:
        if logic.opaque_parts(expr):
            return expr  # Equal answers would not make its guards equal.
        plain = _unspelled(expr)
        atoms = frozenset(logic.atoms(plain))
        candidates = self._by_atoms.setdefault(atoms, [])
        for candidate in candidates:
            other = _unspelled(candidate)
            small = len(atoms) <= 2 * MAX_ATOMS
            if other == plain or (small and implies([plain], other) and implies([other], plain)):
                return candidate
        candidates.append(expr)
        return expr

    def clauses(self, clauses: Clauses) -> Clauses:
        merged = []
        for clause in clauses:
            condition = self.condition(clause.condition)
            if condition != FALSE or clause.mask is not None:
                merged.append(Clause(condition, clause.mask))
            if condition == TRUE:
                break
        return tuple(merged)


def _unspelled(expr: Expr) -> Expr:
    def by_value(atom: Expr, _: bool) -> Expr:
        return structs.replace(atom, spelling="") if isinstance(atom, logic.Compare) else atom

    return logic.rewrite(expr, by_value)


class Dispatch(Struct, frozen=True):
    """A hook's clauses for an opcode: on the listed processor IDs, and on all others."""

    by_sched_models: tuple[tuple[tuple[int, ...], Clauses], ...]
    otherwise: Clauses


class Cases(Struct):
    """A function of the opcode. `groups` leaves out the opcodes that get `default`."""

    groups: Mapping[Dispatch, list[str]]
    default: Clauses


def hook_cases(model: BoundModel, hook: str, sched_models: list[SchedModel], form: Form) -> Cases:
    """Group the opcodes that the hook treats alike, with its delegates folded in."""
    merger = Merger()
    consulted = model.consulted(hook)
    merged = cache(merger.clauses)

    def clauses(sched_model: SchedModel | None, opcode: str | None) -> Clauses:
        return merged(model.clauses(hook, sched_model, opcode, form, "hook"))

    listing = group_by(
        (opcode, sched_model)
        for sched_model in sorted(sched_models, key=lambda sched_model: sched_model.id)
        for opcode in {each for name in consulted for each in sched_model.classes.get(name, ())}
    )

    def dispatch(opcode: str) -> Dispatch:
        otherwise = clauses(None, opcode)
        alike = group_by((clauses(each, opcode), each.id) for each in listing.get(opcode, ()))
        special = tuple((tuple(ids), own) for own, ids in alike.items() if own != otherwise)
        return Dispatch(special, otherwise)

    opcodes = sorted(listing.keys() | model.hook_opcodes(hook, None))
    return _cases(group_by((dispatch(opcode), opcode) for opcode in opcodes), clauses(None, None))


def function_cases(model: BoundModel, function: ast.TIIPredicate, form: Form) -> Cases:
    """Group the opcodes that a TII predicate treats alike, with its calls inlined."""
    merger = Merger()

    def clauses(opcode: str | None) -> Clauses:
        condition = model.lowering.lower(function.body, opcode, form, "function")
        return merger.clauses((Clause(condition, None),))

    opcodes = model.lowering.mentioned(function)
    return _cases(group_by((Dispatch((), clauses(each)), each) for each in opcodes), clauses(None))


def _cases(groups: dict[Dispatch, list[str]], default: Clauses) -> Cases:
    groups.pop(Dispatch((), default), None)
    return Cases(groups, default)


def call_order(model: BoundModel) -> list[ast.TIIPredicate | ast.STIPredicateDecl]:
    """TII predicates and hooks, each after all that it calls, and else as they were declared."""
    declared: list[ast.TIIPredicate | ast.STIPredicateDecl] = [
        *model.functions.values(),
        *model.declared_hooks.values(),
    ]
    number = {(type(each), each.name): position for position, each in enumerate(declared)}
    calls = [
        (number[type(callee), callee.name], position)
        for position, caller in enumerate(declared)
        for callee in callees(model, caller)
    ]
    order: Iterable[int] = range(len(declared))
    if any(callee >= caller for callee, caller in calls):
        # Only a call by name can point ahead. Others are spared the import, a third of `emit`.
        import networkx

        graph: networkx.DiGraph[int] = networkx.DiGraph(calls)
        graph.add_nodes_from(order)
        if not networkx.is_directed_acyclic_graph(graph):
            cycle = [declared[caller] for caller, _ in networkx.find_cycle(graph.reverse())]
            start = cycle.index(min(cycle, key=lambda each: each.location or Location("")))
            cycle = cycle[start:] + cycle[:start]
            path = " -> ".join(each.name for each in [*cycle, cycle[0]])
            raise SchedpredError(Problem(f"calls form a cycle: {path}", cycle[0].location))
        order = list(networkx.lexicographical_topological_sort(graph))
    return [declared[position] for position in order]


def callees(
    model: BoundModel, caller: ast.TIIPredicate | ast.STIPredicateDecl
) -> list[ast.TIIPredicate | ast.STIPredicateDecl]:
    if isinstance(caller, ast.STIPredicateDecl):
        return [model.hooks[name] for name in caller.delegate_names() if name in model.hooks]
    callees: dict[str, ast.TIIPredicate] = {}
    pending: list[Node] = [caller.body]
    while pending:
        if isinstance(node := pending.pop(), ast.TIIPredicate):
            callees[node.name] = node
        else:
            pending += [*node.children, *model.lowering.callees(node)]
    return list(callees.values())
