"""The scheduling tables of LLVM 22 that ship with schedpred, for `ast.PackagedClasses`."""

import gzip
from collections.abc import Iterator, Mapping
from functools import cache, cached_property

import msgspec
from msgspec import Struct

from schedpred import ast
from schedpred.language.node import Node
from schedpred.sema.machine import Resource
from schedpred.sema.sched_class import Advance, ResourceUse, SchedClass
from schedpred.support.errors import unknown_name
from schedpred.target.packing import DATA, shipped_target

# In place of a class's number, for an opcode that has none of its own.
INVALID, VARIANT = -1, -2
SUFFIX = ".tables.gz"


class StoredClass(Struct, frozen=True, array_like=True, gc=False):
    uops: int
    # BeginGroup, EndGroup and RetireOOO.
    flags: tuple[bool, bool, bool]
    # Latency and write ID; resource number, acquire and release cycle; use, write ID and cycles.
    writes: tuple[tuple[int, int], ...]
    resources: tuple[tuple[int, int, int], ...]
    reads: tuple[tuple[int, int, int], ...]


class StoredTables(Struct):
    """One scheduling model."""

    # The fields of a `SchedMachineModel`.
    parameters: dict[str, int | bool]
    resources: list[Resource]
    # The arguments of each `RegisterFile`, and of the `RetireControlUnit` if there is one.
    register_files: list[tuple[int, list[str], list[int], list[bool], int, bool]]
    retire_unit: list[tuple[int, int]]
    load_queue: str
    store_queue: str
    # Each a `StoredClass`, and a list of their numbers in the order of the sorted opcodes.
    classes: list[msgspec.Raw]
    class_numbers: msgspec.Raw


@cache
def _stored(target: str) -> Mapping[str, msgspec.Raw]:
    if not (file := DATA / f"{target}{SUFFIX}").is_file():
        return {}
    return msgspec.json.decode(gzip.decompress(file.read_bytes()), type=dict[str, msgspec.Raw])


@cache
def _opcodes(target: str) -> list[str]:
    return sorted(shipped_target(target).opcodes)


def _write_name(id: int) -> str:
    """libLLVM keeps no names of writes."""
    return f"write {id}" if id else ""


class Packaged:
    def __init__(self, declaration: ast.PackagedClasses, target: str) -> None:
        self.declaration = declaration
        self._target = target
        if declaration.cpu not in (stored := _stored(target)):
            where = f"among the packaged tables of {target}"
            declaration.refuse(unknown_name("CPU", declaration.cpu, stored, where))
        self._tables = msgspec.json.decode(stored[declaration.cpu], type=StoredTables)
        self.parameters = self._tables.parameters

    def machine_parts(self) -> Iterator[Node]:
        tables = self._tables
        parts: list[Node] = [
            ast.ProcResGroup(each.name, each.members, each.buffer_size)
            if each.members
            else ast.ProcResource(each.name, each.units, each.super, each.buffer_size)
            for each in tables.resources
        ]
        parts += [ast.RegisterFile(*each) for each in tables.register_files]
        parts += [ast.RetireControlUnit(*each) for each in tables.retire_unit]
        queues = {ast.LoadQueue: tables.load_queue, ast.StoreQueue: tables.store_queue}
        parts += [kind(resource) for kind, resource in queues.items() if resource]
        return (each.mark(each.record, self.declaration.location) for each in parts)

    @cached_property
    def class_numbers(self) -> Mapping[str, int]:
        numbers = msgspec.json.decode(self._tables.class_numbers, type=list[int])
        return dict(zip(_opcodes(self._target), numbers, strict=True))

    @cached_property
    def has_valid_writes(self) -> bool:
        stored = (msgspec.json.decode(each, type=StoredClass) for each in self._tables.classes)
        return any(id for each in stored for _, id in each.writes)

    def sched_class(self, number: int) -> SchedClass:
        stored = msgspec.json.decode(self._tables.classes[number], type=StoredClass)
        resources = self._tables.resources
        return SchedClass(
            write_latencies=tuple([latency for latency, _ in stored.writes]),
            write_ids=tuple([_write_name(id) for _, id in stored.writes]),
            uops=stored.uops,
            resources=tuple(
                [ResourceUse(resources[n - 1].name, a, r) for n, a, r in stored.resources]
            ),
            read_advances=tuple([Advance(use, _write_name(id), n) for use, id, n in stored.reads]),
            begin_group=stored.flags[0],
            end_group=stored.flags[1],
            retire_ooo=stored.flags[2],
        )
