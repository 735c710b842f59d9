"""Which reads and writes each opcode has on one scheduling model, where they lead to a variant."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from schedpred import ast
from schedpred.frontend.td.declarations import Declarations
from schedpred.frontend.td.instructions import Instruction, spelled_names, spelled_text
from schedpred.frontend.td.records import Record, RecordError, Records, in_order
from schedpred.frontend.td.sets import members
from schedpred.language.node import MAX_DEPTH, walk
from schedpred.support.errors import SchedpredError
from schedpred.support.grouping import group_by

ANY_MODEL = ""


def model_of(record: Record) -> str:
    return record.text("SchedModel")


class Schedule:
    """The scheduling records of a target, by model."""

    def __init__(
        self, records: Records, instructions: Mapping[str, Instruction], nodes: Declarations
    ) -> None:
        self.records = records
        self.instructions = instructions
        self.nodes = nodes
        self.opcodes = sorted(instructions)
        self._by_model = cache(
            lambda base: group_by((model_of(r), r) for r in records.unordered(base))
        )
        defaults = group_by(((i.read_writes, i.itinerary), i.name) for i in instructions.values())
        self.defaults = [
            (spelled_names(read_writes), spelled_text(itinerary), opcodes)
            for (read_writes, itinerary), opcodes in defaults.items()
        ]
        # LLVM joins an operand's writes into the first sequence that has them. Where a variant
        # applies, the aliases of the others never count.
        alike = group_by((each.names("Writes"), each.name) for each in records.of("WriteSequence"))
        self.twin_sequences = {name for names in alike.values() for name in names[1:]}

    def of(self, base: str, model: str) -> list[Record]:
        return in_order(self.unordered(base, model))

    def unordered(self, base: str, model: str) -> list[Record]:
        return self._by_model(base).get(model, [])

    def matched(self, rule: Record, among: Sequence[str]) -> list[str]:
        """The opcodes of an InstRW. Those outside the sorted `among` may be left out."""
        listed = rule.dag("Instrs")
        try:
            among = among if listed.operator == "instregex" else self.opcodes
            return members(listed, self._expand, among)
        except RecordError:
            raise
        except SchedpredError as error:
            rule.refuse(error.problems[0].message)
        except RecursionError:
            rule.refuse("its opcodes lead back to it")

    def _expand(self, name: str) -> list[str]:
        return (
            [name] if name in self.instructions else self.matched(self.records[name], self.opcodes)
        )


class Binder:
    """Applies llvm-tblgen's rules of precedence for one model."""

    def __init__(self, schedule: Schedule, model: str) -> None:
        self._schedule = schedule
        self._model = model
        self._aliases = group_by(
            (each.text("MatchRW"), each)
            for each in (*schedule.of("SchedAlias", ANY_MODEL), *schedule.of("SchedAlias", model))
        )
        for name in self._aliases.keys() & schedule.twin_sequences:
            del self._aliases[name]
        self._varies: dict[str, bool] = {}

    def declarations(self) -> list[ast.Declaration]:
        bases = ("ItinRW", "SchedWriteRes", "WriteRes")
        if not any(self._schedule.unordered(base, self._model) for base in bases):
            return []  # LLVM gives such a model no scheduling classes.
        rules = list(self._rules())
        return [*rules, *self._definitions(rules)]

    def _reaches_variant(self, names: Iterable[str], depth: int = 0) -> bool:
        for name in names:
            if name not in self._varies:
                self._varies[name] = self._is_variant(self._schedule.records[name], depth)
            if self._varies[name]:
                return True
        return False

    def _is_variant(self, record: Record, depth: int, aliased: bool = False) -> bool:
        if depth > MAX_DEPTH:
            record.refuse(f"writes nest more than {MAX_DEPTH} deep, or refer to themselves")
        if "WriteSequence" in record.classes:
            # A sequence is taken apart before aliases are looked up.
            return self._reaches_variant(record.names("Writes"), depth + 1)
        if "SchedVariant" in record.classes and (aliased or self._applies(record)):
            return True
        aliases = self._aliases.get(record.name, ())
        targets = (self._schedule.records[each.text("AliasRW")] for each in aliases)
        return any(self._is_variant(each, depth + 1, aliased=True) for each in targets)

    def _applies(self, variant: Record) -> bool:
        return model_of(variant) in (ANY_MODEL, "NoSchedModel", self._model)

    def _rules(self) -> Iterator[ast.InstRW | ast.OverriddenInstRW]:
        schedule = self._schedule
        by_itinerary = {
            itinerary: rule
            for rule in schedule.of("ItinRW", self._model)
            if self._reaches_variant(rule.names("OperandReadWrites"))
            for itinerary in rule.names("MatchedItinClasses")
        }
        itinerary_rules: dict[str, Record] = {}
        defaults: dict[str, tuple[str, ...]] = {}
        for read_writes, itinerary, opcodes in schedule.defaults:
            if itinerary in by_itinerary:
                itinerary_rules.update(dict.fromkeys(opcodes, by_itinerary[itinerary]))
            writes = (
                each for each in read_writes if "SchedWrite" in schedule.records[each].classes
            )
            if self._reaches_variant(read_writes) and any(writes):
                defaults.update(dict.fromkeys(opcodes, read_writes))
        varying, winners = self._winners({*defaults, *itinerary_rules})

        chosen: dict[str, Record | tuple[str, ...]] = dict(defaults)
        for opcode, winner in winners.items():
            chosen.pop(opcode, None)
            if winner in varying:
                chosen[opcode] = winner
        # An ItinRW's variants make the class a variant, whatever else gives it plain writes.
        mixed = {opcode: chosen.pop(opcode) for opcode in itinerary_rules if opcode in chosen}
        chosen.update((each, rule) for each, rule in itinerary_rules.items() if each not in mixed)
        for rule, opcodes in group_by((itinerary_rules[each], each) for each in mixed).items():
            yield self._undecidable(rule, sorted(opcodes))
        for source, opcodes in group_by((chosen[each], each) for each in sorted(chosen)).items():
            yield self._inst_rw(source, opcodes)
        for loser, opcodes in varying.items():
            lost = group_by((winners[each], each) for each in opcodes if winners[each] is not loser)
            for winner, shared in lost.items():
                overridden = ast.OverriddenInstRW(
                    self._inst_rw(loser, shared), self._inst_rw(winner, shared)
                )
                yield overridden.mark("", overridden.loser.location)

    def _winners(self, contested: set[str]) -> tuple[dict[Record, list[str]], dict[str, Record]]:
        """The InstRWs that reach a variant, and the first InstRW of each contested opcode."""
        schedule = self._schedule
        rules = schedule.of("InstRW", self._model)
        varying = {
            rule: schedule.matched(rule, schedule.opcodes)
            for rule in rules
            if self._reaches_variant(rule.names("OperandReadWrites"))
        }
        contested = contested.union(*varying.values())
        among = sorted(contested)
        winners: dict[str, Record] = {}
        for rule in rules if contested else ():
            for opcode in contested.intersection(
                varying.get(rule) or schedule.matched(rule, among)
            ):
                winners.setdefault(opcode, rule)
        return varying, winners

    def _inst_rw(self, source: Record | tuple[str, ...], opcodes: list[str]) -> ast.InstRW:
        """An instruction's own SchedRW has no InstRW, and is placed at the instruction."""
        schedule = self._schedule
        names = source if isinstance(source, tuple) else source.names("OperandReadWrites")
        place = schedule.records.locate(opcodes[0] if isinstance(source, tuple) else source.name)
        listed = [schedule.nodes.node(each, place) for each in names]
        return ast.InstRW(listed, opcodes).mark("", place)

    def _undecidable(self, itinerary_rule: Record, opcodes: list[str]) -> ast.InstRW:
        """llvm-tblgen puts the arms of an ItinRW and of the opcode's own list in one row."""
        what = f"the mix of an ItinRW's variants with those of {opcodes[0]} on {self._model}"
        arm = ast.SchedVar(ast.UnknownPredicate(what), [])
        rule = ast.InstRW(
            ast.SchedWriteVariant(f"{self._model}_{opcodes[0]}_mixed", [arm]), opcodes
        )
        for node in walk([rule]):
            node.mark(node.record, self._schedule.records.locate(itinerary_rule.name))
        return rule

    def _definitions(self, rules: Sequence[ast.Declaration]) -> Iterator[ast.Declaration]:
        """The SchedAlias and WriteRes of all that the rules lead to."""
        schedule, nodes = self._schedule, self._schedule.nodes
        if not rules:
            return
        costs = {
            each.text("WriteType"): each for each in schedule.unordered("WriteRes", self._model)
        }
        seen: set[str] = set()
        sequences = (n for n in self._aliases if "WriteSequence" in schedule.records[n].classes)
        pending: list[ast.Declaration] = [*rules, *map(nodes.node, sequences)]
        while pending:
            reached = [each for each in walk(pending) if isinstance(each, ast.SchedReadWrite)]
            aliased = {each.alias.identity for each in pending if isinstance(each, ast.SchedAlias)}
            pending = []
            for item in reached:
                if item.name in seen or not (record := nodes.read_writes.get(item.name)):
                    continue
                seen.add(item.name)
                own = [*self._aliases.get(record.name, ())[:1]] or [costs.get(record.name)]
                found = [nodes.node(each.name) for each in own if each]
                foreign = isinstance(item, ast.SchedVariant) and not self._applies(record)
                if foreign and item.identity not in aliased and record.name not in self._aliases:
                    found = list(self._as_plain(item, found))
                pending += found
            yield from pending

    def _as_plain(
        self, variant: ast.SchedReadWrite, costs: list[ast.WriteRes]
    ) -> Iterator[ast.Declaration]:
        """Another model's variant is a plain write or read on this one."""
        kind = ast.SchedWrite if isinstance(variant, ast.SchedWrite) else ast.SchedRead
        plain = kind(f"{variant.name}_plain")
        plain.mark(plain.name, variant.location)
        yield ast.SchedAlias(variant, plain).mark("", variant.location)
        yield from (ast.replace(each, write=plain) for each in costs)
