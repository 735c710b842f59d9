"""What a run found on the CPU."""

from msgspec import Struct

from schedpred.instruction import Inst
from schedpred.measure.registers import File


class Executed(Struct, frozen=True):
    """An instruction that ran."""

    inst: Inst
    assembly: str
    code: bytes


class Measurement(Struct, kw_only=True):
    """An answer is None where it does not apply, or where `undecided` names it."""

    opcode: str
    # The register file of its sources, or of its result if it has none.
    file: File
    distinct: Executed
    # With one register as the operands `same_operands`, if it has several sources in one file.
    same: Executed | None = None
    same_operands: tuple[int, ...] = ()
    # The place among its defs of the result that was timed.
    write: int = 0

    dependency_breaking: bool | None = None
    # The inputs that `same` does not wait for: operands by index, and implicit uses by name.
    freed: tuple[int | str, ...] | None = None
    zero_idiom: bool | None = None
    move_eliminated: bool | None = None
    latency: float | None = None
    # From a source in another file than the result's, and back by plain moves.
    round_trip: float | None = None
    undecided: list[str] = []


class Measurements(Struct, frozen=True):
    measured: list[Measurement]
    # By opcode: why it was not measured.
    skipped: dict[str, str]
