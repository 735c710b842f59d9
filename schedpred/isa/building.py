"""From the declarations of an `Isa` to a target, or to every error in them."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from msgspec import structs

from schedpred import ast
from schedpred.ast import NodeT, names_in
from schedpred.isa import declarations
from schedpred.isa.assembly import AsmMatcherBuilder
from schedpred.isa.declarations import NamedDeclaration, Problems
from schedpred.isa.flattening import Flattener
from schedpred.isa.shapes import SignatureBuilder
from schedpred.language.cpp_keywords import CPP_KEYWORDS
from schedpred.language.node import Node, walk
from schedpred.support.errors import Location, SchedpredError
from schedpred.target.described import DescribedTarget, InstructionSource
from schedpred.target.description import Feature, Processor, Register, Shape
from schedpred.target.meanings import Meanings
from schedpred.target.packing import shipped_target

STANDARD_GROUP = "standard"
# What the emitted enums define themselves, and C++'s keywords.
RESERVED = {
    "INSTRUCTION_LIST_END",
    "LAST_STANDARD_OPCODE",
    "NUM_TARGET_REGS",
    "NoRegister",
    *CPP_KEYWORDS,
}


def build(isa: declarations.IsaDeclaration, declared: Sequence[Node]) -> DescribedTarget:
    def every(kind: type[NodeT]) -> list[NodeT]:
        return [each for each in declared if isinstance(each, kind)]

    problems = Problems()
    problems.by_name("group", every(declarations.GroupDeclaration))
    own_registers = problems.by_name("register", every(declarations.RegisterDeclaration))
    own_classes = problems.by_name("register class", every(declarations.RegisterClassDeclaration))
    instructions = problems.by_name("instruction", every(declarations.InstructionDeclaration))
    opcodes = _standard_opcodes() if isa.standard_opcodes else {}
    _check_names(isa, own_registers, own_classes, instructions, opcodes, problems)

    registers = _registers(own_registers, problems)
    classes = _classes(own_classes, registers, problems)
    features = _features(
        problems.by_name("feature", every(declarations.FeatureDeclaration)), problems
    )
    cpus = problems.by_name("processor", every(declarations.ProcessorDeclaration))
    processors = _processors(cpus, features, problems)

    flattener = Flattener(registers, classes, problems)
    builder = SignatureBuilder(flattener, names_in(isa.attributes), problems)
    signatures = {name: builder.signature(each) for name, each in instructions.items()}
    matcher = AsmMatcherBuilder(flattener, isa.comment, problems)
    for signature in signatures.values():
        matcher.add_instruction(signature)
    for alias in every(declarations.AliasDeclaration):
        for opcode in problems.known("instruction", [str(alias.opcode)], signatures, alias):
            matcher.add_alias(alias, signatures[opcode])
    scheduling = _scheduling(instructions, problems)
    if problems.found:
        raise SchedpredError(*sorted(problems.found, key=lambda p: p.location or Location("")))

    return DescribedTarget(
        name=isa.name,
        namespace=isa.name,
        opcodes=opcodes | {name: each.shape for name, each in signatures.items()},
        registers=registers,
        register_classes=classes,
        features=features,
        processors=processors,
        assembly=matcher.assembly,
        aliases=tuple(matcher.aliases),
        declarations=scheduling,
        meanings=Meanings(operands=flattener.rules()),
        spellings=tuple(matcher.spellings),
        comment=isa.comment,
        register_spellings={
            name: tuple(text.lower() for text in names_in(each.asm) or [name])
            for name, each in own_registers.items()
        },
        immediate_names=flattener.immediate_names,
        origins={
            name: InstructionSource(each.location, each.doc) for name, each in instructions.items()
        },
    )


def _scheduling(
    instructions: Mapping[str, declarations.InstructionDeclaration],
    problems: Problems,
) -> list[Node]:
    """Each instruction's own SchedRW. With none at all, the target's models may be partial."""
    scheds = [each.sched for each in instructions.values() if each.sched is not None]
    first: dict[str, Node] = {}
    for node in walk(scheds):
        if type(node) in (ast.SchedWrite, ast.SchedRead, ast.WriteSequence):
            if first.setdefault(node.record, node) != node:
                problems.add(
                    f"duplicate write or read name {node.record!r}", node, first[node.record]
                )
            if not node.record or getattr(node, "repeat", 1) < 1:
                problems.add(f"{node!r} needs a name, and at least one round", node)
        elif isinstance(node, ast.SchedReadWrite) and node is not ast.NoReadAdvance:
            message = (
                f"{node.name} belongs to a model, and not in sched_rw; list a SchedWrite or a "
                "SchedRead, and give the model a SchedAlias for it"
            )
            problems.add(message, node)
    unset = [name for name, each in instructions.items() if each.sched is None]
    return [*scheds, ast.UnsetSchedRW(unset)] if scheds else []


def _standard_opcodes() -> dict[str, Shape]:
    """Every target has the same ones, but for the class that it gives a pointer."""
    return {
        name: structs.replace(
            shape,
            operands=tuple(structs.replace(each, reg_class="") for each in shape.operands),
            group=STANDARD_GROUP,
        )
        for name, shape in shipped_target("AArch64").opcodes.items()
        if shape.namespace
    }


def _check_names(
    isa: declarations.IsaDeclaration,
    registers: Mapping[str, NamedDeclaration],
    classes: Mapping[str, NamedDeclaration],
    instructions: Mapping[str, NamedDeclaration],
    standard: Mapping[str, Shape],
    problems: Problems,
) -> None:
    if not isa.comment.strip():
        problems.add("comment takes the text that starts a comment in assembly", isa)
    # Registers and opcodes are enumerators of one C++ namespace; a class lists both kinds of name.
    for each in (isa, *registers.values(), *classes.values(), *instructions.values()):
        problems.identifier(each.name, each)
    for each in (isa, *registers.values(), *instructions.values()):
        if each.name in RESERVED:
            problems.add(f"{each.name!r} is taken in C++; choose another name", each)
    for kind, others in (("an instruction", instructions), ("a register class", classes)):
        for name in sorted(registers.keys() & others.keys()):
            problems.add(f"{name} is both a register and {kind}", others[name], registers[name])
    for name in sorted(instructions.keys() & standard.keys()):
        problems.add(f"{name} is one of LLVM's standard opcodes", instructions[name])


def _ordered(
    needs: Mapping[str, Sequence[str]], declared: Mapping[str, Node], what: str, problems: Problems
) -> list[str]:
    """Each name after those that it needs. A cycle is reported, and gives no name."""
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        problems.add(f"{what} form a cycle: {' -> '.join(cycle)}", declared[cycle[0]])
        return []


def _registers(
    declared: Mapping[str, declarations.RegisterDeclaration], problems: Problems
) -> dict[str, Register]:
    parts: dict[str, tuple[str, ...]] = {}
    aliases: dict[str, dict[str, None]] = {name: {} for name in declared}
    for name, each in declared.items():
        parts[name] = problems.known("register", names_in(each.sub_registers), declared, each)
        for other in problems.known("register", names_in(each.aliases), declared, each):
            aliases[name][other] = aliases[other][name] = None
    _ordered(parts, declared, "sub-registers", problems)
    return {
        name: Register((*names_in(each.asm), name.lower())[0], parts[name], tuple(aliases[name]))
        for name, each in declared.items()
    }


def _classes(
    declared: Mapping[str, declarations.RegisterClassDeclaration],
    registers: Mapping[str, Register],
    problems: Problems,
) -> dict[str, tuple[str, ...]]:
    classes: dict[str, tuple[str, ...]] = dict.fromkeys(declared, ())
    both = {**registers, **declared}

    def expand(names: object, node: Node) -> dict[str, None]:
        known = problems.known("register or class", names_in(names), both, node)
        return {member: None for name in known for member in classes.get(name, [name])}

    needs = {
        name: [n for n in (*names_in(each.members), *names_in(each.without)) if n in declared]
        for name, each in declared.items()
    }
    for name in _ordered(needs, declared, "register classes", problems):
        each = declared[name]
        left_out = expand(each.without, each)
        classes[name] = tuple(reg for reg in expand(each.members, each) if reg not in left_out)
        if not classes[name]:
            problems.add(f"register class {name} is empty", each)
    return classes


def _features(
    declared: Mapping[str, declarations.FeatureDeclaration], problems: Problems
) -> dict[str, Feature]:
    implies = {
        name: problems.known("feature", names_in(each.implies), declared, each)
        for name, each in declared.items()
    }
    _ordered(implies, declared, "implied features", problems)
    return {name: Feature(implied) for name, implied in implies.items()}


def _processors(
    declared: Mapping[str, declarations.ProcessorDeclaration],
    features: Mapping[str, Feature],
    problems: Problems,
) -> dict[str, Processor]:
    """Numbered as llvm-tblgen would: each model at its first use, with the CPUs sorted by name."""
    numbers: dict[str | declarations.ProcessorDeclaration, int] = {ast.NO_SCHED_MODEL: 0}
    return {
        name: Processor(
            numbers.setdefault(each.model or each, len(numbers)),
            problems.known("feature", names_in(each.features), features, each),
            each.model,
        )
        for name, each in sorted(declared.items())
    }
