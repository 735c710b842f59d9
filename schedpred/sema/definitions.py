"""What one scheduling model says that each write and read is."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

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

    def __init__(
        self, name: str, declarations: Sequence[Node], whole: bool, imported: bool
    ) -> None:
        self.name = name
        self.whole = whole
        self.imported = imported
        self._by_type = group_by((type(each), each) for each in declarations)
        self._deferred: Any = self._by_type.pop(ast.Deferred, [])
        self.aliases = group_by((each.match.name, each) for each in self.of(ast.SchedAlias))
        defining: list[ast.WriteRes | ast.ReadAdvance] = [
            *self.of(ast.WriteRes),
            *self.of(ast.ReadAdvance),
        ]
        # By the name of a write or read, each WriteRes or ReadAdvance for it.
        self.defining = group_by((ast.defined_name(each), each) for each in defining)
        self.foreign = {each.read_write.name for each in self.of(ast.Foreign)}

    def of(self, kind: type[ast.NodeT]) -> list[ast.NodeT]:
        groups: Any = (nodes for own, nodes in self._by_type.items() if issubclass(own, kind))
        deferred = (each for each in self._deferred if kind in each.kinds)
        late = (node for each in deferred for node in each.content if isinstance(node, kind))
        return [*(node for nodes in groups for node in nodes), *late]

    def write_definitions(self) -> list[ast.WriteDefinition]:
        return [*self.of(ast.WriteRes), *self.of(ast.SchedWriteRes)]

    def read_definitions(self) -> list[ast.ReadDefinition]:
        return [*self.of(ast.ReadAdvance), *self.of(ast.SchedReadAdvance)]

    @cached_property
    def valid_writes(self) -> set[str]:
        """The writes that a read advance of this model names."""
        own = (r for r in self.of(ast.SchedReadAdvance) if r.name not in self.foreign)
        reads: list[ast.ReadDefinition] = [*self.of(ast.ReadAdvance), *own]
        return {write.name for each in reads for write in each.writes}

    @cached_property
    def itin_rws(self) -> Mapping[str, list[ast.ItinRW]]:
        """By itinerary class."""
        rules = self.of(ast.ItinRW)
        return group_by((name, r) for r in rules for name in dict.fromkeys(ast.names_in(r.classes)))

    def alias(self, item: ast.SchedReadWrite, search: str = "alias") -> ast.SchedAlias | None:
        """LLVM searches by the SchedModel of the "alias", and later by that of its "target"."""
        if item.name not in self.aliases:
            return None
        found = [each for each in self.aliases[item.name] if each.through in ("", search)]
        self._check_single(item, "aliases", found)
        if found and isinstance(item, ast.SchedWrite) != isinstance(found[0].alias, ast.SchedWrite):
            raise NoClassError(
                f"of {item.name} and its alias, one is a read and one a write", *found
            )
        return found[0] if found else None

    def definition(self, item: ast.SchedReadWrite) -> list[Node]:
        """The record with the figures of a plain write or read, after the alias that leads there.

        Empty for ReadDefault, which needs none.
        """
        if isinstance(item, ast.SchedWriteRes | ast.SchedReadAdvance):
            return [item]
        kind = "WriteRes" if isinstance(item, ast.SchedWrite) else "ReadAdvance"
        found: list[Node] = [*self.defining.get(item.name, ())]
        self._check_single(item, f"{kind} records", found)
        if (alias := self.alias(item, "target")) is not None:
            if isinstance(alias.alias, ast.SchedWriteRes | ast.SchedReadAdvance):
                return [alias, alias.alias]
            if self.whole and type(alias.alias) in (ast.SchedWrite, ast.SchedRead):
                reason = f"the alias of {item.name} is {alias.alias.name}, which has no SchedModel"
                raise NoClassError(reason, alias)
            if behind := self.defining.get(alias.alias.name):
                self._check_single(item, f"{kind} records, with its alias's,", [*found, *behind])
                return [alias, behind[0]]
        if not found and item.name != ast.ReadDefault.name:
            raise NoClassError(f"{item.name} has no {kind} on {self.name}", item)
        return found[:1]

    def _check_single(self, item: ast.SchedReadWrite, what: str, found: Sequence[Node]) -> None:
        # A model in Python may repeat a declaration, and is exported with one.
        if found[1:] and (self.imported or any(each != found[0] for each in found)):
            raise NoClassError(f"{item.name} has {len(found)} {what} on {self.name}", *found)

    def is_variant(self, item: ast.SchedReadWrite) -> bool:
        """Another model's variant is a plain write or read on this one."""
        return isinstance(item, ast.SchedVariant) and item.name not in self.foreign


def repeated(sequence: ast.WriteSequence, once: list[Any]) -> list[Any]:
    if len(once) * sequence.repeat > MAX_WRITES:
        sequence.refuse(f"these writes expand to more than {MAX_WRITES:,}")
    return once * sequence.repeat
