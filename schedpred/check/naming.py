"""How findings name and place declarations, many of which have no name of their own."""

import re
from collections.abc import Hashable, Iterable, Sequence

from schedpred import ast
from schedpred.instruction import Form
from schedpred.interpret.phrasing import some
from schedpred.language.node import Node
from schedpred.support.errors import Location

FORM_NAMES: dict[Form, str] = {"mc": "llvm-mca (mc)", "mi": "the compiler (mi)"}


def name_of(node: Node) -> str:
    """Its record's name, or "". The language's own, such as TruePred, point at nothing."""
    if isinstance(node, ast.TIIPredicate):
        return node.record or node.name
    if isinstance(node, ast.FusionBase):
        return node.record_name
    if isinstance(node, ast.SchedMachineModel):
        return node.name
    return node.record if node.record and node.location else ""


def names_of(nodes: Iterable[Node]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(name_of, nodes))))


def unwrapped(condition: ast.Condition) -> ast.Condition:
    """The predicate inside wrappers that have no name."""
    while not condition.record and isinstance(
        condition, ast.MCSchedPredicate | ast.MCReturnStatement
    ):
        condition = condition.predicate
    return condition


def label(node: Node) -> str:
    node = unwrapped(node) if isinstance(node, ast.Condition) else node
    if isinstance(node, ast.TIIPredicate) and name_of(node) != node.name:
        return f"{node.record} ({node.name})"
    return name_of(node) or node.record or node.spell(label, most=3)


def structure(node: Node) -> str:
    """A spelling that renaming its parts does not change."""
    return node.spell(structure)


def family(node: ast.Condition) -> Hashable:
    """The same for the records that one `foreach` makes, and for equal ones without a name."""
    node = unwrapped(node)
    return (node.location, re.sub(r"\d+", "", node.record)) if node.record else node


def place_of(trail: Sequence[Node]) -> Location | None:
    """Where the last node of `trail` is written, each being a part of the one before it.

    TableGen keeps one record for equal anonymous values, placed at the first use. So such a place
    counts only if it follows the place of what holds it.
    """
    place = None
    for node in trail:
        own = node.location
        if own and (name_of(node) or not place or (own.file == place.file and own >= place)):
            place = own
    return place


def few(names: Iterable[str], most: int = 3) -> str:
    return some(list(dict.fromkeys(names)), most)
