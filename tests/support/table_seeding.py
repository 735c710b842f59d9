"""Seeds slips into the plain writes and reads of a model. It knows nothing of the rules."""

import re
from collections import Counter
from typing import NamedTuple

from msgspec import structs

from schedpred import ast
from schedpred.sema.availability import Availability
from schedpred.sema.validate import bind

RULE_OF_SLIP = {
    "repeated_rule": "build-error",
    "typo_in_an_alternative": "dead-pattern",
    "rule_left_out": "missing-schedule",
    "load_with_an_arithmetic_write": "memory-mismatch",
    "store_with_an_arithmetic_write": "memory-mismatch",
    "load_with_a_store_write": "memory-mismatch",
    "swapped_writes": "write-order",
    "write_left_out": "write-order",
    "fillers_left_out": "read-mismatch",
    "twin_with_another_write": "twin-mismatch",
    "sibling_left_out": "missing-sibling",
    "port_left_out": "unused-resource",
    "latency_changed": "name-mismatch",
    "elimination_switched_off": "inert-hook",
}


class Slip(NamedTuple):
    # By the identity of a declaration, those that take its place.
    edits: dict
    # A finding must name one of these opcodes or records.
    names: list


def with_slips(model, slips):
    """`slips` has those of each scheduling model. The other models are left out."""
    declared = []
    for sched_model, own in slips.items():
        edits = {identity: new for each in own for identity, new in each.edits.items()}

        def edited(node, edits=edits):
            if isinstance(node, ast.Deferred):
                return [ast.Deferred.holding([n for old in node.content for n in edited(old)])]
            return edits.get(node.identity, [node])

        nodes = [new for each in sched_model.declared.declarations for new in edited(each)]
        declared.append(ast.replace(sched_model.declared, declarations=nodes))
    return bind(structs.replace(model.model, sched_models=declared), model.target)


