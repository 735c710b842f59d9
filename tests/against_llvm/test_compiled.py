"""Python evaluation and the compiled C++ agree on random models."""

import random

import pytest

from schedpred import Inst, Model
from schedpred import ast as a
from schedpred.frontend.loading import load_model
from schedpred.instruction import FORMS
from schedpred.query.answers import Evaluator
from support.libllvm import UNTOUCHED
from support.plugin import build_plugin, plugin_answers
from support.predicates import MEANINGS, OPCODES, PRELUDE, leaves, random_predicate, wild_inst

CPUS = ["znver2", "znver3", "znver4"]


def random_model(seeded):
    makers = list(leaves(seeded).values())

    def predicate():
        return random_predicate(seeded, seeded.randint(1, 6), makers)

    def switch():
        first, second, *rest = seeded.sample(OPCODES, 4)
        inner = a.MCOpcodeSwitchStatement([a.MCOpcodeSwitchCase(first, predicate())], predicate())
        cases = [
            a.MCOpcodeSwitchCase([first, second], inner),
            a.MCOpcodeSwitchCase(rest, predicate()),
        ]
        return a.MCOpcodeSwitchStatement(cases, a.MCReturnStatement(predicate()))

    functions = [a.TIIPredicate(f"leaf{n}", make()) for n, make in enumerate(makers * 3)]
    functions += [a.TIIPredicate(f"switch{n}", switch()) for n in range(10)]
    by_name = a.CheckFunctionPredicate("X86_MC::switch0", "X86InstrInfo::switch0")
    makers += [lambda: seeded.choice(functions[:90]), lambda: by_name]
    functions += [a.TIIPredicate(f"tree{n}", predicate()) for n in range(60)]

    hooks = []
    for n in range(14):
        default = seeded.choice([a.FalsePred, a.FalsePred, predicate()])
        delegates = seeded.sample(hooks, min(n, seeded.randint(0, 2)))
        masked, on_mc = seeded.random() < 0.7, seeded.random() < 0.9
        hooks.append(a.STIPredicateDecl(f"hook{n}", default, False, on_mc, masked, delegates))

    def classes():
        chosen = seeded.sample(OPCODES, 3)
        masks = [[], [0], [1, 2], [63]]
        return [
            a.DepBreakingClass(part, predicate(), seeded.choice(masks))
            for part in (chosen[:2], chosen[2:])
        ]

    sched_models = [
        a.SchedMachineModel(
            cpu, cpu, [a.STIPredicate(h, classes()) for h in seeded.sample(hooks, 9)]
        )
        for cpu in CPUS
    ]
    return load_model(Model("X86", sched_models, functions, hooks, MEANINGS))


@pytest.mark.parametrize(("seed", "compiler"), [(1, "g++"), (2, "clang++-22")])
def test_random_models(llvm, seed, compiler):
    seeded = random.Random(seed)
    model = random_model(seeded)
    plugin = build_plugin(llvm, model, PRELUDE, compiler)
    for form in FORMS:
        insts = [wild_inst(seeded, form) for _ in range(1500)] + [Inst.of("NOOP", form=form)]
        answers = llvm.ask("X86", CPUS, insts, plugin, ask_llvm=False)
        for cpu in CPUS:
            evaluator = Evaluator(model, cpu)
            for inst, said in zip(insts, answers, strict=True):
                compiled, verdict = plugin_answers(model, form, said[cpu]), evaluator.verdict(inst)
                for name, answer in verdict.predicates.items():
                    assert compiled[f"{name}()"] == answer, (model.functions[name], inst)
                for name, answer in verdict.hooks.items():
                    assert compiled.get(name) == answer, (name, cpu, inst)
                for name, mask in verdict.masks.items():
                    # A default leaves the caller's mask alone.
                    assert compiled[f"{name} mask"] in (mask, mask or UNTOUCHED), (name, cpu, inst)


def test_cpp_runs_in_the_scope_that_it_was_written_for(llvm):
    by_reference = a.CheckNonPortable(
        "MI.getNumOperands() == 1 // one\n|| MI.getNumOperands() == 2 // two"
    )
    function = a.TIIPredicate("hasFew", by_reference)
    with_info = a.CheckFunctionPredicateWithTII("isNamedNoop", "unused") & ~a.CheckPseudo(
        "NOOP COPY"
    )
    members = [
        a.DepBreakingClass("KILL", function & ~a.CheckNonPortable("MI->getNumOperands() == 2")),
        a.DepBreakingClass("NOOP COPY", with_info),
    ]
    model = load_model(
        Model("X86", [a.SchedMachineModel("M", "znver3", [a.IsZeroIdiomFunction(members)])])
    )
    prelude = """inline bool isNamedNoop(const MCInst &MI, const MCInstrInfo *Info) {
      return Info->getName(MI.getOpcode()) == "NOOP"; }"""
    plugin = build_plugin(llvm, model, prelude)

    def ask(insts):
        said = llvm.ask("X86", ["znver3"], insts, plugin, ask_llvm=False)
        return [
            plugin_answers(model, insts[0].form, each["znver3"])["isZeroIdiom"] for each in said
        ]

    assert ask([Inst.of("KILL", *[1] * n, form="mi") for n in range(4)]) == [0, 1, 0, 0]
    assert ask([Inst.of("NOOP"), Inst.of("COPY")]) == [1, 0]
