"""The manual's pages, and how and where their examples run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from support.libllvm import llvm_tree, tool

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)(```|~~~)(.*)\n((?s:.*?))^ *\2\n", re.M)
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^\$ (.*<<'EOF'\n(?s:.*?)^EOF|.*)\n((?:(?!\$ ).*\n)*)", re.M)


def text_of(name):
    (page,) = (each for each in PAGES if each.name == name)
    return page.read_text()


def blocks(text):
    """The language and the text of each fenced block."""
    return [(language, dedent(body)) for _, _, language, body in FENCE.findall(text)]


def spans(text):
    """The inline code."""
    return [" ".join(each.split()) for each in re.findall(r"`([^`]+)`", FENCE.sub("", text))]


def block(name, start):
    """The one block of a page that starts so."""
    (found,) = (body for _, body in blocks(text_of(name)) if body.startswith(start))
    return found


def commit_all(folder):
    git = [tool("git"), "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        subprocess.run([*git, *command], check=True)


def make_clone(folder):
    """As much of a clone of LLVM 22 as the examples need."""
    tree = llvm_tree(22)
    for part in (
        "include",
        "utils",
        "lib/Target/X86",
        "test/tools/llvm-mca/X86/Znver4",
        "../cmake",
    ):
        shutil.copytree(tree / part, (folder / "llvm" / part).resolve())
    commit_all(folder)


def shows(printed, expected):
    lines = ("(?:.*\n)*" if x == "...\n" else re.escape(x) for x in expected.splitlines(True))
    return re.fullmatch("".join(lines), printed)


def needs(block):
    """$LLVM is the `llvm` folder of LLVM 21's sources. A bare `llvm/` is in a clone of LLVM 22."""
    return "tree" if "$LLVM" in block else "clone" if re.search(r"[ =]llvm/", block) else None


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
