"""schedpred show"""

from typing import Annotated

import typer

from schedpred.cli import options
from schedpred.cli.output import paint, write_result


def run(
    model: options.ModelOption,
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]",
            help="A CPU, opcode, write, read, resource, hook, predicate or the like.",
        ),
    ] = None,
    cpu: options.CpuOption = None,
    target: options.TargetOption = None,
    include: options.IncludeOption = None,
    meanings: options.MeaningsOption = None,
    llvm_bin: options.LlvmBinOption = None,
) -> None:
    """List what a model holds, or explain one name."""
    from schedpred.frontend.loading import load_model
    from schedpred.view.outline import lay_out
    from schedpred.view.show import show

    bound = load_model(model, options.load_options(target, include, meanings, llvm_bin))
    write_result(lay_out(show(bound, name, cpu or ()), lambda text: paint(text, "bold")))
