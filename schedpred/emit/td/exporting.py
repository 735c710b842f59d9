"""A whole model in the forms that TableGen has, checked against what llvm-tblgen gets wrong."""

from collections.abc import Iterator
from typing import Any

from msgspec import structs

from schedpred import ast
from schedpred.emit.td.fusions import exportable_fusion, unexportable_fusions
from schedpred.emit.td.plan import Part, Plan
from schedpred.emit.td.portable import Context, Rewriter
from schedpred.instruction import FORMS
from schedpred.language.node import Node, walk
from schedpred.language.vocabulary import STOCK
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.sema.miscompiles import frees_explicit_inputs, miscompiles
from schedpred.sema.model import Model
from schedpred.sema.tblgen_order import reorderings
from schedpred.smt.solver import DEFAULT_TIMEOUT, Solver, UndecidedError
from schedpred.support.errors import Problem, SchedpredError
from schedpred.support.grouping import group_by

_DEFINED_ONCE = ast.WriteRes | ast.ReadAdvance | ast.SchedAlias


def exportable(model: BoundModel, plan: Plan) -> tuple[BoundModel, list[Part]]:
    """It means what `model` means on the plan's processors, and llvm-tblgen builds it so."""
    if problems := [*plan.problems(), *_build_errors(model, plan)]:
        raise SchedpredError(*problems)
    exporter = _Exporter(model, plan)
    parts = [structs.replace(each, declared=exporter.declared(each)) for each in plan.parts]
    hooks = list(map(exporter.hook, model.declared_hooks.values()))
    # A named predicate that something uses is written for that use, with fewer guards.
    users = [*model.model.sched_models, *model.declared_hooks.values(), *model.model.fusions]
    used = {each.identity for each in walk(users)}
    used.update(child.identity for each in model.all(ast.Condition) for child in each.children)
    loose = [each for each in model.model.predicates if each.identity not in used]
    predicates = [
        exporter.rewriter.rewrite(each, Context(None))
        for each in (*model.functions.values(), *(loose if plan.has_every_model else ()))
        if isinstance(each, ast.TIIPredicate) or not plan.tree.has(each)
    ]
    fusions = [
        exportable_fusion(each, exporter.rewriter)
        for each in model.fusions
        if not plan.tree.has(each.node)
    ]
    declared = [each.declared for each in parts]
    rewritten = Model(model.target, declared, predicates, hooks, fusions=fusions)
    result = BoundModel(rewritten, model.target, model.meanings)
    if problems := [*_miscompiled(result), *_reordered(result), *unexportable_fusions(result)]:
        raise SchedpredError(*problems)
    return result, parts


