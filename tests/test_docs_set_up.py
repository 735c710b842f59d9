"""The manual's commands that install something, or that another program runs.

Most work in a fresh copy of this repository, with packages from pip's index. That takes minutes,
so they run only where LLVM's sources are at hand.
"""

import json
import os
import re
import shutil
import subprocess
from importlib import import_module

import pytest

from support.libllvm import llvm_tree, tool
from support.manual import ROOT, block, commit_all, make_clone, run_page, spans, text_of

MODEL_FILE = "llvm/lib/Target/X86/X86ScheduleZnver4.td"
NEW_FAULT = "let SchedModel = Znver4Model in def : InstRW<[WriteALU], (instrs XOR32rr)>;\n"


def shell(command, folder, status=0, **variables):
    run = subprocess.run(
        ["bash", "-ec", command],
        cwd=folder,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert run.returncode == status, run.stdout
    return run.stdout


def span(page, start):
    (found,) = {each for each in spans(text_of(page)) if each.startswith(start)}
    return found


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A clone of schedpred, after the README's first command."""
    llvm_tree(22)
    folder = tmp_path_factory.mktemp("set-up") / "schedpred"
    left_out = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "*.egg-info")
    shutil.copytree(ROOT, folder, ignore=left_out)
    commit_all(folder)
    shell(block("README.md", "python3 -m venv"), folder)
    return folder


@pytest.fixture
def activated(checkout, monkeypatch):
    path = shell(span("README.md", ". .venv") + '; printf %s "$PATH"', checkout)
    monkeypatch.setenv("PATH", path)


@pytest.fixture
def clone(tmp_path):
    make_clone(tmp_path / "llvm-project")
    return tmp_path / "llvm-project"


@pytest.fixture(scope="module")
def pre_commit(checkout):
    """It brings PyYAML along."""
    shell(".venv/bin/pip install pre-commit", checkout)


def append(file, text):
    file.write_text(file.read_text() + text)


@pytest.mark.parametrize("page", ["README.md", "docs/patch.md"])
def test_the_installed_copy_runs_the_first_pages(
    llvm, checkout, activated, clone, page, monkeypatch
):
    assert "X86::XOR32rr" in (checkout / "X86SchedHooks.inc").read_text()
    assert shutil.which("schedpred") == str(checkout / ".venv/bin/schedpred")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{llvm.bin}")
    run_page(ROOT / page, clone, "clone")


def test_the_script_runs_tests(checkout):
    # One file of them, since the whole suite has this test.
    one_file = "tests/test_simplify.py"
    assert " passed" in shell(block("README.md", "scripts/test"), checkout, PYTEST_ADDOPTS=one_file)


def test_the_fuzzer_starts(checkout, activated):
    for_a_second = re.sub(r"time=\d+", "time=1", span("architecture.md", "python fuzz/"))
    shell("pip install atheris", checkout)
    # A process inherits its parent's peak memory, which libFuzzer would take for its own.
    printed = shell(f"{for_a_second} -rss_limit_mb=0", checkout)
    assert re.search(r"^Done \d+ runs", printed, re.M)


def test_the_benchmarks_start(command_on_path, monkeypatch):
    """All of them take most of an hour. This imports each, and runs one as far as the trees."""
    monkeypatch.syspath_prepend(ROOT)
    commands = block("benchmarks.md", "python -m benchmarks")
    everything, one, others = re.fullmatch(r"(.*?) +#.*\n\1 (\w+) +# or (.*)\n", commands).groups()
    suites = {one, *others.split(", ")}
    assert suites == {each.stem.removeprefix("bench_") for each in ROOT.glob("benchmarks/bench_*")}
    for each in spans(text_of("benchmarks.md")):
        if each.startswith(everything):
            assert set(each.removeprefix(everything).split()) <= suites
    for suite in suites:
        assert callable(import_module(f"benchmarks.bench_{suite}").rows)
    if not shutil.which("time"):
        pytest.skip("needs GNU time")
    table = shell(f"{everything} view", ROOT, SCHEDPRED_BENCH_RUNS=1, SCHEDPRED_LLVM_TREES="")
    assert re.search(r"^\| report --model znver \| [\d.]+ s", table, re.M)


def test_the_tests_that_the_benchmarks_name_exist(command_on_path):
    for command in spans(text_of("benchmarks.md")):
        if command.startswith("pytest "):
            assert "::test_" in shell(f"{command} --collect-only -q", ROOT)


def test_shell_completion_is_set_up(command_on_path, tmp_path):
    commands = block("commands.md", "schedpred --install-completion")
    # bash would give its place to a last command, and the shell is told from the parent process.
    printed = shell(f"{commands}true", tmp_path, HOME=tmp_path)
    installed = shell(". ./.bashrc; complete -p schedpred", tmp_path, HOME=tmp_path)
    assert installed.strip() in printed


def test_pre_commit_runs_the_hooks(checkout, activated, pre_commit, clone, tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    revision = shell(f"{tool('git')} rev-parse HEAD", checkout).strip()
    text = block("git.md", "repos:").replace("<schedpred's repository>", str(checkout))
    config = clone / ".pre-commit-config.yaml"
    config.write_text(text.replace("<a tag or commit>", revision))
    commit_all(clone)
    all_files = span("git.md", "pre-commit run")
    assert "Passed" in shell(all_files, clone)

    append(clone / MODEL_FILE, NEW_FAULT)
    rejected = shell("git add .; pre-commit run", clone, status=1)
    assert "[build-error]" in rejected and "[unused-variant]" not in rejected

    shell("git reset --hard", clone)
    config.write_text(config.read_text().replace("schedpred-check", "schedpred-check-all"))
    assert "[unused-variant]" in shell(all_files, clone, status=1)


def test_the_pull_request_job(activated, pre_commit, clone, tmp_path):
    """GitHub's runner is not at hand, so this runs the steps in a clone as deep as theirs."""
    (tmp_path / "job.yml").write_text(block("git.md", "on:"))
    as_json = "import json, yaml; print(json.dumps(yaml.safe_load(open('job.yml'))['jobs']))"
    jobs = json.loads(shell(f'python -c "{as_json}"', tmp_path))
    fetch, step = jobs["scheduling"]["steps"]

    def run_job(folder, status):
        commit_all(clone)
        shell(f"git clone --depth {fetch['with']['fetch-depth']} {clone.as_uri()} .", folder)
        shell(step["run"], folder, status, GITHUB_STEP_SUMMARY=folder / "summary")
        results = json.loads((folder / "check.sarif").read_text())["runs"][0]["results"]
        return (folder / "summary").read_text(), [each["ruleId"] for each in results]

    (harmless := tmp_path / "harmless").mkdir()
    shell(block("README.md", "$ sed").splitlines()[0].removeprefix("$ "), clone)
    summary, rules = run_job(harmless, status=0)
    assert "2 opcodes slower" in summary and rules == []

    (faulty := tmp_path / "faulty").mkdir()
    append(clone / MODEL_FILE, NEW_FAULT)
    assert run_job(faulty, status=1)[1] == ["build-error"]
