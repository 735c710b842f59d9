"""An imported model as a Python file to carry on from."""

import keyword

from schedpred import ast
from schedpred.emit.layout import Group, Names, Style, Text, lay_out, prefixed, spaced
from schedpred.emit.shorthands import shorthand
from schedpred.emit.templating import render
from schedpred.language.node import Node, fields_of, walk
from schedpred.language.vocabulary import STOCK
from schedpred.sema.model import Model

_STYLE = Style(width=100, indent=4, last_comma=",")


def emit_python(
    model: Model, target: str, origin: str = "imported from TableGen by schedpred"
) -> str:
    """`target` is the path of a root .td file or snapshot, as seen from the file's folder."""
    writer = _Writer()
    model = model.replaced(sched_models=[each.loaded() for each in model.sched_models])
    for node in walk([*model.predicates, *model.hooks, *model.sched_models, *model.fusions]):
        writer.define(node)
    # A model file's named predicates belong to its model without being listed.
    listed = {
        "sched_models": model.sched_models,
        "predicates": [each for each in model.predicates if not each.record],
        "hooks": model.hooks,
        "fusions": model.fusions,
    }
    arguments = [prefixed(f"{k}=", writer.text(tuple(v))) for k, v in listed.items() if v]
    whole = Group("model = Model(", [_string(target), *arguments], ")")
    return render(
        "model.py.j2",
        origin=origin,
        imports=sorted(writer.imports),
        definitions=spaced(writer.definitions),
        model=lay_out(whole, _STYLE),
    )


class _Writer:
    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.definitions: list[str] = []
        self._names = Names([*vars(ast), *keyword.kwlist, "Model", "model"])
        self._variables: dict[int, str] = {}

    def define(self, node: Node) -> None:
        if not node.record or _is_stock(node):
            return
        text = self._call(node)
        variable = self._variables[node.identity] = self._names.give(node.record, node)
        renamed = variable != node.record and not isinstance(node, ast.SchedReadWrite)
        closing = text.closing + f".named({_string(node.record)})" * renamed
        line = lay_out(Group(f"{variable} = {text.opening}", text.items, closing), _STYLE)
        self.definitions.append(line)

    def text(self, value: object) -> Text:
        if isinstance(value, tuple):
            return Group("[", list(map(self.text, value)), "]")
        if not isinstance(value, Node):
            return _string(value) if isinstance(value, str) else repr(value)
        if _is_stock(value):
            self.imports.add(value.record)
            return value.record
        return self._variables.get(value.identity) or self._call(value)

    def _call(self, node: Node) -> Group:
        short = shorthand(node)
        if short and isinstance(node, ast.STIPredicate) and _is_stock(node.declaration):
            self.imports.add(short)
            return Group(f"{short}(", [self.text(tuple(node.classes))], ")")
        self.imports.add(type(node).__name__)
        arguments = [
            prefixed("" if field.required else f"{field.name}=", self.text(value))
            for field in fields_of(type(node))
            if (value := getattr(node, field.name)) != field.default
            or (isinstance(value, Node) and value.record != field.default.record)
        ]
        return Group(f"{type(node).__name__}(", arguments, ")")


def _is_stock(node: Node) -> bool:
    return STOCK.get(node.record) == node


def _string(text: str) -> str:
    spelled = repr(text)
    return spelled if '"' in text else f'"{spelled[1:-1]}"'
