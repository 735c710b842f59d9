"""Reading and writing users' files."""

import filecmp
import os
from collections.abc import Iterable
from pathlib import Path

from schedpred.support.errors import Location, Problem, SchedpredError


def cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("schedpred")


def holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def replace_file(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Give `path` this content at once or not at all. An equal file keeps its time stamp."""
    pieces = [content] if isinstance(content, bytes) else content
    try:
        if path.exists() and not path.is_file():
            # A device or a pipe cannot be replaced, only written to.
            with path.open("wb") as file:
                file.writelines(pieces)
        elif not (isinstance(content, bytes) and holds(path, content)):
            _swap_in(path.resolve(), pieces)
    except OSError as error:
        problem = Problem(f"cannot write: {error.strerror}", Location(str(path)))
        raise SchedpredError(problem) from error


def _swap_in(path: Path, pieces: Iterable[bytes]) -> None:
    draft = path.with_name(f".schedpred-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("wb") as file:
            file.writelines(pieces)
        if path.exists():
            if filecmp.cmp(draft, path, shallow=False):
                return
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
