"""Reads the output of `llvm-tblgen -print-records` as it arrives. Fields are parsed on demand."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NoReturn, TypeVar

from schedpred.frontend.td.values import Dag, Value, parse_value
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.support.grouping import natural_order

T = TypeVar("T")
MAX_RECORD_BYTES = 64 << 20
_DEFS = b"------------- Defs -----------------\n"
_BETWEEN = b"\n}\ndef "
_CLASSES = b" {\t// "
# Text is printed unescaped, so it ends where the next field or the record's end follows.
_FIELD = re.compile(
    r"""\n\ \ (?:field\ )?(?:
        (?:string|code)\ (?P<text_name>\w+)\ =\ (?:"(?P<string>.*?)"|\[\{(?P<code>.*?)\}\])
      | (?P<type>[^\s=]+)\ (?P<name>\S+)\ =\ (?P<value>.*?)
    );(?=\n\ \ (?:field\ )?[^\s=]+\ \S+\ =\ |\Z)""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN_FIELD = re.compile(r"  (?:field )?(?!string |code )[^\s=]+ (\S+) = (.*);")
# The second number orders the records of a file that was parsed alone.
_ANONYMOUS = re.compile(r"anonymous_\d+(?:__\d+)?")


def is_anonymous(name: str) -> bool:
    """Also true of what an unnamed `defm` makes. The number changes with any edit before it."""
    return "anonymous_" in name and bool(_ANONYMOUS.search(name))


def without_number(name: str) -> str:
    return _ANONYMOUS.sub("", name).strip("_")


@lru_cache(maxsize=1 << 14)
def _field_on(line: bytes) -> tuple[str, str] | None:
    """Most lines recur in many records. Text is left out, since it may span lines."""
    found = _PLAIN_FIELD.fullmatch(line.decode(errors="replace"))
    return (found[1], found[2]) if found else None


class Record:
    """A def. `classes` has all that it derives from, bases first."""

    __slots__ = ("_fields", "body", "classes", "name")

    def __init__(self, name: str, classes: tuple[str, ...], body: bytes) -> None:
        self.name = name
        self.classes = classes
        self.body = body
        self._fields: dict[str, str] | None = None

    @property
    def fields(self) -> dict[str, str]:
        """The spelling of each value."""
        if self._fields is None:
            self._fields = self._split()
        return self._fields

    def _split(self) -> dict[str, str]:
        lines = self.body.split(b"\n")[1:]
        fields = dict(filter(None, map(_field_on, lines)))
        if len(fields) == len(lines):
            return fields
        fields, text, position = {}, self.body.decode(errors="replace"), 0
        while field := _FIELD.match(text, position):
            position = field.end()
            text_name, string, code, _, name, value = field.groups()
            if (text_name or name) in fields:
                break
            fields[text_name or name] = f'"{string or code or ""}"' if text_name else value
        if position < len(text):
            self.refuse("a string in it looks like a field, which llvm-tblgen does not escape")
        return fields

    def refuse(self, message: str) -> NoReturn:
        raise RecordError(self, message)

    def value(self, field: str) -> Value:
        """None if the field is unset or absent."""
        if self._fields is None and (spelling := self._skim(field)) is not None:
            return parsed(spelling)
        return parsed(self.fields.get(field, "?"))

    def _skim(self, field: str) -> str | None:
        """Most records are asked for one field, and it can be found if no text is in the way."""
        _, *found = self.body.split(f" {field} = ".encode())
        line = found[0].partition(b"\n")[0] if len(found) == 1 else b""
        plain = line.endswith(b";") and b'"' not in line and b"[{" not in line
        return line[:-1].decode(errors="replace") if plain else None

    def get(self, field: str, kind: type[T]) -> T:
        if not isinstance(value := self.value(field), kind):
            self.refuse(f"its field {field} is {'not set' if value is None else 'of a wrong type'}")
        return value

    def text(self, field: str) -> str:
        """A string or the name of a def; "" if unset."""
        value = self.value(field)
        return value if isinstance(value, str) else "" if value is None else self.get(field, str)

    def names(self, field: str) -> tuple[str, ...]:
        """A list of defs or strings; empty if unset."""
        items: Any = self.value(field) or ()
        if not isinstance(items, tuple) or not all(isinstance(item, str) for item in items):
            self.refuse(f"its field {field} is no list of names")
        return items

    def dag(self, field: str) -> Dag:
        return self.get(field, Dag)


