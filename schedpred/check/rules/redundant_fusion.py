from collections.abc import Iterator
from functools import cache
from itertools import permutations

from schedpred.check.faults import Fault
from schedpred.check.fusion_faults import fusion_fault
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.logic import all_of, negate
from schedpred.sema.fusion import BoundFusion
from schedpred.sema.fusion_miscompiles import PairWitness
from schedpred.sema.fusion_pairs import opcode_pairs
from schedpred.support.errors import Location, Problem


def _covered(survey: Survey, narrow: BoundFusion, wide: BoundFusion) -> PairWitness | None:
    """A pair of `narrow`, if `wide` alone would fuse all of them."""
    witness = None
    for (first, *_), (second, *_) in opcode_pairs(narrow, survey.layouts, [wide]):
        holds = narrow.condition(first, second)
        fuses = all_of([wide.condition(None, second), wide.condition(first, second)])
        if not survey.never_for_pair(all_of([holds, negate(fuses)]), first, second):
            return None
        if witness is None and not survey.never_for_pair(holds, first, second):
            witness = PairWitness(holds, first, second)
    return witness


def find(survey: Survey) -> Iterator[Fault]:
    fusions = survey.model.fusions
    covered = cache(lambda narrow, wide: _covered(survey, narrow, wide))
    as_written = sorted(fusions, key=lambda each: each.node.location or Location(""))
    for narrow, wide in permutations(as_written, 2):
        cpus = [cpu for cpu in fusions.cpus(narrow) if cpu in fusions.cpus(wide)]
        if not cpus or (witness := covered(narrow, wide)) is None:
            continue
        # Of two that mean the same, the later one is redundant.
        if as_written.index(narrow) < as_written.index(wide) and covered(wide, narrow):
            continue
        yield fusion_fault(
            narrow,
            message=f"{narrow.name} is redundant beside {wide.name}, which holds for all its pairs",
            subject=f"{narrow.feature} {wide.feature}",
            records=[narrow.name, wide.name],
            notes=[Problem(f"{wide.name} is here", wide.node.location)],
            causes=[("redundant", narrow.name)],
            only_cpus=cpus,
            pair_witness=witness,
        )


rule = Rule(
    name="redundant-fusion",
    severity="warning",
    finds="A macro fusion of a CPU that has another one which holds for all of its pairs.",
    why="It changes nothing on that CPU. Often the wider fusion lacks a test.",
    fix="Take one of them from the CPU's features, or narrow the wider one.",
    example="""
        Low = CheckImmOperand(3, 16)
        High = CheckImmOperandGE(3, 16)
        A = SingleFusion("a", "HasA", "", "MOVZXi", "MOVKXi", TruePred, Low, enabled_on="ampere1")
        B = SingleFusion("b", "HasB", "", "MOVZXi", "MOVKXi", TruePred, High, enabled_on="ampere1")
        model = Model("AArch64", [SchedMachineModel("Core", "ampere1", [])], fusions=[A, B])
    """,
    mend=("CheckImmOperandGE", "CheckImmOperandGT"),
    find=find,
    judges_predicates=True,
)
