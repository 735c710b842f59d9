"""`show` on the shipped models, and `report` on them and on LLVM's targets."""

from benchmarks.measure import SCHEDPRED, Row, measure, root_td

PAGES = (
    ["znver"],
    ["znver", "SlowLEAPredicate"],
    ["znver", "znver4"],
    ["exynos_m3", "ExynosCheapFn"],
    ["exynos_m3", "ADDWrs"],
)


def report(job, model, page):
    command = [SCHEDPRED, "report", "--model", model, "-o", page]
    timing = measure(command, before=lambda: page.unlink(missing_ok=True))
    return Row(job, timing, note=f"{page.stat().st_size / 1e6:.2f} MB of HTML")


def rows(scratch):
    for arguments in PAGES:
        timing = measure([SCHEDPRED, "show", "--model", *arguments])
        yield Row(f"show --model {' '.join(arguments)}", timing)
    page = scratch / "report.html"
    yield report("report --model znver", "znver", page)
    for target in ("X86", "AArch64", "RISCV"):
        root = root_td(21, target)
        # The first run fills the cache of imports.
        measure([SCHEDPRED, "show", "--model", root], runs=1)
        yield Row(f"show, LLVM 21 {target}, cached", measure([SCHEDPRED, "show", "--model", root]))
        yield report(f"report, LLVM 21 {target}, cached", root, page)
