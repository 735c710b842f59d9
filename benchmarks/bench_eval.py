"""`schedpred eval` beside `llvm-mca -instruction-tables`, and the Python API."""

import re
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

from benchmarks.measure import RUNS, SCHEDPRED, MissingError, Row, Timing, measure, tool

# These make clang emit far more of the same file.
EVERYTHING = ["-femit-all-decls", "-fno-eliminate-unused-debug-types"]
USUAL = 500_000
SOURCE = Path(__file__).parents[1] / "tests" / "support" / "oracle.cpp"


def library(pattern):
    found = sorted(path for path in Path("/usr").glob(pattern) if not path.is_symlink())
    if not found:
        raise MissingError(f"/usr/{pattern}")
    return found[0]


def real_assembly(binary, count, path):
    """The first instructions of a library's .text, as llvm-mca takes them."""
    command = [tool("llvm-objdump-22"), "-d", "-j.text", "--no-show-raw-insn", "--no-leading-addr"]
    command += ["--debug-file-directory=/dev/null", binary]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run, path.open("w") as out:
        lines = (
            re.split(r" <|\s+(?:# |//)", line)[0].strip() for line in run.stdout if line[0] == " "
        )
        # On AArch64, llvm-objdump shows a target's address where assembly takes its distance.
        lines = (re.sub(r"^((?:b(?!rk)|cb|tb|adr)\S*\t.*)0x\w+$", r"\1far", line) for line in lines)
        out.writelines(f"\t{line}\n" for line in islice((x for x in lines if "<" not in x), count))
        run.kill()
    return path


def distinct(path):
    lines = path.read_text().splitlines()
    return f"{len(set(lines)) / len(lines):.0%} of the lines distinct"


def evaluate(path, *options, model="znver", cpu="znver3", runs=RUNS):
    cpus = ["--cpu", cpu] if cpu else []
    return measure([SCHEDPRED, "eval", "--model", model, *cpus, *options, path], runs)


def mca(path, *options):
    command = [tool("llvm-mca-22"), "-instruction-tables", *(options or ["-mcpu=znver3"])]
    return measure([*command, "-skip-unsupported-instructions=lack-sched", path])


def compiled(scratch, name, *options):
    flags = subprocess.check_output([tool("llvm-config-22"), "--cxxflags"], text=True).split()
    path = scratch / name
    subprocess.run(
        [tool("clang++-22"), *flags, "-O2", "-S", *options, SOURCE, "-o", path], check=True
    )
    return path


def assembly_rows(scratch):
    llvm = library("lib/x86_64-linux-gnu/libLLVM.so.22*")
    small = real_assembly(llvm, 1_000, scratch / "small.s")
    yield Row("--summary, 1,000 lines", evaluate(small, "--summary"), "llvm-mca", mca(small))
    usual = real_assembly(llvm, USUAL, scratch / "usual.s")
    peer, summary = mca(usual), evaluate(usual, "--summary")
    yield Row("--summary, 500,000 lines", summary, "llvm-mca", peer, distinct(usual))
    all_cpus = evaluate(usual, "--summary", cpu=None)
    yield Row("--summary, 500,000 lines, 5 CPUs", all_cpus, "llvm-mca, 1 CPU", peer)
    lines = evaluate(usual, "--json")
    yield Row("--json, 500,000 lines", lines, "llvm-mca", peer)
    yield Row("text, 500,000 lines", evaluate(usual), "llvm-mca", peer)
    large = real_assembly(llvm, 10 * USUAL, scratch / "large.s")
    for option, base in (("--summary", summary), ("--json", lines)):
        timing = evaluate(large, option)
        note = f"{timing.seconds / base.seconds:.1f}x the time of a tenth; {distinct(large)}"
        yield Row(f"{option}, 5,000,000 lines", timing, note=note)
    other = real_assembly(library("lib/x86_64-linux-gnu/libz3.so*"), USUAL, scratch / "z3.s")
    timing = evaluate(other, "--summary")
    yield Row("--summary, 500,000 lines of libz3", timing, "llvm-mca", mca(other), distinct(other))
    with_macro = scratch / "macro.s"
    with_macro.write_text(".macro unused\n.endm\n" + usual.read_text())
    timing = evaluate(with_macro, "--summary")
    yield Row("--summary, 500,000 lines after a macro", timing, "llvm-mca", peer)
    debug = compiled(scratch, "debug.s", "-g")
    for path in (debug, compiled(scratch, "all.s", "-g", *EVERYTHING, "-fstandalone-debug")):
        job = f"--summary, {len(path.read_text().splitlines()):,} lines of clang -O2 -g -S"
        yield Row(job, evaluate(path, "--summary"), "llvm-mca", mca(path))


