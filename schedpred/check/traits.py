"""What an opcode does with memory and registers, as far as the rules on tables need it."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from msgspec import Struct

from schedpred.target.description import Shape, Target

# Their figures stand for more than their operands show.
_IRREGULAR = frozenset(("hasSideEffects", "isCall", "isReturn", "isBranch", "isBarrier"))
# No scheduler meets them.
_UNSCHEDULED = frozenset(("hasNoSchedulingInfo", "usesCustomInserter", "isAsmParserOnly"))


class Traits(Struct, frozen=True, cache_hash=True):
    """Uses are numbered as llvm-mca numbers them: every explicit operand after the results."""

    # TableGen leaves these unset where a pattern implies them, so False proves nothing.
    loads: bool
    stores: bool
    results: int
    # The result that is the address, written back.
    base: int | None
    address_uses: tuple[int, ...]
    tied_uses: tuple[int, ...]
    # The last of three or more register inputs, where an untied accumulator stands.
    addend: int | None
    irregular: bool
    # Names the register file of its first register operand that is no address; "" if it has none.
    bank: str
    # Those of all such operands.
    banks: frozenset[str]

    @property
    def accesses_memory(self) -> bool:
        return self.loads or self.stores or bool(self.address_uses)

    @property
    def data_results(self) -> int:
        return self.results if self.base is None else self.results - 1


def traits_of(target: Target) -> Mapping[str, Traits]:
    """For each opcode that a scheduler can meet."""

    @cache
    def bank_of(reg_class: str) -> str:
        """The smallest part of its first register, which classes of all widths have in common."""
        register = next(iter(target.register_classes.get(reg_class, ())), "")
        while register and (parts := target.registers[register].sub_registers):
            register = parts[0]
        return register

    @cache
    def of(shape: Shape, address_name: str) -> Traits | None:
        if shape.namespace or not _UNSCHEDULED.isdisjoint(shape.attributes):
            return None
        return _traits(shape, address_name, bank_of)

    bracketed = cache(_bracketed)
    return {
        opcode: traits
        for opcode, shape in target.opcodes.items()
        if (traits := of(shape, bracketed(target.assembly.get(opcode, ""))))
    }


_BRACKETED = re.compile(r"[\[(]\$\{?(\w+)")


def _bracketed(assembly: str) -> str:
    """The name of the operand that assembly writes as an address: `[$Rn]`, `8(${rs1})`."""
    found = _BRACKETED.search(assembly)
    return found[1] if found else ""


def _traits(shape: Shape, address_name: str, bank_of: Callable[[str], str]) -> Traits:
    loads = not shape.attributes.isdisjoint(("mayLoad", "canFoldAsLoad"))
    stores = "mayStore" in shape.attributes
    registers, addresses, tied, base = [], [], [], None
    for use, operand in enumerate(shape.operands[shape.num_defs :]):
        if "memory" in operand.flags or (operand.kind == "reg" and address_name in operand.names):
            addresses.append(use)
            base = base if operand.tied_to is None else operand.tied_to
        elif operand.kind == "reg" and not operand.flags:
            registers.append(use)
            if operand.tied_to is not None:
                tied.append(use)
    if (loads or stores) and not addresses:
        # Where no operand is known as the address, an early clobber marks its write-back.
        ties = (shape.operands[shape.num_defs + use].tied_to or 0 for use in tied)
        base = next((each for each in ties if "early_clobber" in shape.operands[each].flags), None)
    data = [index for index in range(shape.num_defs) if index != base]
    data += (shape.num_defs + use for use in registers)
    return Traits(
        loads,
        stores,
        shape.num_defs,
        base,
        tuple(addresses),
        tuple(tied),
        registers[-1] if len(registers) > 2 else None,
        not _IRREGULAR.isdisjoint(shape.attributes),
        bank_of(shape.operands[data[0]].reg_class) if data else "",
        frozenset(bank_of(shape.operands[each].reg_class) for each in data),
    )


def prefixes(shape: Shape) -> frozenset[str]:
    """Those that its assembly leaves out, and its record has a bit for."""
    return frozenset(each for each in shape.attributes if each.endswith("Prefix"))


def mnemonic(assembly: str) -> str:
    """The first word, up to any operand, modifier or choice of syntax."""
    return re.split(r"[\s$]|\{\s|(?<=.)\{", assembly.lstrip(), maxsplit=1)[0]
