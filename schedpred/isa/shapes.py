"""From an instruction's declaration to its shape: ties, type variables and attributes."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from schedpred.ast import names_in
from schedpred.isa.declarations import InstructionDeclaration, Problems
from schedpred.isa.flattening import FlatOperand, Flattener
from schedpred.isa.operands import AnyOperand, Derived, TypeVar
from schedpred.target.description import OperandInfo, Shape

# The bits of TableGen's `Instruction` that say what an instruction is.
ATTRIBUTES = """
    canFoldAsLoad hasCtrlDep hasDelaySlot hasExtraDefRegAllocReq hasExtraSrcRegAllocReq
    hasNoSchedulingInfo hasPostISelHook hasSideEffects isAdd isAsCheapAsAMove isAsmParserOnly
    isAuthenticated isBarrier isBitcast isBranch isCall isCodeGenOnly isCommutable isCompare
    isConvergent isConvertibleToThreeAddress isEHScopeReturn isExtractSubreg isIndirectBranch
    isInsertSubreg isMeta isMoveImm isMoveReg isNotDuplicable isPreISelOpcode isPredicable isPseudo
    isReMaterializable isRegSequence isReturn isSelect isTerminator isTrap mayLoad
    mayRaiseFPException mayStore usesCustomInserter variadicOpsAreDefs
"""


class Signature(Struct, frozen=True):
    declared: InstructionDeclaration
    shape: Shape
    flats: Sequence[FlatOperand]


def select(name: str, operands: Sequence[OperandInfo]) -> list[int]:
    """The operand of this name, or all parts of the compound one."""
    whole = [i for i, each in enumerate(operands) if each.names[0].partition(".")[0] == name]
    return whole or [i for i, each in enumerate(operands) if name in each.names]


def no_such_operand(opcode: str, name: str, operands: Sequence[OperandInfo]) -> str:
    listed = ", ".join(each.names[0] for each in operands) or "none"
    return f"{opcode} has no operand {name!r}; it has {listed}"


class SignatureBuilder:
    def __init__(self, flattener: Flattener, attributes: Iterable[str], problems: Problems) -> None:
        self._flattener = flattener
        self._attributes = dict.fromkeys([*ATTRIBUTES.split(), *attributes])
        self._problems = problems

    def signature(self, declared: InstructionDeclaration) -> Signature:
        problems, flattener = self._problems, self._flattener
        outs = [flat for field in declared.outs for flat in flattener.flatten(field)]
        flats = [*outs, *(flat for field in declared.ins for flat in flattener.flatten(field))]
        for name in {each.name for each in declared.outs} & {each.name for each in declared.ins}:
            problems.add(f"{declared.name} has two operands named {name!r}", declared)
        if declared.variadic is not False:
            tail = AnyOperand("variable_ops") if declared.variadic is True else declared.variadic
            flattener.add_tail(declared.name, len(flats), tail, declared)
        operands = _with_short_names([flat.info for flat in flats])
        self._number_type_variables(declared, flats, operands)
        self._tie(declared, operands, len(outs))
        self._clobber(declared, operands, len(outs))
        shape = Shape(
            tuple(operands),
            len(outs),
            declared.variadic is not False,
            self._attributes_of(declared),
            problems.known("register", names_in(declared.defs), flattener.registers, declared),
            problems.known("register", names_in(declared.uses), flattener.registers, declared),
            group=declared.group,
        )
        return Signature(declared, shape, flats)

    def _attributes_of(self, declared: InstructionDeclaration) -> frozenset[str]:
        values = {each.name: each.value for each in declared.attributes}
        for name in self._problems.known("attribute", values, self._attributes, declared):
            if not isinstance(values[name], bool):
                self._problems.add(f"{name} takes True or False", declared)
        return frozenset(name for name, value in values.items() if value is True)

    def _number_type_variables(
        self,
        declared: InstructionDeclaration,
        flats: Sequence[FlatOperand],
        operands: list[OperandInfo],
    ) -> None:
        """The controlling variable is 0, and the others follow in the order of their operands."""
        used = [flat.declared for flat in flats if isinstance(flat.declared, TypeVar)]
        first = [] if declared.controlling is None else [declared.controlling]
        if first and first[0] not in used:
            self._problems.add(f"no operand of {declared.name} has type {first[0].name}", declared)
        order = list(dict.fromkeys([*first, *used]))
        for index, flat in enumerate(flats):
            if isinstance(flat.declared, TypeVar):
                variable = order.index(flat.declared)
                operands[index] = structs.replace(operands[index], type_var=variable)
            elif isinstance(flat.declared, Derived) and [flat.declared.of] != order[:1]:
                self._problems.add(
                    f"{flat.info.names[0]} of {declared.name} is derived from "
                    f"{flat.declared.of.name}, which is not its controlling type variable",
                    declared,
                )

    def _select(
        self, declared: InstructionDeclaration, name: str, operands: list[OperandInfo]
    ) -> list[int]:
        if not (indices := select(name, operands)):
            self._problems.add(no_such_operand(declared.name, name, operands), declared)
        return indices

    def _tie(
        self, declared: InstructionDeclaration, operands: list[OperandInfo], num_defs: int
    ) -> None:
        for tie in declared.ties:
            sides = sorted(self._select(declared, n, operands) for n in (tie.first, tie.second))
            if not sides[0]:
                continue
            pairs = list(zip(*sides, strict=False))
            taken = {
                i
                for use, op in enumerate(operands)
                if op.tied_to is not None
                for i in (use, op.tied_to)
            }
            if len(sides[0]) != len(sides[1]):
                reason = "they have different numbers of parts"
            elif not all(result < num_defs <= source for result, source in pairs):
                reason = "a tie joins one of outs and one of ins"
            elif any(operands[index].kind != "reg" for pair in pairs for index in pair):
                reason = "only registers can be tied"
            elif taken & {index for pair in pairs for index in pair}:
                reason = "one of them is tied already"
            else:
                for result, source in pairs:
                    operands[source] = structs.replace(operands[source], tied_to=result)
                continue
            message = f"cannot tie {tie.first} and {tie.second} of {declared.name}: {reason}"
            self._problems.add(message, declared)

    def _clobber(
        self, declared: InstructionDeclaration, operands: list[OperandInfo], num_defs: int
    ) -> None:
        for name in names_in(declared.early_clobber):
            for index in self._select(declared, name, operands):
                if index >= num_defs:
                    message = f"{name} of {declared.name} is an input; only outs clobber early"
                    self._problems.add(message, declared)
                flags = operands[index].flags | {"early_clobber"}
                operands[index] = structs.replace(operands[index], flags=flags)


def _with_short_names(operands: list[OperandInfo]) -> list[OperandInfo]:
    """ "addr.base" is also "base", where no other operand could be meant."""
    paths = [each.names[0].split(".") for each in operands]
    uses = Counter(path[-1] for path in paths) + Counter(p[0] for p in paths if len(p) > 1)
    return [
        structs.replace(each, names=(*each.names, path[1]))
        if len(path) > 1 and uses[path[1]] == 1
        else each
        for each, path in zip(operands, paths, strict=True)
    ]
