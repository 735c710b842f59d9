"""The diff command, as a user runs it."""

import compileall
import json
import re
import subprocess
from pathlib import Path

import pytest

from support.libllvm import TRIPLES, root_td, tool
from support.models import save

DOCS = Path(__file__).parents[2] / "docs"
MODEL = """
same = {predicate}
zeroing = IsZeroIdiomFunction([DepBreakingClass({opcodes!r}, same, {mask})])
model = Model("X86", [SchedMachineModel("Zen", {cpus!r}, [zeroing])])
"""


def write(
    path, predicate="CheckSameRegOperand(1, 2)", opcodes="XOR32rr", mask=(), cpus="znver4 znver5"
):
    path.parent.mkdir(exist_ok=True)
    return save(path, MODEL.format(predicate=predicate, opcodes=opcodes, mask=mask, cpus=cpus))


def report(cli, *arguments, exit=1, **options):
    result = cli("diff", *arguments, "--format", "json", **options)
    assert result.returncode == exit, result.stderr
    return json.loads(result.stdout)


def replay(cli, model, change):
    example = change["example"]
    arguments = ["--cpu", change["cpus"][0], "--input", example["input"], "-e", example["text"]]
    return json.loads(cli("eval", "-m", model, "--json", *arguments).stdout)


def test_a_change_beside_its_exact_text(cli, llvm, tmp_path):
    old, new = (
        write(tmp_path / "a.py"),
        write(tmp_path / "b.py", opcodes="XOR32rr VPXORDZ128rr PXORrr"),
    )
    (tmp_path / "code.s").write_text(
        "pxor %xmm1, %xmm1\npxor %xmm1, %xmm2\nnop\npxor %xmm3, %xmm3\n"
    )
    result = cli("diff", old, new, "--on", "code.s")
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout == (
        "Zen (znver4, znver5): 2 opcodes change\n"
        "\n"
        "isZeroIdiom (b.py:4): 2 opcodes\n"
        "  PXORrr, VPXORDZ128rr become zero idioms when operands 1 and 2 are the same register\n"
        "    example: pxor %xmm0, %xmm0\n"
        "    in the given code: 2 instructions\n"
        "\n"
        "Answers change for 2 instructions of the 4 given.\n"
        "2 CPUs compared.\n"
    )


def test_json_replays_in_eval_with_no_llvm(cli, tmp_path):
    old = write(tmp_path / "a.py", opcodes="XOR32rr LEA64r")
    new = write(
        tmp_path / "b.py", "CheckSameRegOperand(1, 2) | CheckIsVRegOperand(1)", "XOR32rr LEA64r"
    )
    changes = report(cli, old, new, env={"PATH": ""})["changes"]
    hooks = [change for change in changes if change["kind"] == "hook"]
    assert [(each["forms"], each["opcodes"]) for each in hooks] == [(["mi"], ["LEA64r", "XOR32rr"])]
    said = [replay(cli, model, hooks[0])["hooks"]["isZeroIdiom"] for model in (old, new)]
    assert said == [hooks[0]["old"], hooks[0]["new"]] == [False, True]


def test_a_mask_is_part_of_the_answer(cli, tmp_path):
    (change,) = report(cli, write(tmp_path / "a.py"), write(tmp_path / "b.py", mask=[1]))["changes"]
    assert [change[key] for key in ("old", "new", "old_mask", "new_mask")] == [True, True, 0, 2]


def test_an_equivalent_rewrite_is_no_change(cli, tmp_path):
    # XOR32rr cannot hold RAX, so the added check cannot matter.
    rewritten = "~(~CheckSameRegOperand(2, 1) | CheckRegOperand(1, 'RAX') & CheckOpcode('XOR32rr'))"
    old, new = write(tmp_path / "a.py"), write(tmp_path / "b.py", rewritten)
    result = cli("diff", old, new)
    assert result.returncode == 0 and result.stdout == (
        "No change; 2 CPUs compared.\n"
        "Compared: hooks, predicates, and the variants and classes that both sides record.\n"
    )
    assert "+++ new.inc" in cli("diff", old, new, "--cpp").stdout


