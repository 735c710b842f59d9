"""Fuzzes the reader of snapshots, and what reads the model after it.

python fuzz/fuzz_snapshot.py -max_total_time=600 -timeout=20
"""

import sys
from contextlib import suppress
from pathlib import Path

import atheris
import msgspec

with atheris.instrument_imports(include=["schedpred.frontend.snapshot", "schedpred.sema"]):
    from schedpred import Inst, ast
    from schedpred.emit.cpp import emit_cpp
    from schedpred.emit.python import emit_python
    from schedpred.emit.td.writer import emit_tablegen
    from schedpred.frontend import snapshot
    from schedpred.frontend.loading import load_model
    from schedpred.query.answers import Evaluator
    from schedpred.sema.validate import bind
    from schedpred.support.errors import SchedpredError

DATA = Path(__file__).parents[1] / "tests" / "data"


def slots(value):
    """Each container of the JSON, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


class Sample:
    """Most of a snapshot describes LLVM's generic opcodes, so each part gets an equal share."""

    def __init__(self, content):
        self.content = content
        self.whole = whole = msgspec.json.decode(content)
        parts = [whole, whole["target"], *[whole["nodes"]] * 2, *whole.get("sections", ())]
        self.areas = [list(slots(each)) for each in parts]

    def mutated(self, source):
        """Random bytes are rarely JSON, so most inputs choose edits to the sample's values."""
        if source.ConsumeIntInRange(0, 19) == 19:
            start = source.ConsumeIntInRange(0, len(self.content))
            rest = self.content[start + source.ConsumeUInt(1) :]
            return self.content[:start] + source.ConsumeBytes(40) + rest
        undo = []
        for _ in range(source.ConsumeIntInRange(1, 3)):
            places = source.PickValueInList(self.areas)
            holder, key = source.PickValueInList(places)
            kind = key if isinstance(key, str) else None, type(holder[key])
            alike = [
                each[k]
                for each, k in places
                if (k if isinstance(k, str) else None, type(each[k])) == kind
            ]
            if type(holder[key]) is int:
                alike += [-1, 0, 1 << 16, 1 << 62] * (len(alike) // 8 + 1)
            numbers = [source.ConsumeInt(1), source.ConsumeInt(9)]
            others = [None, True, [], {}, "", source.ConsumeUnicodeNoSurrogates(6), *numbers]
            value = source.PickValueInList(alike if source.ConsumeIntInRange(0, 5) else others)
            undo.append((holder, key, holder[key]))
            holder[key] = msgspec.json.decode(msgspec.json.encode(value))
        content = msgspec.json.encode(self.whole)
        for holder, key, value in reversed(undo):
            holder[key] = value
        return content


SAMPLES = [
    Sample((DATA / "toy-format-1.json").read_bytes()),
    *(
        Sample(snapshot.encode(load_model(DATA / name.lower() / f"{name}.td").model))
        for name in ("Kite", "Kite", "Toy", "Duo")
    ),
]


def evaluate(bound):
    for sched_model in bound.sched_models:
        evaluator = Evaluator(bound, sched_model.cpus[0])
        for opcodes in sched_model.resolver.trees.values():
            sched_model.itinerary(opcodes[0])
            figures = evaluator.verdict(Inst.of(opcodes[0], "R0", "R0", 1)).resolution.figures
            if figures is not None:
                figures.as_json()


def use(content):
    model = snapshot.decode(content, "f.json")
    bound = bind(model, model.target)
    # Sections are read on first use.
    for each in (model.target, *model.sched_models):
        ast.loaded(each.declarations)
    compile(emit_python(model, "f.json"), "f.py", "exec")
    snapshot.encode(model)
    for action in (evaluate, emit_cpp, emit_tablegen):
        with suppress(SchedpredError):
            action(bound)


def fuzz(data):
    source = atheris.FuzzedDataProvider(data)
    with suppress(SchedpredError):
        use(source.PickValueInList(SAMPLES).mutated(source))


if __name__ == "__main__":
    atheris.Setup([*sys.argv, "-len_control=0", "-max_len=100"], fuzz)
    atheris.Fuzz()
