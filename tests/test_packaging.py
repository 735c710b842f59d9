"""The product works where users get it from: a wheel or a git URL, outside the checkout."""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from schedpred.target.packing import DATA
from support.libllvm import tool

ROOT = Path(__file__).parent.parent
SOURCES = ("schedpred", "models")


def files_under(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_is_whole_and_emits(tmp_path, cli, route):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in SOURCES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "-q"]
    if route == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, source], check=True)
        (package,) = tmp_path.glob("*.whl")
    else:
        git = [tool("git"), "-C", source, "-c", "user.name=t", "-c", "user.email=t@example.com"]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
            subprocess.run([*git, *command], check=True)
        package = f"git+{source.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", "--target", site, package], check=True)

    expected = files_under(ROOT / "schedpred") | {
        "models" / p for p in files_under(ROOT / "models")
    }
    assert files_under(site / "schedpred") == expected
    installed = subprocess.run(
        [site / "bin" / "schedpred", "emit", "--model", "znver"],
        env=os.environ | {"PYTHONPATH": str(site), "PATH": ""},
        cwd=site,
        capture_output=True,
        text=True,
    )
    assert "X86::XOR32rr" in installed.stdout
    assert installed.stdout == cli("emit", "--model", "znver").stdout


def test_the_shipped_targets_are_what_the_script_makes(llvm, tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/describe_targets.py", tmp_path], check=True)
    for name in ("X86.json.gz", "AArch64.json.gz", "X86.tables.gz", "AArch64.tables.gz"):
        made, shipped = (gzip.decompress((each / name).read_bytes()) for each in (tmp_path, DATA))
        assert made == shipped, f"run scripts/describe_targets.py: {name} is stale"
