"""What `eval` prints of macro fusions."""

from collections import Counter
from collections.abc import Iterator

from schedpred.decode.batch import Decoded
from schedpred.query.answers import Panel
from schedpred.query.explain import WORDS
from schedpred.query.fusion import FusionResult, Paired, PairScanner
from schedpred.query.fusion_answers import explain_fusions

Row = tuple[str, list[str]]


def results(item: Decoded | None) -> tuple[FusionResult, ...]:
    return item.results if isinstance(item, Paired) else ()


def has_fusions(item: Decoded) -> bool:
    """Whether some fusion holds for it, or may."""
    return isinstance(item, Paired) and any(each.holds is not False for each in item.results)


def fusion_fields(pairs: PairScanner, column: int, item: Decoded | None) -> dict[str, object]:
    """The JSON fields for one CPU. `item` None gives those of most instructions."""
    fusions = pairs.model.fusions
    own = [each for each in results(item) if each.name in pairs.enabled[column]]
    unknown = [each for each in own if each.holds is None]
    holding = [each.name for each in own if each.holds]
    fields: dict[str, object] = {
        "fusions": None if fusions.not_modelled and not fusions else holding
    }
    if unknown:
        fields["unknown_fusions"] = [each.name for each in unknown]
    reasons = [fusions.not_modelled, *(f"{each.name} {each.reason}" for each in unknown)]
    return fields | ({"fusions_reason": "; ".join(filter(None, reasons))} if any(reasons) else {})


def fusion_rows(pairs: PairScanner, item: Decoded) -> list[Row]:
    """A dash is for a CPU that lacks the fusion."""
    return [
        (
            f"{each.name} with the previous",
            [WORDS[each.holds] if each.name in own else "-" for own in pairs.enabled],
        )
        for each in results(item)
        if each.holds is not False
    ]


def fusion_reasons(item: Decoded) -> list[str]:
    return [f"{each.name} {each.reason}" for each in results(item) if each.reason]


def fusion_trees(panel: Panel, column: int, item: Decoded) -> list[str]:
    if not isinstance(item, Paired):
        return []
    enabled = panel.pairs.enabled[column].values()
    reasons = explain_fusions(panel.evaluators[column], enabled, item.previous, item.inst)
    return [reason.tree() for reason in reasons]


def not_modelled_note(pairs: PairScanner) -> list[str]:
    reason = pairs.model.fusions.not_modelled
    return [f"Macro fusion is {reason}."] if reason else []


def _by_outcome(pairs: PairScanner, name: str) -> dict[str, Counter[str]]:
    """The pairs of opcodes under "true", "unknown", or what stops a near miss."""
    outcomes: dict[str, Counter[str]] = {"true": Counter()}
    for (result, first, second), times in pairs.counts.items():
        if result.name == name:
            outcome = result.obstacle or ("true" if result.holds else "unknown")
            outcomes.setdefault(outcome, Counter())[f"{first} {second}"] += times
    return dict(sorted(outcomes.items(), key=lambda each: (each[0] != "true", each[0])))


def summary_rows(pairs: PairScanner) -> Iterator[Row]:
    def cells(name: str, number: int) -> list[str]:
        return [f"{number:,}" if name in own else "-" for own in pairs.enabled]

    for name in sorted({name for own in pairs.enabled for name in own}):
        for outcome, counter in _by_outcome(pairs, name).items():
            titles = {"true": name, "unknown": f"{name}: unknown"}
            yield titles.get(outcome, f"{name}: near miss, {outcome}"), cells(name, counter.total())
            yield from ((f"  {each}", cells(name, times)) for each, times in _most_first(counter))


def summary_fields(pairs: PairScanner, column: int) -> dict[str, object]:
    def counts(counter: Counter[str]) -> dict[str, object]:
        return {"count": counter.total(), "opcodes": dict(_most_first(counter))}

    section = {}
    for name in pairs.enabled[column]:
        outcomes = _by_outcome(pairs, name)
        answers: list[str] = [each for each in ("true", "unknown") if each in outcomes]
        own = {each: counts(outcomes.pop(each)) for each in answers}
        obstacles = {obstacle: counter.total() for obstacle, counter in outcomes.items()}
        own["near_miss"] = counts(sum(outcomes.values(), Counter())) | {"stopped_by": obstacles}
        section[name] = own
    fields = fusion_fields(pairs, column, None)
    return fields if fields["fusions"] is None else fields | {"fusions": section}


def _most_first(counter: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counter.items(), key=lambda each: (-each[1], each[0]))
