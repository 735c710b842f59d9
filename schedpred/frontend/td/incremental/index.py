"""The files of a target in the order of parsing, with what each declares and mentions."""

from collections.abc import Iterator, Mapping
from functools import cache

import msgspec
from msgspec import Raw, Struct

from schedpred.frontend.td.incremental import NeedsFullParse
from schedpred.frontend.td.incremental.outline import Declaration, Include, Mentions, Outline
from schedpred.support.errors import Location

# The line of each include from the root down, then a line of the file. Ordered as it is parsed.
Position = tuple[int, ...]


class FileIndex(Struct, array_like=True):
    includes: list[Include]
    # The kind and the offsets of each name that it declares.
    declared: dict[str, list[tuple[str, int]]]
    # Encoded `Mentions`, which few files are asked for.
    mentions: Raw

    @classmethod
    def of(cls, outline: Outline) -> "FileIndex":
        declared: dict[str, list[tuple[str, int]]] = {}
        for each in outline.declarations():
            declared.setdefault(each.name, []).append((each.kind, each.start))
        return cls(outline.includes(), declared, Raw(msgspec.msgpack.encode(outline.mentions)))


class IndexedSources(Struct):
    """The sources of a full parse. A file is copied out only if it is needed."""

    contents: dict[str, memoryview]
    files: dict[str, FileIndex]


def encode_sources(contents: Mapping[str, bytes]) -> bytes | None:
    try:
        files = {name: FileIndex.of(Outline(name, text)) for name, text in contents.items()}
        views = {name: memoryview(text) for name, text in contents.items()}
        return msgspec.msgpack.encode(IndexedSources(views, files))
    except (NeedsFullParse, UnicodeError):
        return None


class Program:
    """One version of a target's sources."""

    def __init__(
        self, contents: Mapping[str, bytes | memoryview], files: Mapping[str, FileIndex]
    ) -> None:
        self.contents = contents
        self.files = files
        self.root = next(iter(contents))
        self.outline = cache(lambda name: Outline(name, bytes(contents[name])))
        self.positions: dict[str, Position] = {}
        self.includers: dict[str, tuple[str, Include]] = {}
        self.included_twice: set[str] = set()
        self._enter(self.root, ())
        self.declaring_files: dict[str, list[str]] = {}
        for file in self.positions:
            for name in files[file].declared:
                self.declaring_files.setdefault(name, []).append(file)

    def _enter(self, file: str, position: Position) -> None:
        self.positions[file] = position
        for include in self.files[file].includes:
            if include.name in self.positions:
                self.included_twice.add(include.name)
            elif include.name in self.contents:
                self.includers[include.name] = file, include
                self._enter(include.name, (*position, include.line))
            elif not self.outline(file).has_directives:
                raise NeedsFullParse(f"{include.name} is not found")

    def position(self, place: Location) -> Position | None:
        if place.file not in self.positions or place.file in self.included_twice:
            return None
        return (*self.positions[place.file], place.line)

    def ancestry(self, file: str) -> Iterator[tuple[str, Include]]:
        """The file that includes this one, with the directive, and so on up to the root."""
        while file != self.root:
            if file in self.included_twice:
                raise NeedsFullParse(f"{file} is included twice")
            file, include = self.includers[file]
            yield file, include

    def unit_of(self, file: str) -> str:
        """The innermost file around this one whose meaning no enclosing statement changes."""
        unit = file
        for includer, include in self.ancestry(file):
            if not include.at_top_level:
                unit = includer
        if unit == self.root:
            raise NeedsFullParse(f"{file} is part of the root file")
        return unit

    def files_in(self, unit: str) -> list[str]:
        """The file and all that it includes."""
        files = [unit]
        for file in files:
            if file in self.included_twice or self.outline(file).has_directives:
                raise NeedsFullParse(f"{file} is included twice, or uses the preprocessor")
            files += (each.name for each in self.files[file].includes)
        return files

    def declarations(self, name: str) -> list[Declaration]:
        """A class may be declared ahead, and share its name with a multiclass."""
        return [
            Declaration(kind, name, file, start)
            for file in self.declaring_files.get(name, ())
            for kind, start in self.files[file].declared[name]
        ]

    def code_of(self, declaration: Declaration) -> str:
        outline = self.outline(declaration.file)
        return outline.code[declaration.start : outline.end_of(declaration)]

    def mentions(self, file: str) -> Mentions:
        return msgspec.msgpack.decode(self.files[file].mentions, type=Mentions)

    def reach(self, mentions: Mentions, covered: set[str]) -> tuple[Mentions, list[Declaration]]:
        """With the classes and multiclasses that they instantiate, outside the `covered` files."""
        parts, reached, seen = [mentions], [], set[str]()
        for part in parts:
            names = (part.instantiated & self.declaring_files.keys()) - seen
            seen |= names
            for each in (each for name in names for each in self.declarations(name)):
                if each.file not in covered and each.kind in ("class", "multiclass"):
                    reached.append(each)
                    parts.append(Mentions.of(self.code_of(each)))
        return Mentions.union(parts), reached

    def after(self, unit: str) -> tuple[Mentions, set[str]]:
        """What is mentioned after the unit, and the files that lie wholly there."""
        own = set(self.files_in(unit))
        order = list(self.positions)
        later = {each for each in order[order.index(unit) :] if each not in own}
        # Its second inclusion may be later.
        for twice in self.included_twice:
            start = self.positions[twice]
            later |= {file for file, at in self.positions.items() if at[: len(start)] == start}
        tails = (
            Mentions.of(self.outline(file).code[include.end :])
            for file, include in self.ancestry(unit)
        )
        return Mentions.union([*map(self.mentions, later), *tails]), later
