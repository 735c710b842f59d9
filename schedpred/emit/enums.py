"""The opcode and register enums of a target that no llvm-tblgen knows."""

from schedpred.emit.templating import render
from schedpred.support.errors import SchedpredError
from schedpred.target.described import DescribedTarget
from schedpred.target.description import Target


def emit_enums(target: Target) -> str:
    if not isinstance(target, DescribedTarget):
        raise SchedpredError(
            f"LLVM numbers the opcodes and registers of {target.name} itself; "
            "--format enums is for a target described in Python"
        )
    return render(
        "enums.h.j2",
        namespace=target.namespace,
        opcodes=[name for name, shape in target.opcodes.items() if not shape.namespace],
        registers=target.registers,
    )
