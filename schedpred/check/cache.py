"""Keeps the result of checking a .td model, so that asking again costs no more than the import."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from schedpred.check.findings import CheckResult
from schedpred.frontend.loading import LoadOptions
from schedpred.frontend.td import cache
from schedpred.sema.binding import BoundModel
from schedpred.sema.inert_hooks import lacks_include
from schedpred.support.errors import SchedpredError
from schedpred.support.llvm_tools import find_tool

_FOLDER = "checks"


def cached(
    check: Callable[[], CheckResult],
    models: Sequence[BoundModel],
    options: LoadOptions,
    arguments: object,
) -> CheckResult:
    """`arguments` are all else that the result depends on. Python can do anything, so it is run."""
    keys = [each.model.sources_key for each in models]
    if not all(keys) or options.target is not None or options.meanings is not None:
        return check()
    parts = [keys, arguments, list(map(_surroundings, models)), _programs(options), _own_code()]
    key = hashlib.sha256(ascii(parts).encode()).hexdigest()
    if stored := cache.load(_FOLDER, key):
        return msgspec.msgpack.decode(stored, type=CheckResult)
    result = check()
    # Another run may have more time for a question. A path that is not UTF-8 cannot be stored.
    if not result.undecided:
        with suppress(UnicodeEncodeError):
            cache.store(_FOLDER, key, msgspec.msgpack.encode(result))
    return result


def _surroundings(model: BoundModel) -> object:
    """What the .td files do not say: their release, and whether the C++ includes the hooks."""
    return model.target.llvm_version, [lacks_include(model, each) for each in model.sched_models]


def _programs(options: LoadOptions) -> list[object]:
    """Those that print the examples."""
    found: list[object] = []
    for name in ("llc", "llvm-mc"):
        with suppress(SchedpredError, OSError):
            path = os.path.realpath(find_tool(name, options.llvm_bin))
            found.append((path, os.stat(path).st_mtime_ns))
    return found


def _own_code() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
