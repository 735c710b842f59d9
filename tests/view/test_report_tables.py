"""The page's instruction tables, machines and fusions, and `diff --format html`."""

# ruff: noqa: RUF001 (the page's own signs)
import base64
import gc
import gzip
import json
import re
from pathlib import Path

import pytest

from schedpred.check import check_model
from schedpred.frontend.loading import load_model
from schedpred.sema.resolver import ClassTree
from schedpred.view.report import report
from support.libllvm import root_td
from support.manual import commit_all
from support.models import save

WIDE = "cpu=wide&opcode=div,xor,loadadd,fadd"


@pytest.fixture(scope="module")
def root(copy_of_trio):
    return copy_of_trio()


@pytest.fixture(scope="module")
def trio(write_report, root):
    return write_report(root)


def unpacked(path):
    blocks = re.findall(r'id="block-[^"]*">([^<]*)<', path.read_text())
    return "".join(gzip.decompress(base64.b64decode(each)).decode() for each in blocks)


def figures(reader):
    """Without the examples. Generic opcodes are in every target."""
    return [[row[0], *row[2:]] for row in reader.grid if not row[0].startswith("G_")]


def test_one_cpu_has_its_figures_and_a_heat_map(reader, trio):
    ports = ["WideLoad ×2", "WideMemory ×2", "WideP0", "WideP1", "WideP2"]
    assert figures(reader.visit(trio, WIDE)) == [
        ["Opcode", "Lat", "µops", "RThr", *ports],
        ["DIV", "12", "2", "8.00", "", "", "8.5", ".5", ""],
        ["FADD", "2", "1", "0.50", "", "", ".5", ".5", ""],
        ["LOADADD", "5", "2", "0.50", ".5", ".5", ".33", ".33", ".33"],
        ["XOR", "0–1", "1", "0.25–1.00", "", "", ".33", ".33", ".33"],
    ]
    shades = reader.page.locator("td.port:not(:empty)").evaluate_all(
        "(cells) => Object.fromEntries(cells.map((c) => [c.textContent, "
        "Number(getComputedStyle(c).backgroundColor.match(/\\d+/)[0])]))"
    )
    assert shades["8.5"] < shades[".5"] < 255


def test_a_heading_sorts_and_rows_without_figures_come_last(reader, trio):
    reader.visit(trio, "cpu=wide").page.get_by_role("columnheader", name="Lat").click()
    assert reader.opcodes[:4] == ["DIV", "LOADADD", "LOAD", "MULH"]
    reader.page.get_by_role("columnheader", name="Lat").click()
    assert reader.opcodes[:2] == ["ADD", "AND"]
    reader.page.get_by_role("columnheader", name="WideP1").click()
    assert reader.opcodes[:4] == ["FMUL", "MADD", "MUL", "MULH"]


def test_two_cpus_show_only_the_rows_that_differ(reader, trio):
    reader.visit(trio, "opcode=add").page.get_by_role("button", name="Slim").click()
    reader.page.get_by_role("button", name="Wide").click()
    assert len(reader.opcodes) > 4
    reader.tick("Only rows that differ")
    assert [row[:7] for row in figures(reader)[1:]] == [
        ["ADD", "1", "1", "0.50", "1", "1", "0.33"],
        ["FADD", "–", "–", "–", "2", "1", "0.50"],
        ["LOADADD", "4", "2", "1.00", "5", "2", "0.50"],
        ["MADD", "5", "1", "2.00", "3", "1", "1.00"],
    ]
    assert reader.page.locator("tr[data-row='0'] .differs").all_inner_texts() == ["0.50", "0.33"]
    reader.page.get_by_role("button", name="Wide").click()
    reader.open("FADD", 2)
    assert "slim cannot run it: it needs HasFloat." in reader.pane
    reader.tick("Only what the CPUs can run")
    assert "FADD" not in reader.opcodes


