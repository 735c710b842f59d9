"""The generated code, as llvm-mc reads it and by the results that it gives."""

import re
import signal

import pytest
from msgspec import structs

from schedpred.measure import machine_code as code
from schedpred.measure.disassembler import Disassembler
from schedpred.measure.experiments import ResultsJob, dependency_kernels, results_job
from schedpred.measure.host import read_host
from schedpred.measure.planning import make_plans
from schedpred.measure.registers import File
from schedpred.measure.runner import RANDOM_BUFFERS, FatalSignal, Runner
from schedpred.measure.selection import register_only_opcodes
from schedpred.support.errors import SchedpredWarning
from support.libllvm import tool
from support.timings import on_x86_linux

EVERY_FLAG = frozenset({"avx", "xop", "avx512f", "apx", "abm", "bmi1"})


def plan(target, opcodes, flags=EVERY_FLAG, llvm_bin=None):
    plans, skipped = make_plans(target, opcodes, Disassembler(target, llvm_bin), flags)
    return {each.subject.opcode: each for each in plans}, skipped


def texts(target, machine_code):
    return [each.text for each in Disassembler(target, None).read([machine_code])[0]]


def test_every_opcode_is_planned_or_has_a_reason(znver):
    target = znver.target
    opcodes = register_only_opcodes(target)
    plans, skipped = plan(target, opcodes)
    assert sorted([*plans, *skipped]) == opcodes and len(plans) > 8000
    assert not [each for each, why in skipped.items() if "different operands" in why]
    assert all(each.chains for each in plans.values())
    # Without an encoding are only the compiler's twins of other opcodes, what 64-bit mode lacks,
    # 3DNow!, and a few that have no input.
    expected = re.compile(
        r"CMOV_|.*(_NOREX|_alt)$|V?M(AX|IN)C|(V?U?COMIS|VFN?M\w+4rr).*_Int|AA[ADMS]|DA[AS]|\w+8ri8$"
        r"|PF|PI2F|PAVGUSB|PMULHRW|PSWAPD|NOOP$|MOV64ri$|VCVTTP[SD]2U?[DQ]QSZ256rrb"
    )
    assert not [
        opcode
        for opcode, why in skipped.items()
        if "no encoding" in why and not expected.match(opcode)
        if not any(each.reg_class.startswith("FR") for each in target.opcodes[opcode].operands)
    ]
    chosen = {name: plans[name].measurement.distinct.code.hex(" ") for name in ENCODINGS}
    assert chosen == ENCODINGS


ENCODINGS = {
    "XOR32rr": "31 d1",
    "XOR32rr_REV": "33 ca",
    "XCHG64ar": "48 91",
    "SHL32rCL": "d3 e2",
    "ADD16ri": "66 81 c1 01 00",
    "MMX_PXORrr": "0f ef ca",
    "VBLENDVPSrrr": "c4 e3 69 4a cb 41",
    "VPSUBDZ128rr": "62 f1 6d 08 fa cb",
    "VPXORDZrrkz": "62 f1 6d ca ef cb",
}


def test_nothing_harmful_is_planned_whatever_the_model_says(znver):
    harmful = ["SYSCALL", "WRFSBASE64", "MASKMOVDQU64", "PUSH64r", "JMP64r", "DIV32r", "RDRAND32r"]
    innocent = znver.target.opcodes["NOT32r"]
    target = structs.replace(znver.target, opcodes=dict.fromkeys([*harmful, "NOT32r"], innocent))
    plans, skipped = plan(target, [*harmful, "NOT32r"])
    assert list(plans) == ["NOT32r"]
    assert {why.split()[-1] for why in skipped.values()} == {"effects", "memory", "control"}


def test_a_models_assembly_is_never_used(znver):
    target = structs.replace(znver.target, assembly={"XOR32rr": "ud2"})
    assert plan(target, ["XOR32rr"])[0]["XOR32rr"].measurement.same.assembly == "xorl %ecx, %ecx"


def test_an_opcode_with_other_operands_in_the_model_is_skipped(znver):
    opcodes = znver.target.opcodes
    wrong = {"XOR32rr": opcodes["NOT32r"], "SUB32rr": opcodes["ANDN32rr"]}
    wrong["AND32rr"] = opcodes["AND64rr"]
    plans, skipped = plan(structs.replace(znver.target, opcodes=wrong), list(wrong))
    assert not plans and set(skipped.values()) == {
        "llvm-mc and the model give it different operands"
    }


def test_bit_counts_need_their_feature_since_they_do_not_fault_without(znver):
    plans, skipped = plan(znver.target, ["LZCNT32rr", "TZCNT32rr"], frozenset({"abm"}))
    assert (list(plans), skipped) == (["LZCNT32rr"], {"TZCNT32rr": "the CPU does not support it"})


