from collections.abc import Iterator

from schedpred.check.faults import Affected, Fault, Witness
from schedpred.check.fusion_faults import miscompiled_fusions
from schedpred.check.naming import few, label, names_of, place_of, structure
from schedpred.check.operands import differ
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.uses import Use
from schedpred.instruction import FORMS
from schedpred.language.node import Node
from schedpred.logic import Opaque, all_of
from schedpred.sema.binding import SchedModel
from schedpred.sema.miscompiles import Miscompile, as_built, expanded_in, miscompiles
from schedpred.sema.sched_model import Path
from schedpred.sema.tblgen_order import reorderings
from schedpred.support.grouping import group_by


def _trail(holder: Node, node: Node) -> list[Node]:
    """From `holder` down to `node`; empty if it is not there."""
    if holder is node:
        return [node]
    below = next(filter(None, (_trail(child, node) for child in holder.children)), [])
    return [holder, *below] if below else []


def _witness(survey: Survey, holder: Node, uses: list[Use]) -> Witness | None:
    """An instruction that llvm-tblgen's C++ gets wrong, if one is sure."""
    if (condition := expanded_in(holder)) is None:
        return None
    built, lower = {form: as_built(condition, form) for form in FORMS}, survey.model.lowering.lower
    for use in uses:
        opcode = use.opcodes[0]
        wrong = all_of([use.reached, differ(use.holds, lower(built[use.form], opcode, use.form))])
        if survey.happens(wrong, opcode, use.form):
            return Witness(wrong, opcode, use.form)
    return None


def _declaration(survey: Survey, found: list[Miscompile]) -> Fault:
    first = found[0]
    holders = {each.holder.identity for each in found}
    forms = {form for each in found for form in each.forms}
    uses = [use for use in survey.uses if use.holders[-1].identity in holders and use.form in forms]
    own = [use for use in uses if use.holders[-1] is first.holder]
    trail = [*(own[0].holders[:-1] if own else ()), *_trail(first.holder, first.node)]
    nodes = [node for each in found for node in reversed(_trail(each.holder, each.node))]
    names = names_of([*nodes, *(holder for use in uses for holder in use.holders)])
    return Fault(
        message=f"in {names[0] if names else label(first.node)}, llvm-tblgen {first.effect}",
        place=place_of(trail),
        subject=structure(first.node),
        records=names,
        affected=[each for use in uses for each in use.affected()],
        witness=_witness(survey, first.holder, own),
        fix=f"{first.remedy[0].upper()}{first.remedy[1:]}.",
    )


def _arms(path: Path | None) -> str:
    choices = path.leaf.choices if path else ()
    return (
        " with ".join(f"arm {each.number} of {each.variant.name}" for each in choices) or "no arm"
    )


def _products(survey: Survey, sched_model: SchedModel) -> Iterator[Fault]:
    lower = survey.model.lowering.lower
    for tree, opcodes in group_by((t, op) for op, t in sched_model.variant_trees.items()).items():
        if all(len(leaf.choices) < 2 for leaf in tree.leaves):
            continue
        variants = [each.variant for each in tree.branches]
        guards = [arm.case.predicate for each in tree.branches for arm in each.all_arms()]
        alike = group_by(
            (
                (form, tuple(lower(each, opcode, form) for each in guards)),
                opcode,
            )
            for opcode in opcodes
            for form in FORMS
        )
        wrong = [
            (Witness(reordering.condition, opcode, form), reordering)
            for (form, lowered), members in alike.items()
            # Nothing is sure of a product with C++ in it, and such products are the largest.
            if not any(isinstance(each, Opaque) for each in lowered)
            for reordering in reorderings(sched_model, members[0], form)
            for opcode in members
            if survey.happens(reordering.condition, opcode, form)
        ]
        if wrong:
            witness, first = wrong[0]
            yield Fault(
                message=f"llvm-tblgen tests the product of these variants out of order: for "
                f"{few(each.opcode for each, _ in wrong)} it takes {_arms(first.built)} where the "
                f"model says {_arms(first.declared)}",
                place=tree.rules[-1].location,
                subject="product",
                records=names_of(variants),
                affected=[Affected(sched_model, each.opcode, each.form) for each, _ in wrong],
                causes=[("product", *names_of(variants))],
                witness=witness,
                fix="Make the predicates of each variant exclude each other, or nest one variant "
                "in the other.",
            )


def find(survey: Survey) -> Iterator[Fault]:
    by_node = group_by(
        ((each.node.identity, each.effect), each) for each in miscompiles(survey.model)
    )
    yield from miscompiled_fusions(survey)
    yield from (_declaration(survey, found) for found in by_node.values())
    for sched_model in survey.model.sched_models:
        yield from _products(survey, sched_model)


rule = Rule(
    name="tblgen-miscompile",
    severity="error",
    finds="A declaration that llvm-tblgen would build wrongly: a lost negation, a truncated "
    "constant or mask, an ignored mapper, a product of variants out of order.",
    why="The C++ in LLVM does something other than what the model says, or does not compile.",
    fix="Say the same in a form that llvm-tblgen builds rightly. The finding names one.",
    example="""
        Locked = CheckFunctionPredicate("X86_MC::hasLockPrefix", "X86InstrInfo::hasLockPrefix")
        Unlocked = CheckNot(Locked)
        IsPlain = TIIPredicate("isPlainSwap", CheckOpcode("CMPXCHG8B") & Unlocked)
        model = Model("X86", predicates=[IsPlain])
    """,
    mend=("CheckNot(Locked)", "CheckNot(CheckAll([Locked, TruePred]))"),
    find=find,
    judges_predicates=True,
)
