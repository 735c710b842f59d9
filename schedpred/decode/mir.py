"""MIR: whole `.mir` files, `-print-after` dumps and bare lines."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import Struct

from schedpred.decode.batch import CACHE_SIZE, Batch, Decoded
from schedpred.decode.mir_instruction import (
    INSTRUCTION_FLAGS,
    REGISTER_FLAGS,
    InstructionReader,
    VirtualRegisters,
    annotations,
)
from schedpred.decode.mir_instruction import format_inst as format_inst
from schedpred.decode.mir_uses import with_blocks_and_uses
from schedpred.decode.names import Names
from schedpred.decode.source import BadInputError, DecodeOptions, Source, quoted
from schedpred.instruction import VIRTUAL_PREFIX
from schedpred.target.description import Target

# A function is held whole, because any line may give a virtual register's class or type.
MAX_FUNCTION_LINES = 2_000_000

_DUMP_START, _DUMP_END = "# Machine code for function", "# End machine code for function"
_DUMP = re.compile(rf"^(?:{_DUMP_START}|(?:# )?\*\*\* IR Dump )", re.MULTILINE)
_YAML = re.compile(r"^(?:---(?:\s|$)|(?:name|body):\s)", re.MULTILINE)
_BODY = re.compile(r"( *)body\s*:\s*(.*)")
_DECLARED = re.compile(
    r"\bid:\s*(\d+)[\s,]+class:\s*['\"]?(\w+)|\bclass:\s*['\"]?(\w+)['\"]?[\s,]+id:\s*(\d+)"
)
_SLOT_INDEX = re.compile(r"\d+[BerD]\s+")
_BLOCK = re.compile(rf"(?:{_SLOT_INDEX.pattern})?\s*bb\.\d")
_NO_INSTRUCTION = re.compile(r"$|[;#]|bb\.\d|(?:successors|liveins)\s*:|\}\s*(?:;|$)|Irreducible ")
_DEFINITION = re.compile(rf"(?:(?:{REGISTER_FLAGS}) )*+[$%][^=]*= ")
_FLAGS_AND_OPCODE = re.compile(rf"(?:(?:{INSTRUCTION_FLAGS}) )*+(\w+)(.*)")


class _Function(Struct):
    """Consecutive lines that hold instructions, and the YAML that declares their registers."""

    first_line: int
    lines: list[str]
    declarations: list[str]


def recognises(source: Source, target: Target) -> bool:
    text = source.opening
    if _DUMP.search(text) or re.search(r"^(?:---(?:\s|$)|body:\s+\|)", text, re.MULTILINE):
        return True
    lines = (line.strip() for line in text.split("\n"))
    line = next((each for each in lines if each and each[0] not in ";#"), "")
    if _BLOCK.match(line) or _DEFINITION.match(line) or line.startswith("liveins: $"):
        return True
    if not (found := _FLAGS_AND_OPCODE.match(line)) or found[1] not in target.opcodes:
        return False
    # An opcode in capitals may be a mnemonic too.
    return bool(
        found.start(1)
        or re.search(r"[A-Z]\w*?[a-z_]", found[1][:200])
        or re.search(r"%(?:\d|bb\.)|\s[@&]\w|\bimplicit\b", found[2])
        or any(map(Names(target).find_register, re.findall(r"\$([a-z]\w*)", found[2])))
    )


def read(source: Source, target: Target, options: DecodeOptions) -> Iterator[Batch]:
    return source.batches(_instructions(source, target, options.for_fusions))


def _instructions(
    source: Source, target: Target, for_fusions: bool
) -> Iterator[tuple[int, Decoded]]:
    reader = InstructionReader(Names(target))
    # Lines without virtual registers mean the same in every function.
    known: dict[str, Decoded] = {}

    def decoded(function: _Function) -> Iterator[tuple[int, Decoded]]:
        virtual = _virtual_registers(function)
        for number, line in enumerate(function.lines, function.first_line):
            if (item := known.get(line)) is None:
                text = line.strip()
                if slot := _SLOT_INDEX.match(text):
                    text = text[slot.end() :]
                if _NO_INSTRUCTION.match(text):
                    continue
                try:
                    item = Decoded(reader.read(text, virtual), text)
                except BadInputError as error:
                    source.report(number, f"{error}, in {quoted(text)}")
                    continue
                if VIRTUAL_PREFIX not in text:
                    if len(known) > CACHE_SIZE:
                        known.clear()
                    known[line] = item
            yield number, item

    for function in _functions(source):
        if for_fusions:
            lines = enumerate(function.lines, function.first_line)
            labels = [number for number, line in lines if "bb." in line and _BLOCK.match(line)]
            yield from with_blocks_and_uses(list(decoded(function)), labels)
        else:
            yield from decoded(function)


def _functions(source: Source) -> Iterator[_Function]:
    numbered = enumerate(source.lines(), 1)
    if _DUMP.search(source.opening):
        return _dumped_functions(source, numbered)
    if _YAML.search(source.opening):
        return _documents(source, numbered)
    function = _Function(1, [], [])
    for _, line in numbered:
        _add(source, function, line)
    return iter([function])


def _add(source: Source, function: _Function, line: str) -> None:
    function.lines.append(line)
    if len(function.lines) > MAX_FUNCTION_LINES:
        message = f"a function has more than {MAX_FUNCTION_LINES:,} lines; split the input"
        source.refuse(function.first_line, message)


def _dumped_functions(source: Source, lines: Iterable[tuple[int, str]]) -> Iterator[_Function]:
    """All else that llc prints is passed over: IR, frame objects, constants and jump tables."""
    start, function = 0, None
    for number, line in lines:
        if line.startswith((_DUMP_START, _DUMP_END)):
            if function:
                yield function
            start, function = number if line.startswith(_DUMP_START) else 0, None
        elif start and (function or _BLOCK.match(line)):
            function = function or _Function(number, [], [])
            _add(source, function, line)
    if start:
        source.refuse(start, f"the dump is cut off: this function has no `{_DUMP_END}`")


def _documents(source: Source, lines: Iterable[tuple[int, str]]) -> Iterator[_Function]:
    """Scans lines: a YAML library takes thirty times as long, and the body is plain text."""
    function, in_ir, body_indent = _Function(0, [], []), False, None
    for number, line in chain(lines, [(0, "---")]):
        if body_indent is not None:
            if line[: body_indent + 1].isspace() or not line or line.lstrip().startswith("#"):
                _add(source, function, line)
                continue
            body_indent = None
        if line.startswith(("---", "...")):
            yield function
            function, in_ir = _Function(0, [], []), "|" in line.partition("#")[0]
        elif in_ir and (not line or line[0] in " \t#"):
            continue
        elif body := _BODY.match(line):
            if function.first_line:
                source.refuse(number, "a second `body:`; start each function with `---`")
            if body[2].startswith("|"):
                function.first_line, body_indent = number + 1, len(body[1])
            elif body[2].strip() not in ("''", '""'):
                source.refuse(number, f"expected `body: |`, not {quoted(line)}")
        elif _BLOCK.match(line) or not re.match(r"[\s#%]|$|-\s|[\w-]+\s*:(?:\s|$)", line):
            source.report(number, f"{quoted(line)} is outside a body; indent it under `body: |`")
        elif not line.lstrip().startswith("#"):
            function.declarations.append(line)


def _virtual_registers(function: _Function) -> VirtualRegisters:
    """What contradicts itself is not known. Bare lines may come from different functions."""
    classes: dict[str, str | None] = {}
    types: dict[str, str | None] = {}
    declared = (
        (VIRTUAL_PREFIX + (number or late_number), reg_class or early_class, "")
        for number, reg_class, early_class, late_number in _DECLARED.findall(
            "\n".join(function.declarations)
        )
    )
    mentions = (line.strip() for line in function.lines if VIRTUAL_PREFIX in line)
    shown = (annotations(line) for line in mentions if not _NO_INSTRUCTION.match(line))
    for name, reg_class, type in chain(declared, chain.from_iterable(shown)):
        if reg_class and classes.setdefault(name, reg_class) != reg_class:
            classes[name] = None
        if type and types.setdefault(name, type) != type:
            types[name] = None
    # A register that has a class and is never shown with a type has none.
    return {name: (None, type) for name, type in types.items()} | {
        name: ("" if reg_class == "_" else reg_class, types.get(name, ""))
        for name, reg_class in classes.items()
    }
