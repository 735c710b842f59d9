from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, takewhile

from schedpred import ast
from schedpred.check.faults import Affected, Fault
from schedpred.check.naming import few, names_of
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.language.node import Node
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.sema.definitions import NoClassError
from schedpred.sema.derivation import write_faults
from schedpred.sema.resolver import ClassTree, Leaf
from schedpred.sema.sched_class import Status
from schedpred.support.errors import Problem
from schedpred.support.grouping import group_by


def _fault(
    sched_model: SchedModel,
    message: str,
    places: Sequence[Node],
    opcodes: Sequence[str] = (),
    subject: str = "",
) -> Fault:
    """It lies at the first of `places`."""
    rules = (each for each in places if isinstance(each, ast.ReadWriteRule))
    return Fault(
        message=message,
        place=places[0].location or sched_model.declared.location,
        subject=subject or message,
        anchors=[sched_model.declared.name, *opcodes[:1]],
        records=names_of([*places, *(w for r in rules for w in r.writes()), sched_model.declared]),
        affected=[Affected(sched_model, opcode) for opcode in opcodes or [""]],
        causes=[
            ("build", sched_model, message),
            *(("lost", each.identity) for each in places[:1] if isinstance(each, ast.InstRW)),
            *(
                ("rejected at", each.location)
                for each in places
                if isinstance(each, ast.SchedAlias)
            ),
        ],
        notes=[Problem(f"this {type(n).__name__} is involved", n.location) for n in places[1:]],
    )


def _is_plainly_sound(sched_model: SchedModel) -> Callable[[Node], bool]:
    """Passes most reads and writes without deriving a class, of which RISC-V has thousands."""
    definitions, machine = sched_model.definitions, sched_model.machine
    assert machine is not None
    known: dict[int, bool] = {}
    costs: dict[object, bool] = {}

    def has_sound_costs(write: ast.WriteDefinition) -> bool:
        if (
            key := (write.resources, write.release_at_cycles, write.acquire_at_cycles)
        ) not in costs:
            costs[key] = not any(write_faults(write, machine))
        return costs[key]

    def judge(item: Node) -> bool:
        if not isinstance(item, ast.SchedReadWrite) or item.name in definitions.aliases:
            return False
        if isinstance(item, ast.WriteSequence | ast.SchedVariant):
            return False
        try:
            found = definitions.definition(item)
        except NoClassError:
            return False
        return all(has_sound_costs(w) for w in found if isinstance(w, ast.WriteDefinition))

    def is_sound(item: Node) -> bool:
        if item.identity not in known:
            known[item.identity] = judge(item)
        return known[item.identity]

    return is_sound


def _rejected_classes(model: BoundModel, sched_model: SchedModel) -> Iterator[Fault]:
    """llvm-tblgen derives a class for each SchedRW too, even where InstRWs replace them all."""
    resolver, members = sched_model.resolver, model.lowering.members
    is_sound = _is_plainly_sound(sched_model)
    has_itin_rws = bool(sched_model.definitions.of(ast.ItinRW))

    def is_suspect(rule: ast.ReadWriteRule) -> bool:
        return has_itin_rws or not all(map(is_sound, rule.listed()))

    trees: list[tuple[ClassTree, Iterable[str]]] = [
        (resolver.resolve_by(each, next(iter(opcodes))), opcodes)
        for each in filter(is_suspect, sched_model.definitions.of(ast.Sched))
        if (opcodes := members(each.opcodes))
    ]
    bound = group_by((each.identity, opcode) for opcode, each in resolver.inst_rws.items())
    trees += (
        (resolver.resolve_by(rule, opcodes[0]), opcodes)
        for opcodes in bound.values()
        if is_suspect(rule := resolver.inst_rws[opcodes[0]])
    )
    by_error = group_by(
        (leaf.sched_class.error, (leaf, opcodes))
        for tree, opcodes in trees
        for leaf in tree.leaves
        if leaf.sched_class.status is Status.REJECTED
    )
    for error, found in by_error.items():
        leaf = found[0][0]
        users = [opcode for _, own in found for opcode in own]
        yield _fault(sched_model, error, _blamed(sched_model, leaf), users)


