"""Fuzzes the reader of snapshots, and what reads the model after it.

python fuzz/fuzz_snapshot.py -max_total_time=600 -timeout=10
"""

import json
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["schedpred"]):
    from schedpred import Inst
    from schedpred.emit.cpp import emit_cpp
    from schedpred.emit.python import emit_python
    from schedpred.emit.td.writer import emit_tablegen
    from schedpred.frontend import snapshot
    from schedpred.query.answers import Evaluator
    from schedpred.sema.validate import bind
    from schedpred.support.errors import SchedpredError

SAMPLE = (Path(__file__).parents[1] / "tests" / "data" / "toy-format-1.json").read_bytes()


def slots(value):
    """Each container of the JSON, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def mutated(source):
    """Random bytes are rarely JSON, so most inputs choose edits to the sample's values."""
    if source.ConsumeIntInRange(0, 9) == 0:
        start = source.ConsumeIntInRange(0, len(SAMPLE))
        return SAMPLE[:start] + source.ConsumeBytes(40) + SAMPLE[start + source.ConsumeUInt(1) :]
    whole = json.loads(SAMPLE)
    places = list(slots(whole))
    for _ in range(source.ConsumeIntInRange(1, 3)):
        holder, key = source.PickValueInList(places)
        alike = [each[k] for each, k in places if type(each[k]) is type(holder[key])]
        numbers = [source.ConsumeInt(1), source.ConsumeInt(9)]
        others = [None, True, [], {}, "", source.ConsumeUnicodeNoSurrogates(6), *numbers]
        value = source.PickValueInList(alike if source.ConsumeBool() else others)
        holder[key] = json.loads(json.dumps(value))
    return json.dumps(whole).encode()


def use(content):
    model = snapshot.decode(content, "f.json")
    bound = bind(model, model.target)
    for cpu in bound.cpus[:3]:
        evaluator = Evaluator(bound, cpu)
        for opcode in bound.sched_model(cpu).variant_trees:
            evaluator.verdict(Inst.of(opcode, "R0", "R0", 1))
    compile(emit_python(model, "f.json"), "f.py", "exec")
    emit_cpp(bound)
    emit_tablegen(bound)


def fuzz(data):
    try:
        use(mutated(atheris.FuzzedDataProvider(data)))
    except SchedpredError:
        return


if __name__ == "__main__":
    atheris.Setup([*sys.argv, "-len_control=0", "-max_len=100"], fuzz)
    atheris.Fuzz()
