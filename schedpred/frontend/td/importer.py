"""Reads a target's root .td file as a model, from the cache if nothing has changed."""

import functools
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from threading import Lock

from msgspec import structs

from schedpred.frontend.td import cache
from schedpred.frontend.td.database import Database, Patch
from schedpred.frontend.td.inferred_flags import InferredFlags
from schedpred.frontend.td.modelling import model_of_database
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
EXPLAIN_VARIABLE = "SCHEDPRED_EXPLAIN_IMPORT"
# How many full parses an edit is tried against.
MAX_ATTEMPTS = 2
# Threads that want the same sources, as the sides of a diff may, share one run.
_locks: dict[str, Lock] = {}


def import_model(
    root: Path,
    include: Iterable[PathLike] = (),
    llvm_bin: PathLike | None = None,
    files: Files = WORK_TREE,
    infer_flags: bool = False,
    locate: bool = True,
) -> Model:
    """Without `locate`, its nodes may have no locations, which saves a run of llvm-tblgen."""
    for folder in (include := list(include)):
        if not os.path.isdir(folder):
            raise SchedpredError(f"the include folder {os.fspath(folder)} does not exist")
    tool = find_tool("llvm-tblgen", llvm_bin)
    folders = include_folders(root, include)
    if all(files.read(folder / TARGET_TD) is None for folder in folders):
        folders.append(installed_includes(root, tool))
    sources = read_sources(root, folders, files)
    keys = cache.Keys(sources, tool)
    flags = InferredFlags(keys.own, tool, sources)
    with _locks.setdefault(keys.own, Lock()):
        database, patch = (
            cache.load_import(keys.own)
            or _updated(keys)
            or _parsed(keys, flags if infer_flags else None, locate)
        )
        if locate and not database.tags:
            database = _located(keys, database)
    # An edit that was parsed alone has changed no instruction or pattern.
    flags = InferredFlags(patch.base, tool, sources) if patch.base != keys.own else flags
    return model_of_database(database, patch, sources, keys.own, flags)


def _updated(keys: cache.Keys) -> tuple[Database, Patch] | None:
    """The nearest full parse with the edits since then, if they can be parsed alone."""
    for key, database, indexed in islice(cache.nearest_full_parses(keys), MAX_ATTEMPTS):
        from schedpred.frontend.td.incremental import NeedsFullParse
        from schedpred.frontend.td.incremental.update import update

        try:
            patch = update(key, database, indexed, keys.sources, keys.tool)
        except NeedsFullParse as reason:
            if os.environ.get(EXPLAIN_VARIABLE):
                print(f"note: the edit cannot be parsed alone: {reason}", file=sys.stderr)
        else:
            cache.store_patch(keys, patch)
            return database, patch
    return None


def _parsed(keys: cache.Keys, flags: InferredFlags | None, locate: bool) -> tuple[Database, Patch]:
    from schedpred.frontend.td.assembling import assemble, read_dump
    from schedpred.frontend.td.incremental.index import encode_sources
    from schedpred.frontend.td.runner import run_tblgen

    sources = keys.sources
    # The short way needs the tags, so without them there is no use for an index of the sources.
    indexed = functools.cache(lambda: encode_sources(sources.contents) if locate else None)
    try:
        watch = iter if flags is None else flags.watch
        dump, tags = run_tblgen(
            keys.tool, sources, lambda text: read_dump(text, watch), indexed, locate
        )
        database = assemble(dump, tags, sources.contents)
    except SchedpredError as error:
        if not sources.defines_target() and (root := likely_root(sources)):
            message = f"this is not the root of a target; give {root}, which includes it"
            raise SchedpredError(Problem(message, Location(str(sources.root)))) from error
        raise SchedpredError(*(_in_tree(each, sources) for each in error.problems)) from error
    for key, relative, _ in islice(cache.nearest_full_parses(keys), 1):
        from schedpred.frontend.td.incremental.kinship import inherited_versions

        database.versions = inherited_versions(database, relative, key)
    cache.store_full_parse(keys, database, indexed())
    return database, Patch(keys.own)


def _located(keys: cache.Keys, database: Database) -> Database:
    from schedpred.frontend.td.incremental.index import encode_sources
    from schedpred.frontend.td.runner import output_of, start_tblgen

    with ExitStack() as stack:
        (tagger,) = start_tblgen(stack, keys.tool, keys.sources, "-gen-ctags")
        indexed = encode_sources(keys.sources.contents)
        tags = output_of(tagger, keys.tool, keys.sources)
    database = structs.replace(database, tags=memoryview(tags))
    cache.store_full_parse(keys, database, indexed)
    return database


def _in_tree(problem: Problem, sources: Sources) -> Problem:
    place = problem.location or Location(sources.root.name)
    return structs.replace(problem, location=Location(sources.real_path(place.file), place.line))
