"""From the records of TargetMacroFusion.td to the nodes of `ast`."""

from collections.abc import Sequence

from schedpred import ast
from schedpred.frontend.td.declarations import Declarations, feature_name
from schedpred.frontend.td.records import Record, Records, is_anonymous
from schedpred.language.vocabulary import STOCK
from schedpred.support.errors import Location
from schedpred.target.description import Target

_REGISTER_TESTS = {
    "TieReg": ast.TieReg,
    "FirstInstHasSameReg": ast.FirstInstHasSameReg,
    "SecondInstHasSameReg": ast.SecondInstHasSameReg,
    "SameReg": ast.SecondInstHasSameReg,
}
_TARGETS = {
    each.record: each
    for each in (ast.first_fusion_target, ast.second_fusion_target, ast.both_fusion_target)
}


def import_fusions(records: Records, nodes: Declarations, target: Target) -> list[ast.FusionBase]:
    fusions = []
    for record in records.of("Fusion"):
        # Before LLVM 19, a target could have a class of this name for itself.
        if "SubtargetFeature" in record.classes and "Predicates" in record.fields:
            place = records.locate(record.name)
            tests = [_test(records, nodes, each, place) for each in record.names("Predicates")]
            fusions.append(_fusion(record, tests, target).mark(record.name, place))
    return sorted(fusions, key=lambda each: each.location or Location(""))


def _fusion(
    record: Record, tests: Sequence[ast.FusionPredicateBase], target: Target
) -> ast.FusionBase:
    """A record keeps only its list of tests, so the shorter classes are recognised in that."""
    names = feature_name(record), record.text("FieldName"), record.text("Desc")
    commutable = bool(record.value("IsCommutable"))
    for start in range(len(tests) - 5) if "SimpleFusion" in record.classes else ():
        second, _, first = tests[start : start + 3]
        if not (isinstance(first, ast.InstructionTest) and isinstance(second, ast.InstructionTest)):
            continue
        simple = ast.SimpleFusion(
            *names,
            first.predicate,
            second.predicate,
            tests[:start],
            tests[start + 6 :],
            is_commutable=commutable or None,
        )
        if list(simple.tests()) == list(tests):
            return _single(simple, target) if "SingleFusion" in record.classes else simple
    return ast.Fusion(*names, tests, is_commutable=commutable or None)


def _single(simple: ast.SimpleFusion, target: Target) -> ast.FusionBase:
    match simple.first_pred, simple.second_pred:
        case (
            ast.CheckAll([ast.CheckOpcode([str(first)]), first_pred]),
            ast.CheckAll([ast.CheckOpcode([str(second)]), second_pred]),
        ):
            commutable = bool(simple.is_commutable)
            as_declared = commutable == ("isCommutable" in target.opcodes[second].attributes)
            return ast.SingleFusion(
                simple.name,
                simple.field_name,
                simple.description,
                first,
                second,
                first_pred,
                second_pred,
                simple.prolog,
                simple.epilog,
                is_commutable=None if as_declared else commutable,
            )
    return simple


def _test(
    records: Records, nodes: Declarations, name: str, user: Location | None
) -> ast.FusionPredicateBase:
    record = records[name]
    place = records.locate(name)
    # Equal `Class<...>` values share a record, which lies at its first use or at the class.
    if is_anonymous(name) and user and not (place and place.file == user.file and place >= user):
        place = user
    if (target := _TARGETS.get(record.text("Target"))) is None:
        record.refuse(f"llvm-tblgen does not know the FusionTarget {record.text('Target')}")
    if "FusionPredicateWithMCInstPredicate" in record.classes:
        node = _instruction_test(record, target, nodes.node(record.text("Predicate"), place))
    else:
        node = _other_test(record, target)
    if isinstance(stock := STOCK.get(name), ast.FusionPredicateBase) and stock == node:
        return stock
    return node.mark("" if is_anonymous(name) else name, place)


def _instruction_test(
    record: Record, target: ast.FusionTarget, predicate: ast.MCInstPredicate
) -> ast.FusionPredicateBase:
    for kind in (
        ast.FirstFusionPredicateWithMCInstPredicate,
        ast.SecondFusionPredicateWithMCInstPredicate,
        ast.BothFusionPredicateWithMCInstPredicate,
    ):
        if kind.__name__ in record.classes and kind.target == target:
            return kind(predicate)
    return ast.FusionPredicateWithMCInstPredicate(target, predicate)


def _other_test(record: Record, target: ast.FusionTarget) -> ast.FusionPredicateBase:
    node: ast.FusionPredicateBase = ast.FusionPredicate(target)
    if kind := next((k for name, k in _REGISTER_TESTS.items() if name in record.classes), None):
        node = kind(record.get("FirstOpIdx", int), record.get("SecondOpIdx", int))
    elif "WildcardPred" in record.classes:
        node = ast.WildcardPred(bool(record.value("ReturnValue")))
    elif "OneUsePred" in record.classes:
        node = ast.OneUsePred()
    elif "FusionPredicateWithCode" in record.classes:
        node = ast.FusionPredicateWithCode(record.text("Predicate"))
    # With another Target than its class's, llvm-tblgen rejects it as it does a bare base class.
    return node if node.target == target else ast.FusionPredicate(target)
