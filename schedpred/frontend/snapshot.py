"""A model with its target as JSON. Nodes are stored by their fields, each once."""

import codecs
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec
from msgspec import Struct

from schedpred import ast
from schedpred.language.node import Node, fields_of, walk
from schedpred.sema.model import Model
from schedpred.sema.validate import check_deferred
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.support.grouping import Numbering
from schedpred.target.description import Target
from schedpred.target.packing import ByOpcode, OpcodeColumn, PackedTarget, pack, unpack, unsound

FORMAT = "schedpred-snapshot"
VERSION = 2
MAX_BYTES = 256 << 20
_DANGLING = "it refers to a node or file that it lacks"
_Index = Annotated[int, msgspec.Meta(ge=0)]


class _Reference(Struct, gc=False):
    """An earlier node."""

    node: _Index


_Item = bool | int | str | _Reference


class _StoredNode(Struct, array_like=True, gc=False):
    kind: str
    record: str
    # The number of its file, and its line.
    place: tuple[_Index, _Index] | None
    # Without those that have their default.
    fields: dict[str, _Item | list[_Item]]


class _Section(Struct):
    """The content of a `Deferred`. Its nodes are numbered on from the snapshot's own."""

    nodes: list[_StoredNode]
    declarations: list[_Index]


class _Header(Struct):
    format: str = ""
    version: int = 0


class Snapshot(Struct):
    format: str
    version: int
    target: PackedTarget
    files: list[str]
    nodes: list[_StoredNode]
    sched_models: list[_Index]
    predicates: list[_Index]
    hooks: list[_Index]
    # The target's.
    declarations: list[_Index] = []
    sections: list[msgspec.Raw] = []
    opcode_places: OpcodeColumn[tuple[_Index, _Index]] | None = None
    fusions: list[_Index] = []


def encode(model: Model) -> bytes:
    target = model.target
    assert isinstance(target, Target)
    main = list(walk([*model.nodes(), *target.declarations]))
    deferred = [each for each in main if isinstance(each, ast.Deferred)]
    contents = [list(walk(each.content)) for each in deferred]
    uses = Counter(node.identity for nodes in contents for node in nodes)
    main = list(walk([*main, *(n for nodes in contents for n in nodes if uses[n.identity] > 1)]))
    numbers = {node.identity: number for number, node in enumerate(main)}
    files = Numbering[str]()

    def stored(value: Any) -> Any:
        if isinstance(value, tuple):
            return list(map(stored, value))
        return _Reference(numbers[value.identity]) if isinstance(value, Node) else value

    def row(node: Node) -> _StoredNode:
        fields = {
            name: stored(value)
            for name, default in _defaults(type(node))
            # An equal node may have another name.
            if (value := getattr(node, name)) != default or isinstance(value, Node)
        }
        if isinstance(node, ast.Deferred):
            fields = {"section": [each.identity for each in deferred].index(node.identity)}
        return _StoredNode(
            type(node).__name__,
            node.record,
            place(node.location) if node.location else None,
            fields,
        )

    def place(at: Location) -> tuple[int, int]:
        return files[at.file], at.line

    def numbered(nodes: Iterable[Node]) -> list[int]:
        return [numbers[each.identity] for each in nodes]

    def section(holder: ast.Deferred, nodes: list[Node]) -> msgspec.Raw:
        own = [each for each in nodes if each.identity not in numbers]
        numbers.update((node.identity, n) for n, node in enumerate(own, len(main)))
        return msgspec.Raw(
            msgspec.json.encode(_Section(list(map(row, own)), numbered(holder.content)))
        )

    rows, sections = list(map(row, main)), list(map(section, deferred, contents))
    places = {opcode: place(at) for opcode, at in target.locations.items()}
    whole = Snapshot(
        FORMAT,
        VERSION,
        msgspec.Raw(msgspec.json.encode(pack(target), order="deterministic")),  # type: ignore[arg-type]
        [name.encode(errors="surrogateescape").decode(errors="replace") for name in files],
        rows,
        sched_models=numbered(model.sched_models),
        predicates=numbered(model.predicates),
        hooks=numbered(model.hooks),
        declarations=numbered(target.declarations),
        sections=sections,
        fusions=numbered(model.fusions),
        opcode_places=OpcodeColumn.of(places, sorted(target.opcodes)),
    )
    return msgspec.json.encode(whole) + b"\n"


