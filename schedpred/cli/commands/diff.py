"""schedpred diff"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from schedpred.cli import options
from schedpred.cli.output import paint, write_result


class DiffFormat(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"
    html = "html"


def run(
    models: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[OLD NEW]", help=options.MODEL_HELP, autocompletion=options.complete_model
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            metavar="MODEL",
            help="In place of OLD NEW: with --base, or with two --cpu.",
            autocompletion=options.complete_model,
        ),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="GIT_REV", help="Compare MODEL at this revision with the work tree."),
    ] = None,
    cpu: options.CpuOption = None,
    on: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Count its instructions that change, and compare its pressure. May repeat.",
        ),
    ] = None,
    format: Annotated[
        DiffFormat, typer.Option(help="markdown suits a pull request; html shows old beside new.")
    ] = DiffFormat.text,
    cpp: Annotated[
        bool, typer.Option("--cpp", help="Add the unified diff of the generated C++.")
    ] = False,
    whole: Annotated[
        bool, typer.Option("--all", help="Cut no list short in text, Markdown and HTML.")
    ] = False,
    timeout: options.TimeoutOption = 10.0,
    target: options.TargetOption = None,
    include: options.IncludeOption = None,
    meanings: options.MeaningsOption = None,
    llvm_bin: options.LlvmBinOption = None,
) -> None:
    """Say which opcodes change on which CPUs, or prove that none do."""
    from schedpred.diff import formats, sides

    loading = options.load_options(target, include, meanings, llvm_bin, infer_flags=True)
    pair = sides.load_sides(models or [], model, base, cpu or [], loading)
    review = sides.review(pair, timeout, on or [], cpp, llvm_bin)
    if format is DiffFormat.text:
        write_result(formats.as_text(review, paint, whole))
    elif format is DiffFormat.markdown:
        write_result(formats.as_markdown(review, whole))
    elif format is DiffFormat.html:
        from schedpred.view.page_diff import as_html

        write_result(as_html(review, pair, models or [model or ""], base, whole))
    else:
        write_result(formats.as_json(review))
    if not review.comparison.found_nothing():
        raise typer.Exit(1)
