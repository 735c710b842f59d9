"""What an opcode's operands hold, in words, and the faults that consist in reading one."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from schedpred import ast, logic
from schedpred.check.faults import Fault, Witness
from schedpred.check.naming import few, label, names_of, place_of, structure
from schedpred.check.steps import EvaluationStep, Visit
from schedpred.check.survey import Survey
from schedpred.instruction import Form
from schedpred.interpret.phrasing import some
from schedpred.logic import Expr, all_of
from schedpred.support.errors import Location, Problem
from schedpred.support.grouping import group_by
from schedpred.target.slots import Slot


def assumed_kind(node: ast.Condition) -> str:
    """What llvm-tblgen's C++ takes the node's operands to be, or "" if it only asks."""
    return node.assumes if isinstance(node, ast.OperandCheck) else ""


def physical(expr: Expr) -> Expr:
    """None of the operands that `expr` reads is a virtual register."""
    indices = (index for atom in logic.atoms(expr) for index in logic.operands_read(atom))
    return all_of(logic.negate(logic.IsVirtual(index)) for index in indices)


def differ(first: Expr, second: Expr) -> Expr:
    return logic.any_of(all_of([a, logic.negate(b)]) for a, b in ((first, second), (second, first)))


def contents(slot: Slot) -> str:
    """Such as "an immediate, 0 to 1" or "V0 or no register"."""
    if not slot.kind_known:
        return "of a kind that is not known"
    if slot.kinds[0] == "imm":
        runs = [f"{low} to {high}" if low < high else str(low) for low, high in slot.values]
        return f"an immediate in {{{some(runs, 4)}}}" if slot.values_known else "an immediate"
    text = f"a register of {slot.reg_class}" if slot.reg_class else "a register"
    if slot.registers and len(slot.registers) <= 2:
        text = " or ".join(slot.registers)
    text = f"the implicit {text}" if slot.implicit and slot.registers else text
    text = f"{text} or no register" if slot.no_register else text
    return text if slot.tied_to is None else f"{text}, tied to operand {slot.tied_to}"


def operand_fact(survey: Survey, opcode: str, form: Form, index: int) -> str:
    slot = survey.layouts.of(opcode, form, sure=True).slot(index)
    if slot is None:
        return f"{opcode} has no operand {index}"
    return f"operand {index} of {opcode} is {contents(slot)}"


def wrong_mapper(survey: Survey, visit: Visit, index: int) -> str | None:
    """How the check's mapper and its operand disagree, if both encodings are known."""
    node = visit.step.node
    if not isinstance(node, ast.ImmediateCheck):
        return None
    field = survey.model.meanings.mappers.get(node.mapper)
    if not (isinstance(field, logic.BitField) and field.encoding):
        return None
    slot = survey.layouts.of(visit.opcode, visit.form, sure=True).slot(index)
    if slot is None or slot.encoding in ("", field.encoding):
        return None
    return f"{node.mapper} decodes '{field.encoding}', but the operand is '{slot.encoding}'"


def decided(step: EvaluationStep, opcode: str) -> Hashable:
    """The cause of what follows from a check that means nothing on this opcode."""
    return "decided", step.site, opcode


def records_of(visits: Sequence[Visit]) -> list[str]:
    """The predicates from the inside out, and then the variants and hooks that use them."""
    steps = dict.fromkeys(visit.step for visit in visits)
    trails = [node for step in steps for node in reversed(step.trail)]
    uses = {use: None for visit in visits for use in visit.uses}
    return names_of([*trails, *(holder for use in uses for holder in use.holders)])


def place_of_check(visit: Visit) -> Location | None:
    return place_of([*visit.uses[0].holders, *visit.step.trail])


class Misread(NamedTuple):
    """A read goes wrong when `condition` holds. `problem` ends a sentence about the opcodes."""

    condition: Expr
    problem: str
    # A wider cause than the predicate, if one is known.
    cause: Hashable = None


class _Hit(NamedTuple):
    visit: Visit
    misread: Misread
    witness: Witness


def misreads(
    survey: Survey, judge: Callable[[Visit, int], Misread | None], always: bool = True
) -> Iterator[Fault]:
    """A fault for each operand of each predicate that `judge` objects to and that is reachable.

    With `always`, such a read is wrong for every instruction of the opcode.
    """
    hits = group_by(
        ((hit.visit.step.owner.identity, index), hit)
        for visit, index in survey.reads
        if (misread := judge(visit, index)) and (hit := _reached(survey, visit, misread))
    )
    if not hits:
        return
    wrong = {(hit.visit.step.site, hit.visit.opcode) for each in hits.values() for hit in each}
    fits_some = {v.step.site for v, _ in survey.reads if (v.step.site, v.opcode) not in wrong}
    for (owner, index), found in hits.items():
        visits = [hit.visit for hit in found]
        first, misread, witness = found[0]
        step = first.step
        alike = [hit.visit.opcode for hit in found if hit.misread.problem == misread.problem]
        causes: list[Hashable] = [("read", owner, index), ("read", owner, step.site)]
        if always:
            causes += (decided(each.step, each.opcode) for each in visits)
        if step.site not in fits_some and misread.cause:
            causes.append(misread.cause)
        bindings = _bindings(visits)
        place, notes = place_of_check(first), bindings
        # A check that suits other opcodes is right, and the list that holds these is wrong.
        if always and step.site in fits_some and bindings and not step.owner.depends_on_opcode:
            place, notes = (
                bindings[0].location,
                [Problem("the check is here", place), *bindings[1:]],
            )
        through = "" if step.owner is step.named else f", reached through {label(step.owner)},"
        yield Fault(
            message=f"{step.describe()}{through} reads operand {index} of {few(sorted(alike))}"
            f"{misread.problem}",
            place=place,
            subject=structure(step.node),
            records=records_of(visits),
            affected=[each for visit in visits for each in visit.affected()],
            causes=causes,
            notes=notes,
            witness=witness,
        )


def _bindings(visits: Sequence[Visit]) -> list[Problem]:
    """The lists that hold these opcodes, the one with the most first."""
    by_place = group_by(
        (use.binding(each.opcode).location, each.opcode)
        for each in visits
        for use in each.uses
        if use.sched_model
    )
    places = sorted(by_place, key=lambda place: -len(set(by_place[place])))
    return [Problem(f"applied to {few(by_place[place])} here", place) for place in places]


def _reached(survey: Survey, visit: Visit, misread: Misread) -> _Hit | None:
    conditions = {
        use: all_of([use.reached, visit.step.reached, misread.condition]) for use in visit.uses
    }
    uses = [
        use for use, each in conditions.items() if survey.happens(each, visit.opcode, visit.form)
    ]
    if not uses:
        return None
    witness = uses[0].witness(conditions[uses[0]], visit.opcode)
    return _Hit(Visit(visit.step, visit.opcode, visit.form, uses), misread, witness)
