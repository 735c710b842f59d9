"""`schedpred check` as users and their scripts run it."""

import json
import re
import shlex
import subprocess
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import pytest

from schedpred.check import check_model
from schedpred.check.naming import name_of
from schedpred.check.rules import all_rules
from schedpred.frontend.loading import load_model
from support.models import save

ROOT = Path(__file__).parents[2]
FAULTY = """
    Fast, Slow = SchedWriteRes("Fast"), SchedWriteRes("Slow", latency=2)
    NoOffset = CheckZeroOperand(4)
    Lea = SchedWriteVariant("Lea", [SchedVar(NoOffset, Fast), SchedVar(NoSchedPred, Slow)])
    Spare = SchedWriteVariant("Spare", [SchedVar(NoSchedPred, Slow)])
    rules = [InstRW(Lea, "LEA64r"), Spare]
    model = Model("X86", [SchedMachineModel("Core", "btver2", rules)])
"""


@pytest.fixture
def faulty(tmp_path):
    return save(tmp_path / "core.py", FAULTY)


@pytest.fixture
def found(cli):
    def run(*options):
        result = cli("check", "-m", "core.py", "--format", "json", *options)
        findings = json.loads(result.stdout)["findings"]
        assert result.returncode == any(each["severity"] != "note" for each in findings)
        return findings

    return run


def rules_of(findings):
    return [each["rule"] for each in findings]


def commit(folder):
    for command in ("init -q", "add .", "-c user.name=T -c user.email=t@example.org commit -qm m"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)


def test_text(cli, faulty, llvm):
    result = cli("check", "-m", faulty, "--select", "unguarded-read", "--llvm-bin", llvm.bin)
    rule = all_rules()["unguarded-read"]
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.splitlines() == [
        "core.py:4: warning: NoOffset reads operand 4 of LEA64r as an immediate, but a symbol can "
        "stand there [unguarded-read]",
        "  records: NoOffset, Lea",
        "  cpus:    btver2",
        "  example: leaq sym(%rcx), %rax",
        f"  why:     {rule.why}",
        f"  fix:     {rule.fix}",
        "  core.py:7: applied to LEA64r here",
        "",
        "1 warning",
    ]


def test_the_example_replays(cli, faulty, found):
    example = found()[0]["example"]
    result = cli("eval", "-m", faulty, "--input", example["input"], "-e", example["text"], "--json")
    answer = json.loads(result.stdout)
    assert (answer["opcode"], answer["operands"][4]["kind"]) == ("LEA64r", "expr")


def test_notes_alone_pass(found, tmp_path):
    save(tmp_path / "core.py", all_rules()["missing-idioms"].bad)
    assert rules_of(found()) == ["missing-idioms"]


