"""Tables with a column for each CPU."""

from collections.abc import Sequence

from schedpred.cli.output import paint
from schedpred.support.tables import aligned

# With more CPUs than this, those that agree in every row share a column.
MAX_COLUMNS = 6
_COLOURS = {"true": "green", "?": "yellow"}

Rows = Sequence[tuple[str, Sequence[str]]]


def cpu_table(
    cpus: Sequence[str | None], rows: Rows, indent: str = "", numbers: bool = False
) -> list[str]:
    """Each row is a title and a cell for each CPU."""
    groups: dict[object, list[int]] = {}
    for index in range(len(cpus)):
        key = tuple(cells[index] for _, cells in rows) if len(cpus) > MAX_COLUMNS else index
        groups.setdefault(key, []).append(index)
    names = [[cpus[index] or "any CPU" for index in group] for group in groups.values()]
    headings = [each[0] + (f"+{len(each) - 1}" if each[1:] else "") for each in names]
    table = [[title, *(cells[group[0]] for group in groups.values())] for title, cells in rows]

    def pad(cell: str, width: int) -> str:
        padded = cell.rjust(width) if numbers else cell.ljust(width)
        return padded.replace(cell, paint(cell, _COLOURS[cell])) if cell in _COLOURS else padded

    lines = [indent + line for line in aligned([["", *headings], *table], pad)]
    legend = (pair for pair in zip(headings, names, strict=True) if len(pair[1]) > 1)
    return lines + [f"{indent}{heading}: {', '.join(each)}" for heading, each in legend]
