"""How many neighbouring instructions of real code the changes to macro fusions reach."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from schedpred.decode import Batch
from schedpred.diff.results import FusionChange
from schedpred.instruction import Inst
from schedpred.interpret.pairs import compile_pair_test
from schedpred.query.fusion import as_machine_instr, with_previous
from schedpred.sema.binding import BoundModel


class FusionImpact:
    def __init__(self, model: BoundModel, changes: Sequence[FusionChange]) -> None:
        self._model = model
        self._changes = [
            (each, set(each.first_opcodes), set(each.second_opcodes)) for each in changes
        ]
        # Pairs by the answer of the change's condition: True, or None where it is unknown.
        self.by_change: dict[FusionChange, Counter[bool | None]] = {c: Counter() for c in changes}
        self.total: Counter[bool | None] = Counter()

    def counted(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The same batches, whose pairs are counted as they pass."""
        if not self._changes:
            yield from batches
            return
        for batch, previous in with_previous(batches):
            for (first, second), times in Counter(zip(previous, batch.items, strict=True)).items():
                if first is not None:
                    self._count(first.inst, second.inst, times)
            yield batch

    def _count(self, first: Inst, second: Inst, times: int) -> None:
        first, second = (as_machine_instr(self._model, each) for each in (first, second))
        answers = set()
        for change, firsts, seconds in self._changes:
            if first.opcode in firsts and second.opcode in seconds:
                answers.add(answer := compile_pair_test(change.condition)((first, second)))
                self.by_change[change][answer] += times
        if answers - {False}:
            self.total[True if True in answers else None] += times
