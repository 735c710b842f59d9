"""What `schedpred import` writes: all of an imported model, or some of its CPUs."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from schedpred import ast
from schedpred.emit.python import emit_python, path_from
from schedpred.frontend import snapshot
from schedpred.sema.binding import BoundModel
from schedpred.sema.model import Model


def as_snapshot(model: BoundModel, cpus: Sequence[str] = ()) -> str:
    return snapshot.encode(_narrowed(model, cpus)).decode()


def as_python(model: BoundModel, cpus: Sequence[str], source: Path, folder: Path) -> str:
    """A file for `folder`. It takes its target from `source`."""
    whole = _narrowed(model, cpus)
    if len(whole.sched_models) < len(model.sched_models):
        # Named predicates that these CPUs use are still reached through their declarations.
        whole = structs.replace(whole, predicates=list(model.functions.values()))
    return emit_python(whole, path_from(folder, source))


def _narrowed(model: BoundModel, cpus: Sequence[str]) -> Model:
    wanted = model.select_cpus(cpus)
    sched_models = [
        ast.replace(each.declared, cpus=own)
        for each in model.sched_models
        if (own := [cpu for cpu in wanted if model.sched_model(cpu) is each])
    ]
    if wanted == model.cpus:
        return model.model
    # Every hook stays, so that it answers false on these CPUs and not "no such hook".
    return structs.replace(
        model.model, sched_models=sched_models, hooks=[*model.declared_hooks.values()]
    )
