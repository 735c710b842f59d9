"""The instruction info and resource pressure views, as text."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import accumulate, chain, islice, repeat
from operator import attrgetter

from schedpred.decode.batch import Memo
from schedpred.mca.encoding import encoded
from schedpred.mca.flags import Flags
from schedpred.mca.release import Release
from schedpred.mca.table import Resource, Row, Table, units_of

_WIDTH = 7
_PIECES_AT_ONCE = 1 << 13
# Each column's title and width.
_COLUMNS = [
    (title, _WIDTH)
    for title in ("#uOps", "Latency", "RThroughput", "MayLoad", "MayStore", "HasSideEffects (U)")
]
_FULL_COLUMNS = [
    ("Bypass Latency", _WIDTH),
    (
        "Resources (<Name> | <Name>[<ReleaseAtCycle>] | <Name>[<AcquireAtCycle>,<ReleaseAtCycle])",
        43,
    ),
    ("LLVM Opcode Name", 27),
]
_BARRIER_COLUMNS = [("LoadBarrier", _WIDTH), ("StoreBarrier", _WIDTH)]
_ENCODING_COLUMNS = [("Encoding Size", _WIDTH), ("", 30)]
_text_of = attrgetter("text")


class TextReport:
    def __init__(self, resources: Sequence[Resource], flags: Flags, release: Release) -> None:
        self._resources = resources
        self._units = units_of(resources)
        self._flags = flags
        self._release = release
        self._columns = list(_COLUMNS)
        self._columns += _FULL_COLUMNS if flags.full else []
        self._columns += _BARRIER_COLUMNS if flags.switches["show-barriers"] else []
        self._columns += _ENCODING_COLUMNS if flags.switches["show-encoding"] else []
        self._info = Memo[tuple[Row, bytes], str](lambda key: self._info_cells(*key))
        self._plain_info = Memo[Row, str](lambda row: self._info_cells(row, b""))
        self._pressure = Memo[Row, str](lambda row: self._pressure_cells(row.pressure))

    def render(self, tables: Sequence[Table]) -> Iterator[str]:
        for number, table in enumerate(tables):
            if table.region.is_marked:
                name = f" - {table.region.name}" if table.region.name else ""
                yield f"\n[{number}] Code Region{name}\n\n"
            if self._flags.switches["instruction-info"]:
                yield from self._info_view(table)
            if self._flags.switches["resource-pressure"]:
                yield from self._pressure_view(table)

    def _info_view(self, table: Table) -> Iterator[str]:
        if self._flags.full:
            yield "\n\nResources:\n"
            present = (each for each in self._resources if each.units)
            for number, each in enumerate(present):
                line = f"{_padded(f'[{number}]', 6)}- {each.name}:{each.units}"
                yield (
                    f"{_padded(line, 20)}{', '.join(each.members)}\n"
                    if each.members
                    else f"{line}\n"
                )
        yield "\n\nInstruction Info:\n"
        titles = [title for title, _ in self._columns]
        yield "".join(f"[{number}]: {title}\n" for number, title in enumerate(titles, 1) if title)
        heads = [f"[{n}]" if title else "Encodings:" for n, title in enumerate(titles, 1)]
        yield f"\n{_aligned(heads, (width for _, width in self._columns))}Instructions:\n"
        cells = map(self._plain_info.__getitem__, table.info_rows)
        if self._flags.switches["show-encoding"]:
            encodings = map(cache(partial(encoded, release=self._release)), table.instructions)
            cells = map(self._info.__getitem__, zip(table.info_rows, encodings, strict=True))
        ends = map("\t{}\n".format, table.comments) if self._flags.full else repeat("\n")
        yield from _joined(cells, map(_text_of, table.instructions), ends)

    def _info_cells(self, row: Row, encoding: bytes) -> str:
        rounds_up = self._release.rounds_throughput_up
        throughput = _half_up(row.rthroughput) if rounds_up else f"{row.rthroughput:.2f}"
        marks = [" " + (mark if held else " ") for mark, held in zip("**U", row.flags, strict=True)]
        cells = [f" {row.uops}", f" {row.latency}", throughput, *marks]
        if self._flags.full:
            used = ",".join(_use(*each) for each in row.resources if each[2])
            cells += [f" {row.bypass_latency}", used, row.opcode]
        if self._flags.switches["show-barriers"]:
            cells += [" *" if held else "  " for held in row.barriers]
        if self._flags.switches["show-encoding"]:
            cells += [f" {len(encoding)}", "".join(f"{byte:02x} " for byte in encoding)]
        widths = [width for _, width in self._columns]
        if self._release.pads_to_columns or self._flags.full:
            # A blank before a figure is padding too, and shrinks away behind a wide neighbour.
            line = ""
            for cell, start in zip([*cells, ""], accumulate([0, *widths]), strict=True):
                indent = int(cell.startswith(" "))
                line = _padded(line, start + indent) + cell[indent:]
            return line
        line = f" {row.uops:<3}    {row.latency:<3}   {throughput:<6} "
        return line + "".join(map(_padded, cells[3:], widths[3:]))

    def _pressure_view(self, table: Table) -> Iterator[str]:
        labels = [f"[{n}.{unit}]" if each.units > 1 else f"[{n}]" for n, each, unit in self._units]
        yield "\n\nResources:\n"
        for label, (_, each, _) in zip(labels, self._units, strict=True):
            yield f"{_padded(label, 6)}- {each.name}\n"
        heads = _aligned(labels, repeat(_WIDTH))
        yield f"\n\nResource pressure per iteration:\n{heads}\n"
        yield self._pressure_cells(table.total_pressure())
        yield f"\n\nResource pressure by instruction:\n{heads}Instructions:\n"
        cells = map(self._pressure.__getitem__, table.pressure_rows)
        yield from _joined(cells, map(_text_of, table.instructions), repeat("\n"))

    def _pressure_cells(self, pressure: Mapping[int, Fraction]) -> str:
        cycles = (float(pressure.get(unit, 0)) for unit in range(len(self._units)))
        return _aligned(
            (" - " if each < 0.005 else _half_up(each) for each in cycles), repeat(_WIDTH)
        )


def _use(name: str, acquire: int, release: int) -> str:
    if release == 1:
        return name
    return f"{name}[{acquire},{release}]" if acquire else f"{name}[{release}]"


def _half_up(value: float) -> str:
    return f"{math.floor(value * 100 + 0.5) / 100:.2f}"


def _padded(text: str, column: int) -> str:
    """LLVM's PadToColumn adds one space at least."""
    return f"{text} ".ljust(column)


def _aligned(cells: Iterable[str], widths: Iterable[int]) -> str:
    line = ""
    for cell, end in zip(cells, accumulate(widths), strict=False):
        line = _padded(line + cell, end)
    return line


def _joined(*columns: Iterable[str]) -> Iterator[str]:
    pieces = chain.from_iterable(zip(*columns, strict=False))
    while block := "".join(islice(pieces, _PIECES_AT_ONCE)):
        yield block
