"""Finding and running LLVM's programs."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Self
from weakref import WeakSet

from schedpred.support.errors import SchedpredError

BIN_VARIABLE = "SCHEDPRED_LLVM_BIN"
PIPE_SIZE = 1 << 20
MAX_DIAGNOSTICS = 1 << 22
_started: WeakSet[subprocess.Popen[bytes]] = WeakSet()


class ToolRun:
    """A program that runs for the length of a `with` block, and never outlives it."""

    def __init__(
        self,
        command: Sequence[str],
        stdin: Iterable[str] = (),
        memory: int | None = None,
        folder: Path | None = None,
    ) -> None:
        self.name = Path(command[0]).name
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
            assert self._process.stdout is not None
            self.stdout: IO[bytes] = self._process.stdout
            self._tune(memory)
            self._cleanup = stack.pop_all()

    def _tune(self, memory: int | None) -> None:
        if sys.platform == "linux":
            import fcntl
            import resource

            # Both fail under a stricter limit of the user's, which then holds.
            with suppress(OSError):
                fcntl.fcntl(self.stdout, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
            with suppress(OSError, ValueError):
                if memory:
                    resource.prlimit(self._process.pid, resource.RLIMIT_AS, (memory, memory))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def output(self) -> Iterator[str]:
        """Standard output as it comes, in whole lines. Raises at its end if the program died."""
        while block := self.stdout.read(1 << 17) + self.stdout.readline():
            if not block.endswith(b"\n"):
                self.check_alive()
            yield block.decode(errors="replace").replace("\r\n", "\n")
        self.check_alive()

    def check_alive(self) -> None:
        """Waits for its end. Status 1 is how LLVM's programs reject their input."""
        if (status := self._process.wait()) not in (0, 1):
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
