"""Turns a satisfiable condition into the simplest instruction that meets it."""

from collections.abc import Iterator, Mapping

from msgspec import Struct, structs

from schedpred import logic
from schedpred.instruction import NO_REGISTER, VIRTUAL_PREFIX, Inst, Operand
from schedpred.logic import Expr
from schedpred.smt.connection import Z3
from schedpred.smt.encoding import Encoding, RegisterNumbers, Table, wide
from schedpred.target.slots import FRAME_INDEX, Layout, Slot

_TEXT_OF_KIND = {
    "expr": "sym",
    "global": "@sym",
    "constant-pool": "%const.0",
    FRAME_INDEX: "%stack.0",
}


class Example(Struct, frozen=True):
    inst: Inst
    # The answers that it takes from the features that the condition reads.
    features: Mapping[str, bool]


class ExampleBuilder:
    """Fixes one operand after the other: the usual kind, a fresh register, a small immediate."""

    def __init__(
        self,
        session: Z3,
        encoding: Encoding,
        registers: RegisterNumbers,
        layout: Layout,
        read: Mapping[int, Slot],
    ) -> None:
        self._session = session
        self._encoding = encoding
        self._registers = registers
        self._layout = layout
        self._read = read
        self._operands: list[Operand] = []
        self._virtuals: dict[int, str] = {}

    def build(self, opcode: str, expr: Expr) -> Example:
        session, layout = self._session, self._layout
        prefixes = sorted({a.prefix for a in logic.atoms(expr) if isinstance(a, logic.HasPrefix)})
        needed = frozenset(each for each in prefixes if not session.prefer(f"(not prefix_{each})"))
        count = session.settle_near_zero("count", wide=False)
        present = {index: slot for index, slot in self._read.items() if index < count}
        kinds = {index: self._kind(index, slot) for index, slot in present.items()}
        for index in range(count):
            slot = layout.slot(index)
            assert slot is not None
            if index in present:
                operand = self._solved(index, slot, kinds[index])
            else:
                slot = layout.last[index - count] if count - index <= len(layout.last) else slot
                operand = self._free(index, slot)
            if operand.kind == "reg" and layout.form == "mi":
                operand = structs.replace(operand, is_def=slot.is_def, implicit=slot.implicit)
            self._operands.append(operand)
        features = {
            str(name): bool(session.value(f"feature{number}"))
            for name, number in self._encoding.features.items()
        }
        flags = needed if layout.form == "mc" else frozenset()
        return Example(Inst(opcode, tuple(self._typed()), layout.form, flags), features)

    def _kind(self, index: int, slot: Slot) -> str:
        numbers = [self._encoding.kinds[kind] for kind in slot.kinds]
        return slot.kinds[numbers.index(self._session.settle(f"kind{index}", numbers))]

    def _candidates(self, index: int, slot: Slot) -> list[str]:
        """Registers in the order of preference: a fresh one, so that sameness means something."""
        members = self._registers.names[1:] if slot.registers is None else slot.registers
        used = [str(each.value) for each in self._operands if each.kind == "reg"]
        fresh = [name for name in members[: len(used) + 3] if name not in used]
        # An index or segment register is best left out; a base, which can be a frame index, is not.
        absent = [NO_REGISTER] if slot.no_register and slot.kind_known and not slot.is_def else []
        is_base = self._layout.slot(index + 1) is not None and index not in self._optional()
        ordered = [*fresh, *absent] if is_base else [*absent, *fresh]
        return [*ordered, *(name for name in used if name in members)]

    def _optional(self) -> set[int]:
        """Of neighbouring operands that may all be absent, all but the first; or a lone one."""
        absent = [i for i, slot in enumerate(self._layout.slots) if slot.no_register]
        return set(absent[1:] if len(absent) > 2 else absent)

    def _solved(self, index: int, slot: Slot, kind: str) -> Operand:
        session, names = self._session, self._registers.names
        if kind == "imm":
            if (usual := slot.values[0])[0] == usual[1]:
                session.prefer(f"(= imm{index} {wide(usual[0])})")
            return Operand("imm", session.settle_near_zero(f"imm{index}", wide=True))
        if kind != "reg":
            return Operand(kind, _TEXT_OF_KIND[kind])
        if slot.tied_to is not None and slot.tied_to not in self._read:
            return self._operands[slot.tied_to]
        session.prefer(f"(not {self._registers.is_virtual(f'reg{index}')})")
        candidates = [names.index(name) for name in self._candidates(index, slot)]
        number = session.settle(f"reg{index}", [*candidates, len(names) + index, *self._virtuals])
        if number < len(names):
            return Operand("reg", names[number])
        name = self._virtuals.setdefault(number, f"{VIRTUAL_PREFIX}{index}")
        encoding = self._encoding
        return Operand(
            "reg",
            name,
            type=self._named("type", index, encoding.types, (f"s{1 << n}" for n in range(5, 99))),
            reg_class=self._named("class", index, encoding.classes, iter([""]))
            or slot.reg_class.lower(),
        )

    def _named(self, prefix: str, index: int, table: Table, spare: Iterator[str]) -> str:
        """The type or class of a virtual register; a spare one if it is none of those mentioned."""
        if len(table) == 1:
            return ""
        number = self._session.settle(f"{prefix}{index}", range(len(table) + 1))
        known = [str(name) for name in table]
        unused = (name for name in spare if name not in known[1:])
        return known[number] if number < len(known) else next(unused)

    def _free(self, index: int, slot: Slot) -> Operand:
        """An operand that the condition does not read."""
        if slot.tied_to is not None:
            return self._operands[slot.tied_to]
        if slot.kinds[0] != "reg":
            low, high = slot.values[0]
            return Operand("imm", min(max(0, low), high))
        candidates = self._candidates(index, slot)
        return Operand("reg", candidates[0] if candidates else f"{VIRTUAL_PREFIX}{index}")

    def _typed(self) -> Iterator[Operand]:
        """Give the unread operands of a generic opcode the types of their type variables."""
        pairs = list(zip(self._operands, self._layout.slots, strict=False))
        types = {slot.type_var: operand.type for operand, slot in pairs if operand.type}
        for operand, slot in pairs:
            untyped = slot.type_var is not None and not operand.type
            type = types.get(slot.type_var, "s32") if untyped else operand.type
            yield structs.replace(operand, type=type)
        yield from self._operands[len(pairs) :]
