"""The declarations that the measurements support, as TableGen or as a Python model."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from msgspec import structs

from schedpred import ast
from schedpred.emit.layout import comment_lines
from schedpred.emit.python import emit_python, path_from
from schedpred.emit.td.writer import emit_tablegen
from schedpred.frontend.loading import LoadOptions, read_model
from schedpred.measure.report import Report
from schedpred.measure.results import Measurement
from schedpred.sema.binding import BoundModel
from schedpred.sema.model import Model
from schedpred.sema.validate import bind
from schedpred.support.errors import SchedpredError
from schedpred.support.grouping import group_by
from schedpred.target.description import Target


def write_tablegen(model: BoundModel, report: Report) -> str:
    """A mask that llvm-tblgen writes cannot name inputs, so these free the explicit ones alone.
    An idiom that waits for one of those is left out."""
    kept: list[Measurement] = []
    partial: list[Measurement] = []
    for each in (result.measurement for result in report.results):
        explicit = tuple(index for index in each.freed or () if isinstance(index, int))
        each = structs.replace(each, freed=explicit)
        is_partial = each.dependency_breaking and _mask(model.target, each)
        (partial if is_partial else kept).append(each)
    notes = [f"Left out, as they free only some inputs - {_names(partial)}."] if partial else []
    declared = bind(_model_of(model, report.cpu, kept), model.target)
    return _comment("//", report, notes) + emit_tablegen(declared)


def write_python(model: BoundModel, report: Report, source: str, folder: Path | None) -> str:
    """A file for `folder`, if that is known. `source` is the model that gave the target."""
    target = model.target.name if model.target.shipped else _target_path(Path(source), folder)
    declared = _model_of(model, report.cpu, [each.measurement for each in report.results])
    origin = "with the idioms that schedpred measured"
    return _comment("#", report) + emit_python(declared, target, origin)


def _target_path(source: Path, folder: Path | None) -> str:
    if source.suffix.lower() == ".py":
        named = read_model(source, LoadOptions()).target
        if isinstance(named, Target):
            raise SchedpredError(f"no file holds the target of {source}; name one with --target")
        source = source.parent / named
    return path_from(folder, source) if folder else str(source.parent.resolve() / source.name)


def _comment(leader: str, report: Report, notes: Sequence[str] = ()) -> str:
    paragraphs = [f"Measured on {report.processor}.", *notes]
    undecided = [
        each.measurement
        for each in report.results
        if {"dependency_breaking", "move_eliminated"} & set(each.measurement.undecided)
    ]
    if undecided:
        paragraphs.append(f"Left out, as they are undecided - {_names(undecided)}.")
    return "".join(f"{leader} {line}\n" for each in paragraphs for line in comment_lines(each, 76))


def _names(measured: Sequence[Measurement]) -> str:
    return ", ".join(each.opcode for each in measured)


def _model_of(model: BoundModel, cpu: str, measured: Sequence[Measurement]) -> Model:
    target = model.target
    zeroing = [each for each in measured if each.zero_idiom]
    # isDependencyBreaking delegates to isZeroIdiom.
    breaking = [each for each in measured if each.dependency_breaking and not each.zero_idiom]
    moves = group_by((each.file, each.opcode) for each in measured if each.move_eliminated)
    functions = [
        ast.IsZeroIdiomFunction(_idiom_classes(target, zeroing)),
        ast.IsDepBreakingFunction(_idiom_classes(target, breaking)),
        ast.IsOptimizableRegisterMove([ast.InstructionEquivalenceClass(e) for e in moves.values()]),
    ]
    return Model(target, [ast.SchedMachineModel(_model_name(model, cpu), cpu, functions)])


def _model_name(model: BoundModel, cpu: str) -> str:
    if model.describes(cpu):
        return model.sched_model(cpu).declared.name
    return model.target.processors[cpu].model or f"{cpu.title().replace('-', '')}Model"


def _idiom_classes(target: Target, idioms: Iterable[Measurement]) -> list[ast.DepBreakingClass]:
    """One for each register file, predicate and mask."""
    groups = group_by(((e.file, _predicate(e), _mask(target, e)), e.opcode) for e in idioms)
    return [ast.DepBreakingClass(opcodes, *key[1:]) for key, opcodes in groups.items()]


def _predicate(idiom: Measurement) -> ast.MCInstPredicate:
    """An immediate is part of it, since no other value was tried."""
    checks: list[ast.MCInstPredicate] = [
        ast.CheckSameRegOperand(*pair) for pair in pairwise(idiom.same_operands)
    ]
    for index, operand in enumerate(idiom.distinct.inst.operands):
        if isinstance(operand.value, int):
            checks.append(ast.CheckImmOperand(index, operand.value))
    return checks[0] if len(checks) == 1 else ast.CheckAll(checks)


def _mask(target: Target, idiom: Measurement) -> Sequence[int]:
    """The bits of the freed inputs. None are needed where those are all the explicit ones."""
    freed = idiom.freed or idiom.same_operands
    inputs, operands = list(target.inputs(idiom.opcode)), idiom.distinct.inst.operands
    explicit = [each for each in inputs if isinstance(each, int) and operands[each].kind == "reg"]
    return () if list(freed) == explicit else tuple(map(inputs.index, freed))
