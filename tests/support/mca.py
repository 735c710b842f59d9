"""Runs `schedpred mca` in this process, and llvm-mca beside it."""

import io
import subprocess
from contextlib import redirect_stderr
from functools import cache
from typing import NamedTuple

from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.mca.diagnostics import RejectedError
from schedpred.mca.flags import parse_flags
from schedpred.mca.report import instruction_tables


class Outcome(NamedTuple):
    status: int
    report: str
    messages: str


@cache
def model_of(source, llvm_bin):
    return load_model(source, LoadOptions(llvm_bin=llvm_bin, infer_flags=True))


def ours(source, llvm_bin, arguments):
    flags, messages = parse_flags(list(map(str, arguments))), io.StringIO()
    try:
        with redirect_stderr(messages):
            report = "".join(instruction_tables(model_of(source, llvm_bin), flags, llvm_bin))
    except RejectedError:
        return Outcome(1, "", messages.getvalue())
    return Outcome(0, report, messages.getvalue())


def theirs(llvm_bin, arguments):
    command = [llvm_bin / "llvm-mca", *arguments]
    run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    return Outcome(run.returncode, run.stdout.decode(), run.stderr.decode())


def assert_same(source, llvm_bin, arguments, status=0):
    """Returns both outcomes."""
    wanted, found = theirs(llvm_bin, arguments), ours(source, llvm_bin, arguments)
    assert (found.status, wanted.status) == (status, status), (found.messages, wanted.messages)
    for lines in zip(found.report.split("\n"), wanted.report.split("\n"), strict=False):
        assert lines[0] == lines[1], arguments
    assert len(found.report) == len(wanted.report) or status
    return found, wanted
