"""Findings and rules as text for people."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from schedpred.check.faults import SEVERITIES
from schedpred.check.findings import CheckResult, Finding
from schedpred.check.naming import few
from schedpred.check.rule import EXAMPLE_IMPORTS, Rule
from schedpred.interpret.phrasing import count
from schedpred.support.errors import Location, shown_path
from schedpred.support.grouping import group_by

MOST_RELATED = 6
# From this many findings on, they no longer fit a screen, and the text starts with counts.
MANY_FINDINGS = 10
_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
Paint = Callable[[str, str], str]


def render_text(result: CheckResult, paint: Paint = lambda text, _: text) -> str:
    blocks = ["\n".join(_finding(each, paint)) for each in result.findings]
    if len(blocks) >= MANY_FINDINGS:
        blocks.insert(0, "\n".join(_counts(result.findings, paint)))
    blocks += [
        f"{paint('undecided', 'yellow')}: the solver ran out of time on {each.opcode} "
        f"({each.form}): can it be that {each.question}? [{each.rule}]"
        for each in result.undecided
    ]
    totals = Counter(each.severity for each in result.findings)
    parts = [count(totals[severity], severity) for severity in SEVERITIES if totals[severity]]
    if result.undecided:
        parts.append(f"{len(result.undecided)} undecided (raise --timeout)")
    return "\n\n".join([*blocks, ", ".join(parts) or "No findings"]) + "\n"


def _counts(findings: Sequence[Finding], paint: Paint) -> Iterator[str]:
    """A finding that touches several scheduling models counts for each of them."""
    yield "Findings by rule and scheduling model (--select and --cpu narrow them):"
    by_rule = group_by(((each.severity, each.rule), each) for each in findings)
    for severity, rule in sorted(by_rule, key=lambda key: (SEVERITIES.index(key[0]), key[1])):
        found = by_rule[severity, rule]
        yield f"  {rule}: {paint(count(len(found), severity), _COLOURS[severity])}"
        models = Counter(name for each in found for name in each.models)
        cells = ", ".join(f"{name}={number}" for name, number in models.most_common())
        yield from textwrap.wrap(cells, 100, initial_indent="    ", subsequent_indent="    ")


def _place(file: str, line: int) -> str:
    return str(Location(shown_path(file), line))


def _finding(finding: Finding, paint: Paint) -> Iterator[str]:
    level = paint(finding.severity, _COLOURS[finding.severity])
    place = paint(_place(finding.file, finding.line), "bold")
    yield f"{place}: {level}: {finding.message} [{finding.rule}]"
    example = finding.example or {}
    details = {
        "records": few(finding.records, 8),
        "cpus": few(finding.cpus, 8),
        "example": example.get("assembly") or example.get("text"),
        "-mattr": example.get("features"),
        "why": finding.why,
        "fix": finding.fix,
    }
    yield from (f"  {name + ':':9}{text}" for name, text in details.items() if text)
    hidden = len(finding.related) - MOST_RELATED
    for each in finding.related[: MOST_RELATED if hidden > 1 else None]:
        rule = f" [{each.rule}]" if each.rule else ""
        yield f"  {_place(each.file, each.line)}: {each.message}{rule}"
    if hidden > 1:
        yield f"  and {hidden} more, which --format json lists"


def render_rule(rule: Rule) -> str:
    """In Markdown, which reads well in a terminal too."""
    return (
        f"## {rule.name}\n\nLevel: {rule.severity}. {rule.finds}\n\n"
        f"**Why it matters.** {rule.why}\n\n**How to fix it.** {rule.fix}\n\n"
        f"Bad:\n\n```python\n{EXAMPLE_IMPORTS}\n{rule.bad}```\n\n"
        f"Good:\n\n```python\n{EXAMPLE_IMPORTS}\n{rule.good}```\n"
    )
