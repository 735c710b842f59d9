"""The hooks and TII predicates of a model as one C++ file, in sections that macros select."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain

from msgspec import Struct

from schedpred import ast, logic
from schedpred.emit.fusion import fusion_functions
from schedpred.emit.layout import comment_lines
from schedpred.emit.templating import render
from schedpred.equivalence import (
    Cases,
    Clauses,
    Dispatch,
    call_order,
    callees,
    function_cases,
    hook_cases,
)
from schedpred.expander import WIDTH, Expander
from schedpred.instruction import FORMS, Form
from schedpred.language.node import Node
from schedpred.logic import FALSE, TRUE
from schedpred.sema.binding import BoundModel
from schedpred.support.errors import SchedpredError
from schedpred.target.description import Target


class SwitchCase(Struct):
    opcodes: list[str]
    cpus: str
    lines: list[str]


class Function(Struct):
    name: str
    parameters: str
    suffix: str
    prologue: list[str]
    cases: list[SwitchCase]
    default: list[str]
    # The processor IDs that its body compares with.
    processor_ids: set[int]


def emit_cpp(
    model: BoundModel,
    cpus: Iterable[str] = (),
    forms: Sequence[Form] = FORMS,
    subtarget_class: str | None = None,
) -> str:
    target = model.target
    subtarget_class = subtarget_class or f"{target.name}GenSubtargetInfo"
    if not re.fullmatch(r"[A-Za-z_]\w*(::[A-Za-z_]\w*)*", subtarget_class, re.ASCII):
        raise SchedpredError(f"{subtarget_class!r} is no C++ class name")
    for unknown in model.lowering.reach(*_emitted(model), *model.model.fusions):
        if isinstance(unknown, ast.UnknownPredicate):
            unknown.refuse(f"cannot emit {unknown.description}: its meaning is not known")
    cpus = model.select_cpus(cpus)
    for each in model.all(ast.ProcessorModel):
        if each.name in cpus and target.processors[each.name].added:
            each.refuse(
                f"C++ needs LLVM's processor ID, and {target.name} has no {each.name} yet. Add "
                "it to your tree with --format td and give that tree as --target, or use --cpu"
            )
    sched_models = list({each.id: each for each in map(model.sched_model, cpus)}.values())
    order = _in_order(model)
    hooks = {
        form: [
            _hook(target, each, hook_cases(model, each.name, sched_models, form), form)
            for each in order
            if isinstance(each, ast.STIPredicateDecl) and (form == "mi" or each.expand_for_mc)
        ]
        for form in forms
    }
    return render(
        "hooks.inc.j2",
        target=target.name,
        required_version=target.llvm_version if target.shipped else None,
        subtarget_class=subtarget_class,
        hooks=hooks,
        fusions=sorted(fusion_functions(model), key=lambda each: each.name)
        if "mi" in forms
        else [],
        processors={form: _processors(target, functions) for form, functions in hooks.items()},
        helpers={
            form: [
                _helper(target, each, function_cases(model, each, form), form)
                for each in order
                if isinstance(each, ast.TIIPredicate)
            ]
            for form in forms
        },
    )


def _in_order(model: BoundModel) -> list[ast.TIIPredicate | ast.STIPredicateDecl]:
    """By name, each after those that it calls. The order of their lines may not be known."""
    ordered: dict[tuple[type, str], ast.TIIPredicate | ast.STIPredicateDecl] = {}

    def visit(functions: Iterable[ast.TIIPredicate | ast.STIPredicateDecl]) -> None:
        for each in sorted(functions, key=lambda function: function.name):
            if (type(each), each.name) not in ordered:
                visit(callees(model, each))
                ordered[type(each), each.name] = each

    visit(call_order(model))
    return list(ordered.values())


def _processors(target: Target, hooks: Iterable[Function]) -> list[tuple[str, int]]:
    """Each CPU whose processor ID the hooks rely on, with its name as a C++ string literal."""
    ids = sorted({id for hook in hooks for id in hook.processor_ids})
    cpus = ((cpu, id) for id in ids for cpu in target.cpus_by_id[id])
    return [(_string_literal(cpu), id) for cpu, id in cpus if not target.processors[cpu].added]


def _string_literal(text: str) -> str:
    escaped = re.sub(rb"[^\w.+-]", lambda byte: b"\\%03o" % ord(byte[0]), text.encode())
    return f'"{escaped.decode()}"'


def _emitted(model: BoundModel) -> list[Node]:
    return [*model.functions.values(), *model.declared_hooks.values(), *model.all(ast.STIPredicate)]


def _hook(target: Target, hook: ast.STIPredicateDecl, cases: Cases, form: Form) -> Function:
    function = _Body(target, by_pointer=form == "mi").function(hook.name, cases)
    uses = _variables(cases)
    parameters = [("const MCInst &" if form == "mc" else "const MachineInstr *", "MI")]
    if hook.updates_opcode_mask:
        parameters.append(("APInt &", "Mask"))
    if form == "mc":
        parameters.append(("unsigned ", "ProcessorID"))
    function.parameters = _parameters(parameters, uses)
    function.suffix = " const override" if hook.overrides else " const"
    if form == "mi" and "ProcessorID" in uses:
        function.prologue.append("const unsigned ProcessorID = getSchedModel().getProcessorID();")
    if form == "mi" and "TII" in uses:
        function.prologue.append(_instr_info(target, "getInstrInfo()"))
    if form == "mc" and "MCII" in uses:
        function.prologue.append("const MCInstrInfo *MCII = Info;")
    return function


def _helper(target: Target, helper: ast.TIIPredicate, cases: Cases, form: Form) -> Function:
    function = _Body(target, by_pointer=False).function(helper.name, cases)
    uses = _variables(cases)
    function.parameters = _parameters(
        [("const MCInst &" if form == "mc" else "const MachineInstr &", "MI")], uses
    )
    if form == "mi" and "TII" in uses:
        function.prologue.append(_instr_info(target, "MI.getMF()->getSubtarget().getInstrInfo()"))
    if form == "mc" and "MCII" in uses:
        helper.refuse(
            f"{helper.name} calls a function that takes an MCInstrInfo, which a TII predicate on "
            "MCInst is not given; emit with --form mi, or call it from a hook or a variant"
        )
    return function


def _instr_info(target: Target, getter: str) -> str:
    return f"const auto *TII = static_cast<const {target.name}InstrInfo *>({getter});"


def _variables(cases: Cases) -> set[str]:
    """The parameters and locals that the function's body uses."""
    special = [clauses for rule in cases.groups for _, clauses in rule.by_sched_models]
    used = {"MI", "ProcessorID"} if special else {"MI"} if cases.groups else set()
    for clause in set(chain(cases.default, *special, *(rule.otherwise for rule in cases.groups))):
        if clause.mask is not None:
            used.add("Mask")
        if any(not isinstance(atom, logic.Opaque) for atom in logic.atoms(clause.condition)):
            used.add("MI")
        for code in logic.opaque_parts(clause.condition):
            used.update(re.findall(r"\w+", re.sub(r"//.*", "", code)))
    return used


