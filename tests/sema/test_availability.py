"""Whether a CPU can run an opcode."""

import pytest
from msgspec import structs

from schedpred.frontend.loading import load_model
from schedpred.sema.availability import Availability
from schedpred.target.description import Feature, Predicate, Processor
from schedpred.target.packing import shipped_target
from support import libllvm
from support.mini import load_mini


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    return load_mini(tmp_path_factory.mktemp("mini")).target


def test_an_imported_target(target):
    can_run = Availability(target).can_run
    assert [can_run("big", each) for each in ("MOV", "VMIN8", "AES")] == [True, True, True]
    assert [can_run("little", each) for each in ("MOV", "VMIN8", "AES")] == [True, False, False]
    assert Availability(target).any_can_run(["little", "big"], "AES") is True


@pytest.mark.parametrize(
    ("predicate", "answer"),
    [
        (Predicate("Subtarget->hasOld()"), True),
        (Predicate("Subtarget->hasNew()"), False),
        (Predicate("Subtarget->hasL1()"), True),
        (Predicate("Subtarget->hasL2()"), False),
        (Predicate("!Subtarget->hasOld()"), True),
        (Predicate("Subtarget->isWide()"), True),
        (Predicate("Subtarget->other()"), None),
        (Predicate("Subtarget->hasNew() && f(a || b)"), False),
        (Predicate("Subtarget->hasNew() || f(a && b)"), None),
        (Predicate("(Subtarget->hasNew() || Subtarget->hasOld()) && (STI.hasL1())"), True),
        (Predicate("(a) == (b)"), None),
        (Predicate(""), True),
        (Predicate("(" * 2000 + "Subtarget->hasOld()" + ")" * 2000), None),
        (Predicate("", ("all_of", ("not", "old"))), False),
        (Predicate("", ("any_of", "new", ("all_of", "old", "l1"))), True),
        (Predicate("", ("all_of", "wide-mode")), True),
        (Predicate("", ("all_of", ("not", "wide-mode"))), True),
        (Predicate("", ("not", ("any_of", "new", "old"))), False),
    ],
)
def test_one_predicate(target, predicate, answer):
    features = {
        "old": Feature(("l1",), field="HasOld", value="true"),
        "new": Feature(field="HasNew", value="true"),
        "l1": Feature(field="Level", value="L1"),
        "l2": Feature(("l1",), field="Level", value="L2"),
        "wide-mode": Feature(field="IsWide", value="true"),
    }
    edited = structs.replace(
        target,
        features=features,
        processors={"cpu": Processor(1, ("old",))},
        predicates={"P": predicate},
    )
    assert Availability(edited).meets("cpu", ["P"]) is answer


def test_a_target_that_records_no_predicates():
    bare = structs.replace(shipped_target("X86"), requirements={}, predicates={}, locations={})
    assert Availability(bare).can_run("znver3", "ADD32rr") is None


@pytest.mark.parametrize(
    ("name", "cpu", "runs", "lacks"),
    [
        ("X86", "haswell", "VPADDDYrr PADDDrr PUSH32r PUSH64r", "VPADDDZrr VPMADD52HUQYrm"),
        ("AArch64", "neoverse-v2", "LDAPRW ADD_ZZZ_B", "ZERO_M"),
        ("ARM", "cortex-m4", "t2ADDrr VDIVS", "ADDrr VADDfq"),
        ("RISCV", "sifive-x280", "ADDW VADD_VV", "C_JAL AES64ES"),
    ],
)
def test_llvms_targets(name, cpu, runs, lacks):
    can_run = Availability(load_model(libllvm.root_td(21, name)).target).can_run
    assert {can_run(cpu, each) for each in runs.split()} == {True}
    assert {can_run(cpu, each) for each in lacks.split()} == {False}
