"""The process in which generated code runs. It is a script, and imports nothing of schedpred.

Standard input is JSON: `buffers` of register values, the `clock` kernel, and `jobs`. Standard
output has a line of JSON for each job: its answer, or the number of the signal that ended it.
"""

import ctypes
import json
import mmap
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

# The CPU time that one job may take.
SECONDS = 2.0
# A sample lasts a few microseconds, so most fall between interrupts, on a busy machine too.
SAMPLE_TICKS = 10_000
SAMPLES = 5
CODE_SIZE = 1 << 16
_FAULTS = (signal.SIGILL, signal.SIGFPE, signal.SIGSEGV, signal.SIGBUS, signal.SIGTRAP)
# The exit status of a failure of this script's own. No signal has this number.
_FAILED = 100

Function = Callable[[int, int], int]
_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)


class Executor:
    def __init__(self, buffers: list[bytes], clock: bytes) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._buffers, self._clock = buffers, clock
        self._code = mmap.mmap(-1, CODE_SIZE, mmap.MAP_PRIVATE)
        self._registers = mmap.mmap(-1, len(buffers[0]), mmap.MAP_PRIVATE)
        self._code_address = ctypes.addressof(ctypes.c_char.from_buffer(self._code))
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(self._registers))

    def exit_on_faults(self) -> None:
        """With the signal's number as the status. That leaves no core dump and no kernel log."""
        for fault in _FAULTS:
            self._libc.signal(fault, self._libc._exit)

    def answer(self, job: dict[str, Any]) -> list[str] | list[float]:
        if "kernels" in job:
            return self._ticks([self._clock, *map(bytes.fromhex, job["kernels"])])
        [run], results = self._install([bytes.fromhex(job["code"])]), []
        for buffer in self._buffers:
            self._registers[:] = buffer
            run(self._address, 1)
            results.append(self._registers[job["offset"] : job["offset"] + job["size"]].hex())
        return results

    def _ticks(self, kernels: list[bytes]) -> list[float]:
        """For one round of each kernel. They take turns, so they see the same clock speed."""
        self._registers[:] = self._buffers[0]
        address, timed = self._address, []
        for run in self._install(kernels):
            run(address, 1)
            # A kernel's fixed cost makes this an overestimate, so the second one is better.
            rounds = SAMPLE_TICKS * 8 // max(min(run(address, 8), run(address, 8)), 1) + 8
            rounds = SAMPLE_TICKS * rounds // max(run(address, rounds), 1) + 8
            timed.append((run, min(rounds, SAMPLE_TICKS), list[int](), list[int]()))
        for _ in range(SAMPLES):
            for run, rounds, short, long in timed:
                long.append(run(address, rounds + 2))
                short.append(run(address, 2))
        return [(min(long) - min(short)) / rounds for _, rounds, short, long in timed]

    def _install(self, kernels: list[bytes]) -> list[Function]:
        self._protect(mmap.PROT_WRITE)
        functions: list[Function] = []
        offset = 0
        for kernel in kernels:
            self._code[offset : offset + len(kernel)] = kernel
            functions.append(_FUNCTION(self._code_address + offset))
            offset += len(kernel) + -len(kernel) % 64
        self._protect(mmap.PROT_EXEC)
        return functions

    def _protect(self, access: int) -> None:
        address, size = ctypes.c_void_p(self._code_address), ctypes.c_size_t(CODE_SIZE)
        if self._libc.mprotect(address, size, mmap.PROT_READ | access):
            raise OSError(f"cannot run generated code: {os.strerror(ctypes.get_errno())}")


def _work(machine: Executor, jobs: list[dict[str, Any]], done: "memoryview[int]") -> None:
    machine.exit_on_faults()
    while done[0] < len(jobs):
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        print(json.dumps(machine.answer(jobs[done[0]])), flush=True)
        done[0] += 1


def main() -> None:
    """A child does the jobs, and another takes over after each one that faults."""
    request = json.load(sys.stdin)
    machine = Executor(
        list(map(bytes.fromhex, request["buffers"])), bytes.fromhex(request["clock"])
    )
    jobs, done = request["jobs"], memoryview(mmap.mmap(-1, 8)).cast("q")
    while done[0] < len(jobs):
        if (child := os.fork()) == 0:
            try:
                _work(machine, jobs, done)
                os._exit(0)
            except Exception as error:
                print(error, file=sys.stderr, flush=True)
            finally:
                os._exit(_FAILED)
        status = abs(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        if status == _FAILED:
            sys.exit(1)
        if status:
            print(status, flush=True)
            done[0] += 1


if __name__ == "__main__":
    main()
