"""Disassembly as objdump, llvm-objdump, gdb, lldb and `perf annotate` print it.

Where a listing shows the bytes, they are decoded, as those of the binary would be. Otherwise its
text is assembled. Lines without an address, such as interleaved source code, are passed over.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from msgspec import Struct, structs

from schedpred.decode.batch import Batch
from schedpred.decode.source import DecodeOptions, Source, quoted
from schedpred.target.described import DescribedTarget
from schedpred.target.description import Target

_PERCENTAGES = r"(?:\d++\.\d\d[ \t]++)++"
_ADDRESS = rf"[ \t]*+(?:{_PERCENTAGES}:[ \t]++|[=-]>[ \t]*+)?(?:0x)?[0-9a-f]++(?: <.*?>)?:"
_GROUP = r"(?:[0-9a-f]{2})++"
_BYTES = rf"{_GROUP}(?: {_GROUP})*+"
# What objdump's --visualize-jumps draws.
_JUMP_LINES = r"(?:[-|/\\+>X,'][-|/\\+>X,' ]*+)?"
_ROW = re.compile(
    rf"{_ADDRESS}[ \t]++{_JUMP_LINES}"
    rf"(?:(?P<bytes>{_BYTES})(?:[ \t]*+$| *+\t| {{2,}}+))?[ \t]*+(?P<text>.*)"
)
_AMDGPU_ROW = re.compile(r"\s++(?P<text>\S.*?)// [0-9A-F]{12}:(?P<bytes>(?: [0-9A-F]{8})+).*")
# No assembler takes a line that is like one of these.
_SIGNS = re.compile(
    r"\n(?:[0-9a-f]{8,16} <.*>:[ \t]*\n|Dump of assembler code |Disassembly of section "
    r"|[ \t]*+(?:Percent\b[ \t]*+[|│\n]"
    rf"|{_PERCENTAGES}[:│]|(?:[=-]> *+)?0x[0-9a-f]++(?: <.*?>)?:[ \t]++(?!0x)[a-z(]"
    rf"|(?:[=-]> *+)?(?:0x)?[0-9a-f]++(?: <.*?>)?:[ \t]++(?=[a-f ]*\d|[a-f]{{2}} ){_BYTES}"
    r"(?: *+\t| {2,}+)[ \t]*+(?![0-9a-f]{2}\b)[a-z][a-z0-9.]++(?:[ \t]|\n)))"
)
_PREFIXED_ADDRESS = re.compile(r"^[0-9a-f]{8,16} <.*?> (?=[0-9a-z])")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FORMAT = re.compile(r"file format (\S.*)")
_TRIPLE_OF_FORMAT = {
    r"(?:elf32|coff|pei?)-i386|mach-o 32-bit i386": "i686",
    r"elf32-littleriscv": "riscv32",
    r"elf64-littleriscv": "riscv64",
    r"elf32-loongarch": "loongarch32",
    r"elf64-bpfbe": "bpfeb",
    r"elf32-n?tradbigmips|elf64-tradbigmips": "mips64",
    r"elf32-bigarm": "armebv8a",
    r"elf(?:32|64)-powerpc|aix.*": "powerpc64",
}
_DATA = re.compile(r"\.(?:word|short|byte|long|inst\S*)\s|\(bad\)|<unknown>|(?:[;@]\s*)?<UNDEF")
_RELOCATION = re.compile(r"(?:R|IMAGE_REL|\w+_RELOC)_\w+")
# `perf annotate --stdio2` and its browser: percentages, a label at a jump's target, and an arrow.
_PERF_ROW = re.compile(
    rf"\s*+(?P<share>{_PERCENTAGES})?[│┌└├─→▒◆\s]*+(?P<label>[0-9a-f]++:)?[│┌└├─\s]*+"
    r"(?P<arrow>[↑↓→←])?\s*+(?P<text>.*?)[\s▒◆]*"
)
_NOT_ASSEMBLY = re.compile(r"(?![a-z])|.*(?:[;:{]$|\) *\{|[;=] )|else$|do$")
_BRANCH_TO_ADDRESS = re.compile(
    r"^((?:j\w+|call\w*|loop\w*|b(?!rk|kpt|f[ci]|ic|clr|set|ext|inv|t[crs]?[lqw]?\s|sf|sr)[\w.+-]*"
    r"|[ct]bn?z|adrp?)\s+(?:[^\[(]*,\s*)?)(0x[0-9a-f]+|(?<=\s)\d[0-9a-f]{2,})$"
)


class ListedLine(Struct):
    line: int
    # In the groups that the listing shows. Empty if it shows none.
    encoding: str
    text: str


def recognises(source: Source, target: Target) -> bool:
    text = _COLOUR.sub("", source.opening[:20_000])
    if not _SIGNS.search(f"\n{text}\n"):
        return False
    from schedpred.decode.hex_dumps import looks_like_hex

    # The characters beside a row of xxd may spell a word.
    return not looks_like_hex(text) or not re.match(r"\s*[0-9a-f]{8}: (?:\w+ )+ ", text)


def read(source: Source, target: Target, options: DecodeOptions) -> Iterator[Batch]:
    from schedpred.decode import asm

    lines = [_COLOUR.sub("", line) for line in source.lines()]
    rows = read_rows(source, lines, target)
    if not rows:
        source.refuse(0, "no line has an address and an instruction; for assembly use --input asm")
    if all(row.encoding for row in rows if not _DATA.match(row.text)) and not isinstance(
        target, DescribedTarget
    ):
        return _from_bytes(source, target, options, rows)
    assembly = [""] * len(lines)
    for row in rows:
        if not _DATA.match(row.text):
            assembly[row.line - 1] = as_assembly(row.text, target)
    return asm.read(source.with_text("\n".join(assembly)), target, options)


def read_rows(source: Source, lines: Sequence[str], target: Target) -> list[ListedLine]:
    if any(re.match(r"\s*Percent\s*$", line) or "│" in line for line in lines[:50]):
        return list(_perf_rows(lines, target))
    # objdump's --prefix-addresses prints no colon, and its --no-addresses only indents.
    lines = [_PREFIXED_ADDRESS.sub("0: ", line) for line in lines]
    if rows := list(_rows(source, lines)):
        return rows
    if any(line.startswith("Disassembly of section ") for line in lines):
        return list(_rows(source, [re.sub(r"^\s+(?=[0-9a-z])", "0: ", line) for line in lines]))
    return list(_perf_rows(lines, target))


def _rows(source: Source, lines: Sequence[str]) -> Iterator[ListedLine]:
    rows = [_ROW.match(line) or _AMDGPU_ROW.match(line) for line in lines]
    # `fadd` and `dec` are hex digits too, so bytes count only if most rows have them.
    found = list(filter(None, rows))
    with_bytes = 2 * sum(bool(row["bytes"]) for row in found) >= len(found)
    for number, row in enumerate(rows, 1):
        if not row or _RELOCATION.match(row["text"]):
            continue
        encoding, text = (row["bytes"] or "").strip().lower(), row["text"].strip()
        if not with_bytes and not _DATA.match(text):
            encoding, text = "", f"{encoding} {text}".strip()
        elif not encoding and text and not _DATA.match(text):
            source.refuse(number, f"{quoted(lines[number - 1])} has no bytes, unlike other lines")
        if encoding or text:
            yield ListedLine(number, encoding, text)


def _perf_rows(lines: Sequence[str], target: Target) -> Iterator[ListedLine]:
    """These have no addresses. Source code is told from assembly by its punctuation."""
    start = next((at for at, line in enumerate(lines[:50], 1) if re.match(r"\s*Percent", line)), 0)
    for number, line in enumerate(lines[start:], start + 1):
        row = _PERF_ROW.fullmatch(line)
        if not row or not (text := row["text"]):
            continue
        if not (row["share"] or row["label"] or row["arrow"]) and _NOT_ASSEMBLY.match(text):
            continue
        if row["arrow"] in ("↑", "↓"):
            text = re.sub(r"(?<=[\s,])[0-9a-f]+$", r"_\g<0>", text)
        elif target.name == "X86" and not row["arrow"]:
            # perf shows `0x2ee3(%rip)` as the symbol that it refers to.
            text = re.sub(_PERF_SYMBOL, r"\1\2(%rip)", " ".join(text.split()))
        yield ListedLine(number, "", text)


_PERF_SYMBOL = r"^((?:lock )?(?!j|call|lock|rep)\w+ (?:[$%]\w+,)*)([A-Za-z_][\w.@+]*)(?=,[%$]|$)"


def as_assembly(text: str, target: Target) -> str:
    from schedpred.decode.foreign_syntax import as_symbol, from_binutils, without_addresses

    text = without_addresses(text).strip()
    text = from_binutils(text) if target.name == "X86" else text
    # The assembler would take the address for a distance.
    return _BRANCH_TO_ADDRESS.sub(lambda found: found[1] + as_symbol(found[2]), text)


def _from_bytes(
    source: Source, target: Target, options: DecodeOptions, rows: list[ListedLine]
) -> Iterator[Batch]:
    from schedpred.decode.hexadecimal import instructions
    from schedpred.decode.llvm_mc import LlvmMc

    mc = LlvmMc(target, _options(source, target, options, rows))
    is_data = False
    code = []
    for row in rows:
        # binutils puts the rest of a long instruction on a line without text.
        is_data = bool(_DATA.match(row.text)) if row.text else is_data
        if not is_data:
            code.append(row)

    def is_thumb(row: ListedLine) -> bool | None:
        """None where the grouping does not tell."""
        return {4: True, 8: False}.get(len(row.encoding.split()[0]))

    runs = groupby(code, is_thumb) if target.name == "ARM" else [(None, iter(code))]
    by_mode: dict[bool | None, dict[int, bytes]] = {}
    for thumb, run in runs:
        by_mode.setdefault(thumb, {}).update({r.line: mc.in_memory_order(r.encoding) for r in run})
    found = [
        instructions(source, mc if thumb is None else mc.in_mode(thumb), lines)
        for thumb, lines in by_mode.items()
    ]
    return source.batches(sorted(chain.from_iterable(found), key=lambda pair: pair[0]))


def _options(
    source: Source, target: Target, options: DecodeOptions, rows: list[ListedLine]
) -> DecodeOptions:
    from schedpred.decode.subtargets import is_32_bit_x86

    if options.triple:
        return options
    if header := _FORMAT.search(source.opening):
        name = header[1].strip()
        triples = (each for key, each in _TRIPLE_OF_FORMAT.items() if re.fullmatch(key, name))
        return structs.replace(options, triple=next(triples, None))
    if target.name == "X86" and is_32_bit_x86("\n".join(row.text for row in rows[:5000])):
        return structs.replace(options, triple="i686")
    return options
