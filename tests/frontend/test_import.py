"""What an import holds, and what it says of bad input."""

import codecs
import warnings

import pytest

from schedpred import Inst, Model, ast
from schedpred.emit.cpp import emit_cpp
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.query.answers import Evaluator
from schedpred.support.errors import SchedpredError, SchedpredWarning
from schedpred.target.description import Alias, Register
from support.generated import TOY, blank_target, copy_toy, imported, register_tables
from support.models import save


@pytest.fixture(scope="module")
def toy(llvm):
    return imported(llvm)


def extended(llvm, folder, text):
    root = copy_toy(folder)
    root.write_text(root.read_text() + text)
    return imported(llvm, root)


def source_line(node):
    with open(node.location.file) as file:
        return file.readlines()[node.location.line - 1]


def test_operands_are_flattened_named_and_constrained(toy):
    shapes = toy.target.opcodes
    dst, after, base, offset = shapes["LOADOP"].operands
    assert (dst.flags, after.names, shapes["LOADOP"].num_defs) == ({"early_clobber"}, ("next",), 2)
    assert (base.names, base.type, base.tied_to) == (("addr.base", "base"), "address.0", 1)
    assert (base.reg_class, offset.kind, offset.flags) == ("GPR", "imm", {"memory"})
    assert [each.names for each in shapes["COPYN"].operands] == [
        ("to.0",),
        ("to.1",),
        ("from.start", "start"),
        ("from.end", "end"),
    ]
    borrow = shapes["SBB"]
    assert (borrow.implicit_defs, borrow.implicit_uses) == (("FLAGS",), ("CARRY",))
    assert (borrow.operands[2].reg_class, borrow.operands[2].type) == ("Low", "LowOperand")
    assert shapes["LOADM"].variadic and not shapes["LOAD"].variadic
    assert (shapes["XORrr"].attributes, shapes["LOAD"].attributes - shapes["ADDrr"].attributes) == (
        shapes["ADDrr"].attributes | {"isToyish"},
        {"mayLoad"},
    )
    assert toy.target.assembly["CMP"] == 'cmp\t"$a";\n  $b'


def test_generic_opcodes_have_type_variables_and_the_targets_pointers(toy):
    shapes = toy.target.opcodes
    assert [each.type_var for each in shapes["G_SHL"].operands] == [0, 0, 1]
    assert (shapes["G_SHL"].namespace, toy.target.namespace) == ("TargetOpcode", "Toy")
    assert shapes["LOAD_STACK_GUARD"].operands[0].reg_class == "GPR"
    assert [each.names for each in shapes["G_UNMERGE_VALUES"].operands] == [("dst0",), ()]
    assert not [name for name in shapes if "anonymous" in name]


def test_aliases_give_every_operand(toy):
    assert set(toy.target.aliases) == {
        Alias("mv $dst, $a", "ADDri", ("$dst", "$a", 0)),
        Alias("sbb0 $dst", "SBB", ("$dst", "$dst", "R0")),
        Alias("get $dst, $at", "LOAD", ("$dst", "$at.0", "$at.1")),
    }


def test_registers_classes_and_numbers_are_tblgens(llvm, toy):
    target, tables = toy.target, register_tables(llvm, TOY)
    assert target.registers["R2_R3"] == Register("", ("R2", "R3", "H2", "H3"))
    assert target.registers["FLAGS"] == Register("flags", aliases=("CARRY",))
    assert len(target.register_classes) == 6
    for name, members in target.register_classes.items():
        listed = tables.partition(f"const MCPhysReg {name}[] = {{")[2].partition("}")[0]
        assert listed.replace("Toy::", "").replace(",", " ").split() == list(members)
    for number, name in enumerate(target.register_numbering, 1):
        assert f"  {name} = {number},\n" in tables


def test_processors_have_tblgens_numbers(toy):
    assert toy.target.cpus_by_id == {
        0: ["plain"],
        1: ["bare"],
        2: ["big", "big2", "large"],
        3: ["little"],
        4: ["old"],
    }
    assert toy.target.features_of("large") == {"wide", "base", "fuse"}
    assert toy.target.llvm_version == 22


