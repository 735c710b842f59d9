"""A model with its target as JSON. Nodes are stored by their fields, each once."""

import codecs
from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec
from msgspec import Struct

from schedpred import ast
from schedpred.language.node import Node, fields_of
from schedpred.sema.model import Model
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.target.description import Target
from schedpred.target.packing import PackedTarget, pack, unpack, unsound

FORMAT = "schedpred-snapshot"
VERSION = 1
MAX_BYTES = 256 << 20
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


def encode(model: Model) -> bytes:
    assert isinstance(model.target, Target)
    numbers: dict[int, int] = {}
    files: dict[str, int] = {}
    nodes: list[_StoredNode] = []

    def stored(value: Any) -> Any:
        if isinstance(value, tuple):
            return list(map(stored, value))
        return _Reference(numbers[value.identity]) if isinstance(value, Node) else value

    for node in model.nodes():
        numbers[node.identity] = len(nodes)
        fields = {
            field.name: stored(value)
            for field in fields_of(type(node))
            # An equal node may have another name.
            if isinstance(value := getattr(node, field.name), Node) or value != field.default
        }
        at = node.location
        place = (files.setdefault(at.file, len(files)), at.line) if at else None
        nodes.append(_StoredNode(type(node).__name__, node.record, place, fields))
    whole = Snapshot(
        FORMAT,
        VERSION,
        pack(model.target),
        [name.encode(errors="surrogateescape").decode(errors="replace") for name in files],
        nodes,
        sched_models=[numbers[each.identity] for each in model.sched_models],
        predicates=[numbers[each.identity] for each in model.predicates],
        hooks=[numbers[each.identity] for each in model.hooks],
    )
    return msgspec.json.encode(whole, order="deterministic") + b"\n"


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
    return restore(parse(content.removeprefix(codecs.BOM_UTF8), file), file)


def parse(content: bytes, file: str) -> Snapshot:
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


def restore(whole: Snapshot, file: str) -> Model:
    if reason := unsound(whole.target):
        _damaged(reason, file)
    nodes: list[Any] = []

    def value(stored: Any) -> Any:
        if isinstance(stored, list):
            return [nodes[each.node] if isinstance(each, _Reference) else each for each in stored]
        return nodes[stored.node] if isinstance(stored, _Reference) else stored

    try:
        for each in whole.nodes:
            kind = getattr(ast, each.kind, None)
            if not _is_concrete(kind):
                _refuse(f"the snapshot holds a {each.kind!r}; upgrade schedpred to read it", file)
            place = each.place and Location(whole.files[each.place[0]], each.place[1])
            nodes.append(_build(kind, {k: value(v) for k, v in each.fields.items()}, file))
            nodes[-1].mark(each.record, place)
        listed = (whole.sched_models, whole.predicates, whole.hooks)
        sched_models, predicates, hooks = ([nodes[i] for i in each] for each in listed)
    except IndexError:
        _damaged("it refers to a node or file that it lacks", file)
    model = Model(unpack(whole.target), sched_models, predicates, hooks)
    vars(model)["_location"] = Location(file)
    return model


def _is_concrete(kind: object) -> bool:
    """A class that only others derive from has no meaning of its own."""
    if not (isinstance(kind, type) and issubclass(kind, Node)):
        return False
    return kind not in (Node, ast.SchedReadWrite) and not (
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
