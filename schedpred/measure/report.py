"""One run of `schedpred measure`, from the model to its disagreements with the CPU."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from schedpred.measure.comparison import Compared, Comparer
from schedpred.measure.disassembler import Disassembler
from schedpred.measure.host import Host, host_cpu_name
from schedpred.measure.planning import make_plans
from schedpred.measure.runner import Runner
from schedpred.measure.selection import register_only_opcodes
from schedpred.measure.session import OnProgress, run_plans
from schedpred.sema.binding import BoundModel
from schedpred.support.errors import SchedpredError, unknown_name


class Report(Struct, frozen=True):
    # The -mcpu name under which the model was asked.
    cpu: str
    processor: str
    # Whether the model has a scheduling model for that name.
    described: bool
    results: list[Compared]
    # By opcode: why it was not measured.
    skipped: dict[str, str]

    @property
    def agrees(self) -> bool:
        return not any(each.disagreements for each in self.results)


def measure_model(
    model: BoundModel,
    host: Host,
    cpu: str | None = None,
    patterns: Sequence[str] = (),
    llvm_bin: Path | None = None,
    on_progress: OnProgress = lambda step, done: None,
    runner: Runner | None = None,
) -> Report:
    opcodes = register_only_opcodes(model.target, patterns)
    disassembler = Disassembler(model.target, llvm_bin)
    cpu = _choose_cpu(model, cpu, llvm_bin)
    on_progress("finding encodings", None)
    plans, skipped = make_plans(model.target, opcodes, disassembler, host.flags)
    found = run_plans(plans, runner or Runner(), on_progress)
    skipped = dict(sorted((skipped | found.skipped).items()))
    if not found.measured:
        # An empty report would pass for agreement.
        reasons = {reason: opcode for opcode, reason in reversed(skipped.items())}
        raise SchedpredError(
            *(f"cannot measure {opcode}: {reason}" for reason, opcode in reasons.items()),
            "no opcode was measured",
        )
    on_progress("asking the model", None)
    results = list(map(Comparer(model, cpu).compare, found.measured))
    return Report(cpu, host.processor, model.describes(cpu), results, skipped)


def _choose_cpu(model: BoundModel, given: str | None, llvm_bin: Path | None) -> str:
    known = model.target.processors
    if given is not None and given != "native":
        if given not in known:
            raise SchedpredError(unknown_name("CPU", given, known, "in X86"))
        return given
    if (found := host_cpu_name(llvm_bin)) is None:
        raise SchedpredError("neither llc nor llvm-mca names this CPU; give its name with --cpu")
    if found not in known:
        raise SchedpredError(
            f"this CPU is {found}, which the model's target lacks; name another with --cpu"
        )
    return found
