from collections.abc import Hashable, Iterator, Sequence

from schedpred.check.faults import Fault
from schedpred.check.fusion_faults import fusion_fault
from schedpred.check.operands import decided
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.logic import all_of, any_of
from schedpred.sema.fusion import BoundFusion, FusionTest
from schedpred.sema.fusion_pairs import opcode_pairs


def _pairs(
    survey: Survey, fusion: BoundFusion, others: Sequence[BoundFusion] = ()
) -> list[tuple[str, str]]:
    groups = opcode_pairs(fusion, survey.layouts, others)
    return [(firsts[0], seconds[0]) for firsts, seconds in groups]


def _culprit(survey: Survey, fusion: BoundFusion) -> FusionTest | None:
    """The first test that no pair passes after those before it."""
    pairs = _pairs(survey, fusion)
    for number, test in enumerate(fusion.tests, 1):
        so_far = fusion.tests[:number]
        if test.position and not fusion.opcodes_passing(so_far, test.position):
            return test
        passed = ((all_of(fusion.passes(each, *pair) for each in so_far), pair) for pair in pairs)
        if pairs and all(survey.never_for_pair(condition, *pair) for condition, pair in passed):
            return test
    return None


def _never_holds(survey: Survey, fusion: BoundFusion) -> Fault:
    test = _culprit(survey, fusion)
    reason = "its opcodes never occur in the compiler"
    if test is not None and test.predicate is not None:
        reason = f"no {test.position} instruction passes its tests"
    elif test is not None:
        reason = f"no pair of its opcodes passes {test.label}"
    reads = (visit for visit, _ in survey.reads if visit.uses[0].holders[0] is fusion.node)
    suspects: list[Hashable] = [decided(visit.step, visit.opcode) for visit in reads]
    return fusion_fault(
        fusion,
        *([test.node] if test else []),
        message=f"{fusion.name} never holds: {reason}",
        suspects=suspects,
    )


def _is_never_tried(survey: Survey, fusion: BoundFusion, enabled: Sequence[BoundFusion]) -> bool:
    """The scheduler looks for a first instruction only if some fusion is true without one."""

    def never(others: Sequence[BoundFusion]) -> bool:
        for first, second in _pairs(survey, fusion, others):
            tried = any_of(each.condition(None, second) for each in others)
            if not survey.never_for_pair(
                all_of([fusion.condition(first, second), tried]), first, second
            ):
                return False
        return True

    return never([fusion]) and never(enabled)


def find(survey: Survey) -> Iterator[Fault]:
    fusions = survey.model.fusions
    for fusion in fusions:
        pairs = _pairs(survey, fusion)
        if all(survey.never_for_pair(fusion.condition(*pair), *pair) for pair in pairs):
            yield _never_holds(survey, fusion)
            continue
        cpus = fusions.cpus(fusion)
        idle = [cpu for cpu in cpus if _is_never_tried(survey, fusion, fusions.enabled(cpu))]
        if idle or (not cpus and _is_never_tried(survey, fusion, [fusion])):
            yield fusion_fault(
                fusion,
                message=f"{fusion.name} is never tried: the scheduler first asks without a first "
                "instruction, and no enabled fusion is true then",
                subject=f"{fusion.feature} untried",
                only_cpus=idle,
                fix="Use WildcardTrue after the tests of the second instruction.",
            )


rule = Rule(
    name="dead-fusion",
    severity="warning",
    finds="A macro fusion that holds for no pair of instructions, or that the scheduler never "
    "tries because every wildcard answers false.",
    why="The pairs that it was written for are not kept together.",
    fix="Correct the test that no pair passes, or delete the fusion.",
    example="""
        Movk = CheckOpcode("MOVKXi") & CheckImmOperandGT(3, 16) & CheckImmOperandLT(3, 16)
        Wide = SimpleFusion("wide", "HasWide", "MOVZ then MOVK", CheckOpcode("MOVZXi"), Movk)
        model = Model("AArch64", fusions=[Wide])
    """,
    mend=("CheckImmOperandGT(3, 16) & CheckImmOperandLT(3, 16)", "CheckImmOperand(3, 16)"),
    find=find,
    judges_predicates=True,
    consequence=True,
)
