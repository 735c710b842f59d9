"""The result of a check, as plain data. `--format json` is this and nothing else."""

import hashlib
from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from schedpred.check.faults import SEVERITIES, Severity
from schedpred.check.fusion_faults import pair_example
from schedpred.check.root_causes import Root, severity_of
from schedpred.check.survey import Survey
from schedpred.frontend.loading import Source
from schedpred.instruction import FORMS, Form
from schedpred.query.examples import show_examples
from schedpred.support.errors import Location


class Related(Struct, frozen=True):
    """Another place that is involved. With a `rule`, it is a fault that has the same cause."""

    rule: str | None
    message: str
    file: str
    line: int


class Finding(Struct, frozen=True, kw_only=True):
    rule: str
    severity: Severity
    message: str
    file: str
    line: int
    records: list[str]
    models: list[str]
    cpus: list[str]
    opcodes: list[str]
    forms: list[Form]
    why: str
    fix: str
    # `input` and `text` for `eval`, `assembly` or None, and the `features` that it needs, if any.
    example: Mapping[str, str | None] | None = None
    related: list[Related]
    # Stays the same when lines move.
    fingerprint: str

    def rank(self) -> tuple[int, str, int, str]:
        return SEVERITIES.index(self.severity), self.file, self.line, self.message


class Undecided(Struct, frozen=True):
    """A question on which the solver ran out of time. The rule may have missed a fault."""

    rule: str
    opcode: str
    form: Form
    question: str


class CheckResult(Struct, frozen=True):
    findings: list[Finding]
    undecided: list[Undecided]

    @property
    def passed(self) -> bool:
        return not self.undecided and all(each.severity == "note" for each in self.findings)


def finding_of(root: Root, nowhere: Location) -> Finding:
    (rule, lead), faults = root[0], [fault for _, fault in root]
    remarks: list[tuple[str | None, str, Location | None]] = [
        (None, note.message, note.location) for note in lead.notes
    ]
    remarks += [(other.name, fault.message, fault.place) for other, fault in root[1:]]
    related = [
        Related(name, message, (place or nowhere).file, (place or nowhere).line)
        for name, message, place in dict.fromkeys(remarks)
    ]
    forms = {each.form for fault in faults for each in fault.affected}
    identity = ascii((rule.name, lead.subject, *lead.records[:1], *lead.anchors))
    return Finding(
        rule=rule.name,
        severity=severity_of(rule, lead),
        message=lead.message,
        file=(lead.place or nowhere).file,
        line=(lead.place or nowhere).line,
        records=list(dict.fromkeys(name for fault in faults for name in fault.records)),
        models=sorted({name for fault in faults for name in fault.sched_models}),
        cpus=sorted({cpu for fault in faults for cpu in fault.cpus}),
        opcodes=sorted({opcode for fault in faults for opcode in fault.opcodes}),
        forms=[form for form in FORMS if form in forms],
        why=rule.why,
        fix=lead.fix or rule.fix,
        related=related,
        fingerprint=hashlib.sha256(identity.encode()).hexdigest()[:16],
    )


def with_examples(
    survey: Survey, findings: Sequence[tuple[Finding, Root]], llvm_bin: Source | None
) -> list[Finding]:
    """All at once, since their assembly takes a run of LLVM's programs."""
    examples = {}
    for number, (_, root) in enumerate(findings):
        found = (survey.example(*fault.witness) for _, fault in root if fault.witness)
        if (example := next(filter(None, found), None)) is not None:
            examples[number] = example
    shown = show_examples(survey.model, [each.inst for each in examples.values()], llvm_bin)
    complete = [finding for finding, _ in findings]
    for (number, example), text in zip(examples.items(), shown, strict=True):
        fields = structs.asdict(text)
        if features := sorted(example.features.items()):
            fields["features"] = ",".join(f"{'+' if on else '-'}{name}" for name, on in features)
        complete[number] = structs.replace(complete[number], example=fields)
    for number, (_, root) in enumerate(findings):
        if number not in examples and (pair := pair_example(survey, root, llvm_bin)):
            complete[number] = structs.replace(complete[number], example=structs.asdict(pair))
    return complete
