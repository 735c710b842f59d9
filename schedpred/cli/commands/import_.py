"""schedpred import"""

from pathlib import Path
from typing import Annotated

import typer

from schedpred.cli import options
from schedpred.cli.output import refuse_to_replace, write_result


def run(
    root: Annotated[
        Path, typer.Argument(metavar="ROOT.td", help="A target's root .td file, or a snapshot.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="A .json snapshot or a .py model."),
    ],
    cpu: options.CpuOption = None,
    include: options.IncludeOption = None,
    llvm_bin: options.LlvmBinOption = None,
) -> None:
    """Save a TableGen target as a snapshot or as a Python model."""
    from schedpred.emit.imported import as_python, as_snapshot
    from schedpred.frontend.loading import load_model
    from schedpred.support.errors import SchedpredError

    if root.suffix.lower() not in (".td", ".json"):
        raise SchedpredError(f"{root} is no .td file or .json snapshot")
    if output.suffix.lower() not in (".json", ".py"):
        raise SchedpredError(f"-o {output}: end it in .json for a snapshot, or .py for a model")
    refuse_to_replace(output, root, writes=".py")
    for_snapshot = output.suffix.lower() == ".json"
    model = load_model(root, options.load_options(None, include, None, llvm_bin, for_snapshot))
    if output.suffix.lower() == ".py":
        write_result(as_python(model, cpu or (), root, output.parent), output)
    else:
        write_result(as_snapshot(model, cpu or ()), output)
