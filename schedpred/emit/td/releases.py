"""What older releases of LLVM call otherwise, or cannot say."""

from collections.abc import Iterable, Iterator

from schedpred import ast
from schedpred.language.node import Node
from schedpred.language.vocabulary import FORMER_NAMES, field_name
from schedpred.support.errors import Problem

_RENAMED_IN = 18
# The first release that has each.
_CLASSES: dict[type[Node], int] = {
    ast.CheckImmOperandLT: 18,
    ast.CheckImmOperandGT: 18,
    ast.CheckImmOperandLE: 18,
    ast.CheckImmOperandGE: 18,
    ast.CheckImmOperandRange: 18,
    ast.FeatureSchedPredicate: 22,
    ast.AllOfSchedPreds: 22,
    ast.AnyOfSchedPreds: 22,
    ast.NoneOfSchedPreds: 22,
    ast.NotSchedPred: 22,
}
_FIELDS = {"acquire_at_cycles": 17, "enable_intervals": 17, "tunables": 21}


def spelled(kind: type[Node], field: str, version: int | None) -> str:
    name = field_name(kind, field)
    return FORMER_NAMES.get(name, name) if version and version < _RENAMED_IN else name


def lacks(field: str, version: int | None) -> bool:
    return version is not None and version < _FIELDS.get(field, 0)


def too_new(nodes: Iterable[Node], version: int | None) -> Iterator[Problem]:
    """A list of zeros says nothing, and is left out."""
    if version is None:
        return
    fields = [each for each in _FIELDS if lacks(each, version)]
    for node in nodes:
        needs = {type(node).__name__: _CLASSES.get(type(node), 0)}
        for field in fields:
            value = getattr(node, field, False)
            if any(value) if isinstance(value, tuple) else value:
                needs[field_name(type(node), field)] = _FIELDS[field]
        for name, since in needs.items():
            if version < since:
                message = f"cannot export this: LLVM {version} has no {name}; it takes LLVM {since}"
                yield Problem(message, node.location)
