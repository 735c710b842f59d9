"""A whole model in the forms that TableGen has, checked against what llvm-tblgen gets wrong."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import structs

from schedpred import ast
from schedpred.emit.td.fusions import exportable_fusion, unexportable_fusions
from schedpred.emit.td.portable import Context, Rewriter
from schedpred.instruction import FORMS
from schedpred.language.node import Node, walk
from schedpred.language.vocabulary import STOCK
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.sema.miscompiles import frees_explicit_inputs, miscompiles
from schedpred.sema.model import Model
from schedpred.sema.tblgen_order import reorderings
from schedpred.smt.solver import Solver, UndecidedError
from schedpred.support.errors import Problem, SchedpredError
from schedpred.support.grouping import group_by


def exportable(model: BoundModel, sched_models: Sequence[SchedModel]) -> BoundModel:
    """It means what `model` means on these processors, and llvm-tblgen builds it so."""
    exporter = _Exporter(model, sched_models)
    declared = [
        ast.replace(each.declared, declarations=list(exporter.declarations(each)))
        for each in sched_models
    ]
    hooks = list(map(exporter.hook, model.declared_hooks.values()))
    # A named predicate that something uses is written for that use, with fewer guards.
    used = {
        each.identity for each in walk([*model.model.sched_models, *model.declared_hooks.values()])
    }
    used.update(each.identity for each in walk(model.model.fusions))
    used.update(child.identity for each in model.all(ast.Condition) for child in each.children)
    loose = [each for each in model.model.predicates if each.identity not in used]
    predicates = [
        exporter.rewriter.rewrite(each, Context(None))
        for each in (
            *model.functions.values(),
            *(loose if sched_models == model.sched_models else ()),
        )
    ]
    fusions = [exportable_fusion(each, exporter.rewriter) for each in model.fusions]
    rewritten = Model(model.target, declared, predicates, hooks, fusions=fusions)
    result = BoundModel(rewritten, model.target, model.meanings)
    if problems := [*_miscompiled(result), *_reordered(result), *unexportable_fusions(result)]:
        raise SchedpredError(*problems)
    return result


class _Exporter:
    def __init__(self, model: BoundModel, sched_models: Sequence[SchedModel]) -> None:
        self._model = model
        self.rewriter = Rewriter(model)
        self._built: dict[str, Any] = {}
        self._hooks: dict[str, ast.STIPredicateDecl] = {}
        self._variant_opcodes = group_by(
            {
                (variant.name, opcode)
                for sched_model in sched_models
                for opcode, tree in sched_model.variant_trees.items()
                for variant in tree.variants
            }
        )

    def declarations(self, sched_model: SchedModel) -> Iterator[ast.Declaration]:
        for each in sched_model.loaded.declarations:
            if isinstance(each, ast.STIPredicate):
                classes = [part for member in each.classes for part in self._split(member)]
                yield ast.replace(each, declaration=self.hook(each.declaration), classes=classes)
            elif isinstance(each, ast.InstRW):
                first = sched_model.resolver.inst_rws
                if won := [name for name in self.rewriter.opcodes(each) if first[name] is each]:
                    yield ast.replace(self._rebuilt(each), opcodes=won)
            elif not (
                isinstance(each, ast.Foreign | ast.MachinePart)
                or getattr(each, "through", "") == "target"
            ):
                yield self._value(each)

    def hook(self, hook: ast.STIPredicateDecl) -> ast.STIPredicateDecl:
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
        if value.name not in self._built:
            is_variant = isinstance(value, ast.SchedVariant)
            self._built[value.name] = self._variant(value) if is_variant else self._rebuilt(value)
        return self._built[value.name]

    def _rebuilt(self, node: ast.NodeT) -> ast.NodeT:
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
