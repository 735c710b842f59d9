"""Imported and exported models against the C++ that the real llvm-tblgen writes for them."""

import random

import pytest

from schedpred import Inst, Model, Operand, ast, logic
from schedpred.emit.td.writer import emit_tablegen
from schedpred.frontend.loading import load_model
from schedpred.instruction import FORMS
from schedpred.interpret.evaluate import compile_test
from schedpred.language.node import walk
from schedpred.language.vocabulary import KINDS
from schedpred.query.answers import Evaluator
from schedpred.sema.miscompiles import as_built, miscompiles
from schedpred.sema.sched_model import Path
from schedpred.sema.tblgen_order import built_leaves, reorderings
from schedpred.support.errors import SchedpredError
from support import predicates
from support.generated import (
    TOY,
    TOY_PRELUDE,
    Generated,
    blank_target,
    cost,
    evaluated,
    imported,
)
from support.plugin import build_plugin

CPUS = ["narrow", "wide"]


@pytest.fixture(scope="module")
def toy(llvm):
    return imported(llvm)


@pytest.fixture(scope="module")
def toy_programs(llvm, toy):
    generated = Generated(llvm, TOY, toy, TOY_PRELUDE)
    return generated, build_plugin(llvm, toy, TOY_PRELUDE, "clang++-22", enums=generated.enums)


def toy_inst(seeded, target, opcode, form):
    shape = target.opcodes[opcode]
    operands = [
        seeded.choice([*target.register_classes[each.reg_class][:2], *[None] * bool(each.flags)])
        if each.reg_class
        else seeded.choice([-3, -2, 0, 1, 2, 3, 4, 5, 7, 8, 100, 101])
        for each in shape.operands
    ]
    return Inst.of(opcode, *operands, *["R1"] * seeded.randrange(5) * shape.variadic, form=form)


def test_the_toy_target_uses_every_class(toy):
    # A test for a virtual register does not compile on MCInst; `test_import` reads those.
    unused = set(KINDS) - {
        type(each).__name__ for each in walk([*toy.nodes, *(m.loaded for m in toy.sched_models)])
    }
    # test_derivation.py has a target with all that a machine can have.
    machine = {name for name, kind in KINDS.items() if kind.__module__.endswith(".machine")}
    assert unused - machine == {"CheckIsVRegOperand", "CheckIsNotVRegOperand", "PredicateProlog"}
    assert not list(miscompiles(toy))


@pytest.mark.parametrize("form", FORMS)
def test_toy_evaluation_and_both_compilers_agree(toy, toy_programs, form):
    generated, plugin = toy_programs
    seeded = random.Random(1)
    opcodes = [name for name, shape in toy.target.opcodes.items() if not shape.namespace]
    insts = [toy_inst(seeded, toy.target, opcode, form) for opcode in opcodes for _ in range(60)]
    evaluators = {cpu: Evaluator(toy, cpu) for cpu in toy.cpus}
    costs, true_once = set(), set()
    # A ProcessorAlias is resolved by the target's own C++.
    for inst, cpu, said in generated.ask(set(toy.cpus) - {"large"}, insts, plugin):
        expected = evaluated(evaluators[cpu], inst)
        assert {name: said.tblgen[name] for name in expected} == expected, (cpu, inst)
        assert {name: said.plugin[name] for name in expected} == expected, (cpu, inst)
        for hook, mask in evaluators[cpu].verdict(inst).masks.items():
            assert said.tblgen[f"{hook} mask"] == said.plugin[f"{hook} mask"] == mask
        assert said.cost == cost(evaluators[cpu], inst), (cpu, inst)
        costs.add(said.cost)
        true_once |= {name for name, answer in expected.items() if answer}
    assert len(costs) >= 10
    assert true_once == set(expected) - {"isLate"}


def random_guard(seeded, makers, depth=2):
    kind = seeded.choice(
        [ast.MCSchedPredicate] * 3
        + [ast.FeatureSchedPredicate]
        + [ast.NotSchedPred, ast.AllOfSchedPreds, ast.AnyOfSchedPreds, ast.NoneOfSchedPreds] * depth
    )
    if kind is ast.FeatureSchedPredicate:
        return kind("wide")
    if kind is ast.MCSchedPredicate:
        return kind(predicates.random_predicate(seeded, seeded.randint(1, 2), makers))
    parts = [random_guard(seeded, makers, depth - 1) for _ in range(seeded.randint(1, 2))]
    return kind(parts[0] if kind is ast.NotSchedPred else parts)


def variant(name, guards, first_latency=1):
    arms = [
        ast.SchedVar(
            guard, ast.SchedWriteRes(f"{name}_{arm}", latency=1, uops=first_latency << arm)
        )
        for arm, guard in enumerate(guards)
    ]
    return ast.SchedWriteVariant(name, arms)


