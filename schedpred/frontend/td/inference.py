"""mayLoad, mayStore and hasSideEffects, where llvm-tblgen infers them from selection patterns.

An instruction that leaves one of the three unset takes the properties of the nodes in its first
pattern: its own, else the first `Pat` whose result is that instruction alone. Only the records are
needed, so this works with any llvm-tblgen that parses the tree.
"""

import re
from itertools import accumulate, product

from schedpred.frontend.td.records import Record, in_order
from schedpred.target.description import INFERRED_FLAGS

Flags = frozenset[str]
_NONE: Flags = frozenset()
_FLAG_OF_PROPERTY = {
    "SDNPMayLoad": "mayLoad",
    "SDNPMayStore": "mayStore",
    "SDNPSideEffect": "hasSideEffects",
}
_SPELLED = {flag: f"\n  bit {flag} = ".encode() for flag in INFERRED_FLAGS}
_NODE_CLASSES = frozenset(("SDPatternOperator", "ComplexPattern", "IntrRead", "IntrWrite"))
# What an intrinsic may do until its properties narrow that down.
_ANY_ACCESS = frozenset(product(("read", "write"), ("argument", "inaccessible", "other")))
_ALLOWED_BY = {
    "IntrNoMem": (),
    "IntrReadMem": ("read",),
    "IntrWriteMem": ("write",),
    "IntrArgMemOnly": ("argument",),
    "IntrInaccessibleMemOnly": ("inaccessible",),
    "IntrInaccessibleMemOrArgMemOnly": ("argument", "inaccessible"),
}
_PLACE_OF_LOCATION = {"ArgMem": "argument", "InaccessibleMem": "inaccessible"}
# An operator keeps its parenthesis, which tells it from a leaf.
_TOKEN = re.compile(rb"\([\w$]*|[\w$]+|\)")


