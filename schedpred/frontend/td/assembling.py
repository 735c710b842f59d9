"""Puts a model and its target together from the records."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from schedpred import ast
from schedpred.frontend.td.bindings import ANY_MODEL, Binder, Schedule, model_of
from schedpred.frontend.td.declarations import CONDITION_CLASSES, Declarations, feature_name
from schedpred.frontend.td.instructions import (
    GENERIC_NAMESPACE,
    Instruction,
    Shapes,
    digest,
    spelled_text,
)
from schedpred.frontend.td.records import Record, RecordError, Records, is_anonymous, read_records
from schedpred.frontend.td.registers import RegisterBank
from schedpred.language.node import Node, walk
from schedpred.language.vocabulary import KINDS, STOCK
from schedpred.sema.model import Model
from schedpred.support.errors import Location, SchedpredError
from schedpred.support.grouping import group_by
from schedpred.target.description import Feature, Processor, Target

NO_MODEL = "NoSchedModel"
_WANTED = frozenset(
    {*KINDS, *CONDITION_CLASSES, "SchedReadWrite", "InstRW", "ItinRW", "ProcResourceKind"}
    | {"Target", "Processor", "ProcessorAlias", "ProcessorItineraries", "SubtargetFeature"}
    | {"Register", "RegisterTuples", "CalleeSavedRegs", "RegisterClassLike", "DAGOperand"}
    | {"PointerLikeRegClass", "unknown_class", "InstAlias"}
)
# By the record that gives them their number, then by their names.
Cpus = dict[str, dict[str, Record]]
Dump = tuple[list[Record], dict[str, Instruction]]


def read_dump(chunks: Iterable[bytes]) -> Dump:
    """Keep what a model needs of the printed records."""
    kept, instructions = [], {}
    wanted: dict[tuple[str, ...], bool] = {}
    specialized = {}
    for record in read_records(chunks):
        if "Instruction" in record.classes:
            if "TargetSpecializedStandardPseudoInstruction" in record.classes:
                specialized[record.text("Instruction")] = digest(record)
            else:
                instructions[record.name] = digest(record)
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
    return kept, instructions


def assemble(dump: Dump, locate: Callable[[str], Location | None]) -> Model:
    records = Records(dump[0], locate)
    try:
        cpus = _cpus_by_model(records)
        target = _target(records, dump[1], cpus)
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

    return Target(
        name=targets[0].name,
        namespace=namespace,
        opcodes={name: shapes.shape(each) for name, each in instructions.items()},
        registers=bank.registers(),
        register_classes=bank.classes(),
        features={
            feature_name(each): Feature(
                features(each, "Implies"), "" if is_anonymous(each.name) else each.name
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
    )


def _model(
    records: Records,
    instructions: Mapping[str, Instruction],
    cpus: Cpus,
    target: Target,
) -> Model:
    nodes = Declarations(records)
    schedule = Schedule(records, instructions, nodes)

    def built(found: Iterable[Record]) -> list[ast.NodeT]:
        return _as_written(nodes.node(each.name) for each in found if each.name not in STOCK)

    predicates: list[ast.Condition] = built(
        each
        for base in CONDITION_CLASSES
        for each in records.of(base)
        if not is_anonymous(each.name) or "TIIPredicate" in each.classes
    )
    for each in schedule.of("STIPredicate", ANY_MODEL):
        each.refuse("it has no SchedModel; move it into a `let SchedModel = ... in`")
    declared: dict[str, list[ast.Declaration]] = {
        key: [
            *built(schedule.of("STIPredicate", key)),
            *(Binder(schedule, key).declarations() if key != NO_MODEL else ()),
        ]
        for key, sharing in cpus.items()
        if sharing
    }
    for key, variants in _unbound_variants(records, nodes, declared):
        declared[key] += variants
    sched_models = [
        ast.SchedMachineModel(_model_name(key, cpus[key]), list(cpus[key]), declarations).mark(
            _model_name(key, cpus[key]), records.locate(key)
        )
        for key, declarations in declared.items()
    ]
    return Model(target, sched_models, predicates, built(records.of("STIPredicateDecl")))


def _unbound_variants(
    records: Records, nodes: Declarations, declared: Mapping[str, list[ast.Declaration]]
) -> Iterator[tuple[str, list[ast.Declaration]]]:
    """Each goes to its own model, if a CPU uses that. One of no model goes to the first."""
    bound = {each.identity for each in walk(each for own in declared.values() for each in own)}
    if home := next((key for key in declared if key != NO_MODEL), next(iter(declared), None)):
        homes = group_by(
            (model_of(each) if model_of(each) in declared else home, nodes.node(each.name))
            for each in records.of("SchedVariant")
            if nodes.node(each.name).identity not in bound
            and model_of(each) in (ANY_MODEL, *declared)
        )
        yield from ((key, _as_written(variants)) for key, variants in homes.items())


def _as_written(nodes: Iterable[ast.NodeT]) -> list[ast.NodeT]:
    def place(node: Node) -> Location:
        return node.location or Location("")

    return sorted(nodes, key=place)