def test_declarations_stay_as_written_and_know_their_place(toy):
    case = toy.functions["isCheap"].body.cases[0]
    assert case.statement.predicate == ast.CheckImmOperandRange(2, -2, 7)
    assert toy.predicate("NoLowBits") == ast.CheckZeroOperand(2, mapper="lowBits")
    assert toy.predicate("SamePred").predicate is toy.predicate("SameSources")
    assert "def SameSources" in source_line(toy.predicate("SameSources"))
    assert "CheckSmall<2>" in source_line(case.statement.predicate)
    assert "BigXorRule" in source_line(toy.sched_model("big").resolve("XORrr").rule)
    assert "ItinRW" in source_line(toy.sched_model("big").resolve("MUL").rule)
    assert toy.sched_model("big").resolve("LOAD").leaves[0].origin[1].release_at_cycles == (3, 1)
    assert not [each for each in toy.nodes if "anonymous" in each.spell()]


def test_an_inline_value_is_placed_at_each_use(llvm, tmp_path):
    model = extended(
        llvm,
        tmp_path,
        "def One : CheckAll<[CheckIsVRegOperand<1>]>;\n"
        "def Two : CheckNot<CheckIsVRegOperand<1>>;\n"
        "def Three : CheckIsNotVRegOperand<1>;\n"
        "def Four : CheckValidRegOperand<1> { let Pred = TruePred; }\n"
        "def Five : CheckImmOperand<1, 0x100000001>;\n",
    )
    one, two = model.predicate("One"), model.predicate("Two")
    assert (one.predicates[0].location, two.predicate.location) == (one.location, two.location)
    assert two == ast.CheckNot(ast.CheckIsVRegOperand(1))
    assert model.predicate("Three") == ast.CheckIsNotVRegOperand(1)
    assert model.predicate("Four") == ast.CheckNot(ast.TruePred)
    assert model.predicate("Five").value == (1 << 32) + 1


def test_unused_and_overridden_variants_are_kept(toy):
    big = toy.sched_model("big")
    used = {each.name for tree in big.variant_trees.values() for each in tree.variants}
    assert {each.name for each in big.declarations(ast.SchedWriteVariant)} - used == {"BigUnused"}
    assert "Homeless" in toy.variants
    ((opcode, (winner, loser)),) = big.resolver.overlaps.items()
    assert opcode == "SUBrr" and opcode not in big.variant_trees
    assert (winner.record, loser.record) == ("BigAddRule", "BigXorRule")


def test_made_up_names_outlast_edits(llvm, toy, tmp_path):
    root = copy_toy(tmp_path)
    root.write_text("def; def;\n" + root.read_text())
    names = [
        {each.name for each in model.all(ast.SchedReadWrite)}
        for model in (toy, imported(llvm, root))
    ]
    assert names[0] == names[1]
    assert any(name.startswith("BigModel_Takes_2c_") for name in names[0])


def test_another_models_variant_is_a_plain_write(llvm, tmp_path):
    model = extended(
        llvm,
        tmp_path,
        """let SchedModel = LittleModel in {
          def : WriteRes<BigZero, []> { let Latency = 30; }
          def : InstRW<[BigZero, Homeless], (instrs SUBrr)>;
          def : InstRW<[BigZero], (instrs XORrr)>;
        }""",
    )
    found = Evaluator(model, "little").verdict(Inst.of("SUBrr", "R0", "R1", "R1")).resolution
    assert ([each.name for each in found.variants], found.latency) == (["Homeless"], 30)
    assert "XORrr" not in model.sched_model("little").variant_trees


def test_the_arms_of_an_itinerary_come_before_those_of_the_list(llvm, tmp_path):
    text = "let SchedModel = BigModel in def : InstRW<[BigZero], (instrs MUL)>;"
    big = Evaluator(extended(llvm, tmp_path, text), "big")
    found = big.verdict(Inst.of("MUL", "R0_R1", "R1", "R2")).resolution
    assert ([each.name for each in found.variants], found.latency) == (["BigMul"], 9)


