"""What TableGen source declares, includes and mentions, as far as its tokens show."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from schedpred.frontend.td.incremental import NeedsFullParse

_NOT_CODE = re.compile(rb'//[^\n]*|"(?:[^"\\\n]|\\.)*+"|\[\{.*?\}\]|/\*.*?\*/', re.S)
_BLANK = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_WORDS_ONLY = bytes(b if re.match(rb"\w", bytes([b])) else ord(" ") for b in range(256))
# Each pattern starts with a literal, which `re` finds several times faster than a `\b`.
_DECLARATIONS = [
    re.compile(r"(class)(?<!\wclass)\s+(\w+)"),
    re.compile(r"(multiclass)(?<!\wmulticlass)\s+(\w+)"),
    re.compile(r"(defvar|deftype)(?<!\w......)\s+(\w+)"),
    re.compile(r"(defset)(?<!\wdefset)\s[^=]*?(\w+)\s*="),
]
_INCLUDE = re.compile(r'include(?<!\winclude)\s*("[^"]*")')
_LET = re.compile(r"\blet\b[^\n]*?\bin\b")
_DIRECTIVE = re.compile(r"#(?:ifdef|ifndef|else|endif|define)\b")
_FIELD_ACCESS = re.compile(r"\.\s*(\w+)")
OPERATOR = re.compile(r"!(\w+)\s*<\s*(?:list\s*<\s*)*(\w+)")
_WITH_ARGUMENTS = re.compile(r"<\s*(\w+)")  # In reversed text.
_LIST = re.compile(r"[\[(][^()\[\]]*+[\])]")
_PARENT = re.compile(r"[:,]\s*(\w+)\s*(?=[,;{])")
_BRACKETS = re.compile(r"[<>(){}\[\],;:=]")


class Mentions(Struct, frozen=True, array_like=True):
    """Each set may hold too much, and never too little."""

    words: frozenset[str] = frozenset()
    # The classes and multiclasses that are derived from or called.
    instantiated: frozenset[str] = frozenset()
    # The `Field` of each `value.Field`.
    fields: frozenset[str] = frozenset()
    # Each `!operator<Type>`.
    operators: frozenset[tuple[str, str]] = frozenset()
    # With `!repr`, which shows every field.
    prints_records: bool = False

    @classmethod
    def of(cls, code: str) -> "Mentions":
        called = (each[::-1] for each in set(_WITH_ARGUMENTS.findall(code[::-1])))
        return cls(
            frozenset(code.encode("latin-1").translate(_WORDS_ONLY).decode().split()),
            frozenset((*called, *_PARENT.findall(_LIST.sub("?", code)))),
            frozenset(_FIELD_ACCESS.findall(code)),
            frozenset(OPERATOR.findall(code)),
            "!repr" in code,
        )

    @classmethod
    def union(cls, parts: Iterable["Mentions"]) -> "Mentions":
        parts = list(parts)
        return cls(
            frozenset().union(*(each.words for each in parts)),
            frozenset().union(*(each.instantiated for each in parts)),
            frozenset().union(*(each.fields for each in parts)),
            frozenset().union(*(each.operators for each in parts)),
            any(each.prints_records for each in parts),
        )

    def types_of(self, *operators: str) -> set[str]:
        return {type for operator, type in self.operators if operator in operators}


class Include(Struct, frozen=True, array_like=True):
    name: str
    line: int
    start: int
    end: int
    # Outside any `let`, loop, condition or body, so that the file means what it says alone.
    at_top_level: bool


class Declaration(Struct, frozen=True):
    """A class, multiclass, defvar, deftype or defset."""

    kind: str
    name: str
    file: str
    start: int


class TopLevelStatement(Struct, frozen=True):
    """As written, and blanked as `Outline.code` is."""

    text: str
    code: str


class Outline:
    """`code` is `text` with comments and the insides of strings blanked, so offsets agree."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name = name
        self.text = content.decode("latin-1")
        self.code = _NOT_CODE.sub(_blanked, content).decode("latin-1")

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions.of(self.code)

    @cached_property
    def has_directives(self) -> bool:
        return bool(_DIRECTIVE.search(self.code))

    def line(self, offset: int) -> int:
        return self.code.count("\n", 0, offset) + 1

    def is_top_level(self, offset: int) -> bool:
        """Whether a statement starts here, to which no other applies."""
        before = offset
        while before and self.code[before - 1].isspace():
            before -= 1
        follows_a_statement = before == 0 or self.code[before - 1] in ';}"'
        return follows_a_statement and self.depth(offset) == 0 and not self.has_directives

    def statement(self, declaration: Declaration) -> "TopLevelStatement":
        """With the `let`s around it on its first line, so that it can stand alone."""
        start, end, code = declaration.start, self.end_of(declaration), self.code
        opened: list[int] = []
        if self.depth(start):
            for each in re.compile("[{}]").finditer(code, 0, start):
                opened = [*opened, each.start()] if each[0] == "{" else opened[:-1]
        heads = [
            (max(code.rfind(mark, 0, at) for mark in ";{}") + 1, at) for at in (*opened, start)
        ]
        lets = [found for head in heads for found in _LET.finditer(code, *head)]
        rest = "".join(_INCLUDE.sub("", _LET.sub("", code[slice(*head)])) for head in heads)
        if rest.strip() or self.has_directives or declaration.kind == "defset":
            raise NeedsFullParse(f"{declaration.name} is declared within another statement")
        spans = [*(slice(*each.span()) for each in lets), slice(start, end)]
        return TopLevelStatement(
            *(" ".join(each[span] for span in spans) for each in (self.text, code))
        )

    def depth(self, offset: int) -> int:
        count = self.code.count
        return sum(count(start, 0, offset) - count(end, 0, offset) for start, end in ("{}", "[]"))

    def includes(self) -> list[Include]:
        return [
            Include(
                self.text[each.start(1) + 1 : each.end(1) - 1]
                .encode("latin-1")
                .decode(errors="replace"),
                self.line(each.start()),
                each.start(),
                each.end(),
                self.is_top_level(each.start()),
            )
            for each in _INCLUDE.finditer(self.code)
        ]

    def declarations(self) -> Iterator[Declaration]:
        """Those that other files can see. A variable within braces is local to them."""
        for pattern in _DECLARATIONS:
            position = depth = 0
            for found in pattern.finditer(self.code):
                if found[1] == "defvar":
                    depth += self.code.count("{", position, found.start())
                    depth -= self.code.count("}", position, found.start())
                    position = found.start()
                if depth <= 0:
                    yield Declaration(found[1], found[2], self.name, found.start())

    def lines(self, declaration: Declaration) -> range:
        return range(self.line(declaration.start), self.line(self.end_of(declaration)) + 1)

    def end_of(self, declaration: Declaration) -> int:
        has_body = declaration.kind not in ("defvar", "deftype")
        for mark, offset, depth in punctuation(self.code, declaration.start):
            if depth == 0 and (mark == ";" or (mark == "}" and has_body)):
                return offset + 1
        raise NeedsFullParse(f"{declaration.name} does not end in {self.name}")

    def header(self, declaration: Declaration) -> "ClassHeader":
        parents: list[str] = []
        has_default: list[bool] = []
        for mark, offset, depth in punctuation(self.code, declaration.start):
            if depth == 0 and mark in "{;":
                return ClassHeader(parents, has_default.count(False), offset)
            if depth == 0 and mark in ":,":
                parents += re.findall(r"\w+", self.code[offset : offset + 500])[:1]
            elif not parents and (mark, depth) in (("<", 0), (",", 1)):
                has_default.append(False)
            elif not parents and (mark, depth) == ("=", 1):
                has_default[-1] = True
        raise NeedsFullParse(f"{declaration.name} does not end in {self.name}")


class ClassHeader(Struct, frozen=True):
    parents: list[str]
    required_arguments: int
    body_start: int


def punctuation(code: str, start: int) -> Iterator[tuple[str, int, int]]:
    """Each bracket and separator, with its offset and the number of brackets around it."""
    depth = 0
    for each in _BRACKETS.finditer(code, start):
        if each[0] in ">)}]":
            depth -= 1
        yield each[0], each.start(), depth
        if each[0] in "<({[":
            depth += 1


def _blanked(found: re.Match[bytes]) -> bytes:
    text = found[0]
    if text.startswith(b"/*") and b"/*" in text[2:]:
        raise NeedsFullParse("a comment holds another")
    if text.startswith(b"/"):
        return text.translate(_BLANK)
    return b'"%b"' % text[1:-1].translate(_BLANK)
