"""The instructions of the input, as llvm-mca's printer would spell them.

llvm-mc has the same parser and printer. It sees each distinct line once, and operands are parsed
only for the few instructions whose class depends on them.
"""

import re
import sys
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, chain, count, pairwise, repeat, starmap
from operator import itemgetter

from msgspec import Struct, structs

from schedpred.decode.asm_script import Script
from schedpred.decode.includes import find_includes
from schedpred.decode.source import Source
from schedpred.decode.triples import NOTHING
from schedpred.mca.printed import read_records
from schedpred.mca.subtarget import Subtarget

# llvm-mca gives no name to the symbols that the assembler makes up, as for `ldr r0, =x`.
# Directives make one for `.` too, so llvm-mc is given a name in its place.
_NAMELESS = '""'
_HERE = re.compile(r"""\.(?![\w.$/'"])(?<![\w.$'"}\])]\.)""")
_HERE_SYMBOL = "__schedpred_here"
_TEMPORARY = re.compile(r"(?<![\w$])(\.?Ltmp)(\d+)\b")
_LOCAL_LABEL = re.compile(r"(?<![\w.])\d+[bf]\b")
_DIAGNOSTIC = re.compile(r"^(Included from )?<stdin>:(\d+):", re.MULTILINE)
_UNRECOGNIZED = re.compile(r"^'(\S+)' is not a recognized \w+ for this target.*\n", re.MULTILINE)


class Printed(Struct, frozen=True):
    """One instruction, in the terms of `printed.Record`."""

    text: str
    encoding: str
    opcode: str
    operands: str


