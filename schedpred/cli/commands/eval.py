"""schedpred eval"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedpred.cli import options
from schedpred.cli.output import discard_output

if TYPE_CHECKING:
    from collections.abc import Generator, Sequence

    from schedpred.cli.progress import Progress
    from schedpred.decode import Batch
    from schedpred.query.api import LoadedModel


class Syntax(StrEnum):
    att = "att"
    intel = "intel"


def run(
    model: options.ModelOption,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE|-]...",
            help="Assembly, hex, binaries, MCInst dumps or MIR. Default: standard input.",
        ),
    ] = None,
    cpu: options.CpuOption = None,
    texts: Annotated[
        list[str] | None,
        typer.Option("-e", metavar="TEXT", help="Instructions, in any text format. May repeat."),
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--input",
            metavar="KIND",
            help="asm, hex, object, mcinst or mir. Default: by extension or content.",
        ),
    ] = None,
    predicate: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also evaluate this named predicate. May repeat."),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show the records and checks behind each answer.")
    ] = False,
    summary: Annotated[
        bool, typer.Option("--summary", help="Count by hook, predicate, variant and opcode.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    triple: Annotated[
        str | None,
        typer.Option("--triple", metavar="TRIPLE", help="For llvm-mc. Default: 64-bit Linux."),
    ] = None,
    mattr: Annotated[
        list[str] | None,
        typer.Option(metavar="+A,-B", help="Features to switch, for llvm-mc and for the CPUs."),
    ] = None,
    syntax: Annotated[
        Syntax | None, typer.Option(help="Of x86 assembly. Default: told from the text.")
    ] = None,
    target: options.TargetOption = None,
    include: options.IncludeOption = None,
    meanings: options.MeaningsOption = None,
    llvm_bin: options.LlvmBinOption = None,
) -> None:
    """Give instructions' latency, micro-ops and resources, with their hooks and variants."""
    from contextlib import ExitStack, closing

    from schedpred.cli import details, verdicts
    from schedpred.cli.progress import show_progress
    from schedpred.query.api import load
    from schedpred.support.errors import SchedpredError

    if explain and summary:
        raise SchedpredError("--explain shows single instructions and --summary counts; choose one")
    if not (files or texts) and sys.stdin.isatty():
        raise SchedpredError("no instructions; give a FILE, -e TEXT, or - for standard input")
    loaded = load(
        model,
        meanings=meanings,
        include=include or (),
        llvm_bin=llvm_bin,
        target=target,
        triple=triple,
        mattr=",".join(mattr or ()),
        syntax=syntax.value if syntax else None,
    )
    panel = loaded.panel(cpu or (), predicate or ())
    inputs: list[str | Path] = [*(texts or ()), *(files or ())] or [Path("-")]
    only_cpu = panel.cpus[0] if len(panel.cpus) == 1 else None
    with ExitStack() as reading:
        progress = reading.enter_context(show_progress(prints_results=not summary))
        batches = reading.enter_context(closing(_batches(loaded, inputs, kind, only_cpu, progress)))
        if summary:
            from schedpred.cli.summaries import summary_json, summary_text
            from schedpred.query.summary import summarise

            pieces = (summary_json if json else summary_text)(summarise(panel, batches), panel)
            reading.close()
        elif json:
            pieces = verdicts.json_lines(panel, batches, explain)
        else:
            pieces = details.text(panel, batches, predicate or (), explain)
        try:
            for piece in pieces:
                sys.stdout.buffer.write(piece)
                sys.stdout.buffer.flush()
        except BrokenPipeError:
            discard_output()


def _batches(
    model: "LoadedModel",
    inputs: "Sequence[str | Path]",
    kind: str | None,
    cpu: str | None,
    progress: "Progress",
) -> "Generator[Batch, None, None]":
    from contextlib import closing

    from msgspec import structs

    several_texts = sum(isinstance(each, str) for each in inputs) > 1
    for number, source in enumerate(inputs, 1):
        name = f"<-e {number}>" if several_texts else "<-e>"
        shown = (
            name if isinstance(source, str) else "<stdin>" if str(source) == "-" else str(source)
        )
        progress.text = f"{shown}: reading"
        count = data_bytes = 0
        with closing(model.read(source, kind, name, cpu)) as batches:
            for batch in batches:
                count, data_bytes = count + len(batch.items), data_bytes + batch.data_bytes
                progress.text = f"{shown}: {count:,} instructions"
                progress.fraction_done = batch.fraction_read
                # Several -e are one run of instructions.
                follows = isinstance(source, str) and number > 1
                yield structs.replace(batch, continues=True) if follows else batch
        if data_bytes:
            note = f"{data_bytes:,} bytes amid the code are data, not instructions"
            print(f"{shown}: note: {note}", file=sys.stderr)
        if not count:
            print(f"{shown}: note: there is no instruction in it", file=sys.stderr)
