"""What an `Isa` records. Declarations refer to one another by name, and so in any order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from schedpred.isa import operands
from schedpred.language.node import Node
from schedpred.language.scheduling import Sched
from schedpred.support.errors import Problem, unknown_name
from schedpred.target.description import Named

Name = str | Named
# A list of names, or one string of them.
Names = Iterable[str | Named] | str | Named


class NamedDeclaration(Node, frozen=True):
    name: str


DeclarationT = TypeVar("DeclarationT", bound=NamedDeclaration)


class IsaDeclaration(NamedDeclaration, frozen=True):
    attributes: Iterable[str] | str
    standard_opcodes: bool
    comment: str


class GroupDeclaration(NamedDeclaration, frozen=True):
    pass


class RegisterDeclaration(NamedDeclaration, frozen=True):
    asm: Iterable[str] | str
    sub_registers: Names
    aliases: Names


class RegisterClassDeclaration(NamedDeclaration, frozen=True):
    members: Names
    without: Names


class FeatureDeclaration(NamedDeclaration, frozen=True):
    implies: Names


class ProcessorDeclaration(NamedDeclaration, frozen=True):
    features: Names
    model: str


class Tie(Node, frozen=True):
    first: str
    second: str


class InstructionFlag(Node, frozen=True):
    name: str
    value: bool | object


class InstructionDeclaration(NamedDeclaration, frozen=True):
    group: str
    asm: str
    doc: str
    outs: Sequence[operands.Field]
    ins: Sequence[operands.Field]
    ties: Sequence[Tie]
    early_clobber: Iterable[str] | str
    uses: Names
    defs: Names
    variadic: bool | operands.OperandType | str | Named
    controlling: operands.TypeVar | None
    attributes: Sequence[InstructionFlag]
    # Its SchedRW and itinerary class, if it or its group gives one of them.
    sched: Sched | None


class AliasOperand(Node, frozen=True):
    """What an alias puts in one operand: "$name" from its assembly, a register or an immediate."""

    operand: str
    value: int | str | Named


class AliasDeclaration(Node, frozen=True):
    asm: str
    opcode: str | Named
    operands: Sequence[AliasOperand]


class Problems:
    """Collects errors, so that one run shows them all."""

    def __init__(self) -> None:
        self.found: list[Problem] = []

    def add(self, message: str, node: Node, other: Node | None = None) -> None:
        notes = () if other is None else (Problem("the other one is here", other.location),)
        self.found.append(Problem(message, node.location, notes))

    def known(
        self, kind: str, names: Iterable[str], known: Mapping[str, object], node: Node
    ) -> tuple[str, ...]:
        """The names that are known, without repeats. The others are reported."""
        distinct = dict.fromkeys(names)
        for name in distinct:
            if name not in known:
                self.add(unknown_name(kind, name, known), node)
        return tuple(name for name in distinct if name in known)

    def identifier(self, name: str, node: Node) -> None:
        if not (name.isascii() and name.isidentifier()):
            self.add(f"{name!r} is not a C++ identifier", node)

    def by_name(self, kind: str, declared: Iterable[DeclarationT]) -> dict[str, DeclarationT]:
        first: dict[str, DeclarationT] = {}
        for each in declared:
            if first.setdefault(each.name, each) is not each:
                self.add(f"duplicate {kind} name {each.name!r}", each, first[each.name])
        return first
