"""A target as compact data: equal operands and shapes are stored once and unpacked on demand."""

import re
from collections import UserDict
from collections.abc import Iterable, Iterator, Mapping, Sized
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from schedpred.support.errors import SchedpredError, unknown_name
from schedpred.support.grouping import Numbering
from schedpred.target.description import (
    Alias,
    Feature,
    OperandInfo,
    Predicate,
    Processor,
    Register,
    Shape,
    Target,
    VectorPseudo,
)

T = TypeVar("T")
DATA = Path(__file__).parent / "data"
_Index = Annotated[int, msgspec.Meta(ge=0)]


class _PackedShape(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    operands: tuple[_Index, ...]
    num_defs: _Index
    attributes: _Index
    variadic: bool = False
    implicit_defs: tuple[str, ...] = ()
    implicit_uses: tuple[str, ...] = ()
    namespace: str = ""
    group: str = ""


class OpcodeColumn(Struct, Generic[T]):
    """A value for each opcode: the distinct ones, and their numbers by sorted opcode."""

    values: list[T | None]
    numbers: list[_Index]

    @classmethod
    def of(cls, by_opcode: Mapping[str, T], opcodes: Iterable[str]) -> "OpcodeColumn[T] | None":
        values = Numbering[T | None]()
        numbers = [values[by_opcode.get(each)] for each in opcodes]
        return cls(list(values), numbers) if by_opcode else None

    def fits(self, opcodes: Sized) -> bool:
        return len(self.numbers) == len(opcodes) and max(self.numbers, default=-1) < len(
            self.values
        )


class ByOpcode(UserDict[str, T]):
    """A column as a mapping, which is made on first use."""

    def __init__(self, column: OpcodeColumn[T] | None, opcodes: Iterable[str]) -> None:
        self._column = column or OpcodeColumn[T]([], [])
        self._opcodes = opcodes

    @cached_property
    def data(self) -> dict[str, T]:  # type: ignore[override]
        values = map(self._column.values.__getitem__, self._column.numbers)
        return {
            op: each
            for op, each in zip(sorted(self._opcodes), values, strict=False)
            if each is not None
        }


class PackedTarget(Struct, kw_only=True, omit_defaults=True):
    """The stored form. Snapshots hold it, so a change here is a new snapshot format."""

    name: str
    namespace: str
    operands: list[OperandInfo]
    attribute_sets: list[list[str]]
    shapes: list[_PackedShape]
    opcodes: dict[str, _Index]
    registers: dict[str, Register]
    register_classes: dict[str, tuple[str, ...]]
    features: dict[str, Feature]
    processors: dict[str, Processor]
    assembly: dict[str, str]
    aliases: tuple[Alias, ...]
    llvm_version: int | None
    register_numbering: tuple[str, ...]
    predicates: dict[str, Predicate] = {}
    requirement_column: OpcodeColumn[tuple[str, ...]] | None = None
    inferred_flags: Mapping[str, tuple[str, ...]] | None = {}
    vector_pseudos: dict[str, tuple[VectorPseudo, ...]] = {}


_AS_IS = tuple(set(PackedTarget.__struct_fields__) & set(Target.__struct_fields__) - {"opcodes"})


class _Opcodes(Mapping[str, Shape]):
    def __init__(self, packed: PackedTarget) -> None:
        self._packed = packed
        self._shapes: dict[int, Shape] = {}

    def __getitem__(self, opcode: str) -> Shape:
        number = self._packed.opcodes[opcode]
        if (shape := self._shapes.get(number)) is None:
            fields = msgspec.structs.asdict(self._packed.shapes[number])
            fields["operands"] = tuple(self._packed.operands[i] for i in fields["operands"])
            fields["attributes"] = frozenset(self._packed.attribute_sets[fields["attributes"]])
            shape = self._shapes[number] = Shape(**fields)
        return shape

    def __contains__(self, opcode: object) -> bool:
        return opcode in self._packed.opcodes

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed.opcodes)

    def __len__(self) -> int:
        return len(self._packed.opcodes)


