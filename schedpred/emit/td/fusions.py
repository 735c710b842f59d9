"""A model's macro fusions in the forms that llvm-tblgen builds as they are meant, and as text."""

from collections.abc import Callable, Iterator
from typing import Any

from schedpred import ast
from schedpred.emit.layout import Bracketed, Text, comment_lines, lay_out
from schedpred.emit.td.portable import Context, Rewriter, terminated
from schedpred.emit.td.spelling import STYLE, identifier, with_lets
from schedpred.language.node import Node, fields_of
from schedpred.sema.binding import BoundModel
from schedpred.sema.fusion import BoundFusion
from schedpred.sema.fusion_miscompiles import fusion_miscompiles, read_before_wildcard
from schedpred.sema.miscompiles import loses_negation
from schedpred.smt.solver import Solver
from schedpred.support.errors import Problem

_OPCODE_FIELDS = ("first_inst", "second_inst")


def exportable_fusion(fusion: BoundFusion, rewriter: Rewriter) -> ast.FusionBase:
    def predicate(node: ast.MCInstPredicate) -> ast.MCInstPredicate:
        rewritten: ast.MCInstPredicate = rewriter.rewrite(node, Context(None))
        return ast.CheckAll([rewritten, ast.TruePred]) if loses_negation(rewritten) else rewritten

    def test(node: ast.FusionPredicateBase) -> ast.FusionPredicateBase:
        if isinstance(node, ast.FusionPredicateWithCode):
            return ast.replace(node, code=terminated(node.code))
        if not isinstance(node, ast.InstructionTest):
            return node
        if node.target == ast.both_fusion_target:
            both = ast.BothFusionPredicateWithMCInstPredicate(predicate(node.predicate))
            return both.mark(node.record, node.location)
        return ast.replace(node, predicate=predicate(node.predicate))

    node = fusion.node
    if isinstance(node, ast.Fusion):
        return ast.replace(node, fusion_predicates=list(map(test, node.fusion_predicates)))
    assert isinstance(node, ast.SimpleFusion | ast.SingleFusion)
    if isinstance(node, ast.SingleFusion):
        first, second = (
            rewriter.rewrite(own, Context(frozenset([str(opcode)])))
            for own, opcode in [
                (node.first_pred, node.first_inst),
                (node.second_pred, node.second_inst),
            ]
        )
    else:
        first, second = predicate(node.first_pred), predicate(node.second_pred)
    prolog, epilog = list(map(test, node.prolog)), list(map(test, node.epilog))
    return ast.replace(node, first_pred=first, second_pred=second, prolog=prolog, epilog=epilog)


def unexportable_fusions(model: BoundModel) -> Iterator[Problem]:
    solver, version = Solver(model.target, model.meanings), model.target.llvm_version or 21
    for fusion in model.fusions:
        place = fusion.node.location
        if version < 19:
            yield Problem(f"cannot export a fusion for LLVM {version}; it takes LLVM 19", place)
        if version < 21 and any(type(t.node) is ast.FirstInstHasSameReg for t in fusion.tests):
            yield Problem(f"cannot export this: LLVM {version} has no FirstInstHasSameReg", place)
        if read_before_wildcard(fusion):
            effect = "reads a null FirstMI; put WildcardTrue before the first instruction's tests"
            yield Problem(f"cannot export this: llvm-tblgen's C++ {effect}", place)
        for each in fusion_miscompiles(model, fusion, solver):
            message = f"cannot export this: llvm-tblgen {each.effect}; {each.remedy}"
            yield Problem(message, each.node.location or place)


class FusionWriter:
    """`field` writes a string, number or MCInstPredicate."""

    def __init__(self, model: BoundModel, field: Callable[[Node, str], Text]) -> None:
        self._target = model.target
        self._plain_field = field

    def definition(self, fusion: BoundFusion) -> str:
        node, features = fusion.node, self._target.features
        call = self._instance(node)
        assert isinstance(call, Bracketed)
        opening = f"def {identifier(fusion.name, node)} : {call.opening}"
        lets = []
        if node.is_commutable is not None:
            lets.append(f"let IsCommutable = {'true' if node.is_commutable else 'false'}")
        if node.name in features and (implied := features[node.name].implies):
            records = (identifier(features[each].record, node) for each in implied)
            lets.append(f"let Implies = [{', '.join(records)}]")
        cpus = ", ".join(ast.names_in(node.enabled_on))
        note = comment_lines(f"List it in the TuneFeatures of {cpus}.", 76) if cpus else []
        head = lay_out(Bracketed(opening, call.items, call.closing), STYLE)
        return "".join(f"// {line}\n" for line in note) + with_lets(head, lets)

    def _instance(self, node: Node) -> Text:
        if node.record and node.location is None and not isinstance(node, ast.FusionBase):
            return node.record
        kind = type(node).__name__
        if kind == "SecondInstHasSameReg" and (self._target.llvm_version or 21) < 21:
            kind = "SameReg"
        options = {each.name for each in fields_of(ast.FusionOptions)}
        fields = [each for each in fields_of(type(node)) if each.name not in options]
        while fields and not fields[-1].required:
            if getattr(node, fields[-1].name) != fields[-1].default:
                break
            fields.pop()
        arguments = [self._field(node, each.name, getattr(node, each.name)) for each in fields]
        return Bracketed(f"{kind}<", arguments, ">") if arguments else f"{kind}<>"

    def _field(self, node: Node, name: str, value: Any) -> Text:
        if isinstance(value, tuple):
            return Bracketed("[", [self._field(node, name, each) for each in value], "]")
        if isinstance(value, ast.FusionTarget):
            return f"{value.instruction}_fusion_target"
        if isinstance(value, ast.FusionPredicateBase):
            return self._instance(value)
        if name in _OPCODE_FIELDS:
            return identifier(value, node)
        return self._plain_field(node, name)
