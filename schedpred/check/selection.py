"""`--select` and `--ignore`."""

from collections.abc import Iterable

from schedpred.check.findings import Finding
from schedpred.check.naming import name_of
from schedpred.check.rule import Rule
from schedpred.check.rules import all_rules, rule_named
from schedpred.language.node import Node
from schedpred.sema.binding import BoundModel
from schedpred.support.errors import SchedpredError, unknown_name


class Selection:
    """Each item of `select` is a rule, and of `ignore` a rule or `RULE:NAME`. Commas join items."""

    def __init__(self, select: Iterable[str] = (), ignore: Iterable[str] = ()) -> None:
        chosen = {rule_named(name) for name in _items(select)} or set(all_rules().values())
        self._ignored: set[tuple[Rule, str]] = set()
        for item in _items(ignore):
            rule, colon, name = item.partition(":")
            if colon:
                self._ignored.add((rule_named(rule), name))
            else:
                chosen.discard(rule_named(rule))
        self.rules = [rule for rule in all_rules().values() if rule in chosen]

    def check_names(self, model: BoundModel) -> None:
        """A mistyped name would silence nothing, and nobody would know why."""
        if not self._ignored:
            return
        records = {name_of(node) for node in model.nodes}
        records.update(name_of(n) for m in model.sched_models for n in m.definitions.of(Node))
        known = {model.target.name, *records, *model.target.processors, *model.target.opcodes} - {
            ""
        }
        if unknown := sorted({name for _, name in self._ignored} - known):
            kind = "record, opcode or CPU"
            raise SchedpredError(*(unknown_name(kind, n, known, "in --ignore") for n in unknown))

    def ignores(self, finding: Finding) -> bool:
        names = {name for rule, name in self._ignored if rule.name == finding.rule}
        # CPUs or opcodes silence a finding only if no others suffer from it.
        all_named = (each and names.issuperset(each) for each in (finding.cpus, finding.opcodes))
        return not names.isdisjoint(finding.records) or any(all_named)


def _items(options: Iterable[str]) -> list[str]:
    return [item.strip() for option in options for item in option.split(",")]
