"""What `diff` says of patches to scheduling tables, on a small target."""

import base64
import gzip
import json
import re
import shutil
from pathlib import Path

import pytest
from msgspec import structs

from schedpred import Inst, Model, ast, load
from schedpred.diff import formats
from schedpred.diff.compare import compare_models
from schedpred.diff.impact import Impact
from schedpred.diff.matching import Role, match
from schedpred.diff.sides import Sides, review
from schedpred.frontend.loading import load_model
from schedpred.target.description import Processor
from support import reading
from support.libllvm import root_td
from support.models import save

DATA = Path(__file__).parents[1] / "data"
SLOW_MULTIPLY = ("WriteMul, [WideP1]> { let Latency = 3", "WriteMul, [WideP1]> { let Latency = 30")


@pytest.fixture(scope="module")
def trio(llvm):
    return load_model(DATA / "trio" / "Trio.td")


def edit(folder, *edits):
    """Each edit is a text and its replacement, or a pattern and its."""
    texts = {file: file.read_text() for file in sorted(folder.glob("*.td"))}
    for old, new in edits:
        pattern = old if isinstance(old, re.Pattern) else re.escape(old)
        assert any(re.search(pattern, text) for text in texts.values()), old
        texts = {file: re.sub(pattern, new, text) for file, text in texts.items()}
    for file, text in texts.items():
        file.write_text(text)


@pytest.fixture
def patched(trio, tmp_path, monkeypatch):
    """Compares the target with a copy that has these edits."""
    monkeypatch.chdir(tmp_path)

    def compare(*edits, on=()):
        edit(shutil.copytree(DATA / "trio", tmp_path, dirs_exist_ok=True), *edits)
        return review(Sides(trio, load_model(tmp_path / "Trio.td"), []), 10, on, False, None)

    return compare


def text_of(result, whole=False):
    return formats.as_text(result, lambda text, _: text, whole)


def json_of(result):
    return json.loads(formats.as_json(result))


def test_a_latency_is_reported_under_its_record(patched):
    result = patched(SLOW_MULTIPLY)
    assert text_of(result) == (
        "WideModel (wide, wide2): 2 opcodes slower\n"
        "Largest move: latency 3 -> 30 for FMUL, MUL\n"
        "\n"
        "WriteMul (TrioSchedWide.td:23): 2 opcodes\n"
        "  FMUL, MUL: latency 3 -> 30\n"
        "\n"
        "6 CPUs compared; 4 of them with no change.\n"
    )
    (change,) = json_of(result)["changes"]
    assert [change[key] for key in ("kind", "subject", "opcodes")] == [
        "timing",
        "WriteMul",
        ["FMUL", "MUL"],
    ]
    assert (change["old"]["latency"], change["new"]["latency"]) == (3, 30)
    assert change["new"]["resources"] == {"WideP1": [0, 1], "WideP01": [0, 1], "WideP012": [0, 1]}
    assert "td:23): 2 opcodes**\n\n- FMUL, MUL: latency 3 -> 30\n" in formats.as_markdown(result)


RENAMES = [
    (re.compile(r"WideP(\d)"), r"Port\1"),
    ("WideWrite", "W_"),
    ("OldALU", "Adder"),
    ("SlimModel", "ThinModel"),
]


def test_renames_are_noted_and_are_no_change(patched):
    result = patched(*RENAMES, ("(instrs XOR, SUB)", '(instregex "^SUB$", "^XOR")'))
    assert result.comparison.found_nothing()
    renamed = {each["new"]: each["renamed"] for each in json_of(result)["models"]}
    assert renamed["WideModel"]["resource"]["WideP2"] == "Port2"
    assert renamed["WideModel"]["SchedReadWrite"]["WideWriteMAC"] == "W_MAC"
    assert renamed["OldModel"] == {"itinerary unit": {"OldALU": "Adder"}}
    assert renamed["ThinModel"] == {"model": {"SlimModel": "ThinModel"}}
    assert text_of(result).startswith("No change; 6 CPUs compared.\nCompared: the classes and itin")


def test_a_slip_amid_renames_stands_alone(patched):
    result = patched(("InstRW<[WideWriteShift]", "InstRW<[WideWriteFree]"), *RENAMES)
    (change,) = result.comparison.changes
    assert (change.opcodes, change.roots[0].location.line) == (["SHL"], 44)
    assert "resources Port0 -> none" in text_of(result)


