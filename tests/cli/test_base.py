"""`--base` in repositories as users have them."""

import json
import os
import shutil
import subprocess

import pytest

from schedpred.frontend.loading import load_model
from schedpred.frontend.revisions import load_at_revision
from schedpred.sema.inert_hooks import INCLUDE_MACRO
from schedpred.support.errors import SchedpredError, SchedpredWarning
from support.libllvm import tool
from support.models import save
from support.reimporting import small_target

MODEL = """
hook = IsZeroIdiomFunction([DepBreakingClass("{}", CheckZeroOperand(9))])
model = Model("X86", [SchedMachineModel("Zen4", "znver4", [hook])])
"""
TARGET_TD = """
class Target;
class MCInstPredicate;
class CheckNumOperands<int count> : MCInstPredicate { int NumOps = count; }
"""
ROOT_TD = 'include "llvm/Target/Target.td"\ndef Toy : Target;\ndef P : CheckNumOperands<{}>;\n'


def git(folder, *arguments):
    user = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run([tool("git"), *user, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder, message="Model"):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message, "--allow-empty")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def opcodes_at(path, revision):
    (hook,) = load_at_revision(path, revision).model.sched_models[0].declarations
    return list(hook.classes[0].opcodes)


@pytest.mark.parametrize(
    ("command", "ignored", "model"),
    [("diff", "m.py", "m.py"), ("check", "build/", "build/m.py"), ("diff", "*.py", "link.py")],
)
def test_an_ignored_model_has_no_old_side(cli, tmp_path, command, ignored, model):
    (tmp_path / ".gitignore").write_text(f"{ignored}\n!link.py\n")
    (tmp_path / "build").mkdir()
    for name in ("m.py", "build/m.py"):
        save(tmp_path / name, MODEL.format("XOR32rr"))
    (tmp_path / "link.py").symlink_to("m.py")
    commit(tmp_path)
    result = cli(command, "-m", model, "--base", "HEAD")
    assert (result.returncode, result.stdout) == (2, "")
    assert f"git ignores {model}, so there is no old side" in result.stderr


def test_an_ignored_pattern_does_not_hide_a_committed_model(tmp_path):
    path = save(tmp_path / "m.py", MODEL.format("XOR32rr"))
    commit(tmp_path)
    (tmp_path / ".git/info").mkdir(exist_ok=True)
    (tmp_path / ".git/info/exclude").write_text("*.py")
    git(tmp_path, "rm", "--cached", "m.py")
    save(path, MODEL.format("SUB32rr"))
    assert opcodes_at(path, "HEAD") == ["XOR32rr"]


def test_a_link_to_a_model_elsewhere_takes_that_repository(tmp_path):
    for folder in ("here", "there"):
        (tmp_path / folder).mkdir()
    path, link = save(tmp_path / "there/m.py", MODEL.format("XOR32rr")), tmp_path / "here/m.py"
    link.symlink_to(path)
    commit(link.parent)
    with pytest.raises(SchedpredError, match="not in a git repository"):
        load_at_revision(link, "HEAD")
    commit(path.parent)
    save(path, MODEL.format("SUB32rr"))
    assert opcodes_at(link, "HEAD") == ["XOR32rr"]


@pytest.mark.parametrize("first_commit", [False, True])
def test_all_of_an_added_model_is_new(cli, tmp_path, first_commit):
    git(tmp_path, "init", "-q")
    if not first_commit:
        commit(tmp_path)
    save(tmp_path / "m.py", MODEL.format("XOR32rr"))
    git(tmp_path, "add", "-A")
    checked = cli("check", "-m", "m.py", "--base", "HEAD")
    assert (checked.returncode, checked.stdout) == (1, cli("check", "-m", "m.py").stdout)
    compared = cli("diff", "-m", "m.py", "--base", "HEAD", "--format", "json")
    assert compared.returncode == 1
    assert "znver4" in json.loads(compared.stdout)["only_new"]["cpus"]


def test_each_spelling_of_a_revision(tmp_path):
    path = save(tmp_path / "m.py", MODEL.format("XOR32rr"))
    commit(tmp_path, "Add the idiom")
    git(tmp_path, "tag", "-a", "v1", "-m", "One")
    save(path, MODEL.format("SUB32rr"))
    commit(tmp_path, "Change it")
    for revision in (":/the idiom", ":/^Add", "HEAD^{/idiom}", "v1", "@~", "HEAD@{1}"):
        assert opcodes_at(path, revision) == ["XOR32rr"], revision
    with pytest.raises(SchedpredError, match="unknown revision"):
        load_at_revision(path, "HEAD:m.py")


