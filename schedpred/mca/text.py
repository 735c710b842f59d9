"""The instruction info and resource pressure views, as text."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache
from itertools import accumulate, islice, repeat

from schedpred.mca.flags import Flags
from schedpred.mca.release import Release
from schedpred.mca.table import InstructionRow, InstructionTable, PressureResource, units_of

_WIDTH = 7
_ENCODING_WIDTH = 30
_LINES_AT_ONCE = 1 << 9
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
_ENCODING_COLUMNS = [("Encoding Size", _WIDTH), ("", _ENCODING_WIDTH)]


class TextReport:
    def __init__(
        self, resources: Sequence[PressureResource], flags: Flags, release: Release
    ) -> None:
        self._resources = resources
        self._units = units_of(resources)
        self._flags = flags
        self._release = release
        self._columns = list(_COLUMNS)
        self._columns += _FULL_COLUMNS if flags.full else []
        self._columns += _BARRIER_COLUMNS if flags.switches["show-barriers"] else []
        self._columns += _ENCODING_COLUMNS if flags.switches["show-encoding"] else []
        self._starts = list(accumulate((width for _, width in self._columns), initial=0))
        self._pads_to_columns = release.pads_to_columns or flags.full
        self._info = cache(self._info_cells)
        self._pressure = cache(lambda row: self._pressure_cells(row.pressure))

    def render(self, tables: Sequence[InstructionTable]) -> Iterator[str]:
        for number, table in enumerate(tables):
            if table.region.is_marked:
                name = f" - {table.region.name}" if table.region.name else ""
                yield f"\n[{number}] Code Region{name}\n\n"
            if self._flags.switches["instruction-info"]:
                yield from self._info_view(table)
            if self._flags.switches["resource-pressure"]:
                yield from self._pressure_view(table)

    def _info_view(self, table: InstructionTable) -> Iterator[str]:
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
        cells = map(self._info, table.info_rows)
        if self._flags.switches["show-encoding"]:
            cells = map(self._with_encoding, cells, table.encodings)
        tab = "\t" if self._flags.full else ""
        parts = zip(cells, table.texts, table.comments, strict=True)
        lines = [f"{figures}{text}{tab}{comment}\n" for figures, text, comment in parts]
        yield from _joined(table.in_order(lines))

    def _info_cells(self, row: InstructionRow) -> str:
        """All before the encoding or, without one, before the instruction."""
        rounds_up = self._release.rounds_throughput_up
        throughput = _half_up(row.rthroughput) if rounds_up else f"{row.rthroughput:.2f}"
        marks = [" " + (mark if held else " ") for mark, held in zip("**U", row.flags, strict=True)]
        cells = [f" {row.uops}", f" {row.latency}", throughput, *marks]
        if self._flags.full:
            used = ",".join(_use(*each) for each in row.resources if each[2])
            cells += [f" {row.bypass_latency}", used, row.opcode]
        if self._flags.switches["show-barriers"]:
            cells += [" *" if held else "  " for held in row.barriers]
        if not self._pads_to_columns:
            line = f" {row.uops:<3}    {row.latency:<3}   {throughput:<6} "
            line += "".join(each.ljust(_WIDTH) for each in cells[3:])
            return f"{line} " if self._flags.switches["show-encoding"] else line
        # A blank before a figure is padding too, and shrinks away behind a wide neighbour.
        line, last = "", " " if self._flags.switches["show-encoding"] else ""
        for cell, start in zip([*cells, last], self._starts, strict=False):
            indent = int(cell.startswith(" "))
            line = _padded(line, start + indent) + cell[indent:]
        return line

    def _with_encoding(self, cells: str, code: bytes) -> str:
        start = self._starts[-2] if self._pads_to_columns else len(cells) + _WIDTH - 1
        end = self._starts[-1] if self._pads_to_columns else start + _ENCODING_WIDTH
        listed = f"{code.hex(' ')} " if code else ""
        return f"{f'{cells}{len(code)} '.ljust(start)}{listed} ".ljust(end)

    def _pressure_view(self, table: InstructionTable) -> Iterator[str]:
        labels = [f"[{n}.{unit}]" if each.units > 1 else f"[{n}]" for n, each, unit in self._units]
        yield "\n\nResources:\n"
        for label, (_, each, _) in zip(labels, self._units, strict=True):
            yield f"{_padded(label, 6)}- {each.name}\n"
        heads = _aligned(labels, repeat(_WIDTH))
        yield f"\n\nResource pressure per iteration:\n{heads}\n"
        yield self._pressure_cells(table.total_pressure())
        yield f"\n\nResource pressure by instruction:\n{heads}Instructions:\n"
        lines = zip(map(self._pressure, table.pressure_rows), table.texts, strict=True)
        yield from _joined(table.in_order([f"{cells}{text}\n" for cells, text in lines]))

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


def _joined(lines: Iterator[str]) -> Iterator[str]:
    while block := "".join(islice(lines, _LINES_AT_ONCE)):
        yield block
