"""schedpred report, driven in headless Chromium."""

import json

import pytest
from playwright.sync_api import sync_playwright

from schedpred.cli.commands import report
from schedpred.frontend.loading import load_model
from schedpred.view.matrices import matrices
from support.libllvm import root_td, tool
from support.models import save

MODEL = """
    Same = CheckSameRegOperand(1, 2)
    def zeroing(opcodes):
        return IsZeroIdiomFunction([DepBreakingClass(opcodes, Same)])
    arms = [
        SchedVar(Same, SchedWriteRes("Free", latency=0)),
        SchedVar(Same, SchedWriteRes("Unreached")),
        SchedVar(NoSchedPred, SchedWriteRes("Usual")),
    ]
    kinds = IsZeroIdiomFunction([
        DepBreakingClass("XOR32rr", Same),
        DepBreakingClass("SUB32rr"),
        DepBreakingClass("PXORrr", CheckFunctionPredicate("f", "g")),
        DepBreakingClass("XORPSrr", FalsePred),
    ])
    rule = InstRW(SchedWriteVariant("V", arms), "XOR32rr")
    model = Model("X86", [
        SchedMachineModel("AlderModel", "alderlake"),
        SchedMachineModel("HaswellModel", "haswell", [zeroing("XOR32rr")]),
        SchedMachineModel("SkylakeModel", "skylake", [zeroing("XOR32rr SUB32rr")]),
        SchedMachineModel("ZenModel", "znver4", [kinds, rule]),
    ])
"""


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=tool("chromium"), args=quiet)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, tmp_path, monkeypatch):
    """Writes a model's report and opens it. The page must load nothing else and raise nothing."""
    context = browser.new_context(viewport={"width": 1400, "height": 850}, offline=True)
    trouble = []
    monkeypatch.chdir(tmp_path)

    def open_report(model):
        path = tmp_path / "report.html"
        report.run(str(model), path)
        page = context.new_page()
        page.on("request", lambda asked: asked.url == path.as_uri() or trouble.append(asked.url))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.goto(path.as_uri())
        return page

    yield open_report
    context.close()
    assert not trouble


@pytest.fixture
def page(visit, tmp_path):
    return visit(save(tmp_path / "m.py", MODEL))


def grid(page):
    """The text of the cells that can be seen, row by row."""
    return page.evaluate(
        """() => {
            const seen = (elements) => [...elements].filter((each) => each.checkVisibility());
            const texts = (row) => seen(row.cells).map((cell) => cell.textContent);
            return seen(document.querySelectorAll("tr")).map(texts);
        }"""
    )


def detail(page):
    return " ".join(page.locator("#detail").inner_text().split())


def test_signs_and_words_tell_the_cells_apart_without_colour(page):
    assert grid(page) == [
        ["Opcode", "Alder none", "Haswell 1", "Skylake 2", "Zen 4"],
        ["PXORrr", "", "", "", "?"],
        ["SUB32rr", "", "✕", "◐", "●"],
        ["XOR32rr", "", "◐", "◐", "◐"],
        ["XORPSrr", "", "", "", "○"],
    ]
    assert "gradient" in page.evaluate(
        "getComputedStyle(document.querySelectorAll('col')[1]).backgroundImage"
    )


def test_a_cell_opens_its_condition_and_source_line(page):
    page.get_by_role("row", name="XOR32rr").locator("td").last.click()
    assert detail(page).startswith(
        "isZeroIdiom: XOR32rr on ZenModel true, freeing all explicit inputs "
        "when operands 1 and 2 are the same register Same at m.py:12"
    )
    assert page.locator(".marked").inner_text() == 'DepBreakingClass("XOR32rr", Same),'
    page.get_by_role("tab", name="Variants").click()
    page.get_by_role("row", name="XOR32rr").locator("td").last.click()
    assert "Free (latency 0, 1 micro-op) when operands 1 and 2" in detail(page)
    assert "Usual (latency 1, 1 micro-op) otherwise" in detail(page)


def test_the_filters_find_opcodes_and_cpus_that_share_a_model(page):
    page.get_by_role("searchbox", name="CPU").fill("Raptorlake, knl")
    assert grid(page)[0] == ["Opcode", "Alder none", "Haswell 1"]
    assert "raptorlake: AlderModel. knl: HaswellModel." in page.get_by_role("status").inner_text()
    page.get_by_role("searchbox", name="Opcode").fill("32")
    assert grid(page)[1:] == [["SUB32rr", "", "✕"], ["XOR32rr", "", "◐"]]
    page.get_by_role("checkbox").check()
    assert grid(page)[1:] == [["SUB32rr", "", "✕"]]
    page.get_by_role("searchbox", name="CPU").fill("nothing")
    assert grid(page) == [["Opcode"]]


