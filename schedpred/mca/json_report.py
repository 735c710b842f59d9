"""The views as llvm-mca's -json prints them: keys sorted, and doubles with 17 digits."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain

from schedpred.mca.flags import Flags
from schedpred.mca.subtarget import Subtarget
from schedpred.mca.table import InstructionRow, InstructionTable, PressureResource, units_of

# With -noalias, an out-of-order model's report repeats these where they are not the default.
_PARAMETERS = (
    *("register-file-size", "decoder-throughput", "micro-op-queue-size"),
    *("dispatch", "lqueue", "squeue"),
)
_LONG_ESCAPES = {"\\b": "\\u0008", "\\f": "\\u000c"}
# Of the objects in a view's list.
_ITEM_DEPTH = 5
_encode = json.JSONEncoder(ensure_ascii=False).encode
_INDEX = "\0"


class _Spelled(str):
    """JSON already."""


def render(
    tables: Sequence[InstructionTable],
    resources: Sequence[PressureResource],
    flags: Flags,
    subtarget: Subtarget,
    out_of_order: bool,
) -> Iterator[str]:
    parameters: dict[str, object] = {
        "-march": subtarget.triple.partition("-")[0],
        "-mcpu": subtarget.cpu,
        "-mtriple": subtarget.triple,
    }
    if out_of_order:
        parameters |= {f"-{n}": flags.numbers[n] for n in _PARAMETERS if flags.numbers.get(n)}
        parameters |= {} if flags.switches["noalias"] else {"-noalias": False}
    # llvm-mca appends a unit's number as a character.
    units = [f"{r.name}.{unit:c}" if r.units > 1 else r.name for _, r, unit in units_of(resources)]
    report = {
        "CodeRegions": (_region(table, flags) for table in tables),
        "SimulationParameters": parameters,
        "TargetInfo": {"CPUName": subtarget.cpu, "Resources": units},
    }
    yield from _pieces(report, 0)
    yield "\n"


def _region(table: InstructionTable, flags: Flags) -> dict[str, object]:
    region: dict[str, object] = {
        "Name": table.region.name,
        "Instructions": table.in_order(_Spelled(_scalar(text)) for text in table.texts),
    }
    if flags.switches["instruction-info"]:
        templates = map(cache(lambda row: _template([_info(row)])), table.info_rows)
        region["InstructionInfoView"] = {"InstructionList": _numbered(table.in_order(templates))}
    if flags.switches["resource-pressure"]:
        templates = map(cache(lambda row: _template(_uses(row.pressure))), table.pressure_rows)
        # The sums follow as if they were one more instruction.
        total = _template(_uses(table.total_pressure()))
        items = _numbered(chain(table.in_order(templates), [total]))
        region["ResourcePressureView"] = {"ResourcePressureInfo": items}
    return region


def _info(row: InstructionRow) -> dict[str, object]:
    flags = zip(("mayLoad", "mayStore", "hasUnmodeledSideEffects"), row.flags, strict=True)
    figures = {"Latency": row.latency, "NumMicroOpcodes": row.uops, "RThroughput": row.rthroughput}
    return {"Instruction": _Spelled(_INDEX), **figures, **dict(flags)}


def _uses(pressure: Mapping[int, object]) -> list[dict[str, object]]:
    return [
        {"InstructionIndex": _Spelled(_INDEX), "ResourceIndex": unit, "ResourceUsage": cycles}
        for unit, cycles in sorted(pressure.items())
    ]


def _template(items: list[dict[str, object]]) -> str:
    """An instruction's part of a view's list, but for its index. Equal rows are spelled once."""
    return f",\n{'  ' * _ITEM_DEPTH}".join("".join(_pieces(each, _ITEM_DEPTH)) for each in items)


def _numbered(templates: Iterable[str]) -> Iterator[_Spelled]:
    for index, template in enumerate(templates):
        if template:
            yield _Spelled(template.replace(_INDEX, str(index)))


def _pieces(value: object, depth: int) -> Iterator[str]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        yield _scalar(value)
        return
    items: Iterable[tuple[str, object]] = (("", each) for each in value)
    opening, closing = "[]"
    if isinstance(value, dict):
        items = ((f"{_scalar(key)}: ", value[key]) for key in sorted(value))
        opening, closing = "{}"
    indent, before = "\n" + "  " * (depth + 1), opening
    for label, item in items:
        if isinstance(item, _Spelled):
            yield f"{before}{indent}{label}{item}"
        else:
            yield f"{before}{indent}{label}"
            yield from _pieces(item, depth + 1)
        before = ","
    yield opening + closing if before == opening else indent[:-2] + closing


def _scalar(value: object) -> str:
    if isinstance(value, str):
        text = _encode(value)
        if "\b" in value or "\f" in value:
            return re.sub(r"\\.", lambda found: _LONG_ESCAPES.get(found[0], found[0]), text)
        return text
    return json.dumps(value) if isinstance(value, int) else f"{float(value):.17g}"  # type: ignore[arg-type]
