"""Counts of a model's answers over many instructions."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from schedpred.decode.batch import CACHE_SIZE, Batch, Decoded
from schedpred.query.answers import Panel, Verdict, Verdicts


class SummaryRow(Struct, frozen=True, order=True):
    """A hook or predicate that is not false, or the SchedVar that a variant selects."""

    # "hooks", "predicates" or "variants".
    section: str
    name: str
    # "true", "unknown", or the arm that a variant takes.
    result: str


class Summary(Struct, frozen=True):
    cpus: list[str | None]
    opcodes: Counter[str]
    # For each row, one count of opcodes for each CPU.
    outcomes: dict[SummaryRow, list[Counter[str]]]


def summarise(panel: Panel, batches: Iterable[Batch]) -> Summary:
    # No two opcodes share their verdicts.
    totals: dict[Verdicts, int] = {}
    opcodes: dict[Verdicts, str] = {}
    repeats: Counter[Decoded] = Counter()

    def evaluate_pending() -> None:
        for item, count in repeats.items():
            if (verdicts := panel.verdicts(item.inst)) in totals:
                totals[verdicts] += count
            else:
                totals[verdicts], opcodes[verdicts] = count, item.inst.opcode
        repeats.clear()

    for batch in panel.pairs.counted(batches):
        repeats.update(batch.items)
        if len(repeats) > CACHE_SIZE:
            evaluate_pending()
    evaluate_pending()

    first = panel.evaluators[0]
    always = [SummaryRow("hooks", name, "true") for name in first.model.hooks]
    always += [SummaryRow("predicates", name, "true") for name in first.predicates]
    summary = Summary(panel.cpus, Counter(), {each: _counters(panel) for each in always})
    for verdicts, count in totals.items():
        opcode = opcodes[verdicts]
        summary.opcodes[opcode] += count
        for column, verdict in enumerate(verdicts):
            for row in _rows(verdict):
                if row not in summary.outcomes:
                    summary.outcomes[row] = _counters(panel)
                summary.outcomes[row][column][opcode] += count
    return summary


def _counters(panel: Panel) -> list[Counter[str]]:
    return [Counter() for _ in panel.cpus]


def _rows(verdict: Verdict) -> Iterator[SummaryRow]:
    for section, answers in (("hooks", verdict.hooks), ("predicates", verdict.predicates)):
        for name, answer in answers.items():
            if answer is not False:
                yield SummaryRow(section, name, "true" if answer else "unknown")
    for variant in verdict.resolution.variants:
        yield SummaryRow(
            "variants", variant.name, "unknown" if variant.arm is None else str(variant)
        )
