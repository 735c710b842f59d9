"""What `eval` prints for a single instruction, or with --explain: CPUs side by side."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from textwrap import indent

from schedpred.cli import fusions
from schedpred.cli.columns import Rows, cpu_table
from schedpred.cli.listing import Listing
from schedpred.cli.output import paint
from schedpred.cli.verdicts import explanations, frees_of, printable, spans
from schedpred.decode.batch import CACHE_SIZE, Batch, Decoded, Memo
from schedpred.instruction import Inst
from schedpred.interpret.phrasing import some
from schedpred.query import class_words
from schedpred.query.answers import Evaluator, Panel, Verdicts
from schedpred.query.explain import WORDS, describe_uses
from schedpred.query.figures import Figures


def text(
    panel: Panel, batches: Iterable[Batch], asked: Sequence[str], explain: bool
) -> Iterator[bytes]:
    """The details of a lone instruction or of each that is to be explained, and else a listing."""
    batches, first = iter(batches), list[Batch]()
    while sum(len(each.items) for each in first) < 2 and (batch := next(batches, None)):
        first.append(batch)
    if explain or sum(len(each.items) for each in first) < 2:
        return _blocks(panel, chain(first, batches), asked, explain)
    pieces = Listing(panel).pieces(chain(first, batches))
    return (piece.encode(errors="replace") for piece in pieces)


def _blocks(
    panel: Panel, batches: Iterable[Batch], asked: Sequence[str], explain: bool
) -> Iterator[bytes]:
    """Predicates that are false on every CPU are left out, unless `asked` names them."""
    tables: dict[object, str] = {}

    def render(item: Decoded) -> str:
        inst, verdicts = item.inst, panel.verdicts(item.inst)
        frees = [frees_of(panel, inst, each) for each in verdicts if each.masks]
        if (key := (verdicts, str(frees), fusions.results(item))) not in tables:
            tables[key] = _table(panel, item, asked)
        title = paint(printable(item.text or str(inst)), "bold")
        decoded = f"  [{printable(str(inst))}]" if item.text and inst.form == "mc" else ""
        return f": {title}{decoded}{tables[key]}{_trees(panel, item) if explain else ''}"

    rendered = Memo(render, CACHE_SIZE // (20 if explain else 2))
    for batch in panel.pairs.paired(batches, explain):
        for places, items in spans(batch, len(panel.cpus)):
            blocks = zip(map(batch.source, places), map(rendered.__getitem__, items), strict=True)
            yield "".join([source + block for source, block in blocks]).encode(errors="replace")
    if explain:
        yield "".join(f"{note}\n" for note in fusions.not_modelled_note(panel.pairs)).encode()


def _table(panel: Panel, item: Decoded, asked: Sequence[str]) -> str:
    verdicts = panel.verdicts(item.inst)
    rows = [*_rows(panel, item.inst, verdicts, asked), *fusions.fusion_rows(panel.pairs, item)]
    lines = cpu_table(panel.cpus, rows, "  ")
    reasons = dict.fromkeys(
        [
            *map(Evaluator.reason_for_text, panel.representatives, verdicts),
            *fusions.fusion_reasons(item),
        ]
    )
    lines += [f"  ? {reason}" for reason in reasons if reason]
    return "".join(f"\n{line}" for line in lines) + "\n"


def _rows(panel: Panel, inst: Inst, verdicts: Verdicts, asked: Sequence[str]) -> Rows:
    rows: list[tuple[str, Sequence[str]]] = []
    frees = [frees_of(panel, inst, each) for each in verdicts]
    for hook in verdicts[0].hooks:
        rows.append((hook, [WORDS[each.hooks[hook]] for each in verdicts]))
        if any(hook in each for each in frees):
            rows.append(("  frees", [_uses(each[hook]) if hook in each else "-" for each in frees]))
    for name in verdicts[0].predicates:
        cells = [
            WORDS[verdict.predicates[name]] if name in evaluator.relevant_predicates else "-"
            for evaluator, verdict in zip(panel.representatives, verdicts, strict=True)
        ]
        if name in asked or set(cells) - {"false", "-"}:
            rows.append((name, cells))
    found = [each.resolution for each in verdicts]
    for name in dict.fromkeys(variant.name for each in found for variant in each.variants):
        taken = [next((v for v in each.variants if v.name == name), None) for each in found]
        arms = [each and ("?" if each.arm is None else f"arm {each.arm}") for each in taken]
        rows.append((name, [arm or "-" for arm in arms]))
        rows.append(
            ("  selects", [", ".join((each and each.selected) or ()) or "-" for each in taken])
        )
    for title in ("latency", "uops"):
        cells = [_figure(getattr(each, title), each.reason) for each in found]
        if set(cells) != {"-"}:
            rows.append((title, cells))
    by_write = [each.write_latencies or () for each in found]
    if any(len(each) > 1 for each in by_write):
        rows.append(("write latencies", [", ".join(map(str, each)) or "-" for each in by_write]))
    figures = [each.figures for each in found if each.figures]
    if any(each.sched_model.machine for each in figures):
        rows += _resource_rows(figures)
    return rows


def _resource_rows(figures: Sequence[Figures]) -> Rows:
    """A row that no CPU has anything for is left out."""
    rates = [each.rthroughput for each in figures]
    more = {
        "resources": ["?" if used is None else used for used in map(class_words.ports, figures)],
        "read advances": list(map(class_words.advances, figures)),
        "flags": [", ".join(class_words.flags(each.sched_class)) for each in figures],
    }
    return [
        ("rthroughput", ["?" if each is None else class_words.number(each) for each in rates]),
        *(
            (title, [c or "-" for c in cells])
            for title, cells in more.items()
            if set(cells) - {"", "?"}
        ),
    ]


def _uses(uses: list[int | str] | None) -> str:
    return "?" if uses is None else describe_uses(uses)


def _figure(value: int | None, reason: str) -> str:
    return str(value) if value is not None else "?" if reason else "-"


def _trees(panel: Panel, item: Decoded) -> str:
    """CPUs that reason alike share a tree."""
    groups: dict[str, list[str]] = {}
    for cpu, text in zip(panel.cpus, explanations(panel, item), strict=True):
        groups.setdefault(text, []).append(cpu or "any CPU")
    return "".join(
        f"  on {some(cpus, 8)}:\n{indent(text, '    ')}\n" for text, cpus in groups.items()
    )
