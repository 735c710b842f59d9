"""What `eval --json` prints, and the pieces that its text shares with that."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter

from msgspec import json

from schedpred.cli import fusions
from schedpred.decode.batch import CACHE_SIZE, Batch, Decoded, Memo
from schedpred.instruction import Inst
from schedpred.query.answers import Panel, Verdict, Verdicts, freed_uses
from schedpred.query.explain import Explainer

# How many lines are joined for one write.
PIECE_SIZE = 2_000
_MASKS = attrgetter("masks")


def spans(batch: Batch, cpus: int) -> Iterator[tuple[Sequence[int], Sequence[Decoded]]]:
    step = PIECE_SIZE // cpus + 1
    for start in range(0, len(batch.items), step):
        yield batch.places[start : start + step], batch.items[start : start + step]


def frees_of(panel: Panel, inst: Inst, verdict: Verdict) -> dict[str, list[int | str] | None]:
    target = panel.evaluators[0].model.target
    masks = verdict.masks.items()
    return {hook: None if mask is None else freed_uses(target, inst, mask) for hook, mask in masks}


def explanations(panel: Panel, item: Decoded) -> list[str]:
    explained = {each: Explainer(each, item.inst).text() for each in set(panel.representatives)}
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
            {"frees": frees_of(panel, inst, each)} if each.masks else {} for each in verdicts
        ]
        for column, extra in enumerate(more):
            extra |= fusions.fusion_fields(panel.pairs, column, item)
        for extra, text in zip(more, explanations(panel, item) if explain else (), strict=False):
            extra["explanation"] = text
        return middle[1:-1], list(zip(cpus, map(_json_end, verdicts, more), strict=True))

    rendered = Memo(render, CACHE_SIZE // (20 * len(cpus) if explain else 1) + 1)
    for batch in panel.pairs.paired(batches, explain):
        for places, items in spans(batch, len(cpus)):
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


def printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)[1:-1]
