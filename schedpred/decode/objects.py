"""Object files, libraries and executables. llvm-objdump finds instructions; llvm-mc reads them."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

from msgspec import Struct, structs

from schedpred.decode import elf
from schedpred.decode.batch import BATCH_SIZE, CACHE_SIZE, Batch, Decoded
from schedpred.decode.llvm_mc import LlvmMc, architecture_of, known_features
from schedpred.decode.source import BadInputError, DecodeOptions, Source, quoted
from schedpred.decode.triples import target_of
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.support.llvm_tools import ToolRun, find_tool, tool_version
from schedpred.target.description import Target

# ELF, archives, Mach-O and its universal files, PE, COFF for x86 and ARM, and WebAssembly.
_MAGIC = re.compile(
    rb"\x7fELF|!<(?:arch|thin)>\n|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe|MZ[\x78\x90]\0"
    rb"|(?:\x64[\x86\xaa]|[\x4c\xc4]\x01).\0|\0asm",
    re.DOTALL,
)
_FILE = re.compile(r"(.*):\tfile format (.*)")
_SYMBOL = re.compile(r"([0-9a-f]+) <(.*)>:")
_CODE = re.compile(r" *([0-9a-f]+):[ \t]([0-9a-f ]*[0-9a-f]) *\t([<.]?)")
# A symbol of data in a code section is shown as up to eight bytes and their characters.
_DATA = re.compile(r" *[0-9a-f]+:((?: [0-9a-f]{2}){1,8}) {2,}")
_OTHER = re.compile(
    r"$|Disassembly of section |start address: |\t\t\.\.\.|In archive |\s+(?:#|//|@)"
)
# These look at the next bytes to tell which prefix they are.
_X86_PREFIXES = frozenset(["f2", "f3"])
# From this release on, llvm-objdump prints ARM words and Thumb halfwords, which tells them atomic.
_ARM_WORDS_SINCE = 16
# From this release on, it looks for the debug file of a stripped library. If it finds one, it
# disassembles that file, which has no code, and prints nothing.
_DEBUG_FILES_SINCE = 16


class _Chunk(Struct):
    """Part of a symbol: the addresses of its instructions, and their bytes as printed."""

    file: str
    symbol: str
    symbol_address: int
    addresses: list[int] = []
    encodings: list[str] = []
    data_bytes: int = 0


def recognises(source: Source, target: Target) -> bool:
    return bool(_MAGIC.match(source.head))


def read(source: Source, target: Target, options: DecodeOptions) -> Iterator[Batch]:
    architecture_of(target, options.triple)
    objdump = find_tool("llvm-objdump", options.llvm_bin)
    with _on_disk(source) as path:
        mc = _llvm_mc_for(source, path, objdump, target, options)
        disassembler = _Disassembler(mc)
        command = [objdump, "--disassemble", "-z", *mc.subtarget(disassembling=True)]
        if tool_version(objdump)[0] >= _DEBUG_FILES_SINCE:
            command += ["--no-debuginfod", f"--debug-file-directory={os.devnull}"]
        command += [f"--triple={options.triple}"] if options.triple else []
        with ToolRun([*command, str(path)]) as run:
            waiting: list[_Chunk] = []
            count = 0
            for chunk in _chunks(run, source.name, str(path)):
                waiting.append(chunk)
                # Starting llvm-mc takes as long as some thousands of instructions.
                if (count := count + len(chunk.encodings) + 1) > 4 * BATCH_SIZE:
                    yield from disassembler.batches(waiting)
                    waiting, count = [], 0
            yield from disassembler.batches(waiting)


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


def _llvm_mc_for(
    source: Source, path: Path, objdump: str, target: Target, options: DecodeOptions
) -> LlvmMc:
    found = _architectures(source, path, objdump)
    for name in found:
        if (owner := target_of(name)) != target.name and (owner or not options.triple):
            remedy = f"use a model of {owner or 'that target'}"
            source.refuse(
                0, f"the file holds {name} code and the model is for {target.name}; {remedy}"
            )
    if len(found) > 1:
        source.refuse(0, f"the file mixes {' and '.join(found)} code; extract its members")
    if target.name == "ARM" and tool_version(objdump)[0] < _ARM_WORDS_SINCE:
        source.refuse(
            0, f"telling ARM from Thumb code takes llvm-objdump {_ARM_WORDS_SINCE} or later"
        )
    profiles = elf.build_attributes(path, "TAG_CPU_ARCH_PROFILE") if target.name == "ARM" else ()
    if ord("M") in profiles and not options.triple:
        mattr = f"+mve.fp,+fp-armv8d16,{options.mattr}"
        options = structs.replace(options, triple="thumbv8.1m.main", mattr=mattr)
    elif found and not options.triple:
        triple = re.sub(r"^(?:arm|thumb)(eb|)$", r"arm\1v8a", found[0])
        options = structs.replace(options, triple=triple)
    mc = LlvmMc(target, options)
    # RISC-V's extensions share encodings, so llvm-mc must have the ones that the file names.
    if target.name == "RISCV" and (arch := elf.build_attributes(path, "TAG_ARCH")):
        names = re.findall(r"(?:rv\d+|_)([a-z0-9]+?)\d+p\d+(?![a-z\d])", "_".join(map(str, arch)))
        stated = sorted(set(names) & set(known_features(mc.tool, mc.triple)))
        mattr = ",".join([*stated, options.mattr])
        return LlvmMc(target, structs.replace(options, mattr=mattr), all_features=False)
    return mc


def _architectures(source: Source, path: Path, objdump: str) -> list[str]:
    def headers(option: str) -> str:
        with ToolRun([objdump, option, str(path)]) as run:
            text = "".join(run.output())
            if run.failed:
                reason = run.diagnostics().strip().rpartition("': ")[2]
                source.refuse(0, f"{run.name} cannot read it: {reason}; if it is text, use --input")
        return text

    # It has no file headers for Mach-O, whose format's name tells the architecture.
    names = re.findall(r"(?i)\tfile format mach-o (?:..-bit )?(\S+)", headers("--section-headers"))
    names = names or re.findall(r"(?m)^architecture: (\S+)", headers("--file-headers"))
    return sorted({name.replace("-", "_") for name in names})


def _chunks(run: ToolRun, name: str, path: str) -> Iterator[_Chunk]:
    chunk = _Chunk(name, "", 0)
    for line in chain.from_iterable(block.split("\n") for block in run.output()):
        if code := _CODE.match(line):
            address, encoding, data = code.groups()
            if data:
                chunk.data_bytes += len(encoding.replace(" ", "")) // 2
                continue
            if len(chunk.encodings) >= BATCH_SIZE and _may_split_after(chunk.encodings):
                yield chunk
                chunk = _Chunk(chunk.file, chunk.symbol, chunk.symbol_address)
            chunk.addresses.append(int(address, 16))
            chunk.encodings.append(encoding)
        elif symbol := _SYMBOL.fullmatch(line):
            yield chunk
            chunk = _Chunk(chunk.file, symbol[2], int(symbol[1], 16))
        elif file := _FILE.fullmatch(line):
            yield chunk
            chunk = _Chunk(name + file[1].removeprefix(path), "", 0)
        elif dump := _DATA.match(line):
            chunk.data_bytes += len(dump[1]) // 3
        elif not _OTHER.match(line):
            message = f"cannot read {quoted(line)} of {run.name}; give this code as assembly or MIR"
            raise SchedpredError(Problem(message, Location(name)))
    if run.failed:
        raise run.failure()
    yield chunk


def _may_split_after(encodings: list[str]) -> bool:
    """Not after a prefix, nor inside a Thumb IT or VPT block."""
    blocks = (re.fullmatch(r"bf.[^0]|fe.. ....", code) for code in encodings[-4:])
    return len(encodings) > 2 * BATCH_SIZE or not (encodings[-1] in _X86_PREFIXES or any(blocks))


class _Disassembler:
    def __init__(self, mc: LlvmMc) -> None:
        self._mc = mc
        self._known: dict[str, Decoded | BadInputError | None] = {}

    def batches(self, chunks: list[_Chunk]) -> Iterator[Batch]:
        if len(self._known) > CACHE_SIZE:
            self._known.clear()
        if self._mc.target.name == "ARM":
            found = self._arm_and_thumb(chunks)
        else:
            encodings = chain.from_iterable(chunk.encodings for chunk in chunks)
            self._learn(
                self._mc, [code for code in dict.fromkeys(encodings) if code not in self._known]
            )
            found = map(self._items, chunks)
        for chunk, items in zip(chunks, found, strict=True):
            decoded = [item for item in items if isinstance(item, Decoded)]
            where = chunk.symbol, chunk.symbol_address
            batch = Batch(chunk.file, chunk.addresses, decoded, *where, chunk.data_bytes)
            if len(decoded) < len(items):
                at = next(i for i, item in enumerate(items) if not isinstance(item, Decoded))
                error = (
                    items[at] or f"llvm-mc cannot decode `{chunk.encodings[at]}`; {self._mc.remedy}"
                )
                raise SchedpredError(Problem(str(error), Location(batch.source(batch.places[at]))))
            if decoded or batch.data_bytes:
                yield batch

    def _learn(self, mc: LlvmMc, encodings: list[str]) -> None:
        self._known.update(zip(encodings, mc.disassemble_each(encodings), strict=True))

    def _items(self, chunk: _Chunk) -> list[Decoded | BadInputError | None]:
        items = list(map(self._known.__getitem__, chunk.encodings))
        if self._mc.target.name == "X86" and not _X86_PREFIXES.isdisjoint(chunk.encodings):
            for index, code in enumerate(chunk.encodings):
                if code in _X86_PREFIXES:
                    items[index] = self._prefix(" ".join(chunk.encodings[index : index + 2]))
        return items

    def _prefix(self, with_next: str) -> Decoded | BadInputError | None:
        key = f"prefix {with_next}"
        if key not in self._known:
            found = self._mc.disassemble([bytes.fromhex(with_next)], atomic=True).items
            self._known[key] = found[0] if len(found) > 1 else self._known[with_next[:2]]
        return self._known[key]

    def _arm_and_thumb(
        self, chunks: list[_Chunk]
    ) -> Iterator[list[Decoded | BadInputError | None]]:
        """Thumb code goes through in order, since an IT block changes what follows it."""
        encodings = [code for chunk in chunks for code in chunk.encodings]
        fresh = [
            code for code in dict.fromkeys(encodings) if len(code) == 8 and code not in self._known
        ]
        self._learn(self._mc.in_mode(thumb=False), fresh)
        thumb = self._mc.in_mode(thumb=True)
        in_order = iter(thumb.disassemble_each([code for code in encodings if len(code) != 8]))
        for chunk in chunks:
            yield [
                self._known[code] if len(code) == 8 else next(in_order) for code in chunk.encodings
            ]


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
            return [at for chunk in _chunks(run, "", path) for at in chunk.addresses]
