"""A fusion's answer for one pair in the Python API, and the tree that explains it."""

from collections.abc import Callable, Iterable, Iterator

from schedpred import ast
from schedpred.decode import format_inst
from schedpred.instruction import VIRTUAL_PREFIX, Inst
from schedpred.interpret.pairs import Pair, compile_pair_test
from schedpred.interpret.phrasing import count
from schedpred.query.answers import Evaluator
from schedpred.query.explain import Explainer, Reason
from schedpred.query.fusion import as_machine_instr, fusion_result, why_undecided
from schedpred.query.questions import Code, ThreeValued, only_one
from schedpred.sema.fusion import BoundFusion, FusionTest
from schedpred.support.errors import SchedpredError, UnknownAnswerError, unknown_name


class FusionAnswer(ThreeValued, frozen=True, gc=True):
    """What a fusion says of one pair."""

    fusion: BoundFusion
    pair: Pair
    evaluator: Evaluator

    @property
    def name(self) -> str:
        return self.fusion.name

    @property
    def reason(self) -> str:
        result = fusion_result(self.fusion, self.pair)
        return result.reason if result else ""

    @property
    def explanation(self) -> str:
        """The fusion's tests in order, up to the one that decides."""
        return explain_fusion(self.evaluator, self.fusion, self.pair).tree()

    def _headline(self) -> str:
        first = self.pair[0] or "no first instruction"
        return f"{self.name} is {self._word()} for {first} and {self.pair[1]}"

    def __repr__(self) -> str:
        whole = explain_fusion(self.evaluator, self.fusion, self.pair)
        deciding = whole.deciding()
        return f"<{self._headline()}>" if deciding is whole else f"<{self._headline()}: {deciding}>"


class CpuFusions:
    """The fusions of one CPU, for instructions in any form that the API takes."""

    def __init__(self, evaluator: Evaluator, decode: Callable[[Code], list[Inst]]) -> None:
        self._evaluator = evaluator
        self._decode = decode
        self._fusions = evaluator.model.fusions
        self._enabled = self._fusions.enabled(evaluator.cpu, evaluator.switches)

    def holding(self, first: Code | None, second: Code) -> list[str]:
        if self._fusions.not_modelled and not self._fusions:
            raise UnknownAnswerError(f"macro fusion is {self._fusions.not_modelled}")
        pair = self._pair(first, second)
        return [each.name for each in self._enabled if _answer(self._evaluator, each, pair)]

    def question(self, name: str) -> Callable[[Code | None, Code], FusionAnswer]:
        if (fusion := self._fusions.find(name)) is None:
            names = [each.name for each in self._fusions]
            raise SchedpredError(unknown_name("fusion", name, names, "in this model"))
        if fusion not in self._enabled:
            cpu, switch = self._evaluator.cpu or "the CPU", f'mattr="+{fusion.feature}"'
            raise SchedpredError(f"{cpu} does not have {fusion.name}; load the model with {switch}")
        return lambda first, second: _answer(self._evaluator, fusion, self._pair(first, second))

    def _pair(self, first: Code | None, second: Code) -> Pair:
        one = None if first is None else only_one(first, self._decode(first))
        two = only_one(second, self._decode(second))
        if (
            isinstance(first, str)
            and isinstance(second, str)
            and one
            and one.form == "mi" == two.form
        ):
            # Together, so that the second's reads count among the uses of the first's result.
            one, two = self._decode(f"{format_inst(one)}\n{format_inst(two)}")
        return _machine_pair(self._evaluator, one, two)


def _machine_pair(evaluator: Evaluator, first: Inst | None, second: Inst) -> Pair:
    model = evaluator.model
    return first and as_machine_instr(model, first), as_machine_instr(model, second)


def _answer(evaluator: Evaluator, fusion: BoundFusion, pair: Pair) -> FusionAnswer:
    result = fusion_result(fusion, pair)
    return FusionAnswer(False if result is None else result.holds, fusion, pair, evaluator)


def explain_fusions(
    evaluator: Evaluator, fusions: Iterable[BoundFusion], first: Inst | None, second: Inst
) -> Iterator[Reason]:
    """A tree for each fusion that accepts the opcodes, and one line for the others."""
    pair, others = _machine_pair(evaluator, first, second), []
    for fusion in fusions:
        if fusion_result(fusion, pair) is None:
            others.append(fusion.name)
        else:
            yield explain_fusion(evaluator, fusion, pair)
    if others:
        opcodes = " then ".join(each.opcode for each in pair if each)
        yield Reason(", ".join(others), False, f"never for {opcodes}")


def explain_fusion(evaluator: Evaluator, fusion: BoundFusion, pair: Pair) -> Reason:
    first = pair[0]
    parts: list[Reason] = []
    for test in fusion.tests:
        parts.append(_explain_test(evaluator, fusion, test, pair))
        if parts[-1].answer is False or (first is None and isinstance(test.node, ast.WildcardPred)):
            break
    result = fusion_result(fusion, pair)
    holds = False if result is None else result.holds
    decisive = next((n for n, part in enumerate(parts) if part.answer is holds), None)
    detail = "with no first instruction" if first is None else f"after {first}"
    return Reason(fusion.name, holds, detail, parts, None if holds else decisive)


def _explain_test(
    evaluator: Evaluator, fusion: BoundFusion, test: FusionTest, pair: Pair
) -> Reason:
    first, second = pair
    node = test.node
    passes = fusion.passes(test, None if first is None else first.opcode, second.opcode)
    passed = compile_pair_test(passes)(pair)
    label = f"the {test.position} instruction" if test.predicate is not None else test.label
    inst = first if test.position == "first" else second
    if isinstance(node, ast.WildcardPred):
        return Reason(label, passed, "its answer" if first is None else "there is a first one")
    if inst is None or (first is None and test.reads_first):
        return Reason(label, passed, "there is no first one, and llvm-tblgen's C++ crashes")
    if test.predicate is not None:
        return Reason(label, passed, "", [Explainer(evaluator, inst).condition(test.predicate)], 0)
    facts = []
    if isinstance(node, ast.TieReg) and first is not None:
        facts = [_operand(first, node.first, "first"), _operand(second, node.second, "second")]
    elif isinstance(node, ast.RegisterTest):
        facts = [_operand(inst, index, str(test.position)) for index in (node.first, node.second)]
    elif isinstance(node, ast.OneUsePred):
        facts = [_uses(inst)]
    if isinstance(node, ast.RegisterTest) and fusion.commutes(inst.opcode):
        facts.append(f"{inst.opcode} is commutable")
    return Reason(label, passed, "; ".join(filter(None, [*facts, why_undecided(passes, pair)])))


def _operand(inst: Inst, index: int, position: str) -> str:
    value = inst.operands[index] if index < len(inst.operands) else "missing"
    return f"operand {index} of the {position} is {value}"


def _uses(first: Inst) -> str:
    if not first.operands or not str(first.operands[0].value).startswith(VIRTUAL_PREFIX):
        return "operand 0 of the first is no virtual register"
    result = first.operands[0]
    return "" if result.uses is None else f"{result.value} has {count(result.uses, 'use')}"
