"""What `show` says of macro fusions."""

from collections.abc import Iterator

from schedpred import ast
from schedpred.interpret.phrasing import phrase, some
from schedpred.logic import FALSE, TRUE
from schedpred.sema.binding import BoundModel
from schedpred.sema.fusion import BoundFusion, FusionTest, Position
from schedpred.simplify import simplify
from schedpred.support.grouping import group_by
from schedpred.view.outline import Entry, listing, section

MOST_OPCODES = 12


def fusion_page(model: BoundModel, name: str) -> Entry:
    fusion = model.fusions.find(name)
    assert fusion is not None
    cpus = ", ".join(model.fusions.cpus(fusion)) or f"none; -mattr=+{fusion.feature} enables it"
    return Entry(
        f"fusion {fusion.name}",
        [
            *(Entry(each) for each in [fusion.node.description] if each),
            Entry(f"feature: {fusion.feature}"),
            Entry(f"CPUs: {cpus}"),
            *section("holds if, in this order", (_test(fusion, each) for each in fusion.tests)),
        ],
        fusion.node.location,
    )


def fusion_list(model: BoundModel, cpu: str | None = None) -> list[Entry]:
    """All fusions of the model, or those of a CPU."""
    lines = [
        f"{each.name} ({each.feature}): {_opcodes(each, 'first')} then {_opcodes(each, 'second')}"
        for each in model.fusions.enabled(cpu)
    ]
    lines += filter(None, [model.fusions.not_modelled])
    return section("Fusions" if cpu is None else "fusions", lines)


def fusions_of_opcode(model: BoundModel, opcode: str) -> list[Entry]:
    return [
        *listing("first in", (f.name for f in model.fusions if opcode in f.opcodes("first"))),
        *listing("second in", (f.name for f in model.fusions if opcode in f.opcodes("second"))),
    ]


def _opcodes(fusion: BoundFusion, position: Position) -> str:
    opcodes = fusion.opcodes(position)
    if len(opcodes) == len(fusion.target.opcodes):
        return "any opcode"
    return some(opcodes, 4) or "no opcode"


def _test(fusion: BoundFusion, test: FusionTest) -> Entry:
    node = test.node
    if test.predicate is not None:
        return Entry(f"the {test.position} instruction", list(_cases(fusion, test.predicate)))
    commuted = ", or the operand that commutes with it" if fusion.is_commutable else ""
    match node:
        case ast.WildcardPred(answer):
            text = f"with no first instruction, the answer is {'true' if answer else 'false'} here"
        case ast.OneUsePred():
            text = "operand 0 of the first has one use, if it is a virtual register"
        case ast.TieReg(first, second):
            text = f"operand {first} of the first is operand {second} of the second{commuted}"
        case ast.FirstInstHasSameReg(first, second) | ast.SecondInstHasSameReg(first, second):
            same = f"the same register as operand {second}{commuted}"
            text = f"operand {first} of the {test.position} is virtual, or {same}"
        case ast.FusionPredicateWithCode(code):
            return Entry(f"this C++ does not return false: {' '.join(code.split())}")
        case _:
            text = "it has no meaning, and llvm-tblgen rejects it"
    return Entry(f"{test.label}: {text}")


def _cases(fusion: BoundFusion, predicate: ast.MCInstPredicate) -> Iterator[Entry]:
    lowering = fusion.lowering
    default = simplify(lowering.lower(predicate, None, "mi"))
    opcodes = lowering.mentioned(predicate)
    groups = group_by((simplify(lowering.lower(predicate, each, "mi")), each) for each in opcodes)
    groups.pop(default, None)
    cases = [(some(own, MOST_OPCODES), condition) for condition, own in groups.items()]
    if default != FALSE or not cases:
        cases.append(("any other opcode" if cases else "any opcode", default))
    for subject, condition in cases:
        if condition == FALSE:
            yield Entry(f"not {subject}")
        else:
            yield Entry(subject if condition == TRUE else f"{subject}, where {phrase(condition)}")
