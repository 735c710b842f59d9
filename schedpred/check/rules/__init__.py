"""Each module here assigns a `Rule` to `rule`, and needs no other registration."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module

from schedpred.check.faults import SEVERITIES
from schedpred.check.rule import Rule
from schedpred.support.errors import SchedpredError, unknown_name


@cache
def all_rules() -> Mapping[str, Rule]:
    """By name, the most severe first."""
    files = (each.name for each in pkgutil.iter_modules(__path__))
    found: list[Rule] = [import_module(f"{__name__}.{file}").rule for file in files]
    found.sort(key=lambda rule: (SEVERITIES.index(rule.severity), rule.name))
    return {rule.name: rule for rule in found}


def rule_named(name: str) -> Rule:
    if name not in all_rules():
        raise SchedpredError(unknown_name("rule", name, all_rules()))
    return all_rules()[name]
