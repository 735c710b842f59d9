"""Finds every error in a model before anything reads it."""

import linecache
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from schedpred import ast
from schedpred.equivalence import call_order
from schedpred.instruction import FORMS
from schedpred.language.cpp_keywords import CPP_KEYWORDS
from schedpred.language.node import MAX_CONDITION_SIZE, MAX_DEPTH, Node, walk
from schedpred.sema.binding import BoundModel
from schedpred.sema.definitions import NoClassError
from schedpred.sema.fusion_errors import fusion_errors, unknown_operand_names
from schedpred.sema.model import Model
from schedpred.sema.processors import processor_problems, with_added_cpus
from schedpred.sema.validate_machine import machine_problems
from schedpred.support.errors import Location, Problem, SchedpredError, unknown_name
from schedpred.target.description import Target
from schedpred.target.meanings import Meanings
from schedpred.target.type_variables import misfit

MAX_OPERAND_INDEX = 65_535
MAX_MASK_BIT = 63
# Near names take a search each, and a model of another target has hundreds of unknown ones.
MAX_SUGGESTIONS = 20


def bind(model: Model, target: Target, meanings: Meanings | None = None) -> BoundModel:
    _raise(_misplaced(model))
    bound = BoundModel(model, with_added_cpus(model, target), meanings)
    fields = FieldChecks(bound)
    bound.lowering.prepare(bound.all(ast.InstRW))
    _raise(
        [
            *(problem for node in bound.nodes for problem in fields.check(node)),
            *_duplicate_names(bound),
            *processor_problems(model, target),
            *_processor_clashes(bound),
            *_caught(_raise, machine_problems(bound)),
            *_overlaps(bound),
            *fusion_errors(bound),
            *_caught(_check_calls, bound),
        ]
    )
    # These follow names and calls, which are sound only now.
    _raise([*_missing_operand_names(bound), *_endless_aliases(bound)])
    _raise(unknown_operand_names(bound))
    return bound


def check_deferred(declarations: Sequence[Node], model: Model) -> None:
    """`bind` has not seen these. They may use only the predicates that it has."""
    assert isinstance(model.target, Target)
    bound = BoundModel(model, model.target)
    fields, seen = FieldChecks(bound), {each.identity for each in bound.nodes}
    problems = [
        Problem(f"{each!r} is no declaration", model.location)
        for each in declarations
        if not isinstance(each, ast.Declaration | ast.TargetDeclaration)
    ]
    for node in walk(declarations):
        if node.identity not in seen:
            if isinstance(node, ast.Condition | ast.STIPredicate | ast.Deferred):
                problems.append(Problem(f"{node!r} is out of place", model.location))
            elif not isinstance(node, ast.InstRW | ast.Instregex):
                problems += fields.check(node)
            elif isinstance(node, ast.InstRW):
                problems += fields.known_opcodes(node.opcodes, node)
    _raise(problems)


def _raise(problems: Iterable[Problem]) -> None:
    if found := sorted(problems, key=lambda problem: problem.location or Location("")):
        raise SchedpredError(*found)


def _caught(action: Callable[..., object], *arguments: object) -> Sequence[Problem]:
    try:
        action(*arguments)
    except SchedpredError as error:
        return error.problems
    return ()


def _misplaced(model: Model) -> Iterator[Problem]:
    kinds = {
        "sched_models": ast.SchedMachineModel,
        "predicates": ast.Condition,
        "hooks": ast.STIPredicateDecl,
        "fusions": ast.FusionBase,
    }
    for field, kind in kinds.items():
        given = getattr(model, field)
        if not isinstance(given, list | tuple) or not all(isinstance(each, kind) for each in given):
            yield Problem(f"Model: {field} takes a list of {kind.__name__}", model.location)
    if not isinstance(model.meanings, Meanings):
        yield Problem("Model: meanings takes Meanings", model.location)


