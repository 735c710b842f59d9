"""Runs kernels in a child process."""

import json
import random
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from schedpred.measure.experiments import CLOCK, CLOCK_CYCLES, ResultsJob, TimingJob
from schedpred.measure.machine_code import BUFFER_SIZE, SLOT_SIZE, slot
from schedpred.measure.registers import File
from schedpred.measure.selection import UNSUPPORTED
from schedpred.support.errors import SchedpredError
from schedpred.support.llvm_tools import ToolRun

# A result of one bit is zero for all of these by chance once in 16 million opcodes.
RANDOM_BUFFERS = [random.Random(seed).randbytes(BUFFER_SIZE) for seed in range(24)]


class FatalSignal(Struct, frozen=True):
    signal: int

    def __str__(self) -> str:
        if self.signal == signal.SIGILL:
            return UNSUPPORTED
        if self.signal == signal.SIGPROF:
            return "it ran out of time"
        return f"it faulted ({signal.strsignal(self.signal)})"


def _timing_buffer() -> bytes:
    """Small integers, alternating mask bits, and normal numbers in each floating-point format."""
    buffer = bytearray(bytes.fromhex("813f813f813ff13f") * (BUFFER_SIZE // 8))
    for number in range(8):
        for file, value in ((File.GENERAL, 3), (File.MASK, 0x5555_5555_5555_5555)):
            start = slot(file, number)
            buffer[start : start + SLOT_SIZE] = value.to_bytes(SLOT_SIZE, "little")
    return bytes(buffer)


class Runner:
    """Answers come as the child gives them, one for each job."""

    def results(self, jobs: Sequence[ResultsJob]) -> Iterator[list[bytes] | FatalSignal]:
        """The result for each of `RANDOM_BUFFERS`."""
        listed = [{"code": e.code.hex(), "offset": e.offset, "size": e.size} for e in jobs]
        for answer in _run(listed, RANDOM_BUFFERS):
            yield answer if isinstance(answer, FatalSignal) else list(map(bytes.fromhex, answer))

    def cycles(self, jobs: Sequence[TimingJob]) -> Iterator[list[float] | FatalSignal]:
        """The cycles of one round of each kernel. Empty if the clock gave no time."""
        listed = [{"kernels": [each.hex() for each in job.kernels]} for job in jobs]
        for answer in _run(listed, [_timing_buffer()]):
            if isinstance(answer, FatalSignal):
                yield answer
            elif (cycle := answer[0] / CLOCK_CYCLES) <= 0:
                yield []
            else:
                yield [ticks / cycle for ticks in answer[1:]]


def _run(jobs: Sequence[object], buffers: Sequence[bytes]) -> Iterator[Any]:
    if not jobs:
        return
    request = {"buffers": [e.hex() for e in buffers], "clock": CLOCK.hex(), "jobs": jobs}
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("worker.py"))]
    with ToolRun(command, [json.dumps(request)]) as run:
        for block in run.output():
            for answer in map(json.loads, block.splitlines()):
                yield FatalSignal(answer) if isinstance(answer, int) else answer
        if run.failed:
            raise SchedpredError(f"the measuring process failed: {run.diagnostics().strip()}")
