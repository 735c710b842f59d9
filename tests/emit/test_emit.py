"""The emit command, as a user runs it."""

import difflib
import os
import re
from pathlib import Path

import pytest

import schedpred.models.znver
from support.models import save

SMALL = """
same = CheckSameRegOperand(1, 2)
zeroing = IsZeroIdiomFunction([DepBreakingClass(["XOR32rr", "SUB32rr"], same, [1])])
model = Model("X86", [SchedMachineModel("Zen4", "znver4", [zeroing])])
"""
ZNVER = Path(schedpred.models.znver.__file__).read_text()


def test_a_small_model_beside_its_exact_output(cli, tmp_path):
    text = cli("emit", "--model", save(tmp_path / "m.py", SMALL), "--form", "mc").stdout
    start = text.index("bool X86MCInstrAnalysis::")
    assert text[start : text.index("\n}\n", start)] == (
        """\
bool X86MCInstrAnalysis::isZeroIdiom(const MCInst &MI, APInt &Mask, unsigned ProcessorID) const {
  using namespace schedpred_mc;
  static constexpr unsigned Opcodes[] = {
      // znver4, znver5
      X86::SUB32rr,
      X86::XOR32rr,
      EndOfGroup,
  };
  static constexpr OpcodeGroups<limit(Opcodes)> GroupOf(Opcodes);

  const unsigned Group = GroupOf[MI.getOpcode()];
  if (LLVM_LIKELY(Group == 0)) {
    return false;
  }
  [[maybe_unused]] static const bool Checked = checkGenerated(static_cast<Triple *>(nullptr), 0);
  switch (Group) {
  case GroupOf[X86::SUB32rr]:
    if (ProcessorID == 19) { // znver4, znver5
      Mask = APInt(64, 0x2u);
      return MI.getNumOperands() > 2 &&
             MI.getOperand(1).isReg() &&
             MI.getOperand(2).isReg() &&
             MI.getOperand(1).getReg() == MI.getOperand(2).getReg();
    }
    break;
  }
  return false;"""
    )
    assert "MachineInstr" not in text


def test_sections_options_and_no_need_for_llvm(cli):
    text = cli("emit", "--model", "znver", env={"PATH": ""}).stdout
    assert len(set(re.findall(r"^#ifdef (GET_\w+)", text, re.M))) == 8
    narrow = cli("emit", "-m", "znver", "--cpu", "znver2", "--form", "mi", "--class", "Mine").stdout
    assert "bool Mine::isZeroIdiom(const MachineInstr *MI, APInt &Mask) const {" in narrow
    assert set(re.findall(r"ProcessorID == (\d+)", narrow)) == {"17"}


@pytest.mark.parametrize("model", ["znver", "exynos_m3"])
def test_the_same_input_gives_the_same_bytes(cli, model):
    assert (
        len({cli("emit", "-m", model, env={"PYTHONHASHSEED": seed}).stdout for seed in "123"}) == 1
    )


@pytest.mark.parametrize("opcode", ["AAA", "XOR8rr"])
def test_one_more_opcode_changes_a_few_lines(cli, tmp_path, opcode):
    (tmp_path / "m.py").write_text(
        ZNVER.replace("zen4_zeroing = ", f'zen4_zeroing = {{"{opcode}"}} | ')
    )
    old, new = (cli("emit", "-m", model).stdout.splitlines() for model in ("znver", "m.py"))
    changed = [
        line for line in difflib.unified_diff(old, new, n=0) if line.startswith(("+ ", "- "))
    ]
    # Two hooks in two forms; the first opcode of a group also names its case.
    assert len(changed) == (12 if opcode == "AAA" else 4)


def test_output_is_replaced_only_when_it_changes(cli, tmp_path):
    output, link = tmp_path / "hooks.inc", tmp_path / "link.inc"
    assert cli("emit", "-m", "znver", "-o", output, "--check").returncode == 1
    assert not output.exists()
    assert cli("emit", "-m", "znver", "-o", output).returncode == 0
    os.utime(output, (1, 1))
    output.chmod(0o640)
    assert cli("emit", "-m", "znver", "-o", output).returncode == 0
    assert cli("emit", "-m", "znver", "-o", output, "--check").returncode == 0
    stale = cli("emit", "-m", "exynos_m3", "-o", output, "--check")
    assert (stale.returncode, output.stat().st_mtime) == (1, 1) and "stale" in stale.stderr
    link.symlink_to(output)
    cli("emit", "-m", "exynos_m3", "-o", link)
    assert link.is_symlink() and "AArch64" in output.read_text()
    assert output.stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in tmp_path.iterdir()) == ["hooks.inc", "link.inc"]


