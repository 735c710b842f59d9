"""The inputs of `eval`, and the groups of CPUs that read them alike."""

import sys
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

from msgspec import Struct, structs

from schedpred.cli.progress import Progress
from schedpred.decode import Batch, leaves_arm_mode_open
from schedpred.decode.source import open_source
from schedpred.decode.subtargets import by_instruction_set
from schedpred.query.answers import Panel
from schedpred.query.api import LoadedModel


class Input(Struct, frozen=True):
    name: str
    # A `str` is the text of an -e.
    source: str | bytes | Path
    kind: str | None


def named_inputs(texts: Sequence[str], files: Sequence[Path], kind: str | None) -> list[Input]:
    names = [f"<-e {number}>" for number in range(1, len(texts) + 1)] if texts[1:] else ["<-e>"]
    inputs = [Input(name, text, kind) for name, text in zip(names, texts, strict=False)]
    for path in files if files or texts else [Path("-")]:
        inputs.append(Input("<stdin>" if path == Path("-") else str(path), path, kind))
    return inputs


def split_by_mode(
    model: LoadedModel, panel: Panel, inputs: list[Input]
) -> tuple[list[Panel], list[Input]]:
    """Two panels where the input is ARM code to some CPUs and Thumb code to others."""
    target = model.bound.target
    groups = by_instruction_set(target, panel.cpus)
    if len(groups) == 1 or model.triple:
        return [panel], inputs
    inputs = list(map(_rereadable, inputs))
    if not any(leaves_arm_mode_open(target, each.source, each.kind) for each in inputs):
        return [panel], inputs
    return [Panel([e for e in panel.evaluators if e.cpu in group]) for group in groups], inputs


def _rereadable(given: Input) -> Input:
    if not isinstance(given.source, Path) or (given.name != "<stdin>" and given.source.is_file()):
        return given
    with open_source(given.source, given.name) as pipe:
        return structs.replace(given, source=pipe.head + pipe.stream.read())


def read_inputs(
    model: LoadedModel, panel: Panel, inputs: Sequence[Input], counting: bool, progress: Progress
) -> Generator[Batch, None, None]:
    needs_operands = panel.needs_operands if counting else None
    for index, each in enumerate(inputs):
        progress.text = f"{each.name}: reading"
        count = data_bytes = 0
        reading = model.read(each.source, each.kind, each.name, panel.cpus, needs_operands)
        with closing(reading) as batches:
            for batch in batches:
                count, data_bytes = count + len(batch.items), data_bytes + batch.data_bytes
                progress.text = f"{each.name}: {count:,} instructions"
                progress.fraction_done = batch.fraction_read
                # Several -e are one run of instructions.
                follows = isinstance(each.source, str) and index > 0
                yield structs.replace(batch, continues=True) if follows else batch
        if data_bytes:
            note = f"{data_bytes:,} bytes amid the code are data, not instructions"
            print(f"{each.name}: note: {note}", file=sys.stderr)
        if not count:
            print(f"{each.name}: note: there is no instruction in it", file=sys.stderr)
