"""A scheduling class and the records behind it, in words, for `eval` and `show`."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest

from schedpred import ast
from schedpred.interpret.phrasing import costs, count, some
from schedpred.language.node import Node
from schedpred.query.figures import Figures, origin_of
from schedpred.sema.sched_class import SchedClass
from schedpred.support.errors import place

MOST_WRITES = 4
FLAGS = {
    "begin_group": "BeginGroup",
    "end_group": "EndGroup",
    "single_issue": "SingleIssue",
    "retire_ooo": "RetireOOO",
}


def rounded(value: float, digits: int = 2) -> float:
    """As llvm-mca rounds: a half goes up."""
    scale: int = 10**digits
    return int(value * scale + 0.5) / scale


def number(value: float) -> str:
    return f"{rounded(value):.2f}"


def pressure_words(pressure: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {number(cycles)}" for name, cycles in pressure.items())


def ports(figures: Figures) -> str | None:
    """The resources that it takes, without those that they imply."""
    machine, sched_class = figures.sched_model.machine, figures.sched_class
    if machine is None or sched_class is None or sched_class.resources is None:
        return None
    acquired = {name: cycle for name, cycle, _ in sched_class.resources}
    usage = machine.usage(sched_class).items()
    return ", ".join(held(name, acquired[name], cycles) for name, cycles in usage)


def held(resource: str, acquire: int, release: int) -> str:
    """As llvm-mca writes it."""
    if acquire:
        return f"{resource}[{acquire},{release}]"
    return resource if release == 1 else f"{resource}[{release}]"


def advances(figures: Figures) -> str:
    return "; ".join(
        f"use {each.use} by {each.cycles}{_from(each.writes)}"
        for each in figures.read_advances or ()
        if each.cycles
    )


def _from(writes: Iterable[str]) -> str:
    return f" from {some(names, MOST_WRITES)}" if (names := list(writes)) else ""


def flags(holder: SchedClass | ast.WriteDefinition | None) -> list[str]:
    return [word for field, word in FLAGS.items() if getattr(holder, field, False)]


def summary(figures: Figures) -> str:
    """All of a class on one line, or why there is none."""
    if (own := figures.sched_class) is None:
        return "not known"
    if own.write_latencies is None or own.uops is None:
        return own.reason
    parts = [costs(own.write_latencies, own.uops)]
    if figures.rthroughput is not None:
        parts.append(f"reciprocal throughput {number(figures.rthroughput)}")
        parts.append(f"on {used}" if (used := ports(figures)) else "on no resource")
    parts += flags(own)
    if advanced := advances(figures):
        parts.append(f"advances {advanced}")
    return ", ".join(parts)


def origin_lines(figures: Figures) -> Iterator[str]:
    """Each record that decides the class, with what it says and where."""
    for node in figures.records:
        origin = origin_of(node, figures.sched_model, figures.opcode)
        yield f"{origin_words(node, origin.pattern)}  {place(origin.location)}".rstrip()


def origin_words(node: Node, pattern: str) -> str:
    if isinstance(node, ast.Sched):
        return f"no InstRW, so the instruction's own SchedRW: {_listed(node)}"
    if isinstance(node, ast.InstRW):
        how = f'by the pattern "{pattern}"' if pattern else "by name"
        return f"{' '.join(['InstRW', *filter(None, [node.record])])}, {how}: {_listed(node)}"
    return record_words(node)


def _listed(rule: ast.ReadWriteRule) -> str:
    return ", ".join(each.name for each in rule.listed()) or "nothing"


def record_words(node: Node) -> str:
    kind = type(node).__name__
    if isinstance(node, ast.WriteDefinition):
        return f"{kind} {ast.defined_name(node)}: {_write_words(node)}"
    if isinstance(node, ast.ReadDefinition):
        tuned = zip_longest((each.name for each in node.writes), node.tunables)
        writes = (f"{name} ({more:+})" if more else name for name, more in tuned)
        said = "unsupported" if node.unsupported else count(node.cycles, "cycle") + _from(writes)
        return f"{kind} {ast.defined_name(node)}: {said}"
    if isinstance(node, ast.SchedAlias):
        return f"{kind}: {node.match.name} is {node.alias.name}"
    if isinstance(node, ast.WriteSequence):
        times = "" if node.repeat == 1 else f", {node.repeat} times"
        return f"{kind} {node.name}: {', '.join(each.name for each in node.writes)}{times}"
    if isinstance(node, ast.ItinRW):
        return f"{kind} for {some(ast.names_in(node.classes), MOST_WRITES)}: {_listed(node)}"
    if isinstance(node, ast.PackagedClasses):
        return f"LLVM 22's table for {node.cpu}"
    return f"{kind} {node.record}".rstrip()


def _write_words(write: ast.WriteDefinition) -> str:
    if write.unsupported:
        return "unsupported"
    acquired, released = (
        dict(enumerate(write.acquire_at_cycles)),
        dict(enumerate(write.release_at_cycles)),
    )
    uses = [
        held(ast.resource_name(each), acquired.get(n, 0), released.get(n, 1))
        for n, each in enumerate(write.resources)
    ]
    used = [f"on {', '.join(uses)}"] if uses else []
    return ", ".join([costs([write.latency], write.uops), *used, *flags(write)])
