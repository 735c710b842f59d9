"""Timings that were recorded on a Zen 5, to stand in for the clock.

`python -m support.timings`, in `tests`, prints those of the host in the same form.
"""

import json
import platform
from pathlib import Path

import pytest

from schedpred.frontend.loading import load_model
from schedpred.measure.host import read_host
from schedpred.measure.report import measure_model
from schedpred.measure.runner import Runner

FILE = Path(__file__).parent.parent / "data" / "zen5-timings.json"
# Every x86-64 CPU has these.
OPCODES = """XOR32rr XOR32rr_REV XOR8rr AND32rr SBB32rr CMP32rr TEST32rr IMUL32rr MUL32r CDQ MOV32rr
    MOV8rr MOVZX32rr8 XCHG32rr XADD32rr MOVAPSrr MOVSSrr PXORrr PCMPEQDrr PADDDrr MMX_PXORrr
    PMOVMSKBrr""".split()  # noqa: SIM905
AVX512_OPCODES = ["VPXORDZrr", "VPXORDZrrk", "VPXORDZrrkz", "KXORWkk", "VPCMPGTDZrr"]

on_x86_linux = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="needs x86-64 Linux"
)


class Replay(Runner):
    """Instructions really run for their results. `edits` replaces the samples of a question."""

    def __init__(self, edits=()):
        self.samples = json.loads(FILE.read_text()) | dict(edits)
        self.asked = []

    def cycles(self, jobs):
        for job in jobs:
            key = f"{job.opcode} {job.question}".strip()
            sample = self.samples[key][self.asked.count(key) % len(self.samples[key])]
            self.asked.append(key)
            assert not isinstance(sample, list) or len(sample) in (0, len(job.kernels)), key
            yield sample


class Recorder(Runner):
    def __init__(self):
        self.samples = {}

    def cycles(self, jobs):
        for job, sample in zip(jobs, super().cycles(jobs), strict=True):
            key = f"{job.opcode} {job.question}".strip()
            self.samples.setdefault(key, []).append([round(each, 1) for each in sample])
            yield sample


def replay(model, opcodes=OPCODES, cpu="znver5", runner=None, llvm_bin=None):
    patterns = [f"{each}$" for each in opcodes]
    return measure_model(model, read_host(), cpu, patterns, llvm_bin, runner=runner or Replay())


if __name__ == "__main__":
    recorder = Recorder()
    replay(load_model("znver"), OPCODES + AVX512_OPCODES, runner=recorder)
    rows = (f"{json.dumps(key)}: {json.dumps(each)}" for key, each in recorder.samples.items())
    print("{\n" + ",\n".join(rows) + "\n}")
