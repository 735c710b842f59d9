"""The page of `report`: hooks, variants and findings, its address, and its keys."""

# ruff: noqa: RUF001 (the page's own signs)
import json

import pytest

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
    beyond = CheckImmOperand(9, 1) | CheckImmOperand(2, 1)
    many = IsDepBreakingFunction([DepBreakingClass(instregex("ADD(8|16|32|64)r[ir]"), beyond)])
    model = Model("X86", [
        SchedMachineModel("AlderModel", "alderlake", [many]),
        SchedMachineModel("HaswellModel", "haswell", [zeroing("XOR32rr")]),
        SchedMachineModel("SkylakeModel", "skylake", [zeroing("XOR32rr SUB32rr")]),
        SchedMachineModel("ZenModel", "znver4", [kinds, rule]),
    ])
"""

# As LDMDA on the Cortex-A9, two variants test one expression: 9 of the 81 pairs of arms can happen.
CROWDED = """
    def variant(name, write):
        tests = {n: SchedPredicate(f"(TII->words(*MI) + 1) / 2 == {n}") for n in range(1, 10)}
        return SchedWriteVariant(name, [SchedVar(tests[n], write(f"{name}{n}", n)) for n in tests])
    unit, other = ProcResource("Unit", 2), ProcResource("Other", 1)
    groups = [ProcResGroup(f"GroupOfTheSameUnits{n}", [unit, other]) for n in range(12)]
    def slow(name, n):
        cycles = [3 + 250 * n]
        return SchedWriteRes(name, resources=[unit], latency=1000 + n, release_at_cycles=cycles)
    writes = [variant("A", lambda name, n: SchedWriteRes(name, latency=n)), variant("B", slow)]
    own = [InstRW(writes, "MUL32r"), *groups]
    model = Model("X86", [
        SchedMachineModel(f"ALongNameThatDiffersOnlyAtItsEnd{n}Model", cpu, own, issue_width=4)
        for n, cpu in enumerate(["btver2", "haswell", "skylake", "atom", "znver1"])
    ])
