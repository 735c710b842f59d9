"""`measure` on the host: its time, whether runs agree, and whether its declarations compile to
hooks that agree with them. No other tool finds idioms."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from benchmarks.measure import SCHEDPRED, MissingError, Row, measure, tool
from schedpred import SchedpredError, load
from schedpred.frontend.loading import load_model
from schedpred.measure.host import read_host
from support.libllvm import llvm22
from support.plugin import build_plugin, plugin_answers

COMMAND = [SCHEDPRED, "measure", "--model", "znver"]
HOOKS = {
    "zero_idiom": "isZeroIdiom",
    "dependency_breaking": "isDependencyBreaking",
    "move_eliminated": "isOptimizableRegisterMove",
}


@contextmanager
def busy_cores(count):
    with ExitStack() as stack:
        for _ in range(count):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(spinner.kill)
        yield


def changed(runs, names):
    """The opcodes that two runs decide differently."""
    return [
        opcode
        for opcode in runs[0]
        if any(len({run[opcode][name] for run in runs} - {None}) > 1 for name in names)
    ]


def closed_loop(scratch, cpu, runs):
    tool("llvm-config-22")
    llvm, source, emitted = llvm22(), scratch / "measured.py", scratch / "hooks.inc"
    timing = measure([*COMMAND, "--format", "py", "-o", source], runs=1, exits=(0, 1))
    timing += measure([SCHEDPRED, "emit", "--model", source, "-o", emitted], runs=1)
    model, results = load_model(source), list(runs[0].values())
    plugin = build_plugin(llvm, model, emitted=emitted.read_text())
    answers = []
    for name, hook in HOOKS.items():
        key = "distinct_bytes" if name == "move_eliminated" else "bytes"
        insts = load("znver").decode("\n".join(each[key] for each in results), "hex")
        said = llvm.ask("X86", [cpu], insts, plugin, ask_llvm=False)
        for result, each in zip(results, said, strict=True):
            if decided := {run[result["opcode"]][name] for run in runs} - {None}:
                answers.append(decided == {plugin_answers(model, "mc", each[cpu])[hook]})
    note = f"the compiled hooks agree with {sum(answers):,} of {len(answers):,} decided answers"
    return Row("measure --format py, then emit", timing, note=note)


def rows(scratch):
    try:
        read_host()
    except SchedpredError:
        raise MissingError("an x86-64 Linux host") from None
    runs, output = [], scratch / "run.json"
    for is_busy in (False, False, False, True, True):
        with busy_cores(len(os.sched_getaffinity(0)) if is_busy else 0):
            timing = measure([*COMMAND, "--format", "json", "-o", output], runs=1, exits=(0, 1))
        report = json.loads(output.read_text())
        runs.append({each["opcode"]: each for each in report["results"]})
        undecided = sum(bool(each["undecided"]) for each in report["results"])
        note = f"{len(runs[-1]):,} opcodes, {undecided} undecided"
        if len(runs) == 5:
            note += f"; in the five runs, {len(changed(runs, HOOKS))} opcodes flip"
            note += f" and {len(changed(runs, ['latency']))} change their latency"
        job = f"measure, {report['host']}" + (", every core busy" if is_busy else "")
        yield Row(job, timing, note=note)
    yield closed_loop(scratch, report["host"], runs)
    yield Row("measure, one opcode", measure([*COMMAND, "--opcode", "XOR32rr$"], exits=(0, 1)))
