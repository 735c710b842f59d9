"""The TableGen export. test_against_tblgen.py runs llvm-tblgen's C++ for it."""

import random

import pytest

from schedpred import Model, ast
from schedpred.emit.td.writer import emit_tablegen
from schedpred.frontend.loading import load_model
from schedpred.instruction import FORMS
from schedpred.query.answers import Evaluator
from schedpred.support.errors import SchedpredError
from support.generated import copy_toy, imported, tblgen
from support.models import bound
from support.samples import random_inst


@pytest.fixture(scope="module")
def toy(llvm):
    return imported(llvm)


def on_toy(toy, *declarations, predicates=()):
    sched_model = ast.SchedMachineModel("Mine", "big", declarations)
    return load_model(Model(toy.target, [sched_model], predicates))


def pasted(folder, model):
    """The export in place of the toy's own schedule."""
    root = copy_toy(folder)
    root.with_name("ToySchedule.td").write_text(emit_tablegen(model), encoding="utf-8")
    return root


def replaced(folder, model):
    """The export of a whole model, with the records that it has deleted from the toy."""
    root = pasted(folder, model)
    text = (base := root.with_name("ToyBase.td")).read_text()
    start, end = text.index("let CompleteModel"), text.index('def : ProcessorModel<"plain"')
    rest = "def OldUnit : FuncUnit;\n"
    base.write_text(f'{text[:start]}{rest}include "ToySchedule.td"\n{text[end:]}')
    root.write_text('include "ToyBase.td"\n')
    return root


COSTS = [ast.WriteRes(ast.SchedWrite(name)) for name in ("WriteALU", "WriteLoad", "WriteShift")]


def test_the_text_is_idiomatic(toy):
    same = ast.CheckSameRegOperand("a", "b").named("SameSources")
    fast = ast.SchedWriteRes("Fast", latency=0, resources=["BigALU"], release_at_cycles=[2])
    arms = [ast.SchedVar(same, fast), ast.SchedVar(ast.TruePred, ast.SchedWrite("WriteALU"))]
    xors = ast.OpcodeSet(pattern="(XOR|SUB)rr")
    model = on_toy(
        toy,
        ast.IsZeroIdiomFunction([ast.DepBreakingClass(xors, same)]),
        ast.InstRW(ast.SchedWriteVariant("Zeroing", arms), xors),
    )
    assert emit_tablegen(model).split("\n", 3)[3] == (
        "def SameSources : CheckSameRegOperand<1, 2>;\n"
        "\n"
        "// big\n"
        "let SchedModel = BigModel in {\n"
        "\n"
        "def : IsZeroIdiomFunction<[DepBreakingClass<[SUBrr, XORrr], SameSources>]>;\n"
        "\n"
        "def Fast : SchedWriteRes<[BigALU]> {\n"
        "  let Latency = 0;\n"
        "  let ReleaseAtCycles = [2];\n"
        "}\n"
        "\n"
        "def Zeroing : SchedWriteVariant<[\n"
        "  SchedVar<MCSchedPredicate<SameSources>, [Fast]>,\n"
        "  SchedVar<NoSchedPred, [WriteALU]>\n"
        "]>;\n"
        "\n"
        "def : InstRW<[Zeroing], (instrs SUBrr, XORrr)>;\n"
        "\n"
        "} // SchedModel = BigModel\n"
    )


def costs(resolution):
    """What a fragment records too."""
    return resolution.variants, resolution.write_latencies, resolution.uops, resolution.decided


def assert_same_answers(model, again):
    seeded = random.Random(1)
    opcodes = [name for name, shape in model.target.opcodes.items() if not shape.namespace]
    for cpu in model.cpus:
        evaluators = Evaluator(model, cpu), Evaluator(again, cpu)
        for form in FORMS:
            for inst in (random_inst(seeded, model, each, form) for each in opcodes * 12):
                old, new = (each.verdict(inst) for each in evaluators)
                assert (old.hooks, old.masks, old.predicates) == (
                    new.hooks,
                    new.masks,
                    new.predicates,
                )
                if old.resolution.variants or model.sched_model(cpu).whole:
                    assert costs(old.resolution) == costs(new.resolution), (cpu, inst)


def test_every_construct_goes_out_and_comes_back(llvm, toy, tmp_path):
    again = imported(llvm, replaced(tmp_path, toy))
    assert_same_answers(toy, again)
    assert again.variants.keys() == toy.variants.keys()