def test_select_and_ignore(faulty, found):
    assert rules_of(found()) == ["unguarded-read", "unused-variant"]
    assert rules_of(found("--select", "unused-variant,dead-arm")) == ["unused-variant"]
    assert rules_of(found("--ignore", "unused-variant")) == ["unguarded-read"]
    assert found("--ignore", "unused-variant:Spare", "--ignore", "unguarded-read:btver2") == []
    assert len(found("--ignore", "unused-variant:Lea,unguarded-read:LEA32r")) == 2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("-m core.py --select dead-arms", "unknown rule 'dead-arms'; did you mean dead-arm"),
        ("-m core.py --ignore unused-variant:Spar", "'Spar' in --ignore; did you mean Spare"),
        ("-m core.py --cpu btver", "unknown CPU 'btver'; did you mean btver2?"),
        ("--explain dead", "did you mean dead-arm?"),
        ("-m missing.py", "missing.py: error: No such file"),
        ("-m core.py -o core.py", "would replace the model itself"),
        ("-m core.py --base HEAD", "repository"),
    ],
)
def test_bad_input(cli, faulty, options, complaint):
    result = cli("check", *options.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_a_model_that_fails_to_load(cli, tmp_path):
    result = cli("check", "-m", save(tmp_path / "core.py", FAULTY.replace("LEA64r", "LEA65r")))
    assert result.returncode == 2
    assert "core.py:7: error: unknown opcode 'LEA65r'" in result.stderr


def test_explain_needs_no_model(cli):
    result = cli("check", "--explain", "dead-arm")
    assert result.returncode == 0
    assert all_rules()["dead-arm"].good in result.stdout


def test_base_reports_what_a_change_brings_in(faulty, found, tmp_path):
    commit(tmp_path)
    before = found()
    save(faulty, "\n    # Lines move,\n    # and nothing else.\n" + FAULTY)
    assert found("--base", "HEAD") == []
    assert [each["fingerprint"] for each in found()] == [each["fingerprint"] for each in before]
    save(faulty, FAULTY.replace("NoOffset", "Renamed"))
    assert found("--base", "HEAD") == []
    save(faulty, FAULTY.replace('"LEA64r"', '"LEA64r LEA32r"'))
    [spread] = found("--base", "HEAD")
    assert (spread["rule"], spread["opcodes"]) == ("unguarded-read", ["LEA32r", "LEA64r"])


@pytest.mark.parametrize("rule", all_rules().values(), ids=all_rules())
def test_base_sees_through_renaming(rule, tmp_path):
    before = load_model(save(tmp_path / "before.py", rule.bad))
    text = rule.bad
    for name in {name_of(node) for node in before.nodes} - {""}:
        text = re.sub(rf"\b{name}\b", f"Renamed{name}", text)
    after = load_model(save(tmp_path / "after.py", text))
    assert text != rule.bad
    assert check_model(after, [rule.name], llvm_bin="/nonexistent").findings
    assert check_model(after, base=before).findings == []


def test_base_takes_no_other_record_for_a_renamed_one(faulty, found, tmp_path):
    commit(tmp_path)
    other = 'Other = SchedWriteVariant("Other", [SchedVar(NoSchedPred, Fast)])'
    save(faulty, re.sub("Spare = .*", other, FAULTY).replace("Spare", "Other"))
    assert [each["records"] for each in found("--base", "HEAD")] == [["Other"]]


MANY = """
    Fast = SchedWriteRes("Fast")
    spare = [SchedWriteVariant(f"Spare{n}", [SchedVar(NoSchedPred, Fast)]) for n in range(10)]
    older = SchedMachineModel("Older", "btver2", spare[:3])
    model = Model("X86", [older, SchedMachineModel("Newer", "znver3", spare[3:])])
"""


def test_many_findings_start_with_counts_and_a_cpu_narrows_them(cli, found, tmp_path):
    save(tmp_path / "core.py", MANY)
    lines = cli("check", "-m", "core.py").stdout.splitlines()
    assert lines[1:4] == ["  unused-variant: 10 warnings", "    Newer=7, Older=3", ""]
    assert [each["models"] for each in found("--cpu", "btver2")] == [["Older"]] * 3
    assert len(found("--cpu", "btver2", "--cpu", "znver3")) == 10


def test_the_pre_commit_hooks(cli, faulty, tmp_path):
    hooks = {}
    for entry in (ROOT / ".pre-commit-hooks.yaml").read_text().split("\n- ")[1:]:
        lines = (line for line in entry.splitlines() if not line.startswith("#"))
        fields = dict(map(str.strip, line.split(":", 1)) for line in lines)
        program, *arguments = shlex.split(fields["entry"])
        assert (program, fields["pass_filenames"]) == ("schedpred", "false")
        hooks[fields["id"]] = [*arguments, "--model=core.py"]
    commit(tmp_path)
    assert cli(*hooks["schedpred-check"]).returncode == 0
    assert cli(*hooks["schedpred-check-all"]).returncode == 1
    save(faulty, FAULTY.replace("CheckZeroOperand(4)", "CheckZeroOperand(9)"))
    assert cli(*hooks["schedpred-check"]).returncode == 1


def test_a_time_out_is_no_pass(cli, tmp_path):
    # More pigeons than holes.
    save(
        tmp_path / "core.py",
        """
        holes, pigeons = [f"R{n}" for n in range(8, 20)], range(13)
        housed = [CheckAny([CheckRegOperand(i, hole) for hole in holes]) for i in pigeons]
        apart = [~CheckSameRegOperand(i, j) for i in pigeons for j in pigeons if i < j]
        write = SchedWriteRes("Write")
        arms = [SchedVar(CheckAll(housed + apart), write), SchedVar(NoSchedPred, write)]
        rule = InstRW(SchedWriteVariant("Hard", arms), "KILL")
        model = Model("X86", [SchedMachineModel("Core", "btver2", [rule])])
        """,
    )
    options = ["check", "-m", "core.py", "--select", "dead-arm", "--timeout", "0.02"]
    text, data = cli(*options), cli(*options, "--format", "json")
    assert (text.returncode, data.returncode) == (1, 1)
    assert "undecided: the solver ran out of time on KILL" in text.stdout
    report = json.loads(data.stdout)
    assert (report["findings"], report["undecided"][0]["rule"]) == ([], "dead-arm")
    [run] = msgspec.json.decode(cli(*options, "--format", "sarif").stdout, type=Log).runs
    [invocation] = run.invocations
    assert invocation.execution_successful
    assert invocation.tool_execution_notifications[0].associated_rule == {"id": "dead-arm"}


class Part(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """The parts of SARIF 2.1.0 that we write, with the standard's names and bounds."""


Level = Literal["none", "note", "warning", "error"]


class Message(Part):
    text: str
    markdown: str = ""


class Artifact(Part):
    uri: Annotated[str, msgspec.Meta(pattern=r"^[\w%/:.~-]+$")]
    uri_base_id: str = ""


class Region(Part):
    start_line: Annotated[int, msgspec.Meta(ge=1)]


class Physical(Part):
    artifact_location: Artifact
    region: Region | None = None


class Place(Part):
    physical_location: Physical
    id: int = -1
    message: Message | None = None


class Result(Part):
    rule_id: str
    rule_index: int
    level: Level
    message: Message
    locations: list[Place]
    related_locations: list[Place]
    partial_fingerprints: dict[str, str]
    properties: dict


class Descriptor(Part):
    id: str
    short_description: Message
    full_description: Message
    help: Message
    default_configuration: dict[Literal["level"], Level]


class Driver(Part):
    name: str
    version: str
    rules: list[Descriptor]


class Notification(Part):
    level: Level
    message: Message
    associated_rule: dict[Literal["id"], str]


class Invocation(Part):
    execution_successful: bool
    tool_execution_notifications: list[Notification]


class Run(Part):
    tool: dict[Literal["driver"], Driver]
    invocations: list[Invocation]
    results: list[Result]


class Log(Part):
    version: Literal["2.1.0"]
    runs: list[Run]
    schema: str = msgspec.field(name="$schema")


def test_sarif_keeps_names_as_text(cli, tmp_path):
    name = '[x](y) {0} "é" <b>'
    model = save(tmp_path / "my cöre.py", FAULTY.replace('"Spare"', repr(name)))
    assert cli("check", "-m", model, "--format", "sarif", "-o", "out.sarif").returncode == 1
    [run] = msgspec.json.decode((tmp_path / "out.sarif").read_bytes(), type=Log).runs
    rules = [each.id for each in run.tool["driver"].rules]
    assert [rules[each.rule_index] for each in run.results] == ["unguarded-read", "unused-variant"]
    unused = run.results[1]
    assert unused.properties["records"] == [name]
    assert unused.message.text.startswith('\\[x\\](y) {{0}} "é" <b> applies to no opcode')
    assert unused.locations[0].physical_location == Physical(
        Artifact("my%20c%C3%B6re.py", "%SRCROOT%"), Region(6)
    )


def test_sarif_links_related_places_and_has_githubs_fingerprint(cli, faulty):
    [run] = msgspec.json.decode(
        cli("check", "-m", faulty, "--format", "sarif").stdout, type=Log
    ).runs
    read = run.results[0]
    [place] = read.related_locations
    assert read.message.text.endswith(f"\n[applied to LEA64r here]({place.id})")
    hashes = {each.partial_fingerprints["primaryLocationLineHash"] for each in run.results}
    assert len(hashes) == len(run.results) == 2
