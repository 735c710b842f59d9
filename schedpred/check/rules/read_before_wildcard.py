from collections.abc import Iterator

from schedpred import ast
from schedpred.check.faults import Fault
from schedpred.check.fusion_faults import fusion_fault
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.sema.fusion_miscompiles import read_before_wildcard


def find(survey: Survey) -> Iterator[Fault]:
    for fusion in survey.model.fusions:
        if (test := read_before_wildcard(fusion)) is not None:
            has_wildcard = any(isinstance(each.node, ast.WildcardPred) for each in fusion.tests)
            what = test.node.record or type(test.node).__name__
            where = "before its wildcard" if has_wildcard else "and has no wildcard"
            message = f"{fusion.name} reads the first instruction in {what} {where}"
            yield fusion_fault(fusion, test.node, message=message)


rule = Rule(
    name="read-before-wildcard",
    severity="error",
    finds="A macro fusion that reads the first instruction before WildcardTrue or WildcardFalse.",
    why="The scheduler first asks with a null FirstMI, and only a wildcard tests for that. The "
    "compiler crashes.",
    fix="Put WildcardTrue before the first test that reads the first instruction. In a "
    "SimpleFusion, move the test from the prolog to the epilog.",
    example="""
        Low = FirstFusionPredicateWithMCInstPredicate(CheckOpcode("MOVZXi") & CheckZeroOperand(2))
        Wide = SingleFusion("wide", "HasWide", "MOVZ then MOVK", "MOVZXi", "MOVKXi", prolog=[Low])
        model = Model("AArch64", fusions=[Wide])
    """,
    mend=("prolog=", "epilog="),
    find=find,
    judges_predicates=True,
)
