"""Asks z3 whether a valid instruction meets a condition, and for the simplest one that does."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

from msgspec import Struct, structs

from schedpred import logic, smt
from schedpred.binding import BoundModel
from schedpred.instruction import NO_REGISTER, VIRTUAL_PREFIX, Form, Inst, Operand
from schedpred.logic import Const, Expr
from schedpred.smt import Encoding, RegisterNumbers
from schedpred.target.slots import FRAME_INDEX, Layout, Layouts, Slot

DEFAULT_TIMEOUT = 10.0
_TEXT_OF_KIND = {
    "expr": "sym",
    "global": "@sym",
    "constant-pool": "%const.0",
    FRAME_INDEX: "%stack.0",
}


class UndecidedError(Exception):
    """The solver ran out of time. That is neither yes nor no."""


class Example(Struct, frozen=True):
    inst: Inst
    # The answers that it takes from the features that the condition reads.
    features: Mapping[str, bool]


class Solver:
    """Opaque C++ and features are left free; `logic.surely` and `with_features` pin them."""

    def __init__(self, model: BoundModel, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._target = model.target
        self._timeout = timeout
        self.layouts = Layouts(model.target, model.meanings)
        self._answers: dict[object, bool | None] = {}

    @cached_property
    def _registers(self) -> RegisterNumbers:
        return RegisterNumbers(self._target)

    def possible(self, expr: Expr, opcode: str, form: Form, sure: bool = False) -> bool:
        """Whether a valid instruction meets `expr`. `Layouts.of` explains `sure`."""
        if isinstance(expr, Const):
            return expr.value
        layout = self.layouts.of(opcode, form, sure)
        slots = _slots_read(expr, layout)
        # Opcodes that are alike in the operands that matter are asked about once.
        key = expr, tuple(slots.items()), len(layout.slots) + len(layout.last), layout.tail is None
        if key not in self._answers:
            self._answers[key] = None
            self._answers[key] = self._session(expr, layout, slots).holds()
        if (answer := self._answers[key]) is None:
            raise UndecidedError
        return answer

    def example(self, expr: Expr, opcode: str, form: Form, sure: bool = False) -> Example | None:
        """The simplest valid instruction that meets `expr`; one that surely occurs, if any does."""
        for strict in (True,) if sure else (True, False):
            if self.possible(expr, opcode, form, strict):
                layout = self.layouts.of(opcode, form, strict)
                slots = _slots_read(expr, layout)
                session = self._session(expr, layout, slots)
                return _Builder(session, self._registers, layout, slots).build(opcode, expr)
        return None

    def _session(self, expr: Expr, layout: Layout, slots: Mapping[int, Slot]) -> "_Session":
        return _Session(Encoding(self._target, self._registers, layout, slots, expr), self._timeout)


@lru_cache(maxsize=1 << 16)
def _reads(expr: Expr) -> tuple[frozenset[int], bool]:
    """The operands that `expr` reads by index, and whether it also looks at all of them."""
    atoms = list(logic.atoms(expr))
    indices = frozenset(index for atom in atoms for index in logic.operands_read(atom))
    return indices, any(isinstance(atom, logic.AnyRegIn) for atom in atoms)


def _slots_read(expr: Expr, layout: Layout) -> dict[int, Slot]:
    indices, reads_all = _reads(expr)
    wanted = set(indices)
    if reads_all:
        wanted.update(range(max(len(layout.slots), *indices, 0) + 2))
    slots = {index: slot for index in wanted if (slot := layout.slot(index))}
    tied = {s.tied_to: layout.slots[s.tied_to] for s in slots.values() if s.tied_to is not None}
    return dict(sorted((slots | tied).items()))


class _Session:
    """One condition in z3, narrowed step by step."""

    def __init__(self, encoding: Encoding, timeout: float) -> None:
        import z3

        self.encoding = encoding
        self._z3 = z3
        self._solver = z3.SimpleSolver()
        self._solver.set("timeout", max(1, int(timeout * 1000)))
        self._solver.from_string(encoding.text)
        self._model: Any = None

    def holds(self) -> bool:
        result = self._solver.check()
        if result == self._z3.unknown:
            if self._solver.reason_unknown() == "interrupted from keyboard":
                raise KeyboardInterrupt
            raise UndecidedError
        if result == self._z3.sat:
            self._model = self._solver.model()
        return bool(result == self._z3.sat)

    def prefer(self, fact: str) -> bool:
        """Keep `fact` if the condition allows it."""
        self._solver.push()
        self._solver.from_string(f"(assert {fact})")
        if not (kept := self.holds()):
            self._solver.pop()
        return kept

    def number(self, name: str, bits: int = smt.SMALL) -> int:
        value = self._model.eval(self._z3.BitVec(name, bits), model_completion=True)
        return int(value.as_signed_long() if bits == 64 else value.as_long())

    def flag(self, name: str) -> bool:
        return bool(self._z3.is_true(self._model.eval(self._z3.Bool(name), model_completion=True)))

    def settle(self, name: str, candidates: Iterable[int]) -> int:
        """Fix a number to the first candidate that will do, or else to any value."""
        if not any(self.prefer(f"(= {name} {smt.small(each)})") for each in candidates):
            self.prefer(f"(= {name} {smt.small(self.number(name))})")
        return self.number(name)

    def settle_near_zero(self, name: str, bits: int) -> int:
        literal = smt.wide if bits == 64 else smt.small
        self.prefer(f"(bvsge {name} {literal(0)})")
        low = 0
        while low < abs(self.number(name, bits)):
            bound = low and (low + abs(self.number(name, bits))) // 2
            side = (
                f"bvsle {name} {literal(bound)}"
                if self.number(name, bits) > 0
                else f"bvsge {name} {literal(-bound)}"
            )
            if not self.prefer(f"({side})"):
                low = bound + 1
        self.prefer(f"(= {name} {literal(self.number(name, bits))})")
        return self.number(name, bits)


class _Builder:
    """Fixes one operand after the other: the usual kind, a fresh register, a small immediate."""

    def __init__(
        self,
        session: _Session,
        registers: RegisterNumbers,
        layout: Layout,
        read: Mapping[int, Slot],
    ) -> None:
        self._session = session
        self._registers = registers
        self._layout = layout
        self._read = read
        self._operands: list[Operand] = []
        self._virtuals: dict[int, str] = {}

    def build(self, opcode: str, expr: Expr) -> Example:
        session, layout = self._session, self._layout
        session.holds()
        prefixes = sorted({a.prefix for a in logic.atoms(expr) if isinstance(a, logic.HasPrefix)})
        needed = frozenset(each for each in prefixes if not session.prefer(f"(not prefix_{each})"))
        count = session.settle_near_zero("count", smt.SMALL)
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
            str(name): session.flag(f"feature{number}")
            for name, number in session.encoding.features.items()
        }
        flags = needed if layout.form == "mc" else frozenset()
        return Example(Inst(opcode, tuple(self._typed()), layout.form, flags), features)

    def _kind(self, index: int, slot: Slot) -> str:
        numbers = [self._session.encoding.kinds[kind] for kind in slot.kinds]
        return slot.kinds[numbers.index(self._session.settle(f"kind{index}", numbers))]

    def _candidates(self, index: int, slot: Slot) -> list[str]:
        """Registers in the order of preference: a fresh one, so that sameness means something."""
        members = self._registers.names[1:] if slot.registers is None else slot.registers
        used = [str(each.value) for each in self._operands if each.kind == "reg"]
        fresh = [name for name in members[: len(used) + 3] if name not in used]
        # An index or segment register is best left out; a base, which can be a frame index, is not.
        absent = [NO_REGISTER] * (slot.no_register and slot.kind_known and not slot.is_def)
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
            return Operand("imm", session.settle_near_zero(f"imm{index}", 64))
        if kind != "reg":
            return Operand(kind, _TEXT_OF_KIND[kind])
        session.prefer(f"(not {self._registers.is_virtual(f'reg{index}')})")
        candidates = [names.index(name) for name in self._candidates(index, slot)]
        number = session.settle(f"reg{index}", [*candidates, len(names) + index, *self._virtuals])
        if number < len(names):
            return Operand("reg", names[number])
        name = self._virtuals.setdefault(number, f"{VIRTUAL_PREFIX}{index}")
        encoding = session.encoding
        return Operand(
            "reg",
            name,
            type=self._named("type", index, encoding.types, (f"s{1 << n}" for n in range(5, 99))),
            reg_class=self._named("class", index, encoding.classes, iter([""]))
            or slot.reg_class.lower(),
        )

    def _named(self, prefix: str, index: int, table: smt.Table, spare: Iterator[str]) -> str:
        """The type or class of a virtual register; a spare one if it is none of those mentioned."""
        if len(table) == 1:
            return ""
        number = self._session.settle(f"{prefix}{index}", range(len(table) + 1))
        known = [str(name) for name in table]
        return (
            known[number] if number < len(known) else next(n for n in spare if n not in known[1:])
        )

    def _free(self, index: int, slot: Slot) -> Operand:
        """An operand that the condition does not read."""
        if slot.tied_to is not None:
            return self._operands[slot.tied_to]
        if slot.kinds[0] != "reg":
            nearest = (min(max(0, low), high) for low, high in slot.values)
            return Operand("imm", min(nearest, key=abs))
        candidates = self._candidates(index, slot)
        return Operand("reg", candidates[0] if candidates else f"{VIRTUAL_PREFIX}{index}")

    def _typed(self) -> Iterator[Operand]:
        """Give the unread operands of a generic opcode the types of their type variables."""
        pairs = list(zip(self._operands, self._layout.slots, strict=False))
        types = {slot.type_var: operand.type for operand, slot in pairs if operand.type}
        for operand, slot in pairs:
            untyped = slot.type_var is not None and not operand.type
            yield (
                structs.replace(operand, type=types.get(slot.type_var, "s32"))
                if untyped
                else operand
            )
        yield from self._operands[len(pairs) :]
