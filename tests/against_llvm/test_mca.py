"""`schedpred mca` prints llvm-mca's bytes."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support.libllvm import llvm21, root_td, tool
from support.mca import assert_same, theirs

SAMPLE = Path(__file__).parents[1] / "data" / "sample.c"
ZEN = ["-mtriple=x86_64-unknown-linux-gnu", "-mcpu=znver3"]
EXYNOS = ["-mtriple=aarch64-unknown-linux-gnu", "-mcpu=exynos-m3"]
X86 = """\
start:  xorl %eax, %eax     // a zero idiom
        xorl %eax, %ebx     /* and none */ # more
        leaq 8(%rax,%rbx,4), %rcx
        lock cmpxchgb %cl, (%rax)
        cmpxchgb %cl, (%rax)
        idivq 0x1234(%rdi)
        mfence; lfence; sfence
        vpshufd $27, %ymm0, %ymm1
        vgatherdps %ymm0, (%rax,%ymm1,2), %ymm2
        movabsq $0x1122334455667788, %rax
        addl $10h, symbol(%rip)
        rep movsb
        finit
1:      jne 1f
        jmp .
1:      callq "a # b"
        fxsave (%rax)
        xorl %eax, %eax
        retq
"""
AARCH64 = """\
        add x0, x1, x2, lsl #2 // fast
        add x0, x1, x2, lsl #9
        mov x0, #0x1234
        adrp x0, symbol
        ldr x0, [x0, :lo12:symbol]
        ldr x1, =symbol
        ld4 {v0.16b, v1.16b, v2.16b, v3.16b}, [x0], #64
        fdiv v0.2d, v1.2d, v2.2d
        dmb ish
        b.ne 1f
1:      b .
        ret
