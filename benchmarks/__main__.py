"""python -m benchmarks [SUITE]...: prints a Markdown table for each suite."""

import compileall
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import schedpred.models
from benchmarks.measure import MissingError


def cells(timing):
    if timing is None:
        return ""
    seconds = timing.seconds
    time = f"{seconds:.2f} s" if seconds >= 1e-3 else f"{seconds * 1e9:.1f} ns"
    return time + (f", {timing.megabytes:.0f} MB" if timing.megabytes else "")


def main(wanted):
    suites = sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    if unknown := set(wanted) - set(suites):
        sys.exit(f"no suite {', '.join(unknown)}; choose from {', '.join(suites)}")
    # As pip does on installing. An editable install has no bytecode until it may write some.
    for package in (schedpred, schedpred.models):
        compileall.compile_dir(package.__path__[0], quiet=1)
    for suite in wanted or suites:
        print(f"\n### {suite}\n\n| Job | schedpred | Peer | Its time | Ratio | Note |")
        print("|---|---|---|---|---|---|")
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
            try:
                for row in import_module(f"benchmarks.bench_{suite}").rows(Path(scratch)):
                    ratio = f"{row.theirs.seconds / row.ours.seconds:.1f}x" if row.theirs else ""
                    line = [row.job, cells(row.ours), row.peer, cells(row.theirs), ratio, row.note]
                    print(f"| {' | '.join(line)} |", flush=True)
            except MissingError as missing:
                print(f"\nThe rest is skipped: it needs {missing}.")


main(sys.argv[1:])
