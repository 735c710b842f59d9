"""An llvm-mc that stays running, for programs that ask about one short snippet after another.

Starting llvm-mc takes fifty times as long as assembling a line. It reads all of its input before
it begins, so this one is given a loop that includes a pseudo-terminal: there an end of file can
be sent again and again, and llvm-mc does not buffer its output.
"""

import atexit
import os
import re
import select
import subprocess
from collections.abc import Sequence
from threading import Lock

# Below the size of a terminal's input queue on every system.
MAX_TEXT = 900
ROUNDS = 2_000
TIMEOUT = 5

_END = "\t.globl\t__schedpred_end\n"
# A terminal acts on control characters.
_PLAIN_TEXT = re.compile(r"[\t\n -~]*")
_DIAGNOSTIC = re.compile(r"(?:error|warning): ")


class _Resident:
    def __init__(self, command: Sequence[str]) -> None:
        import termios

        self._terminal, far_end = os.openpty()
        modes = termios.tcgetattr(far_end)
        modes[1] &= ~termios.OPOST
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(far_end, termios.TCSANOW, modes)
        loop = f'.rept {ROUNDS}\n.include "{os.ttyname(far_end)}"\n.endr\n'
        try:
            # If this process dies, the terminal closes and llvm-mc runs out of its loop.
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=far_end, stderr=far_end
            )
        finally:
            os.close(far_end)
        assert self._process.stdin
        with self._process.stdin as stdin:
            stdin.write(loop.encode())

    def assemble(self, text: str) -> str | None:
        os.write(self._terminal, f"{text}{_END}\x04".encode())
        output = ""
        while _END not in output:
            ready = select.poll()
            ready.register(self._terminal, select.POLLIN)
            if not (ready.poll(1000 * TIMEOUT) and (more := os.read(self._terminal, 1 << 16))):
                return None
            output += more.decode(errors="replace")
            if _DIAGNOSTIC.search(output):
                return None
        return output.partition(_END)[0]

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)


# None for a command that has been run once, which may be all that is wanted of it.
_residents: dict[tuple[str, ...], _Resident | None] = {}
_lock = Lock()


def assemble(command: Sequence[str], text: str) -> str | None:
    """llvm-mc's output, or None if the caller should run it in the usual way.

    No line of `text` may change how another assembles.
    """
    if len(text) > MAX_TEXT or not _PLAIN_TEXT.fullmatch(text) or not hasattr(os, "openpty"):
        return None
    key = tuple(command)
    with _lock:
        if key not in _residents:
            _residents[key] = None
            return None
        resident, output = _residents[key], None
        try:
            resident = resident or _Resident(command)
            output = resident.assemble(text)
        except OSError:
            pass
        finally:
            # After an error or an interrupt, its state is not known.
            if resident and output is None:
                resident.stop()
            _residents[key] = None if output is None else resident
        return output


@atexit.register
def _stop_all() -> None:
    for resident in filter(None, _residents.values()):
        resident.stop()
    _residents.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_residents.clear)
