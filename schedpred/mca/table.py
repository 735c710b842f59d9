"""What the views print: the machine's resources, and each region's instructions with figures."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from msgspec import Struct

from schedpred.mca.listing import Printed
from schedpred.mca.regions import Region


class Resource(Struct, frozen=True):
    name: str
    units: int
    # Empty unless it is a group. A member is listed once for each of its units.
    members: tuple[str, ...]


class Row(Struct, frozen=True, eq=False):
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


class Table(Struct, frozen=True):
    """The sequences have one item for each instruction of the region."""

    region: Region
    instructions: Sequence[Printed]
    info_rows: Sequence[Row]
    pressure_rows: Sequence[Row]
    # Only for -instruction-tables=full.
    comments: Sequence[str]

    def total_pressure(self) -> dict[int, Fraction]:
        total: dict[int, Fraction] = {}
        for row, count in Counter(self.pressure_rows).items():
            for unit, cycles in row.pressure.items():
                total[unit] = total.get(unit, 0) + cycles * count
        return dict(sorted(total.items()))


def units_of(resources: Sequence[Resource]) -> list[tuple[int, Resource, int]]:
    """For each column of the pressure view: its resource's number, the resource, and the unit."""
    plain = (each for each in resources if each.units and not each.members)
    return [(number, each, unit) for number, each in enumerate(plain) for unit in range(each.units)]
