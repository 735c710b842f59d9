"""Asks z3 whether a valid instruction meets a condition, and for the simplest one that does."""

from functools import cached_property, lru_cache

from schedpred import logic
from schedpred.binding import BoundModel
from schedpred.instruction import Form
from schedpred.logic import Const, Expr
from schedpred.smt.connection import Z3
from schedpred.smt.connection import UndecidedError as UndecidedError
from schedpred.smt.encoding import Encoding, RegisterNumbers
from schedpred.smt.example import Example as Example
from schedpred.smt.example import ExampleBuilder
from schedpred.target.slots import Layout, Layouts, Slot

DEFAULT_TIMEOUT = 10.0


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

    @cached_property
    def _z3(self) -> Z3:
        return Z3(self._timeout)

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