@cache
def _defaults(kind: type[Node]) -> list[tuple[str, object]]:
    return [(field.name, field.default) for field in fields_of(kind)]


def read_snapshot(path: Path) -> Model:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        _refuse(str(error.strerror), str(path))
    if len(content) > MAX_BYTES:
        _refuse(f"the snapshot is larger than {MAX_BYTES >> 20} MB", str(path))
    return decode(content, str(path))


def decode(content: bytes, file: str) -> Model:
    return _restore(_parse(content.removeprefix(codecs.BOM_UTF8), file), file)


def _parse(content: bytes, file: str) -> Snapshot:
    """Check the format and the types. `file` is for messages."""
    try:
        try:
            whole = msgspec.json.decode(content, type=Snapshot)
        except msgspec.ValidationError:
            _check_header(msgspec.json.decode(content, type=_Header), file)
            raise
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        _damaged(str(error), file)
    _check_header(whole, file)
    return whole


def _check_header(header: _Header | Snapshot, file: str) -> None:
    if header.format != FORMAT or header.version < 1:
        _refuse("this is no schedpred snapshot; `schedpred import` writes one", file)
    if header.version > VERSION:
        _refuse(
            f"the snapshot has format {header.version}, and this schedpred reads up to {VERSION}; "
            "upgrade schedpred, or import the target again",
            file,
        )


def _restore(whole: Snapshot, file: str) -> Model:
    if reason := unsound(whole.target):
        _damaged(reason, file)
    if whole.version == 1:
        whole.target.inferred_flags = None
        _migrate_format_1(whole, file)
    nodes = _Nodes(whole, file)
    listed = (whole.sched_models, whole.predicates, whole.hooks, whole.declarations)
    sched_models, predicates, hooks, declarations = map(nodes.at, listed)
    if not all(isinstance(each, ast.Deferred) for each in declarations):
        _damaged("the target's declarations are not in a section", file)
    locations = _locations(whole, file)
    target = unpack(whole.target, declarations=tuple(declarations), locations=locations)
    model = Model(
        target,
        sched_models,
        predicates,
        hooks,
        fusions=nodes.at(whole.fusions),
    )
    vars(model)["_location"] = Location(file)
    nodes.model = model
    target.imported_with(model)
    return model


def _locations(whole: Snapshot, file: str) -> ByOpcode[Location]:
    stored = whole.opcode_places or OpcodeColumn([], [])
    files_known = all(each is None or each[0] < len(whole.files) for each in stored.values)
    if whole.opcode_places and not (files_known and stored.fits(whole.target.opcodes)):
        _damaged("an opcode has no place", file)
    places = [each and Location(whole.files[each[0]], each[1]) for each in stored.values]
    return ByOpcode(OpcodeColumn[Location](places, stored.numbers), whole.target.opcodes)


def _migrate_format_1(whole: Snapshot, file: str) -> None:
    """It paired an InstRW that loses an overlap with its winner. Now the winner goes first."""
    pairs = {}
    for number, row in enumerate(whole.nodes):
        if row.kind == "OverriddenInstRW":
            pairs[number] = [row.fields.get("winner"), row.fields.get("loser")]
            whole.nodes[number] = _StoredNode("MCTrue", "", None, {})
        elif pairs and isinstance(listed := row.fields.get("declarations"), list):
            parts = (pairs.get(getattr(each, "node", -1), [each]) for each in listed)
            spliced: Any = [each for part in parts for each in part]
            if spliced != listed:
                row.fields |= {"declarations": spliced, "full_overlap_check": False}


