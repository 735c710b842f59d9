"""From records to the nodes of `ast`, driven by the nodes' fields."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property, partial
from itertools import chain, count
from typing import Any, NamedTuple, get_args

from msgspec import structs

from schedpred import ast
from schedpred.frontend.td.records import (
    Record,
    RecordError,
    Records,
    is_anonymous,
    parsed,
    without_number,
)
from schedpred.frontend.td.sets import members
from schedpred.frontend.td.values import Dag, Value
from schedpred.language.node import MAX_DEPTH, Node, Place, fields_of, unchecked
from schedpred.language.vocabulary import (
    BULK,
    FORMER_NAMES,
    KINDS,
    SHORTHANDS,
    STOCK,
    field_name,
    named_by_record,
    shorthand,
)
from schedpred.support.errors import Problem, SchedpredError
from schedpred.target.instregex import Matcher

CONDITION_CLASSES = ("MCInstPredicate", "MCStatement", "SchedPredicateBase")
# Anonymous records of these classes are one node, wherever they are used.
_ONCE = frozenset(("SchedReadWrite", "ProcResourceKind", "InstrStage"))


def feature_name(feature: Record) -> str:
    """As -mattr spells it. Some have no such name, and must still be told apart."""
    own = feature.text("FieldName") if is_anonymous(feature.name) else feature.name
    return feature.text("Name") or own


class Declarations:
    """Builds each named record once, and an anonymous one once for each place that uses it."""

    def __init__(self, records: Records, opcodes: Collection[str]) -> None:
        self._records = records
        self._opcodes = opcodes
        self._nodes: dict[object, Node] = {}
        # The records of the reads and writes built so far, by the names of their nodes.
        self.read_writes: dict[str, Record] = {}
        self._resource_names: dict[str, str] = {}
        self._made_up_names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._clashes: list[tuple[str, str]] = []
        self._depth = 0
        self._plain = cache(self._plain_field)

    def reserve_names(self, records: Iterable[Record]) -> tuple[tuple[str, str], ...]:
        """Names these anonymous records now, so that the order of later uses changes no name.

        Returns the name and fields of each that found its first choice taken.
        """
        for record in records:
            self.node(record.name)
        self._nodes.clear()
        self.read_writes.clear()
        return tuple(self._clashes)

    def node(self, name: Value, user: Place = None) -> Any:
        if (known := self._nodes.get(name)) is not None:
            return known
        record = self._records[name]
        if _is_simple(record) and not (user and is_anonymous(record.name)):
            node = self._build(record, partial(self._records.locate, record.name))
            return self._nodes.setdefault(record.name, node)
        user = user() if callable(user) else user
        place = self._records.locate(record.name)
        anonymous = is_anonymous(record.name)
        # Equal `Class<...>` values share a record, which lies at its first use or at the class.
        if anonymous and user and not (place and place.file == user.file and place >= user):
            place = user
        once = not anonymous or not _ONCE.isdisjoint(record.classes)
        key = record.name if once else (record.name, place)
        if key not in self._nodes:
            if self._depth > MAX_DEPTH:
                record.refuse(
                    f"declarations nest more than {MAX_DEPTH} deep, or refer to themselves"
                )
            self._depth += 1
            self._nodes[key] = self._build(record, place)
            self._depth -= 1
        return self._nodes[key]

    def _build(self, record: Record, place: Place) -> Node:
        kind = _kind(record.classes)
        if kind is None:
            if set(CONDITION_CLASSES).isdisjoint(record.classes):
                record.refuse("it is no scheduling declaration")
            node: Node = ast.UnknownPredicate(self._describe_unknown(record))
        else:
            node = self._construct(kind, record, place)
        if (
            isinstance(node, ast.Condition)
            and type(short := shorthand(node)).__name__ in record.classes
        ):
            node = short
        if record.name in STOCK and STOCK[record.name] == node:
            if isinstance(node, ast.SchedReadWrite):
                self.read_writes[node.name] = record
            return STOCK[record.name]
        name = "" if is_anonymous(record.name) else record.name
        if isinstance(node, ast.ProcResourceKind):
            name = node.name
        if isinstance(node, ast.SchedReadWrite):
            if not name:
                name = self._make_up_name(node, record)
                structs.force_setattr(node, "name", name)
            self.read_writes[name] = record
        return node.mark(name, place)

    def fields(
        self, kind: type[Node], record: Record, place: Place
    ) -> tuple[dict[str, Any], list[Node]]:
        """Those of the record's fields that lack their default, and the nodes among them."""
        fields: dict[str, Any] = {}
        children: list[Node] = []
        spellings = record.fields
        for field in _layout(kind):
            spelling = spellings.get(field.spelled) or spellings.get(field.former)
            if spelling == field.default or (field.optional and spelling in (None, "?")):
                continue
            if spelling in (None, "?") or (value := parsed(spelling)) is None:
                record.refuse(f"its field {field.spelled} is not set")
            if isinstance(value, Dag):
                fields[field.name] = listed = tuple(self._listed(record, value, place))
                children += [each for each in listed if not isinstance(each, str)]
            elif not field.holds_nodes:
                fields[field.name] = self._plain(field.name, field.is_bit, value)
            elif isinstance(value, tuple):
                children += (built := tuple([self.node(each, place) for each in value]))
                fields[field.name] = (
                    built[0] if kind is ast.NotSchedPred and len(built) == 1 else built
                )
            else:
                children.append(fields.setdefault(field.name, self.node(value, place)))
        return fields, children

    def _construct(self, kind: type[Node], record: Record, place: Place) -> Node:
        fields, children = self.fields(kind, record, place)
        if issubclass(kind, ast.ProcResourceKind):
            fields["name"] = self._resource_name(record.name)
        elif named_by_record(kind):
            fields["name"] = "" if is_anonymous(record.name) else record.name
        if issubclass(kind, BULK):
            return unchecked(kind, fields, children)
        try:
            return kind(**fields)
        except SchedpredError as error:
            at = place() if callable(place) else place
            raise SchedpredError(Problem(error.problems[0].message, at)) from error

    def _plain_field(self, field: str, is_bit: bool, value: Any) -> object:
        if field == "feature":
            return feature_name(self._records[value])
        if field == "resources":
            return tuple(map(self._resource_name, value))
        if field in ("super", "resource"):
            return self._resource_name(value)
        if field == "allow_move_elimination":
            return tuple(map(bool, value))
        return bool(value) if is_bit else value

    def _listed(self, rule: Record, dag: Dag, place: Place) -> Iterator[str | Node]:
        """The opcodes of an InstRW. Patterns stay patterns, unless another set needs them."""
        if dag.operator == "instregex":
            patterns = tuple(map(str, dag.arguments))
            # Compiling them all would take seconds. This finds the usual slip at once.
            if any(each.count("(") != each.count(")") for each in patterns):
                self._members(rule, dag)
            yield unchecked(ast.Instregex, {"patterns": patterns}, ()).mark("", place)
        elif dag.operator == "instrs" and all(map(self._opcodes.__contains__, dag.arguments)):
            yield from map(str, dag.arguments)
        elif dag.operator in ("instrs", "add"):
            for each in dag.arguments:
                if isinstance(each, Dag):
                    yield from self._listed(rule, each, place)
                else:
                    yield from [str(each)] if each in self._opcodes else self._members(rule, each)
        else:
            yield from self._members(rule, dag)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self._opcodes)

    def _members(self, rule: Record, value: Value) -> list[str]:
        def expand(name: str) -> list[str]:
            if name in self._opcodes:
                return [name]
            return self._members(self._records[name], self._records[name].dag("Instrs"))

        try:
            return members(value, expand, self._matcher.matching)
        except RecordError:
            raise
        except SchedpredError as error:
            rule.refuse(error.problems[0].message)
        except RecursionError:
            rule.refuse("its opcodes lead back to it")

    def _resource_name(self, name: str) -> str:
        if not is_anonymous(name):
            return name
        if name not in self._resource_names:
            units = self._records[name].names("Resources")
            stem = without_number(name) or "_".join(map(self._resource_name, units)) or "Resource"
            taken = set(self._resource_names.values())
            self._resource_names[name] = self._unused(stem, taken, self._records[name])
        return self._resource_names[name]

    def _unused(self, stem: str, taken: Collection[str], record: Record) -> str:
        names = chain([stem], (f"{stem}_{number}" for number in count(2)))
        name = next(n for n in names if n not in taken and n not in self._records.by_name)
        if name != stem:
            self._clashes.append((name, without_number(record.body.decode(errors="replace"))))
        return name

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
        """Of several aliases the name decides, for an edit does not keep their order."""
        aliases = self._records.of("SchedAlias")
        pairs = ((each.text("AliasRW"), without_number(each.text("MatchRW"))) for each in aliases)
        return dict(sorted(pairs))

    def _make_up_name(self, node: ast.SchedReadWrite, record: Record) -> str:
        """From what a search of the sources finds, else from its content. Both outlast edits."""
        if record.name in self._made_up_names:
            return self._made_up_names[record.name]
        model = record.text("SchedModel")
        stem = without_number(record.name)
        if not stem and record.name in self._aliased:
            stem = f"{self._aliased[record.name]}_{record.classes[-1]}"
        if not stem:
            cycles = f"_{node.latency}c" if isinstance(node, ast.SchedWriteRes) else ""
            digest = hashlib.sha256(node.spell().encode()).hexdigest()[:4]
            stem = f"{record.classes[-1]}{cycles}_{digest}"
        name = self._unused(f"{without_number(model)}_{stem}".lstrip("_"), self._taken, record)
        self._made_up_names[record.name] = name
        self._taken.add(name)
        return name


