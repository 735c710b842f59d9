"""Runs a user's Python file, and turns its failures into messages with a file and a line."""

import os
import pkgutil
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

from schedpred.support.errors import Location, Problem, SchedpredError

_LIBRARIES = tuple(
    os.path.dirname(spelling) + os.sep
    for file in (os.path.dirname(__file__), traceback.__file__)
    for spelling in (file, os.path.realpath(file))
)
_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]")


def run_file(path: Path) -> list[dict[str, object]]:
    """The variables of the file, then those of each module of the user's that it imported."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise SchedpredError(
            Problem(error.strerror or "unreadable", Location(str(path)))
        ) from error
    module = ModuleType("__schedpred_model__")
    module.__file__ = str(path)
    with _own_imports(path, module) as imported, redirect_stdout(sys.stderr):
        try:
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
        except SchedpredError:
            raise
        except (Exception, SystemExit) as error:
            raise SchedpredError(_problem(error, path)) from error
    return [vars(each) for each in (module, *imported)]


@contextmanager
def _own_imports(path: Path, module: ModuleType) -> Iterator[list[ModuleType]]:
    """Let the file import its neighbours, and forget its modules: `diff` loads two of each."""
    folder = path.resolve().parent
    namesakes = {name: sys.modules.pop(name) for name in _namesakes(folder)}
    loaded_before, search_path = set(sys.modules), list(sys.path)
    wrote_bytecode = sys.dont_write_bytecode
    imported: list[ModuleType] = []
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(folder))
    # Cached bytecode would miss an edit that keeps the size and the second.
    sys.dont_write_bytecode = True
    try:
        yield imported
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        sys.modules.pop(module.__name__, None)
        fresh = [name for name in sys.modules if name not in loaded_before]
        own = [name for name in fresh if _is_users(name, folder)]
        imported += map(sys.modules.pop, own)
        sys.modules.update(namesakes)
        for added in set(sys.path) - set(search_path):
            sys.path_importer_cache.pop(added, None)
        sys.path[:] = search_path


def is_library(file: str) -> bool:
    """Whether a file belongs to Python, to an installed package or to schedpred."""
    return file.startswith(_LIBRARIES) or bool(_INSTALLED.search(file))


def _home(name: str) -> Path | None:
    """The folder in which Python found a loaded module's top-level package."""
    top_level = getattr(sys.modules.get(name.partition(".")[0]), "__dict__", {})
    place = next(iter(top_level.get("__path__") or ()), None) or top_level.get("__file__")
    return Path(place).parent.resolve() if isinstance(place, str) else None


def _is_users(name: str, folder: Path) -> bool:
    if name.partition(".")[0] == "schedpred" or (home := _home(name)) is None:
        return False
    return home == folder or not is_library(f"{home}{os.sep}")


def _namesakes(folder: Path) -> list[str]:
    """Modules from elsewhere, which Python would give the file in place of its neighbours."""
    neighbours = {each.name for each in pkgutil.iter_modules([str(folder)])} - {"__main__"}
    clashing = [name for name in sys.modules if name.partition(".")[0] in neighbours]
    return [name for name in clashing if _is_users(name, folder) and _home(name) != folder]


def _problem(error: BaseException, path: Path) -> Problem:
    if isinstance(error, SyntaxError):
        return Problem(error.msg, Location(error.filename or str(path), error.lineno or 0))
    folder = path.resolve().parent
    location = Location(str(path))
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        own = file.startswith("<") or is_library(file)
        if file == str(path) or (not own and Path(file).resolve().is_relative_to(folder)):
            location, variables = Location(file, line), frame.f_globals
    if isinstance(error, NameError) and error.name and location.line:
        return Problem(_undefined(error.name, variables), location)
    return Problem(f"{type(error).__name__}: {error}", location)


def _undefined(name: str, variables: dict[str, object]) -> str:
    from schedpred import ast
    from schedpred.support.errors import unknown_name

    if hasattr(ast, name):
        return f"{name} is not defined; import it from schedpred.ast"
    return unknown_name("name", name, [each for each in (*variables, *vars(ast)) if each[0] != "_"])
