"""Rewrites conditions into the forms that llvm-tblgen builds as they are meant.

Its C++ reads operands without looking at them first, so a read gets the guards that the opcodes
around it do not make needless. Operand names become indices, and opcode sets become lists.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct, structs

from schedpred import ast
from schedpred.expander import INT64_CAST, Expander, Known, learned
from schedpred.language.node import Node, walk
from schedpred.language.vocabulary import KINDS, longhand
from schedpred.logic import FALSE, INT64_MIN, IsKind, IsVirtual
from schedpred.sema.binding import BoundModel
from schedpred.sema.miscompiles import (
    by_namespace,
    fits_32_bits,
    loses_negation,
    needs_parentheses,
)
from schedpred.support.grouping import group_by
from schedpred.target.slots import Layouts

_KIND_CHECKS = {"reg": ast.CheckIsRegOperand, "imm": ast.CheckIsImmOperand}


class Context(Struct, frozen=True, cache_hash=True):
    """What is known where a condition stands."""

    # None stands for any opcode.
    opcodes: frozenset[str] | None
    by_pointer: bool = True
    known: Known = Known()

    def among(self, opcodes: Iterable[str]) -> "Context":
        left = frozenset(opcodes) if self.opcodes is None else self.opcodes.intersection(opcodes)
        return structs.replace(self, opcodes=left)


class Rewriter:
    def __init__(self, model: BoundModel, stays: Callable[[Node], bool]) -> None:
        """A TII predicate that `stays` is the target's, and cannot be written again."""
        self._stays = stays
        self._model = model
        self._target = model.target
        self._layouts = Layouts(model.target, model.meanings)
        self._done: dict[tuple[int, Context], ast.Condition] = {}

    def opcodes(self, node: Any) -> list[str]:
        return list(self._model.lowering.members(node.opcodes))

    def guard(self, node: ast.Guard, context: Context) -> Any:
        if isinstance(node, ast.SchedPredicateBase):
            return self.rewrite(node, context)
        if isinstance(node, ast.MCTrue):
            return ast.NoSchedPred
        return ast.MCSchedPredicate(self.rewrite(node, context))

    def rewrite(self, node: ast.Condition, context: Context) -> Any:
        """The result has the node's name and place."""
        if isinstance(node, ast.TIIPredicate):
            if self._stays(node):
                return node
            context = Context(None, by_pointer=False)
        elif node.record:
            # So that a named predicate comes out the same wherever it can.
            context = structs.replace(context, known=Known())
        if (key := (node.identity, context)) not in self._done:
            rewritten = self._rewrite(node, context)
            if rewritten is not node:
                rewritten = rewritten.named(node.record).mark(node.record, node.location)
            self._done[key] = rewritten
        return self._done[key]

    def _rewrite(self, node: ast.Condition, context: Context) -> ast.Condition:
        match node:
            case ast.OperandCheck():
                return self._operand_check(node, context)
            case ast.CheckAll():
                return ast.CheckAll(list(self._conjuncts(node, context)))
            case ast.CheckAny():
                return ast.CheckAny([self.rewrite(each, context) for each in node.predicates])
            case ast.CheckNot():
                return _negation(self.rewrite(node.predicate, context))
            case ast.CheckOpcode():
                return self._one_of(self.opcodes(node), type(node))
            case ast.CheckNonPortable() | ast.SchedPredicate():
                return type(node)(terminated(node.code))
            case ast.CheckFunctionPredicate():
                return self._call(node)
            case ast.BoundInstruction():
                return self._typed(node, context)
            case ast.TIIPredicate():
                return ast.TIIPredicate(node.name, self._statement(node.body, context))
            case ast.MCOpcodeSwitchStatement():
                return self._switch(node, context)
            case ast.MCReturnStatement() | ast.MCSchedPredicate():
                return type(node)(self.rewrite(node.predicate, context))
            case ast.SchedPredicateCombiner():
                return self._combiner(node, context)
        if type(node).__name__ not in KINDS:
            node.refuse(f"TableGen has no class for {node!r}")
        return node

    def _one_of(
        self, opcodes: list[str], kind: type[ast.CheckOpcode] = ast.CheckOpcode
    ) -> ast.MCInstPredicate:
        return _either(map(kind, by_namespace(self._target, opcodes)))

    def _conjuncts(self, node: ast.CheckAll, context: Context) -> Iterator[ast.MCInstPredicate]:
        for each in node.predicates:
            rewritten = self.rewrite(each, context)
            guarded = isinstance(each, ast.OperandCheck) and isinstance(rewritten, ast.CheckAll)
            yield from rewritten.predicates if guarded and not each.record else [rewritten]
            context = _after(rewritten, context)

    def _statement(self, body: ast.Body, context: Context) -> ast.MCStatement:
        rewritten: ast.Body = self.rewrite(body, context)
        if isinstance(rewritten, ast.MCStatement):
            return rewritten
        return ast.MCReturnStatement(rewritten)

    def _switch(self, node: ast.MCOpcodeSwitchStatement, context: Context) -> ast.Condition:
        cases = []
        for case in node.cases:
            statement = self._statement(case.statement, context.among(self.opcodes(case)))
            cases.append(ast.replace(case, opcodes=self.opcodes(case), statement=statement))
        if context.opcodes is not None:
            context = context.among(context.opcodes.difference(*map(self.opcodes, cases)))
        return ast.MCOpcodeSwitchStatement(cases, self._statement(node.default, context))

    def _combiner(self, node: ast.SchedPredicateCombiner, context: Context) -> ast.Condition:
        parts = [self.guard(each, context) for each in node.children]  # type: ignore[arg-type]
        if not isinstance(node, ast.NotSchedPred):
            return type(node)(parts)
        if isinstance(parts[0], ast.MCSchedPredicate):
            return ast.MCSchedPredicate(_negation(parts[0].predicate))
        return ast.NotSchedPred(parts[0])

    def _call(self, node: ast.CheckFunctionPredicate) -> ast.Condition:
        """We find a TII predicate by its bare name anywhere. C++ needs its scope."""

        def scoped(name: str, scope: str) -> str:
            function = self._model.lowering.function(name)
            return name if function is None else f"{self._target.name}{scope}::{function.name}"

        return ast.CheckFunctionPredicate(
            scoped(node.mc_function, "_MC"), scoped(node.mi_function, "InstrInfo")
        )

    def _typed(self, node: ast.BoundInstruction, context: Context) -> ast.Condition:
        expander = Expander(self._target.namespace, context.by_pointer)
        tests = ((self._model.lowering.lower(node, op, "mi"), op) for op in self.opcodes(node))
        groups = group_by((expander.expand(test, 6), op) for test, op in tests if test != FALSE)
        return _either(
            ast.CheckAll([self._one_of(opcodes, ast.CheckPseudo), ast.CheckNonPortable(code)])
            for code, opcodes in groups.items()
        )

    def _operand_check(self, node: ast.OperandCheck, context: Context) -> ast.MCInstPredicate:
        if all(isinstance(each, int) for each in node.operands()):
            return self._guarded(node, context)
        opcodes = sorted(self._target.opcodes if context.opcodes is None else context.opcodes)
        groups = group_by((self.indices(node.operands(), each), each) for each in opcodes)
        options = []
        for indices, members in groups.items():
            # Where a name is missing, validation has shown that the answer does not matter.
            if None not in indices:
                fields = dict(zip(node.__struct_fields__, indices, strict=False))
                check = self._guarded(ast.replace(node, **fields).named(""), context.among(members))
                options.append(_both([self._one_of(members), check]) if len(groups) > 1 else check)
        return _either(options)

    def indices(self, operands: Iterable[ast.Index], opcode: str) -> tuple[int | None, ...]:
        return tuple(map(self._model.lowering.scope(opcode, "mi").index, operands))

    def _guarded(self, node: ast.OperandCheck, context: Context) -> ast.MCInstPredicate:
        indices = [int(each) for each in node.operands()]
        known = context.known | self._declared(context, indices, node.assumes)
        too_few, untested = known.guards(indices, node.assumes)
        guards: list[ast.MCInstPredicate] = []
        if too_few:
            # TableGen can only ask whether the number of operands is equal to something.
            guards.append(ast.CheckNot(_either(map(ast.CheckNumOperands, too_few))))
        if node.assumes:
            guards += map(_KIND_CHECKS[node.assumes], untested)
        read = self._read(node, context)
        others = [each for each in guards if each != read]
        return _both([*others, read.named("")]) if guards else read

    def _declared(self, context: Context, indices: list[int], kind: str) -> Known:
        """What the definitions of the possible opcodes guarantee about these operands."""
        if (opcodes := context.opcodes) is None:
            return Known()
        count = min((len(self._target.opcodes[each].operands) for each in opcodes), default=0)
        fixed = (i for i in indices if all(self._layouts.kind(op, i) == kind for op in opcodes))
        return Known(count, frozenset((index, kind) for index in fixed))

    def _read(self, node: ast.OperandCheck, context: Context) -> ast.MCInstPredicate:
        """The check itself, on an operand that is there and of the right kind."""
        match node:
            case ast.CheckIsVRegOperand(index):
                expander = Expander(self._target.namespace, context.by_pointer)
                return ast.CheckNonPortable(expander.test(IsVirtual(int(index))))
            case ast.CheckIsNotVRegOperand(index):
                return _negation(self._read(ast.CheckIsVRegOperand(index), context))
            case ast.CheckInvalidRegOperand(index) if node.mapper:
                return ast.CheckNot(ast.CheckRegOperandSimple(index, mapper=node.mapper))
            case ast.CheckImmOperandSimple(index, mapper=""):
                return ast.CheckIsImmOperand(index)
            case ast.CheckImmOperand_s(index) if not node.value.strip():
                return self._read(ast.CheckImmOperandSimple(index, mapper=node.mapper), context)
            case ast.CheckImmOperand_s(index, value) if needs_parentheses(value):
                return ast.CheckImmOperand_s(index, f"({value.strip()})", mapper=node.mapper)
            case ast.ImmediateCheck():
                return _comparison(node)
        return node


