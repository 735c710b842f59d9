"""The figures of two scheduling classes, side by side."""

from collections.abc import Iterable, Iterator, Mapping, Set

from schedpred import ast
from schedpred.diff.results import Difference, Trend
from schedpred.interpret.phrasing import costs
from schedpred.query.class_words import FLAGS, held, rounded
from schedpred.sema.machine import Machine
from schedpred.sema.resolver import Leaf
from schedpred.sema.sched_class import ResourceUse, SchedClass, Status

_WITHOUT_FIGURES = {
    Status.INVALID: "no valid class",
    Status.NOT_RECORDED: "not recorded",
    Status.REJECTED: "rejected by llvm-tblgen",
}


def trend_of(moves: Iterable[tuple[float, float]]) -> Trend:
    """Of figures that are better when they are lower."""
    trend = Trend.NEITHER
    for old, new in moves:
        if old != new:
            trend |= Trend.SLOWER if new > old else Trend.FASTER
    return trend


def in_brief(sched_class: SchedClass, machine: Machine | None) -> str:
    if sched_class.write_latencies is None or sched_class.uops is None:
        return _WITHOUT_FIGURES[sched_class.status]
    throughput = machine.rthroughput(sched_class) if machine else None
    text = costs(sched_class.write_latencies, sched_class.uops)
    return text if throughput is None else f"{text}, RThroughput {rounded(throughput):g}"


def of_valid_classes(
    old: SchedClass, new: SchedClass, machines: tuple[Machine | None, Machine | None]
) -> Iterator[Difference]:
    """Latency, micro-ops, throughput and flags, as far as both sides record them."""
    before, after = old.write_latencies or (), new.write_latencies or ()
    if before != after:
        moves = [(max(before), max(after))]
        if len(before) == len(after):
            moves = list(zip(before, after, strict=True))
        cycles = max(abs(a - b) for a, b in moves)
        texts = (str(each[0] if len(each) == 1 else list(each)) for each in (before, after))
        yield Difference("latency", next(texts), next(texts), trend_of(moves), cycles)
    if old.uops != new.uops:
        trend = trend_of([(old.uops or 0, new.uops or 0)])
        yield Difference("micro-ops", str(old.uops), str(new.uops), trend)
    if machines[0] is None or machines[1] is None:
        return
    was, now = machines[0].rthroughput(old), machines[1].rthroughput(new)
    if was is not None and now is not None and abs(was - now) > 1e-9:
        digits = next(n for n in range(2, 12) if rounded(was, n) != rounded(now, n))
        old_text, new_text = f"{rounded(was, digits):g}", f"{rounded(now, digits):g}"
        yield Difference("RThroughput", old_text, new_text, trend_of([(was, now)]), abs(was - now))
    for field, name in FLAGS.items():
        # A class has no SingleIssue, which stands for both group flags.
        if (flag := getattr(new, field, None)) != getattr(old, field, None):
            yield Difference(name, str(not flag).lower(), str(flag).lower())


def renamed_uses(uses: Iterable[ResourceUse] | None, names: Mapping[str, str]) -> set[ResourceUse]:
    """A resource that has no counterpart gets a name that no other has."""
    return {ResourceUse(names.get(name, f" {name}"), *cycles) for name, *cycles in uses or ()}


def of_resources(old: Leaf, new: Leaf, names: Mapping[str, str]) -> Difference:
    """Shows the resources that the writes list, or where those agree, the ones that they imply."""
    listed = [_held(leaf, _listed(leaf)) for leaf in (old, new)]
    if (was := renamed_uses(listed[0], names)) != set(listed[1]):
        # What both hold is left out, unless that would make a side look as if it held nothing.
        common = was.intersection(listed[1])
        common = set() if common in (was, set(listed[1])) else common
        return Difference("resources", _spelled(was - common), _spelled(set(listed[1]) - common))
    before, after = (
        renamed_uses(old.sched_class.resources, names),
        set(new.sched_class.resources or ()),
    )
    return Difference("implied resources", _spelled(before - after), _spelled(after - before))


def _listed(leaf: Leaf) -> set[str]:
    writes = (each for each in leaf.origin if isinstance(each, ast.WriteDefinition))
    return {ast.resource_name(resource) for each in writes for resource in each.resources}


def _held(leaf: Leaf, names: Set[str]) -> list[ResourceUse]:
    return [each for each in leaf.sched_class.resources or () if each.resource in names]


def _spelled(uses: Iterable[ResourceUse]) -> str:
    return " + ".join(held(name.strip(), *cycles) for name, *cycles in sorted(uses)) or "none"
