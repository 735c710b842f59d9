"""A progress bar on the terminal, for runs that take more than a moment."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

DELAY = 0.5


class Progress:
    """Set these as the work goes on. What is printed to `sys.stderr` appears above the bar."""

    text = ""
    fraction_done: float | None = None


@contextmanager
def show_progress(prints_results: bool = False) -> Iterator[Progress]:
    """If the caller `prints_results` as it goes, on a terminal they take the place of the bar."""
    progress, finished = Progress(), Event()
    # The main thread may be waiting for an LLVM tool.
    thread = Thread(target=_draw, args=(progress, finished), daemon=True)
    if sys.stderr.isatty() and not (prints_results and sys.stdout.isatty()):
        thread.start()
    try:
        yield progress
    finally:
        finished.set()
        if thread.is_alive():
            thread.join()


def _draw(progress: Progress, finished: Event) -> None:
    if finished.wait(DELAY):
        return
    from rich import progress as bars
    from rich.console import Console

    text = bars.TextColumn("{task.description}", markup=False)
    columns = text, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    console = Console(stderr=True, soft_wrap=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(progress.text, total=None)
        while not finished.wait(0.1):
            done = progress.fraction_done
            bar.update(task, description=progress.text, completed=done, total=done and 1)
