"""Finding and running LLVM's programs."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from io import BufferedReader
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import NamedTuple, Self
from weakref import WeakSet

from schedpred.support.errors import SchedpredError

BIN_VARIABLE = "SCHEDPRED_LLVM_BIN"
PIPE_SIZE = 1 << 20
# After a read of fewer bytes than this, the pipe gets some time to fill.
TRICKLE, PAUSE_SECONDS = 1 << 13, 0.002
MAX_LINE = 1 << 26
MAX_DIAGNOSTICS = 1 << 22
# How much longer than its CPU time a program with limits may take on a busy machine.
WALL_TIME_FACTOR = 12
_started: WeakSet[subprocess.Popen[bytes]] = WeakSet()


class Limits(NamedTuple):
    """In bytes, but for the time. Memory and CPU time are limited on Linux only."""

    memory: int
    cpu_seconds: int
    output: int


class LimitError(SchedpredError):
    """A program was stopped at one of its `Limits`."""


class ToolRun:
    """A program that runs for the length of a `with` block, and never outlives it."""

    def __init__(
        self,
        command: Sequence[str],
        stdin: Iterable[str] = (),
        limits: Limits | None = None,
        folder: Path | None = None,
    ) -> None:
        self.name = Path(command[0]).name
        self._limits = limits
        self._timed_out = False
        with ExitStack() as stack:
            # Files and not pipes, which would block the program while we read its output.
            text = stack.enter_context(TemporaryFile())
            self._stderr = stack.enter_context(TemporaryFile())
            text.writelines(map(str.encode, stdin))
            text.seek(0)
            try:
                self._process = subprocess.Popen(
                    command,
                    cwd=folder,
                    stdin=text,
                    stdout=subprocess.PIPE,
                    stderr=self._stderr,
                    env=os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"},
                )
            except OSError as error:
                raise SchedpredError(f"cannot run {command[0]}: {error.strerror}") from error
            stack.enter_context(self._process)
            stack.callback(self._process.kill)
            _started.add(self._process)
            assert isinstance(self._process.stdout, BufferedReader)
            self.stdout = self._process.stdout
            self._tune()
            if limits:
                finished = Event()
                stack.callback(finished.set)
                Thread(target=self._watch, args=(limits, finished), daemon=True).start()
            self._cleanup = stack.pop_all()

    def _tune(self) -> None:
        if sys.platform == "linux":
            import fcntl
            import resource

            # These fail under a stricter limit of the user's, which then holds.
            with suppress(OSError):
                fcntl.fcntl(self.stdout, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
            if limits := self._limits:
                for kind, limit in (
                    (resource.RLIMIT_DATA, limits.memory),
                    (resource.RLIMIT_CPU, limits.cpu_seconds),
                    (resource.RLIMIT_FSIZE, limits.output),
                    (resource.RLIMIT_CORE, 0),
                ):
                    # At the hard limit of CPU time, the signal would not tell the cause.
                    with suppress(OSError, ValueError):
                        resource.prlimit(self._process.pid, kind, (limit, limit + 1))

    def _watch(self, limits: Limits, finished: Event) -> None:
        """Ends a program that waits without end. Seconds are counted so that Ctrl-Z adds none."""
        if not any(finished.wait(1) for _ in range(WALL_TIME_FACTOR * limits.cpu_seconds)):
            self._timed_out = True
            self._process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def output(self, read_ahead: int = 0) -> Iterator[str]:
        """Standard output as it comes, in whole lines. Raises at its end if the program died.

        With `read_ahead`, the program may get that many MiB ahead of the caller.
        """
        size = 0
        for block in self._blocks_ahead(read_ahead) if read_ahead else iter(self._block, b""):
            size += len(block)
            if self._limits and size > self._limits.output:
                self._process.kill()
                raise self._exceeded(f"{self._limits.output >> 20:,} MiB of output")
            if not block.endswith(b"\n"):
                self.check_alive()
            text = block.decode(errors="replace")
            yield text.replace("\r\n", "\n") if "\r" in text else text
        self.check_alive()

    def _block(self) -> bytes:
        return self.stdout.read(1 << 17) + self.stdout.readline(MAX_LINE)

    def _large_block(self) -> bytes:
        """llvm-objdump writes a few lines at a time. To wake for each would double its cost."""
        parts, wanted = [], PIPE_SIZE
        while wanted and (part := self.stdout.read1(wanted)):
            parts.append(part)
            wanted -= len(part)
            if len(part) < min(wanted, TRICKLE):
                time.sleep(PAUSE_SECONDS)
        return b"".join([*parts, self.stdout.readline(MAX_LINE)])

    def _blocks_ahead(self, count: int) -> Iterator[bytes]:
        from collections import deque
        from concurrent.futures import ThreadPoolExecutor

        reader = ThreadPoolExecutor(1)
        try:
            coming = deque(reader.submit(self._large_block) for _ in range(count))
            while block := coming.popleft().result():
                coming.append(reader.submit(self._large_block))
                yield block
        finally:
            reader.shutdown(wait=False, cancel_futures=True)

    def _exceeded(self, what: str) -> LimitError:
        return LimitError(f"{self.name} was stopped after {what}")

    def check_alive(self) -> None:
        """Waits for its end. Status 1 is how LLVM's programs reject their input."""
        if (status := self._process.wait()) not in (0, 1):
            if limits := self._limits:
                if self._timed_out or -status == getattr(signal, "SIGXCPU", None):
                    factor = WALL_TIME_FACTOR if self._timed_out else 1
                    raise self._exceeded(f"{factor * limits.cpu_seconds} seconds")
                if -status == getattr(signal, "SIGXFSZ", None):
                    raise self._exceeded(f"{limits.output >> 20:,} MiB of messages")
                if re.search("out of memory|bad_alloc", self.diagnostics()):
                    raise self._exceeded(f"{limits.memory >> 20:,} MiB of memory")
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            message = self.diagnostics().partition("PLEASE submit")[0].strip()[-500:]
            raise SchedpredError(f"{self.name} died ({how})\n{message}".rstrip())

    @property
    def failed(self) -> bool:
        return self._process.wait() != 0

    def failure(self) -> SchedpredError:
        message = self.diagnostics().strip()[:1000]
        return SchedpredError(f"{self.name} failed: {message or 'no message'}")

    def diagnostics(self) -> str:
        self._stderr.seek(0)
        return self._stderr.read(MAX_DIAGNOSTICS).decode(errors="replace")


