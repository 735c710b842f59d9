"""The layouts of hex text: bare bytes, and dumps with a column of addresses.

The dumps are those of xxd, hexdump, od, `objdump -s` and gdb's `x/`.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import chain, islice

from msgspec import Struct

from schedpred.decode.source import BadInputError, Source, quoted

_COMMENT = re.compile(r"#|//|;")
_SEPARATOR = re.compile(r"""(?:\bb?["']|[\s,:\[\]{}"'])+|(?=\\x)""")
_TOKEN = re.compile(r"0x([0-9a-f]+)|\\x([0-9a-f]{2})|0?([0-9a-f]{2})h|((?:[0-9a-f]{2})+)")
_ADDRESS = re.compile(r"\s*+(?:=>\s*+)?(?:0[xX])?[0-9a-fA-F]++(?: <.*?>)?:(?=\s|$)")
_BARE_ADDRESS = re.compile(r"\s*+([0-9a-f]{4,16})(?=\s|$)")
_GROUPS = re.compile(r"(?:\s++(?:[0-9a-fA-F]{2})++(?=\s|$))+")
_HEADER = re.compile(r"Contents of section .*:|.*:\s+file format \S.*|\(gdb\) .*")
_PRINTABLE = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))


class Order(Enum):
    MEMORY = auto()
    # A number, which the target's byte order turns into bytes.
    NUMBER = auto()
    # Bare digits, which people write both ways.
    UNSTATED = auto()


class DigitGroup(Struct, frozen=True):
    # As written, from left to right.
    digits: bytes
    order: Order


def tokens(line: str) -> list[str]:
    return [each for each in _SEPARATOR.split(_COMMENT.split(line.lower(), 1)[0]) if each]


def looks_like_hex(text: str) -> bool:
    lines = (line for line in text.split("\n") if tokens(line) and not _HEADER.fullmatch(line))
    line = next(lines, "")
    if address := _ADDRESS.match(line) or _BARE_ADDRESS.match(line):
        if _beside_characters(line[address.end() :]):
            return True
        # `10: nop` has a label.
        if address[0].endswith(":"):
            return _are_bytes(tokens(line[address.end() :]))
    if not (found := tokens(line)) or re.match(r"\s*\w+:(?:\s|$)", line):
        return False
    return bool(re.fullmatch(r"(?:0x|\\x).*|\d[0-9a-f]+", found[0])) or _are_bytes(found)


def _are_bytes(found: Sequence[str]) -> bool:
    # `fadd d0, d1, d2` is all hex digits.
    is_mnemonic = not found or (found[0].isalpha() and len(found[0]) > 2)
    return not is_mnemonic and all(map(_TOKEN.fullmatch, found))


def read_groups(source: Source, words: bool) -> Iterator[tuple[int, list[DigitGroup]]]:
    """Each line's bytes. With `words`, a number with `0x` is an instruction word."""
    lines = (
        (number, line)
        for number, line in enumerate(source.lines(), 1)
        if tokens(line) and not _HEADER.fullmatch(line)
    )
    first = list(islice(lines, 64))
    radix = _radix_of_addresses([line for _, line in first])
    if radix:
        yield from _dump_without_colons(source, list(chain(first, lines)), radix)
        return
    swapped = any(_shows_swapped_groups(line) for _, line in first)
    for number, line in chain(first, lines):
        try:
            address = _ADDRESS.match(line)
            rest = line[address.end() :] if address else line
            if address and (code := _beside_characters(rest, swapped)):
                yield number, [DigitGroup(code, Order.MEMORY)]
            else:
                yield number, [_group(each, words or bool(address)) for each in tokens(rest)]
        except BadInputError as error:
            remedy = "write whole bytes, as in `31 c0`, `0x31,0xc0` or `\\x31\\xc0`"
            source.report(number, f"{error}, in {quoted(line)}; {remedy}")