def test_two_cpus_of_one_model(cli, llvm):
    changes = report(cli, "-m", "znver", "--cpu", "znver3", "--cpu", "znver4")["changes"]
    (gained,) = (change for change in changes if change["subject"] == "isZeroIdiom")
    assert len(gained["opcodes"]) == 48 and gained["example"]["assembly"].startswith("{evex} v")
    assert not any("LEA64r" in change["opcodes"] for change in changes)
    variant = [change for change in changes if change["kind"] == "variant"][-1]
    assert replay(cli, "znver", variant)["variants"] == variant["new"]["variants"] != []
    assert report(cli, "-m", "znver", "--cpu", "znver4", "--cpu", "znver5", exit=0)["changes"] == []


def test_a_change_in_a_default_reaches_every_opcode(cli, tmp_path):
    body = """
    hook = STIPredicateDecl("isOdd", {})
    model = Model("AArch64", [SchedMachineModel("M", "exynos-m3")], hooks=[hook])
    """
    old = save(tmp_path / "a.py", body.format("FalsePred"))
    new = save(tmp_path / "b.py", body.format("CheckRegOperand(0, 'LR')"))
    changes = report(cli, old, new)["changes"]
    (change,) = (each for each in changes if each["forms"] == ["mc", "mi"] and each["usual"])
    assert {"BLR", "ADDXri"} <= set(change["opcodes"]) and "ADDWri" not in change["opcodes"]


def test_what_rests_on_cpp_says_so_and_stays_text(cli, tmp_path):
    code = "f(MI) ```` <b>@you</b>"
    old = write(tmp_path / "a.py")
    new = write(tmp_path / "b.py", f"CheckSameRegOperand(1, 2) | CheckNonPortable({code!r})")
    change = report(cli, old, new)["changes"][0]
    assert (change["old"], change["new"], change["rests_on"]) == (False, None, [code])
    markdown = cli("diff", old, new, "--format", "markdown").stdout
    assert f"`````{code}`````" not in markdown and f"````` {code} `````" in markdown
    assert not re.search("<b>|@you", markdown.replace(f"````` {code} `````", ""))


def test_python_meanings_that_agree_are_undecided_and_not_a_change(cli, tmp_path):
    for name in "ab":
        path = write(tmp_path / f"{name}.py", f"CheckFunctionPredicate('{name}', '{name}')")
    (tmp_path / "m.py").write_text(
        "from schedpred import Meanings\nmeanings = Meanings(helpers={'a': bool, 'b': bool})"
    )
    found = report(cli, "a.py", path, "--meanings", "m.py")
    assert found["changes"] == [] and "Python" in found["undecided"][0]["reason"]


def test_a_time_out_is_undecided(cli, tmp_path):
    # More pigeons than holes: never true, and hard to show.
    holes = "EAX ECX EDX EBX ESI EDI EBP ESP R8D R9D R10D R11D".split()  # noqa: SIM905
    predicate = (
        f"CheckAll([CheckAny([CheckRegOperand(i, r) for r in {holes}]) for i in range(13)]"
        " + [~CheckSameRegOperand(i, j) for i in range(13) for j in range(i)])"
    )
    old, new = (
        write(tmp_path / "a.py", "~TruePred", "KILL"),
        write(tmp_path / "b.py", predicate, "KILL"),
    )
    found = report(cli, old, new, "--timeout", "0.02")
    assert found["changes"] == [] and found["undecided"][0]["opcodes"] == ["KILL"]


def test_what_one_side_lacks_is_listed_and_renamed_functions_are_not(cli, tmp_path):
    old, new = write(tmp_path / "a.py"), write(tmp_path / "b.py", cpus="znver3")
    old.write_text(old.read_text() + "f = TIIPredicate('before', same)\n")
    new.write_text(
        new.read_text() + "f = TIIPredicate('after', ~~same)\ng = TIIPredicate('fresh', ~same)\n"
    )
    found = report(cli, old, new)
    assert found["changes"] == []
    assert (found["only_old"]["cpus"], found["only_old"]["predicates"]) == (
        ["znver4", "znver5"],
        [],
    )
    assert (found["only_new"]["cpus"], found["only_new"]["predicates"]) == (["znver3"], ["fresh"])


