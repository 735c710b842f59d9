"""Faults seeded at random places of real models: `check --base` must report them."""

import random
from collections import Counter
from functools import cache

import pytest

from schedpred.check import check_model
from schedpred.check.rules import all_rules
from schedpred.frontend.loading import load_model
from support import libllvm
from support.seeding import Seeds
from support.substituting import substituted
from support.table_seeding import RULE_OF_SLIP

RULE_OF_SEED = {
    "index_too_high": "operand-out-of-range",
    "mask_bit_too_high": "operand-out-of-range",
    "other_kind": "operand-wrong-kind",
    "no_default": "unresolved-variant",
    "miscompiled_form": "tblgen-miscompile",
    "read_of_a_stand_in": "unguarded-read",
    "repeated_arm": "dead-arm",
    "narrower_arm_behind_a_wider_one": "dead-arm",
    "contradiction": "dead-arm",
    "constant_out_of_range": "constant-comparison",
    "other_mapper": "mapper-mismatch",
    "unbound_variant": "unused-variant",
    "idiom_left_out": "idiom-mismatch",
    "twin_left_out": "missing-twin",
    "check_for_the_compiler_only": "form-divergence",
    "all_idioms_left_out": "missing-idioms",
}
# These have seeds of their own, beside the tests of fusions.
FUSION_RULES = ("dead-fusion", "redundant-fusion", "read-before-wildcard")


@cache
def seeds_of(source):
    return Seeds(load_model(source))


def sow(sources, each_kind):
    """How many faults of each rule were seeded, and those that were missed."""
    seeded, missed = Counter(), []
    for kind, rule in RULE_OF_SEED.items():
        places = [
            (seeds.model, edits)
            for seeds in map(seeds_of, sources)
            for edits in getattr(seeds, kind)()
        ]
        for model, edits in random.Random(kind).sample(places, min(each_kind, len(places))):
            seeded[rule] += 1
            # Without LLVM's programs, no time goes into the examples' assembly.
            report = check_model(
                substituted(model, *edits), [rule], base=model, llvm_bin="/nonexistent"
            )
            if not report.findings:
                missed.append((kind, model.target.name, edits[0][0].record or edits[0][0]))
    return seeded, missed


@pytest.mark.parametrize("models", ["shipped", "LLVM 21"])
def test_nineteen_in_twenty_are_found(models):
    if models == "shipped":
        seeded, missed = sow(["znver", "exynos_m3"], each_kind=6)
    else:
        targets = ("X86", "AArch64", "ARM", "RISCV", "PPC")
        seeded, missed = sow([libllvm.root_td(21, each) for each in targets], each_kind=30)
    print(f"found {seeded.total() - len(missed)} of {seeded.total()}", *missed, sep="\n")
    assert seeded.keys() == all_rules().keys() - {*RULE_OF_SLIP.values(), *FUSION_RULES}
    assert len(missed) <= 0.05 * seeded.total()
