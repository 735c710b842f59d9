"""Finds the `defm` that made a WriteRes, ReadAdvance or SchedAlias.

llvm-tblgen's tags point into the multiclass, which has no figure in it and serves hundreds of
writes. Only its JSON has the whole chain, and that takes many times as long as the import.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from schedpred.frontend.td.database import StoredRecords
from schedpred.frontend.td.incremental import NeedsFullParse
from schedpred.frontend.td.incremental.outline import Outline
from schedpred.support.errors import Location
from schedpred.support.grouping import group_by

_SUBJECTS = {"WriteRes": "WriteType", "ReadAdvance": "ReadType", "SchedAlias": "MatchRW"}
# A defm of one multiclass, with a first argument that is a name or a string.
_DEFM = re.compile(r'defm(?<!\wdefm)\b[^:;]*:\s*(\w+)\s*<\s*(\w+|"[^"]*")\s*[,>]')
_CALL = re.compile(r"defm(?<!\wdefm)\b[^:;]*:\s*(\w+)")


class _Defm(NamedTuple):
    multiclass: str
    line: int


class _File:
    def __init__(self, name: str, content: bytes) -> None:
        outline = self._outline = Outline(name, content)
        declared = [each for each in outline.declarations() if each.kind == "multiclass"]
        self.lines = {each.name: outline.lines(each) for each in declared}
        self.calls = {
            each.name: _CALL.findall(outline.code, each.start, outline.end_of(each))
            for each in declared
        }
        self.multiclass_at = cache(self._multiclass_at)

    def _multiclass_at(self, line: int) -> str | None:
        return next((name for name, lines in self.lines.items() if line in lines), None)

    @cached_property
    def defms(self) -> dict[str, list[_Defm]]:
        """By their first argument."""
        found, code, line, position = [], self._outline.code, 1, 0
        for each in _DEFM.finditer(code):
            line, position = line + code.count("\n", position, each.start()), each.start()
            found.append((self._outline.text[slice(*each.span(2))], _Defm(each[1], line)))
        return group_by(found)


class Defms:
    """A record moves only where one defm alone, in its model's file, can have made it."""

    def __init__(
        self,
        records: StoredRecords,
        contents: Mapping[str, bytes | memoryview],
        place_of: Callable[[str], Location | None],
    ) -> None:
        self._records = records
        self._place_of = place_of
        self._file = cache(lambda name: _File(name, bytes(contents.get(name, b""))))
        self._makes = cache(self._leads_to)

    def place(self, name: str) -> Location | None:
        place, group = self._place_of(name), self._records.group_of.get(name)
        field = group and next(filter(None, map(_SUBJECTS.get, group.classes)), None)
        if not (place and group and field and (home := self._homes.get(group.model))):
            return place
        with suppress(NeedsFullParse):
            if inner := self._file(place.file).multiclass_at(place.line):
                subject = self._records[name].text(field)
                return self._defm(subject, inner, place.file, home) or place
        return place

    def _defm(self, subject: str, inner: str, inner_file: str, home: str) -> Location | None:
        file = self._file(home)
        for argument in self._spellings(subject):
            lines = [
                each.line
                for each in file.defms.get(argument, ())
                if self._makes(each.multiclass, inner, inner_file, home)
            ]
            if lines:
                # Beside another model, a defm outside any multiclass may be that one's.
                is_ours = home not in self._shared_homes or file.multiclass_at(lines[0])
                return Location(home, lines[0]) if is_ours and len(lines) == 1 else None
        return None

    def _spellings(self, subject: str) -> Iterator[str]:
        """Its name, the write that it is the folded load of, and the strings it is built from."""
        yield subject
        yield self._unfolded.get(subject, "")
        while subject:
            yield f'"{subject}"'
            subject = subject.rpartition("_")[0]

    def _leads_to(self, outer: str, inner: str, *files: str) -> bool:
        called = (each for file in files for each in self._file(file).calls.get(outer, ()))
        return outer == inner or any(self._makes(each, inner, *files) for each in called)

    @cached_property
    def _unfolded(self) -> dict[str, str]:
        writes = self._records.unordered("X86FoldableSchedWrite")
        return {each.text("Folded"): each.name for each in writes}

    @cached_property
    def _homes(self) -> dict[str, str]:
        models = (each.name for each in self._records.unordered("SchedMachineModel"))
        return {name: place.file for name in models if (place := self._place_of(name))}

    @cached_property
    def _shared_homes(self) -> set[str]:
        by_file = group_by((file, model) for model, file in self._homes.items())
        return {file for file, models in by_file.items() if len(models) > 1}
