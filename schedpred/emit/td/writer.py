"""A model's predicates, hooks and variants as TableGen, to paste into LLVM."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from msgspec import Struct

from schedpred import ast
from schedpred.emit.layout import (
    Group,
    Names,
    Style,
    Text,
    comment_lines,
    lay_out,
    prefixed,
    spaced,
)
from schedpred.emit.shorthands import shorthand
from schedpred.emit.td.exporting import exportable
from schedpred.emit.td.fusions import FusionWriter
from schedpred.emit.templating import render
from schedpred.language.node import Node, fields_of, walk
from schedpred.language.vocabulary import KEYWORDS, STOCK, field_name, is_argument
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.support.grouping import group_by

_STYLE = Style(width=80, indent=2, last_comma="")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"})


class Section(Struct):
    name: str
    cpus: str
    definitions: str


def emit_tablegen(model: BoundModel, cpus: Iterable[str] = ()) -> str:
    wanted = set(map(model.sched_model, model.select_cpus(cpus)))
    model = exportable(model, [each for each in model.sched_models if each in wanted])
    users = _users(model)
    writer = _Writer(model, users)
    shared = spaced(writer.definitions(each for each in model.nodes if _is_shared(each, users)))
    fusions = map(FusionWriter(model, _STYLE, writer.field, _identifier).definition, model.fusions)
    shared = "\n\n".join(filter(None, [shared, *fusions]))
    # llvm-tblgen writes a hook only if some model has a definition for it.
    defined = {each.declaration.name for each in model.all(ast.STIPredicate)}
    undefined = [
        ast.STIPredicate(h, []) for h in model.declared_hooks.values() if h.name not in defined
    ]
    sections = []
    for sched_model in model.sched_models:
        own = list(walk(sched_model.declared.declarations))
        if sched_model.id or own:
            own, undefined = own + undefined, []
        if text := spaced(writer.definitions(own)):
            names = "\n// ".join(comment_lines(", ".join(sched_model.cpus), _STYLE.width - 3))
            sections.append(Section(_model_name(model, sched_model), names, text))
    if undefined:
        text = spaced(writer.definitions(undefined))
        sections.append(Section("NoSchedModel", "Hooks without a class on any CPU.", text))
    return render("model.td.j2", target=model.target.name, shared=shared, models=sections)


def _users(model: BoundModel) -> dict[str, list[str]]:
    """For each read and write, the scheduling models that use it."""
    return group_by(
        (node.name, _model_name(model, sched_model))
        for sched_model in model.sched_models
        for node in walk([sched_model.declared])
        if isinstance(node, ast.SchedReadWrite)
    )


def _is_shared(node: Node, users: Mapping[str, list[str]]) -> bool:
    if isinstance(node, ast.SchedReadWrite):
        return len(users[node.name]) > 1
    return isinstance(node, ast.Condition | ast.STIPredicateDecl)


def _model_name(model: BoundModel, sched_model: SchedModel) -> str:
    name = model.target.processors[sched_model.cpus[0]].model or sched_model.declared.name
    return _identifier(name, sched_model.declared)


def _identifier(name: str, user: Node) -> str:
    """A name that stands for a def of the target, or that the target's C++ will show."""
    if not re.fullmatch(r"[0-9]*[A-Za-z_]\w*", name, re.ASCII) or name in KEYWORDS:
        user.refuse(f"{name!r} is no TableGen name")
    return name


