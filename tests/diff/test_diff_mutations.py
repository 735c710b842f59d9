"""Random edits to predicates. The judge is evaluation on sampled instructions, not the solver.

Edits to figures are judged by llvm-tblgen, in against_llvm/test_diff_against_tblgen.py.
"""

import random
from functools import cache

import pytest

from schedpred import ast as a
from schedpred.decode import KIND_OF_FORM, decode, format_inst
from schedpred.diff.compare import compare_models
from schedpred.diff.results import HookAnswer
from schedpred.frontend.loading import load_model
from schedpred.instruction import FORMS
from schedpred.interpret.evaluate import compile_test
from schedpred.query.answers import Evaluator
from support.edits import edit, edited, rewrite
from support.libllvm import root_td
from support.samples import random_inst

# The model, a seed and the number of edits.
RUNS = [(name, seed, 125) for name in ("znver", "exynos_m3") for seed in (1, 2)]
RUNS += [(target, 3, 60) for target in ("X86", "AArch64", "ARM", "RISCV", "PPC")]


@cache
def real(name):
    return load_model(name if name.islower() else root_td(21, name))


def answers(evaluator, inst, names):
    verdict = evaluator.verdict(inst)
    said = {
        hook: HookAnswer(value, verdict.masks.get(hook)) for hook, value in verdict.hooks.items()
    }
    for name in names:
        condition = evaluator.condition(evaluator.model.predicates[name], inst.opcode, inst.form)
        said[name] = compile_test(condition)(inst)
    return said | {"variant": verdict.resolution}


def differ(subject, old, new):
    if subject == "variant":
        # The number of an arm and the names of its writes are no part of its meaning.
        old, new = (each.figures.as_json() | {"writes": [], "origin": []} for each in (old, new))
    return old != new


def replayed_as_reported(replayed, change):
    """A resolution's figures compare by identity, so they are compared by their JSON."""
    sides = [*replayed, change.witness.old, change.witness.new]
    if change.kind == "variant":
        sides = [(each.variants, each.figures.as_json()) for each in sides]
    return sides[:2] == sides[2:]


def touched(old, new):
    """The CPUs, opcodes and predicates of the declarations that are not shared."""
    ids = [{node.identity for node in model.nodes} for model in (old, new)]
    fresh = [
        node
        for model, other in ((old, ids[1]), (new, ids[0]))
        for node in model.nodes
        if node.identity not in other
    ]
    opcodes = {opcode for node in fresh for opcode in getattr(node, "opcodes", ())}
    names = [
        n for n, p in new.predicates.items() if p.identity not in ids[0] and n in old.predicates
    ]
    names = [n for n in names if getattr(new.predicates[n], "name", n) == n]
    for name in names:
        opcodes.update(old.lowering.mentioned(old.predicates[name]))
    changed = [
        p for p in old.sched_models if p.declared.identity not in ids[1]
    ] or old.sched_models[-1:]
    if any(isinstance(node, a.WriteRes | a.SchedAlias) for node in fresh):
        opcodes.update(opcode for sched_model in changed for opcode in sched_model.variant_trees)
    variants = {node.name for node in fresh if isinstance(node, a.SchedVariant)}
    for sched_model in changed if variants else ():
        trees = sched_model.variant_trees.items()
        opcodes.update(op for op, tree in trees if variants & {v.name for v in tree.variants})
    return [sched_model.cpus[0] for sched_model in changed], sorted(opcodes), names


def assert_valid(model, inst):
    target = model.target
    for operand, info in zip(inst.operands, target.opcodes[inst.opcode].operands, strict=False):
        physical = operand.kind == "reg" and operand.value and not operand.value.startswith("%")
        if physical and info.reg_class and "." not in info.type:
            assert operand.value in target.register_classes[info.reg_class], inst
        if physical and info.tied_to is not None:
            assert operand.value == inst.operands[info.tied_to].value, inst
    assert len(inst.operands) >= len(target.opcodes[inst.opcode].operands)


@pytest.mark.parametrize(("name", "seed", "edits"), RUNS)
def test_every_edit_that_changes_an_answer_is_reported_and_replays(name, seed, edits):
    old, seeded, noticed = real(name), random.Random(seed), 0
    for _ in range(edits):
        new = edited(seeded, old, edit)
        comparison = compare_models(old, new)
        assert not comparison.undecided
        for change in (each for each in comparison.changes if each.kind != "timing"):
            example = change.witness.example
            text, kind = format_inst(example), KIND_OF_FORM[example.form]
            ((item,),) = (batch.items for batch in decode(new.target, text, kind))
            # As an MCInst, a RISC-V vector pseudo is the real instruction that takes its class.
            named = item.inst.scheduled_as if change.kind == "variant" else item.inst.opcode
            assert named in change.opcodes
            if change.usual:
                assert_valid(new, item.inst)
            subject = "variant" if change.kind == "variant" else change.subject
            names = [subject] * (change.kind == "predicate")
            replayed = [
                answers(Evaluator(m, change.cpus[0]), item.inst, names)[subject] for m in (old, new)
            ]
            assert replayed_as_reported(replayed, change), change
            assert change.rests_on or differ(subject, *replayed), change

        cpus, opcodes, names = touched(old, new)
        sampled = seeded.sample(opcodes, min(len(opcodes), 12))
        insts = [
            random_inst(seeded, old, op, form) for op in sampled for form in FORMS for _ in range(6)
        ]
        seen = False
        for cpu in cpus[:2]:
            sides = Evaluator(old, cpu), Evaluator(new, cpu)
            for inst in insts:
                before, after = (answers(side, inst, names) for side in sides)
                for subject in (each for each in before if differ(each, before[each], after[each])):
                    seen = True
                    if subject in names and subject not in new.functions:
                        # A named predicate is reported on the opcodes that the model asks it about.
                        assert subject in {change.subject for change in comparison.changes}
                        continue
                    assert any(
                        subject in (change.subject, change.kind.replace("timing", "variant"))
                        and cpu in change.cpus
                        and inst.opcode in change.opcodes
                        and inst.form in change.forms
                        and compile_test(change.condition)(inst) is not False
                        for change in comparison.changes
                    ), (subject, cpu, inst, before[subject], after[subject])
        noticed += seen
    assert noticed > edits / (4 if name.islower() else 10)


@pytest.mark.parametrize(("name", "seed", "edits"), RUNS)
def test_no_rewrite_is_reported(name, seed, edits):
    old, seeded = real(name), random.Random(seed)
    for _ in range(edits // 5):
        new = old
        for _ in range(5):
            new = edited(seeded, new, rewrite)
        comparison = compare_models(old, new)
        assert comparison.found_nothing(), comparison
