"""A comparison as text, Markdown or JSON."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

import msgspec

from schedpred.diff.fusion_formats import fusion_json
from schedpred.diff.impact import Impact
from schedpred.diff.page import Item, Review, page_of
from schedpred.diff.results import Change, HookAnswer, roots_json
from schedpred.interpret.phrasing import count, phrase, some
from schedpred.query.answers import Resolution
from schedpred.query.examples import Shown
from schedpred.view.outline import WIDTH, Entry, printable, wrapped

# Unless all is asked for, text cuts a list of opcodes at about this many characters.
MAX_LISTED = 280
# Markdown folds a longer list, and cuts one that is longer still.
MAX_UNFOLDED_OPCODES = 6
MAX_FOLDED_OPCODES = 120
# With more rows than this in all, Markdown folds each section and text cuts lists sooner.
MAX_UNFOLDED_ROWS = 15
# GitHub refuses a comment of more than 65,536 characters.
MAX_MARKDOWN = 60_000


def as_json(review: Review) -> str:
    comparison, impact = review.comparison, review.impact
    examples = zip(comparison.changes, review.show_examples(comparison.changes), strict=True)
    document: dict[str, object] = {
        "changes": [
            *(_json_change(change, example, impact) for change, example in examples),
            *(
                fusion_json(change, pair) | ({"on": impact.pairs(change)} if impact else {})
                for change, pair in zip(comparison.fusions.changes, review.pairs, strict=True)
            ),
        ],
        "undecided": comparison.undecided,
        "not_compared": comparison.not_compared,
        "build_errors": comparison.build_errors,
        "only_old": comparison.only_old,
        "only_new": comparison.only_new,
        "models": comparison.pairings,
        "new_models": comparison.new_models,
    }
    if impact:
        total = msgspec.structs.asdict(impact.total)
        document["on"] = {"instructions": impact.instructions, **total, "blocks": impact.blocks}
    if review.cpp_diff is not None:
        document["cpp_diff"] = review.cpp_diff
    return msgspec.json.format(msgspec.json.encode(document), indent=1).decode() + "\n"


def _json_change(change: Change, example: Shown | None, impact: Impact | None) -> dict[str, object]:
    old, new = change.witness.old, change.witness.new
    masks: dict[str, object] = {}
    if isinstance(old, HookAnswer) and isinstance(new, HookAnswer):
        masks, old, new = {"old_mask": old.mask, "new_mask": new.mask}, old.value, new.value
    elif isinstance(old, Resolution) and isinstance(new, Resolution):
        old, new = _json_class(old), _json_class(new)
    return {
        "subject": change.subject,
        "kind": change.kind,
        "cpus": change.cpus,
        "roots": roots_json(change.roots),
        "forms": change.forms,
        "opcodes": change.opcodes,
        "unavailable": change.unavailable,
        "when": phrase(change.condition),
        "differences": [{"what": d.what, "old": d.old, "new": d.new} for d in change.differences],
        "old": old,
        "new": new,
        **masks,
        "example": example,
        "rests_on": change.rests_on,
        "usual": change.usual,
        **({"inert": change.inert} if change.inert else {}),
        **({"on": impact.of([change])} if impact else {}),
    }


def _json_class(resolution: Resolution) -> dict[str, object]:
    figures = resolution.figures.as_json() if resolution.figures else {}
    return {"variants": resolution.variants, **figures, "reason": resolution.reason}


def as_text(review: Review, paint: Callable[[str, str], str], whole: bool) -> str:
    def entry(item: Item) -> Entry:
        children = [Entry(_listed(item.opcodes, width) + _apart(item))] if item.opcodes else []
        for heading, details in item.cases:
            lines = [Entry(f"{label}: {text}") for label, text in details]
            children += [Entry(heading, lines)] if heading else lines
        return Entry(item.text, children)

    page = page_of(review, whole)
    is_long = sum(len(each.items) for each in page.sections) > MAX_UNFOLDED_ROWS
    width = None if whole else MAX_LISTED // 4 if is_long else MAX_LISTED
    blocks = [
        list(wrapped(page.opening)),
        *(
            [
                paint(printable(title), "bold"),
                *wrapped(map(entry, items), 1),
            ]
            for title, items, _ in page.sections
        ),
        list(wrapped(page.closing)),
    ]
    text = "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
    return text + (f"\n{review.cpp_diff}" if review.cpp_diff else "")


def _apart(item: Item) -> str:
    return f" (and {item.unavailable:,} that the CPUs cannot run)" if item.unavailable else ""


def _listed(opcodes: Sequence[str], width: int | None) -> str:
    ends = accumulate(len(each) + len(", ") for each in opcodes[:width])
    fitting = len(opcodes) if width is None else sum(end <= width for end in ends)
    return some(opcodes, max(1, fitting))


def as_markdown(review: Review, whole: bool = False) -> str:
    page = page_of(review, whole)
    lead = "\n".join(_bullets([*page.opening, *page.closing]))
    text = f"### Scheduling changes\n\n{lead}\n"
    fold = sum(len(each.items) for each in page.sections) > MAX_UNFOLDED_ROWS
    sections = []
    for title, items, _ in page.sections:
        body = "\n".join(line for item in items for line in _markdown_item(item, whole))
        sections.append(
            _folded(_escaped(title), body) if fold else f"**{_escaped(title)}**\n\n{body}"
        )
    if review.cpp_diff:
        sections.append(_folded("Generated C++", _fenced(review.cpp_diff, "diff")))
    for number, section in enumerate(sections):
        if len(text) + len(section) > MAX_MARKDOWN and not whole:
            left_out = count(len(sections) - number, "more section")
            return f"{text}\n{left_out} would not fit in a comment; --all shows them.\n"
        text += f"\n{section}\n"
    return text


def _bullets(entries: Sequence[Entry], indent: str = "") -> Iterator[str]:
    for entry in entries:
        yield f"{indent}- {_escaped(entry.text)}"
        yield from _bullets(entry.children, f"{indent}  ")


def _markdown_item(item: Item, whole: bool) -> Iterator[str]:
    yield f"- {_escaped(item.text)}"
    if 0 < len(item.opcodes) <= MAX_UNFOLDED_OPCODES:
        yield f"  - {', '.join(map(_code, item.opcodes))}{_apart(item)}"
    for heading, details in item.cases:
        if heading:
            yield f"  - {_escaped(heading)}"
        indent = "    " if heading else "  "
        yield from (f"{indent}- {_escaped(label)}: {_code(text)}" for label, text in details)
    if len(item.opcodes) > MAX_UNFOLDED_OPCODES:
        names = some(item.opcodes, len(item.opcodes) if whole else MAX_FOLDED_OPCODES)
        block = _fenced(textwrap.fill(names + _apart(item), WIDTH, break_on_hyphens=False))
        yield textwrap.indent(f"{_folded('Opcodes', block)}\n", "  ")


def _escaped(text: str) -> str:
    """Plain text that Markdown, its HTML and GitHub's mentions leave alone."""
    # Arrows, line numbers and lists of figures mean nothing to Markdown, and stay readable.
    harmless = r" -> |:\d+(?=[,)])|\[\d+(?:, \d+)*\](?![(\[:])"
    markup = r"[\\`*\[\]<>&|~#@!$]|(?<![^\W_])_|_(?![^\W_])|:(?=[/\w])"
    return re.sub(
        f"({harmless})|{markup}", lambda m: m[1] or f"&#{ord(m[0])};", " ".join(text.split())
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
