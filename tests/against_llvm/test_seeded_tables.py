"""Slips seeded into the plain writes and reads of LLVM 21's models: `check` must find them."""

import random
from functools import cache

import pytest

from schedpred.check.rules import all_rules
from schedpred.check.survey import Survey
from schedpred.frontend.loading import load_model
from support import libllvm
from support.table_seeding import RULE_OF_SLIP, Slips, with_slips

# Slips that share no declaration go into one run: this many for each scheduling model.
EACH_MODEL = 3


@cache
def slips_of(target):
    model = load_model(libllvm.root_td(21, target))
    return model, [Slips(model, each) for each in model.sched_models if each.resolver.has_classes]


def named(model, rule):
    """By scheduling model, the opcodes and records in the rule's findings. Notes count only for
    `missing-sibling`, which gives no more where the evidence is weak."""
    return {
        (sched_model.declared.name, name)
        for fault in all_rules()[rule].find(Survey(model, 10, set(model.cpus)))
        if fault.severity != "note" or rule == "missing-sibling"
        for sched_model, opcode, _ in fault.affected
        for name in (opcode, *fault.records)
    }


@cache
def named_before(target, rule):
    return named(slips_of(target)[0], rule)


def sow(target, kind):
    """Whether each slip was found. None goes where the rule has a finding already."""
    model, sources = slips_of(target)
    rule, chosen = RULE_OF_SLIP[kind], {}
    for source in sources:
        name, taken = source.sched_model.declared.name, set()
        slips = list(getattr(source, kind)())
        random.Random(f"{kind} {name}").shuffle(slips)
        for slip in slips:
            is_new = named_before(target, rule).isdisjoint((name, each) for each in slip.names)
            if (
                is_new
                and taken.isdisjoint(slip.edits)
                and len(chosen.get(source.sched_model, ())) < EACH_MODEL
            ):
                taken.update(slip.edits)
                chosen.setdefault(source.sched_model, []).append(slip)
    after = named(with_slips(model, chosen), rule) if chosen else set()
    return {
        (name, slip.names[0]): not after.isdisjoint((name, each) for each in slip.names)
        for sched_model, slips in chosen.items()
        for name in [sched_model.declared.name]
        for slip in slips
    }


@pytest.mark.parametrize("kind", RULE_OF_SLIP)
def test_nine_in_ten_are_found(kind):
    found = {key: hit for target in ("X86", "AArch64") for key, hit in sow(target, kind).items()}
    missed = [key for key, hit in found.items() if not hit]
    print(f"{kind}: found {len(found) - len(missed)} of {len(found)}; missed {missed[:12]}")
    assert found
    assert len(missed) <= 0.1 * len(found)
