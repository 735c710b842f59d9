"""Turns a satisfiable condition into the simplest instruction that meets it."""

from collections.abc import Iterator, Mapping

from msgspec import Struct, structs

from schedpred import logic
from schedpred.instruction import NO_REGISTER, VIRTUAL_PREFIX, Inst, Operand
from schedpred.logic import Expr
from schedpred.smt.connection import Z3
from schedpred.smt.encoding import Formula, RegisterNumbers, wide
from schedpred.support.grouping import Numbering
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
        formula: Formula,
        registers: RegisterNumbers,
        slots: Mapping[int, Slot],
    ) -> None:
        self._session = session
        self._formula = formula
        self._registers = registers
        self._read = slots
        # By their numbers in the condition, over both instructions of a pair.
        self._operands: dict[int, Operand] = {}
        self._virtuals: dict[int, Operand] = {}

    def build(self, opcode: str, layout: Layout, expr: Expr, base: int = 0) -> Example:
        session = self._session
        atoms = (each for each in logic.atoms(expr) if isinstance(each, logic.HasPrefix))
        prefixes = sorted({each.prefix for each in atoms if each.base == base})
        needed = frozenset(p for p in prefixes if not session.prefer(f"(not prefix{base}_{p})"))
        count = session.settle_near_zero(f"count{base}", wide=False)
        numbers = range(base, base + count)
        kinds = {i: self._kind(i, slot) for i, slot in self._read.items() if i in numbers}
        for index in numbers:
            declared = layout.slot(index - base)
            assert declared is not None
            is_base = _may_be_base_register(layout, index - base)
            if index in kinds:
                operand = self._solved(index, declared, kinds[index], is_base)
            else:
                if (from_end := index - numbers.stop) >= -len(layout.last):
                    declared = layout.last[from_end]
                operand = self._free(index, declared, is_base)
            if operand.kind == "reg" and layout.form == "mi":
                flags = {"is_def": declared.is_def, "implicit": declared.implicit}
                operand = structs.replace(operand, **flags)
            self._operands[index] = operand
        features = {
            name: bool(session.value(f"feature{number}"))
            for name, number in self._formula.features.items()
        }
        operands = tuple(_typed([self._operands[index] for index in numbers], layout))
        inst = Inst(opcode, operands, layout.form, needed if layout.form == "mc" else frozenset())
        return Example(inst, features)

    def _kind(self, index: int, slot: Slot) -> str:
        numbers = [self._formula.kinds[kind] for kind in slot.kinds]
        return slot.kinds[numbers.index(self._session.settle(f"kind{index}", numbers))]

    def _candidates(self, slot: Slot, is_base: bool) -> list[str]:
        """Registers in the order of preference: a fresh one, so that sameness means something."""
        members = self._registers.names[1:] if slot.registers is None else slot.registers
        used = [str(each.value) for each in self._operands.values() if each.kind == "reg"]
        fresh = [name for name in members[: len(used) + 3] if name not in used]
        # An index or segment register is best left out; a base, which can be a frame index, is not.
        absent = [NO_REGISTER] if slot.no_register and slot.kind_known and not slot.is_def else []
        ordered = [*fresh, *absent] if is_base else [*absent, *fresh]
        return [*ordered, *(name for name in used if name in members)]

    def _solved(self, index: int, slot: Slot, kind: str, is_base: bool) -> Operand:
        session, names = self._session, self._registers.names
        if kind == "imm":
            if (usual := slot.values[0])[0] == usual[1]:
                session.prefer(f"(= imm{index} {wide(usual[0])})")
            return Operand("imm", session.settle_near_zero(f"imm{index}", wide=True))
        if kind != "reg":
            return Operand(kind, _TEXT_OF_KIND[kind])
        tied_to = None if slot.tied_to is None else logic.base_of(index) + slot.tied_to
        if tied_to is not None and tied_to not in self._read:
            return self._operands[tied_to]
        position = len(self._operands)
        session.prefer(f"(not {self._registers.is_virtual(f'reg{index}')})")
        candidates = [names.index(name) for name in self._candidates(slot, is_base)]
        number = session.settle(
            f"reg{index}", [*candidates, len(names) + position, *self._virtuals]
        )
        if number < len(names):
            return Operand("reg", names[number])
        formula, spare_types = self._formula, (f"s{1 << n}" for n in range(5, 99))
        type = self._named("type", index, formula.types, spare_types)
        reg_class = self._named("class", index, formula.classes, iter([""]))
        name = f"{VIRTUAL_PREFIX}{position}"
        operand = Operand("reg", name, type=type, reg_class=reg_class or slot.reg_class.lower())
        return self._virtuals.setdefault(number, operand)

    def _named(self, prefix: str, index: int, table: Numbering[str], spare: Iterator[str]) -> str:
        """The type or class of a virtual register; a spare one if it is none of those mentioned."""
        if len(table) == 1:
            return ""
        number = self._session.settle(f"{prefix}{index}", range(len(table) + 1))
        known = list(table)
        unused = (name for name in spare if name not in known[1:])
        return known[number] if number < len(known) else next(unused)

    def _free(self, index: int, slot: Slot, is_base: bool) -> Operand:
        """An operand that the condition does not read."""
        if slot.tied_to is not None:
            return self._operands[logic.base_of(index) + slot.tied_to]
        if slot.kinds[0] != "reg":
            low, high = slot.values[0]
            return Operand("imm", min(max(0, low), high))
        candidates = self._candidates(slot, is_base)
        return Operand(
            "reg", candidates[0] if candidates else f"{VIRTUAL_PREFIX}{len(self._operands)}"
        )


def _may_be_base_register(layout: Layout, index: int) -> bool:
    """Of neighbouring operands that may all be absent, only the first is a base."""
    absent = [i for i, slot in enumerate(layout.slots) if slot.no_register]
    optional = absent[1:] if len(absent) > 2 else absent
    return layout.slot(index + 1) is not None and index not in optional


def _typed(operands: list[Operand], layout: Layout) -> Iterator[Operand]:
    """Give the unread operands of a generic opcode the types of their type variables."""
    pairs = list(zip(operands, layout.slots, strict=False))
    types = {slot.type_var: operand.type for operand, slot in pairs if operand.type}
    for operand, slot in pairs:
        untyped = slot.type_var is not None and not operand.type
        type = types.get(slot.type_var, "s32") if untyped else operand.type
        yield structs.replace(operand, type=type)
    yield from operands[len(pairs) :]
