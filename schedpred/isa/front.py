"""`Isa` records declarations, and `Isa.target` checks and builds them."""

from collections.abc import Iterable, Mapping
from typing import Any

from schedpred import ast
from schedpred.isa import declarations, operands
from schedpred.isa.building import build
from schedpred.isa.declarations import Name, Names
from schedpred.language.node import Node, caller
from schedpred.support.errors import Problem, SchedpredError
from schedpred.target.described import DescribedTarget
from schedpred.target.description import Named

ReadWrites = Iterable[ast.SchedReadWrite] | ast.SchedReadWrite


class Handle(Named):
    """A declared register, class, feature or processor. It stands for its name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


class Isa:
    """A target under description.

    `name` is its C++ namespace and the prefix of its C++ classes. `attributes` adds instruction
    attributes to LLVM's. `standard_opcodes` adds COPY, PHI, G_ADD and the rest of those that every
    LLVM target has, which MIR needs. `comment` starts a comment in its assembly.
    """

    def __init__(
        self,
        name: str,
        *,
        attributes: Iterable[str] | str = (),
        standard_opcodes: bool = False,
        comment: str = "#",
    ) -> None:
        self._settings = declarations.IsaDeclaration(name, attributes, standard_opcodes, comment)
        self._declared: list[Node] = []
        self._built = False

    def _declare(self, declaration: Node) -> None:
        if self._built:
            declaration.refuse("declared after isa.target(), whose result would lack it")
        self._declared.append(declaration)

    def _handle(self, declaration: declarations.NamedDeclaration) -> Handle:
        self._declare(declaration)
        return Handle(declaration.name)

    def register(
        self,
        name: str,
        asm: Iterable[str] | str = (),
        *,
        sub_registers: Names = (),
        aliases: Names = (),
    ) -> Handle:
        """`asm` has its spellings, by default its name. `aliases` overlap it and are no parts."""
        return self._handle(declarations.RegisterDeclaration(name, asm, sub_registers, aliases))

    def register_class(self, name: str, members: Names, *, without: Names = ()) -> Handle:
        """Both lists take registers and other classes."""
        return self._handle(declarations.RegisterClassDeclaration(name, members, without))

    def feature(self, name: str, *, implies: Names = ()) -> Handle:
        return self._handle(declarations.FeatureDeclaration(name, implies))

    def processor(self, name: str, features: Names = (), *, model: str = "") -> Handle:
        """CPUs that name one scheduling `model` share a processor ID."""
        return self._handle(declarations.ProcessorDeclaration(name, features, model))

    def group(
        self,
        name: str,
        *,
        sched_rw: ReadWrites | None = None,
        itinerary: str | None = None,
        **attributes: bool,
    ) -> "Group":
        """A group of instructions, each of which has what is given here unless it has its own."""
        group = Group(group=name)
        own = _sched(sched_rw, itinerary, None, ())
        vars(group).update(isa=self, attributes=attributes, sched=own)
        self._declare(declarations.GroupDeclaration(name))
        return group

    def alias(
        self, asm: str, opcode: Name, operands: Mapping[str, Name | int] | None = None
    ) -> None:
        """`operands` fills those of the instruction that `asm` does not spell under their name."""
        given = [declarations.AliasOperand(*item) for item in _items("operands", operands)]
        self._declare(declarations.AliasDeclaration(asm, opcode, given))

    def target(self) -> DescribedTarget:
        """What a `Model` takes. Raises SchedpredError with every error in the description."""
        self._built = True
        return build(self._settings, self._declared)


class Group(ast.OpcodeSet, frozen=True):
    """Made by `Isa.group`. In a model it stands for its instructions."""

    def instruction(
        self,
        name: str,
        asm: str = "",
        *,
        outs: operands.Fields | None = None,
        ins: operands.Fields | None = None,
        ties: Mapping[str, str] | None = None,
        early_clobber: Iterable[str] | str = (),
        uses: Names = (),
        defs: Names = (),
        variadic: bool | operands.OperandType | Name = False,
        controlling: operands.TypeVar | None = None,
        doc: str = "",
        sched_rw: ReadWrites | None = None,
        itinerary: str | None = None,
        **attributes: bool,
    ) -> ast.Opcode:
        """`attributes` go by TableGen's names: isBranch, isCall, mayLoad, isPseudo and so on."""
        flags = vars(self)["attributes"] | attributes
        declaration = declarations.InstructionDeclaration(
            name,
            self.group,
            asm,
            doc,
            [operands.Field(*item) for item in _items("outs", outs)],
            [operands.Field(*item) for item in _items("ins", ins)],
            [declarations.Tie(*item) for item in _items("ties", ties)],
            early_clobber,
            uses,
            defs,
            variadic,
            controlling,
            [declarations.InstructionFlag(*item) for item in flags.items()],
            _sched(sched_rw, itinerary, vars(self)["sched"], [name]),
        )
        vars(self)["isa"]._declare(declaration)
        return ast.Opcode(name)


def _sched(
    sched_rw: ReadWrites | None, itinerary: str | None, of_group: ast.Sched | None, names: Names
) -> ast.Sched | None:
    if of_group is not None:
        sched_rw = of_group.read_writes if sched_rw is None else sched_rw
        itinerary = of_group.itinerary if itinerary is None else itinerary
    if sched_rw is None and itinerary is None:
        return None
    return ast.Sched(() if sched_rw is None else sched_rw, names, itinerary or "")


def _items(argument: str, given: Mapping[str, object] | None) -> list[tuple[str, Any]]:
    if given is not None and not isinstance(given, Mapping):
        message = f"{argument} takes a dict by operand name, not {type(given).__name__}"
        raise SchedpredError(Problem(message, caller()))
    return list((given or {}).items())
