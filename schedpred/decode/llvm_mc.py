"""Running llvm-mc for a target."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain

from msgspec import Struct, structs

from schedpred.decode.batch import Decoded
from schedpred.decode.mc_output import Item, OutputReader
from schedpred.decode.source import BadInputError, DecodeOptions
from schedpred.decode.triples import ARCHITECTURES, Architecture, is_big_endian, target_of
from schedpred.instruction import NUMBERED_PREFIX
from schedpred.support.errors import SchedpredError, unknown_name
from schedpred.support.llvm_tools import ToolRun, find_tool, tool_version
from schedpred.target.described import DescribedTarget
from schedpred.target.description import Target

# Stops a runaway `.rept` or `.include`. llvm-mc needs a tenth of it for ten million lines.
MAX_MEMORY = 4 << 30

_UNDECODED = re.compile(r"^<stdin>:(\d+):(\d+): warning: invalid instruction encoding", re.M)
_ENCODING = re.compile(r"encoding: \[(.*)\]")


class Disassembly(Struct):
    items: list[Decoded | BadInputError]
    # Where decoding failed: the index of a line, and of a byte in it.
    failures: list[tuple[int, int]]
    # How llvm-mc would encode each item again, if asked. A byte of a fixup is a letter.
    encodings: list[list[str]]


def architecture_of(target: Target, triple: str | None) -> Architecture:
    """Raises unless llvm-mc can be asked about the target."""
    if isinstance(target, DescribedTarget):
        raise SchedpredError(
            f"the target {target.name} is written in Python and has no encodings; give its "
            "instructions as assembly, MCInst dumps or MIR"
        )
    known = ARCHITECTURES.get(target.name)
    if triple is None and known is None:
        raise SchedpredError(
            f"llvm-mc has no assembler for the target {target.name}; give its instructions as "
            "MCInst dumps or MIR, or name the triple of your own LLVM with --triple"
        )
    if known and triple and (owner := target_of(triple)) not in (None, target.name):
        raise SchedpredError(f"the triple {triple} is for {owner}, and the model for {target.name}")
    return known or Architecture(triple or "", "")


class LlvmMc:
    def __init__(self, target: Target, options: DecodeOptions, all_features: bool = True) -> None:
        self.target = target
        self.options = options
        self.architecture = architecture_of(target, options.triple)
        self.triple = options.triple or self.architecture.triple
        # An ARM triple such as thumbv7m names an instruction set, which we must not widen.
        exact = target.name == "ARM" and re.match(r"\w+v(?!8a?(?:-|$))\d", self.triple)
        self._all_features = all_features and not exact
        try:
            self.tool = find_tool("llvm-mc", options.llvm_bin)
        except SchedpredError as error:
            remedy = "MCInst dumps and MIR need no LLVM"
            raise SchedpredError(f"{error.problems[0].message} ({remedy})") from error
        self._reader = OutputReader(target, self.register_name)

    @property
    def remedy(self) -> str:
        others = ", --mattr or --syntax" if self.target.name == "X86" else " or --mattr"
        return f"correct it, or set --triple{others} (read as {self.triple})"

    def in_mode(self, thumb: bool) -> "LlvmMc":
        """On ARM, the one for Thumb or for ARM code."""
        triple = re.sub(r"^(?:arm(?!64)|thumb)", "thumb" if thumb else "arm", self.triple)
        if triple == self.triple:
            return self
        return LlvmMc(self.target, structs.replace(self.options, triple=triple), self._all_features)

    def register_name(self, printed: str) -> str:
        if not printed.isdigit():
            return printed
        return self._numbering.get(int(printed), NUMBERED_PREFIX + printed)

    @cached_property
    def _numbering(self) -> dict[int, str]:
        same_release = tool_version(self.tool)[0] == self.target.llvm_version
        return dict(enumerate(self.target.register_numbering, 1)) if same_release else {}

    def subtarget(self, disassembling: bool) -> list[str]:
        """The options for features and CPU, which llvm-objdump takes too."""
        architecture = self.architecture
        pattern = architecture.assembler_features
        if disassembling:
            pattern = architecture.disassembler_features
        features = []
        if pattern and self._all_features:
            listed = known_features(self.tool, self.triple)
            wanted = ["all"] if "all" in listed else filter(re.compile(pattern).fullmatch, listed)
            features = [f"+{name}" for name in wanted]
        features += map(self._feature, self.options.switches)
        cpu = self.options.cpu if architecture.needs_cpu else None
        values = {"--mattr": ",".join(features), "--mcpu": cpu}
        return [f"{option}={value}" for option, value in values.items() if value]

    def _feature(self, spelling: str) -> str:
        # llvm-mc only warns of a feature that it does not know.
        name, listed = spelling.lstrip("+-"), known_features(self.tool, self.triple)
        if name not in listed:
            raise SchedpredError(unknown_name("feature", name, listed, f"of {self.triple}"))
        return spelling if spelling != name else f"+{name}"

    def run(self, text: Iterable[str], *arguments: str) -> ToolRun:
        return ToolRun([self.tool, f"--triple={self.triple}", *arguments], text, MAX_MEMORY)

    def scan(self, run: ToolRun, repeats: bool) -> Iterator[Item]:
        return chain.from_iterable(self._reader.read(run.output(), repeats))

    def disassemble(
        self, lines: Sequence[bytes], atomic: bool, encodings: bool = False
    ) -> Disassembly:
        """If `atomic`, each line is one of llvm-mc's atomic blocks: no instruction spans two."""
        spelled = ("0x" + line.hex(" ").replace(" ", " 0x") for line in lines)
        text = "[" + ("]\n[" if atomic else "\n ").join(spelled) + "]\n"
        arguments = ["--disassemble", "--show-inst", *self.subtarget(disassembling=True)]
        arguments += ["--show-encoding"] if encodings else []
        result = Disassembly([], [], [])
        with self.run([text], *arguments) as run:
            for item in self.scan(run, repeats=not atomic):
                if not isinstance(item, str):
                    result.items.append(item)
                elif encodings and (found := _ENCODING.search(item)):
                    result.encodings.append(found[1].split(","))
            result.failures = [
                (int(line) - 1, (int(column) - 2) // len("0x00 "))
                for line, column in _UNDECODED.findall(run.diagnostics())
            ]
            if run.failed and not result.failures:
                raise run.failure()
        return result

    def disassemble_each(self, encodings: Sequence[str]) -> list[Decoded | BadInputError | None]:
        """One instruction for each encoding as llvm-objdump prints it; None where there is none."""
        codes = [self._in_memory_order(spelling) for spelling in encodings]
        result = self.disassemble(codes, atomic=True) if codes else Disassembly([], [], [])
        failed = {line for line, byte in result.failures if byte == 0}
        if len(result.items) == len(codes) - len(result.failures) == len(codes) - len(failed):
            items = iter(result.items)
            return [None if line in failed else next(items) for line in range(len(codes))]
        # One of them is not exactly one instruction.
        if len(codes) == 1:
            return [None]
        half = len(codes) // 2
        return self.disassemble_each(encodings[:half]) + self.disassemble_each(encodings[half:])

    def _in_memory_order(self, spelling: str) -> bytes:
        if spelling[2:3] == " " or is_big_endian(self.triple):
            return bytes.fromhex(spelling)
        return b"".join(bytes.fromhex(word)[::-1] for word in spelling.split())


@cache
def known_features(tool: str, triple: str) -> tuple[str, ...]:
    with ToolRun([tool, f"--triple={triple}", "--mattr=help"]) as run:
        listing = "".join(run.output()) + run.diagnostics()
        if run.failed:
            raise run.failure()
    return tuple(re.findall(r"^  (\S+) +- ", listing.partition("Available features")[2], re.M))