@pytest.fixture
def git(tmp_path):
    def run(*arguments):
        command = [tool("git"), "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    run("init", "-q")
    return run


def commit(git):
    git("add", "-A")
    git("commit", "-qm", "Model")


def test_base_reads_a_models_neighbours_from_git_and_leaves_the_tree_alone(cli, git, tmp_path):
    path = write(tmp_path / "my models" / "m.py", opcodes="@")
    path.write_text("from families import ops\n" + path.read_text().replace("'@'", "ops"))
    (path.parent / "families.py").write_text("ops = ['XOR32rr']\n")
    commit(git)
    assert report(cli, "-m", path, "--base", "HEAD", exit=0)["changes"] == []
    (path.parent / "families.py").write_text("ops = ['SUB32rr']\n")
    state = git("status", "--porcelain", "--ignored"), (tmp_path / ".git/index").read_bytes()
    changes = report(cli, "-m", "m.py", "--base", "HEAD", cwd=path.parent)["changes"]
    assert {(*each["opcodes"], each["new"]) for each in changes} == {
        ("XOR32rr", False),
        ("SUB32rr", True),
    }
    assert (tmp_path / ".git/index").read_bytes() == state[1]
    assert git("status", "--porcelain", "--ignored") == state[0]


def with_opcodes_from(path, preamble):
    write(path, opcodes="@")
    path.write_text(f"import sys\n{preamble}\n" + path.read_text().replace("'@'", "ops"))
    return path


@pytest.mark.parametrize("command", ["diff", "check"])
@pytest.mark.parametrize(
    ("file", "preamble"),
    [
        ("families.py", "from families import ops"),
        ("lib/families.py", "sys.path.insert(0, 'lib'); from families import ops"),
        ("families.txt", "exec(open('families.txt').read())"),
    ],
)
def test_base_refuses_a_changed_file_of_the_work_tree(cli, git, tmp_path, command, file, preamble):
    path = with_opcodes_from(tmp_path / "models" / "m.py", preamble)
    (tmp_path / "lib").mkdir()
    (tmp_path / file).write_text("ops = ['XOR32rr']\n")
    commit(git)
    assert cli(command, "-m", path, "--base", "HEAD").returncode == 0
    (tmp_path / file).write_text("ops = ['SUB32rr', 'XOR32rr']\n")
    # With bytecode at hand, an import opens no source.
    compileall.compile_dir(tmp_path, quiet=1)
    result = cli(command, "-m", path, "--base", "HEAD")
    assert result.returncode == 2 and f"reads {tmp_path / file} from the work" in result.stderr


def test_each_side_imports_its_own_modules(cli, tmp_path):
    preamble = "sys.path.insert(0, __file__.replace('m.py', 'lib')); from families import ops"
    for side, opcode in (("a", "XOR32rr"), ("b", "SUB32rr")):
        with_opcodes_from(tmp_path / side / "m.py", preamble)
        (tmp_path / side / "lib").mkdir()
        (tmp_path / side / "lib" / "families.py").write_text(f"ops = {opcode!r}")
    changes = report(cli, "a/m.py", "b/m.py")["changes"]
    assert {(*each["opcodes"], each["new"]) for each in changes} == {
        ("XOR32rr", False),
        ("SUB32rr", True),
    }


def test_declaring_the_hook_that_llvm_supplies_is_no_change(cli, tmp_path):
    text = write(tmp_path / "a.py").read_text()
    (tmp_path / "b.py").write_text(
        text.replace("[zeroing]", "[zeroing, IsDepBreakingFunction([])]")
    )
    assert report(cli, "a.py", "b.py", exit=0)["changes"] == []
    emitted = ["isDependencyBreaking" in cli("emit", "-m", m).stdout for m in ("a.py", "b.py")]
    assert emitted == [False, True]


TABLEGEN = """
include "llvm/Target/Target.td"
def R0 : Register<"r0"> { let Namespace = "T"; }
def R1 : Register<"r1"> { let Namespace = "T"; }
def G : RegisterClass<"T", [i32], 32, (add R0, R1)>;
foreach name = ["XOR", "SUB"] in def name : Instruction {
  let Namespace = "T"; let OutOperandList = (outs G:$d); let InOperandList = (ins G:$a, G:$b);
}
def Info : InstrInfo;
def T : Target { let InstructionSet = Info; }
def M : SchedMachineModel { let CompleteModel = 0; }
def : ProcessorModel<"core", M, []>;
include "Idioms.td"
"""
IDIOMS = """let SchedModel = M in
def : IsZeroIdiomFunction<[DepBreakingClass<[{}], CheckSameRegOperand<1, 2>>]>;
"""


def test_base_on_tablegen_with_renumbered_processors(cli, git, llvm, tmp_path):
    (tmp_path / "T.td").write_text(TABLEGEN)
    (tmp_path / "Idioms.td").write_text(IDIOMS.format("XOR"))
    commit(git)
    earlier = (
        'def N : SchedMachineModel { let CompleteModel = 0; }\ndef : ProcessorModel<"a", N, []>;'
    )
    (tmp_path / "Idioms.td").write_text(IDIOMS.format("XOR") + earlier)
    assert report(cli, "-m", "T.td", "--base", "HEAD", "--cpu", "core", exit=0)["changes"] == []
    (tmp_path / "Idioms.td").write_text(IDIOMS.format("SUB, XOR"))
    (change,) = report(cli, "-m", "T.td", "--base", "HEAD")["changes"]
    assert (change["cpus"], change["opcodes"], change["new"]) == (["core"], ["SUB"], True)
    # A Python model may name its target by a whole path.
    save(tmp_path / "m.py", f"model = Model({str(tmp_path / 'T.td')!r})")
    commit(git)
    (tmp_path / "T.td").write_text(TABLEGEN.replace('"SUB"]', '"SUB", "ADD"]'))
    assert report(cli, "-m", "m.py", "--base", "HEAD")["only_new"]["opcodes"] == ["ADD"]
    (tmp_path / "Idioms.td").write_text("def Broken : Nothing;\n")
    commit(git)
    result = cli("diff", "-m", "T.td", "--base", "HEAD")
    assert result.returncode == 2 and "HEAD:Idioms.td:1: error" in result.stderr


def test_the_documented_git_driver(git, tmp_path, command_on_path):
    setup = re.search(r"```sh\n(git config diff.*?)```", (DOCS / "git.md").read_text(), re.S)[1]
    subprocess.run(["sh", "-ec", setup], cwd=tmp_path, check=True)
    write(tmp_path / "models" / "m.py")
    commit(git)
    write(tmp_path / "models" / "m.py", opcodes="XOR32rr SUB32rr")
    assert "SUB32rr becomes a zero idiom" in git("diff")
    write(tmp_path / "models" / "new.py")
    git("add", "-A")
    assert "models/new.py is added or removed" in git("diff", "--cached")
    commit(git)
    for command in (["show"], ["log", "-p"]):
        assert "SUB32rr becomes a zero idiom" in git(*command, "--ext-diff")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("znver exynos_m3", "the old model is for X86 and the new one for AArch64"),
        ("znver", "give two models"),
        ("znver bad.py", "cannot load the new side, bad.py\nbad.py:1: error:"),
        ("znver znver --cpu znver9", "unknown CPU 'znver9'"),
        ("znver znver --on gone.s", "gone.s"),
        ("-m m.py --base nonesuch", "unknown revision 'nonesuch'"),
        ("-m m.py --base=--output=x", "unknown revision '--output=x'"),
        ("-m bad.py --base HEAD", "bad.py:1: error: invalid syntax"),
        ("-m /m.py --base HEAD", "/m.py is not in a git repository"),
        ("-m znver --base HEAD", "znver is a shipped model"),
    ],
)
def test_bad_input(cli, git, tmp_path, arguments, message):
    write(tmp_path / "m.py")
    commit(git)
    (tmp_path / "bad.py").write_text("1 +")
    result = cli("diff", *arguments.split())
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


