"""schedpred check"""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from schedpred.cli import options
from schedpred.cli.output import paint, refuse_to_replace, write_result


class CheckFormat(StrEnum):
    text = "text"
    json = "json"
    sarif = "sarif"


def _explain(name: str | None) -> None:
    if name is not None:
        from schedpred.check.render import render_rule
        from schedpred.check.rules import all_rules, rule_named

        rules = all_rules().values() if name == "all" else [rule_named(name)]
        write_result("\n".join(map(render_rule, rules)))
        raise typer.Exit


def run(
    model: options.ModelOption,
    base: Annotated[
        str | None,
        typer.Option(metavar="GIT_REV", help="Report only the faults that are new since then."),
    ] = None,
    cpu: Annotated[
        list[str] | None,
        typer.Option("--cpu", metavar="CPU", help="Report only what affects this CPU. May repeat."),
    ] = None,
    select: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Run only this rule. May repeat.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RULE[:NAME]",
            help="Skip a rule, or its findings on a record, opcode or CPU. May repeat.",
        ),
    ] = None,
    output_format: Annotated[CheckFormat, typer.Option("--format")] = CheckFormat.text,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to FILE.")
    ] = None,
    explain: Annotated[
        str | None,
        typer.Option(
            metavar="RULE",
            callback=_explain,
            is_eager=True,
            help="Describe a rule, or all, with a bad and a good example.",
        ),
    ] = None,
    timeout: options.TimeoutOption = 10.0,
    target: options.TargetOption = None,
    include: options.IncludeOption = None,
    meanings: options.MeaningsOption = None,
    llvm_bin: options.LlvmBinOption = None,
) -> None:
    """Find the faults in a model, and all that would stop its build."""
    import json

    import msgspec

    from schedpred.check import CheckResult, check_model
    from schedpred.check.cache import CheckCache
    from schedpred.check.render import render_text
    from schedpred.check.sarif import to_sarif
    from schedpred.check.selection import Selection
    from schedpred.frontend.loading import load_model

    # A mistyped rule should not wait for llvm-tblgen.
    Selection(select or (), ignore or ())
    refuse_to_replace(output, model, target, meanings)
    load_options = options.load_options(target, include, meanings, llvm_bin)
    bound, earlier = load_model(model, load_options), None
    if base is not None:
        from schedpred.frontend.revisions import load_at_revision

        earlier = load_at_revision(model, base, load_options)
    cache = CheckCache(load_options)
    check = partial(
        check_model, bound, select or (), ignore or (), earlier, timeout, llvm_bin, cpu or (), cache
    )
    shelf = cache.of_models(bound) if earlier is None else cache.of_models(bound, earlier)
    # Another run may get further with a question in the same time.
    result = shelf.get(
        ascii((select, ignore, cpu, timeout)), CheckResult, check, lambda found: not found.undecided
    )
    if output_format == CheckFormat.text:
        text = render_text(result) if output else render_text(result, paint)
    else:
        data = (
            to_sarif(result) if output_format == CheckFormat.sarif else msgspec.to_builtins(result)
        )
        text = json.dumps(data, indent=2) + "\n"
    write_result(text, output)
    if not result.passed:
        raise typer.Exit(1)