def test_a_figure_opens_its_records_and_their_lines_within_the_tree(reader, trio, root):
    reader.visit(trio, WIDE).open("DIV", 2)
    assert "Takes WideP0[8], WideP01 Pressure WideP0 8.50 WideP1 0.50" in reader.pane
    lines = root.with_name("TrioSchedWide.td").read_text().splitlines()
    places = reader.page.locator(".records .place").all_text_contents()
    quoted = reader.page.locator(".records .marked").all_text_contents()
    assert quoted == [
        "def : InstRW<[WideWriteDiv], (instrs DIV)>;",
        "def WideWriteDiv : SchedWriteRes<[WideP0, WideP01]> {",
    ]
    assert places == [
        f"lib/Target/Trio/TrioSchedWide.td:{lines.index(f'  {q}') + 1}" for q in quoted
    ]
    assert "private" not in trio.read_text() + unpacked(trio)
    reader.type("CPU", "old")
    reader.open("DIV", 2)
    assert "itinerary IIC_Mul: 1 micro-op lib/Target/Trio/TrioSchedOld.td:9" in reader.pane


def test_a_snapshots_page_names_lines_and_quotes_none(reader, cli, write_report, root, tmp_path):
    assert cli("import", root, "-o", "trio.json").returncode == 0
    path = write_report(tmp_path / "trio.json", cpu=["wide"])
    reader.visit(path, "opcode=div").open("DIV", 2)
    assert "TrioSchedWide.td:" in reader.pane
    assert reader.page.locator(".source").count() == 0
    assert reader.page.locator("#chips button").all_inner_texts() == ["Wide"]


def test_a_written_page_keeps_no_models_classes_in_memory(root):
    def trees():
        gc.collect()
        return sum(type(each) is ClassTree for each in gc.get_objects())

    model = load_model(root)
    checked = check_model(model)
    before = trees()
    report(model, str(root), checked)
    assert trees() < before


def test_a_machine_has_its_parameters_and_a_picture_of_its_ports(reader, trio):
    page = reader.visit(trio, "tab=Machines&cpu=wide").page
    assert reader.text(".parameters").endswith("Wide 4 64 0 4 10 10")
    groups = page.locator(".ports tr:has(.dot)").evaluate_all(
        "(rows) => rows.map((row) => "
        "[row.textContent, ...[...row.querySelectorAll('.dot')].map((dot) => dot.ariaLabel)])"
    )
    assert groups == [
        ["WideP01", "WideP0", "WideP1"],
        ["WideP012 BufferSize 32", "WideP0", "WideP1", "WideP2"],
        ["parts of WideMemory BufferSize 16", "WideLoad"],
    ]
    reader.follow("WideP0")
    assert reader.opcodes[:2] == ["DIV", "SHL"]


def test_fusions_are_listed_for_the_chosen_cpus(reader, write_report, llvm):
    path = write_report(Path(__file__).parents[1] / "data" / "duo" / "Duo.td")
    page = reader.visit(path, "tab=Fusions&cpu=small").page
    assert page.locator(".card h2").all_text_contents() == [
        "TuneConstant DuoFusions.td:5",
        "TuneExtend DuoFusions.td:8",
    ]
    reader.type("Opcode", "lui")
    assert "First LUI Second ADDI" in reader.text(".card")
    reader.follow("DuoFusions.td:5")
    assert "def TuneConstant : SimpleFusion" in reader.pane


def test_a_narrow_window_says_that_more_columns_follow(reader, trio):
    page = reader.visit(trio, "cpu=old+slim+wide&open=DIV&on=WideModel", width=1024).page
    page.locator("#grid").evaluate("(grid) => grid.scrollTo(0, 0)")
    more = page.get_by_role("button", name=re.compile("more column"))
    assert more.is_visible()
    assert not reader.cut_texts("#grid thead span")
    assert page.locator(".place span").evaluate_all(
        "(parts) => parts.length > 0 && parts.every((part) => part.getClientRects().length === 1)"
    )
    for _ in range(2):
        said = more.inner_text()
        more.click()
        page.get_by_role("button", name=said, exact=True).wait_for(state="hidden")
    assert not more.is_visible()
    last = page.get_by_role("columnheader", name="WideP2").bounding_box()
    assert last["x"] + last["width"] <= page.locator("#pane").bounding_box()["x"]


