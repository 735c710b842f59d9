"""`--base`: tells the faults that a change introduces from those that were there before."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Set
from functools import cache
from itertools import chain
from typing import NamedTuple

from msgspec import structs

from schedpred import ast
from schedpred.check.faults import Affected, Fault
from schedpred.check.naming import few, name_of
from schedpred.check.root_causes import severity_of
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.instruction import Form
from schedpred.language.node import Node, walk
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.sema.resolver import Branch
from schedpred.support.errors import Problem

Faults = Iterable[tuple[Rule, Fault]]


class Fact(NamedTuple):
    """One kind of fault, on one opcode of one scheduling model."""

    what: Hashable
    model: str
    opcode: str
    form: Form | None


def introduced(
    survey: Survey, faults: Faults, base: Survey, earlier: Faults
) -> list[tuple[Rule, Fault]]:
    """The faults that are new, more severe, or spread to another opcode, model or form."""
    new_records, old_records = _records(survey), _records(base)
    now = _Revision(new_records, old_records, _renamed_models(survey.model, base.model))
    then = _Revision(old_records, new_records, {})
    # Counted, so that an old fault does not excuse a copy of itself.
    unclaimed = Counter(fact for pair in earlier for fact in then.facts(*pair))
    new = []
    for rule, fault in faults:
        own = now.facts(rule, fault)
        old = {fact for fact in own if unclaimed[fact]}
        if old == own:
            unclaimed.subtract(own)
        elif old:
            note = Problem(f"the base has this too; {_spread(old, own - old)}", fault.place)
            new.append((rule, structs.replace(fault, notes=[note, *fault.notes])))
        else:
            new.append((rule, fault))
    return new


def _spread(old: Set[Fact], new: Set[Fact]) -> str:
    """The message of an old fault may name none of the models and opcodes that it now reaches."""
    models = sorted({fact.model for fact in new if fact.model})
    on = f" on {few(models)}" if models else ""
    if models and not any(fact.model in models for fact in old):
        return f"it is new{on}"
    opcodes = sorted({fact.opcode for fact in new if fact.opcode})
    return f"it is new for {few(opcodes)}{on}" if opcodes else f"it is new in another form{on}"


def unchanged_cpus(model: BoundModel, base: BoundModel) -> set[str]:
    """Those whose tables the importer knows to be the same, without loading them."""
    before = {each.declared.name: each for each in base.sched_models}
    return {
        cpu
        for each in model.sched_models
        if (old := before.get(each.declared.name)) is not None and each.is_imported_as(old)
        for cpu in each.cpus
    }


def differs_in_figures_only(model: BoundModel, base: BoundModel) -> bool:
    """Whether an edit of an import leaves each predicate, variant and opcode list as it was."""
    if not (
        model.target.opcodes is base.target.opcodes
        and ast.same_versions(model.target.declarations, base.target.declarations)
        and len(model.sched_models) == len(base.sched_models)
        and _predicates(model) == _predicates(base)
    ):
        return False
    return all(
        new.is_imported_as(old) or _bindings(new) == _bindings(old)
        for new, old in zip(model.sched_models, base.sched_models, strict=True)
    )


def _predicates(model: BoundModel) -> object:
    declared = model.model
    return model.predicates, model.functions, declared.hooks, declared.fusions, model.meanings


def _bindings(sched_model: SchedModel) -> object:
    """Its hooks, the opcodes of each rule, and where each variant applies and what it gives."""
    resolver, declared = sched_model.resolver, sched_model.declared

    @cache
    def arms(branch: Branch) -> object:
        return [
            (arm.variant, arm.number, [leaf.sched_class for leaf in resolver.leaves_of(arm)])
            for arm in branch.all_arms()
        ]

    return (
        declared.name,
        declared.cpus,
        (declared.complete_model, declared.full_overlap_check, declared.unsupported_features),
        bool(sched_model.definitions.of(ast.ProcessorItineraries)),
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


def _records(survey: Survey) -> dict[str, Node]:
    own = (each.definitions.of(Node) for each in survey.tables.sched_models)
    return {name: node for node in chain(survey.model.nodes, *own) if (name := name_of(node))}


def _renamed_models(model: BoundModel, base: BoundModel) -> dict[str, str]:
    """The old name of each scheduling model that took over the CPUs of one that is gone."""
    names = {each.declared.name for each in model.sched_models}
    old_names = {each.declared.name for each in base.sched_models}
    gone = [each for each in base.sched_models if each.declared.name not in names]
    return {
        new.declared.name: old.declared.name
        for new in model.sched_models
        for old in gone
        if new.declared.name not in old_names and not set(new.cpus).isdisjoint(old.cpus)
    }


class _Revision:
    """Describes faults so that renaming changes nothing.

    A record that the other revision has too goes by its name, and any other by its definition.
    """

    def __init__(
        self, records: Mapping[str, Node], others: Mapping[str, Node], models: Mapping[str, str]
    ) -> None:
        self._own = {name: node for name, node in records.items() if name not in others}
        self._models = models
        names = "|".join(map(re.escape, sorted(self._own, key=len, reverse=True)))
        self._own_name = re.compile(rf"(?<!\w)(?:{names or '(?!)'})(?!\w)")

    def facts(self, rule: Rule, fault: Fault) -> set[Fact]:
        subject = self._own_name.sub(lambda name: self._definition(name[0]), fault.subject)
        what = rule.name, severity_of(rule, fault), subject
        facts: set[Fact] = set()
        for sched_model, opcode, form in fault.affected or [Affected(None)]:
            name = sched_model.declared.name if sched_model else ""
            facts.add(Fact(what, self._models.get(name, name), opcode, form))
        return facts

    def _definition(self, name: str) -> str:
        def spelled(node: Node) -> str:
            return node.spell(spelled)

        return self._own_name.sub("", spelled(self._own[name]))
