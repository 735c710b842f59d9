"""A target's inferred flags, worked out when first asked for and then cached."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from schedpred.frontend.td import cache
from schedpred.frontend.td.sources import Sources

if TYPE_CHECKING:
    from schedpred.frontend.td.records import Record


class InferredFlags(Mapping[str, tuple[str, ...]]):
    """Few commands need them, so an import does not wait for them."""

    def __init__(self, import_key: str, tool: str, sources: Sources) -> None:
        self._key = import_key
        self._tool = tool
        self._sources = sources
        self._found: dict[str, tuple[str, ...]] | None = None

    def watch(self, records: Iterable["Record"]) -> Iterator["Record"]:
        """Infers them from the records of an import, which saves a run of llvm-tblgen."""
        from schedpred.frontend.td.inference import FlagInference

        inference = FlagInference()
        for record in records:
            inference.add(record)
            yield record
        self._found = inference.inferred()
        cache.store("flags", self._key, msgspec.json.encode(self._found))

    @cached_property
    def _by_opcode(self) -> dict[str, tuple[str, ...]]:
        if self._found is None and (stored := cache.load("flags", self._key)) is not None:
            return msgspec.json.decode(stored, type=dict[str, tuple[str, ...]])
        if self._found is None:
            from schedpred.frontend.td.records import read_records
            from schedpred.frontend.td.runner import run_tblgen

            def read(chunks: Iterable[bytes]) -> None:
                for _ in self.watch(read_records(chunks)):
                    pass

            run_tblgen(self._tool, self._sources, read)
        assert self._found is not None
        return self._found

    def __getitem__(self, opcode: str) -> tuple[str, ...]:
        return self._by_opcode[opcode]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_opcode)

    def __len__(self) -> int:
        return len(self._by_opcode)
