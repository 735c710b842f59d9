"""A change in a sentence."""

from collections.abc import Sequence

from schedpred import logic
from schedpred.diff.results import Answer, Change, HookAnswer
from schedpred.diff.subjects import is_resolved, selected
from schedpred.interpret.phrasing import costs, count, phrase, some
from schedpred.query.answers import Resolution

# What one opcode is, and what several are, where a stock hook is true.
_NOUNS = {
    "isZeroIdiom": ("a zero idiom", "zero idioms"),
    "isDependencyBreaking": ("dependency-breaking", "dependency-breaking"),
    "isOptimizableRegisterMove": ("an optimizable move", "optimizable moves"),
}
MAX_CONDITION_LENGTH = 240


def headline(changes: Sequence[Change], all_cpus: list[str]) -> str:
    """Such as "znver4, znver5: 48 opcodes become zero idioms when operands 1 and 2 are ...".

    Several changes are the cases of one variant, on the same CPUs, opcodes and forms.
    """
    first = changes[0]
    what = _what(first) + _when(first) if len(changes) == 1 else _what_of_variant(first)
    return f"{cpu_prefix(first.cpus, all_cpus)}{what}{_where(first)}"


def case(change: Change) -> str:
    """One of several changes under a headline."""
    sides = [spell(each) for each in (change.before, change.after) if _has_variant(each)]
    return " -> ".join(sides) + _when(change)


def opcodes_phrase(opcodes: list[str]) -> str:
    return opcodes[0] if len(opcodes) == 1 else count(len(opcodes), "opcode")


def _has_variant(answer: Answer) -> bool:
    return isinstance(answer, Resolution) and bool(answer.variants)


def _what_of_variant(change: Change) -> str:
    opcodes, ending = opcodes_phrase(change.opcodes), "s" if len(change.opcodes) == 1 else ""
    if _has_variant(change.before) and _has_variant(change.after):
        return f"{change.subject} selects differently for {opcodes}"
    verb = "gain" if _has_variant(change.after) else "lose"
    return f"{opcodes} {verb}{ending} the variant {change.subject}"


def cpu_prefix(cpus: list[str], all_cpus: list[str]) -> str:
    if len(cpus) == len(all_cpus) > 5:
        return "every CPU: "
    return f"{some(cpus, 8)}: " if cpus else ""


def _what(change: Change) -> str:
    one = len(change.opcodes) == 1
    opcodes = opcodes_phrase(change.opcodes)
    before, after = change.before, change.after
    if isinstance(before, HookAnswer) and isinstance(after, HookAnswer):
        if before.value != after.value and change.subject in _NOUNS and not after.mask:
            gain, loss = ("becomes", "is no longer") if one else ("become", "are no longer")
            verb = gain if after.value else loss
            return f"{opcodes} {verb} {_NOUNS[change.subject][0 if one else 1]}"
    elif change.kind == "variant":
        return f"{opcodes} {'goes' if one else 'go'} from {spell(before)} to {spell(after)}"
    return f"{change.subject} goes from {spell(before)} to {spell(after)} for {opcodes}"


def _when(change: Change) -> str:
    if change.condition == logic.TRUE:
        return ""
    condition = phrase(change.condition)
    when = f" when {condition}" if len(condition) <= MAX_CONDITION_LENGTH else " for some operands"
    return when if change.usual else f"{when}, which takes an unusual instruction"


def _where(change: Change) -> str:
    names = {("mc",): ", on MCInst only", ("mi",): ", on MachineInstr only"}
    return next((text for forms, text in names.items() if tuple(change.forms) == forms), "")


def spell(answer: Answer) -> str:
    if isinstance(answer, HookAnswer):
        return spell(answer.value) + (f" with mask {answer.mask:#b}" if answer.mask else "")
    if not isinstance(answer, Resolution):
        return {True: "true", False: "false", None: "?"}[answer]
    if not answer.variants:
        return "no variant"
    if not is_resolved(answer.variants):
        return "no arm" if answer.decided else "?"
    names = " + ".join(selected(answer)) or "nothing"
    if answer.latency is None or answer.uops is None:
        return names
    return f"{names} ({costs(answer.write_latencies or [answer.latency], answer.uops)})"