def test_zen4_gains_48_zero_idioms_in_llvm_20(cli):
    found = report(cli, root_td(19, "X86"), root_td(20, "X86"), "--cpu", "znver4")
    (change,) = (each for each in found["changes"] if each["subject"] == "isZeroIdiom")
    assert (len(change["opcodes"]), change["old"], change["new"]) == (48, False, True)


@pytest.mark.parametrize("target", TRIPLES)
def test_a_real_target_against_itself(cli, target):
    found = report(cli, *[root_td(21, target)] * 2, exit=0)
    assert found["changes"] == found["undecided"] == []


@pytest.mark.parametrize(("model", "target"), [("znver", "X86"), ("exynos_m3", "AArch64")])
def test_the_shipped_models_mean_what_llvm_21s_do(cli, model, target):
    found = report(cli, model, root_td(21, target))
    # Their plain classes are those of LLVM 22's tables.
    changes = [each for each in found["changes"] if each["kind"] not in ("timing", "parameter")]
    assert changes == found["undecided"] == found["only_old"]["cpus"] == []


def variant_model(path, write_back=3, operand=1):
    text = f"""
Zero = CheckImmOperand({operand}, 0)
Fast, Slow = SchedWriteRes("Fast", latency=4), SchedWriteRes("Slow", latency=5)
Load = SchedWriteVariant("Load", [SchedVar(Zero, Fast), SchedVar(NoSchedPred, Slow)])
Plain, Back = SchedWrite("Plain"), SchedWriteRes("Back", latency={write_back})
rules = [InstRW([Plain, Back], "ENTER"), SchedAlias(Plain, Load)]
model = Model("X86", [SchedMachineModel("Core", "btver2", rules)])
"""
    return save(path, text)


