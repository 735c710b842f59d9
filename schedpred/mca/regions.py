"""What the `LLVM-MCA-` comments mean: regions to report on, and instruments."""

from collections.abc import Sequence

from msgspec import Struct

from schedpred.decode.mca_comments import Comment
from schedpred.decode.source import BadInputError
from schedpred.mca.diagnostics import Diagnostics
from schedpred.target import vtype


class Region(Struct):
    """Without either comment, it is the whole input."""

    name: str = ""
    begin: Comment | None = None
    end: Comment | None = None

    @property
    def is_marked(self) -> bool:
        return bool(self.begin or self.end)


def find_regions(comments: Sequence[Comment], diagnostics: Diagnostics) -> list[Region]:
    """They may nest and overlap. The first BEGIN replaces the region of the whole input."""
    regions = [Region()]
    active: dict[str, Region] = {}
    for comment in comments:
        if comment.text.startswith("BEGIN"):
            name = _name(comment.text.removeprefix("BEGIN"))
            if (earlier := active.get(name)) and earlier.begin:
                _report_overlap(name, comment, earlier.begin, diagnostics)
                continue
            if not regions[0].is_marked:
                regions.clear()
            active[name] = Region(name, comment)
            regions.append(active[name])
        elif comment.text.startswith("END"):
            name = _name(comment.text.removeprefix("END"))
            if not name and len(active) == 1:
                active.popitem()[1].end = comment
            elif not name and not regions[0].is_marked:
                regions[0].end = comment
            elif name in active:
                active.pop(name).end = comment
            else:
                wanted = f"region named {name}" if name else "anonymous region"
                diagnostics.at(comment, "error", "found an invalid region end directive")
                diagnostics.at(comment, "note", f"unable to find an active {wanted}")
    return regions


def _name(text: str) -> str:
    """For llvm-mca, blanks alone are a name."""
    return text.lstrip(" \t") or text


def _report_overlap(name: str, second: Comment, first: Comment, diagnostics: Diagnostics) -> None:
    if name:
        diagnostics.at(second, "error", "overlapping regions cannot have the same name")
        diagnostics.at(first, "note", f"region {name} was previously defined here")
    else:
        diagnostics.at(second, "error", "found multiple overlapping anonymous regions")
        diagnostics.at(first, "note", "Previous anonymous region was defined here")


def find_settings(
    comments: Sequence[Comment], kinds: Sequence[str], diagnostics: Diagnostics
) -> list[vtype.Setting]:
    """`kinds` are the instruments that the target knows. Without any, all are ignored."""
    settings = []
    for comment in (each for each in comments if kinds and not each.marks_region):
        if not comment.kind:
            diagnostics.at(
                comment, "error", "No instrumentation kind was provided in LLVM-MCA comment"
            )
        elif comment.kind not in kinds:
            message = f"Unknown instrumentation type in LLVM-MCA comment: {comment.kind}"
            diagnostics.at(comment, "error", message)
        elif comment.kind in vtype.COMMENTS:
            try:
                settings.append(comment.setting())
            except BadInputError as error:
                diagnostics.at(comment, "error", str(error))
    return settings
