"""`--base`: tells the faults that a change introduces from those that were there before."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Set
from itertools import chain
from typing import NamedTuple

from msgspec import Struct, structs

from schedpred.check.faults import Affected, Fault, Severity
from schedpred.check.naming import few, name_of
from schedpred.check.root_causes import severity_of
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.instruction import Form
from schedpred.language.node import Node
from schedpred.sema.binding import BoundModel
from schedpred.support.errors import Problem

Faults = Iterable[tuple[Rule, Fault]]


class Fact(NamedTuple):
    """One kind of fault, on one opcode of one scheduling model."""

    what: Hashable
    model: str
    opcode: str
    form: Form | None


class Trace(Struct, array_like=True):
    """As much of a fault as it takes to know it again in another revision."""

    rule: str
    severity: Severity
    subject: str
    # The scheduling model, opcode and form of each.
    affected: list[tuple[str, str, Form | None]]

    @classmethod
    def of(cls, rule: Rule, fault: Fault) -> "Trace":
        affected = [
            (sched_model.declared.name if sched_model else "", opcode, form)
            for sched_model, opcode, form in fault.affected or [Affected(None)]
        ]
        return cls(rule.name, severity_of(rule, fault), fault.subject, affected)


class NewFault(NamedTuple):
    rule: Rule
    fault: Fault
    # The scheduling models on which some of it is new.
    new_on: set[str]


def introduced(
    survey: Survey, faults: Faults, base: Survey, earlier: Iterable[Trace]
) -> list[NewFault]:
    """The faults that are new, more severe, or spread to another opcode, model or form."""
    new_records, old_records = _records(survey), _records(base)
    old_names = _renamed_models(survey.model, base.model)
    now = _Revision(_absent(new_records, old_records, base.model), old_names)
    then = _Revision(_absent(old_records, new_records, survey.model), {})
    # Counted, so that an old fault does not excuse a copy of itself.
    unclaimed = Counter(fact for trace in earlier for fact in then.facts(trace))
    new = []
    for rule, fault in faults:
        own = now.facts(Trace.of(rule, fault))
        old = {fact for fact in own if unclaimed[fact]}
        if old == own:
            unclaimed.subtract(own)
            continue
        if old:
            note = Problem(f"the base has this too; {_spread(old, own - old)}", fault.place)
            fault = structs.replace(fault, notes=[note, *fault.notes])
        reached = {fact.model for fact in own - old}
        new_on = {name for name in fault.sched_models if old_names.get(name, name) in reached}
        new.append(NewFault(rule, fault, new_on))
    return new


def _spread(old: Set[Fact], new: Set[Fact]) -> str:
    """The message of an old fault may name none of the models and opcodes that it now reaches."""
    models = sorted({fact.model for fact in new if fact.model})
    on = f" on {few(models)}" if models else ""
    if models and not any(fact.model in models for fact in old):
        return f"it is new{on}"
    opcodes = sorted({fact.opcode for fact in new if fact.opcode})
    return f"it is new for {few(opcodes)}{on}" if opcodes else f"it is new in another form{on}"


def _records(survey: Survey) -> dict[str, Node]:
    own = (each.definitions.of(Node) for each in survey.tables.sched_models)
    # `name_of` alone would look up the place of each.
    nodes = chain(survey.model.nodes, *own)
    return {name: node for node in nodes if (name := node.record or name_of(node))}


def _absent(
    records: Mapping[str, Node], others: Mapping[str, Node], other: BoundModel
) -> dict[str, Node]:
    """Those that the other revision lacks. `others` has only what its judged models use."""
    defined = other.model.def_names
    return {n: node for n, node in records.items() if n not in others and n not in defined}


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

    def __init__(self, own: Mapping[str, Node], models: Mapping[str, str]) -> None:
        self._own = own
        self._models = models
        names = "|".join(map(re.escape, sorted(self._own, key=len, reverse=True)))
        self._own_name = re.compile(rf"(?<!\w)(?:{names or '(?!)'})(?!\w)")

    def facts(self, trace: Trace) -> set[Fact]:
        subject = self._own_name.sub(lambda name: self._definition(name[0]), trace.subject)
        what, models = (trace.rule, trace.severity, subject), self._models
        return {Fact(what, models.get(m, m), opcode, form) for m, opcode, form in trace.affected}

    def _definition(self, name: str) -> str:
        def spelled(node: Node) -> str:
            return node.spell(spelled)

        return self._own_name.sub("", spelled(self._own[name]))
