"""What `check` finds in macro fusions. test_fusions.py runs llvm-tblgen's C++ for some of it."""

import pytest

from schedpred import Model, ast, load
from schedpred.check import check_model
from schedpred.frontend.loading import load_model
from support import fusions

FIRST, SECOND = (
    ast.FirstFusionPredicateWithMCInstPredicate,
    ast.SecondFusionPredicateWithMCInstPredicate,
)
Op = ast.CheckOpcode
CALL = ast.CheckFunctionPredicate("f", "f")


@pytest.fixture(scope="module")
def duo(llvm):
    return fusions.duo(llvm).bound


def model_of(duo, *own):
    return Model(duo.target, [ast.SchedMachineModel("M", "plain", [])], fusions=own)


def findings(duo, *own):
    return check_model(load_model(model_of(duo, *own))).findings


def simple(first, second, name="a", **options):
    return ast.SimpleFusion(name, f"Has{name.upper()}", "", first, second, **options)


def bare(*tests, **options):
    return ast.Fusion("a", "HasA", "", tests, **options)


def test_sound_fusions_have_no_finding(duo):
    assert check_model(duo).findings == []


CASES = {
    "first past the end": (
        simple(Op("SLLI") & ast.CheckImmOperand(7, 1), Op("SRLI")),
        "operand-out-of-range",
        "reads operand 7 of SLLI",
    ),
    "second past the end": (
        simple(Op("SLLI"), Op("SRLI") & ast.CheckIsImmOperand(3)),
        "operand-out-of-range",
        "reads operand 3 of SRLI",
    ),
    "read before the opcode test": (
        simple(Op("SLLI"), ast.CheckIsImmOperand(2) & Op("SRLI")),
        "operand-out-of-range",
        "reads operand 2 of ",
    ),
    "tie past the end": (
        simple(Op("LUI"), Op("ADDI"), epilog=[ast.TieReg(2, 1)]),
        "operand-out-of-range",
        "TieReg(2, 1) reads operand 2 of LUI",
    ),
    "register as an immediate": (
        simple(Op("ADD") & ast.CheckZeroOperand(2), Op("LOAD")),
        "operand-wrong-kind",
        "as an immediate, but it is a register",
    ),
    "constant": (
        simple(Op("INSERT") & ast.CheckSameRegOperand(0, 1), Op("LOAD")),
        "constant-comparison",
        "is always true",
    ),
    "contradiction": (
        simple(Op("LUI"), Op("ADDI") & ast.CheckImmOperand(2, 1) & ast.CheckImmOperand(2, 2)),
        "dead-fusion",
        "no second instruction passes",
    ),
    "no opcode": (simple(Op("LUI") & Op("ADD"), Op("ADDI")), "dead-fusion", "no first instruction"),
    "other register bank": (simple(Op("FNEG"), Op("ADDI")), "dead-fusion", "passes TieReg(0, 1)"),
    "two uses": (
        simple(Op("LUI") & ast.CheckIsVRegOperand(0), Op("SUB"), epilog=[ast.TieReg(0, 2)]),
        "dead-fusion",
        "passes TieReg(0, 2)",
    ),
    "never tried": (
        bare(SECOND(Op("ADDI")), ast.WildcardFalse, FIRST(Op("LUI"))),
        "dead-fusion",
        "is never tried",
    ),
    "prolog": (
        simple(Op("LUI"), Op("ADDI"), prolog=[FIRST(Op("LUI"))]),
        "read-before-wildcard",
        "before its wildcard",
    ),
    "no wildcard": (bare(FIRST(Op("LUI"))), "read-before-wildcard", "has no wildcard"),
    "code": (
        bare(ast.FusionPredicateWithCode("if (FirstMI->mayLoad()) return false;")),
        "read-before-wildcard",
        "in FusionPredicateWithCode",
    ),
    "inverted": (
        simple(Op("LUI"), Op("ADDI"), epilog=[SECOND(ast.CheckAny([CALL]))]),
        "tblgen-miscompile",
        "inverts CheckFunctionPredicate",
    ),
    "lost negation": (
        simple(Op("LUI") & ~CALL, Op("ADDI")),
        "tblgen-miscompile",
        "drops the negation",
    ),
    "wide constant": (
        simple(Op("LUI") & ast.CheckImmOperand(1, 1 << 40), Op("ADDI")),
        "tblgen-miscompile",
        "to 32 bits",
    ),
    "base class": (bare(ast.BothFusionPredicate()), "tblgen-miscompile", "only a base class"),
}


@pytest.mark.parametrize(("fusion", "rule", "message"), CASES.values(), ids=CASES)
def test_a_fault_is_one_finding_at_its_place(duo, fusion, rule, message):
    (finding,) = findings(duo, ast.replace(fusion, enabled_on="plain"))
    assert (finding.rule, finding.file, finding.cpus) == (rule, __file__, ["plain"])
    assert message in finding.message and "TuneA" in finding.records


@pytest.mark.parametrize(
    "fusion",
    [
        simple(Op("LUI"), Op("ADDI"), epilog=[SECOND(~CALL), FIRST(ast.CheckIsImmOperand(1))]),
        simple(Op("LUI"), Op("SUB"), epilog=[ast.TieReg(0, 2)]),
        simple(Op("ADDI") & CALL, Op("ADDI") & ~(CALL & ast.TruePred)),
        bare(ast.FusionPredicateWithCode("if (!FirstMI) return true;"), FIRST(Op("LUI"))),
    ],
    ids=["negated call", "physical uses", "one call on both", "null test in C++"],
)
def test_what_looks_like_a_fault_is_none(duo, fusion):
    assert findings(duo, fusion) == []


def test_a_fusion_is_redundant_only_beside_the_wider_one(duo):
    narrow = simple(Op("LUI"), Op("ADDI") & ast.CheckZeroOperand(2), enabled_on="plain")
    wide = simple(Op("LUI NEG"), Op("ADDI"), "b", enabled_on="plain")
    (finding,) = findings(duo, narrow, wide)
    assert (finding.rule, finding.records) == ("redundant-fusion", ["TuneA", "TuneB"])
    cpu = load(model_of(duo, narrow, wide)).cpu()
    assert cpu.fusions(*cpu.model.decode(finding.example["text"])) == ["TuneA", "TuneB"]
    assert findings(duo, narrow, ast.replace(wide, enabled_on=())) == []
    assert len(findings(duo, wide, ast.replace(wide, name="c", field_name="HasC"))) == 1