def binary_and_mir_rows(scratch):
    z3 = library("lib/x86_64-linux-gnu/libz3.so*")
    objdump = measure([tool("llvm-objdump-22"), "-d", z3], runs=1)
    for option in ("--summary", "--json"):
        note = f"{z3.stat().st_size / 1e6:.0f} MB"
        yield Row(
            f"{option}, libz3", evaluate(z3, option, runs=1), "llvm-objdump -d", objdump, note
        )
    ir = compiled(scratch, "code.ll", "-emit-llvm")
    command = [tool("llc-22"), "-stop-after=finalize-isel", ir, "-o", "-"]
    module, _, functions = subprocess.check_output(command).partition(b"\n...\n")
    for megabytes in (5, 50):
        path = scratch / "code.mir"
        with path.open("wb") as out:
            out.write(module + b"\n...\n")
            # Each copy has other virtual registers, so that no cache gains from the repeats.
            for copy in range(megabytes * 10**6 // len(functions) + 1):
                out.write(re.sub(rb"(%|id: )(?=\d)", rb"\g<1>%d" % (copy + 1), functions))
        yield Row(f"--summary, {megabytes} MB of MIR", evaluate(path, "--summary"))
    yield Row("--json, 50 MB of MIR", evaluate(path, "--json", runs=1))


def api_rows(scratch):
    import schedpred

    zen3 = schedpred.load("znver").cpu("znver3")
    real = zen3.model.decode(scratch / "usual.s")
    idioms = [inst for inst in real if inst.opcode == "XOR32rr"]
    for name, insts in (("real code", real), ("XOR32rr alone", idioms * (USUAL // len(idioms)))):
        start = time.perf_counter()
        true = sum(1 for inst in insts if zen3.is_zero_idiom(inst))
        each = (time.perf_counter() - start) / len(insts)
        note = f"{1e-6 / each:.1f} million a second; {true / len(insts):.0%} true"
        yield Row(f"one hook query, {name}", Timing(each), note=note)
    test = scratch / "test_many.py"
    test.write_text(
        'import schedpred\nzen3 = schedpred.load("znver").cpu("znver3")\n'
        + "".join(
            f"def test_{n}():\n    assert not zen3.is_zero_idiom('addl ${n}, %ecx')\n"
            for n in range(200)
        )
    )
    for job in ("first run", "second run"):
        timing = measure([sys.executable, "-m", "pytest", "-q", test], runs=1, cwd=scratch)
        yield Row(f"pytest, 200 different assembly assertions, {job}", timing)


def aarch64_rows(scratch):
    path = real_assembly(library("aarch64-linux-gnu/lib/libstdc++.so*"), USUAL, scratch / "a64.s")
    timing = evaluate(path, "--summary", model="exynos_m3", cpu=None)
    peer = mca(path, "-mtriple=aarch64", "-mcpu=exynos-m3", "-mattr=+all")
    job = f"--summary, {len(path.read_text().splitlines()):,} lines of AArch64"
    yield Row(job, timing, "llvm-mca", peer, distinct(path))


def rows(scratch):
    for suite in (assembly_rows, api_rows, binary_and_mir_rows, aarch64_rows):
        yield from suite(scratch)
