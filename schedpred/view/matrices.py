"""Opcodes against scheduling models: one matrix for each hook, and one for variants."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.view.statements import Statement, Statements

VARIANTS = "Variants"


class Row(Struct, frozen=True):
    opcode: str
    # One for each column.
    cells: Sequence[Statement | None]
    # The columns that lack what most others have. An empty column is a gap as a whole.
    gaps: frozenset[int]


class Matrix(Struct, frozen=True):
    title: str
    rows: Sequence[Row]
    # For each column, the number of opcodes for which it has something.
    counts: Sequence[int]
    # What a hook says of the opcodes that have no row.
    default: Statement | None = None


def matrices(model: BoundModel, sched_models: Sequence[SchedModel]) -> list[Matrix]:
    statements = Statements(model)
    opcodes = {opcode for each in sched_models for opcode in each.variant_trees}
    cells = {o: [statements.variants(each, o) for each in sched_models] for o in opcodes}
    filled = {opcode: row for opcode, row in cells.items() if any(row)}
    hooks = (_hook_matrix(statements, hook, sched_models) for hook in model.hooks)
    return [*hooks, _matrix(VARIANTS, filled, len(sched_models))]


def _hook_matrix(statements: Statements, hook: str, sched_models: Sequence[SchedModel]) -> Matrix:
    default = statements.hook(hook, None, None)
    cells: dict[str, list[Statement | None]] = defaultdict(lambda: [default] * len(sched_models))
    for column, sched_model in enumerate(sched_models):
        for opcode in statements.model.hook_opcodes(hook, sched_model):
            cells[opcode][column] = statements.hook(hook, sched_model, opcode)
    return _matrix(hook, cells, len(sched_models), default)


def _matrix(
    title: str,
    cells: Mapping[str, Sequence[Statement | None]],
    width: int,
    default: Statement | None = None,
) -> Matrix:
    counts = [sum(row[column] is not None for row in cells.values()) for column in range(width)]
    in_use = [column for column, count in enumerate(counts) if count]
    rows = []
    for opcode, row in sorted(cells.items()):
        lacking = frozenset(column for column in in_use if row[column] is None)
        rows.append(Row(opcode, row, lacking if 2 * len(lacking) < len(in_use) else frozenset()))
    return Matrix(title, rows, counts, default)
