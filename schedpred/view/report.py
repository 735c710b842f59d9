"""`schedpred report`: a whole model as one HTML page, which its script draws from packed data."""

import base64
import gzip
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec import Struct

from schedpred.check import CheckResult, Finding
from schedpred.emit.templating import render
from schedpred.query.opcode_examples import OpcodeExamples
from schedpred.sema.availability import Availability
from schedpred.sema.binding import BoundModel
from schedpred.sema.fusion import BoundFusion, Position
from schedpred.support.errors import Location
from schedpred.support.grouping import Numbering
from schedpred.view.fusion_pages import fusion_page
from schedpred.view.page_columns import Column, build_column
from schedpred.view.page_sources import Place, QuotedSources
from schedpred.view.statements import Statement, Statements

Data = Mapping[str, object]


class HookTable(Struct):
    """For each column, the numbers of statements: by opcode, and for any other opcode."""

    name: str
    cells: list[dict[int, int]]
    defaults: list[int | None]


def report(model: BoundModel, source: str, checked: CheckResult, cpus: Iterable[str] = ()) -> str:
    """`source` is the user's name for the model."""
    chosen = dict.fromkeys(map(model.sched_model, model.select_cpus(cpus)))
    statements = Statements(model)
    columns = [
        Column(statements, each, model.target.cpus_by_id[each.id])
        for each in sorted(chosen, key=lambda each: each.declared.name.casefold())
    ]
    page = HtmlPage([model], columns, QuotedSources([source]))
    findings = [page.finding(each) for each in checked.findings]
    title = source.rpartition("/")[2]
    return page.render(title, {"findings": findings, "undecided": len(checked.undecided)})


class HtmlPage:
    """Of several models, the last says what an opcode is and which fusions there are."""

    def __init__(
        self, models: Sequence[BoundModel], columns: Sequence[Column], sources: QuotedSources
    ) -> None:
        self.sources = sources
        self._models = list(dict.fromkeys(models))
        self._model = models[-1]
        self._columns = columns
        self._owners = {opcode: each for each in models for opcode in each.target.opcodes}
        self._hooks = dict.fromkeys(hook for each in models for hook in each.hooks)
        self._statements = Numbering[Statement]()
        self.opcodes = {opcode: number for number, opcode in enumerate(sorted(self._owners))}

    def render(self, title: str, more: Data) -> str:
        target = self._model.target
        columns, packed_records = [], {}
        for number, column in enumerate(self._columns):
            data, records = build_column(column, self.sources, self.opcodes)
            columns.append(data)
            packed_records[f"records-{number}"] = _packed(records)
        hooks = list(map(self._hook, self._hooks))
        index = {
            "opcodes": list(self.opcodes),
            **self._examples(),
            **self._requirements(),
            "columns": columns,
            "otherCpus": sorted(
                set(target.processors).difference(*(c.cpus for c in self._columns))
            ),
            "hooks": hooks,
            "statements": list(map(self._statement, self._statements)),
            "fusions": list(map(self._fusion, self._model.fusions)),
            "fusionsNotModelled": self._model.fusions.not_modelled,
            **more,
        }
        definitions = [
            [self.sources.place(model.target.locations.get(each)) for each in self.opcodes]
            for model in self._models
        ]
        packed = {
            "index": _packed({**index, "files": self.sources.names()}),
            "sources": _packed({"files": self.sources.quoted, "definitions": definitions}),
            **packed_records,
        }
        page = render("report.html.j2", title=title, target=target, blocks=packed)
        # A path that is no valid text must not cost the whole page.
        return page.encode(errors="replace").decode()

    def _examples(self) -> Data:
        writers = {model: OpcodeExamples(model) for model in self._models}
        return {"examples": [writers[self._owners[each]].text(each) for each in self.opcodes]}

    def _requirements(self) -> Data:
        """The distinct lists of needs, each opcode's list, and those that each CPU fails."""
        lists = Numbering[tuple[str, ...]]()
        judges = {each: Availability(each.target, each.meanings) for each in self._models}
        needs = [lists[judges[self._owners[op]].requirements.get(op, ())] for op in self.opcodes]
        target, meets = self._model.target, judges[self._model].meets
        cpus = {cpu for each in self._columns for cpu in each.cpus} & target.processors.keys()
        unmet = {
            cpu: [number for names, number in lists.items() if meets(cpu, names) is False]
            for cpu in sorted(cpus)
        }
        return {"requirements": list(lists), "needs": needs, "unmet": unmet}

    def _hook(self, name: str) -> HookTable:
        hook = HookTable(name, [], [])
        for column in self._columns:
            statements, sched_model = column.statements, column.sched_model
            known = sched_model is not None and name in statements.model.hooks
            opcodes = sorted(statements.model.hook_opcodes(name, sched_model)) if known else []
            said = ((each, statements.hook(name, sched_model, each)) for each in opcodes)
            hook.cells.append({self.opcodes[op]: self._statements[s] for op, s in said if s})
            default = statements.hook(name, None, None) if known else None
            hook.defaults.append(None if default is None else self._statements[default])
        return hook

    def _statement(self, statement: Statement) -> Data:
        cases = [
            [each.outcome, each.conditions, each.written, self.sources.place(each.location)]
            for each in statement.cases
        ]
        return {"kind": statement.kind, "cases": cases}

    def _fusion(self, fusion: BoundFusion) -> Data:
        def opcodes(position: Position) -> list[int] | None:
            listed = fusion.opcodes(position)
            return None if len(listed) == len(fusion.target.opcodes) else self.numbers(listed)

        return {
            "name": fusion.name,
            "place": self.sources.place(fusion.node.location),
            "cpus": self._model.fusions.cpus(fusion),
            "first": opcodes("first"),
            "second": opcodes("second"),
            "details": list(
                map(self.sources.outline, fusion_page(self._model, fusion.name).children)
            ),
        }

    def numbers(self, opcodes: Iterable[str]) -> list[int]:
        return sorted(self.opcodes[each] for each in opcodes if each in self.opcodes)

    def finding(self, finding: Finding) -> Data:
        def place(file: str, line: int) -> Place | None:
            return self.sources.place(Location(file, line))

        example = finding.example or {}
        kept = ("rule", "severity", "message", "records", "cpus", "why", "fix", "fingerprint")
        return {
            **{field: getattr(finding, field) for field in kept},
            "place": place(finding.file, finding.line),
            "opcodes": self.numbers(finding.opcodes),
            "example": example.get("assembly") or example.get("text"),
            "features": example.get("features"),
            "related": [[r.rule, r.message, place(r.file, r.line)] for r in finding.related],
        }


def _packed(block: object) -> str:
    """In base64, no text of a model can end the element that holds it."""
    try:
        text = msgspec.json.encode(block)
    except UnicodeEncodeError:
        import json

        text = json.dumps(msgspec.to_builtins(block)).encode()  # It escapes lone surrogates.
    return base64.b64encode(gzip.compress(text, compresslevel=6, mtime=0)).decode()