def test_names_become_indices_and_split_a_class(llvm, toy, tmp_path):
    same = ast.CheckSameRegOperand("a", "b").named("Same")
    shared = ast.SchedWriteRes("Shared", latency=7)
    variant = ast.SchedWriteVariant(
        "V", [ast.SchedVar(same, shared), ast.SchedVar(~same, [COSTS[0].write])]
    )
    opcodes = "XORrr CMP SUBrr"
    hook = ast.IsDepBreakingFunction([ast.DepBreakingClass(opcodes, same, ["a"])])
    unused = ast.STIPredicateDecl("isUnused", overrides=False)
    sched_models = [
        ast.SchedMachineModel(cpu, cpu, [*own, ast.InstRW(variant, opcodes), *COSTS])
        for cpu, own in (("big", [hook]), ("little", []))
    ]
    model = load_model(Model(toy.target, sched_models, hooks=[unused]))
    root = pasted(tmp_path, model)
    text = root.with_name("ToySchedule.td").read_text()
    assert "DepBreakingClass<[XORrr, SUBrr], Same, [0]>" in text
    assert "DepBreakingClass<[CMP], Same_2, [0]>" in text
    assert "bool ToyGenSubtargetInfo::isUnused(" in tblgen(llvm, root, "-gen-subtarget")
    assert_same_answers(model, imported(llvm, root))


HOSTILE = [
    'a"]>; def Evil; //',
    "x }]>; def Evil; /*",
    "a[{1}]",
    "b\\",
    "one\n}\ndef Evil {\ntwo",
    "é\ty}",
]


def test_strings_cannot_break_out(llvm, toy, tmp_path):
    checks = [ast.CheckFunctionPredicate(code, code) for code in HOSTILE]
    checks += map(ast.CheckNonPortable, HOSTILE)
    predicates = [ast.CheckAll(checks).named("Hostile"), ast.MCTrue().named("x; def Evil")]
    root = pasted(tmp_path, on_toy(toy, predicates=predicates))
    tags = tblgen(llvm, root, "-gen-ctags")
    assert "\nEvil\t" not in tags and "\nx__def_Evil\t" in tags
    again = imported(llvm, root).predicate("Hostile").predicates
    # A comment at the end gets a line break.
    assert again == (*checks[:6], ast.CheckNonPortable(HOSTILE[0] + "\n"), *checks[7:])


def test_a_mask_of_all_explicit_inputs_is_written_as_the_empty_list():
    assert "DepBreakingClass<[XOR32rr], TruePred>" in emit_tablegen(
        bound(in_hook(ast.TruePred, [0, 1]))
    )


def test_a_type_test_becomes_cpp_for_the_place_that_it_stands_in(toy):
    typed = ast.Opcode("G_SHL").s32.any
    hook = ast.IsZeroIdiomFunction([ast.DepBreakingClass("G_SHL", typed)])
    text = emit_tablegen(on_toy(toy, hook, predicates=[ast.TIIPredicate("isNarrow", typed)]))
    for inst in ("MI.", "MI->"):
        assert f"getType({inst}getOperand(0).getReg()) == LLT::scalar(32)" in text


def in_hook(predicate, operands=(), hook=ast.IsZeroIdiomDecl):
    return ast.STIPredicate(hook, [ast.DepBreakingClass("XOR32rr", predicate, operands)])


def in_variant(guard=ast.TruePred, name="V", **write):
    arm = ast.SchedVar(guard, ast.SchedWriteRes("W", **write))
    return ast.InstRW(ast.SchedWriteVariant(name, [arm]), "XOR32rr")


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        (in_hook(ast.CheckImmOperandLE(1, 1 << 40)), "cuts the constant 1099511627776 to 32 bits"),
        (in_hook(ast.TruePred, [1]), "frees all explicit inputs, and no other, of XOR32rr"),
        (in_hook(ast.CheckFunctionPredicateWithTII("f", "f")), "TII and MCII for variants only"),
        (in_hook(ast.UnknownPredicate("CheckMoon<>")), "TableGen has no class for"),
        (in_hook(ast.CheckNonPortable("a\x00")), "cannot hold the control characters"),
        (in_hook(ast.TruePred, hook=ast.STIPredicateDecl("isZeroIdiom")), "LLVM declares isZ"),
        (
            in_hook(ast.TruePred, hook=ast.STIPredicateDecl("f", delegates=[ast.IsZeroIdiomDecl])),
            "calls isZeroIdiom with the arguments of f",
        ),
        (in_variant(name="V; def Evil"), "is no TableGen name"),
        (in_variant(resources=["P]>; def Evil"]), "is no TableGen name"),
        (in_variant(ast.FeatureSchedPredicate("avx")), "add --target with your tree's X86.td"),
    ],
    ids=range(10),
)
@pytest.mark.filterwarnings("ignore:.*CheckMoon")
def test_what_cannot_be_exported_is_refused_with_its_place(declaration, message):
    with pytest.raises(SchedpredError, match=message) as raised:
        emit_tablegen(bound(declaration))
    assert raised.value.problems[0].location.file == __file__


@pytest.mark.parametrize("name", ["znver", "exynos_m3"])
def test_the_command_exports_the_shipped_models(cli, name):
    run = cli("emit", "--model", name, "--format", "td")
    assert (run.returncode, "SchedWriteVariant<" in run.stdout) == (0, True), run.stderr


def test_options_of_cpp_are_refused(cli):
    run = cli("emit", "--model", "znver", "--format", "td", "--form", "mc")
    assert (run.returncode, "--form and --class are for C++" in run.stderr) == (2, True)
