"""Seeded edits to scheduling files. The tables that llvm-tblgen generates say what they change."""

import random
from pathlib import Path

import pytest

from schedpred.diff.compare import compare_models
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.instruction import FORMS
from schedpred.query.answers import Evaluator
from support.libllvm import llvm21, llvm22, llvm_tree, root_td
from support.samples import random_inst
from support.subtarget_tables import differences
from support.td_mutations import unrenamed
from support.td_patches import Patcher

TRIO = Path(__file__).parents[1] / "data" / "trio" / "Trio.td"
# The number of patches, and the least number of edits that they must hold in all.
RUNS = {
    "Trio": (8, 22),
    "ARM": (9, 95),
    "PPC": (9, 115),
    "X86": (5, 90),
    "SystemZ": (6, 30),
    "AArch64": (4, 98),
    "RISCV": (4, 72),
}
# The records behind what the tables hold for a whole model, by the judge's name for it.
FIELDS = {
    "register files": {"NumPhysRegs", "RegCosts", "MaxMovesEliminatedPerCycle"},
    "Resource Descriptor for the Load Queue": {"QueueDescriptor"},
    "Resource Descriptor for the Store Queue": {"QueueDescriptor"},
}


def reported(comparison, cpu, *kinds):
    own = (each for each in comparison.changes if each.kind in kinds and cpu in each.cpus)
    return {opcode for each in own for opcode in each.opcodes}


def check_parameters(comparison, cpu, expected):
    """Each of the judge's differences is a change, and each change is one of them."""
    unexplained = set(expected)
    for change in (c for c in comparison.changes if c.kind == "parameter" and cpu in c.cpus):
        (difference,) = change.differences
        fields = {difference.what}
        if not difference.what:
            fields = set(change.witness.old or change.witness.new)
        names = {unrenamed(change.subject), *fields}
        names.update(name for name, own in FIELDS.items() if own & fields)
        assert names & expected, (cpu, change, expected)
        unexplained -= names
    assert not unexplained, cpu


def is_reached(seeded, models, cpu, opcode):
    """The judge takes operand tests to be free, so it sees arms that no instruction reaches."""
    old, new = (Evaluator(model, cpu) for model in models)
    for inst in (random_inst(seeded, models[1], opcode, form) for form in FORMS * 40):
        leaves = [side.resolve(inst).figures.leaves for side in (old, new)]
        before, after = ({unrenamed(repr(each.sched_class)) for each in own} for own in leaves)
        if before != after:
            return True
    return False


def check_cpu(seeded, models, comparison, cpu, tables):
    """Returns how many opcodes the judge and `diff` agree on, and how many are out of reach."""
    old, new = (each.model(each.cpus[cpu]) for each in tables)
    judged = differences(old, new)
    found = reported(comparison, cpu, "timing", "variant")
    own = judged.always | judged.sometimes
    if old.name == new.name:
        check_parameters(comparison, cpu, judged.machine)
        assert reported(comparison, cpu, "itinerary") == judged.itineraries, cpu
        needed = own
    else:
        # Two models name their resources apart, and the judge knows them only by name.
        assert any(each.moved and cpu in each.cpus for each in comparison.pairings)
        assert reported(comparison, cpu, "itinerary") <= judged.itineraries, cpu
        needed = judged.beyond_resources
    doubtful = (needed - judged.always | judged.readers & judged.conditional) - found
    out_of_reach = {each for each in doubtful if not is_reached(seeded, models, cpu, each)}
    missed = needed - found - out_of_reach
    assert not missed, (cpu, sorted(missed)[:10])

    invented = found - own - judged.readers
    for readers, writers in judged.forwarding:
        # One end of each pair whose forwarding changes is reported.
        assert readers - out_of_reach <= found or writers <= found, (cpu, min(readers - found))
        for one, other in ((readers, writers), (writers, readers)):
            if old.name != new.name or not other <= found - own:
                invented -= one
    assert not invented, (cpu, sorted(invented)[:10])
    return len(found | judged.itineraries), len(out_of_reach)


@pytest.mark.parametrize("target", RUNS)
def test_no_change_is_missed_and_none_invented(target, tmp_path):
    if target == "Trio":
        llvm, root = llvm22(), TRIO
        include = llvm.include
    else:
        llvm, root, include = llvm21(), root_td(21, target), llvm_tree(21) / "include"
    patcher = Patcher(random.Random(target), llvm.bin / "llvm-tblgen", root, include, tmp_path)
    options = LoadOptions(include=[include], llvm_bin=llvm.bin)
    old, (patches, least_edits) = load_model(patcher.root, options), RUNS[target]
    seeded, totals = random.Random(0), []
    for number in range(patches):
        edits, patched = patcher.patch(far_reaching=number % 3 == 2)
        print(number, edits)
        new = load_model(patcher.root, options)
        comparison = compare_models(old, new)
        assert comparison.undecided == comparison.not_compared == []
        tables = patcher.original, patched
        one_each = {(tables[0].cpus[cpu], model): cpu for cpu, model in patched.cpus.items()}
        totals += (check_cpu(seeded, (old, new), comparison, c, tables) for c in one_each.values())
    agreed, out_of_reach = map(sum, zip(*totals, strict=True))
    print(f"{target}: {patcher.made.total()} edits, {agreed} opcodes, {out_of_reach} out of reach")
    assert patcher.made.total() >= least_edits and agreed > least_edits
    assert out_of_reach < agreed / 20
