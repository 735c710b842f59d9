"""What the fuzzers of the instruction readers share."""

import sys
import tempfile
from pathlib import Path

import atheris
from msgspec import structs

with atheris.instrument_imports(include=["schedpred.decode"]):
    from schedpred.decode import decode, format_inst, hexadecimal, listing, mcinst, mir

from schedpred.decode.source import DecodeOptions, open_source
from schedpred.support.errors import SchedpredError
from schedpred.target.packing import shipped_target

OPCODES = "XOR32rr INC32m PUSH64i32 REP_PREFIX NOOP KILL BUNDLE CFI_INSTRUCTION INLINEASM"


def without_classes(inst, registers):
    bare = (
        structs.replace(each, reg_class=None, type=None) if each.value in registers else each
        for each in inst.operands
    )
    return structs.replace(inst, operands=tuple(bare))


def fuzz(kind, seeds):
    x86 = shipped_target("X86")
    # With few names, the search for near ones does not take all the time.
    target = structs.replace(
        x86,
        opcodes={name: x86.opcodes[name] for name in OPCODES.split()},
        registers={name: x86.registers[name] for name in ("EAX", "EFLAGS", "RBP")},
        register_numbering=(),
    )

    def read(content):
        return [item.inst for batch in decode(target, content, kind) for item in batch.items]

    def run(content):
        for reader in (mcinst, mir, listing, hexadecimal):
            with open_source(content, "") as source:
                reader.recognises(source, target)
        try:
            insts = read(content)
        except SchedpredError:
            return
        paired = decode(target, content, kind, DecodeOptions(for_fusions=True))
        assert [str(item.inst) for batch in paired for item in batch.items] == list(map(str, insts))
        for inst in insts:
            (again,) = read(format_inst(inst))
            if len(content.splitlines()) > 1:
                # Other lines may contradict a register's class or type, and make it unknown.
                unknown = {x.value for x in inst.operands if None in (x.reg_class, x.type)}
                inst, again = without_classes(inst, unknown), without_classes(again, unknown)
            assert again == inst, inst

    fuzz_with(run, seeds)


def fuzz_with(run, seeds):
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_text(seed)
        atheris.Setup([*sys.argv, "-timeout=10", corpus], run)
        atheris.Fuzz()
