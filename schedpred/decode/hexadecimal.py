"""Machine code as hex, through llvm-mc. An instruction may run on into the next line."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate

from schedpred.decode.batch import Batch, Decoded
from schedpred.decode.hex_dumps import DigitGroup, Order, looks_like_hex, read_groups
from schedpred.decode.llvm_mc import LlvmMc
from schedpred.decode.source import BadInputError, DecodeOptions, Source
from schedpred.decode.triples import is_big_endian
from schedpred.target.description import Target

MAX_BYTES = 1 << 22


def recognises(source: Source, target: Target) -> bool:
    return looks_like_hex(source.opening)


def read(source: Source, target: Target, options: DecodeOptions) -> Iterator[Batch]:
    mc = LlvmMc(target, options)
    lines: dict[int, list[DigitGroup]] = {}
    size = 0
    for number, groups in read_groups(source, words=target.name != "X86"):
        if (size := size + sum(len(each.digits) for each in groups)) > MAX_BYTES:
            source.refuse(number, f"more than {MAX_BYTES >> 20} MiB of code; give an object file")
        lines[number] = groups
    source.check()
    return source.batches(instructions(source, mc, _in_memory_order(source, mc, lines)))


def _in_memory_order(
    source: Source, mc: LlvmMc, lines: Mapping[int, list[DigitGroup]]
) -> dict[int, bytes]:
    """`d503201f` is a word if objdump printed it, and four bytes if xxd did."""
    little_endian = not is_big_endian(mc.triple)

    def may_be_word(group: DigitGroup) -> bool:
        return group.order == Order.UNSTATED and len(group.digits) in mc.word_sizes

    def spelled(group: DigitGroup, as_words: bool) -> bytes:
        is_number = group.order == Order.NUMBER or (as_words and may_be_word(group))
        return group.digits[::-1] if is_number and little_endian else group.digits

    def reading(as_words: bool) -> dict[int, bytes]:
        codes = {at: b"".join([spelled(g, as_words) for g in line]) for at, line in lines.items()}
        return {at: code for at, code in codes.items() if code}

    as_bytes = reading(as_words=False)
    if not (mc.word_sizes and little_endian) or (as_words := reading(as_words=True)) == as_bytes:
        return as_bytes
    if mc.disassemble(list(as_words.values()), atomic=False).failures:
        return as_bytes
    if mc.disassemble(list(as_bytes.values()), atomic=False).failures:
        return as_words
    number = next(at for at in as_bytes if as_bytes[at] != as_words[at])
    word = next(g.digits for g in lines[number] if may_be_word(g) and g.digits != g.digits[::-1])
    source.refuse(
        number,
        f"`{word.hex()}` decodes in both byte orders; write `0x{word.hex()}` for a little-endian "
        f"word, as objdump prints it, or `{word.hex(' ')}` for bytes in memory order",
    )


def instructions(
    source: Source, mc: LlvmMc, by_line: Mapping[int, bytes]
) -> Iterator[tuple[int, Decoded]]:
    """Each with the line that it starts on."""
    if not by_line:
        return
    numbers, lines = list(by_line), list(by_line.values())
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
