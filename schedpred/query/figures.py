"""The figures of an instruction's scheduling class, and the records that they come from."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

from msgspec import Struct

from schedpred import ast
from schedpred.language.node import Node
from schedpred.sema.resolver import Leaf
from schedpred.sema.sched_class import SchedClass
from schedpred.sema.sched_model import SchedModel
from schedpred.support.errors import Location
from schedpred.support.grouping import group_by

T = TypeVar("T")


class UseAdvance(Struct, frozen=True):
    use: int
    cycles: int
    # ValidWrites. Empty stands for any write.
    writes: tuple[str, ...]


class Origin(Struct, frozen=True, omit_defaults=True):
    """A record that decides the figures. One without a name goes by what it defines."""

    record: str
    # Its TableGen class, or "SchedRW" for the instruction's own list.
    kind: str
    file: str | None
    line: int | None
    # Of an InstRW: the `instregex` that matches the opcode.
    pattern: str = ""

    @property
    def location(self) -> Location | None:
        return None if self.file is None else Location(self.file, self.line or 0)


class Figures:
    """What all of these leaves agree on: an unknown predicate can leave several."""

    def __init__(self, sched_model: SchedModel, opcode: str, leaves: Sequence[Leaf]) -> None:
        self.sched_model = sched_model
        self.opcode = opcode
        self.leaves = leaves

    def _agreed(self, figure: Callable[[Leaf], T]) -> T | None:
        first, *others = map(figure, self.leaves) if self.leaves else [None]
        return first if all(each == first for each in others) else None

    @cached_property
    def sched_class(self) -> SchedClass | None:
        return self._agreed(lambda leaf: leaf.sched_class)

    @cached_property
    def rthroughput(self) -> float | None:
        machine = self.sched_model.machine
        return self._agreed(lambda leaf: machine.rthroughput(leaf.sched_class)) if machine else None

    @cached_property
    def resources(self) -> dict[str, tuple[int, int]] | None:
        uses = self._agreed(lambda leaf: leaf.sched_class.resources)
        return None if uses is None else {name: (start, end) for name, start, end in uses}

    @cached_property
    def pressure(self) -> dict[str, float] | None:
        machine = self.sched_model.machine
        exact = self._agreed(lambda leaf: machine.pressure(leaf.sched_class)) if machine else None
        return None if exact is None else {name: float(each) for name, each in exact.items()}

    @cached_property
    def read_advances(self) -> list[UseAdvance] | None:
        if (entries := self._agreed(lambda leaf: leaf.sched_class.read_advances)) is None:
            return None
        alike = group_by(((each.use, each.cycles), each.write) for each in entries)
        return [UseAdvance(*key, tuple(filter(None, writes))) for key, writes in alike.items()]

    @cached_property
    def writes(self) -> list[str] | None:
        """The plain writes that the rule and its variants lead to, before any alias."""
        return self._agreed(lambda leaf: [w.name for each in leaf.writes for w in each] or None)

    @cached_property
    def records(self) -> list[Node]:
        """Those that hold whichever leaf it is."""
        if not self.leaves:
            return list(self.sched_model.resolve(self.opcode).rules)
        others = [{node.identity for node in leaf.origin} for leaf in self.leaves[1:]]
        return [n for n in self.leaves[0].origin if all(n.identity in each for each in others)]

    @cached_property
    def origin(self) -> list[Origin]:
        return [origin_of(each, self.sched_model, self.opcode) for each in self.records]

    def as_json(self) -> dict[str, object]:
        """The fields of `eval --json`, for msgspec to encode."""
        return {
            "latency": self._agreed(lambda leaf: leaf.sched_class.latency),
            "uops": self._agreed(lambda leaf: leaf.sched_class.uops),
            "write_latencies": self._agreed(lambda leaf: leaf.sched_class.write_latencies),
            "rthroughput": self.rthroughput,
            "resources": self.resources,
            "pressure": self.pressure,
            "read_advances": self.read_advances,
            "begin_group": self._agreed(lambda leaf: leaf.sched_class.begin_group),
            "end_group": self._agreed(lambda leaf: leaf.sched_class.end_group),
            "retire_ooo": self._agreed(lambda leaf: leaf.sched_class.retire_ooo),
            "writes": self.writes,
            "origin": self.origin,
        }


def origin_of(node: Node, sched_model: SchedModel, opcode: str) -> Origin:
    name, kind, place, pattern = node.record, type(node).__name__, node.location, ""
    if isinstance(node, ast.Sched):
        name, kind, place = opcode, "SchedRW", sched_model.target.locations.get(opcode, place)
    elif isinstance(node, ast.InstRW):
        pattern = sched_model.patterns_of(node).get(opcode, "")
    elif isinstance(node, ast.WriteRes | ast.ReadAdvance):
        name = ast.defined_name(node)
    elif isinstance(node, ast.SchedAlias):
        name = node.match.name
    elif isinstance(node, ast.PackagedClasses):
        name = node.cpu
    return Origin(name, kind, place.file if place else None, place.line if place else None, pattern)
