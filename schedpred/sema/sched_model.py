"""One scheduling model, bound to its target."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from schedpred import ast
from schedpred.instruction import Form
from schedpred.language.node import Node, walk
from schedpred.logic import Expr, all_of
from schedpred.sema.definitions import Definitions
from schedpred.sema.lowering import Lowering
from schedpred.sema.machine import Machine, machine_of
from schedpred.sema.packaged import Packaged
from schedpred.sema.resolver import ClassTree, Leaf, Resolver
from schedpred.target.described import DescribedTarget
from schedpred.target.vtype import with_class_of


class Path(Struct, frozen=True):
    """A leaf, and when an instruction gets it. LLVM takes the first path that holds."""

    leaf: Leaf
    condition: Expr


class SchedModel:
    def __init__(
        self,
        declared: ast.SchedMachineModel,
        id: int,
        lowering: Lowering,
        splitting_overlaps: Callable[[], set[tuple[str, str]]] = set,
    ) -> None:
        self.declared = declared
        # LLVM's processor ID.
        self.id = id
        self.cpus = ast.names_in(declared.cpus)
        self.target = lowering.target
        self._lowering = lowering
        self._splitting_overlaps = splitting_overlaps

    def declarations(self, kind: type[ast.NodeT]) -> list[ast.NodeT]:
        """Hooks and variants are at hand. Asking for anything else loads the rest."""
        at_hand = issubclass(kind, ast.STIPredicate | ast.SchedVariant)
        declared = self.declared if at_hand else self.loaded
        return [each for each in declared.declarations if isinstance(each, kind)]

    @cached_property
    def loaded(self) -> ast.SchedMachineModel:
        return self.declared.loaded()

    @property
    def imported(self) -> bool:
        """Whether it comes from TableGen, which lists all that it uses among its declarations."""
        return any(isinstance(each, ast.Deferred) for each in self.declared.declarations)

    def is_imported_as(self, other: "SchedModel") -> bool:
        """Whether the importer knows their tables to be the same, without loading them."""
        return (
            ast.same_versions(self.target.declarations, other.target.declarations)
            and ast.same_versions(self.declared.declarations, other.declared.declarations)
            and self.target.llvm_version == other.target.llvm_version
            and self.declared == other.declared
        )

    @cached_property
    def packaged(self) -> Packaged | None:
        own = [each for each in self.declared.declarations if isinstance(each, ast.PackagedClasses)]
        return Packaged(own[0], self.target.name) if own else None

    @cached_property
    def whole(self) -> bool:
        """Whether it records all that LLVM has. If not, what it lacks is "not recorded"."""
        return (
            self.declared.issue_width is not None
            or self.packaged is not None
            or (isinstance(self.target, DescribedTarget) and bool(self.target.declarations))
            or any(isinstance(each, ast.ProcResourceKind) for each in walk([self.declared]))
        )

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
    def definitions(self) -> Definitions:
        own: Iterable[Node] = self.loaded.declarations
        if self.packaged is not None:
            own = [*self.packaged.machine_parts(), *walk(own)]
        elif self.whole:
            seldom = [
                d for d in self.target.declarations if isinstance(d, ast.Deferred) and d.kinds
            ]
            shared = ast.loaded(d for d in self.target.declarations if not getattr(d, "kinds", ()))
            own = [*shared, *seldom, *(own if self.imported else walk(own))]
        return Definitions(self.declared.name, list(own), self.whole, self.imported)

    @cached_property
    def machine(self) -> Machine | None:
        """None if the model does not record it."""
        version = self.target.llvm_version
        declared = self.declared
        if self.packaged is not None:
            unset = ast.SchedMachineModel(declared.name, ())
            parameters = self.packaged.parameters.items()
            taken = {k: v for k, v in parameters if getattr(declared, k) == getattr(unset, k)}
            declared, version = ast.replace(declared, declarations=(), **taken), None
        return machine_of(declared, self.definitions, version) if self.whole else None

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(
            self.definitions, self.machine, self._lowering, self.rejects_overlap, self.packaged
        )

    def rejects_overlap(self, opcode: str) -> bool:
        """Whether llvm-tblgen objects to the several InstRWs that list this opcode."""
        if self.declared.full_overlap_check:
            return True
        return self.imported and (self.declared.name, opcode) in self._splitting_overlaps()

    def patterns_of(self, rule: ast.InstRW) -> Mapping[str, str]:
        """For each opcode that the rule lists by an `instregex`, the first that matches."""
        sets = (each for each in rule.children if isinstance(each, ast.Instregex))
        patterns = [pattern for each in sets for pattern in each.patterns]
        return {op: p for p in reversed(patterns) for op in self._lowering.instregex.matching(p)}

    def itinerary(self, opcode: str) -> ast.InstrItinData | None:
        default = self.resolver.defaults.get(opcode)
        if self.machine is None or default is None:
            return None
        return self.machine.itineraries.get(default.itinerary)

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
        """As an MCInst, a RISC-V vector pseudo is the real instruction that takes its class."""
        lower, reads = self._lowering.lower, with_class_of(self._lowering.target, opcode, form)
        return [
            Path(leaf, all_of(lower(arm.case.predicate, reads, form) for arm in leaf.choices))
            for leaf in (self.resolve(opcode).leaves if leaves is None else leaves)
        ]
