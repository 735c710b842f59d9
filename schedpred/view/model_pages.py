"""What `show` says of a model's CPUs, hooks, predicates and variants, and of an opcode on each."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain

from schedpred import ast
from schedpred.interpret.phrasing import count
from schedpred.language.node import Node
from schedpred.sema.binding import BoundModel, SchedModel
from schedpred.sema.resolver import arm_order
from schedpred.simplify import simplify
from schedpred.support.errors import SchedpredError
from schedpred.support.grouping import group_by
from schedpred.view import fusion_pages, target_pages
from schedpred.view.outline import Entry, listing, section
from schedpred.view.schedule_pages import class_entries, machine_entries, short_title
from schedpred.view.statements import Statement, Statements, in_words, spelled

OTHER_OPCODES = "any other opcode"


def title_of(sched_model: SchedModel) -> str:
    return f"{sched_model.declared.name}: {', '.join(sched_model.cpus)}"


def _conditioned(subject: str, conditions: Sequence[str]) -> Entry:
    if len(conditions) == 1:
        return Entry(f"{subject}: {conditions[0]}")
    return Entry(subject, tuple(map(Entry, conditions)))


def _cases(statement: Statement) -> tuple[Entry, ...]:
    entries = tuple(_conditioned(case.outcome, case.conditions) for case in statement.cases)
    return entries or (Entry("no arm can be taken"),)


class ModelPages:
    def __init__(self, model: BoundModel, cpus: Iterable[str]) -> None:
        self.model = model
        self.sched_models = list(dict.fromkeys(map(model.sched_model, model.select_cpus(cpus))))
        self._statements = Statements(model)
        self._by_variants = cache(self._group_by_variants)

    def tally(self, sched_model: SchedModel) -> list[Entry]:
        sizes = {hook: len(sched_model.classes.get(hook, ())) for hook in self.model.hooks}
        sizes["variants"] = sum(map(len, self._by_variants(sched_model).values()))
        counts = (f"{subject} {size:,}" for subject, size in sizes.items() if size)
        return listing("opcodes", counts) or [Entry("no idioms and no variants")]

    def cpu(self, name: str) -> Entry:
        features = listing("features", sorted(self.model.target.features_of(name)))
        if not self.model.describes(name):
            return Entry(f"CPU {name}", [Entry("the model says nothing of it"), *features])
        sched_model = self.model.sched_model(name)
        fusions = fusion_pages.fusion_list(self.model, name)
        return Entry(f"CPU {name}", [*self._declared_by(sched_model), *fusions, *features])

    def sched_model(self, name: str) -> Entry:
        sched_model = next(each for each in self.model.sched_models if each.declared.name == name)
        return Entry(f"scheduling model {name}", self._declared_by(sched_model))

    def _declared_by(self, sched_model: SchedModel) -> list[Entry]:
        cpus = ", ".join(self.model.target.cpus_by_id[sched_model.id])
        own = f"{sched_model.declared.name}, processor ID {sched_model.id}"
        if self.model.target.processors[sched_model.cpus[0]].added:
            own = f"{sched_model.declared.name}, new in {self.model.target.name}"
        entries = [Entry(own, (), sched_model.declared.location), Entry(f"CPUs: {cpus}")]
        entries += machine_entries(sched_model)
        for hook in self.model.hooks:
            entries += section(hook, self._idioms(hook, sched_model)) or [Entry(f"{hook}: never")]
        variants = self._by_variants(sched_model).items()
        bound = (f"{' + '.join(names)}: {', '.join(opcodes)}" for names, opcodes in variants)
        return entries + section("variants", bound)

    def _group_by_variants(self, sched_model: SchedModel) -> dict[tuple[str, ...], list[str]]:
        names = self._statements.variant_names
        groups = group_by(
            (names(sched_model, each), each) for each in sorted(sched_model.variant_trees)
        )
        return {variants: opcodes for variants, opcodes in sorted(groups.items()) if variants}

    def _idioms(self, hook: str, sched_model: SchedModel) -> Iterator[Entry]:
        def said(opcode: str | None) -> tuple[Entry, ...]:
            statement = self._statements.hook(hook, sched_model, opcode)
            return () if statement is None else _cases(statement)

        opcodes = sorted(self.model.hook_opcodes(hook, sched_model))
        groups = group_by((said(opcode), opcode) for opcode in opcodes)
        if default := said(None):
            groups[default] = [*groups.pop(default, []), OTHER_OPCODES]
        for cases, alike in groups.items():
            if cases or default:
                yield Entry(", ".join(alike), cases or (Entry("false"),))

    def hook(self, name: str) -> Entry:
        declaration = self.model.hooks[name]
        entries = [Entry(declaration.spell())]
        groups = group_by((tuple(self._idioms(name, each)), each) for each in self.sched_models)
        silent = groups.pop((), [])
        entries += [Entry(short_title(alike), idioms) for idioms, alike in groups.items()]
        entries += listing("never true on", [short_title(silent)])
        return Entry(f"hook {name}", entries, declaration.location)

    def opcode(self, name: str) -> Entry:
        def said(sched_model: SchedModel) -> Iterator[Entry]:
            for hook in self.model.hooks:
                if statement := self._statements.hook(hook, sched_model, name):
                    yield Entry(hook, _cases(statement))
            if statement := self._statements.variants(sched_model, name):
                yield Entry(" + ".join(statement.variants), _cases(statement))
            yield from class_entries(sched_model, name, statement)

        page = target_pages.opcode(self.model.target, self.model.meanings, name)
        groups = group_by((tuple(said(each)), each) for each in self.sched_models)
        silent = groups.pop((), [])
        entries = [Entry(short_title(alike), entries) for entries, alike in groups.items()]
        entries += listing("nothing recorded on", [short_title(silent)])
        entries += fusion_pages.fusions_of_opcode(self.model, name)
        return Entry(page.text, [*page.children, *entries], page.location)

    def variant(self, name: str) -> Entry:
        variant = self.model.variants[name]
        tried = arm_order(variant)
        arms = (
            f"{number}: {spelled(arm.predicate)} -> {', '.join(each.name for each in arm.chosen())}"
            + ("" if number in tried else " (a later default replaces it)")
            for number, arm in enumerate(variant.variants)
        )
        uses: list[Entry] = []
        for sched_model in self.sched_models:
            statements = (
                (_cases(statement), opcode)
                for opcode in self._bound_to(name, sched_model)
                if (statement := self._statements.variants(sched_model, opcode))
            )
            groups = group_by(statements).items()
            entries = (Entry(", ".join(opcodes), cases) for cases, opcodes in groups)
            uses += section(short_title([sched_model]), entries)
        unused = [Entry("it applies to no opcode on these CPUs")]
        return Entry(
            f"variant {name}", [*section("arms", arms), *(uses or unused)], variant.location
        )

    def _bound_to(self, variant: str, sched_model: SchedModel) -> list[str]:
        groups = self._by_variants(sched_model).items()
        return sorted(opcode for names, opcodes in groups if variant in names for opcode in opcodes)

    def predicate(self, name: str) -> Entry:
        predicate = self.model.predicates[name]
        inner = reversed(self.model.lowering.reach(predicate))
        named = (n for n in inner if n.record and n.location and n is not predicate)
        written = [predicate.spell(), *(f"{each.record} = {each.spell()}" for each in named)]
        users = list(self._users(predicate))
        opcodes = {opcode for _, used_on in users for opcode in used_on}
        return Entry(
            f"predicate {name}",
            [
                *section("as written", written),
                *section("simplified", self._simplified(predicate, opcodes)),
                *section("used by", [user for user, _ in users] or ["nothing"]),
            ],
            predicate.location,
        )

    def _simplified(self, predicate: ast.Condition, used_on: set[str]) -> list[Entry]:
        def words(opcode: str | None) -> tuple[str, ...]:
            try:
                lowered = self._statements.lower(predicate, opcode)
            except SchedpredError:
                return ("depends on where the opcode has the named operands",)
            return in_words({form: simplify(expr) for form, expr in lowered.items()})

        opcodes = sorted(used_on.union(self.model.lowering.mentioned(predicate)))
        groups = group_by((words(opcode), opcode) for opcode in opcodes)
        groups.pop(otherwise := words(None), None)
        entries = [Entry(", ".join(ops), list(map(Entry, said))) for said, ops in groups.items()]
        rest = OTHER_OPCODES if groups else "every opcode"
        return [*entries, Entry(rest, list(map(Entry, otherwise)))]

    def _users(self, predicate: ast.Condition) -> Iterator[tuple[str, Iterable[str]]]:
        """Each user, with the opcodes that it applies the predicate to."""

        def uses(*roots: Node) -> bool:
            return any(node is predicate for node in self.model.lowering.reach(*roots))

        def on(sched_model: SchedModel, opcodes: Sequence[str]) -> str:
            return f"on {short_title([sched_model])}, {count(len(opcodes), 'opcode')}"

        others = {each.identity: name for name, each in self.model.predicates.items()}
        for name in others.values():
            if (other := self.model.predicates[name]) is not predicate and uses(other):
                yield f"predicate {name}", ()
        for name, hook in self.model.hooks.items():
            if uses(hook.default):
                yield f"the default of {name}", ()
            for sched_model in self.sched_models:
                classes = sched_model.classes.get(name, {})
                using = {member for member in set(classes.values()) if uses(member.predicate)}
                if opcodes := [opcode for opcode, member in classes.items() if member in using]:
                    yield f"hook {name} {on(sched_model, opcodes)}", opcodes
        for name, variant in self.model.variants.items():
            if uses(*(arm.predicate for arm in variant.variants)):
                bound = [(each, self._bound_to(name, each)) for each in self.sched_models]
                places = [on(*pair) for pair in bound if pair[1]] or ["on no opcode"]
                yield f"variant {name} {'; '.join(places)}", chain(*(pair[1] for pair in bound))
