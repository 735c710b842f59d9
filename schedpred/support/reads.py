"""Tells which files Python reads, whatever code opens them."""

import os
import re
import sys
from collections.abc import Callable
from typing import Any

_BYTECODE = re.compile(r"__pycache__.(\w+)\..*")


class Unwatched(str):
    """A path that is opened only to see what it holds, which makes it no input of the run."""


def watch_reads(notify: Callable[[str], object]) -> Callable[[], None]:
    """Gives `notify` the absolute path of each file just before it is opened for reading.

    Bytecode goes by its source. Returns the function that ends the watch.
    """
    listeners = [notify]

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and listeners:
            name, _, flags = arguments
            if not (isinstance(name, int | Unwatched) or flags & os.O_WRONLY):
                path = _BYTECODE.sub(r"\1.py", os.fsdecode(name))
                notify(path if os.path.isabs(path) else os.path.join(os.getcwd(), path))

    sys.addaudithook(watch)
    return listeners.clear  # An audit hook cannot be removed.
