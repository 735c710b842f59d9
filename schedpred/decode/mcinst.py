"""MCInst dumps, as `llvm-mc --show-inst` prints them or with a whole instruction on one line."""

import re
from collections.abc import Callable, Iterable, Iterator

from schedpred.decode.batch import Batch, Decoded, Memo
from schedpred.decode.names import Names, immediate
from schedpred.decode.prefixes import FLAG_OF_OPCODE, LonePrefix, prefixes_in
from schedpred.decode.source import BadInputError, DecodeOptions, Source, quoted
from schedpred.instruction import NO_REGISTER, NUMBERED_PREFIX, Inst, Operand
from schedpred.target.description import Target

# Stands in for the assembly text, to say that there is no prefix.
NO_PREFIX = "noprefix"
LABELS = {"reg": "Reg", "imm": "Imm", "expr": "Expr", "sfpimm": "SFPImm", "dfpimm": "DFPImm"}
# The characters that start a comment on some target.
LEADERS = "#/;@!*"
MAX_OPERANDS = 10_000

_KINDS = {label: kind for kind, label in LABELS.items()}
_STRING = r'"(?:[^"\\]|\\.)*+"'
_BEFORE_DUMP = re.compile(rf'(?:[^"<]++|{_STRING}|<(?!MCInst))*+(?=<MCInst)')
_OPCODE = re.compile(r"<MCInst\s+(?:#?\d+\s+)?([A-Za-z_]\w*)")
_OPERAND = re.compile(
    rf'\s*+<MCOperand\s++(\w++:(?:{_STRING}|[^"])*?)>(?=\s*+(?:<MCOperand|>?$))', re.ASCII
)
_COMMENT = re.compile(r"(?<=\s)(?:##?|//|[;@!])(?:\s|$)")


def recognises(source: Source, target: Target) -> bool:
    return any(_BEFORE_DUMP.match(line) for line in source.opening.split("\n") if "<MCInst" in line)


def read(source: Source, target: Target, options: DecodeOptions) -> Iterator[Batch]:
    return source.batches(_DumpReader(source, target).instructions(source.lines()))


def format_inst(inst: Inst) -> str:
    def spell(operand: Operand) -> str:
        value = str(operand.value)
        value = value.removeprefix(NUMBERED_PREFIX) if operand.kind == "reg" else value
        return f" <MCOperand {LABELS.get(operand.kind, 'Expr')}:{value}>"

    dump = f"<MCInst {inst.opcode}{''.join(map(spell, inst.operands))}>"
    if inst.pseudo:
        return f"{inst.pseudo} {dump}"
    if inst.prefixes is None:
        return dump
    mnemonic = [inst.opcode] if inst.prefixes and inst.opcode.endswith("_PREFIX") else []
    return " ".join([*(sorted(inst.prefixes) or [NO_PREFIX]), *mnemonic, dump])


def parse_operand(text: str, register: Callable[[str], str]) -> Operand:
    """From `Kind:value`. `register` names the register that is printed as a word or a number."""
    label, _, value = text.partition(":")
    if label == "Imm":
        return Operand("imm", immediate(value))
    if label == "Reg":
        return Operand("reg", register(value) if value.strip("0") else NO_REGISTER)
    if label == "Inst":
        raise BadInputError("llvm-mc prints no opcode names inside a packet; give it as MIR")
    if label not in _KINDS:
        raise BadInputError(f"unknown operand kind {quoted(label)}; use {', '.join(_KINDS)}")
    return Operand(_KINDS[label], value)


def without_comment(line: str) -> str:
    return _COMMENT.split(line, 1)[0]


