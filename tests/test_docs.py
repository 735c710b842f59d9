"""The examples of the manual run, and print what it shows. A line `...` stands for any lines."""

import os
import re

import pytest
import typer

from schedpred.cli import app
from support.libllvm import llvm_tree
from support.manual import (
    BLOCK,
    COMMAND,
    FENCE,
    PAGES,
    ROOT,
    blocks,
    make_clone,
    needs,
    run_page,
    shows,
    spans,
)

# These have tests of their own, in test_check_rules.py and test_check_llvm.py.
TESTED_ELSEWHERE = ("rules.md", "llvm-faults.md")
# All other commands, by their page and how they start, with the test that runs them.
SET_UP = "tests/test_docs_set_up.py::"
DRIVER = "tests/diff/test_diff.py::test_the_documented_git_driver"
RUN_BY = {
    ("README.md", "python3 -m venv"): SET_UP + "test_the_installed_copy_runs_the_first_pages",
    ("README.md", ". .venv/bin/activate"): SET_UP + "test_the_installed_copy_runs_the_first_pages",
    ("README.md", "scripts/test"): SET_UP + "test_the_script_runs_tests",
    ("architecture.md", "scripts/test"): SET_UP + "test_the_script_runs_tests",
    ("architecture.md", "python fuzz/"): SET_UP + "test_the_fuzzer_starts",
    ("architecture.md", "python scripts/describe_targets.py"): (
        "tests/test_packaging.py::test_the_shipped_targets_are_what_the_script_makes"
    ),
    ("benchmarks.md", "python -m benchmarks"): SET_UP + "test_the_benchmarks_start",
    ("benchmarks.md", "pytest "): SET_UP + "test_the_tests_that_the_benchmarks_name_exist",
    ("commands.md", "schedpred --install-completion"): SET_UP + "test_shell_completion_is_set_up",
    ("emit.md", "find_program"): (
        "tests/against_llvm/test_hooks_in_a_build.py::test_the_documented_cmake_rule"
    ),
    ("git.md", "repos:"): SET_UP + "test_pre_commit_runs_the_hooks",
    ("git.md", "pre-commit run --all-files"): SET_UP + "test_pre_commit_runs_the_hooks",
    ("git.md", "on:"): SET_UP + "test_the_pull_request_job",
    ("git.md", "git config diff."): DRIVER,
    ("git.md", "git diff"): DRIVER,
    ("git.md", "git show"): DRIVER,
    ("git.md", "git log -p"): DRIVER,
    ("llvm-faults.md", "run() {"): (
        "tests/against_llvm/test_check_llvm.py::test_llvm_confirms_the_page"
    ),
}
# In a sentence, these start a command to type. `.ci/run` is what runs the tests.
PROGRAM = re.compile(
    r"(schedpred \S+|python3?|pip|pytest|pre-commit|git|cmake|clang\S*|\.) |scripts/|\./"
)
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")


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


def commands_outside_the_examples(text):
    """What a reader would type or save, and `run_page` does not see."""
    examples = BLOCK.findall(text)
    for language, body in blocks(text):
        is_shown_only = language in ("json", "text", "cpp") and not re.search(r"^\$ ", body, re.M)
        if (language, body) not in examples and not is_shown_only:
            yield body
    yield from re.findall(r"^\n(?: {4}|\t)\s*(.+)", FENCE.sub("fenced\n", text), re.M)
    yield from filter(PROGRAM.match, spans(text))


def test_every_command_is_run_by_a_test():
    used, not_run = set(), []
    for page in PAGES:
        for command in commands_outside_the_examples(page.read_text()):
            keys = {key for key in RUN_BY if key[0] == page.name and command.startswith(key[1])}
            used |= keys
            if not keys:
                not_run.append((page.name, command))
    assert not_run == [], "make each a console block, or write its test and add that to RUN_BY"
    assert used == set(RUN_BY)
    for test in RUN_BY.values():
        file, name = test.split("::")
        assert f"\ndef {name}(" in (ROOT / file).read_text()


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nls\n```\n",
        "```\nls\n```\n",
        "```text\n$ ls\n```\n",
        "1. Type\n\n   ```console\n   $ ls\n   ```\n",
        "~~~console\n$ ls\n~~~\n",
        "Type\n\n    ls\n",
        "Type `schedpred show\n--model znver`.\n",
    ],
)
def test_a_command_outside_the_examples_is_noticed(text):
    assert len(list(commands_outside_the_examples(text))) == 1


def test_the_manual_and_the_commands_have_the_same_options():
    root = typer.main.get_command(app)
    offered = {
        name: {each for option in command.params for each in option.opts if each[:2] == "--"}
        for name, command in root.commands.items()
    }
    named = [each for page in PAGES for each in spans(page.read_text())]
    for name, *rest in map(str.split, named):
        if name in offered:
            assert set(OPTION.findall(" ".join(rest))) <= offered[name], (name, *rest)
    # The manual says `-o` for `--output`.
    documented = {"--output", *OPTION.findall(" ".join(named))}
    assert set().union(*offered.values()) <= documented


def test_no_example_accepts_any_output():
    for page in PAGES:
        for _, text in BLOCK.findall(page.read_text()):
            assert "...\n" not in [expected for _, expected in COMMAND.findall(text)], text


def test_another_output_is_noticed():
    assert shows("a\nb\nc\n", "a\n...\n")
    assert not shows("a\nb\n", "a\n") and not shows("a\nb\n", "...\nc\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = FENCE.sub("", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"{page.relative_to(ROOT)})" not in readme] == []
