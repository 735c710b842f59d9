"""The operands that an opcode can have: its definition joined with the operand domains."""

from msgspec import Struct, structs

from schedpred.instruction import FORMS, Form
from schedpred.logic import INT64_MAX, INT64_MIN
from schedpred.target.description import OperandInfo, Target
from schedpred.target.meanings import Domain, Meanings

# The kinds of operand that stand for a symbol. Predicates can tell a global from the others.
SYMBOL_KINDS = {"mc": ("expr",), "mi": ("global", "constant-pool")}
FRAME_INDEX = "frame-index"
# A frame index can stand where such an instruction declares a register.
_MAY_ADDRESS_FRAME = frozenset(("mayLoad", "mayStore", "isPseudo"))


class Slot(Struct, frozen=True, cache_hash=True, kw_only=True):
    """What one operand can hold."""

    # The most usual comes first.
    kinds: tuple[str, ...]
    # False where neither the description nor a domain tells a register from an immediate.
    kind_known: bool = True
    # None stands for all of the target's.
    registers: tuple[str, ...] | None = None
    reg_class: str = ""
    no_register: bool = False
    virtual: bool = False
    # Inclusive bounds.
    values: tuple[tuple[int, int], ...] = ((INT64_MIN, INT64_MAX),)
    values_known: bool = False
    encoding: str = ""
    tied_to: int | None = None
    type_var: int | None = None
    is_def: bool = False
    implicit: bool = False


class Layout(Struct, frozen=True, cache_hash=True):
    """An opcode's operands in one form: `slots`, then any number like `tail`, then `last`."""

    form: Form
    slots: tuple[Slot, ...]
    tail: Slot | None
    # The implicit operands of a variadic opcode, whose positions are not fixed.
    last: tuple[Slot, ...] = ()

    def slot(self, index: int) -> Slot | None:
        return self.slots[index] if index < len(self.slots) else self.tail

    @property
    def least_count(self) -> int:
        return len(self.slots) + len(self.last)

    def usual_counts(self) -> range:
        """The operand counts that are known to occur. A list names no register twice."""
        listed = self.tail.registers if self.tail and self.tail.kind_known else None
        return range(self.least_count, self.least_count + len(listed or [None]))


