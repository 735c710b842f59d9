"""What a rule is. Each file in rules/ assigns one to `rule`, and needs no other registration."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from textwrap import dedent
from typing import TYPE_CHECKING, Final, Literal

from msgspec import Struct

from schedpred.check import rules
from schedpred.support.errors import SchedpredError, unknown_name

if TYPE_CHECKING:
    from schedpred.check.faults import Fault
    from schedpred.check.survey import Survey

Severity = Literal["error", "warning", "note"]
SEVERITIES: Final[tuple[Severity, ...]] = ("error", "warning", "note")
EXAMPLE_IMPORTS: Final = "from schedpred import Model\nfrom schedpred.ast import *\n"


class Rule(Struct, frozen=True, kw_only=True, eq=False):
    name: str
    # A single fault may be given a lower one.
    severity: Severity
    finds: str
    why: str
    fix: str
    # A model file, less EXAMPLE_IMPORTS. It is a bad example as it stands, and a good one with
    # the first text of `mend` replaced by the second.
    example: str
    mend: tuple[str, str]
    find: Callable[["Survey"], Iterable["Fault"]]
    # Its faults may follow from those of other rules, and are then listed under them.
    consequence: bool = False

    @property
    def bad(self) -> str:
        return dedent(self.example).strip("\n") + "\n"

    @property
    def good(self) -> str:
        return self.bad.replace(*self.mend)


@cache
def all_rules() -> Mapping[str, Rule]:
    """By name, the gravest first."""
    files = (each.name for each in pkgutil.iter_modules(rules.__path__))
    found: list[Rule] = [import_module(f"{rules.__name__}.{file}").rule for file in files]
    found.sort(key=lambda rule: (SEVERITIES.index(rule.severity), rule.name))
    return {rule.name: rule for rule in found}


def rule_named(name: str) -> Rule:
    if name not in all_rules():
        raise SchedpredError(unknown_name("rule", name, all_rules()))
    return all_rules()[name]