def test_exchanged_names_are_no_change(patched):
    exchange = re.compile(r"WideP([01])\b"), lambda port: f"WideP{1 - int(port[1])}"
    assert patched(exchange).comparison.found_nothing()


def test_a_write_that_moves_to_an_idle_unit_is_no_exchange_of_names():
    busy, idle = Role({"a class"}), Role(set())
    names = match({"A": busy, "B": idle}, {"A": idle, "B": busy}, lambda names: names["A"] == "B")
    assert names == {"A": "A", "B": "B"}


def test_forwarding_is_reported_at_the_end_that_was_edited(patched):
    twin = """(instrs AND)>;
    let Latency = 5, ReleaseAtCycles = [2] in def Twin : SchedWriteRes<[SlimLong]>;
    def : InstRW<[Twin], (instrs SHL)>"""
    listed = "[WideWriteMAC, WideWriteHigh]", "[WideWriteMAC]"
    result = patched(listed, ("(instrs SHL, AND)>", twin))
    text = text_of(result)
    assert "\n  MADD: use 2 ReadAdvance (from WideWriteHigh) 2 -> 0\n" in text
    assert "\n  SHL: result forwarded as SlimWriteLong -> (none)\n" in text
    assert len(result.comparison.changes) == 2


def test_a_gained_variant_shows_its_figures_and_an_idiom_is_listed_once(patched):
    result = patched(
        ("(instrs XOR, SUB)", "(instrs XOR, SUB, ADD)"), ("Class<[XOR]", "Class<[XOR, ADD]")
    )
    text = text_of(result)
    assert "latency 1 -> 0, RThroughput 0.33 -> 0.25, resources WideP012 -> none when" in text
    assert "ADD becomes a zero idiom" in text and "dependency-breaking" not in text
    hooks = {each["subject"] for each in json_of(result)["changes"] if each["kind"] == "hook"}
    assert hooks == {"isZeroIdiom", "isDependencyBreaking"}


def test_the_machine_and_itineraries(patched):
    result = patched(
        ("SlimInt : ProcResource<2>", "SlimInt : ProcResource<4>"),
        ("RegisterFile<96", "RegisterFile<90"),
        ("  def : LoadQueue<WideLoad>;\n", "\n"),
        ("LoadLatency = 3", "LoadLatency = 5"),
        ("[5, 1, 1]", "[6, 1, 1]"),
    )
    changes = {(each["kind"], each["subject"]): each for each in json_of(result)["changes"]}
    values = {
        name: (c["old"], c["new"]) for (kind, name), c in changes.items() if kind == "parameter"
    }
    assert values == {
        "SlimInt": (2, 4),
        "WideRegisters": (96, 90),
        "LoadQueue": ({"QueueDescriptor": "WideLoad"}, None),
        "OldModel": (3, 5),
    }
    assert changes["itinerary", "IIC_Mul"]["new"]["operand_cycles"] == [6, 1, 1]
    section = "SlimInt (TrioSchedSlim.td:8) in SlimModel: 3 opcodes\n  NumUnits 2 -> 4\n"
    assert f"{section}  ADD, SUB, XOR: RThroughput 0.5 -> 0.25\n" in text_of(result)


def test_the_records_under_one_let_share_a_section(patched):
    start, end = "  def : WriteRes<WriteALU, [WideP012]>;", "  def : ReadAdvance<ReadLate, 2>"
    result = patched((start, f"let NumMicroOps = 2 in {{{start}"), (end, f"}}{end}"))
    assert "(TrioSchedWide.td:22, 23, 24, 25): " in text_of(result)
    assert text_of(result, whole=True).count("(TrioSchedWide.td:") >= 4


def test_opcodes_that_the_cpu_cannot_run_are_counted_apart(patched):
    result = patched(("SchedAlias<WriteMul, SlimWriteLong>", "SchedAlias<WriteMul, SlimWriteLoad>"))
    assert text_of(result).startswith("SlimModel (slim, slim2): 4 opcodes faster; 1 more that")
    assert [name for each in json_of(result)["changes"] for name in each["unavailable"]] == ["FMUL"]