class _Exporter:
    def __init__(self, model: BoundModel, plan: Plan) -> None:
        self._model = model
        self._tree = plan.tree
        self.rewriter = Rewriter(model, plan.tree.has)
        self._built: dict[str, Any] = {}
        self._hooks: dict[str, ast.STIPredicateDecl] = {}
        self._variant_opcodes = group_by(
            {
                (variant.name, opcode)
                for part in plan.parts
                for opcode, tree in part.sched_model.variant_trees.items()
                for variant in tree.variants
            }
        )

    def declared(self, part: Part) -> ast.SchedMachineModel:
        return ast.replace(part.declared, declarations=list(self._declarations(part)))

    def _declarations(self, part: Part) -> Iterator[Node]:
        """A model in Python may repeat a declaration, and TableGen may not."""
        seen: set[Node] = set()
        for each in part.declared.declarations:
            if isinstance(each, ast.STIPredicate):
                classes = [piece for member in each.classes for piece in self._split(member)]
                yield ast.replace(each, declaration=self.hook(each.declaration), classes=classes)
            elif isinstance(each, ast.InstRW):
                if opcodes := self._won(each, part.sched_model):
                    yield ast.replace(self._rebuilt(each), opcodes=opcodes)
            elif not isinstance(each, _DEFINED_ONCE):
                yield self._value(each)
            elif each not in seen:
                seen.add(each)
                yield self._value(each)

    def _won(self, rule: ast.InstRW, sched_model: SchedModel) -> list[str | ast.OpcodeSet]:
        """Its opcodes, but for those that an earlier InstRW has. An instregex stays one."""
        assert isinstance(rule.opcodes, tuple)
        first, opcodes = sched_model.resolver.inst_rws, self.rewriter.opcodes(rule)
        won: list[str | ast.OpcodeSet] = [each for each in opcodes if first[each] is rule]
        if not (won and any(isinstance(each, ast.Instregex) for each in rule.opcodes)):
            return won
        members = self._model.lowering.members
        lists = ([n] if isinstance(n, ast.Instregex) else members((n,)) for n in rule.opcodes)
        listed: list[str | ast.OpcodeSet] = [each for part in lists for each in part]
        lost = [each for each in opcodes if first[each] is not rule]
        return [ast.OpcodesExcept(listed, lost)] if lost else listed

    def hook(self, hook: ast.STIPredicateDecl) -> ast.STIPredicateDecl:
        if self._tree.has(hook):
            return hook
        if hook.name not in self._hooks:
            delegates = [self.hook(self._model.hooks[name]) for name in hook.delegate_names()]
            default = self.rewriter.rewrite(hook.default, Context(None))
            self._hooks[hook.name] = _stock_or(
                ast.replace(hook, delegates=delegates, default=default)
            )
        return self._hooks[hook.name]

    def _split(self, member: ast.InstructionEquivalenceClass) -> Iterator[Node]:
        """One class for each way in which its operand names resolve."""
        checks = (each for each in walk([member.predicate]) if isinstance(each, ast.Condition))
        names = [index for each in checks for index in each.operands()]
        groups = group_by(
            ((self.rewriter.indices(names, opcode), self._mask(member, opcode)), opcode)
            for opcode in self.rewriter.opcodes(member)
        )
        for (_, mask), opcodes in groups.items():
            yield ast.replace(
                member,
                opcodes=opcodes,
                predicate=self.rewriter.rewrite(member.predicate, Context(frozenset(opcodes))),
                operands=[bit for bit in range(mask.bit_length()) if mask >> bit & 1],
            )

    def _mask(self, member: ast.InstructionEquivalenceClass, opcode: str) -> int:
        mask = self._model.mask(member, opcode)
        return 0 if mask > 1 and frees_explicit_inputs(self._model.target, opcode, mask) else mask

    def _value(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._value, value))
        if not isinstance(value, ast.SchedReadWrite):
            return self._rebuilt(value) if isinstance(value, Node) else value
        if type(value) in (ast.SchedWrite, ast.SchedRead) or self._tree.is_the_targets(value):
            return value
        if value.name not in self._built:
            is_variant = isinstance(value, ast.SchedVariant)
            self._built[value.name] = self._variant(value) if is_variant else self._rebuilt(value)
        return self._built[value.name]

    def _rebuilt(self, node: ast.NodeT) -> ast.NodeT:
        if all(self._value(each) is each for each in node.children):
            return node
        return ast.replace(node, **{k: self._value(v) for k, v in structs.asdict(node).items()})

    def _variant(self, variant: Any) -> Any:
        opcodes = self._variant_opcodes.get(variant.name)
        context = Context(frozenset(opcodes) if opcodes else None)
        arms = [
            ast.replace(
                arm,
                predicate=self.rewriter.guard(arm.predicate, context),
                selected=self._value(arm.selected),
            )
            for arm in variant.variants
        ]
        return ast.replace(variant, variants=arms)


def _stock_or(hook: ast.STIPredicateDecl) -> ast.STIPredicateDecl:
    for stock in STOCK.values():
        if isinstance(stock, ast.STIPredicateDecl) and stock.name == hook.name:
            if stock != hook:
                hook.refuse(f"LLVM declares {hook.name} itself, as {stock.record}; use that one")
            return stock
    return hook


def _build_errors(model: BoundModel, plan: Plan) -> Iterator[Problem]:
    """Only the tree shows whether a fragment builds."""
    if cpus := {cpu for each in plan.parts if each.defines for cpu in each.sched_model.cpus}:
        from schedpred.check.rules import build_error
        from schedpred.check.survey import Survey

        for fault in build_error.find(Survey(model, DEFAULT_TIMEOUT, cpus)):
            if fault.affected:
                message = f"cannot export what llvm-tblgen rejects: {fault.message}"
                yield Problem(message, fault.place, tuple(fault.notes))


def _miscompiled(model: BoundModel) -> Iterator[Problem]:
    for each in miscompiles(model):
        place = each.node.location or each.holder.location
        yield Problem(f"cannot export this: llvm-tblgen {each.effect}; {each.remedy}", place)


def _reordered(model: BoundModel) -> Iterator[Problem]:
    solver = Solver(model.target, model.meanings)

    def occurs(sched_model: SchedModel, opcode: str) -> bool:
        try:
            return any(
                solver.possible(each.condition, opcode, form)
                for form in FORMS
                for each in reorderings(sched_model, opcode, form)
            )
        except UndecidedError:
            return True

    for sched_model in model.sched_models:
        for tree, opcodes in group_by(
            (t, op) for op, t in sched_model.variant_trees.items()
        ).items():
            faulty = (each for each in opcodes if occurs(sched_model, each))
            if opcode := next(faulty, None):
                message = (
                    f"cannot export this: llvm-tblgen would not take the first matching arms of "
                    f"the variants of {opcode}; merge them into one variant, or make the arms of "
                    "each exclude one another"
                )
                yield Problem(message, tree.rules[-1].location)