def diff_page(cli, tmp_path, *arguments, exits=1):
    result = cli("diff", *arguments, "--format", "html")
    assert (result.returncode, result.stderr) == (exits, "")
    (path := tmp_path / "diff.html").write_text(result.stdout)
    return path


def test_a_diff_shows_old_against_new(reader, cli, copy_of_trio, tmp_path):
    root = copy_of_trio()
    commit_all(root.parents[4])
    wide = root.with_name("TrioSchedWide.td")
    text = wide.read_text().replace("Latency = 12", "Latency = 14").replace("[XOR],", "[XOR, SUB],")
    wide.write_text(text.replace("ReadLate, 2", "ReadLate, 3"))
    path = diff_page(cli, tmp_path, "--model", root, "--base", "HEAD")
    assert "private" not in path.read_text() + unpacked(path)

    assert "WideWriteDiv: 1 opcode lib/Target/Trio/TrioSchedWide.td:32" in (
        reader.visit(path).text("#sheet")
    )
    reader.type("Opcode", "div")
    assert reader.text(".card").count("latency 12 -> 14") == 1
    reader.follow("DIV")
    assert reader.pane.startswith("DIV on WideModel old: WideModel Latency 12")
    reader.type("Opcode", "")
    reader.tab("Instructions")
    assert [row[:7] for row in figures(reader)[1:]] == [
        ["DIV", "12", "2", "8.00", "14", "2", "8.00"],
        ["LOADADD", "5", "2", "0.50", "5", "2", "0.50"],
    ]
    reader.open("DIV", 2)
    old, new = reader.pane.split("new: WideModel")
    assert "Latency 12" in old and "let Latency = 12;" in old
    assert "Latency 14" in new and "let Latency = 14;" in new
    reader.tab("isZeroIdiom")
    assert reader.grid == [["Opcode", "Wide (old) 1", "Wide (new) 2"], ["SUB", "✕", "◐"]]


def test_each_side_of_a_diff_quotes_its_own_instruction(reader, cli, root, copy_of_trio, tmp_path):
    before = "def MUL : Inst<IIC_Mul>, Sched<[WriteMul]>;"
    after = before.replace("WriteMul", "WriteALU")
    (new := copy_of_trio()).write_text(root.read_text().replace(before, after))
    reader.visit(diff_page(cli, tmp_path, root, new), "tab=Instructions&cpu=wide&differ=1")
    reader.open("MUL", 2)
    reader.settled()
    quoted = reader.page.locator(".records li:first-child .source").all_text_contents()
    assert quoted == [before, after]


def test_the_keys_work_after_the_open_cells_column_has_gone(reader, trio):
    reader.visit(trio, WIDE).open("DIV", 9)
    reader.tab("isZeroIdiom")
    reader.page.locator("#grid").press("s")
    assert reader.page.locator("[aria-sort]").inner_text() == "Opcode"


def test_side_by_side_only_the_ports_in_use_have_columns(reader, trio):
    head, row = figures(reader.visit(trio, "cpu=slim+wide&opcode=mulh"))
    assert dict(zip(head[7:], row[7:], strict=True)) == {"SlimLong": "2", "WideP1": "1"}


def test_what_a_cpu_cannot_run_is_what_diff_and_check_say(reader, write_report, root, tmp_path):
    meanings = save(tmp_path / "meanings.py", 'meanings = Meanings(needs={"MULH": "float"})')
    path = write_report(root, meanings=meanings)
    assert reader.visit(path, "cpu=slim&opcode=mul&runs=1").opcodes[0] == "MUL"
    assert "MULH" not in reader.opcodes
    reader.visit(path, "cpu=slim&open=MULH&on=SlimModel")
    assert "slim cannot run it: it needs +float." in reader.pane


def test_a_diffs_words_and_its_table_round_alike(reader, cli, root, copy_of_trio, tmp_path):
    wide = (new := copy_of_trio()).with_name("TrioSchedWide.td")
    wide.write_text(wide.read_text().replace("IssueWidth = 4", "IssueWidth = 8"))
    reader.visit(diff_page(cli, tmp_path, root, new), "opcode=sub&differ=1")
    assert "RThroughput 0.25 -> 0.13" in reader.text("#sheet")
    reader.tab("Instructions")
    assert figures(reader)[1][3:7:3] == ["0.25–1.00", "0.13–1.00"]