def test_a_move_comes_first_and_a_new_model_is_summed_up(patched):
    fresh = """
    def TinyModel : SchedMachineModel { let IssueWidth = 3; let CompleteModel = 0; }
    let SchedModel = TinyModel in {
      def TinyUnit : ProcResource<1>;
      foreach write = [WriteALU, WriteMul, WriteFloat] in def : WriteRes<write, [TinyUnit]>;
      def : WriteRes<WriteLoad, []> { let Unsupported = 1; }
      def : ReadAdvance<ReadLate, 0>;
      def : InstRW<[WriteALU], (instrs LOADADD)>;
    }
    def : ProcessorModel<"slim2", TinyModel"""
    result = patched(('def : ProcessorModel<"slim2", SlimModel', fresh), SLOW_MULTIPLY)
    text = text_of(result)
    assert text.startswith("slim2 moves from SlimModel to TinyModel\n")
    assert "  covers 10 opcodes: " in text and "1 by an InstRW" in text
    (summary,) = json_of(result)["new_models"]
    assert (summary["parameters"]["IssueWidth"], summary["defaults"]["LoadLatency"]) == (3, 4)
    assert summary["uncovered"] == ["LOAD"]
    move = json_of(result)["changes"]
    assert ("parameter", "SlimModel", "TinyModel") in [
        (c["kind"], c["old"], c["new"]) for c in move
    ]


def test_a_write_that_holds_a_port_for_no_cycle_follows_the_issue_width(tmp_path, llvm):
    idle = ("WriteALU, [WideP012]>;", "WriteALU, [WideP012]> { let ReleaseAtCycles = [0]; }")
    wider = (re.compile(r"(?s)(WideModel : .*?IssueWidth = )\d+"), r"\g<1>16")
    sides = []
    for name, edits in (("old", [idle]), ("new", [idle, wider])):
        edit(shutil.copytree(DATA / "trio", tmp_path / name), *edits)
        sides.append(load_model(tmp_path / name / "Trio.td"))
    changes = json_of(review(Sides(*sides, []), 10, (), False, None))["changes"]
    assert "timing" in {each["kind"] for each in changes}
    assert {root["record"] for each in changes for root in each["roots"]} == {"WideModel"}


def test_what_only_cpp_reads_is_not_compared(patched):
    result = patched(
        (", [TuneFuse]>", ">"),
        ('"slim", SlimModel, []', '"slim", SlimModel, [FeatureFloat]'),
        ("def LOAD :", "let mayLoad = true in def LOAD :"),
        ("def TrioInstrInfo", "def : PredicateProlog<[{ int x; }]>;\ndef TrioInstrInfo"),
    )
    found = json_of(result)
    assert found["changes"] == [] and not result.comparison.found_nothing()
    skipped = {each["subject"]: each["cpus"] + each["opcodes"] for each in found["not_compared"]}
    assert skipped == {"features": ["wide"], "mayLoad": ["LOAD"], "PredicateProlog": []}
    assert "No change" not in text_of(result)


@pytest.mark.parametrize("new", ["toy/Toy.td", "toy-format-1.json"])
def test_a_format_1_snapshot_never_gives_no_change(cli, llvm, new):
    result = cli("diff", DATA / "toy-format-1.json", DATA / new, "--format", "json")
    assert result.returncode == 1
    assert any("format 1" in each["reason"] for each in json.loads(result.stdout)["not_compared"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('resources=["P0"]', 'resources=["P1"]'),
        ("release_at_cycles=[1]", "release_at_cycles=[2]"),
        ('"Late", 1', '"Late", 2'),
        ("load_latency=4", "load_latency=5"),
    ],
)
def test_what_a_model_without_a_machine_cannot_judge_is_not_no_change(tmp_path, old, new):
    body = """
    write = SchedWriteRes("Add", resources=["P0"], release_at_cycles=[1])
    rule = InstRW([write, SchedReadAdvance("Late", 1)], "ADD32rr")
    model = Model("X86", [SchedMachineModel("Core", "btver2", [rule], load_latency=4)])
    """
    texts = {"a": body, "b": body.replace('"Add"', '"Sum"'), "c": body.replace(old, new)}
    first, renamed, edited = (load_model(save(tmp_path / f"{n}.py", t)) for n, t in texts.items())
    assert compare_models(first, renamed).found_nothing()
    assert len(compare_models(first, edited).not_compared) == 1