class Layouts:
    def __init__(self, target: Target, meanings: Meanings) -> None:
        self._target = target
        self._meanings = meanings
        self._known: dict[tuple[str, Form, bool], Layout] = {}
        self._by_domains: dict[object, Layout] = {}
        self._forms: dict[str, tuple[tuple[Form, ...], tuple[Form, ...]]] = {}

    def occurs(self, opcode: str, form: Form, sure: bool = False) -> bool:
        """Whether the opcode exists as an MCInst or a MachineInstr. `of` explains `sure`."""
        if opcode not in self._forms:
            self._forms[opcode] = self._find_forms(opcode)
        return form in self._forms[opcode][sure]

    def _find_forms(self, opcode: str) -> tuple[tuple[Form, ...], tuple[Form, ...]]:
        """The forms in which it may occur, and those in which it surely does."""
        for rule in self._meanings.forms:
            if rule.matches(opcode, self._target.opcodes[opcode]):
                return rule.forms, rule.forms
        attributes = self._target.opcodes[opcode].attributes
        is_pseudo, for_compiler = "isPseudo" in attributes, "isCodeGenOnly" in attributes
        if is_pseudo and (for_compiler or opcode not in self._target.assembly):
            return ("mi",), ("mi",)
        if is_pseudo and "isAsmParserOnly" in attributes:
            return FORMS, ()  # The parser mostly expands it at once.
        # An alias or the parser's own code can still lead to such an opcode.
        if is_pseudo or (for_compiler and "ForceDisassemble" not in attributes):
            return FORMS, ("mi",)
        return FORMS, FORMS

    def of(self, opcode: str, form: Form, sure: bool) -> Layout:
        """With `sure`, the operands that LLVM is known to produce; without, all that it may.

        A proof that something never happens needs `sure` off, and a witness needs it on.
        """
        if (opcode, form, sure) not in self._known:
            shape = self._target.opcodes[opcode]
            # A variadic tail continues the last operand, as in a register list.
            types = [each.type or each.reg_class for each in shape.operands]
            if shape.variadic:
                types.append(types[-1] if types else "")
            domains = self._meanings.domains(opcode, tuple(types))
            key = shape, tuple(domains), form, sure
            if key not in self._by_domains:
                self._by_domains[key] = self._build(opcode, domains, form, sure)
            self._known[opcode, form, sure] = self._by_domains[key]
        return self._known[opcode, form, sure]

    def kind(self, opcode: str, index: int) -> str | None:
        """The operand's kind if C++ may read it as such without a test, in either form."""
        shape = self._target.opcodes[opcode]
        if index >= len(shape.operands):
            return None
        declared = [self.of(opcode, form, sure=True).slots[index] for form in FORMS]
        kind, *others = {kind for slot in declared for kind in slot.kinds}
        if others or not declared[0].kind_known:
            return None
        if kind == "imm":
            return kind if declared[0].values_known else None
        registers_only = all(each.kind == "reg" and not each.flags for each in shape.operands)
        no_address = registers_only and _MAY_ADDRESS_FRAME.isdisjoint(shape.attributes)
        return kind if declared[0].is_def or no_address else None

    def _build(self, opcode: str, domains: list[Domain], form: Form, sure: bool) -> Layout:
        shape = self._target.opcodes[opcode]
        slots = tuple(
            self._slot(info, domain, form, sure, index < shape.num_defs, not shape.namespace)
            for index, (info, domain) in enumerate(zip(shape.operands, domains, strict=False))
        )
        implicit = tuple(
            Slot(kinds=("reg",), registers=(register,), is_def=is_def, implicit=True)
            for is_def, registers in ((True, shape.implicit_defs), (False, shape.implicit_uses))
            for register in (registers if form == "mi" else ())
        )
        if shape.variadic:
            listed = domains[-1] if domains[-1].kind == "reg" else Domain()
            return Layout(form, slots, self._slot(OperandInfo("any"), listed, form, sure), implicit)
        # Passes add implicit operands, for super-registers among others.
        more = Slot(kinds=("reg",), virtual=True, implicit=True)
        return Layout(form, slots + implicit, more if form == "mi" and not sure else None)

    def _slot(
        self,
        info: OperandInfo,
        domain: Domain,
        form: Form,
        sure: bool,
        is_def: bool = False,
        is_targets_own: bool = False,
    ) -> Slot:
        kind = domain.kind or ("imm" if domain.values else info.kind)
        kinds: list[str] = ["reg", "imm"] if kind in ("any", "either") else [kind]
        if kind == "any" and is_targets_own and not is_def:
            # Targets declare their registers, and often leave the type of an immediate unsaid.
            kinds = ["imm"] if sure else ["imm", "reg"]
        may_be_symbol = not sure and kind != "reg" and domain.values is None
        if may_be_symbol if domain.symbol is None else form in domain.symbol:
            kinds += SYMBOL_KINDS[form]
        if domain.placeholder and is_def and form == "mc" and not sure:
            kinds.append("imm")
        # Without a table for the target, any address may be on the stack.
        may_be_frame = not sure and not is_def and (kind == "any" or not self._meanings.operands)
        if form == "mi" and (domain.frame_index or may_be_frame):
            kinds.append(FRAME_INDEX)
        slot = Slot(
            kinds=tuple(kinds),
            kind_known=kind != "any",
            encoding=domain.encoding,
            is_def=is_def,
        )
        if domain.values is not None:
            slot = structs.replace(slot, values=_bounds(domain.values), values_known=True)
        if "reg" not in kinds:
            return slot
        typed = form == "mi" and info.type_var is not None
        members = domain.registers or self._target.register_classes.get(info.reg_class) or None
        if members and (domain.registers or domain.more_registers):
            # A table serves every release, and an older one lacks some registers.
            named = dict.fromkeys(members if sure else (*members, *domain.more_registers))
            members = tuple(filter(self._target.registers.__contains__, named))
        optional = bool(info.flags & {"predicate", "optional_def", "memory"})
        may_be_absent = not sure and (kind == "any" or (optional and domain == Domain()))
        return structs.replace(
            slot,
            registers=() if typed else members,
            reg_class=info.reg_class,
            no_register=domain.no_register or may_be_absent,
            virtual=form == "mi",
            tied_to=info.tied_to,
            type_var=info.type_var if typed else None,
        )


def _bounds(values: tuple[range | int, ...]) -> tuple[tuple[int, int], ...]:
    bounds: list[tuple[int, int]] = []
    for each in values:
        if isinstance(each, int):
            bounds.append((each, each))
        elif each.step != 1:
            bounds += [(value, value) for value in each]
        elif each:
            bounds.append((each[0], each[-1]))
    return tuple(bounds)
