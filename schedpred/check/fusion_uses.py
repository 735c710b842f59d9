"""Where fusions read the operands of their two instructions, for the rules about operands."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from schedpred import ast, logic
from schedpred.check.steps import EvaluationSteps
from schedpred.check.uses import Use
from schedpred.language.node import Node
from schedpred.logic import FALSE, TRUE, Expr, all_of, negate
from schedpred.sema.binding import BoundModel
from schedpred.sema.fusion import POSITIONS, BoundFusion, FusionTest, Position
from schedpred.support.grouping import group_by
from schedpred.target.slots import FRAME_INDEX, Layouts


class _RegisterRead(ast.MCOperandPredicate, frozen=True):
    """The getReg() in llvm-tblgen's C++ for TieReg, a SameReg or OneUse."""

    assumes = "reg"
    test: str

    def check_operand(self, scope: ast.Scope, index: int) -> Expr:
        return logic.IsKind(index, "reg")

    def spell(self, child: Callable[[Node], str] | None = None, most: int | None = None) -> str:
        return self.test


def fusion_uses(model: BoundModel, layouts: Layouts, steps: EvaluationSteps) -> Iterator[Use]:
    for fusion in model.fusions:
        for position in POSITIONS:
            for number, test in enumerate(fusion.tests):
                earlier = fusion.tests[:number]
                for condition, guard in _conditions(test, position):
                    opcodes = _opcodes(fusion, earlier, position, condition, steps)
                    usable = [each for each in opcodes if layouts.occurs(each, "mi")]
                    reach = cache(lambda own, guard=guard: all_of([*own, guard]))
                    alike = group_by(
                        (reach(_passed(fusion, earlier, position, each)), each) for each in usable
                    )
                    alike.pop(FALSE, None)
                    yield from _uses(fusion, test, condition, alike)


def _uses(
    fusion: BoundFusion, test: FusionTest, condition: ast.Condition, alike: dict[Expr, list[str]]
) -> Iterator[Use]:
    for reached, opcodes in alike.items():
        lowered = ((fusion.lowering.lower(condition, each, "mi"), each) for each in opcodes)
        for holds, members in group_by(lowered).items():
            yield Use(
                condition=condition,
                holders=(fusion.node, test.node),
                sched_model=None,
                opcodes=members,
                form="mi",
                reached=reached,
                holds=holds,
                taken=all_of([reached, holds]),
            )


def _conditions(test: FusionTest, position: Position) -> Iterator[tuple[ast.Condition, Expr]]:
    """What the test asks of this instruction, each with the condition under which it does."""

    def read(index: int, guard: Expr = TRUE) -> tuple[ast.Condition, Expr]:
        # An address on the stack has no register, and so no predecessor to fuse with.
        no_frame_index = negate(logic.IsKind(index, FRAME_INDEX))
        condition = _RegisterRead(index, test.label).mark("", test.node.location)
        return condition, all_of([guard, no_frame_index])

    node = test.node
    if isinstance(node, ast.TieReg):
        (index,) = test.registers_read(position)
        # It tests the kind itself, so only an operand that is never a register is a fault.
        symbols = (logic.IsKind(index, kind) for kind in ("global", "constant-pool"))
        yield read(index, negate(logic.any_of(symbols)))
    elif test.position != position:
        return
    elif test.predicate is not None:
        yield test.predicate, TRUE
    elif isinstance(node, ast.RegisterTest):
        yield read(node.first)
        yield read(node.second, negate(logic.IsVirtual(node.first)))
    elif isinstance(node, ast.OneUsePred):
        yield read(0)


def _opcodes(
    fusion: BoundFusion,
    earlier: Sequence[FusionTest],
    position: Position,
    condition: ast.Condition,
    steps: EvaluationSteps,
) -> Sequence[str]:
    """The scheduler asks about any instruction, so only earlier tests keep an opcode away."""
    opcodes = fusion.opcodes_passing(earlier, position)
    if len(opcodes) < len(fusion.target.opcodes):
        return opcodes
    mentioned = fusion.lowering.mentioned(condition)
    other = next((each for each in opcodes if each not in mentioned), None)
    reads_any = other and any(step.node.operands() for step in steps.of(condition, other, "mi"))
    return opcodes if reads_any else mentioned


def _passed(
    fusion: BoundFusion, earlier: Sequence[FusionTest], position: Position, opcode: str
) -> tuple[Expr, ...]:
    own = (test.predicate for test in earlier if test.position == position)
    return tuple(fusion.lowering.lower(each, opcode, "mi") for each in own if each is not None)
