"""Groups opcodes so that the solver is asked once for all pairs that fusions treat alike."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product

from msgspec import structs

from schedpred import logic
from schedpred.sema.fusion import POSITIONS, BoundFusion, Position
from schedpred.support.grouping import group_by
from schedpred.target.slots import Layouts, Slot

# Opcodes of the first instruction, and of the second.
OpcodePairs = tuple[list[str], list[str]]


def opcode_pairs(
    fusion: BoundFusion, layouts: Layouts, others: Sequence[BoundFusion] = ()
) -> Iterator[OpcodePairs]:
    """The pairs that `fusion` may accept, in groups that neither it nor `others` tell apart."""
    firsts, seconds = (
        opcode_groups([fusion, *others], position, fusion.opcodes(position), layouts)
        for position in POSITIONS
    )
    return product(firsts, seconds)


def opcode_groups(
    fusions: Sequence[BoundFusion], position: Position, opcodes: Iterable[str], layouts: Layouts
) -> list[list[str]]:
    """Real instructions come before pseudos, since they make the better examples."""
    targets = [each.target for each in fusions]

    usable = (op for op in opcodes if all(op in each.opcodes for each in targets))
    occurring = (op for op in usable if layouts.occurs(op, "mi"))
    ordered = sorted(occurring, key=lambda op: targets[0].opcodes[op].is_internal)
    keyed = ((tuple(_key(f, position, op, layouts) for f in fusions), op) for op in ordered)
    return list(group_by(keyed).values())


def _key(fusion: BoundFusion, position: Position, opcode: str, layouts: Layouts) -> object:
    own = (test.predicate for test in fusion.tests if test.position == position)
    lowered = tuple(fusion.lowering.lower(each, opcode, "mi") for each in own if each is not None)
    atoms = [atom for each in lowered for atom in logic.atoms(each)]
    both = [layouts.of(opcode, "mi", sure) for sure in (True, False)]
    commutes = fusion.commutes(opcode)
    if commutes or any(isinstance(each, logic.NumOperands | logic.AnyRegIn) for each in atoms):
        return lowered, commutes, fusion.has_own_commuting(opcode), *both
    read = {index for atom in atoms for index in logic.operands_read(atom)}
    # Of an operand that only the register tests read, the immediates do not matter.
    registers = {index for test in fusion.tests for index in test.registers_read(position)} - read
    slots = [
        (index < len(layout.slots), _as_register(slot) if index in registers else slot)
        for layout in both
        for index in sorted(read | registers)
        for slot in [layout.slot(index)]
    ]
    tied = [both[0].slots[s.tied_to] for _, s in slots if s and s.tied_to is not None]
    return lowered, *slots, *tied


@cache
def _as_register(slot: Slot | None) -> Slot | None:
    if slot is None or "reg" not in slot.kinds:
        return slot and Slot(kinds=("imm",))
    return structs.replace(slot, values=(), values_known=False, encoding="", reg_class="")