def test_it_works_from_the_keyboard(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("/", "3", "2", "Tab", "Tab", "Tab", "ArrowRight", "ArrowRight")
    assert page.get_by_role("tab", selected=True).inner_text() == "Variants 1"
    press("ArrowLeft", "ArrowLeft", "Tab")
    assert detail(page).startswith("isZeroIdiom: SUB32rr on AlderModel False")
    press("End", "ArrowLeft", "ArrowDown")
    assert "XOR32rr on SkylakeModel true, freeing" in detail(page)
    press("PageUp")
    assert detail(page).startswith("isZeroIdiom: SkylakeModel SkylakeModel 1 CPU: skylake")


def test_the_findings_are_those_of_check(page, cli):
    findings = json.loads(cli("check", "--model", "m.py", "--format", "json").stdout)["findings"]
    assert "dead-arm" in {each["rule"] for each in findings}
    shown = page.locator("#findings summary:visible")
    assert shown.all_text_contents() == [
        f"{each['severity']} {each['rule']} {each['message']}" for each in findings
    ]
    page.get_by_role("searchbox", name="CPU").fill("skylake")
    assert not any("dead-arm" in text for text in shown.all_text_contents())


def test_light_and_dark(page):
    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        return page.evaluate(
            """["color", "backgroundColor"].map((property) =>
                Number(getComputedStyle(document.body)[property].match(/\\d+/)[0]))"""
        )

    (light_text, light_page), (dark_text, dark_page) = brightness("light"), brightness("dark")
    assert max(light_text, dark_page) < 50 < 200 < min(light_page, dark_text)


def test_text_from_the_model_stays_text(visit, tmp_path):
    text = """</template></script></title>"'><img src=x onerror=alert(1)>"""
    text += "<script>alert(2)</script><!--&lt;{{7*7}}"
    body = f"""
        text = {text!r}
        arms = [
            SchedVar(CheckNonPortable({text!r}).named(text), SchedWriteRes(text + "1")),
            SchedVar(CheckNonPortable(text), SchedWrite(text + "2")),
        ]
        rule = InstRW(SchedWriteVariant(text, arms), "NOOP")
        model = Model("X86", [SchedMachineModel(text, "znver3", [rule])])
    """
    page = visit(save(tmp_path / "<img src=x>'&.py", body))
    page.locator("td").click()
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1
    assert page.title().startswith("<img src=x>'&.py")
    assert grid(page)[0][1] == f"{text} 1"
    assert detail(page).startswith(f"Variants: NOOP on {text} Through {text} {text}1")
    assert repr(text) in page.locator(".marked").first.inner_text()
    assert text in page.locator("#findings").text_content()


def test_a_default_that_can_hold_has_a_row(visit, tmp_path):
    body = """
        hook = STIPredicateDecl("isShort", CheckNumOperands(1))
        model = Model("X86", [SchedMachineModel("M", "znver3")], hooks=[hook])
    """
    page = visit(save(tmp_path / "m.py", body))
    page.get_by_role("row", name="any other opcode").locator("td").click()
    assert "true by default when the operand count is 1" in detail(page)


def test_a_model_without_cpus_has_a_page(visit, tmp_path):
    assert grid(visit(save(tmp_path / "m.py", 'model = Model("X86")'))) == [["Opcode"]]


def test_the_command_writes_the_page_and_spares_the_model(cli, tmp_path):
    path = save(tmp_path / "m.py", MODEL)
    result = cli("report", "--model", path, "-o", "out.html")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert "dead-arm" in (tmp_path / "out.html").read_text()
    assert cli("report", "--model", path, "-o", path).returncode == 2
    assert "SchedVar" in path.read_text()


@pytest.mark.parametrize("name", ["znver", "exynos_m3"])
def test_a_cell_is_filled_just_where_the_model_has_a_rule(name):
    model = load_model(name)
    *hooks, variants = matrices(model, model.sched_models)
    for column, sched_model in enumerate(model.sched_models):
        for matrix in hooks:
            filled = {row.opcode for row in matrix.rows if row.cells[column]}
            assert filled == model.hook_opcodes(matrix.title, sched_model)
        assert {row.opcode for row in variants.rows if row.cells[column]} == set(
            sched_model.variant_trees
        )


def test_llvm_21s_x86_shows_alder_lakes_empty_column(visit, tmp_path):
    page = visit(root_td(21, "X86"))
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    heading = page.get_by_role("columnheader", name="AlderlakeP none")
    assert heading.bounding_box()["x"] < 400
    head, *rows = grid(page)
    assert len(rows) > 100
    assert not any(row[head.index("AlderlakeP none")] for row in rows)
    haswell = head.index("Haswell 36")
    page.get_by_role("row", name="VPCMPGTQYrr").locator("td, th").nth(haswell).click()
    assert "False: no class lists it" in detail(page)
    page.get_by_role("row", name="VPCMPGTDYrr").locator("td, th").nth(haswell).click()
    assert "VPCMPGTDYrr" in page.locator(".marked").inner_text()
    assert "missing-idioms" in page.locator("#findings").inner_text()
