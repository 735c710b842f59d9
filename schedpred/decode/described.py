"""Reads and writes the assembly of a target that was described in Python, aliases included."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache

from schedpred.ast import signed
from schedpred.decode.batch import Decoded
from schedpred.decode.source import BadInputError, Source, quoted
from schedpred.instruction import Inst, Operand
from schedpred.support.errors import unknown_name
from schedpred.target.described import TAIL, DescribedTarget, Hole, Spelling
from schedpred.target.slots import Layouts, Slot

MAX_LINE = 1_000
_LABELS = re.compile(r"(?:\s*[\w.$]+:(?!\S*:))*\s*")
# These add, drop or change instructions, so passing over them would give wrong answers.
_EXPANDING = re.compile(r"\.(macro|rept|irpc?|if\w*|include|inst|insn|set|equ|equiv|req)\b", re.I)
_OPERAND = r"([^\s,()\[\]{}]+?(?:\s*[-+]\s*\w+)?)"
_NUMBER = re.compile(r"([-+]?)(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]*)", re.I | re.A)
_SYMBOL = re.compile(r"([A-Za-z_.][\w.$@]*|\d+[bf])(\s*[-+]\s*\w+)?")


def read_assembly(
    source: Source, target: DescribedTarget, lines: Iterable[str]
) -> Iterator[tuple[int, Decoded]]:
    """Each instruction with its line number. Bad lines are reported to `source`."""
    assemble = lru_cache(maxsize=1 << 16)(_assembler(target).assemble)
    for number, line in enumerate(lines, 1):
        code = line.partition(target.comment)[0].strip()
        try:
            if len(code) > MAX_LINE:
                raise BadInputError(f"the line is longer than {MAX_LINE:,} characters")
            text = _LABELS.sub("", code, count=1)
            if directive := _EXPANDING.match(text):
                raise BadInputError(f"{directive[0]} is not supported on a Python target")
            if text and not text.startswith("."):
                yield number, Decoded(assemble(text), text)
        except BadInputError as error:
            source.report(number, f"{quoted(code)}: {error}")


def write_assembly(target: DescribedTarget, inst: Inst) -> str | None:
    """The first spelling that reads back as this MCInst, if there is one."""
    infos = target.opcodes[inst.opcode].operands

    def text(operand: Operand, type_name: str = "") -> str:
        if operand.kind == "reg":
            return target.registers[str(operand.value)].asm_name if operand.value else ""
        names = target.immediate_names.get(type_name, {})
        return next((name for name in names if names[name] == operand.value), str(operand.value))

    if inst.form != "mc":
        return None
    texts = [text(operand, info.type) for operand, info in zip(inst.operands, infos, strict=False)]
    tail = ", ".join(map(text, inst.operands[len(infos) :]))
    for spelling in (each for each in target.spellings if each.opcode == inst.opcode):
        holes = {Hole(TAIL): tail, **dict(zip(spelling.operands, texts, strict=False))}
        pieces = (
            holes.get(each, "") if isinstance(each, Hole) else each for each in spelling.pieces
        )
        line = " ".join("".join(pieces).split()).rstrip(",")
        with suppress(BadInputError):
            read = _assembler(target).assemble(line)
            if (read.opcode, read.operands) == (inst.opcode, inst.operands):
                return line
    return None


def _assembler(target: DescribedTarget) -> "_Assembler":
    # Kept with the target: a test file asks for one line at a time.
    assembler: _Assembler = vars(target).get("assembler") or _Assembler(target)
    vars(target)["assembler"] = assembler
    return assembler


@cache
def _pattern(pieces: tuple[str | Hole, ...]) -> re.Pattern[str]:
    """One group for each hole. Blanks are free, except that they separate words."""
    tokens: list[str | Hole] = []
    for piece in pieces:
        tokens += [piece] if isinstance(piece, Hole) else re.findall(r"\w+|\s*,\s*|\s+|.", piece)
    parts = [""]
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token == Hole(TAIL):
            # An empty tail takes its separator with it.
            separator = parts.pop() if str(before).strip() in ("", ",") else ""
            parts.append(f"(?:{separator}(.+?))?")
        elif isinstance(token, Hole):
            parts.append(_OPERAND)
        elif token.isspace():
            parts.append(r"\s++" if _is_word(before) and _is_word(after) else r"\s*+")
        elif _is_word(token):
            parts.append(re.escape(token))
        else:
            parts.append(rf"\s*+{re.escape(token.strip())}\s*+")
    return re.compile("".join(parts), re.I)


def _is_word(token: str | Hole) -> bool:
    return isinstance(token, Hole) or bool(re.match(r"\w", token))


def _outline(spelling: Spelling) -> str:
    return "".join(f"${p.name}" if isinstance(p, Hole) else p for p in spelling.pieces)


class _Assembler:
    def __init__(self, target: DescribedTarget) -> None:
        self._target = target
        self._layouts = Layouts(target, target.meanings)
        self._registers: dict[str, list[str]] = {}
        for register, names in target.register_spellings.items():
            for name in names:
                self._registers.setdefault(name, []).append(register)
        # By first word; under "" where an operand is part of that word.
        self._spellings: dict[str, list[Spelling]] = {"": []}
        for spelling in target.spellings:
            if "isCodeGenOnly" not in target.opcodes[spelling.opcode].attributes:
                word = re.match(r"\w++(?!\$)|", _outline(spelling).lower())
                self._spellings.setdefault(word[0] if word else "", []).append(spelling)

    def assemble(self, text: str) -> Inst:
        word = re.split(r"\W", text.lower(), maxsplit=1)[0]
        named = self._spellings.get(word, []) if word else []
        reasons: list[str] = []
        for spelling in (*named, *self._spellings[""]):
            if match := _pattern(spelling.pieces).fullmatch(text):
                try:
                    return self._build(spelling, match.groups())
                except BadInputError as error:
                    reasons.append(str(error))
        if not named:
            hint = unknown_name("mnemonic", word, filter(None, self._spellings))
            raise BadInputError("; or ".join(dict.fromkeys([hint, *reasons])))
        expected = " or ".join(f"`{_outline(each)}`" for each in named)
        raise BadInputError(", and ".join(dict.fromkeys(reasons)) or f"expected {expected}")

    def _build(self, spelling: Spelling, groups: tuple[str | None, ...]) -> Inst:
        texts: dict[Hole, str] = {}
        holes = (piece for piece in spelling.pieces if isinstance(piece, Hole))
        for hole, text in zip(holes, groups, strict=True):
            if texts.setdefault(hole, text or "").lower() != (text or "").lower():
                raise BadInputError(f"both places of ${hole.name} must hold the same")
        layout = self._layouts.of(spelling.opcode, "mc", sure=False)
        infos = self._target.opcodes[spelling.opcode].operands
        operands: list[Operand | str | int] = [
            self._operand(texts[value], slot, info.type) if isinstance(value, Hole) else value
            for value, slot, info in zip(spelling.operands, layout.slots, infos, strict=True)
        ]
        if layout.tail and (tail := texts.get(Hole(TAIL))):
            operands += [self._operand(text.strip(), layout.tail, "") for text in tail.split(",")]
        inst = Inst.of(spelling.opcode, *operands)
        for operand, slot in zip(inst.operands, layout.slots, strict=False):
            if slot.tied_to is not None and (other := inst.operands[slot.tied_to]) != operand:
                raise BadInputError(f"{other} and {operand} are tied, and must be the same")
        return inst

    def _operand(self, text: str, slot: Slot, type_name: str) -> Operand:
        registers = self._registers.get(text.lower(), [])
        for register in registers if "reg" in slot.kinds else ():
            if slot.registers is None or register in slot.registers:
                return Operand("reg", register)
        if "imm" not in slot.kinds:
            raise BadInputError(f"{text} is no {slot.reg_class or 'allowed'} register")
        value = self._target.immediate_names.get(type_name, {}).get(text.lower(), _number(text))
        if value is None:
            if "expr" in slot.kinds and not registers and _SYMBOL.fullmatch(text):
                return Operand("expr", "".join(text.split()))
            raise BadInputError(f"{text} is not an immediate")
        if not any(low <= value <= high for low, high in slot.values):
            low, high = slot.values[0][0], slot.values[-1][1]
            step = f" in steps of {slot.values[1][0] - low}" if len(slot.values) > 1 else ""
            raise BadInputError(f"{text} is not within {low} to {high}{step}")
        return Operand("imm", value)


def _number(text: str) -> int | None:
    """As LLVM's assemblers read it: a leading 0 means octal, and 64 bits wrap around."""
    if not (match := _NUMBER.fullmatch(text)):
        return None
    sign, digits = match.groups()
    value = int(sign + digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
    return signed(value) if value < 1 << 64 else value
