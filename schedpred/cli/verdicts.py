"""What `eval --json` prints, and the pieces that its text shares with that."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec import json

from schedpred.cli import fusions
from schedpred.decode.batch import CACHE_SIZE, Batch, Decoded, Memo
from schedpred.instruction import Inst
from schedpred.query.answers import Panel, Verdict, Verdicts, freed_uses
from schedpred.query.explain import Explainer

# How many lines are joined for one write.
PIECE_SIZE = 2_000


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
    def shared_ends(verdicts: Verdicts) -> tuple[bytes, ...] | None:
        """None where they depend on the instruction's operands."""
        if explain or any(each.masks for each in verdicts):
            return None
        return tuple([_json_end(each, unfused) for each in verdicts])

    def own_ends(item: Decoded, verdicts: Verdicts) -> tuple[bytes, ...]:
        more: list[dict[str, object]] = [
            {"frees": frees_of(panel, item.inst, each)} if each.masks else {} for each in verdicts
        ]
        for column, extra in enumerate(more):
            extra |= fusions.fusion_fields(panel.pairs, column, item)
        for extra, text in zip(more, explanations(panel, item) if explain else (), strict=False):
            extra["explanation"] = text
        return tuple(map(_json_end, verdicts, more))

    def render(item: Decoded) -> tuple[bytes, ...]:
        """The instruction's fields, and then the end of the line for each CPU."""
        verdicts = panel.verdicts(item.inst)
        ends = None if fusions.has_fusions(item) else shared_ends(verdicts)
        return encode(item.inst)[1:-1], *(ends or own_ends(item, verdicts))

    rendered = Memo(render, CACHE_SIZE // (20 * len(cpus) if explain else 1) + 1)
    # Each line has four pieces: the source, the CPU, the instruction and the end.
    blank_lines = [piece for cpu in cpus for piece in (b"", cpu, b"", b"")]
    step = len(blank_lines)
    for batch in panel.pairs.paired(batches, explain):
        for places, items in spans(batch, len(cpus)):
            starts, pieces = _json_starts(batch, places), blank_lines * len(items)
            insts, *ends = zip(*map(rendered.__getitem__, items), strict=True)
            for first, own in zip(range(0, step, 4), ends, strict=True):
                pieces[first::step] = starts
                pieces[first + 2 :: step] = insts
                pieces[first + 3 :: step] = own
            yield b"".join(pieces)


def _json_starts(batch: Batch, places: Sequence[int]) -> list[bytes]:
    """As `Batch.source` spells it, but with the names encoded once."""
    file = _in_template(batch.file)
    if batch.symbol is None:
        start = b'{"source":"' + file + b':%d"'
        return [start % place for place in places]
    symbol, base = _in_template(batch.symbol), batch.symbol_address
    start = b'{"source":"%b:%%#x <%b+%%#x>","symbol":"%b","address":%%d' % (file, symbol, symbol)
    return [start % (place, place - base, place) for place in places]


def _in_template(name: str) -> bytes:
    return json.encode(name)[1:-1].replace(b"%", b"%%")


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
