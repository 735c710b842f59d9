"""How many instructions of real code a comparison's changes reach."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

from schedpred.diff.results import Change
from schedpred.instruction import Inst
from schedpred.interpret.evaluate import compile_test
from schedpred.support.grouping import group_by


class Tally(Struct):
    changed: int = 0
    # It rests on opaque C++, or on something that the input does not show.
    unknown: int = 0


class Impact(Struct):
    instructions: int
    total: Tally
    # One for each change, in their order.
    by_change: list[Tally]


def measure_impact(changes: Sequence[Change], batches: Iterable[Sequence[Inst]]) -> Impact:
    relevant = group_by(
        ((opcode, form), number)
        for number, change in enumerate(changes)
        for opcode in change.opcodes
        for form in change.forms
    )
    tests = [compile_test(change.condition) for change in changes]

    @lru_cache(maxsize=1 << 16)
    def answers(inst: Inst) -> list[tuple[int, bool | None]]:
        return [(number, tests[number](inst)) for number in relevant[inst.opcode, inst.form]]

    impact = Impact(0, Tally(), [Tally() for _ in changes])
    for batch in batches:
        impact.instructions += len(batch)
        for inst, times in Counter(i for i in batch if (i.opcode, i.form) in relevant).items():
            for number, answer in answers(inst):
                _count(impact.by_change[number], [answer], times)
            _count(impact.total, [answer for _, answer in answers(inst)], times)
    return impact


def _count(tally: Tally, answers: list[bool | None], times: int) -> None:
    if True in answers:
        tally.changed += times
    elif None in answers:
        tally.unknown += times
