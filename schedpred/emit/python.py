"""An imported model as a Python file to carry on from."""

import keyword
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from schedpred import ast
from schedpred.emit.declared import in_runs, own_declarations, variants_of
from schedpred.emit.layout import (
    Bracketed,
    Generator,
    NameAllocator,
    Style,
    Text,
    lay_out,
    prefixed,
    spaced,
)
from schedpred.emit.shorthands import shorthand
from schedpred.emit.templating import render
from schedpred.language.node import Node, fields_of, walk
from schedpred.language.vocabulary import RESOURCE_FIELDS, STOCK, named_by_record
from schedpred.sema.model import Model
from schedpred.target.description import Target

_STYLE = Style(width=100, indent=4, last_comma=",")


def emit_python(
    model: Model, target: str, origin: str = "imported from TableGen by schedpred"
) -> str:
    """`target` is the path of a root .td file or snapshot, as seen from the file's folder."""
    shared, variants = [], set()
    if isinstance(model.target, Target):
        shared, variants = ast.loaded(model.target.declarations), variants_of(model.target)
    owned = [own_declarations(each, variants) for each in model.sched_models]
    uses = Counter(node.identity for roots in (shared, *owned) for node in walk(roots))
    writer = _Writer({identity for identity, count in uses.items() if count > 1})
    for node in (*model.predicates, *model.hooks):
        writer.text(node)
    # A model file's named predicates belong to its model without being listed.
    listed = {
        "sched_models": list(map(writer.sched_model, model.sched_models, owned)),
        "predicates": [writer.text(each) for each in model.predicates if not each.record],
        "hooks": list(map(writer.text, model.hooks)),
        "fusions": list(map(writer.text, model.fusions)),
    }
    arguments = [Bracketed(f"{name}=[", items, "]") for name, items in listed.items() if items]
    whole = Bracketed("model = Model(", [_string(target), *arguments], ")")
    return render(
        "model.py.j2",
        origin=origin,
        imports=sorted(writer.imports, key=lambda name: (name.islower(), name)),
        definitions=spaced(writer.definitions),
        model=lay_out(whole, _STYLE),
    )


def path_from(folder: Path, source: Path) -> str:
    """How a model file in `folder` names its target. A link keeps its own name."""
    if source.is_absolute():
        return source.as_posix()
    return Path(os.path.relpath(source.parent.resolve() / source.name, folder.resolve())).as_posix()


class _Writer:
    """Gives each named node a variable, where it is first needed."""

    def __init__(self, in_several_models: set[int]) -> None:
        self.imports: set[str] = set()
        self.definitions: list[str] = []
        self._names = NameAllocator([*vars(ast), *keyword.kwlist, "Model", "model", "name"])
        self._variables: dict[int, str] = {}
        # These give resources by name: a variable would add the resource to each of those models.
        self._in_several_models = in_several_models
        self._resources: dict[str, Node] = {}

    def sched_model(self, declared: ast.SchedMachineModel, own: Sequence[Node]) -> Text:
        """Its resources, writes and reads come first, and its parameters before its rules."""
        self._resources = {n.name: n for n in own if isinstance(n, ast.ProcResourceKind)}
        if declared.issue_width is not None:
            # A whole model has the writes and reads that its rules name, without listing them.
            named = {each.identity for each in walk(c for node in own for c in node.children)}
            unlisted = [n for n in own if isinstance(n, ast.SchedReadWrite) and n.identity in named]
            for each in (*self._resources.values(), *sorted(unlisted, key=lambda n: n.depth)):
                self.text(each)
            left_out = {each.identity for each in unlisted}
            own = [each for each in own if each.identity not in left_out]
        items = [self._run(run) if run[1:] else self.text(run[0]) for run in in_runs(own)]
        call = self._call(declared, without="declarations")
        if items:
            call = Bracketed(
                call.opening, [*call.items, Bracketed("declarations=[", items, "]")], ")"
            )
        return self._assigned(declared, call) if declared.record else call

    def _run(self, alike: Sequence[Any]) -> Text:
        subject = type(alike[0].children[0]).__name__
        self.imports.add(subject)
        call = self._call(alike[0], without=alike[0].__struct_fields__[0])
        names = [_string(ast.defined_name(each)) for each in alike]
        element = Bracketed(call.opening, [f"{subject}(name)", *call.items], ")")
        return Generator("*(", [element, Bracketed("for name in [", names, "]")], ")")

    def text(self, value: object) -> Text:
        if isinstance(value, tuple):
            return Bracketed("[", list(map(self.text, value)), "]")
        if not isinstance(value, Node):
            return _string(value) if isinstance(value, str) else repr(value)
        if _is_stock(value):
            self.imports.add(value.record)
            return value.record
        if not value.record:
            return self._call(value)
        if value.identity not in self._variables:
            call = self._call(value)
            # A Super that leads back has defined it meanwhile.
            return self._variables.get(value.identity) or self._assigned(value, call)
        return self._variables[value.identity]

    def _assigned(self, node: Node, call: Bracketed) -> str:
        variable = self._variables[node.identity] = self._names.give(node.record, node)
        closing = call.closing
        if variable != node.record and not named_by_record(type(node)):
            closing += f".named({_string(node.record)})"
        assignment = Bracketed(f"{variable} = {call.opening}", call.items, closing)
        self.definitions.append(lay_out(assignment, _STYLE))
        return variable

    def _call(self, node: Node, without: str = "") -> Bracketed:
        if isinstance(node, ast.Instregex):
            return self._function("instregex", map(_string, node.patterns))
        short = shorthand(node)
        if short and isinstance(node, ast.STIPredicate) and _is_stock(node.declaration):
            return self._function(short, [self.text(tuple(node.classes))])
        arguments = [
            prefixed("" if field.required else f"{field.name}=", self._field(node, field.name))
            for field in fields_of(type(node))
            if field.name != without
            and (
                (value := getattr(node, field.name)) != field.default
                or (isinstance(value, Node) and value.record != field.default.record)
            )
        ]
        return self._function(type(node).__name__, arguments)

    def _function(self, name: str, arguments: Iterable[Text]) -> Bracketed:
        self.imports.add(name)
        return Bracketed(f"{name}(", list(arguments), ")")

    def _field(self, node: Node, field: str) -> Text:
        value = getattr(node, field)
        if field in RESOURCE_FIELDS and node.identity not in self._in_several_models:
            if isinstance(value, tuple):
                return Bracketed("[", list(map(self._resource, value)), "]")
            return self._resource(value)
        if field == "opcodes" and len(value) == 1 and isinstance(value[0], ast.Instregex):
            return self.text(value[0])
        return self.text(value)

    def _resource(self, name: Any) -> Text:
        """By its variable. While that is being defined, a Super that leads back gets the name."""
        if (node := self._resources.pop(name, None)) is None:
            return self.text(name)
        text = self.text(node)
        self._resources[name] = node
        return text


def _is_stock(node: Node) -> bool:
    return STOCK.get(node.record) == node


def _string(text: str) -> str:
    spelled = repr(text)
    return spelled if '"' in text else f'"{spelled[1:-1]}"'
