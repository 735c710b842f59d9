"""The latency from a def to a use, against the compiler's own on llc's output."""

import re
import subprocess

import pytest

import schedpred
from schedpred import SchedpredError, UnknownAnswerError
from support.libllvm import TRIPLES, llvm21, llvm22, oracle_source, root_td
from support.reading import compile_sample

# Before and after register allocation.
STAGES = ("finalize-isel", "virtregrewriter")
# The CPU is llc's to choose, and LLVM 21 cannot read the newest attributes or lifetime markers.
AS_IR = ("-S", "-emit-llvm", "-Xclang", "-disable-lifetime-markers")
# On ARM, LLVM cannot parse its own MIR for a thread-local or for the address of a numbered block.
AS_IR += ("-D_Thread_local=", "-fno-discard-value-names")
ATTRIBUTES = re.compile(r"^(attributes #\d+ =) .*", re.M)


def compare(llvm, model, name, cpu, folder):
    """Returns how many answers were known, and the latencies among them."""
    source = compile_sample(name, folder / "sample.ll", *AS_IR)
    source.write_text(ATTRIBUTES.sub(r"\1 { nounwind }", source.read_text()))
    program = llvm.build(oracle_source("operand_latencies.cpp"), "-DNDEBUG", "-w")
    ours, known, asked = model.cpu(cpu), [], 0
    for stage in STAGES:
        mir = folder / f"{stage}.mir"
        llc = [llvm.bin / "llc", f"-mcpu={cpu}", f"-stop-after={stage}", source, "-o", mir]
        subprocess.run(llc, check=True)
        insts = model.decode(mir)
        for line in subprocess.check_output([program, TRIPLES[name], cpu, mir]).splitlines():
            writer, result, reader, operand, cycles = map(int, line.split())
            pair = insts[writer], result, insts[reader] if reader >= 0 else None, operand
            asked += 1
            try:
                assert ours.operand_latency(*pair) == cycles, pair
            except UnknownAnswerError:
                continue
            known.append(cycles)
    print(name, cpu, len(known), "of", asked)
    assert asked > 1000 and len(set(known)) > 3
    return len(known) / asked


@pytest.mark.parametrize(
    ("model", "name", "cpu"), [("znver", "X86", "znver3"), ("exynos_m3", "AArch64", "exynos-m3")]
)
def test_the_shipped_models(model, name, cpu, tmp_path):
    assert compare(llvm22(), schedpred.load(model), name, cpu, tmp_path) > 0.95


@pytest.mark.parametrize(
    ("name", "cpu"),
    [
        *(("X86", cpu) for cpu in ("znver4", "skylake", "btver2", "atom")),
        *(("AArch64", cpu) for cpu in ("neoverse-v2", "cortex-a55", "apple-m1")),
        *(("ARM", cpu) for cpu in ("cortex-a57", "cortex-r52")),
        *(("RISCV", cpu) for cpu in ("sifive-p670", "sifive-x280", "spacemit-x60")),
        ("PPC", "pwr10"),
    ],
)
def test_llvms_models(name, cpu, tmp_path):
    model = schedpred.load(root_td(21, name))
    # Apple's model tests its loads and stores with C++.
    assert compare(llvm21(), model, name, cpu, tmp_path) > (0.75 if cpu == "apple-m1" else 0.9)


def test_the_operands_must_be_a_def_and_a_use_of_mir():
    zen3, xor = schedpred.load("znver").cpu("znver3"), "$eax = XOR32rr $eax, $ebx"
    for arguments, message in [
        ((xor, 1), "operand 1 of .* is no register def"),
        ((xor, 0, xor, 0), "operand 0 of .* is no register use"),
        ((xor, 9), "operand 9 of .* is no register def"),
        ((schedpred.Inst.of("XOR32rr", "EAX", "EAX", "EBX"), 0), "is an MCInst"),
    ]:
        with pytest.raises(SchedpredError, match=message):
            zen3.operand_latency(*arguments)
