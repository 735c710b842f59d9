"""A comparison as text, Markdown or JSON."""

import re
import textwrap
from collections.abc import Callable, Hashable, Iterator

import msgspec
from msgspec import Struct

from schedpred.diff.impact import Impact, Tally
from schedpred.diff.results import Answer, Change, Comparison, HookAnswer, OneSided, Undecided
from schedpred.diff.wording import case, cpu_prefix, headline, opcodes_phrase, spell
from schedpred.interpret.phrasing import count, phrase, some
from schedpred.query.answers import Resolution
from schedpred.query.examples import Shown
from schedpred.support.grouping import group_by

# A list longer than this is cut in text and Markdown. JSON has it whole.
MAX_LISTED = 120
# GitHub refuses a comment of more than 65,536 characters.
MAX_MARKDOWN = 60_000


class Review(Struct):
    comparison: Comparison
    # One for each change.
    examples: list[Shown]
    impact: Impact | None = None
    cpp_diff: str | None = None

    def rows(self) -> Iterator[tuple[Change, Shown, Tally | None]]:
        for number, change in enumerate(self.comparison.changes):
            tally = self.impact.by_change[number] if self.impact else None
            yield change, self.examples[number], tally


def as_json(review: Review) -> str:
    comparison = review.comparison
    document: dict[str, object] = {
        "changes": [_json_change(*row) for row in review.rows()],
        "undecided": comparison.undecided,
        "only_old": comparison.only_old,
        "only_new": comparison.only_new,
    }
    if review.impact:
        total = msgspec.structs.asdict(review.impact.total)
        document["on"] = {"instructions": review.impact.instructions, **total}
    if review.cpp_diff is not None:
        document["cpp_diff"] = review.cpp_diff
    return msgspec.json.format(msgspec.json.encode(document), indent=1).decode() + "\n"


def _json_change(change: Change, example: Shown, tally: Tally | None) -> dict[str, object]:
    def value(answer: Answer) -> object:
        if isinstance(answer, Resolution):
            return {k: v for k, v in msgspec.structs.asdict(answer).items() if k != "decided"}
        return answer.value if isinstance(answer, HookAnswer) else answer

    fields = {
        "subject": change.subject,
        "kind": change.kind,
        "cpus": change.cpus,
        "forms": change.forms,
        "opcodes": change.opcodes,
        "when": phrase(change.condition),
        "old": value(change.old),
        "new": value(change.new),
        "example": example,
        "rests_on": change.rests_on,
        "usual": change.usual,
    }
    if isinstance(change.old, HookAnswer) and isinstance(change.new, HookAnswer):
        fields |= {"old_mask": change.old.mask, "new_mask": change.new.mask}
    return fields | ({"on": tally} if tally else {})


def as_text(review: Review, paint: Callable[[str, str], str]) -> str:
    def listing(names: list[str]) -> list[str]:
        indent = {"initial_indent": "  ", "subsequent_indent": "  "}
        lines = textwrap.wrap(some(names, MAX_LISTED), 100, break_on_hyphens=False, **indent)  # type: ignore[arg-type]
        return lines if len(names) > 1 else []

    comparison, lines = review.comparison, []
    for title, opcodes, cases in _blocks(review):
        lines += [paint(title, "bold"), *listing(opcodes)]
        for heading, details in cases:
            indent = "    " if heading else "  "
            lines += [f"  {heading}"] if heading else []
            lines += [f"{indent}{label}: {text}" for label, text in details]
        lines.append("")
    for each in comparison.undecided:
        lines += [paint(_undecided(each, comparison), "yellow"), *listing(each.opcodes), ""]
    lines += _closing(review)
    return "\n".join(lines) + "\n" + (f"\n{review.cpp_diff}" if review.cpp_diff else "")


