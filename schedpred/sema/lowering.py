"""From declarations to `logic`, for one opcode, form and purpose at a time."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Literal

from schedpred import ast, logic
from schedpred.expander import INT64_CAST, Expander
from schedpred.instruction import Form
from schedpred.language.node import Node, walk
from schedpred.language.predicates import OpcodeList
from schedpred.logic import Expr, Mapper
from schedpred.support.errors import SchedpredError, unknown_name
from schedpred.target.description import Shape, Target
from schedpred.target.instregex import Matcher
from schedpred.target.meanings import Declarative, Meanings, PerOpcode

# Analyses see through the C++ that has a meaning. The emitter keeps it, spelled for its place.
Purpose = Literal["analysis", "hook", "function", "fusion"]
# The C++ that the TableGen export writes where llvm-tblgen's own does not compile on an MCInst.
_EXPORTED_HELPERS = {Expander("", False).test(e): e for e in map(logic.IsVirtual, range(64))}


class Lowering:
    """Lowers the conditions of one model, and remembers the results."""

    def __init__(
        self, target: Target, meanings: Meanings, functions: Mapping[str, ast.TIIPredicate]
    ) -> None:
        self.target = target
        self.meanings = meanings
        self.functions = functions
        self._by_opcode: dict[tuple[int, ...], dict[str, ast.Sched]] = {}
        helpers = {**_EXPORTED_HELPERS, **meanings.helpers}
        self.helpers = {_plain(code): helper for code, helper in helpers.items()}
        # Keyed by a node's identity, which is quicker than by its value.
        self.results: dict[tuple[int, str | None, Form, Purpose], Expr] = {}
        self.listed: dict[int, Mapping[str, None]] = {}
        self._members = cache(self._expand)

    def scope(self, opcode: str | None, form: Form, purpose: Purpose = "analysis") -> "OpcodeScope":
        """`opcode` None stands for any opcode that the condition does not mention."""
        return OpcodeScope(self, opcode, form, purpose)

    def lower(
        self,
        condition: ast.Condition,
        opcode: str | None,
        form: Form,
        purpose: Purpose = "analysis",
    ) -> Expr:
        expr = self.scope(opcode, form, purpose).lower(condition)
        if condition.depends_on_opcode:
            for atom in logic.atoms(expr):
                if isinstance(atom, logic.MissingName):
                    checks = (c for c in self.reach(condition) if isinstance(c, ast.Condition))
                    check = next(each for each in checks if atom.name in each.operands())
                    check.refuse(self.no_such_operand(atom.name, opcode))
        return expr

    def no_such_operand(self, name: str, opcode: str | None) -> str:
        if opcode is None:
            return f"operand {name!r} is read on any opcode; guard it with CheckOpcode or a switch"
        operands = self.target.opcodes[opcode].operands
        if names := [operand.names[0] for operand in operands if operand.names]:
            return f"{opcode} has no operand {name!r}; it has {', '.join(names)}"
        if operands and self.target.shipped:
            return (
                f"{opcode} has no operand {name!r}: libLLVM, the source of the shipped "
                f"{self.target.name} description, names none. Use an index, or give your tree's "
                f"{self.target.name}.td as the model's target"
            )
        return f"{opcode} has no operand {name!r}; it has no named operands"

    def function(self, cpp_name: str) -> ast.TIIPredicate | None:
        scope, _, name = cpp_name.removeprefix("llvm::").rpartition("::")
        own = scope in ("", f"{self.target.name}_MC", f"{self.target.name}InstrInfo")
        return self.functions.get(name) if own else None

    def callees(self, node: Node) -> list[ast.TIIPredicate]:
        """The TII predicates that this one node calls by name."""
        if not isinstance(node, ast.CheckFunctionPredicate):
            return []
        found = map(self.function, (node.mc_function, node.mi_function))
        return [function for function in found if function is not None]

    def reach(self, *roots: Node) -> list[Node]:
        """All nodes under `roots`, also through calls by name."""
        found: dict[int, Node] = {}
        pending = list(roots)
        while pending:
            fresh = [node for node in walk(pending) if node.identity not in found]
            found.update((node.identity, node) for node in fresh)
            pending = [callee for node in fresh for callee in self.callees(node)]
        return list(found.values())

    def mentioned(self, condition: ast.Condition) -> list[str]:
        """The opcodes that the condition tells apart from the rest."""
        lists = (getattr(node, "opcodes", None) for node in self.reach(condition))
        return sorted({opcode for each in lists if each for opcode in self.members(each)})

    def members(self, opcodes: ast.Opcodes) -> Mapping[str, None]:
        """The opcodes of a node's list, in order, with sets expanded."""
        assert isinstance(opcodes, tuple)
        return self._members(opcodes)

    def _expand(self, opcodes: tuple[str | ast.OpcodeSet, ...]) -> dict[str, None]:
        lists = ([each] if isinstance(each, str) else self.find(each) for each in opcodes)
        return {opcode: None for each in lists for opcode in each}

    @cached_property
    def instregex(self) -> Matcher:
        return Matcher(self.target.opcodes)

    def prepare(self, rules: Iterable[ast.InstRW]) -> None:
        """Match the patterns of many rules at once."""
        sets = (each for rule in rules for each in rule.children if isinstance(each, ast.Instregex))
        if patterns := [pattern for each in sets for pattern in each.patterns]:
            self.instregex.prepare(patterns)

    def by_opcode(self, own: Sequence[ast.Sched]) -> Mapping[str, ast.Sched]:
        """The models of a target mostly share these."""
        if (key := tuple([each.identity for each in own])) not in self._by_opcode:
            self._by_opcode[key] = {op: each for each in own for op in self.members(each.opcodes)}
        return self._by_opcode[key]

    def find(self, wanted: ast.OpcodeSet) -> list[str]:
        if isinstance(wanted, ast.OpcodesExcept):
            left_out = set(wanted.left_out)
            return [each for each in self.members(wanted.listed) if each not in left_out]
        if isinstance(wanted, ast.Instregex):
            try:
                return [name for each in wanted.patterns for name in self.instregex.matching(each)]
            except SchedpredError as error:
                wanted.refuse(error.problems[0].message)
        opcodes = self.target.opcodes
        found: Iterable[str] = opcodes
        if wanted.pattern:
            try:
                found = filter(re.compile(wanted.pattern).fullmatch, found)
            except re.error as error:
                wanted.refuse(f"bad pattern {wanted.pattern!r}: {error}")
        if wanted.group:
            groups = {shape.group for shape in opcodes.values()} - {""}
            if wanted.group not in groups:
                wanted.refuse(unknown_name("group", wanted.group, groups))
            found = (name for name in found if opcodes[name].group == wanted.group)
        if wanted.attribute:
            attributes = {each for shape in opcodes.values() for each in shape.attributes}
            if wanted.attribute not in attributes:
                wanted.refuse(unknown_name("attribute", wanted.attribute, attributes))
            found = (name for name in found if wanted.attribute in opcodes[name].attributes)
        return sorted(found) or wanted.refuse(f"{wanted!r} matches no opcode")


