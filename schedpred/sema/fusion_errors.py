"""The errors that only fusions can have, beyond those in their nodes' fields."""

import re
from collections.abc import Iterator

from schedpred import ast
from schedpred.sema.binding import BoundModel
from schedpred.support.errors import Problem, SchedpredError, unknown_name


def fusion_errors(model: BoundModel) -> Iterator[Problem]:
    first: dict[tuple[str, str], ast.FusionBase] = {}
    for fusion in model.fusions:
        node = fusion.node
        for message in _wrong_names(model, node):
            yield Problem(message, node.location)
        for label, name in (("fusion", fusion.name), ("feature", fusion.feature)):
            if (earlier := first.setdefault((label, name), node)) is not node:
                note = Problem("the other one is here", earlier.location)
                yield Problem(f"duplicate {label} name {name!r}", node.location, (note,))


def _wrong_names(model: BoundModel, node: ast.FusionBase) -> Iterator[str]:
    target = model.target
    if not re.fullmatch(r"\w+", node.record_name, re.ASCII):
        yield f"{'is' + node.record_name!r} is no C++ function name"
    if isinstance(node, ast.SingleFusion):
        for opcode in map(str, (node.first_inst, node.second_inst)):
            if opcode not in target.opcodes:
                yield unknown_name("opcode", opcode, target.opcodes, f"in {target.name}")
    for cpu in ast.names_in(node.enabled_on):
        if cpu not in target.processors:
            yield unknown_name("CPU", cpu, target.processors, f"in {target.name}")
        elif not model.describes(cpu):
            yield f"{node.record_name} is enabled on {cpu}, which needs a SchedMachineModel"


def unknown_operand_names(model: BoundModel) -> Iterator[Problem]:
    """Call it only on a model whose names and calls are sound."""
    lowering = model.lowering
    for predicate in (test.predicate for fusion in model.fusions for test in fusion.tests):
        if predicate is not None:
            try:
                for opcode in [None, *lowering.mentioned(predicate)]:
                    lowering.lower(predicate, opcode, "mi")
            except SchedpredError as error:
                yield from error.problems
