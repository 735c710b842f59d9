"""An opcode to measure: its inputs and results, and the registers that they get."""

from functools import cached_property

from msgspec import Struct

from schedpred.measure.encodings import Encoding
from schedpred.measure.registers import (
    ALLOCATION_ORDER,
    IMPLICIT,
    File,
    RegisterKind,
    kind_of_class,
)
from schedpred.target.description import Shape

# A register's number for each of a subject's `operands`. An immediate has 0.
Numbers = tuple[int, ...]


class SubjectOperand(Struct, frozen=True):
    """A register that an instruction reads or writes, named or not."""

    # Its place in `Numbers`: explicit operands, then implicit defs, then implicit uses.
    index: int
    kind: RegisterKind
    # Its name, if the instruction leaves no choice.
    implicit: str = ""


class Subject:
    def __init__(self, opcode: str, shape: Shape, encoding: Encoding) -> None:
        self.opcode = opcode
        self.shape = shape
        self.encoding = encoding
        explicit = [
            SubjectOperand(index, kind)
            for index, each in enumerate(shape.operands)
            if (kind := kind_of_class(each.reg_class))
        ]
        names = [each for each in (*shape.implicit_defs, *shape.implicit_uses) if each in IMPLICIT]
        implicit = [
            SubjectOperand(index, IMPLICIT[name][0], name)
            for index, name in enumerate(names, len(shape.operands))
        ]
        self.registers = explicit + implicit
        # In the order of the scheduling class's writes.
        self.results = explicit[: shape.num_defs] + implicit[: len(shape.implicit_defs)]
        self.inputs = explicit[shape.num_defs :] + implicit[len(shape.implicit_defs) :]
        # The inputs that hold data, and not a condition.
        self.sources = [
            e for e in self.inputs if e.kind.file != File.FLAGS and not e.kind.is_write_mask
        ]
        self.distinct = self._allocate()
        # Every instruction that `code` has made.
        self.codes: dict[Numbers, bytes] = {}

    @cached_property
    def result(self) -> SubjectOperand:
        """The one that chains go through. LLVM has cdq write EAX too, but EDX comes last."""
        unnamed = [each for each in self.results if each.kind.file != File.FLAGS]
        return self.results[0] if self.shape.num_defs or not unnamed else unnamed[-1]

    @cached_property
    def idiom_sources(self) -> list[SubjectOperand]:
        """The sources that can be one register. Empty unless there are several."""
        named = [each for each in self.sources if not each.implicit]
        for source in named:
            alike = [each for each in named if each.kind.file == source.kind.file]
            if len(alike) > 1:
                return alike
        return []

    @cached_property
    def same(self) -> Numbers:
        """With one register for all of `idiom_sources`."""
        numbers = [self.distinct[each.index] for each in self.idiom_sources]
        return self.renumbered(dict.fromkeys(numbers, numbers[0]), self.idiom_sources[0].kind.file)

    def renumbered(self, replacements: dict[int, int], file: File) -> Numbers:
        """`distinct`, with other registers of one file. Tied operands stay tied."""
        numbers = list(self.distinct)
        for each in self.registers:
            if each.kind.file == file and not each.implicit:
                numbers[each.index] = replacements.get(numbers[each.index], numbers[each.index])
        return tuple(numbers)

    def code(self, numbers: Numbers) -> bytes:
        if numbers not in self.codes:
            self.codes[numbers] = self.encoding.encode(numbers)
        return self.codes[numbers]

    def _allocate(self) -> Numbers:
        count = len(self.shape.operands) + sum(bool(each.implicit) for each in self.registers)
        numbers, taken = [0] * count, set()
        for each in sorted(self.registers, key=lambda each: not each.implicit):
            file = each.kind.file
            if each.implicit:
                number = IMPLICIT[each.implicit][1]
            elif (tied_to := self.shape.operands[each.index].tied_to) is not None:
                number = numbers[tied_to]
            else:
                number = next(n for n in ALLOCATION_ORDER[file] if (file, n) not in taken)
            numbers[each.index] = number
            taken.add((file, number))
        return tuple(numbers)
