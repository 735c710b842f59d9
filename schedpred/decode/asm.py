"""Assembly, through llvm-mc."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, compress, repeat

from msgspec import Struct, structs

from schedpred.decode import resident_mc
from schedpred.decode.asm_script import CPP_DIRECTIVE, MARKER, Script
from schedpred.decode.batch import BATCH_SIZE, Batch, Decoded
from schedpred.decode.includes import find_includes
from schedpred.decode.llvm_mc import LlvmMc
from schedpred.decode.mc_output import Item
from schedpred.decode.prefixes import join_prefixes
from schedpred.decode.source import BadInputError, DecodeOptions, Source, quoted
from schedpred.decode.subtargets import is_xcoff, options_for_text
from schedpred.decode.triples import is_mach_o
from schedpred.instruction import Inst
from schedpred.support.errors import Location, Problem
from schedpred.support.llvm_tools import LimitError
from schedpred.target.described import DescribedTarget
from schedpred.target.description import Target

MAX_LINES = 20_000_000

# Elsewhere than in a `.S` file, `# define` may be a comment.
_SURE_CPP_DIRECTIVE = (
    r'#(?:[ \t]*endif[ \t]*(?:$|/[/*])|[ \t]*include[ \t]*["<]|define[ \t]+\w'
    r"|[ \t]*define[ \t]+[A-Z_][A-Z\d_]+\b|ifn?def[ \t]|if[ \t]+(?:\d|!?defined))"
)
_ATT = re.compile(r'^[^#"\n]*%[A-Za-z]|^\s*\.(?:att|intel)_syntax', re.MULTILINE | re.IGNORECASE)
_REGISTER = (
    r"[re]?(?:[abcd]x|[sd]i|[sb]p)|[abcd][lh]|(?:[sd]i|[sb]p)l|r\d+[dwb]?|[xyz]?mm\d+|k\d|st"
)
_INTEL = re.compile(
    rf'^[ \t]*+(?:[\w.]++:[ \t]*+)?[a-z{{][^#"\n]*?(?:\[|[ \t,](?:{_REGISTER})\b)',
    re.MULTILINE | re.IGNORECASE,
)
# Half of the distinct lines of x86 code. The assembler gives them one opcode for any target.
_X86_JUMP = r"\s*+((?:jmp|jn?(?:[abgl]e?|[ceopsz]))[ \t]++(?:\.L|0x))(?:(?<=L)\w++|[0-9a-f]{1,16})"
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

        return source.batches(read_assembly(source, target, _checked_lines(source)))
    if target.name == "PPC" and is_xcoff(source.opening):
        from schedpred.decode.foreign_syntax import from_xcoff

        source = source.with_text("\n".join(map(from_xcoff, source.blocks())))
    mc = LlvmMc(target, options_for_text(target, options, source.opening))
    assembly = _Assembly(source, mc, share)
    if target.name == "X86" and options.join_prefixes:
        return join_prefixes(assembly.batches(), assembly.are_adjacent)
    return assembly.batches()


def _refuse_cpp(source: Source, text: str, first_line: int) -> None:
    """Refuses a file that is meant for the C preprocessor."""
    pattern = CPP_DIRECTIVE if source.name.endswith((".S", ".sx")) else _SURE_CPP_DIRECTIVE
    for found in re.finditer(pattern, text, re.MULTILINE) if "#" in text else ():
        start = text.rfind("\n", 0, found.start()) + 1
        if not text[start : found.start()].strip():
            line = quoted(text[start:].partition("\n")[0])
            source.refuse(
                first_line + text.count("\n", 0, start),
                f"{line} is for the C preprocessor, which llvm-mc does not run; preprocess the "
                "file first, as with `clang -E -x assembler-with-cpp`",
            )


def _checked_lines(source: Source) -> Iterator[str]:
    for number, line in enumerate(source.lines(), 1):
        _refuse_cpp(source, line, number)
        yield line


def _jumps_are_alike(mc: LlvmMc) -> bool:
    needs_operands = mc.options.needs_operands
    if not needs_operands or mc.target.name != "X86":
        return False
    return all(
        each in mc.target.opcodes and not needs_operands(each) for each in ("JCC_1", "JMP_1")
    )


class _Word(Struct, frozen=True):
    """An instruction that `.inst` gives as a number. `suffix` is ".n" or ".w" in Thumb code."""

    suffix: str
    value: int


class _Error(Struct):
    message: str
    # Of the script. In a macro's expansion, that of the outermost call.
    entry: int
    notes: list[Problem] = []

    @property
    def lacks_feature(self) -> bool:
        # A mode, such as x86's "Not 64-bit mode", is a matter of the triple.
        return "requires" in self.message and " mode" not in self.message


class _Assembly:
    def __init__(self, source: Source, mc: LlvmMc, share: bool) -> None:
        self._source = source
        self._mc = mc
        # llvm-mc looks in these after the current folder.
        self._include_folders = [source.path.parent] if source.path else []
        architecture = mc.architecture
        self._is_macho = is_mach_o(mc.triple)
        if mc.target.name == "AArch64" and self._is_macho:
            architecture = structs.replace(architecture, comment=";")
        self._script = Script(architecture, share, _X86_JUMP if _jumps_are_alike(mc) else "")
        # What llvm-mc made of the script, and the entry that each came from.
        self._items: list[Decoded] = []
        self._owners = array("I")
        # The text that each repaired entry had.
        self._originals: dict[int, str] = {}

    def batches(self) -> Iterator[Batch]:
        script = self._script
        for block in self._source.blocks():
            script.add(block, partial(_refuse_cpp, self._source))
            if len(script.entry_of_line) > MAX_LINES:
                self._source.refuse(0, f"more than {MAX_LINES:,} lines of assembly; split the file")
        script.clear()
        self._assemble()
        only: list[Decoded | None] = [None] * len(script.entries)
        several: dict[int, list[Decoded]] = {}
        done_items = done_lines = 0
        for entries in [*script.blocks, range(len(script.entries), len(script.entries))]:
            # Within a block the owners are out of order, but they all lie in its range.
            start, end = (bisect_left(self._owners, at) for at in (entries.start, entries.stop))
            if start == end and entries:
                continue
            span = slice(done_items, start)
            for entry, item in zip(self._owners[span], self._items[span], strict=True):
                if first := only[entry]:
                    several.setdefault(entry, [first]).append(item)
                else:
                    only[entry] = item
            line = self._line_of(self._owners[start]) if entries else len(script.entry_of_line)
            yield from self._shared_batches(range(done_lines, line), only, several)
            yield from self._block_batches(range(start, end))
            done_items, done_lines = end, line

    def are_adjacent(self, first_line: int, second_line: int) -> bool:
        return not self._script.has_data(first_line, second_line)

    def _block_batches(self, indices: range) -> Iterator[Batch]:
        for start in indices[::BATCH_SIZE]:
            span = slice(start, min(start + BATCH_SIZE, indices.stop))
            places = list(map(self._line_of, self._owners[span]))
            fraction = places[-1] / len(self._script.entry_of_line)
            yield Batch(self._source.name, places, self._items[span], fraction_read=fraction)

    def _shared_batches(
        self, indices: range, only: list[Decoded | None], several: dict[int, list[Decoded]]
    ) -> Iterator[Batch]:
        """Give each of these lines the only instruction of its entry, or the several."""
        total = len(self._script.entry_of_line)
        for start in indices[::BATCH_SIZE]:
            entries = self._script.entry_of_line[start : min(start + BATCH_SIZE, indices.stop)]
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

    def _line_of(self, entry: int) -> int:
        return self._script.first_lines[entry] if entry else 0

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
        script, arguments = "".join(self._script.entries), self._arguments()
        output = None
        # For Mach-O, an undefined local symbol is an error at the end of the file.
        if self._script.is_stateless and not self._is_macho:
            output = resident_mc.assemble(self._mc.command(*arguments), script)
        if output is not None:
            self._collect(self._mc.scan([output], repeats=False), pending)
        elif not self._run(script, arguments, pending):
            self._items, self._owners = [], array("I")
            return self._assemble()
        words = self._disassemble({each for each in pending.values() if isinstance(each, _Word)})
        for index, waiting in pending.items():
            item = words[waiting] if isinstance(waiting, _Word) else waiting
            if isinstance(item, Decoded):
                self._items[index] = item
            else:
                self._source.report(self._line_of(self._owners[index]), str(item))
        self._source.check()

    def _run(
        self, script: str, arguments: list[str], pending: dict[int, BadInputError | _Word]
    ) -> bool:
        """False if llvm-mc should run again, with repaired lines or with more features."""
        included = find_includes([script], self._include_folders)
        with self._mc.run([script], *arguments, included_bytes=included.size) as run:
            try:
                self._collect(self._mc.scan(run.output(), bool(self._script.blocks)), pending)
            except LimitError as error:
                self._report(self._errors(run.diagnostics()))
                cause = "look for a `.rept`, a macro or an `.include` that expands without end"
                self._source.refuse(0, f"{error.problems[0].message}; {cause}")
            if not run.failed:
                return True
            errors = self._errors(run.diagnostics())
            if self._repair({error.entry for error in errors}):
                return False
            if any(each.lacks_feature for each in errors) and self._mc.allow_more_features():
                return False
            self._report(errors)
            raise run.failure()

    def _repair(self, refused: set[int]) -> bool:
        from schedpred.decode.foreign_syntax import label_in, repaired

        script = self._script
        texts = {entry: script.text_of(entry) for entry in refused - self._originals.keys()}
        labels = set(map(label_in, [*texts.values(), *self._originals.values()]))
        count = len(self._originals)
        for entry, text in texts.items():
            if (better := repaired(text, labels)) != text:
                self._originals[entry] = text
                script.entries[entry] = f"{MARKER}{entry}\n{better}\n"
        return len(self._originals) > count

    def _collect(self, output: Iterable[Item], pending: dict[int, BadInputError | _Word]) -> None:
        items, owners = self._items, self._owners
        owner, owner_after, number_at = 0, self._script.marker_reader(), len(MARKER)
        for item in output:
            if isinstance(item, str):
                if item.startswith(MARKER):
                    owner = owner_after(item[number_at:].partition(" ")[0])
                    continue
                if not (word := _WORD_DIRECTIVE.match(item)):
                    continue
                pending[len(items)], item = _Word(word[1] or "", int(word[2], 16)), _PENDING
            elif isinstance(item, BadInputError):
                pending[len(items)], item = item, _PENDING
            items.append(item)
            owners.append(owner)

    def _disassemble(self, words: set[_Word]) -> dict[_Word, Decoded | BadInputError]:
        found: dict[_Word, Decoded | BadInputError] = {}
        for thumb in {bool(word.suffix) for word in words}:
            mc = self._mc.in_mode(thumb)
            group = [word for word in words if bool(word.suffix) == thumb]
            for word, item in zip(group, mc.disassemble_each([*map(_spell, group)]), strict=True):
                text = f"`.inst{word.suffix} {word.value:#x}`"
                found[word] = item or BadInputError(f"{text} does not decode; {mc.remedy}")
        return found

    def _errors(self, diagnostics: str) -> list[_Error]:
        errors: list[_Error] = []
        includer = 0
        for found in _DIAGNOSTIC.finditer(diagnostics):
            if found["includer"]:
                includer = int(found["at"]) if found["includer"] == "<stdin>" else includer
                continue
            line = int(found["line"]) if found["file"] == "<stdin>" else includer
            entry = self._script.entry_at(line)
            if found["level"] == "error":
                errors.append(_Error(found["message"], entry))
                if includer:
                    place = Location(found["file"], int(found["line"]))
                    errors[-1].notes.append(Problem("here", place))
            elif errors and found["message"] == "while in macro instantiation":
                errors[-1].entry = entry
            elif errors and found["message"].startswith("instruction requires"):
                errors[-1].notes.append(Problem(found["message"]))
            includer = 0
        return errors

    def _report(self, errors: list[_Error]) -> None:
        """Raises unless there are none."""
        for error in errors:
            text = self._originals.get(error.entry) or self._script.text_of(error.entry)
            message = f"{error.message}, in {quoted(text)}" if error.entry else error.message
            remedy = "add the feature with --mattr" if error.lacks_feature else self._mc.remedy
            self._source.report(self._line_of(error.entry), f"{message}; {remedy}", *error.notes)
        self._source.check()


def _spell(word: _Word) -> str:
    """As llvm-objdump shows it."""
    if word.suffix == ".w":
        return f"{word.value >> 16:04x} {word.value & 0xFFFF:04x}"
    return f"{word.value:04x}" if word.suffix else f"{word.value & 0xFFFFFFFF:08x}"
