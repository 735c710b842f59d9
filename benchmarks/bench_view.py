"""`show` on the shipped models, and `report` on them and on LLVM's targets."""

from collections import defaultdict
from statistics import median

from benchmarks.measure import RUNS, SCHEDPRED, Row, Timing, measure, root_td

PAGES = (
    ["znver"],
    ["znver", "SlowLEAPredicate"],
    ["znver", "znver4"],
    ["exynos_m3", "ExynosCheapFn"],
    ["exynos_m3", "ADDWrs"],
)
# What a reader types and clicks, in this order. The last opcode is unknown, and gets near names.
STEPS = (
    *(("opcode", text) for text in ("v", "vadd", "add sub mul", "")),
    ("#differ",),
    ("#chips button:last-child",),
    ("#chips button:nth-last-child(2)",),
    ("#runs",),
    ("#grid th[data-field='2']",),
    ("cpu", "a"),
    ("cpu", ""),
    ("opcode", "vpxxor32rr"),
)
TIMERS = """
const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
window.opened = new Promise((done) => new MutationObserver(() => {
  if (document.body?.ariaBusy === "false") drawn().then(() => done(performance.now()));
}).observe(document, { subtree: true, attributeFilter: ["aria-busy"] }));
window.timed = async (what, text) => {
  await drawn();
  const start = performance.now();
  if (text === undefined) document.querySelector(what).click();
  else Object.assign(byId(what), { value: text }).dispatchEvent(new Event("input"));
  await drawn();
  return performance.now() - start;
};
"""


def report(job, model, page):
    command = [SCHEDPRED, "report", "--model", model, "-o", page]
    timing = measure(command, before=lambda: page.unlink(missing_ok=True))
    return Row(job, timing, note=f"{page.stat().st_size / 1e6:.2f} MB of HTML")


def in_chromium(job, path):
    """Each time is by the page's own clock, and ends when the next frame has been drawn.

    Chromium sets its own priority, so the notes add what other work cannot stretch: the CPU time
    of the page's main thread.
    """
    from support.pages import chromium

    times, cpu_times = defaultdict(list), defaultdict(list)
    with chromium() as browser:
        for _ in range(RUNS):
            context = browser.new_context(viewport={"width": 1440, "height": 900}, offline=True)
            context.add_init_script(TIMERS)
            page = context.new_page()
            session = context.new_cdp_session(page)
            session.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(path.as_uri())
            spent = 0
            for step in ("open", *STEPS):
                script = "() => opened" if step == "open" else "(step) => timed(...step)"
                times[step].append(page.evaluate(script, list(step)))
                metrics = session.send("Performance.getMetrics")["metrics"]
                before = spent
                spent = next(each["value"] for each in metrics if each["name"] == "TaskDuration")
                cpu_times[step].append(1e3 * (spent - before))
            context.close()
    seconds = {step: median(each) / 1e3 for step, each in times.items()}
    cpu = {step: median(each) for step, each in cpu_times.items()}
    yield Row(f"open {job}", Timing(seconds.pop("open")), note=f"{cpu.pop('open'):.0f} ms of CPU")
    slowest, note = Timing(max(seconds.values())), f"at most {max(cpu.values()):.0f} ms of CPU"
    yield Row(f"filter {job}, the slowest of {len(STEPS)} steps", slowest, note=note)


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
        yield from in_chromium(f"the page of {target}", page)
