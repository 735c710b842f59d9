"""What bears on scheduling through LLVM's C++, or is not recorded, so that no table shows it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from schedpred import ast
from schedpred.diff.results import NotCompared
from schedpred.interpret.phrasing import count, some
from schedpred.sema.availability import Availability
from schedpred.sema.binding import BoundModel
from schedpred.sema.sched_model import SchedModel
from schedpred.support.grouping import group_by
from schedpred.target.description import Shape, Target

# The scheduler's DAG, its regions and the default latencies depend on these.
SCHEDULING_FLAGS = frozenset(
    {"mayLoad", "mayStore", "hasSideEffects", "mayRaiseFPException", "isCall", "isTerminator"}
    | {"isBarrier", "variadicOpsAreDefs"}
)


def _is_format_1(model: BoundModel) -> bool:
    return model.target.inferred_flags is None and not model.target.shipped


def not_recorded(
    old: BoundModel, new: BoundModel, cpus: Mapping[str, tuple[str, str]]
) -> Iterator[NotCompared]:
    """A model in Python is all there is of it, so two partial ones compare in full."""
    has_snapshot = _is_format_1(old) or _is_format_1(new)

    def reason(before: SchedModel, after: SchedModel) -> str:
        if before.whole and after.whole:
            return ""
        if not (before.whole or after.whole or has_snapshot):
            is_same = old is new or _machine_as_declared(before) == _machine_as_declared(after)
            return "" if is_same else "the machine models differ, and neither is whole"
        who = "neither side records"
        if before.whole or after.whole:
            who = f"the {'new' if before.whole else 'old'} side does not record"
        advice = "; import a format 1 snapshot again to get them" if has_snapshot else ""
        return f"{who} the machine model, resources, read advances and every opcode's class{advice}"

    reasons = group_by(
        (reason(old.sched_model(before), new.sched_model(after)), name)
        for name, (before, after) in cpus.items()
    )
    return (NotCompared("scheduling classes", names, why) for why, names in reasons.items() if why)


def _machine_as_declared(sched_model: SchedModel) -> object:
    declared = sched_model.declared
    parts = {each for each in declared.declarations if isinstance(each, ast.MachinePart)}
    return ast.replace(declared, name="", cpus=(), declarations=(), full_overlap_check=True), parts


def tuning_features(
    old: BoundModel, new: BoundModel, cpus: Mapping[str, tuple[str, str]]
) -> Iterator[NotCompared]:
    """Features that enable no instruction and are no Fusion. C++ may schedule by them."""
    if old is new or any(not each.target.predicates and each.target.shipped for each in (old, new)):
        return
    judged = {name for each in (old, new) for name in Availability(each.target).enabling_features}
    judged.update(fusion.feature for each in (old, new) for fusion in each.fusions)

    def switches(before: str, after: str) -> tuple[str, ...]:
        was, now = old.target.features_of(before) - judged, new.target.features_of(after) - judged
        gone, added = (
            {_effect(m.target, f): f for f in own}
            for m, own in ((old, was - now), (new, now - was))
        )
        return (
            *sorted(f"+{name}" for effect, name in added.items() if effect not in gone),
            *sorted(f"-{name}" for effect, name in gone.items() if effect not in added),
        )

    for changed, names in group_by((switches(*pair), name) for name, pair in cpus.items()).items():
        if changed:
            reason = f"features differ that LLVM's C++ may schedule by: {some(changed, 6)}"
            yield NotCompared("features", names, reason)


def _effect(target: Target, name: str) -> object:
    feature = target.features[name]
    return (feature.field, feature.value) if feature.field else name


def instructions(old: Target, new: Target, shared: Sequence[str]) -> Iterator[NotCompared]:
    """Opcodes whose dependencies differ, whatever their classes say."""
    if old is new or old.shipped != new.shipped:
        return
    recorded = old.inferred_flags is not None and new.inferred_flags is not None
    # Inferring flags from patterns may take llvm-tblgen, so it is kept for where a patch could
    # otherwise pass as no change.
    infers = recorded and len(old.opcodes) == len(new.opcodes) == len(shared)
    before, after = (dict(each.inferred_flags or {}) if infers else {} for each in (old, new))

    def sides(name: str) -> tuple[Shape, tuple[str, ...], Shape, tuple[str, ...]]:
        return old.opcodes[name], before.get(name, ()), new.opcodes[name], after.get(name, ())

    changed = group_by((what, name) for name in shared for what in _dependencies(*sides(name)))
    for what, opcodes in changed.items():
        reason = f"the dependencies of {count(len(opcodes), 'opcode')} differ, in {what}"
        yield NotCompared(what, [], reason, sorted(opcodes))
    pseudos = old.vector_pseudos, new.vector_pseudos
    if recorded and (moved := [op for op in shared if pseudos[0].get(op) != pseudos[1].get(op)]):
        reason = (
            f"the pseudos whose classes llvm-mca takes for {count(len(moved), 'opcode')} differ"
        )
        yield NotCompared("vector pseudos", [], reason, sorted(moved))


@cache
def _dependencies(
    old: Shape, old_inferred: tuple[str, ...], new: Shape, new_inferred: tuple[str, ...]
) -> list[str]:
    """What differs of all that the scheduler's DAG is built from."""
    flags = old.attributes.union(old_inferred) ^ new.attributes.union(new_inferred)
    found = sorted(flags & SCHEDULING_FLAGS)
    same_registers = _registers(old) == _registers(new)
    return found if same_registers else [*found, "operands or implicit registers"]


def _registers(shape: Shape) -> object:
    operands = [each.kind == "reg" for each in shape.operands]
    return shape.num_defs, operands, set(shape.implicit_defs), set(shape.implicit_uses)


def target_records(old: BoundModel, new: BoundModel) -> Iterator[NotCompared]:
    if old is new or not all(
        any(m.imported and m.whole for m in each.sched_models) for each in (old, new)
    ):
        return

    def prolog(model: BoundModel) -> list[str]:
        found = ast.loaded_of(ast.PredicateProlog, model.target.declarations)
        return sorted(" ".join(each.code.split()) for each in found)

    def combos(model: BoundModel) -> set[object]:
        found = ast.loaded_of(ast.ComboFuncData, model.target.declarations)
        return {(each.unit, frozenset(ast.names_in(each.units))) for each in found}

    if prolog(old) != prolog(new):
        yield NotCompared("PredicateProlog", [], "the C++ of the PredicateProlog differs")
    if combos(old) != combos(new):
        yield NotCompared("ComboFuncUnits", [], "the packetizer's ComboFuncUnits differ")
