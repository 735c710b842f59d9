"""The judge of `diff`: reads the tables that llvm-tblgen generates, and compares two sets.

It shares no code with schedpred. It knows a resource by its name, so a caller that renames
records passes a function that undoes the renaming in the generated text.
"""

import re
import subprocess
from collections import defaultdict
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import z3

INVALID, VARIANT = 8191, 8190
# MCSchedModel's, for a field that a model leaves unset.
DEFAULTS = {
    "IssueWidth": 1,
    "MicroOpBufferSize": 0,
    "LoopMicroOpBufferSize": 0,
    "LoadLatency": 4,
    "HighLatency": 10,
    "MispredictPenalty": 10,
}


class TblgenError(Exception):
    pass


def generate(tblgen, root, includes):
    """The parts of -gen-subtarget's and -gen-instr-info's output that `Tables` reads."""

    def run(action):
        flags = [f"-I{each}" for each in (root.parent, *includes)]
        result = subprocess.run([tblgen, action, *flags, root], capture_output=True, text=True)
        if result.returncode:
            raise TblgenError(result.stderr)
        return result.stdout

    subtarget = run("-gen-subtarget")
    row = r"^    \{ \d+,\t\d+,\t\d+,\t\d+,\t(\d+),\t.*// (?:Inst #\d+ = )?(\w+)$"
    classes = re.findall(row, run("-gen-instr-info"), re.M)
    assert classes
    return subtarget + "".join(f"\nOPCODE {name} {number}" for number, name in classes)


class Class(NamedTuple):
    """An MCSchedClassDesc."""

    figures: tuple
    write_ids: tuple = ()
    advances: tuple = ()


def _numbers(line):
    code = re.sub(r"DBGFIELD\(.*\d\)|//.*", "", line).replace("true", "1").replace("false", "0")
    return [int(each) for each in re.findall(r"-?\d+", code)]


class Tables:
    def __init__(self, text):
        self.text = text
        array = r"^(?:static|extern) const\w* [\w:]+ (\w+)(?:\[\])? = \{\n(.*?)^\};"
        self.arrays = dict(re.findall(array, text, re.M | re.S))
        self.opcodes = {name: int(n) for name, n in re.findall(r"^OPCODE (\w+) (\d+)", text, re.M)}
        self.target = re.search(r"SubtargetSubTypeKV (\w+)SubTypeKV", text)[1]
        self.model = cache(lambda name: Model(self, name))
        self.numbers = cache(lambda name: list(map(_numbers, self.rows(self.target + name))))

    def rows(self, name):
        return self.arrays.get(name, "").splitlines()

    @cached_property
    def cpus(self):
        """Each CPU's model."""
        return dict(re.findall(r'"(.+?)".*&(\w+)', self.arrays[f"{self.target}SubTypeKV"]))

    @cached_property
    def transitions(self):
        """By class and processor ID, the conditions that resolveSchedClass tries, with results."""
        found = defaultdict(list)
        body = re.search(r"^::resolveSchedClass\(.*?^\}", self.text, re.M | re.S)[0]
        for number, case in re.findall(r"^  case (\d+):(.*?)^    break;", body, re.M | re.S):
            processor = r"getProcessorID\(\) == (\d+)\) \{[^\n]*\n(.*?)^    \}"
            for processor_id, arms in re.findall(processor, case, re.M | re.S):
                for condition, to in re.findall(
                    r"\s*(?:if (\(.*?\))\s*)?return (\d+);.*?\n", arms, re.S
                ):
                    found[int(number), int(processor_id)].append(
                        (" ".join(condition.split()), int(to))
                    )
        return found


