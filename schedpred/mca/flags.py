"""llvm-mca's command line: one dash or two, and a value after `=` or in the next argument."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from schedpred.support.errors import SchedpredError, unknown_name

_TRUTH = dict.fromkeys(("", "true", "TRUE", "True", "1"), True)
_TRUTH |= dict.fromkeys(("false", "FALSE", "False", "0"), False)
_TEXTS = ("o", "march", "mtriple", "mcpu", "mattr", "m", "I")
# These tune the simulation. llvm-mca takes them beside its tables, and -json repeats some.
_COUNTS = (
    *("iterations", "dispatch", "register-file-size", "micro-op-queue-size", "decoder-throughput"),
    *("call-latency", "lqueue", "squeue", "timeline-max-iterations", "timeline-max-cycles"),
)
_SIMULATED_VIEWS = (
    *("timeline", "bottleneck-analysis", "summary-view", "all-stats", "all-views"),
    *("register-file-stats", "dispatch-stats", "scheduler-stats", "retire-stats"),
)
_SWITCHES = {
    **dict.fromkeys(("instruction-info", "resource-pressure", "noalias"), True),
    **dict.fromkeys(("json", "print-imm-hex", "show-encoding", "show-barriers"), False),
    **dict.fromkeys(("disable-cb", "disable-im", *_SIMULATED_VIEWS), False),
    **dict.fromkeys(("riscv-no-aliases", "riscv-arch-reg-names"), False),
}
_CHOICES = {
    "instruction-tables": ("none", "normal", "full"),
    "skip-unsupported-instructions": ("none", "lack-sched", "parse-failure", "any"),
    "x86-asm-syntax": ("att", "intel"),
    "aarch64-neon-syntax": ("generic", "apple"),
}
_NAMES = (*_TEXTS, *_COUNTS, *_SWITCHES, *_CHOICES, "output-asm-variant")
_NO_SIMULATOR = "needs llvm-mca's pipeline simulation, and schedpred has no simulator"


class Flags(Struct, frozen=True):
    """Each flag by its name without dashes."""

    input: str
    texts: dict[str, list[str]]
    numbers: dict[str, int]
    switches: dict[str, bool]

    def text(self, name: str, default: str = "") -> str:
        return self.texts.get(name, [default])[-1]

    @property
    def features(self) -> list[str]:
        listed = (each for given in self.texts.get("mattr", ()) for each in given.split(","))
        return [each.lower() if each[0] in "+-" else f"+{each.lower()}" for each in listed if each]

    @property
    def output(self) -> Path:
        return Path(self.text("o") or "-")

    @property
    def full(self) -> bool:
        return self.text("instruction-tables") == "full"

    def skips(self, reason: str) -> bool:
        return self.text("skip-unsupported-instructions") in (reason, "any")


def parse_flags(arguments: Sequence[str]) -> Flags:
    inputs: list[str] = []
    flags = Flags("", {}, {}, dict(_SWITCHES))
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            inputs += rest
        elif argument == "-" or not argument.startswith("-"):
            inputs.append(argument)
        elif argument.startswith("-I") and argument[2:3] not in ("", "="):
            flags.texts.setdefault("I", []).append(argument[2:])
        else:
            name, equals, value = argument.removeprefix("-").removeprefix("-").partition("=")
            _take(flags, name, value if equals else None, rest)
    if inputs[1:]:
        raise SchedpredError(f"give one input file, not {len(inputs)}: {', '.join(inputs)}")
    if wanted := [name for name in _SIMULATED_VIEWS if flags.switches[name]]:
        raise SchedpredError(f"-{wanted[0]} {_NO_SIMULATOR}; it prints -instruction-tables alone")
    if flags.text("instruction-tables", "none") == "none":
        raise SchedpredError(f"a report without -instruction-tables {_NO_SIMULATOR}; add that flag")
    return Flags(next(iter(inputs), "-"), flags.texts, flags.numbers, flags.switches)


def _take(flags: Flags, name: str, value: str | None, rest: Iterator[str]) -> None:
    if name not in _NAMES:
        raise SchedpredError(unknown_name("flag", f"-{name}", [f"-{each}" for each in _NAMES]))
    if name in _SWITCHES:
        if (truth := _TRUTH.get(value or "")) is None:
            raise SchedpredError(f"-{name} takes true or false, not {value!r}")
        flags.switches[name] = truth
        if name == "all-views":
            flags.switches.update(dict.fromkeys(("instruction-info", "resource-pressure"), truth))
        return
    if name == "instruction-tables":
        value = value or "normal"
    if value is None and (value := next(rest, None)) is None:
        raise SchedpredError(f"-{name} needs a value")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise SchedpredError(f"-{name} takes {', '.join(_CHOICES[name])}, not {value!r}")
    if name in _TEXTS or name in _CHOICES:
        flags.texts.setdefault(name, []).append(value)
    elif re.fullmatch(r"[0-9]{1,10}" if name in _COUNTS else r"-?[0-9]{1,9}", value):
        flags.numbers[name] = int(value)
    else:
        raise SchedpredError(f"-{name} takes a number, not {value!r}")