@pytest.fixture(scope="module")
def exported(llvm, tmp_path_factory):
    """Random predicates of every kind, as written in Python, exported, and imported again."""
    seeded, folder = random.Random(2), tmp_path_factory.mktemp("exported")
    opcodes = [f"OP{number}" for number in range(60)]
    target = imported(llvm, blank_target(folder / "Blank.td", opcodes)).target

    def exportable(make):
        def retry():
            while True:
                leaf = make()
                bounds = [getattr(leaf, f, 0) for f in ("value", "start", "end")]
                ordered = not isinstance(leaf, ast.CheckImmOperand | ast.CheckImmOperand_s)
                if max(map(abs, bounds if ordered else [0])) < 1 << 31 and bounds[0] not in HUGE:
                    return leaf

        return retry

    makers = list(map(exportable, predicates.leaves(seeded).values()))
    makers.append(lambda: ast.CheckNonPortable("true // a comment"))
    functions = [
        ast.TIIPredicate(f"f{n}", predicates.random_predicate(seeded, 1 + n % 5, makers))
        for n in range(250)
    ]
    makers += [lambda: seeded.choice(functions), lambda: ast.CheckFunctionPredicate("f1", "f1")]
    classes = [
        ast.DepBreakingClass(each, predicates.random_predicate(seeded, 3, makers))
        for each in opcodes
    ]
    rules = [
        ast.InstRW(
            variant(f"V{each}", [*(random_guard(seeded, makers) for _ in range(3)), ast.TruePred]),
            each,
        )
        for each in opcodes
    ]
    declarations = [ast.IsDepBreakingFunction(classes[:30]), ast.IsZeroIdiomFunction(classes[20:])]
    core = ast.SchedMachineModel("Core", CPUS, declarations + rules)
    model = load_model(Model(target, [core], functions, meanings=MEANINGS))
    root = blank_target(folder / "Toy.td", opcodes, emit_tablegen(model))
    return model, imported(llvm, root, MEANINGS), Generated(llvm, root, model), opcodes


# Equality with these is exported as text that is right, but too long for schedpred to read back.
HUGE = (logic.INT64_MIN, logic.INT64_MAX)
MEANINGS = predicates.MEANINGS | type(predicates.MEANINGS)(
    helpers={"true // a comment": lambda inst: True, "true // a comment\n": lambda inst: True}
)


@pytest.mark.parametrize("form", FORMS)
def test_export_keeps_the_meaning_in_tblgens_cpp_and_when_read_back(exported, form):
    model, read_back, generated, opcodes = exported
    seeded, insts = random.Random(3), []
    while len(insts) < 600:
        inst = predicates.wild_inst(seeded, form)
        # Where the opcode is known, the export counts on the operands that it declares.
        if len(inst.operands) < 4:
            inst = Inst("KILL", inst.operands, form)
        elif seeded.random() < 0.7:
            inst = Inst(seeded.choice(opcodes), inst.operands, form)
        insts.append(inst)
    evaluators = {cpu: (Evaluator(model, cpu), Evaluator(read_back, cpu)) for cpu in CPUS}
    costs = set()
    for inst, cpu, said in generated.ask(CPUS, insts):
        written, again = evaluators[cpu]
        expected = evaluated(written, inst)
        assert {name: said.tblgen[name] for name in expected} == expected, (cpu, inst)
        assert evaluated(again, inst) == expected, (cpu, inst)
        assert said.cost == cost(written, inst) == cost(again, inst), (cpu, inst)
        costs.add(said.cost)
    assert len(costs) == 5


def as_written(node):
    """TableGen with nothing mended, so that llvm-tblgen's faults show."""
    if isinstance(node, tuple):
        return f"[{', '.join(map(as_written, node))}]"
    if not isinstance(node, ast.Node):
        return str(node)
    fields = [getattr(node, each) for each in node.__struct_fields__ if each != "mapper"]
    if isinstance(node, ast.CheckFunctionPredicate | ast.CheckNonPortable):
        fields = [f'"{each}"' for each in fields]
    if isinstance(node, ast.FeatureSchedPredicate):
        fields = ["FeatureWide"]
    if isinstance(node, ast.SchedWriteRes):
        return f"Uops<{node.uops}>"
    if isinstance(node, ast.SchedWriteVariant):
        fields = [node.variants]
    name = "WithMapper" if getattr(node, "mapper", "") else type(node).__name__
    return (
        node.record if node is ast.NoSchedPred else f"{name}<{', '.join(map(as_written, fields))}>"
    )


