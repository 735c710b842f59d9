"""Asks z3 whether a valid instruction meets a condition, and for the simplest one that does."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from types import UnionType

from msgspec import Struct, structs

from schedpred import logic
from schedpred.instruction import VIRTUAL_PREFIX, Form, Inst
from schedpred.interpret.pairs import uses_within
from schedpred.logic import FIRST, Const, Expr
from schedpred.smt.connection import Z3
from schedpred.smt.connection import UndecidedError as UndecidedError
from schedpred.smt.encoding import USES_ELSEWHERE, Formula, RegisterNumbers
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
        return self._possible(expr, {0: self.layouts.of(opcode, form, sure)})

    def possible_at_all(self, expr: Expr, form: Form) -> bool:
        """Whether any operands at all meet `expr`."""
        return self._possible(expr, {0: _any_operands(form)})

    def pair_possible(
        self, expr: Expr, first: str | None, second: str | None, sure: bool = False
    ) -> bool:
        """Whether two valid MachineInstrs meet a condition on a pair. None takes any operands."""
        if isinstance(expr, Const):
            return expr.value
        return self._possible(expr, self._pair_layouts(first, second, sure))

    def _pair_layouts(self, first: str | None, second: str | None, sure: bool) -> dict[int, Layout]:
        return {
            base: _any_operands("mi") if opcode is None else self.layouts.of(opcode, "mi", sure)
            for base, opcode in ((FIRST, first), (0, second))
        }

    def _possible(self, expr: Expr, layouts: Mapping[int, Layout]) -> bool:
        # Opcodes that are alike in all that the condition reads are asked about once.
        reads = _reads(expr)
        registers = bool(reads.registers) or reads.every_register
        slots = {
            index: _trimmed(slot, index in reads.immediates, registers, reads.uses)
            for index, slot in _slots_read(expr, layouts).items()
        }
        counts = tuple(
            (layout.least_count, layout.tail is None)
            if reads.count or reads.highest.get(base, 0) >= len(layout.slots)
            else None
            for base, layout in layouts.items()
        )
        key = expr, tuple(slots.items()), counts
        if key not in self._answers:
            self._answers[key] = None
            formula = Formula(self._target, self._registers, layouts, slots, expr)
            self._answers[key] = self._z3.start(formula.text)
        if (answer := self._answers[key]) is None:
            raise UndecidedError
        return answer

    def example(self, expr: Expr, opcode: str, form: Form, sure: bool = False) -> Example | None:
        """The simplest valid instruction that meets `expr`; one that surely occurs, if any does."""
        for strict in (True,) if sure else (True, False):
            if self.possible(expr, opcode, form, strict):
                layout = self.layouts.of(opcode, form, strict)
                builder = self._builder(expr, {0: layout}, _slots_read(expr, {0: layout}))
                return builder.build(opcode, layout, expr)
        return None

    def pair_example(
        self, expr: Expr, first: str, second: str, sure: bool = False
    ) -> tuple[Inst, Inst] | None:
        """The simplest pair that meets `expr`. A virtual first operand has its `uses`."""
        for strict in (True,) if sure else (True, False):
            if self.pair_possible(expr, first, second, strict):
                layouts = self._pair_layouts(first, second, strict)
                # An operand that `expr` does not read can still be a use, through a tie.
                builder = self._builder(expr, layouts, _slots_read(expr, layouts, declared=True))
                one = builder.build(first, layouts[FIRST], expr, FIRST).inst
                two = builder.build(second, layouts[0], expr).inst
                return self._with_uses(one, two, expr), two
        return None

    def _with_uses(self, first: Inst, second: Inst, expr: Expr) -> Inst:
        if not (first.operands and str(first.operands[0].value).startswith(VIRTUAL_PREFIX)):
            return first
        elsewhere = self._z3.settle(USES_ELSEWHERE, range(3)) if _reads(expr).uses else 0
        result = structs.replace(first.operands[0], uses=uses_within(first, second) + elsewhere)
        return structs.replace(first, operands=(result, *first.operands[1:]))

    def _builder(
        self, expr: Expr, layouts: Mapping[int, Layout], slots: Mapping[int, Slot]
    ) -> ExampleBuilder:
        formula = Formula(self._target, self._registers, layouts, slots, expr)
        self._z3.start(formula.text)
        return ExampleBuilder(self._z3, formula, self._registers, slots)


def _any_operands(form: Form) -> Layout:
    """They are results, so that none has to count as a use."""
    kinds = ("reg", "imm", *SYMBOL_KINDS[form], FRAME_INDEX)
    return Layout(form, (), Slot(kinds=kinds, no_register=True, virtual=form == "mi", is_def=True))


class _Reads(Struct, frozen=True):
    """Which operands a condition looks at, and of which it reads the value."""

    indices: frozenset[int]
    immediates: frozenset[int]
    registers: frozenset[int]
    every_register: bool
    count: bool
    uses: bool
    # The highest index in each instruction, by its base.
    highest: Mapping[int, int]


@lru_cache(maxsize=1 << 16)
def _reads(expr: Expr) -> _Reads:
    atoms = list(logic.atoms(expr))

    def read_by(kinds: type | UnionType) -> frozenset[int]:
        return frozenset(i for a in atoms if isinstance(a, kinds) for i in logic.operands_read(a))

    every_register = any(isinstance(atom, logic.AnyRegIn) for atom in atoms)
    return _Reads(
        read_by(Expr),
        read_by(logic.Compare),
        read_by(logic.RegIs | logic.SameReg | logic.IsVirtual | logic.HasType | logic.HasOneUse),
        every_register,
        every_register or any(isinstance(atom, logic.NumOperands) for atom in atoms),
        bool(read_by(logic.HasOneUse)),
        {logic.base_of(index): index % FIRST for index in sorted(read_by(Expr))},
    )


def _slots_read(
    expr: Expr, layouts: Mapping[int, Layout], declared: bool = False
) -> dict[int, Slot]:
    """By their numbers in `expr`. `declared` adds those that it does not read."""
    reads = _reads(expr)
    slots: dict[int, Slot] = {}
    for base, layout in layouts.items():
        wanted = {index - base for index in reads.indices if logic.base_of(index) == base}
        if reads.every_register:
            wanted.update(range(max(len(layout.slots), *wanted, 0) + 2))
        elif declared:
            wanted.update(range(len(layout.slots)))
        own = {index: slot for index in wanted if (slot := layout.slot(index))}
        ties = {s.tied_to for i, s in own.items() if base + i in reads.registers}
        own |= {index: layout.slots[index] for index in ties if index is not None}
        slots |= {base + index: _moved(slot, base) for index, slot in sorted(own.items())}
    return slots


def _moved(slot: Slot, base: int) -> Slot:
    """Ties and type variables hold within one instruction."""
    if not base:
        return slot
    tied_to, type_var = (None if n is None else base + n for n in (slot.tied_to, slot.type_var))
    return structs.replace(slot, tied_to=tied_to, type_var=type_var)


@lru_cache(maxsize=1 << 14)
def _trimmed(slot: Slot, immediate: bool, register: bool, uses: bool) -> Slot:
    """Only the facts that bear on the values that are read."""
    kept = ["values", "values_known"] if immediate else []
    if register:
        kept += ["registers", "reg_class", "no_register", "virtual", "tied_to", "type_var"]
    facts = {field: getattr(slot, field) for field in kept}
    return Slot(kinds=slot.kinds, is_def=uses and slot.is_def, **facts)
