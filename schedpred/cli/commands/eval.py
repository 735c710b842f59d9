"""schedpred eval"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from schedpred.cli import options
from schedpred.cli.output import discard_output


class Syntax(StrEnum):
    att = "att"
    intel = "intel"


def run(
    model: options.ModelOption,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE|-]...",
            help="Assembly, listings, hex, binaries, MCInst dumps or MIR. Default: standard input.",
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
            help="asm, listing, hex, object, mcinst or mir. Default: by extension or content.",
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
        typer.Option(
            "--triple", metavar="TRIPLE", help="For llvm-mc. Default: told from the input."
        ),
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
    """Give instructions' latency, micro-ops, resources and idioms."""
    from contextlib import ExitStack

    from schedpred.cli.eval_inputs import Reading, named_inputs, read_inputs, split_by_reading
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
    inputs = named_inputs(texts or (), files or (), kind)
    readings, inputs = split_by_reading(loaded, loaded.panel(cpu or (), predicate or ()), inputs)

    def answer(reading: Reading) -> None:
        panel = reading.panel
        with ExitStack() as stack:
            progress = stack.enter_context(show_progress(prints_results=not summary))
            batches = read_inputs(loaded, reading, inputs, summary, progress)
            stack.callback(batches.close)
            if summary:
                from schedpred.cli.summaries import summary_json, summary_text
                from schedpred.query.summary import summarise

                pieces = (summary_json if json else summary_text)(summarise(panel, batches), panel)
                stack.close()
            elif json:
                from schedpred.cli.verdicts import json_lines

                pieces = json_lines(panel, batches, explain)
            else:
                from schedpred.cli import details

                pieces = details.text(panel, batches, predicate or (), explain)
            try:
                for piece in pieces:
                    sys.stdout.buffer.write(piece)
                    sys.stdout.buffer.flush()
            except BrokenPipeError:
                discard_output()

    refusals = []
    for reading in readings:
        try:
            answer(reading)
        except SchedpredError as error:
            refusals.append((reading.panel, error))
    # Of all CPUs, some may lack the instruction set that the input is in.
    if len(refusals) == len(readings) or (refusals and cpu and "all" not in cpu):
        raise refusals[0][1]
    for panel, refusal in refusals:
        note = f"no answers for {len(panel.cpus)} CPUs such as {panel.cpus[0]}, for this reason:"
        print(f"note: {note}\n{refusal.problems[0].render('note')}", file=sys.stderr)
