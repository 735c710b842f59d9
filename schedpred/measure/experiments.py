"""The kernels that answer each question about an instruction."""

from collections.abc import Sequence
from enum import Enum, auto

from msgspec import Struct

from schedpred.measure import machine_code as code
from schedpred.measure.machine_code import HUB
from schedpred.measure.registers import File
from schedpred.measure.subject import Numbers, Subject, SubjectOperand

# A latency is the time that a link adds to a chain after a fence. An endless chain would fill the
# scheduler, and then Zen 5 takes two cycles for the vector instructions that need one.
CHAIN_LENGTHS = (2, 6, 20)


class Bridge(Enum):
    """What leads from the result of an instruction back to its source."""

    NONE = auto()
    ONE_CYCLE = auto()
    # An instruction that reads or writes the flags.
    FLAGS = auto()
    # Moves between register files, whose latency cannot be told from the instruction's.
    FILES = auto()


class ResultsJob(Struct, frozen=True):
    """Runs an instruction once for each of the random buffers, and gives these bytes of it."""

    code: bytes
    offset: int
    size: int


class TimingJob(Struct, frozen=True):
    opcode: str
    # "latency", "sources", or another input: "EFLAGS", "operand 1".
    question: str
    kernels: list[bytes]


class Chain(Struct, frozen=True):
    """The path from one source to the result, closed into a loop."""

    # One link, or two where the instruction swaps its registers to read its own result.
    body: bytes
    links: int
    bridge: Bridge
    loaded: tuple[code.LoadedRegister, ...] = ()
    legacy: bool = True

    def kernels(self) -> list[bytes]:
        loops = (code.FENCE + self.body * (length // self.links) for length in CHAIN_LENGTHS)
        return [code.kernel(self.loaded, loop, self.legacy) for loop in loops]


CLOCK_CYCLES = 64
CLOCK = code.kernel([], code.ADD_TO_HUB * CLOCK_CYCLES, legacy=True)
# The two bridges of the flags alone. If they take two cycles, each takes one.
FLAGS_ROUND_TRIP = Chain(
    code.from_general(HUB, File.FLAGS, 0, True) + code.to_general(File.FLAGS, 0, HUB, True),
    1,
    Bridge.NONE,
)


def _loaded(subject: Subject, numbers: Numbers) -> tuple[code.LoadedRegister, ...]:
    return tuple((each.kind, numbers[each.index]) for each in subject.registers)


def _kernel(subject: Subject, numbers: Numbers, loop: bytes, then: bytes = b"") -> bytes:
    return code.kernel(_loaded(subject, numbers), loop, subject.encoding.is_legacy, then)


def results_job(subject: Subject, numbers: Numbers) -> ResultsJob:
    kind, number = subject.result.kind, numbers[subject.result.index]
    if kind.file == File.FLAGS:
        return ResultsJob(_kernel(subject, numbers, subject.code(numbers)), 0, 0)
    store = code.store(kind, number, subject.encoding.is_legacy)
    kernel = _kernel(subject, numbers, subject.code(numbers), store)
    return ResultsJob(kernel, code.slot(kind.file, number), kind.size)


def dependency_kernels(
    subject: Subject, through: Sequence[SubjectOperand], multiplies: int
) -> list[bytes]:
    """Whether the result waits for the inputs `through`, when the sources are one register.

    A chain of multiplies feeds those inputs, and the result feeds the multiplies. If the CPU does
    not wait, the rounds overlap and take less time than the multiplies alone. The kernels are the
    multiplies alone, that loop, and two controls with distinct sources: one that must wait, and
    one whose chain is cut, which is how fast a broken dependency could be.
    """
    legacy, result = subject.encoding.is_legacy, subject.result
    delay = code.MULTIPLY_HUB * multiplies
    # The multiplies write the flags, which would carry the chain to an instruction such as sbb.
    start = delay + code.RESET_FLAGS

    def loop(numbers: Numbers, end: bytes = b"") -> bytes:
        # The controls have as many instructions as the loop that they are compared with.
        feeds = [
            code.from_general(
                HUB if each in through else code.CONSTANT,
                each.kind.file,
                subject.distinct[each.index],
                legacy,
            )
            for each in subject.inputs
            if each in through or each.kind.file != File.FLAGS
        ]
        back = code.to_general(result.kind.file, numbers[result.index], HUB, legacy)
        body = start + b"".join(feeds) + subject.code(numbers) + back + end
        return _kernel(subject, subject.distinct, body)

    return [
        code.kernel([], delay, legacy=True),
        loop(subject.same),
        loop(subject.distinct),
        loop(subject.distinct, code.RESET_HUB),
    ]


def latency_chains(subject: Subject) -> list[Chain]:
    """A chain from each source, or from the flags if there is none."""
    sources = subject.sources or subject.inputs
    foreign = [each for each in sources if each.kind.file != subject.result.kind.file]
    chains = (_chain(subject, each) for each in foreign or sources)
    return list(dict.fromkeys(each for each in chains if each))


def _chain(subject: Subject, source: SubjectOperand) -> Chain | None:
    result, numbers, legacy = subject.result, subject.distinct, subject.encoding.is_legacy
    start, end = numbers[source.index], numbers[result.index]
    from_file, to_file = source.kind.file, result.kind.file
    instruction = subject.code(numbers)

    def chain(body: bytes, bridge: Bridge = Bridge.NONE, links: int = 1) -> Chain:
        return Chain(body, links, bridge, _loaded(subject, numbers), legacy)

    if from_file != to_file:
        general = {from_file: start, to_file: end}.get(File.GENERAL, HUB)
        if to_file != File.GENERAL:
            instruction += code.to_general(to_file, end, general, legacy)
        if from_file != File.GENERAL:
            instruction += code.from_general(general, from_file, start, legacy)
        is_flags = {from_file, to_file} == {File.GENERAL, File.FLAGS}
        return chain(instruction, Bridge.FLAGS if is_flags else Bridge.FILES)
    if start == end:
        return chain(instruction)
    if not (source.implicit or result.implicit):
        swapped = subject.renumbered({start: end, end: start}, to_file)
        return chain(instruction + subject.code(swapped), links=2)
    if to_file == File.GENERAL:
        return chain(instruction + code.one_cycle_copy(end, start), Bridge.ONE_CYCLE)
    if result.implicit:
        return chain(subject.code(subject.renumbered({start: end}, to_file)))
    return None  # XMM0 as the selector of a blend, which the result cannot be too.
