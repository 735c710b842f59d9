"""Imported targets, kept under a key that covers all that went into them."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from schedpred.frontend.td.sources import Sources
from schedpred.support.errors import SchedpredError
from schedpred.support.files import cache_folder, replace_file
from schedpred.support.llvm_tools import tool_version

MAX_ENTRIES = 64
_PACKAGE = Path(__file__).parents[2]
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def key(sources: Sources, tool: str) -> str:
    parts = sources.digest(), _own_code(), repr(_identity(tool)).encode()
    return hashlib.sha256(b"".join(parts)).hexdigest()


@cache
def _own_code() -> bytes:
    """An upgrade of schedpred, or an edit to it, must not read what another importer wrote."""
    digest = hashlib.sha256()
    for room in ("frontend", "language", "target"):
        for path in sorted((_PACKAGE / room).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.digest()


def _identity(tool: str) -> tuple[object, ...]:
    """Starting the program to ask its version would be a large part of a cached run."""
    status = os.stat(tool)
    with suppress(OSError), open(tool, "rb") as file:
        if file.read(2) == b"#!":  # A script stays the same when what it starts is upgraded.
            return os.path.realpath(tool), status.st_mtime_ns, tool_version(tool)
    return os.path.realpath(tool), status.st_mtime_ns, status.st_size


def _entry(key: str) -> Path:
    return cache_folder() / "imports" / key


def _checksum(key: str, content: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(content)
    return digest.digest()


def load(key: str) -> bytes | None:
    """None if there is no entry, or a damaged one."""
    try:
        with _entry(key).open("rb", buffering=0) as file:
            checksum, content = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(_entry(key))
    return content if checksum == _checksum(key, content) else None


def store(key: str, content: bytes) -> None:
    """A cache that cannot be written costs time and nothing else."""
    entry = _entry(key)
    with suppress(OSError, SchedpredError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        replace_file(entry, _checksum(key, content) + content)
        for unused in sorted(entry.parent.iterdir(), key=os.path.getmtime)[:-MAX_ENTRIES]:
            unused.unlink()