class Slips:
    """Each public method yields a slip for every place where it would change a figure."""

    def __init__(self, model, sched_model):
        self.model, self.sched_model, self.target = model, sched_model, model.target
        runs = Availability(model.target).any_can_run
        # The opcodes that the CPUs can run and that have one class, under their InstRW.
        self.listed = {}
        for opcode, rule in sched_model.resolver.inst_rws.items():
            shape, tree = self.target.opcodes[opcode], sched_model.resolve(opcode)
            plain = not (tree.branches or shape.namespace or "isPseudo" in shape.attributes)
            usable = plain and 0 < (self._class(opcode).latency or 0) < 100
            alone = opcode not in sched_model.resolver.overlaps
            if usable and alone and runs(sched_model.cpus, opcode):
                self.listed[opcode] = rule

    def _class(self, opcode):
        return self.sched_model.resolve(opcode).leaves[-1].sched_class

    def _default_class(self, opcode):
        resolver = self.sched_model.resolver
        return resolver.resolve_by(resolver.defaults.get(opcode), opcode).leaves[-1].sched_class

    def _having(self, *attributes):
        flags = {"mayLoad", "mayStore", "hasSideEffects", "isCall", "isReturn", "isBranch"}
        shapes = self.target.opcodes
        return [op for op in self.listed if shapes[op].attributes & flags == set(attributes)]

    def _give(self, opcode, read_writes):
        """None takes the opcode out of its InstRW."""
        rule = self.listed[opcode]
        rest = [each for each in self.model.lowering.members(rule.opcodes) if each != opcode]
        new = [ast.replace(rule, opcodes=rest)] if rest else []
        if read_writes is not None:
            new.append(ast.replace(rule, read_writes=read_writes, opcodes=[opcode]))
        return Slip({rule.identity: new}, [opcode])

    def _commonest(self, opcodes):
        lists = Counter(tuple(self.listed[each].writes()) for each in opcodes)
        return lists.most_common(1)[0][0]

    def _loads(self):
        return [op for op in self._having("mayLoad") if self.target.opcodes[op].num_defs == 1]

    def _registers_only(self):
        def is_plain(shape):
            return shape.num_defs and all(each.type == each.reg_class for each in shape.operands)

        return [op for op in self._having() if is_plain(self.target.opcodes[op])]

    def repeated_rule(self):
        for opcode, rule in (
            self.listed.items() if self.sched_model.declared.full_overlap_check else ()
        ):
            yield Slip({rule.identity: [rule, ast.replace(rule, opcodes=[opcode])]}, [opcode])

    def typo_in_an_alternative(self):
        matching = self.model.lowering.instregex.matching
        for rule in {each.identity: each for each in self.listed.values()}.values():
            if not isinstance(listed := rule.opcodes[0], ast.Instregex) or rule.opcodes[1:]:
                continue
            first, *others = listed.patterns
            if found := re.search(r"(?<=[(|])(\w)(\w+)(?=[|)])", first if "|" in first else ""):
                wrong = first[: found.end(1)] + "q" + first[found.end(1) :]
                lost = set(matching(first)).difference(*map(matching, [wrong, *others]))
                changed = [op for op in lost & self.listed.keys() if self._changes(op)]
                if changed and matching(wrong):
                    new = ast.replace(rule, opcodes=ast.instregex(wrong, *others))
                    yield Slip({rule.identity: [new]}, sorted(lost))

    def _changes(self, opcode):
        return self._default_class(opcode).latency != self._class(opcode).latency

    def rule_left_out(self):
        for opcode in self.listed:
            compiler_only = "isCodeGenOnly" in self.target.opcodes[opcode].attributes
            if self._default_class(opcode).latency is None and not compiler_only:
                yield self._give(opcode, None)

    def load_with_an_arithmetic_write(self):
        if arithmetic := self._registers_only():
            writes = self._commonest(arithmetic)
            yield from (self._give(opcode, writes) for opcode in self._loads())

    def store_with_an_arithmetic_write(self):
        if arithmetic := self._registers_only():
            writes = self._commonest(arithmetic)
            yield from (self._give(opcode, writes) for opcode in self._having("mayStore"))

    def load_with_a_store_write(self):
        if stores := [
            op for op in self._having("mayStore") if not self.target.opcodes[op].num_defs
        ]:
            writes = self._commonest(stores)
            yield from (self._give(opcode, writes) for opcode in self._loads())

    def _written_back(self):
        for opcode in self._having("mayLoad"):
            shape, latencies = self.target.opcodes[opcode], self._class(opcode).write_latencies
            if shape.num_defs == len(latencies) == 2 and latencies[0] == 1 < latencies[1]:
                yield opcode, self.listed[opcode]

    def swapped_writes(self):
        for opcode, rule in self._written_back():
            yield self._give(opcode, [*rule.writes()[::-1], *rule.reads()])

    def write_left_out(self):
        for opcode, rule in self._written_back():
            yield self._give(opcode, [*rule.writes()[1:], *rule.reads()])

    def fillers_left_out(self):
        """The reads before the first that has an advance."""
        for opcode, rule in self.listed.items():
            uses = {each.use for each in self._class(opcode).read_advances if each.cycles > 0}
            if len(uses) == 1 and min(uses) > 0:
                yield self._give(opcode, [*rule.writes(), rule.reads()[min(uses)]])

    def twin_with_another_write(self):
        opcodes = self.target.opcodes
        slowest = max(self.listed, key=lambda each: self._class(each).latency, default=None)
        runs = Availability(self.target).any_can_run
        for opcode in self.listed:
            twin = re.sub(r"_REV$|_Int$|Z128(?=r[rm]$)", "", re.sub(r"Z256(?=r[rm]$)", "Y", opcode))
            if twin == opcode or twin not in opcodes or not runs(self.sched_model.cpus, twin):
                continue
            # An EVEX comparison or gather has a mask register, and is another operation.
            to_mask = any(each.reg_class.startswith("VK") for each in opcodes[opcode].operands)
            if not to_mask and self._class(twin).latency != self._class(slowest).latency:
                yield self._give(opcode, self.listed[slowest].writes())._replace(
                    names=[opcode, twin]
                )

    def sibling_left_out(self):
        def family(opcode):
            return self.listed[opcode].identity, self.target.assembly.get(opcode, opcode).split()[0]

        sizes = Counter(map(family, self.listed))
        for opcode in self.listed:
            has_default = self._default_class(opcode).latency is not None
            if sizes[family(opcode)] >= 3 and has_default and self._changes(opcode):
                yield self._give(opcode, None)

    def port_left_out(self):
        """A group gets one more port, and the writes keep naming the old group."""
        definitions = self.sched_model.definitions
        for group in definitions.of(ast.ProcResGroup):
            unit = ast.ProcResource(f"{group.name}New", 1)
            wider = ast.ProcResGroup(f"{group.name}Wider", [*group.resources, unit.name])
            yield Slip({group.identity: [group, unit, wider]}, [unit.name])

    def latency_changed(self):
        users = {w.name: w for rule in self.listed.values() for w in rule.writes()}
        for name, write in users.items():
            if isinstance(write, ast.SchedWriteRes) and re.search(
                f"_{write.latency}c(yc)?(_|$)", name, re.I
            ):
                slower = ast.replace(write, latency=write.latency + 1)
                edits = {
                    rule.identity: [
                        ast.replace(rule, read_writes=[slower if w is write else w for w in listed])
                    ]
                    for rule in self.sched_model.definitions.of(ast.InstRW)
                    for listed in [rule.listed()]
                    if any(each is write for each in listed)
                }
                yield Slip({write.identity: [slower], **edits}, [name])

    def elimination_switched_off(self):
        moves = self.sched_model.classes.get("isOptimizableRegisterMove", {})
        for file in self.sched_model.machine.register_files if moves else ():
            if any(file.allow_move_elimination):
                new = ast.replace(file, allow_move_elimination=[])
                yield Slip({file.identity: [new]}, list(moves))
