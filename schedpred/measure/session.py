"""Runs the experiments, again and again until their answers are clear."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from msgspec import Struct

from schedpred.measure import judging
from schedpred.measure.experiments import (
    FLAGS_ROUND_TRIP,
    Bridge,
    Chain,
    TimingJob,
    dependency_kernels,
    results_job,
)
from schedpred.measure.machine_code import slot
from schedpred.measure.planning import OpcodePlan
from schedpred.measure.results import Measurements
from schedpred.measure.runner import RANDOM_BUFFERS, FatalSignal, Runner
from schedpred.measure.subject import Subject, SubjectOperand

T = TypeVar("T")
# Takes what is being done, and the share of it that is done.
OnProgress = Callable[[str, float | None], None]

# The multiplies that delay an input, in each pass. Later passes take only what is still
# undecided, and their longer delays outlast a slow instruction.
MULTIPLIES = (12, 12, 12, 12, 24, 24, 24, 48, 48, 48)


class Experiment(Struct, eq=False):
    opcode: str
    question: str
    # Takes the number of multiplies.
    kernels: Callable[[int], list[bytes]]
    judge: Callable[[list[list[float]]], int | None]
    samples: list[list[float]] = []
    # A truth value or a number of cycles.
    answer: int | None = None


def run_plans(plans: Sequence[OpcodePlan], runner: Runner, on_progress: OnProgress) -> Measurements:
    session = _Session(runner, on_progress)
    moves = session.find_moves(plans)
    plans = [each for each in plans if each.subject.opcode not in session.skipped]
    flags = _latency_experiment("", [FLAGS_ROUND_TRIP])
    latencies = [_latency_experiment(each.subject.opcode, each.chains) for each in plans]
    idioms = [each for each in plans if each.measurement.same]
    breaks = [_dependency_experiment(each.subject) for each in idioms]
    session.settle([flags, *latencies, *breaks])

    for plan, latency in zip(plans, latencies, strict=True):
        _record_latency(plan, latency.answer, flags.answer == 2, plan.subject.opcode in moves)
    for plan, experiment in zip(idioms, breaks, strict=True):
        if experiment.answer is None:
            plan.measurement.undecided.append("dependency_breaking")
        else:
            plan.measurement.dependency_breaking = bool(experiment.answer)
    session.find_zero_idioms(idioms)
    session.find_freed_inputs([each for each in idioms if each.measurement.dependency_breaking])
    measured = [each.measurement for each in plans if each.subject.opcode not in session.skipped]
    return Measurements(measured, session.skipped)


class _Session:
    def __init__(self, runner: Runner, on_progress: OnProgress) -> None:
        self._runner = runner
        self._on_progress = on_progress
        self.skipped: dict[str, str] = {}

    def _answered(
        self, step: str, opcodes: Sequence[str], answers: Iterator[T | FatalSignal]
    ) -> Iterator[tuple[int, T]]:
        """Each answer with the index of its job. An opcode that faults is skipped."""
        for index, (opcode, answer) in enumerate(zip(opcodes, answers, strict=True)):
            self._on_progress(step, index / len(opcodes))
            if isinstance(answer, FatalSignal):
                self.skipped[opcode] = str(answer)
            else:
                yield index, answer

    def find_moves(self, plans: Sequence[OpcodePlan]) -> set[str]:
        """Runs each opcode for the first time, which also shows those that the CPU lacks."""
        subjects = [each.subject for each in plans]
        opcodes = [each.opcode for each in subjects]
        answers = self._runner.results([results_job(each, each.distinct) for each in subjects])
        found = self._answered("trying each opcode", opcodes, answers)
        return {opcodes[index] for index, results in found if _is_move(subjects[index], results)}

    def find_zero_idioms(self, plans: Sequence[OpcodePlan]) -> None:
        for plan in plans:
            plan.measurement.zero_idiom = False
        plans = [each for each in plans if each.measurement.dependency_breaking is not False]
        opcodes = [each.subject.opcode for each in plans]
        answers = self._runner.results([results_job(e.subject, e.subject.same) for e in plans])
        for index, results in self._answered("looking for zeros", opcodes, answers):
            measurement = plans[index].measurement
            # An instruction that writes only the flags has an empty result, which is no zero.
            if all(result and not any(result) for result in results):
                measurement.zero_idiom = measurement.dependency_breaking
                if measurement.zero_idiom is None:
                    measurement.undecided.append("zero_idiom")

    def find_freed_inputs(self, plans: Sequence[OpcodePlan]) -> None:
        """An idiom may still wait for its other inputs, as sbb does for the carry."""
        others = [
            {
                each: _dependency_experiment(plan.subject, each)
                for each in plan.subject.inputs
                if each not in plan.subject.idiom_sources
            }
            for plan in plans
        ]
        self.settle([experiment for each in others for experiment in each.values()])
        for plan, experiments in zip(plans, others, strict=True):
            if any(each.answer is None for each in experiments.values()):
                plan.measurement.undecided.append("freed")
            else:
                inputs = plan.subject.inputs
                freed = (e for e in inputs if e not in experiments or experiments[e].answer)
                plan.measurement.freed = tuple(each.implicit or each.index for each in freed)

    def settle(self, pending: Sequence[Experiment]) -> None:
        for number, multiplies in enumerate(MULTIPLIES, 1):
            opcodes = [each.opcode for each in pending]
            answers = self._runner.cycles(
                [TimingJob(e.opcode, e.question, e.kernels(multiplies)) for e in pending]
            )
            step = f"pass {number}, {len(set(opcodes) - {''}):,} opcodes"
            for index, sample in self._answered(step, opcodes, answers):
                experiment = pending[index]
                experiment.samples.append(sample)
                experiment.answer = experiment.judge(experiment.samples)
            pending = [e for e in pending if e.answer is None and e.opcode not in self.skipped]


def _dependency_experiment(subject: Subject, other: SubjectOperand | None = None) -> Experiment:
    """Through the sources that are one register, or through another input."""
    question = "sources" if other is None else other.implicit or f"operand {other.index}"
    kernels = partial(dependency_kernels, subject, [other] if other else subject.idiom_sources)
    return Experiment(subject.opcode, question, kernels, judging.breaks_dependency)


def _latency_experiment(opcode: str, chains: Sequence[Chain]) -> Experiment:
    kernels = [kernel for each in chains for kernel in each.kernels()]
    bridges = [1 if each.bridge in (Bridge.ONE_CYCLE, Bridge.FLAGS) else 0 for each in chains]
    return Experiment(opcode, "latency", lambda _: kernels, partial(judging.latency, bridges))


def _record_latency(plan: OpcodePlan, cycles: int | None, flags_known: bool, is_move: bool) -> None:
    measurement, bridges = plan.measurement, {each.bridge for each in plan.chains}
    if Bridge.FILES in bridges:
        measurement.round_trip = None if cycles is None else float(cycles)
    elif cycles is None or (Bridge.FLAGS in bridges and not flags_known):
        measurement.undecided += ["move_eliminated", "latency"] if is_move else ["latency"]
    else:
        measurement.latency = float(cycles)
        measurement.move_eliminated = cycles == 0 if is_move else None


def _is_move(subject: Subject, results: Sequence[bytes]) -> bool:
    """Whether it only copies, extends or exchanges registers of one file."""
    result, numbers = subject.result, subject.distinct
    if None in subject.encoding.fields or len(subject.results) != len(subject.inputs):
        return False
    for source in subject.sources:
        if source.kind.file == result.kind.file and numbers[source.index] != numbers[result.index]:
            start = slot(source.kind.file, numbers[source.index])
            size = min(source.kind.size, result.kind.size)
            given = [buffer[start : start + size] for buffer in RANDOM_BUFFERS]
            if given == [each[:size] for each in results]:
                return True
    return False
