"""The `LLVM-MCA-` comments of assembly, which mark regions and set RISC-V's vector type."""

import re
from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from schedpred.decode.source import BadInputError
from schedpred.target.vtype import COMMENTS, Setting

PREFIX = "LLVM-MCA-"
_LABELS = re.compile(r'(?:\s*(?:[\w.$]+|"[^"]*")\s*:)*+\s*')


class Comment(Struct, frozen=True):
    # What follows the prefix.
    text: str
    line: int
    # Of its first character after the leader, from 0.
    column: int
    leader: str
    # Whether no instruction stands before it on its line.
    leading: bool

    @property
    def first_line(self) -> int:
        """The first line whose instructions follow it."""
        return self.line if self.leading else self.line + 1

    @property
    def marks_region(self) -> bool:
        return self.text.startswith(("BEGIN", "END"))

    @property
    def kind(self) -> str:
        return self.text.partition(" ")[0]

    def setting(self) -> Setting:
        """Of a comment whose kind is one of `vtype.COMMENTS`. The message is llvm-mca's."""
        field, values = COMMENTS[self.kind]
        if (data := self.text.partition(" ")[2]) not in values:
            what = f"data: {data}" if data else "no data"
            raise BadInputError(f"Failed to create {self.kind} instrument with {what}")
        return Setting(self.line, self.leading, field, values[data])


@cache
def _lexer(leader: str) -> re.Pattern[str]:
    """On every target, `#` at the start of a statement begins a comment too.

    LLVM then looks two tokens ahead, and so also finds the comment in `# # LLVM-MCA-END`.
    """
    own = "(?:##?|//)" if leader == "##" else f"(?:{re.escape(leader)}|//)"
    ahead = rf"[ \t]*+(?:\w++[ \t]*+)?{own}(?=[ \t]*+{PREFIX})"
    return re.compile(
        rf'"(?:[^"\\\n]|\\.)*+"|/\*(?P<block>(?s:.*?))(?:\*/|\Z)'
        rf"|(?:(?:^|(?<=[;:]))[ \t]*+#(?:{ahead}|(?=[ \t#]|{PREFIX}))|{own})(?P<line>.*)",
        re.MULTILINE,
    )


def find_comments(text: str, leader: str) -> Iterator[Comment]:
    """`leader` is what starts a comment on the target."""
    line, counted = 1, 0
    for found in _lexer(leader).finditer(text) if PREFIX in text else ():
        if found.lastgroup and (body := found[found.lastgroup].lstrip(" \t")).startswith(PREFIX):
            start = found.start(found.lastgroup)
            line, counted = line + text.count("\n", counted, start), start
            line_start = text.rfind("\n", 0, start) + 1
            yield Comment(
                body.removeprefix(PREFIX),
                line,
                start - line_start,
                text[found.start() : start].strip(),
                first_statement(text[line_start : found.start()]) == "",
            )


def first_statement(line: str) -> str:
    """The line from its first mnemonic or directive on."""
    labels = _LABELS.match(line)
    assert labels
    return line[labels.end() :]
