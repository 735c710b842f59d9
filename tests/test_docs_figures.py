"""The manual's limits and JSON are those of the code, and the README's figures have a source."""

import json
import re
from pkgutil import resolve_name

import pytest

from schedpred.decode.llvm_mc import limits_for
from support.manual import block, text_of

# The page, its words, and the constants that they state.
LIMITS = [
    ("eval.md", "A line | {mib}; ", "decode.source:MAX_LINE"),
    ("eval.md", "; {n} characters of assembly", "decode.described:MAX_LINE"),
    ("eval.md", "Assembly | {n} lines", "decode.asm:MAX_LINES"),
    ("eval.md", "Hex | {mib}", "decode.hexadecimal:MAX_BYTES"),
    ("eval.md", "MIR | {n} lines", "decode.mir:MAX_FUNCTION_LINES"),
    ("eval.md", "; {n} operands and", "decode.mir_instruction:MAX_OPERANDS"),
    ("eval.md", "and {n} levels of brackets", "decode.mir_instruction:MAX_NESTING"),
    ("eval.md", "An MCInst | {n} operands", "decode.mcinst:MAX_OPERANDS"),
    ("eval.md", "Everywhere, {n} times as long", "support.llvm_tools:WALL_TIME_FACTOR"),
    ("eval.md", "than {n} CPUs, those that agree", "cli.columns:MAX_COLUMNS"),
    ("language.md", "calls | {n} levels", "language.node:MAX_DEPTH"),
    ("language.md", "with repeats | {n} |", "language.node:MAX_CONDITION_SIZE"),
    ("language.md", "mask bit | {n};", "sema.validate:MAX_OPERAND_INDEX"),
    ("language.md", "; {n} |\n| Combinations", "sema.validate:MAX_MASK_BIT"),
    ("language.md", "expands to | {n};", "sema.resolver:MAX_LEAVES"),
    ("language.md", "; {n} |\n", "sema.definitions:MAX_WRITES"),
    ("tablegen.md", "a snapshot | {mib}", "frontend.td.sources:MAX_SOURCE_BYTES"),
    ("tablegen.md", "a snapshot | {mib}", "frontend.snapshot:MAX_BYTES"),
    ("tablegen.md", "record | {mib}", "frontend.td.records:MAX_RECORD_BYTES"),
    ("tablegen.md", "a value | {n} levels", "frontend.td.values:MAX_NESTING"),
    ("tablegen.md", "registers | {n} |", "frontend.td.sets:MAX_SEQUENCE"),
    ("tablegen.md", "up to {n} imports", "frontend.td.cache:MAX_ENTRIES"),
    ("tablegen.md", "imports and {mib}", "frontend.td.cache:MAX_BYTES"),
    ("tablegen.md", "more than {n} CPUs' files", "frontend.td.incremental.update:MAX_UNITS"),
    ("targets.md", "has {n} values at most", "isa.flattening:MAX_STEPPED_VALUES"),
]


@pytest.mark.parametrize(("page", "words", "constant"), LIMITS)
def test_a_limit_is_that_of_the_code(page, words, constant):
    value = resolve_name(f"schedpred.{constant}")
    assert words.format(n=f"{value:,}", mib=f"{value >> 20:,} MiB") in text_of(page)


def test_the_limits_of_llvm_mc():
    page, base, more = text_of("eval.md"), limits_for(0), limits_for(50_000)
    output, memory = (more.output - base.output) // 50_000, (more.memory - base.memory) // 50_000
    assert re.search(rf"output \| {base.output >> 20} MiB, .* {output} times the input", page)
    assert f"| {base.memory >> 20} MiB and {memory} times the input; " in page
    assert (
        f"{base.cpu_seconds} s and {more.cpu_seconds - base.cpu_seconds} s for each 50 kB" in page
    )


@pytest.mark.parametrize(
    ("job", "rows"),
    [
        ("`diff --base HEAD`", r"^\| (?:X86|AArch64|RISC-V|ARM) \|[^|]*\| [\d.]+ s, ([\d.]+x)"),
        ("`mca`", r"^\| 500,000 lines of X86 \|.*? ([\d.]+x) \|"),
        ("`eval --summary`", r"^\| --summary, 500,000 lines \|.*llvm-mca.*? ([\d.]+x) \|"),
        ("`emit --model znver`", r"^\| `emit --model znver`.*? ([\d.]+x) \|"),
        ("The emitted", r"^\| `isDependencyBreaking`.*? ([\d.]+x) \|"),
    ],
)
def test_the_readme_repeats_the_benchmarks(job, rows):
    (row,) = re.findall(rf"^\| {job}.*", text_of("README.md"), re.M)
    measured = re.findall(rows, text_of("benchmarks.md"), re.M)
    if " to " in row:
        measured.sort(key=lambda ratio: float(ratio.removesuffix("x")))
        measured = [measured[0], measured[-1]]
    assert measured and re.findall(r"[\d.]+x", row) == measured


def test_the_readme_repeats_the_count_of_faults():
    page, readme = (" ".join(text_of(each).split()) for each in ("llvm-faults.md", "README.md"))
    cells = re.findall(r"(?<=\| )\d+(?= \|)", page)
    total = f"gives {sum(map(int, cells))} errors and warnings"
    assert total in page and total in readme
    real, sample = map(int, re.search(r"(\d+) of the (\d+) are real", page).groups())
    assert f"sample of {sample}, [{real} are real" in readme
    assert len(re.findall(r"\| \w+\.td:\d+ \|", page)) == sample - real


def test_the_json_of_diff_has_the_fields_that_it_shows(cli):
    shown = json.loads(block("diff.md", '{"changes"'))
    run = cli("diff", "-m", "znver", "--cpu", "znver3", "--cpu", "znver4", "--format", "json")
    printed = json.loads(run.stdout)
    assert printed.keys() == shown.keys()
    hook = next(each for each in printed["changes"] if each["kind"] == "hook")
    assert hook.keys() == shown["changes"][0].keys()
    assert printed["models"][0].keys() == shown["models"][0].keys()