class FieldChecks:
    """One method for each field name, so that a new kind of node is checked without more code."""

    def __init__(self, model: BoundModel) -> None:
        self._model = model
        self._suggestions_left = MAX_SUGGESTIONS

    def check(self, node: Node) -> Iterator[Problem]:
        for field in node.__struct_fields__:
            if check := getattr(self, f"_{field}", None):
                for found in check(getattr(node, field), node):
                    yield Problem(found, node.location) if isinstance(found, str) else found

    def _known(
        self, kind: str, names: Iterable[str], known: Mapping[str, object], node: Node
    ) -> Iterator[Problem]:
        for name in names:
            if name not in known:
                self._suggestions_left -= 1
                near = known if self._suggestions_left >= 0 else ()
                message = unknown_name(kind, name, near, f"in {self._model.target.name}")
                yield Problem(message, _where_spelled(name, node.location))

    def _opcodes(self, opcodes: tuple[Any, ...], node: Node) -> Iterator[Problem | str]:
        if not opcodes:
            yield f"{type(node).__name__} has an empty opcode list"
        yield from self.known_opcodes(opcodes, node)
        yield from _caught(self._model.lowering.members, opcodes)

    _listed = _left_out = _opcodes

    def known_opcodes(self, opcodes: object, node: Node) -> Iterator[Problem]:
        return self._known("opcode", ast.names_in(opcodes), self._model.target.opcodes, node)

    def _patterns(self, patterns: tuple[str, ...], node: Node) -> Iterator[str]:
        matching = self._model.lowering.instregex.matching
        for pattern in patterns:
            if not (_caught(matching, pattern) or matching(pattern)):
                yield f"the instregex {pattern!r} matches no opcode"

    def _through(self, search: str, node: Node) -> Iterator[str]:
        if search not in ("", "alias", "target"):
            yield unknown_name("search", search, ("alias", "target"))

    def _register(self, name: str, node: Node) -> Iterator[Problem]:
        return self._known("register", [name], self._model.target.registers, node)

    def _feature(self, name: str, node: Node) -> Iterator[Problem]:
        return self._known("feature", [name], self._model.target.features, node)

    def _cpus(self, cpus: tuple[str, ...], node: Node) -> Iterator[Problem | str]:
        if not cpus:
            yield "SchedMachineModel names no CPU"
        yield from self._known("CPU", cpus, self._model.target.processors, node)

    def _delegates(self, delegates: tuple[Any, ...], node: Node) -> Iterator[str]:
        for name in ast.names_in(delegates):
            if name not in self._model.declared_hooks:
                yield unknown_name("hook", name, self._model.declared_hooks)

    def _index(self, index: ast.Index, node: Node) -> Iterator[str]:
        what = "operand count" if isinstance(node, ast.CheckNumOperands) else "operand index"
        if isinstance(index, int) and index < 0:
            yield f"negative {what} {index}"
        elif isinstance(index, int) and index > MAX_OPERAND_INDEX:
            yield f"{what} is above {MAX_OPERAND_INDEX}"

    _first = _second = _count = _index

    def _operands(self, bits: tuple[ast.Index, ...], node: Node) -> Iterator[str]:
        for bit in bits:
            yield from self._index(bit, node)
            if isinstance(bit, int) and MAX_MASK_BIT < bit <= MAX_OPERAND_INDEX:
                yield f"mask bit {bit} is above {MAX_MASK_BIT}"

    def _value(self, value: int | str, node: Node) -> Iterator[str]:
        if isinstance(value, int) and not -(1 << 63) <= value < 1 << 64:
            yield f"constant {value:#x} does not fit in 64 bits"

    _start = _end = _latency = _cycles = _value

    def _register_classes(self, names: tuple[str, ...], node: Node) -> Iterator[Problem]:
        return self._known("register class", names, self._model.target.register_classes, node)

    def _tunables(self, tunables: tuple[int, ...], node: ast.ReadDefinition) -> Iterator[str]:
        if len(tunables) > len(node.writes):
            yield f"{ast.defined_name(node)} has more tunables than writes"

    def _uops(self, figure: int, node: Node) -> Iterator[str]:
        if figure < 0 and not isinstance(node, ast.InstrItinData):
            yield f"{type(node).__name__} has the negative figure {figure}"
        yield from self._value(figure, node)

    _repeat = _uops

    def _name(self, name: str, node: Node) -> Iterator[str]:
        is_function = isinstance(node, ast.TIIPredicate | ast.STIPredicateDecl)
        if is_function and not (name.isascii() and name.isidentifier()):
            yield f"{name!r} is no C++ function name"
        elif is_function and name in CPP_KEYWORDS:
            yield f"{name!r} is a C++ keyword, and cannot name a function"
        elif not name:
            yield f"{type(node).__name__} needs a name"

    def _types(self, types: tuple[str, ...], node: ast.BoundInstruction) -> Iterator[str]:
        shapes, members = self._model.target.opcodes, self._model.lowering.members
        for opcode in () if _caught(members, node.opcodes) else members(node.opcodes):
            if opcode in shapes and (reason := misfit(opcode, shapes[opcode], types)):
                yield reason

    def _code(self, code: str, node: Node) -> Iterator[str]:
        if not (
            code.strip() or isinstance(node, ast.PredicateProlog | ast.FusionPredicateWithCode)
        ):
            yield f"{type(node).__name__} has no C++"

    def _predicates(self, predicates: tuple[Node, ...], node: Node) -> Iterator[str]:
        if not predicates:
            yield f"{type(node).__name__} has an empty list"

    def _variants(self, arms: tuple[ast.SchedVar, ...], node: Node) -> Iterator[str]:
        yield from self._predicates(arms, node)
        kind = ast.SchedWrite if isinstance(node, ast.SchedWrite) else ast.SchedRead
        for selected in (each for arm in arms for each in arm.chosen()):
            if not isinstance(selected, kind):
                yield f"{node.record} selects {selected.name}, which is no {kind.__name__}"

    def _alias(self, alias: Node, node: ast.SchedAlias) -> Iterator[str]:
        if isinstance(alias, ast.SchedWrite) != isinstance(node.match, ast.SchedWrite):
            yield f"{node.match.name} and its alias {alias.record} mix a read and a write"


