"""LLVM's MCSchedClassDesc, by value."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct


class Status(StrEnum):
    VALID = "valid"
    # LLVM builds the model, and has no figures for this class.
    INVALID = "invalid"
    NOT_RECORDED = "not recorded"
    # llvm-tblgen would not build the model.
    REJECTED = "rejected"


class ResourceUse(NamedTuple):
    resource: str
    acquire: int
    release: int


class Advance(NamedTuple):
    """Use number `use` reads `cycles` late what `write` gives. "" stands for any write."""

    use: int
    write: str
    cycles: int


class SchedClass(Struct, frozen=True, kw_only=True, cache_hash=True):
    """A figure is None unless the class is valid and the model records it. `reason` says why."""

    status: Status = Status.VALID
    reason: str = ""
    # Of a rejected class, the error that `reason` quotes.
    error: str = ""
    # One for each write. Its ID is its name if a ValidWrites of the model lists it, and else "".
    write_latencies: tuple[int, ...] | None = None
    write_ids: tuple[str, ...] | None = None
    uops: int | None = None
    # Those that the writes list and all that these imply, by resource number.
    resources: tuple[ResourceUse, ...] | None = None
    # By use, and then by write.
    read_advances: tuple[Advance, ...] | None = None
    begin_group: bool | None = None
    end_group: bool | None = None
    retire_ooo: bool | None = None

    @property
    def latency(self) -> int | None:
        """The longest. A negative latency is LLVM's mark for an unknown one, and it wins."""
        if not (latencies := self.write_latencies):
            return None
        return next((each for each in latencies if each < 0), max(latencies))

    def advance(self, use: int, write_id: str) -> int:
        """How many cycles late this use reads a write of this ID."""
        own = (each for each in self.read_advances or () if each.use == use)
        return next((each.cycles for each in own if each.write in ("", write_id)), 0)
