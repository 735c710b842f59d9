"""A model as it is declared, before it meets a target."""

from collections.abc import Container, Iterator, Mapping, Sequence

from msgspec import Struct, structs

from schedpred import ast
from schedpred.language.node import Node, caller, walk
from schedpred.support.errors import Location
from schedpred.target.description import Target
from schedpred.target.meanings import Meanings


class Model(Struct, frozen=True, dict=True):
    """What a model file assigns to its variable `model`."""

    # "X86" or "AArch64", a description, or a root .td file or snapshot beside the model file.
    target: str | Target
    sched_models: Sequence[ast.SchedMachineModel] = ()
    # TII predicates and named predicates that nothing above refers to.
    predicates: Sequence[ast.Condition] = ()
    # Hooks that no scheduling model gives a class.
    hooks: Sequence[ast.STIPredicateDecl] = ()
    meanings: Meanings = Meanings()
    fusions: Sequence[ast.FusionBase] = ()

    def __post_init__(self) -> None:
        vars(self)["_location"] = caller()

    @property
    def sources_key(self) -> tuple[str, ...]:
        """Of a model just read from TableGen, what stands for its files' contents and paths."""
        key: tuple[str, ...] = vars(self).get("_sources_key", ())
        return key

    @property
    def def_names(self) -> Container[str]:
        """Of an import, the scheduling defs of its sources, whether or not anything uses them."""
        found: Container[str] = vars(self).get("_def_names", ())
        return found

    @property
    def hook_includes(self) -> dict[str, bool | None]:
        """By folder, whether its C++ includes the hooks, or did at the model's revision in git."""
        found: dict[str, bool | None] = vars(self).setdefault("_hook_includes", {})
        return found

    @property
    def location(self) -> Location | None:
        location: Location | None = vars(self).get("_location")
        return location

    def replaced(self, **fields: object) -> "Model":
        """A copy that keeps the place of this one."""
        copy = structs.replace(self, **fields)
        vars(copy).update(vars(self))
        return copy

    def nodes(self) -> Iterator[Node]:
        return walk([*self.predicates, *self.hooks, *self.sched_models, *self.fusions])


def name_nodes(variables: Mapping[str, object]) -> list[ast.Condition]:
    """Name each node after the first public variable that holds it. Returns the predicates."""
    predicates: list[ast.Condition] = []
    for variable, value in variables.items():
        if isinstance(value, Node) and value.location and not variable.startswith("_"):
            value.mark(value.record or variable, value.location)
            if isinstance(value, ast.MCInstPredicate | ast.SchedPredicateBase):
                predicates.append(value)
    return predicates
