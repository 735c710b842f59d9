"""A model as TableGen: whole scheduling models in place of LLVM's, and partial ones to paste."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from schedpred import ast
from schedpred.emit.declared import in_runs
from schedpred.emit.layout import comment_lines, spaced
from schedpred.emit.td.exporting import exportable
from schedpred.emit.td.fusions import FusionWriter
from schedpred.emit.td.plan import Part, Plan
from schedpred.emit.td.records import DefText, Writer
from schedpred.emit.td.spelling import STYLE
from schedpred.emit.templating import render
from schedpred.language.node import Node
from schedpred.sema.binding import BoundModel
from schedpred.support.errors import SchedpredError


class LetBlock(Struct):
    comment: Sequence[str]
    # The SchedModel of its definitions, or "".
    model: str
    definitions: str


def emit_tablegen(model: BoundModel, cpus: Iterable[str] = ()) -> str:
    wanted = set(map(model.sched_model, model.select_cpus(cpus)))
    plan = Plan(model, [each for each in model.sched_models if each in wanted])
    model, parts = exportable(model, plan)
    writer = Writer(model, plan.tree, parts)
    statements = [*writer.common(), *_fusions(model, writer)]
    for part in parts:
        statements += writer.machine_model(part)
    # llvm-tblgen writes a hook only if some model has a definition for it.
    defining = (*model.all(ast.STIPredicate), *plan.tree.staying(ast.STIPredicate))
    defined = {each.declaration.name for each in defining}
    undefined: list[Node] = [
        ast.STIPredicate(h, []) for h in model.declared_hooks.values() if h.name not in defined
    ]
    for part in parts:
        own: list[Node] = list(part.declared.declarations)
        if part.name != ast.NO_SCHED_MODEL or own:
            own, undefined = own + undefined, []
        statements += writer.declarations(part, in_runs(own))
    statements += writer.without_model(plan.tree.strays())
    statements += writer.without_cpu(undefined)
    statements += (each for part in parts for each in writer.processors(part))
    if writer.problems:
        raise SchedpredError(*writer.problems)
    whole = any(part.defines for part in parts)
    notes = [line for note in _notes(plan, parts, writer.replacing) for line in _wrapped(note)]
    sections = list(_sections(statements, parts))
    return render("model.td.j2", target=model.target.name, whole=whole, notes=notes, parts=sections)


def _fusions(model: BoundModel, writer: Writer) -> Iterator[DefText]:
    spell = FusionWriter(model, writer.speller(None).field).definition
    for fusion in model.fusions:
        writer.note_replaced(fusion.node)
        yield DefText("", spell(fusion))


def _sections(statements: Sequence[DefText], parts: Sequence[Part]) -> Iterator[LetBlock]:
    comments = {part.name: ", ".join(ast.names_in(part.declared.cpus)) for part in parts}
    comments.setdefault(ast.NO_SCHED_MODEL, "Hooks without a class on any CPU.")
    for model, run in groupby(statements, lambda each: each.model):
        yield LetBlock(_wrapped(comments.pop(model, "")), model, spaced(each.text for each in run))


def _wrapped(comment: str) -> list[str]:
    return comment_lines(comment, STYLE.width - 3)


def _notes(plan: Plan, parts: Sequence[Part], replacing: Sequence[Node]) -> Iterator[str]:
    """What the user has to do with the export."""
    tree = plan.tree
    if files := ", ".join(map(os.path.basename, tree.replaced_files)):
        yield f"This replaces {files}."
    if tree.replaced_files[1:]:
        # llvm-tblgen accepts some overlaps of InstRWs only after other models' have split a class.
        yield "Put it in the place of the one that the target includes first."
    for part in parts:
        old = tree.models.get(part.name)
        if part.defines and old is not None and not tree.replaces(old):
            yield f"This has all records of {part.name}. Delete them from {_file_name(old)}."
        elif part.defines and old is None and not part.is_new:
            yield f"This has all records of {part.name}. Delete any others."
        if part.to_assign:
            yield f"Give {', '.join(part.to_assign)} the SchedModel {part.name}."
    for node in replacing:
        name = node.record or getattr(node, "name", "")
        yield f"This changes {name}. Delete it from {_file_name(node)}."


def _file_name(node: Node) -> str:
    return os.path.basename(node.location.file) if node.location else "the target"
