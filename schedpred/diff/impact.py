"""How many instructions of real code the changes reach, and what the code costs on each side."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from schedpred.diff.fusion_impact import FusionImpact
from schedpred.diff.results import CLASS_KINDS, Change, Comparison, FusionChange, Pairing
from schedpred.diff.subjects import features_read
from schedpred.instruction import Inst
from schedpred.interpret.evaluate import Test, compile_test
from schedpred.query.answers import Evaluator
from schedpred.sema.binding import BoundModel
from schedpred.sema.machine import Block
from schedpred.sema.sched_class import SchedClass, Status
from schedpred.support.grouping import group_by

_UNKNOWN = SchedClass(status=Status.NOT_RECORDED)


class Tally(Struct):
    changed: int = 0
    # It rests on opaque C++, or on something that the input does not show.
    unknown: int = 0


class BlockChange(Struct):
    """One file, taken as the body of a loop, on CPUs whose model changes."""

    file: str
    cpus: list[str]
    old: Block
    new: Block
    # The new name of each resource that has another now. None if the resources do not correspond.
    renamed: Mapping[str, str] | None


class _Code:
    """The instructions of all files, as some CPUs read them."""

    def __init__(self) -> None:
        self.counts: Counter[Inst] = Counter()
        self._by_opcode: dict[str, list[Inst]] = {}
        # By the opcode whose scheduling class they have: on RISC-V, a vector pseudo.
        self._by_class: dict[str, list[Inst]] = {}

    def add(self, counts: Mapping[Inst, int]) -> None:
        for inst in counts.keys() - self.counts.keys():
            self._by_opcode.setdefault(inst.opcode, []).append(inst)
            self._by_class.setdefault(inst.scheduled_as, []).append(inst)
        self.counts.update(counts)

    def tally(self, changes: Iterable[Change]) -> Tally:
        """An instruction counts once, however many of the changes reach it."""
        tests: dict[Inst, set[Test]] = {}
        for change in changes:
            by_name = self._by_class if change.kind in CLASS_KINDS else self._by_opcode
            test = compile_test(change.condition)
            for opcode in by_name.keys() & change.opcodes:
                for inst in by_name[opcode]:
                    if inst.form in change.forms:
                        tests.setdefault(inst, set()).add(test)
        tally = Tally()
        for inst, own in tests.items():
            answers = {test(inst) for test in own}
            if True in answers:
                tally.changed += self.counts[inst]
            elif None in answers:
                tally.unknown += self.counts[inst]
        return tally


class Impact:
    def __init__(self, comparison: Comparison, old: BoundModel, new: BoundModel) -> None:
        self._comparison = comparison
        self._models = old, new
        # By the CPUs that read it so. None stands for all.
        self._code: dict[frozenset[str] | None, _Code] = {}
        self.fusions = FusionImpact(new, comparison.fusions.changes)
        self.blocks: list[BlockChange] = []

    def add(
        self, file: str, counts: Mapping[Inst, int], cpus: frozenset[str] | None = None
    ) -> None:
        self._code.setdefault(cpus, _Code()).add(counts)
        changed = {each.pairing for each in self._comparison.changes if each.kind != "hook"}
        for pairing in self._comparison.pairings:
            if pairing.whole and pairing in changed:
                readers = [each for each in pairing.cpus if cpus is None or each in cpus]
                self.blocks += self._blocks(file, counts, pairing, readers)

    def _blocks(
        self, file: str, counts: Mapping[Inst, int], pairing: Pairing, readers: Iterable[str]
    ) -> Iterable[BlockChange]:
        old, new = self._models
        baseline = self._comparison.baseline
        alike = group_by(
            ((features_read(old, baseline or cpu), features_read(new, cpu)), cpu) for cpu in readers
        )
        renamed = pairing.renamed.get("resource", {}) if pairing.resources_correspond else None
        for cpus in alike.values():
            before, after = _block(old, baseline or cpus[0], counts), _block(new, cpus[0], counts)
            yield BlockChange(file, cpus, before, after, renamed)

    @property
    def instructions(self) -> int:
        return max((each.counts.total() for each in self._code.values()), default=0)

    @property
    def total(self) -> Tally:
        return self.of(self._comparison.changes)

    def pairs(self, change: FusionChange | None = None) -> Tally:
        """The neighbours that this change to a fusion reaches, or that any does."""
        counts = self.fusions.total if change is None else self.fusions.by_change[change]
        return Tally(counts[True], counts[None])

    def of(self, changes: Sequence[Change]) -> Tally:
        """Where CPUs read the files differently, that of the reading in which most change."""
        tallies = (
            code.tally(c for c in changes if not (cpus and c.cpus and cpus.isdisjoint(c.cpus)))
            for cpus, code in self._code.items()
        )
        return max(tallies, key=lambda each: (each.changed, each.unknown), default=Tally())


def _block(model: BoundModel, cpu: str, counts: Mapping[Inst, int]) -> Block:
    evaluator = Evaluator(model, cpu)
    classes: Counter[SchedClass] = Counter()
    for inst, times in counts.items():
        figures = (
            evaluator.verdict(inst).resolution.figures
            if inst.opcode in model.target.opcodes
            else None
        )
        classes[(figures and figures.sched_class) or _UNKNOWN] += times
    assert evaluator.sched_model.machine is not None
    return evaluator.sched_model.machine.block(classes)
