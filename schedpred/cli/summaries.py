"""What `eval --summary` prints."""

from collections import Counter
from collections.abc import Iterator

from msgspec import json

from schedpred.cli import fusions
from schedpred.cli.columns import cpu_table
from schedpred.interpret.phrasing import count
from schedpred.query.answers import Panel
from schedpred.query.summary import Summary

SECTIONS = ("hooks", "predicates", "variants")


def summary_text(summary: Summary, panel: Panel) -> Iterator[bytes]:
    pairs = panel.pairs
    relevant = {name for each in set(panel.representatives) for name in each.relevant_predicates}
    rows = []
    for outcome in sorted(summary.outcomes):
        if outcome.section == "predicates" and outcome.name not in relevant:
            continue
        counters = summary.outcomes[outcome]
        title = outcome.name if outcome.result == "true" else f"{outcome.name}: {outcome.result}"
        rows.append((title, [f"{each.total():,}" for each in counters]))
        for opcode, _ in _by_frequency(sum(counters, Counter())):
            rows.append((f"  {opcode}", [f"{each[opcode]:,}" for each in counters]))
    rows += fusions.summary_rows(pairs)
    total = summary.opcodes.total()
    lines = [f"{count(total, 'instruction')} of {count(len(summary.opcodes), 'opcode')}", ""]
    lines += [*cpu_table(summary.cpus, rows, numbers=True), ""] if rows else []
    lines += [f"{note}\n" for note in fusions.not_modelled_note(pairs)]
    width = len(f"{total:,}")
    lines += [f"{number:{width},}  {opcode}" for opcode, number in _by_frequency(summary.opcodes)]
    yield "\n".join(lines).rstrip().encode() + b"\n"


def summary_json(summary: Summary, panel: Panel) -> Iterator[bytes]:
    """One line for each CPU."""
    opcodes = dict(_by_frequency(summary.opcodes))
    for column, cpu in enumerate(summary.cpus):
        sections: dict[str, dict[str, dict[str, object]]] = {each: {} for each in SECTIONS}
        for outcome in sorted(summary.outcomes):
            counter = summary.outcomes[outcome][column]
            if counter or outcome.result == "true":
                counts = {"count": counter.total(), "opcodes": dict(_by_frequency(counter))}
                sections[outcome.section].setdefault(outcome.name, {})[outcome.result] = counts
        line = {"cpu": cpu, "instructions": summary.opcodes.total(), **sections, "opcodes": opcodes}
        yield json.encode(line | fusions.summary_fields(panel.pairs, column)) + b"\n"


def _by_frequency(counter: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counter.items(), key=lambda pair: (-pair[1], pair[0]))
