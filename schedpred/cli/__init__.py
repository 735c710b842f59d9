"""The command line: options, rendering and exit codes. A command imports what it uses."""

import gc
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from schedpred import __version__
from schedpred.cli import commands
from schedpred.cli.output import discard_output, fill_closed_streams, record_files_read

app = typer.Typer(
    name="schedpred",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _file in sorted(os.listdir(commands.__path__[0])):
    if _file.endswith(".py") and not _file.startswith("_"):
        _module = _file.removesuffix(".py")
        _command = import_module(f"{commands.__name__}.{_module}")
        _settings = getattr(_command, "CONTEXT_SETTINGS", None)
        app.command(_module.rstrip("_"), context_settings=_settings)(_command.run)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"schedpred {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Evaluate, diff, check and emit LLVM's scheduling models without a build.

    Exit status: 0 done, 1 something to report, 2 could not do the job.
    """


def main() -> None:
    # Large models and inputs make millions of objects, and hardly a cycle.
    gc.set_threshold(1_000_000, 50)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    # As with Ctrl-C, unwind: that removes drafts and stops LLVM's programs.
    for number in signal.Signals:
        # nohup asks for SIGHUP to be ignored.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    fill_closed_streams()
    record_files_read()
    try:
        try:
            app(prog_name="schedpred")
        finally:
            # Python would search all of them for cycles on its way out.
            gc.freeze()
            sys.stdout.flush()
    except BrokenPipeError:
        discard_output()
    except OSError as error:
        discard_output()
        place = f"{error.filename}: " if error.filename else ""
        print(f"{place}error: {error.strerror or error}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        from schedpred.support.errors import SchedpredError

        if isinstance(error, SchedpredError):
            print(error, file=sys.stderr)
        else:
            # A fault of ours. Python would exit with 1, which scripts read as a finding.
            sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(2)
