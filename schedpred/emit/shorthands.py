"""The names under which TableGen and Python both declare LLVM's own hooks."""

from schedpred import ast
from schedpred.language.node import Node

_HOOK_CLASSES = {
    "IsZeroIdiomDecl": ("IsZeroIdiomFunction", ast.DepBreakingClass),
    "IsDepBreakingDecl": ("IsDepBreakingFunction", ast.DepBreakingClass),
    "IsOptimizableRegisterMoveDecl": ("IsOptimizableRegisterMove", ast.InstructionEquivalenceClass),
}


def shorthand(node: Node) -> str | None:
    """For an STIPredicate, the name that takes its classes alone, if there is one."""
    if isinstance(node, ast.STIPredicate) and node.declaration.record in _HOOK_CLASSES:
        name, member = _HOOK_CLASSES[node.declaration.record]
        if all(isinstance(each, member) for each in node.classes):
            return name
    return None
