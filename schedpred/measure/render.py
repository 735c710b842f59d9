"""A report as text and as JSON."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from schedpred.measure.comparison import Compared, Disagreement, Figure
from schedpred.measure.report import Report
from schedpred.support.grouping import group_by

WIDTH = 100
_TITLES = {
    "zero_idiom": "Zero idiom",
    "dependency_breaking": "Dependency breaking",
    "freed": "Inputs freed",
    "move_eliminated": "Move eliminated",
    "latency": "Latency",
}
# The stem of an opcode, without its encoding, lanes, width and operands: PSUBS for VPSUBSBZ128rr.
_FAMILY = re.compile(
    r"(?:MMX_|V)?(?:(P[A-Z0-9]{2,}?|K[A-Z]+?)(?<!PAN)[BWDQ]|([A-Z0-9]{3,}?)[PS][SDH]|([A-Z0-9]+?))"
    r"(?:8|16|32|64)?(?:Y|Z|Z128|Z256)?(?:[a-z_].*)?"
)


def family_of(opcode: str) -> str:
    found = _FAMILY.fullmatch(opcode)
    return next(filter(None, found.groups())) if found else opcode


def render_text(report: Report) -> str:
    lines = [f"{report.processor}, as {report.cpu}"]
    if not report.described:
        lines.append(f"The model says nothing of {report.cpu}.")
    found = [(d, e.measurement.opcode) for e in report.results for d in _telling(e.disagreements)]
    for name, title in _TITLES.items():
        groups = group_by(pair for pair in found if pair[0].property == name)
        for each in sorted(groups, key=lambda each: (each.location is None, each.location)):
            place = f"{each.location}: " if each.location else ""
            figures = f"CPU {_figure(each.measured)}, model {_figure(each.model)}"
            figures += f" ({each.write})" if each.write else ""
            lines += ["", f"{place}{title.lower()}: {figures}", *_families(groups[each])]
    undecided = group_by(
        (name, each.measurement.opcode)
        for each in report.results
        for name in each.measurement.undecided
    )
    for name, opcodes in undecided.items():
        lines += ["", f"undecided: {_TITLES[name].lower()}", *_families(opcodes)]
    return "\n".join([*lines, "", *_summary(report)]) + "\n"


def _telling(disagreements: list[Disagreement]) -> list[Disagreement]:
    """A zero idiom breaks dependencies, so one line is enough where both differ alike."""
    zero = [each.measured for each in disagreements if each.property == "zero_idiom"]
    return [
        e for e in disagreements if e.property != "dependency_breaking" or e.measured not in zero
    ]


def _figure(value: Figure) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"[{', '.join(map(str, value))}]" if isinstance(value, tuple) else f"{value:g}"


def _families(opcodes: Iterable[str]) -> Iterator[str]:
    for family, members in sorted(group_by((family_of(each), each) for each in opcodes).items()):
        start = f"  {family:12} "
        yield from textwrap.wrap(
            " ".join(members), WIDTH, initial_indent=start, subsequent_indent=" " * len(start)
        )


def _summary(report: Report) -> Iterator[str]:
    disagreeing = Counter(d.property for each in report.results for d in each.disagreements)
    yield f"{'':20}{'decided':>9}{'undecided':>11}{'compared':>10}{'disagree':>10}"
    for name, title in _TITLES.items():
        decided = [each for each in report.results if getattr(each.measurement, name) is not None]
        compared = sum(getattr(each.prediction, name) is not None for each in decided)
        undecided = sum(name in each.measurement.undecided for each in report.results)
        yield f"{title:20}{len(decided):9,}{undecided:11,}{compared:10,}{disagreeing[name]:10,}"
    yield ""
    yield f"Opcodes measured: {len(report.results):,}. Skipped: {len(report.skipped):,}."
    for reason, opcodes in group_by((r, opcode) for opcode, r in report.skipped.items()).items():
        names = ", ".join(opcodes[:3]) + (", ..." if opcodes[3:] else "")
        yield f"{len(opcodes):7,}  {reason}: {names}"


def to_json(report: Report) -> dict[str, object]:
    return {
        "host": report.cpu,
        "processor": report.processor,
        "results": list(map(_result, report.results)),
        "skipped": [{"opcode": opcode, "reason": why} for opcode, why in report.skipped.items()],
    }


def _result(compared: Compared) -> dict[str, object]:
    measurement = compared.measurement
    shown = measurement.same or measurement.distinct
    answers = (*compared.prediction.__struct_fields__, "round_trip", "undecided")
    return {
        "opcode": measurement.opcode,
        "assembly": shown.assembly,
        "bytes": shown.code.hex(" "),
        "distinct_assembly": measurement.distinct.assembly,
        "distinct_bytes": measurement.distinct.code.hex(" "),
        **{name: getattr(measurement, name) for name in answers},
        "model": msgspec.to_builtins(compared.prediction),
        "disagreements": [
            {
                "property": each.property,
                "write": each.write or None,
                "file": each.location.file if each.location else None,
                "line": each.location.line if each.location else None,
            }
            for each in compared.disagreements
        ],
    }
