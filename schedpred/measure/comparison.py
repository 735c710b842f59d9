"""Sets what a model says beside what the CPU did."""

from msgspec import Struct

from schedpred import ast
from schedpred.instruction import Inst
from schedpred.language.node import Node
from schedpred.measure.results import Measurement
from schedpred.query.answers import Evaluator, freed_uses
from schedpred.sema.binding import BoundModel
from schedpred.support.errors import Location

HOOKS = {
    "zero_idiom": ast.IsZeroIdiomDecl.name,
    "dependency_breaking": ast.IsDepBreakingDecl.name,
    "move_eliminated": ast.IsOptimizableRegisterMoveDecl.name,
}

Figure = bool | float | tuple[int | str, ...]


class Prediction(Struct, frozen=True):
    """The model's answers for the instructions that ran. None is unknown, or not recorded."""

    dependency_breaking: bool | None
    freed: tuple[int | str, ...] | None
    zero_idiom: bool | None
    move_eliminated: bool | None
    latency: int | None


class Disagreement(Struct, frozen=True):
    # A field of `Prediction`.
    property: str
    measured: Figure
    model: Figure
    # The record that gives the model's answer, or that should have the opcode.
    location: Location | None
    # For a latency, the write that has it.
    write: str = ""


class Compared(Struct, frozen=True):
    measurement: Measurement
    prediction: Prediction
    disagreements: list[Disagreement]


class Comparer:
    def __init__(self, model: BoundModel, cpu: str) -> None:
        """For a CPU that the model says nothing of, its hooks give their defaults."""
        self._model = model
        self._evaluator = Evaluator(model, cpu if model.describes(cpu) else None)

    def compare(self, measurement: Measurement) -> Compared:
        prediction, found = self._predict(measurement), []
        for name in Prediction.__struct_fields__:
            measured, model = getattr(measurement, name), getattr(prediction, name)
            if measured is None or model is None or measured == model:
                continue
            # A model gives an eliminated move the latency that it has when elimination fails.
            if name == "latency" and measurement.move_eliminated:
                continue
            found.append(Disagreement(name, measured, model, *self._locate(name, measurement)))
        return Compared(measurement, prediction, found)

    def _predict(self, measurement: Measurement) -> Prediction:
        same = (measurement.same or measurement.distinct).inst
        as_idiom = self._evaluator.verdict(same)
        plain = self._evaluator.verdict(measurement.distinct.inst)
        mask = as_idiom.masks.get(HOOKS["dependency_breaking"])
        resolution = plain.resolution
        writes = resolution.write_latencies or ()
        return Prediction(
            dependency_breaking=as_idiom.hooks.get(HOOKS["dependency_breaking"], False),
            freed=None if mask is None else tuple(freed_uses(self._model.target, same, mask)),
            zero_idiom=as_idiom.hooks.get(HOOKS["zero_idiom"], False),
            move_eliminated=plain.hooks.get(HOOKS["move_eliminated"], False),
            latency=(
                writes[measurement.write] if measurement.write < len(writes) else resolution.latency
            ),
        )

    def _locate(self, name: str, measurement: Measurement) -> tuple[Location | None, str]:
        if not self._evaluator.cpu:
            return self._model.model.location, ""
        if name == "latency":
            records = self._latency_records(measurement.distinct.inst, measurement.write)
        else:
            hook = HOOKS.get(name, HOOKS["dependency_breaking"])
            records = self._hook_records(hook, measurement.opcode)
        records.append(self._evaluator.sched_model.declared)
        record = next((each for each in records if each.location), records[0])
        write = record.write if isinstance(record, ast.WriteRes) else record
        return record.location, write.name if isinstance(write, ast.SchedWrite) else ""

    def _hook_records(self, hook: str, opcode: str) -> list[Node]:
        """The classes that have the opcode, and then the hook's definitions."""
        sched_model = self._evaluator.sched_model
        asked = [ast.IsZeroIdiomDecl.name, hook] if hook == ast.IsDepBreakingDecl.name else [hook]
        classes = [sched_model.classes.get(each, {}) for each in asked]
        members = [each[opcode] for each in classes if opcode in each]
        functions = sched_model.declarations(ast.STIPredicate)
        return [*members, *(each for each in functions if each.declaration.name == hook)]

    def _latency_records(self, inst: Inst, write: int) -> list[Node]:
        """Those on the path that the instruction takes, with the one for that write first."""
        figures = self._evaluator.verdict(inst).resolution.figures
        origin = figures.leaves[0].origin if figures and figures.leaves else ()
        costs = [each for each in origin if isinstance(each, ast.WriteRes | ast.SchedWriteRes)]
        return [*costs[write : write + 1], *costs, *origin]
