"""Low-level types, and the type variables of polymorphic opcodes that are bound to them."""

import re
from collections.abc import Sequence

from schedpred.target.description import Shape

ANY = "any"
_ELEMENT = r"(?P<element>s[1-9]\d{0,4}|p(?:0|[1-9]\d{0,7}))"
_SHORT = re.compile(rf"(?:(?P<scalable>nx)?v(?P<count>[1-9]\d{{0,4}}))?{_ELEMENT}", re.ASCII)
_VECTOR = re.compile(rf"<(?P<scalable>vscale x )?(?P<count>[1-9]\d{{0,4}}) x {_ELEMENT}>", re.ASCII)
# What LLVM's MIR parser accepts.
_LIMITS = {"s": 1 << 16, "p": 1 << 24, "count": 1 << 16}
_HINT = "is no low-level type; write s32, p0, v4s32, nxv4s32 or any"
# Its results are variadic, so its source has no fixed index, whatever the description says.
_SOURCE_COMES_LAST = "G_UNMERGE_VALUES"


def from_attribute(name: str) -> str:
    """Python probes objects for attributes, so any other name must stay an AttributeError."""
    if name != ANY and not _SHORT.fullmatch(name):
        raise AttributeError(f"{name!r} {_HINT}")
    return name


def in_mir_spelling(types: Sequence[object]) -> tuple[str, ...]:
    """Raises ValueError unless these are types, of which only secondary ones are "any"."""
    if not types or types[0] == ANY:
        raise ValueError("the controlling type variable needs a type; only later ones may be any")
    return tuple(ANY if each == ANY else _spelled(each) for each in types)


def _spelled(written: object) -> str:
    parts = isinstance(written, str) and (_SHORT.fullmatch(written) or _VECTOR.fullmatch(written))
    if not parts:
        raise ValueError(f"{written!r} {_HINT}")
    element, count = parts["element"], int(parts["count"] or 0)
    if int(element[1:]) >= _LIMITS[element[0]] or count >= _LIMITS["count"]:
        raise ValueError(f"{written} is larger than any of LLVM's types")
    if count == 1 and not parts["scalable"]:
        raise ValueError(f"LLVM has no vector of one element; write {element} for {written}")
    scale = "vscale x " if parts["scalable"] else ""
    return f"<{scale}{count} x {element}>" if count else element


def carriers(shape: Shape) -> list[int]:
    """For each type variable, the first operand that has it: MIR shows the type there."""
    first: dict[int, int] = {}
    for index, operand in enumerate(shape.operands):
        if operand.type_var is not None:
            first.setdefault(operand.type_var, index)
    return [first[variable] for variable in sorted(first)]


def misfit(opcode: str, shape: Shape, types: Sequence[str]) -> str | None:
    """Why the opcode cannot be bound to these types, if it cannot."""
    indices = carriers(shape)
    if not indices:
        return f"{opcode} has no type variable; test for it with CheckOpcode"
    if len(types) != len(indices):
        operands = ", ".join(next(iter(shape.operands[i].names), f"operand {i}") for i in indices)
        remedy = "; bind the rest to types or to any" if len(types) < len(indices) else ""
        wanted = "1 type variable" if len(indices) == 1 else f"{len(indices)} type variables"
        return f"{opcode} has {wanted} (of {operands}) and is given {len(types)}{remedy}"
    if opcode == _SOURCE_COMES_LAST and types[1] != ANY:
        return f"the source of {opcode} has no fixed index; bind its type to any"
    return None
