import pytest

from schedpred.frontend.loading import load_model
from schedpred.measure import planning
from schedpred.measure.encodings import find_encodings

_found = {}


@pytest.fixture(autouse=True)
def encodings_found_once(monkeypatch):
    """Finding them takes a second, and gives the same for every test with that llvm-mc."""

    def find(disassembler, flags):
        key = disassembler.tool, flags
        if key not in _found:
            _found[key] = find_encodings(disassembler, flags)
        return _found[key]

    monkeypatch.setattr(planning, "find_encodings", find)


@pytest.fixture(scope="session")
def znver(llvm):
    return load_model("znver")
