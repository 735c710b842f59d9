"""Where llvm-tblgen builds something other than what a declaration says.

`check` reports these forms, and the TableGen export avoids or refuses them. The order of several
variants on one opcode is in `tblgen_order`.
"""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct, structs

from schedpred import ast
from schedpred.instruction import FORMS, Form
from schedpred.language.node import Node, walk
from schedpred.language.vocabulary import longhand
from schedpred.sema.binding import BoundModel
from schedpred.support.grouping import group_by
from schedpred.target.description import Target

_IGNORE_NEGATION = (
    ast.CheckFunctionPredicate
    | ast.CheckFunctionPredicateWithTII
    | ast.CheckNonPortable
    | ast.CheckPseudo
)
_NUMERIC = ast.CheckImmOperand | ast.CheckImmOperandLT | ast.CheckImmOperandGT
_COMPARISONS = (
    _NUMERIC
    | ast.CheckImmOperand_s
    | ast.CheckRegOperand
    | ast.CheckSameRegOperand
    | ast.CheckNumOperands
)


class Miscompile(Struct, frozen=True):
    # What must change, and the declaration whose C++ it is part of.
    node: Node
    holder: Node
    forms: tuple[Form, ...]
    # Completes "llvm-tblgen ...".
    effect: str
    remedy: str


def fits_32_bits(value: int) -> bool:
    return -(1 << 31) <= ast.signed(value) < 1 << 31


def needs_parentheses(code: str) -> bool:
    """Whether `x == code` would not compare x with all of the code."""
    groups = 1
    while groups:
        code, groups = re.subn(r"\([^()]*\)", "", code)
    return bool(re.search(r"[|&^?,=]", code))


def by_namespace(target: Target, opcodes: Iterable[str]) -> list[list[str]]:
    """The lists that one CheckOpcode each can take."""
    return list(group_by((target.opcodes[each].namespace, each) for each in opcodes).values())


def loses_negation(predicate: ast.MCInstPredicate, negated: bool = True) -> bool:
    """Whether a CheckNot around this predicate would be dropped, in either form."""
    if isinstance(predicate, ast.CheckNot):
        return loses_negation(predicate.predicate, not negated)
    if isinstance(predicate, ast.CheckPredicateSequence) and len(predicate.predicates) == 1:
        return loses_negation(predicate.predicates[0], negated)
    return negated and isinstance(predicate, _IGNORE_NEGATION)


def miscompiles(model: BoundModel) -> Iterator[Miscompile]:
    """One for each faulty node and each declaration that holds it."""
    for holder in model.nodes:
        if (condition := expanded_in(holder)) is not None:
            yield from _in_condition(condition, holder)
            yield from _in_opcode_lists(model, condition, holder)
        if isinstance(holder, ast.InstructionEquivalenceClass):
            yield from _in_mask(model, holder)
        if isinstance(holder, ast.STIPredicateDecl):
            yield from _in_delegates(model, holder)


def in_fusion_test(
    model: BoundModel, predicate: ast.MCInstPredicate, test: ast.FusionPredicateBase
) -> Iterator[Miscompile]:
    """llvm-tblgen writes `if (NEGATED PREDICATE) return false;`, for MachineInstr only."""
    expansion = _Expansion("mi", test)
    expansion.negated(predicate, test)
    yield from expansion.faults
    yield from _in_opcode_lists(model, predicate, test)


def expanded_in(holder: Node) -> ast.Condition | None:
    """The condition that llvm-tblgen writes out for this declaration, if any."""
    match holder:
        case ast.TIIPredicate():
            return holder.body
        case ast.STIPredicateDecl():
            return holder.default
        case ast.InstructionEquivalenceClass() | ast.SchedVar():
            return holder.predicate
    return None


def as_built(condition: ast.Condition, form: Form) -> ast.Condition:
    """What llvm-tblgen's C++ tests, on operands of the kinds it assumes. Calls stay calls.

    An `UnknownPredicate` stands for C++ that does not compile or that no predicate expresses.
    """
    return _Expansion(form, condition).of(condition)


def _in_condition(condition: ast.Condition, holder: Node) -> Iterator[Miscompile]:
    found: dict[tuple[int, str], Miscompile] = {}
    for form in FORMS:
        expansion = _Expansion(form, holder)
        expansion.of(condition)
        for each in expansion.faults:
            earlier = found.get(key := (each.node.identity, each.effect))
            forms = tuple(dict.fromkeys([*(earlier.forms if earlier else ()), form]))
            found[key] = structs.replace(each, forms=forms)
    yield from found.values()


