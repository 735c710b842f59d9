"""The values of fields, as `llvm-tblgen -print-records` spells them."""

import re
from typing import TypeAlias

from msgspec import Struct

from schedpred.support.errors import SchedpredError

MAX_NESTING = 200


class Dag(Struct, frozen=True):
    operator: str
    arguments: tuple["Value", ...]
    # One for each argument, without the `$`; "" if it has none.
    names: tuple[str, ...]


# A def is its name, bits are their number, and None is unset.
Value: TypeAlias = int | str | Dag | tuple["Value", ...] | None

# Strings are printed unescaped, so one ends at the first quote that something can follow.
_TOKEN = re.compile(
    r"""[ ,]*+(?:
        (?P<word>[^\s,:"()\[\]{}]+)
      | "(?P<string>.*?)"(?=,\ |[)\]]|:\$|\Z)
      | (?P<bits>\{\ (?:[^{}]|\{\d+\})*+\})
      | (?P<list>\[(?!\{(?!\ [01?][, ])))
      | \[\{(?P<code>.*?)\}\](?=,\ |[)\]]|:\$|\Z)
      | (?P<dag>\()
      | (?P<end>[)\]])
    )(?::\$?(?P<name>\w*))?""",
    re.VERBOSE | re.DOTALL,
)
_NAMES = re.compile(r"\[[A-Za-z_][\w, ]*\]")
# Most of the dags that are read.
_OPCODES = re.compile(r"\((instrs) ([A-Za-z_]\w*+(?:, [A-Za-z_]\w*+)*+)\)")
_PATTERNS = re.compile(r'\((instregex) "([^"]*+(?:", "[^"]*+)*+)"\)')
_INTEGER = re.compile(r"-?[0-9]{1,20}")


def parse_value(text: str) -> Value:
    if text[:1] == '"':
        return text[1:-1]
    if text.isidentifier():
        return text
    if _NAMES.fullmatch(text):
        return tuple(text[1:-1].split(", "))
    if simple := _OPCODES.fullmatch(text) or _PATTERNS.fullmatch(text):
        arguments = tuple(simple[2].split('", "' if simple[1] == "instregex" else ", "))
        return Dag(simple[1], arguments, ("",) * len(arguments))
    stack: list[tuple[bool, list[Value], list[str]]] = []
    values: list[Value] = []
    names: list[str] = []
    position = 0
    while token := _TOKEN.match(text, position):
        position = token.end()
        word, string, bits, is_list, code, is_dag, end, name = token.groups()
        value: Value
        if is_list or is_dag:
            if len(stack) == MAX_NESTING:
                raise SchedpredError(f"a value nests more than {MAX_NESTING} deep")
            stack.append((bool(is_dag), values, names))
            values, names = [], []
            continue
        if end:
            if not stack or (stack[-1][0] and not values):
                break
            value = tuple(values)
            if stack[-1][0]:
                value = Dag(str(value[0]), value[1:], tuple(names[1:]))
            _, values, names = stack.pop()
        elif word:
            value = None if word == "?" else int(word) if _INTEGER.fullmatch(word) else word
        else:
            value = _number(bits) if bits else code if string is None else string
        if not stack and position == len(text) and not values:
            return value
        values.append(value)
        names.append(name or "")
    raise SchedpredError(f"cannot read the value {text[:80]!r}")


def _number(bits: str) -> int | None:
    digits = bits[1:-1].replace(",", "").replace(" ", "")
    return int(digits, 2) if digits and not digits.strip("01") else None
