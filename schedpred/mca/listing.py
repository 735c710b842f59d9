"""The instructions of the input, as llvm-mca's printer would spell them.

llvm-mc has the same parser and printer. It sees each distinct line once, and operands are parsed
only for the few instructions whose class depends on them.
"""

import re
import sys
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, repeat

from msgspec import Struct, structs

from schedpred.decode.asm_script import MARKER, Script
from schedpred.decode.mc_output import folded
from schedpred.decode.mca_comments import first_statement
from schedpred.decode.source import Source
from schedpred.mca.subtarget import Subtarget

# llvm-mca gives no name to the symbols that the assembler makes up for `.` and for `ldr r0, =x`.
_NAMELESS = '""'
_HERE = re.compile(r"""\.(?![\w.$/'"])(?<![\w.$'"}\])]\.)""")
_HERE_SYMBOL = "__schedpred_here"
_TEMPORARY = re.compile(r"(?<![\w$])(\.?Ltmp)(\d+)\b")
_LITERAL_LOAD = re.compile(r"(?i:ldr)\S*\s[^=@/;]*=")
_ENCODING = re.compile(r"encoding: \[(.*)\]")
_DIAGNOSTIC = re.compile(r"^(Included from )?<stdin>:(\d+):", re.MULTILINE)
_UNRECOGNIZED = re.compile(r"^'(\S+)' is not a recognized \w+ for this target.*\n", re.MULTILINE)


class Printed(Struct, eq=False, gc=False):
    """One instruction. Its repeats share the object."""

    text: str
    opcode: str
    # As llvm-mc dumps them, with a NUL between two.
    operands: str
    # As llvm-mc lists its bytes, if asked.
    encoding: str


class Listing:
    """`failed` says whether a line did not assemble. llvm-mc's reasons have then been printed."""

    def __init__(self, source: Source, subtarget: Subtarget) -> None:
        self.name = source.name
        self._source = source
        self._subtarget = subtarget
        self.text = "\n".join(source.lines())
        # What llvm-mca rejects stays wrong: it may be told to skip such lines.
        plain = structs.replace(subtarget.mc.architecture, respellings=(), lower_case="(?!)")
        self._script = Script(plain)
        self._entries = self._script.entry_of_line
        self._write_script()
        # The instructions of each entry, but for the entries that stand for one line alone.
        self._shared: list[Sequence[Printed]] = [()] * len(self._script.entries)
        self._unshared: list[Printed] = []
        self._unshared_entries = array("I")
        arguments = subtarget.arguments(self.text)
        with subtarget.mc.run(self._script.entries, *arguments) as run:
            self._collect(chain.from_iterable(folded(run.output())))
            self.failed = run.failed
            if self.failed and not _DIAGNOSTIC.search(run.diagnostics()):
                raise run.failure()
            self._pass_on(run.diagnostics())
        self._unname_symbols()
        for block in self._script.blocks:
            start, end = (bisect_left(self._unshared_entries, e) for e in (block.start, block.stop))
            self._shared[block.start] = self._unshared[start:end]
        self.instructions = list(chain.from_iterable(map(self._shared.__getitem__, self._entries)))

    @cached_property
    def source_lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def lines(self) -> Sequence[int]:
        """The line of each instruction. That of a macro's is the line that calls it."""
        counts = map(list(map(len, self._shared)).__getitem__, self._entries)
        lines = array("I", chain.from_iterable(map(repeat, range(1, sys.maxsize), counts)))
        if not self._unshared:
            return lines
        # So far, all instructions of a block stand at its first line.
        starts = {self._first_lines[block.start] for block in self._script.blocks}
        own = map(self._first_lines.__getitem__, self._unshared_entries)
        return [next(own) if line in starts else line for line in lines]

    @cached_property
    def _first_lines(self) -> dict[int, int]:
        return dict(zip(reversed(self._entries), range(len(self._entries), 0, -1), strict=True))

    def _write_script(self) -> None:
        text, start = _HERE.sub(_HERE_SYMBOL, self.text), 0
        # A part at a time, so that the lines are never all in memory as separate strings.
        while start <= len(text):
            end = found if (found := text.find("\n", start + (1 << 18))) >= 0 else len(text)
            self._script.add(text[start:end])
            start = end + 1
        self._script.clear()

    def _collect(self, output: Iterable[str]) -> None:
        """The markers of the input's own lines come in order; any other is in a macro's body."""
        shared, intern = self._shared, sys.intern
        in_block = bytearray(len(shared))
        for block in self._script.blocks:
            stop = min(block.stop, len(shared))
            in_block[block.start : stop] = repeat(True, stop - block.start)
        in_order = bytearray(len(shared))
        owner = latest = 0
        earlier = ""
        for line in output:
            text, dump, rest = line.partition(" <MCInst #")
            # A string may look like a dump, but ends with its quote.
            if not dump or rest[-1:] != ">":
                if line.startswith(MARKER):
                    entry = int(line[len(MARKER) :].partition(" ")[0])
                    if entry > latest or in_order[entry]:
                        owner, latest, in_order[entry] = entry, max(entry, latest), True
                elif line[:1] != " ":
                    earlier = line
                continue
            head, _, operands = rest.partition("\0")
            opcode = intern(head.partition(" ")[2].rstrip(">"))
            encoding = ""
            if text[:1] == " ":
                # The encoding, or another comment, has pushed the dump to a later line.
                found = _ENCODING.search(earlier)
                encoding = found[1] if found else ""
                text = earlier.rpartition(f" {text.strip()} ")[0]
            else:
                text = text.rpartition(" ")[0]
            printed = Printed(text.lstrip().rstrip(" "), opcode, operands, encoding)
            if in_block[owner]:
                self._unshared.append(printed)
                self._unshared_entries.append(owner)
            elif isinstance(group := shared[owner], list):
                group.append(printed)
            else:
                shared[owner] = [printed]

    def _pass_on(self, diagnostics: str) -> None:
        """With the input's own line numbers. A repeated line is reported once."""

        def placed(found: re.Match[str]) -> str:
            entry = min((int(found[2]) - 1) // 2, len(self._script.entries) - 1)
            return f"{found[1] or ''}{self._source.name}:{self._first_lines.get(entry, 1)}:"

        ours = {self._subtarget.cpu, *self._subtarget.own_features}
        text = _UNRECOGNIZED.sub(lambda found: "" if found[1] in ours else found[0], diagnostics)
        sys.stderr.write(_DIAGNOSTIC.sub(placed, text).replace(_HERE_SYMBOL, "."))

    def _unname_symbols(self) -> None:
        owned = [(entry, each) for entry, group in enumerate(self._shared) for each in group]
        owned += zip(self._unshared_entries, self._unshared, strict=True)
        pooled: set[int] = set()
        for entry, each in owned:
            if _HERE_SYMBOL in each.text:
                each.text = each.text.replace(_HERE_SYMBOL, _NAMELESS)
            elif "Ltmp" in each.text and _LITERAL_LOAD.match(
                first_statement(self._script.text_of(entry))
            ):
                pooled.update(int(number) for _, number in _TEMPORARY.findall(each.text))

        def renamed(found: re.Match[str]) -> str:
            if (number := int(found[2])) in pooled:
                return _NAMELESS
            if found[0] in written:
                return found[0]
            return f"{found[1]}{number - sum(each < number for each in pooled)}"

        if pooled:
            written = {found[0] for found in _TEMPORARY.finditer(self.text)}
            for _, each in owned:
                each.text = _TEMPORARY.sub(renamed, each.text)
