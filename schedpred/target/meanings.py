"""What a target's records do not say: the meaning of its C++, and what its operands can hold."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from schedpred.instruction import Form, Inst, Operand
from schedpred.logic import Expr
from schedpred.target.description import Shape, Target


class Domain(Struct, frozen=True, cache_hash=True, kw_only=True):
    """What an operand can hold. None means not known: `diff` allows it and `check` is silent."""

    # Overrides the declared kind, which can mislead.
    kind: Literal["reg", "imm", "either"] | None = None
    # Overrides the declared register class.
    registers: tuple[str, ...] | None = None
    # Registers that are rare there or wrong for some opcodes. Proofs allow them; claims do not.
    more_registers: tuple[str, ...] = ()
    # The immediates that LLVM's assembler, disassembler or compiler can put there.
    values: tuple[range | int, ...] | None = None
    # The forms in which a symbol can stand there. With `values`, none unless it is said.
    symbol: tuple[Form, ...] | None = None
    frame_index: bool = False
    no_register: bool = False
    # The assembler may leave an immediate in this result, in place of its register.
    placeholder: bool = False
    # A name for how the bits are laid out, matched against `BitField.encoding`.
    encoding: str = ""


class OperandRule(Struct, frozen=True):
    """Gives `domain` to the operands that match. Each pattern must match a whole name."""

    domain: Domain
    # The declared type, or the register class of an operand that has none.
    type: str = ".*"
    opcode: str = ".*"
    index: int | None = None


class FormRule(Struct, frozen=True):
    """The forms in which the opcodes that match occur, where their attributes mislead."""

    opcode: str
    forms: tuple[Form, ...]
    # If set, the rule holds only for opcodes with an operand whose register class matches.
    reg_class: str = ""

    def matches(self, opcode: str, shape: Shape) -> bool:
        classes = (re.fullmatch(self.reg_class, each.reg_class) for each in shape.operands)
        return bool(re.fullmatch(self.opcode, opcode)) and (not self.reg_class or any(classes))


class Twin(Struct, frozen=True):
    """Another encoding of the opcodes that match, named as by `re.Match.expand`."""

    opcode: str
    twin: str
    encoding: str
    # What a CPU needs to have the twin.
    feature: str = ""
    # Whether the assembler picks it for ordinary assembly, unasked.
    automatic: bool = False


class Uncompressed(Struct, frozen=True):
    """The instruction that a compressed one stands for."""

    opcode: str
    # Each is the compressed instruction's operand of that index, or a fixed one. None keeps all.
    operands: tuple[int | Operand, ...] | None = None

    def operands_from(self, own: tuple[Operand, ...]) -> tuple[Operand, ...]:
        if self.operands is None:
            return own
        present = (each for each in self.operands if not isinstance(each, int) or each < len(own))
        return tuple(own[each] if isinstance(each, int) else each for each in present)


@runtime_checkable
class Declarative(Protocol):
    """A meaning that every analysis can read, such as any predicate."""

    def lower(self, scope: Any) -> Expr: ...


class PerOpcode(Struct, frozen=True):
    """A meaning built for each opcode and form. `build` gives None where it cannot tell."""

    build: Callable[[Target, Shape, Form], Expr | None]


# An `Expr` is C++ that the emitter can write itself, with the guards that the original lacks.
Helper = Expr | Declarative | PerOpcode | Callable[[Inst], bool | None]


class Meanings(Struct, frozen=True, kw_only=True, dict=True):
    """Facts about a target, keyed by the C++ that a model spells out. `a | b` prefers `b`."""

    # For a function's name or a piece of C++: a predicate, or a function of the instruction.
    helpers: Mapping[str, Helper] = {}
    # A `BitField`, or a function of the immediate or of the register's name.
    mappers: Mapping[str, Callable[..., object]] = {}
    enums: Mapping[str, int] = {}
    # For a FusionPredicateWithCode: a function of the pair, false where the C++ returns false.
    fusion_code: Mapping[str, Callable[[Inst | None, Inst], bool | None]] = {}
    # By compressed opcode. The compiler fuses instructions before it compresses them.
    uncompressed: Mapping[str, Uncompressed] = {}
    # In each list, the first entry that matches holds.
    operands: Sequence[OperandRule] = ()
    forms: Sequence[FormRule] = ()
    twins: Sequence[Twin] = ()
    # By a pattern for opcodes, a feature that they need and that their Predicates leave out.
    needs: Mapping[str, str] = {}

    def __or__(self, other: "Meanings") -> "Meanings":
        return Meanings(
            helpers={**self.helpers, **other.helpers},
            mappers={**self.mappers, **other.mappers},
            enums={**self.enums, **other.enums},
            fusion_code={**self.fusion_code, **other.fusion_code},
            uncompressed={**self.uncompressed, **other.uncompressed},
            operands=(*other.operands, *self.operands),
            forms=(*other.forms, *self.forms),
            twins=(*other.twins, *self.twins),
            needs={**self.needs, **other.needs},
        )

    def domains(self, opcode: str, types: Sequence[str]) -> list[Domain]:
        """The domain of each operand of an opcode, from the operands' declared types."""
        found = []
        for index, type_name in enumerate(types):
            if (rules := self._rules_by_place.get((index, type_name))) is None:
                rules = self._rules_by_place[index, type_name] = [
                    (re.compile(rule.opcode), rule.domain)
                    for rule in self.operands
                    if rule.index in (None, index) and re.fullmatch(rule.type, type_name)
                ]
            matching = (domain for pattern, domain in rules if pattern.fullmatch(opcode))
            found.append(next(matching, _NOT_KNOWN))
        return found

    @cached_property
    def _rules_by_place(self) -> dict[tuple[int, str], list[tuple[re.Pattern[str], Domain]]]:
        return {}


_NOT_KNOWN = Domain()


def enumerators(namespace: str, names: str, first: int = 0) -> dict[str, int]:
    return {f"{namespace}::{name}": value for value, name in enumerate(names.split(), first)}


def builtin_meanings(target_name: str) -> Meanings:
    from importlib import import_module

    if target_name not in ("X86", "AArch64", "ARM", "RISCV"):
        return Meanings()
    meanings: Meanings = import_module(f"schedpred.target.{target_name.lower()}").MEANINGS
    return meanings
