"""Reads instructions from assembly, hex, listings, binaries, MCInst dumps and MIR.

A format is one module with `read(source, target, options)`, and its line in `FORMATS`. A text
format also has `recognises(source, target)`.
"""

import os
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial
from importlib import import_module
from pathlib import PurePath
from types import ModuleType

from msgspec import structs

from schedpred.decode.batch import Batch as Batch
from schedpred.decode.batch import Decoded as Decoded
from schedpred.decode.prefixes import join_prefixes
from schedpred.decode.source import DecodeOptions as DecodeOptions
from schedpred.decode.source import Source, open_source
from schedpred.decode.subtargets import states_instruction_set
from schedpred.decode.vector_types import read_vector_code
from schedpred.instruction import Form, Inst
from schedpred.support.errors import SchedpredError, unknown_name
from schedpred.target.description import Target

# Each input kind's module and file extensions. Content is tried in this order.
FORMATS = {
    "object": ("objects", ".o .obj .so .a .lib .dll .dylib .exe .elf"),
    "mcinst": ("mcinst", ".mcinst"),
    "mir": ("mir", ".mir"),
    "listing": ("listing", ""),
    "hex": ("hexadecimal", ".hex"),
    "asm": ("asm", ".s .asm"),
}
# The input kind that reads what `format_inst` prints.
KIND_OF_FORM: dict[Form, str] = {"mc": "mcinst", "mi": "mir"}
# Their disassemblers choose an opcode by a feature that no binary states.
_BINARIES_WITHOUT_FEATURES = ("BPF", "PPC")


def decode(
    target: Target,
    source: os.PathLike[str] | str | bytes,
    kind: str | None = None,
    options: DecodeOptions | None = None,
    name: str = "<text>",
) -> Generator[Batch, None, None]:
    """The instructions of a file, or of a file's content under `name`, in order.

    A path is a `Path`, and `Path("-")` is standard input; a `str` is the text itself. Without
    `kind`, the extension or else the content tells it. Bad input raises `SchedpredError`, possibly
    after some batches.
    """
    if kind is not None and kind not in FORMATS:
        raise SchedpredError(unknown_name("input kind", kind, FORMATS))
    with open_source(source, name) as opened:
        kind, options = kind or _kind_of(opened, target), options or DecodeOptions()
        last = None
        reader = _reader(kind).read
        if target.vector_pseudos:
            reader = partial(read_vector_code, reader, kind)
        with closing(reader(opened, target, options)) as read:
            batches: Iterable[Batch] = read
            # The assembly reader joins them itself, since it knows where data lies.
            if target.name == "X86" and options.join_prefixes and kind not in ("asm", "mir"):
                batches = join_prefixes(read, _adjacent_bytes if kind == "object" else None)
            for batch in batches:
                place = batch.file, batch.symbol, batch.symbol_address
                yield structs.replace(batch, continues=place == last)
                last = place


def _adjacent_bytes(first: int, second: int) -> bool:
    return second == first + 1


def depends_on_cpu(
    target: Target, source: os.PathLike[str] | str | bytes, kind: str | None
) -> bool:
    """Whether CPUs of different instruction sets may read the input as different instructions."""
    with open_source(source, "") as opened:
        kind = kind or _kind_of(opened, target)
        if kind == "asm":
            return not states_instruction_set(target, opened.opening)
    if kind == "object":
        return target.name in _BINARIES_WITHOUT_FEATURES
    return kind == "hex" or (kind == "listing" and target.name != "ARM")


def format_inst(inst: Inst) -> str:
    """One line that the reader `KIND_OF_FORM[inst.form]` reads back as `inst`."""
    return str(_reader(KIND_OF_FORM[inst.form]).format_inst(inst))


def _reader(kind: str) -> ModuleType:
    return import_module(f"{__name__}.{FORMATS[kind][0]}")


def _kind_of(source: Source, target: Target) -> str:
    extension = PurePath(source.name).suffix.lower()
    for kind, (_, extensions) in FORMATS.items():
        if extension in extensions.split():
            # `objdump -d f.o > f.s` is common.
            is_listing = kind == "asm" and _reader("listing").recognises(source, target)
            return "listing" if is_listing else kind
    if source.is_binary:
        return "object"
    return next(k for k in FORMATS if k != "object" and _reader(k).recognises(source, target))