"""
VIEWS = [
    "-instruction-tables",
    "-instruction-tables=full -show-encoding -show-barriers",
    "--instruction-tables -show-encoding -resource-pressure=false -iterations 1",
    "-instruction-tables -instruction-info=0 -print-imm-hex -output-asm-variant=1",
    "-instruction-tables -show-barriers -disable-cb -all-views=false -instruction-info",
    "-instruction-tables -json -dispatch=2 -noalias=false",
]


@pytest.fixture
def source(tmp_path):
    def write(text):
        (tmp_path / "a.s").write_text(text)
        return tmp_path / "a.s"

    return write


@pytest.mark.parametrize("views", VIEWS)
@pytest.mark.parametrize("model, cpu, text", [("znver", ZEN, X86), ("exynos_m3", EXYNOS, AARCH64)])
def test_views(llvm, source, model, cpu, text, views):
    assert_same(model, llvm.bin, [*cpu, *views.split(), source(text)])


@pytest.mark.parametrize(
    "text",
    [
        "nop\n# LLVM-MCA-BEGIN\nincl %eax\n# LLVM-MCA-END\nnop\n",
        "incl %eax # LLVM-MCA-END\nnop\n",
        "nop # LLVM-MCA-BEGIN  a b \ndecl %eax\n#LLVM-MCA-BEGIN c\nincl %eax\n"
        "// LLVM-MCA-END a b \nnop\n",
        "# LLVM-MCA-BEGIN empty\n# LLVM-MCA-END\n/* LLVM-MCA-BEGIN x*/ nop\nret\n",
        '.ascii "# LLVM-MCA-BEGIN"\n/*\n# LLVM-MCA-END\n*/ nop\n## LLVM-MCA-END\nret\n',
        ".macro twice r\nincl \\r\nincl \\r\n.endm\ntwice %eax\n.rept 2\nnop\ntwice %ebx\n.endr\n",
        ".intel_syntax noprefix\nadd eax, dword ptr [rdi + 4*rcx + 8]\nmov eax, 0ffh\n",
        ".intel_syntax noprefix\nadd eax, 1\n.att_syntax\naddl $1, %eax\n",
        "size = 4\naddl $size, %eax\nsize = 400\naddl $size, %eax\n",
        "nop\n# old # LLVM-MCA-END\nret\n",
        "nop ## LLVM-MCA-END\n# too far on # LLVM-MCA-END\nret\n",
        "# LLVM-MCA-LATENCY 100\nnop\n",
    ],
)
def test_regions_macros_and_syntaxes(llvm, source, text):
    assert_same("znver", llvm.bin, [*ZEN, "-instruction-tables", source(text)])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# LLVM-MCA-BEGIN\n# LLVM-MCA-END\nnop\n",
        "# LLVM-MCA-BEGIN\n\t# LLVM-MCA-BEGIN\nnop\n",
        "# LLVM-MCA-BEGIN a\nnop # LLVM-MCA-BEGIN a\n",
        "# LLVM-MCA-BEGIN a\n# LLVM-MCA-BEGIN b\nnop\n# LLVM-MCA-END\n# LLVM-MCA-END c\n",
        "# LLVM-MCA-RISCV-LMUL M1\n# LLVM-MCA-\nnop\n",
        "nop\nnop\n\tnonsense %eax\n",
    ],
)
def test_rejected_input_gets_llvm_mcas_messages(llvm, source, text):
    found, wanted = assert_same("znver", llvm.bin, [*ZEN, "-instruction-tables", source(text)], 1)
    assert found.messages == wanted.messages != ""


@pytest.mark.parametrize(
    "skip, status", [("none", 1), ("lack-sched", 1), ("parse-failure", 1), ("any", 0)]
)
def test_skipping(llvm, source, skip, status):
    path = source("nop\nnonsense\nvpaddd %zmm0, %zmm1, %zmm2\nincl %eax\n")
    flags = ["-instruction-tables", f"-skip-unsupported-instructions={skip}", path]
    found, wanted = assert_same("znver", llvm.bin, [*ZEN, *flags], status)
    assert set(wanted.messages.splitlines()) <= set(found.messages.splitlines())


@pytest.mark.parametrize(
    "model, cpu, triple, leader",
    [
        ("znver", ZEN, "x86_64-apple-macosx", "##"),
        ("exynos_m3", EXYNOS, "arm64-apple-macosx", ";"),
        ("exynos_m3", EXYNOS, "aarch64", "//"),
    ],
)
def test_each_triples_comments(llvm, source, model, cpu, triple, leader):
    path = source(f"nop\n\t{leader} LLVM-MCA-BEGIN\nret {leader} LLVM-MCA-END\nnop\n")
    flags = [f"-mtriple={triple}", cpu[1], "-instruction-tables", path]
    assert "nop" not in assert_same(model, llvm.bin, flags)[0].report


def compiled(path, triple, *options):
    command = [tool("clang-22"), f"--target={triple}", "-O2", "-g", "-S", "-ffreestanding"]
    subprocess.run([*command, *options, SAMPLE, "-o", path], check=True)
    return path


@pytest.mark.parametrize(
    "model, cpu, options",
    [
        *(("znver", [ZEN[0], f"-mcpu=znver{n}"], [f"-march=znver{n}"]) for n in (1, 2, 3, 4)),
        ("znver", ZEN, ["-masm=intel"]),
        ("exynos_m3", EXYNOS, ["-mcpu=exynos-m3"]),
        ("exynos_m3", ["-mtriple=arm64-apple-macosx12", EXYNOS[1]], ["-mcpu=exynos-m3"]),
    ],
)
def test_compiler_output(llvm, tmp_path, model, cpu, options):
    path = compiled(tmp_path / "a.s", cpu[0].partition("=")[2], *options)
    assert_same(model, llvm.bin, [*cpu, "-instruction-tables=full", "-show-encoding", path])


@pytest.mark.parametrize(
    "target, triple, cpu",
    [
        ("X86", "x86_64-unknown-linux-gnu", "sapphirerapids"),
        ("AArch64", "aarch64-unknown-linux-gnu", "neoverse-v2"),
        ("ARM", "armv8a-unknown-linux-gnueabihf", "cortex-a57"),
        ("ARM", "thumbv8.1m.main-unknown-none-eabihf", "cortex-m85"),
        ("RISCV", "riscv64-unknown-linux-gnu", "sifive-x280"),
        ("PPC", "powerpc64le-unknown-linux-gnu", "pwr9"),
    ],
)
def test_compiler_output_on_llvms_sources(tmp_path, target, triple, cpu):
    root, path = root_td(21, target), tmp_path / "a.s"
    compiled(path, triple, f"-march={cpu}" if target == "X86" else f"-mcpu={cpu}")
    flags = ["-instruction-tables=full", "-show-encoding", "-skip-unsupported-instructions=any"]
    assert_same(root, llvm21().bin, [f"-mtriple={triple}", f"-mcpu={cpu}", *flags, path])


def test_a_snapshot_and_an_imported_python_model(cli, tmp_path, source):
    root, llvm_bin = root_td(21, "AArch64"), llvm21().bin
    flags = [EXYNOS[0], "-mcpu=neoverse-n1", "-instruction-tables=full", source(AARCH64)]
    for name in ("a.json", "a.py"):
        run = cli("import", root, "--cpu", "neoverse-n1", "--llvm-bin", llvm_bin, "-o", name)
        assert run.returncode == 0, run.stderr
        assert_same(tmp_path / name, llvm_bin, flags)


def run_lines(folder):
    """The arguments of each RUN line that prints instruction tables."""
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        text = re.sub(r"\\\n\S+ RUN:", "", path.read_text(errors="replace"))
        for line in re.findall(r"RUN: llvm-mca ([^|\n]*-instruction-tables(?!=none)[^|\n]*)", text):
            line = re.sub(r"%[pS]", str(path.parent), line.replace("%s", str(path)))
            yield [each for each in shlex.split(line) if each not in ("<", "2>&1")]


@pytest.mark.parametrize("target", ["X86", "AArch64", "ARM", "RISCV"])
def test_llvms_own_tests(target):
    """They may be of another release, so what LLVM 21 cannot take is skipped by both."""
    root, llvm_bin = root_td(21, target), llvm21().bin
    if not (folder := Path(os.environ.get("SCHEDPRED_MCA_TESTS", "/nonexistent"), target)).is_dir():
        pytest.skip("needs LLVM's test/tools/llvm-mca in $SCHEDPRED_MCA_TESTS")
    compared = 0
    for arguments in run_lines(folder):
        arguments.append("-skip-unsupported-instructions=any")
        if theirs(llvm_bin, arguments).status == 0:
            assert_same(root, llvm_bin, arguments)
            compared += 1
    assert compared >= 10
