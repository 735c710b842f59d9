"""`--base` says where an old fault is new, since its message may name only the old places."""

import pytest

from schedpred import Model, ast
from schedpred.check import check_model
from schedpred.frontend.loading import load_model

FAR = ast.CheckSameRegOperand(1, 9)


def model(opcodes, *cpus):
    idioms = [ast.IsZeroIdiomFunction([ast.DepBreakingClass(opcodes, FAR)])]
    return load_model(Model("X86", [ast.SchedMachineModel(c.title(), c, idioms) for c in cpus]))


@pytest.mark.parametrize(
    ("opcodes", "cpus", "where"),
    [
        ("XOR32rr", ("btver2", "znver3"), "on Znver3"),
        ("XOR32rr XOR64rr", ("btver2",), "for XOR64rr on Btver2"),
    ],
)
def test_a_fault_that_has_spread(opcodes, cpus, where):
    rules = ["operand-out-of-range"]
    (finding,) = check_model(model(opcodes, *cpus), rules, base=model("XOR32rr", "btver2")).findings
    assert finding.related[0].message == f"the base has this too; it is new {where}"
