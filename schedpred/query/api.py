"""The Python API: `schedpred.load("znver").cpu("znver3").is_zero_idiom("xor %eax, %eax")`."""

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Literal

from msgspec import structs

from schedpred import ast
from schedpred.decode import Batch, DecodeOptions, decode
from schedpred.decode.subtargets import options_for_cpus
from schedpred.decode.triples import ARCHITECTURES
from schedpred.decode.vector_types import follow_pieces
from schedpred.frontend.loading import LoadOptions, Source, load_model
from schedpred.instruction import Inst
from schedpred.query.answers import Evaluator, Panel, Verdict
from schedpred.query.explain import Explainer
from schedpred.query.fusion_answers import CpuFusions, FusionAnswer
from schedpred.query.operand_latency import OperandLatency
from schedpred.query.questions import Checker, Code, ManyCodes, Question, only_one
from schedpred.sema.binding import BoundModel
from schedpred.sema.model import Model
from schedpred.sema.validate import bind
from schedpred.support.errors import SchedpredError, unknown_name
from schedpred.target.description import Target
from schedpred.target.meanings import Meanings


def load(
    source: Source | Model,
    *,
    meanings: Meanings | Source | None = None,
    include: Sequence[Source] = (),
    llvm_bin: Source | None = None,
    target: Source | Target | None = None,
    triple: str | None = None,
    mattr: str = "",
    syntax: Literal["att", "intel"] | None = None,
) -> "LoadedModel":
    """Load a shipped model by name, a `.py`, `.td` or `.json` file, or a `Model`.

    The keywords are the options of `schedpred eval`.
    """
    if syntax not in (None, "att", "intel"):
        raise SchedpredError(unknown_name("syntax", str(syntax), ("att", "intel")))
    options = LoadOptions(target=target, include=include, meanings=meanings, llvm_bin=llvm_bin)
    decoding = DecodeOptions(triple=triple, mattr=mattr, syntax=syntax, llvm_bin=llvm_bin)
    return LoadedModel(load_model(source, options), decoding)


class LoadedModel:
    def __init__(self, bound: BoundModel, decoding: DecodeOptions) -> None:
        self.bound = bound
        self.checker = Checker(bound.target)
        self._decoding = decoding
        self._cpus: dict[str | None, Cpu] = {}
        # Starting llvm-mc takes far longer than any answer, and tests repeat their instructions.
        self._decode_snippet = lru_cache(maxsize=1 << 12)(self._decode_content)

    @property
    def triple(self) -> str | None:
        return self._decoding.triple

    @property
    def cpus(self) -> list[str]:
        return list(self.bound.cpus)

    def cpu(self, name: str | None = None) -> "Cpu":
        """By its -mcpu name, which a model of one CPU, or of none, does not need."""
        if name is None and len(self.bound.cpus) > 1:
            raise SchedpredError(f"name a CPU: {', '.join(self.bound.cpus)}")
        name = name or next(iter(self.bound.cpus), None)
        if name not in self._cpus:
            self._cpus[name] = Cpu(self, self._evaluator(name))
        return self._cpus[name]

    def panel(self, cpus: Iterable[str] = (), predicates: Sequence[str] = ()) -> Panel:
        """These CPUs side by side, or all of them, with more predicates than the TII ones."""
        names: Sequence[str | None] = self.bound.select_cpus(cpus) or [None]
        return Panel([self._evaluator(each, predicates) for each in names])

    def _evaluator(self, cpu: str | None, predicates: Sequence[str] = ()) -> Evaluator:
        return Evaluator(self.bound, cpu, predicates, self._decoding.switches)

    def read(
        self,
        source: os.PathLike[str] | str | bytes,
        kind: str | None = None,
        name: str = "<text>",
        cpu: str | Sequence[str | None] | None = None,
        needs_operands: Callable[[str], bool] | None = None,
    ) -> Generator[Batch, None, None]:
        """The instructions of a file, or of a file's content, with their places, as they come.

        `cpu` matters where it decides the instruction set, as on ARM, RISC-V and AMDGPU.
        """
        # llvm-mc needs no fusion's feature, and may be of a release that lacks it.
        fusions, switches = self.bound.fusions, self._decoding.switches
        mattr = ",".join(each for each in switches if not fusions.has_feature(each))
        options = structs.replace(
            self._decoding, mattr=mattr, for_fusions=bool(fusions), needs_operands=needs_operands
        )
        cpus = [cpu] if cpu is None or isinstance(cpu, str) else cpu
        options = options_for_cpus(self.bound.target, options, cpus)
        return decode(self.bound.target, source, kind, options, name)

    def decode(
        self, code: Code | ManyCodes, kind: str | None = None, cpu: str | None = None
    ) -> list[Inst]:
        """The instructions in text, machine code, a file, or a list of these.

        `kind` is a value of `eval --input`. Without it, the content tells.
        """
        if isinstance(code, Inst):
            return [self.checker.check(code)]
        if isinstance(code, bytes | bytearray | memoryview) and kind is None:
            code, kind = bytes(code).hex(" "), "hex"
        if isinstance(code, str) and len(code) < 1000 and ".include" not in code.lower():
            known = ARCHITECTURES.get(self.bound.target.name)
            return list(
                self._decode_snippet(code, kind, cpu if known and known.heeds_cpu else None)
            )
        if isinstance(code, str | bytes | os.PathLike):
            return self._decode_content(code, kind, cpu)
        if not isinstance(code, Iterable):
            raise TypeError(f"expected an Inst, text, bytes, a path or a list, not {code!r}")
        pieces = [(each, self.decode(each, kind, cpu)) for each in code]
        if self.bound.target.vector_pseudos:
            return follow_pieces(self.bound.target, pieces)
        return [inst for _, insts in pieces for inst in insts]

    def _decode_content(
        self, source: os.PathLike[str] | str | bytes, kind: str | None, cpu: str | None
    ) -> list[Inst]:
        items = [item for batch in self.read(source, kind, cpu=cpu) for item in batch.items]
        for item in set(items):
            self.checker.trust(item.inst)
        return [item.inst for item in items]

    def __repr__(self) -> str:
        return f"<model of {self.bound.target.name}: {len(self.bound.cpus)} CPUs>"


