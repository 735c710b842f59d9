"""Reads llvm-mc's output for the exact text of each instruction."""

import re
from collections.abc import Iterable, Iterator
from operator import countOf, itemgetter

from schedpred.decode.asm_script import MARKER
from schedpred.decode.mc_output import folded
from schedpred.support.errors import SchedpredError

# The number in a marker, and the instruction that follows it: its text, the list of its bytes if
# that was asked for, its opcode, and the rest of its dump, with a NUL between two operands.
# The marker or the instruction may be missing.
Record = tuple[str, str, str, str, str]

# Mips prints `rdhwr` between directives.
_TEXT = r"(?:\.set\tpush\n\t\.set\tmips32r2\n\t.*\n\t)?[^ \n]*+(?: [^ \n]*+)*?"
_ENCODING = r"encoding: \[(.*)\]\n(?: ++\S++ (?!<MCInst).*+\n)*+ ++\S++ "
_RECORD = re.compile(
    rf"(?:{re.escape(MARKER)}(\d++).*+\n)?"
    rf"(?:[ \t]*+({_TEXT}) ++\S++ (?:{_ENCODING})?<MCInst #\d++ (\w++)\0?+(.*+)(?<=>)\n"
    # Or any other line, unless a marker has matched.
    r"|(?(1)|.*+\n))"
)
# In a string, which is printed as it is, a dump ends with the quote.
_DUMP = re.compile(r" <MCInst #.*>$", re.MULTILINE)


def read_records(output: Iterable[str]) -> Iterator[list[Record]]:
    # A cut before a marker tears no instruction from its comments.
    for block in folded(output, MARKER):
        records: list[Record] = _RECORD.findall(block)
        count = len(records) - countOf(map(itemgetter(3), records), "")
        if count != block.count("<MCInst #") and count != len(_DUMP.findall(block)):
            raise SchedpredError(
                "llvm-mc prints an instruction in a way that schedpred cannot read"
            )
        yield records
