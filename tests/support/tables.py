"""Compares a model's scheduling classes and machines with libLLVM's tables, field for field."""

import json
import subprocess
from collections import Counter
from pathlib import Path

from schedpred.sema.machine import DEFAULTS
from schedpred.sema.sched_class import Status

SOURCE = Path(__file__).parents[2] / "scripts" / "describe_tables.cpp"


def their_tables(llvm, triple, cpus):
    """Each opcode's class number, and a table for each CPU."""
    program = llvm.build(SOURCE.read_text(), "-DNDEBUG", "-w")
    run = subprocess.run([program, triple, *cpus], capture_output=True, text=True, check=True)
    opcodes, *tables = map(json.loads, run.stdout.splitlines())
    return dict(opcodes), tables


def figures(sched_class, machine):
    """In the oracle's form, but for the write IDs, which LLVM numbers."""
    if sched_class.status is not Status.VALID:
        return "invalid" if sched_class.status is Status.INVALID else sched_class.reason
    return (
        sched_class.write_latencies,
        sched_class.uops,
        tuple((machine.numbers[name], a, r) for name, a, r in sched_class.resources),
        tuple(sorted((each.use, each.cycles) for each in sched_class.read_advances)),
        (sched_class.begin_group, sched_class.end_group, sched_class.retire_ooo),
        machine.rthroughput(sched_class),
    )


def their_figures(row):
    if isinstance(row, str):
        return row
    return (
        tuple(cycles for cycles, _ in row["writes"]),
        row["uops"],
        tuple(map(tuple, row["resources"])),
        tuple(sorted((use, cycles) for use, _, cycles in row["reads"])),
        tuple(row["flags"]),
        row["rthroughput"],
    )


def assert_same_machine(sched_model, table):
    machine = sched_model.machine
    switches = machine.post_ra_scheduler, machine.complete_model, machine.enable_intervals
    assert [*(getattr(machine, each) for each in DEFAULTS), *switches] == table["parameters"]
    number = {"": 0, **machine.numbers}
    units = {name: [number[name]] * each.units for name, each in machine.resources.items()}
    ours = [
        [r.name, r.units, number[r.super], r.buffer_size, [n for m in r.members for n in units[m]]]
        for r in machine.resources.values()
    ]
    assert ours == table["resources"]
    retire = machine.retire_unit
    sizes = [0, 0] if retire is None else [retire.reorder_buffer_size, retire.max_retire_per_cycle]
    assert [*sizes, number[machine.load_queue], number[machine.store_queue]] == table["extra"]
    assert table["register_files"] == [
        [
            f.physical_registers,
            list(f.register_classes),
            [*f.costs, *[1] * len(f.register_classes)][: len(f.register_classes)],
            [*f.allow_move_elimination, *[False] * len(f.register_classes)][
                : len(f.register_classes)
            ],
            f.max_moves_eliminated,
            f.zero_moves_only,
        ]
        for f in machine.register_files
    ]


def itinerary(data):
    if data is None:
        return [[], [], 0]
    stages = [
        [s.cycles, len(set(s.units)), s.cycles if s.time_inc < 0 else s.time_inc, s.reserved]
        for s in data.stages
    ]
    return [stages, list(data.operand_cycles), data.uops]


def assert_same_classes(sched_model, class_of, table):
    """Returns how many opcodes were of each kind. Variants are judged on instructions."""
    machine, counts = sched_model.machine, Counter()
    theirs = list(map(their_figures, table["classes"]))
    # Our names for writes and LLVM's numbers must pair off.
    ids, advances = {("", 0)}, []
    for tree, opcodes in sched_model.resolver.trees.items():
        for number, opcode in {class_of[each]: each for each in opcodes}.items():
            where = sched_model.cpus[0], opcode
            row = theirs[number] if theirs else "invalid"
            if tree.branches:
                assert row == "variant", where
                continue
            ours = tree.leaves[0].sched_class
            assert figures(ours, machine) == row, where
            if row != "invalid":
                raw = table["classes"][number]
                ids.update(zip(ours.write_ids, (id for _, id in raw["writes"]), strict=True))
                advances.append((where, ours.read_advances, raw["reads"]))
        counts["variant" if tree.branches else "invalid" if row == "invalid" else "valid"] += len(
            opcodes
        )
    numbers = dict(ids)
    assert len(numbers) == len(ids) == len(set(numbers.values()))
    for where, ours, raw in advances:
        known = {(a.use, numbers[a.write], a.cycles) for a in ours if a.write in numbers}
        assert known == {tuple(each) for each in raw if each[1] in numbers.values()}, where
    for opcode, number in class_of.items() if table["itineraries"] else ():
        assert itinerary(sched_model.itinerary(opcode)) == table["itineraries"][number], opcode
        counts["itineraries"] += 1
    return counts


def assert_same_resolved(resolution, said, table, where):
    """The whole class that an instruction's variants lead to. False if ours is not known."""
    if (ours := resolution.figures.sched_class) is None or said.resolved is None:
        return False
    machine = resolution.figures.sched_model.machine
    assert figures(ours, machine) == their_figures(table["classes"][said.resolved]), where
    return True