def test_a_diff_shows_the_tables_of_a_model_that_it_adds(reader, cli, root, copy_of_trio, tmp_path):
    lines = (old := copy_of_trio()).read_text().splitlines(keepends=True)
    old.write_text("".join(each for each in lines if "Slim" not in each))
    reader.visit(diff_page(cli, tmp_path, old, root), "tab=Instructions&opcode=madd&differ=1")
    assert figures(reader)[1] == ["MADD", "", "", "", "5", "1", "2.00", "2"]
    reader.open("MADD", 5)
    assert "old: no model This side has no such CPU. new: SlimModel Latency 5" in reader.pane


def test_a_diff_of_two_cpus_and_of_nothing(reader, cli, root, tmp_path):
    path = diff_page(cli, tmp_path, "--model", root, "--cpu", "slim", "--cpu", "wide")
    reader.visit(path, "tab=Instructions&cpu=slim&opcode=madd&differ=1")
    assert figures(reader)[1][:7] == ["MADD", "5", "1", "2.00", "3", "1", "1.00"]
    assert "No change" in reader.visit(diff_page(cli, tmp_path, root, root, exits=0)).text("#sheet")


@pytest.fixture(scope="module")
def x86(write_report):
    return write_report(root_td(21, "X86"))


def test_llvm_21s_x86_has_the_figures_of_eval(reader, x86, cli):
    assert x86.stat().st_size < 5_000_000
    assert str(root_td(21, "X86").parents[3]) not in unpacked(x86)
    head, *rows = reader.visit(x86, "cpu=skylake&opcode=vpmulldYrm,imul64rm").grid
    rows = [row for row in rows if row[0] in ("VPMULLDYrm", "IMUL64rm")]
    code = "".join(f"{row[1]}\n" for row in rows)
    options = ["--model", root_td(21, "X86"), "--cpu", "skylake", "--json"]
    answers = [json.loads(line) for line in cli("eval", *options, input=code).stdout.splitlines()]
    assert len(rows) == 2
    for row, answer in zip(rows, answers, strict=True):
        assert [row[0], *map(float, row[2:5])] == [
            answer[field] for field in ("opcode", "latency", "uops", "rthroughput")
        ]
        pressure = {port: float(n) for port, n in zip(head[5:], row[5:], strict=True) if n}
        assert pressure == pytest.approx(answer["pressure"], abs=0.005)


def test_llvm_21s_x86_shows_gaps_in_the_zero_idioms(reader, x86):
    head, *rows = reader.visit(x86, "tab=isZeroIdiom&opcode=vpcmpgt").grid
    assert not any(row[head.index("AlderlakeP none")] for row in rows)
    reader.open("VPCMPGTQYrr", head.index("Haswell 36"))
    assert "False: no class lists it" in reader.pane
    reader.open("VPCMPGTDYrr", head.index("Haswell 36"))
    assert "VPCMPGTDYrr" in reader.text(".marked")
    reader.type("Opcode", "")
    reader.type("CPU", "znver3 znver4")
    reader.tick("Only rows with ✕")
    assert reader.text("#status").startswith("48 rows.")


def test_llvm_21s_ldmda_has_nine_outcomes(reader, write_report):
    path = write_report(root_td(21, "ARM"), cpu=["cortex-a9"])
    reader.visit(path, "opcode=ldmda").open("LDMDA", 2)
    assert "9 outcomes" in reader.pane
    assert reader.page.locator("#pane details").count() == 9
    assert reader.tab_stops("#pane") < 15
    reader.page.locator("#pane summary").first.click()
    reader.page.locator("#pane dl").wait_for()
    assert "Latency 3 (by result: 3, 3, 1, 0)" in reader.pane


def test_llvm_21s_riscv_has_whole_headings_in_a_narrow_window(reader, write_report):
    reader.visit(write_report(root_td(21, "RISCV")), width=1024)
    assert len(set(reader.grid[0])) == len(reader.grid[0]) > 20
    assert not reader.cut_texts("#grid thead span")
    assert "more columns" in reader.text("#more")
