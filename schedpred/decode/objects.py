"""Object files, libraries and executables. llvm-objdump finds instructions; llvm-mc reads them."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress, count, filterfalse
from operator import not_
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import cast

from msgspec import structs

from schedpred.decode.batch import BATCH_SIZE, CACHE_SIZE, Batch, Decoded
from schedpred.decode.llvm_mc import LlvmMc, architecture_of
from schedpred.decode.objdump_output import SHORTENED, Chunk, from_macho_layout, read_chunks
from schedpred.decode.object_headers import Binary, llvm_mc_for
from schedpred.decode.source import BadInputError, DecodeOptions, Source
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.support.llvm_tools import ToolRun, find_tool, tool_version
from schedpred.target.description import Target

# These look at the next bytes to tell which prefix they are.
_X86_PREFIXES = ("f2", "f3")
# From this release on, llvm-objdump looks for the debug file of a stripped library. If it finds
# one, it disassembles that file, which has no code, and prints nothing.
_DEBUG_FILES_SINCE = 16
_TRACEBACK_TABLES_SINCE = 17


def read(source: Source, target: Target, options: DecodeOptions) -> Iterator[Batch]:
    architecture_of(target, options.triple)
    objdump = find_tool("llvm-objdump", options.llvm_bin)
    with _on_disk(source) as path:
        binary = Binary(source, path, objdump)
        mc, needs_triple = llvm_mc_for(binary, target, options)
        disassembler = _Disassembler(mc)
        constants = binary.read_only_csects()
        shorten = disassembler.learn_branches()
        output = _objdump_output(binary, mc, needs_triple)
        for chunk in read_chunks(output, source.name, str(path), target.name, shorten):
            if (chunk.symbol_address, chunk.symbol) in constants:
                size = chunk.data_bytes + 4 * len(chunk.encodings)
                chunk = structs.replace(chunk, addresses=(), encodings=[], data_bytes=size)
            # Starting llvm-mc takes as long as reading twenty thousand instructions.
            if disassembler.add(chunk) > 16 * BATCH_SIZE:
                yield from disassembler.batches()
        yield from disassembler.batches()


def _objdump_output(binary: Binary, mc: LlvmMc, needs_triple: bool) -> Iterator[str]:
    options = ["--disassemble", "-z", *mc.subtarget(disassembling=True)]
    options += [f"--triple={mc.triple}"] if needs_triple else []
    version = tool_version(binary.objdump)[0]
    if version >= _DEBUG_FILES_SINCE:
        options += ["--no-debuginfod", f"--debug-file-directory={os.devnull}"]
    if version >= _TRACEBACK_TABLES_SINCE and binary.is_xcoff:
        options.append("--traceback-table")
    is_arm = mc.target.name == "ARM"
    if binary.is_macho and (is_arm or "\n0x" in binary.dump("--macho", "--data-in-code")):
        # Only --macho heeds data regions and Thumb symbols, and it shows no other section.
        thumb_symbols = _thumb_symbols(binary, mc) if is_arm else None
        text = binary.dump("--macho", "--no-symbolic-operands", *options)
        yield from_macho_layout(text, thumb_symbols) + "\n\n"
        others = set(re.findall(r"(?m)^ *\d+ (\S+) .* TEXT$", binary.section_headers)) - {"__text"}
        if not others:
            return
        options += [f"--section={each}" for each in sorted(others)]
    with ToolRun([binary.objdump, *options, str(binary.path)]) as run:
        yield from run.output(read_ahead=32)
        if run.failed:
            raise run.failure()


def _thumb_symbols(binary: Binary, mc: LlvmMc) -> set[str]:
    with ToolRun([find_tool("llvm-nm", mc.options.llvm_bin), "-m", str(binary.path)]) as run:
        return set(re.findall(r"\[Thumb\] (.*)", "".join(run.output())))


@contextmanager
def _on_disk(source: Source) -> Iterator[Path]:
    if source.path:
        yield source.path.absolute()
        return
    with NamedTemporaryFile(prefix="schedpred-") as copy:
        copy.write(source.head)
        shutil.copyfileobj(source.stream, copy)
        copy.flush()
        yield Path(copy.name)


class _Disassembler:
    def __init__(self, mc: LlvmMc) -> None:
        self._mc = mc
        self._known: dict[str, Decoded] = {}
        self._branches: dict[str, Decoded] = {}
        # Each chunk with its instructions, and the indices of those that are not known yet.
        self._waiting: list[tuple[Chunk, list[Decoded | None], list[int]]] = []
        self._waiting_count = 0
        # The encodings that cannot be read alone: errors, and on x86 some prefixes.
        self._special: dict[str, Decoded | BadInputError | None] = {}

    def learn_branches(self) -> bool:
        """True if no x86 call or jump needs its operands, so that one of each can stand for all."""
        needs_operands = self._mc.options.needs_operands
        if not needs_operands or self._mc.target.name != "X86":
            return False
        found = self._mc.disassemble_each([f"{each} 00 00 00 00" for each in SHORTENED])
        for encoding, item in zip(SHORTENED, found, strict=True):
            if not isinstance(item, Decoded) or needs_operands(item.inst.opcode):
                return False
            self._branches[encoding] = item
        self._known.update(self._branches)
        return True

    def add(self, chunk: Chunk) -> int:
        """Gives the number of instructions that wait for `batches`."""
        items = list(map(self._known.get, chunk.encodings))
        self._waiting.append((chunk, items, list(compress(count(), map(not_, items)))))
        self._waiting_count += len(items) + 1
        return self._waiting_count

    def batches(self) -> Iterator[Batch]:
        waiting, self._waiting, self._waiting_count = self._waiting, [], 0
        if len(self._known) > 2 * CACHE_SIZE:
            self._known = dict(self._branches)
        fresh = [chunk.encodings[at] for chunk, _, gaps in waiting for at in gaps]
        in_order: Iterator[Decoded | BadInputError | None] = iter(())
        mc = self._mc
        if mc.target.name == "ARM":
            # Thumb code goes through in order, since an IT block changes what follows it.
            in_order = iter(mc.in_mode(thumb=True).disassemble_each([*filter(_is_thumb, fresh)]))
            mc, fresh = mc.in_mode(thumb=False), list(filterfalse(_is_thumb, fresh))
        self._learn(mc, list(dict.fromkeys(fresh)))
        for chunk, items, gaps in waiting:
            for at in gaps:
                items[at] = self._known.get(chunk.encodings[at]) or self._item(chunk, at, in_order)
            where = chunk.symbol, chunk.symbol_address, chunk.data_bytes
            yield Batch(chunk.file, chunk.addresses, cast(list[Decoded], items), *where)

    def _learn(self, mc: LlvmMc, encodings: list[str]) -> None:
        is_x86 = mc.target.name == "X86"
        for encoding, item in zip(encodings, mc.disassemble_each(encodings), strict=True):
            if isinstance(item, Decoded) and not (is_x86 and encoding.rstrip() in _X86_PREFIXES):
                self._known[encoding] = item
            else:
                self._special[encoding] = item

    def _item(
        self, chunk: Chunk, index: int, in_order: Iterator[Decoded | BadInputError | None]
    ) -> Decoded:
        encoding = chunk.encodings[index]
        is_thumb = self._mc.target.name == "ARM" and _is_thumb(encoding)
        item = next(in_order) if is_thumb else self._special[encoding]
        if self._mc.target.name == "X86" and encoding.rstrip() in _X86_PREFIXES:
            with_next = " ".join(["", *chunk.encodings[index : index + 2]])
            if with_next not in self._special:
                found = self._mc.disassemble([bytes.fromhex(with_next)], atomic=True).items
                self._special[with_next] = found[0] if len(found) > 1 else item
            item = self._special[with_next]
        if isinstance(item, Decoded):
            return item
        error = item or f"llvm-mc cannot decode `{encoding.rstrip()}`; {self._mc.remedy}"
        batch = Batch(chunk.file, (), (), chunk.symbol, chunk.symbol_address)
        raise SchedpredError(Problem(str(error), Location(batch.source(chunk.addresses[index]))))


def _is_thumb(encoding: str) -> bool:
    return len(encoding.rstrip()) != 8


def instruction_offsets(mc: LlvmMc, code: bytes) -> list[int]:
    """Where each instruction of raw code starts."""
    objdump = find_tool("llvm-objdump", mc.options.llvm_bin)
    with TemporaryDirectory(prefix="schedpred-") as folder:
        path = str(Path(folder, "code.o"))
        lines = (code[start : start + 64] for start in range(0, len(code), 64))
        text = (f".byte {','.join(map(str, line))}\n" for line in lines)
        with mc.run(text, "--filetype=obj", "-o", path) as run:
            if "".join(run.output()) or run.failed:
                raise run.failure()
        with ToolRun([objdump, "-d", "-z", f"--triple={mc.triple}", path]) as run:
            chunks = read_chunks(run.output(), "", path, mc.target.name)
            return [at for chunk in chunks for at in chunk.addresses]