def terminated(code: str) -> str:
    """A comment at the end of pasted C++ would swallow what llvm-tblgen writes after it."""
    return f"{code}\n" if "//" in code.rpartition("\n")[2] else code


def _comparison(node: ast.ImmediateCheck) -> ast.MCInstPredicate:
    numbers = {k: ast.signed(v) for k, v in structs.asdict(node).items() if isinstance(v, int)}
    if node.mapper and min(numbers.values()) < 0 and not node.mapper.startswith("("):
        # A mapper may return an unsigned, which would turn a negative constant into a huge one.
        node = ast.replace(node, mapper=INT64_CAST + node.mapper)
    node = ast.replace(node, **numbers)
    if isinstance(node, ast.CheckImmOperand) and not fits_32_bits(node.value):
        spelling = "INT64_MIN" if node.value == INT64_MIN else str(node.value)
        return ast.CheckImmOperand_s(node.index, spelling, mapper=node.mapper)
    if not node.mapper or isinstance(node, ast.CheckZeroOperand):
        return node
    # These have no field for a mapper, but what they stand for has.
    long = longhand(node)
    if isinstance(long, ast.CheckAll):
        long = ast.CheckAll([longhand(each) for each in long.predicates])  # type: ignore[misc]
    assert isinstance(long, ast.MCInstPredicate)
    for each in walk([long]):
        each.mark("", node.location)
    return long


