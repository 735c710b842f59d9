"""A target as compact data: equal operands and shapes are stored once and unpacked on demand."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from schedpred.support.errors import SchedpredError, unknown_name
from schedpred.target.description import (
    Alias,
    Feature,
    OperandInfo,
    Processor,
    Register,
    Shape,
    Target,
)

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


class PackedTarget(Struct, kw_only=True):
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
    shapes: dict[Shape, int] = {}
    opcodes = {
        name: shapes.setdefault(shape, len(shapes)) for name, shape in target.opcodes.items()
    }
    operands: dict[OperandInfo, int] = {}
    attribute_sets: dict[frozenset[str], int] = {}
    packed_shapes = []
    for shape in shapes:
        fields = msgspec.structs.asdict(shape)
        fields["operands"] = tuple(operands.setdefault(op, len(operands)) for op in shape.operands)
        fields["attributes"] = attribute_sets.setdefault(shape.attributes, len(attribute_sets))
        packed_shapes.append(_PackedShape(**fields))
    return PackedTarget(
        operands=list(operands),
        attribute_sets=[sorted(each) for each in attribute_sets],
        shapes=packed_shapes,
        opcodes=opcodes,
        **{field: getattr(target, field) for field in _AS_IS},
    )


def unpack(packed: PackedTarget, **more: Any) -> Target:
    as_is = {field: getattr(packed, field) for field in _AS_IS}
    return Target(opcodes=_Opcodes(packed), **as_is, **more)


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
    features = [each.implies for each in packed.features.values()]
    features += [each.features for each in packed.processors.values()]
    for kind, used, known in (
        ("feature", set[str]().union(*features), packed.features),
        ("register", set[str]().union(*packed.register_classes.values()), packed.registers),
        ("class", {each.reg_class for each in packed.operands} - {""}, packed.register_classes),
        ("opcode", {each.opcode for each in packed.aliases}, packed.opcodes),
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