def _where_spelled(name: str, used_at: Location | None) -> Location | None:
    """The line that spells a name: opcode lists are often written far from their use."""
    if used_at is None:
        return None
    word = re.compile(rf"""^[^#]*["'\s]{re.escape(name)}["'\s]""")
    lines = [n for n, text in enumerate(linecache.getlines(used_at.file), 1) if word.match(text)]
    return (
        Location(used_at.file, min(lines, key=lambda n: abs(n - used_at.line)))
        if lines
        else used_at
    )


def _clash(
    message: str, later: Node, earlier: Node, note: str = "the other one is here"
) -> Problem:
    notes = (Problem(note, earlier.location),) if earlier.location else ()
    return Problem(message, later.location, notes)


def _duplicate_names(model: BoundModel) -> Iterator[Problem]:
    kinds = {
        ast.TIIPredicate: "TII predicate",
        ast.STIPredicateDecl: "hook",
        ast.SchedReadWrite: "write or read",
        ast.ProcResourceKind: "resource",
        ast.SchedMachineModel: "scheduling model",
    }
    first: dict[tuple[str, str], Node] = {}
    for node in model.nodes:
        names = [(label, node.name) for kind, label in kinds.items() if isinstance(node, kind)]  # type: ignore[attr-defined]
        if isinstance(node, ast.Condition) and node.record:
            names.append(("predicate", node.record))
        for label, name in names:
            earlier = first.setdefault((label, name), node)
            if earlier is not node and earlier != node:
                yield _clash(f"duplicate {label} name {name!r}", node, earlier)


def _processor_clashes(model: BoundModel) -> Iterator[Problem]:
    processors = model.target.processors
    owners: dict[int, tuple[ast.SchedMachineModel, str]] = {}
    for declared in model.model.sched_models:
        cpus = [cpu for cpu in ast.names_in(declared.cpus) if cpu in processors]
        by_id = {processors[cpu].id: cpu for cpu in reversed(cpus)}
        if len(by_id) > 1:
            apart = " and ".join(sorted(by_id.values()))
            message = f"{apart} have different processor IDs; give each its own model"
            yield Problem(message, declared.location)
        for id, cpu in by_id.items():
            if id in owners:
                owner, other = owners[id]
                shared = "" if other == cpu else f"shares processor ID {id} with {other}, which "
                yield _clash(f"{cpu} {shared}has a scheduling model already", declared, owner)
            owners[id] = declared, cpu


