"""Seeded edits to a model: some that may change its meaning, and rewrites that cannot."""

from contextlib import suppress

from schedpred import ast as a
from schedpred.support.errors import SchedpredError
from support.substituting import substituted


def in_place_of(old, new):
    """`new` under the name of `old`, which gives it up if it lives on inside."""
    return new.named(old.record)


def nameless(node):
    return node.named("")


def is_own_check(node):
    """Neither one of LLVM's own nor a function."""
    is_check = isinstance(node, a.MCInstPredicate) and not isinstance(node, a.TIIPredicate)
    return is_check and node.location is not None


def edit(random, bound, node):
    """A changed node, or None if there is no edit for its kind."""
    options = []
    if is_own_check(node):
        options.append(in_place_of(node, ~nameless(node)))
    for field in ("index", "first", "second", "value", "count", "latency", "uops", "end"):
        if isinstance(value := getattr(node, field, None), int):
            options += [
                a.replace(node, **{field: value + random.choice([1, 1, 2, -1 if value else 1])})
            ] * 2
    if isinstance(node, a.CheckRegOperand):
        options.append(a.replace(node, register=random.choice(list(bound.target.registers))))
    if isinstance(node, a.CheckPredicateSequence):
        other = a.CheckAny if isinstance(node, a.CheckAll) else a.CheckAll
        options.append(in_place_of(node, other(node.predicates)))
    if isinstance(node, a.DepBreakingClass):
        options.append(a.replace(node, operands=[random.randrange(2)]))
    for field in ("opcodes", "predicates", "variants", "cases", "classes"):
        if len(items := list(getattr(node, field, ()))) > 1:
            shuffled = random.sample(items, len(items))
            options.append(
                a.replace(node, **{field: [each for each in items if each is not shuffled[0]]})
            )
            if field == "variants":
                options.append(a.replace(node, variants=shuffled))
    return random.choice(options) if options else None


def rewrite(random, bound, node):
    """A node of the same meaning, or None."""
    options = []
    if is_own_check(node):
        inner = nameless(node)
        options += [
            in_place_of(node, ~~inner),
            node.named(f"{node.record}Renamed" if node.record else ""),
        ]
        split = a.CheckIsImmOperand(random.randrange(4))
        options.append(in_place_of(node, inner & split | inner & ~split))
    if isinstance(node, a.CheckPredicateSequence):
        other = a.CheckAny if isinstance(node, a.CheckAll) else a.CheckAll
        options += [in_place_of(node, ~other([~each for each in node.predicates]))] * 2
    if isinstance(node, a.CheckImmOperand):
        within = a.CheckImmOperandRange(node.index, node.value, node.value, mapper=node.mapper)
        options += [in_place_of(node, within)] * 2
    if isinstance(node, a.CheckSameRegOperand):
        options.append(a.replace(node, first=node.second, second=node.first))
    if isinstance(node, a.SchedWriteRes | a.SchedVariant):
        name = f"{node.name}Renamed"
        options.append(a.replace(node, name=name).mark(name, node.location))
    if isinstance(node, a.STIPredicate):
        halves = (
            a.replace(each, opcodes=each.opcodes[n::2]) for each in node.classes for n in (0, 1)
        )
        options.append(a.replace(node, classes=[each for each in halves if each.opcodes]))
    for field in ("opcodes", "predicates", "cases", "classes", "declarations"):
        if len(items := list(getattr(node, field, ()))) > 1:
            options.append(a.replace(node, **{field: random.sample(items, len(items))}))
    return random.choice(options) if options else None


def edited(random, bound, change):
    """The model with one random node changed by `edit` or `rewrite`."""
    while True:
        node = random.choice(bound.nodes)
        if (new := change(random, bound, node)) is not None:
            # Some edits make a faulty model, such as one with two costs for a write.
            with suppress(SchedpredError):
                return substituted(bound, (node, new))
