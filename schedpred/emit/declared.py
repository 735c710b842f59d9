"""What a scheduling model declares by itself, for the writers of TableGen and of Python."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import Any

from msgspec import structs

from schedpred import ast
from schedpred.language.node import Node, walk
from schedpred.target.description import Target

_SHORTEST_RUN = 12


def variants_of(target: Target) -> set[str]:
    """Those that the target's own declarations lead to. An import lists them under every model."""
    nodes = walk(ast.loaded(target.declarations))
    return {each.name for each in nodes if isinstance(each, ast.SchedVariant)}


def own_declarations(declared: ast.SchedMachineModel, shared: Collection[str]) -> list[Node]:
    """All but the `shared` variants."""
    return [
        each
        for each in ast.loaded(declared.declarations)
        if not (isinstance(each, ast.SchedVariant) and each.name in shared)
    ]


def in_runs(declarations: Iterable[Node]) -> Iterator[list[Any]]:
    """One by one, but for long runs of WriteRes or ReadAdvance that give the same figures."""

    def figures(node: Node) -> object:
        plain = isinstance(node, ast.WriteRes | ast.ReadAdvance) and not node.record
        if plain and type(node.children[0]) in (ast.SchedWrite, ast.SchedRead):
            return type(node), structs.astuple(node)[1:]
        return node.identity

    for _, alike in groupby(declarations, figures):
        run = list(alike)
        yield from [run] if len(run) >= _SHORTEST_RUN else ([each] for each in run)
