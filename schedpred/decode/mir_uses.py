"""What macro fusion needs to know of a MIR function beyond its single instructions."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import structs

from schedpred.decode.batch import DEBUG_OPCODES, Decoded
from schedpred.instruction import VIRTUAL_PREFIX, Operand


def with_blocks_and_uses(
    function: Sequence[tuple[int, Decoded]], labels: Sequence[int]
) -> Iterator[tuple[int, Decoded]]:
    """Marks each instruction that follows a label, and gives operand 0 its register's uses.

    Instructions come with their lines, and `labels` are the lines at which basic blocks begin.
    """
    uses = Counter(
        operand.value
        for _, item in function
        if item.inst.opcode not in DEBUG_OPCODES
        for operand in item.inst.operands
        if not operand.is_def and _is_virtual(operand)
    )
    block = 0
    for line, item in function:
        inst = item.inst
        if inst.operands and _is_virtual(first := inst.operands[0]):
            counted = structs.replace(first, uses=uses[first.value])
            inst = structs.replace(inst, operands=(counted, *inst.operands[1:]))
        last_block, block = block, bisect(labels, line)
        is_plain = inst is item.inst and block == last_block
        yield line, item if is_plain else Decoded(inst, item.spelling, block != last_block)


def _is_virtual(operand: Operand) -> bool:
    return operand.kind == "reg" and str(operand.value).startswith(VIRTUAL_PREFIX)