def test_a_write_that_is_not_the_slowest_counts(cli, tmp_path):
    sides = variant_model(tmp_path / "a.py"), variant_model(tmp_path / "b.py", write_back=2)
    changes = report(cli, *sides)["changes"]
    assert {tuple(each["new"]["write_latencies"]) for each in changes} == {(4, 2), (5, 2)}
    assert replay(cli, sides[0], changes[0])["write_latencies"][1] == 3
    case = "\n    latency [4, 3] -> [4, 2] when operand 1 is 0\n"
    assert case in cli("diff", *sides).stdout


def test_a_predicate_behind_an_alias_is_reported_on_its_own_opcodes(cli, tmp_path):
    sides = variant_model(tmp_path / "a.py"), variant_model(tmp_path / "b.py", operand=0)
    changes = report(cli, *sides)["changes"]
    assert {(each["subject"], *each["opcodes"]) for each in changes} == {
        ("Zero", "ENTER"),
        ("Load", "ENTER"),
    }


def test_classes_outside_a_model_are_not_dropped(cli, llvm, tmp_path):
    (tmp_path / "T.td").write_text(TABLEGEN)
    (tmp_path / "Idioms.td").write_text("\n" + IDIOMS.format("XOR").partition("\n")[2])
    result = cli("diff", "T.td", "T.td")
    assert result.returncode == 2
    assert re.search(r"Idioms.td:2: error: .* has no SchedModel", result.stderr)


def test_the_variants_of_a_model_without_a_cpu_go_to_no_other(cli, llvm, tmp_path):
    (tmp_path / "T.td").write_text(TABLEGEN)
    variant = "let SchedModel = {0} in def Of{0} : SchedWriteVariant<[SchedVar<NoSchedPred, []>]>;"
    text = f"def N : SchedMachineModel; {variant.format('M')} {variant.format('N')}"
    (tmp_path / "Idioms.td").write_text(text)
    shown = cli("show", "-m", "T.td").stdout
    assert "OfM" in shown and "OfN" not in shown


def test_one_more_value_is_the_whole_condition(cli, tmp_path):
    def model(name, *values):
        scales = " | ".join(f"CheckImmOperand(2, {each})" for each in values)
        return write(tmp_path / name, f"CheckImmOperand(4, 16) & ({scales})", "LEA64r")

    (change,) = report(cli, model("a.py", 1, 2), model("b.py", 1, 2, 8))["changes"][:1]
    assert change["when"] == "operand 4 is 16 and operand 2 is 8"


def test_a_conditional_move_is_shown_as_assembly(cli, llvm, tmp_path):
    old = write(tmp_path / "a.py", "CheckImmOperand(3, 7)", "CMOV32rr")
    new = write(tmp_path / "b.py", "CheckImmOperand(3, 7) | CheckImmOperand(3, 6)", "CMOV32rr")
    assert report(cli, old, new)["changes"][0]["example"]["assembly"].startswith("cmovbel %e")


def test_the_cpp_of_a_cpu_that_is_new_is_all_added(cli, tmp_path):
    old, new = write(tmp_path / "a.py", cpus="btver2"), write(tmp_path / "b.py", cpus="znver4")
    lines = report(cli, old, new, "--cpu", "znver4", "--cpp")["cpp_diff"].splitlines()[3:]
    assert lines and all(each.startswith("+") for each in lines)
