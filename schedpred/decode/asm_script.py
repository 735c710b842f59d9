"""Turns assembly into a shorter script that llvm-mc assembles to the same instructions.

Most lines of real assembly are repeats. A line is sent once for as long as nothing can have
changed its meaning. Every doubt errs toward sending it again.
"""

import re
import sys
from array import array
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import cache, cached_property

from schedpred.decode.triples import NOTHING, Architecture

# Precedes a line, with the number of its entry. llvm-mc echoes it, and it may be repeated.
MARKER = "\t.globl\t__schedpred_"

# To the assembler these are comments.
CPP_DIRECTIVE = r"#[ \t]*+(?:if|ifn?def|endif|define|include)\b"

_NAME = r"[A-Za-z_.$][\w.$@]*+"
_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"|'\\?.'""")
# No instruction depends on these, and they hold none. One copy shows whether they assemble.
_INERT = (
    r"\.(?:text|data|bss|section|globl|global|local|weak|hidden|protected|internal|type|size|comm"
    r"|lcomm|p2align|align|balign|byte|[248]byte|short|hword|value|word|long|int|quad|xword|dword"
    r"|half|zero|space|[su]leb128|ascii|asciz|string|float|double|ident|addrsig|addrsig_sym"
    r"|cfi_(?:def_cfa\w*|offset|restore|personality|lsda|escape|adjust_cfa_offset))(?:\s|$)"
)
_INERT_DIRECTIVE = re.compile(_INERT)
# These too leave instructions alone, but their order matters.
_ORDERED_DIRECTIVE = re.compile(r"\.(?:(?:cfi|seh|cv)_\w+|file|(?:push|pop)section|previous|loh)\b")
# llvm-mc refuses gcc's line tables, and a `# 1 "file"` comment would move its diagnostics.
_LINE_TABLE = rf'\.(?:loc|file)\s++\d(?:[^";/#@]++|{_STRING.pattern})*+'
_DROPPED = re.compile(rf"\s*+(?:{_LINE_TABLE}(?:@.*)?)?(?:(?:#|//).*)?")
_LATER_LINE_TABLE = re.compile(rf"(?:^|(?<=[:;]))\s*+{_LINE_TABLE}")
_LABELS = re.compile(rf'(?:\s*(?:{_NAME}|\d+|"")\s*:)*+\s*')
_INSTRUCTION = re.compile(r"(?!.*(?:\.req|%%))[a-z{][^=\\]*")
# `1b`, `2f`, `.` and Intel's `$` name another address each time.
_HERE = re.compile(r"(?<![\w.])(?:\d++[bf]|\.)(?![\w.$])|\$(?![-\w.(~\"])")
_ASSIGNMENT = re.compile(rf"\.(?:set|equ|equiv)\s+({_NAME})\s*,|({_NAME})\s*=")
# After one of these, a line may be skipped, repeated or part of something larger.
_STRUCTURE = r"\.(?:macro|altmacro|rept?|irpc?|if\w*|include|end(?:m|macro|r|if)?)\b|\.\w*\\"
# These are followed if they stand alone on their line. The group's name tells what closes them.
_BLOCK = re.compile(
    r"\s*\.(?:(?P<endm>macro\s+(?P<name>[\w.$@]++)(?!\\))|(?P<endr>rept?|irpc?)\b|(?P<endif>if\w*)"
    r"|(?P<closer>endm|endr|endif)(?:acro)?\b)(?P<rest>[^;]*)"
)
_ASSIGNS_LABEL = re.compile(r"(?i:\.(?:set|equ|equiv))\s+(?:\.L|\\)|(?:\.L|\\)\S*\s*=")
_WORD = re.compile(r"[\w.$@]+")
# What a macro's argument would need in order to become a directive or a second statement.
_POWERFUL_ARGUMENT = re.compile(r'[";]|/\*|(?<![\w)])\.(?!l)')
_DATA = re.compile(r"(?:^|[;:\s])\.(?:\w*byte|short|h?word|value|long|int|quad|asci.|string)\b")
_DATUM = (
    r"\t\.(?:[248]?byte|short|[hx]?word|half|value|long|quad|[su]leb128)[ \t][-+\w.]++"
    r'|\t\.(?:asci[iz]|string)\t"(?:[^"\\\n]++|\\.)*+"|\.L(?:info_string|ASF)\d++:'
)
_DEBUG_SECTION = re.compile(r"\t\.section\t(?:\.|__DWARF,__)debug_")
_CAPITAL_DIRECTIVE = re.compile(r"^\s*\.[A-Z][A-Z0-9_]*+(?![\w.$]|\s*[:=])(?:\s+NOPREFIX)?")
_CAPITAL_STATEMENT = re.compile(rf"{_LABELS.pattern}(?:\{{|[A-Z]|(?:lock|rep\w*)\s+[A-Z])")
# Blocks in another language, which a marker would spoil.
_FOREIGN = re.compile(r"\s*\.(end_)?(?:amdgpu_\w*metadata|amdhsa_kernel|amd_kernel_code_t)\b")


