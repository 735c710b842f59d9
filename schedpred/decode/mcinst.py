"""MCInst dumps, as `llvm-mc --show-inst` prints them or with a whole instruction on one line."""

import re
from collections.abc import Callable, Iterable, Iterator

from schedpred.decode.batch import CACHE_SIZE, Batch, Decoded
from schedpred.decode.names import Names, immediate
from schedpred.decode.source import BadInputError, DecodeOptions, Source, quoted
from schedpred.instruction import NO_REGISTER, NUMBERED_PREFIX, Inst, Operand
from schedpred.target.description import Target

# x86 prefixes that are flags of the MCInst. Only the assembly text shows them.
PREFIXES = ("lock", "notrack", "rep", "repne")
# Stands in for the assembly text, to say that there is no prefix.
NO_PREFIX = "noprefix"
LABELS = {"reg": "Reg", "imm": "Imm", "expr": "Expr", "sfpimm": "SFPImm", "dfpimm": "DFPImm"}
MAX_OPERANDS = 10_000

_KINDS = {label: kind for kind, label in LABELS.items()}
_LEADERS = "#/;@!*"
_NO_PREFIXES: frozenset[str] = frozenset()
_STRING = r'"(?:[^"\\]|\\.)*+"'
_BEFORE_DUMP = re.compile(rf'(?:[^"<]++|{_STRING}|<(?!MCInst))*+(?=<MCInst)')
_OPCODE = re.compile(r"<MCInst\s+(?:#?\d+\s+)?([A-Za-z_]\w*)")
_OPERAND = re.compile(rf'\s*<MCOperand\s+(\w+):((?:{_STRING}|[^"])*?)>(?=\s*<MCOperand|\s*>$|$)')
_COMMENT = re.compile(r"(?<=\s)(?:##?|//|[;@!])(?:\s|$)")


def recognises(source: Source, target: Target) -> bool:
    return any(_BEFORE_DUMP.match(line) for line in source.opening.split("\n") if "<MCInst" in line)


def read(source: Source, target: Target, options: DecodeOptions) -> Iterator[Batch]:
    reader = DumpReader(target, lambda name: _typed_register(reader.names, name))

    def instructions() -> Iterator[tuple[int, Decoded]]:
        found, stray = False, None
        for line, item in reader.scan(source.lines()):
            if isinstance(item, BadInputError):
                source.report(line, str(item))
            elif isinstance(item, Decoded):
                found = True
                yield line, item
            elif stray is None and _is_assembly(item):
                stray = line, item
        source.check()
        if stray and not found:
            remedy = "make one with `llvm-mc --show-inst`, or use --input asm"
            source.refuse(stray[0], f"{quoted(stray[1])} has no MCInst dump; {remedy}")

    return source.batches(instructions())


def _typed_register(names: Names, name: str) -> str:
    return NUMBERED_PREFIX + name if name.isdigit() else names.register(name, exact=True)


def format_inst(inst: Inst) -> str:
    def spell(operand: Operand) -> str:
        value = str(operand.value)
        value = value.removeprefix(NUMBERED_PREFIX) if operand.kind == "reg" else value
        return f" <MCOperand {LABELS.get(operand.kind, 'Expr')}:{value}>"

    dump = f"<MCInst {inst.opcode}{''.join(map(spell, inst.operands))}>"
    if inst.prefixes is None:
        return dump
    return f"{' '.join(sorted(inst.prefixes)) or NO_PREFIX} {dump}"


