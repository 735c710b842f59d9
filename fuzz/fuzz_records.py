"""Fuzzes the reader of llvm-tblgen's records, and all that is built from them.

python fuzz/fuzz_records.py -max_total_time=600 -timeout=10
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["schedpred.frontend.td"]):
    from schedpred.frontend import snapshot
    from schedpred.frontend.td.assembling import assemble, read_dump
    from schedpred.frontend.td.database import Patch
    from schedpred.frontend.td.instructions import digest
    from schedpred.frontend.td.modelling import model_of_database
    from schedpred.frontend.td.records import read_records
    from schedpred.frontend.td.sources import Sources
    from schedpred.sema.validate import bind
    from schedpred.support.errors import SchedpredError
    from schedpred.support.llvm_tools import find_tool

TOY = Path(__file__).parents[1] / "tests" / "data" / "toy" / "Toy.td"
HEAD = b"\n------------- Defs -----------------\n"
UNREAD = {"ValueType", "LLVMType", "SDTypeProfile", "IIT_Base", "AMDGPUSampleVariant", "CondCode"}
UNREAD |= {"IntrinsicProperty", "TexVector", "SDNodeProperty", "AMDGPUDimProps", "ValidationEvent"}


def toy_records():
    """Those that a model needs, without LLVM's hundreds of generic opcodes and operands."""
    tool = find_tool("llvm-tblgen")
    include = Path(tool).resolve().parents[1] / "include"
    text = subprocess.check_output([tool, "-I", TOY.parent, "-I", include, TOY])
    kept = {each.name for each in read_dump([text])[0] if UNREAD.isdisjoint(each.classes)}
    return [
        b"def %b {\t// %b%b\n}\n" % (each.name.encode(), " ".join(each.classes).encode(), each.body)
        for each in read_records([text])
        if each.name in kept or "Inst" in each.classes
    ]


RECORDS = toy_records()


def fuzz(data):
    """The first two bytes pick a record of the toy target, and the rest takes its place."""
    place = int.from_bytes(data[:2], "little") % len(RECORDS)
    text = b"".join([HEAD, *RECORDS[:place], data[2:], *RECORDS[place + 1 :]])
    try:
        # Most inputs end here, which is a hundred times as quick as the whole target.
        for record in read_records([HEAD, data[2:]]):
            digest(record)
            list(map(record.value, record.fields))
        dump = read_dump(text[start : start + 9973] for start in range(0, len(text), 9973))
        sources = Sources(Path("f"), [], {}, {})
        model = model_of_database(assemble(dump, b"", {}), Patch(""), sources, "", {})
        model = snapshot.decode(snapshot.encode(model), "f")
        for sched_model in bind(model, model.target).sched_models:
            for tree in sched_model.resolver.trees:
                list(tree.leaves)
    except SchedpredError:
        pass


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, record in enumerate(RECORDS):
            Path(corpus, str(number)).write_bytes(number.to_bytes(2, "little") + record)
        replay = any(Path(each).is_file() for each in sys.argv[1:])
        atheris.Setup([*sys.argv, *[corpus] * (not replay)], fuzz)
        atheris.Fuzz()
