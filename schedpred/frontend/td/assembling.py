"""Puts a model and its target together from the records."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from msgspec import structs

from schedpred import ast
from schedpred.frontend.td.declarations import CONDITION_CLASSES, Declarations, feature_name
from schedpred.frontend.td.filing import ANY_MODEL, NO_MODEL, Filing
from schedpred.frontend.td.fusions import import_fusions
from schedpred.frontend.td.instructions import (
    GENERIC_NAMESPACE,
    Instruction,
    Shapes,
    digest,
    spelled_names,
    spelled_text,
)
from schedpred.frontend.td.records import Record, RecordError, Records, is_anonymous, read_records
from schedpred.frontend.td.registers import RegisterBank
from schedpred.frontend.td.values import Dag, Value
from schedpred.frontend.td.vector_pseudos import VectorPseudos
from schedpred.language.node import Node
from schedpred.language.vocabulary import KINDS, STOCK
from schedpred.sema.model import Model
from schedpred.support.errors import Location, SchedpredError
from schedpred.target.description import Feature, Predicate, Processor, Target

_WANTED = frozenset(
    {
        *KINDS,
        *CONDITION_CLASSES,
        "SchedReadWrite",
        "ProcResourceKind",
        "ProcResourceUnits",
        "Predicate",
    }
    | {"Target", "Processor", "ProcessorAlias", "ProcessorItineraries", "SubtargetFeature"}
    | {"Register", "RegisterTuples", "CalleeSavedRegs", "RegisterClassLike", "DAGOperand"}
    | {"PointerLikeRegClass", "unknown_class", "InstAlias", "FusionPredicate"}
)
# By the record that gives them their number, then by their names.
Cpus = dict[str, dict[str, Record]]
Dump = tuple[list[Record], dict[str, Instruction], VectorPseudos]


def read_dump(
    chunks: Iterable[bytes], watch: Callable[[Iterator[Record]], Iterable[Record]] = iter
) -> Dump:
    """Keep what a model needs of the printed records."""
    kept, instructions = [], {}
    wanted: dict[tuple[str, ...], bool] = {}
    specialized = {}
    pseudos = VectorPseudos()
    for record in watch(read_records(chunks)):
        if "Instruction" in record.classes:
            if "TargetSpecializedStandardPseudoInstruction" in record.classes:
                specialized[record.text("Instruction")] = digest(record)
            else:
                instructions[record.name] = digest(record)
                pseudos.add(record)
            continue
        if record.classes not in wanted:
            wanted[record.classes] = not _WANTED.isdisjoint(record.classes)
        if wanted[record.classes]:
            kept.append(record)
    # Since LLVM 22, these give generic opcodes the target's own operands.
    for name in specialized.keys() & instructions.keys():
        instructions[name].outs, instructions[name].ins = (
            specialized[name].outs,
            specialized[name].ins,
        )
    return kept, instructions, pseudos


def assemble(dump: Dump, locate: Callable[[str], Location | None]) -> Model:
    records = Records(dump[0], locate)
    try:
        cpus = _cpus_by_model(records)
        target = structs.replace(
            _target(records, dump[1], cpus), vector_pseudos=dump[2].by_opcode()
        )
        return _model(records, dump[1], cpus, target)
    except RecordError as error:
        raise records.placed(error) from error


def _cpus_by_model(records: Records) -> Cpus:
    """In the order of the processor numbers. An itinerary takes a number like a model."""
    cpus: Cpus = {NO_MODEL: {}}
    for cpu in sorted(records.of("Processor"), key=lambda each: each.text("Name")):
        itinerary = records[cpu.text("ProcItin")]
        key = itinerary.name if itinerary.value("IID") else cpu.text("SchedModel")
        cpus.setdefault(key, {})[cpu.text("Name")] = cpu
    for alias in records.of("ProcessorAlias"):
        for sharing in cpus.values():
            if cpu_meant := sharing.get(alias.text("Alias")):
                sharing.setdefault(alias.text("Name"), cpu_meant)
    return cpus


def _model_name(key: str, cpus: Iterable[str]) -> str:
    if not is_anonymous(key):
        return key
    return "".join(each if each.isalnum() else "_" for each in next(iter(cpus))) + "_model"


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
            name: Processor(
                id, features(cpu, "Features", "TuneFeatures"), _model_name(key, sharing)
            )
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
        locations={name: place for name in instructions if (place := records.locate(name))},
    )


def _predicate(records: Records, name: str) -> Predicate:
    def condition(value: Value) -> Any:
        if isinstance(value, Dag):
            return (value.operator, *map(condition, value.arguments))
        return feature_name(records[value])

    record = records[name]
    dag = record.value("AssemblerCondDag")
    return Predicate(record.text("CondString"), condition(dag) if isinstance(dag, Dag) else ())


def _model(
    records: Records,
    instructions: Mapping[str, Instruction],
    cpus: Cpus,
    target: Target,
) -> Model:
    nodes = Declarations(records, instructions)
    filing = Filing(records, instructions, nodes)

    def built(found: Iterable[Record]) -> list[ast.NodeT]:
        return _as_written(nodes.node(each.name) for each in found if each.name not in STOCK)

    def machine_model(key: str) -> Record:
        return records[next(iter(cpus[key].values())).text("SchedModel")]

    def itineraries(key: str) -> Record:
        own = records[key]
        return own if "ProcessorItineraries" in own.classes else records[own.text("Itineraries")]

    predicates: list[ast.Condition] = built(
        each
        for base in CONDITION_CLASSES
        for each in records.of(base)
        if not is_anonymous(each.name) or "TIIPredicate" in each.classes
    )
    for each in filing.of("STIPredicate", ANY_MODEL):
        each.refuse("it has no SchedModel; move it into a `let SchedModel = ... in`")
    declared: dict[str, list[Any]] = {
        key: [*built(filing.of("STIPredicate", key)), *filing.declarations(key, itineraries(key))]
        for key, sharing in cpus.items()
        if sharing
    }
    # A variant that has no model and that none uses goes to the first.
    used = {each.identity for own in declared.values() for each in own}
    if home := next((key for key in declared if key != NO_MODEL), next(iter(declared), None)):
        homeless: list[Node] = built(filing.of("SchedVariant", ANY_MODEL))
        declared[home][:0] = [each for each in homeless if each.identity not in used]

    def sched_model(key: str) -> ast.SchedMachineModel:
        name, place = _model_name(key, cpus[key]), records.locate(key)
        fields, _ = nodes.fields(ast.SchedMachineModel, machine_model(key), place)
        return ast.SchedMachineModel(name, list(cpus[key]), declared[key], **fields).mark(
            name, place
        )

    target = structs.replace(target, declarations=(ast.Deferred.holding(filing.shared),))
    return Model(
        target,
        list(map(sched_model, declared)),
        predicates,
        built(records.of("STIPredicateDecl")),
        fusions=import_fusions(records, nodes, target),
    )


def _as_written(nodes: Iterable[ast.NodeT]) -> list[ast.NodeT]:
    def place(node: Node) -> Location:
        return node.location or Location("")

    return sorted(nodes, key=place)