def test_an_unknown_class_is_unknown_and_warns_from_the_cache_too(llvm, tmp_path):
    text = "class CheckMoon<int n> : MCInstPredicate { int Phase = n; }\ndef Full : CheckMoon<4>;"
    for _ in range(2):
        with pytest.warns(SchedpredWarning, match=r"Toy\.td:5: .*Full, a CheckMoon<Phase=4>"):
            model = extended(llvm, tmp_path, text)
    verdict = Evaluator(model, "big", ["Full"]).verdict(Inst.of("CLEAR", "R0"))
    assert verdict.predicates["Full"] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def X : Nope;", r"Toy\.td:4: error: Couldn't find class 'Nope'"),
        ('include "Gone.td"', r"(?s)Toy\.td:4: error: .*Gone\.td.*add its folder with -I"),
        ("def X : CheckAll<[]>;", r"Toy\.td:4: error: CheckAll has an empty list"),
        ("def X : CheckNot<?>;", r"Toy\.td:4: error: X: its field Pred is not set"),
        ("def X : CheckNot<!cast<MCInstPredicate>(NAME)>;", r"Toy\.td:4: error: "),
        ("def Second : Target;", r"Toy\.td: error: the file defines 2 targets"),
        (
            'let Constraints = "$a = $b" in def X : Inst<(outs), (ins), "">;',
            r"Toy\.td:4: error: X: its constraint '\$a = \$b' names no operand",
        ),
        (
            'let SchedModel = BigModel in def : InstRW<[BigZero], (instregex "(A")>;',
            r"Toy\.td:4: error: this InstRW: cannot read the instregex '\(A'",
        ),
        (
            "def P0 : CheckNot<TruePred>; foreach n = 1...150 in "
            'def P#n : CheckNot<!cast<MCInstPredicate>("P"#!sub(n, 1))>;',
            r"Toy\.td:4: error: .*nest more than 100 deep",
        ),
    ],
    ids=range(9),
)
def test_bad_tablegen_is_refused_with_its_place(llvm, tmp_path, text, message):
    with pytest.raises(SchedpredError, match=message) as raised:
        extended(llvm, tmp_path, text)
    assert raised.value.problems[0].location.file == str(tmp_path / "Toy.td")


def test_a_file_that_is_no_root_names_the_root(llvm, cli, tmp_path):
    copy_toy(tmp_path / "my target")
    run = cli("emit", "--model", "my target/ToySchedule.td")
    assert run.returncode == 2
    assert "not the root of a target; give my target/Toy.td, which includes it" in run.stderr


def test_missing_files_folders_and_tools_are_named(llvm, cli, tmp_path):
    for arguments, message in {
        ("--model", "Gone.td"): "Gone.td: error: No such file",
        ("--model", TOY, "-I", "nowhere"): "the include folder nowhere does not exist",
        ("--model", TOY, "--llvm-bin", tmp_path): "llvm-tblgen is not in",
    }.items():
        run = cli("emit", *arguments)
        assert (run.returncode, message in run.stderr) == (2, True), run.stderr


def test_includes_are_found_as_in_llvms_build(llvm, tmp_path, monkeypatch):
    folder = tmp_path / "llvm" / "lib" / "Target" / "Toy"
    for path, name in {
        tmp_path / "llvm" / "include" / "Tree.td": "FromTree",
        tmp_path / "more" / "More.td": "FromOption",
        folder.parent / "Common" / "Up.td": "FromAbove",
        tmp_path / "Tree.td": "FromWorkingFolder",
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"def {name} : MCTrue;")
    folder.mkdir()
    (tmp_path / "llvm" / "include" / "llvm").symlink_to(llvm.include / "llvm")
    includes = 'include "Tree.td"\ninclude /* x */ "More.td"\ninclude "../Common/Up.td"\n'
    blank_target(folder / "Toy.td", text=includes)
    monkeypatch.chdir(tmp_path)
    model = load_model("llvm/lib/Target/Toy/Toy.td", LoadOptions(include=["more"]))
    assert {name: each.location.file for name, each in model.predicates.items()} == {
        "FromTree": "llvm/include/Tree.td",
        "FromOption": "more/More.td",
        "FromAbove": "llvm/lib/Target/Toy/../Common/Up.td",
    }


def test_files_saved_on_windows_give_the_same_model(llvm, toy, tmp_path):
    root = copy_toy(tmp_path / "modèle de Zoë")
    for path in root.parent.iterdir():
        text = path.read_text().replace("\n  def", "\n\tdef").rstrip() + " // déjà vu"
        path.write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    with warnings.catch_warnings(action="error"):
        model = imported(llvm, root)
    assert model.model.sched_models == toy.model.sched_models
    assert emit_cpp(model) == emit_cpp(toy)
    assert model.predicate("IsEven").location.file == str(root.with_name("ToySchedule.td"))
    assert model.predicate("IsEven").location.line == toy.predicate("IsEven").location.line


def test_a_python_model_binds_to_a_tree(llvm, cli, tmp_path):
    body = """
        hook = IsZeroIdiomFunction([DepBreakingClass("SUBrr", CheckSameRegOperand("a", "b"))])
        model = Model("X86", [SchedMachineModel("Mine", "little", [hook])])
    """
    run = cli("emit", "--model", save(tmp_path / "mine.py", body), "--target", TOY)
    assert "Toy::SUBrr" in run.stdout and "ProcessorID == 3" in run.stdout
    assert "LLVM_VERSION_MAJOR" not in run.stdout
    assert load_model(Model(str(TOY))).target.name == "Toy"
