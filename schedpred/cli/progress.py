"""A line on the terminal that shows that a long run is alive."""

import shutil
import sys
import time
from threading import Event, Lock, Thread
from typing import Self

INTERVAL = 0.5
_ERASE = "\r\x1b[K"


class Progress:
    """A thread draws it, since the main one may be waiting for LLVM."""

    def __init__(self, beside_output: bool) -> None:
        """`beside_output`: results are printed meanwhile, and on a terminal they show progress."""
        self._wanted = sys.stderr.isatty() and not (beside_output and sys.stdout.isatty())
        self._name = ""
        self._count = 0
        self._share: float | None = None
        self._drawn = False
        self._finished = Event()
        self._lock = Lock()

    def __enter__(self) -> Self:
        if self._wanted:
            Thread(target=self._draw, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def start(self, name: str) -> None:
        self._name, self._count, self._share = name, 0, None

    def advance(self, count: int, share: float | None) -> None:
        self._count, self._share = count, share

    def note(self, text: str) -> None:
        self._write(f"{text}\n")

    def finish(self) -> None:
        self._finished.set()
        self._write("")

    def _write(self, text: str, transient: bool = False) -> None:
        with self._lock:
            if not (transient and self._finished.is_set()):
                print(_ERASE * self._drawn + text, end="", file=sys.stderr, flush=True)
                self._drawn = transient

    def _draw(self) -> None:
        started = time.monotonic()
        while not self._finished.wait(INTERVAL):
            state = f"{self._count:,} instructions" if self._count else "reading"
            share = "" if self._share is None else f", {self._share:.0%}"
            text = f"{self._name}: {state}{share}, {time.monotonic() - started:.0f} s"
            self._write(text[1 - shutil.get_terminal_size().columns :], transient=True)