def _group(token: str, words: bool) -> DigitGroup:
    found = _TOKEN.fullmatch(token)
    digits = found[found.lastindex or 0] if found else ""
    if not found or (len(digits) % 2 and len(digits) > 1):
        raise BadInputError(f"{quoted(token)} is not hex")
    order = Order.UNSTATED if found[4] else Order.NUMBER if found[1] and words else Order.MEMORY
    return DigitGroup(bytes.fromhex(digits.zfill(2)), order)


def _beside_characters(text: str, swapped: bool = False) -> bytes | None:
    """The bytes of a row that shows them as characters too, which tells their order.

    Where it does not, `swapped` says whether a group is a little-endian number.
    """
    if len(text) > 2000 or not (found := _GROUPS.match(text)):
        return None
    # The characters may look like more groups.
    for end in [gap.start() for gap in re.finditer(r"(?<=\S)  ", text[: found.end() + 2])][::-1]:
        groups, shown = list(map(bytes.fromhex, text[:end].split())), text[end:].strip()
        orders = [b"".join(groups), b"".join(each[::-1] for each in groups)]
        for code in reversed(orders) if swapped else orders:
            characters = code.translate(_PRINTABLE).decode()
            if shown and shown in (characters.strip(), f"|{characters}|", f">{characters}<"):
                return code
    return None


def _shows_swapped_groups(line: str) -> bool:
    """As `xxd -e` does."""
    rest = line[address.end() :] if (address := _ADDRESS.match(line)) else ""
    code = _beside_characters(rest)
    return bool(code and not "".join(rest.lower().split()).startswith(code.hex()))


def _row(line: str) -> tuple[str, bytes] | None:
    """The address and the bytes of a row without a colon."""
    if not (address := _BARE_ADDRESS.match(line)):
        return None
    rest = line[address.end() :].rstrip()
    if code := _beside_characters(rest):
        return address[1], code
    if rest and not _GROUPS.fullmatch(rest):
        return None
    # hexdump and od print a longer group as a number, in the order of the hosts in use.
    return address[1], b"".join(bytes.fromhex(each)[::-1] for each in rest.split())


def _radix_of_addresses(lines: Sequence[str]) -> int | None:
    """None unless the first column counts the bytes, or characters follow them."""
    if not lines or not (row := _row(lines[0])):
        return None
    address, code = row
    second = _row(lines[1]) if lines[1:] else None
    for radix in (16, 8):
        if second and code and len(second[0]) == len(address) and len(address) not in (4, 8):
            distance = _distance(address, second[0], radix)
            if distance == len(code) or (distance == len(code) - 1 and not second[1]):
                return radix
        elif second and len(code) > 1 and _distance(address, second[0], radix) == len(code):
            # Instruction words, such as `00000013`, are unlikely to count like this.
            return radix if len(address) != len(lines[0].split()[1]) else None
    has_characters = _beside_characters(lines[0].lstrip()[len(address) :])
    return 16 if has_characters or len(address) % 2 else None


def _distance(first: str, second: str, radix: int) -> int | None:
    try:
        return int(second, radix) - int(first, radix)
    except ValueError:
        return None


def _dump_without_colons(
    source: Source, lines: Sequence[tuple[int, str]], radix: int
) -> Iterator[tuple[int, list[DigitGroup]]]:
    rows = []
    for number, line in lines:
        if line.strip() == "*":
            source.refuse(number, "`*` stands for repeated lines; make the dump with -v")
        if not (row := _row(line)):
            source.refuse(number, f"expected an address and bytes, not {quoted(line)}")
        rows.append(row)
    for index, (address, code) in enumerate(rows):
        if index + 1 < len(rows) and not rows[index + 1][1]:
            # The last line has the size, and a last word may have been padded.
            size = _distance(address, rows[index + 1][0], radix)
            if size not in (len(code), len(code) - 1):
                message = "the addresses do not count these bytes; make the dump with `od -t x1`"
                source.refuse(lines[index][0], message)
            code = code[:size]
        yield lines[index][0], [DigitGroup(code, Order.MEMORY)]
