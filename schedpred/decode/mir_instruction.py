"""One line of MIR: `[defs =] [flags] OPCODE [operands] [, trailers] [:: memory operands]`."""

import re
from collections.abc import Iterator, Mapping

from msgspec import structs

from schedpred.decode.batch import Memo
from schedpred.decode.names import Names, immediate
from schedpred.decode.source import BadInputError, quoted
from schedpred.instruction import NO_PREFIXES, NO_REGISTER, VIRTUAL_PREFIX, Inst, Operand

MAX_NESTING = 100
MAX_OPERANDS = 100_000
# The class and the type of each virtual register, as far as its function shows them.
VirtualRegisters = Mapping[str, tuple[str | None, str | None]]

INSTRUCTION_FLAGS = (
    "frame-setup|frame-destroy|nnan|ninf|nsz|arcp|contract|afn|reassoc|nuw|nsw|exact|nofpexcept"
    "|nomerge|unpredictable|noconvergent|nneg|disjoint|nusw|samesign|inbounds|lr-split"
)
REGISTER_FLAGS = (
    "implicit-def|implicit|def|dead|killed|undef|internal|early-clobber|debug-use|renamable"
)
_TRAILERS = (
    "debug-location|debug-instr-number|pre-instr-symbol|post-instr-symbol|heap-alloc-marker"
    "|pcsections|mmra|cfi-type|deactivation-symbol"
)
_SYMBOL = r'(?:"[^"]*"|[-\w.$]+)'
_OFFSET = r"(?:\s*[-+]\s*\d+)?"
# Each kind of operand but registers and integers: its sigil, and the pattern of the rest.
KINDS = {
    "block": ("%", rf"bb\.\d+(?:\.{_SYMBOL})?"),
    "frame-index": ("%", r"(?:fixed-)?stack\.-?\d+(?:\..+)?"),
    "constant-pool": ("%", rf"const\.\d+{_OFFSET}"),
    "jump-table": ("%", r"jump-table\.\d+"),
    "global": ("@", _SYMBOL + _OFFSET),
    "symbol": ("&", _SYMBOL + _OFFSET),
    "cimm": ("", r"[isp]\d+\s+(?:-?\d+|true|false|[us]?0x[0-9A-Fa-f]+)"),
    "fpimm": ("", r"(?:half|bfloat|float|double|x86_fp80|fp128|ppc_fp128)\s+\S+"),
    "block-address": ("", rf"blockaddress\(.*\){_OFFSET}"),
    "target-index": ("", rf"target-index\(.*\){_OFFSET}"),
    "mcsymbol": ("", rf"<mcsymbol .*>{_OFFSET}"),
    # -print-after shows a label by its name, and a node without a number by its address.
    "metadata": ("", r'(?:distinct )?!.+|".*"|<0x[0-9a-f]+>'),
    "intrinsic": ("", r"intrinsic\(.*\)"),
    "predicate": ("", r"(?:int|float)pred\(\w+\)"),
    "shufflemask": ("", r"shufflemask\(.*\)"),
    "dbg-instr-ref": ("", r"dbg-instr-ref\(.*\)"),
    "liveout": ("", r"liveout\(.*\)"),
    "lanemask": ("", r"lanemask\(.*\)"),
    "regmask": ("", r"<regmask.*>|CustomRegMask\(.*\)|\w*(?:csr|regs|mask)\w*"),
}
_OTHER = re.compile("|".join(f"({sigil}(?:{rest}))" for sigil, rest in KINDS.values()))
_KIND_NAMES = list(KINDS)
_INTEGER = re.compile(r"-?[0-9]+")
# Immediates that are printed as names: subregister indices, the operand groups of inline assembly,
# and what a target's formatter spells with a leading dot.
_NAMED_IMMEDIATE = re.compile(r"%subreg\.\w+|\$\d+:\[.*\]|\.[\w.]+")
_VIRTUAL = r"%(?!(?:bb|stack|fixed-stack|const|jump-table|subreg|ir|ir-block)\.)[-\w$]++"
_CLASS_AND_TYPE = r"(?:\s*:\s*(\w+))?(?:\s*\(tied-def \d+\))?(?:\s*\(([\w<> \t]+)\))?"
_REGISTER = re.compile(
    rf"((?:(?:{REGISTER_FLAGS})\s+)*+)(\$\w+|_|{_VIRTUAL})(?:\.(\w+))?{_CLASS_AND_TYPE}"
)
_ANNOTATION = re.compile(
    rf'"[^"\n]*"|(?:;|::).*|({_VIRTUAL})(?:\.\w+)?(?=\s*+[:(]){_CLASS_AND_TYPE}'
)
_STRING_OR_COMMENT = re.compile(r'("[^"]*")|/\*.*?(?:\*/|$)')
_TARGET_FLAGS = re.compile(r"target-flags\(([^()]*)\)\s*")
_PUNCTUATION = re.compile(r'"[^"]*"|/\*.*?(?:\*/|$)|::|!\{|[,=;()<>\[\]{}"]')
_HEAD = re.compile(rf"\s*(?:(?:{INSTRUCTION_FLAGS})\s+)*+([A-Za-z_]\w*+)(?:\s+|$)")
_TRAILER = re.compile(rf"(?:{_TRAILERS})\s")
_CLOSERS = {"(": ")", "<": ">", "[": "]", "!{": "}", "{": "}"}
# The bits of inline assembly's second operand, which -print-after shows as words.
_ASM_BITS = {"sideeffect": 1, "alignstack": 2, "attdialect": 0, "inteldialect": 4}
_ASM_BITS |= {"mayload": 8, "maystore": 16, "isconvergent": 32, "unwind": 64}
_ASM_GROUP = re.compile(
    r"(?:reguse|regdef|regdef-ec|clobber|imm|mem|func)(?::\w+)?(?:\s+(?:tiedto:\$\d+|foldable))*"
)


