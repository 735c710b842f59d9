"""Finds the faults in a model that llvm-tblgen accepts."""

from collections.abc import Iterable

from schedpred.check.faults import Fault, brought_in, by_root_cause
from schedpred.check.findings import Finding, Report, finding_of, with_examples
from schedpred.check.rule import Rule
from schedpred.check.selection import Selection
from schedpred.check.survey import Survey, Undecided
from schedpred.frontend.loading import Source
from schedpred.sema.binding import BoundModel
from schedpred.smt.solver import DEFAULT_TIMEOUT
from schedpred.support.errors import Location

__all__ = ["Finding", "Report", "Undecided", "check_model"]


def check_model(
    model: BoundModel,
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    base: BoundModel | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    llvm_bin: Source | None = None,
) -> Report:
    """Run the selected rules. With `base`, leave out the faults that it has too."""
    selection = Selection(select, ignore)
    selection.check_names(model)
    survey = Survey(model, timeout)
    faults = _faults(survey, selection.rules)
    if base is not None and faults:
        broken = {rule.name: rule for rule, _ in faults}
        faults = brought_in(faults, _faults(Survey(base, timeout), broken.values()))
    nowhere = model.model.location or Location("")
    drafts = ((finding_of(root, nowhere), root) for root in by_root_cause(faults))
    kept = [(finding, root) for finding, root in drafts if not selection.ignores(finding)]
    findings = sorted(with_examples(survey, kept, llvm_bin), key=Finding.rank)
    return Report(findings, list(survey.undecided))


def _faults(survey: Survey, rules: Iterable[Rule]) -> list[tuple[Rule, Fault]]:
    found: list[tuple[Rule, Fault]] = []
    for rule in rules:
        survey.asking = rule.name
        found += ((rule, fault) for fault in rule.find(survey))
    return found
