"""From what the user names to a finished review."""

import difflib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from schedpred.diff.compare import compare_cpus, compare_models
from schedpred.diff.page import Review
from schedpred.diff.results import Change
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.query.examples import Shown, show_examples
from schedpred.query.fusion_examples import show_pairs
from schedpred.sema.binding import BoundModel
from schedpred.sema.model import Model
from schedpred.support.errors import Problem, SchedpredError
from schedpred.support.llvm_tools import stop_tools


class Sides(Struct, frozen=True):
    old: BoundModel
    new: BoundModel
    # Of two models, the CPUs to compare them on. Of one, the old CPU and the new.
    cpus: Sequence[str]


def load_sides(
    models: Sequence[str],
    model: str | None,
    base: str | None,
    cpus: Sequence[str],
    options: LoadOptions,
) -> Sides:
    if len(models) == 2 and model is None and base is None:
        old, new = (partial(_load, each, None, options) for each in models)
        return Sides(*_both(old, new, _may_overlap(models, options)), cpus)
    if not models and model is not None and base is not None:
        # In turn, so that the new side parses only the files that differ from the old.
        return Sides(_load(model, base, options, "old"), _load(model, None, options, "new"), cpus)
    if not models and model is not None and len(cpus) == 2 and "all" not in cpus:
        one = load_model(model, options)
        return Sides(one, one, cpus)
    raise SchedpredError(
        "give two models (OLD NEW), or --model PATH --base GIT_REV, "
        "or --model MODEL --cpu A --cpu B"
    )


def _load(model: str, revision: str | None, options: LoadOptions, side: str) -> BoundModel:
    try:
        if revision is None:
            return load_model(model, options)
        from schedpred.frontend.revisions import load_at_revision

        if (earlier := load_at_revision(model, revision, options)) is None:
            # The change adds the model, so all that it says is new.
            return load_model(Model(load_model(model, options).target))
        return earlier
    except SchedpredError as error:
        name = model if revision is None else f"{model} at {revision}"
        raise SchedpredError(
            Problem(f"cannot load the {side} side, {name}"), *error.problems
        ) from error


def _may_overlap(models: Sequence[str], options: LoadOptions) -> bool:
    """TableGen sides mostly wait for llvm-tblgen. A Python file needs `sys.path` to itself."""
    plain = options.target is None and options.meanings is None
    return plain and all(each.lower().endswith(".td") for each in models)


def _both(
    old: Callable[[str], BoundModel], new: Callable[[str], BoundModel], at_once: bool
) -> tuple[BoundModel, BoundModel]:
    if not at_once:
        return old("old"), new("new")
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        later = pool.submit(new, "new")
        try:
            return old("old"), later.result()
        finally:
            stop_tools()


def review(
    sides: Sides, timeout: float, on: Sequence[Path], cpp: bool, llvm_bin: Path | None
) -> Review:
    if sides.old is sides.new:
        comparison = compare_cpus(sides.new, sides.cpus[0], sides.cpus[1], timeout)
    else:
        comparison = compare_models(sides.old, sides.new, sides.cpus, timeout)
    pairs = show_pairs(sides.new, [each.example for each in comparison.fusions.changes], llvm_bin)
    result = Review(comparison, partial(_examples, sides.new, llvm_bin), pairs)
    if on:
        from schedpred.diff.real_code import impact_on

        result.impact = impact_on(on, comparison, sides.old, sides.new, llvm_bin)
    if cpp:
        result.cpp_diff = _cpp_diff(sides)
    return result


def _examples(
    model: BoundModel, llvm_bin: Path | None, changes: Sequence[Change]
) -> list[Shown | None]:
    conditional = [each for each in changes if each.kind in ("hook", "predicate", "variant")]
    insts = {each: inst for each in conditional if (inst := each.witness.example) is not None}
    distinct = list(dict.fromkeys(insts.values()))
    shown = dict(zip(distinct, show_examples(model, distinct, llvm_bin), strict=True))
    return [shown[insts[each]] if each in insts else None for each in changes]


def _cpp_diff(sides: Sides) -> str:
    from schedpred.emit.cpp import emit_cpp

    def lines(model: BoundModel, position: int) -> list[str]:
        if sides.old is sides.new:
            cpus = [sides.cpus[position]]
        else:
            cpus = [cpu for cpu in sides.cpus if cpu == "all" or model.describes(cpu)]
        if sides.cpus and not cpus:
            return []  # An empty list would stand for every CPU.
        return emit_cpp(model, cpus).splitlines(keepends=True)

    return "".join(
        difflib.unified_diff(lines(sides.old, 0), lines(sides.new, 1), "old.inc", "new.inc")
    )