def as_markdown(review: Review) -> str:
    def listing(names: list[str]) -> list[str]:
        block = _fenced(textwrap.fill(some(names, MAX_LISTED), 100, break_on_hyphens=False))
        return [_folded(count(len(names), "opcode"), block)] if len(names) > 1 else []

    comparison = review.comparison
    sections = []
    for title, opcodes, cases in _blocks(review):
        bullets = []
        for heading, details in cases:
            indent = "  " if heading else ""
            bullets += [f"- {_escaped(heading)}"] if heading else []
            bullets += [f"{indent}- {_escaped(label)}: {_code(text)}" for label, text in details]
        sections.append([f"**{_escaped(title)}**", "\n".join(bullets), *listing(opcodes)])
    for each in comparison.undecided:
        sections.append([f"**{_escaped(_undecided(each, comparison))}**", *listing(each.opcodes)])
    if review.cpp_diff:
        sections.append([_folded("Generated C++", _fenced(review.cpp_diff, "diff"))])
    text = "\n\n".join(["### Scheduling predicates", *map(_escaped, _closing(review))]) + "\n"
    for number, section in enumerate(sections):
        if len(text) + len(more := "\n" + "\n\n".join(section) + "\n") > MAX_MARKDOWN:
            left_out = count(len(sections) - number, "more section")
            return f"{text}\n{left_out} would not fit in a comment; the text format has them all.\n"
        text += more
    return text


_Case = tuple[str, list[tuple[str, str]]]


def _blocks(review: Review) -> Iterator[tuple[str, list[str], list[_Case]]]:
    """A headline, its opcodes and its cases. A lone case has no heading of its own."""

    def block(number: int, change: Change) -> Hashable:
        shared = change.subject, *change.cpus, *change.opcodes, *change.forms
        return shared if change.kind == "variant" else number

    for rows in group_by((block(n, row[0]), row) for n, row in enumerate(review.rows())).values():
        changes = [change for change, _, _ in rows]
        cases = [(case(row[0]) if len(rows) > 1 else "", list(_details(*row))) for row in rows]
        yield headline(changes, review.comparison.cpus), changes[0].opcodes, cases


def _details(change: Change, example: Shown, tally: Tally | None) -> Iterator[tuple[str, str]]:
    yield "example", example.assembly or example.text
    if (answers := f"{spell(change.old)} -> {spell(change.new)}") != (
        f"{spell(change.before)} -> {spell(change.after)}"
    ):
        yield "on the example", answers
    for code in change.rests_on:
        yield "rests on opaque C++", " ".join(code.split())
    if tally:
        yield "in the given code", _tally(tally)


def _tally(tally: Tally) -> str:
    sure = count(tally.changed, "instruction")
    return f"{sure}, and perhaps {tally.unknown:,} more" if tally.unknown else sure


def _undecided(each: Undecided, comparison: Comparison) -> str:
    opcodes = opcodes_phrase(each.opcodes)
    cpus = cpu_prefix(each.cpus, comparison.cpus)
    return f"{cpus}{each.subject} is undecided for {opcodes}: {each.reason}"


def _closing(review: Review) -> list[str]:
    comparison = review.comparison
    lines = [*_one_sided("old", comparison.only_old), *_one_sided("new", comparison.only_new)]
    if review.impact:
        instructions = f"{review.impact.instructions:,}"
        lines.append(
            f"Answers change for {_tally(review.impact.total)} of the {instructions} given."
        )
    compared = f"; {len(comparison.cpus)} CPUs compared" if len(comparison.cpus) > 1 else ""
    if comparison.changes or comparison.undecided:
        undecided = f", {len(comparison.undecided):,} undecided" if comparison.undecided else ""
        return [*lines, f"{count(len(comparison.changes), 'change')}{undecided}{compared}."]
    scope = "" if comparison.found_nothing() else " in what both have"
    return [*lines, f"No change{scope}{compared}."]


def _one_sided(side: str, only: OneSided) -> Iterator[str]:
    nouns = {"cpus": "CPU", "opcodes": "opcode", "hooks": "hook", "predicates": "TII predicate"}
    for field, noun in nouns.items():
        if names := getattr(only, field):
            yield f"Only in the {side} model, {count(len(names), noun)}: {some(names, 6)}"


def _escaped(text: str) -> str:
    """Plain text that Markdown, its HTML and GitHub's mentions leave alone."""
    return re.sub(
        r"[\\`*\[\]<>&|~#@!$]|(?<![^\W_])_|_(?![^\W_])|:(?=[/\w])",
        lambda m: f"&#{ord(m[0])};",
        " ".join(text.split()),
    )


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, *(len(run) + 1 for run in re.findall("`*", text)))


def _code(text: str) -> str:
    text = " ".join(text.split())
    padding = " " if "`" in text else ""
    return f"{_ticks(text, 1)}{padding}{text}{padding}{_ticks(text, 1)}"


def _fenced(text: str, language: str = "") -> str:
    return f"{_ticks(text, 3)}{language}\n{text.rstrip()}\n{_ticks(text, 3)}"


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
