"""Findings as SARIF 2.1.0, which code-scanning services show beside the source."""

from pathlib import Path
from urllib.parse import quote

from schedpred import __version__
from schedpred.check.findings import CheckResult, Finding
from schedpred.check.render import render_rule, shown_path
from schedpred.check.rule import Rule
from schedpred.check.rules import all_rules

Json = dict[str, object]
_PROPERTIES = ("records", "cpus", "opcodes", "forms", "fix", "example")


def to_sarif(result: CheckResult) -> Json:
    driver = {
        "name": "schedpred",
        "version": __version__,
        "rules": [_rule(each) for each in all_rules().values()],
    }
    time_outs = [
        {
            "level": "warning",
            "message": _message(f"The solver ran out of time on {each.opcode}: {each.question}"),
            "associatedRule": {"id": each.rule},
        }
        for each in result.undecided
    ]
    run = {
        "tool": {"driver": driver},
        "invocations": [
            {"executionSuccessful": not time_outs, "toolExecutionNotifications": time_outs}
        ],
        "results": [_result(each) for each in result.findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _rule(rule: Rule) -> Json:
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.finds},
        "fullDescription": {"text": f"{rule.finds} {rule.why}"},
        "help": {"text": rule.fix, "markdown": render_rule(rule)},
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(finding: Finding) -> Json:
    related = [
        {"id": number, "message": _message(each.message), **_location(each.file, each.line)}
        for number, each in enumerate(finding.related)
    ]
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(all_rules()).index(finding.rule),
        "level": finding.severity,
        "message": _message(f"{finding.message}. {finding.why} {finding.fix}"),
        "locations": [_location(finding.file, finding.line)],
        "relatedLocations": related,
        "partialFingerprints": {"schedpred/v1": finding.fingerprint},
        "properties": {name: getattr(finding, name) for name in _PROPERTIES},
    }


def _message(text: str) -> Json:
    """SARIF reads `[text](target)` in a message as a link, and `{0}` as an argument."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}


def _location(file: str, line: int) -> Json:
    path = Path(shown_path(file))
    if path.is_absolute():
        artifact = {"uri": path.as_uri()}
    else:
        artifact = {
            "uri": quote(path.as_posix(), errors="surrogateescape"),
            "uriBaseId": "%SRCROOT%",
        }
    region = {"region": {"startLine": line}} if line else {}
    return {"physicalLocation": {"artifactLocation": artifact, **region}}
