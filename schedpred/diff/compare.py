"""Compares two models, one pair of scheduling models at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain

from schedpred import ast
from schedpred.diff import unjudged
from schedpred.diff.alignment import SharedOpcodes
from schedpred.diff.build_errors import new_build_errors
from schedpred.diff.classes import ClassComparison
from schedpred.diff.fusion import compare_fusions
from schedpred.diff.itineraries import ItineraryComparison
from schedpred.diff.machines import machine_changes, parameter_change
from schedpred.diff.new_models import summary_of
from schedpred.diff.predicates import CpuPairs, Found, PredicateComparison
from schedpred.diff.results import (
    SCHED_MODEL,
    Change,
    ChangeWitness,
    Comparison,
    Difference,
    NotCompared,
    OneSided,
    Pairing,
    UndecidedChange,
)
from schedpred.diff.roots import root_at
from schedpred.diff.subjects import VariantSubject, features_read
from schedpred.diff.transitions import SubjectPair, TransitionFinder
from schedpred.instruction import Inst
from schedpred.interpret.phrasing import count
from schedpred.query.answers import Evaluator
from schedpred.sema.availability import Availability
from schedpred.sema.binding import BoundModel
from schedpred.sema.inert_hooks import why_inert
from schedpred.sema.resolver import ClassTree
from schedpred.sema.sched_model import SchedModel
from schedpred.smt.solver import DEFAULT_TIMEOUT
from schedpred.support.errors import SchedpredError
from schedpred.support.grouping import group_by

# CPUs whose predicates read the same features, with an evaluator for each side.
CpuGroup = tuple[list[str], Evaluator, Evaluator]


def compare_models(
    old: BoundModel, new: BoundModel, cpus: Sequence[str] = (), timeout: float = DEFAULT_TIMEOUT
) -> Comparison:
    if old.target.name != new.target.name:
        raise SchedpredError(
            f"the old model is for {old.target.name} and the new one for {new.target.name}; "
            "only models of one target can be compared"
        )
    named = [cpu for cpu in cpus if cpu != "all"]
    every = list(dict.fromkeys([*new.cpus, *old.cpus, *named]))
    wanted = named if named and "all" not in cpus else every
    described = [[cpu for cpu in wanted if model.describes(cpu)] for model in (old, new)]
    new.select_cpus(cpu for cpu in named if cpu not in described[0])
    shared = {cpu: (cpu, cpu) for cpu in sorted(described[1]) if cpu in described[0]}
    differ = _Differ(old, new, shared, timeout)
    result = differ.compare()
    for change in result.changes:
        if change.kind == "hook" and change.cpus:
            change.inert = _why_inert(new, change)
    differ.add_one_sided(*(sorted(set(each) - set(shared)) for each in described))
    result.build_errors = new_build_errors(old, new, described[1])
    return result


def _why_inert(model: BoundModel, change: Change) -> str:
    """Only if that holds of all its CPUs and opcodes."""
    reasons = [
        why_inert(model, sched_model, change.subject, opcode)
        for sched_model in dict.fromkeys(map(model.sched_model, change.cpus))
        for opcode in change.opcodes
    ]
    return reasons[0] if reasons and all(reasons) else ""


def compare_cpus(
    model: BoundModel, old_cpu: str, new_cpu: str, timeout: float = DEFAULT_TIMEOUT
) -> Comparison:
    model.select_cpus([old_cpu, new_cpu])
    return _Differ(model, model, {new_cpu: (old_cpu, new_cpu)}, timeout, old_cpu).compare()


class _Differ:
    def __init__(
        self,
        old: BoundModel,
        new: BoundModel,
        cpus: CpuPairs,
        timeout: float,
        baseline: str | None = None,
    ) -> None:
        self._old, self._new = old, new
        self._cpus = cpus
        self._timeout = timeout
        self._shared = SharedOpcodes([o for o in new.target.opcodes if o in old.target.opcodes])
        self._finder = TransitionFinder(old, new, timeout)
        self._predicates = PredicateComparison(old, new, cpus, self._finder)
        self._availability = Availability(new.target, new.meanings)
        self._meets = cache(self._availability.any_meets)
        self._result = Comparison(
            cpus=list(cpus),
            baseline=baseline,
            opcodes=len(self._shared.names),
            only_old=OneSided(),
            only_new=OneSided(),
        )

    def compare(self) -> Comparison:
        old, new, result = self._old, self._new, self._result
        pairs = group_by(
            ((old.sched_model(before), new.sched_model(after)), name)
            for name, (before, after) in self._cpus.items()
        )
        for (before, after), cpus in pairs.items():
            self._compare_sched_models(before, after, cpus)
        self._add(self._predicates.named(), None)
        result.fusions = compare_fusions(old, new, self._cpus, self._timeout)
        result.undecided += result.fusions.undecided
        targets = old.target, new.target
        declared = old.target.declarations, new.target.declarations
        same_opcodes = old.target.opcodes is new.target.opcodes or (
            new.has_instructions_of(old) and old.target.inferred_flags == new.target.inferred_flags
        )
        result.not_compared += (
            *unjudged.not_recorded(old, new, self._cpus),
            *(
                NotCompared(feature, [], f"{feature} is a Fusion on one side only")
                for feature in result.fusions.not_compared
            ),
            *(() if ast.same_versions(*declared) else unjudged.target_records(old, new)),
            *(() if same_opcodes else unjudged.instructions(*targets, self._shared.names)),
            *unjudged.tuning_features(old, new, self._cpus),
        )
        return result

    def _cpu_groups(self, cpus: Iterable[str]) -> list[CpuGroup]:
        old, new = self._old, self._new

        def key(before: str, after: str) -> object:
            features = features_read(old, before), features_read(new, after)
            return old.sched_model(before), new.sched_model(after), features

        alike = group_by((key(*self._cpus[name]), name) for name in cpus).values()
        pairs = ((names, *self._cpus[names[0]]) for names in alike)
        return [(names, Evaluator(old, a), Evaluator(new, b)) for names, a, b in pairs]

    def _is_move(self, old: SchedModel, new: SchedModel) -> bool:
        """A model whose name is gone, and whose CPUs all have one new name, is just renamed."""
        if self._old is self._new or old.declared.name == new.declared.name:
            return old.declared.name != new.declared.name
        names = [{each.declared.name for each in m.sched_models} for m in (self._old, self._new)]
        successors = {self._new.sched_model(cpu) for cpu in old.cpus if self._new.describes(cpu)}
        is_renamed = old.declared.name not in names[1] and new.declared.name not in names[0]
        return not (is_renamed and successors == {new})

    def _compare_sched_models(self, old: SchedModel, new: SchedModel, cpus: list[str]) -> None:
        names = old.declared.name, new.declared.name
        pairing = Pairing(*names, cpus, self._is_move(old, new), whole=old.whole and new.whole)
        self._result.pairings.append(pairing)
        if pairing.moved and self._old is not self._new:
            move = parameter_change(
                root_at(new.declared), cpus, Difference(SCHED_MODEL, *names), *names
            )
            self._add([move], pairing)
        elif not pairing.moved and names[0] != names[1]:
            pairing.renamed["model"] = {names[0]: names[1]}
        if self._predicates.same_context and new.is_imported_as(old):
            return
        groups = self._cpu_groups(cpus)
        self._add(
            _merged(each for group in groups for each in self._predicates.hooks(*group)), pairing
        )
        is_untouched = old.declared is new.declared and old.target is new.target
        if (
            is_untouched
            and all(
                features_read(self._old, a) == features_read(self._new, b)
                for a, b in map(self._cpus.__getitem__, cpus)
            )
            and self._old.functions == self._new.functions
            and self._old.meanings == self._new.meanings
        ):
            return
        classes = ClassComparison(old, new, self._shared, pairing.moved)
        pairing.resources_correspond = classes.resources_correspond
        self._add(_timings(classes, cpus, groups[0]), pairing)
        if opcodes := sorted(classes.beyond_judging()):
            reason = f"the records of {count(len(opcodes), 'opcode')} differ to unknown effect"
            self._result.not_compared.append(NotCompared(pairing.new, cpus, reason, opcodes))
        self._add(
            _merged(each for group in groups for each in self._variants(classes, group)), pairing
        )
        renamed = {"resource": dict(classes.resources) if classes.resources_correspond else {}}
        if not pairing.moved:
            renamed["SchedReadWrite"] = classes.names.renamed
        if pairing.whole:
            resources = classes.resources if classes.resources_correspond else None
            self._add(machine_changes(old, new, cpus, resources), pairing)
            itineraries = ItineraryComparison(old, new, self._shared)
            self._add(itineraries.changes(cpus), pairing)
            renamed["itinerary unit"] = itineraries.names
        for noun, pairs in renamed.items():
            if changed := {before: after for before, after in pairs.items() if before != after}:
                pairing.renamed[noun] = changed

    def _variants(self, classes: ClassComparison, group: CpuGroup) -> Found:
        cpus, old, new = group
        question = SubjectPair(
            "variant", "variants", cpus, VariantSubject(old), VariantSubject(new), classes.judge
        )
        opcodes = (
            opcode
            for (before, after), listed in classes.trees.items()
            if (before.branches or after.branches) and not self._surely_same(classes, before, after)
            for opcode in listed
        )
        return self._finder.changes(question, self._finder.on(question, opcodes))

    def _surely_same(self, classes: ClassComparison, old: ClassTree, new: ClassTree) -> bool:
        return len(old.leaves) == len(new.leaves) and all(
            len(before.choices) == len(after.choices)
            and classes.judge(before, after) is None
            and all(
                self._predicates.surely_same(a.case.predicate, b.case.predicate)
                for a, b in zip(before.choices, after.choices, strict=True)
            )
            for before, after in zip(old.leaves, new.leaves, strict=True)
        )

    def _unavailable(self, cpus: Sequence[str], opcodes: Sequence[str]) -> list[str]:
        """Of two CPUs of one model, an opcode that either lacks has nothing to compare."""
        needs, meets = self._availability.requirements, self._meets
        groups = [tuple(cpus), *([(self._result.baseline,)] if self._result.baseline else [])]
        return [
            opcode
            for opcode in opcodes
            if opcode in needs and any(meets(each, needs[opcode]) is False for each in groups)
        ]

    def _add(self, found: Iterable[Change | UndecidedChange], pairing: Pairing | None) -> None:
        for each in found:
            if isinstance(each, UndecidedChange):
                self._result.undecided.append(each)
                continue
            each.pairing = pairing
            each.unavailable = self._unavailable(each.cpus, each.opcodes) if each.cpus else []
            self._result.changes.append(each)

    def add_one_sided(self, old_cpus: list[str], new_cpus: list[str]) -> None:
        old, new, result = self._old, self._new, self._result
        hooks = self._predicates.one_sided_hooks(self._cpu_groups(self._cpus))
        functions = self._predicates.one_sided_functions()
        opcodes = [set(model.target.opcodes) for model in (old, new)]
        result.only_old, result.only_new = (
            OneSided(
                cpus=cpus,
                opcodes=sorted(opcodes[i] - opcodes[1 - i]),
                hooks=hooks[i],
                predicates=functions[i],
            )
            for i, cpus in enumerate((old_cpus, new_cpus))
        )
        known = {each.declared.name for each in old.sched_models}
        known.update(each.new for each in result.pairings if not each.moved)
        users = group_by((new.sched_model(cpu), cpu) for cpu in (*self._cpus, *new_cpus))
        for sched_model, cpus in users.items():
            if sched_model.declared.name not in known:
                result.new_models.append(
                    summary_of(sched_model, cpus, partial(self._unavailable, cpus))
                )


def _timings(classes: ClassComparison, cpus: list[str], group: CpuGroup) -> Iterator[Change]:
    """Of the opcodes that have a variant on neither side."""
    blocks = group_by(
        ((delta, old.leaves[0].sched_class, new.leaves[0].sched_class), opcodes)
        for (old, new), opcodes in classes.trees.items()
        if not (old.branches or new.branches)
        if (delta := classes.judge(old.leaves[0], new.leaves[0])) is not None
    )
    for (delta, _, _), parts in blocks.items():
        opcodes = sorted(chain(*parts))
        yield Change(
            kind="timing",
            subject=delta.subject,
            cpus=cpus,
            roots=delta.roots,
            opcodes=opcodes,
            differences=delta.differences,
            find_witness=partial(_figures, group, opcodes[0]),
        )


def _figures(group: CpuGroup, opcode: str) -> ChangeWitness:
    _, old, new = group
    return ChangeWitness(old.resolve(Inst(opcode)), new.resolve(Inst(opcode)))


def _merged(found: Iterable[Change | UndecidedChange]) -> Found:
    """One change for the CPUs that differ only in features which it does not read."""
    changes: dict[object, Change] = {}
    for each in found:
        if isinstance(each, UndecidedChange):
            yield each
            continue
        key = each.subject, each.differences, each.roots, each.condition, *each.forms, *each.opcodes
        if (first := changes.setdefault(key, each)) is not each:
            first.cpus = sorted({*first.cpus, *each.cpus})
    yield from changes.values()
