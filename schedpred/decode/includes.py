"""Finds assembly files that include one another without end, which llvm-mc follows for minutes."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_INCLUDE = re.compile(r'^[ \t]*\.include[ \t]+"([^"\\\n]+)"', re.MULTILINE)
# In a file with one of these, an include may be skipped.
_MAY_SKIP = re.compile(r"\.(?:if|macro|rep|irp|end\b)|/\*", re.IGNORECASE)


def endless_include(text: str, folders: Sequence[Path]) -> Path | None:
    """A file that surely includes itself, if `text` surely leads to one."""
    pending: list[tuple[str, frozenset[Path]]] = [(text, frozenset())]
    seen: set[Path] = set()
    while pending:
        text, includers = pending.pop()
        for name in () if _MAY_SKIP.search(text) else _INCLUDE.findall(text):
            places: list[Path] = [folder / name for folder in folders]
            if (path := next(filter(os.path.isfile, places), None)) is None:
                continue
            if (real := path.resolve()) in includers:
                return path
            if real not in seen:
                seen.add(real)
                with suppress(OSError):
                    pending.append((path.read_text(errors="replace"), includers | {real}))
    return None