def test_two_cpus_compare_by_figures_across_unrelated_resources(trio):
    result = review(Sides(trio, trio, ["slim", "wide"]), 10, [], False, None)
    text = text_of(result, whole=True)
    assert "\n  DIV: latency 5 -> 12, micro-ops 1 -> 2, RThroughput 2 -> 8\n" in text
    assert "XOR becomes a zero idiom" in text and "-> WideP" not in text
    assert (
        review(Sides(trio, trio, ["wide", "wide2"]), 10, [], False, None).comparison.changes == []
    )


def test_on_counts_every_instruction_and_gives_the_blocks_pressure(patched, tmp_path):
    operands = " ".join(f"<MCOperand Reg:R{n}>" for n in range(3))
    lines = [f"<MCInst {opcode} {operands}>" for opcode in ("MUL", "MUL", "AND", "ADD")]
    (code := tmp_path / "loop.mcinst").write_text("\n".join(lines) + "\n")
    result = patched(
        ("WriteMul, [WideP1]> {", "WriteMul, [WideP0]> { let ReleaseAtCycles = [2];"), on=[code]
    )
    on = json_of(result)["on"]
    assert (on["instructions"], on["changed"], on["unknown"]) == (4, 2, 0)
    (block,) = on["blocks"]
    assert (block["old"]["rthroughput"], block["new"]["rthroughput"]) == (2, 4)
    text = text_of(result)
    assert "Block RThroughput 2.00 -> 4.00, set by WideP1 -> WideP0" in text
    assert "pressure: WideP0 0.67 -> 4.67, WideP1 2.67 -> 0.67, WideP2 0.67\n" in text


def test_markdown_folds_a_long_list_and_all_cuts_none(cli, tmp_path):
    body = """
    Port = ProcResource("Port", 1)
    rule = InstRW([SchedWriteRes("Slow", latency={}, resources=[Port])], instregex("ADD"))
    model = Model("X86", [SchedMachineModel("Core", "btver2", [rule], issue_width=2)])
    """
    sides = [save(tmp_path / f"m{latency}.py", body.format(latency)) for latency in (1, 2)]
    markdown = cli("diff", *sides, "--format", "markdown").stdout
    shown = re.sub(r"<details>.*?</details>", "", markdown, flags=re.S)
    assert "ADD16mi8" in markdown and "ADD16mi8" not in shown and len(shown.splitlines()) < 15
    assert "ADD_Fp80" not in cli("diff", *sides).stdout
    assert "ADD_Fp80" in cli("diff", *sides, "--all").stdout


def test_renaming_neoverse_v2s_ports_and_writes_is_no_change(tmp_path):
    root = root_td(21, "AArch64")
    (tmp_path / "include").symlink_to(root.parents[3] / "include")
    folder = shutil.copytree(root.parent, tmp_path / "lib" / "Target" / "AArch64")
    edit(folder, (re.compile(r"\bV2Write_"), "NV2Wr_"), (re.compile(r"\bV2Unit"), "Pipe"))
    sides = Sides(load_model(root), load_model(folder / root.name), ["neoverse-v2"])
    comparison = review(sides, 10, [], False, None).comparison
    assert comparison.found_nothing()
    assert comparison.pairings[0].renamed["resource"]["V2UnitV13"] == "PipeV13"


def test_two_risc_v_cpus_without_a_variant_differ(cli):
    cpus = ["--cpu", "rocket-rv64", "--cpu", "xiangshan-nanhu"]
    result = cli("diff", "-m", root_td(21, "RISCV"), *cpus, "--format", "json")
    changes = json.loads(result.stdout)["changes"]
    (multiply,) = (
        each for each in changes if each["kind"] == "timing" and "MUL" in each["opcodes"]
    )
    assert (result.returncode, multiply["old"]["latency"], multiply["new"]["latency"]) == (1, 4, 3)


def test_unsupported_features_are_a_set_and_a_long_one_is_cut(patched):
    names = [f"HasExtra{number:02}" for number in range(12)]
    declared = "".join(f'def {name} : Predicate<"true">;\n' for name in names)
    listed = f"let UnsupportedFeatures = [{', '.join(names * 2)}];"
    head = "def WideModel : SchedMachineModel {"
    (change,) = json_of(patched((head, f"{declared}{head} {listed}")))["changes"]
    assert change["new"] == names
    assert change["differences"][0]["new"] == f"[{', '.join(names[:8])} and 4 more]"