class _Nodes:
    """Builds a snapshot's nodes. Those of a section wait until they are asked for."""

    def __init__(self, whole: Snapshot, file: str) -> None:
        self._whole = whole
        self._file = file
        self.model: Model
        self._built: list[Node] = []
        # By name, over all sections.
        self._is_write: dict[str, bool] = {}
        try:
            for row in whole.nodes:
                self._built.append(self._build(row, ()))
        except IndexError:
            _damaged(_DANGLING, file)

    def at(self, numbers: Iterable[int], own: Sequence[Node] = ()) -> list[Any]:
        try:
            return [self._node(each, own) for each in numbers]
        except IndexError:
            _damaged(_DANGLING, self._file)

    def _node(self, number: int, own: Sequence[Node]) -> Node:
        """`own` has the nodes of a section so far. So a node can refer only to earlier ones."""
        built = self._built
        return built[number] if number < len(built) else own[number - len(built)]

    def _build(self, row: _StoredNode, own: Sequence[Node]) -> Node:
        if (kind := _kind(row.kind)) is None:
            _refuse(f"the snapshot holds a {row.kind!r}; upgrade schedpred to read it", self._file)
        if kind is ast.Deferred:
            if type(section := row.fields.get("section")) is not int:
                raise IndexError
            return ast.Deferred.loading(partial(self._section, self._whole.sections[section]))

        def resolved(value: _Item) -> object:
            return self._node(value.node, own) if type(value) is _Reference else value

        fields = {
            name: tuple(map(resolved, value)) if isinstance(value, list) else resolved(value)
            for name, value in row.fields.items()
        }
        node: Node = _build(kind, fields, self._file)
        if isinstance(node, ast.SchedReadWrite):
            is_write = isinstance(node, ast.SchedWrite)
            if self._is_write.setdefault(node.name, is_write) != is_write:
                _damaged(f"{node.name} is both a read and a write", self._file)
        place = row.place and Location(self._whole.files[row.place[0]], row.place[1])
        return node.mark(row.record, place)

    def _section(self, stored: msgspec.Raw) -> list[Node]:
        own: list[Node] = []
        try:
            section = msgspec.json.decode(stored, type=_Section)
            for row in section.nodes:
                own.append(self._build(row, own))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            _damaged(str(error), self._file)
        except IndexError:
            _damaged(_DANGLING, self._file)
        declarations = self.at(section.declarations, own)
        check_deferred(declarations, self.model)
        return declarations


@cache
def _kind(name: str) -> type[Node] | None:
    kind = getattr(ast, name, None)
    return kind if _is_concrete(kind) else None


def _is_concrete(kind: object) -> bool:
    """A class that only others derive from has no meaning of its own."""
    if not (isinstance(kind, type) and issubclass(kind, Node)):
        return False
    return kind not in (
        Node,
        ast.SchedReadWrite,
        ast.ReadWriteRule,
        ast.ProcResourceKind,
        ast.MemoryQueue,
        ast.FusionBase,
        ast.FusionPredicateBase,
    ) and not (
        issubclass(kind, ast.Condition) and kind is not ast.CheckOpcode and _has_own_heirs(kind)
    )


def _has_own_heirs(kind: type[Node]) -> bool:
    return any(each.__module__.startswith("schedpred.language.") for each in kind.__subclasses__())


def _build(kind: Any, fields: dict[str, Any], file: str) -> Any:
    try:
        return kind(**fields)
    except TypeError as error:
        _damaged(f"{kind.__name__}: {error}", file)
    except SchedpredError as error:
        _damaged(error.problems[0].message, file)


def _damaged(reason: str, file: str) -> NoReturn:
    _refuse(f"the snapshot is damaged or cut short ({reason}); import the target again", file)


def _refuse(message: str, file: str) -> NoReturn:
    raise SchedpredError(Problem(message, Location(file)))
