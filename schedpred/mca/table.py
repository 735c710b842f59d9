"""What the views print: the machine's resources, and each region's instructions with figures."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeVar

from msgspec import Struct

from schedpred.mca.regions import Region

T = TypeVar("T")


class PressureResource(Struct, frozen=True):
    name: str
    units: int
    # Empty unless it is a group. A member is listed once for each of its units.
    members: tuple[str, ...]


class InstructionRow(Struct, frozen=True, eq=False):
    """The figures of an opcode in one scheduling class."""

    opcode: str
    uops: int
    latency: int
    rthroughput: float
    # mayLoad, mayStore and hasSideEffects.
    flags: tuple[bool, ...]
    # Whether it is a barrier for loads, and for stores.
    barriers: tuple[bool, bool]
    bypass_latency: int
    # Name, acquire cycle and release cycle.
    resources: tuple[tuple[str, int, int], ...]
    # Cycles by the number of a unit, which is its column in the pressure view.
    pressure: dict[int, Fraction]


class InstructionTable(Struct, frozen=True):
    """A region's instructions. Those that print alike have one key, and one item in each list."""

    region: Region
    sequence: Sequence[Hashable]
    # By key, in the order of the lists.
    counts: Mapping[Any, int]
    texts: Sequence[str]
    info_rows: Sequence[InstructionRow]
    pressure_rows: Sequence[InstructionRow]
    # Empty without -show-encoding.
    encodings: Sequence[bytes]
    # What -instruction-tables=full repeats of the input.
    comments: Sequence[str]

    def in_order(self, items: Iterable[T]) -> Iterator[T]:
        """From one item for each key to one for each instruction."""
        return map(dict(zip(self.counts, items, strict=True)).__getitem__, self.sequence)

    def total_pressure(self) -> dict[int, Fraction]:
        counts = dict.fromkeys(self.pressure_rows, 0)
        for row, count in zip(self.pressure_rows, self.counts.values(), strict=True):
            counts[row] += count
        total: dict[int, Fraction] = {}
        for row, count in counts.items():
            for unit, cycles in row.pressure.items():
                total[unit] = total.get(unit, 0) + cycles * count
        return dict(sorted(total.items()))


def units_of(resources: Sequence[PressureResource]) -> list[tuple[int, PressureResource, int]]:
    """For each column of the pressure view: its resource's number, the resource, and the unit."""
    plain = (each for each in resources if each.units and not each.members)
    return [(number, each, unit) for number, each in enumerate(plain) for unit in range(each.units)]
