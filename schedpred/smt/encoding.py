"""`logic` as SMT-LIB text, on a symbolic instruction. Text is many times quicker than z3's API."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cache
from itertools import combinations, groupby

from schedpred import logic
from schedpred.instruction import NO_REGISTER
from schedpred.logic import All, Any, BitField, Const, Expr, Not, OperandAtom
from schedpred.support.grouping import Numbering
from schedpred.target.description import Target
from schedpred.target.slots import Layout, Slot

# Immediates are signed 64-bit vectors. All else is an integer from a table.
WIDE = "(_ BitVec 64)"
USES_ELSEWHERE = "uses"
_SIGNED = {"<": "bvslt", ">": "bvsgt", "==": "=", "!=": "distinct"}


def wide(number: int) -> str:
    return f"(_ bv{number % (1 << 64)} 64)"


def either(terms: Iterable[str]) -> str:
    return f"(or false {' '.join(terms)})"


class RegisterNumbers:
    """0 is no register, then come the target's, and every higher number is a virtual one."""

    def __init__(self, target: Target) -> None:
        self.names = [NO_REGISTER, *target.registers]
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._runs = cache(self._find_runs)
        self._target = target
        self._containing = cache(self._find_containing)

    def related(self, first: tuple[str, ...], second: tuple[str, ...]) -> bool:
        """Whether one register, or its sub-registers, can be in both lists."""
        return not self._containing(first).isdisjoint(self._containing(second))

    def _find_containing(self, names: tuple[str, ...]) -> set[str]:
        found, registers = set(names), self._target.registers.items()
        while more := {n for n, r in registers if not found.isdisjoint(r.sub_registers)} - found:
            found |= more
        return found

    def equals(self, term: str, name: str) -> str:
        # The other side of a diff may name a register that this target lacks.
        return f"(= {term} {self._numbers[name]})" if name in self._numbers else "false"

    def is_virtual(self, term: str) -> str:
        return f"(>= {term} {len(self.names)})"

    def among(self, term: str, names: frozenset[str] | tuple[str, ...] | None) -> str:
        runs = [(1, len(self.names) - 1)] if names is None else self._runs(names)
        return either(f"(and (>= {term} {low}) (<= {term} {high}))" for low, high in runs)

    def _find_runs(self, names: Iterable[str]) -> list[tuple[int, int]]:
        numbers = sorted({self._numbers[name] for name in names if name in self._numbers})
        runs = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
        return [(run[0][1], run[-1][1]) for run in runs]