class Model:
    def __init__(self, tables, name):
        self.tables, self.name = tables, name
        body = tables.arrays[name]
        self.id = int(re.search(r"(\d+), // Processor ID", body)[1])
        set_fields = re.findall(r"(\w+), // (\w+)$", body, re.M)
        self.fields = DEFAULTS | {
            field: int(value) if value.isdigit() else value
            for value, field in set_fields
            if field != "SchedClassNames"
        }
        self.classes = tables.rows(f"{name}SchedClasses")
        itinerary = re.search(r"^  (\w+),\n[^\n]*\n\Z", body, re.M)
        self.itineraries = tables.rows(itinerary[1]) if itinerary else []
        row = r'\{"(\w+)", +(\d+), (\d+), (-?\d+), (?:\w+ \+ (\d+)|nullptr)'
        self.resources = [
            ("", "0"),
            *re.findall(row, tables.arrays.get(f"{name}ProcResources", "")),
        ]
        self.plain = cache(self._plain)
        self.arms = cache(self._arms)

    @cached_property
    def machine(self):
        """All that belongs to no opcode."""
        tables, names = self.tables, [each[0] for each in self.resources]
        units = [
            n for row in tables.rows(f"{self.name}ProcResourceSubUnits") for n in _numbers(row)
        ]
        found = dict(self.fields)
        for name, size, parent, buffer, start in self.resources[1:]:
            members = units[int(start) : int(start) + int(size)] if start else []
            found[name] = {names[each] for each in members} or size, names[int(parent)], buffer
        costs = tables.rows(f"{self.name}RegisterCosts")
        files = [_numbers(row.split('"')[2]) for row in tables.rows(f"{self.name}RegisterFiles")]
        found["register files"] = sorted(
            (size, sorted(costs[start : start + count]), *rest)
            for size, count, start, *rest in files[1:]
        )
        extra = tables.arrays.get(f"{self.name}ExtraInfo", "")
        for value, label in re.findall(r"(\d+), // (Reorder.*|MaxRetire.*|Resource.*)", extra):
            if int(value):
                found[label] = names[int(value)] if "Queue" in label else value
        return found

    def _plain(self, number):
        """None for a variant class."""
        uops, *rest = _numbers(self.classes[number]) if self.classes else [INVALID]
        if uops in (INVALID, VARIANT):
            return None if uops == VARIANT else Class(("invalid",))
        used, latencies, advances = (
            self.tables.numbers(table)[rest[at] : rest[at] + rest[at + 1]]
            for table, at in (
                ("WriteProcResTable", 3),
                ("WriteLatencyTable", 5),
                ("ReadAdvanceTable", 7),
            )
        )
        busy = [(release - acquire) / int(self.resources[n][1]) for n, release, acquire in used]
        throughput = max(filter(None, busy), default=uops / self.fields["IssueWidth"])
        figures = (
            (uops, *rest[:3], throughput, *(latency for latency, _ in latencies)),
            *sorted((self.resources[n][0], *cycles) for n, *cycles in used),
        )
        return Class(figures, tuple(id for _, id in latencies), tuple(map(tuple, advances)))

    def _arms(self, number):
        """Each class that this one resolves to, behind the conditions that must hold and fail."""
        if (plain := self.plain(number)) is not None:
            return (((), plain),)
        arms, failed = [], ()
        for condition, to in self.tables.transitions[number, self.id]:
            held = (*failed, (condition, True)) if condition else failed
            arms += [((*held, *inner), leaf) for inner, leaf in self.arms(to)]
            if not condition:
                return tuple(arms)
            failed += ((condition, False),)
        return (*arms, (failed, Class(("invalid",))))

    def itinerary(self, number):
        if not self.itineraries:
            return None
        uops, first, last, first_cycle, last_cycle = _numbers(self.itineraries[number])
        stages, cycles, bypasses = _itinerary_tables(self.tables)
        found = (
            uops,
            stages[first:last],
            *(each[first_cycle:last_cycle] for each in (cycles, bypasses)),
        )
        return found if any(found) else None


@cache
def _itinerary_tables(tables):
    def cells(name):
        return re.sub(r"//.*|\w+::", "", tables.arrays[tables.target + name])

    stages = [
        (cycles, sorted(units.split(" | ")), *rest)
        for cycles, units, *rest in (
            s.split(", ") for s in re.findall(r"\{ (.*?) \}", cells("Stages"))
        )
    ]
    words = (re.findall(r"-?\w+", cells(name)) for name in ("OperandCycles", "ForwardingPaths"))
    return stages, *words


