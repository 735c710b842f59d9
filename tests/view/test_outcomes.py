"""Outcomes of variants that cannot happen are left out."""

import pytest

from schedpred import ast, logic
from schedpred.frontend.loading import load_model
from schedpred.simplify import implies
from schedpred.smt.solver import Solver
from schedpred.view.statements import Statements
from support.libllvm import root_td
from support.models import bound


def variant(name, numbers):
    def arm(n):
        test = ast.SchedPredicate(f"(TII->words(*MI) + 1) / 2 == {n}")
        return ast.SchedVar(test, ast.SchedWriteRes(f"{name}{n}", latency=n))

    return ast.SchedWriteVariant(name, list(map(arm, numbers)))


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1)])
def test_two_variants_on_one_expression_agree(order):
    model = bound(ast.InstRW([variant("A", (1, 2, 3)), variant("B", order)], "MUL32r"))
    statement = Statements(model).variants(model.sched_models[0], "MUL32r")
    assert [leaf.sched_class.write_latencies for leaf in statement.leaves] == [
        (1, 1),
        (2, 2),
        (3, 3),
    ]


@pytest.mark.parametrize(
    ("left", "exclusive"),
    [
        ("f(a, b || c)", True),
        ("(MI->n() + 1) / 2", True),
        ("a || b", False),
        ("a or b", False),
        ("a & b", False),
        ("a ? b : c", False),
        ("a, b", False),
        ('f("(") || g(")")', False),
        ("a // b", False),
    ],
)
def test_only_a_whole_equation_excludes_another(left, exclusive):
    one, two = (logic.Opaque(f"{left} == {n}") for n in (1, 2))
    assert implies([one], logic.negate(two)) == exclusive
    model = bound()
    solver = Solver(model.target, model.meanings)
    assert solver.possible(logic.all_of([one, two]), "NOOP", "mi") != exclusive
    assert solver.possible(logic.all_of([one, logic.negate(two)]), "NOOP", "mi")


def test_ldmda_has_nine_outcomes_on_cortex_a9():
    model = load_model(root_td(21, "ARM"))
    statement = Statements(model).variants(model.sched_model("cortex-a9"), "LDMDA")
    assert len(statement.cases) == 9
    assert "latency by result [3, 3, 1, 0]" in statement.cases[0].outcome
