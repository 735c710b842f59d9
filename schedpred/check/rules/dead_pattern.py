from collections.abc import Hashable, Iterator, Sequence
from functools import cache

from schedpred import ast
from schedpred.check.alternatives import Alternative, alternatives, near_misses
from schedpred.check.faults import Affected, Fault
from schedpred.check.naming import few, names_of
from schedpred.check.rule import Rule
from schedpred.check.survey import Survey
from schedpred.check.tables import Table, Tables
from schedpred.interpret.phrasing import some
from schedpred.sema.resolver import ClassTree
from schedpred.support.errors import Problem
from schedpred.support.grouping import group_by
from schedpred.target.instregex import Matcher

# A shorter alternative is one slip away from too many others.
SHORTEST_TYPO = 3


def _dead(matcher: Matcher, pattern: str) -> list[Alternative]:
    """One that matches nothing lacks its needle in every name that the pattern matches."""
    if "|" not in pattern or not (matched := matcher.matching(pattern)):
        return []
    names = "\n".join(["", *matched, ""])
    return [each for each in alternatives(pattern) if each.repeated or each.needle not in names]


def _intended(dead: Alternative) -> str | None:
    """A pattern for the opcodes that the alternative may have been written for."""
    if not dead.text.replace("_", "").isalnum():
        return None
    if dead.repeated:
        return dead.replaced(f".{{1,{len(dead.text) + 1}}}")
    if len(dead.text) < SHORTEST_TYPO:
        return None
    return dead.replaced("|".join(near_misses(dead.text)))


def _fault(table: Table, rule: ast.InstRW, dead: Alternative, meant: Sequence[str]) -> Fault:
    problem = "is repeated" if dead.repeated else "matches no opcode"
    message = f"the alternative {dead.text!r} of {dead.pattern!r} {problem}"
    if meant:
        message += f", which leaves out {few(meant)}"
        if left := table.row_of.get(meant[0]):
            message += f": {left.write_names} applies, with latency {left.latency}"
    return Fault(
        message=message,
        place=rule.location,
        subject=f"alternative {dead.text}",
        anchors=[table.name, dead.pattern],
        records=names_of(rule.writes()) or [table.name],
        affected=[Affected(table.sched_model, opcode) for opcode in meant or [""]],
        causes=[("left out", table, opcode) for opcode in meant] or [("dead alternatives", table)],
        severity=None if meant else "note",
        only_cpus=table.cpus(meant),
    )


def _alternatives(survey: Survey) -> Iterator[Fault]:
    matcher = survey.model.lowering.instregex
    dead_in = cache(lambda pattern: _dead(matcher, pattern))
    found = [
        (table, rule, dead, _intended(dead))
        for table in survey.tables.all
        for rule in table.sched_model.declarations(ast.InstRW)
        for listed in rule.children
        if isinstance(listed, ast.Instregex)
        for pattern in listed.patterns
        for dead in dead_in(pattern)
    ]
    matcher.prepare(wider for _, _, _, wider in found if wider)
    for table, rule, dead, wider in found:
        near = matcher.matching(wider) if wider else []
        meant = (
            _left_out(survey.tables, table, matcher.matching(dead.pattern), near) if near else []
        )
        yield _fault(table, rule, dead, meant)


def _left_out(
    tables: Tables, table: Table, matched: Sequence[str], near: Sequence[str]
) -> list[str]:
    """Those of `near` that are of the pattern's kind, have no InstRW, and would change by it."""
    row_of, listed = table.row_of, table.sched_model.resolver.inst_rws

    def kind(opcode: str) -> Hashable:
        traits = tables.traits.get(opcode)
        return traits and (traits.accesses_memory, traits.stores)

    kinds = set(map(kind, matched))
    latencies = {row_of[each].latency for each in matched if each in row_of}
    return [
        opcode
        for opcode in (near if latencies else ())
        if opcode not in listed
        and kind(opcode) in kinds
        and table.cpus([opcode])
        and (opcode not in row_of or row_of[opcode].latency not in latencies)
    ]


def _figures(tree: ClassTree) -> list[Hashable]:
    classes = (leaf.sched_class for leaf in tree.leaves)
    return [(each.latency, each.uops, each.resources) for each in classes]


def _hidden(survey: Survey, table: Table) -> Iterator[Fault]:
    sched_model = table.sched_model
    lost = group_by(
        ((loser.identity, winner.identity), (opcode, loser, winner))
        for opcode, (winner, *losers) in sorted(sched_model.resolver.overlaps.items())
        for loser in losers
        if opcode in table.row_of and not sched_model.rejects_overlap(opcode)
    )
    for found in lost.values():
        _, loser, winner = found[0]
        opcodes = [opcode for opcode, _, _ in found]
        # A narrow InstRW before a wide one is how a model makes an exception.
        listed = survey.model.lowering.members(loser.opcodes)
        if any(sched_model.resolver.inst_rws[opcode] is loser for opcode in listed):
            continue
        meant, kept = sched_model.resolver.resolve_by(loser, opcodes[0]), table.row_of[opcodes[0]]
        harmless = _figures(meant) == _figures(kept.tree)
        gives = f"{kept.write_names} in place of {some([w.name for w in loser.writes()], 4)}"
        gives = "the same figures" if harmless else gives
        yield Fault(
            message=f"this InstRW never applies: an earlier one gives {few(opcodes)} {gives}",
            place=loser.location,
            subject="hidden",
            consequence=True,
            anchors=[table.name, opcodes[0]],
            records=names_of([*loser.writes(), *winner.writes()]) or [table.name],
            affected=[Affected(sched_model, opcode) for opcode in opcodes],
            causes=[("lost", loser.identity), ("hidden", table, gives)],
            severity="note" if harmless else None,
            notes=[Problem("this InstRW wins", winner.location)],
            fix="Take these opcodes out of the InstRW that wins.",
            only_cpus=table.cpus(opcodes),
        )


def find(survey: Survey) -> Iterator[Fault]:
    yield from _alternatives(survey)
    for table in survey.tables.all:
        yield from _hidden(survey, table)


rule = Rule(
    name="dead-pattern",
    severity="warning",
    finds="An instregex alternative that matches nothing or is repeated, or an InstRW that another "
    "one hides. An alternative is a note unless an opcode with nearly that name is left out.",
    why="The opcodes that it was written for get other figures.",
    fix="Correct the alternative, or delete it.",
    example="""
        Max = SchedWriteRes("Max", latency=2)
        rules = [InstRW(Max, instregex("[SU]MAXv(16i8|8i16|4i132)$"))]
        model = Model("AArch64", [SchedMachineModel("Core", "cortex-a55", rules)])
    """,
    mend=("4i132", "4i32"),
    find=find,
)
