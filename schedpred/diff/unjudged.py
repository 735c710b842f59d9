"""What bears on scheduling through LLVM's C++, or is not recorded, so that no table shows it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from schedpred import ast
from schedpred.diff.results import NotCompared
from schedpred.interpret.phrasing import count, some
from schedpred.sema.availability import Availability
from schedpred.sema.binding import BoundModel
from schedpred.support.grouping import group_by
from schedpred.target.description import Shape, Target

# The scheduler's DAG, its regions and the default latencies depend on these.
SCHEDULING_FLAGS = frozenset(
    {"mayLoad", "mayStore", "hasSideEffects", "mayRaiseFPException", "isCall", "isTerminator"}
    | {"isBarrier", "variadicOpsAreDefs"}
)


def not_recorded(
    old: BoundModel, new: BoundModel, cpus: Mapping[str, tuple[str, str]]
) -> Iterator[NotCompared]:
    """A model in Python is all there is of it, so two partial ones compare in full."""

    def lacking(pair: tuple[str, str]) -> tuple[str, ...]:
        whole = [model.sched_model(cpu).whole for model, cpu in zip((old, new), pair, strict=True)]
        is_snapshot = [
            model.target.inferred_flags is None and not model.target.shipped for model in (old, new)
        ]
        if not any(whole) and not any(is_snapshot):
            return ()
        return tuple(side for side, own in zip(("old", "new"), whole, strict=True) if not own)

    for sides, names in group_by((lacking(pair), name) for name, pair in cpus.items()).items():
        if sides:
            who = "neither side records" if sides[1:] else f"the {sides[0]} side does not record"
            reason = f"{who} the machine model, resources, read advances and every opcode's class"
            if any(
                model.target.inferred_flags is None and not model.target.shipped
                for model in (old, new)
            ):
                reason += "; import a format 1 snapshot again to get them"
            yield NotCompared("scheduling classes", names, reason)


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

    def flags(target: Target, shape: Shape, opcode: str) -> frozenset[str]:
        inferred = (target.inferred_flags or {}).get(opcode, ()) if recorded else ()
        return SCHEDULING_FLAGS.intersection([*shape.attributes, *inferred])

    def registers(shape: Shape) -> object:
        operands = [each.kind == "reg" for each in shape.operands]
        return shape.num_defs, operands, set(shape.implicit_defs), set(shape.implicit_uses)

    changed: dict[str, list[str]] = {}
    for opcode in shared:
        was, now = old.opcodes[opcode], new.opcodes[opcode]
        if was != now or (
            recorded
            and (old.inferred_flags or {}).get(opcode) != (new.inferred_flags or {}).get(opcode)
        ):
            for flag in sorted(flags(old, was, opcode) ^ flags(new, now, opcode)):
                changed.setdefault(flag, []).append(opcode)
            if registers(was) != registers(now):
                changed.setdefault("operands or implicit registers", []).append(opcode)
    for what, opcodes in changed.items():
        reason = f"the dependencies of {count(len(opcodes), 'opcode')} differ, in {what}"
        yield NotCompared(what, [], reason, sorted(opcodes))
    pseudos = old.vector_pseudos, new.vector_pseudos
    if recorded and (moved := [op for op in shared if pseudos[0].get(op) != pseudos[1].get(op)]):
        reason = (
            f"the pseudos whose classes llvm-mca takes for {count(len(moved), 'opcode')} differ"
        )
        yield NotCompared("vector pseudos", [], reason, sorted(moved))


def target_records(old: BoundModel, new: BoundModel) -> Iterator[NotCompared]:
    if old is new or not all(
        any(m.imported and m.whole for m in each.sched_models) for each in (old, new)
    ):
        return
    before, after = (ast.loaded(each.target.declarations) for each in (old, new))

    def prolog(nodes: Iterable[object]) -> list[str]:
        return sorted(" ".join(n.code.split()) for n in nodes if isinstance(n, ast.PredicateProlog))

    def combos(nodes: Iterable[object]) -> set[object]:
        return {
            (n.unit, frozenset(ast.names_in(n.units)))
            for n in nodes
            if isinstance(n, ast.ComboFuncData)
        }

    if prolog(before) != prolog(after):
        yield NotCompared("PredicateProlog", [], "the C++ of the PredicateProlog differs")
    if combos(before) != combos(after):
        yield NotCompared("ComboFuncUnits", [], "the packetizer's ComboFuncUnits differ")