class _Effect(IntEnum):
    NONE = 0
    # A repeat of the line may assemble to something else.
    POSITIONAL = 1
    # So may a repeat of any earlier line.
    CHANGES_STATE = 2
    # So may any later line, whatever comes between.
    ENDS_SHARING = 3


class _Dialect:
    def __init__(self, architecture: Architecture) -> None:
        leader = architecture.comment
        comment = rf"(?:(?:{leader}|//).*)?"
        special = rf"\"'/{leader}"
        # The code before a comment. No match if a string or a comment stays open.
        self.code = re.compile(
            rf"((?:[^{special}]++|{_STRING.pattern}|/\*.*?\*/|/(?![*/]))*+){comment}"
        )
        self.structure = re.compile(rf"{_STRUCTURE}|(?<![\w.])(?:{architecture.stateful})")
        self.has_state = architecture.stateful != NOTHING
        self.labelled = re.compile(architecture.labelled)
        self.lower_case = re.compile(architecture.lower_case)
        self.respellings = [(re.compile(old), new) for old, new in architecture.respellings]
        # Quick tests for most of the lines that have no effect.
        gnu_only = [pattern for pattern, _ in architecture.respellings]
        unusual = "|".join([architecture.stateful, architecture.labelled, "lock|rep", *gnu_only])
        sigil = "%" if leader == "#" else "#"
        operands = (
            rf"[A-Za-z_ \t,()\[\]*+\-:{{}}!{sigil}]++|0x\w++|\d++(?![bfBF]\b)"
            r"|\$(?=[-\w.])|\.(?=L)|(?<=\w)\." + ("|@" if leader != "@" else "")
        )
        self.instruction = re.compile(
            rf"\s*+(?!{unusual})[a-z][\w.]*+(?:[ \t](?!\s*:)(?:{operands})*+)?{comment}"
        )
        # A run of data, as compilers print it. Its first line is outside the group.
        only_comment = rf"(?=[ \t]++{leader})(?![ \t]*+{CPP_DIRECTIVE})"
        line = rf"(?:{_DATUM}|{only_comment})[ \t]*+(?:{leader}.*+)?\n"
        self.debug_data = rf"\n\t\.[a-z]++[ \t].*+\n((?:{line}){{2,}}+)"
        self.inert = re.compile(rf"\s*+(?:{_NAME}:\s*+|{_INERT}[^{special};:=%]*+){comment}")


_dialect = cache(_Dialect)


