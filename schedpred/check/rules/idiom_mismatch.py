from collections.abc import Iterator

from schedpred import ast, logic
from schedpred.check.faults import Affected, Fault, Witness
from schedpred.check.naming import few, label, names_of, unwrapped
from schedpred.check.operands import decided
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.uses import Use
from schedpred.logic import Expr, all_of, any_of, negate
from schedpred.support.errors import Problem
from schedpred.support.grouping import group_by


def _is_idiom_arm(survey: Survey, use: Use, idiom_predicates: set[ast.Condition]) -> bool:
    """It asks for one register twice, and costs nothing or has the predicate of a hook's class."""
    if not (isinstance(use.variant, ast.SchedWriteVariant) and use.sched_model and use.resolved):
        return False
    pairs = [atom for atom in logic.atoms(use.holds) if isinstance(atom, logic.SameReg)]
    first_input = survey.model.target.opcodes[use.opcodes[0]].num_defs
    same_inputs = any_of(pair for pair in pairs if pair.index >= first_input)
    if same_inputs == logic.FALSE:
        return False
    leaves = use.sched_model.resolver.leaves_of(use.resolved)
    free = {leaf.sched_class.latency for leaf in leaves} == {0}
    return (free or unwrapped(use.condition) in idiom_predicates) and survey.never(
        all_of([use.holds, negate(same_inputs)]), use.opcodes[0], use.form
    )


def _unlisted(survey: Survey, use: Use, opcode: str) -> Expr:
    model = survey.model
    said = (
        clause.condition
        for hook in ast.IDIOM_HOOKS
        if hook in model.hooks
        for clause in model.clauses(hook, use.sched_model, opcode, use.form)
    )
    return all_of([use.taken, negate(any_of(said))])


def find(survey: Survey) -> Iterator[Fault]:
    idioms = [
        use
        for use in survey.classes
        if isinstance(hook := use.holders[0], ast.STIPredicate)
        and hook.declaration.name in ast.IDIOM_HOOKS
    ]
    if not idioms:
        return  # The target does not use the hooks.
    predicates = {use.condition for use in idioms}
    misses = group_by(
        ((use.sched_model, use.holders[0].identity), (use, opcode))
        for use in survey.arms
        if _is_idiom_arm(survey, use, predicates)
        for opcode in use.opcodes
        if survey.happens(_unlisted(survey, use, opcode), opcode, use.form)
    )
    for (sched_model, _), found in misses.items():
        use, opcode = found[0]
        opcodes = sorted({opcode for _, opcode in found})
        own = [each for each in idioms if each.sched_model is sched_model]
        yield Fault(
            message=f"{label(use.holders[0])} treats {few(opcodes)} as a zero idiom, but neither "
            f"{' nor '.join(ast.IDIOM_HOOKS)} does",
            place=use.binding(opcode).location,
            subject="",
            records=names_of([*use.holders, unwrapped(use.condition)]),
            affected=[Affected(sched_model, opcode, use.form) for use, opcode in found],
            causes=[("unlisted", sched_model, opcode) for opcode in opcodes],
            suspects=[
                decided(step, opcode)
                for each in own
                if opcode in each.opcodes
                for step in survey.steps.of(each.condition, opcode, each.form)
            ],
            notes=[Problem("the model's idioms", each.holders[0].location) for each in own[:1]],
            witness=Witness(_unlisted(survey, use, opcode), opcode, use.form),
        )


rule = Rule(
    name="idiom-mismatch",
    severity="warning",
    finds="A zero-idiom variant for an opcode that the hooks do not list.",
    why="The instruction gets the idiom's latency and still waits for its inputs, so llvm-mca "
    "shows a dependency chain that the model says is broken.",
    fix="Add the opcode to a DepBreakingClass with the variant's predicate, or take it out of the "
    "InstRW.",
    example="""
        Free, Alu = SchedWriteRes("Free", latency=0), SchedWriteRes("Alu")
        SameInputs = CheckSameRegOperand(1, 2)
        Zero = SchedWriteVariant("Zero", [SchedVar(SameInputs, Free), SchedVar(NoSchedPred, Alu)])
        idioms = IsZeroIdiomFunction([DepBreakingClass("PXORrr", SameInputs)])
        rules = [InstRW(Zero, "PXORrr PSUBDrr"), idioms]
        model = Model("X86", [SchedMachineModel("Core", "btver2", rules)])
    """,
    mend=('Class("PXORrr"', 'Class("PXORrr PSUBDrr"'),
    find=find,
    judges_predicates=True,
    consequence=True,
)
