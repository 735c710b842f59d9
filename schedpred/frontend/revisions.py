"""Loads a model as it was at a git revision, from an export of its files."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from msgspec import structs

from schedpred.frontend.loading import SHIPPED, LoadOptions, Source, load_model, read_model
from schedpred.frontend.python_files import is_library
from schedpred.frontend.td.sources import include_folders, read_sources
from schedpred.sema.binding import BoundModel
from schedpred.sema.model import Model
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.support.files import before_each_read
from schedpred.support.git import Revision, open_revision

# A larger folder, such as the top of LLVM's repository, gives only its Python files in advance.
MAX_EXPORTED_FILES = 2000


def load_at_revision(path: Source, revision: str, options: LoadOptions | None = None) -> BoundModel:
    options = options or LoadOptions()
    if path in SHIPPED:
        raise SchedpredError(
            f"{path} is a shipped model; a revision needs the path of a model file"
        )
    file = _absolute(path)
    with ExitStack() as resources:
        past = open_revision(file, revision, resources)
        scratch = resources.enter_context(tempfile.TemporaryDirectory(prefix="schedpred-"))
        export = _Export(past, Path(scratch).resolve(), [*map(_absolute, options.include)])
        if past.read(file) is None:
            raise SchedpredError(f"{path} does not exist at {revision}")
        export.add_model(file)
        options = structs.replace(options, include=[*map(export.place, export.include)])
        try:
            return load_model(_read(export, file, revision, options), options)
        except SchedpredError as error:
            problems = (export.renamed(each, revision) for each in error.problems)
            raise SchedpredError(*problems) from error


def _read(export: "_Export", file: Path, revision: str, options: LoadOptions) -> Model:
    if file.suffix.lower() != ".py":
        return read_model(export.place(file), options)
    elsewhere: list[Path] = []

    def provide(path: Path) -> None:
        if not (path.is_relative_to(export.scratch) or is_library(str(path))):
            elsewhere.append(path)
        elif path.is_relative_to(export.scratch) and not path.exists():
            export.add_model(export.original(path))

    with before_each_read(provide):
        model = read_model(export.place(file), options)
    # An absolute or relative path, or Python's own search, can lead to the work tree.
    if changed := next(filter(export.past.differs, elsewhere), None):
        raise SchedpredError(
            f"the model reads {changed} from the work tree, where it differs from {revision}; "
            "keep a module beside the model file, and find other files from `__file__`"
        )
    if isinstance(model.target, str | os.PathLike) and Path(model.target).suffix:
        home = Path(model.location.file) if model.location else file
        target = export.original(_absolute(home.parent / model.target))
        export.add_model(target)
        return model.replaced(target=str(export.place(target)))
    return model


def _absolute(path: Source) -> Path:
    return Path(os.path.normpath(Path(path).parent.resolve() / Path(path).name))


class _Export:
    """Files lie under `scratch` at their absolute paths, so that they find each other as before."""

    def __init__(self, past: Revision, scratch: Path, include: list[Path]) -> None:
        self.past = past
        self.scratch = scratch
        self.include = include
        for folder in filter(Path.is_dir, include):
            self.place(folder).mkdir(parents=True, exist_ok=True)

    def place(self, path: Path) -> Path:
        return self.scratch / path.relative_to(path.anchor)

    def original(self, path: Path) -> Path:
        inside = path.is_relative_to(self.scratch)
        return path.anchor / path.relative_to(self.scratch) if inside else path

    def add(self, path: Path) -> bytes | None:
        path = Path(os.path.normpath(path))
        if (content := self.past.read(path)) is not None:
            self.place(path).parent.mkdir(parents=True, exist_ok=True)
            self.place(path).write_bytes(content)
        return content

    def add_model(self, path: Path) -> None:
        """A .td file comes with its includes, and a Python file with its folder."""
        if self.add(path) is not None and path.suffix.lower() == ".td":
            read_sources(path, include_folders(path, self.include), self.add)
        elif path.suffix.lower() == ".py":
            files = self.past.files_under(path.parent)
            for each in {*files, *path.parent.glob("*.py")}:
                if len(files) <= MAX_EXPORTED_FILES or each.suffix == ".py":
                    self.add(each)

    def renamed(self, problem: Problem, revision: str) -> Problem:
        """The problem under git's name for its file, since the export is about to go."""

        def spell(text: str) -> str:
            in_repository = f"{self.place(self.past.top)}{os.sep}"
            return text.replace(in_repository, f"{revision}:").replace(str(self.scratch), "")

        place = problem.location and Location(spell(problem.location.file), problem.location.line)
        notes = tuple(self.renamed(note, revision) for note in problem.notes)
        return Problem(spell(problem.message), place, notes)
