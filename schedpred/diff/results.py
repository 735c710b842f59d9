"""What a comparison finds."""

from typing import Literal

from msgspec import Struct

from schedpred.instruction import Form, Inst
from schedpred.logic import Expr
from schedpred.query.answers import Resolution

Kind = Literal["hook", "predicate", "variant"]


class HookAnswer(Struct, frozen=True):
    value: bool | None
    mask: int | None = None


Answer = HookAnswer | Resolution | bool | None


class Change(Struct, kw_only=True):
    """On each of these CPUs, opcodes and forms, the answer changes wherever `condition` holds."""

    kind: Kind
    subject: str
    cpus: list[str]
    forms: list[Form]
    opcodes: list[str]
    condition: Expr
    # What the answer turns from and into. For a variant, only the parts that all opcodes share.
    before: Answer
    after: Answer
    example: Inst
    # What `eval` says of the example. Unknown where the change rests on opaque C++.
    old: Answer
    new: Answer
    # The C++ whose answers decide whether anything changes at all.
    rests_on: list[str]
    # False if it takes an unpredictable encoding, an added implicit operand or the like.
    usual: bool


class Undecided(Struct):
    subject: str
    cpus: list[str]
    forms: list[Form]
    opcodes: list[str]
    reason: str


class OneSided(Struct, kw_only=True):
    """What one model has and the other lacks."""

    cpus: list[str] = []
    opcodes: list[str] = []
    hooks: list[str] = []
    predicates: list[str] = []


class Comparison(Struct, kw_only=True):
    # All that were compared. Two CPUs of one model go by the second.
    cpus: list[str]
    changes: list[Change]
    undecided: list[Undecided]
    only_old: OneSided
    only_new: OneSided

    def found_nothing(self) -> bool:
        one_sided = self.only_old != OneSided() or self.only_new != OneSided()
        return not (self.changes or self.undecided or one_sided)