def test_an_acquire_cycle_is_spelled_as_llvm_mca_does(patched):
    released = "let ReleaseAtCycles = [8, 1];"
    result = patched((released, f"{released} let AcquireAtCycles = [2, 0];"))
    assert "WideP0[8] -> WideP0[2,8]" in " ".join(text_of(result).split())


def test_on_counts_an_instruction_by_the_pseudo_whose_class_it_has():
    old, new = (with_latency("X86", "btver2", "SUB32rr", n) for n in (1, 2))
    impact = Impact(compare_models(old, new), old, new)
    impact.add("f", {Inst("ADD32rr", pseudo="SUB32rr"): 3, Inst("SUB32rr", pseudo="ADD32rr"): 5})
    impact.add("g", {Inst("ADD32rr", pseudo="SUB32rr"): 3, Inst("SUB32rr"): 1})
    assert (impact.total.changed, impact.instructions) == (7, 12)


def with_latency(target, cpu, opcode, latency):
    rule = ast.InstRW(ast.SchedWriteRes("Slow", latency=latency), opcode)
    return load(Model(target, [ast.SchedMachineModel("Core", cpu, [rule])])).bound


def test_on_reads_code_in_the_instruction_set_of_the_cpus(llvm, tmp_path):
    (code := tmp_path / "thumb.s").write_text("adds r0, r1, #1\n")
    old, new = (with_latency(reading.target("ARM"), "cortex-m7", "tADDi3", n) for n in (1, 2))
    assert review(Sides(old, new, []), 10, [code], False, llvm.bin).impact.total.changed == 1


@pytest.mark.parametrize("edited", [["cortex-m7"], ["cortex-m7", "cortex-a57"]])
def test_on_reads_code_as_each_cpu_that_changes(llvm, tmp_path, edited):
    arm = reading.target("ARM")

    def side(latency):
        rules = {
            cpu: ast.InstRW(
                ast.SchedWriteRes(cpu[-2:], latency=latency if cpu in edited else 1), op
            )
            for cpu, op in (("cortex-m7", "tADDi3"), ("cortex-a57", "SUBri"))
        }
        cores = [ast.SchedMachineModel(f"Core{cpu[-2:]}", cpu, [rules[cpu]]) for cpu in rules]
        cpus = arm.processors | {"cortex-a57": Processor(1)}
        return load(Model(structs.replace(arm, processors=cpus), cores)).bound

    (code := tmp_path / "either.s").write_text(
        "adds r0, r1, #1\nadds r2, r1, #1\nsubs r0, r1, #1\n"
    )
    result = review(Sides(side(1), side(2), []), 10, [code], False, llvm.bin)
    counts = {c.cpus[0]: result.impact.of([c]).changed for c in result.comparison.changes}
    expected = {"cortex-m7": 2, "cortex-a57": 1}
    assert counts == {cpu: expected[cpu] for cpu in edited}
    assert (result.impact.total.changed, result.impact.instructions) == (2, 3)


def test_the_page_links_the_places_of_joined_edits_and_holds_no_path(cli, tmp_path):
    body = """
    A = SchedWriteRes("A", latency={0})
    B = SchedWriteRes("B", latency={0})
    C = SchedWriteRes("C", latency={0})
    rules = [InstRW(A, "ADD32rr"), InstRW(B, "SUB32rr"), InstRW(C, "AND32rr")]
    model = Model("X86", [SchedMachineModel("Core", "btver2", rules)])
    """
    sides = [save(tmp_path / f"m{latency}.py", body.format(latency)) for latency in (1, 2)]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    page = cli("diff", *sides, "--format", "html", cwd=elsewhere).stdout
    blocks = [gzip.decompress(base64.b64decode(each)) for each in re.findall(r"H4sI[\w+/=]+", page)]
    (section,) = json.loads(blocks[0])["changes"]["sections"]
    title, places = section["heading"]
    assert (title, [line for _, line in places]) == ("A, B, C: 3 opcodes", [3, 4, 5])
    assert not any(str(tmp_path).encode() in each for each in blocks)
