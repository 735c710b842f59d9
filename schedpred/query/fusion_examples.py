"""Pairs of instructions as MIR that `eval` replays, and as assembly where that can be had."""

from collections.abc import Sequence

from msgspec import structs

from schedpred.decode import format_inst
from schedpred.frontend.loading import Source
from schedpred.instruction import VIRTUAL_PREFIX, Inst, Operand
from schedpred.interpret.pairs import Pair, uses_within
from schedpred.query.examples import Shown, show_examples
from schedpred.sema.binding import BoundModel


def show_pairs(
    model: BoundModel, pairs: Sequence[Pair], llvm_bin: Source | None = None
) -> list[Shown]:
    """The instructions stand on a line each."""
    as_mc = {inst: _as_mc_inst(model, inst) for pair in pairs for inst in pair if inst}
    printable = [each for each in as_mc.values() if each is not None]
    shown = dict(zip(printable, show_examples(model, printable, llvm_bin), strict=True))
    examples = []
    for pair in pairs:
        insts = [inst for inst in pair if inst]
        lines = [shown[own].assembly if own else None for own in map(as_mc.get, insts)]
        assembly = "\n".join(filter(None, lines)) if all(lines) else None
        examples.append(Shown("mir", pair_as_mir(model, pair), assembly))
    return examples


def pair_as_mir(model: BoundModel, pair: Pair) -> str:
    return "\n".join(format_inst(each) for each in [*pair, *_other_uses(model, pair)] if each)


def _as_mc_inst(model: BoundModel, inst: Inst) -> Inst | None:
    """None if it has an operand that assembly cannot hold."""
    shape = model.target.opcodes[inst.opcode]
    explicit = [each for each in inst.operands if not each.implicit]
    implicit = len(shape.implicit_defs) + len(shape.implicit_uses)
    if len(inst.operands) != len(explicit) + implicit or any(
        each.kind not in ("reg", "imm") or str(each.value).startswith(VIRTUAL_PREFIX)
        for each in explicit
    ):
        return None
    return Inst.of(inst.opcode, *(Operand(each.kind, each.value) for each in explicit))


def _other_uses(model: BoundModel, pair: Pair) -> list[Inst]:
    """What gives the first instruction's result the uses that it has beyond the pair."""
    first, second = pair
    if first is None or not first.operands or (result := first.operands[0]).uses is None:
        return []
    user = Inst("KILL", (), "mi") if "KILL" in model.target.opcodes else second
    use = structs.replace(result, implicit=True, is_def=False)
    missing = result.uses - uses_within(first, second)
    return [structs.replace(user, operands=(*user.operands, use))] * missing
