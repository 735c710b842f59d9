import shutil
from pathlib import Path

import pytest

from schedpred.cli.commands import report
from support.pages import Reader, chromium

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="module")
def context():
    with chromium() as browser:
        yield browser.new_context(offline=True)


@pytest.fixture(scope="module")
def shared_reader(context):
    return Reader(context)


@pytest.fixture
def reader(shared_reader):
    shared_reader.trouble.clear()
    yield shared_reader
    assert not shared_reader.trouble


@pytest.fixture(scope="session")
def write_report(tmp_path_factory):
    def write(model, **options):
        path = tmp_path_factory.mktemp("page") / "report.html"
        report.run(str(model), path, **options)
        return path

    return write


@pytest.fixture(scope="session")
def copy_of_trio(tmp_path_factory, llvm):
    """Laid out as LLVM's tree is."""

    def copy():
        tree = tmp_path_factory.mktemp("private") / "llvm"
        installed = Path(llvm.include)
        for file in (installed / "llvm").rglob("*.td"):
            (copied := tree / "include" / file.relative_to(installed)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(file, copied)
        return shutil.copytree(DATA / "trio", tree / "lib" / "Target" / "Trio") / "Trio.td"

    return copy
