"""A comparison as headings and lines, which the text and Markdown formats print."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from msgspec import Struct

from schedpred.diff import overview, wording
from schedpred.diff.fusion_formats import fusion_details, fusion_sentence
from schedpred.diff.impact import BlockChange, Impact, Tally
from schedpred.diff.results import Change, Comparison, FusionChange, Root
from schedpred.diff.sections import ChangeRow, Section, counted, sections_of
from schedpred.interpret.phrasing import count, some
from schedpred.query.class_words import number, pressure_words
from schedpred.query.examples import Shown
from schedpred.support.errors import Location
from schedpred.support.grouping import group_by
from schedpred.view.outline import Entry

# Unless all is asked for, a section shows this many rows and a row this many cases.
MOST_ROWS = 10
MOST_CASES = 4
MOST_SECTIONS = 100
T = TypeVar("T")


class Review(Struct):
    comparison: Comparison
    # The example of each change, or None for one that holds for every instruction.
    show_examples: Callable[[Sequence[Change]], list[Shown | None]]
    # One for each change to a fusion.
    pairs: list[Shown]
    impact: Impact | None = None
    cpp_diff: str | None = None


class Item(Struct):
    """A row in words."""

    text: str
    opcodes: Sequence[str] = ()
    # Headings, which are empty for a lone case, each with labelled code.
    cases: Sequence[tuple[str, Sequence[tuple[str, str]]]] = ()
    # How many more opcodes the CPUs cannot run.
    unavailable: int = 0
    row: ChangeRow | None = None


class Chapter(NamedTuple):
    """A section in words."""

    title: str
    items: list[Item]
    places: list[Location]


class ReviewText(Struct):
    opening: list[Entry]
    sections: list[Chapter]
    closing: list[Entry]


def page_of(review: Review, whole: bool, linked: bool = False) -> ReviewText:
    """With `linked`, files and lines stand beside the text and not in it."""
    comparison = review.comparison
    sections = sections_of(comparison, joined=not whole)
    name_models = len({each for section in sections for each in section.pairings}) > 1
    # Where there are too many, those that reach the most opcodes are shown, in the same order.
    by_reach = sorted(sections, key=lambda each: (each.move is None, -_reach(each)))
    kept = set(_first(by_reach, MOST_SECTIONS, whole))
    shown = [(each, _shown_rows(each, whole)) for each in sections if each in kept]
    cases = (_first(row.cases, MOST_CASES, whole) for _, rows in shown for row in rows)
    changes = [case[0] for each in cases for case in each]
    examples = dict(zip(changes, review.show_examples(changes), strict=True))

    def details(case: list[Change]) -> Iterator[tuple[str, str]]:
        if example := examples[case[0]]:
            yield "example", example.assembly or example.text
        if case[0].inert:
            yield "no effect in llvm-mca", case[0].inert
        for code in case[0].rests_on:
            yield "rests on opaque C++", " ".join(code.split())
        if review.impact and (tally := review.impact.of(case)) != Tally():
            yield "in the given code", _tally(tally)

    def item(row: ChangeRow, section: Section) -> Item:
        subject, opcodes = wording.subject_of(row)
        first = _first(row.cases, MOST_CASES, whole)
        if len(row.cases) == 1:
            subject = wording.sentence(row, section)
        cases = [(wording.case(c[0]) if first[1:] else "", list(details(c))) for c in first]
        if left_out := len(row.cases) - len(first):
            cases.append((f"... and {count(left_out, 'more case')}", []))
        if len(row.pairings) < len(section.pairings) and row.pairings:
            subject = f"{some([each.new for each in row.pairings], 3)}, {subject}"
        return Item(subject, opcodes, cases, len(row.unavailable) if row.opcodes else 0, row)

    def items(section: Section, rows: list[ChangeRow]) -> list[Item]:
        found = [item(row, section) for row in rows]
        if rest := list(set(section.rows).difference(rows)):
            ways = f"... and {count(len(rest), 'more line')}"
            opcodes = counted(rest)
            found.append(
                Item(f"{ways}, on {wording.opcode_count(*opcodes)}" if any(opcodes) else ways)
            )
        return found

    closing = [*overview.renames(comparison, whole), *overview.caveats(comparison, whole)]
    if left_out := len(sections) - len(shown):
        closing.insert(0, Entry(f"... and {count(left_out, 'more edit')}; --all shows them."))
    opening = overview.opening(comparison, sections, whole, linked)
    closing += _impact(review.impact)
    has_changes = comparison.changes or comparison.fusions.changes
    (closing if has_changes else opening).extend(overview.verdict(comparison))
    chapters = [
        Chapter(
            wording.heading(each, comparison, name_models, linked),
            items(each, rows),
            _places(each.roots),
        )
        for each, rows in shown
    ]
    return ReviewText(opening, [*chapters, *_fusions(review, linked)], closing)


def _places(roots: Sequence[Root]) -> list[Location]:
    return wording.places(roots)[: wording.MOST_PLACES]


def _fusions(review: Review, linked: bool) -> Iterator[Chapter]:
    comparison = review.comparison
    changes = zip(comparison.fusions.changes, review.pairs, strict=True)
    by_cpus = group_by((tuple(change.cpus), (change, pair)) for change, pair in changes)

    def item(change: FusionChange, pair: Shown) -> Item:
        details = fusion_details(change, pair)
        if review.impact and (tally := review.impact.pairs(change)) != Tally():
            details.append(("in the given code", _tally(tally, "pair")))
        return Item(fusion_sentence(change), (), [("", details)])

    for cpus, own in by_cpus.items():
        roots = list(dict.fromkeys(change.root for change, _ in own))
        where = f" on {wording.cpus_phrase(cpus, comparison)}" if cpus else ""
        title = f"{wording.edits(roots, linked)}: macro fusion{where}"
        yield Chapter(title, [item(*each) for each in own], _places(roots))


def _reach(section: Section) -> float:
    if any(row.cases[0][0].kind == "parameter" for row in section.rows):
        return math.inf
    return sum(len(row.opcodes) for row in section.rows)


def _first(things: list[T], most: int, whole: bool) -> list[T]:
    return things if whole or len(things) <= most + 1 else things[:most]


def _shown_rows(section: Section, whole: bool) -> list[ChangeRow]:
    """Between two models, neither parameters nor idioms may crowd out the figures."""
    if section.move is None:
        return _first(section.rows, MOST_ROWS, whole)
    kinds = group_by((row.cases[0][0].topic, row) for row in section.rows)
    return [row for rows in kinds.values() for row in _first(rows, MOST_ROWS, whole)]


def _tally(tally: Tally, noun: str = "instruction") -> str:
    sure = count(tally.changed, noun)
    return f"{sure}, and perhaps {tally.unknown:,} more" if tally.unknown else sure


def _impact(impact: Impact | None) -> list[Entry]:
    if impact is None:
        return []
    total = f"Answers change for {_tally(impact.total)} of the {impact.instructions:,} given."
    if impact.fusions.by_change:
        total += f" Fusions change for {_tally(impact.pairs(), 'pair')}."
    return [Entry(total), *map(_block, impact.blocks)]


def _block(block: BlockChange) -> Entry:
    old, new = block.old, block.new

    def pair(before: object, after: object) -> str:
        return f"{before}" if before == after else f"{before} -> {after}"

    bound = pair(number(old.rthroughput), number(new.rthroughput))
    limit = pair((block.renamed or {}).get(old.limit, old.limit), new.limit)
    lines = [f"Block RThroughput {bound}, set by {limit}; micro-ops {pair(old.uops, new.uops)}"]
    if block.renamed is None:
        for side, own in (("old", old), ("new", new)):
            pressure = pressure_words(own.pressure)
            lines.append(f"{side} pressure: {pressure or 'none'}")
    else:
        was = {block.renamed.get(name, name): cycles for name, cycles in old.pressure.items()}
        units = (
            f"{name} {pair(number(was.get(name, 0)), number(new.pressure.get(name, 0)))}"
            for name in {**new.pressure, **was}
        )
        lines.append(f"pressure: {', '.join(units) or 'none'}")
    if old.unknown or new.unknown:
        lines.append(f"instructions left out, having no class: {pair(old.unknown, new.unknown)}")
    return Entry(f"{block.file} on {some(block.cpus, 3)}:", list(map(Entry, lines)))
