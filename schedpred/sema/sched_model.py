"""One scheduling model, bound to its target."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from schedpred import ast
from schedpred.instruction import Form
from schedpred.logic import Expr, all_of
from schedpred.sema.definitions import Definitions
from schedpred.sema.lowering import Lowering
from schedpred.sema.resolver import ClassTree, Leaf, Resolver


class Path(Struct, frozen=True):
    """A leaf, and when an instruction gets it. LLVM takes the first path that holds."""

    leaf: Leaf
    condition: Expr


class SchedModel:
    def __init__(self, declared: ast.SchedMachineModel, id: int, lowering: Lowering) -> None:
        self.declared = declared
        # LLVM's processor number.
        self.id = id
        self.cpus = ast.names_in(declared.cpus)
        self._lowering = lowering

    def declarations(self, kind: type[ast.NodeT]) -> list[ast.NodeT]:
        """Hooks and variants are at hand. Asking for anything else loads the rest."""
        at_hand = issubclass(kind, ast.STIPredicate | ast.SchedVariant)
        declared = self.declared if at_hand else self.loaded
        return [each for each in declared.declarations if isinstance(each, kind)]

    @cached_property
    def loaded(self) -> ast.SchedMachineModel:
        return self.declared.loaded()

    @property
    def whole(self) -> bool:
        """Whether it records all that LLVM has. If not, what it lacks is "not recorded"."""
        return self.declared.issue_width is not None

    @cached_property
    def classes(self) -> Mapping[str, Mapping[str, ast.InstructionEquivalenceClass]]:
        """By hook and opcode."""
        classes: dict[str, dict[str, ast.InstructionEquivalenceClass]] = {}
        for hook in self.declarations(ast.STIPredicate):
            by_opcode = classes.setdefault(hook.declaration.name, {})
            for member in hook.classes:
                by_opcode.update(dict.fromkeys(self._lowering.members(member.opcodes), member))
        return classes

    @cached_property
    def resolver(self) -> Resolver:
        shared = ast.loaded(self._lowering.target.declarations) if self.whole else []
        declarations = [*shared, *self.loaded.declarations]
        return Resolver(Definitions(self.declared.name, declarations, self.whole), self._lowering)

    def resolve(self, opcode: str) -> ClassTree:
        return self.resolver.resolve(opcode)

    @cached_property
    def variant_trees(self) -> Mapping[str, ClassTree]:
        """The tree of each opcode that a variant applies to."""
        kinds = {type(each) for each in self.declared.declarations}
        if ast.Deferred in kinds and kinds <= {ast.Deferred, ast.STIPredicate}:
            return {}  # An import lists every variant that it uses.
        return self.resolver.variant_trees()

    def paths(self, opcode: str, form: Form, leaves: Sequence[Leaf] | None = None) -> list[Path]:
        lower = self._lowering.lower
        return [
            Path(leaf, all_of(lower(arm.case.predicate, opcode, form) for arm in leaf.choices))
            for leaf in (self.resolve(opcode).leaves if leaves is None else leaves)
        ]
