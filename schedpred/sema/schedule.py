"""Which arms an opcode's variants can take on one processor, and what each way costs."""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from schedpred import ast
from schedpred.instruction import Form
from schedpred.logic import Expr, all_of
from schedpred.sema.binding import BoundModel, SchedModel

MAX_PATHS = 10_000
MAX_WRITES = 1_000


class Choice(Struct, frozen=True):
    variant: ast.SchedVariant
    arm: int

    @property
    def taken(self) -> ast.SchedVar:
        return self.variant.variants[self.arm]


class Route(Struct, frozen=True):
    """One arm of each variant on the way, and the plain writes and reads that they lead to."""

    choices: tuple[Choice, ...] = ()
    # For each operand that is written, a sequence of writes.
    writes: tuple[tuple[ast.SchedReadWrite, ...], ...] = ()
    reads: tuple[ast.SchedReadWrite, ...] = ()


class Cost(Struct, frozen=True):
    """LLVM's figures for a resolved class. `reason` says why they are None."""

    latency: int | None
    uops: int | None
    reason: str = ""
    # One for each written operand. `latency` is the longest.
    write_latencies: tuple[int, ...] | None = None


class Path(Struct, frozen=True):
    """LLVM takes the first path whose condition holds."""

    route: Route
    condition: Expr
    cost: Cost


def arm_order(variant: ast.SchedVariant) -> list[int]:
    """The arms in the order that LLVM tries them. Of several defaults only the last counts."""
    arms = range(len(variant.variants))
    defaults = [arm for arm in arms if variant.variants[arm].is_default()]
    return [arm for arm in arms if arm not in defaults] + defaults[-1:]


class Schedules:
    """Resolves the variants of one model, and remembers the results."""

    def __init__(self, model: BoundModel) -> None:
        self._model = model
        self._routes: dict[tuple[int, int], list[tuple[Route, Cost]]] = {}

    def routes(self, sched_model: SchedModel, opcode: str) -> list[tuple[Route, Cost]]:
        """Empty if no variant applies to the opcode."""
        if (rule := sched_model.bindings.get(opcode)) is None:
            return []
        key = sched_model.id, rule.identity
        if key not in self._routes:
            routes = (each for each in _expand(sched_model, rule) if each.choices)
            self._routes[key] = [(route, cost_of(sched_model, route)) for route in routes]
        return self._routes[key]

    def paths(self, sched_model: SchedModel, opcode: str, form: Form) -> list[Path]:
        def guard(choice: Choice) -> Expr:
            return self._model.lowering.lower(choice.taken.predicate, opcode, form)

        return [
            Path(route, all_of(map(guard, route.choices)), cost)
            for route, cost in self.routes(sched_model, opcode)
        ]


# Marks the start of the next written operand among the items still to expand.
_NEXT_OPERAND = None
_Pending = Sequence[ast.SchedReadWrite | None]


def _expand(sched_model: SchedModel, rule: ast.InstRW) -> Iterator[Route]:
    """Depth first, so that a miss in an inner variant falls through to the outer one's next arm."""
    listed = rule.listed()
    start: list[ast.SchedReadWrite | None] = []
    for write in (each for each in listed if isinstance(each, ast.SchedWrite)):
        start += [_NEXT_OPERAND, write]
    start += [each for each in listed if isinstance(each, ast.SchedRead)]
    stack: list[tuple[Route, _Pending]] = [(Route(), start)]
    finished = 0
    while stack:
        route, pending = stack.pop()
        if len(pending) + len(route.choices) + sum(map(len, route.writes)) > MAX_WRITES:
            rule.refuse(f"these writes expand to more than {MAX_WRITES:,}")
        if pending:
            stack.extend(reversed(_advance(sched_model, route, pending[0], pending[1:])))
        elif (finished := finished + 1) > MAX_PATHS:
            rule.refuse(f"these variants combine in more than {MAX_PATHS:,} ways")
        else:
            yield settled(sched_model, route)


def _expands_further(sched_model: SchedModel, item: ast.SchedReadWrite) -> bool:
    return (
        isinstance(item, ast.SchedVariant | ast.WriteSequence) or item.name in sched_model.aliases
    )


