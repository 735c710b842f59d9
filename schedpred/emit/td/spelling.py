"""One node as TableGen. The writer decides which nodes get a def, and under which names."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from schedpred import ast
from schedpred.emit.layout import Bracketed, Style, Text, lay_out, prefixed
from schedpred.emit.shorthands import shorthand
from schedpred.emit.td.releases import lacks, spelled
from schedpred.language.node import Node, fields_of
from schedpred.language.vocabulary import KEYWORDS, RESOURCE_FIELDS, is_argument
from schedpred.target.description import Target

STYLE = Style(width=80, indent=2, last_comma="")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"})
_IDENTIFIER = re.compile(r"[0-9]*[A-Za-z_]\w*", re.ASCII)
# The arguments that have a default in TableGen too.
_OPTIONAL = frozenset(
    (
        *("operands", "repeat", "tii_pointer", "writes", "tunables", "register_classes", "costs"),
        *("allow_move_elimination", "max_moves_eliminated", "zero_moves_only", "time_inc"),
        *("reserved", "operand_cycles", "bypasses", "uops"),
    )
)
# The fields whose strings are the names of defs.
_DEF_NAMES = frozenset(
    (
        *("register", "opcodes", "register_classes", "unsupported_features", "classes", "units"),
        *("bypasses", "itinerary_class"),
    )
)


def identifier(name: str, user: Node) -> str:
    """A name that stands for a def of the target, or that the target's C++ will show."""
    if not _IDENTIFIER.fullmatch(name) or name in KEYWORDS:
        user.refuse(f"{name!r} is no TableGen name")
    return name


def with_lets(head: str, lets: Sequence[str]) -> str:
    return head + (" {\n" + "".join(f"  {each};\n" for each in lets) + "}" if lets else ";")


class Speller:
    def __init__(
        self, target: Target, name: Callable[[Node], str], resource: Callable[[str], str]
    ) -> None:
        """`name` gives "" for a node that stands inline."""
        self._target = target
        self._name = name
        self._resource = resource

    def definition(self, node: Node, name: str, more_lets: Iterable[str] = ()) -> str:
        opening = f"def {name} : " if name else "def : "
        head = lay_out(prefixed(opening, self._instance(node)), STYLE)
        return with_lets(head, [*self.lets(node), *more_lets])

    def lets(self, node: Node) -> list[str]:
        kind, version = type(node), self._target.llvm_version
        return [
            lay_out(prefixed(f"let {spelled(kind, name, version)} = ", text), STYLE, 2)
            for field in fields_of(kind)
            if getattr(node, name := field.name) != field.default
            and _is_let(kind, name, field.required)
            and not (lacks(name, version) or (name == "issue_width" and _unset(node, name)))
            and (text := self.field(node, name))
        ]

    def for_each(self, alike: Sequence[ast.WriteRes | ast.ReadAdvance]) -> str:
        """Records that differ only in the write or read that they define."""
        subjects = [self._name(each.children[0]) for each in alike]
        loop = lay_out(Bracketed("foreach RW = [", subjects, "] in"), STYLE)
        call = self._instance(alike[0])
        assert isinstance(call, Bracketed)
        head = lay_out(
            Bracketed(f"def : {call.opening}", ["RW", *call.items[1:]], call.closing), STYLE
        )
        return f"{loop}\n{with_lets(head, self.lets(alike[0]))}"

    def processor(self, node: ast.ProcessorModel, model: str) -> str:
        tuning = ast.names_in(node.tune_features)
        own = [*ast.names_in(node.features)]
        if node.like:
            own[:0] = self._target.processors[str(node.like)].features
        lists = [[each for each in dict.fromkeys(own) if each not in tuning], tuning]
        groups = [Bracketed("[", [self._feature(f, node) for f in each], "]") for each in lists]
        arguments = [self._value(node.name, node), model, *groups[: 2 if tuning else 1]]
        return lay_out(Bracketed("def : ProcessorModel<", arguments, ">;"), STYLE)

    def _instance(self, node: Node) -> Text:
        kind = type(node).__name__
        if isinstance(node, ast.SchedMachineModel):
            return kind
        fields = [each for each in fields_of(type(node)) if is_argument(type(node), each.name)]
        if short := shorthand(node):
            kind, fields = short, fields[1:]
        while fields and (last := fields[-1]).name in _OPTIONAL:
            needed = getattr(node, last.name) != last.default
            if needed and not lacks(last.name, self._target.llvm_version):
                break
            fields.pop()
        return (
            Bracketed(f"{kind}<", [self.field(node, f.name) for f in fields], ">")
            if fields
            else kind
        )

    def field(self, node: Node, field: str) -> Text:
        value: Any = getattr(node, field)
        if field == "feature":
            return self._feature(value, node)
        if field == "reserved":
            return "Reserved" if value else "Required"
        if field == "opcodes" and isinstance(node, ast.InstRW):
            return self._dag(value, node)
        if field in RESOURCE_FIELDS:
            return _mapped(value, lambda r: identifier(self._resource(ast.resource_name(r)), node))
        if field in _DEF_NAMES and not isinstance(node, ast.STIPredicate | ast.ProcResource):
            return _mapped(value, lambda each: identifier(each, node))
        if field == "code" and "}]" not in value + "}" and value.replace("\n", "").isprintable():
            return f"[{{{value}}}]"
        return self._value(value, node)

    def _feature(self, name: str, user: Node) -> str:
        record = self._target.features[name].record or user.refuse(
            f"the TableGen name of the feature {name} is not known; add --target with "
            f"your tree's {self._target.name}.td"
        )
        return identifier(record, user)

    def _dag(self, opcodes: Sequence[str | ast.OpcodeSet], rule: Node) -> Text:
        def part(each: str | ast.OpcodeSet) -> Text:
            if isinstance(each, ast.Instregex):
                return Bracketed("(instregex ", [self._value(p, rule) for p in each.patterns], ")")
            if isinstance(each, ast.OpcodesExcept):
                lists = [self._dag(each.listed, rule), self._dag(each.left_out, rule)]
                return Bracketed("(sub ", lists, ")")
            return identifier(str(each), rule)

        parts = list(map(part, opcodes))
        alone = len(parts) == 1 and isinstance(parts[0], Bracketed)
        return parts[0] if alone else Bracketed("(instrs ", parts, ")")

    def _value(self, value: object, user: Node) -> Text:
        if isinstance(value, tuple):
            return Bracketed("[", [self._value(each, user) for each in value], "]")
        if isinstance(value, Node):
            return self._name(value) or self._instance(value)
        if not isinstance(value, str):
            return str(value).lower()
        if not (escaped := value.replace("\r\n", "\n").translate(_ESCAPES)).isprintable():
            user.refuse(f"TableGen cannot hold the control characters of {value!r}")
        return f'"{escaped}"'


def _mapped(value: Any, spell: Callable[[Any], str]) -> Text:
    return (
        Bracketed("[", list(map(spell, value)), "]") if isinstance(value, tuple) else spell(value)
    )


def _is_let(kind: type[Node], field: str, required: bool) -> bool:
    if required or field in ("through", "declarations"):
        return False
    return kind is ast.SchedMachineModel or not is_argument(kind, field)


def _unset(node: Node, field: str) -> bool:
    return getattr(node, field) in (None, -1)
