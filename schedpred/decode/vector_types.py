"""Gives RISC-V's vector instructions the pseudo that an earlier `vsetvli` or comment selects."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import cache, partial

from msgspec import structs

from schedpred.decode.batch import Batch, Decoded, Memo
from schedpred.decode.mca_comments import find_comments
from schedpred.decode.source import BadInputError, DecodeOptions, Source
from schedpred.instruction import Inst
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.target import vtype
from schedpred.target.description import Target


def read_vector_code(
    read: Callable[[Source, Target, DecodeOptions], Iterable[Batch]],
    kind: str,
    source: Source,
    target: Target,
    options: DecodeOptions,
) -> Generator[Batch, None, None]:
    """As `read`, which is the reader of this kind of input."""
    settings = []
    if kind == "asm":
        text = "".join(f"{block}\n" for block in source.blocks())
        settings = _settings_in(text, source.name)
        source = source.with_text(text)
    yield from _follow(target, read(source, target, options), settings)


def _settings_in(text: str, file: str) -> list[vtype.Setting]:
    settings = []
    for comment in (each for each in find_comments(text, "#") if each.kind in vtype.COMMENTS):
        try:
            settings.append(comment.setting())
        except BadInputError:
            values = ", ".join(vtype.COMMENTS[comment.kind][1])
            message = f"LLVM-MCA-{comment.kind} takes one of {values}, and nothing after it"
            raise SchedpredError(Problem(message, Location(file, comment.line))) from None
    return settings


def _follow(
    target: Target, batches: Iterable[Batch], settings: Sequence[vtype.Setting]
) -> Iterator[Batch]:
    """In a binary, each function starts without a known type."""
    pseudo_for = cache(partial(vtype.pseudo_for, target))

    def under(key: tuple[Decoded, vtype.VType]) -> Decoded:
        item, state = key
        if item.inst.pseudo or not (pseudo := pseudo_for(item.inst.opcode, state)):
            return item
        return structs.replace(item, inst=structs.replace(item.inst, pseudo=pseudo))

    typed = Memo(under)
    changes = Memo[Decoded, vtype.VType | None](lambda item: vtype.set_by(item.inst))
    tracker, function = vtype.Tracker(settings), None
    for batch in batches:
        if function != (function := (batch.file, batch.symbol, batch.symbol_address)):
            tracker.vtype = vtype.UNKNOWN
        states = tracker.follow(batch.places, map(changes.__getitem__, batch.items))
        items = list(map(typed.__getitem__, zip(batch.items, states, strict=True)))
        yield structs.replace(batch, items=items)


def follow_pieces(target: Target, pieces: Sequence[tuple[object, list[Inst]]]) -> list[Inst]:
    """Carries the type from one piece of code to the next. Each comes with its instructions."""
    settings = [
        structs.replace(setting, line=number, leading=not insts)
        for number, (code, insts) in enumerate(pieces)
        for setting in (_settings_in(code, "<text>") if isinstance(code, str) else ())
    ]
    places = [number for number, (_, insts) in enumerate(pieces) for _ in insts]
    items = [Decoded(inst) for _, insts in pieces for inst in insts]
    (batch,) = _follow(target, [Batch("", places, items)], settings)
    return [item.inst for item in batch.items]
