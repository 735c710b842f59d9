"""What readers yield."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from schedpred.instruction import Inst

BATCH_SIZE = 1 << 14
# How many distinct lines, operands or instructions a table remembers before it starts afresh.
CACHE_SIZE = 150_000


class Decoded(Struct, frozen=True, eq=False, gc=False):
    """An instruction and its spelling. Repeats mostly share one object, which hashes quickly."""

    inst: Inst
    spelling: str = ""

    @property
    def text(self) -> str:
        return " ".join(self.spelling.split())


class Batch(Struct, frozen=True):
    """Consecutive instructions of one file. In a binary they all lie in one symbol."""

    file: str
    # One for each item: its line, or in a binary its address.
    places: Sequence[int]
    items: Sequence[Decoded]
    symbol: str | None = None
    symbol_address: int = 0
    # Bytes amid these instructions that are no instruction.
    data_bytes: int = 0
    # The share of the input that has been read, if its size is known.
    progress: float | None = None

    def source(self, place: int) -> str:
        if self.symbol is None:
            return f"{self.file}:{place}"
        return f"{self.file}:{place:#x} <{self.symbol}+{place - self.symbol_address:#x}>"

    def located(self) -> Iterator[tuple[str, Inst]]:
        for place, item in zip(self.places, self.items, strict=True):
            yield self.source(place), item.inst