def _overlaps(model: BoundModel) -> Iterator[Problem]:
    def twice(holders: Iterable[Any], what: str) -> Iterator[Problem]:
        first: dict[str, Node] = {}
        for holder in holders:
            if _caught(model.lowering.members, holder.opcodes):
                continue
            shared: dict[int, tuple[Node, list[str]]] = {}
            for opcode in model.lowering.members(holder.opcodes):
                if opcode in first:
                    shared.setdefault(first[opcode].identity, (first[opcode], []))[1].append(opcode)
                first.setdefault(opcode, holder)
            for earlier, opcodes in shared.values():
                subject = f"{', '.join(opcodes)} {'is' if len(opcodes) == 1 else 'are'}"
                yield _clash(f"{subject} in two {what}", holder, earlier)

    for switch in model.all(ast.MCOpcodeSwitchStatement):
        yield from twice(switch.cases, "cases of one switch")
    for declared in model.model.sched_models:
        classes: dict[str, list[ast.InstructionEquivalenceClass]] = {}
        defined: dict[object, Node] = {}
        for each in declared.declarations:
            if isinstance(each, ast.STIPredicate):
                classes.setdefault(each.declaration.name, []).extend(each.classes)
            elif isinstance(each, ast.SchedAlias | ast.WriteRes | ast.ReadAdvance):
                name = (
                    each.match.name if isinstance(each, ast.SchedAlias) else ast.defined_name(each)
                )
                key = name, type(each), getattr(each, "through", "")
                if key[2] != "target" and defined.setdefault(key, each) != each:
                    message = f"{name} is defined twice on {declared.name}"
                    yield _clash(message, each, defined[key])
        for hook, members in classes.items():
            yield from twice(members, f"classes of {hook} on {declared.name}")
        rules = (each for each in declared.declarations if isinstance(each, ast.InstRW))
        if declared.full_overlap_check:
            yield from twice(rules, f"InstRW lists on {declared.name}")


def _check_calls(model: BoundModel) -> None:
    """No cycle; and a node's own limits again, now with all that it calls by name."""

    def called(node: Node) -> Sequence[Node]:
        if isinstance(node, ast.STIPredicateDecl):
            return [
                model.hooks[name] for name in ast.names_in(node.delegates) if name in model.hooks
            ]
        return model.lowering.callees(node)

    order = call_order(model)
    if not any(map(called, model.nodes)):
        return
    extents: dict[int, tuple[int, int]] = {}
    for node in walk([*order, *model.nodes]):
        parts = [extents[child.identity] for child in node.children]
        # Of two functions with one name, which is an error too, only one has been measured.
        parts += (
            [max(extents.get(each.identity, (0, 0)) for each in called(node))]
            if called(node)
            else []
        )
        depth, size = 1 + max((d for d, _ in parts), default=0), 1 + sum(s for _, s in parts)
        if depth > MAX_DEPTH:
            node.refuse(f"calls and declarations nest more than {MAX_DEPTH} deep")
        if size > MAX_CONDITION_SIZE and isinstance(node, ast.Condition):
            node.refuse(f"with its calls, a predicate has more than {MAX_CONDITION_SIZE:,} checks")
        extents[node.identity] = depth, size


def _missing_operand_names(model: BoundModel) -> Iterator[Problem]:
    operands = [index for each in model.all(ast.Condition) for index in each.operands()]
    operands += [
        bit for each in model.all(ast.InstructionEquivalenceClass) for bit in each.operands
    ]
    if not any(isinstance(operand, str) for operand in operands):
        return
    lowering = model.lowering
    for form in FORMS:
        for function in model.functions.values():
            for opcode in [None, *lowering.mentioned(function)]:
                yield from _caught(lowering.lower, function, opcode, form)
        for sched_model in [None, *model.sched_models]:
            for hook in model.hooks:
                for opcode in [None, *sorted(model.hook_opcodes(hook, sched_model))]:
                    yield from _caught(model.clauses, hook, sched_model, opcode, form)
        for sched_model in model.sched_models:
            for opcode in sched_model.variant_trees:
                yield from _caught(sched_model.paths, opcode, form)


def _endless_aliases(model: BoundModel) -> Iterator[Problem]:
    for sched_model in model.sched_models:
        for alias in sched_model.declared.declarations:
            if isinstance(alias, ast.SchedAlias):
                try:
                    sched_model.resolver.expand(alias.alias)
                except NoClassError as error:
                    yield Problem(str(error), alias.location)
