"""Machine code as hex, through llvm-mc. An instruction may run on into the next line."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from schedpred.decode.batch import Batch, Decoded
from schedpred.decode.llvm_mc import LlvmMc
from schedpred.decode.source import BadInputError, DecodeOptions, Source, quoted
from schedpred.decode.triples import is_big_endian
from schedpred.target.description import Target

MAX_BYTES = 1 << 22

_COMMENT = re.compile(r"#|//|;")
_SEPARATOR = re.compile(r"""(?:\bb?["']|[\s,:\[\]{}"'])+|(?=\\x)""")
_TOKEN = re.compile(r"0x([0-9a-f]+)|\\x([0-9a-f]{2})|0?([0-9a-f]{2})h|((?:[0-9a-f]{2})+)")


def _tokens(line: str) -> list[str]:
    return [each for each in _SEPARATOR.split(_COMMENT.split(line.lower(), 1)[0]) if each]


def recognises(source: Source, target: Target) -> bool:
    lines = (line for line in source.opening.split("\n") if _tokens(line))
    line = next(lines, "")
    if not (tokens := _tokens(line)) or re.match(r"\s*\w+:(?:\s|$)", line):
        return False
    if tokens[0].startswith(("0x", "\\x")) or re.fullmatch(r"\d[0-9a-f]+", tokens[0]):
        return True
    # `fadd d0, d1, d2` is all hex digits.
    return all(map(_TOKEN.fullmatch, tokens)) and not (tokens[0].isalpha() and len(tokens[0]) > 2)


def read(source: Source, target: Target, options: DecodeOptions) -> Iterator[Batch]:
    mc = LlvmMc(target, options)
    numbers, lines = _read_bytes(source, mc)
    return source.batches(_instructions(source, mc, numbers, lines) if lines else ())


def _read_bytes(source: Source, mc: LlvmMc) -> tuple[list[int], list[bytes]]:
    """`0xd503201f` is an instruction word, where there are words. All else is in memory order."""
    swap = mc.target.name != "X86" and not is_big_endian(mc.triple)
    numbers, lines, size = [], [], 0
    for number, line in enumerate(source.lines(), 1):
        code = bytearray()
        for token in _tokens(line):
            found = _TOKEN.fullmatch(token)
            digits = found[found.lastindex or 0] if found else ""
            if not found or (len(digits) % 2 and len(digits) > 1):
                remedy = "write whole bytes, as in `31 c0`, `0x31,0xc0` or `\\x31\\xc0`"
                source.report(number, f"{quoted(token)} is not hex, in {quoted(line)}; {remedy}")
                break
            code += bytes.fromhex(digits.zfill(2))[:: -1 if swap and found[1] else 1]
        if (size := size + len(code)) > MAX_BYTES:
            source.refuse(number, f"more than {MAX_BYTES >> 20} MiB of code; give an object file")
        if code:
            numbers.append(number)
            lines.append(bytes(code))
    source.check()
    return numbers, lines


def _instructions(
    source: Source, mc: LlvmMc, numbers: list[int], lines: list[bytes]
) -> Iterator[tuple[int, Decoded]]:
    result = mc.disassemble(lines, atomic=False, encodings=len(lines) > 1)
    starts = [0, *accumulate(map(len, lines))]
    code = b"".join(lines)
    for line, byte in result.failures[:1]:
        text = code[starts[line] + byte :][:8].hex(" ")
        message = f"the bytes from `{text}` on are no instruction, or are cut off"
        source.refuse(numbers[line], f"{message}; {mc.remedy}")
    offsets = _offsets(mc, code, result.encodings) if len(lines) > 1 else [0] * len(result.items)
    if len(offsets) != len(result.items):
        source.refuse(0, "cannot tell where each instruction starts; give the bytes on one line")
    for offset, item in zip(offsets, result.items, strict=True):
        number = numbers[bisect_right(starts, offset) - 1]
        if isinstance(item, BadInputError):
            source.report(number, str(item))
        else:
            yield number, item


def _offsets(mc: LlvmMc, code: bytes, encodings: list[list[str]]) -> list[int]:
    """llvm-mc prints no addresses, and on x86 it may encode an instruction in another length."""
    again = [byte for encoding in encodings for byte in encoding]
    if len(again) == len(code) and (
        mc.target.name != "X86"
        or all(new.isalpha() or new == f"{old:#04x}" for new, old in zip(again, code, strict=True))
    ):
        return [0, *accumulate(map(len, encodings[:-1]))]
    from schedpred.decode.objects import instruction_offsets

    return instruction_offsets(mc, code)
