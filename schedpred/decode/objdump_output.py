"""Reads what `llvm-objdump --disassemble` prints."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import overload

from msgspec import Struct

from schedpred.decode.mc_output import without_mips_directives
from schedpred.decode.source import quoted
from schedpred.support.errors import Location, Problem, SchedpredError

# A longer symbol is handed on in parts.
MAX_CHUNK = 1 << 20

_FILE = re.compile(r"(.*):\tfile format (.*)")
_SYMBOL = re.compile(r"([0-9a-f]+) <(.*)>:$", re.MULTILINE)
_CODE = re.compile(r" *([0-9a-f]+):[ \t]([0-9a-f ]*[0-9a-f] *)\t([<.#]?)")
_PLAIN_CODE = re.compile(r": ([^\t]++)\t[^<.#].*")
# Two in three distinct encodings of x86 code are calls and jumps that differ in their distance.
_WITHOUT_DISTANCE = re.compile(r": (e[89]|0f 8.|[^\t]++)[^\t]*+\t[^<.#].*")
SHORTENED = ("e8", "e9", *(f"0f 8{condition:x}" for condition in range(16)))
_LEADING_ADDRESS = re.compile(r" *+([0-9a-f]++):.*+\n?")
_BLANK_LINE = re.compile("\n\n")
# A symbol of data in a code section is shown as up to eight bytes and their characters.
_DATA = re.compile(r" *[0-9a-f]+:((?: [0-9a-f]{2}){1,8}) {2,}")
_OTHER = re.compile(
    r"$|Disassembly of section |start address: |\t\t\.\.\.|In archive |Archive : "
    r"|\s+(?:#|//|@|\.local\s)| +\t "
)
_AMDGPU_CODE = re.compile(r"^\t(.).*// ([0-9A-F]{12}):((?: [0-9A-F]+\b)+).*", re.MULTILINE)
# An x86 prefix, or the start of a Thumb IT or VPT block.
_BINDS_NEXT = re.compile(r": (?:f[23]  |bf.[^0] |fe.. .... )")


class _Addresses(Sequence[int]):
    """Those of some lines, parsed on demand, since a summary needs none."""

    def __init__(self, lines: str) -> None:
        self._lines = lines

    @cached_property
    def _parsed(self) -> list[int]:
        return list(map(int, _LEADING_ADDRESS.findall(self._lines), repeat(16)))

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[int]: ...
    def __getitem__(self, index: int | slice) -> int | Sequence[int]:
        return self._parsed[index]

    def __iter__(self) -> Iterator[int]:
        return iter(self._parsed)

    def __len__(self) -> int:
        return len(self._parsed)


class Chunk(Struct):
    """Part of a symbol: the addresses of its instructions, and their bytes as printed."""

    file: str
    symbol: str
    symbol_address: int
    addresses: Sequence[int] = ()
    # These may end in blanks.
    encodings: list[str] = []
    data_bytes: int = 0


def read_chunks(
    output: Iterable[str], name: str, path: str, target: str, shorten: bool = False
) -> Iterator[Chunk]:
    """`name` is the user's for the file at `path`. With `shorten`, encodings may be `SHORTENED`."""
    plain_code = _WITHOUT_DISTANCE if shorten else _PLAIN_CODE
    file, symbol, symbol_address = name, "", 0
    for text in _paragraphs(output):
        if target == "AMDGPU":
            text = _AMDGPU_CODE.sub(lambda m: f"{m[2]}:{m[3]}\t{m[1]}".lower(), text)
        elif target == "Mips":
            text = without_mips_directives(text)
        text = text.strip("\n")
        if found := _SYMBOL.match(text):
            symbol, symbol_address, text = found[2], int(found[1], 16), text[found.end() + 1 :]
        encodings = plain_code.findall(text)
        if len(encodings) == text.count("\n") + 1 and _CODE.match(text):
            yield Chunk(file, symbol, symbol_address, _Addresses(text), encodings)
            continue
        addresses: list[int] = []
        encodings, data_bytes = [], 0
        for line in text.split("\n"):
            if code := _CODE.match(line):
                if code[3]:
                    data_bytes += len(code[2].replace(" ", "")) // 2
                else:
                    addresses.append(int(code[1], 16))
                    encodings.append(code[2])
            elif header := _FILE.fullmatch(line):
                file, symbol, symbol_address = name + header[1].removeprefix(path), "", 0
            elif dump := _DATA.match(line):
                data_bytes += len(dump[1]) // 3
            elif not (_OTHER.match(line) or (target == "AMDGPU" and _is_kernel_header(line))):
                message = f"cannot read {quoted(line)} of llvm-objdump; give assembly or MIR"
                raise SchedpredError(Problem(message, Location(name)))
        if encodings or data_bytes:
            yield Chunk(file, symbol, symbol_address, addresses, encodings, data_bytes)


def _is_kernel_header(line: str) -> bool:
    return line.lstrip().startswith((".amdhsa_", ".end_amdhsa_", ";"))


def _paragraphs(output: Iterable[str]) -> Iterator[str]:
    """A blank line comes before each symbol."""
    unfinished = ""
    for block in output:
        # Twice as quick as `str.split`.
        *finished, unfinished = _BLANK_LINE.split(unfinished + block)
        yield from finished
        if len(unfinished) > MAX_CHUNK:
            head, *tail = unfinished.rsplit("\n", 100)
            for cut in range(4, len(tail) - 1):
                if all(_CODE.match(x) and not _BINDS_NEXT.search(x) for x in tail[cut - 4 : cut]):
                    yield "\n".join([head, *tail[:cut]])
                    unfinished = "\n".join(tail[cut:])
                    break
    yield unfinished


def from_macho_layout(text: str, thumb_symbols: Container[str] | None) -> str:
    """The output of --macho, laid out as it is without. `thumb_symbols` is None but on ARM."""
    text = re.sub(r"(?m)^(.*):\n\(__TEXT,__text\) section$", r"\1:\tfile format mach-o\n", text)
    text = re.sub(r"(?m)^(\S.*):\n(?= *([0-9a-f]+):\t)", r"\n\2 <\1>:\n", text)
    # Of several names for one place, the last stays.
    text = re.sub(r"(?m)^(?![0-9a-f]+ <)\S.*:\n", "", text)
    if thumb_symbols is None:
        return text
    lines, size = [], 4
    for line in text.split("\n"):
        if symbol := _SYMBOL.match(line):
            size = 2 if symbol[2] in thumb_symbols else 4
        elif (code := _CODE.match(line)) and not code[3]:
            raw = bytes.fromhex(code[2])
            words = (raw[at : at + size][::-1].hex() for at in range(0, len(raw), size))
            line = f"{code[1]}: {' '.join(words)}\t{line[code.end() :]}"
        lines.append(line)
    return "\n".join(lines)