class FlagInference:
    """Takes every record of a target, in any order."""

    def __init__(self) -> None:
        self._instructions: set[bytes] = set()
        # For those that leave a flag unset: their own pattern, and each flag as it is spelled.
        self._open: dict[bytes, tuple[bytes, dict[str, bytes]]] = {}
        self._patterns: list[Record] = []
        self._nodes: dict[bytes, Record] = {}
        self._guesses = True
        self._flags: dict[bytes, Flags | None] = {}
        self._results: dict[bytes, list[bytes]] = {}

    def add(self, record: Record) -> None:
        classes, body = record.classes, record.body
        if "Instruction" in classes:
            self._instructions.add(name := record.name.encode())
            bits = {
                flag: body[(at := body.find(mark) + len(mark)) : at + 1]
                for flag, mark in _SPELLED.items()
            }
            if b"?" in bits.values():
                self._open[name] = _field(body, b"list<dag> Pattern"), bits
        elif "Pattern" in classes:
            self._patterns.append(record)
        elif not _NODE_CLASSES.isdisjoint(classes):
            self._nodes[record.name.encode()] = record
        elif "InstrInfo" in classes:
            self._guesses = record.value("guessInstructionProperties") != 0

    def inferred(self) -> dict[str, tuple[str, ...]]:
        """For each opcode, the flags that it has although its record does not set them."""
        found = {name: self._of_pattern(own) for name, (own, _) in self._open.items()}
        waiting = {name for name, flags in found.items() if flags is None}
        selecting = {
            pattern.name: (pattern, made[0])
            for pattern in self._patterns
            if len(made := self._made_by(_field(pattern.body, b"list<dag> ResultInstrs"))) == 1
            and made[0] in waiting
        }
        for pattern in in_order(pattern for pattern, _ in selecting.values()):
            if found[name := selecting[pattern.name][1]] is None:
                found[name] = self._of_pattern(_field(pattern.body, b"dag PatternToMatch"))
        guess = frozenset(["hasSideEffects"]) if self._guesses else _NONE
        added = {
            name.decode(): tuple(
                flag
                for flag, bit in self._open[name][1].items()
                if bit == b"?" and flag in (guess if flags is None else flags)
            )
            for name, flags in found.items()
        }
        return {name: flags for name, flags in added.items() if flags}

    def _of_pattern(self, text: bytes) -> Flags | None:
        """None if there is no pattern. Further trees of a list only name what it clobbers."""
        trees = _trees(text)
        if not trees or any(token.lstrip(b"(") == b"null_frag" for t in trees for token in t):
            return None
        return self._of_tree(trees[0])

    def _of_tree(self, tree: list[bytes]) -> Flags | None:
        """None if a fragment in it has no alternative, which leaves nothing to match."""
        flags = _NONE
        for token in tree:
            if token not in self._flags:
                self._flags[token] = _NONE  # Ends the search in a fragment that names itself.
                self._flags[token] = self._of_node(token)
            if (more := self._flags[token]) is None:
                return None
            flags |= more
        return flags

    def _of_node(self, token: bytes) -> Flags | None:
        if (node := self._nodes.get(token.lstrip(b"("))) is None:
            return _NONE
        if "PatFrags" in node.classes:
            alternatives = map(self._of_tree, _trees(_field(node.body, b"list<dag> Fragments")))
            return next((flags for flags in alternatives if flags is not None), None)
        if "ComplexPattern" in node.classes and token.startswith(b"("):
            return _NONE  # llvm-tblgen reads its properties only where it is a leaf.
        properties = _FLAG_OF_PROPERTY.keys() & node.names("Properties")
        flags = frozenset(_FLAG_OF_PROPERTY[each] for each in properties)
        return flags | self._of_intrinsic(node) if "Intrinsic" in node.classes else flags

    def _of_intrinsic(self, intrinsic: Record) -> Flags:
        properties, accesses = intrinsic.names("IntrProperties"), set(_ANY_ACCESS)
        for name in properties:
            if (allowed := _ALLOWED_BY.get(name)) is not None:
                accesses = {each for each in accesses if not set(each).isdisjoint(allowed)}
            elif limit := self._nodes.get(name.encode()):
                kind = "read" if "IntrRead" in limit.classes else "write"
                places = [_PLACE_OF_LOCATION.get(each, each) for each in limit.names("MemLoc")]
                # The target's own locations count as what is left of memory.
                named = {each for each in places if each not in _PLACE_OF_LOCATION.values()}
                places += ["other"] if named else []
                accesses = {each for each in accesses if each[0] != kind or each[1] in places}
        kinds = {kind for kind, _ in accesses}
        holds = {
            "mayLoad": "read" in kinds,
            "mayStore": "write" in kinds,
            "hasSideEffects": accesses == _ANY_ACCESS or "IntrHasSideEffects" in properties,
        }
        return frozenset(flag for flag in holds if holds[flag])

    def _made_by(self, result: bytes) -> list[bytes]:
        """The instructions of a result pattern, also those inside its fragments."""
        made: list[bytes] = []
        for token in _TOKEN.findall(result):
            if token not in self._results:
                name = token.lstrip(b"(")
                self._results[token] = (
                    [name] if name != token and name in self._instructions else []
                )
                if (node := self._nodes.get(name)) and "PatFrags" in node.classes:
                    self._results[token] = self._made_by(_field(node.body, b"list<dag> Fragments"))
            made += self._results[token]
        return made


def _field(body: bytes, declaration: bytes) -> bytes:
    """A dag or a list of them. These hold no text, so they stay on their line."""
    return body.partition(b"\n  %b = " % declaration)[2].partition(b"\n")[0]


def _trees(text: bytes) -> list[list[bytes]]:
    """The tokens of each dag in a list."""
    tokens = _TOKEN.findall(text)
    if b"), (" not in text:
        return [tokens] if tokens else []
    depths = accumulate(each.startswith(b"(") - (each == b")") for each in tokens)
    ends = [place + 1 for place, depth in enumerate(depths) if depth == 0]
    return [tokens[start:end] for start, end in zip([0, *ends], ends, strict=False)]
