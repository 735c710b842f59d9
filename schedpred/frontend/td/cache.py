"""Imported targets, kept under a key that covers all that went into them."""

import hashlib
import mmap
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import accumulate
from pathlib import Path
from threading import Lock
from weakref import WeakValueDictionary

import msgspec

from schedpred.frontend.td.database import Database, Patch
from schedpred.frontend.td.sources import Sources
from schedpred.support.errors import SchedpredError
from schedpred.support.files import cache_folder, replace_file
from schedpred.support.llvm_tools import tool_version

# For each of the cache's folders.
MAX_ENTRIES = 256
MAX_BYTES = 1 << 30
# The full parses of one root file that an edit is compared with.
MAX_RELATIVES = 16
_PACKAGE = Path(__file__).parents[2]
_CHECKSUM_BYTES = 4
# The two sides of a diff mostly share a database.
_loaded: WeakValueDictionary[Path, Database] = WeakValueDictionary()
_loading = Lock()
_Relatives = dict[str, set[bytes]]


class Keys:
    def __init__(self, sources: Sources, tool: str) -> None:
        self.sources = sources
        self.tool = tool
        self.files = {os.fsencode(name) + digest for name, digest in sources.digests().items()}
        # Of all imports that have this root's name, this llvm-tblgen and this schedpred.
        self.family = _digest(
            os.fsencode(sources.root.name), _own_code(), repr(_identity(tool)).encode()
        )
        self.own = _digest(self.family.encode(), *sorted(self.files))


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()


def load_import(key: str) -> tuple[Database, Patch] | None:
    """A full parse, and what an edit has changed in it."""
    if stored := load("edits", key):
        patch = msgspec.msgpack.decode(stored, type=Patch)
        # An edit's base may have been evicted, and then parsed again without its tags.
        if (base := _load_full_parse(patch.base)) and base.tags:
            return base, patch
    return (database, Patch(key)) if (database := _load_full_parse(key)) else None


def _load_full_parse(key: str) -> Database | None:
    """The same sources may be stored as an edit too, whose base is of other sources."""
    with _loading:
        database = _loaded.get(entry := _entry("imports", key))
        if database is None and (stored := load("imports", key)):
            database = _loaded[entry] = msgspec.msgpack.decode(stored, type=Database)
    return database


def nearest_full_parses(keys: Keys) -> Iterator[tuple[str, Database, memoryview]]:
    """The key, records and sources of each, by the number of files that differ, then the latest.

    One that is in use comes first: a diff is quickest where both sides have the same.
    """
    relatives = _relatives(keys)

    def distance(key: str) -> tuple[bool, int]:
        return _entry("imports", key) not in _loaded, len(relatives[key] ^ keys.files)

    latest_first = list(reversed(relatives))
    for key in sorted(latest_first, key=distance):
        if (sources := load("sources", key)) and (found := _load_full_parse(key)) and found.tags:
            yield key, found, sources


def _relatives(keys: Keys) -> _Relatives:
    stored = load("families", keys.family)
    return msgspec.msgpack.decode(stored, type=_Relatives) if stored else {}


def store_full_parse(keys: Keys, database: Database, sources: bytes | None) -> None:
    store("imports", keys.own, msgspec.msgpack.encode(database, order="deterministic"))
    _loaded[_entry("imports", keys.own)] = database
    if sources:
        store("sources", keys.own, sources)
        relatives = [*_relatives(keys).items(), (keys.own, keys.files)][-MAX_RELATIVES:]
        store("families", keys.family, msgspec.msgpack.encode(dict(relatives)))


def store_patch(keys: Keys, patch: Patch) -> None:
    store("edits", keys.own, msgspec.msgpack.encode(patch))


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


def _entry(folder: str, key: str) -> Path:
    return cache_folder() / folder / key


def _checksum(key: str, content: bytes | memoryview) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(_CHECKSUM_BYTES)


def load(folder: str, key: str) -> memoryview | None:
    """None if there is no entry, or a damaged one."""
    try:
        with _entry(folder, key).open("rb") as file:
            stored = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (OSError, ValueError):
        return None
    with suppress(OSError):
        os.utime(_entry(folder, key))
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if checksum == _checksum(key, content) else None


def store(folder: str, key: str, content: bytes) -> None:
    """A cache that cannot be written costs time and nothing else."""
    entry = _entry(folder, key)
    with suppress(OSError, SchedpredError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        replace_file(entry, _checksum(key, content) + content)
        newest = sorted(os.scandir(entry.parent), key=lambda each: -each.stat().st_mtime)
        sizes = accumulate(each.stat().st_size for each in newest)
        for number, (each, size) in enumerate(zip(newest, sizes, strict=True)):
            if number >= MAX_ENTRIES or (number and size > MAX_BYTES):
                os.unlink(each)
