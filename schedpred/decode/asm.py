"""Assembly, through llvm-mc."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, repeat
from pathlib import Path

from msgspec import Struct

from schedpred.decode.asm_script import MARKER, Script
from schedpred.decode.batch import BATCH_SIZE, Batch, Decoded
from schedpred.decode.includes import endless_include
from schedpred.decode.llvm_mc import LlvmMc
from schedpred.decode.mc_output import Item
from schedpred.decode.source import BadInputError, DecodeOptions, Source, quoted
from schedpred.instruction import Inst
from schedpred.support.errors import Location, Problem
from schedpred.target.described import DescribedTarget
from schedpred.target.description import Target

MAX_LINES = 20_000_000
# How many instructions macros and `.rept` may add.
MAX_EXPANSION = 2_000_000

_ATT = re.compile(r'^[^#"\n]*%[A-Za-z]|^\s*\.(?:att|intel)_syntax', re.MULTILINE | re.IGNORECASE)
_REGISTER = (
    r"[re]?(?:[abcd]x|[sd]i|[sb]p)|[abcd][lh]|(?:[sd]i|[sb]p)l|r\d+[dwb]?|[xyz]?mm\d+|k\d|st"
)
_INTEL = re.compile(
    rf'^[ \t]*+(?:[\w.]++:[ \t]*+)?[a-z{{][^#"\n]*?(?:\[|[ \t,](?:{_REGISTER})\b)',
    re.MULTILINE | re.IGNORECASE,
)
_WORD_DIRECTIVE = re.compile(r"\t\.inst(\.[nw])?\t(0x[0-9a-fA-F]+)")
_PENDING = Decoded(Inst(""))
_DIAGNOSTIC = re.compile(
    r"^(?:Included from (?P<includer>.*):(?P<at>\d+):"
    r"|(?P<file>.*?):(?P<line>\d+):(?:\d+:)? (?P<level>error|warning|note): (?P<message>.*))$",
    re.MULTILINE,
)


def recognises(source: Source, target: Target) -> bool:
    return True


def read(
    source: Source, target: Target, options: DecodeOptions, share: bool = True
) -> Iterator[Batch]:
    """Without `share`, llvm-mc sees every repeat of a line."""
    if isinstance(target, DescribedTarget):
        from schedpred.decode.described import read_assembly

        found = read_assembly(target, source.lines(), source.name)
        return source.batches((line, Decoded(inst, text)) for line, text, inst in found)
    return _Assembly(source, LlvmMc(target, options), share).batches()


class _Word(Struct, frozen=True):
    """An instruction that `.inst` gives as a number. `suffix` is ".n" or ".w" in Thumb code."""

    suffix: str
    value: int


class _Assembly:
    def __init__(self, source: Source, mc: LlvmMc, share: bool) -> None:
        self._source = source
        self._mc = mc
        # llvm-mc looks in these after the current folder.
        self._include_folders = [source.path.parent] if source.path else []
        self._script = Script(mc.architecture, share)
        # The script's entry for each line.
        self._entries = array("I")
        # What llvm-mc made of the script, and the entry that each came from.
        self._items: list[Decoded] = []
        self._owners = array("I")

    def batches(self) -> Iterator[Batch]:
        for lines in self._source.blocks():
            try:
                self._entries.extend(map(self._script.__getitem__, lines))
            except BadInputError as error:
                self._source.refuse(len(self._entries) + 1, str(error))
            if len(self._entries) > MAX_LINES:
                self._source.refuse(0, f"more than {MAX_LINES:,} lines of assembly; split the file")
        self._script.clear()
        if self._script.first_unshared is not None:
            self._refuse_endless_includes()
        self._assemble()
        first_unshared = self._script.first_unshared or len(self._script.entries)
        shared = bisect_left(self._owners, first_unshared)
        if shared:
            yield from self._shared_batches(shared)
        for start in range(shared, len(self._items), BATCH_SIZE):
            span = slice(start, start + BATCH_SIZE)
            places = [self._first_lines[entry] for entry in self._owners[span]]
            fraction = places[-1] / len(self._entries)
            yield Batch(self._source.name, places, self._items[span], fraction_read=fraction)

    def _refuse_endless_includes(self) -> None:
        folders = [Path(), *self._include_folders]
        text = "".join(self._script.entries)
        if ".include" in text and (path := endless_include(text, folders)):
            self._source.refuse(0, f"{path} includes itself without end")

    def _shared_batches(self, count: int) -> Iterator[Batch]:
        """Give each line its entry's instructions, which are among the first `count`."""
        owners = self._owners[:count]
        only: list[Decoded | None] = [None] * len(self._script.entries)
        several: dict[int, list[Decoded]] = {}
        for entry, item in zip(owners, self._items, strict=False):
            if first := only[entry]:
                several.setdefault(entry, [first]).append(item)
            else:
                only[entry] = item
        total = len(self._entries)
        for start in range(0, total, BATCH_SIZE):
            entries = self._entries[start : start + BATCH_SIZE]
            lines = range(start + 1, start + len(entries) + 1)
            found = list(map(only.__getitem__, entries))
            items = list(filter(None, found))
            places = lines if len(items) == len(lines) else list(compress(lines, found))
            if several and not several.keys().isdisjoint(entries):
                groups = [
                    several.get(e, [i])
                    for e, i in zip(compress(entries, found), items, strict=True)
                ]
                places = list(chain.from_iterable(map(repeat, places, map(len, groups))))
                items = list(chain.from_iterable(groups))
            if items:
                yield Batch(self._source.name, places, items, fraction_read=lines[-1] / total)

    @cached_property
    def _first_lines(self) -> Sequence[int]:
        """The first line that has each entry."""
        lines = array("I", [0]) * len(self._script.entries)
        for line, entry in enumerate(self._entries, 1):
            lines[entry] = lines[entry] or line
        return lines

    def _arguments(self) -> list[str]:
        arguments = ["--show-inst", *self._mc.subtarget(disassembling=False)]
        for folder in self._include_folders:
            arguments += ["-I", str(folder)]
        if self._mc.target.name == "X86" and self._is_intel():
            arguments.append("--x86-asm-syntax=intel")
        return arguments

    def _is_intel(self) -> bool:
        if syntax := self._mc.options.syntax:
            return syntax == "intel"
        text = re.sub(r"/\*(?s:.*?)(?:\*/|\Z)|//.*", "", self._source.opening)
        return not _ATT.search(text) and bool(_INTEL.search(text))

    def _assemble(self) -> None:
        # Errors and `.inst` words that are still to be decoded, by their index in the items.
        pending: dict[int, BadInputError | _Word] = {}
        with self._mc.run(self._script.entries, *self._arguments()) as run:
            self._collect(self._mc.scan(run, self._script.first_unshared is not None), pending)
            if run.failed:
                self._report_diagnostics(run.diagnostics())
                raise run.failure()
        words = self._disassemble({each for each in pending.values() if isinstance(each, _Word)})
        for index, waiting in pending.items():
            item = words[waiting] if isinstance(waiting, _Word) else waiting
            if isinstance(item, Decoded):
                self._items[index] = item
            else:
                self._source.report(self._first_lines[self._owners[index]], str(item))
        self._source.check()

    def _collect(self, output: Iterable[Item], pending: dict[int, BadInputError | _Word]) -> None:
        """The markers of the file's own lines come in order, and a `.rept` repeats them.

        Any other comes from a macro's body, whose instructions count for the line that calls it.
        """
        items, owners = self._items, self._owners
        in_order = bytearray(len(self._script.entries))
        owner = latest = 0
        allowance, number_at = len(self._script.entries) + MAX_EXPANSION, len(MARKER)
        for item in output:
            if isinstance(item, str):
                if item.startswith(MARKER):
                    entry = int(item[number_at:].partition(" ")[0])
                    if entry > latest:
                        owner = latest = entry
                        in_order[entry] = True
                    elif in_order[entry]:
                        owner = entry
                    continue
                if not (word := _WORD_DIRECTIVE.match(item)):
                    continue
                pending[len(items)], item = _Word(word[1] or "", int(word[2], 16)), _PENDING
            elif isinstance(item, BadInputError):
                pending[len(items)], item = item, _PENDING
            items.append(item)
            owners.append(owner)
            if len(items) > allowance:
                message = f"this expands to more than {MAX_EXPANSION:,} instructions"
                self._source.refuse(self._first_lines[owner], message)

    def _disassemble(self, words: set[_Word]) -> dict[_Word, Decoded | BadInputError]:
        found: dict[_Word, Decoded | BadInputError] = {}
        for thumb in {bool(word.suffix) for word in words}:
            mc = self._mc.in_mode(thumb)
            group = [word for word in words if bool(word.suffix) == thumb]
            for word, item in zip(group, mc.disassemble_each([*map(_spell, group)]), strict=True):
                text = f"`.inst{word.suffix} {word.value:#x}`"
                found[word] = item or BadInputError(f"{text} does not decode; {mc.remedy}")
        return found

    def _report_diagnostics(self, text: str) -> None:
        """Raises if llvm-mc has named any error in the input."""
        # For each error: its message, where it lies outside the script, and the script's line.
        errors: list[tuple[str, list[Problem], list[int]]] = []
        includer = 0
        for found in _DIAGNOSTIC.finditer(text):
            if found["includer"]:
                includer = int(found["at"]) if found["includer"] == "<stdin>" else includer
                continue
            line = int(found["line"]) if found["file"] == "<stdin>" else includer
            if found["level"] == "error":
                errors.append((found["message"], [], [line]))
                if includer:
                    errors[-1][1].append(
                        Problem("here", Location(found["file"], int(found["line"])))
                    )
            elif errors and found["message"] == "while in macro instantiation":
                errors[-1][2].append(line)
            elif errors and found["message"].startswith("instruction requires"):
                errors[-1][1].append(Problem(found["message"]))
            includer = 0
        for message, notes, lines in errors:
            entry = min(max(lines[-1] - 1, 0) // 2, len(self._script.entries) - 1)
            place = f", in {quoted(self._script.text_of(entry))}" if entry else ""
            # A mode, such as x86's "Not 64-bit mode", is a matter of the triple.
            lacks_feature = "requires" in message and " mode" not in message
            remedy = "add the feature with --mattr" if lacks_feature else self._mc.remedy
            line = self._first_lines[entry] if entry else 0
            self._source.report(line, f"{message}{place}; {remedy}", *notes)
        self._source.check()


def _spell(word: _Word) -> str:
    """As llvm-objdump shows it."""
    if word.suffix == ".w":
        return f"{word.value >> 16:04x} {word.value & 0xFFFF:04x}"
    return f"{word.value:04x}" if word.suffix else f"{word.value & 0xFFFFFFFF:08x}"
