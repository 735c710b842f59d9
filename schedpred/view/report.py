"""`schedpred report`: the matrices and the findings of a model as one HTML page."""

import linecache
import textwrap
from collections.abc import Mapping
from itertools import accumulate

from msgspec import Struct

from schedpred.check import CheckResult, Finding
from schedpred.emit.templating import render
from schedpred.interpret.phrasing import count, some
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.support.errors import Location, place
from schedpred.view.matrices import VARIANTS, Matrix, Row, matrices
from schedpred.view.statements import Kind, Statement

MOST_SOURCE_LINES = 150
MOST_NAMES = 8


class Mark(Struct, frozen=True):
    """How a cell looks. The sign alone tells the kinds apart."""

    style: str
    sign: str
    meaning: str


MARKS: Mapping[Kind, Mark] = {
    "always": Mark("always", "●", "whatever the operands"),
    "conditional": Mark("conditional", "◐", "under a condition"),
    "opaque": Mark("opaque", "?", "depends on C++"),
    "never": Mark("never", "○", "listed, but never"),
}
GAP = Mark("gap", "✕", "missing, though most others have it")


class Column(Struct, frozen=True):
    label: str
    model: str
    cpus: list[str]
    place: str


class Cell(Struct, frozen=True):
    mark: Mark | None
    # The number of its statement. Many cells share one, and the page holds it once.
    statement: int | None = None


class Table(Struct, frozen=True):
    matrix: Matrix
    rows: list[tuple[str, list[Cell]]]
    # What an empty cell means.
    absent: str
    default: int | None


def report(model: BoundModel, name: str, checked: CheckResult, with_sources: bool = True) -> str:
    """Without `with_sources`, places are named and their files are not read."""
    sched_models = sorted(model.sched_models, key=lambda each: each.declared.name.casefold())
    statements: dict[Statement, int] = {}

    def number(statement: Statement | None) -> int | None:
        return None if statement is None else statements.setdefault(statement, len(statements))

    def cells(row: Row) -> list[Cell]:
        return [
            Cell(MARKS[each.kind], number(each)) if each else Cell(GAP if i in row.gaps else None)
            for i, each in enumerate(row.cells)
        ]

    tables = [
        Table(
            matrix,
            [(row.opcode, cells(row)) for row in matrix.rows],
            "No variant applies." if matrix.title == VARIANTS else "False: no class lists it.",
            number(matrix.default),
        )
        for matrix in matrices(model, sched_models)
    ]
    locations = dict.fromkeys(case.location for each in statements for case in each.cases)
    sources = {at: _declaration_at(at) for at in locations if with_sources and at and at.line}
    page = render(
        "report.html.j2",
        name=name,
        target=model.target,
        columns=[_column(model, each) for each in sched_models],
        tables=tables,
        statements=statements,
        marks=[*MARKS.values(), GAP],
        findings=checked.findings,
        undecided=checked.undecided,
        place=place,
        place_of=_place_of,
        sources={place(at): (at.line, lines) for at, lines in sources.items() if lines},
        count=count,
        some=lambda names: some(names, MOST_NAMES),
    )
    # A path that is no valid text must not cost the whole page.
    return page.encode(errors="replace").decode()


def _column(model: BoundModel, sched_model: SchedModel) -> Column:
    name = sched_model.declared.name
    cpus = model.target.cpus_by_id[sched_model.id]
    return Column(
        name.removesuffix("Model") or name, name, cpus, place(sched_model.declared.location)
    )


def _place_of(finding: Finding) -> str:
    return place(Location(finding.file, finding.line))


def _declaration_at(location: Location) -> list[str]:
    """From this line to the one that closes its brackets."""
    lines = linecache.getlines(location.file)[location.line - 1 :][:MOST_SOURCE_LINES]
    opening, closing = ("([{", ")]}") if location.file.endswith(".py") else ("([{<", ")]}>")
    steps = (sum(map(line.count, opening)) - sum(map(line.count, closing)) for line in lines)
    end = next((n for n, depth in enumerate(accumulate(steps), 1) if depth <= 0), len(lines))
    return textwrap.dedent("".join(lines[:end]).expandtabs(4)).splitlines()
