"""What one scheduling model says that each write and read is."""

from collections.abc import Sequence
from typing import Any, NoReturn

from schedpred import ast
from schedpred.language.node import Node
from schedpred.support.grouping import group_by

MAX_WRITES = 1_000


class NoClassError(Exception):
    """The records give no scheduling class. `places` are those to blame."""

    def __init__(self, reason: str, *places: Node) -> None:
        super().__init__(reason)
        self.places = places


class Definitions:
    """A model's declarations by kind and by the name that they define."""

    def __init__(self, name: str, declarations: Sequence[Node], whole: bool) -> None:
        self.name = name
        self.whole = whole
        self._by_type = group_by((type(each), each) for each in declarations)
        self.aliases = group_by((each.match.name, each) for each in self.of(ast.SchedAlias))
        self.write_res = group_by((each.write.name, each) for each in self.of(ast.WriteRes))
        self.foreign = {each.read_write.name for each in self.of(ast.Foreign)}

    def of(self, kind: type[ast.NodeT]) -> list[ast.NodeT]:
        groups: Any = (nodes for own, nodes in self._by_type.items() if issubclass(own, kind))
        return [node for nodes in groups for node in nodes]

    def alias(self, item: ast.SchedReadWrite, search: str = "alias") -> ast.SchedAlias | None:
        """LLVM searches by the SchedModel of the "alias", and later by that of its "target"."""
        if item.name not in self.aliases:
            return None
        found = [each for each in self.aliases[item.name] if each.through in ("", search)]
        if any(each.alias != found[0].alias for each in found[1:]) or (found[1:] and self.whole):
            self.twice(item, "aliases", found)
        return found[0] if found else None

    def twice(self, item: ast.SchedReadWrite, what: str, found: Sequence[Node]) -> NoReturn:
        raise NoClassError(f"{item.name} has {len(found)} {what} on {self.name}", *found)

    def is_variant(self, item: ast.SchedReadWrite) -> bool:
        """Another model's variant is a plain write or read on this one."""
        return isinstance(item, ast.SchedVariant) and item.name not in self.foreign


def repeated(sequence: ast.WriteSequence, once: list[Any]) -> list[Any]:
    if len(once) * sequence.repeat > MAX_WRITES:
        sequence.refuse(f"these writes expand to more than {MAX_WRITES:,}")
    return once * sequence.repeat
