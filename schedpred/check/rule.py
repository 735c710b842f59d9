"""What a rule is."""

from collections.abc import Callable, Iterable
from textwrap import dedent
from typing import Final

from msgspec import Struct

from schedpred.check.faults import Fault, Severity
from schedpred.check.survey import Survey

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
    find: Callable[[Survey], Iterable[Fault]]
    # Its faults may follow from those of other rules, and are then listed under them.
    consequence: bool = False
    # It reads only predicates, hooks, fusions and variants, and the opcodes that those apply to.
    judges_predicates: bool = False

    @property
    def bad(self) -> str:
        return dedent(self.example).strip("\n") + "\n"

    @property
    def good(self) -> str:
        return self.bad.replace(*self.mend)
