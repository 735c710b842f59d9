"""The examples of the manual run, and print what it shows. A line `...` stands for any lines."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.libllvm import llvm_tree, tool

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# These have tests of their own, in test_check_rules.py and test_check_llvm.py.
TESTED_ELSEWHERE = ("rules.md", "llvm-faults.md")
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^\$ (.*<<'EOF'\n(?s:.*?)^EOF|.*)\n((?:(?!\$ ).*\n)*)", re.M)


def shows(printed, expected):
    lines = ("(?:.*\n)*" if x == "...\n" else re.escape(x) for x in expected.splitlines(True))
    return re.fullmatch("".join(lines), printed)


def needs(block):
    """$LLVM is the `llvm` folder of LLVM 21's sources. A bare `llvm/` is in a clone of LLVM 22."""
    return "tree" if "$LLVM" in block else "clone" if re.search(r"[ =]llvm/", block) else None


def make_clone(folder):
    tree = llvm_tree(22)
    for part in (
        "include",
        "utils",
        "lib/Target/X86",
        "test/tools/llvm-mca/X86/Znver4",
        "../cmake",
    ):
        shutil.copytree(tree / part, (folder / "llvm" / part).resolve())
    git = [tool("git"), "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        subprocess.run([*git, *command], check=True)


def run_page(page, folder, given=None):
    """Runs the blocks that need just what is `given`."""
    for name in ("examples", "models"):
        shutil.copytree(ROOT / name, folder / name)
    for language, text in BLOCK.findall(page.read_text()):
        if needs(text) != given:
            continue
        if language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=folder, check=True)
            continue
        assert text.startswith("$ ")
        for command, expected in COMMAND.findall(text):
            shell = ["bash", "-c", f"exec 2>&1\n{command}"]
            printed = subprocess.run(shell, cwd=folder, stdout=subprocess.PIPE, text=True).stdout
            printed = printed.replace(f"{os.environ.get('LLVM')}/", "$LLVM/")
            assert shows(printed, expected), f"$ {command}\n{printed}"


def pages_that_need(given):
    found = [
        page
        for page in PAGES
        if page.name not in TESTED_ELSEWHERE
        and any(needs(text) == given for _, text in BLOCK.findall(page.read_text()))
    ]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pages_that_need(None)
def test_examples(llvm, page, tmp_path, command_on_path):
    run_page(page, tmp_path)


@pages_that_need("tree")
def test_examples_on_llvms_sources(llvm, page, tmp_path, command_on_path, monkeypatch):
    monkeypatch.setenv("LLVM", str(llvm_tree(21)))
    run_page(page, tmp_path, "tree")


@pages_that_need("clone")
def test_examples_in_a_clone_of_llvm(llvm, page, tmp_path, command_on_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{llvm.bin}")
    make_clone(tmp_path / "llvm-project")
    run_page(page, tmp_path / "llvm-project", "clone")


def test_another_output_is_noticed():
    assert shows("a\nb\nc\n", "a\n...\n")
    assert not shows("a\nb\n", "a\n") and not shows("a\nb\n", "...\nc\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"{page.relative_to(ROOT)})" not in readme] == []
