"""Keeps what checking a .td model has worked out, for the next run and the next edit."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from schedpred import ast
from schedpred.frontend.loading import LoadOptions
from schedpred.frontend.td import cache as imports
from schedpred.sema.binding import BoundModel
from schedpred.sema.inert_hooks import lacks_include
from schedpred.support.errors import SchedpredError
from schedpred.support.llvm_tools import find_tool

T = TypeVar("T")
_FOLDER = "checks"


class CheckCache:
    """Without the options that the models were loaded with, it keeps nothing."""

    def __init__(self, options: LoadOptions | None = None) -> None:
        is_plain = options is not None and options.target is None and options.meanings is None
        self._options = options if is_plain else None

    def of_models(self, *models: BoundModel) -> "Shelf":
        """For what depends on all of them. Python can do anything, so its models have no key."""
        keys = [each.model.sources_key for each in models]
        if self._options is None or not all(keys):
            return Shelf(None)
        return Shelf([keys, list(map(_surroundings, models)), _programs(self._options)])

    def of_instructions(self, model: BoundModel) -> "Shelf":
        """For what no edit of a scheduling model changes."""
        if self._options is None or not model.model.sources_key:
            return Shelf(None)
        declared = model.target.declarations
        return Shelf([each.version for each in declared if isinstance(each, ast.Deferred)])


class Shelf:
    def __init__(self, key: object) -> None:
        self._key = key

    def get(
        self,
        name: object,
        kind: type[T],
        work: Callable[[], T],
        is_final: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """`name` holds all else that the result depends on."""
        if self._key is None:
            return work()
        parts = ascii(self._key), name, _own_code()
        key = hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()
        if stored := imports.load(_FOLDER, key):
            return msgspec.msgpack.decode(stored, type=kind)
        if is_final(result := work()):
            # A path that is not UTF-8 cannot be stored.
            with suppress(UnicodeEncodeError):
                imports.store(_FOLDER, key, msgspec.msgpack.encode(result))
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


@cache
def _own_code() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
