"""Makes a database of the printed records, with the target that they describe."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from msgspec import structs

from schedpred.frontend.td.database import Database, Default, make_groups
from schedpred.frontend.td.declarations import feature_name
from schedpred.frontend.td.instructions import (
    GENERIC_NAMESPACE,
    Instruction,
    Shapes,
    digest,
    spelled_names,
    spelled_text,
)
from schedpred.frontend.td.modelling import Cpus, cpus_by_model, is_kept, model_name
from schedpred.frontend.td.records import Record, RecordError, Records, is_anonymous, read_records
from schedpred.frontend.td.registers import RegisterBank
from schedpred.frontend.td.tags import TagIndex, Tags
from schedpred.frontend.td.values import Dag, Value
from schedpred.frontend.td.vector_pseudos import VectorPseudos
from schedpred.support.errors import SchedpredError
from schedpred.support.grouping import group_by
from schedpred.target.description import Feature, Predicate, Processor, Target
from schedpred.target.packing import pack

_OF_THE_TARGET = frozenset(
    {"Target", "Register", "RegisterTuples", "CalleeSavedRegs", "RegisterClassLike", "DAGOperand"}
    | {"PointerLikeRegClass", "unknown_class", "InstAlias", "Predicate"}
)


class Dump(NamedTuple):
    records: list[Record]
    instructions: dict[str, Instruction]
    instruction_classes: set[str]
    pseudos: VectorPseudos


def read_dump(
    chunks: Iterable[bytes], watch: Callable[[Iterator[Record]], Iterable[Record]] = iter
) -> Dump:
    """Keep what a model needs of the printed records."""
    kept, instructions, specialized = [], {}, {}
    of_instructions = set()
    describes_target = cache(lambda classes: not _OF_THE_TARGET.isdisjoint(classes))
    pseudos = VectorPseudos()
    for record in watch(read_records(chunks)):
        if "Instruction" in record.classes:
            of_instructions.add(record.classes)
            if "TargetSpecializedStandardPseudoInstruction" in record.classes:
                specialized[record.text("Instruction")] = digest(record)
            else:
                instructions[record.name] = digest(record)
                pseudos.add(record)
        elif is_kept(record) or describes_target(record.classes):
            kept.append(record)
    # Since LLVM 22, these give generic opcodes the target's own operands.
    for name in specialized.keys() & instructions.keys():
        instructions[name].outs, instructions[name].ins = (
            specialized[name].outs,
            specialized[name].ins,
        )
    return Dump(kept, instructions, set[str]().union(*of_instructions), pseudos)


def assemble(dump: Dump, tags: bytes, contents: Mapping[str, bytes]) -> Database:
    """`contents` has the source files, which tell a def's tag from that of a class."""
    records = Records(dump.records, lambda name: Tags(TagIndex(tags), contents).locate(name))
    try:
        target = _target(records, dump.instructions, cpus_by_model(records))
        groups = make_groups([each for each in dump.records if is_kept(each)])
    except RecordError as error:
        raise records.placed(error) from error
    target = structs.replace(target, vector_pseudos=dump.pseudos.by_opcode())
    defaults = list(_defaults(dump.instructions.values()))
    unset = tuple(each.name for each in dump.instructions.values() if each.read_writes == b"?")
    return Database(
        pack(target), defaults, sorted(dump.instruction_classes), groups, memoryview(tags), unset
    )


def _defaults(instructions: Iterable[Instruction]) -> Iterator[Default]:
    alike = group_by(((each.read_writes, each.itinerary), each.name) for each in instructions)
    for (read_writes, itinerary), opcodes in alike.items():
        listed, name = spelled_names(read_writes), spelled_text(itinerary)
        if listed or name != "NoItinerary":
            yield Default(listed, "" if name == "NoItinerary" else name, tuple(opcodes))


def _target(records: Records, instructions: Mapping[str, Instruction], cpus: Cpus) -> Target:
    if len(targets := records.of("Target")) != 1:
        raise SchedpredError(f"the file defines {len(targets) or 'no'} targets, and needs one")
    namespaces = (spelled_text(each.namespace) for each in instructions.values())
    namespace = next((each for each in namespaces if each != GENERIC_NAMESPACE), targets[0].name)
    bank = RegisterBank(records)
    shapes = Shapes(records, bank.class_names, namespace)

    def features(record: Record, *fields: str) -> tuple[str, ...]:
        listed = (feature_name(records[each]) for field in fields for each in record.names(field))
        return tuple(dict.fromkeys(listed))

    names = cache(spelled_names)
    requirements = {name: own for name, i in instructions.items() if (own := names(i.predicates))}
    needed = set[str]().union(*set(requirements.values()))
    return Target(
        name=targets[0].name,
        namespace=namespace,
        opcodes={name: shapes.shape(each) for name, each in instructions.items()},
        registers=bank.registers(),
        register_classes=bank.classes(),
        features={
            feature_name(each): Feature(
                features(each, "Implies"),
                "" if is_anonymous(each.name) else each.name,
                each.text("FieldName") or each.text("Attribute"),
                each.text("Value"),
            )
            for each in records.of("SubtargetFeature")
        },
        processors={
            name: Processor(id, features(cpu, "Features", "TuneFeatures"), model_name(key, sharing))
            for id, (key, sharing) in enumerate(cpus.items())
            for name, cpu in sharing.items()
        },
        assembly={n: text for n, i in instructions.items() if (text := spelled_text(i.assembly))},
        aliases=tuple(shapes.aliases(instructions)),
        register_numbering=bank.numbering(),
        requirements=requirements,
        predicates={
            name: _predicate(records, name) for name in sorted(needed & records.by_name.keys())
        },
    )


def _predicate(records: Records, name: str) -> Predicate:
    def condition(value: Value) -> Any:
        if isinstance(value, Dag):
            return (value.operator, *map(condition, value.arguments))
        return feature_name(records[value])

    record = records[name]
    dag = record.value("AssemblerCondDag")
    return Predicate(record.text("CondString"), condition(dag) if isinstance(dag, Dag) else ())