class Cpu:
    """One CPU of a model. Its questions take an `Inst`, text or bytes, or a file or a list."""

    def __init__(self, model: LoadedModel, evaluator: Evaluator) -> None:
        self.model = model
        self.name = evaluator.cpu
        self._evaluator = evaluator
        self._hooks: dict[str, Question] = {}
        self._predicates: dict[object, Question] = {}

    @cached_property
    def is_zero_idiom(self) -> Question:
        return self.hook("isZeroIdiom")

    @cached_property
    def is_dependency_breaking(self) -> Question:
        return self.hook("isDependencyBreaking")

    @cached_property
    def is_optimizable_register_move(self) -> Question:
        return self.hook("isOptimizableRegisterMove")

    def hook(self, name: str) -> Question:
        """Any hook of the model, by its C++ name."""
        bound = self.model.bound
        if name not in bound.hooks:
            is_predicate = name in bound.predicates
            hint = f"; for the predicate, use .predicate({name!r})" if is_predicate else ""
            raise SchedpredError(unknown_name("hook", name, bound.hooks, "in this model") + hint)
        if name not in self._hooks:
            self._hooks[name] = self._question(name, None)
        return self._hooks[name]

    def predicate(self, predicate: str | ast.Condition) -> Question:
        """A TII predicate or a named predicate of the model, or one built from `schedpred.ast`."""
        bound = self.model.bound
        key = predicate if isinstance(predicate, str) else predicate.identity
        if key not in self._predicates:
            if isinstance(predicate, str):
                name, condition = predicate, bound.predicate(predicate)
            else:
                bind(Model(bound.target, predicates=[predicate]), bound.target, bound.meanings)
                name, condition = predicate.record or "the predicate", predicate
            self._predicates[key] = self._question(name, condition)
        return self._predicates[key]

    def fusions(self, first: Code | None, second: Code) -> list[str]:
        """The record names of the CPU's macro fusions that hold. `first` None is a null FirstMI."""
        return self._fusions.holding(first, second)

    def fusion(self, name: str) -> Callable[[Code | None, Code], FusionAnswer]:
        """One of them, by its record or feature, as a function of two instructions."""
        return self._fusions.question(name)

    @cached_property
    def _fusions(self) -> CpuFusions:
        return CpuFusions(self._evaluator, self._decode)

    def _question(self, name: str, predicate: ast.Condition | None) -> Question:
        return Question(name, predicate, self._evaluator, self.model.checker, self._decode)

    def _decode(self, code: Code | ManyCodes) -> list[Inst]:
        return self.model.decode(code, cpu=self.name)

    def verdict(self, code: Code) -> Verdict:
        """Every hook and TII predicate, the arms of the variants, and the scheduling class."""
        return self._evaluator.verdict(only_one(code, self._decode(code)))

    def verdicts(self, code: Code | ManyCodes) -> list[Verdict]:
        return list(map(self._evaluator.verdict, self._decode(code)))

    def explain(self, code: Code) -> str:
        """The checks and records behind `verdict`."""
        return Explainer(self._evaluator, only_one(code, self._decode(code))).text()

    def operand_latency(
        self, writer: Code, result: int, reader: Code | None = None, operand: int = 0
    ) -> int:
        """The cycles that the compiler puts between a def and a use in MIR, by operand index.

        Raises `UnknownAnswerError` where that rests on C++ or on what the model does not record.
        """
        first = only_one(writer, self._decode(writer))
        second = None if reader is None else only_one(reader, self._decode(reader))
        return OperandLatency(self._evaluator).between(first, result, second, operand)

    def __repr__(self) -> str:
        return f"<CPU {self.name}>"