def _split(code, operator):
    parts, depth, start = [], 0, 0
    for token in re.finditer(r"[()]|&&|\|\|", code):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth < 0:
            return None
        if depth == 0 and token[0] == operator:
            parts.append(code[start : token.start()])
            start = token.end()
    return [*parts, code[start:]]


def _formula(code, opcode):
    """C++ as a Boolean formula. Only tests of the opcode are decided."""
    code = code.strip()
    for operator, join in (("||", z3.Or), ("&&", z3.And)):
        if len(parts := _split(code, operator)) > 1:
            return join([_formula(each, opcode) for each in parts])
    if code[0] == "(" and code[-1] == ")" and _split(code[1:-1], "") is not None:
        return _formula(code[1:-1], opcode)
    if code[0] == "!":
        return z3.Not(_formula(code[1:], opcode))
    if "getOpcode()" in code:
        return z3.BoolVal((opcode in re.findall(r"::(\w+)", code)) != ("!=" in code))
    if "!=" in code:
        return z3.Not(z3.Bool(code.replace("!=", "==")))
    return z3.BoolVal(code == "true") if code in ("true", "false") else z3.Bool(code)


@cache
def _possible(conditions, opcode):
    if not conditions:
        return True
    solver = z3.SimpleSolver()
    solver.add([_formula(code, opcode) == holds for code, holds in conditions])
    return solver.check() == z3.sat


def _arm_pairs(old, new, opcode):
    """The classes that one instruction may get on the two sides, and whether it is always so."""
    if [conditions for conditions, _ in old] == [conditions for conditions, _ in new]:
        pairs = ((conditions, a, b) for (conditions, a), (_, b) in zip(old, new, strict=True))
    else:
        pairs = ((first + second, a, b) for (first, a), (second, b) in product(old, new))
    for conditions, a, b in pairs:
        reads_opcode = any("getOpcode" in code for code, _ in conditions)
        if _possible(conditions, opcode if reads_opcode else ""):
            yield a, b


def _advance(entries, use, write_id):
    """MCSubtargetInfo::getReadAdvanceCycles."""
    return next((n for at, id, n in entries if at == use and id in (0, write_id)), 0)


class Differences(NamedTuple):
    machine: set
    # Opcodes whose own figures differ for every instruction, and for some under a condition.
    always: set
    sometimes: set
    # The part of those two whose figures differ in more than the resources that they hold.
    beyond_resources: set
    itineraries: set
    # Pairs of reading and writing opcodes, between any two of which a read advance differs.
    forwarding: list
    # Opcodes whose ValidWrites differ in number. No opcode may make those writes.
    readers: set
    # Opcodes that have more than one class.
    conditional: set


def differences(old, new):
    """Between two `Model`s, on the opcodes that both have."""
    machine = {
        key for key in old.machine | new.machine if old.machine.get(key) != new.machine.get(key)
    }
    found = Differences(machine, set(), set(), set(), set(), [], set(), set())
    readers, writers = defaultdict(set), defaultdict(set)
    for opcode in old.tables.opcodes.keys() & new.tables.opcodes.keys():
        before, after = old.tables.opcodes[opcode], new.tables.opcodes[opcode]
        if old.itinerary(before) != new.itinerary(after):
            found.itineraries.add(opcode)
        pairs = list(_arm_pairs(old.arms(before), new.arms(after), opcode))
        if pairs[1:]:
            found.conditional.add(opcode)
        differ = [a.figures != b.figures for a, b in pairs]
        if any(differ):
            (found.always if all(differ) else found.sometimes).add(opcode)
        for a, b in pairs:
            if a.figures[0] != b.figures[0]:
                found.beyond_resources.add(opcode)
            if "invalid" not in (a.figures[0], b.figures[0]):
                readers[a.advances, b.advances].add(opcode)
                for ids in zip(a.write_ids, b.write_ids, strict=False):
                    writers[ids].add(opcode)
    for (before, after), reading in readers.items():
        uses = {use for use, _, _ in before + after}
        if sorted(each[::2] for each in before) != sorted(each[::2] for each in after):
            found.readers.update(reading)
        for (old_id, new_id), writing in writers.items():
            if any(_advance(before, use, old_id) != _advance(after, use, new_id) for use in uses):
                found.forwarding.append((reading, writing))
    return found