def _blamed(sched_model: SchedModel, leaf: Leaf) -> list[Node]:
    """The records at fault end a rejected class's origin. The rule that uses them starts it."""
    rule, last = leaf.origin[0], leaf.origin[-1]
    if type(last) in (ast.SchedWrite, ast.SchedRead):
        return [sched_model.declared, last, rule]
    same = takewhile(lambda each: type(each) is type(last), reversed(leaf.origin))
    places = [*same][:2] if isinstance(last, ast.SchedAlias | ast.ItinRW) else [last]
    return places if isinstance(last, ast.ReadWriteRule) else [*places, rule]


def _inst_rws(model: BoundModel, sched_model: SchedModel) -> Iterator[Fault]:
    overlaps = group_by(
        ((later.identity, first.identity), (opcode, later, first))
        for opcode, (first, *others) in sorted(sched_model.resolver.overlaps.items())
        if sched_model.rejects_overlap(opcode)
        for later in others
    )
    for found in overlaps.values():
        opcodes = [opcode for opcode, _, _ in found]
        message = f"two InstRWs of {sched_model.declared.name} both list {few(opcodes)}"
        yield _fault(sched_model, message, found[0][1:], opcodes, "overlap")
    matching = model.lowering.instregex.matching
    for rule in sched_model.definitions.of(ast.InstRW):
        if not rule.opcodes:
            yield _fault(sched_model, "this InstRW lists no opcode", [rule])
        for listed in rule.children:
            for pattern in listed.patterns if isinstance(listed, ast.Instregex) else ():
                if not matching(pattern):
                    yield _fault(
                        sched_model, f"the instregex {pattern!r} matches no opcode", [rule]
                    )


def _repeated(sched_model: SchedModel) -> Iterator[Fault]:
    definitions, name = sched_model.definitions, sched_model.declared.name
    for item, found in definitions.defining.items() if sched_model.imported else ():
        if found[1:]:
            message = f"{item} has {len(found)} {type(found[0]).__name__} records on {name}"
            yield _fault(sched_model, message, found[::-1])
    for kind in (ast.RetireControlUnit, ast.LoadQueue, ast.StoreQueue):
        if (parts := definitions.of(kind))[1:]:
            yield _fault(sched_model, f"{name} has {len(parts)} {kind.__name__}s", parts[::-1])


def _resources(sched_model: SchedModel) -> Iterator[Fault]:
    definitions, name = sched_model.definitions, sched_model.declared.name
    kinds = {each.name: each for each in definitions.of(ast.ProcResourceKind)}
    if kinds and not sched_model.resolver.has_classes:
        yield _fault(sched_model, f"{name} has resources and no write", [*kinds.values()][:1])
    groups = [
        (each, set(map(ast.resource_name, each.resources)))
        for each in definitions.of(ast.ProcResGroup)
    ]
    for group, members in groups:
        if foreign := sorted(members - kinds.keys()):
            message = f"{group.name} holds {few(foreign)}, which is no resource of {name}"
            yield _fault(sched_model, message, [group])
    for (first, one), (second, other) in combinations(groups, 2):
        if one & other and not any(one | other <= members for _, members in groups):
            message = f"{second.name} overlaps {first.name}, and no group holds both"
            yield _fault(sched_model, message, [second, first])
    for file in definitions.of(ast.RegisterFile):
        if not file.physical_registers:
            yield _fault(sched_model, "this RegisterFile has no physical registers", [file])
    for write in definitions.write_definitions():
        for resource in write.resources:
            if isinstance(resource, str) and resource not in kinds:
                what = f"{ast.defined_name(write)} lists {resource}"
                yield _fault(sched_model, f"{what}, which is no resource of this model", [write])