class OpcodeScope:
    """The `ast.Scope` of one opcode, form and purpose."""

    def __init__(
        self, lowering: Lowering, opcode: str | None, form: Form, purpose: Purpose
    ) -> None:
        self._lowering = lowering
        self._purpose = purpose
        self.opcode = opcode
        self.form = form
        self.inst = "*MI" if form == "mi" and purpose in ("hook", "fusion") else "MI"
        # In a fusion predicate, TII is a reference to the base class.
        cast = f"static_cast<const {lowering.target.name}InstrInfo *>(&TII)"
        self.instr_info = cast if purpose == "fusion" else "TII"

    @property
    def shape(self) -> Shape | None:
        return None if self.opcode is None else self._lowering.target.opcodes[self.opcode]

    def lower(self, condition: ast.Condition) -> Expr:
        opcode = self.opcode if condition.depends_on_opcode else None
        key = condition.identity, opcode, self.form, self._purpose
        if (known := self._lowering.results.get(key)) is None:
            known = self._lowering.results[key] = condition.lower(self)
        return known

    def is_one_of(self, node: OpcodeList) -> bool:
        if (members := self._lowering.listed.get(node.identity)) is None:
            members = self._lowering.listed[node.identity] = self._lowering.members(node.opcodes)
        return self.opcode in members

    def index(self, operand: ast.Index) -> int | None:
        if isinstance(operand, int):
            return operand
        return self.shape.index_of(operand) if self.shape else None

    def mapper(self, name: str) -> Mapper | None:
        name = name.removeprefix(INT64_CAST)  # A mapped value is always compared as an int64_t.
        return Mapper(name, self._lowering.meanings.mappers.get(name)) if name else None

    def constant(self, spelling: str) -> int | None:
        """The value of integers and known enumerators joined by `|`."""
        value = 0
        inner = spelling[1:-1] if spelling[0] + spelling[-1] == "()" else spelling
        for term in map(str.strip, inner.split("|")):
            if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})|0[xX][0-9a-fA-F]{1,15}", term):
                value |= int(term, 0)
            elif (known := self._lowering.meanings.enums.get(term)) is not None:
                value |= known
            else:
                return None
        return value

    def cpp(self, code: str, key: str = "") -> Expr:
        helper = self._lowering.helpers.get(key or _plain(code))
        if isinstance(helper, Expr):
            return helper
        if self._purpose != "analysis":
            return logic.Opaque(code.strip())
        opaque = logic.Opaque(_plain(code))
        if isinstance(helper, PerOpcode):
            shape = self.shape
            built = helper.build(self._lowering.target, shape, self.form) if shape else None
            return opaque if built is None else built
        if isinstance(helper, Declarative):
            return helper.lower(self)
        return logic.Opaque(opaque.code, helper)

    def function(self, name: str) -> ast.TIIPredicate | None:
        return self._lowering.function(name)

    def call(self, function: ast.TIIPredicate) -> Expr:
        if self._purpose == "analysis":
            return self.lower(function.body)
        body = self._lowering.scope(self.opcode, self.form, "function").lower(function.body)
        if self._purpose == "function" or not logic.opaque_parts(body):
            return body
        # Its C++ is written for the function's own scope and `MI`, so it cannot move into a hook.
        owner = self._lowering.target.name + ("_MC" if self.form == "mc" else "InstrInfo")
        return logic.Opaque(f"{owner}::{function.name}({self.inst})")


def _plain(code: str) -> str:
    """One spelling for C++ that differs in layout, or in whether `MI` is a pointer."""
    if "//" not in code and '"' not in code:
        code = " ".join(code.split())
    return re.sub(r"\bMI->", "MI.", re.sub(r"\*MI\b", "MI", code))
