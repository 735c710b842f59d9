"""The macro fusions of a model: which CPUs have them, and their meaning in `logic`.

A fusion exists for MachineInstr only, so every condition here is in that form.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from schedpred import ast, logic
from schedpred.logic import FALSE, FIRST, TRUE, Expr, all_of, any_of
from schedpred.sema.lowering import Lowering

Position = Literal["first", "second"]
POSITIONS: tuple[Position, ...] = ("first", "second")
# Where each instruction's operands begin in a condition on a pair.
BASES: Mapping[Position, int] = {"first": FIRST, "second": 0}

_TARGETS_WITH_CPP_FUSIONS = ("AArch64", "AMDGPU", "ARM", "PPC", "X86")
# The opcodes for which a target's C++ may override findCommutedOpIndices.
_OWN_COMMUTING = dict.fromkeys(("AMDGPU", "Mips", "PPC", "X86"), ".*") | {
    "RISCV": "(Pseudo|TH_|QC_).*"
}


class FusionTest(Struct, frozen=True):
    """One entry of a fusion's Predicates. A `Both` with an MCInstPredicate gives two."""

    node: ast.FusionPredicateBase
    # None if it reads both instructions.
    position: Position | None

    @property
    def predicate(self) -> ast.MCInstPredicate | None:
        return self.node.predicate if isinstance(self.node, ast.InstructionTest) else None

    @property
    def label(self) -> str:
        return self.node.record or repr(self.node)

    @property
    def reads_first(self) -> bool:
        """Pasted C++ is left to test for a null FirstMI itself."""
        exempt = isinstance(self.node, ast.WildcardPred | ast.FusionPredicateWithCode)
        return self.position != "second" and not exempt

    def registers_read(self, position: Position) -> list[int]:
        """The operands of one instruction that a TieReg, a SameReg or OneUse reads."""
        node = self.node
        if isinstance(node, ast.TieReg):
            return [node.first if position == "first" else node.second]
        if self.position == position and isinstance(node, ast.RegisterTest):
            return [node.first, node.second]
        return [0] if self.position == position and isinstance(node, ast.OneUsePred) else []

    @property
    def has_meaning(self) -> bool:
        known = ast.WildcardPred | ast.OneUsePred | ast.FusionPredicateWithCode
        return isinstance(self.node, known | ast.InstructionTest | ast.RegisterTest)

    @property
    def may_return_true(self) -> bool:
        if not isinstance(self.node, ast.FusionPredicateWithCode):
            return False
        return bool(re.search(r"\breturn\b(?!\s*false\s*;)", self.node.code))