def _incomplete(survey: Survey) -> Iterator[Fault]:
    """An opcode with `SchedRW = []` and no itinerary is exempt until any InstRW lists it."""
    target = survey.model.target
    if not target.declarations:
        return
    # A model in Python takes the place of the tree's, and stands beside the tree's others.
    own = {each.id: each for each in survey.model.sched_models if each.whole and not each.packaged}
    is_tree = target.source is None or target.source is survey.model.model
    tree = () if is_tree else BoundModel(target.source, target).sched_models
    imported = [*own.values(), *(each for each in tree if each.id not in own)]
    judged = (each for each in survey.selected if each.id in own)
    if not (complete := [each for each in judged if each.declared.complete_model]):
        return
    defaults = complete[0].resolver.defaults
    unset = {op for each in complete[0].definitions.of(ast.UnsetSchedRW) for op in each.names}

    def is_listed(opcode: str) -> bool:
        return opcode in unset or any(opcode in each.resolver.inst_rws for each in imported)

    with_writes = {each.identity for each in complete[0].definitions.of(ast.Sched) if each.writes()}
    needy = [
        opcode
        for opcode, shape in target.opcodes.items()
        if (opcode not in defaults or defaults[opcode].identity not in with_writes)
        and "hasNoSchedulingInfo" not in shape.attributes
    ]
    for sched_model in complete:
        excused = set(sched_model.declared.unsupported_features)
        has_itineraries = bool(sched_model.machine and sched_model.machine.itineraries)
        lacking = [
            opcode
            for opcode in needy
            if opcode not in sched_model.resolver.inst_rws
            and excused.isdisjoint(target.requirements.get(opcode, ()))
            and not (has_itineraries and opcode in defaults and defaults[opcode].itinerary)
            and (opcode in defaults or is_listed(opcode))
        ]
        if lacking:
            name = sched_model.declared.name
            yield Fault(
                message=f"{name} is a CompleteModel, and has no write for {few(lacking)}",
                place=sched_model.declared.location,
                subject="incomplete",
                records=[name],
                affected=[Affected(sched_model, opcode) for opcode in lacking],
                causes=[("incomplete", opcode) for opcode in lacking],
                notes=[Problem(f"{op} is here", target.locations.get(op)) for op in lacking[:10]],
                fix="Give these opcodes a write, or list their Predicate in UnsupportedFeatures.",
            )


def find(survey: Survey) -> Iterator[Fault]:
    model = survey.model
    for each in ast.loaded_of(ast.Rejection, model.target.declarations):
        if any(m.imported for m in model.sched_models):
            yield Fault(
                message=each.message,
                place=each.location,
                subject=each.message,
                records=[model.target.name],
                affected=[],
                causes=[("rejected at", each.location)],
                notes=[Problem(note.message, note.location) for note in each.notes],
            )
    # An edit to one model can make another's overlaps illegal, or make it incomplete.
    for sched_model in survey.selected:
        if sched_model.whole:
            yield from _inst_rws(model, sched_model)
    for sched_model in survey.tables.sched_models:
        if sched_model.whole:
            yield from _repeated(sched_model)
            yield from _resources(sched_model)
            yield from _rejected_classes(model, sched_model)
    yield from _incomplete(survey)


rule = Rule(
    name="build-error",
    severity="error",
    finds="All that `llvm-tblgen -gen-subtarget` rejects: overlapping InstRWs, a write without a "
    "WriteRes, a pattern without a match, an incomplete model, and so on.",
    why="LLVM does not build. llvm-tblgen stops at the first such error, or crashes on it.",
    fix="Correct one of the places that the finding names.",
    example="""
        P0, P1, P2 = (ProcResource(f"P{n}", 1) for n in range(3))
        P01, P12 = ProcResGroup("P01", [P0, P1]), ProcResGroup("P12", [P1, P2])
        Add, Mul = SchedWriteRes("Add", resources=[P01]), SchedWriteRes("Mul", resources=[P12])
        rules = [InstRW(Add, "PADDDrr"), InstRW(Mul, "PMULLWrr")]
        model = Model("X86", [SchedMachineModel("Core", "btver2", rules)])
    """,
    mend=("[P1, P2]", "[P0, P1, P2]"),
    find=find,
)
