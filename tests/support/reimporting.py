"""Imports a target with edits that exist only in memory, by the short way or by the full parse."""

import shutil
from pathlib import Path
from unittest import mock

from msgspec import structs

from schedpred import ast
from schedpred.frontend import snapshot
from schedpred.frontend.td import cache, importer
from schedpred.frontend.td.sources import Files
from schedpred.support.errors import SchedpredError


def small_target(folder, include):
    """Three CPUs' files that use each other's records. `include` is an installed LLVM's."""
    shutil.copytree(Path(__file__).parents[1] / "data" / "edited", folder, dirs_exist_ok=True)
    for name in ("TargetInstrPredicate", "TargetSchedule", "TargetItinerary"):
        (folder / f"llvm/Target/{name}.td").symlink_to(include / f"llvm/Target/{name}.td")
    return folder / "T.td"


class Edited(Files):
    def __init__(self, texts):
        """By path. None removes a file."""
        self.texts = texts

    def read(self, path):
        if path not in self.texts:
            return super().read(path)
        return (
            None
            if self.texts[path] is None
            else self.texts[path].encode("utf-8", "surrogateescape")
        )


class _FullParseError(Exception):
    pass


def replace(root, file, old, new):
    path = root.with_name(file)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def by_the_short_way(root, texts, llvm_bin):
    """None if it takes the full parse. The unedited target must be in the cache."""
    with mock.patch.object(importer, "_parsed", side_effect=_FullParseError):
        try:
            return importer.import_model(root, (), llvm_bin, Edited(texts))
        except _FullParseError:
            return None


def by_the_full_parse(root, texts, llvm_bin):
    """It knows of no other parse, not even of one that is still in memory."""
    with (
        mock.patch.object(cache, "load", return_value=None),
        mock.patch.object(cache, "store"),
        mock.patch.object(cache, "_loaded", {}),
    ):
        return importer.import_model(root, (), llvm_bin, Edited(texts))


def beside_the_cached_parse(root, texts, llvm_bin):
    """A full parse that can compare itself with the unedited target's."""
    with (
        mock.patch.object(importer, "_updated", return_value=None),
        mock.patch.object(cache, "store"),
    ):
        return importer.import_model(root, (), llvm_bin, Edited(texts))


def everything(load):
    """Each node of a model with its name and place, or the error that stops it."""
    try:
        model = load()
        if model is None:
            return None
        whole = model.replaced(target=structs.replace(model.target, inferred_flags=None))
        return snapshot.encode(whole).split(b"}],[")
    except SchedpredError as error:
        return str(error)


def untouched(old, new):
    """The scheduling models that claim to be as they were, each verified."""
    names = []
    for before, after in zip(old.sched_models, new.sched_models, strict=True):
        if before.declarations[-1].version == after.declarations[-1].version:
            assert ast.loaded(before.declarations) == ast.loaded(after.declarations), after.name
            names.append(after.name)
    return names
