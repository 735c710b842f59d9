"""The decoded instructions that every input format yields."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from schedpred.instruction import Inst

BATCH_SIZE = 1 << 14
# How many distinct lines, operands or instructions a table remembers before it starts afresh.
CACHE_SIZE = 150_000
DEBUG_OPCODES = frozenset(("DBG_VALUE", "DBG_VALUE_LIST", "DBG_INSTR_REF", "DBG_PHI", "DBG_LABEL"))
_LEADERS = ("#", "##", "//", ";", "@", "!")

K = TypeVar("K")
V = TypeVar("V")


class Memo(dict[K, V]):
    """A function's results. It is quicker and smaller than `lru_cache`."""

    def __init__(self, compute: Callable[[K], V], size: int = CACHE_SIZE) -> None:
        self._compute = compute
        self._size = size

    def __missing__(self, key: K) -> V:
        if len(self) >= self._size:
            self.clear()
        value = self[key] = self._compute(key)
        return value


class Decoded(Struct, frozen=True, eq=False, gc=False):
    """An instruction and its spelling. Repeats mostly share one object, which hashes quickly."""

    inst: Inst
    # As it was printed, perhaps with the leader of the comment that followed.
    spelling: str = ""
    # Set only in MIR that is read `for_fusions`.
    starts_block: bool = False

    @property
    def text(self) -> str:
        words = self.spelling.split()
        return " ".join(words[:-1] if words and words[-1] in _LEADERS else words)


class Batch(Struct, frozen=True):
    """Consecutive instructions of one file. In a binary they all lie in one symbol."""

    file: str
    # One for each item: its line, or in a binary its address.
    places: Sequence[int]
    items: Sequence[Decoded]
    symbol: str | None = None
    symbol_address: int = 0
    # Bytes amid these instructions that are data.
    data_bytes: int = 0
    # None if the input's size is not known.
    fraction_read: float | None = None
    # Whether its first instruction comes straight after the last one of the batch before it.
    continues: bool = False

    def source(self, place: int) -> str:
        if self.symbol is None:
            return f"{self.file}:{place}"
        return f"{self.file}:{place:#x} <{self.symbol}+{place - self.symbol_address:#x}>"

    def located(self) -> Iterator[tuple[str, Inst]]:
        for place, item in zip(self.places, self.items, strict=True):
            yield self.source(place), item.inst