class BoundFusion:
    def __init__(self, node: ast.FusionBase, lowering: Lowering) -> None:
        self.node = node
        self.name = node.record_name
        self.feature = node.name
        self.lowering = lowering
        self.target = lowering.target
        self._conditions: dict[tuple[str | None, str], Expr] = {}
        self._opcodes: dict[Position, Sequence[str]] = {}

    @cached_property
    def tests(self) -> list[FusionTest]:
        tests = []
        for node in self.node.tests():
            own = [each for each in POSITIONS if node.target.instruction in (each, "both")]
            if len(own) == 1 or isinstance(node, ast.InstructionTest):
                tests += [FusionTest(node, each) for each in own]
            else:
                tests.append(FusionTest(node, None))
        return tests

    @cached_property
    def is_commutable(self) -> bool:
        if self.node.is_commutable is None and isinstance(self.node, ast.SingleFusion):
            return "isCommutable" in self.target.opcodes[str(self.node.second_inst)].attributes
        return bool(self.node.is_commutable)

    def commutes(self, opcode: str) -> bool:
        """Whether the fusion's register tests also try a commuted operand of this opcode."""
        return self.is_commutable and "isCommutable" in self.target.opcodes[opcode].attributes

    def has_own_commuting(self, opcode: str) -> bool:
        return bool(re.fullmatch(_OWN_COMMUTING.get(self.target.name, ""), opcode))

    def condition(self, first: str | None, second: str) -> Expr:
        """For a pair of these opcodes. `first` None is the scheduler's null FirstMI."""
        if (first, second) not in self._conditions:
            rest: Expr = TRUE
            for test in reversed(self.tests):
                passes = self.passes(test, first, second)
                if first is None and isinstance(test.node, ast.WildcardPred):
                    rest = passes
                elif test.may_return_true:
                    assert isinstance(passes, logic.Opaque)
                    returns_true = logic.Opaque(f"returns true: {passes.code}")
                    rest = any_of([returns_true, all_of([passes, rest])])
                else:
                    rest = all_of([passes, rest])
            self._conditions[first, second] = rest
        return self._conditions[first, second]

    def passes(self, test: FusionTest, first: str | None, second: str) -> Expr:
        """Where this test does not return false. With no first instruction, its reads pass."""
        node = test.node
        if isinstance(node, ast.WildcardPred):
            return logic.const(first is not None or node.return_value)
        if isinstance(node, ast.FusionPredicateWithCode):
            code = " ".join(node.code.split())
            given = self.lowering.meanings.fusion_code.items()
            meaning = next((each for key, each in given if key.split() == code.split()), None)
            return logic.PairOpaque(code, pair_function=meaning)
        if not test.has_meaning:
            return logic.Opaque(repr(node))
        if first is None and test.reads_first:
            return TRUE
        opcode = first if test.position == "first" else second
        assert opcode is not None
        base = BASES[test.position or "second"]
        if test.predicate is not None:
            return logic.shifted(self.lowering.lower(test.predicate, opcode, "mi"), base)
        if isinstance(node, ast.TieReg):
            return self._same_register(FIRST + node.first, opcode, base, node.second)
        if isinstance(node, ast.RegisterTest):
            same = self._same_register(base + node.first, opcode, base, node.second)
            return any_of([logic.IsVirtual(base + node.first), same])
        return any_of([logic.Not(logic.IsVirtual(FIRST)), logic.HasOneUse(FIRST)])

    def _same_register(self, other: int, opcode: str, base: int, index: int) -> Expr:
        """Operand `other` of the pair is `index` of this opcode, or what commutes with that."""

        def same_as(own: int) -> Expr:
            low, high = sorted((other, base + own))
            return logic.IsKind(low, "reg") if low == high else logic.SameReg(low, high)

        shape = self.target.opcodes[opcode]
        if not self.commutes(opcode):
            return same_as(index)
        if self.has_own_commuting(opcode):
            partners = (
                each for each in range(shape.num_defs, len(shape.operands)) if each != index
            )
            call = "findCommutedOpIndices pairs operands {} and {}".format
            commuted = (
                all_of([same_as(each), logic.Opaque(call(index, each), base=base)])
                for each in partners
            )
            return any_of([same_as(index), *commuted])
        inputs = shape.num_defs, shape.num_defs + 1
        if index not in inputs:
            return same_as(index)
        partner = inputs[1 - inputs.index(index)]
        return any_of(
            [same_as(index), all_of([logic.IsKind(base + index, "reg"), same_as(partner)])]
        )

    def opcodes(self, position: Position) -> Sequence[str]:
        """The opcodes that this instruction of a fused pair may have."""
        if position not in self._opcodes:
            required = takewhile(lambda test: not test.may_return_true, self.tests)
            self._opcodes[position] = self.opcodes_passing(required, position)
        return self._opcodes[position]

    def opcodes_without_first(self) -> Sequence[str]:
        """The opcodes for which the fusion may answer true to a null FirstMI."""

        def goes_on(test: FusionTest) -> bool:
            return not (test.may_return_true or isinstance(test.node, ast.WildcardPred))

        return self.opcodes_passing(takewhile(goes_on, self.tests), "second")

    def opcodes_passing(self, tests: Iterable[FusionTest], position: Position) -> Sequence[str]:
        found: Sequence[str] | None = None
        lower = self.lowering.lower
        for test in tests:
            if test.position == position and (predicate := test.predicate) is not None:
                if found is None and lower(predicate, None, "mi") == FALSE:
                    found = self.lowering.mentioned(predicate)
                if found is not None:
                    found = [each for each in found if lower(predicate, each, "mi") != FALSE]
        return list(self.target.opcodes) if found is None else found


class Fusions:
    def __init__(self, declared: Sequence[ast.FusionBase], lowering: Lowering) -> None:
        self._target = lowering.target
        unique = {each.identity: each for each in declared}.values()
        self.all = sorted((BoundFusion(each, lowering) for each in unique), key=lambda f: f.name)

    def __iter__(self) -> Iterator[BoundFusion]:
        return iter(self.all)

    def __len__(self) -> int:
        return len(self.all)

    def names(self) -> list[str]:
        return [name for each in self.all for name in (each.name, each.feature)]

    def find(self, name: str) -> BoundFusion | None:
        """By its record's name or its -mattr name."""
        return next((each for each in self.all if name in (each.name, each.feature)), None)

    def has_feature(self, switch: str) -> bool:
        return any(each.feature == switch.lstrip("+-") for each in self.all)

    def enabled(self, cpu: str | None, switches: Sequence[str] = ()) -> list[BoundFusion]:
        """On this CPU after these -mattr switches. Without a CPU, all start enabled."""
        if not self.all:
            return []
        target = self._target
        features = frozenset() if cpu is None else target.features_of(cpu)
        features |= {f.feature for f in self.all if cpu is None or cpu in f.node.enabled_on}
        for switch in switches:
            name = switch.lstrip("+-")
            if switch.startswith("-"):
                known = features & target.features.keys()
                features -= {name, *(each for each in known if name in target.implied_by([each]))}
            else:
                features |= target.implied_by([name]) if name in target.features else {name}
        return [each for each in self.all if each.feature in features]

    def cpus(self, fusion: BoundFusion) -> list[str]:
        return [cpu for cpu, enabled in self._by_cpu.items() if fusion in enabled]

    @cached_property
    def _by_cpu(self) -> Mapping[str, list[BoundFusion]]:
        return {cpu: self.enabled(cpu) for cpu in sorted(self._target.processors)}

    @cached_property
    def not_modelled(self) -> str:
        """Why LLVM may fuse more than these fusions say. Empty if it does not."""
        name = self._target.name
        if name in _TARGETS_WITH_CPP_FUSIONS:
            return f"not modelled: {name} defines its fusions in C++"
        # As in RISC-V before LLVM 18, or in a snapshot of format 1.
        if not self.all and any("fusion" in each for each in self._target.features):
            return f"not modelled: the model has no Fusion records for the features of {name}"
        return ""