class _Writer:
    def __init__(self, model: BoundModel, users: Mapping[str, list[str]]) -> None:
        self._users = users
        self._target = target = model.target
        own = [each.name for each in model.all(ast.SchedReadWrite)]
        features = [each.record for each in target.features.values()]
        features += [each.name for each in model.fusions]
        taken = [*target.opcodes, *target.registers, *target.register_classes, target.name]
        self._names = Names([*KEYWORDS, *STOCK, *own, *features, *taken])
        self._named: dict[int, str] = {}
        # LLVM or the target declares these. Only the target's sequences have a use for an alias.
        plain = (n for n in model.nodes if type(n) in (ast.SchedWrite, ast.SchedRead))
        aliased = (each.match for each in model.all(ast.SchedAlias))
        sequences = (each for each in aliased if isinstance(each, ast.WriteSequence))
        self._written = {
            *STOCK,
            "NoReadAdvance",
            *(each.record for each in chain(plain, sequences)),
        }

    def definitions(self, nodes: Iterable[Node]) -> Iterator[str]:
        """For those that need a def and have none yet. Children must come first."""
        for node in nodes:
            name = self._name(node)
            stands_alone = isinstance(node, ast.Declaration)
            if (name or stands_alone) and name not in self._written:
                self._written.update([name] if name else [])
                yield self._definition(node, name)

    def _name(self, node: Node) -> str:
        if node.identity not in self._named:
            if isinstance(node, ast.SchedReadWrite):
                name = _identifier(node.name, node)
            elif STOCK.get(node.record) == node:
                name = node.record
            else:
                wanted = node.record or self._needed_name(node)
                name = wanted and self._names.give(wanted, node)
            self._named[node.identity] = name
        return self._named[node.identity]

    def _needed_name(self, node: Node) -> str:
        """A function should have one, and what has a `let` cannot stand inline."""
        if isinstance(node, ast.TIIPredicate | ast.STIPredicateDecl):
            suffix = "Fn" if isinstance(node, ast.TIIPredicate) else "Decl"
            return node.name[:1].upper() + node.name[1:] + suffix
        if not isinstance(node, ast.CheckOperandBase) or not node.mapper:
            return ""
        values = (str(getattr(node, each)) for each in node.__struct_fields__)
        words = (each.rpartition(":")[2].rpartition(")")[2].replace("-", "m") for each in values)
        return "_".join([type(node).__name__, *filter(None, words)])

    def _definition(self, node: Node, name: str) -> str:
        head = lay_out(prefixed(f"def {name}{' ' * bool(name)}: ", self._instance(node)), _STYLE)
        lets = [
            lay_out(prefixed(f"let {self._field_name(node, field.name)} = ", text), _STYLE, 2)
            for field in fields_of(type(node))
            if not (
                field.required or is_argument(type(node), field.name) or field.name == "through"
            )
            and getattr(node, field.name) != field.default
            and (text := self.field(node, field.name))
        ]
        if isinstance(node, ast.SchedWriteRes) and _is_shared(node, self._users):
            # llvm-tblgen wants it to have a model, and lets the others use it all the same.
            lets.append(f"let SchedModel = {self._users[name][0]}")
        return head + (" {\n" + "".join(f"  {each};\n" for each in lets) + "}" if lets else ";")

    def _field_name(self, node: Node, field: str) -> str:
        if field == "release_at_cycles" and (self._target.llvm_version or 18) < 18:
            return "ResourceCycles"
        return field_name(type(node), field)

    def _instance(self, node: Node) -> Text:
        kind = type(node).__name__
        fields = [each for each in fields_of(type(node)) if is_argument(type(node), each.name)]
        if short := shorthand(node):
            kind, fields = short, fields[1:]
        optional = ("operands", "repeat", "tii_pointer")
        if fields and fields[-1].name in optional:
            fields = fields[: len(fields) - (getattr(node, fields[-1].name) == fields[-1].default)]
        return (
            Group(f"{kind}<", [self.field(node, f.name) for f in fields], ">") if fields else kind
        )

    def field(self, node: Node, field: str) -> Text:
        value: Any = getattr(node, field)
        if field == "feature":
            record = self._target.features[value].record or node.refuse(
                f"the TableGen name of the feature {value} is not known; add --target with "
                f"your tree's {self._target.name}.td"
            )
            return _identifier(record, node)
        if field == "register":
            return _identifier(value, node)
        if field in ("opcodes", "resources") or (
            field == "classes" and isinstance(node, ast.ItinRW)
        ):
            names = [_identifier(each, node) for each in value]
            is_dag = isinstance(node, ast.InstRW)
            return Group("(instrs ", names, ")") if is_dag else Group("[", names, "]")
        if field == "code" and "}]" not in value + "}" and value.replace("\n", "").isprintable():
            return f"[{{{value}}}]"
        return self._value(value, node)

    def _value(self, value: object, user: Node) -> Text:
        if isinstance(value, tuple):
            return Group("[", [self._value(each, user) for each in value], "]")
        if isinstance(value, Node):
            return self._name(value) or self._instance(value)
        if not isinstance(value, str):
            return str(value).lower()
        if not (escaped := value.replace("\r\n", "\n").translate(_ESCAPES)).isprintable():
            user.refuse(f"TableGen cannot hold the control characters of {value!r}")
        return f'"{escaped}"'
