"""schedpred measure"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from schedpred.cli import options
from schedpred.cli.output import refuse_to_replace, write_result


class MeasureFormat(StrEnum):
    text = "text"
    json = "json"
    td = "td"
    py = "py"


def run(
    model: options.ModelOption,
    cpu: Annotated[
        str | None,
        typer.Option("--cpu", metavar="CPU", help="The -mcpu name. Default: the host's."),
    ] = None,
    opcode: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Only opcodes whose start this regex matches, as in instregex. May repeat.",
        ),
    ] = None,
    output_format: Annotated[
        MeasureFormat,
        typer.Option("--format", help="td and py write the declarations that were measured."),
    ] = MeasureFormat.text,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to FILE.")
    ] = None,
    target: options.TargetOption = None,
    include: options.IncludeOption = None,
    meanings: options.MeaningsOption = None,
    llvm_bin: options.LlvmBinOption = None,
) -> None:
    """Compare this CPU's idioms and latencies with a model's."""
    import json

    from schedpred.cli.progress import show_progress
    from schedpred.frontend.loading import load_model
    from schedpred.measure.host import read_host
    from schedpred.measure.render import render_text, to_json
    from schedpred.measure.report import measure_model

    host = read_host()
    refuse_to_replace(output, model, target, meanings, writes=f".{output_format}")
    with show_progress() as progress:

        def on_progress(step: str, done: float | None) -> None:
            progress.text, progress.fraction_done = step, done

        on_progress("reading the model", None)
        bound = load_model(model, options.load_options(target, include, meanings, llvm_bin))
        report = measure_model(bound, host, cpu, opcode or (), llvm_bin, on_progress)
    if output_format == MeasureFormat.text:
        text = render_text(report)
    elif output_format == MeasureFormat.json:
        text = json.dumps(to_json(report), indent=2) + "\n"
    else:
        from schedpred.measure.declarations import write_python, write_tablegen

        if output_format == MeasureFormat.td:
            text = write_tablegen(bound, report)
        else:
            folder = output.parent if output and str(output) != "-" else None
            text = write_python(bound, report, target or model, folder)
    write_result(text, output)
    if not report.agrees:
        raise typer.Exit(1)
