"""Gives each node that needs a def its name and its SchedModel, or finds it in the tree."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from schedpred import ast
from schedpred.emit.layout import NameAllocator
from schedpred.emit.td.plan import Part
from schedpred.emit.td.releases import too_new
from schedpred.emit.td.spelling import Speller, identifier
from schedpred.emit.td.tree import Tree
from schedpred.language.node import Node, walk
from schedpred.language.vocabulary import KEYWORDS, STOCK
from schedpred.sema.binding import BoundModel
from schedpred.sema.validate_machine import resources_named
from schedpred.support.errors import Problem
from schedpred.support.grouping import group_by

_PLAIN = (ast.SchedWrite, ast.SchedRead)
_COMMON = ast.Condition | ast.STIPredicateDecl
_NAMED = ast.SchedReadWrite | ast.ProcResourceKind


class DefText(NamedTuple):
    # The SchedModel that it gets, or "".
    model: str
    text: str


class Writer:
    """Writes each def before its first use.

    A resource, write or read has one SchedModel, so each whole model gets its own, and a name that
    is taken gets the model's as a prefix. Fragments share theirs. The scope None has no model.
    """

    def __init__(self, model: BoundModel, tree: Tree, parts: Sequence[Part]) -> None:
        self._model = model
        self._tree = tree
        self._parts = parts
        target = model.target
        self._nodes = {part: list(walk(part.declared.declarations)) for part in parts}
        self._users = group_by(
            (each.name, part)
            for part, nodes in self._nodes.items()
            for each in nodes
            if isinstance(each, _NAMED)
        )
        self._taken = {*KEYWORDS, *STOCK, *tree.taken, *(part.name for part in parts), target.name}
        self._taken.update(target.opcodes, target.registers, target.register_classes)
        self._taken.update(each.record for each in target.features.values())
        self._taken.update(each.name for each in model.fusions)
        self._names = NameAllocator([*self._taken, *self._users])
        aliases = [each for each in model.nodes if isinstance(each, ast.SchedAlias)]
        self._aliased = {each.match.name for each in aliases}
        self._own_aliases = [each for each in aliases if each.through == "alias"]
        self._borrowed = {part: _borrowed(part) for part in parts}
        self._given: dict[object, str] = {}
        self._written: set[str] = set()
        self._spellers: dict[Part | None, Speller] = {}
        self._resources = {part: self._name_resources(part) for part in parts}
        self.problems: list[Problem] = []
        # The tree's defs that stay in their files, and that the export defines otherwise.
        self.replacing: list[Node] = []

    def speller(self, part: Part | None) -> Speller:
        if part not in self._spellers:
            names = self._resources[part] if part else {}
            name = partial(self._name, part=part)
            self._spellers[part] = Speller(self._model.target, name, lambda n: names.get(n, n))
        return self._spellers[part]

    def common(self) -> Iterator[DefText]:
        """The predicates and hooks, and what else has no SchedModel."""
        loose = [each for each in self._model.model.predicates if not self._tree.has(each)]
        for node in (*loose, *self._model.model.hooks):
            yield from self._define(node, None)
        yield from self._common_under(self._model.model.fusions, None, set())
        for part in self._parts:
            yield from self._common_under(part.declared.declarations, part, set())

    def _common_under(
        self, nodes: Iterable[Node], part: Part | None, seen: set[int]
    ) -> Iterator[DefText]:
        for node in nodes:
            if node.identity in seen:
                continue
            seen.add(node.identity)
            if isinstance(node, _COMMON) or type(node) in _PLAIN or self._is_shared(node, part):
                yield from self._define(node, part)
            elif not (isinstance(node, ast.SchedReadWrite) and self._is_theirs(node, part)):
                yield from self._common_under(node.children, part, seen)

    def machine_model(self, part: Part) -> Iterator[DefText]:
        if not part.defines:
            return
        speller, declared, lets = self.speller(part), part.declared, []
        for each in declared.declarations:
            if isinstance(each, ast.ProcessorItineraries):
                wanted = each.record or f"{part.name}Itineraries"
                name = part.name if part.only_itineraries else self._unused(wanted, part)
                yield from self._units(each)
                yield DefText("", speller.definition(each, name))
                lets.append(f"let Itineraries = {name}")
        if not part.sched_model.whole:
            declared = ast.replace(declared, complete_model=False)
        if not part.only_itineraries:
            self._check(declared)
            yield DefText("", speller.definition(declared, part.name, lets))

    def _units(self, itineraries: ast.ProcessorItineraries) -> Iterator[DefText]:
        for kind, names in (("FuncUnit", itineraries.units), ("Bypass", itineraries.bypasses)):
            for name in ast.names_in(names):
                if not (name in self._written or name == ast.NO_BYPASS or self._tree.defines(name)):
                    self._written.add(name)
                    yield DefText("", f"def {identifier(name, itineraries)} : {kind};")

    def declarations(self, part: Part, runs: Iterable[list[Any]]) -> Iterator[DefText]:
        resources = (each for each in self._nodes[part] if isinstance(each, ast.ProcResourceKind))
        by_name = {each.name: each for each in resources}
        for each in by_name.values():
            yield from self._resource(each, by_name, part)
        for run in runs:
            if len(run) > 1:
                self._check(run[0])
                for child in run[0].children:
                    yield from self._define(child, part)
                yield DefText(part.name, self.speller(part).for_each(run))
            elif getattr(run[0], "through", "") == "target":
                self._check_made_elsewhere(run[0])
                yield from self._define(run[0].alias, part)
            elif not isinstance(run[0], ast.ProcessorItineraries | ast.ProcessorModel):
                yield from self._define(run[0], part)

    def without_model(self, strays: Iterable[Node]) -> Iterator[DefText]:
        """Declarations of the tree, with the export's own version of the writes that they name."""
        for node in strays:
            if isinstance(node, ast.ModelDefvar):
                name, model = (identifier(each, node) for each in (node.name, node.sched_model))
                yield DefText("", f"defvar {name} = {model};")
                continue
            used = (each.name for each in node.children if isinstance(each, ast.SchedReadWrite))
            users = [self._users.get(name, []) for name in used]
            part = next((each[0] for each in reversed(users) if each), self._parts[0])
            for child in node.children:
                yield from self._define(child, part)
            yield DefText("", self.speller(part).definition(node, ""))

    def without_cpu(self, hooks: Iterable[Node]) -> Iterator[DefText]:
        return (
            DefText(ast.NO_SCHED_MODEL, self.speller(None).definition(each, "")) for each in hooks
        )

    def processors(self, part: Part) -> Iterator[DefText]:
        for each in part.declared.declarations:
            if isinstance(each, ast.ProcessorModel):
                yield DefText("", self.speller(part).processor(each, part.name))

    def note_replaced(self, node: Node) -> None:
        if (old := self._tree.namesake(node)) is not None:
            self.replacing.append(old)

    def _check(self, node: Node) -> None:
        self.problems += too_new([node], self._model.target.llvm_version)

    def _check_made_elsewhere(self, alias: ast.SchedAlias) -> None:
        """The alias has another SchedModel, or none, so some other declaration stands for it."""
        others = (*self._own_aliases, *self._tree.staying(ast.SchedAlias), *self._tree.strays())
        names = [each.record for each in alias.children]
        if not any([each.record for each in other.children] == names for other in others):
            message = (
                f'cannot export this: through="target" stands for an alias that another model '
                f"declares, and none declares this one of {alias.match.name}"
            )
            self.problems.append(Problem(message, alias.location))

    def _resource(self, node: Node, by_name: Any, part: Part) -> Iterator[DefText]:
        """A Super or a member may be given by its name, and be declared later."""
        if (name := self._name(node, part)) not in self._written:
            self._written.add(name)
            for each in filter(by_name.__contains__, resources_named(node)):
                yield from self._resource(by_name[each], by_name, part)
            yield DefText(part.name, self.speller(part).definition(node, name))

    def _define(self, node: Node, part: Part | None) -> Iterator[DefText]:
        """Its def, if it needs one and has none yet, after those of its children."""
        name = self._name(node, part)
        if name in self._written or self._is_theirs(node, part):
            return
        if isinstance(node, ast.SchedReadWrite):
            part = self._lender(node, part) or part
        if name:
            self._written.add(name)
        self._check(node)
        for child in node.children:
            yield from self._define(child, part)
        if isinstance(node, ast.TIIPredicate | ast.STIPredicateDecl):
            self.note_replaced(node)
        if name or (isinstance(node, ast.Declaration) and not isinstance(node, ast.Foreign)):
            home, lets = self._home(node, part), []
            if isinstance(node, ast.SchedWriteRes) and part and not home:
                # llvm-tblgen wants it to have a model, and lets the others use it all the same.
                lets.append(f"let SchedModel = {part.name}")
            yield DefText(home, self.speller(part).definition(node, name, lets))

    def _home(self, node: Node, part: Part | None) -> str:
        if part is None or type(node) in _PLAIN or not isinstance(node, ast.Declaration):
            return ""
        if isinstance(node, ast.SchedReadWrite) and node.name in self._borrowed[part]:
            foreign = (each.children[0] for each in self._nodes[part] if type(each) is ast.Foreign)
            if isinstance(node, ast.SchedVariant) and node in foreign:
                message = f"cannot export this: {node.name} is Foreign, and no other model has it"
                self.problems.append(Problem(message, node.location))
            return part.name if isinstance(node, ast.SchedWriteRes) else ""
        return "" if self._is_shared(node, part) else part.name

    def _is_shared(self, node: Node, part: Part | None) -> bool:
        if not isinstance(node, ast.SchedReadWrite) or part is None or part.defines:
            return False
        return Counter(each.defines for each in set(self._users.get(node.name, ())))[False] > 1

    def _lender(self, node: ast.SchedReadWrite, part: Part | None) -> Part | None:
        """The exported model that owns a write or read which this one only refers to."""
        if part is None or node.name not in self._borrowed[part]:
            return None
        users = self._users.get(node.name, ())
        return next((each for each in users if node.name not in self._borrowed[each]), None)

    def _is_theirs(self, node: Node, part: Part | None) -> bool:
        """Whether LLVM or the target has its def."""
        tree = self._tree
        if not node.record and not isinstance(node, ast.TIIPredicate | ast.STIPredicateDecl):
            return False
        if node.record in STOCK and (isinstance(node, _NAMED) or STOCK[node.record] == node):
            return True
        if isinstance(node, ast.TIIPredicate | ast.STIPredicateDecl):
            return tree.has(node)
        if not isinstance(node, ast.SchedReadWrite):
            return isinstance(node, ast.Condition) and tree.shares(node)
        if not (tree.is_known and part and part.defines):
            # Only the target's sequences have a use for an alias.
            aliased = isinstance(node, ast.WriteSequence) and node.name in self._aliased
            return aliased or type(node) in _PLAIN or tree.is_the_targets(node)
        borrowed = node.name in self._borrowed[part] and tree.namesake(node) is not None
        return borrowed or tree.is_the_targets(node)

    def _name(self, node: Node, part: Part | None) -> str:
        if isinstance(node, ast.ProcResourceKind) and part:
            return identifier(self._resources[part].get(node.name, node.name), node)
        if isinstance(node, ast.SchedReadWrite):
            owner = self._lender(node, part) or part
            scope = owner if owner and owner.defines and type(node) not in _PLAIN else None
            if (key := (node.name, scope)) not in self._given:
                name = identifier(node.name, node)
                keeps = scope is None or self._is_theirs(node, scope)
                self._given[key] = name if keeps or not scope else self._unused(name, scope)
            return self._given[key]
        if not (node.record or isinstance(node, _COMMON)):
            return ""
        if (own := (node.identity, None if isinstance(node, _COMMON) else part)) not in self._given:
            self._given[own] = self._fresh_name(node, part)
        return self._given[own]

    def _fresh_name(self, node: Node, part: Part | None) -> str:
        if self._is_theirs(node, part):
            theirs = self._tree.namesake(node)
            return node.record if theirs is None else theirs.record
        if isinstance(node, ast.OpcodeSet):
            return ""
        wanted = node.record or _needed_name(node)
        if isinstance(node, ast.Declaration) and part:
            return self._unused(NameAllocator(()).give(wanted, node), part)
        old = self._tree.namesake(node)
        if isinstance(node, ast.TIIPredicate | ast.STIPredicateDecl) and old is not None:
            return old.record or self._names.give(wanted, node)
        return wanted and self._names.give(wanted, node)

    def _unused(self, name: str, part: Part) -> str:
        fragments = any(not each.defines for each in self._users.get(name, ()))
        while name in self._taken or fragments:
            name, fragments = f"{part.name}_{name}", False
        self._taken.add(name)
        self._names.reserve(name)
        return name

    def _name_resources(self, part: Part) -> dict[str, str]:
        """LLVM numbers resources in the order of their names, so all get the prefix or none."""
        own = [each.name for each in self._nodes[part] if isinstance(each, ast.ProcResourceKind)]
        prefix = ""
        while any(prefix + each in self._taken for each in own):
            prefix += f"{part.name}_"
        return {each: self._unused(prefix + each, part) for each in dict.fromkeys(own)}


def _borrowed(part: Part) -> set[str]:
    """The writes and reads that it says to have another SchedModel, or none."""
    names = set()
    for each in part.declared.declarations:
        if isinstance(each, ast.Foreign):
            names.add(each.read_write.name)
        elif isinstance(each, ast.SchedAlias) and each.through == "alias":
            names.add(each.alias.name)
    return names


def _needed_name(node: Node) -> str:
    """A function should have one, and what has a `let` cannot stand inline."""
    if isinstance(node, ast.TIIPredicate | ast.STIPredicateDecl):
        suffix = "Fn" if isinstance(node, ast.TIIPredicate) else "Decl"
        return node.name[:1].upper() + node.name[1:] + suffix
    if not isinstance(node, ast.CheckOperandBase) or not node.mapper:
        return ""
    values = (str(getattr(node, each)) for each in node.__struct_fields__)
    words = (each.rpartition(":")[2].rpartition(")")[2].replace("-", "m") for each in values)
    return "_".join([type(node).__name__, *filter(None, words)])
