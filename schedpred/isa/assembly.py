"""From assembly strings, in TableGen's AsmString syntax, to the spellings that `eval` matches."""

import re
from collections.abc import Mapping, Sequence

from schedpred.isa import declarations
from schedpred.isa.flattening import FlatOperand, Flattener
from schedpred.isa.operands import Compound
from schedpred.isa.shapes import Signature, no_such_operand, select
from schedpred.language.node import Node
from schedpred.target.described import TAIL, Hole, Spelling
from schedpred.target.description import Alias

Pieces = list[str | Hole]
_TOKEN = re.compile(
    r"\\(?P<escaped>.)|\$(?P<dollar>\$)|\$\{(?P<braced>[\w.]+)\}|\$(?P<hole>\w+|\.\.\.)|.", re.S
)


def variants(asm: str) -> list[Pieces]:
    """`{a|b}` chooses by variant, `$name` and `${name.part}` are holes, and `\\` escapes."""
    # Outside braces a segment has one alternative, which every variant takes.
    segments: list[list[Pieces]] = [[[]]]
    for token in _TOKEN.finditer(asm):
        braced = len(segments) % 2 == 0
        if token[0] == ("}" if braced else "{"):
            segments.append([[]])
        elif token[0] == "|" and braced:
            segments[-1].append([])
        elif name := token["hole"] or token["braced"]:
            segments[-1][-1].append(Hole(name))
        else:
            segments[-1][-1].append(token["escaped"] or token["dollar"] or token[0])
    if len(segments) % 2 == 0:
        raise ValueError(f"{asm!r} leaves a brace open; write \\{{ for a plain one")
    return [
        [
            piece
            for position, choices in enumerate(segments)
            for choice in (choices[variant : variant + 1] if position % 2 else choices)
            for piece in choice
        ]
        for variant in range(max(map(len, segments)))
    ]


def _as_text(pieces: Sequence[str | Hole], names: Mapping[Hole, str]) -> str:
    def text(piece: str | Hole) -> str:
        if isinstance(piece, Hole):
            return f"${{{names.get(piece, piece.name)}}}"
        return re.sub(r"[{}\\$]", r"\\\g<0>", piece)

    return re.sub(r"\$\{(\w+|\.\.\.)\}(?!\w)", r"$\1", "".join(map(text, pieces)))


class AsmMatcherBuilder:
    def __init__(self, flattener: Flattener, comment: str, problems: declarations.Problems) -> None:
        self.spellings: list[Spelling] = []
        self.assembly: dict[str, str] = {}
        self.aliases: list[Alias] = []
        self._flattener = flattener
        self._comment = comment
        self._problems = problems

    def add_instruction(self, signature: Signature) -> None:
        declared = signature.declared
        for spelling in self._spell(declared.asm, signature, {}, declared)[:1]:
            holes = reversed(list(enumerate(spelling.operands)))
            indices = {hole: str(index) for index, hole in holes if isinstance(hole, Hole)}
            self.assembly[declared.name] = _as_text(spelling.pieces, indices)

    def add_alias(self, alias: declarations.AliasDeclaration, signature: Signature) -> None:
        if not alias.asm.strip():
            self._problems.add("an alias needs assembly", alias)
        given = {each.operand: each.value for each in alias.operands}
        for spelling in self._spell(alias.asm, signature, given, alias)[:1]:
            operands = (f"${o.name}" if isinstance(o, Hole) else o for o in spelling.operands)
            self.aliases.append(
                Alias(_as_text(spelling.pieces, {}), spelling.opcode, tuple(operands))
            )

    def _spell(
        self, asm: str, signature: Signature, given: Mapping[str, object], node: Node
    ) -> list[Spelling]:
        try:
            found = [
                _OperandBinder(self._flattener, signature, pieces).spelling(given)
                for pieces in (variants(asm.strip()) if asm.strip() else ())
            ]
        except ValueError as error:
            self._problems.add(str(error), node)
            return []
        literals = (piece for each in found for piece in each.pieces if isinstance(piece, str))
        if any(self._comment in text for text in literals):
            message = f"{self._comment!r} starts a comment; choose another with Isa(comment=...)"
            self._problems.add(message, node)
        self.spellings += found
        return found


