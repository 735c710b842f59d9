"""The bodies of the macro fusion predicates as C++, safe on any instruction."""

import re
from collections.abc import Iterator

from msgspec import Struct

from schedpred import ast, logic
from schedpred.equivalence import Merger
from schedpred.expander import Expander
from schedpred.logic import FALSE, TRUE, Expr
from schedpred.sema.binding import BoundModel
from schedpred.sema.fusion import BoundFusion, FusionTest
from schedpred.support.grouping import group_by

_INSTRUCTIONS = {"first": "*FirstMI", "second": "SecondMI", None: "SecondMI"}


class FusionFunction(Struct):
    name: str
    lines: list[str]


def fusion_functions(model: BoundModel) -> list[FusionFunction]:
    """All of them, whichever CPUs are wanted: the subtarget refers to each by name."""
    return [FusionFunction(f"is{each.name}", list(_body(model, each))) for each in model.fusions]


def _body(model: BoundModel, fusion: BoundFusion) -> Iterator[str]:
    pasted = (getattr(each, "code", "") for each in model.lowering.reach(fusion.node))
    if any(re.search(r"\bMRI\b", code) for code in pasted):
        yield "  [[maybe_unused]] auto &MRI = SecondMI.getMF()->getRegInfo();"
    may_be_null = True
    for test in fusion.tests:
        node = test.node
        guarded = may_be_null and test.reads_first
        if not test.has_meaning:
            node.refuse(f"cannot emit {node!r}: it has no meaning by itself")
        elif isinstance(node, ast.WildcardPred):
            yield "  if (!FirstMI)"
            yield f"    return {'true' if node.return_value else 'false'};"
            may_be_null = False
        elif isinstance(node, ast.FusionPredicateWithCode):
            # Without braces, as llvm-tblgen does: later code may use what this declares.
            yield "  " + node.code.strip()
        elif test.predicate is not None:
            yield "  if (FirstMI) {" if guarded else "  {"
            pointer = "FirstMI" if test.position == "first" else "&SecondMI"
            yield f"    [[maybe_unused]] const MachineInstr *MI = {pointer};"
            yield from _switch(model, test.predicate)
            yield "  }"
        else:
            yield f"  if ({'FirstMI && ' if guarded else ''}{_register_test(fusion, test)})"
            yield "    return false;"
    yield "  return true;"


def _register_test(fusion: BoundFusion, test: FusionTest) -> str:
    """True where the test fails."""
    node, inst = test.node, _INSTRUCTIONS[test.position]
    if not isinstance(node, ast.RegisterTest):
        return "schedpred_fusion::lacksOneUse(*FirstMI)"
    function = "isSameRegCommuting(TII, " if fusion.is_commutable else "isSameReg("
    other = "*FirstMI" if isinstance(node, ast.TieReg) else inst
    differs = f"!schedpred_fusion::{function}{other}, {node.first}, {inst}, {node.second})"
    if isinstance(node, ast.TieReg):
        return differs
    return f"!schedpred_fusion::isVirtual({inst}, {node.first}) &&\n      {differs}"


def _switch(model: BoundModel, predicate: ast.MCInstPredicate) -> Iterator[str]:
    target, merger = model.target, Merger()
    expander = Expander(target.namespace, by_pointer=True)

    def condition(opcode: str | None) -> Expr:
        return merger.condition(model.lowering.lower(predicate, opcode, "mi", "fusion"))

    def statements(expr: Expr, column: int) -> Iterator[str]:
        indent = " " * column
        if expr == FALSE:
            yield f"{indent}return false;"
        elif expr != TRUE:
            yield f"{indent}if ({expander.expand(logic.negate(expr), column + len('if ('))})"
            yield f"{indent}  return false;"

    default = condition(None)
    groups = group_by((condition(each), each) for each in model.lowering.mentioned(predicate))
    groups.pop(default, None)
    if not groups:
        yield from statements(default, 4)
        return
    yield "    switch (MI->getOpcode()) {"
    for expr, opcodes in [*groups.items(), (default, [])]:
        for opcode in opcodes:
            yield f"    case {target.enumerator(opcode)}:"
        if not opcodes:
            yield "    default:"
        yield from statements(expr, 6)
        if expr != FALSE:
            yield "      break;"
    yield "    }"