class Formula:
    """Operand n is `kind<n>`, `reg<n>`, `imm<n>`, `type<n>` and `class<n>`.

    `layouts` has each instruction by its first operand's number b, and `count<b>` counts them.
    """

    def __init__(
        self,
        target: Target,
        registers: RegisterNumbers,
        layouts: Mapping[int, Layout],
        slots: Mapping[int, Slot],
        expr: Expr,
    ) -> None:
        self._registers = registers
        self._slots = slots
        self._declarations: dict[str, None] = {}
        self._opaque = Numbering[Hashable]()
        self.kinds, self.features = Numbering[str](), Numbering[str]()
        # 0 is none, and a number beyond the table is one that the expression does not mention.
        self.types, self.classes = Numbering({"": 0}), Numbering({"": 0})
        facts = [self._term(expr)]
        for base, layout in layouts.items():
            relation = ">=" if layout.tail else "="
            facts.append(f"({relation} {self._variable(f'count{base}')} {layout.least_count})")
        facts += [fact for index, slot in slots.items() for fact in self._domain(index, slot)]
        facts += self._virtual_registers() + self._implied_features(target)
        if len(layouts) > 1:
            facts += [f"(>= {self._variable(USES_ELSEWHERE)} 0)", *self._distinct_register_banks()]
        self.text = "".join([*self._declarations, *(f"(assert {fact})" for fact in facts)])

    def _variable(self, name: str, sort: str = "Int", arguments: str = "") -> str:
        self._declarations[f"(declare-fun {name} ({arguments}) {sort})"] = None
        return name

    def _reg(self, index: int) -> str:
        return self._variable(f"reg{index}")

    def _imm(self, index: int) -> str:
        return self._variable(f"imm{index}", WIDE)

    def _kind_is(self, index: int, kind: str) -> str:
        return f"(= {self._variable(f'kind{index}')} {self.kinds[kind]})"

    def _has(self, index: int, kind: str) -> str:
        if index not in self._slots:
            return "false"
        base = logic.base_of(index)
        return f"(and (> count{base} {index - base}) {self._kind_is(index, kind)})"

    def _domain(self, index: int, slot: Slot) -> list[str]:
        reg, imm, registers = self._reg(index), self._imm(index), self._registers
        allowed = [registers.among(reg, slot.registers)]
        absent = [registers.equals(reg, NO_REGISTER)] if slot.no_register else []
        allowed += [*absent, registers.is_virtual(reg)] if slot.virtual else absent
        facts = [either(self._kind_is(index, kind) for kind in slot.kinds), either(allowed)]
        if slot.values_known:
            within = "(and (bvsge {0} {1}) (bvsle {0} {2}))".format
            facts.append(either(within(imm, wide(low), wide(high)) for low, high in slot.values))
        if slot.tied_to is not None and slot.tied_to in self._slots:
            other = self._reg(slot.tied_to)
            # Until the two-address pass, tied operands are different virtual registers.
            apart = f"(and {registers.is_virtual(reg)} {registers.is_virtual(other)})"
            facts.append(either([f"(= {reg} {other})", apart, *absent]))
        return facts

    def _virtual_registers(self) -> list[str]:
        """A virtual register has one type and one class."""
        facts = []
        for prefix, table in (("type", self.types), ("class", self.classes)):
            if len(table) == 1:
                continue
            for index, slot in self._slots.items():
                own, reg = self._variable(f"{prefix}{index}"), self._reg(index)
                facts.append(f"(>= {own} 0)")
                if prefix == "type" and slot.type_var is not None:
                    facts.append(f"(distinct {own} 0)")
                elif slot.reg_class:
                    declared = table[slot.reg_class.lower()] if prefix == "class" else 0
                    facts.append(f"(=> {self._registers.is_virtual(reg)} (= {own} {declared}))")
                facts.append(f"(or {self._registers.is_virtual(reg)} (= {own} 0))")
            for (i, first), (j, second) in combinations(self._slots.items(), 2):
                alike = f"(= {prefix}{i} {prefix}{j})"
                shared = prefix == "type" and first.type_var == second.type_var is not None
                facts.append(alike if shared else f"(=> (= reg{i} reg{j}) {alike})")
        return facts

    def _distinct_register_banks(self) -> list[str]:
        """No virtual register fits two operands whose classes have nothing in common."""
        return [
            f"(or (= reg{i} 0) (distinct reg{i} reg{j}))"
            for (i, first), (j, second) in combinations(self._slots.items(), 2)
            if first.registers and second.registers
            if not self._registers.related(first.registers, second.registers)
        ]

    def _one_use(self, index: int) -> str:
        """The pair's own reads count among the uses."""
        reads = " ".join(
            f"(ite (and {self._has(other, 'reg')} (= {self._reg(other)} reg{index})) 1 0)"
            for other, slot in self._slots.items()
            if not slot.is_def
        )
        is_virtual = self._registers.is_virtual(self._reg(index))
        return f"(and {is_virtual} (= 1 (+ {USES_ELSEWHERE} 0 {reads})))"

    def _implied_features(self, target: Target) -> list[str]:
        return [
            f"(=> feature{number} feature{self.features[implied]})"
            for feature, number in self.features.items()
            if feature in target.features
            for implied in target.implied_by([feature]) & self.features.keys()
        ]

    def _term(self, expr: Expr) -> str:
        match expr:
            case Const():
                return "true" if expr.value else "false"
            case Not():
                return f"(not {self._term(expr.term)})"
            case All() | Any():
                operator = "and" if isinstance(expr, All) else "or"
                return f"({operator} {' '.join(map(self._term, expr.terms))})"
            case OperandAtom():
                indices = logic.operands_read(expr)
                if not all(index in self._slots for index in indices):
                    return "false"
                guards = " ".join(self._has(index, logic.kind_needed(expr)) for index in indices)
                return f"(and {guards} {self._operand_test(expr)})"
            case logic.NumOperands():
                return f"(= count{expr.base} {expr.count})"
            case logic.AnyRegIn():
                own = (index for index in self._slots if logic.base_of(index) == expr.base)
                return either(self._register_in(index, expr) for index in own)
            case logic.HasFeature():
                return self._variable(f"feature{self.features[expr.feature]}", "Bool")
            case logic.HasPrefix():
                return self._variable(f"prefix{expr.base}_{expr.prefix}", "Bool")
            case logic.Opaque() if sides := logic.equation(expr):
                value = self._variable(f"opaque{self._opaque['value', sides[0]]}")
                return f"(= {value} {sides[1]})"
            case logic.Opaque():
                return self._variable(f"opaque{self._opaque[expr.base, expr.code]}", "Bool")
        raise AssertionError(expr)

    def _register_in(self, index: int, atom: logic.AnyRegIn) -> str:
        own = self._variable(f"class{index}")
        classes = [f"(= {own} {self.classes[name]})" for name in sorted(atom.classes)]
        member = either([self._registers.among(self._reg(index), atom.registers), *classes])
        return f"(and {self._has(index, 'reg')} {member})"

    def _operand_test(self, atom: OperandAtom) -> str:
        match atom:
            case logic.IsKind():
                return "true"
            case logic.IsVirtual():
                return self._registers.is_virtual(self._reg(atom.index))
            case logic.HasOneUse():
                return self._one_use(atom.index)
            case logic.SameReg():
                return f"(= {self._reg(atom.index)} {self._reg(atom.other)})"
            case logic.RegIs():
                register = self._unknown_call(atom.mapper, self._reg(atom.index), "Int")
                return self._registers.equals(register, atom.register)
            case logic.HasType():
                return f"(= {self._variable(f'type{atom.index}')} {self.types[atom.type]})"
            case logic.Compare():
                return f"({_SIGNED[atom.relation]} {self._mapped(atom)} {self._constant(atom)})"
        raise AssertionError(atom)

    def _unknown_call(self, mapper: logic.Mapper | None, argument: str, sort: str) -> str:
        if mapper is None:
            return argument
        name = self._variable(f"opaque{self._opaque[sort, mapper.name]}", sort, sort)
        return f"({name} {argument})"

    def _mapped(self, atom: logic.Compare) -> str:
        imm = self._imm(atom.index)
        if not (atom.mapper and isinstance(field := atom.mapper.meaning, BitField)):
            return self._unknown_call(atom.mapper, imm, WIDE)
        bits = f"(bvand (bvashr {imm} {wide(field.shift)}) {wide((1 << field.width) - 1)})"
        looked_up = bits
        for key, value in enumerate(field.table):
            looked_up = f"(ite (= {bits} {wide(key)}) {wide(value)} {looked_up})"
        return looked_up

    def _constant(self, atom: logic.Compare) -> str:
        if atom.value is not None:
            return wide(atom.value)
        return self._variable(f"opaque{self._opaque['constant', atom.spelling]}", WIDE)