def test_an_llvm_mc_that_prints_registers_as_numbers(znver, tmp_path):
    (tmp_path / "llvm-mc").symlink_to(tool("llvm-mc-14"))
    opcodes = ["XOR32rr_REV", "MMX_PXORrr", "VPXORDZrrkz", "VP2INTERSECTDZrr"]
    flags = frozenset({"avx", "avx512f"})
    with pytest.warns(SchedpredWarning, match="llvm-mc is of LLVM 14 and the model of LLVM 22"):
        plans, skipped = plan(znver.target, [*opcodes, "EXTRQI", "KXORWkk"], flags, tmp_path)
    assert list(skipped) == ["KXORWkk"]
    assert plans["EXTRQI"].measurement.distinct.code.hex(" ") == "66 0f 78 c1 01 00"
    assert [str(plans[each].measurement.same.inst) for each in opcodes] == [
        "XOR32rr_REV ECX, ECX, ECX",
        "MMX_PXORrr MM1, MM1, MM1",
        "VPXORDZrrkz ZMM1, K2, ZMM2, ZMM2",
        "VP2INTERSECTDZrr K2_K3, ZMM1, ZMM1",
    ]


@pytest.mark.parametrize(
    ("opcode", "loop"),
    [
        # The carry comes from a constant, and not from the multiplies.
        ("SBB32rr", "movq %r8, %rcx; movq %r8, %rdx; sbbl %ecx, %ecx; movq %rcx, %r8"),
        ("CMP32rr", "movq %r8, %rcx; movq %r8, %rdx; cmpl %ecx, %ecx; movl %r9d, %r8d; setb %r8b"),
        ("PXORrr", "movd %r8d, %xmm1; movd %r8d, %xmm2; pxor %xmm1, %xmm1; movd %xmm1, %r8d"),
        ("MMX_PXORrr", "movd %r8d, %mm1; movd %r8d, %mm2; pxor %mm1, %mm1; movd %mm1, %r8d"),
        (
            "VPCMPGTDZrrk",
            "kmovw %r9d, %k4; vmovd %r8d, %xmm1; vmovd %r8d, %xmm2; "
            "vpcmpgtd %zmm1, %zmm1, %k2 {%k4}; kmovw %k2, %r8d",
        ),
    ],
)
def test_the_loop_that_looks_for_a_dependency(znver, opcode, loop):
    subject = plan(znver.target, [opcode])[0][opcode].subject
    kernel = dependency_kernels(subject, subject.idiom_sources, 2)[1]
    whole = "; ".join(texts(znver.target, kernel))
    assert f"imulq %r9, %r8; imulq %r9, %r8; cmpq $1, %r9; {loop}; subq $1, %r10; jne" in whole
    assert whole.endswith("retq")


@pytest.mark.parametrize(
    ("opcode", "links"),
    [
        ("IMUL32rr", ["imull %edx, %ecx", "imull %edx, %ecx; imull %ecx, %edx"]),
        ("CDQ", ["cltd; leaq (%rdx,%r9), %rax"]),
        ("SETCCr", ["seto %cl; cmpq %r9, %rcx"]),
        ("PMOVMSKBrr", ["pmovmskb %xmm1, %ecx; movd %ecx, %xmm1"]),
    ],
)
def test_the_chains_that_give_a_latency(znver, opcode, links):
    chains = plan(znver.target, [opcode])[0][opcode].chains
    assert ["; ".join(texts(znver.target, each.body)) for each in chains] == links


@on_x86_linux
def test_instructions_get_their_inputs_and_give_their_results(znver):
    def given(buffer, file, number, size):
        return int.from_bytes(buffer[code.slot(file, number) :][:size], "little")

    sizes = {"XOR64rr": 8, "MMX_PXORrr": 8, "PXORrr": 16, "VPXORYrr": 32, "VPXORDZrr": 64}
    sizes["KXORQkk"] = 8
    plans = plan(znver.target, list(sizes), read_host().flags)[0]
    subjects = [each.subject for each in plans.values()]
    answers = list(Runner().results([results_job(each, each.distinct) for each in subjects]))
    ran = [
        pair
        for pair in zip(subjects, answers, strict=True)
        if pair[1] != FatalSignal(signal.SIGILL)
    ]
    assert len(ran) >= 3
    for subject, results in ran:
        for buffer, result in zip(RANDOM_BUFFERS, results, strict=True):
            first, second = (
                given(buffer, each.kind.file, subject.distinct[each.index], sizes[subject.opcode])
                for each in subject.sources
            )
            assert int.from_bytes(result, "little") == first ^ second, subject.opcode


@on_x86_linux
def test_a_fault_or_an_endless_loop_costs_only_its_own_job():
    ud2, divide_by_zero, hlt, spin = "0f0b", "31c9f7f1", "f4", "ebfe"
    loops = [ud2, "90", divide_by_zero, hlt, spin, "90"]
    start = code.slot(File.GENERAL, 0)
    jobs = [ResultsJob(code.kernel([], bytes.fromhex(each), True), start, 1) for each in loops]
    answers = list(Runner().results(jobs))
    untouched = [each[start : start + 1] for each in RANDOM_BUFFERS]
    assert [str(each) if isinstance(each, FatalSignal) else each for each in answers] == [
        "the CPU does not support it",
        untouched,
        "it faulted (Floating point exception)",
        "it faulted (Segmentation fault)",
        "it ran out of time",
        untouched,
    ]
