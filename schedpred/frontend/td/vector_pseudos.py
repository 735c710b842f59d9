"""RISC-V's tables from a real vector instruction to its pseudos, as llvm-mca searches them."""

from schedpred.frontend.td.records import Record
from schedpred.support.grouping import group_by
from schedpred.target.description import VectorPseudo

PSEUDO_CLASS = "RISCVVPseudo"
# Since LLVM 21, real indexed loads and stores have it, and their pseudos are found another way.
INDEXED_CLASS = "RISCVVXMemOpMC"
_STORES_BY_CLASS = {"RISCVVLX": 0, "RISCVVSX": 1, "RISCVVLXSEG": 0, "RISCVVSXSEG": 1}
# Whether it stores, its number of segments, whether it is ordered, and log2 of its index's width.
_Access = tuple[int, int, int, int]


class VectorPseudos:
    """Takes every instruction of a target."""

    def __init__(self) -> None:
        self._plain: list[tuple[str, VectorPseudo]] = []
        self._indexed: list[tuple[_Access, VectorPseudo]] = []
        self._accesses: dict[str, _Access] = {}

    def add(self, record: Record) -> None:
        if PSEUDO_CLASS not in record.classes and INDEXED_CLASS not in record.classes:
            return

        def number(field: str) -> int:
            value = record.value(field) if f" {field} = ".encode() in record.body else 0
            return value if isinstance(value, int) else 0

        if INDEXED_CLASS in record.classes:
            access = number("IsStore"), number("NF"), number("IsOrdered"), number("Log2EEW")
            self._accesses[record.name] = access
            return
        if record.name.endswith("_MASK"):
            return  # Its twin without a mask has the same key, and comes first.
        if b" IncludeInInversePseudoTable = 0;" not in record.body:
            pseudo = VectorPseudo(record.name, number("VLMul"), number("SEW"))
            self._plain.append((record.text("BaseInstr"), pseudo))
        for kind in _STORES_BY_CLASS.keys() & record.classes:
            access = _STORES_BY_CLASS[kind], number("NF"), number("Ordered"), number("Log2SEW")
            pseudo = VectorPseudo(
                record.name, number("LMUL"), 0, 1 << access[3], number("IndexLMUL")
            )
            self._indexed.append((access, pseudo))

    def by_opcode(self) -> dict[str, tuple[VectorPseudo, ...]]:
        indexed = group_by(self._indexed)
        found = dict(group_by(self._plain))
        found |= {opcode: indexed.get(access, []) for opcode, access in self._accesses.items()}
        return {opcode: _first_of_each_key(pseudos) for opcode, pseudos in found.items()}


def _first_of_each_key(pseudos: list[VectorPseudo]) -> tuple[VectorPseudo, ...]:
    """Rows with one key are in the order of their names, and a search finds the first."""
    first: dict[tuple[int, int, int], VectorPseudo] = {}
    for each in sorted(pseudos, key=lambda pseudo: pseudo.name):
        first.setdefault((each.lmul, each.sew, each.index_lmul), each)
    return tuple(first.values())
