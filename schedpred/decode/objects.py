"""Object files, libraries and executables. llvm-objdump finds instructions; llvm-mc reads them."""

import mmap
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

from msgspec import Struct, structs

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
# Build attributes, which llvm-objdump obeys and llvm-mc never sees.
_ARM_M_PROFILE = re.compile(rb"aeabi\0\x01.{4,60}?\x06.\x07M", re.DOTALL)
_RISCV_ATTRIBUTE = re.compile(rb"\x05rv(?:32|64)([ie]\d+p\d+\w*)\0")
# These look at the next bytes to tell which prefix they are.
_X86_PREFIXES = frozenset(["f2", "f3"])
# From this release on, llvm-objdump prints ARM words and Thumb halfwords, which tells them apart.
_ARM_WORDS_SINCE = 16
# From this release on, it looks for the debug file of a stripped library. If it finds one, it
# disassembles that file, which has no code, and prints nothing.
_DEBUG_FILES_SINCE = 16


class _Stretch(Struct):
    """Part of a symbol: the addresses of its instructions, and their bytes as printed."""

    file: str
    symbol: str
    symbol_address: int
    addresses: list[int] = []
    codes: list[str] = []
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
            waiting: list[_Stretch] = []
            count = 0
            for stretch in _stretches(run, source.name, str(path)):
                waiting.append(stretch)
                # Starting llvm-mc takes as long as some thousands of instructions.
                if (count := count + len(stretch.codes) + 1) > 4 * BATCH_SIZE:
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
    if target.name == "ARM" and not options.triple and _search(path, _ARM_M_PROFILE):
        mattr = f"+mve.fp,+fp-armv8d16,{options.mattr}"
        options = structs.replace(options, triple="thumbv8.1m.main", mattr=mattr)
    elif found and not options.triple:
        triple = re.sub(r"^(?:arm|thumb)(eb|)$", r"arm\1v8a", found[0])
        options = structs.replace(options, triple=triple)
    mc = LlvmMc(target, options)
    if target.name == "RISCV" and (stated := _riscv_extensions(path, mc)):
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


def _search(path: Path, attribute: re.Pattern[bytes]) -> set[bytes]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return set(attribute.findall(content))


def _riscv_extensions(path: Path, mc: LlvmMc) -> list[str]:
    """Extensions share encodings, so llvm-mc must have the ones that the file names."""
    text = b"_".join(_search(path, _RISCV_ATTRIBUTE)).decode()
    names = {re.sub(r"\d+p\d+$", "", each) for each in text.split("_")}
    return sorted(names & set(known_features(mc.tool, mc.triple)))


def _stretches(run: ToolRun, name: str, path: str) -> Iterator[_Stretch]:
    stretch = _Stretch(name, "", 0)
    for line in chain.from_iterable(block.split("\n") for block in run.output()):
        if code := _CODE.match(line):
            address, spelling, data = code.groups()
            if data:
                stretch.data_bytes += len(spelling.replace(" ", "")) // 2
                continue
            if len(stretch.codes) >= BATCH_SIZE and _may_part_after(stretch.codes):
                yield stretch
                stretch = _Stretch(stretch.file, stretch.symbol, stretch.symbol_address)
            stretch.addresses.append(int(address, 16))
            stretch.codes.append(spelling)
        elif symbol := _SYMBOL.fullmatch(line):
            yield stretch
            stretch = _Stretch(stretch.file, symbol[2], int(symbol[1], 16))
        elif file := _FILE.fullmatch(line):
            yield stretch
            stretch = _Stretch(name + file[1].removeprefix(path), "", 0)
        elif dump := _DATA.match(line):
            stretch.data_bytes += len(dump[1]) // 3
        elif not _OTHER.match(line):
            message = f"cannot read {quoted(line)} of {run.name}; give this code as assembly or MIR"
            raise SchedpredError(Problem(message, Location(name)))
    if run.failed:
        raise run.failure()
    yield stretch


def _may_part_after(codes: list[str]) -> bool:
    """Not after a prefix, nor inside a Thumb IT or VPT block."""
    blocks = (re.fullmatch(r"bf.[^0]|fe.. ....", code) for code in codes[-4:])
    return len(codes) > 2 * BATCH_SIZE or not (codes[-1] in _X86_PREFIXES or any(blocks))


class _Disassembler:
    def __init__(self, mc: LlvmMc) -> None:
        self._mc = mc
        self._known: dict[str, Decoded | BadInputError | None] = {}

    def batches(self, stretches: list[_Stretch]) -> Iterator[Batch]:
        if len(self._known) > CACHE_SIZE:
            self._known.clear()
        if self._mc.target.name == "ARM":
            found = self._arm_and_thumb(stretches)
        else:
            codes = chain.from_iterable(stretch.codes for stretch in stretches)
            self._learn(
                self._mc, [code for code in dict.fromkeys(codes) if code not in self._known]
            )
            found = map(self._items, stretches)
        for stretch, items in zip(stretches, found, strict=True):
            decoded = [item for item in items if isinstance(item, Decoded)]
            where = stretch.symbol, stretch.symbol_address
            batch = Batch(stretch.file, stretch.addresses, decoded, *where, stretch.data_bytes)
            if len(decoded) < len(items):
                at = next(i for i, item in enumerate(items) if not isinstance(item, Decoded))
                fault = (
                    items[at] or f"llvm-mc cannot decode `{stretch.codes[at]}`; {self._mc.remedy}"
                )
                raise SchedpredError(Problem(str(fault), Location(batch.source(batch.places[at]))))
            if decoded or batch.data_bytes:
                yield batch

    def _learn(self, mc: LlvmMc, codes: list[str]) -> None:
        self._known.update(zip(codes, mc.disassemble_each(codes), strict=True))

    def _items(self, stretch: _Stretch) -> list[Decoded | BadInputError | None]:
        items = list(map(self._known.__getitem__, stretch.codes))
        if self._mc.target.name == "X86" and not _X86_PREFIXES.isdisjoint(stretch.codes):
            for index, code in enumerate(stretch.codes):
                if code in _X86_PREFIXES:
                    items[index] = self._prefix(" ".join(stretch.codes[index : index + 2]))
        return items

    def _prefix(self, with_next: str) -> Decoded | BadInputError | None:
        key = f"prefix {with_next}"
        if key not in self._known:
            found = self._mc.disassemble([bytes.fromhex(with_next)], apart=True).items
            self._known[key] = found[0] if len(found) > 1 else self._known[with_next[:2]]
        return self._known[key]

    def _arm_and_thumb(
        self, stretches: list[_Stretch]
    ) -> Iterator[list[Decoded | BadInputError | None]]:
        """Thumb code goes through in order, since an IT block changes what follows it."""
        codes = [code for stretch in stretches for code in stretch.codes]
        fresh = [
            code for code in dict.fromkeys(codes) if len(code) == 8 and code not in self._known
        ]
        self._learn(self._mc.in_mode(thumb=False), fresh)
        thumb = self._mc.in_mode(thumb=True)
        in_order = iter(thumb.disassemble_each([code for code in codes if len(code) != 8]))
        for stretch in stretches:
            yield [
                self._known[code] if len(code) == 8 else next(in_order) for code in stretch.codes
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
            return [at for stretch in _stretches(run, "", path) for at in stretch.addresses]
