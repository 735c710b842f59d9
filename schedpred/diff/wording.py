"""A row or a section of changes in a sentence."""

from collections.abc import Collection, Iterable, Sequence

from schedpred import logic
from schedpred.diff.results import Change, Comparison, Pairing, Root
from schedpred.diff.sections import ChangeRow, Section, counted
from schedpred.interpret.phrasing import count, phrase, some
from schedpred.support.errors import Location, place
from schedpred.support.grouping import group_by
from schedpred.view.statements import FORM_CLASSES

# What one opcode is, and what several are, where a stock hook is true.
_NOUNS = {
    "isZeroIdiom": ("a zero idiom", "zero idioms"),
    "isDependencyBreaking": ("dependency-breaking", "dependency-breaking"),
    "isOptimizableRegisterMove": ("an optimizable move", "optimizable moves"),
}
MAX_CONDITION_LENGTH = 240
# A list of opcodes that is no longer than this stands in its sentence.
MAX_INLINE = 40
MOST_PLACES = 8


def heading(section: Section, comparison: Comparison, name_models: bool, linked: bool) -> str:
    """Such as "WriteIMul32Reg (X86ScheduleZnver4.td:631): 12 opcodes"."""
    if section.move is not None:
        title = move_title(section.move, comparison)
    else:
        title = edits(section.roots, linked)
        names = [root.record for root in section.roots]
        if name_models and len(section.pairings) == 1 and section.pairings[0].new not in names:
            title = f"{title} in {section.pairings[0].new}"
    available, unavailable = counted(section.rows)
    if not (available or unavailable):
        return title
    return f"{title}: {opcode_count(available, unavailable)}"


def edits(roots: Sequence[Root], linked: bool) -> str:
    """The records of each file, with their lines unless links stand for those."""
    ordered = sorted(roots, key=lambda root: (root.location or Location(""), root.record))
    files = group_by(((r.location and r.location.file, r.removed), r) for r in ordered)
    texts = []
    for (_, removed), own in files.items():
        text = some(list(dict.fromkeys(root.record for root in own)), 2)
        text += " no longer applies" if removed else ""
        if not linked and (lines := places(own)):
            spelled = [place(lines[0]), *(str(each.line) for each in lines[1:])]
            text += f" ({some(spelled, MOST_PLACES)})"
        texts.append(text)
    return some(texts, 2)


def places(roots: Iterable[Root]) -> list[Location]:
    return sorted({root.location for root in roots if root.location})


def move_title(pairing: Pairing, comparison: Comparison) -> str:
    if comparison.baseline is not None:
        return f"{comparison.baseline} -> {pairing.cpus[0]}"
    return f"{pairing.old} -> {pairing.new}"


def opcode_count(available: Collection[str], unavailable: Collection[str]) -> str:
    if not available:
        return f"{count(len(unavailable), 'opcode')} that the CPUs cannot run"
    apart = f", and {len(unavailable):,} that the CPUs cannot run" if unavailable else ""
    return count(len(available), "opcode") + apart


def subject_of(row: ChangeRow) -> tuple[str, list[str]]:
    """What a row is about, and the opcodes that remain to be listed under it."""
    if not row.opcodes:
        return opcode_count((), row.unavailable), row.unavailable
    names = ", ".join(row.opcodes[:MAX_INLINE])
    if not row.unavailable and (len(names) <= MAX_INLINE or not row.opcodes[1:]):
        return names, []
    return count(len(row.opcodes), "opcode"), row.opcodes


def sentence(row: ChangeRow, section: Section) -> str:
    """A row that has one case. It leaves out what the heading of its section says."""
    change = row.cases[0][0]
    if change.kind == "parameter":
        named = [section.move.new] if section.move else [root.record for root in section.roots]
        return case(change) if named == [change.subject] else f"{change.subject}: {case(change)}"
    subject, listed = subject_of(row)
    values = [(each.old, each.new) for each in change.differences]
    if change.subject in _NOUNS and values in ([("false", "true")], [("true", "false")]):
        one = len(row.opcodes or row.unavailable) == 1
        gain, loss = ("becomes", "is no longer") if one else ("become", "are no longer")
        verb = gain if values[0][1] == "true" else loss
        return f"{subject} {verb} {_NOUNS[change.subject][0 if one else 1]}{_when(change)}"
    name = f"{change.subject} " if change.kind in ("hook", "predicate") else ""
    if listed and section.rows == [row]:
        return name + case(change)
    return f"{subject}: {name}{case(change)}"


def case(change: Change) -> str:
    return ", ".join(map(str, change.differences)) + _when(change)


def _when(change: Change) -> str:
    text = ""
    if change.condition != logic.TRUE:
        condition = phrase(change.condition)
        short = len(condition) <= MAX_CONDITION_LENGTH
        text = f" when {condition}" if short else " for some operands"
        text += "" if change.usual else ", which takes an unusual instruction"
    return text if change.forms[1:] else f"{text}, on {FORM_CLASSES[change.forms[0]]} only"


def cpus_phrase(cpus: Sequence[str], comparison: Comparison, most: int = 8) -> str:
    return "every CPU" if len(cpus) == len(comparison.cpus) > 5 else some(cpus, most)
