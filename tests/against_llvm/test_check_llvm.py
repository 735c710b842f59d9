"""`check` on LLVM's own models, and the page that lists what it finds there."""

import os
import random
import re
import shutil
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path

import msgspec
import pytest

from schedpred.check import check_model
from schedpred.decode import decode
from schedpred.frontend.loading import LoadOptions, load_model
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
# In plain writes and reads: the release, target, rule, CPU, and an opcode or a record.
KNOWN_SLIPS = [
    (21, "AArch64", "dead-pattern", "cortex-a55", "SMAXv4i32"),
    (21, "AArch64", "missing-schedule", "neoverse-v2", "LDAPRW"),
    (21, "AArch64", "memory-mismatch", "neoverse-v2", "LDAPURXi"),
    (21, "X86", "memory-mismatch", "lunarlake", "VPMADD52HUQYrm"),
    (21, "AArch64", "write-order", "ampere1", "LD1Onev16b_POST"),
    (19, "AArch64", "write-order", "neoverse-n2", "LDRQpost"),
    (16, "AArch64", "read-mismatch", "tsv110", "MADDWrrr"),
    (21, "X86", "twin-mismatch", "znver4", "VPACKSSWBZ256rr"),
    (21, "AArch64", "missing-sibling", "neoverse-v2", "FMULX32"),
    (16, "X86", "unused-resource", "icelake-server", "ICXPort49"),
    (21, "AArch64", "name-mismatch", "ampere1b", "Ampere1BWrite_19cyc_2BS_1X"),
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


@pytest.mark.parametrize(("version", "target", "rule", "cpu", "name"), KNOWN_SLIPS)
def test_a_known_slip_is_one_warning(version, target, rule, cpu, name):
    model = load_model(libllvm.root_td(version, target))
    findings = check_model(model, [rule], cpus=[cpu]).findings
    [found] = [each for each in findings if name in (*each.opcodes, *each.records)]
    assert found.severity == "warning"


@pytest.mark.parametrize(
    ("target", "file", "model", "hook", "reason"),
    [
        (
            "X86",
            "X86SchedAlderlakeP.td",
            "AlderlakePModel",
            "IsOptimizableRegisterMove<[InstructionEquivalenceClass<[MOV64rr], TruePred>]>",
            "no RegisterFile of AlderlakePModel",
        ),
        (
            "RISCV",
            "RISCVSchedRocket.td",
            "RocketModel",
            "IsZeroIdiomFunction<[DepBreakingClass<[XOR], CheckSameRegOperand<1, 2>>]>",
            "does not include the hooks",
        ),
    ],
)
def test_a_hook_that_changes_nothing_is_one_warning(target, file, model, hook, reason, tmp_path):
    root, include = libllvm.root_td(21, target), libllvm.llvm_tree(21) / "include"
    copy = shutil.copytree(root.parent, tmp_path / target)
    with (copy / file).open("a") as text:
        text.write(f"let SchedModel = {model} in def : {hook};\n")
    edited = load_model(copy / root.name, LoadOptions(include=[include]))
    findings = check_model(edited, ["inert-hook", "missing-idioms"]).findings
    [found] = [each for each in findings if each.rule == "inert-hook" or target == "RISCV"]
    assert (found.rule, found.severity, found.models) == ("inert-hook", "warning", [model])
    assert reason in found.message


def faults_of(target):
    return [each for each in checked(21, target)[1] if each.severity != "note"]


def test_the_page_counts_the_errors_and_warnings():
    rows = re.findall(r"^\| `([\w-]+)` \|((?: \d+ \|)+)$", PAGE, re.M)
    listed = {
        (rule, target): int(number)
        for rule, cells in rows
        for target, number in zip(TARGETS, re.findall(r"\d+", cells), strict=True)
    }
    found = Counter((each.rule, target) for target in TARGETS for each in faults_of(target))
    assert found == Counter(listed)


def test_the_page_counts_the_groups_and_judges_todays_sample():
    faults = [(target, each) for target in TARGETS for each in faults_of(target)]
    groups = {(target, each.rule, *each.models) for target, each in faults}
    assert f"form {len(groups)} groups" in PAGE
    seed, size = map(int, re.search(r"Random\((\d+)\)\.sample\(findings, (\d+)\)", PAGE).groups())
    sample = random.Random(seed).sample(faults, size)
    drawn = {(f"{Path(each.file).name}:{each.line}", each.rule) for _, each in sample}
    doubted = set(re.findall(r"^\| (\w+\.td:\d+) \| `([\w-]+)`", PAGE, re.M))
    assert doubted and doubted <= drawn, "the sample has changed, and needs a new triage"


def test_the_page_shows_findings():
    shown = re.findall(r"^\*\*\d+\. (\w+\.td:\d+), `([\w-]+)`", PAGE, re.M)
    found = {
        (f"{Path(each.file).name}:{each.line}", each.rule)
        for target in TARGETS
        for each in faults_of(target)
    }
    assert len(shown) == 25
    assert set(shown) <= found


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


def test_llvm_confirms_the_page():
    environment = {"PATH": f"{libllvm.llvm21().bin}{os.pathsep}{os.environ['PATH']}"}
    [helper] = re.findall(r"^```sh\n(.*?)^```", PAGE, re.M | re.S)
    examples = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", PAGE, re.M)
    assert len(examples) >= 25
    for line, expected in examples:
        command = f"{helper}\n{line}"
        run = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
        assert run.stdout == expected, (command, run.stderr)
