"""`--base`: what a change has left as it was, so that it need not be judged again."""

from functools import cache

from msgspec import Struct

from schedpred import ast
from schedpred.language.node import walk
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.sema.inert_hooks import lacks_include
from schedpred.sema.resolver import Branch


class Unchanged(Struct, frozen=True):
    """By default, nothing is known."""

    # CPUs whose tables are the same.
    tables: frozenset[str] = frozenset()
    # CPUs whose InstRWs can have no new overlap, and leave no new opcode out.
    lists: frozenset[str] = frozenset()
    # Each predicate and variant, and the opcodes that they apply to.
    predicates: bool = False


def unchanged_since(base: BoundModel, model: BoundModel) -> Unchanged:
    """Loads only the scheduling models that the importer does not know to be the same."""
    before = {each.declared.name: each for each in base.sched_models}
    pairs = [(before.get(each.declared.name), each) for each in model.sched_models]
    same = [new for old, new in pairs if old and new.is_imported_as(old)]
    edited = [(old, new) for old, new in pairs if new not in same]
    tables = frozenset(cpu for each in same for cpu in each.cpus)
    if (
        ast.same_versions(model.target.declarations, base.target.declarations)
        and list(before) == [each.declared.name for each in model.sched_models]
        and _predicates(model) == _predicates(base)
        and all(old and _bindings(new) == _bindings(old) for old, new in edited)
    ):
        return Unchanged(tables, frozenset(model.cpus), predicates=True)
    if not same or any(_obliges_others(*pair) for pair in edited):
        return Unchanged(tables)
    # Where overlaps are allowed, it depends on the InstRWs of all models which ones are.
    strict = (each for each in same if each.declared.full_overlap_check)
    return Unchanged(tables, frozenset(cpu for each in strict for cpu in each.cpus))


def _obliges_others(old: SchedModel | None, new: SchedModel) -> bool:
    """Once any model lists an opcode that has no SchedRW, each complete model must."""
    listed = new.resolver.inst_rws.keys() - (old.resolver.inst_rws if old else ())
    return not listed <= new.resolver.defaults.keys()


def _predicates(model: BoundModel) -> object:
    declared = model.model
    with_hooks = (each for each in model.sched_models if each.declarations(ast.STIPredicate))
    return (
        (model.predicates, model.functions, declared.hooks, declared.fusions, model.meanings),
        (model.target.llvm_version, [lacks_include(model, each) for each in with_hooks]),
    )


def _bindings(sched_model: SchedModel) -> object:
    """Its hooks, the opcodes of each rule, and where each variant applies and what it gives."""
    resolver, declared = sched_model.resolver, sched_model.declared

    @cache
    def arms(branch: Branch) -> object:
        return [
            (arm.variant, arm.number, [leaf.sched_class for leaf in resolver.leaves_of(arm)])
            for arm in branch.all_arms()
        ]

    # The order of all models' InstRWs decides which of its overlaps llvm-tblgen accepts.
    has_lax_overlaps = not declared.full_overlap_check and resolver.overlaps
    return (
        declared.name,
        declared.cpus,
        (declared.complete_model, declared.full_overlap_check, declared.unsupported_features),
        bool(sched_model.definitions.of(ast.ProcessorItineraries)),
        sched_model.definitions.of(ast.InstRWOrder) if has_lax_overlaps else None,
        [each for each in declared.declarations if not isinstance(each, ast.Deferred)],
        [
            (each.opcodes, [n.name for n in walk([each]) if isinstance(n, ast.SchedVariant)])
            for each in sched_model.declarations(ast.InstRW)
        ],
        {
            opcode: (list(map(arms, tree.branches)), tree.rules)
            for opcode, tree in sched_model.variant_trees.items()
        },
    )
