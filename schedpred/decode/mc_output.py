"""Reads what llvm-mc itself has just printed. Its layout is exact, which allows for speed."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from schedpred.decode.batch import CACHE_SIZE, Decoded, Memo
from schedpred.decode.mcinst import parse_operand, without_comment
from schedpred.decode.names import Names
from schedpred.decode.prefixes import FLAG_OF_OPCODE, PREFIXES, LonePrefix, prefixes_in
from schedpred.decode.source import BadInputError, quoted
from schedpred.instruction import NO_PREFIXES, Inst, Operand
from schedpred.target.description import Target

Item = Decoded | BadInputError | str

_OPERAND_START = re.compile(r"\n +\S+  <MCOperand ")
_PREFIXED = tuple(f"\t{prefix}" for prefix in PREFIXES)


class OutputReader:
    def __init__(
        self,
        target: Target,
        register: Callable[[str], str],
        needs_operands: Callable[[str], bool] | None,
    ) -> None:
        self._target = target
        self._needs_operands = needs_operands and cache(needs_operands)
        names = Names(target)
        self._opcodes = Memo[str, str](
            lambda text: names.opcode(text.partition(" ")[2].removesuffix(">"))
        )
        self._operands = Memo[str, Operand](lambda text: parse_operand(text.rstrip(">"), register))
        # By the start of a dump, the first instruction of an opcode whose operands are not needed.
        self._bare: dict[str, Decoded] = {}

    def read(self, blocks: Iterable[str], repeats: bool) -> Iterator[list[Item]]:
        """Instructions, errors and all other lines, in order. If `repeats`, those are shared."""
        opcodes, operand = self._opcodes, self._operands.__getitem__
        known: dict[str, Decoded] = {}
        earlier, bare, needs_operands = "", self._bare, self._needs_operands
        if self._target.name == "Mips":
            blocks = map(without_mips_directives, blocks)
        # The later lines of a dump start with blanks.
        for block in folded(blocks, "\t"):
            items: list[Item] = []
            for line in block.removesuffix("\n").split("\n"):
                text, dump, rest = line.partition(" <MCInst #")
                # A string may look like a dump, but ends with its quote.
                if not dump or rest[-1:] != ">":
                    earlier = earlier if line[:1] == " " else line
                    items.append(line)
                    continue
                if bare and (item := bare.get(rest.partition("\0")[0])):
                    items.append(item)
                    continue
                if text[:1] == " ":
                    # A comment, such as the encoding, has pushed the dump to a later line.
                    text = without_comment(earlier)
                    line = text + rest
                if not (repeats and (item := known.get(line))):
                    head, *operands = rest.split("\0")
                    try:
                        opcode = opcodes[head]
                        prefixes = (
                            prefixes_in(without_comment(text), opcode, self._target)
                            if text.startswith(_PREFIXED)
                            else NO_PREFIXES
                        )
                        inst = Inst(opcode, tuple(map(operand, operands)), "mc", prefixes)
                    except BadInputError as error:
                        items.append(BadInputError(f"{error}, in {quoted(without_comment(text))}"))
                        continue
                    item = (LonePrefix if opcode in FLAG_OF_OPCODE else Decoded)(inst, text)
                    if needs_operands and not (needs_operands(opcode) or opcode in FLAG_OF_OPCODE):
                        bare[head] = item
                    if repeats:
                        known[line] = item
                items.append(item)
            if len(known) > CACHE_SIZE:
                known.clear()
            yield items


def without_mips_directives(text: str) -> str:
    """LLVM prints `rdhwr` between directives."""
    return text.replace("\t.set\tpush\n\t.set\tmips32r2\n\t", "\t").replace("\n\t.set\tpop", "")


def folded(blocks: Iterable[str], first_line: str) -> Iterator[str]:
    """With each operand moved up to the line of its instruction, after a NUL.

    Each block begins with a line that starts with `first_line`.
    """
    start = None
    for block in _cut_before(first_line, blocks):
        # All are indented alike, and a literal is found more quickly.
        if not start and (found := _OPERAND_START.search(block)):
            start = re.compile(re.escape(found[0]))
        yield start.sub("\0", block) if start else block


def _cut_before(start: str, blocks: Iterable[str]) -> Iterator[str]:
    """The same text, in blocks that each begin with such a line."""
    rest = ""
    for block in blocks:
        if end := block.rfind(f"\n{start}") + 1:
            yield rest + block[:end]
            rest = ""
        rest += block[end:]
    yield rest
