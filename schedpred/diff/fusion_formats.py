"""A change to a macro fusion in words and in JSON."""

from schedpred import logic
from schedpred.diff.results import FusionChange, roots_json
from schedpred.interpret.pairs import phrase_pair
from schedpred.interpret.phrasing import some
from schedpred.logic import TRUE, Expr
from schedpred.query.examples import Shown
from schedpred.simplify import simplify

# Beyond this a condition is too long to read, simplified or not.
MAX_ATOMS_TO_PHRASE = 40


def fusion_json(change: FusionChange, example: Shown) -> dict[str, object]:
    shown = {"input": example.input, "text": example.text, "assembly": example.assembly}
    return {
        "subject": change.subject,
        "kind": "fusion",
        "cpus": change.cpus,
        "roots": roots_json([change.root]),
        "forms": ["mi"],
        "opcodes": change.opcodes,
        "first_opcodes": change.first_opcodes,
        "second_opcodes": change.second_opcodes,
        "when": _when(change.condition),
        "old": change.old,
        "new": change.new,
        "example": shown if change.cpus else shown | {"features": f"+{change.feature}"},
        "rests_on": change.rests_on,
        "usual": change.usual,
    }


def fusion_details(change: FusionChange, example: Shown) -> list[tuple[str, str]]:
    lines = (example.assembly or example.text).split("\n")
    labels = ["first", "second", *["and later"] * len(lines)]
    details = list(zip(labels if change.first_opcodes else labels[1:], lines, strict=False))
    return details + [("rests on opaque C++", " ".join(each.split())) for each in change.rests_on]


def _when(condition: Expr) -> str:
    if sum(1 for _ in logic.atoms(condition)) > MAX_ATOMS_TO_PHRASE:
        return "some operands have other values"
    return phrase_pair(simplify(condition))


def fusion_sentence(change: FusionChange) -> str:
    """The change without its CPUs."""
    seconds = _opcodes(change.second_opcodes)
    pair = f"{_opcodes(change.first_opcodes)} then {seconds}"
    if not change.first_opcodes:
        pair = f"{seconds} with no first instruction"
    if change.is_switched:
        verbs = ("is enabled", "is disabled") if change.cpus else ("is added", "is removed")
        text = f"{change.subject} {verbs[0] if change.holds_after else verbs[1]}, for {pair}"
    else:
        text = f"{change.subject} {'now' if change.holds_after else 'no longer'} holds for {pair}"
        if change.difference != TRUE:
            text += f" when {_when(change.difference)}"
    text += "" if change.usual else ", which takes an unusual instruction"
    return text if change.cpus else f"with -mattr=+{change.feature}: {text}"


def _opcodes(opcodes: list[str]) -> str:
    return opcodes[0] if len(opcodes) == 1 else f"{{{some(opcodes, 4)}}}"
