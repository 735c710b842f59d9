"""Which macro fusions hold for pairs of decoded instructions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct, structs

from schedpred import logic
from schedpred.decode.batch import DEBUG_OPCODES, Batch, Decoded, Memo
from schedpred.instruction import Inst
from schedpred.interpret.pairs import Pair, compile_pair_test, deciding_atom, undecided_in_pair
from schedpred.logic import FALSE, Expr
from schedpred.sema.binding import BoundModel
from schedpred.sema.fusion import BoundFusion, Position

Obstacle = Literal["register", "immediate", "use count", "other"]


class FusionResult(Struct, frozen=True, cache_hash=True):
    """One fusion's answer for a pair whose opcodes it accepts."""

    name: str
    holds: bool | None
    # What stops a near miss.
    obstacle: Obstacle | None = None
    # What an unknown answer depends on.
    reason: str = ""


class Paired(Decoded, frozen=True, eq=False, gc=False):
    """An instruction with the one before it, if its block has one."""

    previous: Inst | None = None
    results: tuple[FusionResult, ...] = ()


def as_machine_instr(model: BoundModel, inst: Inst) -> Inst:
    """The MachineInstr that an MCInst was lowered from, which is what fusions are asked about."""
    if inst.form == "mi":
        return _with_defs(inst, model.target.opcodes[inst.opcode].num_defs)
    opcode, operands = inst.opcode, inst.operands
    expansion = model.meanings.uncompressed.get(opcode)
    if expansion and expansion.opcode in model.target.opcodes:
        opcode, operands = expansion.opcode, expansion.operands_from(operands)
    implicit = model.target.opcodes[opcode].implicit_operands()
    return Inst(opcode, (*operands, *implicit), "mi", inst.prefixes)


def _with_defs(inst: Inst, count: int) -> Inst:
    """A hand-built instruction need not mark its results, which are no uses."""
    if all(each.is_def for each in inst.operands[:count]):
        return inst
    defs = (structs.replace(each, is_def=each.kind == "reg") for each in inst.operands[:count])
    return structs.replace(inst, operands=(*defs, *inst.operands[count:]))


def fusion_result(fusion: BoundFusion, pair: Pair) -> FusionResult | None:
    """For MachineInstrs. None if the fusion never holds for their opcodes."""
    first, second = pair
    condition = fusion.condition(None if first is None else first.opcode, second.opcode)
    if condition == FALSE:
        return None
    if holds := compile_pair_test(condition)(pair):
        return FusionResult(fusion.name, True)
    if holds is None:
        return FusionResult(fusion.name, None, reason=why_undecided(condition, pair))
    return FusionResult(fusion.name, False, _obstacle(deciding_atom(condition, pair)))


def why_undecided(condition: Expr, pair: Pair) -> str:
    causes = dict.fromkeys(undecided_in_pair(condition, pair))
    return f"depends on {', '.join(causes)}" if causes else ""


def _obstacle(atom: Expr) -> Obstacle:
    if isinstance(atom, logic.HasOneUse):
        return "use count"
    if not isinstance(atom, logic.OperandAtom):
        return "other"
    return "immediate" if logic.kind_needed(atom) == "imm" else "register"


class PairScanner:
    """Finds the neighbours that the fusions of some CPUs may hold for, without evaluating all."""

    def __init__(
        self, model: BoundModel, cpus: Sequence[str | None], switches: Sequence[str]
    ) -> None:
        self.model = model
        # For each CPU, by name.
        self.enabled = [{f.name: f for f in model.fusions.enabled(cpu, switches)} for cpu in cpus]
        self._fusions = [f for f in model.fusions if any(f.name in own for own in self.enabled)]
        self._firsts, self._seconds = self._by_opcode("first"), self._by_opcode("second")
        self._paired = Memo(self._pair)
        # By the fusion's result and the two opcodes. `counted` fills it.
        self.counts: Counter[tuple[FusionResult, str, str]] = Counter()

    def _by_opcode(self, position: Position) -> dict[str, int]:
        """For each opcode, a bit for each fusion that takes it at this position."""
        bits: dict[str, int] = {}
        for number, fusion in enumerate(self._fusions):
            for opcode in fusion.opcodes(position):
                bits[opcode] = bits.get(opcode, 0) | 1 << number
        for opcode, expansion in self.model.meanings.uncompressed.items():
            bits[opcode] = bits.get(opcode, 0) | bits.get(expansion.opcode, 0)
        return {op: own for op, own in bits.items() if own and op not in DEBUG_OPCODES}

    def _results(self, first: Inst, second: Inst) -> tuple[FusionResult, ...]:
        bits = self._firsts.get(first.opcode, 0) & self._seconds.get(second.opcode, 0)
        pair = as_machine_instr(self.model, first), as_machine_instr(self.model, second)
        found = (fusion_result(f, pair) for n, f in enumerate(self._fusions) if bits >> n & 1)
        return tuple(each for each in found if each is not None)

    def _pair(self, items: tuple[Decoded | None, Decoded]) -> Paired:
        first, second = items
        if first is None:
            return Paired(second.inst, second.spelling)
        results = self._results(first.inst, second.inst)
        return Paired(second.inst, second.spelling, previous=first.inst, results=results)

    def _candidates(
        self, items: Sequence[Decoded], previous: Sequence[Decoded | None]
    ) -> list[int]:
        firsts, seconds = self._firsts, self._seconds
        return [
            position
            for position, first in enumerate(previous)
            if first is not None
            and first.inst.opcode in firsts
            and firsts[first.inst.opcode] & seconds.get(items[position].inst.opcode, 0)
        ]

    def paired(self, batches: Iterable[Batch], everything: bool = False) -> Iterator[Batch]:
        """With a `Paired` for each instruction that may end a fused pair, or for `everything`."""
        if not self._fusions:
            yield from batches
            return
        for batch, previous in with_previous(batches):
            items = list(batch.items)
            wanted = range(len(items)) if everything else self._candidates(items, previous)
            for position in wanted:
                items[position] = self._paired[previous[position], items[position]]
            yield structs.replace(batch, items=items)

    def counted(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The same batches, whose pairs are added to `counts` as they pass."""
        if not self._fusions:
            yield from batches
            return
        for batch, previous in with_previous(batches):
            items = batch.items
            pairs = Counter([(previous[i], items[i]) for i in self._candidates(items, previous)])
            for pair, times in pairs.items():
                found = self._paired[pair]
                assert found.previous is not None
                for result in found.results:
                    self.counts[result, found.previous.opcode, found.inst.opcode] += times
            yield batch


def with_previous(batches: Iterable[Batch]) -> Iterator[tuple[Batch, list[Decoded | None]]]:
    """For each instruction, the one before it in its input, its symbol or its basic block."""
    last: Decoded | None = None
    for batch in batches:
        if not batch.items:
            yield batch, []
            continue
        previous = [last if batch.continues else None, *batch.items]
        if batch.items[0].inst.form == "mi":
            for position, item in enumerate(batch.items):
                if item.starts_block:
                    previous[position] = None
                if item.inst.opcode in DEBUG_OPCODES:
                    previous[position + 1], previous[position] = previous[position], None
        last = previous.pop()
        yield batch, previous
