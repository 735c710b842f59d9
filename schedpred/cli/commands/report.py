"""schedpred report"""

from pathlib import Path
from typing import Annotated

import typer

from schedpred.cli import options
from schedpred.cli.output import refuse_to_replace, write_result


def run(
    model: options.ModelOption,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.html", help="The page; - for stdout.")
    ],
    cpu: options.CpuOption = None,
    timeout: options.TimeoutOption = 10.0,
    target: options.TargetOption = None,
    include: options.IncludeOption = None,
    meanings: options.MeaningsOption = None,
    llvm_bin: options.LlvmBinOption = None,
) -> None:
    """Write a model and its findings as one HTML page."""
    from schedpred.check import check_model
    from schedpred.frontend.loading import load_model
    from schedpred.view.report import report

    refuse_to_replace(output, model, target, meanings)
    bound = load_model(model, options.load_options(target, include, meanings, llvm_bin))
    findings = check_model(bound, timeout=timeout, llvm_bin=llvm_bin, cpus=cpu or ())
    write_result(report(bound, model, findings, cpu or ()), output)
