"""Asks z3 whether a valid instruction meets a condition, and for the simplest one that does."""

from functools import cached_property, lru_cache
from types import UnionType

from msgspec import Struct

from schedpred import logic
from schedpred.instruction import Form
from schedpred.logic import Const, Expr
from schedpred.smt.connection import Z3
from schedpred.smt.connection import UndecidedError as UndecidedError
from schedpred.smt.encoding import Encoding, RegisterNumbers
from schedpred.smt.example import Example as Example
from schedpred.smt.example import ExampleBuilder
from schedpred.target.description import Target
from schedpred.target.meanings import Meanings
from schedpred.target.slots import FRAME_INDEX, SYMBOL_KINDS, Layout, Layouts, Slot

DEFAULT_TIMEOUT = 10.0


class Solver:
    """Opaque C++ and features are left free; `logic.surely` and `with_features` pin them."""

    def __init__(
        self, target: Target, meanings: Meanings, timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        self._target = target
        self._timeout = timeout
        self.layouts = Layouts(target, meanings)
        self._answers: dict[object, bool | None] = {}

    @cached_property
    def _registers(self) -> RegisterNumbers:
        return RegisterNumbers(self._target)

    @cached_property
    def _z3(self) -> Z3:
        return Z3(self._timeout)

    def possible(self, expr: Expr, opcode: str, form: Form, sure: bool = False) -> bool:
        """Whether a valid instruction meets `expr`. `Layouts.of` explains `sure`."""
        if isinstance(expr, Const):
            return expr.value
        return self._possible(expr, self.layouts.of(opcode, form, sure))

    def possible_at_all(self, expr: Expr, form: Form) -> bool:
        """Whether any operands at all meet `expr`."""
        kinds = ("reg", "imm", *SYMBOL_KINDS[form], FRAME_INDEX)
        anything = Slot(kinds=kinds, no_register=True, virtual=form == "mi")
        return self._possible(expr, Layout(form, (), anything))

    def _possible(self, expr: Expr, layout: Layout) -> bool:
        # Opcodes that are alike in all that the condition reads are asked about once.
        reads = _reads(expr)
        registers = bool(reads.registers) or reads.every_register
        slots = {
            index: _trimmed(slot, index in reads.immediates, registers)
            for index, slot in _slots_read(expr, layout).items()
        }
        count = layout.least_count, layout.tail is None
        all_present = not reads.count and max(reads.indices, default=0) < len(layout.slots)
        key = expr, tuple(slots.items()), None if all_present else count
        if key not in self._answers:
            self._answers[key] = None
            encoding = Encoding(self._target, self._registers, layout, slots, expr)
            self._answers[key] = self._z3.start(encoding.text)
        if (answer := self._answers[key]) is None:
            raise UndecidedError
        return answer

    def example(self, expr: Expr, opcode: str, form: Form, sure: bool = False) -> Example | None:
        """The simplest valid instruction that meets `expr`; one that surely occurs, if any does."""
        for strict in (True,) if sure else (True, False):
            if self.possible(expr, opcode, form, strict):
                layout = self.layouts.of(opcode, form, strict)
                slots = _slots_read(expr, layout)
                encoding = Encoding(self._target, self._registers, layout, slots, expr)
                self._z3.start(encoding.text)
                builder = ExampleBuilder(self._z3, encoding, self._registers, layout, slots)
                return builder.build(opcode, expr)
        return None


class _Reads(Struct, frozen=True):
    """Which operands a condition looks at, and of which it reads the value."""

    indices: frozenset[int]
    immediates: frozenset[int]
    registers: frozenset[int]
    every_register: bool
    count: bool


@lru_cache(maxsize=1 << 16)
def _reads(expr: Expr) -> _Reads:
    atoms = list(logic.atoms(expr))

    def read_by(kinds: type | UnionType) -> frozenset[int]:
        return frozenset(i for a in atoms if isinstance(a, kinds) for i in logic.operands_read(a))

    every_register = any(isinstance(atom, logic.AnyRegIn) for atom in atoms)
    return _Reads(
        read_by(Expr),
        read_by(logic.Compare),
        read_by(logic.RegIs | logic.SameReg | logic.IsVirtual | logic.HasType),
        every_register,
        every_register or any(isinstance(atom, logic.NumOperands) for atom in atoms),
    )


def _slots_read(expr: Expr, layout: Layout) -> dict[int, Slot]:
    reads = _reads(expr)
    wanted = set(reads.indices)
    if reads.every_register:
        wanted.update(range(max(len(layout.slots), *reads.indices, 0) + 2))
    slots = {index: slot for index in wanted if (slot := layout.slot(index))}
    ties = {s.tied_to for i, s in slots.items() if i in reads.registers or reads.every_register}
    return dict(sorted((slots | {i: layout.slots[i] for i in ties if i is not None}).items()))


@lru_cache(maxsize=1 << 14)
def _trimmed(slot: Slot, immediate: bool, register: bool) -> Slot:
    """Only the facts that bear on the values that are read."""
    kept = ["values", "values_known"] if immediate else []
    if register:
        kept += ["registers", "reg_class", "no_register", "virtual", "tied_to", "type_var"]
    return Slot(kinds=slot.kinds, **{field: getattr(slot, field) for field in kept})
