"""python fuzz/fuzz_mca.py -max_total_time=600

llvm-mca's flags give `Flags` or a SchedpredError. `LLVM-MCA-` comments are found where they stand,
and give regions and settings or a diagnostic.
"""

import io
import sys
import tempfile
from contextlib import redirect_stderr, suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["schedpred.mca", "schedpred.decode.mca_comments"]):
    from schedpred.decode.mca_comments import PREFIX, find_comments
    from schedpred.mca.diagnostics import Diagnostics
    from schedpred.mca.flags import parse_flags
    from schedpred.mca.regions import find_regions, find_settings

from schedpred.support.errors import SchedpredError
from schedpred.target import vtype

SEEDS = [
    "-instruction-tables=full --mcpu a -mattr=+v,c -json=0 -iterations=1 -Ia -o b -- c",
    "-instruction-tables -skip-unsupported-instructions=any -output-asm-variant 1 -all-views=0",
    'a: nop # LLVM-MCA-BEGIN x\n.ascii "# LLVM-MCA-END"\n/* LLVM-MCA-BEGIN\n*/ // LLVM-MCA-END x',
    "# LLVM-MCA-RISCV-LMUL M1\nvadd.vv v1, v1, v1; # LLVM-MCA-RISCV-SEW E8\n# LLVM-MCA-END",
]


def run(content):
    text = content.decode(errors="replace")
    with suppress(SchedpredError):
        assert all(each[0] in "+-" for each in parse_flags(text.split(" ")).features)
    lines = text.split("\n")
    for leader in ("#", "//", "@"):
        comments = list(find_comments(text, leader))
        for each in comments:
            assert lines[each.line - 1][each.column :].lstrip(" \t").startswith(PREFIX)
        diagnostics = Diagnostics("a.s", lines)
        with redirect_stderr(io.StringIO()) as messages:
            regions = find_regions(comments, diagnostics)
            settings = find_settings(comments, list(vtype.COMMENTS), diagnostics)
        assert diagnostics.failed == bool(messages.getvalue())
        assert all(r.begin.line <= r.end.line for r in regions if r.begin and r.end)
        *_, last = vtype.Tracker(settings).follow([len(lines) + 1], [None])
        assert (last == vtype.UNKNOWN) == (not settings)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_text(seed)
        atheris.Setup([*sys.argv, "-timeout=10", corpus], run)
        atheris.Fuzz()
