"""`diff --format html`: the report's page, with the old and the new scheduling models in pairs."""

from collections.abc import Sequence
from contextlib import ExitStack

from schedpred.diff.page import Item, Review, page_of
from schedpred.diff.results import CLASS_KINDS
from schedpred.diff.sides import Sides
from schedpred.support.grouping import group_by
from schedpred.view.page_columns import Column
from schedpred.view.page_sources import PastFiles, QuotedSources
from schedpred.view.report import Data, HtmlPage
from schedpred.view.statements import Statements


def as_html(
    review: Review, sides: Sides, models: Sequence[str], base: str | None, whole: bool
) -> str:
    """`models` are the user's names for the two sides, or for the one that both come from."""
    with ExitStack() as resources:
        past = None if base is None else PastFiles(models[0], base, resources)
        title = _title(review, models, base)
        return _render(review, sides, QuotedSources(models, past), title, whole)


def _render(review: Review, sides: Sides, sources: QuotedSources, title: str, whole: bool) -> str:
    comparison = review.comparison
    changes = group_by((each.pairing, each) for each in comparison.changes)
    one_sided = [*comparison.only_old.opcodes, *comparison.only_new.opcodes]
    pairings = [
        each
        for each in sorted(comparison.pairings, key=lambda each: each.new.casefold())
        if each in changes or one_sided or comparison.baseline
    ]
    old, new = Statements(sides.old), Statements(sides.new)
    columns = []
    for each in pairings:
        before = [comparison.baseline] if comparison.baseline else each.cpus
        columns.append(Column(old, sides.old.sched_model(before[0]), before, "old"))
        columns.append(Column(new, sides.new.sched_model(each.cpus[0]), each.cpus, "new"))
    added = [m.cpus for m in comparison.new_models if set(m.cpus) <= {*comparison.only_new.cpus}]
    for cpus in added:
        columns.append(Column(old, None, cpus, "old"))
        columns.append(Column(new, sides.new.sched_model(cpus[0]), cpus, "new"))
    page = HtmlPage([sides.old, sides.new], columns, sources)
    pairs = []
    for each in pairings:
        timings = (change for change in changes.get(each, ()) if change.kind in CLASS_KINDS)
        opcodes = {opcode for change in timings for opcode in change.opcodes}
        pairs.append({"changed": page.numbers(opcodes.union(one_sided))})
    pairs += [{"changed": page.numbers(sides.new.target.opcodes)} for _ in added]
    more = {"pairs": pairs, "changes": _changes(review, page, whole), "start": {"differ": "1"}}
    return page.render(title, more)


def _title(review: Review, models: Sequence[str], base: str | None) -> str:
    names = [each.rpartition("/")[2] for each in models]
    if (baseline := review.comparison.baseline) is not None:
        return f"{names[0]}: {baseline} → {review.comparison.cpus[0]}"
    if base is not None:
        return f"{names[0]}: {base} → work tree"
    return " → ".join(names) if names[0] != names[1] else f"{names[0]}: old → new"


def _changes(review: Review, page: HtmlPage, whole: bool) -> Data:
    said, sources = page_of(review, whole, linked=True), page.sources
    baseline = [*filter(None, [review.comparison.baseline])]

    def item(item: Item) -> Data:
        row = item.row
        cpus = {cpu for case in row.cases for c in case for cpu in c.cpus} if row else set()
        return {
            "text": item.text,
            "opcodes": page.numbers([*row.opcodes, *row.unavailable] if row else ()),
            "unavailable": page.numbers(row.unavailable if row else ()),
            "cpus": [*sorted(cpus), *baseline] if cpus else [],
            "cases": item.cases,
        }

    return {
        "opening": list(map(sources.outline, said.opening)),
        "sections": [
            {"heading": (title, list(map(sources.place, places))), "items": list(map(item, items))}
            for title, items, places in said.sections
        ],
        "closing": list(map(sources.outline, said.closing)),
        "cpp": review.cpp_diff,
    }
