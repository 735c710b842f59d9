"""schedpred emit"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from schedpred.cli import options
from schedpred.cli.output import files_read, refuse_to_replace, write_result


class FormChoice(StrEnum):
    mc = "mc"
    mi = "mi"


class FormatChoice(StrEnum):
    cpp = "cpp"
    td = "td"
    enums = "enums"


def run(
    model: options.ModelOption,
    cpu: options.CpuOption = None,
    form: Annotated[
        FormChoice | None, typer.Option(help="Only MCInst or only MachineInstr. Default: both.")
    ] = None,
    format: Annotated[
        FormatChoice,
        typer.Option(help="C++, TableGen, or the C++ enums of a target described in Python."),
    ] = FormatChoice.cpp,
    subtarget_class: Annotated[
        str | None,
        typer.Option(
            "--class",
            metavar="NAME",
            help="The class of the MachineInstr hooks. Default: <Target>GenSubtargetInfo.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Replace FILE, if it would change."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and exit 1 if FILE is stale.")
    ] = False,
    depfile: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="List the files that the output depends on, for make."),
    ] = None,
    target: options.TargetOption = None,
    include: options.IncludeOption = None,
    meanings: options.MeaningsOption = None,
    llvm_bin: options.LlvmBinOption = None,
) -> None:
    """Write STIPredicates and TIIPredicates as C++, or a model as .td."""
    from schedpred.frontend.loading import load_model, locating_only_errors
    from schedpred.instruction import FORMS
    from schedpred.support.errors import SchedpredError
    from schedpred.support.files import holds

    if check and output is None:
        raise SchedpredError("--check needs the file to compare with: add -o FILE")
    if depfile and (output is None or str(output) == "-" or output.resolve() == depfile.resolve()):
        raise SchedpredError("--depfile needs another file that depends on the model: add -o FILE")
    if format != "cpp" and (form or subtarget_class):
        raise SchedpredError(f"--form and --class are for C++ hooks, not for --format {format}")
    refuse_to_replace(output, model, target, meanings, writes=f".{format}")
    refuse_to_replace(depfile, model, target, meanings)
    loading = options.load_options(target, include, meanings, llvm_bin)
    if format == "td":
        from schedpred.emit.td.writer import emit_tablegen

        text = emit_tablegen(load_model(model, loading), cpu or ())
    elif format == "enums":
        from schedpred.emit.enums import emit_enums

        text = emit_enums(load_model(model, loading).target)
    else:
        from schedpred.emit.cpp import emit_cpp

        forms = [each for each in FORMS if form in (None, each)]
        text = locating_only_errors(
            model, loading, lambda bound: emit_cpp(bound, cpu or (), forms, subtarget_class)
        )
    if not (check and output):
        if depfile and output:
            from schedpred.emit.depfile import make_rule

            # First, or a failure here would leave a fresh output with stale dependencies.
            write_result(make_rule(output, files_read()), depfile)
        write_result(text, output)
    elif not holds(output, text.encode()):
        state = "stale" if output.exists() else "missing"
        print(f"{output} is {state}; run this command without --check", file=sys.stderr)
        raise typer.Exit(1)