class Script(dict[str, int]):
    """Look up each line in turn: that gives the entry whose instructions are the line's.

    Entry 0 is empty. Entry n takes lines 2n + 1 and 2n + 2 of the script.
    """

    def __init__(self, architecture: Architecture, share: bool = True, alike: str = "") -> None:
        """Lines that match `alike` share an entry if its first group is the same."""
        self._alike = re.compile(alike).fullmatch if alike else None
        self.entries = ["\n\n"]
        # The entry of each line so far.
        self.entry_of_line = array("I")
        # Ranges of entries that each stand for one line alone: macros, repeats and conditionals.
        self.blocks: list[range] = []
        # Whether the entries so far could be assembled in any order, and after any others.
        self.is_stateless = True
        self._dialect = _dialect(architecture)
        # What closes each open block. Nothing closes "".
        self._open: list[str] = []
        self._macros: set[str] = set()
        # Debug information that has been passed over.
        self._skipped: list[str] = []
        self._foreign = self._has_debug_info = self._labels_assigned = False
        # The words of the entries up to `_indexed`, for assignments to look themselves up in.
        self._words: set[str] = set()
        self._indexed = 0
        if not (share and architecture.shares_lines):
            self._begin_block("")

    def add(self, text: str, check: Callable[[str, int], None] | None = None) -> None:
        """Add some lines. Debug information is most of a file that has it, and is passed over.

        `check` sees the other lines first, with the number of the first of them.
        """

        def add_lines(lines: str) -> None:
            if check:
                check(lines, len(self.entry_of_line) + 1)
            self.entry_of_line.fromlist(list(map(self.__getitem__, lines.split("\n"))))

        done = 0
        for run in self._runs_of_debug_data(text):
            add_lines(text[done : run.start(1) - 1])
            done = run.start(1)
            if not (self._open or self._macros):
                self.entry_of_line.frombytes(bytes(4 * text.count("\n", done, run.end())))
                done = run.end()
                self._skipped.append(run[1])
        add_lines(text[done:])

    def _runs_of_debug_data(self, text: str) -> Iterable[re.Match[str]]:
        start = 0
        if not self._has_debug_info:
            if not (section := "debug_" in text and _DEBUG_SECTION.search(text)):
                return ()
            self._has_debug_info, start = True, section.start()
        return re.compile(self._dialect.debug_data).finditer(text, start)

    def __missing__(self, line: str) -> int:
        number = len(self.entries)
        calls_macro = self._macros and not self._macros.isdisjoint(_WORD.findall(line.lower()))
        if not (self._open or calls_macro):
            # A label that has been assigned may stand for a register.
            if self._alike and not self._labels_assigned and (alike := self._alike(line)):
                if (entry := self.setdefault(f"\n{alike[1]}", number)) == number:
                    self.entries.append(f"{MARKER}{number}\n{line}\n")
                return entry
            if self._dialect.instruction.fullmatch(line):
                self.entries.append(f"{MARKER}{number}\n{line}\n")
                self[line] = number
                return number
            if self._dialect.inert.fullmatch(line):
                self.is_stateless = False
                self.entries.append(f"\n{line}\n")
                self[line] = number
                return number
        if _DROPPED.fullmatch(line) and "*/" not in line:
            self[line] = 0
            return 0
        if self._skipped and self._dialect.structure.search(line.lower()):
            # An `.ifdef` may ask for one of its labels.
            labels = re.findall(r"(?m)^\.L\w+:", "".join(self._skipped))
            self.entries.append(f"\n{' '.join(labels)}\n")
            self._skipped, number = [], number + 1
        text = self._in_lower_case(self._respelled(line))
        self._labels_assigned |= bool(calls_macro or _ASSIGNS_LABEL.search(text))
        if self._open[-1:] != [""] and not self._follow_block(text):
            effect = self._effect(text.lower())
            if calls_macro and effect < _Effect.ENDS_SHARING:
                opens = self._may_open_block(text.lstrip().removeprefix("."))
                effect = _Effect.ENDS_SHARING if opens else _Effect.CHANGES_STATE
            if effect == _Effect.ENDS_SHARING:
                self._begin_block("")
            elif effect == _Effect.NONE and not self._open:
                self[line] = number
            elif effect == _Effect.CHANGES_STATE:
                self.clear()
            self.is_stateless &= effect == _Effect.NONE and not text.lstrip().startswith(".")
        self.entries.append(f"\n{text}\n" if self._foreign else f"{MARKER}{number}\n{text}\n")
        if foreign := _FOREIGN.match(text):
            self._foreign = not foreign[1]
        return number

    @cached_property
    def first_lines(self) -> dict[int, int]:
        """The first line that has each entry, once all lines are added."""
        entries = self.entry_of_line
        return dict(zip(reversed(entries), range(len(entries), 0, -1), strict=True))

    def entry_at(self, script_line: int) -> int:
        return min(max(script_line - 1, 0) // 2, len(self.entries) - 1)

    def marker_reader(self) -> Callable[[str], int]:
        """Takes the number of each marker that llvm-mc echoes, and gives the current entry.

        The markers of the file's own lines come in order, and a `.rept` repeats them. Any other
        comes from a macro's body, whose instructions count for the line that calls it.
        """
        in_order = bytearray(len(self.entries))
        owner = latest = 0

        def follow(number: str) -> int:
            nonlocal owner, latest
            if (entry := int(number)) > latest:
                latest, in_order[entry] = entry, True
            if in_order[entry]:
                owner = entry
            return owner

        return follow if self.blocks else int

    def text_of(self, entry: int) -> str:
        return self.entries[entry].split("\n")[1]

    def has_data(self, first_line: int, last_line: int) -> bool:
        entries = self.entry_of_line[first_line - 1 : last_line]
        return any(_DATA.search(self.text_of(each)) for each in entries)

    def _begin_block(self, closer: str) -> None:
        if not self._open:
            self.blocks.append(range(len(self.entries), sys.maxsize))
        self._open.append(closer)
        self.is_stateless = False
        self.clear()

    def _end_block(self) -> None:
        self._open.pop()
        if not self._open:
            self.blocks[-1] = range(self.blocks[-1].start, len(self.entries) + 1)

    def _follow_block(self, line: str) -> bool:
        """True if the line opens or closes a block, or is part of a long comment."""
        if self._open[-1:] == ["*/"]:
            _, closed, rest = line.partition("*/")
            if closed and rest.strip():
                self._begin_block("")
            elif closed:
                self._end_block()
            return True
        if line.lstrip().startswith("/*") and "*/" not in line:
            self._begin_block("*/")
            return True
        code = self._dialect.code.fullmatch(line)
        if not (found := code and _BLOCK.fullmatch(code[1])):
            return False
        if found["closer"] and self._open[-1:] == [found["closer"]] and not found["rest"].strip():
            self._end_block()
        elif found["closer"] or self._may_open_block(found["rest"]):
            self._begin_block("")
        else:
            self._begin_block(next(each for each in ("endm", "endr", "endif") if found[each]))
            self._macros.update([found["name"].lower()] if found["name"] else [])
        return True

    def _may_open_block(self, arguments: str) -> bool:
        """Whether a body that opens none could do so with these arguments."""
        text = arguments.lower()
        return bool(_POWERFUL_ARGUMENT.search(text) or self._dialect.structure.search(text))

    def _respelled(self, line: str) -> str:
        if ".loc" in line and '"' not in line:
            line = _LATER_LINE_TABLE.sub("", line)
        for pattern, spelling in self._dialect.respellings:
            if found := pattern.match(line, len(line) - len(line.lstrip())):
                return found.expand(spelling) + line[found.end() :]
        return line

    def _in_lower_case(self, line: str) -> str:
        """llvm-mc takes most mnemonics and directives in capitals, but not all."""
        if _CAPITAL_STATEMENT.match(line) and '"' not in line and "=" not in line:
            return self._dialect.lower_case.sub(lambda found: found[0].lower(), line)
        return _CAPITAL_DIRECTIVE.sub(lambda found: found[0].lower(), line, count=1)

    def _effect(self, line: str) -> _Effect:
        if not (found := self._dialect.code.fullmatch(line)):
            return _Effect.ENDS_SHARING
        code = _STRING.sub('""', found[1])
        if "/*" in code:
            # A quote in the comment may have hidden code.
            is_structure = self._dialect.structure.search(line)
            return _Effect.ENDS_SHARING if is_structure else _Effect.CHANGES_STATE
        return max(map(self._statement_effect, code.split(";")))

    def _statement_effect(self, statement: str) -> _Effect:
        labels = _LABELS.match(statement)
        assert labels
        statement = statement[labels.end() :].rstrip()
        # A number may label many places.
        least = _Effect.POSITIONAL if ":" in labels[0] else _Effect.NONE
        if self._dialect.structure.match(statement):
            return _Effect.ENDS_SHARING
        if self._dialect.has_state and re.match(r"\w*\\", statement):
            # A macro's argument may complete the mnemonic.
            return _Effect.ENDS_SHARING
        if assignment := _ASSIGNMENT.match(statement):
            is_new = not self._is_mentioned(assignment[1] or assignment[2])
            return _Effect.POSITIONAL if is_new else _Effect.CHANGES_STATE
        if not statement or _INERT_DIRECTIVE.match(statement):
            return least
        if _ORDERED_DIRECTIVE.match(statement):
            return _Effect.POSITIONAL
        if not _INSTRUCTION.fullmatch(statement):
            return _Effect.CHANGES_STATE
        moves = _HERE.search(statement) or self._dialect.labelled.match(statement)
        return _Effect.POSITIONAL if moves else least

    def _is_mentioned(self, symbol: str) -> bool:
        fresh = "".join(each for each in self.entries[self._indexed :] if each[0] != "\n")
        self._words.update(re.findall(r"\w+", fresh.lower()))
        self._indexed = len(self.entries)
        return self._words.issuperset(re.findall(r"\w+", symbol))