def settled(sched_model: SchedModel, route: Route) -> Route:
    """Apply the aliases that lead to plain writes and reads.

    LLVM looks these up last. By then it has taken sequences apart, and has joined an operand's
    writes again only where they are exactly those of a sequence.
    """
    if not (aliases := sched_model.aliases):
        return route

    def plain(items: Sequence[ast.SchedReadWrite]) -> Iterator[ast.SchedReadWrite]:
        for item in items:
            if item.name in aliases:
                yield from plain([aliases[item.name]])
            elif isinstance(item, ast.WriteSequence):
                yield from plain(tuple(item.writes) * min(item.repeat, MAX_WRITES + 1))
            else:
                yield item

    def joined(writes: tuple[ast.SchedReadWrite, ...]) -> Sequence[ast.SchedReadWrite]:
        matches = (
            each.match for each in sched_model.declarations(ast.SchedAlias) if len(writes) > 1
        )
        same = (m for m in matches if isinstance(m, ast.WriteSequence) and m.writes == writes)
        return [*same][:1] or writes

    writes = tuple(tuple(islice(plain(joined(each)), MAX_WRITES + 1)) for each in route.writes)
    return Route(route.choices, writes, tuple(plain(route.reads)))


def _advance(
    sched_model: SchedModel, route: Route, item: ast.SchedReadWrite | None, rest: _Pending
) -> list[tuple[Route, _Pending]]:
    choices, writes, reads = route.choices, route.writes, route.reads
    if item is None:
        return [(Route(choices, (*writes, ()), reads), rest)]
    if isinstance(item, ast.WriteSequence):
        return [(route, [*(tuple(item.writes) * min(item.repeat, MAX_WRITES + 1)), *rest])]
    alias = sched_model.aliases.get(item.name)
    if alias is not None and _expands_further(sched_model, alias):
        return [(route, [alias, *rest])]
    if alias is None and isinstance(item, ast.SchedVariant):
        return [
            (Route((*choices, choice), writes, reads), [*_selection(route, choice), *rest])
            for choice in (Choice(item, arm) for arm in arm_order(item))
        ]
    if isinstance(item, ast.SchedRead):
        return [(Route(choices, writes, (*reads, item)), rest)]
    return [(Route(choices, (*writes[:-1], (*writes[-1], item)), reads), rest)]


def _selection(route: Route, choice: Choice) -> _Pending:
    selected = choice.taken.chosen()
    if not (choice.variant.variadic and isinstance(choice.variant, ast.SchedWrite)):
        return selected
    # Each further operand starts with the part of the sequence that came before the variant.
    spread: list[ast.SchedReadWrite | None] = list(selected[:1])
    for write in selected[1:]:
        spread += [_NEXT_OPERAND, *route.writes[-1], write]
    return spread


def figures(
    sched_model: SchedModel, write: ast.SchedReadWrite
) -> ast.SchedWriteRes | ast.WriteRes | None:
    return write if isinstance(write, ast.SchedWriteRes) else sched_model.costs.get(write.name)


def cost_of(sched_model: SchedModel, route: Route) -> Cost:
    if not any(isinstance(choice.variant, ast.SchedWrite) for choice in route.choices):
        return Cost(None, None)
    latencies, uops = [], 0
    for sequence in filter(None, route.writes):
        latencies.append(0)
        for write in sequence:
            if (found := figures(sched_model, write)) is None:
                return Cost(
                    None, None, f"{write.name} has no WriteRes on {sched_model.declared.name}"
                )
            if found.unsupported:
                return Cost(
                    None, None, f"{write.name} is unsupported on {sched_model.declared.name}"
                )
            latencies[-1] += found.latency
            uops += found.uops
    if not latencies:
        return Cost(None, None, "the arm selects no write")
    # A negative latency is LLVM's mark for an unknown one, and it wins.
    latency = next((each for each in latencies if each < 0), max(latencies))
    return Cost(latency, uops, write_latencies=tuple(latencies))