def _parameters(parameters: list[tuple[str, str]], uses: set[str]) -> str:
    # An unused parameter goes unnamed, or -Wextra would warn.
    return ", ".join(type + (name if name in uses else f"/*{name}*/") for type, name in parameters)


class _Body:
    """Writes the statements of one function."""

    def __init__(self, target: Target, by_pointer: bool) -> None:
        self._target = target
        self._expander = Expander(target.namespace, by_pointer)
        self._clauses = cache(self._write_clauses)
        self._cpus = cache(self._name_cpus)

    def function(self, name: str, cases: Cases) -> Function:
        written = [
            SwitchCase(
                list(map(self._target.enumerator, opcodes)),
                self._cpus(frozenset(id for ids, _ in rule.by_sched_models for id in ids), 6),
                list(self._rule(rule, cases.default)),
            )
            for rule, opcodes in cases.groups.items()
        ]
        # By what a case does and not by its opcodes, so that a new opcode moves no case.
        written.sort(key=lambda case: case.lines)
        ids = {id for rule in cases.groups for ids, _ in rule.by_sched_models for id in ids}
        return Function(name, "", "", [], written, self._clauses(cases.default, 2), ids)

    def _rule(self, rule: Dispatch, default: Clauses) -> Iterator[str]:
        for ids, clauses in rule.by_sched_models:
            for position, id in enumerate(ids):
                start = "    if (" if position == 0 else "        "
                end = ") {" if position == len(ids) - 1 else " ||"
                yield f"{start}ProcessorID == {id}{end} // {self._cpus(frozenset([id]), 8)}"
            yield from self._clauses(clauses, 6)
            yield "    }"
        yield from ["    break;"] if rule.otherwise == default else self._clauses(rule.otherwise, 4)

    def _name_cpus(self, ids: frozenset[int], column: int) -> str:
        """The CPUs of these processor IDs, safe in a `//` comment."""
        names = ", ".join(cpu for id in sorted(ids) for cpu in self._target.cpus_by_id[id])
        return f"\n{' ' * column}// ".join(comment_lines(names or "every CPU", WIDTH - 35))

    def _write_clauses(self, clauses: Clauses, column: int) -> list[str]:
        return [" " * column + line for line in self._statements(clauses, column)]

    def _statements(self, clauses: Clauses, column: int) -> Iterator[str]:
        for position, clause in enumerate(clauses):
            if clause.mask:
                # llvm-mca passes an APInt of one bit, which would truncate a plain integer.
                yield f"Mask = APInt(64, {clause.mask:#x}u);"
            elif clause.mask is not None:
                yield "Mask.clearAllBits();"
            if position == len(clauses) - 1 or clause.condition == TRUE:
                yield f"return {self._expander.expand(clause.condition, column + len('return '))};"
                return
            if clause.condition != FALSE:
                yield f"if ({self._expander.expand(clause.condition, column + len('if ('))})"
                yield "  return true;"
        yield "return false;"
