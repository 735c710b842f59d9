"""What a condition may ask while it lowers itself. `sema/lowering.py` answers."""

from typing import TYPE_CHECKING, Protocol

from schedpred.instruction import Form
from schedpred.logic import Expr, Mapper
from schedpred.target.description import Shape

if TYPE_CHECKING:
    from schedpred.language.predicates import Condition, OpcodeList, TIIPredicate

# An operand's position in the flattened list, or its name.
Index = int | str


class Scope(Protocol):
    """What a condition is lowered for: a form, an opcode and a purpose."""

    form: Form
    # The instruction as the surrounding C++ passes it by reference.
    inst: str
    # The C++ for a pointer to the target's InstrInfo.
    instr_info: str

    @property
    def shape(self) -> Shape | None: ...
    def lower(self, condition: "Condition") -> Expr: ...
    def is_one_of(self, node: "OpcodeList") -> bool: ...
    def index(self, operand: Index) -> int | None: ...
    def mapper(self, name: str) -> Mapper | None: ...
    def constant(self, spelling: str) -> int | None: ...
    def cpp(self, code: str, key: str = "") -> Expr: ...
    def call(self, function: "TIIPredicate") -> Expr: ...
    def function(self, name: str) -> "TIIPredicate | None": ...
