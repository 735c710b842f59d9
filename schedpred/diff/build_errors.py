"""What would stop the new side's build. It may change no figure, as a mistyped instregex does."""

from collections.abc import Iterable

from schedpred.check.edit import unchanged_since
from schedpred.check.faults import Fault
from schedpred.check.rules import build_error
from schedpred.check.survey import Survey
from schedpred.diff.results import BuildError
from schedpred.sema.binding import BoundModel
from schedpred.smt.solver import DEFAULT_TIMEOUT
from schedpred.support.errors import Location


def new_build_errors(old: BoundModel, new: BoundModel, cpus: Iterable[str]) -> list[BuildError]:
    imported = {cpu for cpu in cpus if new.sched_model(cpu).imported}
    if not imported:
        return []
    unchanged = unchanged_since(old, new)

    def faults_of(model: BoundModel) -> list[Fault]:
        return list(build_error.find(Survey(model, DEFAULT_TIMEOUT, imported, unchanged)))

    faults = faults_of(new)
    known = {key for each in faults_of(old) for key in _keys(each)} if faults else set()
    new_faults = (each for each in faults if known.isdisjoint(_keys(each)))
    found = ((each.message, each.place or Location("")) for each in new_faults)
    return [BuildError(text, at.file, at.line) for text, at in found]


def _keys(fault: Fault) -> list[tuple[str, str]]:
    """Another model's error excuses none, for that model is judged only if it may have changed."""
    return [(fault.message, cpu) for cpu in fault.cpus or [""]]