class _DumpReader:
    def __init__(self, source: Source, target: Target) -> None:
        self._source = source
        self._names = Names(target)
        self._operand_lines = Memo(self._operand_line)

    def instructions(self, lines: Iterable[str]) -> Iterator[tuple[int, Decoded]]:
        # `assembly` is the last line that may be the instruction of a dump still to come.
        opcode = text = assembly = ""
        operands: list[Operand] = []
        start = assembly_line = 0
        skipping = False
        for number, line in enumerate(lines, 1):
            try:
                if opcode:
                    more, closed = self._operand_lines[line]
                elif before := _BEFORE_DUMP.match(line):
                    start, operands, skipping = number, [], False
                    text = without_comment(before[0].rstrip(f" \t{LEADERS}")).strip()
                    if not text and before[0].strip():
                        # A comment, such as the encoding, has pushed the dump to a later line.
                        text = without_comment(assembly).strip()
                    elif assembly:
                        self._report_no_dump(assembly_line, assembly)
                    assembly = ""
                    opcode, rest = self._opcode(line, before.end())
                    more, closed = self._operands(rest)
                else:
                    if "<MCOperand" in line.partition('"')[0] and not skipping:
                        raise BadInputError(f"{quoted(line)} follows no `<MCInst`")
                    if _is_assembly(line):
                        if assembly:
                            self._report_no_dump(assembly_line, assembly)
                        assembly, assembly_line = line, number
                    continue
                operands += more
                if len(operands) > MAX_OPERANDS:
                    raise BadInputError(f"an instruction has more than {MAX_OPERANDS:,} operands")
                if closed:
                    prefixes = prefixes_in(text, opcode, self._names.target) if text else None
                    inst = Inst(opcode, tuple(operands), "mc", prefixes)
                    if self._names.target.real_opcodes.get(text) == opcode:
                        inst, text = Inst(opcode, inst.operands, pseudo=text), ""
                    # What `format_inst` prints stays as it is.
                    kind = LonePrefix if FLAG_OF_OPCODE.get(opcode) == text else Decoded
                    yield start, kind(inst, "" if text == NO_PREFIX else text)
                    opcode = ""
            except BadInputError as error:
                self._source.report(number, str(error))
                opcode, skipping = "", True
        if opcode:
            self._source.report(start, f"the dump of {opcode} is cut off before its closing `>`")
        if assembly:
            self._report_no_dump(assembly_line, assembly)

    def _report_no_dump(self, number: int, line: str) -> None:
        remedy = "make one with `llvm-mc --show-inst`, or use --input asm"
        self._source.report(number, f"{quoted(line)} has no MCInst dump; {remedy}")

    def _opcode(self, line: str, position: int) -> tuple[str, str]:
        """Also gives the rest of the line."""
        if not (head := _OPCODE.match(line, position)):
            raise BadInputError(
                f"{quoted(line)} names no opcode; expected `<MCInst #N OPCODE`, as "
                "`llvm-mc --show-inst` prints it"
            )
        try:
            return self._names.opcode(head[1]), line[head.end() :]
        except BadInputError as error:
            raise BadInputError(f"{error}, in {quoted(line)}") from None

    def _operand_line(self, line: str) -> tuple[list[Operand], bool]:
        return self._operands(line.lstrip().lstrip(LEADERS))

    def _operands(self, text: str) -> tuple[list[Operand], bool]:
        """The operands in `text`, and whether it closes the dump."""
        operands, text, position = [], text.rstrip(), 0
        while found := _OPERAND.match(text, position):
            operands.append(parse_operand(found[1], self._register))
            position = found.end()
        if (rest := text[position:].strip()) not in ("", ">"):
            raise BadInputError(f"expected `<MCOperand KIND:VALUE>` or `>`, not {quoted(rest)}")
        return operands, bool(rest)

    def _register(self, name: str) -> str:
        if name.isascii() and name.isdigit():
            return NUMBERED_PREFIX + name.lstrip("0")
        return self._names.register(name, exact=True)


def _is_assembly(line: str) -> bool:
    """Whether a line is an instruction, and no directive, label, assignment or comment."""
    first, second, *_ = *line.split(None, 2), "", ""
    return first[:1] not in f'."{LEADERS}' and not first.endswith(":") and second != "="
