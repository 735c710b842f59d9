import os
import subprocess
import sys

import pytest

pytest.register_assert_rewrite("support.tables")

from support import libllvm  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def llvm():
    return libllvm.llvm22()


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in `tmp_path`."""

    def run(*arguments, input=None, env=None, cwd=tmp_path, timeout=300):
        result = subprocess.run(
            [sys.executable, "-m", "schedpred", *map(str, arguments)],
            input=input or "",
            env=os.environ | (env or {}),
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture
def command_on_path(monkeypatch):
    """For shell lines that say `schedpred`."""
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
