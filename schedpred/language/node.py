"""The machinery under every declaration: its fields drive checking, walking and printing."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import cache, cached_property
from itertools import count
from types import UnionType
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    NoReturn,
    Self,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
)

from msgspec import Struct, structs

from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.target.description import Named

# Far above LLVM's own models, whose deepest declaration has 13 levels.
MAX_DEPTH = 100
MAX_CONDITION_SIZE = 100_000
_OWN_MODULES = ("schedpred.language.", "schedpred.sema.model", "schedpred.target.", "schedpred.isa")
_identities = count()
# Few of an import's many rules are ever shown, so a function may find the location then.
Place = Location | Callable[[], Location | None] | None


class Node(Struct, frozen=True, dict=True, cache_hash=True):
    """An immutable declaration. It compares by its fields, without `record` and `location`."""

    if TYPE_CHECKING:
        # Kept outside the fields, in the instance's dict.
        record: ClassVar[str]  # The name of its def or variable; "" if it has none.
        location: ClassVar[Location | None]
        # Tells apart equal nodes, which may differ in name and place. No two nodes share one.
        identity: ClassVar[int]
        children: ClassVar[Sequence["Node"]]
    else:

        @cached_property
        def location(self):
            return vars(self)["find_location"]()

    def __post_init__(self) -> None:
        vars(self).update(record="", location=caller(), identity=next(_identities))
        children: list[Node] = []
        for name, convert in _converters(type(self)):
            try:
                value = convert(getattr(self, name))
            except _WrongTypeError as wrong:
                kind = type(self).__name__.removesuffix("Declaration")
                self.refuse(f"{kind}: {name} takes {wrong}")
            structs.force_setattr(self, name, value)
            held = value if isinstance(value, tuple) else (value,)
            children.extend(each for each in held if isinstance(each, Node))
        vars(self)["children"] = tuple(children)
        if self.depth > MAX_DEPTH:
            self.refuse(f"declarations nest more than {MAX_DEPTH} deep")

    @cached_property
    def depth(self) -> int:
        return 1 + max([child.depth for child in self.children], default=0)

    @cached_property
    def size(self) -> int:
        return 1 + sum([child.size for child in self.children])

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"{type(self).__name__} has no truth value: combine predicates with &, | and ~, "
            "not with `and`, `or` and `not`"
        )

    def refuse(self, message: str) -> NoReturn:
        raise SchedpredError(Problem(message, self.location))

    def named(self, record: str) -> Self:
        """A copy under this name. A model file's variables name their values without it."""
        twin = copy(self)
        vars(twin).update(vars(self), record=record, identity=next(_identities))
        return twin

    def mark(self, record: str, location: Place) -> Self:
        """Set the name and place of a node that a reader has just built."""
        own = vars(self)
        if callable(location):
            own.update(record=record, find_location=location)
            own.pop("location", None)
        else:
            own.update(record=record, location=location)
        return self

    def spell(self, child: Callable[["Node"], str] | None = None, most: int | None = None) -> str:
        """The Python that builds it. Lists are cut after `most` items."""

        def text(value: object) -> str:
            if isinstance(value, Node):
                return child(value) if child else value.record or value.spell(most=most)
            if not isinstance(value, tuple):
                return f'"{repr(value)[1:-1]}"' if _is_plain_text(value) else repr(value)
            items = [text(item) for item in value[:most]]
            cut = [f"... {len(value) - len(items)} more"] if len(items) < len(value) else []
            return f"[{', '.join(items + cut)}]"

        arguments = [
            text(getattr(self, field.name))
            if field.required
            else f"{field.name}={text(getattr(self, field.name))}"
            for field in fields_of(type(self))
            if field.required or getattr(self, field.name) != field.default
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"

    def __repr__(self) -> str:
        return self.spell(most=8)


NodeT = TypeVar("NodeT", bound=Node)


_prototypes: dict[type[Node], Any] = {}


def unchecked(kind: type[NodeT], fields: dict[str, Any], children: Sequence[Node]) -> NodeT:
    """A node whose fields are known to be sound, several times as fast as its constructor."""
    if (prototype := _prototypes.get(kind)) is None:
        required = {each.name: fields[each.name] for each in fields_of(kind) if each.required}
        prototype = _prototypes[kind] = kind(**required)
    node: NodeT = cast(Any, prototype).__copy__()
    for name, value in fields.items():
        structs.force_setattr(node, name, value)
    vars(node).update(record="", location=None, identity=next(_identities), children=children)
    return node


def replace(node: NodeT, **changes: object) -> NodeT:
    """A copy of `node` with other fields, under the same name and place."""
    fields = structs.asdict(node) | changes
    return type(node)(**fields).mark(node.record, node.location)


def names_in(value: object) -> tuple[str, ...]:
    """The plain names in a field that takes a list of them, such as `cpus` or `opcodes`."""
    assert isinstance(value, tuple)
    return tuple(each for each in value if isinstance(each, str))


def _is_plain_text(value: object) -> bool:
    return isinstance(value, str) and '"' not in value


def walk(roots: Iterable[Node]) -> Iterator[Node]:
    """Every node under `roots` once, each after its children."""
    seen: set[int] = set()
    found: list[Node] = []

    def visit(nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.identity not in seen:
                seen.add(node.identity)
                if node.children:
                    visit(node.children)
                found.append(node)

    visit(roots)
    return iter(found)


def caller() -> Location | None:
    """The line outside this package that is declaring something."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OWN_MODULES):
        if frame.f_code.co_name == "<module>":
            return None
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno)


@cache
def fields_of(kind: type[Node]) -> tuple[structs.FieldInfo, ...]:
    return structs.fields(kind)


class _WrongTypeError(Exception):
    pass


@cache
def _converters(kind: type[Node]) -> list[tuple[str, Callable[[Any], Any]]]:
    return [(field.name, _converter(field.type)) for field in fields_of(kind)]


def _converter(annotation: Any) -> Callable[[Any], Any]:
    """Check a value against its annotation, and make it immutable."""
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    for option in options:
        if get_origin(option) in (Sequence, Iterable):
            return _list_converter(get_args(option)[0], lone_item=len(options) > 1)
    kinds = tuple(options)

    def convert(value: Any) -> Any:
        if str in kinds and isinstance(value, Named):
            return value.name
        if isinstance(value, kinds) and (bool in kinds or not isinstance(value, bool)):
            return value
        wanted = " or ".join(kind.__name__ for kind in kinds if kind is not Named)
        found = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise _WrongTypeError(f"{wanted}, not {found}")

    return convert


def _list_converter(item_annotation: Any, lone_item: bool) -> Callable[[Any], Any]:
    convert_item = _converter(item_annotation)

    def convert(value: Any) -> Any:
        if lone_item and isinstance(value, str):
            return tuple(map(convert_item, value.replace(",", " ").split()))
        if isinstance(value, str) or not isinstance(value, Iterable):
            if lone_item:
                return (convert_item(value),)
            raise _WrongTypeError(f"a list, not {type(value).__name__}")
        items = map(convert_item, value)
        # A set's order changes from run to run, and the output must not.
        return tuple(sorted(items, key=repr) if isinstance(value, set | frozenset) else items)

    return convert
