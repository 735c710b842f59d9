"""Reads single files of a git revision. The work tree and the index are never touched."""

import os
import subprocess
import warnings
from contextlib import ExitStack
from pathlib import Path

from schedpred.support.errors import Problem, SchedpredError, SchedpredWarning


class NoCommitError(SchedpredError):
    """The repository has no commit, so that every file is new."""


def _run(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    command = ["git", "-C", str(folder), *arguments]
    try:
        return subprocess.run(
            command, env=_environment(), stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise SchedpredError(f"cannot run git: {error.strerror}") from error


def _git(folder: Path, *arguments: str) -> str | None:
    """What git prints, or None if it fails."""
    run = _run(folder, *arguments)
    return None if run.returncode else os.fsdecode(run.stdout).removesuffix("\n")


def _environment() -> dict[str, str]:
    # Git sets these for its hooks, relative to a folder that we leave.
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    return {name: value for name, value in os.environ.items() if name not in local} | {
        "LANGUAGE": "en"
    }


def open_revision(path: Path, name: str, resources: ExitStack) -> "Revision":
    """The revision `name` of the repository that holds `path`."""
    folder = next(each for each in path.parents if each.is_dir())
    found = _run(folder, "rev-parse", "--show-toplevel")
    if b"not a git repository (or any" in found.stderr:
        raise SchedpredError(f"{path} is not in a git repository")
    if found.returncode:
        said = os.fsdecode(found.stderr).strip()
        raise SchedpredError(f"git cannot open the repository of {path}: {said}")
    top = Path(os.fsdecode(found.stdout).removesuffix("\n"))
    # In `:/text`, a suffix would become part of the text, so the name is resolved by itself.
    named = _run(folder, "rev-parse", "--verify", "--end-of-options", name)
    peeled = f"{named.stdout.decode(errors='replace').strip()}^{{commit}}"
    if named.returncode == 0 and (commit := _git(folder, "rev-parse", "--verify", peeled)):
        return Revision(top, commit, resources)
    if name == "HEAD" and _git(folder, "rev-list", "--all", "-n1") == "":
        raise NoCommitError(f"{top} has no commit yet")
    notes = [
        f"git: {line}"
        for line in os.fsdecode(named.stderr).splitlines()
        if "Needed a single revision" not in line
    ]
    if _git(folder, "rev-parse", "--is-shallow-repository") == "true":
        notes.append(
            "this is a shallow clone, which may lack that commit; fetch it, or run "
            "`git fetch --unshallow` (with actions/checkout, set fetch-depth)"
        )
    message = f"unknown revision {name!r} in {top}"
    raise SchedpredError(Problem(message, notes=tuple(map(Problem, notes))))


class Revision:
    def __init__(self, top: Path, commit: str, resources: ExitStack) -> None:
        self.top = top
        self._commit = commit
        self._resources = resources
        self._submodules: dict[Path, Revision | None] = {}
        self._reader = resources.enter_context(
            subprocess.Popen(
                ["git", "-C", top, "cat-file", "--batch", "--follow-symlinks"],
                env=_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        )

    def read(self, path: Path) -> bytes | None:
        """The file at this revision. One that git does not keep is read as it is now."""
        if ".." not in path.parts and (content := self._blob(path.absolute())) is not None:
            return content
        path = Path(os.path.realpath(path))
        if not path.is_relative_to(self.top):
            return _on_disk(path)
        if (content := self._blob(path)) is not None or not path.is_file():
            return content
        nearest = next(
            each for each in path.parents if (each / ".git").exists() or each == self.top
        )
        if nearest != self.top and (submodule := self._submodule(nearest)):
            return submodule.read(path)
        if nearest == self.top and not self._ignores(path):
            return None
        message = f"git does not keep {path}, so the old side reads it as it is now"
        warnings.warn(message, SchedpredWarning, stacklevel=1)
        return _on_disk(path)

    def lacks_history_of(self, path: Path) -> bool:
        """Whether git ignores the file, and does not have it at this revision."""
        return self._blob(path) is None and self._ignores(path)

    def _ignores(self, path: Path) -> bool:
        return _git(self.top, "check-ignore", "--", str(path)) is not None

    def differs(self, path: Path) -> bool:
        """Whether a file of the work tree is not as it was at this revision."""
        return path.is_relative_to(self.top) and self.read(path) != _on_disk(path)

    def files_under(self, folder: Path) -> list[Path]:
        listed = _git(self.top, "ls-tree", "-rz", "--name-only", self._commit, "--", str(folder))
        return [self.top / name for name in (listed or "").split("\0") if name]

    def _spelled(self, path: Path) -> str:
        return f"{self._commit}:{path.relative_to(self.top).as_posix()}"

    def _submodule(self, folder: Path) -> "Revision | None":
        if folder not in self._submodules:
            commit = _git(self.top, "rev-parse", "--verify", self._spelled(folder))
            self._submodules[folder] = Revision(folder, commit, self._resources) if commit else None
        return self._submodules[folder]

    def _blob(self, path: Path) -> bytes | None:
        requests, replies = self._reader.stdin, self._reader.stdout
        assert requests and replies
        if "\n" in str(path) or not path.is_relative_to(self.top):
            return None
        requests.write(os.fsencode(self._spelled(path)) + b"\n")
        requests.flush()
        if not (header := replies.readline().split()):
            raise SchedpredError(f"git stopped while it read {path}")
        if not header[-1].isdigit():
            return None
        content = replies.read(int(header[-1]) + 1)[:-1]
        if header[0] == b"symlink":
            return self.read(Path(os.path.realpath(self.top / os.fsdecode(content))))
        return content if header[1] == b"blob" else None


def _on_disk(path: Path) -> bytes | None:
    return path.read_bytes() if os.path.isfile(path) else None