def pack(target: Target) -> PackedTarget:
    """Encode the result with `order="deterministic"`: it holds sets."""
    shapes = Numbering[Shape]()
    opcodes = {name: shapes[shape] for name, shape in target.opcodes.items()}
    operands = Numbering[OperandInfo]()
    attribute_sets = Numbering[frozenset[str]]()
    packed_shapes = []
    for shape in shapes:
        fields = msgspec.structs.asdict(shape)
        fields["operands"] = tuple(operands[op] for op in shape.operands)
        fields["attributes"] = attribute_sets[shape.attributes]
        packed_shapes.append(_PackedShape(**fields))
    as_is = {field: getattr(target, field) for field in _AS_IS}
    if target.inferred_flags is not None:
        as_is["inferred_flags"] = dict(target.inferred_flags)
    return PackedTarget(
        operands=list(operands),
        attribute_sets=[sorted(each) for each in attribute_sets],
        shapes=packed_shapes,
        opcodes=opcodes,
        requirement_column=OpcodeColumn.of(target.requirements, sorted(opcodes)),
        **as_is,
    )


def unpack(packed: PackedTarget, **more: Any) -> Target:
    as_is = {field: getattr(packed, field) for field in _AS_IS}
    return Target(
        opcodes=_Opcodes(packed),
        requirements=ByOpcode(packed.requirement_column, packed.opcodes),
        **as_is,
        **more,
    )


def unsound(packed: PackedTarget) -> str | None:
    """Why a target from a file cannot be used, if it cannot. Its readers rely on all of this."""
    spaces = {each.namespace for each in packed.shapes} - {""}
    # These names are written into C++ as they are.
    names = [packed.name, packed.namespace, *spaces, *packed.opcodes, *packed.registers]
    if not (all(names) and re.fullmatch(r"\w*", "".join(names), re.ASCII)):
        wrong = next(name for name in names if not re.fullmatch(r"\w+", name, re.ASCII))
        return f"{wrong!r} is no C++ name"
    if max(packed.opcodes.values(), default=-1) >= len(packed.shapes):
        return "an opcode has no shape"
    if max((each.attributes for each in packed.shapes), default=-1) >= len(packed.attribute_sets):
        return "a shape has no attributes"
    for operands, num_defs in {(each.operands, each.num_defs) for each in packed.shapes}:
        if num_defs > len(operands) or max(operands, default=-1) >= len(packed.operands):
            return "a shape lacks an operand"
        for place, number in enumerate(operands):
            if (tie := packed.operands[number].tied_to) is not None and not 0 <= tie < place:
                return "an operand is tied to none before it"
    if packed.requirement_column and not packed.requirement_column.fits(packed.opcodes):
        return "an opcode has no predicates"
    features = [each.implies for each in packed.features.values()]
    features += [each.features for each in packed.processors.values()]
    pseudos = (each for listed in packed.vector_pseudos.values() for each in listed)
    for kind, used, known in (
        ("feature", set[str]().union(*features), packed.features),
        ("register", set[str]().union(*packed.register_classes.values()), packed.registers),
        ("class", {each.reg_class for each in packed.operands} - {""}, packed.register_classes),
        ("opcode", {each.opcode for each in packed.aliases}, packed.opcodes),
        ("opcode", {*packed.vector_pseudos, *(each.name for each in pseudos)}, packed.opcodes),
    ):
        if missing := used.difference(known):
            return f"the {kind} {min(missing)!r} is not described"
    return None


@cache
def shipped_target(name: str) -> Target:
    import gzip

    files = {path.name.removesuffix(".json.gz"): path for path in DATA.glob("*.json.gz")}
    if name not in files:
        raise SchedpredError(unknown_name("target", name, files))
    text = gzip.decompress(files[name].read_bytes())
    return unpack(msgspec.json.decode(text, type=PackedTarget), shipped=True)