def test_every_error_shows_at_once_and_the_output_is_unharmed(cli, tmp_path):
    save(
        tmp_path / "m.py",
        """
        family = ["XOR32r", "SUB32rr"]
        first = DepBreakingClass(family, CheckRegOperand(1, "eax"))
        second = DepBreakingClass("SUB32rr", CheckImmOperand(-1, 1 << 64))
        empty = DepBreakingClass([], TruePred)
        f = TIIPredicate("f", TruePred)
        g = TIIPredicate("f", FalsePred)
        hook = IsZeroIdiomFunction([first, second, empty])
        model = Model("X86", [SchedMachineModel("Zen", "znver33", [hook])])
        """,
    )
    (tmp_path / "out.inc").write_text("precious")
    result = cli("emit", "-m", "m.py", "-o", "out.inc")
    assert result.returncode == 2 and (tmp_path / "out.inc").read_text() == "precious"
    expected = [
        "m.py:3: error: unknown opcode 'XOR32r' in X86; did you mean XOR32rr",
        "m.py:4: error: unknown register 'eax' in X86; did you mean EAX",
        "m.py:5: error: negative operand index -1",
        "m.py:5: error: constant 0x10000000000000000 does not fit in 64 bits",
        "m.py:5: error: SUB32rr is in two classes of isZeroIdiom on Zen",
        "m.py:4: note: the other one is here",
        "m.py:6: error: DepBreakingClass has an empty opcode list",
        "m.py:8: error: duplicate TII predicate name 'f'",
        "m.py:7: note: the other one is here",
        "m.py:10: error: unknown CPU 'znver33' in X86; did you mean znver3",
    ]
    lines = result.stderr.splitlines()
    assert [line[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected


CALL = 'CheckFunctionPredicate("X86_MC::{0}", "X86InstrInfo::{0}")'.format
EMPTY = '\nmodel = Model("X86")'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("model = Model('X86',", "m.py:3: error: '(' was never closed"),
        (
            "x = CheckZeroOperan(1)",
            "m.py:3: error: unknown name 'CheckZeroOperan'; did you mean CheckZeroOperand",
        ),
        ("x = TruePred and FalsePred", "m.py:3: error: TypeError: MCTrue has no truth value"),
        ("x = CheckAll(TruePred)", "m.py:3: error: CheckAll: predicates takes a list, not MCTrue"),
        ("x = CheckImmOperand(1, '2')", "m.py:3: error: CheckImmOperand: value takes int, not str"),
        ("x = 1", "m.py: error: the file must assign a schedpred.Model to the variable `model`"),
        ("model = Model('x86')", "m.py:3: error: unknown target 'x86'; did you mean X86?"),
        (
            "x = TIIPredicate('f() {} //', TruePred)" + EMPTY,
            "m.py:3: error: 'f() {} //' is no C++ function name",
        ),
        (
            f"a = TIIPredicate('a', {CALL('b')})\nb = TIIPredicate('b', ~a)" + EMPTY,
            "m.py:3: error: calls form a cycle: a -> b -> a",
        ),
        (
            "a = STIPredicateDecl('a', delegates=['b'])\nb = STIPredicateDecl('b', delegates=[a])\n"
            "model = Model('X86', hooks=[b])",
            "m.py:3: error: calls form a cycle: a -> b -> a",
        ),
        (
            "model = Model('X86', [SchedMachineModel(c, c) for c in ('znver4', 'znver5')])",
            "znver5 shares processor ID 19 with znver4, which has a scheduling model already",
        ),
    ],
)
def test_a_bad_model(cli, tmp_path, body, message):
    save(tmp_path / "m.py", body)
    result = cli("emit", "-m", "m.py")
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-m znvr", "unknown model 'znvr'; did you mean znver?"),
        ("-m gone.py", "gone.py: error: No such file or directory"),
        ("-m znver --cpu zenver3", "unknown CPU 'zenver3'; did you mean znver3"),
        ("-m znver --cpu skylake", "the model says nothing of skylake"),
        ("-m znver --check", "add -o FILE"),
        ("-m znver -o no/folder.inc", "no/folder.inc: error: cannot write"),
        ("-m znver -o /dev/full", "/dev/full: error: cannot write: No space left on device"),
        ("-m znver --class a;b", "'a;b' is no C++ class name"),
        ("-m znver --target exynos_m3", "unknown opcode"),
    ],
)
def test_bad_options(cli, arguments, message):
    result = cli("emit", *arguments.split())
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


def test_a_function_follows_those_that_it_calls(cli, tmp_path):
    save(
        tmp_path / "m.py",
        f"a = TIIPredicate('a', {CALL('b')})\nb = TIIPredicate('b', TruePred)" + EMPTY,
    )
    text = cli("emit", "-m", "m.py", "--form", "mi").stdout
    assert re.findall(r"static bool (\w+)", text) == ["b", "a"]


def test_a_model_as_windows_saves_it_and_what_it_prints(cli, tmp_path):
    clean = cli("emit", "-m", save(tmp_path / "m.py", SMALL)).stdout
    text = "# Modèle\nprint('hello')\n" + (tmp_path / "m.py").read_text().rstrip()
    (tmp_path / "mon modèle.py").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert cli("emit", "-m", "mon modèle.py").stdout == clean


@pytest.mark.parametrize("name", ["neighbour.py", "Schedule.td"])
def test_cpp_replaces_no_source_file(cli, tmp_path, name):
    (tmp_path / name).write_text("mine")
    result = cli("emit", "-m", "znver", "-o", name)
    assert result.returncode == 2 and "would replace a source file" in result.stderr
    assert (tmp_path / name).read_text() == "mine"
