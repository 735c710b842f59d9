"""Groups opcodes so that the solver is asked once for all pairs that fusions treat alike."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from schedpred import ast, logic
from schedpred.sema.fusion import POSITIONS, BoundFusion, Position
from schedpred.support.grouping import group_by
from schedpred.target.slots import Layouts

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

    def is_pseudo(opcode: str) -> bool:
        shape = targets[0].opcodes[opcode]
        return bool(shape.namespace or shape.attributes & {"isPseudo", "isCodeGenOnly"})

    usable = (op for op in opcodes if all(op in each.opcodes for each in targets))
    ordered = sorted((op for op in usable if layouts.occurs(op, "mi")), key=is_pseudo)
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
    read = {0, *(index for atom in atoms for index in logic.operands_read(atom))}
    for test in fusion.tests:
        if isinstance(test.node, ast.RegisterTest):
            read.update((test.node.first, test.node.second))
    slots = [(index < len(each.slots), each.slot(index)) for each in both for index in sorted(read)]
    tied = [both[0].slots[s.tied_to] for _, s in slots if s and s.tied_to is not None]
    return lowered, *slots, *tied