def _after(passed: ast.MCInstPredicate, context: Context) -> Context:
    if isinstance(passed, ast.CheckAll):
        for each in passed.predicates:
            context = _after(each, context)
    options = passed.predicates if isinstance(passed, ast.CheckAny) else [passed]
    lists = [ast.names_in(each.opcodes) for each in options if isinstance(each, ast.CheckOpcode)]
    if len(lists) == len(options):
        return context.among(opcode for each in lists for opcode in each)
    if isinstance(passed, ast.CheckIsRegOperand | ast.CheckIsImmOperand):
        test = IsKind(int(passed.index), "reg" if type(passed) is ast.CheckIsRegOperand else "imm")
        return structs.replace(context, known=context.known | learned(test, True))
    return context


def _negation(predicate: ast.MCInstPredicate) -> ast.MCInstPredicate:
    if loses_negation(predicate):
        predicate = ast.CheckAll([predicate, ast.TruePred])
    return ast.CheckNot(predicate)


def _both(parts: list[ast.MCInstPredicate]) -> ast.MCInstPredicate:
    return parts[0] if len(parts) == 1 else ast.CheckAll(parts)


def _either(options: Iterable[ast.MCInstPredicate]) -> ast.MCInstPredicate:
    parts = list(options) or [ast.MCFalse()]
    return parts[0] if len(parts) == 1 else ast.CheckAny(parts)
