"""What `eval` prints for many instructions: a line for each, and then what the block costs."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from schedpred.cli import fusions
from schedpred.cli.output import paint
from schedpred.cli.verdicts import frees_of, printable, spans
from schedpred.decode.batch import CACHE_SIZE, Batch, Decoded, Memo
from schedpred.interpret.phrasing import count, some
from schedpred.query.answers import Evaluator, Panel, Verdict, Verdicts
from schedpred.query.class_words import number, ports, pressure_words
from schedpred.query.explain import describe_uses
from schedpred.sema.machine import Machine
from schedpred.sema.sched_class import SchedClass
from schedpred.support.grouping import group_by

INSTRUCTION_WIDTH = 36
MOST_CPUS = 3
_FIGURES = "lat uops   rthr"


class Listing:
    """CPUs that must give the same answers share a column."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        # By the place of its first CPU in the panel.
        self._columns = {
            places[0]: [panel.cpus[each] or "any CPU" for each in places]
            for places in group_by(
                (each, n) for n, each in enumerate(panel.representatives)
            ).values()
        }
        self._titles = {
            place: cpus[0] + (f"+{len(cpus) - 1}" if cpus[1:] else "")
            for place, cpus in self._columns.items()
        }
        self._parts: dict[object, tuple[str, str]] = {}

    def pieces(self, batches: Iterable[Batch]) -> Iterator[str]:
        totals: Counter[Verdicts] = Counter()
        lines = Memo(self._line, CACHE_SIZE // 2)
        width = 0
        for batch in self._panel.pairs.paired(batches, False):
            if not batch.items:
                continue
            is_first, width = not width, max(width, len(batch.source(max(batch.places))) + 1)
            if is_first:
                yield self._heading(width)
            for places, items in spans(batch, 1):
                texts, verdicts = zip(*map(lines.__getitem__, items), strict=True)
                totals.update(verdicts)
                sources = [f"{source}:".ljust(width) for source in map(batch.source, places)]
                yield "".join(map(str.__add__, sources, texts))
        yield "".join(f"{line}\n" for line in self._closing(totals))

    def _cell(self, place: int, text: str) -> str:
        return "  " + text.rjust(max(len(_FIGURES), len(self._titles[place])))

    def _heading(self, width: int) -> str:
        cpus = "".join(self._cell(place, title) for place, title in self._titles.items())
        figures = "".join(self._cell(place, _FIGURES) for place in self._titles)
        return "".join(paint(" " * width + line, "bold") + "\n" for line in (cpus, figures))

    def _line(self, item: Decoded) -> tuple[str, Verdicts]:
        inst, verdicts = item.inst, self._panel.verdicts(item.inst)
        frees = [frees_of(self._panel, inst, each) for each in verdicts if each.masks]
        if (key := (verdicts, str(frees), fusions.results(item))) not in self._parts:
            cells = (self._cell(place, _figures(verdicts[place])) for place in self._columns)
            self._parts[key] = "".join(cells), "; ".join(self._notes(item, verdicts))
        figures, notes = self._parts[key]
        text = printable(item.text or str(inst))
        return f"{figures}  {f'{text:{INSTRUCTION_WIDTH}}  {notes}' if notes else text}\n", verdicts

    def _notes(self, item: Decoded, verdicts: Verdicts) -> Iterator[str]:
        """With one column, the resources; and whatever applies, with its CPUs if not on all."""
        if len(self._columns) == 1 and (figures := verdicts[0].resolution.figures):
            yield from filter(None, [ports(figures)])
        if item.inst.pseudo:
            yield f"as {item.inst.pseudo}"
        panel, names = self._panel, [cpu or "any CPU" for cpu in self._panel.cpus]
        said = [
            (note, name)
            for name, evaluator, verdict in zip(names, panel.representatives, verdicts, strict=True)
            for note in self._applying(item, evaluator, verdict)
        ]
        for title, cells in fusions.fusion_rows(panel.pairs, item):
            own = zip(names, cells, strict=True)
            said += ((title if c == "true" else f"{title}?", name) for name, c in own if c != "-")
        for note, cpus in group_by(said).items():
            where = f"on {some(cpus, MOST_CPUS)}"
            if len(cpus) == len(names):
                yield note
            else:
                yield f"? {where},{note[1:]}" if note.startswith("?") else f"{note} {where}"
        yield from (f"? {reason}" for reason in fusions.fusion_reasons(item))

    def _applying(self, item: Decoded, evaluator: Evaluator, verdict: Verdict) -> Iterator[str]:
        frees = frees_of(self._panel, item.inst, verdict)
        for name, answer in verdict.hooks.items():
            # Where a delegate is true, so is the hook.
            delegates = evaluator.model.hooks[name].delegate_names()
            if answer is False or (answer and any(verdict.hooks.get(each) for each in delegates)):
                continue
            uses = frees.get(name) if verdict.masks.get(name) else None
            mask = "" if uses is None else f" (frees {describe_uses(uses)})"
            yield name + (mask if answer else "?")
        for name in evaluator.relevant_predicates:
            if (answer := verdict.predicates[name]) is not False:
                yield name if answer else f"{name}?"
        for each in verdict.resolution.variants:
            yield (
                f"{each.name}?"
                if each.selected is None
                else f"{each.name} -> {', '.join(each.selected)}"
            )
        # That a model records no resources is said once, at the end.
        resolution = verdict.resolution
        if reason := evaluator.reason_for_text(
            verdict, resolution.latency is None or not resolution.decided
        ):
            yield f"? {reason}"

    def _closing(self, totals: Counter[Verdicts]) -> Iterator[str]:
        for place, cpus in self._columns.items() if totals else ():
            classes: Counter[SchedClass] = Counter()
            for verdicts, times in totals.items():
                figures = verdicts[place].resolution.figures
                classes[(figures and figures.sched_class) or SchedClass()] += times
            machine = self._panel.evaluators[place].sched_model.machine
            yield ""
            for line in _block(", ".join(cpus), machine, classes):
                wrapped = textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False)
                yield wrapped.replace("\xa0", " ")


def _figures(verdict: Verdict) -> str:
    found = verdict.resolution
    latency, uops = ("?" if each is None else each for each in (found.latency, found.uops))
    rthroughput = "?" if found.rthroughput is None else number(found.rthroughput)
    return f"{latency:>3} {uops:>4} {rthroughput:>6}"


def _block(cpus: str, machine: Machine | None, classes: Counter[SchedClass]) -> Sequence[str]:
    instructions = count(classes.total(), "instruction")
    if machine is None:
        return [f"{cpus}: {instructions}; the model records no resources, so no throughput"]
    block = machine.block(classes)
    if block.unknown == classes.total():
        return [f"{cpus}: {instructions}, none with figures"]
    left_out = f"; {block.unknown:,} without figures left out" if block.unknown else ""
    # A no-break space keeps each resource on one line with its figure.
    pressure = ", ".join(
        pressure_words({n: c}).replace(" ", "\xa0") for n, c in block.pressure.items()
    )
    return [
        f"{cpus}: {instructions}, {count(block.uops, 'micro-op')}{left_out}",
        f"  at least {number(block.rthroughput)} cycles an iteration, bound by {block.limit}",
        *([f"  pressure on each unit: {pressure}"] if pressure else []),
    ]
