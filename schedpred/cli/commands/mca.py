"""schedpred mca"""

from pathlib import Path
from typing import Annotated

import typer

from schedpred.cli import options
from schedpred.cli.output import refuse_to_replace, write_result

# llvm-mca's flags have one dash, so no short option of ours may claim their letters.
CONTEXT_SETTINGS = {"ignore_unknown_options": True, "help_option_names": ["--help", "-help"]}


def run(
    context: typer.Context,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[llvm-mca's flags] [FILE|-]", show_default=False)
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help=f"{options.MODEL_HELP}  [required]",
            autocompletion=options.complete_model,
        ),
    ] = None,
    target: options.TargetOption = None,
    meanings: options.MeaningsOption = None,
    llvm_bin: options.LlvmBinOption = None,
) -> None:
    """Print what `llvm-mca -instruction-tables` would, with no build.

    \b
    -instruction-tables[=full]   Required: there is no simulator.
    -mtriple -march -mcpu -mattr
    -instruction-info -resource-pressure -show-encoding -show-barriers -json
    -output-asm-variant -print-imm-hex -x86-asm-syntax
    -skip-unsupported-instructions=lack-sched|parse-failure|any
    -o FILE                      Write the report there.
    -I DIR                       Another include folder for .td files.

    Exit status: 0 done, 1 llvm-mca would reject the input, 2 could not do the job.
    """
    from schedpred.frontend.loading import load_model
    from schedpred.mca.diagnostics import RejectedError
    from schedpred.mca.flags import parse_flags
    from schedpred.mca.report import instruction_tables
    from schedpred.support.errors import SchedpredError

    if "-h" in (arguments or ()):
        write_result(f"{context.get_help()}\n")
        return
    flags = parse_flags(arguments or ())
    if not (model := model or flags.text("m")):
        raise SchedpredError(f"give --model: {options.MODEL_HELP}")
    refuse_to_replace(flags.output, model)
    include = list(map(Path, flags.texts.get("I", ())))
    bound = load_model(model, options.load_options(target, include, meanings, llvm_bin, True))
    try:
        report = instruction_tables(bound, flags, llvm_bin)
    except RejectedError:
        raise typer.Exit(1) from None
    write_result(report, flags.output)
