"""x86 prefixes that are flags of an MCInst, but that LLVM may make an MCInst of their own.

The disassembler does so with a leading `lock`, and the assembler with `lock; incl (%rdi)`.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress, repeat
from operator import is_

from msgspec import structs

from schedpred.decode.batch import Batch, Decoded
from schedpred.instruction import NO_PREFIXES
from schedpred.target.description import Target

# Only the assembly text shows these.
PREFIXES = ("lock", "notrack", "rep", "repne")
FLAG_OF_OPCODE = {"LOCK_PREFIX": "lock", "REP_PREFIX": "rep", "REPNE_PREFIX": "repne"}


class LonePrefix(Decoded, frozen=True, eq=False, gc=False):
    """One of `FLAG_OF_OPCODE`. Its type lets a batch be searched quickly."""


def prefixes_in(text: str, opcode: str, target: Target) -> frozenset[str] | None:
    """The prefixes that an instruction's assembly shows."""
    if not text.lstrip().startswith(PREFIXES):
        return NO_PREFIXES
    if "hasLockPrefix" in target.opcodes[opcode].attributes and "lock\t" in text:
        return None  # LLVM prints `lock` for these opcodes whether or not the flag is set.
    words = text.split()
    # The last word of a prefix instruction is its mnemonic.
    return frozenset(words[:-1] if opcode.endswith("_PREFIX") else words).intersection(PREFIXES)


def join_prefixes(
    batches: Iterable[Batch], adjacent: Callable[[int, int], bool] | None
) -> Iterator[Batch]:
    """`adjacent` tells whether no data lies between the instructions at two places."""
    held: Batch | None = None
    for batch in batches:
        if held and (held.file, held.symbol) == (batch.file, batch.symbol):
            places, items = [*held.places, *batch.places], [*held.items, *batch.items]
            batch = structs.replace(batch, places=places, items=items)
        elif held:
            yield held
        held = None
        if LonePrefix in map(type, batch.items):
            batch, held = _joined(batch, adjacent or (lambda first, second: True))
        if batch.items or batch.data_bytes:
            yield batch
    if held:
        yield held


def _joined(batch: Batch, adjacent: Callable[[int, int], bool]) -> tuple[Batch, Batch | None]:
    """Also gives the prefixes at the end, whose instruction may be in the next batch."""
    places, items = list(batch.places), list(batch.items)
    end = len(items)
    while end and _is_prefix(items[end - 1]):
        end -= 1
    rest = structs.replace(batch, places=places[end:], items=items[end:], data_bytes=0)
    kept_places: list[int] = []
    kept: list[Decoded] = []
    copied = 0
    for index in list(compress(range(end), map(is_, map(type, items), repeat(LonePrefix)))):
        # Other prefixes, such as a segment's, may come between.
        last = index + 1
        while (touches := adjacent(places[last - 1], places[last])) and _is_prefix(items[last]):
            last += 1
        if touches:
            items[last] = _with_prefix(items[index], items[last])
            kept_places += places[copied:index]
            kept += items[copied:index]
            copied = index + 1
            if last == index + 1:
                places[last] = places[index]
    places, items = kept_places + places[copied:end], kept + items[copied:end]
    return structs.replace(batch, places=places, items=items), rest if rest.items else None


def _is_prefix(item: Decoded) -> bool:
    return item.inst.opcode.endswith("_PREFIX")


def _with_prefix(prefix: Decoded, item: Decoded) -> Decoded:
    flags = {FLAG_OF_OPCODE[prefix.inst.opcode], *(prefix.inst.prefixes or ())}
    inst = structs.replace(item.inst, prefixes=frozenset(flags.union(item.inst.prefixes or ())))
    return Decoded(inst, f"{prefix.text} {item.spelling}")
