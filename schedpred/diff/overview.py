"""The lines before and after the changes: what moves, in which direction, and what was compared."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

from schedpred.diff.results import Comparison, ModelSummary, OneSided, Pairing, Trend
from schedpred.diff.sections import ChangeRow, Section, counted
from schedpred.diff.wording import cpus_phrase, move_title, opcode_count
from schedpred.interpret.phrasing import count, some
from schedpred.support.errors import Location, place
from schedpred.support.grouping import group_by
from schedpred.view.outline import WIDTH, Entry

MOST_MODELS = 8
MOST_NOTES = 8
MOST_SUMMARIES = 2
_TRENDS = {
    Trend.SLOWER: "slower",
    Trend.FASTER: "faster",
    Trend.BOTH: "mixed",
    Trend.VALIDITY: "with a class on one side only",
    Trend.NEITHER: "otherwise",
}


def _cut(entries: list[Entry], most: int, noun: str, whole: bool) -> list[Entry]:
    if whole or len(entries) <= most + 1:
        return entries
    return [*entries[:most], Entry(f"... and {count(len(entries) - most, f'more {noun}')}")]


def opening(
    comparison: Comparison, sections: Sequence[Section], whole: bool, linked: bool
) -> list[Entry]:
    rows = group_by((each, row) for s in sections for row in s.rows for each in row.pairings)
    moves = [each for each in comparison.pairings if each.moved and comparison.baseline is None]
    edited = sorted(
        (each for each in rows if each not in moves), key=lambda each: -len(counted(rows[each])[0])
    )
    lines = [_model(each, rows[each], comparison) for each in edited]
    new_models = [_new_model(each, linked) for each in comparison.new_models]
    if len(new_models) > MOST_SUMMARIES and not whole:
        new_models = [Entry(each.text, (), each.location) for each in new_models]
    return [
        *_build_errors(comparison, whole, linked),
        *_cut([_move(each, rows.get(each, [])) for each in moves], 2 * MOST_MODELS, "move", whole),
        *_cut(new_models, MOST_MODELS, "new model", whole),
        *_cut(lines, MOST_MODELS, "model", whole),
        *_largest_moves(sections, name_models=len(rows) > 1),
    ]


def _build_errors(comparison: Comparison, whole: bool, linked: bool) -> Iterator[Entry]:
    errors = [
        Entry(each.message, (), at) if linked else Entry(f"{place(at)}: {each.message}")
        for each in comparison.build_errors
        for at in [Location(each.file, each.line)]
    ]
    if errors:
        yield Entry("llvm-tblgen rejects the new side:", _cut(errors, MOST_NOTES, "error", whole))


def _move(pairing: Pairing, rows: Sequence[ChangeRow]) -> Entry:
    verb = "moves" if len(pairing.cpus) == 1 else "move"
    cpus = some(pairing.cpus, 8)
    title = f"{cpus} {verb} from {pairing.old} to {pairing.new}"
    return Entry(title, [Entry(_tally(pairing, rows))])


def _model(pairing: Pairing, rows: Sequence[ChangeRow], comparison: Comparison) -> Entry:
    name = f"{pairing.new} ({some(pairing.cpus, 16)})"
    if comparison.baseline is not None:
        name = f"{move_title(pairing, comparison)} ({pairing.old} -> {pairing.new})"
    line = f"{name}: {(tally := _tally(pairing, rows))}"
    return Entry(line) if len(line) <= WIDTH else Entry(name, [Entry(tally)])


def _tally(pairing: Pairing, rows: Sequence[ChangeRow]) -> str:
    changes = [
        change for row in rows for case in row.cases for change in case if change.pairing is pairing
    ]
    trends: dict[str, int] = {}
    unavailable: set[str] = set()
    for change in changes:
        trend = reduce(or_, (each.trend.value for each in change.differences), 0)
        unavailable.update(change.unavailable)
        for opcode in set(change.opcodes).difference(change.unavailable):
            trends[opcode] = trends.get(opcode, 0) | trend
    unavailable -= trends.keys()
    parts = []
    if trends:
        counts = Counter(each & Trend.BOTH.value or each for each in trends.values())
        ways = [
            (counts[trend.value], word) for trend, word in _TRENDS.items() if counts[trend.value]
        ]
        how = ", ".join(f"{number:,} {word}" for number, word in ways)
        opcodes = count(len(trends), "opcode")
        change_verb = "changes" if len(trends) == 1 else "change"
        if counts.keys() in ({Trend.SLOWER.value}, {Trend.FASTER.value}):
            parts.append(f"{opcodes} {ways[0][1]}")
        elif counts.keys() == {Trend.NEITHER.value}:
            parts.append(f"{opcodes} {change_verb}")
        else:
            parts.append(f"{opcodes} {change_verb} ({how})")
    if unavailable:
        parts.append(
            f"{len(unavailable):,} more that the CPUs cannot run"
            if trends
            else f"only {opcode_count((), unavailable)}"
        )
    parameters = [each for each in changes if each.kind == "parameter"]
    if len(parameters) == 1:
        owner = "" if parameters[0].subject == pairing.new else f"{parameters[0].subject} "
        parts.append(owner + ", ".join(map(str, parameters[0].differences)))
    elif parameters:
        parts.append(f"{len(parameters):,} parameters change")
    return "; ".join(parts) or "no figure changes"


def _largest_moves(sections: Sequence[Section], name_models: bool) -> list[Entry]:
    moves = [
        (difference, row)
        for section in sections
        for row in section.rows
        for difference in [
            max((d for case in row.cases for d in case[0].differences), key=lambda d: d.cycles)
        ]
        if row.opcodes and difference.cycles
    ]
    moves.sort(key=lambda move: -move[0].cycles)
    lines = [
        f"{difference} for {some(row.opcodes, 1)}"
        + (f" on {some([each.new for each in row.pairings], 1)}" if name_models else "")
        for difference, row in moves[:3]
    ]
    if len(moves) > 5:
        return [Entry("Largest moves:", list(map(Entry, lines)))]
    return [Entry(f"Largest move: {lines[0]}")] if moves else []


def _new_model(summary: ModelSummary, linked: bool) -> Entry:
    def fields(values: dict[str, object]) -> str:
        return ", ".join(f"{name} {str(value).lower()}" for name, value in values.items())

    covered = ", ".join(f"{number:,} by {rule}" for rule, number in summary.covered.items())
    uncovered = f"{count(len(summary.uncovered), 'opcode')}: {some(summary.uncovered, 6)}"
    facts = {
        "parameters": fields(summary.parameters),
        "left at the default": fields(summary.defaults),
        count(len(summary.resources), "resource"): some(summary.resources, 8),
        f"covers {count(sum(summary.covered.values()), 'opcode')}": covered,
        "default latency, for want of a class": uncovered if summary.uncovered else "no opcode",
    }
    where = "" if linked else f" ({place(summary.location)})"
    return Entry(
        f"New model {summary.name}{where} for {some(summary.cpus, 8)}",
        [Entry(f"{label}: {text}") for label, text in facts.items() if text],
        summary.location if linked else None,
    )


def caveats(comparison: Comparison, whole: bool) -> list[Entry]:
    """What makes the exit status 1 without being a change."""
    undecided = [
        Entry(
            f"{each.subject} is undecided for {some(each.opcodes, 4)}"
            + (f" on {cpus_phrase(each.cpus, comparison, 3)}" if each.cpus else "")
            + f": {each.reason}"
        )
        for each in comparison.undecided
    ]
    skipped = [
        Entry(
            (f"{cpus_phrase(each.cpus, comparison, 3)}: " if each.cpus else "")
            + each.reason
            + (f" ({some(each.opcodes, 4)})" if each.opcodes else "")
        )
        for each in comparison.not_compared
    ]
    return [
        *_cut(undecided, MOST_NOTES, "undecided question", whole),
        *([Entry("Not compared:", _cut(skipped, MOST_NOTES, "item", whole))] if skipped else []),
        *_one_sided("old", comparison.only_old),
        *_one_sided("new", comparison.only_new),
    ]


def _one_sided(side: str, only: OneSided) -> Iterator[Entry]:
    nouns = {"cpus": "CPU", "opcodes": "opcode", "hooks": "hook", "predicates": "TII predicate"}
    for field, noun in nouns.items():
        if names := getattr(only, field):
            yield Entry(f"Only in the {side} model, {count(len(names), noun)}: {some(names, 6)}")


def renames(comparison: Comparison, whole: bool) -> list[Entry]:
    entries = []
    for pairing in (each for each in comparison.pairings if each.renamed and not each.moved):
        lines = [
            f"{count(len(names), noun)}: "
            + some([f"{old} -> {new}" for old, new in names.items()], len(names) if whole else 2)
            for noun, names in pairing.renamed.items()
        ]
        entries.append(Entry(f"Renamed in {pairing.new}:", list(map(Entry, lines))))
    return _cut(entries, MOST_NOTES, "model", whole)


def verdict(comparison: Comparison) -> list[Entry]:
    """The last lines. Without a change, they say what was compared."""
    cpus = comparison.cpus
    compared = f"{count(len(cpus), 'CPU')} compared"
    if comparison.changes or comparison.fusions.changes:
        changed = {
            cpu for each in comparison.changes if each.kind != "predicate" for cpu in each.cpus
        }
        changed.update(cpu for each in comparison.fusions.changes for cpu in each.cpus)
        same = len(cpus) - len(changed)
        rest = f"; {same:,} of them with no change." if same and changed else "."
        return [Entry(compared + rest)] if len(cpus) > 1 else []
    if comparison.undecided or comparison.not_compared:
        first = "Nothing differs in what could be compared"
    elif comparison.build_errors:
        first = "Nothing else differs"
    else:
        first = "No change" if comparison.found_nothing() else "No change in what both have"
    scope = "hooks, predicates, and the variants and classes that both sides record"
    if comparison.pairings and all(each.whole for each in comparison.pairings):
        scope = (
            f"the classes and itineraries of {count(comparison.opcodes, 'opcode')}, "
            "machine models, hooks and predicates"
        )
    return [
        Entry(f"{first}; {compared}." if cpus[1:] else f"{first}."),
        Entry(f"Compared: {scope}."),
    ]