class _Expansion:
    """Follows llvm-tblgen, which hands a pending negation down for each leaf to apply."""

    def __init__(self, form: Form, holder: Node) -> None:
        self._form = form
        self._holder = holder
        self._in_variant = isinstance(holder, ast.SchedVar)
        self._in_fusion = isinstance(holder, ast.FusionPredicateBase)
        self.faults: list[Miscompile] = []

    def _fault(self, node: Node, effect: str, remedy: str) -> ast.UnknownPredicate:
        self.faults.append(Miscompile(node, self._holder, (self._form,), effect, remedy))
        return ast.UnknownPredicate(f"what llvm-tblgen makes of {node!r}")

    def of(self, condition: ast.Condition) -> ast.Condition:
        if isinstance(condition, ast.MCInstPredicate):
            return self._predicate(condition, None)
        if isinstance(condition, ast.NotSchedPred) and _is_bare_comparison(condition.predicate):
            return self._fault(
                condition,
                "writes `!a == b` for NotSchedPred over a comparison, which negates `a` alone",
                "negate inside: MCSchedPredicate<CheckNot<...>>",
            )
        return self._with_parts(condition)

    def negated(self, predicate: ast.MCInstPredicate, negation: Node) -> ast.MCInstPredicate:
        return self._predicate(predicate, negation)

    def _with_parts(self, node: ast.NodeT) -> ast.NodeT:
        def built(value: object) -> object:
            if isinstance(value, tuple):
                return tuple(map(built, value))
            if isinstance(value, ast.MCOpcodeSwitchCase):
                return self._with_parts(value)
            return self.of(value) if isinstance(value, ast.Condition) else value

        return ast.replace(node, **{k: built(v) for k, v in structs.asdict(node).items()})

    def _predicate(
        self, node: ast.MCInstPredicate, negation: Node | None, written: Node | None = None
    ) -> ast.MCInstPredicate:
        """`written` is the shorthand that `node` is part of."""
        if (long := longhand(node)) is not node:
            assert isinstance(long, ast.MCInstPredicate)
            return self._predicate(long, negation, node if written is None else written)
        if isinstance(node, ast.CheckNot):
            return self._predicate(node.predicate, node if negation is None else None, written)
        if isinstance(node, ast.CheckPredicateSequence):
            if len(node.predicates) == 1:
                return self._predicate(node.predicates[0], negation, written)
            parts = [self._predicate(each, None, written) for each in node.predicates]
            built: ast.MCInstPredicate = type(node)(parts)
        else:
            built = self._leaf(node, node if written is None else written)
        if negation is None:
            return built
        is_opcode_test = isinstance(node, ast.CheckPseudo) and self._form == "mi"
        if isinstance(node, _IGNORE_NEGATION) and not is_opcode_test:
            name = type(node).__name__
            wrapped = f"CheckAll<[{name}<...>, TruePred]>"
            if isinstance(negation, ast.FusionPredicateBase):
                effect = f"inverts {name}, which stands alone in a fusion's test"
                self._fault(node, effect, f"make it a list of two: {wrapped}")
            else:
                remedy = f"negate a list of two: CheckNot<{wrapped}>"
                self._fault(negation, f"drops the negation of {name}", remedy)
            return built
        return ast.CheckNot(built)

    def _leaf(self, node: ast.MCInstPredicate, written: Node) -> ast.MCInstPredicate:
        if isinstance(node, _NUMERIC) and not fits_32_bits(node.value):
            cut = (node.value + (1 << 31)) % (1 << 32) - (1 << 31)
            self._fault(
                written,
                f"cuts the constant {ast.signed(node.value)} to 32 bits, which gives {cut}",
                "compare with CheckImmOperand_s, or test it in a C++ function or mapper",
            )
            return ast.replace(node, value=cut)
        match node:
            case ast.CheckImmOperandSimple(index, mapper=""):
                effect = "tests CheckImmOperandSimple without a mapper for non-zero"
                self._fault(written, effect, "write CheckIsImmOperand, or negate CheckZeroOperand")
                return ast.CheckAll([ast.CheckIsImmOperand(index), ~ast.CheckZeroOperand(index)])
            case ast.CheckImmOperand_s() if not node.value.strip():
                effect = "writes invalid C++ for CheckImmOperand_s with an empty value"
                return self._fault(written, effect, "write CheckImmOperandSimple with the mapper")
            case ast.CheckImmOperand_s() if needs_parentheses(node.value):
                effect = f"writes `== {node.value}`, which compares with the first part only"
                return self._fault(written, effect, f'write "({node.value})"')
            case ast.CheckInvalidRegOperand(index) if node.mapper:
                effect = "ignores the mapper of CheckInvalidRegOperand"
                self._fault(written, effect, "negate CheckRegOperandSimple with the mapper")
                return ast.CheckInvalidRegOperand(index)
            # Only variants are always built for MCInst; hooks and helpers are optional.
            case ast.CheckIsVRegOperand() if self._form == "mc" and self._in_variant:
                effect = "calls isVirtual() on an MCRegister, which does not compile"
                return self._fault(written, effect, "test it in a CheckNonPortable")
            case ast.CheckFunctionPredicateWithTII(tii_pointer="" | "TII") if self._in_fusion:
                effect = "writes `TII->` in a fusion, where TII is a reference; it does not compile"
                return self._fault(written, effect, "use CheckFunctionPredicate")
            case ast.CheckFunctionPredicateWithTII() if self._lacks_instr_info(node):
                effect = "declares TII and MCII for variants only, so this call does not compile"
                return self._fault(written, effect, "use CheckFunctionPredicate")
        return node

    def _lacks_instr_info(self, call: ast.CheckFunctionPredicateWithTII) -> bool:
        in_function = expanded_in(self._holder) is not None and not self._in_variant
        return in_function and self._form == "mi" and call.tii_pointer in ("", "TII")


