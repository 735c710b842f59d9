"""Compares the itinerary of every opcode between two scheduling models."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, repeat

from msgspec import Struct

from schedpred import ast
from schedpred.diff.alignment import SharedOpcodes
from schedpred.diff.figures import trend_of
from schedpred.diff.machines import spelled
from schedpred.diff.matching import Role, match
from schedpred.diff.results import Change, ChangeWitness, Difference, Root, Trend
from schedpred.sema.sched_model import SchedModel


class Stage(Struct, frozen=True):
    cycles: int
    units: tuple[str, ...]
    time_inc: int
    reserved: bool

    def __str__(self) -> str:
        step = "" if self.time_inc < 0 else f" +{self.time_inc}"
        return f"{'|'.join(self.units)}[{self.cycles}]{step}{' reserved' if self.reserved else ''}"


class Itinerary(Struct, frozen=True):
    """As LLVM's tables have it."""

    stages: tuple[Stage, ...]
    operand_cycles: tuple[int, ...]
    # One for each operand cycle.
    bypasses: tuple[str, ...]
    uops: int


def _itinerary(data: ast.InstrItinData | None, names: Mapping[str, str]) -> Itinerary | None:
    if data is None or not (data.stages or data.operand_cycles or data.uops):
        return None
    stages = tuple(
        Stage(
            s.cycles,
            tuple(sorted({names.get(u, u) for u in ast.names_in(s.units)})),
            s.time_inc,
            s.reserved,
        )
        for s in data.stages
    )
    padded = zip(
        data.operand_cycles, chain(ast.names_in(data.bypasses), repeat(ast.NO_BYPASS)), strict=False
    )
    bypasses = tuple(names.get(name, name) for _, name in padded)
    return Itinerary(stages, tuple(data.operand_cycles), bypasses, data.uops)


def _roles(itineraries: Sequence[ast.InstrItinData | None]) -> dict[str, Role]:
    uses: dict[tuple[str, str], set[Hashable]] = {}
    for number, data in enumerate(itineraries):
        if (itinerary := _itinerary(data, {})) is not None:
            for place, stage in enumerate(itinerary.stages):
                for unit in stage.units:
                    uses.setdefault((unit, "unit"), set()).add((number, "stage", place))
            for place, bypass in enumerate(itinerary.bypasses):
                uses.setdefault((bypass, "bypass"), set()).add((number, "operand", place))
    return {name: Role(own, kind) for (name, kind), own in uses.items() if name != ast.NO_BYPASS}


class ItineraryComparison:
    def __init__(self, old: SchedModel, new: SchedModel, shared: SharedOpcodes) -> None:
        assert old.machine is not None and new.machine is not None
        before, after = old.machine.itineraries, new.machine.itineraries
        self._opcodes: dict[tuple[str, str], list[str]] = {}
        self._rules: dict[tuple[str, str], ast.Sched | None] = {}
        for group in shared.groups(old, new) if before or after else ():
            was, now = ("" if rule is None else rule.itinerary for rule in (group.old, group.new))
            self._opcodes.setdefault((was, now), []).extend(group.opcodes)
            self._rules.setdefault((was, now), group.new)
        self._data = {
            (was, now): (before.get(was or "NoItinerary"), after.get(now or "NoItinerary"))
            for was, now in self._opcodes
        }
        pairs = list(self._data.values())

        def is_exact(names: Mapping[str, str]) -> bool:
            return all(_itinerary(a, names) == _itinerary(b, {}) for a, b in pairs)

        # A unit that both sides declare is not renamed, even if one of them leaves it idle.
        roles = _roles([a for a, _ in pairs]), _roles([b for _, b in pairs])
        for name, kind in _declared(old) & _declared(new):
            for side in roles:
                side.setdefault(name, Role(frozenset(), kind))
        self.names = match(*roles, is_exact)

    def changes(self, cpus: list[str]) -> Iterator[Change]:
        for (was, now), (old, new) in self._data.items():
            before, after = _itinerary(old, self.names), _itinerary(new, {})
            if before != after:
                root = Root(now or was, None if new is None else new.location)
                if new is None and old is not None:
                    root = Root(was, old.location, removed=True)
                if was != now and (rule := self._rules[was, now]) is not None:
                    root = Root(now or was, rule.location)
                yield Change(
                    kind="itinerary",
                    subject=root.record,
                    cpus=cpus,
                    roots=(root,),
                    opcodes=sorted(self._opcodes[was, now]),
                    differences=tuple(_differences(before, after, _stage_trend(old, new))),
                    find_witness=partial(ChangeWitness, _itinerary(old, {}), after),
                )


def _declared(sched_model: SchedModel) -> set[tuple[str, str]]:
    return {
        (name, kind)
        for each in sched_model.definitions.of(ast.ProcessorItineraries)
        for kind, names in (("unit", each.units), ("bypass", each.bypasses))
        for name in ast.names_in(names)
    }


def _in_brief(itinerary: Itinerary | None) -> str:
    if itinerary is None:
        return "none"
    stages, cycles = spelled(list(itinerary.stages)), list(itinerary.operand_cycles)
    return f"(stages {stages}, operand cycles {cycles})" if cycles else f"(stages {stages})"


def _stage_trend(*sides: ast.InstrItinData | None) -> Trend:
    old, new = (0 if each is None else each.stage_latency() for each in sides)
    return trend_of([(old, new)])


def _differences(
    old: Itinerary | None, new: Itinerary | None, stage_trend: Trend
) -> Iterator[Difference]:
    if old is None or new is None:
        yield Difference("itinerary", _in_brief(old), _in_brief(new))
        return
    if old.operand_cycles != new.operand_cycles:
        # The first operand is a result as a rule, and a later result is a slower one.
        moves = list(zip(old.operand_cycles[:1], new.operand_cycles[:1], strict=False))
        texts = str(list(old.operand_cycles)), str(list(new.operand_cycles))
        yield Difference(
            "operand cycles", *texts, trend_of(moves), sum(abs(a - b) for a, b in moves)
        )
    if old.stages != new.stages:
        yield Difference(
            "stages", spelled(list(old.stages)), spelled(list(new.stages)), stage_trend
        )
    if old.bypasses != new.bypasses and {*old.bypasses, *new.bypasses} != {ast.NO_BYPASS}:
        yield Difference("bypasses", spelled(list(old.bypasses)), spelled(list(new.bypasses)))
    if old.uops != new.uops:
        yield Difference("micro-ops", str(old.uops), str(new.uops))
