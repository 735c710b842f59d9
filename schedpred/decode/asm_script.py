"""Turns assembly into a shorter script that llvm-mc assembles to the same instructions.

Most lines of real assembly are repeats. A line is sent once for as long as nothing can have
changed its meaning. Every doubt errs toward sending it again.
"""

import re
from enum import IntEnum
from functools import cache

from schedpred.decode.source import BadInputError, quoted
from schedpred.decode.triples import Architecture

# Precedes a line, with the number of its entry. llvm-mc echoes it, and it may be repeated.
MARKER = "\t.globl\t__schedpred_"
MAX_REPEAT = 1_000_000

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
_STRUCTURE = r"\.(?:macro|altmacro|rept?|irpc?|if\w*|include|end)\b"
_REPEAT = re.compile(r"\s*\.rept?\s+(\d{1,30})\s*$")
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
        self.inert = re.compile(rf"\s*+(?:{_NAME}:\s*+|{_INERT}[^{special};:=%]*+){comment}")


_dialect = cache(_Dialect)


class Script(dict[str, int]):
    """Look up each line in turn: that gives the entry whose instructions are the line's.

    Entry 0 is empty. Entry n takes lines 2n + 1 and 2n + 2 of the script.
    """

    def __init__(self, architecture: Architecture, share: bool = True) -> None:
        self.entries = ["\n\n"]
        # From this entry on, each stands for one line alone.
        self.first_unshared = None if share and architecture.shares_lines else 1
        self._dialect = _dialect(architecture)
        self._foreign = False
        # The words of the entries up to `_indexed`, for assignments to look themselves up in.
        self._words: set[str] = set()
        self._indexed = 0

    def __missing__(self, line: str) -> int:
        number = len(self.entries)
        if self.first_unshared is None:
            if self._dialect.instruction.fullmatch(line):
                self.entries.append(f"{MARKER}{number}\n{line}\n")
                self[line] = number
                return number
            if self._dialect.inert.fullmatch(line):
                self.entries.append(f"\n{line}\n")
                self[line] = number
                return number
        if _DROPPED.fullmatch(line) and "*/" not in line:
            self[line] = 0
            return 0
        text = self._in_lower_case(self._respelled(line))
        if (repeat := _REPEAT.match(text)) and int(repeat[1]) > MAX_REPEAT:
            raise BadInputError(f"{quoted(text)} repeats more than {MAX_REPEAT:,} times")
        if self.first_unshared is None:
            effect = self._effect(text.lower())
            if effect == _Effect.NONE:
                self[line] = number
            elif effect >= _Effect.CHANGES_STATE:
                self.clear()
                self.first_unshared = number if effect == _Effect.ENDS_SHARING else None
        self.entries.append(f"\n{text}\n" if self._foreign else f"{MARKER}{number}\n{text}\n")
        if foreign := _FOREIGN.match(text):
            self._foreign = not foreign[1]
        return number

    def text_of(self, entry: int) -> str:
        return self.entries[entry].split("\n")[1]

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
