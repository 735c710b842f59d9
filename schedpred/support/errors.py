"""Diagnostics: what went wrong, where, and what the user may have meant."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct


class Location(Struct, frozen=True, order=True, array_like=True):
    """A place in a user's file. Line 0 stands for the whole file."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


def shown_path(file: str) -> str:
    """A file under the current folder goes by its relative path."""
    path, here = Path(file), Path.cwd()
    is_inside = path.is_relative_to(here) and here != here.parent
    return str(path.relative_to(here) if is_inside else path) if file else ""


def place(location: Location | None) -> str:
    return "" if location is None else str(Location(shown_path(location.file), location.line))


class Problem(Struct, frozen=True):
    """One error. `notes` point at the other places involved."""

    message: str
    location: Location | None = None
    notes: tuple["Problem", ...] = ()

    def render(self, level: str = "error") -> str:
        place = f"{self.location}: " if self.location else ""
        lines = [f"{place}{level}: {self.message}", *(note.render("note") for note in self.notes)]
        return "\n".join(lines)


class SchedpredError(Exception):
    """The job cannot be done. Holds every problem found, so that one run shows them all."""

    def __init__(self, *problems: Problem | str) -> None:
        found = (Problem(each) if isinstance(each, str) else each for each in problems)
        self.problems = tuple(dict.fromkeys(found))
        super().__init__(*self.problems)

    def __str__(self) -> str:
        return "\n".join(problem.render() for problem in self.problems)


class UnknownAnswerError(SchedpredError):
    """An unknown answer was used where Python wants true or false."""


class SchedpredWarning(UserWarning):
    """The job goes on, with a part of the input left unknown."""


def unknown_name(kind: str, name: str, known: Iterable[str], where: str = "") -> str:
    """Say that `name` is no `kind`, with the near names, or with all of them if they are few."""
    import difflib

    by_folded_case = {each.casefold(): each for each in sorted(known, reverse=True)}
    message = f"unknown {kind} {name!r}" + (f" {where}" if where else "")
    if near := difflib.get_close_matches(name.casefold()[:100], by_folded_case, n=3, cutoff=0.65):
        return f"{message}; did you mean {', '.join(by_folded_case[each] for each in near)}?"
    if 0 < len(by_folded_case) <= 20:
        return f"{message}; choose from {', '.join(sorted(by_folded_case.values()))}"
    return message
