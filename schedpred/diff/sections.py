"""Groups changes as a reviewer reads them: by the edit at the root, then by opcodes."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain

from msgspec import Struct

from schedpred import ast
from schedpred.diff.results import (
    CLASS_KINDS,
    SCHED_MODEL,
    Change,
    Comparison,
    Pairing,
    Root,
    Trend,
)
from schedpred.support.errors import Location
from schedpred.support.grouping import group_by

LEAST_JOINED = 3


class ChangeRow(Struct, eq=False):
    """Opcodes that change alike. A parameter's row has none."""

    pairings: list[Pairing]
    opcodes: list[str]
    # Further opcodes, which the CPUs cannot run.
    unavailable: list[str]
    # One for each condition. Each stands for all changes that read the same.
    cases: list[list[Change]]


class Section(Struct, eq=False, dict=True):
    """What one edit changes, or all that differs between two models."""

    roots: list[Root]
    # Set where CPUs move, so that there is no edit to name.
    move: Pairing | None
    rows: list[ChangeRow]

    @cached_property
    def pairings(self) -> list[Pairing]:
        return list(dict.fromkeys(each for row in self.rows for each in row.pairings))


def counted(groups: Iterable[ChangeRow]) -> tuple[set[str], set[str]]:
    """The opcodes that some CPU of these rows can run, and the others."""
    rows = list(groups)
    available = {opcode for row in rows for opcode in row.opcodes}
    return available, {opcode for row in rows for opcode in row.unavailable} - available


def sections_of(comparison: Comparison, joined: bool = True) -> list[Section]:
    """Moves come first, and then the edits in the order of their files and lines."""

    def key(change: Change) -> Hashable:
        if change.pairing is not None and change.pairing.moved:
            return change.pairing
        return tuple(dict.fromkeys(root.location or root.record for root in change.roots))

    sections, idioms = [], _idioms(comparison.changes)
    # The heading of a move already says which models it is between.
    listed = (each for each in comparison.changes if each.differences[0].what != SCHED_MODEL)
    groups = list(group_by((key(each), each) for each in listed).values())
    for changes in _joined(groups) if joined else groups:
        move = changes[0].pairing if changes[0].pairing and changes[0].pairing.moved else None
        roots = [] if move else list(dict.fromkeys(r for each in changes for r in each.roots))
        if rows := _rows(changes, idioms):
            sections.append(Section(roots, move, rows))
    return sorted(sections, key=_position)


def _joined(groups: list[list[Change]]) -> list[list[Change]]:
    """One `let` or multiclass moves many records alike, and reads best as one edit."""

    def effect(changes: list[Change]) -> Hashable:
        moves = {
            (each.what, each.trend, each.cycles if each.what == "latency" else 0)
            if each.trend
            else each
            for change in changes
            for each in change.differences
        }
        files = {
            (r.location and r.location.file, r.removed) for each in changes for r in each.roots
        }
        return frozenset(moves), frozenset(files), frozenset(each.pairing for each in changes)

    def is_plain(changes: list[Change]) -> bool:
        return all(each.roots and each.kind in CLASS_KINDS for each in changes)

    alike = group_by((effect(g) if is_plain(g) else n, g) for n, g in enumerate(groups)).values()
    return [
        changes
        for same in alike
        for changes in (same if len(same) < LEAST_JOINED else [list(chain(*same))])
    ]


def _position(section: Section) -> tuple[bool, list[Location]]:
    return section.move is None, sorted(root.location or Location("") for root in section.roots)


def _wording(change: Change) -> Hashable:
    """Changes with the same wording differ only in their opcodes and the records on the way."""
    subject = change.subject if change.kind in ("hook", "predicate", "parameter") else ""
    where = change.condition, tuple(change.forms), change.usual
    return change.topic, subject, change.differences, where


def _idiom_key(change: Change) -> Hashable:
    return *change.cpus, change.differences, change.condition, tuple(change.forms)


def _idioms(changes: Sequence[Change]) -> dict[Hashable, set[str]]:
    """The changes of isZeroIdiom, which isDependencyBreaking repeats as it delegates."""
    found: dict[Hashable, set[str]] = {}
    for each in changes:
        if each.subject == ast.IsZeroIdiomDecl.name:
            found.setdefault(_idiom_key(each), set()).update(each.opcodes)
    return found


def _rows(changes: Sequence[Change], idioms: dict[Hashable, set[str]]) -> list[ChangeRow]:
    cases = []
    alike = group_by(((each.pairing, _wording(each), tuple(each.cpus)), each) for each in changes)
    for (pairing, wording, _), group in alike.items():
        opcodes = {opcode for each in group for opcode in each.opcodes}
        if group[0].subject == ast.IsDepBreakingDecl.name:
            opcodes -= idioms.get(_idiom_key(group[0]), set())
        if opcodes or not group[0].opcodes:
            unavailable = opcodes & {opcode for each in group for opcode in each.unavailable}
            cases.append(((wording, frozenset(opcodes)), (pairing, unavailable, group)))
    rows: dict[Hashable, ChangeRow] = {}
    for number, ((_, members), same) in enumerate(group_by(cases).items()):
        pairings = list(dict.fromkeys(pairing for pairing, _, _ in same if pairing is not None))
        unavailable = set.intersection(*(each for _, each, _ in same))
        case = [change for _, _, group in same for change in group]
        # Only the arms of a variant share a row.
        key = (*pairings, members) if case[0].kind == "variant" else number
        row = ChangeRow(pairings, sorted(members - unavailable), sorted(unavailable), [])
        rows.setdefault(key, row).cases.append(case)
    return sorted(rows.values(), key=_rank)


def _rank(row: ChangeRow) -> tuple[int, ...]:
    change = row.cases[0][0]
    kind = {"parameter": 0, "hook": 1, "predicate": 3}.get(change.kind, 2)
    lacks_figures = change.differences[0].trend is Trend.VALIDITY
    return kind, not row.opcodes, lacks_figures, -len(row.opcodes), -len(row.unavailable)
