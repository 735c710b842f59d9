"""`check` on LLVM's own models, and the page that lists what it finds there."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

import msgspec
import pytest

from schedpred.check import check_model
from schedpred.decode import decode
from schedpred.frontend.loading import load_model
from schedpred.target.slots import Layouts
from support import libllvm

PAGE = (Path(__file__).parents[2] / "docs" / "llvm-faults.md").read_text()
TARGETS = ("X86", "AArch64", "ARM", "RISCV", "PPC")
# Release, target, the rules that must be in the finding, records, and an affected CPU.
KNOWN_FAULTS = [
    (21, "AArch64", "constant-comparison dead-arm", "CheckMemExtLSL CyWriteLDIdx", "apple-m1"),
    (21, "RISCV", "dead-arm", "VLDSX0Pred", "sifive-x280"),
    (21, "X86", "unused-variant", "Zn4WriteVZeroIdiomALUZ", "znver4"),
    (21, "X86", "idiom-mismatch", "HWWriteVZeroIdiomPCMPGTQ", "haswell"),
    (21, "ARM", "unresolved-variant", "A9WriteLM A9WriteLMAdr", "cortex-a9"),
    (16, "AArch64", "operand-out-of-range", "AmpereCheapLSL", "ampere1"),
    (21, "X86", "unguarded-read", "ZeroIdiomVPERMPredicate", "btver2"),
    (21, "X86", "form-divergence", "IsThreeOperandsLEAFn", "btver2"),
    (21, "X86", "missing-idioms", "AlderlakePModel", "alderlake"),
]


@cache
def checked(version, target):
    model = load_model(libllvm.root_td(version, target))
    report = check_model(model)
    assert report.undecided == []
    return model, report.findings


@pytest.mark.parametrize(("version", "target", "rules", "records", "cpu"), KNOWN_FAULTS)
def test_a_known_fault_is_one_finding(version, target, rules, records, cpu):
    rule, *consequences = rules.split()
    [found] = [
        each
        for each in checked(version, target)[1]
        if each.rule == rule and records.split()[0] in each.records
    ]
    assert set(consequences) <= {each.rule for each in found.related}
    assert set(records.split()) <= set(found.records)
    assert cpu in found.cpus
    assert target != "RISCV" or found.forms == ["mc"]


def test_scalar_opcodes_that_are_named_like_vector_ones_reach_the_compiler():
    model = checked(21, "RISCV")[0]
    occurs = Layouts(model.target, model.meanings).occurs
    assert [occurs(each, "mi") for each in ("VT_MASKC", "VT_MASKCN", "VADD_VV")] == [
        True,
        True,
        False,
    ]


def test_the_page_lists_every_error_and_warning():
    rows = re.findall(r"^\| (\w+) \| (\S+:\d+) \| (\S+) \| `(\w+)` \| (\w+)", PAGE, re.M)
    listed = {(target, place, rule): record for target, place, rule, record, _ in rows}
    found = {
        (target, f"{Path(each.file).name}:{each.line}", each.rule): each.records
        for target in TARGETS
        for each in checked(21, target)[1]
        if each.severity != "note"
    }
    assert found.keys() == listed.keys()
    assert all(record in found[key] for key, record in listed.items())


@pytest.mark.parametrize("version", [13, 16, 19, 20, 21])
@pytest.mark.parametrize("target", TARGETS)
def test_findings_have_names_places_and_examples_that_replay(version, target):
    model, findings = checked(version, target)
    assert b"anonymous_" not in msgspec.json.encode(findings)
    for each in findings:
        assert each.records
        assert 0 < each.line <= len(Path(each.file).read_text().splitlines())
        if each.example:
            [batch] = decode(model.target, each.example["text"], each.example["input"])
            assert batch.items[0].inst.opcode in each.opcodes


@pytest.mark.parametrize("release", [libllvm.llvm22, libllvm.llvm21])
def test_llvm_confirms_the_page(release):
    environment = {"PATH": f"{release().bin}{os.pathsep}{os.environ['PATH']}"}
    if release is libllvm.llvm21:
        environment["LLVM"] = str(libllvm.llvm_tree(21))
    examples = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", PAGE, re.M)
    runnable = [each for each in examples if "LLVM" in environment or "$LLVM" not in each[0]]
    assert len(runnable) > 10
    for command, expected in runnable:
        run = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
        assert run.stdout == expected, (command, run.stderr)