def _is_simple(record: Record) -> bool:
    """Whether it is one of the many that nest no deeper and lend no value their place."""
    return _is_flat(record.classes) and b"anonymous_" not in record.body


@cache
def _is_flat(classes: tuple[str, ...]) -> bool:
    kind = _kind(classes)
    nesting = ast.WriteSequence | ast.SchedVariant | ast.SchedReadAdvance
    return kind is not None and issubclass(kind, BULK) and not issubclass(kind, nesting)


@cache
def _kind(classes: tuple[str, ...]) -> type[Node] | None:
    """The most derived class that we know. A shorthand is read as what it derives from."""
    if "ProcResourceUnits" in classes:
        return ast.ProcResource
    known = [KINDS[each] for each in classes if each in KINDS and KINDS[each] not in SHORTHANDS]
    return max(
        reversed(known), key=lambda kind: sum(issubclass(kind, k) for k in known), default=None
    )


class _Field(NamedTuple):
    name: str
    # Its name in TableGen, and that in older releases.
    spelled: str
    former: str
    # How the default is printed, where that is worth knowing: most fields have it.
    default: str
    # Some releases lack it, or it may be left unset.
    optional: bool
    holds_nodes: bool
    is_bit: bool


@cache
def _layout(kind: type[Node]) -> list[_Field]:
    def holds_nodes(annotation: object) -> bool:
        if isinstance(annotation, type) and issubclass(annotation, Node):
            return annotation not in (ast.OpcodeSet, ast.ProcResourceKind)
        return any(map(holds_nodes, get_args(annotation)))

    def printed(default: object) -> str:
        return str(int(default)) if isinstance(default, int) else "[]" if default == () else ""

    return [
        _Field(
            field.name,
            spelled := field_name(kind, field.name),
            FORMER_NAMES.get(spelled, ""),
            printed(field.default),
            not (field.required or issubclass(kind, ast.Condition | ast.STIPredicateDecl)),
            holds_nodes(field.type),
            field.type is bool,
        )
        for field in fields_of(kind)
        if field.name not in ("through", "cpus", "declarations")
        and not (field.name == "name" and (named_by_record(kind) or kind is ast.SchedMachineModel))
    ]
