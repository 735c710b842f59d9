"""Puts other nodes into a bound model, also among the records that an import loads later."""

from msgspec import structs

from schedpred import ast
from schedpred.language.node import Node, walk
from schedpred.sema.validate import bind

_HELD = {}


def _held_by(deferred):
    """The identities of all that it stands for."""
    if deferred.identity not in _HELD:
        _HELD[deferred.identity] = {each.identity for each in walk(deferred.content)}
    return _HELD[deferred.identity]


def substituted(model, *edits):
    """The model with each (old node, new node) replaced wherever it stands."""
    done = {old.identity: new for old, new in edits}
    replaced = set(done)

    def visit(value):
        if isinstance(value, tuple | list):
            return tuple(map(visit, value))
        if not isinstance(value, Node):
            return value
        if value.identity not in done:
            done[value.identity] = rebuilt(value)
        return done[value.identity]

    def rebuilt(node):
        if isinstance(node, ast.Deferred):
            is_spared = node.kinds or replaced.isdisjoint(_held_by(node))
            return node if is_spared else ast.Deferred.holding(visit(node.content))
        if all(visit(child) is child for child in node.children):
            return node
        return ast.replace(node, **{k: visit(v) for k, v in structs.asdict(node).items()})

    declared = model.model
    parts = {
        name: visit(getattr(declared, name)) for name in ("sched_models", "predicates", "hooks")
    }
    target = structs.replace(model.target, declarations=visit(model.target.declarations))
    return bind(structs.replace(declared, **parts), target)
