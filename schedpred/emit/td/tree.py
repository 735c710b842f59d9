"""The sources that an export goes into: which files it replaces, and which defs stay beside it."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from schedpred import ast
from schedpred.emit.declared import own_declarations, variants_of
from schedpred.language.node import Node, walk
from schedpred.sema.model import Model
from schedpred.support.grouping import group_by
from schedpred.target.description import Target

# These always have a SchedModel. A WriteRes too, but a multiclass of the target's may make it.
_OWNED = ast.MachinePart | ast.SchedWriteRes | ast.InstRW | ast.ItinRW | ast.STIPredicate


def _file(node: Node) -> str:
    return node.location.file if node.location else ""


def _key(node: Node) -> str:
    """A function is defined once, whatever its def is called."""
    is_function = isinstance(node, ast.TIIPredicate | ast.STIPredicateDecl)
    return f"{node.name}()" if is_function else node.record  # type: ignore[attr-defined]


class Tree:
    """Empty for a target without TableGen sources, and for an export that replaces nothing."""

    def __init__(self, target: Target, replaced: Collection[str]) -> None:
        """`replaced` has the names of the scheduling models that the export defines."""
        source: Model = (target.source if replaced else None) or Model(target)
        self._shared = ast.loaded(target.declarations) if replaced else []
        self._named_defs = [each for each in self._shared if isinstance(each, ast.NamedDefs)]
        self.is_known = bool(self._named_defs)
        self.models = {each.name: each for each in source.sched_models}
        variants = variants_of(target) if replaced else set()
        own = {name: own_declarations(each, variants) for name, each in self.models.items()}
        leaving = [each for name in own if name in replaced for each in own[name]]
        self._others = [each for name in own if name not in replaced for each in own[name]]
        scheds = [each for each in self._shared if isinstance(each, ast.Sched)]
        self._of_instructions = {_key(each): each for each in walk(scheds)}

        owners = group_by(
            (_file(each), name)
            for name, declared in self.models.items()
            for each in (declared, *own[name])
            if each is declared or isinstance(each, _OWNED)
        )
        common = {source.location.file if source.location else "", *self._targets_files(target)}
        self._of_cpus = owners.keys() - common
        needed = {_file(each) for each in walk(self._others) if each.record}
        self.replaced_files = sorted(
            file for file in self._of_cpus - needed if all(n in replaced for n in owners[file])
        )

        gone = {each.identity for each in leaving} - {each.identity for each in self._others}
        roots = [*source.nodes(), *self._shared, *self._others, *leaving]
        self._staying = {
            _key(each): each
            for each in walk(roots)
            if _key(each)
            and not (self.replaces(each) or each.identity in gone)
            and not (isinstance(each, ast.SchedMachineModel) and each.name in replaced)
        }
        self._defs = {
            name: _file(each)
            for each in self._named_defs
            if not self.replaces(each)
            for name in each.names
        }

    def _targets_files(self, target: Target) -> Iterator[str]:
        """Those with instructions, or with something that instructions name."""
        if not self._shared:
            return
        yield from {each.file for each in target.locations.values()}
        yield from (_file(each) for each in self._of_instructions.values() if each.record)
        classes = {each.itinerary for each in self._shared if isinstance(each, ast.Sched)}
        yield from (_file(each) for each in self._named_defs if classes.intersection(each.names))
        yield from (_file(each) for each in self._shared if isinstance(each, ast.ComboFuncData))

    def replaces(self, node: Node) -> bool:
        """Whether a node of the tree lies in a file that goes."""
        return _file(node) in self.replaced_files

    @property
    def taken(self) -> Iterable[str]:
        return (*(each.record for each in self._staying.values()), *self._defs)

    def defines(self, name: str) -> bool:
        """Of a def without fields: a plain write or read, a functional unit or a bypass."""
        return name in self._defs

    def namesake(self, node: Node) -> Node | None:
        return self._staying.get(_key(node))

    def has(self, node: Node) -> bool:
        return self.namesake(node) == node

    def shares(self, node: Node) -> bool:
        """Whether it stays in a file that is no CPU's, so that every model can use it."""
        found = self.namesake(node)
        return found is not None and found == node and _file(found) not in self._of_cpus

    def is_the_targets(self, node: ast.SchedReadWrite) -> bool:
        """Whether it belongs to no model, so that a model names it and does not define it."""
        if node.name in self._of_instructions:
            return True
        if not isinstance(node, ast.WriteSequence):
            return self.defines(node.name) and type(node) in (ast.SchedWrite, ast.SchedRead)
        return (
            self.defines(node.name)
            and self._defs[node.name] not in self._of_cpus
            and (self.has(node) or self.namesake(node) is None)
            and all(map(self.is_the_targets, node.writes))
        )

    def staying(self, kind: type[ast.NodeT]) -> list[ast.NodeT]:
        """The declarations of the target and of the other models."""
        shared = (each for each in self._shared if not self.replaces(each))
        return [each for each in (*shared, *self._others) if isinstance(each, kind)]

    def strays(self) -> Sequence[Node]:
        """What the replaced files declare without a SchedModel. The export takes it over."""
        return [
            each
            for each in self._shared
            if isinstance(each, ast.PredicateProlog | ast.SchedAlias | ast.ModelDefvar)
            and self.replaces(each)
            and getattr(each, "through", "") != "target"
        ]
