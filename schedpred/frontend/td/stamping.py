"""Builds a model's WriteRes and ReadAdvance records from the few patterns that they follow.

RISC-V has a hundred thousand of them, and most differ from another only in the write that they
define. So each distinct text is read once, and its fields serve the others.
"""

from types import MethodType
from typing import Any

from schedpred import ast
from schedpred.frontend.td.database import UNORDERED, StoredRecords
from schedpred.frontend.td.declarations import Declarations
from schedpred.frontend.td.records import Record, is_anonymous
from schedpred.language.node import Node, unchecked

KINDS: dict[str, tuple[type[Node], str]] = {
    "WriteRes": (ast.WriteRes, "write"),
    "ReadAdvance": (ast.ReadAdvance, "read"),
}


def stamped(
    records: StoredRecords, nodes: Declarations, base: str, model: str
) -> dict[str, Node] | None:
    """By the write or read that each defines. None if two define the same, or an unnamed one."""
    marker, (kind, field) = f" {UNORDERED[base]} = ".encode(), KINDS[base]
    patterns: dict[tuple[bytes, bytes], tuple[dict[str, Any], list[Node]]] = {}
    found: dict[str, Node] = {}
    for group in (each for each in records.groups_of(base) if each.model == model):
        records.group_of.enter(group)
        for name, body in group.texts():
            before, _, rest = body.partition(marker)
            spelling, _, after = rest.partition(b";")
            if (subject := spelling.decode(errors="replace")) in found or is_anonymous(subject):
                return None
            place = MethodType(records.locate, name)  # A third of the size of a `partial`.
            if (pattern := patterns.get((before, after))) is None:
                record = Record(name, group.classes, body)
                pattern = patterns[before, after] = nodes.fields(kind, record, place)
            (fields, children), defined = pattern, nodes.node(subject)
            node = unchecked(kind, fields | {field: defined}, (defined, *children[1:]))
            found[subject] = node.mark("" if is_anonymous(name) else name, place)
    return found
