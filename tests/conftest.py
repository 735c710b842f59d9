import os
import subprocess
import sys
from collections import Counter

import pytest

pytest.register_assert_rewrite("support.tables")

from support import libllvm  # noqa: E402


def pytest_unconfigure(config):
    """The last words of a run, since a skipped test is easily taken for one that passed."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and (skipped := reporter.stats.get("skipped")):
        reasons = Counter(each.longrepr[2].removeprefix("Skipped: ") for each in skipped)
        print("Skipped:")
        for reason, times in reasons.most_common():
            print(f"{times:6}  {reason}")
        print("To run these, provide what they need and run scripts/test again.")
        print("docs/architecture.md#tests names the packages and says what each variable holds.")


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
