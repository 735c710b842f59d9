"""What `eval` prints for each instruction: text or JSON."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from textwrap import indent

from msgspec import json

from schedpred.cli import fusions
from schedpred.cli.columns import Rows, cpu_table
from schedpred.cli.output import paint
from schedpred.decode.batch import CACHE_SIZE, Batch, Decoded, Memo
from schedpred.instruction import Inst
from schedpred.interpret.phrasing import some
from schedpred.query.answers import Panel, Verdict, Verdicts, freed_uses
from schedpred.query.explain import WORDS, Explainer, describe_uses

# How many lines are joined for one write.
PIECE_SIZE = 2_000
_MASKS = attrgetter("masks")


def _spans(batch: Batch, cpus: int) -> Iterator[tuple[Sequence[int], Sequence[Decoded]]]:
    step = PIECE_SIZE // cpus + 1
    for start in range(0, len(batch.items), step):
        yield batch.places[start : start + step], batch.items[start : start + step]


def _frees(panel: Panel, inst: Inst, verdict: Verdict) -> dict[str, list[int | str] | None]:
    target = panel.evaluators[0].model.target
    masks = verdict.masks.items()
    return {hook: None if mask is None else freed_uses(target, inst, mask) for hook, mask in masks}


def _explanations(panel: Panel, item: Decoded) -> list[str]:
    explained = {
        each: "\n".join(reason.tree() for reason in Explainer(each, item.inst).everything())
        for each in set(panel.representatives)
    }
    return [
        "\n".join(filter(None, [explained[each], *fusions.fusion_trees(panel, column, item)]))
        for column, each in enumerate(panel.representatives)
    ]


def json_lines(panel: Panel, batches: Iterable[Batch], explain: bool) -> Iterator[bytes]:
    """Lines are put together from pieces, each of which is encoded once."""
    cpus = [b',"cpu":%b,' % json.encode(cpu) for cpu in panel.cpus]

    unfused = fusions.fusion_fields(panel.pairs, 0, None)
    encode = json.Encoder(order="deterministic").encode

    @lru_cache(maxsize=1 << 12)
    def shared_ends(verdicts: Verdicts) -> list[tuple[bytes, bytes]]:
        return [(cpu, _json_end(each, unfused)) for cpu, each in zip(cpus, verdicts, strict=True)]

    def render(item: Decoded) -> tuple[bytes, list[tuple[bytes, bytes]]]:
        inst = item.inst
        middle = encode(inst)
        verdicts = panel.verdicts(inst)
        if not (explain or any(map(_MASKS, verdicts)) or fusions.has_fusions(item)):
            return middle[1:-1], shared_ends(verdicts)
        more: list[dict[str, object]] = [
            {"frees": _frees(panel, inst, each)} if each.masks else {} for each in verdicts
        ]
        for column, extra in enumerate(more):
            extra |= fusions.fusion_fields(panel.pairs, column, item)
        for extra, text in zip(more, _explanations(panel, item) if explain else (), strict=False):
            extra["explanation"] = text
        return middle[1:-1], list(zip(cpus, map(_json_end, verdicts, more), strict=True))

    rendered = Memo(render, CACHE_SIZE // (20 * len(cpus) if explain else 1) + 1)
    for batch in panel.pairs.paired(batches, explain):
        for places, items in _spans(batch, len(cpus)):
            starts = _json_starts(batch, places)
            pieces: list[bytes] = []
            for start, (middle, ends) in zip(starts, map(rendered.__getitem__, items), strict=True):
                for cpu, end in ends:
                    pieces += start, cpu, middle, end
            yield b"".join(pieces)


def _json_starts(batch: Batch, places: Sequence[int]) -> list[bytes]:
    if batch.symbol is None:
        start = b'{"source":' + json.encode(batch.file)[:-1].replace(b"%", b"%%") + b':%d"'
        return [start % place for place in places]
    return [
        json.encode({"source": batch.source(place), "symbol": batch.symbol, "address": place})[:-1]
        for place in places
    ]


def _json_end(verdict: Verdict, more: dict[str, object]) -> bytes:
    found = verdict.resolution
    fields = {
        "hooks": verdict.hooks,
        "masks": verdict.masks,
        "predicates": verdict.predicates,
        "variants": found.variants,
        **(found.figures.as_json() if found.figures else {}),
    }
    reason = {"reason": verdict.reason} if verdict.reason else {}
    return b",%b\n" % json.encode(fields | reason | more)[1:]


def text_blocks(
    panel: Panel, batches: Iterable[Batch], asked: Sequence[str], explain: bool
) -> Iterator[bytes]:
    """Predicates that are false on every CPU are left out, unless `asked` names them."""
    tables: dict[object, str] = {}

    def render(item: Decoded) -> str:
        inst, verdicts = item.inst, panel.verdicts(item.inst)
        frees = [_frees(panel, inst, each) for each in verdicts if each.masks]
        if (key := (verdicts, str(frees), fusions.results(item))) not in tables:
            tables[key] = _table(panel, item, asked)
        title = paint(_printable(item.text or str(inst)), "bold")
        decoded = f"  [{_printable(str(inst))}]" if item.text and inst.form == "mc" else ""
        table = tables[key] or ("\n" if explain else "  nothing applies\n")
        return f": {title}{decoded}{table}{_trees(panel, item) if explain else ''}"

    rendered = Memo(render, CACHE_SIZE // (20 if explain else 2))
    for batch in panel.pairs.paired(batches, explain):
        for places, items in _spans(batch, len(panel.cpus)):
            blocks = zip(map(batch.source, places), map(rendered.__getitem__, items), strict=True)
            yield "".join([source + block for source, block in blocks]).encode(errors="replace")
    if explain:
        yield "".join(f"{note}\n" for note in fusions.not_modelled_note(panel.pairs)).encode()


def _printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)[1:-1]


def _table(panel: Panel, item: Decoded, asked: Sequence[str]) -> str:
    """Empty if every answer is a plain false."""
    verdicts = panel.verdicts(item.inst)
    rows = [*_rows(panel, item.inst, verdicts, asked), *fusions.fusion_rows(panel.pairs, item)]
    if not asked and all(set(cells) == {"false"} for _, cells in rows):
        return ""
    lines = cpu_table(panel.cpus, rows, "  ")
    reasons = dict.fromkeys([*(each.reason for each in verdicts), *fusions.fusion_reasons(item)])
    lines += [f"  ? {reason}" for reason in reasons if reason]
    return "".join(f"\n{line}" for line in lines) + "\n"


def _rows(panel: Panel, inst: Inst, verdicts: Verdicts, asked: Sequence[str]) -> Rows:
    rows = []
    frees = [_frees(panel, inst, each) for each in verdicts]
    for hook in verdicts[0].hooks:
        rows.append((hook, [WORDS[each.hooks[hook]] for each in verdicts]))
        if any(hook in each for each in frees):
            rows.append(("  frees", [_uses(each[hook]) if hook in each else "-" for each in frees]))
    for name in verdicts[0].predicates:
        cells = [WORDS[each.predicates[name]] for each in verdicts]
        if name in asked or set(cells) != {"false"}:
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
    return rows


def _uses(uses: list[int | str] | None) -> str:
    return "?" if uses is None else describe_uses(uses)


def _figure(value: int | None, reason: str) -> str:
    return str(value) if value is not None else "?" if reason else "-"


def _trees(panel: Panel, item: Decoded) -> str:
    """CPUs that reason alike share a tree."""
    groups: dict[str, list[str]] = {}
    for cpu, text in zip(panel.cpus, _explanations(panel, item), strict=True):
        groups.setdefault(text, []).append(cpu or "any CPU")
    return "".join(
        f"  on {some(cpus, 8)}:\n{indent(text or 'nothing applies', '    ')}\n"
        for text, cpus in groups.items()
    )
