"""From what `--model` names to a checked model."""

import os
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, structs

from schedpred import ast
from schedpred.frontend.python_files import run_file
from schedpred.sema.binding import BoundModel
from schedpred.sema.model import Model, name_nodes
from schedpred.sema.validate import bind
from schedpred.support.errors import (
    Location,
    Problem,
    SchedpredError,
    SchedpredWarning,
    unknown_name,
)
from schedpred.target.description import Target
from schedpred.target.meanings import Meanings
from schedpred.target.packing import shipped_target

SHIPPED = ("exynos_m3", "znver")
Source = str | os.PathLike[str]
T = TypeVar("T")


class LoadOptions(Struct, frozen=True, kw_only=True):
    # Binds the model to the target of this other model.
    target: Source | Target | None = None
    # More folders for llvm-tblgen's include path.
    include: Sequence[Source] = ()
    # A `Meanings`, or a Python file that assigns one to `meanings`.
    meanings: Meanings | Source | None = None
    llvm_bin: Source | None = None
    # Set it if `Target.flags_of` will be asked. An import then infers them in the same run.
    infer_flags: bool = False
    # Clear it if only an error would show where a .td file's records are.
    locate: bool = True


def load_model(source: Source | Model, options: LoadOptions | None = None) -> BoundModel:
    options = options or LoadOptions()
    model = source if isinstance(source, Model) else read_model(source, options)
    if options.target is None:
        target = _target_of(model, options)
    else:
        target = _read_target(options.target, options)
    meanings = options.meanings
    if meanings is not None and not isinstance(meanings, Meanings):
        meanings = _variable(Path(meanings), run_file(Path(meanings))[0], "meanings", Meanings)
    bound = bind(model, target, meanings)
    for unknown in bound.all(ast.UnknownPredicate):
        subject = f"{unknown.record}, a " if unknown.record else ""
        subject += unknown.description
        message = f"the meaning of {subject} is not known, so neither is its answer"
        place = f"{unknown.location}: " if unknown.location else ""
        warnings.warn(place + message, SchedpredWarning, stacklevel=2)
    return bound


def locating_only_errors(source: Source, options: LoadOptions, job: Callable[[BoundModel], T]) -> T:
    """Does a job whose result names no location. Finding those doubles the work of an import."""
    if Path(source).suffix.lower() == ".td" and options.meanings is None:
        try:
            with warnings.catch_warnings(action="error", category=SchedpredWarning):
                return job(load_model(source, structs.replace(options, locate=False)))
        except SchedpredWarning:
            pass
        except SchedpredError as error:
            if all(each.location and each.location.line for each in error.problems):
                raise
    return job(load_model(source, options))


def read_model(source: Source, options: LoadOptions) -> Model:
    if source in SHIPPED:
        module = import_module(f"schedpred.models.{source}")
        return _python_model(Path(module.__file__ or ""), [vars(module)])
    path = Path(source)
    if path.suffix.lower() == ".py":
        return _python_model(path, run_file(path))
    if path.suffix.lower() == ".td":
        from schedpred.frontend.td.importer import import_model

        return import_model(
            path,
            options.include,
            options.llvm_bin,
            infer_flags=options.infer_flags,
            locate=options.locate,
        )
    if path.suffix.lower() == ".json":
        from schedpred.frontend.snapshot import read_snapshot

        return read_snapshot(path)
    raise SchedpredError(
        f"{unknown_name('model', str(source), SHIPPED)} (or give a .py, .td or .json file)"
    )


def _python_model(path: Path, modules: list[dict[str, object]]) -> Model:
    model = _variable(path, modules[0], "model", Model)
    # A value takes its name from the module that made it, before those that import it.
    named = [each for variables in reversed(modules) for each in name_nodes(variables)]
    if not isinstance(model.predicates, list | tuple):
        return model
    return model.replaced(predicates=[*model.predicates, *named])


def _variable(path: Path, variables: dict[str, object], name: str, kind: type[T]) -> T:
    if isinstance(value := variables.get(name), kind):
        return value
    message = f"the file must assign a schedpred.{kind.__name__} to the variable `{name}`"
    raise SchedpredError(Problem(message, Location(str(path))))


def _target_of(model: Model, options: LoadOptions) -> Target:
    target = model.target
    if isinstance(target, Target):
        return target
    if not isinstance(target, str | os.PathLike):
        raise SchedpredError(
            Problem("Model: target takes a name, a path or a Target", model.location)
        )
    if Path(target).suffix.lower() in (".td", ".json"):
        folder = Path(model.location.file).parent if model.location else Path()
        return _read_target(folder / target, options)
    try:
        return shipped_target(str(target))
    except SchedpredError as error:
        raise SchedpredError(Problem(error.problems[0].message, model.location)) from error


def _read_target(source: Source | Target, options: LoadOptions) -> Target:
    if isinstance(source, Target):
        return source
    return _target_of(read_model(source, options), options)
