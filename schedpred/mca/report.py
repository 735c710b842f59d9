"""From assembly to llvm-mca's report."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, compress, repeat
from pathlib import Path
from typing import TypeVar

from schedpred.decode.batch import Memo
from schedpred.decode.mca_comments import PREFIX, Comment, find_comments, first_statement
from schedpred.decode.source import open_source
from schedpred.mca import json_report
from schedpred.mca.assembly import Assembly
from schedpred.mca.diagnostics import Diagnostics, RejectedError, rejection, say
from schedpred.mca.encoding import encoded
from schedpred.mca.figures import InstructionFigures, Unsupported
from schedpred.mca.flags import Flags
from schedpred.mca.regions import Region, find_regions, find_settings
from schedpred.mca.subtarget import Subtarget
from schedpred.mca.table import InstructionRow, InstructionTable
from schedpred.mca.text import TextReport
from schedpred.sema.binding import BoundModel
from schedpred.support.errors import SchedpredError
from schedpred.support.reads import Unwatched
from schedpred.target import vtype

T = TypeVar("T")
_NOTHING = "no assembly instructions found."
_REPORT_START = re.compile(
    rb'\Z|\n\n(?:Instruction Info|Resources):\n|\n\[\d+\] Code Region|\{\n  "CodeRegions"'
)
# RISC-V's assembler expands these, and gives the instructions that it makes no place in the input.
_EXPANDED = re.compile(
    r"(?i:(?P<always>l[lg]?a[\w.]*)|(?P<li>li)|f?[ls][bhwdq]u?|[sz]ext\.[bhw])\s"
)


def instruction_tables(model: BoundModel, flags: Flags, llvm_bin: Path | None) -> Iterator[str]:
    """The report in pieces. Whatever is wrong with the input raises before the first."""
    subtarget = Subtarget(model.target, flags, llvm_bin)
    figures = InstructionFigures(model, subtarget, flags)
    with open_source(Path(flags.input), "") as source:
        assembly = Assembly(source, subtarget, figures.prepare)
    if not assembly.includes.are_all_known:
        _refuse_to_replace_assembly(flags.output)
    if (
        assembly.failed
        and subtarget.release.stops_at_parse_errors
        and not flags.skips("parse-failure")
    ):
        raise rejection(
            "Assembly input parsing had errors, use -skip-unsupported-instructions=parse-failure "
            "to drop failing lines from the input."
        )
    tables = _Analysis(assembly, figures, subtarget, flags).tables()
    if flags.switches["json"]:
        return json_report.render(tables, figures.resources, flags, subtarget, figures.out_of_order)
    return TextReport(figures.resources, flags, subtarget.release).render(tables)


def _refuse_to_replace_assembly(output: Path) -> None:
    """llvm-mc does not tell which files it has read, but an earlier report is none of them."""
    if output != Path("-") and output.is_file():
        with open(Unwatched(output), "rb") as file:
            if not _REPORT_START.match(file.read(100)):
                raise SchedpredError(
                    f"-o {output} would replace a file that is no report, and that a macro or an "
                    "`.include` of the input may read; remove it first, or name another"
                )


class _Analysis:
    def __init__(
        self, assembly: Assembly, figures: InstructionFigures, subtarget: Subtarget, flags: Flags
    ) -> None:
        self._assembly = assembly
        self._figures = figures
        self._subtarget = subtarget
        self._flags = flags
        self._is_riscv = subtarget.target.name == "RISCV"
        self._follows_vtype = self._is_riscv and subtarget.release.has_vector_instruments
        self._follows_vtype &= not flags.switches["disable-im"]

    def tables(self) -> list[InstructionTable]:
        comments = list(
            find_comments(self._assembly.containing(PREFIX), self._subtarget.comment_leader)
        )
        if self._subtarget.comment_leader == "//":
            readable = self._subtarget.release.reads_two_character_leaders
            comments = [each for each in comments if readable or each.leader != "//"]
        lines = self._assembly.source_lines if comments else ()
        diagnostics = Diagnostics(self._assembly.name, lines)
        regions = find_regions(comments, diagnostics)
        if diagnostics.failed:
            raise RejectedError
        if not self._assembly.sequence:
            raise rejection(_NOTHING)
        vtypes = self._vtypes(comments, diagnostics)
        tables = [self._table(region, vtypes) for region in regions]
        if not (tables := [each for each in tables if each.sequence]):
            raise rejection(_NOTHING)
        return tables

    def _vtypes(self, comments: list[Comment], diagnostics: Diagnostics) -> list[vtype.VType]:
        """One for each instruction, or none on a target that has no such thing."""
        kinds = list(vtype.COMMENTS) if self._follows_vtype else []
        if (
            self._subtarget.release.has_latency_instrument
            and not self._flags.switches["disable-im"]
        ):
            kinds.append("LATENCY")
        settings = find_settings(comments, kinds, diagnostics)
        if diagnostics.failed:
            raise rejection("There was an error parsing comments.")
        if not self._follows_vtype:
            return []
        assembly = self._assembly
        changes = [
            vtype.set_by(self._figures.inst(assembly[number]))
            if opcode in vtype.SETS_VTYPE
            else None
            for number, opcode in enumerate(assembly.opcodes)
        ]
        tracker = vtype.Tracker(settings)
        return list(tracker.follow(assembly.lines, map(changes.__getitem__, assembly.sequence)))

    def _table(self, region: Region, vtypes: list[vtype.VType]) -> InstructionTable:
        places = self._places(region)
        numbers = _at(self._assembly.sequence, places)
        if vtypes or (self._flags.full and self._comments):
            return self._table_by_place(
                region, places, numbers, _at(vtypes, places) if vtypes else []
            )
        counts = Counter(numbers)
        distinct = list(counts)
        found = self._figures.rows(self._assembly, distinct)
        rows = self._supported(found)
        if len(rows) < len(found):
            for number, row in zip(distinct, found, strict=True):
                if isinstance(row, Unsupported):
                    del counts[number]
            numbers = list(filter(counts.__contains__, numbers))
        texts, encodings = self._spellings(list(counts))
        return InstructionTable(
            region, numbers, counts, texts, rows, rows, encodings, [""] * len(rows)
        )

    def _table_by_place(
        self, region: Region, places: Sequence[int], numbers: list[int], vtypes: list[vtype.VType]
    ) -> InstructionTable:
        """Where the repeats of a line differ in their vector type, or in a comment."""
        found = self._figures.rows_under(
            self._assembly, numbers, vtypes or [vtype.UNKNOWN] * len(numbers)
        )
        rows = info_rows = self._supported(found)
        if len(rows) < len(found):
            kept = [isinstance(each, InstructionRow) for each in found]
            places, numbers = list(compress(places, kept)), list(compress(numbers, kept))
            if vtypes:
                # llvm-mca looks the type up by the index that an instruction has after the drop,
                # and shows whatever class it finds, even an invalid one.
                stale = [
                    v if stays else vtype.UNKNOWN for v, stays in zip(vtypes, kept, strict=True)
                ]
                found = self._figures.rows_under(self._assembly, numbers, stale[: len(numbers)])
                info_rows = [
                    each if isinstance(each, InstructionRow) else each.row for each in found
                ]
        with_comments = self._flags.full and self._comments
        comments = _at(self._comments, places) if with_comments else repeat("")
        keys = list(zip(numbers, info_rows, rows, comments, strict=False))
        counts = Counter(keys)
        texts, encodings = self._spellings([key[0] for key in counts])
        info_rows, rows = [key[1] for key in counts], [key[2] for key in counts]
        return InstructionTable(
            region, keys, counts, texts, info_rows, rows, encodings, [key[3] for key in counts]
        )

    def _spellings(self, numbers: list[int]) -> tuple[list[str], list[bytes]]:
        assembly, shown = self._assembly, self._flags.switches["show-encoding"]
        encodings = encoded(assembly, numbers, self._subtarget.release) if shown else []
        return _at(assembly.texts, numbers), encodings

    def _places(self, region: Region) -> Sequence[int]:
        """The indices of the region's instructions."""
        start, end = 0, len(self._assembly.sequence)
        if region.begin:
            start = bisect_left(self._lines_in_order, region.begin.first_line)
        if region.end:
            end = bisect_left(self._lines_in_order, region.end.first_line)
        if not (region.is_marked and self._placeless):
            return range(start, end)
        # To llvm-mca, an instruction without a place lies before all others.
        if region.begin:
            return [index for index in range(start, end) if index not in self._placeless]
        return sorted({*range(start, end), *self._placeless})

    @cached_property
    def _lines_in_order(self) -> list[int]:
        """A `.rept` goes back to earlier lines."""
        return list(accumulate(self._assembly.lines, max))

    @cached_property
    def _placeless(self) -> set[int]:
        if not self._is_riscv:
            return set()
        assembly, found = self._assembly, set()
        counts = Counter(assembly.lines)
        for index, line in enumerate(assembly.lines):
            statement = first_statement(assembly.source_lines[line - 1]).partition("#")[0]
            if (expanded := _EXPANDED.match(statement)) and ";" not in statement:
                is_alias = assembly.texts[assembly.sequence[index]].startswith(
                    ("li\t", "addi\t", "c.li\t")
                )
                if counts[line] > 1 or expanded["always"] or (expanded["li"] and not is_alias):
                    found.add(index)
        return found

    @cached_property
    def _comments(self) -> list[str]:
        """What -instruction-tables=full repeats of each instruction's line, if of any."""
        assembly = self._assembly
        if not assembly.containing("//", "/*"):
            return []
        by_line = list(map(Memo(_comment_of).__getitem__, assembly.source_lines))
        return [
            "" if i in self._placeless else by_line[n - 1] for i, n in enumerate(assembly.lines)
        ]

    def _supported(self, rows: list[InstructionRow | Unsupported]) -> list[InstructionRow]:
        """Warns once of each distinct instruction, and raises at one that may not be skipped."""
        for row in (each for each in dict.fromkeys(rows) if isinstance(each, Unsupported)):
            notes = [f"instruction: \t{row.text}", *filter(None, [row.reason])]
            if not self._flags.skips("lack-sched"):
                remedy = (
                    "use -skip-unsupported-instructions=lack-sched to ignore these on the input."
                )
                raise rejection(f"{row.message}, {remedy}", *notes)
            skipping = (
                "skipping with -skip-unsupported-instructions, note accuracy will be impacted:"
            )
            say("warning", f"{row.message}, {skipping}")
            for note in notes:
                say("note", note)
        return [each for each in rows if isinstance(each, InstructionRow)]


def _at(items: list[T], places: Sequence[int]) -> list[T]:
    if isinstance(places, range):
        return items[places.start : places.stop]
    return list(map(items.__getitem__, places))


def _comment_of(line: str) -> str:
    if "/" not in line:
        return ""
    statement = first_statement(line)
    start, end = statement.find("/*"), statement.find("*/")
    if start >= 0 and end >= 0:
        return statement[start : start + end]  # llvm-mca takes the end's index for a length.
    return "".join(statement.partition("//")[1:])
