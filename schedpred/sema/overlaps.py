"""Which overlapping InstRWs llvm-tblgen rejects although FullInstRWOverlapCheck is off.

It takes the InstRWs of all models in one order, and splits a class of opcodes wherever one lists
just a part of it. An overlap passes only where the later InstRW splits nothing.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from schedpred import ast
from schedpred.sema.lowering import Lowering
from schedpred.sema.sched_model import SchedModel
from schedpred.support.grouping import Numbering, group_by


def _in_tblgens_order(sched_models: Sequence[SchedModel]) -> Iterator[tuple[str, ast.InstRW]]:
    own = {each.declared.name: iter(each.declarations(ast.InstRW)) for each in sched_models}
    for order in sched_models[0].definitions.of(ast.InstRWOrder):
        if own.keys() >= set(order.models):  # A snapshot of some CPUs cannot tell.
            for model, count in zip(order.models, order.counts, strict=False):
                # A damaged snapshot may hold any count.
                rules = zip(range(count), own[model], strict=False)
                yield from ((model, rule) for _, rule in rules)


def splitting_overlaps(
    sched_models: Sequence[SchedModel], lowering: Lowering
) -> set[tuple[str, str]]:
    """The name of the model, and the opcode, of each."""
    defaults = sched_models[0].resolver.defaults
    rules = list(_in_tblgens_order(sched_models))
    lowering.prepare(rule for _, rule in rules)
    numbers = Numbering[object]()
    kinds = {each.identity: each for each in defaults.values()}
    first = {
        identity: numbers[each.itinerary, *each.writes(), *each.reads()]
        for identity, each in kinds.items()
    }
    class_of = {opcode: first[each.identity] for opcode, each in defaults.items()}
    sizes = Counter(class_of.values())
    models: list[frozenset[str]] = [frozenset()] * len(numbers)
    rejected: set[tuple[str, str]] = set()
    for model, rule in rules:
        parts = group_by((class_of.get(each, -1), each) for each in lowering.members(rule.opcodes))
        for old, opcodes in parts.items():
            before = models[old] if old >= 0 else frozenset()
            if before and sizes[old] == len(opcodes):
                models[old] = before | {model}
                continue
            if model in before:
                rejected.update((model, opcode) for opcode in opcodes)
            sizes[old] -= len(opcodes)
            sizes[len(models)] = len(opcodes)
            class_of.update(dict.fromkeys(opcodes, len(models)))
            models.append(before | {model})
    return rejected