class _OperandBinder:
    """Binds each operand for one AsmString variant. Raises ValueError if one is ambiguous."""

    def __init__(self, flattener: Flattener, signature: Signature, pieces: Pieces) -> None:
        self._flattener = flattener
        self._signature = signature
        self._opcode = signature.declared.name
        self._operands = signature.shape.operands
        self._pieces = pieces
        self._values: dict[int, Hole | str | int] = {}
        # What stands for each hole that has been given a meaning.
        self._expansions: dict[Hole, Pieces] = {}
        if signature.shape.variadic:
            self._expansions[Hole(TAIL)] = [Hole(TAIL)]

    def spelling(self, given: Mapping[str, object]) -> Spelling:
        for name, value in given.items():
            self._give(name, value)
        for hole in self._pieces:
            if isinstance(hole, Hole) and not any(
                self._values.get(index) == hole for index in select(hole.name, self._operands)
            ):
                self._take_own_name(hole)
        pieces = [part for piece in self._pieces for part in self._expanded(piece)]
        operands = tuple(map(self._value, range(len(self._operands))))
        return Spelling(_joined(pieces), self._opcode, operands)

    def _expanded(self, piece: str | Hole) -> Pieces:
        return self._expansions[piece] if isinstance(piece, Hole) else [piece]

    def _select(self, name: str) -> list[int]:
        if not (indices := select(name, self._operands)):
            raise ValueError(no_such_operand(self._opcode, name, self._operands))
        return indices

    def _take_own_name(self, hole: Hole) -> None:
        """A hole fills the operand of its name too, unless the alias has filled that."""
        free = [i for i in select(hole.name, self._operands) if i not in self._values]
        if hole not in self._expansions and not free:
            self._select(hole.name)
            raise ValueError(f"${hole.name} is spelled, and {hole.name} is given another value")
        if free:
            self._give(hole.name, f"${hole.name}")

    def _give(self, name: str, value: object) -> None:
        indices = self._select(name)
        fields = (*self._signature.declared.outs, *self._signature.declared.ins)
        compound = next((each.type for each in fields if each.name == name), None)
        if isinstance(value, str) and value.startswith("$"):
            if (hole := Hole(value[1:])) not in self._pieces:
                raise ValueError(
                    f"the alias gives {name} the value {value}, which it does not spell"
                )
            holes, pieces = _expand_compound(compound, hole)
            if self._expansions.setdefault(hole, pieces) != pieces:
                raise ValueError(f"{value} stands for operands that are spelled differently")
            self._values.update(zip(indices, holes, strict=True))
        elif isinstance(compound, Compound):
            raise ValueError(f"{name} is a compound operand; give each of its parts a value")
        else:
            assert isinstance(value, str | int)
            if not self._fits(self._signature.flats[indices[0]], value):
                raise ValueError(f"operand {name} of {self._opcode} cannot hold {value!r}")
            self._values[indices[0]] = value

    def _fits(self, flat: FlatOperand, value: str | int) -> bool:
        if isinstance(value, int):
            ranges = flat.domain.values or ()
            within = any(isinstance(each, range) and value in each for each in ranges)
            return flat.info.kind == "any" or within
        members = self._flattener.classes.get(flat.info.reg_class, self._flattener.registers)
        return flat.info.kind != "imm" and (value in members if value else flat.domain.no_register)

    def _value(self, index: int) -> Hole | str | int:
        tied = [i for i, each in enumerate(self._operands) if each.tied_to == index]
        for source in (index, self._operands[index].tied_to, *tied):
            if source in self._values:
                return self._values[source]
        if (default := self._signature.flats[index].default) is None:
            name = self._operands[index].names[0]
            raise ValueError(
                f"the assembly leaves out {name} of {self._opcode}, which has no tie and no default"
            )
        return default


def _expand_compound(operand_type: object, hole: Hole) -> tuple[list[Hole], Pieces]:
    """A hole for each flattened operand of this type, and the assembly that holds them."""
    if not isinstance(operand_type, Compound):
        return [hole], [hole]
    parts = {Hole(each.name): Hole(f"{hole.name}.{each.name}") for each in operand_type.fields()}
    pieces = variants(operand_type.asm or ", ".join(f"${each.name}" for each in parts))[0]
    if {piece for piece in pieces if isinstance(piece, Hole)} != parts.keys():
        names = ", ".join(f"${each.name}" for each in parts)
        raise ValueError(f"the asm of {operand_type.name} must spell {names}, and no other operand")
    return list(parts.values()), [parts[p] if isinstance(p, Hole) else p for p in pieces]


def _joined(pieces: Pieces) -> tuple[str | Hole, ...]:
    joined: Pieces = []
    for piece in pieces:
        if isinstance(piece, str) and joined and isinstance(joined[-1], str):
            joined[-1] += piece
        else:
            joined.append(piece)
    return tuple(joined)