def annotations(line: str) -> Iterator[tuple[str, str, str]]:
    """Each virtual register that the line shows with a class or a type, and those two."""
    code = _STRING_OR_COMMENT.sub(r"\1", line) if "/*" in line else line
    return (found for found in _ANNOTATION.findall(code) if found[0])


class InstructionReader:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._operand = Memo(self._flagged_operand).__getitem__

    def read(self, line: str, virtual: VirtualRegisters) -> Inst:
        defs, parts = _split(line)
        if not (head := _HEAD.match(parts[0])):
            raise BadInputError(f"expected an opcode, not {quoted(parts[0])}")
        opcode = self._names.opcode(head[1])
        parts[0] = parts[0][head.end() :]
        uses = [] if parts == [""] else _without_trailers(parts)
        operands = [self._definition(text) for text in defs]
        if opcode == "CFI_INSTRUCTION" and uses:
            operands.append(Operand("cfi", ", ".join(uses)))
        else:
            first = uses[0] if uses else ""
            is_asm = opcode.startswith("INLINEASM")
            if is_asm and first.startswith("&") and first.endswith("]"):
                uses[:1] = _asm_string_and_bits(first)
            operands += map(self._asm_operand if is_asm else self._operand, uses)
        if VIRTUAL_PREFIX in line:
            operands = [_completed(each, virtual) for each in operands]
        return Inst(opcode, tuple(operands), "mi", NO_PREFIXES)

    def _asm_operand(self, text: str) -> Operand:
        """From LLVM 23 on, the immediates of inline assembly are printed as words."""
        if text and _ASM_BITS.keys() >= set(text.split()):
            return Operand("imm", sum(_ASM_BITS[word] for word in set(text.split())))
        return Operand("imm", text) if _ASM_GROUP.fullmatch(text) else self._operand(text)

    def _definition(self, text: str) -> Operand:
        if not _REGISTER.fullmatch(text):
            raise BadInputError(f"expected a register left of `=`, not {quoted(text)}")
        return self._operand(f"def {text}")

    def _flagged_operand(self, text: str) -> Operand:
        if flags := _TARGET_FLAGS.match(text):
            return structs.replace(self._parse(text[flags.end() :]), target_flags=flags[1])
        return self._parse(text)

    def _parse(self, text: str) -> Operand:
        if found := _REGISTER.fullmatch(text):
            return self._register(*found.groups())
        if _INTEGER.fullmatch(text):
            return Operand("imm", immediate(text))
        if _NAMED_IMMEDIATE.fullmatch(text):
            return Operand("imm", text)
        if (found := _OTHER.fullmatch(text)) and found.lastindex:
            return Operand(_KIND_NAMES[found.lastindex - 1], text)
        if not text:
            raise BadInputError("an operand is missing beside a comma")
        hint = f"; a register is written ${text.lower().lstrip('%')}"
        is_register = self._names.find_register(text.lower().lstrip("%"))
        raise BadInputError(f"{quoted(text)} is not a MIR operand{hint if is_register else ''}")

    def _register(
        self, flags: str, name: str, sub: str | None, reg_class: str | None, type: str | None
    ) -> Operand:
        words = flags.split()
        implicit = "implicit" in words or "implicit-def" in words
        is_def = "def" in words or "implicit-def" in words
        if name.startswith(VIRTUAL_PREFIX):
            reg_class = "" if reg_class == "_" else reg_class
        else:
            name = NO_REGISTER if name in ("_", "$noreg") else self._names.register(name[1:])
            reg_class = type = ""
        return Operand(
            "reg",
            name,
            implicit,
            is_def,
            type,
            reg_class,
            sub or "",
            undef="undef" in words,
            internal="internal" in words,
        )


