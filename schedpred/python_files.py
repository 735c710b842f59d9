"""Runs a user's Python file, and turns its failures into messages with a file and a line."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

from schedpred.errors import Location, Problem, SchedpredError

_PACKAGE = str(Path(__file__).parent)


def run_file(path: Path) -> list[dict[str, object]]:
    """The variables of the file, then those of each module beside it that it imported."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise SchedpredError(
            Problem(error.strerror or "unreadable", Location(str(path)))
        ) from error
    module = ModuleType("__schedpred_model__")
    module.__file__ = str(path)
    with _imports_beside(path, module) as siblings, redirect_stdout(sys.stderr):
        try:
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
        except SchedpredError:
            raise
        except (Exception, SystemExit) as error:
            raise SchedpredError(_problem(error, path)) from error
    return [vars(each) for each in (module, *siblings)]


@contextmanager
def _imports_beside(path: Path, module: ModuleType) -> Iterator[list[ModuleType]]:
    """Let the file import its neighbours, and forget them after: `diff` loads two of each."""
    folder = path.resolve().parent
    loaded_before, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    siblings: list[ModuleType] = []
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(folder))
    # Cached bytecode would miss an edit that keeps the size and the second.
    sys.dont_write_bytecode = True
    try:
        yield siblings
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        fresh = [name for name in sys.modules if name not in loaded_before]
        own = [name for name in fresh if _lives_in(folder, name.partition(".")[0])]
        siblings += [sys.modules.pop(name) for name in own]
        sys.modules.pop(module.__name__, None)
        sys.path.remove(str(folder))
        sys.path_importer_cache.pop(str(folder), None)


def _lives_in(folder: Path, top_level: str) -> bool:
    module = sys.modules.get(top_level)
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    return top_level != "schedpred" and any(Path(place).parent == folder for place in places)


def _problem(error: BaseException, path: Path) -> Problem:
    if isinstance(error, SyntaxError):
        return Problem(error.msg, Location(error.filename or str(path), error.lineno or 0))
    folder = path.resolve().parent
    location = Location(str(path))
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        own = file.startswith((_PACKAGE, "<")) or "site-packages" in file
        if file == str(path) or (not own and Path(file).resolve().is_relative_to(folder)):
            location, variables = Location(file, line), frame.f_globals
    if isinstance(error, NameError) and error.name and location.line:
        return Problem(_undefined(error.name, variables), location)
    return Problem(f"{type(error).__name__}: {error}", location)


def _undefined(name: str, variables: dict[str, object]) -> str:
    from schedpred import ast
    from schedpred.errors import unknown_name

    if hasattr(ast, name):
        return f"{name} is not defined; import it from schedpred.ast"
    return unknown_name("name", name, [each for each in (*variables, *vars(ast)) if each[0] != "_"])
