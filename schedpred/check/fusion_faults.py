"""What the rules about fusions share."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import structs

from schedpred import logic
from schedpred.check.faults import Affected, Fault
from schedpred.check.naming import names_of, place_of, structure
from schedpred.check.root_causes import Root
from schedpred.check.survey import Survey
from schedpred.frontend.loading import Source
from schedpred.language.node import Node
from schedpred.query.examples import Shown
from schedpred.query.fusion_examples import show_pairs
from schedpred.sema.fusion import POSITIONS, BoundFusion
from schedpred.sema.fusion_miscompiles import fusion_miscompiles
from schedpred.smt.solver import UndecidedError


def fusion_fault(fusion: BoundFusion, *trail: Node, **fields: Any) -> Fault:
    """`trail` leads from the fusion to the part at fault."""
    listed = (fusion.opcodes(each) for each in POSITIONS)
    opcodes = [op for each in listed if len(each) < len(fusion.target.opcodes) for op in each]
    defaults: dict[str, Any] = {
        "place": place_of([fusion.node, *trail]),
        "subject": fusion.feature,
        "records": list(dict.fromkeys([fusion.name, *names_of(trail)])),
        "affected": [Affected(None, opcode, "mi") for opcode in opcodes or [""]],
    }
    return Fault(**defaults | fields)


def miscompiled_fusions(survey: Survey) -> Iterator[Fault]:
    for fusion in survey.model.fusions:
        found = fusion_miscompiles(survey.model, fusion, survey.solver)
        for each in {(each.node.identity, each.effect): each for each in found}.values():
            yield fusion_fault(
                fusion,
                each.test.node,
                each.node,
                message=f"in {fusion.name}, llvm-tblgen {each.effect}",
                subject=f"{fusion.feature} {structure(each.node)}",
                causes=[("fusion miscompile", fusion.name, each.remedy)],
                pair_witness=each.witness,
                fix=f"{each.remedy[0].upper()}{each.remedy[1:]}.",
            )


def with_fusion_cpus(survey: Survey, fault: Fault) -> Fault:
    """A fault in a fusion touches the CPUs that enable it, whatever their scheduling models."""
    fusions = survey.model.fusions
    cpus = {cpu for each in fusions if each.name in fault.records for cpu in fusions.cpus(each)}
    if fault.only_cpus or not cpus:
        return fault
    return structs.replace(fault, only_cpus=sorted({*fault.cpus, *cpus}))


def pair_example(survey: Survey, root: Root, llvm_bin: Source | None) -> Shown | None:
    for witness in (fault.pair_witness for _, fault in root if fault.pair_witness):
        with suppress(UndecidedError):  # The finding stands without one.
            condition = logic.surely(witness.condition)
            if pair := survey.solver.pair_example(condition, witness.first, witness.second):
                return show_pairs(survey.model, [pair], llvm_bin)[0]
    return None
