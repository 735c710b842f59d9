"""Why a CPU answers as it does: predicates as trees, with the operands and the deciding checks."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from schedpred import ast, logic
from schedpred.instruction import NUMBERED_PREFIX, Inst
from schedpred.interpret.evaluate import compile_test, mapped_value
from schedpred.interpret.phrasing import KIND_WORDS
from schedpred.language.node import Node
from schedpred.query import class_words
from schedpred.query.answers import Evaluator, ask_hook, freed_uses, why_unknown
from schedpred.sema.resolver import arm_order

WORDS = {True: "true", False: "false", None: "?"}


class Reason(Struct, frozen=True):
    """A node of an explanation. `parts` are those that evaluation reached, in order."""

    label: str
    answer: bool | None
    detail: str = ""
    parts: Sequence["Reason"] = ()
    # The index of the part that settled the answer. None if they all did.
    decisive: int | None = None

    def deciding(self) -> "Reason":
        """The innermost node that settles the answer alone."""
        return self if self.decisive is None else self.parts[self.decisive].deciding()

    def __str__(self) -> str:
        return f"{self.label}: {WORDS[self.answer]}" + (f" ({self.detail})" if self.detail else "")

    def tree(self) -> str:
        return "\n".join(self._lines("", self.deciding() if self.parts else None))

    def _lines(self, indent: str, deciding: "Reason | None") -> Iterator[str]:
        yield f"{indent}{self}" + ("  <- decides" if self is deciding and indent else "")
        for part in self.parts:
            yield from part._lines(f"{indent}  ", deciding)


class Explainer:
    """Explains one instruction on one CPU."""

    def __init__(self, evaluator: Evaluator, inst: Inst) -> None:
        evaluator.check_opcode(inst.opcode)
        self._evaluator = evaluator
        self._model = evaluator.model
        self._inst = inst
        self._scope = self._model.lowering.scope(inst.opcode, inst.form)
        # Whether the checks explained so far have read nothing but the opcode.
        self._opcode_alone = True

    def text(self) -> str:
        """The hooks, the predicates and the variants as trees, and the records of the class."""
        evaluator = self._evaluator
        hooks = map(self.hook, self._model.hooks)
        predicates = (
            self._predicate(name, evaluator.predicates[name])
            for name in evaluator.relevant_predicates
        )
        lines = [each.tree() for each in (*hooks, *predicates, *self.variants())]
        if figures := evaluator.resolve(self._inst).figures:
            pseudo = f" of {figures.opcode}" if self._inst.pseudo else ""
            lines.append(f"the scheduling class{pseudo}: {class_words.summary(figures)}")
            lines += (f"  {line}" for line in class_words.origin_lines(figures))
        return "\n".join(lines)

    def hook(self, name: str) -> Reason:
        inst, evaluator = self._inst, self._evaluator
        answer, mask = ask_hook(evaluator.clauses(name, inst.opcode, inst.form), inst)
        if inst.form not in self._model.hook_forms(name):
            return Reason(
                name, answer, "it is not expanded for MCInst; give the instruction as MIR"
            )
        if not (tests := self._model.hook_tests(name, evaluator.sched_model, inst.opcode)):
            return Reason(name, answer, f"{inst.opcode} is in none of its classes")
        parts = []
        for test in tests:
            owner = "" if test.hook == name else f" of its delegate {test.hook}"
            label = f"the default{owner}" if test.member is None else f"the class{owner}"
            check = self.condition(test.condition)
            parts.append(Reason(label, check.answer, "", [check], 0))
            if check.answer:
                break
        detail = ""
        if answer and self._model.hooks[name].updates_opcode_mask:
            detail = "its mask is unknown" if mask is None else self._mask(mask)
        return Reason(name, answer, detail, parts, _decisive(parts, True))

    def _mask(self, mask: int) -> str:
        uses = freed_uses(self._model.target, self._inst, mask)
        return f"mask {bin(mask) if mask else 0} frees {describe_uses(uses)}"

    def _predicate(self, name: str, condition: ast.Condition) -> Reason:
        self._opcode_alone = True
        reason = self.condition(condition)
        if self._opcode_alone and reason.answer is False:
            return Reason(name, False, f"never for {self._inst.opcode}")
        if name == (
            condition.name if isinstance(condition, ast.TIIPredicate) else condition.record
        ):
            return reason
        return structs.replace(reason, label=f"{name} = {reason.label}")

    def variants(self) -> list[Reason]:
        inst = self._inst
        known = {
            each.name: each
            for each in self._evaluator.sched_model.resolve(inst.scheduled_as).variants
        }
        return [
            self._variant(known[each.name], each.arm)
            for each in self._evaluator.resolve(inst).variants
        ]

    def _variant(self, variant: ast.SchedVariant, taken: int | None) -> Reason:
        parts = []
        for arm in arm_order(variant):
            case = variant.variants[arm]
            label = f"arm {arm} -> {', '.join(each.name for each in case.chosen()) or 'nothing'}"
            if case.is_default():
                parts.append(Reason(label, True, "the default"))
            else:
                check = self.condition(case.predicate)
                passed_over = check.answer and taken not in (None, arm)
                detail = "but a variant within it takes no arm" if passed_over else ""
                parts.append(Reason(label, check.answer, detail, [check], 0))
            if arm == taken or (taken is None and parts[-1].answer):
                break
        if taken is not None:
            return Reason(variant.name, True, f"takes arm {taken}", parts, len(parts) - 1)
        if all(part.answer is False for part in parts):
            return Reason(variant.name, False, "no arm takes the instruction", parts)
        return Reason(variant.name, None, "its arm is not known", parts, _decisive(parts, None))

    def condition(self, node: ast.Condition) -> Reason:
        expr = self._lower(node)
        answer = compile_test(expr)(self._inst)
        dropped = self._inst.form == "mc" and ast.needs_machine_instr(node)
        children = () if dropped else node.parts(self._scope)
        if not children and type(node) not in (ast.CheckOpcode, ast.MCTrue, ast.MCFalse):
            self._opcode_alone = False
        if dropped:
            detail = "C++ on a MachineInstr: LLVM drops this arm for an MCInst"
            return Reason(_label(node, leaf=not node.children), answer, detail)
        if not children:
            detail = "; ".join(filter(None, [*self._reads(node), why_unknown(expr, self._inst)]))
            return Reason(_label(node, leaf=True), answer, detail)
        stop = node.short_circuits_on
        parts = []
        for child in children:
            parts.append(self.condition(child))
            if stop is not None and parts[-1].answer is stop:
                break
        if isinstance(node, ast.MCReturnStatement | ast.MCSchedPredicate) and not node.record:
            return parts[0]
        left = len(children) - len(parts)
        detail = f"{left} more not reached" if left else ""
        if len(parts) > 1 and stop is not None and all(p.answer is (not stop) for p in parts):
            detail = f"all {len(parts)} parts are {WORDS[not stop]}"
        if isinstance(node, ast.MCOpcodeSwitchStatement):
            listed = any(self._scope.is_one_of(case) for case in node.cases)
            detail = f"{'the' if listed else 'no'} case for {self._inst.opcode}"
            if not node.record and isinstance(children[0], ast.MCTrue | ast.MCFalse):
                return Reason(_label(node, leaf=False), answer, detail)
        return Reason(_label(node, leaf=False), answer, detail, parts, _decisive(parts, stop))

    def _lower(self, node: ast.Condition) -> logic.Expr:
        """A name that the opcode lacks is fine in a part that cannot matter."""

        def settle(atom: logic.Expr, _: bool) -> logic.Expr:
            return logic.FALSE if isinstance(atom, logic.MissingName) else atom

        return self._evaluator.on_this_cpu(logic.rewrite(self._scope.lower(node), settle))

    def _reads(self, node: ast.Condition) -> Iterator[str]:
        inst = self._inst
        if isinstance(node, ast.CheckPseudo | ast.CheckNonPortable) and inst.form == "mc":
            yield "always false on an MCInst"
        elif isinstance(node, ast.CheckOpcode):
            yield f"the opcode is {inst.opcode}"
        elif isinstance(node, ast.CheckNumOperands):
            yield f"there are {len(inst.operands)}"
        elif isinstance(node, ast.BoundInstruction):
            yield f"the instruction is {inst}"
        elif isinstance(node, ast.OperandCheck):
            yield from (self._operand(node, each) for each in dict.fromkeys(node.operands()))

    def _operand(self, node: ast.OperandCheck, wanted: ast.Index) -> str:
        index, operands = self._scope.index(wanted), self._inst.operands
        if index is None:
            return f"{self._inst.opcode} has no operand {wanted!r}"
        name = f"operand {index}" if index == wanted else f"operand {index}, {wanted},"
        unsafe = "where llvm-tblgen's C++ asserts or reads garbage"
        if index >= len(operands):
            return f"{name} is missing, {unsafe}"
        operand = operands[index]
        if node.assumes not in ("", operand.kind):
            return f"{name} is {operand} and not {KIND_WORDS[node.assumes]}, {unsafe}"
        mapper = self._scope.mapper(node.mapper) if isinstance(node, ast.CheckOperandBase) else None
        readable = isinstance(operand.value, int) or operand.kind == "reg"
        if mapper and readable and not str(operand.value).startswith(NUMBERED_PREFIX):
            mapped = mapped_value(mapper, operand.value)
            return f"{name} is {operand}" + ("" if mapped is None else f", which maps to {mapped}")
        return f"{name} is {operand}"


def describe_uses(uses: Sequence[int | str]) -> str:
    indices = [str(each) for each in uses if isinstance(each, int)]
    noun = "operands" if len(indices) > 1 else "operand"
    explicit = [f"{noun} {', '.join(indices)}"] if indices else []
    return ", ".join(explicit + [each for each in uses if isinstance(each, str)]) or "no register"


def _decisive(parts: Sequence[Reason], stop: bool | None) -> int | None:
    if len(parts) == 1 or (parts and stop is not None and parts[-1].answer is stop):
        return len(parts) - 1
    return next((index for index, part in enumerate(parts) if part.answer is None), None)


def _label(node: Node, leaf: bool) -> str:
    if isinstance(node, ast.TIIPredicate):
        return node.name
    spelled = node.spell(most=4) if leaf else type(node).__name__
    if not node.record:
        return spelled
    return f"{node.record} = {spelled}" if node.location else node.record