@pytest.fixture(scope="module")
def faulty(llvm, tmp_path_factory):
    """Random predicates and products of variants, rich in what llvm-tblgen gets wrong."""
    seeded = random.Random(4)
    big = [1, (1 << 32) + 1, 1 << 31, -(1 << 40)]
    makers = [
        lambda: ast.CheckFunctionPredicate("even", "even"),
        lambda: ast.CheckNonPortable(seeded.choice(["true", "false"])),
        lambda: ast.CheckPseudo(["XOR32rr"]),
        lambda: ast.CheckImmOperand(2, seeded.choice(big)),
        lambda: ast.CheckImmOperandLE(2, seeded.choice(big)),
        lambda: ast.CheckImmOperandRange(3, 0, seeded.choice(big)),
        lambda: ast.CheckImmOperandSimple(3),
        lambda: ast.CheckInvalidRegOperand(0, mapper="widen"),
        lambda: ast.CheckSameRegOperand(0, 1),
        lambda: ast.CheckAll([seeded.choice(makers)()]),
        lambda: ~seeded.choice(makers)(),
    ]
    lines = [
        "class Uops<int n> : SchedWriteRes<[]> { let NumMicroOps = n; let SchedModel = Core; }",
        'class WithMapper<int n> : CheckInvalidRegOperand<n> { let FunctionMapper = "widen"; }',
    ]
    for n in range(150):
        body = as_written(predicates.random_predicate(seeded, 1 + n % 3, makers))
        lines.append(f'def : TIIPredicate<"f{n}", MCReturnStatement<{body}>>;')
    guards = [ast.CheckSameRegOperand(0, 1), ast.CheckZeroOperand(2), ast.CheckZeroOperand(3)]
    guards = [*map(ast.MCSchedPredicate, guards), ast.FeatureSchedPredicate("wide")]

    def random_variant(place, nested):
        chosen = [*seeded.sample(guards, 2), ast.NoSchedPred]
        seeded.shuffle(chosen)
        arms = list(variant("V", chosen, 8**place).variants)
        if nested:
            arms[0] = ast.SchedVar(arms[0].predicate, random_variant(2, False))
        return ast.SchedWriteVariant("V", arms)

    opcodes = [f"OP{number}" for number in range(60)]
    for each in opcodes:
        listed = (random_variant(0, seeded.random() < 0.4), random_variant(1, False))
        listed = as_written(listed[: seeded.choice([1, 2, 2])])
        lines.append(f"let SchedModel = Core in def : InstRW<{listed}, (instrs {each})>;")
    root = blank_target(tmp_path_factory.mktemp("faulty") / "Toy.td", opcodes, "\n".join(lines))
    meanings = type(MEANINGS)(helpers={"true": lambda _: True, "false": lambda _: False})
    model = imported(llvm, root, MEANINGS | meanings)
    return model, Generated(llvm, root, model), opcodes


def typed_inst(seeded, opcode, form):
    registers = seeded.choices(["EAX", "ECX", None], k=2)
    immediates = seeded.choices([0, 0, 0, 1, -(1 << 31), (1 << 32) + 1], k=2)
    more = [Operand("imm", 0)] * seeded.randrange(2)
    return Inst.of(opcode, *registers, *immediates, *more, form=form)


@pytest.mark.parametrize("form", FORMS)
def test_miscompiled_predicates_are_predicted_exactly(faulty, form):
    model, generated, _ = faulty
    seeded = random.Random(5)
    insts = [typed_inst(seeded, op, form) for op in ("XOR32rr", "LEA64r") for _ in range(100)]
    reported = {each.holder.name for each in miscompiles(model) if form in each.forms}
    built = {name: as_built(each.body, form) for name, each in model.functions.items()}
    evaluator, wrong = Evaluator(model, "wide"), set()
    for inst, _, said in generated.ask(["wide"], insts):
        for name, meant in evaluator.verdict(inst).predicates.items():
            test = compile_test(model.lowering.lower(built[name], inst.opcode, form))
            assert test(inst) == said.tblgen[f"{name}()"], (built[name], inst)
            if meant != said.tblgen[f"{name}()"]:
                wrong.add(name)
    assert len(wrong) > 50
    assert wrong <= reported < set(built)


@pytest.mark.parametrize("form", FORMS)
def test_the_order_of_several_variants_is_predicted_exactly(faulty, form):
    model, generated, opcodes = faulty
    seeded, wrong = random.Random(6), set()
    insts = [typed_inst(seeded, opcode, form) for opcode in opcodes for _ in range(12)]
    evaluators = {cpu: Evaluator(model, cpu) for cpu in CPUS}
    sched_model = model.sched_model("wide")
    leaves = {each: built_leaves(sched_model, sched_model.resolve(each).rule) for each in opcodes}
    found = {each: [*reorderings(sched_model, each, form)] for each in opcodes}
    for inst, cpu, said in generated.ask(CPUS, insts):
        evaluator = evaluators[cpu]
        paths = [
            Path(each.leaf, evaluator.on_this_cpu(each.condition))
            for each in sched_model.paths(inst.opcode, form, leaves[inst.opcode])
        ]
        assert evaluator.resolve(inst, paths).uops == said.cost[1], (cpu, inst)
        conditions = (
            logic.with_features(r.condition, evaluator.features) for r in found[inst.opcode]
        )
        reordered = any(compile_test(each)(inst) for each in conditions)
        assert reordered == (cost(evaluator, inst) != said.cost), (cpu, inst)
        wrong |= {inst.opcode} if reordered else set()
    assert 10 < len(wrong) < len(opcodes)

    rule = sched_model.resolve(min(wrong)).rule
    alone = Model(model.target, [ast.SchedMachineModel("Core", CPUS, [rule])])
    assert len([each for each in walk([rule]) if isinstance(each, ast.SchedVariant)]) > 1
    with pytest.raises(SchedpredError, match="would not take the first matching arms"):
        emit_tablegen(load_model(alone))
