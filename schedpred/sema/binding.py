"""A model bound to a target: the one view that the emitter, evaluator and solver's users read."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from msgspec import Struct

from schedpred import ast
from schedpred.instruction import FORMS, Form
from schedpred.language.node import Node
from schedpred.logic import FALSE, TRUE, Expr, Opaque, any_of
from schedpred.sema.fusion import Fusions
from schedpred.sema.lowering import Lowering, Purpose
from schedpred.sema.model import Model
from schedpred.sema.overlaps import splitting_overlaps
from schedpred.sema.sched_model import SchedModel as SchedModel
from schedpred.support.errors import Problem, SchedpredError, unknown_name
from schedpred.target.described import DescribedTarget
from schedpred.target.description import Target
from schedpred.target.meanings import Meanings, builtin_meanings


class HookTest(Struct, frozen=True):
    """One STIPredicate test: the opcode's class or the default, of the hook or of a delegate."""

    hook: str
    condition: ast.MCInstPredicate
    # None for a default.
    member: ast.InstructionEquivalenceClass | None
    # Both the hook that was called and the one that owns the class have UpdatesOpcodeMask.
    has_mask: bool

    def depends_on_opcode(self) -> bool:
        bits = () if self.member is None else self.member.operands
        return self.condition.depends_on_opcode or any(isinstance(bit, str) for bit in bits)

    @property
    def identity(self) -> tuple[str, int | None]:
        return self.hook, None if self.member is None else self.member.identity


class Clause(Struct, frozen=True, cache_hash=True):
    """Set the mask, unless it is None, and answer true if `condition` holds."""

    condition: Expr
    mask: int | None


