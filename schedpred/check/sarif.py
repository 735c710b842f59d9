"""Findings as SARIF 2.1.0, which code-scanning services show beside the source."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from schedpred import __version__
from schedpred.check.findings import CheckResult, Finding
from schedpred.check.render import render_rule
from schedpred.check.rule import Rule
from schedpred.check.rules import all_rules
from schedpred.support.errors import shown_path

Json = dict[str, object]
# GitHub shows no more locations of one result.
MOST_LINKS = 100
_PROPERTIES = ("records", "models", "cpus", "opcodes", "forms", "fix", "example")


def to_sarif(result: CheckResult) -> Json:
    driver = {
        "name": "schedpred",
        "version": __version__,
        "rules": [_rule(each) for each in all_rules().values()],
    }
    time_outs = [
        {
            "level": "warning",
            "message": {"text": _escaped(f"Timed out on {each.opcode}: {each.question}")},
            "associatedRule": {"id": each.rule},
        }
        for each in result.undecided
    ]
    run = {
        "tool": {"driver": driver},
        # A time-out leaves the other results valid, and GitHub may refuse an unsuccessful run.
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": time_outs}],
        "results": list(_results(result.findings)),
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


def _results(findings: Iterable[Finding]) -> Iterator[Json]:
    seen = Counter[str]()
    for finding in findings:
        seen[finding.fingerprint] += 1
        yield _result(finding, seen[finding.fingerprint])


def _result(finding: Finding, occurrence: int) -> Json:
    related = list(enumerate(finding.related[:MOST_LINKS], 1))
    # GitHub shows a related location only where the message links to it.
    links = [f"[{_escaped(each.message)}]({number})" for number, each in related]
    text = _escaped(f"{finding.message}. {finding.why} {finding.fix}")
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(all_rules()).index(finding.rule),
        "level": finding.severity,
        "message": {"text": "\n".join([text, *links])},
        "locations": [_location(finding.file, finding.line)],
        "relatedLocations": [
            {"id": number, "message": {"text": _escaped(each.message)}}
            | _location(each.file, each.line)
            for number, each in related
        ],
        "partialFingerprints": {
            # The only key by which GitHub follows an alert from run to run.
            "primaryLocationLineHash": f"{finding.fingerprint}:{occurrence}",
            "schedpred/v1": finding.fingerprint,
        },
        "properties": {name: getattr(finding, name) for name in _PROPERTIES},
    }


def _escaped(text: str) -> str:
    """SARIF reads `[text](target)` in a message as a link, and `{0}` as an argument."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return text.translate(str.maketrans(escapes))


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
