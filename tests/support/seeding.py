"""Seeds one fault into a model. It knows nothing of how `check` looks for them."""

import re

from schedpred import ast
from schedpred.language.node import Node, walk
from schedpred.support.grouping import group_by

# Where the assembler or the compiler is known to put a symbol or a frame index.
STAND_INS = r"\w*mem\.[03]|uimm12s\d+|simm12|GPRMem|addrmode_imm12\.0"
MAPPERS = {
    "AArch64_AM::getShiftType": "AArch64_AM::getArithExtendType",
    "AArch64_AM::getShiftValue": "AArch64_AM::getArithShiftValue",
    "AArch64_AM::getArithExtendType": "AArch64_AM::getShiftType",
    "AArch64_AM::getArithShiftValue": "AArch64_AM::getShiftValue",
    "ARM_AM::getAM2Op": "ARM_AM::getAM3Op",
    "ARM_AM::getAM3Op": "ARM_AM::getAM2Op",
}
PLAIN = ast.SchedWriteRes("SeededPlain")


class Seeds:
    """Each public method yields a list of edits for every place where its fault can go."""

    def __init__(self, model):
        self.model = model
        self.variants = {
            variant.name: variant
            for sched_model in model.sched_models
            for tree in sched_model.variant_trees.values()
            for variant in tree.variants
        }.values()
        self.classes = model.all(ast.InstructionEquivalenceClass)
        self.nodes = list(walk([*self.variants, *self.classes, *model.functions.values()]))
        self.checks = self._all(ast.OperandCheck)
        self.arms = [
            (variant, number, arm)
            for variant in self.variants
            for number, arm in enumerate(variant.variants)
            if not arm.is_default()
        ]

    def _all(self, kind):
        return [node for node in self.nodes if isinstance(node, kind)]

    def _in_place(self, old, new):
        return [(old, new.mark(old.record, old.location))]

    def _with_arms(self, variant, arms):
        return [(variant, ast.replace(variant, variants=arms))]

    def _inserted(self, variant, position, arm):
        arms = variant.variants
        return self._with_arms(variant, [*arms[:position], arm, *arms[position:]])

    def _declaring(self, sched_model, declarations):
        return [
            (sched_model.declared, ast.replace(sched_model.declared, declarations=declarations))
        ]

    def _without(self, member, opcode):
        rest = [each for each in member.opcodes if each != opcode]
        return [(member, ast.replace(member, opcodes=rest))]

    def index_too_high(self):
        for check in self.checks:
            field = "second" if isinstance(check, ast.CheckSameRegOperand) else "index"
            yield [(check, ast.replace(check, **{field: getattr(check, field) + 9}))]

    def mask_bit_too_high(self):
        for member in self._all(ast.DepBreakingClass):
            yield [(member, ast.replace(member, operands=[0, 4]))]

    def other_kind(self):
        for check in self.checks:
            if check.assumes:
                other = ast.CheckZeroOperand if check.assumes == "reg" else ast.CheckValidRegOperand
                yield self._in_place(check, other(check.operands()[0]))

    def no_default(self):
        for variant in self.variants:
            arms = [arm for arm in variant.variants if not arm.is_default()]
            if 0 < len(arms) < len(variant.variants):
                yield self._with_arms(variant, arms)

    def miscompiled_form(self):
        for check in self.checks:
            index = check.operands()[0]
            yield self._in_place(check, ~ast.CheckFunctionPredicate("mcTest", "miTest"))
            yield self._in_place(check, ast.CheckImmOperand(index, 1 << 40))
            yield self._in_place(check, ast.CheckImmOperandSimple(index))

    def read_of_a_stand_in(self):
        for sched_model in [m for m in self.model.sched_models if m.resolver.has_classes][:3]:
            bound = {*sched_model.variant_trees, *sched_model.resolver.inst_rws}
            for opcode in sorted(self.model.target.opcodes.keys() - bound)[::37]:
                shape = self.model.target.opcodes[opcode]
                for index, info in enumerate(shape.operands):
                    if re.fullmatch(STAND_INS, info.type):
                        yield self._reading(sched_model, opcode, index, info.kind)

    def _reading(self, sched_model, opcode, index, kind):
        check = ast.CheckValidRegOperand if kind == "reg" else ast.CheckZeroOperand
        arms = [ast.SchedVar(check(index), PLAIN), ast.SchedVar(ast.NoSchedPred, PLAIN)]
        rule = ast.InstRW(ast.SchedWriteVariant("Seeded", arms), opcode)
        return self._declaring(sched_model, [*sched_model.declared.declarations, rule])

    def repeated_arm(self):
        for variant, number, arm in self.arms:
            yield self._inserted(variant, number + 1, ast.SchedVar(arm.predicate, arm.selected))

    def narrower_arm_behind_a_wider_one(self):
        for variant, number, arm in self.arms:
            narrower = ast.AllOfSchedPreds([arm.predicate, ast.CheckIsRegOperand(0)])
            yield self._inserted(variant, number + 1, ast.SchedVar(narrower, arm.selected))

    def contradiction(self):
        for _, _, arm in self.arms:
            never = ast.AllOfSchedPreds([arm.predicate, ast.NotSchedPred(arm.predicate)])
            yield [(arm, ast.replace(arm, predicate=never))]

    def constant_out_of_range(self):
        for check in self._all(ast.ImmediateCheck):
            yield self._in_place(
                check, ast.CheckImmOperand(check.index, 1 << 33, mapper=check.mapper)
            )

    def other_mapper(self):
        for check in self._all(ast.ImmediateCheck):
            if check.mapper in MAPPERS:
                yield [(check, ast.replace(check, mapper=MAPPERS[check.mapper]))]

    def unbound_variant(self):
        models = [each.loaded for each in self.model.sched_models]
        nodes = walk([*models, *ast.loaded_of(Node, self.model.target.declarations)])
        holders = group_by(
            (child.identity, node)
            for node in nodes
            if not isinstance(node, ast.SchedMachineModel)
            for child in node.children
            if isinstance(child, ast.SchedWriteVariant)
        )
        for variant in self.variants:
            rules = holders.get(variant.identity, ())
            if rules and all(isinstance(each, ast.InstRW) for each in rules):
                yield from self._unbound(variant, rules)

    def _unbound(self, variant, rules):
        plain = {
            rule.identity: ast.replace(
                rule, read_writes=[PLAIN if each is variant else each for each in rule.listed()]
            )
            for rule in rules
        }

        def unbound(node):
            if isinstance(node, ast.Deferred):
                return ast.Deferred.holding(list(map(unbound, node.content)))
            return plain.get(node.identity, node)

        owners = [
            each
            for each in self.model.sched_models
            if any(rule.identity in plain for rule in each.declarations(ast.InstRW))
        ]
        if len(owners) == 1:
            kept = [
                unbound(each) for each in owners[0].declared.declarations if each is not variant
            ]
            yield self._declaring(owners[0], [*kept, variant])

    def idiom_left_out(self):
        for sched_model in self.model.sched_models:
            for opcode, member in sched_model.classes.get("isZeroIdiom", {}).items():
                if opcode in sched_model.variant_trees and len(member.opcodes) > 1:
                    yield self._without(member, opcode)

    def twin_left_out(self):
        for member in self.classes:
            for opcode in member.opcodes:
                first = re.sub(r"_REV$|Z128(?=rr$)", "", opcode)
                if first != opcode and first in member.opcodes:
                    yield self._without(member, opcode)

    def check_for_the_compiler_only(self):
        for check in self.checks:
            yield [(check, ast.CheckAll([check, ast.CheckNonPortable("isSeeded(MI)")]))]

    def all_idioms_left_out(self):
        for sched_model in self.model.sched_models:
            if "isZeroIdiom" in sched_model.classes:
                declared = sched_model.declared.declarations
                rest = [each for each in declared if not isinstance(each, ast.STIPredicate)]
                yield self._declaring(sched_model, rest)