def _is_bare_comparison(guard: Node) -> bool:
    """Whether its C++ is `a == b` or the like, which a `!` before it would get wrong."""
    match longhand(guard):
        case ast.MCSchedPredicate(inner) | ast.CheckNot(inner):
            return _is_bare_comparison(inner)
        case ast.CheckPredicateSequence([inner]):
            return _is_bare_comparison(inner)
        case ast.CheckImmOperand(_, 0) | ast.CheckNumOperands(0):
            return False  # `!a == 0` happens to be right.
        case leaf:
            return isinstance(leaf, _COMPARISONS)


def _in_opcode_lists(model: BoundModel, condition: Node, holder: Node) -> Iterator[Miscompile]:
    if (model.target.llvm_version or 21) < 21:
        return
    called = walk(each.body for each in walk([condition]) if isinstance(each, ast.TIIPredicate))
    elsewhere = {each.identity for each in called}
    for check in walk([condition]):
        if not isinstance(check, ast.CheckOpcode) or check.identity in elsewhere:
            continue
        if len(by_namespace(model.target, model.lowering.members(check.opcodes))) > 1:
            effect = "lists generic and target opcodes together, which does not compile"
            yield Miscompile(check, holder, FORMS, effect, "join two lists with CheckAny")


def _in_mask(model: BoundModel, member: ast.InstructionEquivalenceClass) -> Iterator[Miscompile]:
    """llvm-tblgen assigns an integer to the APInt, and llvm-mca's holds only the lowest bit."""
    hooks = (each for each in model.all(ast.STIPredicate) if each.declaration.updates_opcode_mask)
    if not (member.operands and any(each is member for hook in hooks for each in hook.classes)):
        return
    for opcode in model.lowering.members(member.opcodes):
        mask = model.mask(member, opcode)
        if _freed(model.target, opcode, mask) != _freed(model.target, opcode, mask & 1):
            freed = "only input 0" if mask & 1 else "all explicit inputs, and no other,"
            yield Miscompile(
                member,
                member,
                FORMS,
                f"assigns the mask to llvm-mca's APInt of one bit, which frees {freed} of {opcode}",
                "list no operand if all explicit inputs are free, or emit the hook as C++",
            )
            return


def frees_explicit_inputs(target: Target, opcode: str, mask: int) -> bool:
    """Whether a mask of 0, which llvm-tblgen does build rightly, says the same."""
    return _freed(target, opcode, mask) == _freed(target, opcode, 0)


def _freed(target: Target, opcode: str, mask: int) -> set[int | str]:
    """The inputs that a mask frees, of those that may be registers."""
    shape = target.opcodes[opcode]
    freed = {
        each
        for bit, each in enumerate(target.inputs(opcode))
        if (mask >> bit & 1 if mask else isinstance(each, int))
        and (isinstance(each, str) or shape.operands[each].kind != "imm")
    }
    return freed | {"variable_ops"} if shape.variadic and not mask else freed


def _in_delegates(model: BoundModel, hook: ast.STIPredicateDecl) -> Iterator[Miscompile]:
    for delegate in (model.hooks[name] for name in hook.delegate_names()):
        if delegate.updates_opcode_mask != hook.updates_opcode_mask:
            effect = f"calls {delegate.name} with the arguments of {hook.name}, and one has no mask"
            yield Miscompile(hook, hook, FORMS, effect, "give both a mask, or neither")
        elif hook.expand_for_mc and not delegate.expand_for_mc:
            effect = f"calls {delegate.name} on MCInst, where it is not expanded"
            yield Miscompile(hook, hook, ("mc",), effect, "expand both for MCInst, or neither")
