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
    known = {key for each in faults_of(old) for p in _parts(each) for key in p} if faults else set()
    new_faults = (each for each in faults if any(map(known.isdisjoint, _parts(each))))
    found = ((each.message, each.place or Location("")) for each in new_faults)
    return [BuildError(text, at.file, at.line) for text, at in found]


def _parts(fault: Fault) -> list[set[tuple[str, str, str]]]:
    """A fault whose message lists opcodes has a part for each, so that fewer are nothing new.

    Another model's error excuses none, for that model is judged only if it may have changed.
    """
    opcodes = [""] if fault.subject == fault.message else [each.opcode for each in fault.affected]
    return [{(fault.subject, opcode, cpu) for cpu in fault.cpus or [""]} for opcode in opcodes]
