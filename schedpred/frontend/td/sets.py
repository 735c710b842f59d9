"""TableGen's set expressions, which list the members of register classes and of an InstRW."""

import re
from collections.abc import Callable, Iterable
from itertools import chain, zip_longest

from schedpred.frontend.td.values import Dag, Value
from schedpred.support.errors import SchedpredError

MAX_SEQUENCE = 1 << 16


def members(
    value: Value,
    expand: Callable[[str], Iterable[str]],
    matching: Callable[[str], list[str]] | None = None,
) -> list[str]:
    """In order. `expand` gives a def's members, and `matching` those of an `instregex`."""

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
            case "instregex", *patterns if matching:
                return _unique(name for p in patterns for name in matching(str(p)))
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
