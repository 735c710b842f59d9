"""TableGen's set expressions, which list the members of register classes and of an InstRW."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain, zip_longest

from schedpred.frontend.td.values import Dag, Value
from schedpred.support.errors import SchedpredError

MAX_SEQUENCE = 1 << 16


def members(
    value: Value, expand: Callable[[str], Iterable[str]], opcodes: Sequence[str] = ()
) -> list[str]:
    """In order. `expand` gives a def's members, and `instregex` searches the sorted `opcodes`."""

    def of(each: Value) -> list[str]:
        if isinstance(each, str):
            return list(expand(each))
        if isinstance(each, tuple):
            return _unique(chain.from_iterable(map(of, each)))
        if not isinstance(each, Dag):
            raise SchedpredError(f"{each} is no set")
        match each.operator, *each.arguments:
            case "add" | "instrs", *parts:
                return of(tuple(parts))
            case "instregex", *patterns:
                return _unique(name for p in patterns for name in matching(str(p), opcodes))
            case "sub", first, *others:
                removed = set(of(tuple(others)))
                return [name for name in of(first) if name not in removed]
            case "and", first, second:
                kept = set(of(second))
                return [name for name in of(first) if name in kept]
            case "interleave", *parts:
                return _unique(filter(None, chain(*zip_longest(*map(of, parts)))))
            case "shl", whole, int(count) if count >= 0:
                return of(whole)[count:]
            case "trunc", whole, int(count) if count >= 0:
                return of(whole)[:count]
            case "decimate", whole, int(step) if step > 0:
                return of(whole)[::step]
            case "rotl" | "rotr", whole, int(count):
                names = of(whole)
                count = (count if each.operator == "rotl" else -count) % (len(names) or 1)
                return names[count:] + names[:count]
            case "sequence", str(spelling), int(first), int(last), *stride:
                return of(_sequence(spelling, first, last, stride[0] if stride else 1))
        raise SchedpredError(f"cannot read the set expression ({each.operator} ...)")

    return of(value)


def _unique(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _sequence(spelling: str, first: int, last: int, step: Value) -> tuple[str, ...]:
    number = re.search(r"%(0?[0-9]{0,2})[udixX]", spelling)
    if not (number and isinstance(step, int) and step > 0 and abs(last - first) < MAX_SEQUENCE):
        raise SchedpredError(f"cannot read the sequence {spelling!r} from {first} to {last}")
    numbers = range(first, last + 1, step) if first <= last else range(first, last - 1, -step)
    before, after = spelling[: number.start()], spelling[number.end() :]
    return tuple(before + number[0] % each + after for each in numbers)


def matching(pattern: str, opcodes: Sequence[str]) -> list[str]:
    """What `instregex` finds. Compiling is slow, so literal text rules most patterns out first."""
    prefix, literals = _required_text(pattern)
    found = opcodes[bisect_left(opcodes, prefix) : bisect_left(opcodes, prefix + "\x7f")]
    for literal in literals:
        found = [name for name in found if literal in name]
    return list(filter(_compiled(pattern).search, found)) if found else []


_BRACKET = r"\[\^?\]?(?:\[:\w+:\]|[^\]])*+\]"
_ATOM = re.compile(rf"{_BRACKET}|\\.")
_GROUP = re.compile(r"\([^()]*\)")
_OPTIONAL = re.compile(r".(?:[?*]|\{[^}]*\})")
_SPECIAL = re.compile(r"[^\w]+")
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


def _required_text(pattern: str) -> tuple[str, list[str]]:
    """What every match starts with, and what else it holds."""
    outline, groups = _ATOM.sub(".", pattern.removeprefix("^")), 1
    while groups:
        outline, groups = _GROUP.subn(".", outline)
    if "|" in outline:
        return "", []
    prefix, *literals = _SPECIAL.split(_OPTIONAL.sub(".", outline))
    return prefix, sorted(filter(None, literals), key=len, reverse=True)


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> re.Pattern[str]:
    def from_posix(atom: re.Match[str]) -> str:
        if atom[0][0] == "\\":
            return atom[0] if atom[0][1] in "123456789" else re.escape(atom[0][1])
        inside = re.sub(r"\[:(\w+):\]", lambda name: _CLASSES[name[1]], atom[0][1:-1])
        return "[" + re.sub(r"[\\\[&|~]", r"\\\g<0>", inside) + "]"

    try:
        text = _ATOM.sub(from_posix, pattern)
        # After an explicit anchor llvm-tblgen adds no group, so "^A|B" finds a B anywhere.
        return re.compile(text if pattern.startswith("^") else f"^(?:{text})")
    except (re.error, KeyError, OverflowError, RecursionError) as error:
        raise SchedpredError(f"cannot read the instregex {pattern!r}: {error}") from error