def test_a_file_outside_the_models_folder_comes_from_the_revision(tmp_path):
    opcodes = write(tmp_path / "data/opcodes", "XOR32rr")
    reading = "names = open(__file__.replace('models/m.py', 'data/opcodes')).read()"
    (tmp_path / "models").mkdir()
    path = save(tmp_path / "models/m.py", reading + MODEL.replace('"{}"', "names"))
    commit(tmp_path)
    opcodes.write_text("SUB32rr")
    assert opcodes_at(path, "HEAD") == ["XOR32rr"]
    save(path, f"names = open({str(opcodes)!r}).read()" + MODEL.replace('"{}"', "names"))
    commit(tmp_path)
    opcodes.write_text("XOR32rr")
    with pytest.raises(SchedpredError, match="from the work tree"):
        load_at_revision(path, "HEAD")


def test_a_shallow_clone_is_named(tmp_path):
    (tmp_path / "whole").mkdir()
    save(tmp_path / "whole/m.py", MODEL.format("XOR32rr"))
    commit(tmp_path / "whole")
    commit(tmp_path / "whole")
    git(tmp_path, "clone", "--depth=1", (tmp_path / "whole").as_uri(), "shallow")
    for revision in ("HEAD^", "HEAD~3", "origin/release"):
        with pytest.raises(SchedpredError, match=r"unknown revision .*\nnote: this is a shallow"):
            load_at_revision(tmp_path / "shallow/m.py", revision)


def test_gits_own_error_is_passed_on(tmp_path, monkeypatch):
    path = save(tmp_path / "m.py", MODEL.format("XOR32rr"))
    commit(tmp_path)
    with monkeypatch.context() as patch:
        patch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        with pytest.raises(SchedpredError, match=r"(?s)dubious ownership.*safe\.directory"):
            load_at_revision(path, "HEAD")
    with pytest.raises(SchedpredError, match="no upstream configured"):
        load_at_revision(path, "@{upstream}")
    (tmp_path / ".git/config").write_text("[broken")
    with pytest.raises(SchedpredError, match="bad config line"):
        load_at_revision(path, "HEAD")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SchedpredError, match="cannot run git"):
        load_at_revision(path, "HEAD")


@pytest.fixture
def tree(tmp_path, llvm):
    write(tmp_path / "llvm/include/llvm/Target/Target.td", TARGET_TD)
    return write(tmp_path / "llvm/lib/Target/Toy/Toy.td", ROOT_TD.format(1))


def count(model):
    return model.predicate("P").spell()


@pytest.mark.parametrize("direction", ["into the tree", "out of the tree"])
def test_a_linked_target_folder_takes_its_trees_includes(tree, tmp_path, direction):
    inside, outside = tree.parent, tmp_path / "work"
    if direction == "into the tree":
        outside.symlink_to(inside)
        root, repository = outside / "Toy.td", tmp_path / "llvm"
    else:
        inside.rename(outside)
        inside.symlink_to(outside)
        root, repository = tree, outside
    commit(repository)
    root.write_text(ROOT_TD.format(2))
    # The installed Target.td would refuse a Target without an instruction set's records.
    assert load_model(root).target.opcodes == {}
    assert count(load_model(root)) == "CheckNumOperands(2)"
    assert count(load_at_revision(root, "HEAD")) == "CheckNumOperands(1)"


def test_a_checkout_without_its_includes_is_refused(tree, tmp_path):
    shutil.rmtree(tmp_path / "llvm/include")
    (tmp_path / "work").symlink_to(tree.parent)
    for root in (tree, tmp_path / "work/Toy.td"):
        with pytest.raises(SchedpredError, match=r"Target\.td is missing; check out llvm/include"):
            load_model(root)


def test_an_ignored_include_is_named(tree, tmp_path):
    (tmp_path / ".gitignore").write_text("Local.td")
    tree.write_text(ROOT_TD.format(1) + 'include "Local.td"')
    tree.with_name("Local.td").write_text("def Q : CheckNumOperands<5>;")
    commit(tmp_path)
    with pytest.warns(SchedpredWarning, match=r"git does not keep .*Local\.td"):
        assert "Q" in load_at_revision(tree, "HEAD").predicates


def test_each_side_has_its_own_cpp_to_say_whether_hooks_are_included(cli, llvm, tmp_path):
    def rules():
        options = ["--llvm-bin", llvm.bin, "--select", "inert-hook", "--format", "json"]
        result = cli("check", "-m", root, "--base", "HEAD", *options)
        return [each["rule"] for each in json.loads(result.stdout)["findings"]]

    root = small_target(tmp_path / "T", llvm.include)
    source = write(root.parent / "MCTargetDesc" / "Desc.cpp", f"#define {INCLUDE_MACRO}\n")
    commit(tmp_path)
    source.write_text("")
    assert rules() == ["inert-hook"]
    commit(tmp_path)
    assert rules() == []
