"""The files that assembly has llvm-mc read, with `.include` and `.incbin`."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

# Without a name, the match is of something that may spell one, or the directive itself.
_INCLUDE = re.compile(
    r'\.(?=[iImM])(?i:(include|incbin)(?:[ \t]*+"([^"\\\n]+)"|\b)|(?:macro|irpc?)\b)'
)


class Includes(Struct, frozen=True):
    # Of the files that were found, in bytes.
    size: int
    # False if a macro or an escape may name others.
    are_all_known: bool


def find_includes(texts: Iterable[str], folders: Sequence[Path] = ()) -> Includes:
    """Opens each file, so that it counts as read. `folders` come after the current one."""
    pending, seen, size = list(texts), set[tuple[str, str]](), 0
    while pending:
        fresh = set(_INCLUDE.findall(pending.pop())) - seen
        seen |= fresh
        for directive, name in fresh:
            if path := next(filter(os.path.isfile, (at / name for at in [Path(), *folders])), None):
                with suppress(OSError), path.open(errors="replace") as file:
                    size += path.stat().st_size
                    pending += [file.read()] if directive.lower() == "include" else []
    return Includes(size, all(name for _, name in seen))
