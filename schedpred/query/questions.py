"""A hook or a predicate as a Python callable, and its answers."""

import os
from collections.abc import Callable, Iterable
from typing import NoReturn, overload

from msgspec import Struct

from schedpred import ast, logic
from schedpred.decode.batch import CACHE_SIZE
from schedpred.decode.names import Names
from schedpred.decode.source import BadInputError
from schedpred.instruction import FORMS, Form, Inst, Operand
from schedpred.interpret.evaluate import Test, compile_test
from schedpred.query.answers import Evaluator, ask_hook, freed_uses, why_unknown
from schedpred.query.explain import WORDS, Explainer, Reason
from schedpred.support.errors import SchedpredError, UnknownAnswerError, unknown_name
from schedpred.target.description import Target

# One instruction: an object, text in any format that `eval` reads, or machine code.
Code = Inst | str | bytes
# A file, or one instruction after another.
ManyCodes = os.PathLike[str] | Iterable[Code]


class ThreeValued(Struct, frozen=True, eq=False, gc=False):
    """True, false or unknown. In a Boolean context, unknown raises `UnknownAnswerError`."""

    value: bool | None

    @property
    def reason(self) -> str:
        """What could not be decided. Empty if the answer is known."""
        raise NotImplementedError

    def _headline(self) -> str:
        raise NotImplementedError

    def _word(self) -> str:
        return "unknown" if self.value is None else WORDS[self.value]

    def __bool__(self) -> bool:
        if self.value is None:
            raise UnknownAnswerError(f"{self._headline()}: it {self.reason}")
        return self.value

    def __eq__(self, other: object) -> bool:
        return (
            bool(self) == bool(other) if isinstance(other, bool | ThreeValued) else NotImplemented
        )

    # A Struct's own `!=` would compare identities, and not negate `__eq__`.
    __ne__ = object.__ne__


class Answer(ThreeValued, frozen=True):
    """What a hook or a predicate says of one instruction."""

    inst: Inst
    question: "Question"

    @property
    def reason(self) -> str:
        return why_unknown(self.question.condition(self.inst.opcode, self.inst.form), self.inst)

    @property
    def mask(self) -> int | None:
        """The mask of a true hook that has one. 0 stands for all explicit uses."""
        return self.question.mask(self.inst)

    @property
    def frees(self) -> list[int | str] | None:
        """What `mask` frees: operands by index, and implicit uses by name."""
        target = self.question.evaluator.model.target
        return None if (mask := self.mask) is None else freed_uses(target, self.inst, mask)

    @property
    def explanation(self) -> str:
        """The predicate as a tree, with the operands that it read and the check that decided."""
        return f"{self._headline()}\n{self.question.explain(self.inst).tree()}"

    def _headline(self) -> str:
        cpu = self.question.evaluator.cpu
        return f"{self.question.name} is {self._word()} for {self.inst}" + (
            f" on {cpu}" if cpu else ""
        )

    def __repr__(self) -> str:
        whole = self.question.explain(self.inst)
        deciding = whole.deciding()
        because = whole.detail if deciding is whole and not whole.parts else deciding
        return f"<{self._headline()}: {because}>" if because else f"<{self._headline()}>"


class Answers(tuple[Answer, ...]):
    """One answer for each instruction."""

    def __bool__(self) -> NoReturn:
        raise TypeError("several answers have no truth value; use all(...) or any(...)")


class Checker:
    """Rejects a hand-built instruction whose opcode or operands the target does not define."""

    def __init__(self, target: Target) -> None:
        self.valid_operands: set[Operand] = set()
        self._names = Names(target)

    def check(self, inst: Inst) -> Inst:
        try:
            self._names.opcode(inst.opcode)
            if inst.pseudo and self._names.target.real_opcodes.get(inst.pseudo) != inst.opcode:
                raise BadInputError(f"{inst.pseudo} is no vector pseudo of {inst.opcode}")
            if inst.form not in FORMS:
                raise BadInputError(unknown_name("form", inst.form, FORMS))
            if not all(isinstance(each, Operand) for each in inst.operands):
                raise BadInputError("Inst takes Operand objects; Inst.of takes names and numbers")
            for operand in inst.operands:
                if operand not in self.valid_operands:
                    self._names.check_operand(operand)
        except BadInputError as error:
            raise SchedpredError(f"{error}, in {inst}") from None
        self.trust(inst)
        return inst

    def trust(self, inst: Inst) -> None:
        if len(self.valid_operands) > CACHE_SIZE:
            self.valid_operands.clear()
        self.valid_operands.update(inst.operands)


class Question:
    """Call it with one instruction for an `Answer`, or with a file or a list for `Answers`."""

    def __init__(
        self,
        name: str,
        predicate: ast.Condition | None,
        evaluator: Evaluator,
        checker: Checker,
        decode: Callable[[Code | ManyCodes], list[Inst]],
    ) -> None:
        """Without a predicate, `name` is that of a hook."""
        self.name = name
        self.evaluator = evaluator
        self._predicate = predicate
        self._checker = checker
        self._are_valid = checker.valid_operands.issuperset
        self._decode = decode
        self._tests: dict[Form, dict[str, Test]] = {form: {} for form in FORMS}

    @overload
    def __call__(self, code: Code) -> Answer: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, code: ManyCodes) -> Answers: ...
    def __call__(self, code: Code | ManyCodes) -> Answer | Answers:
        if type(code) is Inst:
            try:
                test = self._tests[code.form][code.opcode]
            except KeyError:
                self._checker.check(code)
                test = compile_test(self.condition(code.opcode, code.form))
                self._tests[code.form][code.opcode] = test
            if not self._are_valid(code.operands):
                self._checker.check(code)
            return Answer(test(code), code, self)
        if isinstance(code, str | bytes):
            return self(only_one(code, self._decode(code)))
        return Answers([self(inst) for inst in self._decode(code)])

    def __repr__(self) -> str:
        return self.name

    def condition(self, opcode: str, form: Form) -> logic.Expr:
        if self._predicate is not None:
            return self.evaluator.condition(self._predicate, opcode, form)
        clauses = self.evaluator.clauses(self.name, opcode, form)
        return logic.any_of(clause.condition for clause in clauses)

    def mask(self, inst: Inst) -> int | None:
        if self._predicate is None and self.evaluator.model.hooks[self.name].updates_opcode_mask:
            return ask_hook(self.evaluator.clauses(self.name, inst.opcode, inst.form), inst)[1]
        return None

    def explain(self, inst: Inst) -> Reason:
        explainer = Explainer(self.evaluator, inst)
        if self._predicate is None:
            return explainer.hook(self.name)
        return explainer.condition(self._predicate)


def only_one(code: Code, insts: list[Inst]) -> Inst:
    if len(insts) != 1:
        opcodes = ", ".join(inst.opcode for inst in insts[:5]) + (", ..." if len(insts) > 5 else "")
        raise SchedpredError(
            f"{repr(code)[:200]} holds {len(insts)} instructions"
            + (f" ({opcodes}); put it in a list for an answer on each" if insts else "")
        )
    return insts[0]