parsed = lru_cache(maxsize=4096)(parse_value)


class RecordError(SchedpredError):
    """A fault in one record. `Records.placed` gives it a location."""

    def __init__(self, record: Record, message: str) -> None:
        self.record = record
        anonymous = is_anonymous(record.name) and record.classes
        super().__init__(f"{f'this {record.classes[-1]}' if anonymous else record.name}: {message}")


def read_records(chunks: Iterable[bytes]) -> Iterator[Record]:
    classes_of: dict[bytes, tuple[str, ...]] = {}
    for text in _record_texts(iter(chunks)):
        end = text.find(b"\n")
        header = text if end < 0 else text[:end]
        name, found, bases = header.partition(_CLASSES)
        if not found:
            if not header.endswith(b" {"):
                raise SchedpredError(
                    f"llvm-tblgen printed {text[:60]!r} where a record should start"
                )
            name = header[:-2]
        if (classes := classes_of.get(bases)) is None:
            classes = classes_of[bases] = tuple(bases.decode(errors="replace").split())
        yield Record(name.decode(errors="replace"), classes, text[len(header) :])


def _record_texts(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Each def, from its name to the end of its last field."""
    rest = b""
    for chunk in chunks:
        rest = rest[-len(_DEFS) :] + chunk
        if (start := rest.find(b"\n" + _DEFS)) >= 0:
            rest = b"\n}\n" + rest[start + 1 + len(_DEFS) :]
            break
    else:
        raise SchedpredError("llvm-tblgen printed no records")
    held, first = b"", True
    while True:
        *whole, rest = rest.split(_BETWEEN)
        for text in whole[first:]:
            text = held + text if held else text
            held = text + _BETWEEN if _is_cut_short(text) else b""
            if len(held) > MAX_RECORD_BYTES:
                break
            if not held:
                yield text
        first = first and not whole
        if len(rest) + len(held) > MAX_RECORD_BYTES:
            raise SchedpredError(f"a record is larger than {MAX_RECORD_BYTES >> 20} MB")
        if (more := next(chunks, None)) is None:
            break
        rest += more
    if not rest.endswith(b"\n}\n"):
        raise SchedpredError("llvm-tblgen's records end midway")
    if not first:
        yield held + rest[:-3]


def _is_cut_short(text: bytes) -> bool:
    """Whether the `}` and `def` that follow this text stand inside a string or code."""
    if not text.endswith(b";"):
        return b"\n" in text
    code = text.rfind(b" = [{")
    if code < 0 or not text.startswith(b"\n  code ", text.rfind(b"\n", 0, code)):
        return False
    return text.find(b"}];", code) < 0


class Records:
    """The defs of one run, by name and by class."""

    def __init__(self, records: Iterable[Record], locate: Callable[[str], Location | None]) -> None:
        self.by_name: Mapping[str, Record] = {record.name: record for record in records}
        self.locate = locate
        self._by_classes: dict[tuple[str, ...], list[Record]] = {}
        for record in self.by_name.values():
            self._by_classes.setdefault(record.classes, []).append(record)

    def __getitem__(self, name: object) -> Record:
        if not isinstance(name, str) or name not in self.by_name:
            raise SchedpredError(f"{name} is not a record of the kind that is expected there")
        return self.by_name[name]

    def unordered(self, base: str) -> Iterator[Record]:
        groups = (each for classes, each in self._by_classes.items() if base in classes)
        return (record for each in groups for record in each)

    def of(self, base: str) -> list[Record]:
        return in_order(self.unordered(base))

    def placed(self, error: RecordError) -> SchedpredError:
        return SchedpredError(Problem(error.problems[0].message, self.locate(error.record.name)))


def in_order(records: Iterable[Record]) -> list[Record]:
    return sorted(records, key=lambda record: natural_order(record.name))
