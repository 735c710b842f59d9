"""Whether a CPU can run an opcode, by the opcode's Predicates. None means not known."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from schedpred.target.described import DescribedTarget
from schedpred.target.description import Target
from schedpred.target.meanings import Meanings, builtin_meanings

Answer = bool | None
# The triple sets these features, and not the CPU: "64bit-mode", "thumb-mode".
_MODE_SUFFIX = "-mode"
# Far more than any real CondString has, and few enough to read by recursion.
_MOST_PARENTHESES = 64
_GETTER = re.compile(r"\w+(?:->|\.)(\w+)\(\)")
_TOKEN = re.compile(r"&&|\|\||[()]")


class Availability:
    """A predicate is read by its AssemblerCondDag, or else by the getters in its CondString."""

    def __init__(self, target: Target, meanings: Meanings | None = None) -> None:
        self._target = target
        self._needs = (meanings or builtin_meanings(target.name)).needs
        self._recorded = isinstance(target, DescribedTarget) or bool(
            target.requirements or target.locations
        )
        self._features: dict[str, frozenset[str]] = {}
        self._answers: dict[tuple[str, str], Answer] = {}
        self._parts = cache(_split)

    @cached_property
    def requirements(self) -> Mapping[str, tuple[str, ...]]:
        """By opcode, its Predicates, and as "+feature" what else it is known to need."""
        found = dict(self._target.requirements)
        for pattern, feature in self._needs.items():
            if feature in self._target.features:
                for opcode in filter(re.compile(pattern).fullmatch, self._target.opcodes):
                    found[opcode] = (*found.get(opcode, ()), f"+{feature}")
        return found

    def can_run(self, cpu: str, opcode: str) -> Answer:
        return self.meets(cpu, self.requirements.get(opcode, ()))

    def any_can_run(self, cpus: Iterable[str], opcode: str) -> Answer:
        """For the CPUs of one scheduling model."""
        return self.any_meets(cpus, self.requirements.get(opcode, ()))

    def any_meets(self, cpus: Iterable[str], predicates: Sequence[str]) -> Answer:
        return _any(self.meets(cpu, predicates) for cpu in cpus)

    def meets(self, cpu: str, predicates: Iterable[str]) -> Answer:
        """Whether all these Predicates hold, in some mode of the CPU."""
        if not self._recorded:
            return None
        return _all(self._holds(cpu, name) for name in predicates)

    @cached_property
    def enabling_features(self) -> frozenset[str]:
        """Those that the Predicates of some instruction test."""
        found: set[str] = set()
        for name in {each for own in self._target.requirements.values() for each in own}:
            if predicate := self._target.predicates.get(name):
                found.update(_features_in(predicate.assembler))
                for getter in _GETTER.findall(predicate.code):
                    found.update(self._setters.get(getter.casefold(), ()))
        return frozenset(found)

    def _holds(self, cpu: str, name: str) -> Answer:
        if (cpu, name) not in self._answers:
            if cpu not in self._features:
                self._features[cpu] = self._target.features_of(cpu)
            features, answer = self._features[cpu], None
            if name.startswith("+"):
                answer = name[1:] in features
            elif predicate := self._target.predicates.get(name):
                if predicate.assembler:
                    answer = _can_be(True, predicate.assembler, features)
                elif predicate.code.count("(") <= _MOST_PARENTHESES:
                    answer = self._code(predicate.code, features)
            self._answers[cpu, name] = answer
        return self._answers[cpu, name]

    def _code(self, code: str, features: frozenset[str]) -> Answer:
        if not (code := code.strip()):
            return True
        for operator, join in (("||", _any), ("&&", _all)):
            if len(parts := self._parts(code, operator)) > 1:
                return join(self._code(part, features) for part in parts)
        if code.startswith("(") and code.endswith(")"):
            return self._code(code[1:-1], features)
        getter = _GETTER.fullmatch(code.removeprefix("!"))
        if not getter or not (setters := self._setters.get(getter[1].casefold())):
            return None
        # The compiler prefers a newer instruction where it has one. The older still runs.
        if code.startswith("!"):
            return True
        return any(_can_be(True, each, features) for each in setters)

    @cached_property
    def _setters(self) -> Mapping[str, list[str]]:
        """By the name of a subtarget's getter, the features that make it true."""
        setters: dict[str, list[str]] = {}
        for name, feature in self._target.features.items():
            # A feature sets a flag, or raises a level such as X86SSELevel to its value.
            getter = feature.field if feature.value == "true" else f"has{feature.value}"
            setters.setdefault(getter.casefold(), []).append(name)
        return setters


def _features_in(condition: Any) -> list[str]:
    if isinstance(condition, str):
        return [condition]
    return [feature for part in condition[1:] for feature in _features_in(part)]


def _can_be(wanted: bool, condition: Any, features: frozenset[str]) -> bool:
    if isinstance(condition, str):
        has = condition in features
        return has is wanted or (not has and condition.endswith(_MODE_SUFFIX))
    operator, *parts = condition
    if operator == "not":
        return all(_can_be(not wanted, part, features) for part in parts)
    join = all if (operator == "all_of") is wanted else any
    return join(_can_be(wanted, part, features) for part in parts)


def _split(code: str, operator: str) -> list[str]:
    """At each operator outside parentheses."""
    parts, start, depth = [], 0, 0
    for token in _TOKEN.finditer(code):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == operator and depth == 0:
            parts.append(code[start : token.start()])
            start = token.end()
    return [*parts, code[start:]]


def _all(answers: Iterable[Answer]) -> Answer:
    return _joined(answers, decisive=False)


def _any(answers: Iterable[Answer]) -> Answer:
    return _joined(answers, decisive=True)


def _joined(answers: Iterable[Answer], decisive: bool) -> Answer:
    result: Answer = not decisive
    for answer in answers:
        if answer is decisive:
            return decisive
        if answer is None:
            result = None
    return result
