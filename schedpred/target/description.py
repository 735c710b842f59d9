"""The types that describe a target, whether shipped, imported or written in Python."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

from msgspec import Struct

from schedpred.instruction import Operand
from schedpred.support.errors import Location, SchedpredError, unknown_name
from schedpred.support.grouping import group_by

# Where a record leaves one of these unset, llvm-tblgen infers it from selection patterns.
INFERRED_FLAGS = ("mayLoad", "mayStore", "hasSideEffects")


class Named:
    """A declaration that a model may use in place of its name."""

    name: str


class OperandInfo(Struct, frozen=True, cache_hash=True, omit_defaults=True):
    """One operand of the flattened list: a compound operand gives one for each of its parts."""

    # "any" where the description does not tell. What a slot really holds is a `Domain`.
    kind: Literal["reg", "imm", "any"]
    # Each name that selects it: ("src1",), or ("addr.base", "base") for a part.
    names: tuple[str, ...] = ()
    reg_class: str = ""
    # The declared type, such as "i32imm". A part has "i32mem.3": the compound's type and its place.
    type: str = ""
    # The earlier operand that must be the same register.
    tied_to: int | None = None
    # Of "early_clobber", "predicate", "optional_def", "memory" and "pcrel".
    flags: frozenset[str] = frozenset()
    # The number of its type variable. 0 is the controlling one.
    type_var: int | None = None


class Shape(Struct, frozen=True, cache_hash=True):
    """All that is known of an opcode but its name. Many opcodes share one."""

    operands: tuple[OperandInfo, ...] = ()
    num_defs: int = 0
    variadic: bool = False
    # The bits set in the record, under TableGen's names: "isBranch", "mayLoad", "isPseudo".
    attributes: frozenset[str] = frozenset()
    implicit_defs: tuple[str, ...] = ()
    implicit_uses: tuple[str, ...] = ()
    # The C++ namespace of its enumerator, where that is not the target's: "TargetOpcode".
    namespace: str = ""
    group: str = ""

    @property
    def is_internal(self) -> bool:
        """Whether only the compiler makes it, so that it has no assembly of its own."""
        own = self.attributes
        # x86's CMOVcc, SETcc and Jcc are isCodeGenOnly, and the assembler makes them from aliases.
        codegen_only = "isCodeGenOnly" in own and "ForceDisassemble" not in own
        return bool(self.namespace) or codegen_only or "isPseudo" in own

    def index_of(self, name: str) -> int | None:
        return next((i for i, each in enumerate(self.operands) if name in each.names), None)

    def implicit_operands(self) -> list[Operand]:
        """What a MachineInstr has after its explicit operands."""
        defs = [Operand("reg", name, implicit=True, is_def=True) for name in self.implicit_defs]
        return defs + [Operand("reg", name, implicit=True) for name in self.implicit_uses]


class Register(Struct, frozen=True, omit_defaults=True):
    asm_name: str = ""
    sub_registers: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()


class Feature(Struct, frozen=True, omit_defaults=True):
    implies: tuple[str, ...] = ()
    # Its name in TableGen, such as "FeatureAVX", if known.
    record: str = ""
    # The member of the subtarget that it sets, and to what, if known.
    field: str = ""
    value: str = ""


class Predicate(Struct, frozen=True, omit_defaults=True):
    """What an instruction needs of a subtarget."""

    # CondString: C++ for the compiler.
    code: str = ""
    # AssemblerCondDag: "all_of", "any_of" or "not", and then features or more such tuples.
    assembler: tuple[Any, ...] = ()


class Processor(Struct, frozen=True, omit_defaults=True):
    """A CPU. Those with one scheduling model have one `id`, LLVM's ProcessorID."""

    id: int
    features: tuple[str, ...] = ()
    # The name of its scheduling model, if known.
    model: str = ""
    # Whether a model adds it. Its `id` is then not LLVM's.
    added: bool = False


class Alias(Struct, frozen=True, omit_defaults=True):
    """Another spelling of an instruction: `mov $dst, $src` for `ADD dst, src, ZERO`."""

    asm: str
    opcode: str
    # One for each flattened operand: "$name" from `asm`, a register's name or an immediate.
    operands: tuple[str | int, ...] = ()


