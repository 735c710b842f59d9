"""Finds the faults in a model: those that stop the build, and those that it lets through."""

from collections.abc import Iterable
from functools import partial
from operator import itemgetter

from schedpred.check.baseline import Faults, Trace, introduced
from schedpred.check.cache import CheckCache, Shelf
from schedpred.check.edit import Unchanged, unchanged_since
from schedpred.check.faults import Fault
from schedpred.check.findings import CheckResult, Finding, Undecided, finding_of, with_examples
from schedpred.check.fusion_faults import with_fusion_cpus
from schedpred.check.root_causes import by_root_cause
from schedpred.check.rule import Rule
from schedpred.check.selection import Selection
from schedpred.check.survey import Survey
from schedpred.frontend.loading import Source
from schedpred.sema.binding import BoundModel
from schedpred.smt.solver import DEFAULT_TIMEOUT
from schedpred.support.errors import Location
from schedpred.support.grouping import group_by

__all__ = ["CheckResult", "Finding", "Undecided", "check_model"]


def check_model(
    model: BoundModel,
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    base: BoundModel | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    llvm_bin: Source | None = None,
    cpus: Iterable[str] = (),
    cache: CheckCache | None = None,
) -> CheckResult:
    """Run the selected rules. With `base`, leave out the faults that it has too.

    With `cpus`, leave out the faults that affect only other CPUs.
    """
    selection = Selection(select, ignore)
    selection.check_names(model)
    wanted = set(model.select_cpus(cpus))
    cache = cache or CheckCache()
    unchanged = Unchanged() if base is None else unchanged_since(base, model)
    survey = Survey(model, timeout, wanted, unchanged, cache)
    rules = [r for r in selection.rules if not (unchanged.predicates and r.judges_predicates)]
    faults, undecided = _run(survey, rules)
    if narrowed := len(wanted) < len(model.cpus):
        faults = [pair for pair in faults if pair[1].concerns(wanted)]
    if base is not None and faults:
        broken = {rule.name: rule for rule, _ in faults}
        before = Survey(base, timeout, wanted if narrowed else set(base.cpus), unchanged, cache)
        before.tables.borrow(survey.tables)
        earlier = _traces(before, broken.values(), cache.of_models(base))
        faults = _new_faults(survey, faults, before, earlier)
    nowhere = model.model.location or Location("")
    drafts = ((finding_of(root, nowhere), root) for root in by_root_cause(faults))
    kept = [(finding, root) for finding, root in drafts if not selection.ignores(finding)]
    findings = sorted(with_examples(survey, kept, llvm_bin), key=Finding.rank)
    return CheckResult(findings, undecided)


def _new_faults(
    survey: Survey, faults: Faults, base: Survey, earlier: list[Trace]
) -> list[tuple[Rule, Fault]]:
    """A rule on tables reports only the models on which it finds something new.

    Whether the others were judged at all depends on what the importer knew to be unchanged.
    """
    found: list[tuple[Rule, Fault]] = []
    by_rule = group_by((each.rule, each) for each in introduced(survey, faults, base, earlier))
    for rule, new in by_rule.items():
        models = {name for each in new for name in each.new_on}
        if not rule.judges_predicates and any(each.fault.sched_models - models for each in new):
            again, _ = _run(survey.with_tables_of(models), [rule])
            concerning = (pair for pair in again if pair[1].concerns(survey.cpus))
            new = introduced(survey, concerning, base, earlier)
        found += ((rule, each.fault) for each in new)
    return found


def _traces(base: Survey, rules: Iterable[Rule], shelf: Shelf) -> list[Trace]:
    """They are the same for one edit after another."""

    def find(rule: Rule) -> tuple[list[Trace], bool]:
        faults, undecided = _run(base, [rule])
        return [Trace.of(*pair) for pair in faults], not undecided

    found = (
        shelf.get(
            (each.name, base.extent), tuple[list[Trace], bool], partial(find, each), itemgetter(1)
        )
        for each in rules
    )
    return [trace for traces, _ in found for trace in traces]


def _run(survey: Survey, rules: Iterable[Rule]) -> tuple[list[tuple[Rule, Fault]], list[Undecided]]:
    faults: list[tuple[Rule, Fault]] = []
    undecided: list[Undecided] = []
    for rule in rules:
        faults += ((rule, with_fusion_cpus(survey, fault)) for fault in rule.find(survey))
        undecided += (Undecided(rule.name, *each) for each in survey.take_timeouts())
    return faults, undecided
