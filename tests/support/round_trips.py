"""Takes a model through Python and TableGen, and compares every figure by value."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from schedpred import ast
from schedpred.emit.declared import own_declarations, variants_of
from schedpred.language.node import walk


def declared(model):
    """By scheduling model: its parameters, its nodes as Python spells them, and its rules in order.

    A resource may be given by its name or by its variable, and a write may be built twice.
    """
    shared = variants_of(model.target)

    def spelled(each):
        nodes = list(walk(own_declarations(each, shared)))
        texts = [(node.record, node.spell().replace('"', "")) for node in nodes]
        rules = [
            t for node, t in zip(nodes, texts, strict=True) if isinstance(node, ast.ReadWriteRule)
        ]
        return structs.replace(each, declarations=()), set(texts), rules

    return {each.name: spelled(each) for each in model.model.sched_models}


def figures(sched_model):
    """The machine, and for each opcode its arms, their classes and its itinerary."""
    machine = structs.asdict(sched_model.machine)
    machine["resources"] = list(machine["resources"].values())
    for field in ("full_overlap_check", "unsupported_features", "no_model"):
        machine[field] = getattr(sched_model.declared, field)
    machine["units"] = sched_model.definitions.of(ast.ProcessorItineraries)
    classes = {}
    for tree, opcodes in sched_model.resolver.trees.items():
        leaves = [
            ([(arm.variant.name, arm.number) for arm in leaf.choices], leaf.sched_class)
            for leaf in tree.leaves
        ]
        classes.update(dict.fromkeys(opcodes, leaves))
    opcodes = sched_model.target.opcodes if machine["itineraries"] else ()
    return machine, classes, {each: sched_model.itinerary(each) for each in opcodes}


def assert_same_figures(model, again):
    """Returns how many pairs of a scheduling model and an opcode it compared."""
    compared = 0
    for sched_model in model.sched_models:
        cpu = sched_model.cpus[0]
        for ours, theirs in zip(figures(sched_model), figures(again.sched_model(cpu)), strict=True):
            assert ours.keys() == theirs.keys(), cpu
            differing = next((key for key in ours if ours[key] != theirs[key]), None)
            assert differing is None, (cpu, differing, ours[differing], theirs[differing])
        compared += len(model.target.opcodes)
    return compared


def replaced_files(export):
    header = " ".join(line[3:] for line in export.partition("\n\n")[0].splitlines())
    return re.search(r"This replaces (.*?\.td)\.(?: |$)", header)[1].split(", ")


def with_export(root: Path, export: str, folder: Path):
    """A copy of the target in which the export stands for the files that it says it replaces."""
    shutil.copytree(root.parent, folder, copy_function=shutil.copyfile)
    files = replaced_files(export)
    for each in files:
        (folder / each).write_text("")
    includes = (re.findall(r'include "(.*)"', f.read_text()) for f in sorted(folder.glob("*.td")))
    first = next(name for names in includes for name in names if name in files)
    (folder / first).write_text(export, encoding="utf-8")
    return folder / root.name


def _body(text, name):
    body = re.search(rf"\b{name}\[\] = \{{\n(.*?)\n\}};", text, re.DOTALL)[1]
    return re.sub(r"//.*|/\*.*?\*/|DBG\w+\(.*?\)", "", body)


def _list(text, name):
    return [each.strip() for each in _body(text, name).split(",")]


def _rows(text, name):
    rows = re.findall(r"\{(.*?)\}", _body(text, name))
    return [[each.strip() for each in row.split(",")] for row in rows]


class BuiltTables(NamedTuple):
    """What the real llvm-tblgen builds, by value."""

    # By scheduling model, and then by opcode.
    classes: dict
    # By name, each table of resources, register files, stages and the like.
    machines: dict


def generated(llvm, root, *include):
    def run(action):
        folders = [f"-I{each}" for each in (root.parent, *include, llvm.include)]
        command = [llvm.bin / "llvm-tblgen", action, *folders, root]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[:3000]
        return done.stdout

    text = run("-gen-subtarget")
    desc = r"^ +\{ \d+,\t\d+,\t\d+,\t\d+,\t(\d+),.*[ \t](\w+)$"
    class_of = {op: int(n) for n, op in re.findall(desc, run("-gen-instr-info"), re.MULTILINE)}
    assert class_of
    prefix = re.search(r"(\w+)WriteProcResTable\[\] =", text)[1]
    parts = [
        _rows(text, f"{prefix}{n}Table") for n in ("WriteProcRes", "WriteLatency", "ReadAdvance")
    ]
    classes = {}
    for model in re.findall(r"MCSchedClassDesc (\w+)SchedClasses\[\] =", text):
        rows = _by_value(_rows(text, f"{model}SchedClasses"), parts)
        classes[model] = {opcode: rows[number] for opcode, number in class_of.items()}
    kinds = "ProcResourceDesc|RegisterFileDesc|RegisterCostEntry|ExtraProcessorInfo|SchedModel"
    tables = re.findall(
        rf"const (?:llvm::)?MC(?:{kinds}) (\w+)(?:\[\])? = \{{(.*?)\}};", text, re.DOTALL
    )
    # The number of classes follows the order of the InstRWs.
    sizes = re.compile(r"(?<=SchedClasses,\n)  (\d+),\n  \d+,")
    machines = {name: sizes.sub(r"\1", body) for name, body in tables}
    for name in re.findall(r"InstrItinerary (\w+)\[\] =", text):
        stages, cycles = _rows(text, f"{prefix}Stages"), _list(text, f"{prefix}OperandCycles")
        bypasses = _list(text, f"{prefix}ForwardingPaths")
        rows = [
            (uops, stages[int(a) : int(b)], cycles[int(c) : int(d)], bypasses[int(c) : int(d)])
            for uops, a, b, c, d in _rows(text, name)[:-1]
        ]
        machines[name] = {opcode: rows[number] for opcode, number in class_of.items()}
    return BuiltTables(classes, machines)


def _by_value(table, parts):
    """A write ID follows the names of all writes, so it becomes the advances that reads give it."""
    rows = []
    for row in table:
        spans = zip(parts, map(int, row[4::2]), map(int, row[5::2]), strict=True)
        rows.append([row[:4], *(entries[at : at + count] for entries, at, count in spans)])
    ids = {}
    for use, write, cycles in (each for row in rows for each in row[3] if each[1] != "0"):
        ids.setdefault(write, set()).add((use, cycles))
    return [
        (
            flags,
            resources,
            [(cycles, ids.get(write)) for cycles, write in latencies],
            sorted((use, cycles, sorted(ids.get(write, ()))) for use, write, cycles in reads),
        )
        for flags, resources, latencies, reads in rows
    ]


def assert_same_tables(ours: BuiltTables, theirs: BuiltTables):
    for own, other in zip(ours, theirs, strict=True):
        assert own.keys() == other.keys()
        for name, table in own.items():
            if isinstance(table, dict):
                opcode = next((each for each in table if table[each] != other[name][each]), None)
                assert opcode is None, (name, opcode, table[opcode], other[name][opcode])
            else:
                assert table == other[name], name