class VectorPseudo(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """RISC-V: a vector instruction's pseudo for one LMUL, given by its code, and one SEW or all."""

    name: str
    lmul: int
    sew: int = 0
    # Of an indexed load or store: its index's width in bits, and that index's LMUL.
    index_width: int = 0
    index_lmul: int = 0


class Target(Struct, frozen=True, dict=True, kw_only=True):
    """A whole target. Features and processors go by their -mattr and -mcpu names."""

    # The prefix of its C++ classes: "X86" in X86InstrInfo.
    name: str
    # The C++ namespace of its opcodes and registers.
    namespace: str
    opcodes: Mapping[str, Shape]
    registers: Mapping[str, Register]
    # Members in allocation order.
    register_classes: Mapping[str, tuple[str, ...]]
    features: Mapping[str, Feature]
    processors: Mapping[str, Processor]
    # Assembly of each opcode in TableGen's AsmString syntax. `$0` is the first operand.
    assembly: Mapping[str, str] = {}
    aliases: tuple[Alias, ...] = ()
    # The major version of LLVM that it describes, if known.
    llvm_version: int | None = None
    # Register names by their number in that version, from 1 on. Empty if not known.
    register_numbering: tuple[str, ...] = ()
    # By opcode, the names of its Predicates, which all must hold. Empty if they are not recorded.
    requirements: Mapping[str, tuple[str, ...]] = {}
    predicates: Mapping[str, Predicate] = {}
    # Where each instruction is defined, as far as that is known.
    locations: Mapping[str, Location] = {}
    shipped: bool = False
    # Those of `INFERRED_FLAGS` that an opcode has beyond its attributes. None if not recorded.
    inferred_flags: Mapping[str, tuple[str, ...]] | None = {}
    # By the real instruction. `vtype` says when llvm-mca takes which.
    vector_pseudos: Mapping[str, tuple[VectorPseudo, ...]] = {}
    # Nodes of the language that hold on every model: each SchedRW, and what has no SchedModel.
    declarations: Sequence[Any] = ()

    @property
    def source(self) -> Any:
        """The `Model` that was imported with it, or None. An export goes in beside its defs."""
        return vars(self).get("_source")

    def imported_with(self, model: object) -> Self:
        vars(self)["_source"] = model
        return self

    def enumerator(self, opcode: str) -> str:
        return f"{self.opcodes[opcode].namespace or self.namespace}::{opcode}"

    def flags_of(self, opcode: str) -> frozenset[str] | None:
        """Those of `INFERRED_FLAGS` that its MCInstrDesc has. None if that is not recorded."""
        if self.inferred_flags is None:
            return None
        own = self.opcodes[opcode].attributes.intersection(INFERRED_FLAGS)
        return own.union(self.inferred_flags.get(opcode, ()))

    @cached_property
    def real_opcodes(self) -> Mapping[str, str]:
        """By RISC-V's vector pseudo, the MCInst opcode that can have its scheduling class."""
        return {each.name: real for real, listed in self.vector_pseudos.items() for each in listed}

    def features_of(self, cpu: str) -> frozenset[str]:
        """The CPU's features and all that they imply."""
        return self.implied_by(self.processors[cpu].features)

    def switched(self, features: frozenset[str], switches: Iterable[str]) -> frozenset[str]:
        """As -mattr does: "+a" adds all that it implies, and "-a" takes all that imply it."""
        for switch in switches:
            if (name := switch.lstrip("+-")) not in self.features:
                raise SchedpredError(
                    unknown_name("feature", name, self.features, f"in {self.name}")
                )
            if switch.startswith("-"):
                features = frozenset(f for f in features if name not in self.implied_by([f]))
            else:
                features |= self.implied_by([name])
        return features

    def implied_by(self, features: Iterable[str]) -> frozenset[str]:
        found: set[str] = set()
        pending = list(features)
        while pending:
            if (feature := pending.pop()) not in found:
                found.add(feature)
                pending.extend(self.features[feature].implies)
        return frozenset(found)

    @cached_property
    def cpus_by_id(self) -> Mapping[int, list[str]]:
        return group_by((self.processors[cpu].id, cpu) for cpu in sorted(self.processors))

    def inputs(self, opcode: str) -> Iterator[int | str]:
        """What the bits of a mask stand for: explicit inputs by index, then implicit uses."""
        shape = self.opcodes[opcode]
        yield from range(shape.num_defs, len(shape.operands))
        yield from shape.implicit_uses