class Assembly:
    """Instructions go by number, and the repeats of a line share theirs.

    `failed` says whether a line did not assemble. llvm-mc's reasons have then been printed.
    """

    def __init__(
        self, source: Source, subtarget: Subtarget, meanwhile: Callable[["Assembly"], None]
    ) -> None:
        """`meanwhile` gets the instructions so far, to work on while llvm-mc prints more."""
        self.name = source.name
        self._subtarget = subtarget
        self._blocks = list(source.blocks())
        self.includes = find_includes(self._blocks)
        # What llvm-mca rejects stays wrong: it may be told to skip such lines.
        plain = structs.replace(
            subtarget.mc.architecture,
            comment=subtarget.comment_leader.replace("##", "#"),
            respellings=(),
            lower_case=NOTHING,
        )
        self._script = script = Script(plain)
        self._names_here = False
        for block in self._blocks:
            text, replaced = _HERE.subn(_HERE_SYMBOL, block)
            self._names_here |= replaced > 0
            script.add(text)
        script.clear()
        # These have one item for each instruction number. Its owner is an entry of the script.
        self._owners: list[int] = []
        self.texts: list[str] = []
        self.encodings: list[str] = []
        self.opcodes: list[str] = []
        self._operands: list[str] = []
        self._has_temporaries = False
        arguments = subtarget.arguments(self.containing("_syntax"))
        with subtarget.mc.run(script.entries, *arguments, included_bytes=self.includes.size) as run:
            self._collect(run.output(), meanwhile)
            self.failed = run.failed
            if self.failed and not _DIAGNOSTIC.search(run.diagnostics()):
                raise run.failure()
            self._pass_on(run.diagnostics())
        self._unname_symbols()

    def __getitem__(self, number: int) -> Printed:
        columns = self.texts, self.encodings, self.opcodes, self._operands
        return Printed(*[column[number] for column in columns])

    def containing(self, *parts: str) -> str:
        """The whole input if it holds one of these, and else nothing."""
        is_there = any(part in block for part in parts for block in self._blocks)
        return "\n".join(self._blocks) if is_there else ""

    @cached_property
    def source_lines(self) -> list[str]:
        return [line for block in self._blocks for line in block.split("\n")]

    @cached_property
    def _by_entry(self) -> list[range]:
        """Of a macro, a `.rept` or the like, the first entry has all the instructions."""
        sizes = [0] * len(self._script.entries)
        for owner in self._owners:
            sizes[owner] += 1
        for block in self._script.blocks:
            own = sizes[block.start : block.stop]
            sizes[block.start : block.stop] = [sum(own), *repeat(0, len(own) - 1)]
        return list(starmap(range, pairwise(accumulate(sizes, initial=0))))

    @cached_property
    def sequence(self) -> list[int]:
        """The number of each instruction of the input, in order."""
        entries = self._script.entry_of_line
        if not self._script.blocks and len(set(self._owners)) == len(self._owners):
            # No line has several, which allows for a quicker way.
            only: list[int | None] = [None] * len(self._script.entries)
            for number, owner in enumerate(self._owners):
                only[owner] = number
            return [number for number in map(only.__getitem__, entries) if number is not None]
        return list(chain.from_iterable(map(self._by_entry.__getitem__, entries)))

    @cached_property
    def lines(self) -> Sequence[int]:
        """The line of each instruction of `sequence`. A macro's have the line that calls it."""
        counts = map(list(map(len, self._by_entry)).__getitem__, self._script.entry_of_line)
        lines = array("I", chain.from_iterable(map(repeat, count(1), counts)))
        if not self._script.blocks:
            return lines
        first_lines = self._script.first_lines
        starts = {first_lines[block.start] for block in self._script.blocks}
        return [
            first_lines[self._owners[number]] if line in starts else line
            for number, line in zip(self.sequence, lines, strict=True)
        ]

    def _collect(self, output: Iterable[str], meanwhile: Callable[["Assembly"], None]) -> None:
        owner, owner_after = 0, self._script.marker_reader()
        for records in read_records(output):
            for marker, _, _, opcode, _ in records:
                if marker:
                    owner = owner_after(marker)
                if opcode:
                    self._owners.append(owner)
            if instructions := list(filter(itemgetter(3), records)):
                _, texts, encodings, opcodes, operands = zip(*instructions, strict=True)
                self.texts += texts
                self._has_temporaries |= "Ltmp" in "".join(texts)
                self.encodings += encodings
                self.opcodes += map(sys.intern, opcodes)
                self._operands += operands
                meanwhile(self)

    def _pass_on(self, diagnostics: str) -> None:
        """With the input's own line numbers. A repeated line is reported once."""

        def placed(found: re.Match[str]) -> str:
            line = self._script.first_lines.get(self._script.entry_at(int(found[2])), 1)
            return f"{found[1] or ''}{self.name}:{line}:"

        ours = {self._subtarget.cpu, *self._subtarget.own_features}
        text = _UNRECOGNIZED.sub(lambda found: "" if found[1] in ours else found[0], diagnostics)
        sys.stderr.write(_DIAGNOSTIC.sub(placed, text).replace(_HERE_SYMBOL, "."))

    def _unname_symbols(self) -> None:
        if self._names_here:
            self.texts = [each.replace(_HERE_SYMBOL, _NAMELESS) for each in self.texts]
        if not self._has_temporaries:
            return
        made_up = [number for number, each in enumerate(self.texts) if "Ltmp" in each]
        text = "\n".join(self._blocks)
        written = {found[0] for found in _TEMPORARY.finditer(text)}
        # Those for a label such as `1:` do have names. A macro may hide where one is used.
        if ".macro" in text and _LOCAL_LABEL.search(text):
            return
        nameless = {
            int(found[2])
            for number in made_up
            if not _LOCAL_LABEL.search(self._script.text_of(self._owners[number]))
            for found in _TEMPORARY.finditer(self.texts[number])
            if found[0] not in written
        }
        in_order = sorted(nameless)

        def renamed(found: re.Match[str]) -> str:
            if found[0] in written:
                return found[0]
            if (number := int(found[2])) in nameless:
                return _NAMELESS
            return f"{found[1]}{number - bisect_left(in_order, number)}"

        for number in made_up:
            self.texts[number] = _TEMPORARY.sub(renamed, self.texts[number])