def _completed(operand: Operand, virtual: VirtualRegisters) -> Operand:
    """With the class and type that other mentions of a virtual register show."""
    if operand.type is not None and operand.reg_class is not None:
        return operand
    reg_class, type = virtual.get(str(operand.value), (None, None))
    if operand.reg_class is not None:
        reg_class, type = operand.reg_class, type if reg_class == operand.reg_class else ""
    return structs.replace(operand, reg_class=reg_class, type=operand.type or type)


def _split(line: str) -> tuple[list[str], list[str]]:
    """The comma-separated parts left and right of `=`, without comments and memory operands."""
    defs: list[str] = []
    parts: list[str] = []
    closers: list[str] = []
    held, start, end = "", 0, len(line)
    for found in _PUNCTUATION.finditer(line):
        mark = found[0]
        if closers and mark == closers[-1]:
            closers.pop()
        elif closers and mark in (",", "=", ";", "::"):
            continue
        elif mark == "," or (mark == "=" and not defs):
            parts.append((held + line[start : found.start()]).strip())
            held, start = "", found.end()
            if len(parts) > MAX_OPERANDS:
                raise BadInputError(f"an instruction has more than {MAX_OPERANDS:,} operands")
            if mark == "=":
                if not _REGISTER.fullmatch(parts[0]) and _TRAILER.search(parts[-1]):
                    return defs, parts  # A trailer's node, printed with its definition.
                defs, parts = parts, []
        elif not closers and mark in (";", "::", "{"):
            end = found.start()
            if mark == "{" and line[found.end() :].partition(";")[0].strip():
                raise BadInputError("put each member of a bundle on a line of its own")
            break
        elif mark in _CLOSERS:
            closers.append(_CLOSERS[mark])
            if len(closers) > MAX_NESTING:
                raise BadInputError(f"brackets nest more than {MAX_NESTING} deep")
        elif mark.startswith("/*") and mark.endswith("*/", 2):
            held, start = held + line[start : found.start()], found.end()
        elif len(mark) == 1 or mark.startswith("/*"):
            raise BadInputError(f"unmatched {quoted(mark)}")
    if closers:
        raise BadInputError(f"missing `{closers[-1]}`")
    parts.append((held + line[start:end]).strip())
    return defs, parts


def _without_trailers(parts: list[str]) -> list[str]:
    for index, part in enumerate(parts):
        if _TRAILER.match(part):
            return parts[:index]
    return parts


def _asm_string_and_bits(text: str) -> list[str]:
    string = text[: text.rfind('"') + 1] or text.partition(" [")[0]
    words = text[len(string) :].replace("[", " ").replace("]", " ").split()
    if unknown := set(words) - set(_ASM_BITS):
        raise BadInputError(f"unknown property {quoted(min(unknown))} of inline assembly")
    return [string, str(sum(_ASM_BITS[word] for word in set(words)))]


def format_inst(inst: Inst) -> str:
    operands = inst.operands
    leading = (i for i, each in enumerate(operands) if not each.is_def or each.implicit)
    count = next(leading, len(operands))
    defs = ", ".join(_spell(each).removeprefix("def ") for each in operands[:count])
    uses = ", ".join(map(_spell, operands[count:]))
    return f"{defs}{' = ' if defs else ''}{inst.opcode} {uses}".rstrip()


def _spell(operand: Operand) -> str:
    text = str(operand.value)
    if operand.kind == "reg":
        text = _spell_register(operand)
    elif operand.kind in KINDS and not text.startswith(sigil := KINDS[operand.kind][0]):
        text = sigil + text
    return f"target-flags({operand.target_flags}) {text}" if operand.target_flags else text


def _spell_register(operand: Operand) -> str:
    name, sub = str(operand.value), operand.sub_register and f".{operand.sub_register}"
    if name.startswith(VIRTUAL_PREFIX):
        reg_class = "" if operand.reg_class is None else f":{operand.reg_class or '_'}"
        text = name + sub + reg_class + (f"({operand.type})" if operand.type else "")
    else:
        text = f"${name.lower() or 'noreg'}{sub}"
    if operand.undef:
        text = f"undef {text}"
    if operand.internal:
        text = f"internal {text}"
    if operand.implicit:
        return f"implicit{'-def' if operand.is_def else ''} {text}"
    return f"def {text}" if operand.is_def else text