class DumpReader:
    """`register` names the register that a dump prints as a word or a number."""

    def __init__(self, target: Target, register: Callable[[str], str]) -> None:
        self.names = Names(target)
        self._register = register
        # By its whole line: an operand, and whether the line closes the dump.
        self._operand_lines: dict[str, tuple[Operand, bool]] = {}
        self._opcodes: dict[str, str] = {}
        self._known: dict[str, Decoded] = {}

    def scan(self, lines: Iterable[str]) -> Iterator[tuple[int, Decoded | BadInputError | str]]:
        """Each instruction, fault and other line, with the number of its first line."""
        operand_line, known_opcode = self._operand_lines.get, self._opcodes.get
        opcode = text = earlier = ""
        operands: list[Operand] = []
        start, skipping = 0, False
        for number, line in enumerate(lines, 1):
            try:
                if opcode:
                    if entry := operand_line(line):
                        operands.append(entry[0])
                        closed = entry[1]
                    else:
                        closed = self._continue(line, operands)
                elif "<MC" not in line:
                    if not line.lstrip().startswith(("#", "/", ";", "@", "!")):
                        earlier = line or earlier
                    yield number, line
                    continue
                else:
                    text, _, tail = line.partition("<MCInst")
                    operands, closed = [], False
                    if '"' in text or not (opcode := known_opcode(tail, "")):
                        if skipping and not tail:
                            continue
                        text, opcode, closed = self._begin(line, operands)
                        if not opcode:
                            continue
                    start, skipping = number, False
                    text = text.rstrip(" \t#/;@!*").lstrip()
                    if not text and line.lstrip()[0] in _LEADERS and _is_assembly(earlier):
                        # A comment, such as the encoding, has pushed the dump to a later line.
                        text = _COMMENT.split(earlier, 1)[0].strip()
                    earlier = ""
                if closed:
                    yield start, self._finish(text, opcode, tuple(operands))
                    opcode = ""
            except BadInputError as error:
                yield number, error
                opcode, skipping = "", True
        if opcode:
            yield start, BadInputError(f"the dump of {opcode} is cut off before its closing `>`")

    def _begin(self, line: str, operands: list[Operand]) -> tuple[str, str, bool]:
        """The text before a dump, its opcode, and whether it ends here. A string holds no dump."""
        if not (before := _BEFORE_DUMP.match(line)):
            if "<MCOperand" in line.partition('"')[0]:
                raise BadInputError(f"{quoted(line)} follows no `<MCInst`; give the whole dump")
            return "", "", False
        if not (head := _OPCODE.match(line, before.end())):
            raise BadInputError(
                f"{quoted(line)} names no opcode; expected `<MCInst #N OPCODE`, as "
                "`llvm-mc --show-inst` prints it"
            )
        try:
            opcode = self.names.opcode(head[1])
        except BadInputError as error:
            raise BadInputError(f"{error}, in {quoted(line)}") from None
        if head.end() == len(line) and len(self._opcodes) < CACHE_SIZE:
            self._opcodes[head[0].removeprefix("<MCInst")] = opcode
        return before[0], opcode, self._operands(line[head.end() :], operands)

    def _continue(self, line: str, operands: list[Operand]) -> bool:
        count = len(operands)
        closed = self._operands(line.lstrip().lstrip(_LEADERS), operands)
        if len(operands) == count + 1:
            if len(self._operand_lines) > CACHE_SIZE:
                self._operand_lines.clear()
            self._operand_lines[line] = operands[-1], closed
        return closed

    def _operands(self, text: str, operands: list[Operand]) -> bool:
        """Add the operands in `text`, and say whether it closes the dump."""
        text, position = text.rstrip(), 0
        while found := _OPERAND.match(text, position):
            operands.append(self._operand(found[1], found[2]))
            position = found.end()
            if len(operands) > MAX_OPERANDS:
                raise BadInputError(f"an instruction has more than {MAX_OPERANDS:,} operands")
        if (rest := text[position:].strip()) not in ("", ">"):
            raise BadInputError(f"expected `<MCOperand KIND:VALUE>` or `>`, not {quoted(rest)}")
        return bool(rest)

    def _operand(self, label: str, value: str) -> Operand:
        if label == "Inst":
            raise BadInputError("llvm-mc prints no opcode names inside a packet; give it as MIR")
        if (kind := _KINDS.get(label)) is None:
            raise BadInputError(f"unknown operand kind {quoted(label)}; use {', '.join(_KINDS)}")
        if kind == "reg":
            return Operand(kind, self._register(value) if value.strip("0") else NO_REGISTER)
        return Operand(kind, immediate(value) if kind == "imm" else value)

    def _finish(self, text: str, opcode: str, operands: tuple[Operand, ...]) -> Decoded:
        item = self._known.get(text)
        if item is None or item.inst.operands != operands or item.inst.opcode != opcode:
            prefixes = _NO_PREFIXES if text else None
            if text.startswith(PREFIXES):
                prefixes = self._prefixes(text, opcode)
            if len(self._known) > CACHE_SIZE:
                self._known.clear()
            item = self._known[text] = Decoded(Inst(opcode, operands, "mc", prefixes), text)
        return item

    def _prefixes(self, text: str, opcode: str) -> frozenset[str] | None:
        if "hasLockPrefix" in self.names.target.opcodes[opcode].attributes and "\t" in text:
            return None  # LLVM prints `lock` for these opcodes whether or not the flag is set.
        words = text.split()
        # The last word of a prefix instruction is its mnemonic.
        return frozenset(words[:-1] if opcode.endswith("_PREFIX") else words) & set(PREFIXES)


def _is_assembly(line: str) -> bool:
    """Whether a line is an instruction, and no directive, label or comment."""
    words = line.split(None, 1)
    return bool(words) and words[0][0] not in f".{_LEADERS}" and not words[0].endswith(":")
