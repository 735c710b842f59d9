"""From records to the nodes of `ast`, driven by the nodes' fields."""

import hashlib
from functools import cache, cached_property
from typing import Any, get_args

from schedpred import ast
from schedpred.frontend.td.records import Record, Records, is_anonymous, without_number
from schedpred.frontend.td.values import Value
from schedpred.language.node import MAX_DEPTH, Node, fields_of
from schedpred.language.vocabulary import KINDS, SHORTHANDS, STOCK, field_name, shorthand
from schedpred.support.errors import Location, Problem, SchedpredError

CONDITION_CLASSES = ("MCInstPredicate", "MCStatement", "SchedPredicateBase")


def feature_name(feature: Record) -> str:
    """As -mattr spells it. Some have no such name, and must still be told apart."""
    own = feature.text("FieldName") if is_anonymous(feature.name) else feature.name
    return feature.text("Name") or own


class Declarations:
    """Builds each named record once, and an anonymous one once for each place that uses it."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._locate = cache(records.locate)
        self._nodes: dict[tuple[str, Location | None], Node] = {}
        # The records of the reads and writes built so far, by the names of their nodes.
        self.read_writes: dict[str, Record] = {}
        self._depth = 0

    def node(self, name: Value, user: Location | None = None) -> Any:
        record = self._records[name]
        place = self._locate(record.name)
        anonymous = is_anonymous(record.name)
        # Equal `Class<...>` values share a record, which lies at its first use or at the class.
        if anonymous and user and not (place and place.file == user.file and place >= user):
            place = user
        once = not anonymous or "SchedReadWrite" in record.classes
        key = record.name, None if once else place
        if key not in self._nodes:
            if self._depth > MAX_DEPTH:
                record.refuse(
                    f"declarations nest more than {MAX_DEPTH} deep, or refer to themselves"
                )
            self._depth += 1
            self._nodes[key] = self._build(record, place)
            self._depth -= 1
        return self._nodes[key]

    def _build(self, record: Record, place: Location | None) -> Node:
        kind = _kind(record.classes)
        if kind is None:
            if set(CONDITION_CLASSES).isdisjoint(record.classes):
                record.refuse("it is no scheduling declaration")
            node: Node = ast.UnknownPredicate(self._describe_unknown(record))
        else:
            fields = {
                field: self._field(record, kind, field, holds_nodes, place)
                for field, holds_nodes in _layout(kind)
            }
            node = self._construct(kind, fields, place)
        if (short := shorthand(node)) is not node and type(short).__name__ in record.classes:
            node = short
        if record.name in STOCK and STOCK[record.name] == node:
            return STOCK[record.name]
        name = "" if is_anonymous(record.name) else record.name
        if isinstance(node, ast.SchedReadWrite):
            if not name:
                name = self._make_up_name(node, record)
                node = ast.replace(node, name=name)
            self.read_writes[name] = record
        return node.mark(name, place)

    def _construct(self, kind: type[Node], fields: dict[str, Any], place: Location | None) -> Node:
        try:
            return kind(**fields)
        except SchedpredError as error:
            raise SchedpredError(Problem(error.problems[0].message, place)) from error

    def _field(
        self, record: Record, kind: type[Node], field: str, nodes: bool, place: Location | None
    ) -> object:
        if field == "name" and issubclass(kind, ast.SchedReadWrite):
            return "" if is_anonymous(record.name) else record.name
        name = field_name(kind, field)
        if name == "ReleaseAtCycles" and name not in record.fields:
            name = "ResourceCycles"  # Its name up to LLVM 17.
        if (value := record.value(name)) is None:
            record.refuse(f"its field {name} is not set")
        if nodes and isinstance(value, tuple):
            built = [self.node(each, place) for each in value]
            return built[0] if kind is ast.NotSchedPred and len(built) == 1 else built
        if nodes:
            return self.node(value, place)
        if field == "feature":
            return feature_name(self._records[value])
        if field == "resources":
            return [self._resource_name(each) for each in record.names(name)]
        is_bit = any(each.name == field and each.type is bool for each in fields_of(kind))
        return bool(value) if is_bit else value

    def _resource_name(self, name: str) -> str:
        if not is_anonymous(name):
            return name
        units = self._records[name].names("Resources")
        return "_".join(each for each in units if not is_anonymous(each)) or "UnnamedResource"

    def _describe_unknown(self, record: Record) -> str:
        """Equal descriptions are taken to give equal answers, so this has all of its fields."""

        def spell(value: Value) -> str:
            if isinstance(value, tuple):
                return f"[{', '.join(map(spell, value))}]"
            if isinstance(value, str) and is_anonymous(value) and value in self._records.by_name:
                return str(self.node(value).spell())
            return str(value)

        fields = (f"{name}={spell(record.value(name))}" for name in record.fields)
        own = "" if is_anonymous(record.name) or record.fields else record.name
        return f"{record.classes[-1]}<{', '.join(fields) or own}>"

    @cached_property
    def _aliased(self) -> dict[str, str]:
        return {
            each.text("AliasRW"): each.text("MatchRW") for each in self._records.of("SchedAlias")
        }

    def _make_up_name(self, node: ast.SchedReadWrite, record: Record) -> str:
        """From what a search of the sources finds, else from its content. Both outlast edits."""
        model = record.text("SchedModel")
        stem = without_number(record.name)
        if not stem and record.name in self._aliased:
            stem = f"{without_number(self._aliased[record.name])}_{record.classes[-1]}"
        if not stem:
            cycles = f"_{node.latency}c" if isinstance(node, ast.SchedWriteRes) else ""
            digest = hashlib.sha256(node.spell().encode()).hexdigest()[:4]
            stem = f"{record.classes[-1]}{cycles}_{digest}"
        name = stem = f"{without_number(model)}_{stem}".lstrip("_")
        count = 1
        while name in self.read_writes or name in self._records.by_name:
            count += 1
            name = f"{stem}_{count}"
        return name


@cache
def _kind(classes: tuple[str, ...]) -> type[Node] | None:
    """The most derived class that we know. A shorthand is read as what it derives from."""
    known = [KINDS[each] for each in classes if each in KINDS and KINDS[each] not in SHORTHANDS]
    return max(
        reversed(known), key=lambda kind: sum(issubclass(kind, k) for k in known), default=None
    )


@cache
def _layout(kind: type[Node]) -> list[tuple[str, bool]]:
    """Each field, and whether it holds nodes."""

    def holds_nodes(annotation: object) -> bool:
        if isinstance(annotation, type) and issubclass(annotation, Node):
            return annotation is not ast.OpcodeSet
        return any(map(holds_nodes, get_args(annotation)))

    return [(field.name, holds_nodes(field.type)) for field in fields_of(kind)]
