"""LLVM's MCSchedClassDesc, derived from plain writes and reads as llvm-tblgen derives it."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from schedpred import ast
from schedpred.language.node import MAX_DEPTH, Node
from schedpred.sema.definitions import Definitions, NoClassError, repeated

WriteDefinition = ast.SchedWriteRes | ast.WriteRes


class Status(StrEnum):
    VALID = "valid"
    # LLVM builds the model, and has no figures for this class.
    INVALID = "invalid"
    NOT_RECORDED = "not recorded"
    # llvm-tblgen would not build the model.
    REJECTED = "rejected"


class SchedClass(Struct, frozen=True, kw_only=True, cache_hash=True):
    """A figure is None unless the class is valid and the model records it."""

    status: Status = Status.VALID
    reason: str = ""
    # One for each write.
    write_latencies: tuple[int, ...] | None = None
    uops: int | None = None

    @property
    def latency(self) -> int | None:
        """The longest. A negative latency is LLVM's mark for an unknown one, and it wins."""
        if not (latencies := self.write_latencies):
            return None
        return next((each for each in latencies if each < 0), max(latencies))


class Derivation:
    """Derives the classes of one model, each with the records that decide it."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._expanded: dict[str, list[Node]] = {}

    def derive(
        self, writes: Sequence[Sequence[ast.SchedReadWrite]], reads: Sequence[ast.SchedReadWrite]
    ) -> tuple[SchedClass, list[Node]]:
        origin: list[Node] = []
        try:
            return self._derive(writes, reads, origin), origin
        except NoClassError as error:
            return self.failure(error), [*origin, *error.places]

    def failure(self, error: NoClassError) -> SchedClass:
        status = Status.REJECTED if self._definitions.whole else Status.NOT_RECORDED
        return SchedClass(status=status, reason=str(error))

    def _derive(
        self,
        writes: Sequence[Sequence[ast.SchedReadWrite]],
        reads: Sequence[ast.SchedReadWrite],
        origin: list[Node],
    ) -> SchedClass:
        latencies, uops = [], 0
        for operand in writes:
            latencies.append(0)
            for record in (each for write in operand for each in self._records(write)):
                origin.append(record)
                if isinstance(record, WriteDefinition):
                    if record.unsupported:
                        reason = f"{name_of(record)} is unsupported on {self._definitions.name}"
                        return SchedClass(status=Status.INVALID, reason=reason)
                    latencies[-1] += record.latency
                    uops += record.uops
        if not writes:
            return SchedClass(status=Status.INVALID, reason="the arm selects no write")
        return SchedClass(write_latencies=tuple(latencies), uops=uops)

    def _records(self, write: ast.SchedReadWrite, depth: int = 0) -> list[Node]:
        """The aliases and sequences on the way from a write, and the definition of each leaf."""
        if (found := self._expanded.get(write.name)) is None:
            if depth > MAX_DEPTH:
                raise NoClassError(f"the alias of {write.name} leads back to it", write)
            if (alias := self._definitions.alias(write)) is not None:
                found = [alias, *self._records(alias.alias, depth + 1)]
            elif isinstance(write, ast.WriteSequence):
                once = [each for part in write.writes for each in self._records(part, depth + 1)]
                found = [write, *repeated(write, once)]
            else:
                found = self._leaf(write)
            self._expanded[write.name] = found
        return found

    def _leaf(self, write: ast.SchedReadWrite) -> list[Node]:
        definitions = self._definitions
        if isinstance(write, ast.SchedWriteRes):
            return [write]
        if not (found := definitions.write_res.get(write.name)):
            raise NoClassError(f"{write.name} has no WriteRes on {definitions.name}", write)
        return [found[0]]


def name_of(definition: WriteDefinition) -> str:
    return definition.write.name if isinstance(definition, ast.WriteRes) else definition.name
