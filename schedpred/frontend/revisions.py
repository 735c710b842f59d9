"""Loads a model as it was at a git revision."""

import os
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from schedpred import ast
from schedpred.frontend.loading import SHIPPED, LoadOptions, Source, load_model, read_model
from schedpred.frontend.python_files import is_library
from schedpred.frontend.td.importer import import_model
from schedpred.frontend.td.sources import Files, include_folders, read_sources
from schedpred.sema.binding import BoundModel
from schedpred.sema.inert_hooks import CPP_FILES, includes_hooks
from schedpred.sema.model import Model
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.support.git import NoCommitError, Revision, open_revision
from schedpred.support.reads import watch_reads

# A larger folder, such as the top of LLVM's repository, gives only its Python files in advance.
MAX_EXPORTED_FILES = 2000


def load_at_revision(
    path: Source, revision: str, options: LoadOptions | None = None
) -> BoundModel | None:
    """None if the model has been added since."""
    options = options or LoadOptions()
    if path in SHIPPED:
        raise SchedpredError(
            f"{path} is a shipped model; a revision needs the path of a model file"
        )
    file = Path(path).resolve()
    with ExitStack() as resources:
        try:
            past = _Past(open_revision(file, revision, resources), revision)
        except NoCommitError:
            return None
        if past.git.lacks_history_of(file):
            raise SchedpredError(f"git ignores {path}, so there is no old side to compare it with")
        if past.read(Path(path)) is None:
            return None
        if Path(path).suffix.lower() == ".td":
            model = import_model(
                Path(path), options.include, options.llvm_bin, past, options.infer_flags
            )
            model.hook_includes.update(_hook_includes(model, past))
            return load_model(model, options)
        scratch = resources.enter_context(tempfile.TemporaryDirectory(prefix="schedpred-"))
        export = _Export(past, Path(scratch).resolve())
        try:
            return load_model(_read(export, _absolute(path), options), options)
        except SchedpredError as error:
            raise SchedpredError(*map(export.renamed, error.problems)) from error


class _Past(Files):
    def __init__(self, git: Revision, revision: str) -> None:
        self.git = git
        self.revision = revision

    def read(self, path: Path) -> bytes | None:
        return self.git.read(path)

    def name(self, path: Path) -> str:
        if (real := _absolute(path)).is_relative_to(self.git.top):
            return f"{self.revision}:{real.relative_to(self.git.top).as_posix()}"
        return str(path)

    def path(self, name: str) -> Path:
        """The reverse of `name`."""
        prefix = f"{self.revision}:"
        return self.git.top / name.removeprefix(prefix) if name.startswith(prefix) else Path(name)


def _hook_includes(model: Model, past: _Past) -> dict[str, bool | None]:
    @cache
    def includes(folder: Path) -> bool | None:
        # Where a sparse checkout leaves the C++ out, neither side reads it.
        if not (present := set(folder.glob(CPP_FILES))):
            return None
        listed = past.git.files_under((folder / CPP_FILES).parent)
        files = present.union(each for each in listed if each.match(CPP_FILES))
        return includes_hooks([text for each in files if (text := past.read(each)) is not None])

    declared = (node for each in model.sched_models for node in each.declarations)
    if not any(isinstance(each, ast.STIPredicate) for each in declared):
        return {}
    names = {each.location.file for each in model.sched_models if each.location}
    return {os.path.dirname(name): includes(past.path(name).parent) for name in names}


def _read(export: "_Export", file: Path, options: LoadOptions) -> Model:
    past = export.past
    elsewhere: list[Path] = []

    def provide(name: str) -> None:
        path = Path(name).resolve()
        if not (path.is_relative_to(export.scratch) or is_library(str(path))):
            elsewhere.append(path)
        elif path.is_relative_to(export.scratch) and not path.exists():
            export.add_model(export.original(path))

    export.add_model(file)
    stop_watching = watch_reads(provide)
    try:
        model = read_model(export.place(file), options)
    finally:
        stop_watching()
    # An absolute or relative path, or Python's own search, can lead to the work tree.
    if changed := next(filter(past.git.differs, elsewhere), None):
        raise SchedpredError(
            f"the model reads {changed} from the work tree, where it differs from {past.revision}; "
            "keep a module beside the model file, and find other files from `__file__`"
        )
    if options.target or not isinstance(model.target, str | os.PathLike):
        return model
    home = Path(model.location.file) if model.location else file
    target = export.original(home.parent) / export.original(Path(model.target))
    if target.suffix.lower() == ".td" and past.read(target) is not None:
        imported = import_model(target, options.include, options.llvm_bin, past)
        return model.replaced(target=imported.target)
    if target.suffix.lower() in (".td", ".json"):
        export.add(_absolute(target))
        return model.replaced(target=str(export.place(_absolute(target))))
    return model


def _absolute(path: Source) -> Path:
    return Path(path).parent.resolve() / Path(path).name


class _Export:
    """Files lie under `scratch` at their absolute paths, so that they find each other as before."""

    def __init__(self, past: _Past, scratch: Path) -> None:
        self.past = past
        self.scratch = scratch

    def place(self, path: Path) -> Path:
        return self.scratch / path.relative_to(path.anchor)

    def original(self, path: Path) -> Path:
        inside = path.is_relative_to(self.scratch)
        return path.anchor / path.relative_to(self.scratch) if inside else path

    def add(self, path: Path) -> None:
        if (content := self.past.read(path)) is not None:
            self.place(path).parent.mkdir(parents=True, exist_ok=True)
            self.place(path).write_bytes(content)

    def add_model(self, path: Path) -> None:
        """A .td file comes with its includes, and a Python file with its folder."""
        self.add(path)
        if path.suffix.lower() == ".td" and self.place(path).exists():
            for each in read_sources(path, include_folders(path), self.past).paths.values():
                self.add(_absolute(each))
        elif path.suffix.lower() == ".py":
            files = self.past.git.files_under(path.parent)
            for each in {*files, *path.parent.glob("*.py")}:
                if len(files) <= MAX_EXPORTED_FILES or each.suffix == ".py":
                    self.add(each)

    def renamed(self, problem: Problem) -> Problem:
        """The problem under git's name for its file, since the export is about to go."""

        def spell(text: str) -> str:
            in_repository = f"{self.place(self.past.git.top)}{os.sep}"
            text = text.replace(in_repository, f"{self.past.revision}:")
            return text.replace(str(self.scratch), "")

        place = problem.location and Location(spell(problem.location.file), problem.location.line)
        notes = tuple(map(self.renamed, problem.notes))
        return Problem(spell(problem.message), place, notes)