"""


@pytest.fixture(scope="module")
def crowded(write_report, tmp_path_factory):
    return write_report(save(tmp_path_factory.mktemp("model") / "m.py", CROWDED))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save(tmp_path_factory.mktemp("model") / "m.py", MODEL)


@pytest.fixture(scope="module")
def path(write_report, model):
    return write_report(model)


@pytest.fixture
def idioms(reader, path):
    return reader.visit(path, "tab=isZeroIdiom")


def test_signs_and_words_tell_the_cells_apart_without_colour(idioms):
    assert idioms.grid == [
        ["Opcode", "Alder none", "Haswell 1", "Skylake 2", "Zen 4"],
        ["PXORrr", "", "", "", "?"],
        ["SUB32rr", "", "✕", "◐", "●"],
        ["XOR32rr", "", "◐", "◐", "◐"],
        ["XORPSrr", "", "", "", "○"],
    ]
    assert "gradient" in idioms.page.evaluate(
        "getComputedStyle(document.querySelectorAll('col')[1]).backgroundImage"
    )


def test_a_cell_opens_its_condition_and_source_line(idioms):
    idioms.open("XOR32rr", 4)
    assert (
        "true, freeing all explicit inputs when operands 1 and 2 are the same register "
        "Same at m.py:12"
    ) in idioms.pane
    assert idioms.text(".marked") == 'DepBreakingClass("XOR32rr", Same),'


def test_the_filters_find_opcodes_and_cpus_that_share_a_model(idioms):
    idioms.type("CPU", "Raptorlake, knl skylake")
    assert idioms.grid[0] == ["Opcode", "Alder none", "Haswell 1", "Skylake 2"]
    assert "raptorlake: AlderModel. knl: HaswellModel." in idioms.text("#status")
    idioms.type("Opcode", "subl")
    assert idioms.grid[1:] == [["SUB32rr", "", "", "◐"]]


def test_gaps_and_differences_are_among_the_chosen_cpus(idioms):
    idioms.type("CPU", "skylake znver4")
    idioms.tick("Only rows with ✕")
    assert idioms.grid[1:] == [["PXORrr", "✕", "?"], ["XORPSrr", "✕", "○"]]
    idioms.page.get_by_role("checkbox", name="Only rows with ✕").uncheck()
    idioms.tick("Only rows that differ")
    assert idioms.opcodes == ["PXORrr", "SUB32rr", "XORPSrr"]


def test_the_view_survives_a_reload_and_back(idioms, path):
    def view():
        ticked = idioms.page.get_by_role("checkbox", name="Only rows with ✕").is_checked()
        return idioms.settled().grid, idioms.pane, ticked

    page = idioms.page
    idioms.type("CPU", "haswell znver4")
    before = view()
    idioms.tick("Only rows with ✕")
    idioms.open("SUB32rr", 2)
    chosen = view()
    assert chosen[1].startswith("isZeroIdiom: SUB32rr on ZenModel")
    assert len(chosen[0]) < len(before[0])
    page.reload()
    assert view() == chosen
    page.goto("about:blank")
    page.go_back()
    assert view() == chosen
    page.go_back()
    page.go_back()
    assert view() == before
    page.go_forward()
    page.go_forward()
    assert idioms.visit(path, page.url.partition("#")[2]) and view() == chosen


def test_an_address_that_names_nothing_opens_the_first_tab(reader, path):
    reader.visit(path, "tab=x&open=constructor&on=y&sort=z&figure=toString&source=9:x&finding=1")
    assert reader.page.get_by_role("tab", selected=True).inner_text().startswith("Instructions")
    assert reader.pane is None


def test_the_pane_follows_its_cell_or_closes(idioms):
    idioms.open("XOR32rr", 4)
    idioms.tab("Variants")
    assert idioms.pane.startswith("XOR32rr on ZenModel")
    assert "2 outcomes" in idioms.pane
    assert "latency 0, 1 micro-op when operands 1 and 2 are the same register" in idioms.pane
    idioms.page.locator("#pane").evaluate("(pane) => pane.scrollTo(0, 80)")
    assert idioms.page.locator("#pane").evaluate("(pane) => pane.scrollTop") == 80
    idioms.tab("Instructions")
    assert idioms.pane.startswith("XOR32rr on ZenModel")
    assert idioms.page.locator("#pane").evaluate("(pane) => pane.scrollTop") == 0
    assert "XOR32rr" in idioms.opcodes
    idioms.type("CPU", "haswell")
    assert idioms.pane is None
    idioms.open("XOR32rr")
    idioms.type("Opcode", "sub")
    assert idioms.pane is None


def test_an_opcodes_name_opens_all_its_cpus(idioms):
    idioms.type("CPU", "znver4")
    idioms.open("SUB32rr")
    assert idioms.pane.startswith("SUB32rr on all CPUs")
    rows = idioms.page.locator(".across tbody tr:first-child").all_inner_texts()
    assert [(row.split()[0], row.split()[4:]) for row in rows] == [
        ("Alder", []),
        ("Haswell", []),
        ("Skylake", ["◐", "◐"]),
        ("Zen", ["●", "●"]),
    ]
    idioms.follow("Skylake")
    assert idioms.pane.startswith("isZeroIdiom: SUB32rr on SkylakeModel")


def test_a_search_that_finds_nothing_points_elsewhere(idioms):
    idioms.type("Opcode", "ADD32ri8")
    assert idioms.text("#pointers").startswith("Nothing on this tab for “ADD32ri8”. See Instr")
    idioms.page.get_by_role("link", name="isDependencyBreaking").click()
    assert idioms.opcodes[0] == "ADD32ri8"
    idioms.type("Opcode", "XRO32rr")
    assert "No opcode or mnemonic has “xro32rr”. Did you mean" in idioms.text("#pointers")
    idioms.follow("XOR32rr")
    idioms.type("CPU", "zen4")
    assert "No CPU on this page is named “zen4”" in idioms.text("#pointers")
    idioms.follow("znver4")
    assert idioms.grid[1:] == [["XOR32rr", "◐"]]
    idioms.type("CPU", "btver2")
    assert idioms.text("#pointers") == "btver2 has no scheduling model on this page."


def test_it_works_from_the_keyboard(idioms):
    idioms.press("/", "3", "2", "Tab", "Tab", "ArrowLeft", "Enter", "Tab", "ArrowRight")
    assert idioms.grid[0][1:] == ["Zen 4"]
    assert idioms.page.get_by_role("tab", selected=True).inner_text() == "isDependencyBreaking 2"
    idioms.press("ArrowLeft", "Tab", "Enter", "End")
    assert idioms.pane.startswith("isZeroIdiom: SUB32rr on ZenModel")
    idioms.press("ArrowDown")
    assert idioms.pane.startswith("isZeroIdiom: XOR32rr on ZenModel")
    idioms.press("Home", "s", "s")
    assert idioms.opcodes == ["XOR32rr", "SUB32rr"]
    idioms.press("Escape")
    assert idioms.pane is None


def test_the_findings_are_those_of_check(reader, path, model, cli):
    findings = json.loads(cli("check", "--model", model, "--format", "json").stdout)["findings"]
    page = reader.visit(path, "tab=Findings").page
    shown = page.locator(".finding > summary")
    assert [text[2:] for text in shown.all_text_contents()] == [
        f"{each['severity']} {each['rule']} {each['message']}" for each in findings
    ]
    style = "(badge) => [badge.textContent[0], getComputedStyle(badge).backgroundColor]"
    error, warning = (
        page.locator(f".badge.{s}").first.evaluate(style) for s in ("error", "warning")
    )
    assert error[0] != warning[0] and error[1] != warning[1]

    number, wide = max(enumerate(findings), key=lambda each: len(each[1]["opcodes"]))
    shown.nth(number).click()
    page.reload()
    body = reader.settled().page.locator(".finding[open] > div")
    body.locator(".source").wait_for()
    body.get_by_role("button", name=f"and {len(wide['opcodes']) - 12} more").first.click()
    terms = dict(zip(*(body.locator(e).all_inner_texts() for e in ("dt", "dd")), strict=True))
    assert terms[f"Opcodes ({len(wide['opcodes'])})"].split(", ") == wide["opcodes"]
    assert (terms["Reason"], terms["Fix"]) == (wide["why"], wide["fix"])
    assert terms["Source"].split()[:2] == [f"m.py:{wide['line']}", "beyond"]
    reader.follow(wide["opcodes"][-1])
    assert reader.pane.startswith(f"{wide['opcodes'][-1]} on AlderModel")
    assert wide["rule"] in reader.pane

    page.get_by_role("combobox", name="Rule").select_option("dead-arm")
    assert shown.count() == sum(each["rule"] == "dead-arm" for each in findings) > 0
    reader.type("CPU", "skylake")
    assert shown.count() == 0


def test_a_finding_opens_from_the_pane_though_the_filter_would_hide_it(reader, path):
    page = reader.visit(path, "cpu=skylake&open=XOR32rr").page
    page.locator("#pane").get_by_role("link", name="dead-arm").first.click()
    assert "dead-arm" in reader.text(".finding[open] > summary")


def test_a_lists_pane_closes_with_each_of_its_filters(reader, path):
    page = reader.visit(path, "tab=Findings&open=XOR32rr").page
    assert reader.pane
    page.get_by_role("combobox", name="Rule").select_option("dead-arm")
    assert reader.pane is None
    page.go_back()
    assert reader.pane
    page.get_by_role("button", name="Haswell").click()
    assert reader.pane is None


def test_no_box_is_ticked_that_does_not_filter(reader, path):
    reader.visit(path, "tab=isZeroIdiom&cpu=skylake&differ=1&gaps=1&runs=1")
    assert reader.page.get_by_role("checkbox").count() == 0
    assert reader.opcodes == ["SUB32rr", "XOR32rr"]


def test_only_the_outcomes_that_can_happen_are_listed_and_each_is_one_tab_stop(reader, crowded):
    reader.visit(crowded, "cpu=btver2&opcode=mul32r").open("MUL32r", 2)
    assert "9 outcomes" in reader.pane
    assert reader.page.locator("#pane summary b").all_inner_texts() == [
        f"latency {1000 + n}, 2 micro-ops" for n in range(1, 10)
    ]
    assert reader.tab_stops("#pane") < 15
    reader.page.locator("#pane summary").first.click()
    assert "Latency 1001 (by result: 1, 1001)" in reader.text("#pane dl")


@pytest.mark.parametrize("state", ["", "figure=rthroughput", "cpu=btver2", "cpu=btver2+haswell"])
def test_no_figure_or_heading_is_cut_in_a_narrow_window(reader, crowded, state):
    reader.visit(crowded, f"opcode=mul32r&{state}", width=1024)
    assert {"1001–1009", "126.50–1126.50"} & set(reader.grid[1])
    assert not reader.cut_texts("#grid thead span")
    assert not reader.page.locator("#grid td").evaluate_all(
        "(cells) => cells.filter((c) => c.scrollWidth > c.clientWidth).map((c) => c.textContent)"
    )


def test_the_heat_map_rounds_no_figure_to_a_whole_number(reader, crowded):
    assert reader.visit(crowded, "opcode=mul32r&cpu=btver2").grid[1][5:] == ["1126.5"]


def test_the_names_of_groups_fit_a_narrow_window(reader, crowded):
    reader.visit(crowded, "tab=Machines&cpu=btver2", width=1024)
    assert "GroupOfTheSameUnits11" in reader.text(".ports")
    assert reader.page.locator(".card .scrolls").evaluate("(e) => e.scrollWidth <= e.clientWidth")


def test_light_and_dark(idioms):
    def brightness(scheme):
        idioms.page.emulate_media(color_scheme=scheme)
        return idioms.page.evaluate(
            """["color", "backgroundColor"].map((property) =>
                Number(getComputedStyle(document.body)[property].match(/\\d+/)[0]))"""
        )

    (dark_text, dark_page), (light_text, light_page) = brightness("dark"), brightness("light")
    assert max(light_text, dark_page) < 50 < 200 < min(light_page, dark_text)


def test_text_from_the_model_and_the_address_stays_text(reader, write_report, tmp_path):
    text = """</template></script></title>"'><img src=x onerror=alert(1)>"""
    text += "<script>alert(2)</script><!--&lt;{{7*7}}"
    body = f"""
        text = {text!r}
        port = ProcResource(text + "0", 1)
        first = SchedWriteRes(text + "1", resources=[port])
        arms = [
            SchedVar(CheckNonPortable({text!r}).named(text), first),
            SchedVar(CheckNonPortable(text), SchedWriteRes(text + "2")),
        ]
        rule = InstRW(SchedWriteVariant(text, arms), "NOOP")
        hook = STIPredicateDecl("isShort", CheckNumOperands(1))
        model = Model("X86", [SchedMachineModel(text, "znver3", [rule])], hooks=[hook])
    """
    path = write_report(save(tmp_path / "<img src=x>'&.py", body))
    page = reader.visit(path, "tab=Variants").page
    scripts = page.locator("script").count()
    assert page.title().startswith("<img src=x>'&.py")
    assert reader.grid[0][1] == f"{text} 1"
    reader.open("NOOP", 1)
    assert reader.pane.startswith(f"NOOP on {text} ")
    assert f"SchedWriteRes {text}1" in reader.pane
    assert "<img src=x>'&.py:" in reader.pane
    for tab in ("Instructions", "Machines", "Findings"):
        reader.tab(tab)
        assert text in page.locator("#view").text_content()
        assert (page.locator("img").count(), page.locator("script").count()) == (0, scripts)
    reader.type("Opcode", "<img/src=x>")
    assert "“<img/src=x>”" in reader.text("#pointers")

    # A default that can hold has a row.
    reader.visit(path, "tab=isShort").open("any other opcode", 1)
    assert "true by default when the operand count is 1" in reader.pane


def test_the_command_writes_the_page_and_spares_the_model(reader, cli, tmp_path):
    path = save(tmp_path / "m.py", 'model = Model("X86")')
    result = cli("report", "--model", path, "-o", "out.html")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert reader.visit(tmp_path / "out.html").text("#tabs") == "Fusions ? Findings 0"
    assert reader.text("#sheet") == "Fusions are not modelled: X86 defines its fusions in C++."
    assert cli("report", "--model", path, "-o", path).returncode == 2
    assert "Model" in path.read_text()
