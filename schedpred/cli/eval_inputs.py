"""The inputs of `eval`, and the groups of CPUs that read them alike."""

import sys
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import cache
from itertools import chain
from pathlib import Path

from msgspec import Struct, structs

from schedpred.cli.progress import Progress
from schedpred.decode import Batch, depends_on_cpu
from schedpred.decode.source import rereadable
from schedpred.decode.subtargets import by_instruction_set, is_thumb_only
from schedpred.instruction import Inst
from schedpred.query.answers import Panel
from schedpred.query.api import LoadedModel
from schedpred.support.errors import SchedpredError

Cpus = tuple[str | None, ...]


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


class Reading(Struct):
    """CPUs to which the inputs are the same instructions."""

    panel: Panel
    # Whose instruction set the inputs are read in.
    read_as: Sequence[str | None]


def split_by_reading(
    model: LoadedModel, panel: Panel, inputs: list[Input]
) -> tuple[list[Reading], list[Input]]:
    """Several where the CPUs differ in their instructions, as in ARM or Thumb, or compressed."""
    target = model.bound.target
    groups = by_instruction_set(target, panel.cpus)
    if len(groups) == 1 or (target.name == "ARM" and model.triple):
        return [Reading(panel, panel.cpus)], inputs
    inputs = list(map(_rereadable, inputs))
    if not any(depends_on_cpu(target, each.source, each.kind) for each in inputs):
        return [Reading(panel, panel.cpus)], inputs

    @cache
    def instructions(read_as: Cpus) -> tuple[Inst, ...] | None:
        reads = (model.read(each.source, each.kind, each.name, read_as) for each in inputs)
        try:
            return tuple(item.inst for batch in chain.from_iterable(reads) for item in batch.items)
        except SchedpredError:
            return None

    # By the mode and the instructions: what to read as, and for which CPUs.
    found: dict[object, tuple[Cpus, list[str | None]]] = {}
    for group in groups:
        thumb, read_as = is_thumb_only(target, group[0]), tuple(group[:1])
        if instructions(read_as) is None:
            # To unlike CPUs together, all extensions are open.
            read_as = tuple(cpu for cpu in panel.cpus if is_thumb_only(target, cpu) == thumb)
        found.setdefault((thumb, instructions(read_as)), (read_as, []))[1].extend(group)
    return [
        Reading(Panel([each for each in panel.evaluators if each.cpu in cpus]), read_as)
        for read_as, cpus in found.values()
    ], inputs


def _rereadable(given: Input) -> Input:
    if not isinstance(given.source, Path):
        return given
    return structs.replace(given, source=rereadable(given.source, given.name))


def read_inputs(
    model: LoadedModel,
    reading: Reading,
    inputs: Sequence[Input],
    counting: bool,
    progress: Progress,
) -> Generator[Batch, None, None]:
    needs_operands = reading.panel.needs_operands if counting else None
    for index, each in enumerate(inputs):
        progress.text = f"{each.name}: reading"
        count = data_bytes = 0
        batches = model.read(each.source, each.kind, each.name, reading.read_as, needs_operands)
        with closing(batches):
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
