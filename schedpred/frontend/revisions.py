"""Loads a model as it was at a git revision, from a copy of just the files that it needs."""

import ast
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from msgspec import structs

from schedpred.frontend.loading import SHIPPED, LoadOptions, Source, load_model, read_model
from schedpred.frontend.python_files import is_library
from schedpred.frontend.td.sources import include_folders, included_names
from schedpred.sema.binding import BoundModel
from schedpred.sema.model import Model
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.support.git import Revision, open_revision


def load_at_revision(path: Source, revision: str, options: LoadOptions | None = None) -> BoundModel:
    options = options or LoadOptions()
    if path in SHIPPED:
        raise SchedpredError(
            f"{path} is a shipped model; a revision needs the path of a model file"
        )
    file = _absolute(path)
    with ExitStack() as resources:
        past = open_revision(file, revision, resources)
        scratch = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="schedpred-")))
        copy = _Copy(past, scratch, [Path(each).resolve() for each in options.include])
        if not copy.add_model(file):
            raise SchedpredError(f"{path} does not exist at {revision}")
        options = structs.replace(options, include=[copy.place(each) for each in copy.include])
        try:
            return load_model(_read(copy, file, revision, options), options)
        except SchedpredError as error:
            problems = (copy.renamed(each, revision) for each in error.problems)
            raise SchedpredError(*problems) from error


def _read(copy: "_Copy", file: Path, revision: str, options: LoadOptions) -> Model:
    if file.suffix.lower() != ".py":
        return read_model(copy.place(file), options)
    with _files_read() as files:
        model = read_model(copy.place(file), options)
    # A relative path, or Python's own search, leads to the work tree and would hide a change.
    if changed := sorted(filter(copy.has_changed, files)):
        raise SchedpredError(
            f"the model reads {changed[0]} from the work tree, where it differs from {revision}; "
            "keep a module beside the model file, and find other files from `__file__`"
        )
    target = model.target
    if isinstance(target, str | os.PathLike) and os.path.isabs(target) and not copy.holds(target):
        copy.add_model(_absolute(target))
        return model.replaced(target=str(copy.place(_absolute(target))))
    return model


@contextmanager
def _files_read() -> Iterator[set[Path]]:
    """Those that are opened within the block, with a module's source for its bytecode."""
    names: list[str] = []
    watching = True

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if watching and event == "open":
            name, _, flags = arguments
            if not (isinstance(name, int) or flags & os.O_WRONLY):
                names.append(os.path.abspath(os.fsdecode(name)))

    files: set[Path] = set()
    sys.addaudithook(watch)
    try:
        yield files
    finally:
        watching = False  # An audit hook cannot be removed.
    sources = (re.sub(r"__pycache__.(\w+)\..*", r"\1.py", each) for each in names)
    files.update(Path(each).resolve() for each in sources if not is_library(each))


def _absolute(path: Source) -> Path:
    return Path(path).parent.resolve() / Path(path).name


class _Copy:
    """Files lie under `scratch` at their whole paths, so that they find each other as before."""

    def __init__(self, past: Revision, scratch: Path, include: list[Path]) -> None:
        self._past = past
        self._scratch = scratch
        self._contents: dict[Path, bytes | None] = {}
        self.include = include
        for folder in filter(Path.is_dir, include):
            self.place(folder).mkdir(parents=True, exist_ok=True)

    def place(self, path: Path) -> Path:
        return self._scratch / path.relative_to(path.anchor)

    def holds(self, path: Source) -> bool:
        return Path(path).resolve().is_relative_to(self._scratch.resolve())

    def has_changed(self, path: Path) -> bool:
        return not self.holds(path) and self._past.differs(path)

    def _add(self, path: Path) -> bytes | None:
        path = Path(os.path.normpath(path))
        if path not in self._contents:
            content = self._contents[path] = self._past.read(path)
            if content is not None:
                self.place(path).parent.mkdir(parents=True, exist_ok=True)
                self.place(path).write_bytes(content)
        return self._contents[path]

    def add_model(self, path: Path) -> bool:
        """Copy a file and all that it may need. False if there is no such file."""
        if (path := Path(os.path.normpath(path))) in self._contents:
            return self._contents[path] is not None
        if (content := self._add(path)) is None:
            return False
        if path.suffix.lower() == ".td":
            self._add_includes(content, include_folders(path, self.include))
        elif path.suffix.lower() == ".py":
            for needed in self._needed_by_python(path, content):
                self.add_model(needed)
        return True

    def _add_includes(self, root: bytes, folders: list[Path]) -> None:
        pending, seen = included_names(root), set()
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                found = (self._add(folder / name) for folder in folders)
                pending += included_names(next((each for each in found if each is not None), b""))

    def _needed_by_python(self, path: Path, content: bytes) -> Iterator[Path]:
        """The modules and packages beside it that it imports, and the files that it names."""
        try:
            nodes = list(ast.walk(ast.parse(content)))
        except (SyntaxError, ValueError):
            return  # Loading it reports this, with the line.
        modules = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
        modules += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module]
        for module in {name.partition(".")[0] for name in modules} - {"schedpred"}:
            yield path.parent / f"{module}.py"
            yield from self._past.files_under(path.parent / module)
        for text in {n.value for n in nodes if isinstance(n, ast.Constant)}:
            if isinstance(text, str) and "." in text and len(text) < 250 and text.isprintable():
                yield path.parent / text

    def renamed(self, problem: Problem, revision: str) -> Problem:
        """The problem under git's name for its file, since the copy is about to go."""

        def spell(text: str) -> str:
            in_repository = f"{self.place(self._past.top)}{os.sep}"
            return text.replace(in_repository, f"{revision}:").replace(str(self._scratch), "")

        place = problem.location and Location(spell(problem.location.file), problem.location.line)
        notes = tuple(self.renamed(note, revision) for note in problem.notes)
        return Problem(spell(problem.message), place, notes)