def stop_tools() -> None:
    """Ctrl-C unwinds the main thread alone. This ends the programs that others wait for."""
    for process in list(_started):
        process.kill()


def find_tool(name: str, llvm_bin: str | os.PathLike[str] | None = None) -> str:
    """The newest `name` or `name-N` in `llvm_bin`, else in $SCHEDPRED_LLVM_BIN, else on PATH."""
    chosen = os.fspath(llvm_bin or os.environ.get(BIN_VARIABLE, ""))
    if tool := _newest(name, chosen or os.environ.get("PATH", os.defpath)):
        return tool
    raise SchedpredError(
        f"{name} is not {f'in {chosen}' if chosen else 'on PATH'}; install LLVM, or name the "
        f"folder of its programs with --llvm-bin or {BIN_VARIABLE}"
    )


@cache
def tool_version(tool: str) -> tuple[int, ...]:
    """The LLVM version that a program reports; (0,) if it reports none."""
    with ToolRun([tool, "--version"]) as run:
        found = re.search(rb"version (\d+)\.(\d+)\.(\d+)", run.stdout.read())
    return tuple(map(int, found.groups())) if found else (0,)


@cache
def _newest(name: str, search_path: str) -> str | None:
    spelling = re.compile(rf"{re.escape(name)}(-\d+)?(\.exe)?")
    found: dict[str, str] = {}
    for folder in search_path.split(os.pathsep):
        for entry in sorted(Path(folder).glob(f"{name}*")) if folder else ():
            if spelling.fullmatch(entry.name) and shutil.which(entry):
                found.setdefault(os.path.realpath(entry), os.path.abspath(entry))
    if len(found) < 2:
        return next(iter(found.values()), None)
    return found[max(found, key=lambda real: _major(real, found[real]))]


def _major(real_path: str, tool: str) -> int:
    # Starting an LLVM program takes tens of milliseconds, and packagers put the version in paths.
    named = re.search(r"-(\d+)$", tool) or re.search(r"/llvm-(\d+)/bin/[^/]+$", real_path)
    return int(named[1]) if named else tool_version(tool)[0]
