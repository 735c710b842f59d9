"""Compares read advances by the writes that they accept, whatever those are called.

A read advance joins a reading opcode and a writing one. Where it changes, the reader is reported
if its ValidWrites changed, and the writer if it makes a write that readers treat otherwise.
"""

from collections.abc import Iterable, Iterator, Set
from functools import cache

from schedpred.diff.results import Difference, Trend
from schedpred.interpret.phrasing import some
from schedpred.sema.sched_class import Advance, SchedClass
from schedpred.support.grouping import group_by

Advances = tuple[Advance, ...]
OTHER_WRITES = ""


@cache
def _by_use(advances: Advances) -> dict[int, dict[str, int]]:
    found: dict[int, dict[str, int]] = {}
    for use, write, cycles in advances:
        found.setdefault(use, {}).setdefault(write, cycles)
    return found


def _cycles(advances: Advances, use: int, write: str) -> int:
    own = _by_use(advances).get(use, {})
    return own.get(write, own.get(OTHER_WRITES, 0))


def _uses(old: Advances, new: Advances) -> list[int]:
    return sorted({*_by_use(old), *_by_use(new)})


class Forwarding:
    def __init__(
        self, classes: Iterable[tuple[SchedClass, SchedClass]], old: Set[str], new: Set[str]
    ) -> None:
        """`old` and `new` are the writes that each side's ValidWrites name."""
        pairs = [(a, b) for a, b in classes if a.write_ids is not None and b.write_ids is not None]
        self._readers = {(a.read_advances or (), b.read_advances or ()) for a, b in pairs}
        # Packaged tables come without the records.
        self._old = {*old, *(each.write for own, _ in self._readers for each in own)} - {""}
        self._new = {*new, *(each.write for _, own in self._readers for each in own)} - {""}
        # The IDs of one result on both sides.
        self._results = {(name, name) for name in (OTHER_WRITES, *(self._old & self._new))}
        for before, after in pairs if self._old or self._new else ():
            self._results.update(zip(before.write_ids or (), after.write_ids or (), strict=False))
        self.of_reader = cache(self._of_reader)
        self.of_writer = cache(self._of_writer)

    def _successor(self, before: str, after: str) -> str:
        """The ID that a result would have now, if its opcode had not been given another write."""
        is_relisted = before not in self._new if before else after not in self._old
        return after if is_relisted else before

    def _of_reader(self, old: Advances, new: Advances) -> list[Difference]:
        found = []
        for use in _uses(old, new):
            moves = group_by(
                ((was, now), after if now and after else before or after)
                for before, after in sorted(self._results)
                if (was := _cycles(old, use, before)) != (now := _cycles(new, use, after))
                if was != _cycles(new, use, self._successor(before, after))
            )
            found += [((*cycles, _source(writes)), use) for cycles, writes in moves.items()]
        return [
            Difference(
                f"use {' and '.join(map(str, uses))} ReadAdvance{source}",
                str(was),
                str(now),
                Trend.SLOWER if now < was else Trend.FASTER,
            )
            for (was, now, source), uses in group_by(found).items()
        ]

    def _of_writer(self, old: tuple[str, ...], new: tuple[str, ...]) -> list[Difference]:
        found = []
        for number, (before, after) in enumerate(zip(old, new, strict=False)):
            if moves := set(self._moves(before, after)):
                trend = Trend.NEITHER
                for was, now in moves:
                    trend |= Trend.SLOWER if now < was else Trend.FASTER
                what = f"result {number} forwarded as" if old[1:] else "result forwarded as"
                found.append(Difference(what, before or "(none)", after or "(none)", trend))
        return found

    def _moves(self, before: str, after: str) -> Iterator[tuple[int, int]]:
        successor = self._successor(before, after)
        for old, new in self._readers if successor != after else ():
            for use in _uses(old, new):
                was, now = _cycles(old, use, before), _cycles(new, use, after)
                if now not in (was, _cycles(new, use, successor)):
                    yield was, now


def _source(writes: list[str]) -> str:
    if OTHER_WRITES in writes:
        return ""
    return f" (from {some(sorted(set(writes)), 3)})"
