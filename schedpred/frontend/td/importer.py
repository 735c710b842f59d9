"""Reads a target's root .td file as a model, from the cache if nothing has changed."""

import os
from collections.abc import Iterable
from pathlib import Path
from threading import Lock

from msgspec import structs

from schedpred.frontend import snapshot
from schedpred.frontend.td import cache
from schedpred.frontend.td.inferred_flags import InferredFlags
from schedpred.frontend.td.sources import (
    TARGET_TD,
    WORK_TREE,
    Files,
    Sources,
    include_folders,
    installed_includes,
    likely_root,
    read_sources,
)
from schedpred.sema.model import Model
from schedpred.support.errors import Location, Problem, SchedpredError
from schedpred.support.llvm_tools import find_tool

PathLike = str | os.PathLike[str]
# Threads that want the same sources, as the sides of a diff may, share one run.
_locks: dict[str, Lock] = {}


def import_model(
    root: Path,
    include: Iterable[PathLike] = (),
    llvm_bin: PathLike | None = None,
    files: Files = WORK_TREE,
    infer_flags: bool = False,
) -> Model:
    for folder in (include := list(include)):
        if not os.path.isdir(folder):
            raise SchedpredError(f"the include folder {os.fspath(folder)} does not exist")
    tool = find_tool("llvm-tblgen", llvm_bin)
    folders = include_folders(root, include)
    if all(files.read(folder / TARGET_TD) is None for folder in folders):
        folders.append(installed_includes(root, tool))
    sources = read_sources(root, folders, files)
    key = cache.key(sources, tool)
    flags = InferredFlags(key, tool, sources)
    with _locks.setdefault(key, Lock()):
        if (stored := cache.load(key)) is None:
            stored = _run(tool, sources, flags if infer_flags else None)
            cache.store(key, stored)
    unpacked = snapshot.parse(stored, str(root))
    # Neither the tree's place nor its version is part of the key, so neither is stored.
    unpacked.files = list(map(sources.real_path, unpacked.files))
    unpacked.target = structs.replace(
        unpacked.target, llvm_version=sources.llvm_version(), inferred_flags=flags
    )
    return snapshot.restore(unpacked, str(root), trusted=True)


def _run(tool: str, sources: Sources, flags: InferredFlags | None) -> bytes:
    from schedpred.frontend.td.assembling import assemble, read_dump
    from schedpred.frontend.td.runner import run_tblgen

    watch = iter if flags is None else flags.watch
    try:
        dump, tags = run_tblgen(tool, sources, lambda text: read_dump(text, watch))
        return snapshot.encode(assemble(dump, tags.locate))
    except SchedpredError as error:
        if not sources.defines_target() and (root := likely_root(sources)):
            message = f"this is not the root of a target; give {root}, which includes it"
            raise SchedpredError(Problem(message, Location(str(sources.root)))) from error
        raise SchedpredError(*(_in_tree(each, sources) for each in error.problems)) from error


def _in_tree(problem: Problem, sources: Sources) -> Problem:
    place = problem.location or Location(sources.root.name)
    return structs.replace(problem, location=Location(sources.real_path(place.file), place.line))