class BoundModel:
    """Use `validate.bind`, which checks the model first."""

    def __init__(self, model: Model, target: Target, meanings: Meanings | None = None) -> None:
        self.model = model
        self.target = target
        own = (
            target.meanings
            if isinstance(target, DescribedTarget)
            else builtin_meanings(target.name)
        )
        self.meanings = own | model.meanings | (meanings or Meanings())
        self.nodes: list[Node] = list(model.nodes())
        self._by_kind: dict[type[Node], list[Any]] = {}
        self.functions = {each.name: each for each in self.all(ast.TIIPredicate)}
        # Those that get code. `hooks` has all that can be true.
        self.declared_hooks = {each.name: each for each in self.all(ast.STIPredicateDecl)}
        self.hooks = _with_inherited(self.declared_hooks)
        self.lowering = Lowering(target, self.meanings, self.functions)
        self.fusions = Fusions(model.fusions, self.lowering)
        self._consulted: dict[str, tuple[str, ...]] = {}
        self._clauses: dict[object, tuple[Clause, ...]] = {}

    def all(self, kind: type[ast.NodeT]) -> Sequence[ast.NodeT]:
        if kind not in self._by_kind:
            self._by_kind[kind] = [node for node in self.nodes if isinstance(node, kind)]
        return self._by_kind[kind]

    def has_instructions_of(self, other: "BoundModel") -> bool:
        """Whether it is known that they are the same, but for the flags that patterns imply."""
        return self.target.opcodes is other.target.opcodes or ast.same_versions(
            self.target.declarations, other.target.declarations
        )

    @cached_property
    def predicates(self) -> Mapping[str, ast.Condition]:
        """Named predicates, and TII predicates by their function's name as well."""
        named = (each for each in self.all(ast.Condition) if each.record and each.location)
        predicates = {each.record: each for each in named if not isinstance(each, ast.MCStatement)}
        return predicates | self.functions

    @cached_property
    def variants(self) -> Mapping[str, ast.SchedVariant]:
        return {each.name: each for each in self.nodes if isinstance(each, ast.SchedVariant)}

    @cached_property
    def features_read(self) -> frozenset[str]:
        return frozenset(str(each.feature) for each in self.all(ast.FeatureSchedPredicate))

    @property
    def reads_features(self) -> bool:
        return bool(self.features_read)

    @cached_property
    def sched_models(self) -> list[SchedModel]:
        return [
            SchedModel(
                each,
                self.target.processors[ast.names_in(each.cpus)[0]].id,
                self.lowering,
                lambda: self._splitting_overlaps,
            )
            for each in self.model.sched_models
        ]

    @cached_property
    def _splitting_overlaps(self) -> set[tuple[str, str]]:
        return splitting_overlaps(self.sched_models, self.lowering)

    @cached_property
    def cpus(self) -> list[str]:
        return [cpu for sched_model in self.sched_models for cpu in sched_model.cpus]

    @cached_property
    def _by_id(self) -> Mapping[int, SchedModel]:
        return {sched_model.id: sched_model for sched_model in self.sched_models}

    def describes(self, cpu: str) -> bool:
        return cpu in self.target.processors and self.target.processors[cpu].id in self._by_id

    def sched_model(self, cpu: str) -> SchedModel:
        """The scheduling model of a declared CPU, or of one that shares its processor ID."""
        if cpu not in self.target.processors:
            raise SchedpredError(unknown_name("CPU", cpu, self.cpus))
        if (sched_model := self._by_id.get(self.target.processors[cpu].id)) is None:
            described = ", ".join(self.cpus) or "no CPU"
            raise SchedpredError(f"the model says nothing of {cpu}; it describes {described}")
        return sched_model

    def select_cpus(self, wanted: Iterable[str] = ()) -> list[str]:
        """Check `--cpu` names and expand `all`. No name selects them all."""
        names = [cpu for name in wanted for cpu in (self.cpus if name == "all" else [name])]
        problems: list[Problem] = []
        for cpu in names:
            try:
                self.sched_model(cpu)
            except SchedpredError as error:
                problems.extend(error.problems)
        if problems:
            raise SchedpredError(*problems)
        return list(dict.fromkeys(names or self.cpus))

    def predicate(self, name: str) -> ast.Condition:
        if name not in self.predicates:
            raise SchedpredError(unknown_name("predicate", name, self.predicates))
        return self.predicates[name]

    def consulted(self, hook: str) -> tuple[str, ...]:
        """The hook's delegates, theirs before them, and then the hook itself."""
        if hook not in self._consulted:
            delegates = map(self.consulted, self.hooks[hook].delegate_names())
            self._consulted[hook] = tuple(dict.fromkeys(chain(*delegates, [hook])))
        return self._consulted[hook]

    def hook_forms(self, hook: str) -> Sequence[Form]:
        return FORMS if self.hooks[hook].expand_for_mc else ("mi",)

    def hook_tests(
        self, hook: str, sched_model: SchedModel | None, opcode: str | None
    ) -> list[HookTest]:
        """In LLVM's order. The hook is true as soon as one test is."""
        tests = []
        for name in self.consulted(hook):
            member = sched_model.classes.get(name, {}).get(opcode or "") if sched_model else None
            owner = self.hooks[name]
            has_mask = self.hooks[hook].updates_opcode_mask and owner.updates_opcode_mask
            if member is not None:
                tests.append(HookTest(name, member.predicate, member, has_mask))
            elif owner.default != ast.FalsePred:
                tests.append(HookTest(name, owner.default, None, False))
        return tests

    def hook_opcodes(self, hook: str, sched_model: SchedModel | None) -> set[str]:
        """The opcodes for which the hook may differ from its answer for any other opcode."""
        opcodes: set[str] = set()
        for name in self.consulted(hook):
            opcodes.update(sched_model.classes.get(name, ()) if sched_model else ())
            opcodes.update(self.lowering.mentioned(self.hooks[name].default))
        return opcodes

    def clauses(
        self,
        hook: str,
        sched_model: SchedModel | None,
        opcode: str | None,
        form: Form,
        purpose: Purpose = "analysis",
    ) -> tuple[Clause, ...]:
        """The hook's tests in `logic`, with neighbours that leave the same mask joined."""
        tests = self.hook_tests(hook, sched_model, opcode)
        # The opcodes of a class mostly share their clauses, and large models have many.
        own = opcode if any(test.depends_on_opcode() for test in tests) else None
        key = hook, form, purpose, own, *[test.identity for test in tests]
        if key not in self._clauses:
            self._clauses[key] = self._lower_tests(hook, tests, opcode, form, purpose)
        return self._clauses[key]

    def _lower_tests(
        self, hook: str, tests: list[HookTest], opcode: str | None, form: Form, purpose: Purpose
    ) -> tuple[Clause, ...]:
        if form not in self.hook_forms(hook):
            return (Clause(Opaque(f"{hook}, which is not expanded for MCInst"), None),)
        clauses: list[Clause] = []
        for test in tests:
            condition = self.lowering.lower(test.condition, opcode, form, purpose)
            mask = self.mask_of(test, opcode)
            if clauses and mask in (None, clauses[-1].mask):
                last = clauses.pop()
                clauses.append(Clause(any_of([last.condition, condition]), last.mask))
            elif mask is not None or condition != FALSE:
                clauses.append(Clause(condition, mask))
            if condition == TRUE:
                break
        return tuple(clauses)

    def mask_of(self, test: HookTest, opcode: str | None) -> int | None:
        """None where the test leaves the mask alone."""
        if not test.has_mask or test.member is None or opcode is None:
            return None
        return self.mask(test.member, opcode)

    def mask(self, member: ast.InstructionEquivalenceClass, opcode: str) -> int:
        mask = 0
        for operand in member.operands:
            mask |= 1 << (
                operand if isinstance(operand, int) else self._bit(member, operand, opcode)
            )
        return mask

    def _bit(self, member: ast.InstructionEquivalenceClass, name: str, opcode: str) -> int:
        shape = self.target.opcodes[opcode]
        if (index := shape.index_of(name)) is None:
            member.refuse(self.lowering.no_such_operand(name, opcode))
        if index < shape.num_defs:
            member.refuse(f"operand {name!r} of {opcode} is a result, and a mask frees inputs")
        return index - shape.num_defs


def _with_inherited(declared: dict[str, ast.STIPredicateDecl]) -> dict[str, ast.STIPredicateDecl]:
    """In LLVM's base classes, isDependencyBreaking answers as isZeroIdiom does."""
    stock, zero = ast.IsDepBreakingDecl, declared.get(ast.IsZeroIdiomDecl.name)
    # Without a mask it has another signature, and overrides nothing.
    if stock.name in declared or zero is None or not zero.updates_opcode_mask:
        return declared
    inherited = ast.replace(stock, delegates=[zero], expand_for_mc=zero.expand_for_mc)
    return declared | {stock.name: inherited}
