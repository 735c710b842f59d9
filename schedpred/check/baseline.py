"""`--base`: tells the faults that a change introduces from those that were there before."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain

from schedpred import ast
from schedpred.check.faults import Affected, Fault
from schedpred.check.naming import name_of
from schedpred.check.root_causes import severity_of
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.language.node import Node
from schedpred.sema.binding import BoundModel

Faults = Iterable[tuple[Rule, Fault]]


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
    for pair in faults:
        own = now.facts(*pair)
        if all(unclaimed[fact] for fact in own):
            unclaimed.subtract(own)
        else:
            new.append(pair)
    return new


def unchanged_cpus(model: BoundModel, base: BoundModel) -> set[str]:
    """Those whose tables the importer knows to be the same, without loading them."""

    def versions(declarations: Iterable[Node]) -> list[object]:
        return [each.version for each in declarations if isinstance(each, ast.Deferred)]

    if versions(model.target.declarations) != versions(base.target.declarations):
        return set()
    before = {each.declared.name: each.declared for each in base.sched_models}
    return {
        cpu
        for each in model.sched_models
        if each.imported
        and (old := before.get(each.declared.name)) is not None
        and versions(old.declarations) == versions(each.declared.declarations)
        and old == each.declared
        for cpu in each.cpus
    }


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

    def facts(self, rule: Rule, fault: Fault) -> set[Hashable]:
        subject = self._own_name.sub(lambda name: self._definition(name[0]), fault.subject)
        what = rule.name, severity_of(rule, fault), subject
        facts: set[Hashable] = set()
        for sched_model, opcode, form in fault.affected or [Affected(None)]:
            name = sched_model.declared.name if sched_model else ""
            facts.add((what, self._models.get(name, name), opcode, form))
        return facts

    def _definition(self, name: str) -> str:
        def spelled(node: Node) -> str:
            return node.spell(spelled)

        return self._own_name.sub("", spelled(self._own[name]))
